//! Runs splits through their mapper, into the shuffle or a part file.

use std::sync::{Arc, Mutex};

use mrhost_core::error::{Error, Result};
use mrhost_core::retry::retry;
use mrhost_core::threads::lock;
use mrhost_io::output::{Phase, TaskId};
use mrhost_sandbox::{Dependencies, Role, Spare, TaskFact};
use mrhost_shuffle::{Collected, Collector, Combine, Fold, Partitioner, Shuffle};

use super::collector::{TaskCollector, ToShuffle};
use super::combining::Combining;
use super::map_task::{MAX_BUNDLE_TASKS, MAX_BUNDLE_WEIGHT};
use super::mapper::{MapError, Mapping};
use super::partitioner::GuestPartitioner;
use super::queue::{Claim, Claims};
use super::reuse::{Lookup, Mapped, Summary};
use super::skips::Skips;
use super::{Outcome, TaskContext};
use crate::incremental::{Incremental, Stream, is_combined};
use crate::plan::RoleImpl;
use crate::report::{Reuse, TaskReport, UNKEPT_TASKS};

/// Runs `tasks`, and any more of the `claims` that may share their buffer. Also returns the sorted
/// runs, paired with the index of the last task.
pub(crate) fn run<'a>(
    tasks: Vec<Claim<'a>>,
    claims: &mut Claims<'_, 'a>,
    shuffle: Option<&Arc<Shuffle>>,
) -> (Outcome, (usize, Collected)) {
    let context = claims.queue.context;
    let mut bundle = Bundle {
        context,
        weight: tasks.iter().map(|mapped| mapped.task.weight()).sum(),
        tasks,
        count: claims.queue.count,
        claims,
        shuffle,
        attempts: 0,
        read_in_any_pass: Dependencies::default(),
        reports: Vec::new(),
    };
    let mut collected = Collected::default();
    let ended = retry(|| bundle.attempt()).map(|(outcome, runs)| {
        collected = runs;
        outcome
    });
    let ended = ended.map_err(|error| match bundle.reports.len().checked_sub(1) {
        Some(place) => bundle.tasks[place].task.find_line(error, context.cancel),
        None => error,
    });
    let last = bundle.tasks.last().map_or(0, |mapped| mapped.task.index);
    (context.conclude(bundle.reports, ended), (last, collected))
}

struct Bundle<'b, 'q, 'a> {
    context: &'a TaskContext<'a>,
    tasks: Vec<Claim<'a>>,
    weight: u64,
    /// The whole phase has this many tasks.
    count: usize,
    claims: &'b mut Claims<'q, 'a>,
    shuffle: Option<&'b Arc<Shuffle>>,
    attempts: u32,
    /// A task that may skip runs alone, and notes here what its guests read in any pass. What they
    /// read while mapping a bad record decided the skip.
    read_in_any_pass: Dependencies,
    /// Each task that the last attempt started has a report here.
    reports: Vec<TaskReport>,
}

impl<'a> Bundle<'_, '_, 'a> {
    /// Tries once more on fresh instances, if one that had served before ran out of memory.
    fn attempt(&mut self) -> Result<(Outcome, Collected)> {
        let spares = [self.claims.mapper.clone(), self.claims.combiner.clone()];
        loop {
            let closed = spares.each_ref().map(Spare::is_closed);
            let ended = self.attempt_once();
            if ended.is_ok() || spares.each_ref().map(Spare::is_closed) == closed {
                return ended;
            }
        }
    }

    fn attempt_once(&mut self) -> Result<(Outcome, Collected)> {
        self.attempts += 1;
        if self.attempts > 1 {
            // A retry reads its piece again, because what is held may be the fault itself.
            self.tasks.iter_mut().for_each(|mapped| mapped.held = None);
        }
        let mut skips = Skips::new(self.context);
        let (mut outcome, collected) = match self.pass(&[], &mut skips) {
            Ok(passed) => passed,
            Err(MapError::Fatal(error)) => return Err(error),
            Err(MapError::Record(failed)) => {
                let claim = &self.tasks[self.reports.len() - 1];
                let mapping = self.mapping(claim, self.read_in_any_pass.clone());
                let bad = mapping.find_bad_records(failed, &mut skips)?;
                self.pass(&bad, &mut skips).map_err(Error::from)?
            }
        };
        outcome
            .counters
            .add_host("MAP_SKIPPED_RECORDS", skips.taken());
        skips.keep();
        Ok((outcome, collected))
    }

    /// Adds the thread's next tasks, if the result cannot show that they shared a buffer.
    fn grow(&mut self, to_shuffle: Option<&ToShuffle>) -> bool {
        let may_grow = self.claims.queue.folds_in_any_order
            && self.weight < MAX_BUNDLE_WEIGHT
            && self.tasks.len() < MAX_BUNDLE_TASKS
            && to_shuffle.is_some_and(|shuffle| lock(&shuffle.collector).folds_only_integers());
        let Some(more) = may_grow.then(|| self.claims.next()).flatten() else {
            return false;
        };
        self.weight += more.iter().map(|mapped| mapped.task.weight()).sum::<u64>();
        self.tasks.extend(more);
        true
    }

    /// Runs the tasks. `bad` numbers the records to leave out, which only a lone task can have.
    fn pass(
        &mut self,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<(Outcome, Collected), MapError> {
        let context = self.context;
        let combining = self.combining(self.tasks[0].task.index, Dependencies::default());
        let is_combined_early = context.incremental.is_some() && is_combined(context.loaded);
        let to_shuffle = self.shuffle.map(|shuffle| {
            let combine = combining.combine(context, self.count);
            let combine =
                combine.filter(|combine| !is_combined_early || matches!(combine, Combine::Fold(_)));
            self.to_shuffle(shuffle, combine, self.partitioner())
        });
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
            (to_shuffle.iter()).for_each(|shuffle| lock(&shuffle.collector).start_task(task.index));
            let side = context.loaded.step.side_of(task.source);
            let to_shuffle = (to_shuffle.clone()).map(|shuffle| ToShuffle { side, ..shuffle });
            let ended = match &context.incremental {
                Some(kept) => self.reuse_or_run(kept, claim, to_shuffle, bad, skips, &mut report),
                None => self.run_task(claim, to_shuffle, bad, skips, &mut report),
            };
            let ended = ended.map(|mapped| {
                outcome.add(mapped.attempt, mapped.guest, &mut report);
                outcome.warnings.merge(&mapped.warnings);
            });
            context.end_task(&mut report);
            self.reports.push(report);
            ended?;
            self.tasks[place].held = None;
        }
        let mut collected = Collected::default();
        if let Some(ToShuffle { collector, .. }) = to_shuffle {
            collected = lock(&collector).finish()?;
            if !is_combined_early {
                combining.count(&collected, &mut outcome.counters);
            }
        }
        Ok((outcome, collected))
    }

    fn mapping(&self, claim: &Claim<'a>, read: Dependencies) -> Mapping<'a> {
        let mapper = &self.context.loaded.roles.mappers[claim.task.source];
        let spare = self.context.spare_for(mapper, &self.claims.mapper);
        Mapping::new(self.context, claim, self.count, read, spare)
    }

    fn combining(&self, index: usize, read: Dependencies) -> Combining {
        let combiner = &self.context.loaded.roles.combiner;
        let spare = self.context.spare_for(combiner, &self.claims.combiner);
        Combining::new(index, read, spare)
    }

    fn outlet(&self, claim: &Claim<'a>, to_shuffle: Option<ToShuffle>) -> TaskCollector {
        let id = TaskId {
            phase: Phase::Map,
            index: claim.task.index,
        };
        let attempt = self.context.committer.attempt(id, to_shuffle.is_none());
        TaskCollector::new(Role::Mapper, attempt, to_shuffle, &self.context.types)
    }

    fn run_task(
        &self,
        claim: &Claim<'a>,
        to_shuffle: Option<ToShuffle>,
        bad: &[u64],
        skips: &mut Skips<'_>,
        report: &mut TaskReport,
    ) -> Result<Mapped, MapError> {
        let mut mapping = self.mapping(claim, Dependencies::default());
        let mapped = map(
            &mut mapping,
            self.outlet(claim, to_shuffle),
            bad,
            skips,
            report,
        )?;
        Ok(with_findings(mapped, &mut mapping))
    }

    fn reuse_or_run(
        &self,
        kept: &'a Incremental,
        claim @ Claim { task, .. }: &Claim<'a>,
        to_shuffle: Option<ToShuffle>,
        bad: &[u64],
        skips: &mut Skips<'_>,
        report: &mut TaskReport,
    ) -> Result<Mapped, MapError> {
        let context = self.context;
        let lookup = Lookup::new(context, kept, claim, self.count);
        // Bad records that have just been found are counted already, and must not count twice.
        let found = lookup.find(bad.is_empty().then_some(&mut *skips));
        let reuse = *report
            .reuse
            .insert(found.as_ref().map_or_else(|why| *why, |_| Reuse::Reused));
        let counted = |mut mapped: Mapped| {
            let counters = &mut mapped.guest.counters;
            reuse.count(counters.host("BYTES_READ"), counters);
            mapped
        };
        if let Ok(found) = found {
            return Ok(counted(lookup.replay(task, found, to_shuffle, report)?));
        }

        let read = match context.loaded.step.options.job.skip_bad_records {
            0 => Dependencies::default(),
            _ => self.read_in_any_pass.clone(),
        };
        let combining = self.combining(task.index, read.clone());
        let own = (self.shuffle.filter(|_| is_combined(context.loaded)))
            .map(|shuffle| self.to_shuffle(shuffle, combining.combine(context, self.count), None));
        let outlet = self.outlet(claim, own.clone().or(to_shuffle.clone()));
        outlet.copy_to(kept.begin_entry(), own.is_none());
        let mut mapping = self.mapping(claim, read.clone());
        let mut mapped = map(&mut mapping, outlet.clone(), bad, skips, report)?;
        let mut entry = outlet.take_entry().expect("it was given one");
        if let (Some(own), Some(shared)) = (own, to_shuffle) {
            let collected = lock(&own.collector).finish()?;
            combining.count(&collected, &mut mapped.guest.counters);
            mapped.guest.output_bytes += combining.output_bytes();
            collected.drain(|batch| {
                entry.write(Stream::Combined, batch);
                lock(&shared.collector).add(batch)
            })?;
        }
        // A task that may skip runs alone, so these skips are its own. `_skipped` shows their path.
        if skips.taken() > 0 {
            read.add(TaskFact::Path);
        }
        let summary = Summary {
            counters: mapped.guest.counters.clone(),
            status: mapped.guest.status.clone(),
            output_bytes: mapped.guest.output_bytes,
            skipped: skips.taken(),
            facts: read.get(),
        };
        if !lookup.keep(entry, &summary) {
            mapped.guest.counters.add_host(UNKEPT_TASKS, 1);
        }
        Ok(counted(with_findings(mapped, &mut mapping)))
    }

    fn partitioner(&self) -> Option<Box<dyn Partitioner>> {
        let (context, index) = (self.context, self.tasks[0].task.index);
        let guest_role = context.loaded.roles.partitioner.guest_role()?.clone();
        let spec = context.spec(Role::Partitioner, index, self.count);
        (context.loaded.step.options.job.reducers() > 1)
            .then(|| Box::new(GuestPartitioner::new(guest_role, spec)) as _)
    }

    fn to_shuffle(
        &self,
        shuffle: &Arc<Shuffle>,
        combine: Option<Combine>,
        partitioner: Option<Box<dyn Partitioner>>,
    ) -> ToShuffle {
        let roles = &self.context.loaded.roles;
        let sums = matches!(roles.reducer, RoleImpl::Fold(Fold::Sum))
            && roles.combiner.guest_role().is_none();
        ToShuffle {
            collector: Arc::new(Mutex::new(Collector::new(shuffle, combine, partitioner))),
            sums,
            side: None,
        }
    }
}

fn map(
    mapping: &mut Mapping<'_>,
    outlet: TaskCollector,
    bad: &[u64],
    skips: &mut Skips<'_>,
    report: &mut TaskReport,
) -> Result<Mapped, MapError> {
    let outcome = mapping.run(&outlet, bad, skips);
    report.input_records = mapping.reader.records_read();
    let mut guest = outcome?;
    let (attempt, written) = outlet.finish()?;
    report.input_records -= bad.len() as u64;
    report.output_records = written.records;
    let counters = &mut guest.counters;
    counters.add_host("MAP_INPUT_RECORDS", report.input_records);
    counters.add_host("MAP_OUTPUT_RECORDS", written.records);
    counters.add_host("MAP_OUTPUT_BYTES", written.bytes);
    Ok(Mapped {
        attempt,
        guest,
        warnings: Default::default(),
    })
}

/// Adds what the task's reader has counted.
fn with_findings(mut mapped: Mapped, mapping: &mut Mapping<'_>) -> Mapped {
    let (findings, counters) = (mapping.reader.take_findings(), &mut mapped.guest.counters);
    counters.add_host("BYTES_READ", mapping.reader.bytes_read());
    counters.merge(&findings.counters);
    mapped.warnings = findings.warnings;
    mapped
}
