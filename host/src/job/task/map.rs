//! Runs splits through their mapper, into the shuffle or a part file.

use std::sync::{Arc, Mutex};

use super::collector::{TaskCollector, ToShuffle};
use super::mapper::{MapError, Mapping};
use super::partitioner::GuestPartitioner;
use super::reducer::GuestCombiner;
use super::skips::Skips;
use super::split_reader::MapTask;
use super::{Outcome, TaskContext, streaming};
use crate::job::plan::RoleImpl;
use crate::job::report::TaskReport;
use crate::output::{FinishedAttempt, Phase, TaskId};
use crate::sandbox::{GuestReport, Role};
use crate::shuffle::{Collected, Collector, Combine, Fold, Partitioner, Shuffle};
use crate::support::error::{Error, Result};
use crate::support::retry::retry;
use crate::support::threads::lock;
use crate::support::warnings::Warnings;

/// What starting a task is worth in bytes of input, when work is shared out.
const TASK_WEIGHT: u64 = 4 << 10;
/// Bounds what a retry repeats, and what waits to be committed.
const MAX_BUNDLE_WEIGHT: u64 = 256 << 20;

/// Runs one of the [`bundles`], of a phase that has `count` tasks. Also gives its sorted runs.
pub(crate) fn run(
    context: &TaskContext<'_>,
    tasks: &[MapTask<'_>],
    count: usize,
    shuffle: Option<&Arc<Shuffle>>,
) -> (Outcome, Collected) {
    let mut bundle = Bundle {
        context,
        tasks,
        count,
        shuffle,
        attempts: 0,
        reports: Vec::new(),
    };
    let mut collected = Collected::default();
    let ended = retry(|| bundle.attempt()).map(|(outcome, runs)| {
        collected = runs;
        outcome
    });
    (context.conclude(bundle.reports, ended), collected)
}

/// Neighbouring tasks share a buffer, so that each key is combined and sorted once for them all.
/// Each still has its own instance. The bundles weigh alike, and are a multiple of `least`.
pub(crate) fn bundles<'a, 'b>(tasks: &'a [MapTask<'b>], least: u64) -> Vec<&'a [MapTask<'b>]> {
    let weight = |task: &MapTask<'_>| task.split.length() + TASK_WEIGHT;
    let total: u64 = tasks.iter().map(weight).sum();
    let share = total.div_ceil(
        total
            .div_ceil(MAX_BUNDLE_WEIGHT)
            .next_multiple_of(least)
            .max(1),
    );
    let mut before = 0;
    let in_same_share = |task: &MapTask<'_>, next: &MapTask<'_>| {
        let middle = before + weight(task) / 2;
        before += weight(task);
        middle / share == (before + weight(next) / 2) / share
    };
    tasks.chunk_by(in_same_share).collect()
}

struct Bundle<'a> {
    context: &'a TaskContext<'a>,
    tasks: &'a [MapTask<'a>],
    /// Of the whole phase.
    count: usize,
    shuffle: Option<&'a Arc<Shuffle>>,
    attempts: u32,
    /// Of the tasks that the last attempt started.
    reports: Vec<TaskReport>,
}

impl Bundle<'_> {
    fn attempt(&mut self) -> Result<(Outcome, Collected)> {
        self.attempts += 1;
        let mut skips = Skips::new(self.context);
        let (mut outcome, collected) = match self.pass(&[], &mut skips) {
            Ok(passed) => passed,
            Err(MapError::Fatal(error)) => return Err(error),
            Err(MapError::Record(failed)) => {
                let bad = self
                    .mapping(&self.tasks[self.reports.len() - 1])
                    .find_bad_records(failed, &mut skips)?;
                self.pass(&bad, &mut skips).map_err(Error::from)?
            }
        };
        outcome
            .counters
            .add_host("MAP_SKIPPED_RECORDS", skips.taken());
        skips.keep();
        Ok((outcome, collected))
    }

    fn mapping<'a>(&'a self, task: &'a MapTask<'a>) -> Mapping<'a> {
        Mapping::new(self.context, task, self.count)
    }

    /// Runs the tasks. `bad` numbers the records to leave out, of a task that is alone.
    fn pass(
        &mut self,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<(Outcome, Collected), MapError> {
        let context = self.context;
        let combiner_report = Arc::new(Mutex::new(GuestReport::default()));
        let to_shuffle = self
            .shuffle
            .map(|shuffle| self.to_shuffle(shuffle, &combiner_report));
        let mut outcome = Outcome::default();
        self.reports.clear();
        for task in self.tasks {
            let id = TaskId {
                phase: Phase::Map,
                index: task.index,
            };
            let mut report = TaskReport {
                input: Some(task.describe()),
                ..context.begin_task(id, self.attempts)
            };
            let ended = self.run_task(task, to_shuffle.clone(), bad, skips, &mut report);
            let ended = ended.map(|(attempt, guest, warnings)| {
                outcome.add(attempt, guest, &mut report);
                outcome.warnings.merge(&warnings);
            });
            context.end_task(&mut report);
            self.reports.push(report);
            ended?;
        }
        let mut collected = Collected::default();
        if let Some(ToShuffle { collector, .. }) = to_shuffle {
            collected = lock(&collector).finish()?;
            let counters = &mut outcome.counters;
            counters.merge(&lock(&combiner_report).counters);
            counters.add_host("COMBINE_INPUT_RECORDS", collected.combine_input_records);
            counters.add_host("COMBINE_OUTPUT_RECORDS", collected.combine_output_records);
        }
        Ok((outcome, collected))
    }

    fn run_task(
        &self,
        task: &MapTask<'_>,
        to_shuffle: Option<ToShuffle>,
        bad: &[u64],
        skips: &mut Skips<'_>,
        report: &mut TaskReport,
    ) -> Result<(FinishedAttempt, GuestReport, Warnings), MapError> {
        to_shuffle
            .iter()
            .for_each(|shuffle| lock(&shuffle.collector).start_task(task.index));
        let attempt = self.context.committer.attempt(
            TaskId {
                phase: Phase::Map,
                index: task.index,
            },
            to_shuffle.is_none(),
        );
        let outlet = TaskCollector::new(Role::Mapper, attempt, to_shuffle, &self.context.types);
        let mut mapping = self.mapping(task);
        let outcome = mapping.run(&outlet, bad, skips);
        report.input_records = mapping.reader.records_read();
        let mut guest_report = outcome?;
        let (attempt, written) = outlet.finish()?;
        report.input_records -= bad.len() as u64;
        report.output_records = written.records;
        guest_report
            .counters
            .add_host("MAP_INPUT_RECORDS", report.input_records);
        guest_report
            .counters
            .add_host("MAP_OUTPUT_RECORDS", written.records);
        guest_report
            .counters
            .add_host("MAP_OUTPUT_BYTES", written.bytes);
        guest_report
            .counters
            .add_host("BYTES_READ", mapping.reader.bytes_read());
        guest_report.counters.merge(&mapping.reader.counters);
        Ok((attempt, guest_report, mapping.reader.warnings))
    }

    fn to_shuffle(
        &self,
        shuffle: &Arc<Shuffle>,
        combiner_report: &Arc<Mutex<GuestReport>>,
    ) -> ToShuffle {
        let (context, index) = (self.context, self.tasks[0].index);
        let (roles, options) = (&context.loaded.roles, &context.loaded.step.options);
        let combine = match &roles.combiner {
            RoleImpl::Plain => None,
            RoleImpl::Fold(fold) => Some(Combine::Fold(*fold)),
            RoleImpl::Guest(guest_role) => {
                let spec = context.spec(Role::Combiner, index, self.count);
                let protocol = streaming::protocol(options, &spec);
                Some(Combine::Guest(Box::new(GuestCombiner {
                    guest_role: guest_role.clone(),
                    spec,
                    protocol,
                    guest_report: Arc::clone(combiner_report),
                })))
            }
        };
        let partitioner = roles
            .partitioner
            .guest_role()
            .filter(|_| options.job.reducers() > 1)
            .map(|guest_role| {
                let spec = context.spec(Role::Partitioner, index, self.count);
                Box::new(GuestPartitioner::new(guest_role.clone(), spec)) as Box<dyn Partitioner>
            });
        let sums = matches!(roles.reducer, RoleImpl::Fold(Fold::Sum))
            && roles.combiner.guest_role().is_none();
        ToShuffle {
            collector: Arc::new(Mutex::new(Collector::new(shuffle, combine, partitioner))),
            sums,
        }
    }
}
