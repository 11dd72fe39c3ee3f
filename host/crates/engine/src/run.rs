//! Checks all of a job's steps, runs them in turn, and writes the reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::cost::Watcher;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::event::Event;
use mrhost_core::flag::PathKind;
use mrhost_core::scratch::ScratchDir;
use mrhost_core::start::Start;
use mrhost_io::output::Update;
use mrhost_io::source::{Source, Spooler};
use mrhost_sandbox::{Coverage, Measures, Profile};

use super::context::JobContext;
use super::overwrites::{WrittenFiles, resolve};
use super::pipeline::Pipeline;
use super::plan::{self, Description, Input, LoadedStep, Options, Origin, Setting, Step};
use super::report::{self, Recorder, Report};
use super::resume::StepStore;
use super::{Job, update, worker};

pub(crate) fn run(job: &Job, recorder: &Recorder) -> (Report, Result<()>) {
    let describe = || {
        let mut description = job.describe()?;
        recorder.started(description.start_at(Start::draw()));
        Ok((plan::steps(description.clone())?, description))
    };
    let steps = recorder.time(|timings| &mut timings.plan, describe);
    // A job with invalid settings gets a report too, which replaces any stale one.
    let options = match &steps {
        Ok((steps, _)) => steps[steps.len() - 1].options.clone(),
        Err(_) => Options::from_valid_settings(&job.settings),
    };
    let context = JobContext::new(job, &options);
    recorder.measure_with(context.cancel.meter());
    let mut written = WrittenFiles::of(&options);
    let outcome = steps.and_then(|(steps, description)| {
        let _watcher = Watcher::start(&context.cancel)?;
        run_steps(
            &context,
            &description,
            steps,
            &options,
            &mut written,
            recorder,
        )
    });
    recorder.add_time(|timings| &mut timings.fsync, context.stores.fsync_time());
    let report = recorder.finish(outcome.as_ref().err(), context.cancel.meter().usage());
    for path in &options.job.reports {
        // The exit code says whether the output was committed, so a report cannot fail the job.
        let safe = written.check_report(&context, path);
        if let Err(error) = safe.and_then(|()| report.write(path, &context.cancel))
            && outcome.as_ref().err().map(Error::message) != Some(error.message())
        {
            context.warn(&format!("no report was written: {}", error.message()));
        }
    }
    // Until now, a run that follows a kill knows that the rows are in the table.
    if let Ok(Some(update)) = &outcome
        && let Err(error) = update.acknowledge()
    {
        let cause = error.message();
        context.warn(&format!(
            "{cause}; while it is there, the same job adds no rows again"
        ));
    }
    (report, outcome.map(drop))
}

fn run_steps(
    context: &JobContext<'_>,
    description: &Description,
    mut steps: Vec<Step>,
    options: &Options,
    written: &mut WrittenFiles,
    recorder: &Recorder,
) -> Result<Option<Arc<Update>>> {
    check(&steps, options)?;
    let runner = worker::runner_of(context.job, options);
    (runner.check)(context, options)?;
    let mut reads = named_reads(&steps);
    written.note_queries(&steps);
    written.check_reads(&reads)?;
    written.check_targets(options)?;
    let temp_dir = options.job.temp_dir.clone();
    let scratch = ScratchDir::create(&temp_dir.unwrap_or_else(std::env::temp_dir))?;
    let scratch = scratch.path();

    // The table is read before the input, which may be the same table.
    if options.output.append && options.incremental.folder.is_some() {
        let message = "--incremental gives the rows of the whole input, so --append would add those of earlier runs again";
        return Err(Error::usage(message).with_help(
            "give --overwrite or --overwrite-partitions, or append only the new input",
        ));
    }
    let plan_update = || Update::plan(&options.output, &context.stores, &context.cancel);
    let update = recorder.time(|timings| &mut timings.plan, plan_update)?;
    let adopt = |last: Option<&mut Step>| {
        let adopted = (update.as_ref().zip(last))
            .map(|(update, last)| update.adopt(&mut last.options.output));
        adopted
            .unwrap_or(Ok(()))
            .map_err(|error| options.locate_flags(error))
    };
    adopt(steps.last_mut())?;
    let mut spooler = Spooler::new(scratch);
    let mut check_files = |inputs: &[Vec<Option<Source>>], are_all: bool| {
        let files = inputs
            .iter()
            .flatten()
            .flatten()
            .flat_map(Source::all_files);
        for file in files {
            context.cancel.check()?;
            reads.push(file.path().into());
        }
        match are_all {
            true => written.check_all_reads(&reads)?,
            false => written.check_reads(&reads)?,
        }
        if update.is_some() {
            return Ok(());
        }
        let checked = options.output.check_destination(&context.stores, &reads);
        checked.map_err(|error| options.locate_flags(error))
    };
    let list_and_check = || {
        let inputs = list_files(context, &steps, &mut spooler)?;
        let mut sources = steps.iter().flat_map(|step| &step.sources);
        check_files(&inputs, !sources.any(plan::StepInput::opens_late)).map(|()| inputs)
    };
    let mut inputs = recorder.time(|timings| &mut timings.plan, list_and_check)?;
    let given = steps[0].sources.clone();
    let load = || plan::load(context, description, steps, scratch);
    let mut steps = recorder.time(|timings| &mut timings.compile, load)?;
    // A driver may have declared a schema, or listed other steps.
    adopt(steps.last_mut().map(|loaded| &mut loaded.step))?;
    if steps[0].step.is_listed {
        inputs = share_input(&steps, &given, inputs.remove(0));
    }
    plan::share_filters(&mut steps)?;
    for (loaded, listed) in steps.iter_mut().zip(&inputs) {
        plan::imply_rows(context, loaded, listed)?;
    }
    let open_and_check = || match plan::open_late(context, &steps, &mut inputs, &mut spooler)? {
        true => check_files(&inputs, true),
        false => Ok(()),
    };
    recorder.time(|timings| &mut timings.plan, open_and_check)?;
    if let Some(update) = update.as_ref().filter(|update| update.appends()) {
        update.identify(&update::digest(context.job, &steps, &inputs)?);
    }
    for loaded in &steps {
        loaded.step.check_loop(loaded.repeat.is_some())?;
    }
    let has_stages = steps.len() > 1 || steps[0].repeat.is_some();
    if has_stages {
        recorder.plan_steps(steps.iter().map(LoadedStep::planned).collect());
        StepStore::check_spares(options, &reads)?;
        options.output.check_database(&context.cancel)?;
    } else if options.job.resume && options.job.job_file.is_none() {
        return Err(Error::usage(
            "--resume needs --job with several steps, a module that lists steps, or a loop",
        ));
    }
    // A job that replaces nothing cannot remove its input, and need not remember the paths.
    let reads = Some(reads).filter(|_| options.output.overwrite || update.is_some());
    for (role, guest) in steps.iter().flat_map(|loaded| loaded.roles.guests()) {
        recorder.module(role.name(), &guest.path, &guest.sha256);
    }
    let inputs = recorder.time(
        |timings| &mut timings.plan,
        || plan_splits(&steps, inputs, !runner.plans_tasks),
    )?;
    let mut pipeline = Pipeline {
        context,
        steps: &steps,
        store: open_store(context, options, has_stages, scratch)?,
        outputs: Vec::new(),
        reads: reads.unwrap_or_default().into(),
        scratch,
        recorder,
        plans_here: !runner.plans_tasks,
    };
    // The runner is created after the store, so that it stops before the store is removed.
    let mut runner = (runner.start)(context, options, scratch)?;
    let ran = (inputs.into_iter()).try_for_each(|input| pipeline.run_step(input, &mut *runner));
    // A closed output is no failure: a reader such as `head` has had all that it wants.
    let has_failed = (ran.as_ref()).is_err_and(|error| error.kind() != ErrorKind::OutputClosed);
    pipeline.store.end(!has_failed);
    let Measures { profile, coverage } = measures_of(&steps);
    if let Some(path) = &options.job.profile {
        write_profile(context, &profile, path);
    }
    explain_interpreting(context, &coverage, recorder);
    recorder.cover(coverage);
    ran.map(|()| update)
}

fn measures_of(steps: &[LoadedStep]) -> Measures {
    let mut all = Measures::default();
    for loaded in steps {
        // A module's steps share one sandbox, and the stacks have their jobs' names.
        let label = match steps.len() == 1 || loaded.step.is_listed {
            true => String::new(),
            false => format!("{}: ", loaded.step.name),
        };
        let measures = loaded.sandbox.take_measures();
        all.profile.merge(&measures.profile, &label);
        all.coverage.merge(&measures.coverage);
    }
    all
}

fn explain_interpreting(context: &JobContext<'_>, coverage: &Coverage, recorder: &Recorder) {
    /// A job is slow if its tasks take this many seconds, and a share below the other is low.
    const SLOW: f64 = 2.0;
    const LOW: f64 = 0.8;
    let timings = recorder.timings();
    if timings.map + timings.reduce >= SLOW
        && coverage.share().is_some_and(|share| share < LOW)
        && let Some(cause) = coverage.main_cause()
    {
        let message = &format!("records ran in the interpreter, which is slower, because {cause}");
        (context.observer)(Event::Hint { message });
    }
}

/// Writes the profile, even if the job failed or was stopped. A failure to write only warns.
fn write_profile(context: &JobContext<'_>, profile: &Profile, path: &Path) {
    if profile.is_empty() {
        context.warn("the profile is empty, because no guest ran for a millisecond");
    }
    if let Err(error) = report::write_file(path, profile.to_speedscope(), &context.cancel) {
        context.warn(&format!("no profile was written: {}", error.message()));
    }
}

/// Finds the mistakes that would otherwise show only at the end.
fn check(steps: &[Step], last: &Options) -> Result<()> {
    last.check_output()?;
    let skips = |step: &Step| step.options.job.skip_bad_records > 0;
    if last.output.folder.is_none() && steps.iter().any(skips) {
        return Err(Error::usage(
            "--skip-bad-records needs --output, where the records are set aside",
        ));
    }
    check_incremental(steps, last)?;
    let is_misplaced = |setting: &&Setting| matches!(setting.path(), Some((PathKind::Written | PathKind::WorkFolder, path)) if mrhost_store::is_url(path));
    match last.settings.iter().find(is_misplaced) {
        Some(setting) => Err(setting.refuse("needs a local path, not a URL")),
        None => Ok(()),
    }
}

fn check_incremental(steps: &[Step], last: &Options) -> Result<()> {
    let (Some(setting), Some(folder)) = (last.given("incremental"), &last.incremental.folder)
    else {
        return Ok(());
    };
    if last.runner.is_remote {
        return Err(setting
            .refuse("is for the local runner: Spark's executors share no folder of kept output")
            .with_help("leave it out, or run on one machine"));
    }
    let folder = resolve(folder);
    let inside = |outer: &Path| folder.strip_prefix(resolve(outer)).ok();
    if last.output.folder.as_deref().and_then(inside).is_some() {
        return Err(setting.refuse("cannot be in the job's output, which each run replaces"));
    }
    // A listing passes over hidden names.
    let is_listed = |rest: &Path| {
        rest.to_string_lossy()
            .starts_with(|character| !"._".contains(character))
    };
    match named_reads(steps)
        .iter()
        .find(|path| inside(path).is_some_and(is_listed))
    {
        Some(read) => Err(setting
            .refuse(&format!(
                "cannot be in {}, which the job reads",
                read.display()
            ))
            .with_help("put it elsewhere, or start its name with . or _")),
        None => Ok(()),
    }
}

/// Lists the input of each source of each step. A source that reads a step's output gets `None`.
fn list_files(
    context: &JobContext<'_>,
    steps: &[Step],
    spooler: &mut Spooler,
) -> Result<Vec<Vec<Option<Source>>>> {
    let mut of_step = |step: &Step| {
        let listed = step.sources.iter().map(|source| match source.origin {
            Origin::Files(_) if source.opens_late() => Ok(None),
            Origin::Files(_) => source.open(context, Some(spooler)).map(Some),
            Origin::Step(_) => Ok(None),
        });
        listed.collect()
    };
    steps.iter().map(&mut of_step).collect()
}

/// Shares the one listing of the job's input among all of a module's steps that read it.
fn share_input(
    steps: &[LoadedStep],
    given: &[plan::StepInput],
    listed: Vec<Option<Source>>,
) -> Vec<Vec<Option<Source>>> {
    let of_step = |loaded: &LoadedStep| {
        let mut listed = given.iter().zip(&listed).cycle();
        let mut of_source = |source: &plan::StepInput| {
            let is_same = |(given, _): &(&plan::StepInput, _)| {
                given.paths() == source.paths()
                    && (given.name.is_none() || given.name == source.name)
            };
            listed.by_ref().take(given.len()).find(is_same)?.1.clone()
        };
        let sources = loaded.step.sources.iter();
        Vec::from_iter(sources.map(|source| source.reads_files().then(|| of_source(source))?))
    };
    steps.iter().map(of_step).collect()
}

/// This comes after loading, which shows which modules have a reader of their own.
fn plan_splits(
    steps: &[LoadedStep],
    sources: Vec<Vec<Option<Source>>>,
    plans_here: bool,
) -> Result<Vec<Vec<Option<Input>>>> {
    let plan = |loaded: &LoadedStep, place: usize, mut source: Source| {
        loaded.step.sources[place].check_flags(&source)?;
        let options = &loaded.step.sources[place].options;
        // Later tasks and steps could not be numbered or checked while a stream goes on.
        let is_alone =
            steps.len() == 1 && loaded.step.sources.len() == 1 && loaded.repeat.is_none();
        let may_arrive = is_alone
            && !loaded.step.options.job.needs_one_map_task()
            && options.job.limit.is_none()
            && loaded.roles.readers[place].is_none();
        source.await_streams(&options.input, may_arrive)?;
        loaded.input(place, source, plans_here)
    };
    let of_step = |(loaded, sources): (&LoadedStep, Vec<Option<Source>>)| {
        let sources = sources.into_iter().enumerate();
        let inputs =
            sources.map(|(place, source)| source.map(|source| plan(loaded, place, source)));
        inputs.map(Option::transpose).collect()
    };
    steps.iter().zip(sources).map(of_step).collect()
}

/// Returns the files and folders that the settings tell the job to read.
pub(crate) fn named_reads(steps: &[Step]) -> Vec<PathBuf> {
    let sources = steps.iter().flat_map(|step| &step.sources);
    let settings = sources.flat_map(|source| &source.options.settings);
    settings.flat_map(Setting::read_paths).collect()
}

fn open_store(
    context: &JobContext<'_>,
    options: &Options,
    has_stages: bool,
    scratch: &Path,
) -> Result<StepStore> {
    let temporary = || StepStore::temporary(&context.stores, scratch);
    if !has_stages {
        return temporary();
    }
    let is_remote = options.runner.is_remote;
    if let (true, None, Some(output)) = (is_remote, &options.job.steps_dir, &options.output.folder)
    {
        // An object store would keep the steps under the name that one file is to get.
        let output = match options.output.one_file {
            Some(_) => mrhost_io::output::one_file::beside(output, "steps"),
            None => output.clone(),
        };
        return StepStore::beside(&context.stores.locate(output)?);
    }
    StepStore::open(&context.stores, options).or_else(|error| {
        if is_remote || options.job.resume || options.job.steps_dir.is_some() {
            return Err(error.with_help("--steps-dir chooses another place for finished steps"));
        }
        // Only a job file gets a warning, because a module often runs several times at once, or
        // from a folder that cannot be written.
        if options.job.job_file.is_some() {
            context.warn(&format!(
                "steps are not kept for --resume: {}",
                error.message()
            ));
        }
        temporary()
    })
}
