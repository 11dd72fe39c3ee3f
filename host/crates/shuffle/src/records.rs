//! Decodes sorted entries into batches. Where a batch ends depends only on the records, never on
//! how they were spilled or merged, so a guest sees the same calls in every run.

use std::sync::Arc;

use bytes::Bytes;
use mrhost_batch::{BATCH_BYTES, Batch, Column, Groups, reset_columns};
use mrhost_core::error::Result;

use super::entry::{Entry, read_integer};
use super::layout::Layout;
use super::payload::decode_fields;

/// A record adds this much to a batch's size, beside its own bytes.
const RECORD_OVERHEAD: usize = 8;

pub type Blocks = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

pub struct Records {
    layout: Option<Arc<Layout>>,
    blocks: Blocks,
    block: Bytes,
    /// The current entry's count is that of the records not yet taken.
    entry: Entry,
    /// The next record's payload starts at this offset.
    position: usize,
    /// This is the group prefix of the current entry.
    group: Vec<u8>,
    /// The next record is the first of its group.
    starts_group: bool,
    /// A batch ends once its records take this many bytes in the shuffle.
    pub batch_bytes: usize,
    pub groups_read: u64,
    pub records_read: u64,
}

impl Records {
    pub(crate) fn new(layout: Option<Arc<Layout>>, blocks: Blocks) -> Self {
        Self {
            layout,
            blocks,
            block: Bytes::new(),
            entry: Entry::default(),
            position: 0,
            group: Vec::new(),
            starts_group: false,
            batch_bytes: BATCH_BYTES,
            groups_read: 0,
            records_read: 0,
        }
    }

    /// Refills `batch` with the next records, each with its full key.
    pub fn next_pairs(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(layout) = self.layout.clone() else {
            return Ok(false);
        };
        batch.reset(&layout.schema.keys, &layout.schema.values);
        batch.names.clone_from(&layout.schema.names);
        let mut bytes = 0;
        while bytes < self.batch_bytes && self.has_record(&layout)? {
            bytes += self.take(&layout, true, batch);
        }
        Ok(batch.len > 0)
    }

    /// Refills `groups` with the next groups, passing over what is left of the last one.
    pub fn next_groups(&mut self, groups: &mut Groups) -> Result<bool> {
        let Some(layout) = self.layout.clone() else {
            return Ok(false);
        };
        while self.has_record(&layout)? && !self.starts_group {
            self.entry.count = 0;
        }
        let is_grouped = reset_items(&layout, &mut groups.items);
        reset_columns(&mut groups.keys, &layout.group_kinds());
        let names = &layout.schema.names.keys;
        groups.key_names = match is_grouped {
            true => Vec::from_iter(
                layout
                    .group_by
                    .iter()
                    .filter_map(|at| names.get(*at).cloned()),
            ),
            false => names.clone(),
        };
        groups.ends.clear();
        let mut bytes = 0;
        while bytes < self.batch_bytes && self.has_record(&layout)? {
            let row = groups.items.len;
            if !self.starts_group {
                bytes += self.take_some(
                    &layout,
                    is_grouped,
                    &mut groups.items,
                    self.batch_bytes - bytes,
                );
                continue;
            }
            if row > 0 {
                groups.ends.push(row as u32);
            }
            if !is_grouped {
                layout.decode_key(
                    &self.block[self.entry.key.clone()],
                    &[],
                    &mut 0,
                    &mut groups.keys,
                );
            }
            bytes += self.group.len() + self.take(&layout, is_grouped, &mut groups.items);
            if is_grouped {
                layout.push_group_key(&groups.items.keys, row, &mut groups.keys);
            }
        }
        groups
            .ends
            .extend((groups.items.len > 0).then_some(groups.items.len as u32));
        Ok(groups.items.len > 0)
    }

    /// Refills `items` with more of the last group, if it goes on.
    pub fn more_items(&mut self, items: &mut Batch) -> Result<bool> {
        let Some(layout) = self.layout.clone() else {
            return Ok(false);
        };
        let is_grouped = reset_items(&layout, items);
        let mut bytes = 0;
        while bytes < self.batch_bytes && self.has_record(&layout)? && !self.starts_group {
            bytes += self.take_some(&layout, is_grouped, items, self.batch_bytes - bytes);
        }
        Ok(items.len > 0)
    }

    #[inline]
    fn has_record(&mut self, layout: &Layout) -> Result<bool> {
        if self.entry.count > 0 {
            return Ok(true);
        }
        if self.entry.end == self.block.len() {
            let Some(block) = self.blocks.next().transpose()? else {
                return Ok(false);
            };
            (self.block, self.entry.end) = (block, 0);
        }
        self.entry = Entry::at(&self.block, self.entry.end);
        self.position = self.entry.key.end;
        self.records_read += self.entry.count as u64;
        let group = layout.group_prefix(&self.block[self.entry.key.clone()]);
        if group != self.group || self.groups_read == 0 {
            group.clone_into(&mut self.group);
            self.starts_group = true;
            self.groups_read += 1;
        }
        Ok(true)
    }

    /// Moves one record to `batch`, and returns its size.
    #[inline]
    fn take(&mut self, layout: &Layout, with_key: bool, batch: &mut Batch) -> usize {
        let (block, start) = (&self.block[..], self.position);
        if with_key {
            layout.decode_key(
                &block[self.entry.key.clone()],
                block,
                &mut self.position,
                &mut batch.keys,
            );
        }
        decode_fields(block, &mut self.position, &mut batch.values);
        batch.len += 1;
        self.entry.count -= 1;
        self.starts_group = false;
        RECORD_OVERHEAD + self.position - start + if with_key { self.entry.key.len() } else { 0 }
    }

    /// Moves records of the current entry until they fill `room`, and returns their size.
    #[inline]
    fn take_some(
        &mut self,
        layout: &Layout,
        with_key: bool,
        batch: &mut Batch,
        room: usize,
    ) -> usize {
        let mut bytes = 0;
        if let ([Column::Integers(numbers)], false) = (&mut batch.values[..], with_key) {
            // Counts come by the million, and so get a loop of their own.
            let (block, mut position, before) = (&self.block[..], self.position, numbers.len());
            while bytes < room && numbers.len() - before < self.entry.count {
                let start = position;
                numbers.push(read_integer(block, &mut position));
                bytes += RECORD_OVERHEAD + position - start;
            }
            batch.len += numbers.len() - before;
            self.entry.count -= numbers.len() - before;
            self.position = position;
        }
        while bytes < room && self.entry.count > 0 {
            bytes += self.take(layout, with_key, batch);
        }
        bytes
    }
}

/// Empties `items` for a reducer, and says whether they carry their full keys.
fn reset_items(layout: &Layout, items: &mut Batch) -> bool {
    let is_grouped = !layout.group_by.is_empty();
    items.reset(
        if is_grouped { &layout.schema.keys } else { &[] },
        &layout.schema.values,
    );
    items.names.clone_from(&layout.schema.names);
    items.names.keys.retain(|_| is_grouped);
    is_grouped
}
