//! Gives all of a job's runs one layout.
//!
//! A collector writes runs with the types that it has seen so far. Where later records needed wider
//! ones, such as a field that may be null, the earlier runs are written again. Their sort keys stay
//! the same, so they need no sorting, unless a struct in them had its fields in another order.

use std::mem;
use std::sync::Arc;

use mrhost_batch::{Batch, DataType, Schema, Strings};
use mrhost_core::error::{Error, Result};
use mrhost_core::retry::retry;
use rayon::prelude::*;

use super::entry::{MAX_PAYLOAD_BYTES, MAX_RECORDS, write_head};
use super::layout::Layout;
use super::run::{BlockWriter, Run};
use super::{Collected, Records, Shuffle, join};

/// The common layout, if there is any run, and the runs in input order.
type Widened = (Option<Arc<Layout>>, Vec<Arc<Run>>);

impl Shuffle {
    pub(crate) fn widen_runs(&self, collected: Vec<Collected>) -> Result<Widened> {
        let (mut runs, mut layouts, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for mut task in collected {
            runs.append(&mut task.runs);
            layouts.append(&mut task.layouts);
            others.append(&mut task.other_types);
        }
        // Unify in input order, so that the order of a struct's fields does not depend on timing.
        let mut schemas = others
            .iter()
            .chain(layouts.iter().map(|layout| &layout.schema));
        let is_join = !self.setup.order.sides.is_empty();
        join::check_shuffled_keys(&self.setup.order, schemas.clone())?;
        let Some(first) = schemas.next() else {
            return Ok((None, Vec::new()));
        };
        let mut all = schemas.clone();
        let schema = schemas.try_fold(first.clone(), |schema, later| match schema == *later {
            true => Ok(schema),
            false => self.unify(&schema, later),
        })?;
        // The ranges were chosen, and on a cluster applied, by the keys as each task had them.
        if self.setup.order.total_order && all.any(|other| self.is_reordered(other, &schema)) {
            return Err(Error::guest(
                "the keys have the same fields in different orders, so they have no total order",
            )
            .with_help("give every key's fields in the same order, or use a tuple"));
        }
        let wide = Arc::new(Layout::new(&schema, &self.setup.order)?);
        let widen = |(run, layout): (Run, &Arc<Layout>)| {
            if layout.schema == wide.schema || (is_join && layout.has_same_sides(&wide)) {
                return Ok(vec![run]);
            }
            let widened = retry(|| match self.is_reordered(&layout.schema, &wide.schema) {
                true => self.sort_again(&run, layout, &wide),
                false => self.widen(&run, layout, &wide).map(|run| vec![run]),
            })?;
            run.release();
            Ok(widened)
        };
        let runs = runs.into_par_iter().zip(&layouts[..]).map(widen);
        let runs: Vec<_> = runs.collect::<Result<_>>()?;
        Ok((
            Some(wide),
            runs.into_iter().flatten().map(Arc::new).collect(),
        ))
    }

    fn is_reordered(&self, a: &Schema, b: &Schema) -> bool {
        let compares_values = self.setup.order.compared().values;
        let values = a.values.iter().zip(&b.values).filter(|_| compares_values);
        (a.keys.iter().zip(&b.keys).chain(values)).any(|(a, b)| has_other_order(a, b))
    }

    /// Calls `take` with each record's partition, sort key and row in the `wide` layout.
    fn read_widened(
        &self,
        run: &Run,
        (narrow, wide): (&Arc<Layout>, &Layout),
        mut take: impl FnMut(u32, &[u8], &Batch, usize) -> Result<()>,
    ) -> Result<()> {
        let (mut batch, mut scratch) = (Batch::default(), Strings::default());
        for (index, block) in run.blocks.iter().enumerate() {
            self.setup.cancel.check()?;
            let blocks = Box::new(std::iter::once(run.read(index)));
            let mut records = Records::new(Some(Arc::clone(narrow)), blocks);
            while records.next_pairs(&mut batch)? {
                wide.schema.widen(&batch, &mut |batch| {
                    let mut keys = wide.sort_keys(batch, &mut scratch).iter().enumerate();
                    keys.try_for_each(|(row, key)| take(block.partition, key, batch, row))
                })?;
            }
        }
        Ok(())
    }

    /// Sorts `run` again, into a new run for each stretch that fits in memory.
    fn sort_again(&self, run: &Run, narrow: &Arc<Layout>, wide: &Layout) -> Result<Vec<Run>> {
        type Record = (u32, Vec<u8>, Vec<u8>);
        let write = |mut records: Vec<Record>, bytes| {
            records.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
            let mut writer = EntryWriter::new(self, wide, bytes)?;
            for (partition, key, payload) in &records {
                writer
                    .next_payload(*partition, key)?
                    .extend_from_slice(payload);
            }
            writer.finish(records.len() as u64)
        };
        let (mut runs, mut records, mut bytes) = (Vec::new(), Vec::new(), 0);
        self.read_widened(run, (narrow, wide), |partition, key, batch, row| {
            if bytes > self.memory_per_thread() / 2 {
                runs.push(write(mem::take(&mut records), mem::take(&mut bytes))?);
            }
            let mut payload = Vec::new();
            wide.encode_payload(batch, row, &mut payload);
            bytes += size_of::<Record>() + key.len() + payload.len();
            records.push((partition, key.to_vec(), payload));
            Ok(())
        })?;
        runs.push(write(records, bytes)?);
        Ok(runs)
    }

    fn widen(&self, run: &Run, narrow: &Arc<Layout>, wide: &Layout) -> Result<Run> {
        let kinds = wide.schema.keys.iter().chain(&wide.schema.values);
        let padding = run.records as usize * kinds.map(DataType::column_count).sum::<usize>();
        let mut writer = EntryWriter::new(self, wide, run.bytes() + padding)?;
        self.read_widened(run, (narrow, wide), |partition, key, batch, row| {
            wide.encode_payload(batch, row, writer.next_payload(partition, key)?);
            Ok(())
        })?;
        writer.finish(run.records)
    }
}

fn has_other_order(a: &DataType, b: &DataType) -> bool {
    let names = |kind: &DataType| {
        Some(Vec::from_iter(
            kind.named_members()?
                .iter()
                .map(|member| member.name.clone()),
        ))
    };
    names(a).zip(names(b)).is_some_and(|(a, b)| a != b)
        || (a.children().into_iter().zip(b.children())).any(|(a, b)| has_other_order(a, b))
}

/// Gathers records that come in order into the entries of a run.
struct EntryWriter<'a> {
    writer: BlockWriter<'a>,
    block_bytes: usize,
    partition: u32,
    block: Vec<u8>,
    /// These three fields hold the entry that is not yet in the block.
    key: Vec<u8>,
    payloads: Vec<u8>,
    count: usize,
}

impl<'a> EntryWriter<'a> {
    /// Starts a run of about `bytes`.
    fn new(shuffle: &'a Shuffle, layout: &'a Layout, bytes: usize) -> Result<Self> {
        Ok(Self {
            writer: BlockWriter::new(shuffle, layout, bytes)?,
            block_bytes: shuffle.block_bytes(),
            partition: 0,
            block: Vec::new(),
            key: Vec::new(),
            payloads: Vec::new(),
            count: 0,
        })
    }

    /// Starts a record with this key, and returns the buffer to append its payload to.
    fn next_payload(&mut self, partition: u32, key: &[u8]) -> Result<&mut Vec<u8>> {
        if partition != self.partition || self.block.len() >= self.block_bytes {
            self.end_block()?;
            self.partition = partition;
        }
        let is_full =
            self.count >= MAX_RECORDS || self.payloads.len() >= MAX_PAYLOAD_BYTES.max(key.len());
        if is_full || key != self.key {
            self.end_entry();
            key.clone_into(&mut self.key);
        }
        self.count += 1;
        Ok(&mut self.payloads)
    }

    fn end_entry(&mut self) {
        if self.count > 0 {
            write_head(&self.key, self.payloads.len(), self.count, &mut self.block);
            self.block.append(&mut self.payloads);
            self.count = 0;
        }
    }

    fn end_block(&mut self) -> Result<()> {
        self.end_entry();
        self.writer
            .push_block(self.partition, &mem::take(&mut self.block))
    }

    fn finish(mut self, records: u64) -> Result<Run> {
        self.end_block()?;
        self.writer.finish(records)
    }
}
