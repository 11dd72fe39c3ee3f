//! The map and reduce phases of one step.

mod feed;
mod map;
mod mapper;
mod ordered;
mod outlet;
mod partitioner;
mod reduce;
mod reducer;
mod remote;
mod skips;
mod streaming;

use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub(super) use feed::plan;
pub use remote::serve_spark_task;

use super::plan::LoadedStep;
use crate::job::report::{Recorder, TaskReport, TaskStatus};
use crate::output::{Committer, FinishedAttempt, Phase, TaskId};
use crate::sandbox::{GuestReport, InstanceSpec, Role};
use crate::shuffle::{self, Shuffle, Sorted};
use crate::support::cancel::Cancel;
use crate::support::counters::Counters;
use crate::support::error::Error;
use crate::support::error::Result;
use crate::support::event::{Event, Observer};
use crate::support::flag::show_size;
use crate::support::machine;
use crate::support::threads::{self, lock};
use feed::MapTask;
use outlet::OutputTypes;

/// What the tasks of a step share.
pub(super) struct Context<'a> {
    loaded: &'a LoadedStep,
    /// Goes before the name of a phase.
    label: String,
    committer: Arc<Committer>,
    cancel: &'a Cancel,
    observer: Observer,
    recorder: &'a Recorder,
    types: Arc<OutputTypes>,
    counters: Mutex<Counters>,
    /// Records set aside so far, even by tasks that are still running.
    skipped: AtomicU64,
}

/// A task whose work is done, but counts only once it is committed.
struct Done {
    attempt: FinishedAttempt,
    guest_report: GuestReport,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        loaded: &'a LoadedStep,
        label: String,
        committer: Arc<Committer>,
        cancel: &'a Cancel,
        observer: Observer,
        recorder: &'a Recorder,
    ) -> Self {
        let (types, counters, skipped) = Default::default();
        Self {
            loaded,
            label,
            committer,
            cancel,
            observer,
            recorder,
            types,
            counters,
            skipped,
        }
    }

    pub(super) fn run(&self, tasks: &[MapTask<'_>], scratch: &Path) -> Result<()> {
        let partitions = self.loaded.step.options.job.reducers();
        self.on_threads(scratch, partitions, |shuffle| {
            let collected = self.recorder.time(
                |timings| &mut timings.map,
                || map::run(self, tasks, tasks.len(), shuffle),
            )?;
            let Some(shuffle) = shuffle else {
                return Ok(());
            };
            self.recorder.time(
                |timings| &mut timings.reduce,
                || reduce::run(self, Sorted::new(shuffle, collected)?, 0..partitions),
            )
        })
    }

    /// Does `work` in the step's pool of threads, with a shuffle if there are `partitions`.
    fn on_threads(
        &self,
        scratch: &Path,
        partitions: usize,
        work: impl FnOnce(Option<&Arc<Shuffle>>) -> Result<()> + Send,
    ) -> Result<()> {
        let options = &self.loaded.step.options;
        let memory = options
            .job
            .memory
            .unwrap_or_else(|| machine::allowed_memory() / 4);
        let threads = self.threads_that_fit(memory);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(threads::STACK_BYTES);
        let pool = pool.build().map_err(threads::refused)?;
        let shuffle = (partitions > 0).then(|| {
            Shuffle::new(shuffle::Setup {
                order: options.order.clone(),
                partitions,
                memory: memory as usize,
                threads,
                folder: scratch.into(),
                cancel: self.cancel.clone(),
            })
        });
        pool.install(|| work(shuffle.as_ref()))
    }

    pub(super) fn into_counters(self) -> Counters {
        std::mem::take(&mut lock(&self.counters))
    }

    /// Even if every live guest takes all that it may, the machine has the memory.
    fn threads_that_fit(&self, shuffle_memory: u64) -> usize {
        let (options, roles) = (&self.loaded.step.options, &self.loaded.roles);
        let wanted = options.job.threads();
        if roles.guests().next().is_none() {
            return wanted;
        }
        let beside_mapper = [&roles.combiner, &roles.partitioner]
            .iter()
            .filter_map(|role_impl| role_impl.guest_role())
            .count();
        let per_thread = options.limits.guest_memory * (1 + beside_mapper as u64);
        let fitting =
            (machine::allowed_memory().saturating_sub(shuffle_memory) / per_thread).max(1);
        if fitting >= wanted as u64 {
            return wanted;
        }
        (self.observer)(Event::Warning {
            message: &format!(
                "using {fitting} of {wanted} threads, because each may need {} for its guests; lower --guest-memory for more",
                show_size(per_thread)
            ),
        });
        fitting as usize
    }

    fn begin_phase(&self, name: &str, total: u64, counters: &[&str]) {
        counters.iter().for_each(|name| self.count(name, 0));
        (self.observer)(Event::Phase {
            name: &format!("{}{name}", self.label),
            total,
        });
    }

    fn count(&self, name: &str, amount: u64) {
        lock(&self.counters).add_host(name, amount);
    }

    fn spec(&self, role: Role, index: usize, count: usize) -> InstanceSpec {
        InstanceSpec {
            role,
            index,
            count,
            ..self.loaded.spec.clone()
        }
    }

    /// Does `work` for each index in turn, on all the threads, until one fails.
    fn for_each<T: Send>(
        &self,
        count: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let by_thread = rayon::broadcast(|_| {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let wanted = indices.take_while(|index| *index < count && self.cancel.check().is_ok());
            let outcomes = wanted.map(|index| {
                work(index)
                    .map(|result| (index, result))
                    .map_err(|error| self.cancel.fail(error))
            });
            outcomes.flatten().collect::<Vec<_>>()
        });
        self.cancel.check()?;
        let mut results: Vec<_> = by_thread.into_iter().flatten().collect();
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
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

    /// Commits tasks that stand or fall together. Their counters count only if all do.
    fn commit(&self, tasks: Vec<Done>, reports: &mut [TaskReport], has_parts: bool) -> Result<()> {
        self.cancel.check()?;
        if has_parts && self.committer.prints() {
            (self.observer)(Event::Printing);
        }
        let mut counters = Counters::default();
        for (
            Done {
                attempt,
                guest_report,
            },
            report,
        ) in tasks.into_iter().zip(reports)
        {
            counters.add_host("BYTES_WRITTEN", attempt.commit()?);
            counters.merge(&guest_report.counters);
            report.message = guest_report.status;
        }
        lock(&self.counters).merge(&counters);
        Ok(())
    }

    /// Reports tasks that ran together. Only the last of them can have failed.
    fn record(&self, mut reports: Vec<TaskReport>, error: Option<&Error>) {
        if error.is_some() {
            reports
                .iter_mut()
                .for_each(|report| report.status = TaskStatus::Stopped);
        }
        if let (Some(last), Some(error)) = (reports.last_mut(), error)
            && self.cancel.check().is_ok()
        {
            (last.status, last.message) = (TaskStatus::Failed, Some(error.message().into()));
        }
        reports
            .last_mut()
            .into_iter()
            .for_each(|last| self.end_task(last));
        self.recorder.tasks(reports);
    }
}
