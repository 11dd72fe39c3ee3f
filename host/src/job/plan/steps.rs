//! Lays the flags over the job file, and deals the result out to steps and their inputs.

use super::job_file::{self, Table};
use super::options::PIN_FLAGS;
use super::settings::{Options, Setting, has_flag, overlay, with_properties};
use crate::error::{Error, Result};
use crate::{input, output, shuffle};

const MAX_STEPS: usize = 100;
const STEP_SCHEME: &str = "step://";

pub(crate) struct Step {
    pub name: String,
    pub options: Options,
    /// In the order that their values reach a reducer.
    pub sources: Vec<Source>,
}

/// Records that share a format and a mapper.
pub(crate) struct Source {
    pub name: Option<String>,
    pub origin: Origin,
    pub options: Options,
}

pub(crate) enum Origin {
    Files(Vec<Setting>),
    /// An earlier step's main output, or one of its named outputs.
    Step {
        index: usize,
        named: Option<String>,
    },
}

/// Which steps a flag, or a key at the top of a job file, is for.
#[derive(PartialEq, Eq)]
enum Scope {
    WholeJob,
    First,
    Last,
    /// It makes sense for one step, but there is no telling which.
    One,
    Every,
}

fn scope(name: &str) -> Scope {
    match name {
        "job" | "report" | "resume" | "steps-dir" | "temp-dir" | "timeout" => Scope::WholeJob,
        "input" => Scope::First,
        "max-named-outputs" => Scope::Every,
        "mapper" | "combiner" | "partitioner" | "reducer" => Scope::One,
        _ if has_flag(PIN_FLAGS, name) || has_flag(shuffle::FLAGS, name) => Scope::One,
        _ if has_flag(output::FLAGS, name) => Scope::Last,
        _ => Scope::Every,
    }
}

/// At least one step. Touches no file but the job file.
pub(crate) fn steps(flags: &[Setting]) -> Result<Vec<Step>> {
    let flags = with_properties(flags)?;
    let job_file = Options::from_settings(&flags)?.job.job_file;
    let mut file = job_file
        .as_deref()
        .map(job_file::read)
        .transpose()?
        .unwrap_or_default();
    if file.steps.is_empty() {
        file.steps.push(Table {
            place: file.place.clone(),
            ..Table::default()
        });
    }
    if let Some(extra) = file.steps.get(MAX_STEPS) {
        return Err(extra.refuse(format!("a job may have {MAX_STEPS} steps")));
    }
    let mut steps = Vec::new();
    for table in &file.steps {
        steps.push(step(&file, table, &flags, &steps)?);
    }
    for (index, table) in file.steps.iter().enumerate().rev().skip(1) {
        let reads_it = |source: &Source| matches!(source.origin, Origin::Step { index: read, .. } if read == index);
        if !steps.iter().flat_map(|step| &step.sources).any(reads_it) {
            let name = &steps[index].name;
            return Err(table
                .refuse(format!("no later step reads the step {name}"))
                .with_help(format!("name it as an input: {STEP_SCHEME}{name}")));
        }
    }
    Ok(steps)
}

fn step(file: &Table, table: &Table, flags: &[Setting], earlier: &[Step]) -> Result<Step> {
    let (is_first, is_last) = (earlier.is_empty(), earlier.len() + 1 == file.steps.len());
    let share = |settings: &[Setting]| -> Result<Vec<Setting>> {
        let shared = settings
            .iter()
            .filter_map(|setting| match scope(&setting.name) {
                Scope::One if !(is_first && is_last) => Some(Err(
                    setting.refuse("must be given in a [[step]], because the job has several")
                )),
                Scope::First if !is_first => None,
                Scope::Last if !is_last => None,
                _ => Some(Ok(setting.clone())),
            });
        shared.collect()
    };
    for setting in &table.settings {
        match scope(&setting.name) {
            Scope::WholeJob => {
                return Err(setting.refuse("is for the whole job: put it above the first table"));
            }
            Scope::Last if !is_last => {
                return Err(setting.refuse("is for the last step, which writes the job's output"));
            }
            _ => {}
        }
    }
    let name = table
        .name
        .clone()
        .unwrap_or_else(|| (earlier.len() + 1).to_string());
    if earlier.iter().any(|step| step.name == name) {
        return Err(table.refuse(format!("an earlier step is also named {name}")));
    }
    let (written, flags) = (
        overlay(share(&file.settings)?, &table.settings),
        share(flags)?,
    );
    let inherits = is_first && table.inputs.is_empty() && paths(&table.settings).is_empty();
    let inputs = if inherits {
        &file.inputs
    } else {
        &table.inputs
    };
    let options = Options::from_settings(&overlay(written.clone(), &flags))?;

    let mut sources = Vec::new();
    if inputs.is_empty() {
        let origins = match (paths(&options.settings), earlier.len().checked_sub(1)) {
            (paths, _) if !paths.is_empty() => origins(paths, earlier)?,
            (_, Some(index)) => vec![Origin::Step { index, named: None }],
            (_, None) => {
                return Err(Error::usage("the job has no input")
                    .with_help("--input names a file, a folder or a glob"));
            }
        };
        sources.extend(origins.into_iter().map(|origin| Source {
            name: None,
            origin,
            options: options.clone(),
        }));
    }
    for input in inputs {
        let options = Options::from_settings(&overlay(
            overlay(written.clone(), own_settings(input)?),
            &flags,
        ))?;
        let origins = origins(paths_of(input, inputs, &flags)?, earlier)?;
        sources.extend(origins.into_iter().map(|origin| Source {
            name: input.name.clone(),
            origin,
            options: options.clone(),
        }));
    }
    Ok(Step {
        name,
        options,
        sources,
    })
}

fn own_settings(input: &Table) -> Result<&[Setting]> {
    let belongs = |name: &str| {
        ["input", "mapper", "mapper-sha256", "limit"].contains(&name)
            || has_flag(input::FLAGS, name)
    };
    match input
        .settings
        .iter()
        .find(|setting| !belongs(&setting.name))
    {
        Some(stray) => Err(stray.refuse("is not for one input: put it above the [[input]] tables")),
        None => Ok(&input.settings),
    }
}

fn paths(settings: &[Setting]) -> Vec<Setting> {
    settings
        .iter()
        .filter(|setting| setting.name == "input")
        .cloned()
        .collect()
}

/// The paths of one `[[input]]`, which `--input NAME=PATH` replaces.
fn paths_of(input: &Table, all: &[Table], flags: &[Setting]) -> Result<Vec<Setting>> {
    let mut given = Vec::new();
    for flag in paths(flags) {
        let named = flag
            .value
            .split_once('=')
            .filter(|(name, _)| all.iter().any(|other| other.name.as_deref() == Some(name)));
        match named {
            Some((name, path)) if input.name.as_deref() == Some(name) => {
                given.push(Setting::new("input", path.into()))
            }
            Some(_) => {}
            None if all.len() == 1 => given.push(flag),
            None => {
                return Err(flag
                    .refuse("must say which of the job file's inputs it replaces")
                    .with_help("write --input NAME=PATH"));
            }
        }
    }
    let found = [given, paths(&input.settings)]
        .into_iter()
        .find(|paths| !paths.is_empty());
    found.ok_or_else(|| input.refuse("this input has no path".into()))
}

fn origins(paths: Vec<Setting>, earlier: &[Step]) -> Result<Vec<Origin>> {
    let mut origins = Vec::new();
    for path in paths {
        match (path.value.strip_prefix(STEP_SCHEME), origins.last_mut()) {
            (None, Some(Origin::Files(files))) => files.push(path),
            (None, _) => origins.push(Origin::Files(vec![path])),
            (Some(address), _) => {
                let (name, named) = address
                    .split_once('/')
                    .map_or((address, None), |(name, named)| (name, Some(named.into())));
                let index = earlier.iter().position(|step| step.name == name);
                let index = index.ok_or_else(|| {
                    path.refuse(&format!("names {name}, which is not an earlier step"))
                })?;
                origins.push(Origin::Step { index, named });
            }
        }
    }
    Ok(origins)
}

impl Source {
    pub(crate) fn reads_files(&self) -> bool {
        matches!(self.origin, Origin::Files(_))
    }
}
