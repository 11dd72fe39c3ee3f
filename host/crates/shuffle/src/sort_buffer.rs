//! Holds records whose keys seldom repeat, one entry each.

use mrhost_batch::{Batch, Column, Strings};
use mrhost_core::error::Result;
use mrhost_core::pages;

use super::entry::{Entry, varint_bytes, write_head, write_varint};
use super::layout::Layout;
use super::run::RunWriter;
use super::sort::{Item, sort};

/// Entries are prefetched this many records before they are copied.
const LOOKAHEAD: usize = 16;

#[derive(Default)]
pub(crate) struct SortBuffer {
    entries: Vec<u8>,
    /// Each handle is the offset of an entry, so ties stay in arrival order.
    items: Vec<Item>,
}

impl SortBuffer {
    pub(crate) fn reserve(&mut self, bytes: usize) {
        if self.entries.capacity() == 0 {
            self.entries = pages::vector(bytes);
            self.items = pages::vector(bytes / size_of::<Item>());
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.entries.len() + size_of_val(&self.items[..])
    }

    pub(crate) fn run_bytes(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], payload: &[u8]) {
        self.items.push(Item::new(key, self.entries.len() as u32));
        write_head(key, payload.len(), 1, &mut self.entries);
        self.entries.extend_from_slice(payload);
    }

    pub(crate) fn add(&mut self, layout: &Layout, keys: &Strings, batch: &Batch) {
        if let ([Column::Text(values) | Column::Bytes(values)], false) =
            (&batch.values[..], layout.key_in_payload())
        {
            // This is the usual shape, whose size is known without encoding it first.
            for (key, value) in keys.iter().zip(values.iter()) {
                self.items.push(Item::new(key, self.entries.len() as u32));
                let length = value.len() as u64;
                write_head(
                    key,
                    varint_bytes(length) + value.len(),
                    1,
                    &mut self.entries,
                );
                write_varint(length, &mut self.entries);
                self.entries.extend_from_slice(value);
            }
            return;
        }
        let mut payload = Vec::new();
        for (row, key) in keys.iter().enumerate() {
            payload.clear();
            layout.encode_payload(batch, row, &mut payload);
            self.push(key, &payload);
        }
    }

    pub(crate) fn drain(&mut self, run: &mut RunWriter<'_>) -> Result<()> {
        let entries = &self.entries[..];
        let key_of = |offset| &entries[Entry::at(entries, offset as usize).key];
        sort(&mut self.items, key_of, run.cancel())?;
        for (index, item) in self.items.iter().enumerate() {
            if let Some(ahead) = self.items.get(index + LOOKAHEAD) {
                pages::prefetch(entries, ahead.handle() as usize);
                pages::prefetch(entries, ahead.handle() as usize + 64);
            }
            let start = item.handle() as usize;
            run.push_entry(&entries[start..Entry::at(entries, start).end], 1)?;
        }
        self.entries.clear();
        self.items.clear();
        Ok(())
    }
}
