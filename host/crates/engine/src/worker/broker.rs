//! The parent's side of a step. It opens only the files that the job has listed, and checks all
//! that the worker reports before it counts or commits it.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mrhost_core::counters::{Counters, HOST_GROUP};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use mrhost_io::output::OutputRelay;
use mrhost_io::source::{FilePage, Source, SourceSpec};
use mrhost_store::StoredFile;

use super::messages::{Answer, Done, RelayedOutcome, Request, StepOrder, Totals};
use super::open_files::OpenFiles;
use super::process::{Handler, Reply, broke_protocol};
use crate::coordinator::Coordinator;
use crate::incremental::Keeper;
use crate::pipeline;
use crate::plan::StepPlan;
use crate::report::TaskReport;
use crate::runner::remote::outcome::ErrorRecord;
use crate::task::Outcome;

/// This is more than the host has counters, and more than there are kinds of warning.
const MAX_HOST_NAMES: usize = 64;
const MAX_SECONDS: f64 = 1e9;

/// Serves one step, or one round of a loop.
pub(super) struct Broker<'a> {
    step: &'a Coordinator<'a>,
    scratch: &'a Path,
    threads: usize,
    /// These are sorted by their paths.
    listed: Vec<&'a StoredFile>,
    files: OpenFiles,
    output: OutputRelay,
    map_tasks: OnceLock<usize>,
}

impl Handler for Broker<'_> {
    fn handle(&self, request: Request, bytes: Vec<u8>) -> Result<Reply> {
        match request {
            Request::Order => return Ok(Answer::Order(self.order().into()).into()),
            Request::Files { input, start } => {
                let input = self.step.inputs.get(input).ok_or_else(no_input)?;
                return Ok(Answer::Files(FilePage::of(&input.source, start)).into());
            }
            Request::Open { path, horizon } => return self.open(path.as_ref(), horizon),
            Request::Read {
                file,
                offset,
                length,
            } => return self.files.read(file, offset, length),
            Request::Create(name) => {
                return Ok(Answer::Number(self.output.create(name.as_deref())?).into());
            }
            Request::Keep(name, staged) => {
                return Ok(Answer::Number(self.keeper()?.keep(&name, staged).into()).into());
            }
            Request::Need(name, need) => self.keeper()?.note_need(&name, need),
            Request::CloseInput(file) => self.files.close(file),
            Request::Write(file) => self.output.write(file, &bytes)?,
            Request::CloseOutput(file) => self.output.close(file)?,
            Request::Discard(file) => self.output.discard(file),
            Request::Planned(count) => self.or_stop(self.planned(count))?,
            Request::Outcome(outcome) => self.or_stop(self.accept(*outcome))?,
            Request::Totals(totals) => self.or_stop(self.add_totals(&totals))?,
            Request::Event(_)
            | Request::Version(_)
            | Request::Made(_)
            | Request::Remote(_)
            | Request::Done(_) => {
                return Err(broke_protocol("it did other work"));
            }
        }
        Ok(Answer::Nothing.into())
    }

    fn abandon(&self, error: &Error) {
        self.step.context.cancel.fail(error.clone());
    }
}

fn no_input() -> Error {
    broke_protocol("it asked for a file that is no input")
}

impl<'a> Broker<'a> {
    pub(super) fn new(step: &'a Coordinator<'a>, scratch: &'a Path) -> Self {
        let sources = step.inputs.iter().map(|input| &input.source);
        Self::of_files(step, scratch, sources.flat_map(Source::all_files).collect())
    }

    /// Makes a broker that opens only the files in `listed`.
    pub(super) fn of_files(
        step: &'a Coordinator<'a>,
        scratch: &'a Path,
        mut listed: Vec<&'a StoredFile>,
    ) -> Self {
        let threads = step.context.loaded.step.options.job.threads();
        listed.sort_by_key(|file| file.path());
        Self {
            step,
            scratch,
            threads,
            listed,
            files: OpenFiles::new(threads),
            output: OutputRelay::new(Arc::clone(&step.context.committer), threads),
            map_tasks: OnceLock::new(),
        }
    }

    /// Checks that the worker has reported every task, and takes the types of their output.
    pub(super) fn finish(self, done: Done) -> Result<()> {
        let step = self.step;
        let is_arriving = (step.inputs.iter()).any(|input| input.source.arriving.is_some());
        let has_all = |count: &&usize| {
            let map_tasks = if is_arriving { 1 } else { **count };
            self.output.adopted() >= map_tasks + step.partitions()
        };
        match (done, self.map_tasks.get().filter(has_all)) {
            (Done::Step(types), Some(_)) => step.context.committer.add_types(&types),
            _ => Err(broke_protocol("it did other work")),
        }
    }

    fn order(&self) -> StepOrder {
        let (step, context) = (self.step, self.step.context);
        let mut plan = StepPlan::of(context.loaded);
        let memory = context.loaded.step.options.job.memory();
        plan.run_with(self.threads, memory, Some(self.scratch));
        let sources = step.inputs.iter().map(|input| &input.source);
        StepOrder {
            plan,
            inputs: sources.map(SourceSpec::of).collect(),
            is_last: step.is_last_step,
            label: step.label.clone(),
            workspace: context.committer.workspace(),
            known_types: context.committer.written_types(),
            is_copy: step.is_last_step && pipeline::is_copy(context.loaded),
            seconds: context.recorder.seconds(),
        }
    }

    /// Stops the job on a failure, because the worker cannot be relied on to pass that back.
    fn or_stop(&self, result: Result<()>) -> Result<()> {
        result.map_err(|error| self.step.context.cancel.fail(error))
    }

    fn keeper(&self) -> Result<&dyn Keeper> {
        let kept = self.step.context.incremental.as_ref();
        (kept.map(|kept| &*kept.keeper)).ok_or_else(|| broke_protocol("it did other work"))
    }

    pub(super) fn listed(&self, path: &Path) -> Result<&StoredFile> {
        let found = self.listed.binary_search_by_key(&path, |file| file.path());
        Ok(self.listed[found.map_err(|_| no_input())?])
    }

    fn open(&self, path: &Path, horizon: u64) -> Result<Reply> {
        let file = self.listed(path)?;
        // A stream that is arriving is the step's only file.
        let arriving = (self.step.inputs.iter()).find_map(|input| input.source.arriving.clone());
        match arriving {
            Some(pipe) => self.files.relay(pipe),
            None => self.files.open(file, horizon),
        }
    }

    pub(super) fn planned(&self, count: usize) -> Result<()> {
        if count > i32::MAX as usize || self.map_tasks.set(count).is_err() {
            return Err(broke_protocol("it planned the step wrongly"));
        }
        self.step.planned(count)
    }

    fn check_counters(&self, counters: &Counters) -> Result<()> {
        let mut all = lock(&self.step.counters).clone();
        all.merge(counters);
        let (host, guests): (Vec<_>, Vec<_>) =
            all.iter().partition(|counter| counter.0 == HOST_GROUP);
        let is_plain = |name: &str| {
            name.len() < 64
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        };
        let allowed = self.step.context.loaded.sandbox.limits().max_counters;
        match host.len() <= MAX_HOST_NAMES
            && host.iter().all(|counter| is_plain(counter.1))
            && guests.len() as u64 <= allowed
            && guests
                .iter()
                .all(|counter| counter.0.len() + counter.1.len() <= 1024)
        {
            true => Ok(()),
            false => Err(broke_protocol("its counters are past their limits")),
        }
    }

    fn accept(&self, outcome: RelayedOutcome) -> Result<()> {
        let (step, context) = (self.step, self.step.context);
        let tasks = [
            self.map_tasks.get().copied().unwrap_or(0),
            step.partitions(),
        ];
        let attempts = outcome
            .attempts
            .into_iter()
            .map(|attempt| self.output.adopt(attempt, tasks));
        let attempts = attempts.collect::<Result<Vec<_>>>()?;
        if outcome.failure.is_none() && outcome.tasks.len() > attempts.len() {
            return Err(broke_protocol("it reported tasks that it has not run"));
        }
        self.check_counters(&outcome.counters)?;
        if outcome.warnings.kinds() + lock(&step.warnings).kinds() > 2 * MAX_HOST_NAMES {
            return Err(broke_protocol("it gave too many kinds of warning"));
        }
        let now = context.recorder.seconds();
        let checked = |task: TaskReport| TaskReport {
            step: context.loaded.step.name.clone(),
            phase: if task.input.is_some() {
                "map"
            } else {
                "reduce"
            },
            thread: task.thread.min(self.threads),
            start: task.start.clamp(0.0, now),
            seconds: task.seconds.clamp(0.0, now),
            ..task
        };
        // A task that this process has stopped knows only that it was interrupted.
        let failure = outcome.failure.map(ErrorRecord::into_untrusted_error);
        step.accept(Outcome {
            tasks: outcome.tasks.into_iter().map(checked).collect(),
            counters: outcome.counters,
            warnings: outcome.warnings,
            attempts,
            failure: failure.map(|error| context.cancel.check().err().unwrap_or(error)),
        })
    }

    fn add_totals(&self, totals: &Totals) -> Result<()> {
        let context = self.step.context;
        self.check_counters(&totals.counters)?;
        lock(&self.step.counters).merge(&totals.counters);
        context.loaded.sandbox.add_measures(&totals.measures);
        context.loaded.sandbox.dependencies().add_all(totals.facts);
        let [plan, map, reduce] = totals
            .seconds
            .map(|seconds| Duration::from_secs_f64(seconds.clamp(0.0, MAX_SECONDS)));
        context.recorder.add_time(|times| &mut times.plan, plan);
        context.recorder.add_time(|times| &mut times.map, map);
        context.recorder.add_time(|times| &mut times.reduce, reduce);
        Ok(())
    }
}
