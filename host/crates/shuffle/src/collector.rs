//! The map side: buffers one task's output, combines it and writes it as sorted runs.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Column, DataType, Schema, Strings};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;

use super::entry::write_integer;
use super::fold::{Fold, Pass};
use super::group_buffer::GroupBuffer;
use super::layout::Layout;
use super::partition::{Partitioner, Router};
use super::run::{BlockWriter, Run, RunWriter};
use super::sample::{self, Sample};
use super::sort_buffer::SortBuffer;
use super::table::KeyTable;
use super::{Records, Shuffle, canonical, join};

/// Buffers use 32-bit offsets, and a sort key may take a few times the room of its record.
const MAX_BUFFER_BYTES: usize = 512 << 20;
const MAX_RECORD_BYTES: usize = 256 << 20;
/// A larger sort buffer makes fewer runs, but sorts more slowly than they merge.
const MAX_SORT_BYTES: usize = 32 << 20;
/// A batch over these limits is added in pieces, so that it cannot overfill a buffer.
const PIECE_BYTES: usize = 512 << 10;
const PIECE_RECORDS: usize = 32 << 10;
/// This many records are enough to show whether keys repeat.
const TRIAL_RECORDS: usize = 32 << 10;
/// A guest's combiner costs more than it saves on a buffer with this many keys, if they have fewer
/// than this many values each.
const MANY_KEYS: usize = 4 << 10;
const FEW_VALUES: usize = 16;
/// This many records show whether a combiner leaves a lone value as it is.
const SAMPLED_RECORDS: usize = 64;

pub trait Combiner: Send {
    /// Combines the records that `open` gives into `output`. It may open them again, to find the
    /// key that it failed on.
    fn combine(&mut self, open: &dyn Fn() -> Records, output: &Arc<Mutex<Collector>>)
    -> Result<()>;

    /// Whether the job's result is the same without it, for records like those of `sample`.
    fn may_be_left_out(&mut self, _sample: &Batch) -> bool {
        false
    }
}

pub enum Combine {
    Fold(Fold),
    Guest(Box<dyn Combiner>),
}

/// A collector's buffers. A job uses only one or two of them.
#[derive(Default)]
pub(crate) struct Buffers {
    folded: KeyTable,
    grouped: GroupBuffer,
    single: SortBuffer,
    sort_keys: Strings,
    payload: Vec<u8>,
}

/// What a collector has made, in input order.
#[derive(Default)]
pub struct Collected {
    pub(crate) runs: Vec<Run>,
    /// Each run has its layout at the same index here.
    pub(crate) layouts: Vec<Arc<Layout>>,
    /// These are the types of the records that other processes reduce.
    pub(crate) other_types: Vec<Schema>,
    pub combine_input_records: u64,
    pub combine_output_records: u64,
}

impl Collected {
    /// Gives the records to `take`, run after run, so that a key's values keep their order.
    pub fn drain(self, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let mut batch = Batch::default();
        for (run, layout) in self.runs.into_iter().map(Arc::new).zip(self.layouts) {
            let read = Arc::clone(&run);
            let blocks = (0..run.blocks.len()).map(move |block| read.read(block));
            let mut records = Records::new(Some(layout), Box::new(blocks));
            while records.next_pairs(&mut batch)? {
                take(&batch)?;
            }
            run.release();
        }
        Ok(())
    }
}

pub struct Collector {
    shuffle: Arc<Shuffle>,
    /// This collector takes a combiner's output, which mostly has each key once and in order.
    is_after_combine: bool,
    memory: usize,
    /// The layout has the narrowest types that hold all the records so far.
    layout: Option<Arc<Layout>>,
    buffers: Buffers,
    combine: Option<Combine>,
    partitioner: Option<Box<dyn Partitioner>>,
    /// This collector sorts the combiner's output, since a guest may write any key in any order.
    after_combine: Option<Arc<Mutex<Collector>>>,
    /// These are the first records of the current layout, if a guest combines them.
    first_records: Option<Batch>,
    collected: Collected,
    sample: Option<Sample>,
    records: u64,
    /// This holds the current task's number, and how many records came before the task.
    task: (usize, u64),
}

impl Collector {
    pub fn new(
        shuffle: &Arc<Shuffle>,
        combine: Option<Combine>,
        partitioner: Option<Box<dyn Partitioner>>,
    ) -> Self {
        let setup = &shuffle.setup;
        let sample = (setup.order.total_order && setup.partitions > 1)
            .then(|| Sample::new(setup.partitions));
        Self {
            buffers: lock(&shuffle.idle_buffers).pop().unwrap_or_default(),
            combine,
            sample,
            ..Self::plain(shuffle, false, shuffle.memory_per_thread(), partitioner)
        }
    }

    fn plain(
        shuffle: &Arc<Shuffle>,
        is_after_combine: bool,
        memory: usize,
        partitioner: Option<Box<dyn Partitioner>>,
    ) -> Self {
        Self {
            shuffle: Arc::clone(shuffle),
            is_after_combine,
            memory: memory.min(MAX_BUFFER_BYTES),
            layout: None,
            buffers: Buffers::default(),
            combine: None,
            partitioner,
            after_combine: None,
            first_records: None,
            collected: Collected::default(),
            sample: None,
            records: 0,
            task: (0, 0),
        }
    }

    /// One collector may serve several consecutive tasks.
    pub fn start_task(&mut self, index: usize) {
        self.task = (index, self.records);
    }

    /// Whether all its records so far are integers for a fold, whose order then does not matter.
    pub fn folds_only_integers(&self) -> bool {
        let has_integers = |layout: &Arc<Layout>| {
            (layout.schema.values.iter()).all(|kind| *kind == DataType::Integer)
        };
        matches!(self.combine, Some(Combine::Fold(_))) && self.layout.iter().all(has_integers)
    }

    /// Adds records of one side of a join.
    pub fn add_side(&mut self, side: usize, batch: &Batch) -> Result<()> {
        let order = &self.shuffle.setup.order;
        self.shuffle.side_types.check(order, side, batch)?;
        let known = self.layout.as_ref().map(|layout| &layout.schema);
        let batch = join::with_side(batch, side, order.sides.len(), known);
        self.add(&batch)
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        if batch.len > 1 && (batch.len > PIECE_RECORDS || batch.byte_len() > PIECE_BYTES) {
            let pieces = batch
                .len
                .div_ceil(PIECE_RECORDS)
                .max(batch.byte_len().div_ceil(PIECE_BYTES));
            return batch.in_pieces(batch.len.div_ceil(pieces), &mut |piece| self.add(piece));
        }
        if batch.byte_len() > MAX_RECORD_BYTES {
            return Err(Error::limit("a record larger than 256M cannot be shuffled")
                .with_help("write it in pieces, or run a map-only job with --reducers 0"));
        }
        let layout = match &self.layout {
            Some(layout) if layout.schema.matches(batch) => Arc::clone(layout),
            _ => {
                let layout = self.layout_for(batch)?;
                return layout.schema.widen(batch, &mut |piece| self.add(piece));
            }
        };
        canonical::check_fields(batch)?;
        let canonical = canonical::with_canonical_keys(batch);
        let batch = canonical.as_ref().unwrap_or(batch);
        if self.is_full(batch.len) {
            self.flush()?;
        }
        if matches!(self.combine, Some(Combine::Guest(_))) {
            (self.first_records)
                .get_or_insert_with(|| batch.slice(0..batch.len.min(SAMPLED_RECORDS)));
        }
        let mut scratch = mem::take(&mut self.buffers.sort_keys);
        let keys = layout.sort_keys(batch, &mut scratch);
        self.sample(&layout, keys);
        self.records += batch.len as u64;
        let buffered = self.buffer(&layout, keys, batch);
        self.buffers.sort_keys = scratch;
        buffered
    }

    /// Returns a layout that holds `batch` too. If it is a new one, the records so far become runs.
    fn layout_for(&mut self, batch: &Batch) -> Result<Arc<Layout>> {
        let stage = if self.is_after_combine {
            "the combiner's output"
        } else {
            "the mapper's output"
        };
        self.shuffle.types.check(batch, stage)?;
        let mut schema = Schema::of(batch);
        if let Some(layout) = &self.layout {
            schema = self.shuffle.unify(&layout.schema, &schema)?;
            if schema == layout.schema {
                return Ok(Arc::clone(layout));
            }
        }
        self.drain()?;
        self.first_records = None;
        let layout = Arc::new(Layout::new(&schema, &self.shuffle.setup.order)?);
        self.choose_combining(&layout)?;
        Ok(Arc::clone(self.layout.insert(layout)))
    }

    fn choose_combining(&mut self, layout: &Arc<Layout>) -> Result<()> {
        let combines = layout.can_combine()
            && match &self.combine {
                Some(Combine::Fold(fold)) => fold
                    .check(&layout.schema, Pass::Combine)
                    .map(|()| fold.is_associative(&layout.schema))?,
                other => other.is_some(),
            };
        let folds_in_table = matches!(self.combine, Some(Combine::Fold(_)))
            && layout.schema.values == [DataType::Integer];
        if !combines {
            self.combine = None;
        } else if !folds_in_table {
            // The other thirds are for the combiner's input and its output.
            self.memory /= 3;
            let mut output = Self::plain(&self.shuffle, true, self.memory, self.partitioner.take());
            output.layout = Some(Arc::clone(layout));
            self.after_combine = Some(Arc::new(Mutex::new(output)));
        }
        Ok(())
    }

    fn is_full(&self, more: usize) -> bool {
        let Buffers {
            folded,
            grouped,
            single,
            ..
        } = &self.buffers;
        let hashed = match (folded.len(), grouped.keys()) {
            (0, 0) => 0,
            (0, _) => grouped.memory_with(more),
            _ => folded.memory_with(more),
        };
        hashed + single.memory() > self.memory || single.memory() > MAX_SORT_BYTES
    }

    fn sample(&mut self, layout: &Layout, keys: &Strings) {
        let Some(sample) = &mut self.sample else {
            return;
        };
        for (key, ordinal) in keys.iter().zip(self.records - self.task.1..) {
            let priority = match self.combine {
                Some(_) => sample::key_priority(layout.group_prefix(key)),
                None => sample::record_priority(self.task.0, ordinal),
            };
            sample.offer(priority, || layout.group_prefix(key));
        }
    }

    fn buffer(&mut self, layout: &Layout, keys: &Strings, batch: &Batch) -> Result<()> {
        let Buffers {
            folded,
            grouped,
            single,
            payload,
            ..
        } = &mut self.buffers;
        if let (Some(Combine::Fold(fold)), [Column::Integers(values)]) =
            (&self.combine, &batch.values[..])
        {
            self.collected.combine_input_records += batch.len as u64;
            // A partial sum that would overflow goes on uncombined: only the total must fit.
            fold.into_table(folded, keys, values, |row| {
                payload.clear();
                write_integer(values[row], payload);
                single.push(keys.get(row), payload);
            });
            return Ok(());
        }
        let keys_are_distinct =
            self.is_after_combine || self.shuffle.keys_are_distinct.load(Relaxed);
        if self.combine.is_none() && keys_are_distinct && grouped.records() == 0 {
            single.reserve(self.memory.min(MAX_SORT_BYTES) + 2 * PIECE_BYTES);
            single.add(layout, keys, batch);
            return Ok(());
        }
        grouped.reserve(self.memory);
        grouped.add(layout, keys, batch);
        let has_been_tried = grouped.records() >= TRIAL_RECORDS;
        if self.combine.is_none() && has_been_tried && grouped.keys() > grouped.records() / 8 * 7 {
            self.shuffle.keys_are_distinct.store(true, Relaxed);
            self.flush()?;
            self.buffers.grouped = GroupBuffer::default();
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(layout) = self.layout.clone() else {
            return Ok(());
        };
        if let (Some(output), 1..) = (self.after_combine.clone(), self.buffers.grouped.records()) {
            if self.is_worth_combining() {
                return self.run_combiner(&layout, &output);
            }
            self.end_combining()?;
            self.combine = None;
        }
        let Self {
            shuffle,
            buffers:
                Buffers {
                    folded,
                    grouped,
                    single,
                    payload,
                    ..
                },
            partitioner,
            collected,
            ..
        } = self;
        let mut write_run =
            |bytes: usize, drain: &mut dyn FnMut(&mut RunWriter<'_>) -> Result<()>| {
                let is_routed = shuffle.hashed_partitions() > 1 || partitioner.is_some();
                let router =
                    is_routed.then(|| Router::new(shuffle, &layout, partitioner.as_deref_mut()));
                let mut run = RunWriter::new(BlockWriter::new(shuffle, &layout, bytes)?, router);
                drain(&mut run)?;
                let run = run.finish()?;
                collected.combine_output_records += if self.combine.is_some() {
                    run.records
                } else {
                    0
                };
                collected.runs.push(run);
                collected.layouts.push(Arc::clone(&layout));
                Ok::<_, Error>(())
            };
        if folded.len() > 0 {
            folded.sort(&shuffle.setup.cancel)?;
            write_run(folded.key_bytes() + 13 * folded.len(), &mut |run| {
                folded.visit(|key, total| {
                    payload.clear();
                    write_integer(total as i64, payload);
                    run.push(key, payload, 1)
                })
            })?;
            folded.clear();
        }
        if grouped.records() > 0 {
            write_run(grouped.run_bytes(), &mut |run| grouped.drain(&layout, run))?;
        }
        if single.run_bytes() > 0 {
            write_run(single.run_bytes(), &mut |run| single.drain(run))?;
        }
        Ok(())
    }

    fn is_worth_combining(&mut self) -> bool {
        let (keys, records) = (self.buffers.grouped.keys(), self.buffers.grouped.records());
        match (&mut self.combine, &self.first_records) {
            (Some(Combine::Guest(guest)), Some(sample)) => {
                keys < MANY_KEYS || records >= FEW_VALUES * keys || !guest.may_be_left_out(sample)
            }
            _ => true,
        }
    }

    fn run_combiner(&mut self, layout: &Layout, output: &Arc<Mutex<Self>>) -> Result<()> {
        let grouped = &mut self.buffers.grouped;
        let mut run = RunWriter::new(
            BlockWriter::in_memory(&self.shuffle, layout, grouped.run_bytes()),
            None,
        );
        grouped.drain(layout, &mut run)?;
        let (run, layout) = (Arc::new(run.finish()?), Arc::new(layout.ungrouped()));
        self.collected.combine_input_records += run.records;
        let open = || {
            let (run, blocks) = (Arc::clone(&run), 0..run.blocks.len());
            let cancel = self.shuffle.setup.cancel.clone();
            let read = move |block| cancel.check().and_then(|()| run.read(block));
            let blocks = blocks.map(read);
            Records::new(Some(Arc::clone(&layout)), Box::new(blocks))
        };
        match self
            .combine
            .as_mut()
            .expect("only a combiner has such an output")
        {
            Combine::Guest(guest) => guest.combine(&open, output),
            Combine::Fold(fold) => fold.over(&mut open(), Pass::Combine, &mut |batch| {
                lock(output).add(batch)
            }),
        }
    }

    /// Writes what is buffered, here and after the combiner.
    fn drain(&mut self) -> Result<()> {
        self.flush()?;
        self.end_combining()
    }

    /// Writes what the combiner has made, and undoes `choose_combining`.
    fn end_combining(&mut self) -> Result<()> {
        if let Some(output) = self.after_combine.take() {
            let mut output = lock(&output);
            output.flush()?;
            self.collected.runs.append(&mut output.collected.runs);
            self.collected.layouts.append(&mut output.collected.layouts);
            self.collected.combine_output_records += output.records;
            self.partitioner = output.partitioner.take();
            self.memory *= 3;
        }
        Ok(())
    }

    /// Writes what is still buffered. The collector is empty afterwards.
    pub fn finish(&mut self) -> Result<Collected> {
        self.drain()?;
        if let Some(sample) = self.sample.take() {
            lock(&self.shuffle.sample).merge(&sample);
        }
        lock(&self.shuffle.idle_buffers).push(mem::take(&mut self.buffers));
        Ok(mem::take(&mut self.collected))
    }
}
