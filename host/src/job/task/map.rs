//! Runs splits through their mapper, into the shuffle or a part file.

use std::sync::{Arc, Mutex};

use super::collector::{TaskCollector, ToShuffle};
use super::map_task::MAX_BUNDLE_WEIGHT;
use super::mapper::{MapError, Mapping};
use super::partitioner::GuestPartitioner;
use super::queue::{Claim, Claims};
use super::reducer::GuestCombiner;
use super::skips::Skips;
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

/// Runs `tasks`, and any more of the `claims` that may share their buffer. Also gives the sorted
/// runs, after the index of the last task.
pub(crate) fn run<'a>(
    tasks: Vec<Claim<'a>>,
    claims: &mut Claims<'_, 'a>,
    shuffle: Option<&Arc<Shuffle>>,
) -> (Outcome, (usize, Collected)) {
    let context = claims.queue.context;
    let mut bundle = Bundle {
        context,
        weight: tasks.iter().map(|it| it.task.weight()).sum(),
        tasks,
        count: claims.queue.count,
        claims,
        shuffle,
        attempts: 0,
        reports: Vec::new(),
    };
    let mut collected = Collected::default();
    let ended = retry(|| bundle.attempt()).map(|(outcome, runs)| {
        collected = runs;
        outcome
    });
    let last = bundle.tasks.last().map_or(0, |it| it.task.index);
    (context.conclude(bundle.reports, ended), (last, collected))
}

struct Bundle<'b, 'q, 'a> {
    context: &'a TaskContext<'a>,
    tasks: Vec<Claim<'a>>,
    weight: u64,
    /// Of the whole phase.
    count: usize,
    claims: &'b mut Claims<'q, 'a>,
    shuffle: Option<&'b Arc<Shuffle>>,
    attempts: u32,
    /// Of the tasks that the last attempt started.
    reports: Vec<TaskReport>,
}

impl<'a> Bundle<'_, '_, 'a> {
    fn attempt(&mut self) -> Result<(Outcome, Collected)> {
        self.attempts += 1;
        if self.attempts > 1 {
            // What is held may be the fault itself.
            self.tasks.iter_mut().for_each(|it| it.held = None);
        }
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

    fn mapping(&self, claim: &Claim<'a>) -> Mapping<'a> {
        Mapping::new(self.context, claim, self.count)
    }

    /// Adds the thread's next tasks, if the result cannot show that they shared a buffer.
    fn grow(&mut self, to_shuffle: Option<&ToShuffle>) -> bool {
        let may_grow = self.claims.queue.folds_in_any_order
            && self.weight < MAX_BUNDLE_WEIGHT
            && to_shuffle.is_some_and(|it| lock(&it.collector).folds_only_integers());
        let Some(more) = may_grow.then(|| self.claims.next()).flatten() else {
            return false;
        };
        self.weight += more.iter().map(|it| it.task.weight()).sum::<u64>();
        self.tasks.extend(more);
        true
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
        while self.reports.len() < self.tasks.len() || self.grow(to_shuffle.as_ref()) {
            let place = self.reports.len();
            let claim @ Claim { task, .. } = &self.tasks[place];
            let id = TaskId {
                phase: Phase::Map,
                index: task.index,
            };
            let mut report = TaskReport {
                input: Some(task.describe()),
                ..context.begin_task(id, self.attempts)
            };
            let ended = self.run_task(claim, to_shuffle.clone(), bad, skips, &mut report);
            let ended = ended.map(|(attempt, guest, warnings)| {
                outcome.add(attempt, guest, &mut report);
                outcome.warnings.merge(&warnings);
            });
            context.end_task(&mut report);
            self.reports.push(report);
            ended?;
            self.tasks[place].held = None;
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
        claim @ Claim { task, .. }: &Claim<'a>,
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
        let mut mapping = self.mapping(claim);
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
        let findings = mapping.reader.take_findings();
        guest_report.counters.merge(&findings.counters);
        Ok((attempt, guest_report, findings.warnings))
    }

    fn to_shuffle(
        &self,
        shuffle: &Arc<Shuffle>,
        combiner_report: &Arc<Mutex<GuestReport>>,
    ) -> ToShuffle {
        let (context, index) = (self.context, self.tasks[0].task.index);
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
