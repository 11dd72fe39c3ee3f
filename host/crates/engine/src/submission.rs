//! Divides a job into what a server is told, the local files to upload, and what is left to do on
//! this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag::{PathKind, SetBy};
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::scratch::ScratchDir;
use mrhost_core::stream::CancellableReader;
use mrhost_io::input;
use mrhost_io::output::one_file::{OneFile, Take};
use mrhost_io::output::{OutputOptions, Setup};
use mrhost_io::source::{self, Request, Source, is_database};
use mrhost_sandbox::bundle;
use mrhost_store::{Location, upload_place};

use super::context::JobContext;
use super::overwrites::WrittenFiles;
use super::plan::{self, Description, Options, Origin, STEP_SCHEME, Setting, StepInput};
use super::{Job, run};

/// These flags are not sent to the server. It jails every job, with or without `--jail`.
const LOCAL_FLAGS: &[&str] = &["job", "report", "temp-dir", "jail"];
/// These flags say where the output goes, and what becomes of an earlier one.
pub const OUTPUT_FLAGS: &[&str] = &["output", "overwrite", "append", "overwrite-partitions"];
pub const DATASET: &str = "dataset://";

pub struct LocalJob {
    pub description: Description,
    /// This maps each name that the flags use to the file with its bytes, or `None` for a folder.
    pub files: BTreeMap<String, Option<PathBuf>>,
    pub output: Output,
    pub reports: Vec<PathBuf>,
    pub cancel: Cancel,
    _scratch: ScratchDir,
}

pub enum Output {
    Printed,
    /// The server writes the output to a dataset.
    Dataset,
    Folder(OutputFolder),
    /// The server writes a folder, whose parts are joined here.
    File(Box<OutputFile>),
}

pub struct OutputFile {
    options: OutputOptions,
    setup: Setup,
}

impl OutputFile {
    /// Makes the file of a result's files: see [`OneFile::receive`].
    pub fn receive(
        &self,
        names: &[&str],
        read: impl FnMut(usize, Take<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = OneFile::begin(&self.options, &self.setup)?;
        file.expect("the options describe one file")
            .receive(names, read)
    }
}

pub struct OutputFolder {
    pub location: Location,
    pub overwrite: bool,
    /// The job reads these paths, so `overwrite` must not remove them.
    pub reads: Vec<PathBuf>,
}

/// Refuses what only the server's operator may set.
pub fn check_submitter(setting: &Setting) -> Result<()> {
    let is_operators = setting.rules().set_by == SetBy::Operator || setting.name == "job";
    let is_flag = super::flags().iter().any(|flag| flag.name == setting.name);
    // The server replaces the values of these flags with its own paths.
    let is_replaced = OUTPUT_FLAGS.contains(&&*setting.name) || setting.name == "incremental";
    if is_operators && is_flag && !is_replaced {
        let refusal = setting.refuse("is not for a job on a server");
        return Err(
            refusal.with_help("only its operator chooses hosts, databases and work folders")
        );
    }
    match setting.path() {
        Some((PathKind::Input, url)) if is_database(url) => Err(setting
            .refuse("names a database, which a job on a server cannot reach")
            .with_help("run the query here with -o rows.parquet, and submit that file")),
        Some((_, path)) if mrhost_store::is_url(path) && !is_on_server(path) => Err(setting
            .refuse("names a store that a job on a server cannot reach")
            .with_help("ask the operator for a dataset, and name that as dataset://NAME/PATH")),
        _ => Ok(()),
    }
}

/// Whether `mrhost submit` takes the flag.
pub(crate) fn takes(flag: &str) -> bool {
    LOCAL_FLAGS.contains(&flag) || check_submitter(&Setting::new(flag, String::new())).is_ok()
}

fn is_on_server(path: &str) -> bool {
    [DATASET, "job://", STEP_SCHEME]
        .iter()
        .any(|scheme| path.starts_with(scheme))
}

impl LocalJob {
    pub fn of(job: &Job) -> Result<Self> {
        let mut description = job.describe()?;
        let steps = plan::steps(description.clone())?;
        let options = &steps[steps.len() - 1].options;
        let context = JobContext::new(job, options);
        let folder = options.output.folder.as_deref();
        let is_dataset = folder.is_some_and(mrhost_store::is_mounted);
        let is_local = |setting: &Setting| {
            LOCAL_FLAGS.contains(&&*setting.name)
                || (!is_dataset && OUTPUT_FLAGS.contains(&&*setting.name))
        };
        for settings in description.lists() {
            settings.retain(|setting| {
                !is_local(&setting.as_flag().ok().flatten().unwrap_or(setting.clone()))
            });
            settings.iter().try_for_each(check_submitter)?;
            settings.retain(|setting| !setting.is_property());
        }
        if options.given("output-format").is_none()
            && options.output.format.is_some()
            && !is_dataset
        {
            // The server does not learn the output's name, so it is told what the extension says.
            let replaced =
                |setting: &Setting| ["compress", "output-separator"].contains(&&*setting.name);
            (description.lists().into_iter())
                .for_each(|list| list.retain(|setting| !replaced(setting)));
            let flags = options.output.format_flags().into_iter();
            (description.flags).extend(flags.map(|(name, value)| Setting::new(name, value)));
        }
        options.check_output()?;
        let mut written = WrittenFiles::of(options);
        written.check_targets(options)?;

        let temp_dir = options.job.temp_dir.clone();
        let mut gatherer = Gatherer {
            context: &context,
            scratch: ScratchDir::create(&temp_dir.unwrap_or_else(std::env::temp_dir))?,
            files: BTreeMap::new(),
            reads: run::named_reads(&steps),
            streams: BTreeMap::new(),
            modules: BTreeSet::new(),
            data: BTreeSet::new(),
        };
        for step in &steps {
            step.sources
                .iter()
                .try_for_each(|source| gatherer.inputs(source))?;
            let all = step.sources.iter().map(|source| &source.options);
            all.chain([&step.options])
                .try_for_each(|options| gatherer.modules_and_side_files(options))?;
        }
        written.check_all_reads(&gatherer.reads)?;
        if let ([step], false) = (&steps[..], is_dataset) {
            // The server cannot tell that the job is a copy, without the output's name.
            let uploaded = gatherer.files.iter().filter(|(_, file)| file.is_some());
            let named = step.sources.iter().flat_map(StepInput::paths);
            let names = (uploaded.map(|(name, _)| name.as_str()))
                .chain(named.filter(|path| is_on_server(path)));
            let files = Vec::from_iter(names.map(Path::new));
            let flags = step.copy_flags(&files).into_iter();
            (description.flags).extend(flags.map(|(name, value)| Setting::new(name, value.into())));
        }
        gatherer.split_modules(options.limits.max_module_size)?;
        for setting in description.lists().into_iter().flatten() {
            if let ("input", Some(name)) = (&*setting.name, gatherer.streams.get(&setting.value)) {
                setting.value = name.clone();
            }
        }
        let output = match folder {
            None => Output::Printed,
            Some(_) if is_dataset => Output::Dataset,
            Some(_) if options.output.adds() => {
                return Err(Error::usage(
                    "a job on a server can add only to an --output in a dataset",
                )
                .with_help("name it as dataset://NAME/PATH, or use mrhost run"));
            }
            Some(folder) => {
                let checked = (options.output).check_destination(&context.stores, &gatherer.reads);
                checked.map_err(|error| options.locate_flags(error))?;
                match options.output.one_file {
                    Some(_) => Output::File(Box::new(OutputFile {
                        options: options.output.clone(),
                        setup: Setup {
                            stores: context.stores.clone(),
                            cancel: job.cancel.clone(),
                            inputs: gatherer.reads.into(),
                            scratch: gatherer.scratch.path().into(),
                            parts: 1,
                            threads: options.job.threads(),
                            earlier_skipped: Vec::new(),
                            known_types: Default::default(),
                        },
                    })),
                    None => Output::Folder(OutputFolder {
                        location: context.stores.locate(folder)?,
                        overwrite: options.output.overwrite,
                        reads: gatherer.reads,
                    }),
                }
            }
        };
        Ok(Self {
            description,
            files: gatherer.files,
            output,
            reports: options.job.reports.clone(),
            cancel: job.cancel.clone(),
            _scratch: gatherer.scratch,
        })
    }
}

/// `mrhost run` uses this name too, in messages and for guests.
const STANDARD_INPUT: &str = "standard input";

struct Gatherer<'a> {
    context: &'a JobContext<'a>,
    scratch: ScratchDir,
    files: BTreeMap<String, Option<PathBuf>>,
    reads: Vec<PathBuf>,
    /// This maps each input that is a stream to the name under which it is uploaded.
    streams: BTreeMap<String, String>,
    /// These are the names of the files that are modules.
    modules: BTreeSet<String>,
    /// These are the places of the inputs and side files, whose bytes must stay as they are.
    data: BTreeSet<PathBuf>,
}

impl Gatherer<'_> {
    fn inputs(&mut self, source: &StepInput) -> Result<()> {
        let Origin::Files(paths) = &source.origin else {
            return Ok(());
        };
        for setting in paths.iter().filter(|setting| !is_on_server(&setting.value)) {
            let added = self.input(&setting.value, &source.options);
            added.map_err(|error| setting.locate(error))?;
        }
        Ok(())
    }

    fn input(&mut self, given: &str, options: &Options) -> Result<()> {
        if given == "-" {
            return self.stream(given, STANDARD_INPUT);
        }
        if fs::metadata(given).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return self.stream(given, given);
        }
        let location = self.context.stores.locate(given)?;
        let mut request = Request {
            stores: &self.context.stores,
            // Only the server loads the drivers, which have a say in what a filter means.
            options: &input::InputOptions {
                filter: None,
                ..options.input.clone()
            },
            cancel: &self.context.cancel,
            // These are the submitter's own files.
            jail: None,
            query: None,
            limit: None,
            spooler: None,
            custom_format: None,
            path_filter: None,
        };
        let listing = Source::open(&mut request, given.as_ref())?;
        for file in listing.all_files() {
            self.add(file.path(), Some(file.path().into()))?;
            self.reads.push(file.path().into());
            self.data.insert(upload_place(file.path()));
        }
        // The server must find the input's roots even if the filters leave nothing of them. It must
        // also see that the filters left something out.
        let left_out = listing.left_out.filter(|_| listing.files.is_empty());
        let roots = input::roots(&location, &Default::default())?;
        for root in roots.into_iter().chain(left_out) {
            if root.is_folder() {
                self.add(&root.path, None)?;
            } else if !self.has(&root.path.to_string_lossy()) {
                let empty = self.scratch.path().join("empty");
                File::create(&empty).or_cannot("create", &empty)?;
                self.add(&root.path, Some(empty))?;
            }
        }
        Ok(())
    }

    fn stream(&mut self, given: &str, name: &str) -> Result<()> {
        let copy = self.copy_stream(name, name.as_ref(), "read")?;
        let bytes = self.context.stores.locate(&copy)?.current()?.open(0)?;
        let named = source::name_with_codec(name.as_ref(), &*bytes)?.unwrap_or(name.into());
        (self.streams).insert(given.into(), named.to_string_lossy().into());
        self.add(&named, Some(copy))
    }

    fn modules_and_side_files(&mut self, options: &Options) -> Result<()> {
        for setting in &options.settings {
            if let Some((PathKind::Read, path)) = setting.path() {
                self.data.insert(upload_place(path.as_ref()));
            }
            let added = match setting.path() {
                _ if setting.name == "job" => Ok(()),
                Some((_, path)) if is_on_server(path) || self.has(path) => Ok(()),
                Some((PathKind::Module, path)) => self.module(path, options),
                Some((PathKind::Read, path)) => {
                    self.file(path, path.as_ref(), "read the side file")
                }
                _ => Ok(()),
            };
            added.map_err(|error| setting.locate(error))?;
        }
        Ok(())
    }

    fn module(&mut self, name: &str, options: &Options) -> Result<()> {
        self.modules.insert(name.into());
        if !mrhost_python::is_python(name.as_ref()) {
            return self.file(name, name.as_ref(), "open the module");
        }
        let sandbox = plan::sandbox(self.context, options)?;
        let module = crate::python::module(&sandbox, &self.context.stores.locate(name)?)?;
        let copy = self.next_copy();
        fs::write(&copy, module).or_cannot("write", &copy)?;
        self.add(name.as_ref(), Some(copy))
    }

    /// Makes each Python module's base an upload of its own, which an edit leaves as it is.
    fn split_modules(&mut self, max_size: u64) -> Result<()> {
        for name in std::mem::take(&mut self.modules) {
            let is_data = self.data.contains(&upload_place(name.as_ref()));
            let fits = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.len() <= max_size);
            let path = self.files[&name].clone();
            let Some(path) = path.filter(|path| !is_data && fits(path)) else {
                continue;
            };
            let module = fs::read(path).or_cannot("read", name.as_ref())?;
            let Some((base, own)) = bundle::split(&module) else {
                continue;
            };
            let (sha256, _) = bundle::base_of(&own).expect("the part names its base");
            for (name, bytes) in [(mrhost_python::base_upload(&sha256), base), (name, &own)] {
                let copy = self.scratch.path().join(hex(&Sha256::of(&name)));
                fs::write(&copy, bytes).or_cannot("write", &copy)?;
                self.add(name.as_ref(), Some(copy))?;
            }
        }
        Ok(())
    }

    fn file(&mut self, name: &str, path: &Path, action: &str) -> Result<()> {
        let bytes = match path.is_file() {
            true => path.into(),
            false => self.copy_stream(name, path, action)?,
        };
        self.add(name.as_ref(), Some(bytes))
    }

    /// A stream is copied, because it has to be read twice: for its hash, and to be sent.
    fn copy_stream(&self, name: &str, path: &Path, action: &str) -> Result<PathBuf> {
        let (copy, cancel) = (self.next_copy(), &self.context.cancel);
        let copied = (|| {
            let mut stream = match name {
                STANDARD_INPUT => CancellableReader::stdin(cancel)?,
                _ => CancellableReader::open(path, cancel)?,
            };
            io::copy(&mut stream, &mut File::create(&copy)?)
        })();
        copied.or_cannot(action, name.as_ref())?;
        Ok(copy)
    }

    fn has(&self, name: &str) -> bool {
        let empty = self.scratch.path().join("empty");
        (self.files.get(name)).is_some_and(|file| file.as_ref() != Some(&empty))
    }

    fn next_copy(&self) -> PathBuf {
        self.scratch.path().join(self.files.len().to_string())
    }

    fn add(&mut self, name: &Path, bytes: Option<PathBuf>) -> Result<()> {
        let name = name.to_str().ok_or_else(|| {
            Error::data(format!("the name {} is not UTF-8", name.display()))
                .with_help("rename it, or leave it out with --exclude")
        })?;
        self.files.insert(name.into(), bytes);
        Ok(())
    }
}
