//! Map and reduce tasks. Each takes a description of its work, and gives an [`Outcome`].
//!
//! A task commits nothing and chooses no thread, so it runs alike under any runner.

mod collector;
mod combining;
mod crew;
mod groups;
mod idle;
mod large_batches;
mod map;
mod map_task;
mod mapper;
mod ordered;
mod partitioner;
mod piece;
mod progress;
mod queue;
mod reader;
mod reduce;
mod reducer;
mod replay;
mod reuse;
mod sample;
mod scan;
mod skips;
mod split_reader;
mod streaming;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use idle::hint_at_spread;
pub(crate) use map::run as run_map;
pub(crate) use map_task::{MapTask, bundles, count, plan};
pub(crate) use queue::{Claims, Queue};
pub(crate) use reduce::run as run_reduce;
pub(crate) use sample::SplitSample;
pub(crate) use skips::too_many as too_many_skips;

use mrhost_core::cancel::Cancel;
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::Observer;
use mrhost_core::warnings::Warnings;
use mrhost_io::output::{Committer, FinishedAttempt, Phase, TaskId};
use mrhost_sandbox::{GuestReport, InstanceSpec, Role, Spare};

use super::incremental::Incremental;
use super::plan::{LoadedStep, RoleImpl};
use super::report::{Recorder, TaskReport, TaskStatus};
use collector::OutputTypes;

/// What the tasks of a step share within one process.
pub(crate) struct TaskContext<'a> {
    pub loaded: &'a LoadedStep,
    pub committer: Arc<Committer>,
    pub cancel: &'a Cancel,
    pub observer: Observer,
    pub recorder: &'a Recorder,
    pub types: Arc<OutputTypes>,
    /// This is set for the step that `--incremental` applies to.
    pub incremental: Option<Incremental>,
    /// This counts the records set aside so far, even by tasks that are still running.
    skipped: AtomicU64,
}

/// The result of tasks that succeed or fail together. Dropping it discards their output.
#[derive(Default)]
pub(crate) struct Outcome {
    pub tasks: Vec<TaskReport>,
    pub counters: Counters,
    pub warnings: Warnings,
    pub attempts: Vec<FinishedAttempt>,
    pub failure: Option<Error>,
}

impl Outcome {
    fn add(&mut self, attempt: FinishedAttempt, guest: GuestReport, report: &mut TaskReport) {
        if attempt.guarded_fields > 0 {
            (self.counters).add_host("CSV_GUARDED_FIELDS", attempt.guarded_fields);
        }
        self.attempts.push(attempt);
        self.counters.merge(&guest.counters);
        report.message = guest.status;
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.tasks.append(&mut other.tasks);
        self.counters.merge(&other.counters);
        self.warnings.merge(&other.warnings);
        self.attempts.append(&mut other.attempts);
        self.failure = self.failure.take().or(other.failure);
    }
}

impl<'a> TaskContext<'a> {
    pub(crate) fn new(
        loaded: &'a LoadedStep,
        committer: Arc<Committer>,
        recorder: &'a Recorder,
    ) -> Self {
        Self {
            loaded,
            committer,
            cancel: loaded.sandbox.cancel(),
            observer: Arc::clone(loaded.sandbox.observer()),
            recorder,
            types: Arc::default(),
            incremental: None,
            skipped: AtomicU64::new(0),
        }
    }

    fn spec(&self, role: Role, index: usize, count: usize) -> InstanceSpec {
        InstanceSpec {
            role,
            index,
            count,
            ..self.loaded.spec.clone()
        }
    }

    /// Returns `spare` if the role's instances may wait there between tasks.
    fn spare_for(&self, role: &RoleImpl, spare: &Spare) -> Option<Spare> {
        (self.loaded.is_stateless(role.guest_role()?)).then(|| spare.clone())
    }

    fn begin_task(&self, id: TaskId, attempts: u32) -> TaskReport {
        TaskReport {
            step: self.loaded.step.name.clone(),
            phase: if id.phase == Phase::Map {
                "map"
            } else {
                "reduce"
            },
            index: id.index,
            attempts,
            thread: rayon::current_thread_index().unwrap_or_default(),
            start: self.recorder.seconds(),
            ..TaskReport::default()
        }
    }

    fn end_task(&self, report: &mut TaskReport) {
        report.seconds = self.recorder.seconds() - report.start;
    }

    /// Joins the reports of tasks that ran together to the result of their last attempt.
    fn conclude(&self, mut tasks: Vec<TaskReport>, ended: Result<Outcome>) -> Outcome {
        tasks
            .last_mut()
            .into_iter()
            .for_each(|last| self.end_task(last));
        let outcome = ended.unwrap_or_else(|error| {
            self.mark_failed(&mut tasks, &error);
            Outcome {
                failure: Some(error),
                ..Outcome::default()
            }
        });
        Outcome { tasks, ..outcome }
    }

    /// Of tasks that ran together, only the last can have failed.
    pub(crate) fn mark_failed(&self, tasks: &mut [TaskReport], error: &Error) {
        tasks
            .iter_mut()
            .for_each(|task| task.status = TaskStatus::Stopped);
        if let Some(last) = tasks.last_mut().filter(|_| self.cancel.check().is_ok()) {
            (last.status, last.message) = (TaskStatus::Failed, Some(error.message().into()));
        }
    }
}
