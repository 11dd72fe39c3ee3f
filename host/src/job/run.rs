//! Checks all of a job's steps, then runs them in turn.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::Job;
use super::pipeline::Pipeline;
use super::plan::{Input, LoadedStep, Options, Origin, Spooler, Step};
use super::resume::StepStore;
use crate::job::report::{Recorder, Report};
use crate::job::runner::spark::Spark;
use crate::store::s3;
use crate::support::error::{Error, Result};
use crate::support::escape;
use crate::support::event::Event;
use crate::support::scratch::ScratchDir;

pub(super) fn run(job: &Job) -> Result<Report> {
    let recorder = Recorder::start();
    let steps = recorder.time(|timings| &mut timings.plan, || job.steps());
    let report_paths: Vec<PathBuf> = match &steps {
        Ok(steps) => steps[0].options.job.reports.clone(),
        // An earlier run's report must not stand as this one's.
        Err(_) => job
            .settings
            .iter()
            .filter(|setting| setting.name == "report")
            .map(|setting| (&setting.value).into())
            .collect(),
    };
    for source in steps.iter().flatten().flat_map(|step| &step.sources) {
        check_reports_spare(&report_paths, &source.options)?;
    }
    let outcome = steps.and_then(|steps| run_steps(job, steps, &recorder));
    let report = recorder.finish(outcome.as_ref().err());
    let written = report_paths.iter().try_for_each(|path| report.write(path));
    outcome
        .and(written.map_err(|error| error.within("the job succeeded")))
        .map(|()| report)
}

fn run_steps(job: &Job, steps: Vec<Step>, recorder: &Recorder) -> Result<()> {
    let options = steps[steps.len() - 1].options.clone();
    check(&steps, &options)?;
    let binary = binary_for_spark(job, &options)?;
    let cancel = job.cancel.for_run(options.job.timeout);
    let scratch = ScratchDir::create(
        &options
            .job
            .temp_dir
            .clone()
            .unwrap_or_else(std::env::temp_dir),
    )?;

    let (inputs, read_paths) = recorder.time(
        |timings| &mut timings.plan,
        || {
            let inputs = list_files(job, &steps, &mut Spooler::new(scratch.path(), &cancel))?;
            let read_paths = read_paths(&steps, &inputs);
            options.output.check_destination(&read_paths)?;
            if steps.len() > 1 {
                options.output.check_database()?;
            }
            Ok::<_, Error>((inputs, read_paths))
        },
    )?;
    let load = |(index, step)| {
        let side_files = scratch.path().join(format!("side-files-{index}"));
        LoadedStep::new(job, step, &side_files, &cancel)
    };
    let steps: Vec<_> = recorder.time(
        |timings| &mut timings.compile,
        || {
            steps
                .into_iter()
                .enumerate()
                .map(load)
                .collect::<Result<_>>()
        },
    )?;
    for (role, guest) in steps.iter().flat_map(|loaded| loaded.roles.guests()) {
        recorder.module(role.name(), &guest.path, &guest.sha256);
    }
    let store = open_store(job, &options, steps.len(), scratch.path())?;
    let folder = scratch.path().join("spark");
    let submit = |binary| Spark::submit(&options.spark, binary, &folder, job.observer());
    let pipeline = Pipeline {
        job,
        steps: &steps,
        spark: binary.map(submit).transpose()?.map(RefCell::new),
        store,
        read_paths,
        scratch: scratch.path(),
        cancel,
        recorder,
    };
    inputs
        .into_iter()
        .enumerate()
        .try_for_each(|(index, inputs)| pipeline.run_step(index, inputs))
}

/// Finds the mistakes that would otherwise show only at the end.
fn check(steps: &[Step], last: &Options) -> Result<()> {
    last.check_output()?;
    if last.output.folder.is_none()
        && steps
            .iter()
            .any(|step| step.options.job.skip_bad_records > 0)
    {
        return Err(Error::usage(
            "--skip-bad-records needs --output, where the records are set aside",
        ));
    }
    if last.job.resume && last.job.job_file.is_none() {
        return Err(Error::usage(
            "--resume needs --job, a file of several steps",
        ));
    }
    let steps_dir = last.job.steps_dir.iter().map(|path| ("steps-dir", path));
    let temp_dir = last.job.temp_dir.iter().map(|path| ("temp-dir", path));
    let reports = last.job.reports.iter().map(|path| ("report", path));
    let mut local = steps_dir.chain(temp_dir).chain(reports);
    if let Some((flag, _)) = local.find(|(_, path)| s3::is_address(path)) {
        return Err(Error::usage(format!("--{flag} needs a local path, not S3")));
    }
    for report in &last.job.reports {
        let folder = report
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        if report.is_dir()
            || folder.is_some_and(|folder| {
                !folder.is_dir() && Some(folder) != last.output.folder.as_deref()
            })
        {
            return Err(Error::usage(format!(
                "--report {} is not a file in a folder that exists",
                report.display()
            )));
        }
    }
    Ok(())
}

/// What executors are to run, if the job is for Spark.
fn binary_for_spark<'a>(job: &'a Job, options: &Options) -> Result<Option<&'a Path>> {
    options.spark.check()?;
    if !options.spark.is_chosen {
        return Ok(None);
    }
    if job.input_format.is_some() || job.output_format.is_some() {
        return Err(Error::usage(
            "Spark's executors cannot run a program's own input or output format",
        ));
    }
    if options.job.resume && options.job.steps_dir.is_none() && options.output.folder.is_some() {
        return Err(Error::usage("--resume on Spark needs --steps-dir")
            .with_help("name a folder that the executors share"));
    }
    let missing =
        || Error::usage("the Spark runner needs the mrhost binary, from Job::compile_with");
    job.compiler.as_deref().map(Some).ok_or_else(missing)
}

fn check_reports_spare(reports: &[PathBuf], options: &Options) -> Result<()> {
    for report in reports.iter().filter(|report| report.is_file()) {
        if named_paths(options).any(|path| path.canonicalize().ok() == report.canonicalize().ok()) {
            return Err(Error::usage(format!(
                "--report {} would replace a file that the job reads",
                report.display()
            )));
        }
    }
    Ok(())
}

/// For each source of each step, its input, unless an earlier step has yet to write that.
fn list_files(
    job: &Job,
    steps: &[Step],
    spooler: &mut Spooler<'_>,
) -> Result<Vec<Vec<Option<Input>>>> {
    let mut of_step = |step: &Step| {
        let listed = step.sources.iter().map(|source| match source.origin {
            Origin::Files(_) => Input::of_files(job, source, Some(spooler)).map(Some),
            Origin::Step { .. } => Ok(None),
        });
        listed.collect()
    };
    steps.iter().map(&mut of_step).collect()
}

/// All that the job reads, and `--overwrite` must therefore not remove.
fn read_paths(steps: &[Step], inputs: &[Vec<Option<Input>>]) -> Vec<PathBuf> {
    let files = inputs
        .iter()
        .flatten()
        .flatten()
        .flat_map(|input| &input.files);
    let sources = steps.iter().flat_map(|step| &step.sources);
    let named = sources.flat_map(|source| named_paths(&source.options));
    named.chain(files.map(|file| file.path.clone())).collect()
}

/// The files and folders that `options` tell the job to read.
fn named_paths(options: &Options) -> impl Iterator<Item = PathBuf> {
    const READ: [&str; 7] = [
        "input",
        "file",
        "job",
        "mapper",
        "combiner",
        "partitioner",
        "reducer",
    ];
    let named = options
        .settings
        .iter()
        .filter(|setting| READ.contains(&setting.name.as_str()));
    named
        .map(|setting| PathBuf::from(&setting.value))
        .filter(|path| path.exists())
}

fn open_store(job: &Job, options: &Options, steps: usize, scratch: &Path) -> Result<StepStore> {
    let Some(job_file) = options.job.job_file.as_ref().filter(|_| steps > 1) else {
        return Ok(StepStore::temporary(scratch));
    };
    let is_on_spark = options.spark.is_chosen;
    if let (true, None, Some(output)) =
        (is_on_spark, &options.job.steps_dir, &options.output.folder)
    {
        return StepStore::beside(output);
    }
    StepStore::open(options, job_file).or_else(|error| {
        if is_on_spark || options.job.resume || options.job.steps_dir.is_some() {
            return Err(error.with_help("--steps-dir chooses another place for finished steps"));
        }
        let warning = format!("steps are not kept for --resume: {}", error.message());
        job.observer()(Event::Warning {
            message: &escape::line(warning.as_bytes()),
        });
        Ok(StepStore::temporary(scratch))
    })
}
