//! Merges a partition, and runs it through its reducer into a part file.
//!
//! With fewer partitions than threads, the spare threads merge ranges of keys side by side. If the
//! host is the reducer, they also reduce and format them.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_batch::Batch;
use mrhost_core::error::Result;
use mrhost_core::event::{Event, Observer};
use mrhost_core::retry::retry;
use mrhost_core::threads::lock;
use mrhost_io::output::{Encoder, FinishedAttempt, Phase, TaskId};
use mrhost_sandbox::{GuestReport, InstanceSpec, Outlet, Role, Spare};
use mrhost_shuffle::{Blocks, Fold, KeyRange, Records, Sorted};

use super::collector::TaskCollector;
use super::groups::GroupShape;
use super::ordered::{Emit, Ordered};
use super::reducer::Reducing;
use super::{Outcome, TaskContext, streaming};
use crate::plan::RoleImpl;
use crate::report::TaskReport;

/// Formatted records are passed on in pieces that are worth a system call.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Counts {
    groups: u64,
    input: u64,
    output: u64,
}

impl Counts {
    fn add(&mut self, other: Self) {
        self.groups += other.groups;
        self.input += other.input;
        self.output += other.output;
    }
}

/// Reduces one partition, on at most `threads` threads.
pub(crate) fn run(
    context: &TaskContext<'_>,
    sorted: &Arc<Sorted>,
    partition: usize,
    threads: usize,
) -> Outcome {
    let merger = Merger {
        sorted: Arc::clone(sorted),
        observer: Arc::clone(&context.observer),
        pending: Arc::default(),
    };
    let id = TaskId {
        phase: Phase::Reduce,
        index: partition,
    };
    let partition = Partition {
        context,
        merger: &merger,
        id,
        threads,
    };
    let mut report = context.begin_task(id, 0);
    let ended = retry(|| {
        report.attempts += 1;
        let (attempt, guest) = partition.reduce(&mut report)?;
        let mut outcome = Outcome::default();
        outcome.add(attempt, guest, &mut report);
        Ok(outcome)
    });
    merger.begin_block(0);
    context.conclude(vec![report], ended)
}

#[derive(Clone)]
struct Merger {
    sorted: Arc<Sorted>,
    observer: Observer,
    /// The last block had this many bytes, which count once the next is asked for.
    pending: Arc<AtomicU64>,
}

impl Merger {
    fn blocks(&self, range: &KeyRange) -> Result<Blocks> {
        let this = self.clone();
        let announce = move |block: &Result<bytes::Bytes>| {
            this.begin_block(block.as_ref().map_or(0, |b| b.len() as u64))
        };
        Ok(Box::new(self.sorted.merge(range)?.inspect(announce)))
    }

    fn begin_block(&self, bytes: u64) {
        let amount = self.pending.swap(bytes, Relaxed);
        (self.observer)(Event::Progress { amount });
    }
}

struct Partition<'a> {
    context: &'a TaskContext<'a>,
    merger: &'a Merger,
    id: TaskId,
    /// The partition may use this many threads.
    threads: usize,
}

impl Partition<'_> {
    fn reduce(&self, report: &mut TaskReport) -> Result<(FinishedAttempt, GuestReport)> {
        let context = self.context;
        let mut outlet = TaskCollector::new(
            Role::Reducer,
            context.committer.attempt(self.id, true),
            None,
            &context.types,
        );
        let reducer = &context.loaded.roles.reducer;
        let fold = if let RoleImpl::Fold(fold) = reducer {
            Some(*fold)
        } else {
            None
        };
        let (mut guest_report, counts) = match (reducer.guest_role(), context.committer.encoder()) {
            (Some(guest_role), _) => {
                let options = &context.loaded.step.options;
                let spec = InstanceSpec {
                    spare: context.spare_for(reducer, &Spare::default()),
                    ..context.spec(Role::Reducer, self.id.index, options.job.reducers())
                };
                let reducing = Reducing {
                    guest_role,
                    spec: &spec,
                    protocol: &streaming::protocol(options, &spec),
                    shape: GroupShape::of(context.loaded, guest_role, Role::Reducer),
                    threads: self.threads,
                };
                let (guest_report, groups, input) =
                    reducing.run(&|| self.records(), outlet.clone())?;
                (
                    guest_report,
                    Counts {
                        groups,
                        input,
                        output: 0,
                    },
                )
            }
            (None, Some(encoder)) => (
                GuestReport::default(),
                self.reduce_and_format(fold, encoder, &outlet)?,
            ),
            (None, None) => (
                GuestReport::default(),
                reduce_in_host(fold, self.records()?, &mut |batch| outlet.write(batch))?,
            ),
        };
        let (attempt, written) = outlet.finish()?;
        (report.input_records, report.output_records) =
            (counts.input, counts.output.max(written.records));
        guest_report
            .counters
            .add_host("REDUCE_INPUT_GROUPS", counts.groups);
        guest_report
            .counters
            .add_host("REDUCE_INPUT_RECORDS", report.input_records);
        guest_report
            .counters
            .add_host("REDUCE_OUTPUT_RECORDS", report.output_records);
        Ok((attempt, guest_report))
    }

    fn ranges(&self) -> Vec<KeyRange> {
        let whole = self.merger.sorted.partition(self.id.index);
        if self.threads > 1 {
            self.merger.sorted.subdivide(&whole)
        } else {
            vec![whole]
        }
    }

    fn in_parallel(
        &self,
        ranges: Vec<KeyRange>,
        make: impl Fn(&KeyRange, Emit<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Ordered> {
        let (stretches, ahead) = (ranges.len(), self.merger.sorted.read_ahead());
        Ordered::start(
            stretches,
            self.threads.min(stretches),
            ahead,
            move |index, emit| make(&ranges[index], emit),
        )
    }

    fn records(&self) -> Result<Records> {
        let (ranges, merger) = (self.ranges(), self.merger.clone());
        let blocks = match &ranges[..] {
            [whole] => merger.blocks(whole)?,
            _ => Box::new(self.in_parallel(ranges, move |range, emit| {
                merger.blocks(range)?.try_for_each(|block| emit(block?))
            })?),
        };
        Ok(self.merger.sorted.records(blocks))
    }

    fn reduce_and_format(
        &self,
        fold: Option<Fold>,
        encoder: Encoder,
        outlet: &TaskCollector,
    ) -> Result<Counts> {
        let total = Arc::new(Mutex::new(Counts::default()));
        let (merger, shared) = (self.merger.clone(), Arc::clone(&total));
        let (committer, task) = (Arc::clone(&self.context.committer), self.id);
        let make = move |range: &KeyRange, emit: Emit<'_>| {
            let mut piece = Vec::new();
            let counts = reduce_in_host(
                fold,
                merger.sorted.records(merger.blocks(range)?),
                &mut |batch| {
                    encoder(batch, &mut piece)?;
                    committer.note_names(task, batch);
                    if piece.len() < PIECE_BYTES {
                        return Ok(());
                    }
                    emit(
                        mem::replace(
                            &mut piece,
                            Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 4),
                        )
                        .into(),
                    )
                },
            )?;
            lock(&shared).add(counts);
            emit(piece.into())
        };
        let mut write =
            |piece: bytes::Bytes| outlet.with_attempt(|attempt| attempt.write_encoded(&piece));
        let ranges = self.ranges();
        match &ranges[..] {
            [whole] => make(whole, &mut write)?,
            _ => self
                .in_parallel(ranges, make)?
                .try_for_each(|piece| write(piece?))?,
        }
        Ok(*lock(&total))
    }
}

/// Reduces `records` with `fold`, or with the identity if there is no fold.
fn reduce_in_host(
    fold: Option<Fold>,
    mut records: Records,
    write: &mut dyn FnMut(&Batch) -> Result<()>,
) -> Result<Counts> {
    let mut output = 0;
    let mut write = |batch: &Batch| {
        output += batch.len as u64;
        write(batch)
    };
    match fold {
        Some(fold) => fold.reduce(&mut records, &mut write)?,
        None => {
            let mut batch = Batch::default();
            while records.next_pairs(&mut batch)? {
                write(&batch)?;
            }
        }
    }
    Ok(Counts {
        groups: records.groups_read,
        input: records.records_read,
        output,
    })
}
