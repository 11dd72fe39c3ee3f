//! Applies the step's limits and types across processes, each of which knew only its own tasks.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use mrhost_batch::StageTypes;
use mrhost_core::counters::HOST_GROUP;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::{Event, OwnedEvent};
use mrhost_core::threads::lock;
use mrhost_io::output::Adopted;

use super::outcome::{Digest, RemoteOutcome, Types};
use crate::coordinator::Coordinator;
use crate::report::TaskReport;
use crate::task::{self, Outcome};

/// A task's output, which cannot be committed until the bytes that are in no file have come.
pub(crate) struct Waiting {
    pub output: Adopted,
    pub digest: Digest,
}

pub(crate) struct OutcomeMerger<'a> {
    step: &'a Coordinator<'a>,
    /// These are the types of the map output.
    shuffled: StageTypes,
    /// These are the same types, keyed by the index of the task that wrote them.
    shuffled_by_task: BTreeMap<usize, Types>,
    /// For each row of the report's timeline, this says when its last task ended.
    lanes: Vec<f64>,
    /// These warnings have been shown. Every task may give the same ones.
    warnings: Vec<String>,
    /// The key is the task's index in its stage.
    waiting: BTreeMap<usize, Waiting>,
}

impl<'a> OutcomeMerger<'a> {
    pub(crate) fn new(step: &'a Coordinator<'a>) -> Self {
        Self {
            step,
            shuffled: StageTypes::new(step.context.loaded.step.options.order.compared()),
            shuffled_by_task: BTreeMap::new(),
            lanes: Vec::new(),
            warnings: Vec::new(),
            waiting: BTreeMap::new(),
        }
    }

    /// Commits `remote` if it `counts`, and else discards its files. Its failure fails the step.
    pub(crate) fn accept(&mut self, mut remote: RemoteOutcome, counts: bool) -> Result<()> {
        let output = mem::take(&mut remote.output).adopt(&self.step.context.committer);
        self.step.context.cancel.meter().add_remote_cpu(remote.cpu);
        if !counts && remote.failure.is_none() {
            return Ok(());
        }
        (self.step.context.loaded.sandbox).add_measures(&remote.measures);
        mem::take(&mut remote.events)
            .into_iter()
            .for_each(|event| self.show(event));
        let failure = remote.failure.take().map(|record| record.into_error());
        let mut attempts = Vec::new();
        if output.length() == 0 {
            attempts = output.into_attempts();
        } else {
            let digest = remote.returned;
            (self.waiting).insert(remote.index, Waiting { output, digest });
        }
        self.step.accept(Outcome {
            failure: failure.or_else(|| self.check(&remote).err()),
            tasks: self.on_timeline(remote.tasks, remote.seconds),
            counters: remote.counters,
            warnings: remote.warnings,
            attempts,
        })
    }

    /// Takes the accepted tasks whose output the caller must complete and commit.
    pub(crate) fn take_waiting(&mut self) -> BTreeMap<usize, Waiting> {
        mem::take(&mut self.waiting)
    }

    /// Returns the types that the map tasks wrote, in task order and without repeats.
    pub(crate) fn shuffled_types(&self) -> Vec<Types> {
        let mut distinct = Vec::new();
        for types in self.shuffled_by_task.values() {
            if !distinct.contains(types) {
                distinct.push(types.clone());
            }
        }
        distinct
    }

    fn show(&mut self, event: OwnedEvent) {
        let context = self.step.context;
        match event {
            OwnedEvent::Log(line) => context.loaded.sandbox.log(line),
            OwnedEvent::Warning(message) if self.warnings.contains(&message) => {}
            OwnedEvent::Warning(message) => {
                (context.observer)(Event::Warning { message: &message });
                self.warnings.push(message);
            }
        }
    }

    /// Puts a worker's tasks on the job's timeline. The worker has another clock, but it has only
    /// just ended, after running for `seconds`.
    fn on_timeline(&mut self, tasks: Vec<TaskReport>, seconds: f64) -> Vec<TaskReport> {
        let now = self.step.context.recorder.seconds();
        let began = (now - seconds).max(0.0);
        let free = self.lanes.iter().position(|end| *end <= began);
        let thread = free.unwrap_or(self.lanes.len());
        self.lanes.resize(self.lanes.len().max(thread + 1), now);
        self.lanes[thread] = now;
        let place = |task: TaskReport| TaskReport {
            phase: if task.input.is_some() {
                "map"
            } else {
                "reduce"
            },
            start: began + task.start,
            thread,
            ..task
        };
        tasks.into_iter().map(place).collect()
    }

    fn check(&mut self, remote: &RemoteOutcome) -> Result<()> {
        let context = self.step.context;
        for (first, types) in &remote.shuffled_types {
            self.shuffled
                .check(&types.empty_batch()?, "the mapper's output")?;
            self.shuffled_by_task.insert(*first, types.clone());
        }
        context.committer.add_types(&remote.written_types)?;
        context.loaded.sandbox.charge(&remote.usage)?;
        let fsync = Duration::from_secs_f64(remote.fsync_seconds);
        context
            .recorder
            .add_time(|timings| &mut timings.fsync, fsync);
        let all = [&*lock(&self.step.counters), &remote.counters]
            .map(|counters| counters.get(HOST_GROUP, "MAP_SKIPPED_RECORDS").unwrap_or(0));
        let (skipped, allowed) = (
            all[0] + all[1],
            context.loaded.step.options.job.skip_bad_records,
        );
        if skipped as u64 > allowed {
            let message = format!("the map tasks have set {skipped} records aside");
            return Err(Error::guest(message).with_help(task::too_many_skips(allowed)));
        }
        Ok(())
    }
}
