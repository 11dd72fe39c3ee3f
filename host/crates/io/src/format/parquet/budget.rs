//! Counts the memory that a reader's pages hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use super::damage::{self, Outcome};
use crate::input::decompress;
use crate::input::split::FileSplit;
use crate::input::window::Reading;

/// The memory that one reader's pages may hold at once, which is as much as its file may expand to.
pub(super) struct Budget {
    left: AtomicU64,
    whole: FileSplit,
    pub reading: Reading,
}

impl Budget {
    pub(super) fn new(whole: &FileSplit, reading: &Reading) -> Arc<Self> {
        Arc::new(Self {
            left: decompress::max_expanded(whole.length, reading).into(),
            whole: whole.clone(),
            reading: *reading,
        })
    }

    pub(super) fn exceeded(&self) -> parquet::errors::ParquetError {
        damage::ours(decompress::expands_too_much(
            &self.whole.path,
            &self.reading,
        ))
    }

    pub(super) fn left(&self) -> usize {
        self.left.load(Relaxed) as usize
    }

    /// Takes `cost` from the budget for as long as any value refers to `bytes`.
    pub(super) fn charge(self: &Arc<Self>, bytes: Bytes, cost: u64) -> Outcome<Bytes> {
        let _share = self.take(cost)?;
        Ok(Bytes::from_owner(Charged { bytes, _share }))
    }

    pub(super) fn take(self: &Arc<Self>, bytes: u64) -> Outcome<Share> {
        let taken = self
            .left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        taken
            .map(|_| Share(Arc::clone(self), bytes))
            .map_err(|_| self.exceeded())
    }
}

pub(super) struct Share(Arc<Budget>, u64);

impl Drop for Share {
    fn drop(&mut self) {
        self.0.left.fetch_add(self.1, Relaxed);
    }
}

struct Charged {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
