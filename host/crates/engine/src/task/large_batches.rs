//! Joins a reader's batches into large ones, for a mapper that works on whole columns.

use std::mem;

use mrhost_batch::{Batch, Schema};
use mrhost_core::error::{Error, Position, Result};
use mrhost_io::input::FileSplit;

use super::map_task::MapTask;
use super::reader::{Findings, TaskReader};

/// A batch ends once it has this many bytes, or this share of the guest's memory if that is less.
/// As objects, its items may take ten times as much, and the job makes copies.
const MOST_BYTES: u64 = 2 << 20;
const SHARE_OF_MEMORY: u64 = 64;
/// Even an empty item takes about this much in the guest.
const ITEM_BYTES: usize = 4;

/// Returns the size of the batches for a guest that may use `guest_memory`.
pub(super) fn batch_bytes(guest_memory: u64) -> usize {
    MOST_BYTES.min(guest_memory / SHARE_OF_MEMORY).max(1) as usize
}

pub(super) struct LargeBatches<'a> {
    inner: Box<dyn TaskReader + 'a>,
    most_bytes: usize,
    batch: Batch,
    positions: Vec<Position>,
    first: u64,
    /// The inner reader's batch has other types than this one's, and starts the next.
    has_pending: bool,
    has_file_ended: bool,
}

impl<'a> LargeBatches<'a> {
    pub(super) fn new(inner: Box<dyn TaskReader + 'a>, guest_memory: u64) -> Self {
        Self {
            inner,
            most_bytes: batch_bytes(guest_memory),
            batch: Batch::default(),
            positions: Vec::new(),
            first: 0,
            has_pending: false,
            has_file_ended: false,
        }
    }
}

impl TaskReader for LargeBatches<'_> {
    fn task(&self) -> &MapTask<'_> {
        self.inner.task()
    }

    fn next_file(&mut self) -> Result<bool> {
        self.has_file_ended = false;
        self.inner.next_file()
    }

    fn next_batch(&mut self, unreadable: &mut dyn FnMut(Error) -> Result<()>) -> Result<bool> {
        (self.first, self.batch.len) = (self.records_read(), 0);
        self.positions.clear();
        // A key that is only a position is no column of the table.
        let has_keys = !self.task().input.keys_are_positions;
        let (mut types, mut bytes) = (None::<Schema>, 0);
        while bytes < self.most_bytes && !self.has_file_ended {
            if !mem::take(&mut self.has_pending) && !self.inner.next_batch(unreadable)? {
                self.has_file_ended = true;
                break;
            }
            let more = self.inner.batch();
            let types = types.get_or_insert_with(|| {
                let types = Schema::of(more);
                let keys = if has_keys { &types.keys[..] } else { &[] };
                self.batch.reset(keys, &types.values);
                self.batch.names.clone_from(&types.names);
                types
            });
            if !types.matches(more) {
                self.has_pending = true;
                break;
            }
            let Batch { keys, values, .. } = &mut self.batch;
            let keys = keys.iter_mut().zip(&more.keys);
            for (column, from) in keys.chain(values.iter_mut().zip(&more.values)) {
                column.extend(from, 0..more.len);
                bytes += from.byte_len();
            }
            bytes += more.len * ITEM_BYTES;
            self.batch.len += more.len;
            (self.positions).extend((0..more.len).map(|row| self.inner.position(row)));
        }
        Ok(self.batch.len > 0)
    }

    fn file(&self) -> &FileSplit {
        self.inner.file()
    }

    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn first(&self) -> u64 {
        self.first
    }

    fn position(&self, index: usize) -> Position {
        self.positions[index]
    }

    fn bytes_read(&self) -> u64 {
        self.inner.bytes_read()
    }

    fn take_findings(&mut self) -> Findings {
        self.inner.take_findings()
    }
}
