//! Runs one step of a checked job, or reuses it, and passes its output on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mrhost_batch::{Batch, DataType, Schema};
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::Event;
use mrhost_core::start::{USED_SEED, USED_TIME};
use mrhost_core::threads::lock;
use mrhost_io::output::{self, Committer, WrittenTypes};
use mrhost_io::source::Source;
use mrhost_sandbox::TaskFact;
use mrhost_store::StoredFile;

use super::context::JobContext;
use super::coordinator::Coordinator;
use super::incremental::{Folder, Incremental};
use super::plan::{Input, LoadedStep, Origin, OutputName, RoleImpl, STEP_SCHEME, StepFile};
use super::report::{Recorder, UNKEPT_TASKS};
use super::resume::StepStore;
use super::runner::Runner;
use super::step_output::{SideFile, StepOutput};
use super::task::{self, MapTask, TaskContext};

pub(crate) struct Pipeline<'a> {
    pub context: &'a JobContext<'a>,
    pub steps: &'a [LoadedStep],
    pub store: StepStore,
    /// Each step so far has one. A loop has one from its start, which changes with each round.
    pub outputs: Vec<StepOutput>,
    /// The job reads these paths, so `--overwrite` must not remove them.
    pub reads: Arc<[PathBuf]>,
    pub scratch: &'a Path,
    pub recorder: &'a Recorder,
    /// The pipeline plans the splits and tasks if this is true, and otherwise the runner does.
    pub plans_here: bool,
}

/// One run of a step's tasks, with all that they read.
pub(crate) struct Round<'a> {
    pub loaded: &'a LoadedStep,
    /// A loop's rounds are numbered from 1. Any other step has no number.
    pub number: Option<u32>,
    pub inputs: Vec<Input>,
    side_files: Vec<SideFile>,
}

impl Round<'_> {
    pub(crate) fn end(self) -> Result<()> {
        let folder = self.loaded.spec.side_files.as_deref();
        let mut all = (self.side_files.into_iter()).zip(&self.loaded.step.step_files);
        all.try_for_each(|(file, wanted)| file.clear(wanted, folder.expect("it has side files")))
    }
}

impl Pipeline<'_> {
    /// Runs the next step. `listed` has the input of each source that reads files.
    pub(crate) fn run_step(
        &mut self,
        listed: Vec<Option<Input>>,
        runner: &mut dyn Runner,
    ) -> Result<()> {
        let loaded = &self.steps[self.outputs.len()];
        let ran = match &loaded.repeat {
            Some(repeat) => self.run_loop(repeat, &listed, runner),
            None => self.run_once(listed, runner),
        };
        ran.map_err(|error| match self.steps.len() {
            1 => error,
            _ => error.within(format_args!("step {}", loaded.step.name)),
        })
    }

    fn run_once(&mut self, listed: Vec<Option<Input>>, runner: &mut dyn Runner) -> Result<()> {
        let loaded = &self.steps[self.outputs.len()];
        let (name, round) = (&loaded.step.name, self.prepare(loaded, None, listed)?);
        if self.outputs.len() + 1 == self.steps.len() {
            return self.execute(&round, None, runner).map(drop);
        }
        let facts = self.store.facts(loaded, &round.inputs)?;
        let reusable = self.may_resume().then(|| self.store.reusable(name, &facts));
        if let Some(counters) = reusable.flatten() {
            self.recorder.step(name, true, counters);
        } else {
            self.store.forget(name)?;
            let counters = self.execute(&round, Some(self.store.folder_of(name).path), runner)?;
            self.store.keep(name, &facts, counters)?;
        }
        self.outputs.push(self.store.output_of(name)?);
        round.end()
    }

    /// A job with a program's own input format never resumes, as no fingerprint covers that code.
    pub(crate) fn may_resume(&self) -> bool {
        self.steps[0].step.options.job.resume && self.context.job.input_format.is_none()
    }

    pub(crate) fn prepare<'a>(
        &self,
        loaded: &'a LoadedStep,
        number: Option<u32>,
        mut listed: Vec<Option<Input>>,
    ) -> Result<Round<'a>> {
        let cancel = &self.context.cancel;
        loaded.begin_round(number.unwrap_or(1));
        self.recorder.begin_round(number);
        let mut inputs = Vec::new();
        for (place, source) in loaded.step.sources.iter().enumerate() {
            let Origin::Step(from) = &source.origin else {
                inputs.push(listed[place].take().expect("files are listed in advance"));
                continue;
            };
            let (step, files) = self.files_of(from, loaded, number);
            let source = Source::of_typed_files(format!("{STEP_SCHEME}{step}").as_ref(), files);
            inputs.push(loaded.input(place, source, self.plans_here)?);
        }
        let side_file = |wanted: &StepFile| {
            let folder = loaded.spec.side_files.as_deref();
            let (_, files) = self.files_of(&wanted.from, loaded, number);
            SideFile::write(wanted, &files, folder.expect("it has side files"), cancel)
        };
        let side_files = loaded.step.step_files.iter().map(side_file);
        Ok(Round {
            loaded,
            number,
            inputs,
            side_files: side_files.collect::<Result<_>>()?,
        })
    }

    /// Returns the name of the step that wrote the output `from`, and the output's files.
    fn files_of(
        &self,
        from: &OutputName,
        reader: &LoadedStep,
        round: Option<u32>,
    ) -> (&str, Vec<StoredFile>) {
        let is_own = self.steps[from.index].step.name == reader.step.name;
        let index = match (reader.step.seed, round) {
            (Some(seed), Some(1)) if is_own => seed,
            _ => from.index,
        };
        let step = &self.steps[index].step.name;
        let files = self.outputs[index].files_of(from.named.as_deref());
        // A misspelt name cannot be told from an output that got no records.
        if let (Some(named), [], false, None | Some(1)) = (&from.named, &files[..], is_own, round) {
            self.context.warn(&format!(
                "step {step} wrote nothing to the named output {named}"
            ));
        }
        (step, files)
    }

    /// Runs the round, which writes typed files to `intermediate`, or else the job's output.
    pub(crate) fn execute(
        &self,
        round: &Round<'_>,
        intermediate: Option<PathBuf>,
        runner: &mut dyn Runner,
    ) -> Result<Counters> {
        let Round { loaded, inputs, .. } = round;
        self.recorder.begin_step(&loaded.step.name);
        let plan = || match self.plans_here {
            true => task::plan(loaded, inputs, &self.context.cancel),
            false => Ok(Vec::new()),
        };
        let tasks = self.recorder.time(|timings| &mut timings.plan, plan)?;
        let parts = loaded.step.options.job.parts(task::count(&tasks));
        let meter = self.context.cancel.meter();
        let (recorded, disk) = (self.recorder.mark(), meter.disk_use());
        // A worker that scans the input finds these types itself.
        let copied = match self.plans_here && intermediate.is_none() && is_copy(loaded) {
            true => copied_types(loaded, inputs),
            false => WrittenTypes::default(),
        };
        let mut pass = |known_types, is_second| {
            let committer = self.begin_output(loaded, parts, intermediate.clone(), known_types)?;
            self.run_tasks(
                round,
                &tasks,
                committer,
                (intermediate.is_none(), is_second),
                runner,
            )
        };
        let known_types = match pass(copied, false)? {
            Pass::Committed(counters) => return Ok(counters),
            Pass::Outdated(types) => types,
        };
        meter.release_disk(meter.disk_since(disk), &[]);
        self.recorder.rewind(recorded);
        loaded.begin_round(round.number.unwrap_or(1));
        (self.context.observer)(Event::Hint {
            message: "the tasks ran twice, because the output's first records lacked some of its columns or their types; --output-schema spares that",
        });
        match pass(known_types, true)? {
            Pass::Committed(counters) => Ok(counters),
            Pass::Outdated(_) => Err(Error::guest(
                "the output's columns differ from one run of the tasks to the next",
            )
            .with_help("declare them with --output-schema")),
        }
    }

    fn run_tasks(
        &self,
        round: &Round<'_>,
        tasks: &[MapTask<'_>],
        committer: Arc<Committer>,
        (is_last, is_second): (bool, bool),
        runner: &mut dyn Runner,
    ) -> Result<Pass> {
        let Round { loaded, inputs, .. } = round;
        let labels = [
            (self.steps.len() > 1).then(|| format!("{}: ", loaded.step.name)),
            round.number.map(|number| format!("round {number}: ")),
            is_second.then(|| "second pass: ".into()),
        ];
        let label = labels.into_iter().flatten().collect();
        let mut context = TaskContext::new(loaded, Arc::clone(&committer), self.recorder);
        let is_first = std::ptr::eq(*loaded, &self.steps[0]) && round.number.unwrap_or(1) == 1;
        let staging = runner.scratch().unwrap_or(self.scratch).to_owned();
        let folder = is_first
            .then(|| Folder::open(loaded, is_last, &staging))
            .transpose()?;
        let folder = folder.flatten().map(Arc::new);
        context.incremental = (folder.clone())
            .map(|folder| Incremental::new(folder.place.clone(), folder, &staging, loaded));
        let step = Coordinator::new(&context, inputs, tasks, is_last, label);
        if self.plans_here {
            step.planned(task::count(tasks))?;
        }
        let ran = runner.run_step(&step);
        if let Some(folder) = folder {
            folder.trim(ran.is_ok());
            folder.warn_of_unkept(lock(&step.counters).host(UNKEPT_TASKS));
        }
        let ran = match ran.and_then(|()| committer.types_for_second_pass()) {
            Ok(Some(types)) => return Ok(Pass::Outdated(types)),
            other => other.map(drop),
        };
        let read = loaded.sandbox.dependencies().take();
        for (fact, counter) in [(TaskFact::Time, USED_TIME), (TaskFact::Seed, USED_SEED)] {
            if read.has(fact) {
                step.count(counter, 1);
            }
        }
        let commit = || match is_last {
            true => {
                let removed = self.commit_job(&committer, step.map_task_count.load(Relaxed))?;
                if removed > 0 {
                    step.count("PARTITIONS_REMOVED", removed);
                }
                Ok(())
            }
            false => committer.commit().map(drop),
        };
        let outcome = ran.and_then(|()| self.recorder.time(|timings| &mut timings.commit, commit));
        step.show_warnings();
        let counters = lock(&step.counters).clone();
        self.recorder
            .step(&loaded.step.name, false, counters.clone());
        outcome.map(|()| Pass::Committed(counters))
    }

    pub(crate) fn begin_output(
        &self,
        loaded: &LoadedStep,
        parts: usize,
        intermediate: Option<PathBuf>,
        known_types: WrittenTypes,
    ) -> Result<Arc<Committer>> {
        let options = &loaded.step.options;
        let setup = output::Setup {
            stores: self.context.stores.clone(),
            cancel: self.context.cancel.clone(),
            inputs: [].into(),
            scratch: self.scratch.into(),
            parts,
            threads: options.job.threads(),
            earlier_skipped: Vec::new(),
            known_types,
        };
        if let Some(folder) = intermediate {
            return Committer::begin(&options.output.typed(folder), None, setup);
        }
        let skipped = self.outputs.iter().flat_map(|output| &output.skipped);
        let setup = output::Setup {
            inputs: Arc::clone(&self.reads),
            earlier_skipped: skipped.cloned().collect(),
            ..setup
        };
        let custom = self.context.job.output_format.clone();
        let committer = Committer::begin(&options.output, custom, setup)?;
        self.expect_named_outputs(&committer)?;
        Ok(committer)
    }

    /// Returns how many partitions have lost their old rows.
    pub(crate) fn commit_job(&self, committer: &Arc<Committer>, map_tasks: usize) -> Result<u64> {
        self.carry_named_outputs(committer, map_tasks)?;
        let last = &self.steps[self.steps.len() - 1].step;
        let updates = last.options.output.update.is_some();
        let tell = |has_committed| match &self.context.job.on_commit {
            Some(hook) if has_committed == updates => hook(has_committed),
            _ => Ok(()),
        };
        tell(false)?;
        let changes = committer.commit()?;
        if let Some(path) = committer.skipped_beside() {
            let path = mrhost_store::as_submitted(&path).display();
            self.context.warn(&format!(
                "the output is one file, so its _skipped is {path}"
            ));
        }
        if let Some(warning) = &changes.warning {
            self.context.warn(warning);
        }
        tell(true).map(|()| changes.removed_partitions)
    }
}

/// Whether a step without code copies rows from a filter or a query, or to one file. There may be no
/// row, and the output should have the columns even so.
pub(crate) fn is_copy(loaded: &LoadedStep) -> bool {
    let [source] = &loaded.step.sources[..] else {
        return false;
    };
    let (options, roles) = (&source.options, &loaded.roles);
    let output = &loaded.step.options.output;
    let is_one_table = output.one_file.is_some() && output.has_columns();
    matches!(
        (&roles.mappers[0], &roles.reducer),
        (RoleImpl::Plain, RoleImpl::Plain)
    ) && source.reads_files()
        && (is_one_table || options.input.filter.is_some() || options.given("query").is_some())
}

/// Returns the types of the rows that such a step copies. Its one input must have been scanned.
pub(crate) fn copied_types(loaded: &LoadedStep, inputs: &[Input]) -> WrittenTypes {
    let options = &loaded.step.sources[0].options.input;
    let members = inputs[0].row_plan.schema(options);
    members.map_or_else(WrittenTypes::default, |members| {
        let mut batch = Batch::default();
        batch.reset(&[DataType::Integer], &[DataType::Tuple(members)]);
        WrittenTypes::of_main(&Schema::of(&batch))
    })
}

/// The result of running a step's tasks once.
enum Pass {
    Committed(Counters),
    /// Some file lacked columns, and the whole output was discarded.
    Outdated(WrittenTypes),
}
