//! Checks a submission, which is hostile data, and makes a job of it that can name only the
//! tenant's own uploads, datasets and results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mrhost_core::error::{Error, Result};
use mrhost_core::flag::PathKind;
use mrhost_engine::submission::{DATASET, OUTPUT_FLAGS, check_submitter};
use mrhost_engine::{Description, STEP_SCHEME, Setting};
use mrhost_io::input::GLOB_MARKS;
use mrhost_store::{UPLOAD, upload_place};
use serde_json::Value;

use super::ceilings::amount;
use super::config::{Config, Tenant};
use super::error::{ApiError, ApiResult};
use crate::protocol::{Submission, is_hex};

const MAX_SETTINGS: usize = 4000;
const MAX_SETTING_BYTES: usize = 256 << 10;
/// This bounds steps, inputs and `step://` paths together. Each holds a copy of the settings.
const MAX_SOURCES: usize = 300;
/// The mounts of the results that a job reads must fit in one environment variable.
const MAX_RESULTS: usize = 300;
const MAX_FILTERS: usize = 100;
const MAX_PATH_BYTES: usize = 2048;
const MAX_FILES: usize = 10_000;
const MAX_NAME_CHARS: usize = 200;

pub(crate) enum Output {
    /// The output goes to a folder that the server keeps.
    Kept,
    Printed,
    Dataset(String),
}

pub(crate) struct Admitted {
    /// The description has none of the server's own paths, and no `output` if the server keeps it.
    pub description: Description,
    pub name: String,
    pub flags: BTreeMap<String, Vec<String>>,
    /// This maps each upload's place to its hash, or to `None` for a folder.
    pub files: BTreeMap<PathBuf, Option<String>>,
    pub datasets: BTreeSet<String>,
    /// The job reads the results of these earlier jobs.
    pub jobs: BTreeSet<String>,
    /// This holds the path of each module, and its hash if it is an upload.
    pub modules: Vec<(String, Option<String>)>,
    pub output: Output,
    pub cores: u64,
    pub memory: u64,
    pub disk: u64,
    pub timeout: Duration,
    /// Only a job with `--incremental` has this.
    pub incremental_size: Option<u64>,
}

pub(crate) fn admit(
    submission: &Submission,
    tenant: &Tenant,
    config: &Config,
) -> ApiResult<Admitted> {
    let flags = flag_values(submission)?;
    let settings =
        (flags.iter()).flat_map(|(name, all)| all.iter().map(move |value| (name, value)));
    let settings: Vec<_> = settings
        .map(|(name, value)| Setting::new(name, value.clone()))
        .collect();
    let mut description = Description {
        flags: settings,
        file: submission.job_file.clone().unwrap_or_default(),
    };
    check_size(&mut description)?;
    let mut description = Description::new(description.flags, description.file)?;
    let mut uploads = submission
        .files
        .iter()
        .map(|file| &*file.path)
        .collect::<Vec<_>>();
    uploads.retain(|path| path.contains('='));
    description.name_inputs(|start| uploads.iter().any(|path| path.starts_with(start)))?;
    check_size(&mut description)?;
    for setting in description.lists().into_iter().flatten() {
        check_setting(setting, tenant).map_err(|it| ApiError::from(it).about(&setting.name))?;
    }
    (description.file.settings).splice(0..0, tenant.ceilings.settings());
    let most = |name| most(&description, name);
    let mut job = Admitted {
        name: name(submission, &description)?,
        incremental_size: None,
        files: files(submission)?,
        datasets: BTreeSet::new(),
        jobs: BTreeSet::new(),
        modules: Vec::new(),
        output: Output::Kept,
        // Spark's tasks use the cluster's cores.
        cores: tenant
            .runner
            .as_ref()
            .map_or_else(|| most("threads"), |_| 1),
        memory: most("max-memory"),
        disk: most("max-disk"),
        timeout: Duration::from_nanos(most("timeout")),
        description: Description {
            flags: Vec::new(),
            file: Default::default(),
        },
        flags,
    };
    (job.take_output(&mut description, tenant, config)).map_err(|it| it.about("output"))?;
    job.take_incremental(&mut description);
    // A flag may replace a job file's path, so only the flags' paths must have an upload.
    for (place, settings) in description.lists().into_iter().enumerate() {
        for setting in settings
            .iter_mut()
            .filter(|setting| setting.name != "output")
        {
            (job.confine(setting, tenant, place == 0)).map_err(|it| it.about(&setting.name))?;
        }
    }
    Ok(Admitted { description, ..job })
}

fn check_setting(setting: &Setting, tenant: &Tenant) -> Result<()> {
    check_submitter(setting)?;
    // For a module, `check` would look for the file in the server's own folder.
    if !matches!(setting.path(), Some((PathKind::Module, _))) {
        setting.check()?;
    }
    tenant.ceilings.check(setting)
}

fn flag_values(submission: &Submission) -> Result<BTreeMap<String, Vec<String>>> {
    let texts = |(name, value): (&String, &Value)| {
        let text = |value: &Value| match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(Error::usage(format!(
                "the flag {name} needs a string, or an array of them"
            ))),
        };
        let all = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        Ok((name.clone(), all.iter().map(text).collect::<Result<_>>()?))
    };
    submission.flags.iter().map(texts).collect()
}

fn check_size(description: &mut Description) -> Result<()> {
    let lists = description.lists();
    let all = || lists.iter().flat_map(|list| list.iter());
    let filters = || all().filter(|setting| ["include", "exclude"].contains(&&*setting.name));
    let steps = all()
        .filter(|setting| setting.value.starts_with(STEP_SCHEME))
        .count();
    let paths = all()
        .filter(|setting| setting.rules().path.is_some())
        .chain(filters());
    let bytes = all().map(Setting::bytes);
    let counts = [
        (all().count(), MAX_SETTINGS, "settings"),
        (bytes.sum(), MAX_SETTING_BYTES, "bytes of settings"),
        (lists.len() + steps, MAX_SOURCES, "steps and inputs"),
        (
            filters().count(),
            MAX_FILTERS,
            "globs of --include and --exclude",
        ),
        (
            paths.map(|setting| setting.value.len()).max().unwrap_or(0),
            MAX_PATH_BYTES,
            "bytes in a path",
        ),
    ];
    match counts.into_iter().find(|(count, most, _)| count > most) {
        Some((_, most, what)) => Err(Error::usage(format!(
            "a job on a server may have {most} {what}"
        ))),
        None => Ok(()),
    }
}

/// Returns the greatest value that any step has for the flag `name`.
fn most(description: &Description, name: &str) -> u64 {
    let last = |settings: &[Setting]| {
        let found = settings.iter().rfind(|setting| setting.name == name);
        found.map(|setting| amount(name, &setting.value))
    };
    let file = &description.file;
    let in_steps = file.steps.iter().map(|step| last(&step.settings));
    let in_file = in_steps.chain([last(&file.settings)]).flatten().max();
    last(&description.flags).or(in_file).unwrap_or(u64::MAX)
}

fn name(submission: &Submission, description: &Description) -> Result<String> {
    if let Some(name) = &submission.name {
        return match name.chars().count() {
            1..=MAX_NAME_CHARS => Ok(name.clone()),
            _ => Err(Error::usage(format!(
                "a job's name has 1 to {MAX_NAME_CHARS} characters"
            ))),
        };
    }
    let job_file =
        (description.file.place.as_deref()).and_then(|place| place.split(", line ").next());
    let given = |name| {
        description
            .flags
            .iter()
            .find(|setting| setting.name == name)
            .map(|setting| &*setting.value)
    };
    let path = job_file
        .or(given("mapper"))
        .or(given("reducer"))
        .or(given("input"));
    let name = path.and_then(|path| Path::new(path).file_name()?.to_str());
    Ok(name.unwrap_or("job").chars().take(MAX_NAME_CHARS).collect())
}

fn files(submission: &Submission) -> Result<BTreeMap<PathBuf, Option<String>>> {
    if submission.files.len() > MAX_FILES {
        return Err(Error::usage(format!("a job may upload {MAX_FILES} files"))
            .with_help("pack them in a tar or zip file, or ask the operator for a dataset"));
    }
    let (mut files, mut count) = (BTreeMap::new(), 0);
    for file in &submission.files {
        let refuse = |why: &str| Error::usage(format!("the file {:.200} {why}", file.path));
        let is_too_long =
            file.path.len() > MAX_PATH_BYTES || file.path.split('/').any(|part| part.len() > 255);
        if is_too_long || file.path.contains('\0') {
            return Err(refuse("has a name that no file can have"));
        }
        if !file
            .sha256
            .as_deref()
            .is_none_or(|digest| is_hex(digest, 64))
        {
            return Err(refuse(
                "needs a SHA-256 of 64 lower-case hexadecimal digits",
            ));
        }
        let place = upload_place(file.path.as_ref());
        let kinds = [file.sha256.clone()]
            .into_iter()
            .chain(std::iter::repeat(None));
        for (place, kind) in place.ancestors().zip(kinds) {
            match files.insert(place.to_owned(), kind.clone()) {
                Some(earlier) if earlier != kind => {
                    return Err(refuse("is in the place of another"));
                }
                Some(_) => break,
                None => count += 1,
            }
        }
        if count > 2 * MAX_FILES {
            return Err(Error::usage(format!(
                "a job may upload {MAX_FILES} folders"
            )));
        }
    }
    Ok(files)
}

impl Admitted {
    /// Removes `--incremental` and notes its size, because the server chooses that folder itself.
    fn take_incremental(&mut self, description: &mut Description) {
        let size = most(description, "incremental-size").min(1 << 60);
        for settings in description.lists() {
            if settings.iter().any(|setting| setting.name == "incremental") {
                self.incremental_size = Some(size);
            }
            settings
                .retain(|setting| !["incremental", "incremental-size"].contains(&&*setting.name));
        }
    }

    /// Leaves `output` and the like only as flags, and only for a dataset.
    fn take_output(
        &mut self,
        description: &mut Description,
        tenant: &Tenant,
        config: &Config,
    ) -> ApiResult<()> {
        let (mut output, mut modes) = (None, Vec::new());
        let file = &description.file;
        let last_step = file
            .steps
            .last()
            .into_iter()
            .flat_map(|step| &step.settings);
        for setting in file
            .settings
            .iter()
            .chain(last_step)
            .chain(&description.flags)
        {
            match &*setting.name {
                "output" => output = Some(setting.clone()),
                name if OUTPUT_FLAGS.contains(&name) => modes.push(setting.clone()),
                _ => {}
            }
        }
        let is_output = |setting: &Setting| OUTPUT_FLAGS.contains(&&*setting.name);
        let Description { flags, file } = description;
        let last_step = file.steps.last_mut().map(|step| &mut step.settings);
        for settings in [flags, &mut file.settings].into_iter().chain(last_step) {
            settings.retain(|setting| !is_output(setting));
        }
        let lists = description.lists();
        if let Some(misplaced) = lists
            .into_iter()
            .flatten()
            .find(|setting| is_output(setting))
        {
            return Err(misplaced.refuse("is only for the last step").into());
        }
        let adds = |setting: &&Setting| setting.name != "overwrite" && setting.value != "false";
        if let Some(mode) = modes.iter().find(adds)
            && output.as_ref().is_none_or(|output| output.value == "-")
        {
            return Err(mode.refuse("needs an output in a writable dataset").into());
        }
        let Some(output) = output else {
            return Ok(());
        };
        if output.value == "-" {
            self.output = Output::Printed;
            return Ok(());
        }
        let Some(rest) = output.value.strip_prefix(DATASET) else {
            return Err(output
                .refuse("must be in a writable dataset, or be left out")
                .into());
        };
        let (name, rest) = self.dataset(rest, &output, tenant)?;
        if !config.datasets[name].writable {
            return Err(output
                .refuse(&format!("is in the dataset {name}, which is read-only"))
                .into());
        }
        let mut folders = rest.trim_end_matches('/').split('/');
        if folders.any(|folder| folder.is_empty() || folder.starts_with(['.', '_'])) {
            let why = "must name a folder inside the dataset, and none that starts with . or _";
            return Err(output.refuse(why).into());
        }
        self.output = Output::Dataset(output.value.clone());
        description.flags.extend([output].into_iter().chain(modes));
        Ok(())
    }

    /// Checks that the tenant has the dataset, and returns its name and the rest of `address`.
    fn dataset<'a>(
        &mut self,
        address: &'a str,
        setting: &Setting,
        tenant: &Tenant,
    ) -> ApiResult<(&'a str, &'a str)> {
        let (name, rest) = address.split_once('/').unwrap_or((address, ""));
        if !tenant.datasets.iter().any(|dataset| dataset == name) {
            let known = match &tenant.datasets[..] {
                [] => "the operator has given you none".into(),
                names => format!("yours are {}", names.join(", ")),
            };
            return Err(ApiError::not_found(format!("you have no dataset {name}")).with_help(known));
        }
        check_stays_inside(rest, setting)?;
        self.datasets.insert(name.into());
        Ok((name, rest))
    }

    fn confine(
        &mut self,
        setting: &mut Setting,
        tenant: &Tenant,
        needs_upload: bool,
    ) -> ApiResult<()> {
        if setting.name == "input" && setting.value == "-" {
            return Err(setting
                .refuse("cannot be standard input: upload it as a file")
                .into());
        }
        let Some((kind, path)) = setting.path() else {
            return Ok(());
        };
        if kind == PathKind::Module {
            let upload = self.files.get(&upload_place(path.as_ref()));
            let upload = upload.filter(|_| !mrhost_store::is_url(path));
            self.modules.push((path.into(), upload.cloned().flatten()));
        }
        if let Some(address) = path.strip_prefix(DATASET) {
            self.dataset(address, setting, tenant)?;
        } else if let Some(address) = path.strip_prefix("job://") {
            let (id, rest) = address.split_once('/').unwrap_or((address, ""));
            check_stays_inside(rest, setting)?;
            self.jobs.insert(id.into());
            if self.jobs.len() > MAX_RESULTS {
                let message = format!("a job may read the results of {MAX_RESULTS} jobs");
                return Err(ApiError::invalid(message));
            }
        } else if !(kind != PathKind::Module && path.starts_with(STEP_SCHEME)) {
            let found = self.files.get(&upload_place(path.as_ref()));
            if found.is_none()
                && needs_upload
                && !(kind == PathKind::Input && path.contains(GLOB_MARKS))
            {
                let refusal =
                    setting.refuse(&format!("names {path}, which is not among the job's files"));
                return Err(refusal
                    .with_help("a path is an upload, dataset://NAME/PATH or job://ID")
                    .into());
            }
            setting.set_path(&format!("{UPLOAD}{path}"));
        }
        Ok(())
    }
}

/// Refuses `..` in a path. The mounts would refuse it too, but only once the job runs.
fn check_stays_inside(path: &str, setting: &Setting) -> Result<()> {
    match path.split('/').any(|part| part == "..") {
        true => Err(setting.refuse("cannot have .. in its path")),
        false => Ok(()),
    }
}
