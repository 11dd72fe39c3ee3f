//! Wires the data path together: [`plan`] turns settings into steps, [`run`] takes the steps in
//! turn, a [`runner`] places each [`task`], and the [`coordinator`] commits their outcomes.

mod carried;
mod context;
mod coordinator;
mod incremental;
pub mod library;
mod overwrites;
mod pipeline;
mod plan;
pub mod python;
pub mod report;
mod resume;
mod rounds;
mod run;
mod runner;
mod step_output;
pub mod submission;
mod task;
mod update;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use incremental::{expire as expire_incremental, shrink as shrink_incremental};
pub use plan::{Description, STEP_SCHEME, Section, Setting, is_name};
pub use plan::{FlagInfo, flag_reference, flags};
pub use python::build_python;
pub use runner::spark::serve_spark_task;
pub use worker::serve_worker;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::{Event, Observer};
use mrhost_io::input::{FileFormat, InputSplit, PathFilter, Placement, join_packs};
use mrhost_io::output::OutputFormat;
use mrhost_sandbox::Inspection;

use crate::library::CustomInput;
use crate::report::Report;
use context::JobContext;
use report::Recorder;

/// The driver of a module that is only being inspected may run this long.
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);

/// This is called with false just before a whole folder is committed. It is called with true just
/// after a table has been updated, where nothing else would show whose commit it was.
type CommitHook = Arc<dyn Fn(bool) -> Result<()> + Send + Sync>;

/// A job's description. Mistakes in it are reported when it runs.
#[derive(Clone, Default)]
#[must_use]
pub struct Job {
    settings: Vec<Setting>,
    /// A server's job has this in place of a job file, and `settings` then holds its flags.
    description: Option<Description>,
    on_commit: Option<CommitHook>,
    unreadable_path: Option<Error>,
    path_filter: Option<Arc<dyn PathFilter>>,
    input_format: Option<Arc<dyn FileFormat>>,
    output_format: Option<Arc<dyn OutputFormat>>,
    observer: Option<Observer>,
    cancel: Cancel,
    compiler: Option<PathBuf>,
}

impl Job {
    /// Hadoop's minimal driver: the identity mapper and reducer, from text to standard output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives any flag of `mrhost run`, named without its dashes. A switch takes `true`.
    pub fn set(mut self, flag: &str, value: impl ToString) -> Self {
        self.settings.push(Setting::new(flag, value.to_string()));
        self
    }

    /// Adds a file, a folder or a glob, as `--input` does.
    pub fn input(self, path: impl AsRef<Path>) -> Self {
        self.set_path("input", path.as_ref())
    }

    /// Writes part files to a new folder, or one file such as `top.csv`, as `--output` does.
    pub fn output(self, folder: impl AsRef<Path>) -> Self {
        self.set_path("output", folder.as_ref())
    }

    /// Sets the mapper to a `.py` or `.wasm` file, as `--mapper` does.
    pub fn mapper(self, module: impl AsRef<Path>) -> Self {
        self.set_path("mapper", module.as_ref())
    }

    /// Sets the reducer to a `.py` or `.wasm` file, or a fold such as `sum`, as `--reducer` does.
    pub fn reducer(self, module: impl AsRef<Path>) -> Self {
        self.set_path("reducer", module.as_ref())
    }

    /// Sets a configuration value for the guests, as `-D` does.
    pub fn define(self, name: &str, value: &str) -> Self {
        self.set("define", format!("{name}={value}"))
    }

    fn set_path(mut self, flag: &str, path: &Path) -> Self {
        if let Some(text) = path.to_str() {
            return self.set(flag, text);
        }
        let error = Error::usage(format!("the --{flag} path {} is not UTF-8", path.display()));
        self.unreadable_path = Some(error.with_help("give a symbolic link to it"));
        self
    }

    /// Reads only the files that `filter` accepts too.
    pub fn path_filter(mut self, filter: impl PathFilter + 'static) -> Self {
        self.path_filter = Some(Arc::new(filter));
        self
    }

    /// Reads the input files with `format`, in place of `--input-format`.
    pub fn input_format(mut self, format: impl library::InputFormat + 'static) -> Self {
        self.input_format = Some(Arc::new(CustomInput(format)));
        self
    }

    /// Writes the results with `format`, in place of `--output-format`.
    pub fn output_format(mut self, format: impl OutputFormat + 'static) -> Self {
        self.output_format = Some(Arc::new(format));
        self
    }

    /// Calls `observer` with progress and guests' logs, from any of the job's threads.
    pub fn on_event(mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    /// Lets `cancel` stop the job.
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// Compiles guests in a child process of `mrhost`, the binary of this same version.
    ///
    /// Without it they are compiled in this process, where `--compile-timeout` and
    /// `--compile-memory` cannot be enforced. Always give it for a stranger's module.
    /// The Spark runner needs it too, as the binary that executors run.
    pub fn compile_with(mut self, mrhost: impl Into<PathBuf>) -> Self {
        self.compiler = Some(mrhost.into());
        self
    }

    /// Runs the job to its end. If it fails, it leaves no output.
    pub fn run(&self) -> Result<Report> {
        let (report, outcome) = self.run_recorded(&Recorder::start());
        outcome.map(|()| report)
    }

    /// Creates a job that a server has admitted.
    pub fn admitted(
        description: Description,
        on_commit: impl Fn(bool) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            settings: description.flags.clone(),
            description: Some(description),
            on_commit: Some(Arc::new(on_commit)),
            ..Self::default()
        }
    }

    /// Works like [`Self::run`], but others can watch `recorder`, and a failure has a report too.
    pub fn run_recorded(&self, recorder: &Recorder) -> (Report, Result<()>) {
        run::run(self, recorder)
    }

    /// Returns the splits that the first step would read, without running anything.
    pub fn splits(&self) -> Result<Vec<InputSplit>> {
        let steps = self.steps()?;
        let (context, mut splits) = (JobContext::new(self, &steps[0].options), Vec::new());
        for described in &steps[0].sources {
            let source = described.open(&context, None)?;
            described.check_flags(&source)?;
            let input =
                plan::Input::scan(source, described, None, Placement::Packs, &context.cancel)?;
            splits.append(&mut join_packs(input.splits));
        }
        Ok(splits)
    }

    /// Describes `module` within this job's limits. The module runs only if it may have named jobs,
    /// in order to list them.
    pub fn inspect(&self, module: impl AsRef<Path>) -> Result<Inspection> {
        let mut options = plan::Options::from_settings(&self.settings)?;
        options.limits.task_timeout = options.limits.task_timeout.min(LISTING_TIMEOUT);
        let context = JobContext::new(self, &options);
        let (sandbox, module) = (
            plan::sandbox(&context, &options)?,
            context
                .stores
                .locate(plan::split_module_path(module.as_ref()).0)?,
        );
        let wasm = python::module(&sandbox, &module)?;
        let mut found = sandbox.inspect(&module.path, wasm.clone())?;
        if found.may_have_jobs && found.runnable {
            // A driver may need the `-D` values or side files of a real run.
            match plan::list_jobs(&sandbox.load(&module.path, wasm, |_| Ok(()))?) {
                Ok((jobs, steps)) if jobs.len() > 1 || !steps.is_empty() => {
                    (found.jobs, found.steps) = (jobs, steps);
                }
                Ok(_) => {}
                Err(error) => {
                    context.cancel.check()?;
                    context.warn(&format!("any steps are not shown: {}", error.message()));
                }
            }
        }
        Ok(found)
    }

    fn steps(&self) -> Result<Vec<plan::Step>> {
        plan::steps(self.describe()?)
    }

    fn describe(&self) -> Result<Description> {
        self.unreadable_path.clone().map_or(Ok(()), Err)?;
        // A program's own format writes a folder, whatever its name ends in.
        let has_own =
            self.output_format.is_some() && self.settings.iter().all(|given| given.name != "db");
        let implied = has_own.then(|| Setting::new("output-format", "text".into()));
        let settings = Vec::from_iter(implied.into_iter().chain(self.settings.iter().cloned()));
        let read = || Description::read(&settings, &self.cancel);
        self.description.clone().map_or_else(read, Ok)
    }

    fn observer(&self) -> Observer {
        self.observer.clone().unwrap_or_else(|| Arc::new(|_| {}))
    }
}
