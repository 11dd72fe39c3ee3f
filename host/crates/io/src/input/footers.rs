//! What the formats share whose files list their own groups of rows.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use mrhost_core::error::Result;
use mrhost_core::threads::lock;

use super::decompress;
use super::split::FileSplit;
use super::window::Reading;

const CACHED_FOOTERS: usize = 8;
/// A row counts as this many bytes, however little its encodings store.
const ROW_BYTES: u64 = 64;

/// The footers of the last few files. A footer grows with its file, so reading it again for each
/// split would be quadratic.
pub(crate) struct Footers<T>(Mutex<VecDeque<(FileSplit, Arc<T>)>>);

impl<T> Default for Footers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Footers<T> {
    pub(crate) fn get_or_read(
        &self,
        whole: &FileSplit,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        // Two members of an archive may have one name.
        let is_same = |file: &FileSplit| file == whole && file.member() == whole.member();
        if let Some((_, footer)) = lock(&self.0).iter().find(|(file, _)| is_same(file)) {
            return Ok(footer.clone());
        }
        let footer = Arc::new(read()?);
        let mut footers = lock(&self.0);
        footers.truncate(CACHED_FOOTERS - 1);
        footers.push_front((whole.clone(), footer.clone()));
        Ok(footer)
    }
}

/// Estimates the bytes that a split's `rows` take once read. A footer may claim any number of them.
pub(crate) fn record_bytes(rows: u64, split: &FileSplit, reading: &Reading) -> u64 {
    let most = decompress::max_expanded(split.length, reading);
    (rows.saturating_mul(ROW_BYTES).min(most)).max(split.length)
}
