//! Gives all of a job's runs one layout.
//!
//! A collector writes runs with the types that it has seen so far. Where later records needed wider
//! ones, such as a field that may be null, the earlier runs are written again. Their sort keys stay
//! the same, so they need no sorting.

use std::sync::Arc;

use rayon::prelude::*;

use super::entry::{MAX_PAYLOAD_BYTES, MAX_RECORDS, write_head};
use super::layout::Layout;
use super::run::{BlockWriter, Run};
use super::{Collected, Records, Shuffle};
use crate::format::batch::{Batch, Kind, Strings};
use crate::support::error::Result;
use crate::support::retry::retry;

/// The runs in input order, after their layout if there is any run.
type Widened = (Option<Arc<Layout>>, Vec<Arc<Run>>);

impl Shuffle {
    pub(super) fn widen_runs(&self, collected: Vec<Collected>) -> Result<Widened> {
        let (mut runs, mut layouts, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for mut task in collected {
            runs.append(&mut task.runs);
            layouts.append(&mut task.layouts);
            others.append(&mut task.other_types);
        }
        // In input order, so that the order of a struct's fields does not depend on timing.
        let mut schemas = others.iter().chain(layouts.iter().map(|it| &it.schema));
        let Some(first) = schemas.next() else {
            return Ok((None, Vec::new()));
        };
        let schema = schemas.try_fold(first.clone(), |schema, later| match schema == *later {
            true => Ok(schema),
            false => self.unify(&schema, later),
        })?;
        let wide = Arc::new(Layout::new(&schema, &self.setup.order)?);
        let widen = |(run, layout): (Run, &Arc<Layout>)| {
            if layout.schema == wide.schema {
                return Ok(Arc::new(run));
            }
            let widened = retry(|| self.widen(&run, layout, &wide))?;
            run.release();
            Ok(Arc::new(widened))
        };
        let runs = runs.into_par_iter().zip(&layouts[..]).map(widen);
        let runs = runs.collect::<Result<_>>()?;
        Ok((Some(wide), runs))
    }

    fn widen(&self, run: &Run, narrow: &Arc<Layout>, wide: &Layout) -> Result<Run> {
        let kinds = wide.schema.keys.iter().chain(&wide.schema.values);
        let padding = run.records as usize * kinds.map(Kind::column_count).sum::<usize>();
        let mut writer = BlockWriter::new(self, wide, run.bytes() + padding)?;
        let (mut batch, mut scratch) = (Batch::default(), Strings::default());
        let mut entries = Entries::default();
        for (index, block) in run.blocks.iter().enumerate() {
            self.setup.cancel.check()?;
            let blocks = Box::new(std::iter::once(run.read(index)));
            let mut records = Records::new(Some(Arc::clone(narrow)), blocks);
            while records.next_pairs(&mut batch)? {
                wide.schema.widen(&batch, &mut |batch| {
                    for (row, key) in wide.sort_keys(batch, &mut scratch).iter().enumerate() {
                        wide.encode_payload(batch, row, entries.next_payload(key));
                        if entries.block.len() >= self.block_bytes() {
                            writer.push_block(block.partition, &entries.take_block())?;
                        }
                    }
                    Ok(())
                })?;
            }
            writer.push_block(block.partition, &entries.take_block())?;
        }
        writer.finish(run.records)
    }
}

/// Gathers records that come in order into entries.
#[derive(Default)]
struct Entries {
    block: Vec<u8>,
    /// These three are of the entry that is not yet in the block.
    key: Vec<u8>,
    payloads: Vec<u8>,
    count: usize,
}

impl Entries {
    /// Where to write the payload of a record with this key.
    fn next_payload(&mut self, key: &[u8]) -> &mut Vec<u8> {
        let is_full =
            self.count >= MAX_RECORDS || self.payloads.len() >= MAX_PAYLOAD_BYTES.max(key.len());
        if is_full || key != self.key {
            self.end_entry();
            key.clone_into(&mut self.key);
        }
        self.count += 1;
        &mut self.payloads
    }

    fn end_entry(&mut self) {
        if self.count > 0 {
            write_head(&self.key, self.payloads.len(), self.count, &mut self.block);
            self.block.append(&mut self.payloads);
            self.count = 0;
        }
    }

    fn take_block(&mut self) -> Vec<u8> {
        self.end_entry();
        std::mem::take(&mut self.block)
    }
}
