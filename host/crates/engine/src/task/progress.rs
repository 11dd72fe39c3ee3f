//! Turns a reader's place in its input into the progress of a map task.

use std::mem;
use std::sync::Arc;

use mrhost_core::error::Position;
use mrhost_core::event::Observer;
use mrhost_sandbox::Progress;

use super::queue::Claim;
use super::reader::TaskReader;

/// A phase with at most this much input has so few batches that progress is counted by records.
/// That takes a call to the host for each.
const SMALL_PHASE_BYTES: u64 = 1 << 20;

pub(super) struct MapProgress {
    progress: Arc<Progress>,
    /// The batches so far cover this many bytes.
    end: u64,
    /// This holds `end` as it was before the current file, and the offset of its first record.
    file: Option<(u64, u64)>,
}

impl Claim<'_> {
    /// Returns the progress that the mapper should add to, if any. The phase has `count` tasks.
    pub(super) fn progress_by_record(&self, count: usize) -> Option<Arc<Progress>> {
        let is_small = count as u64 <= SMALL_PHASE_BYTES / self.task.length().max(1);
        is_small.then(|| Arc::clone(&self.progress))
    }
}

impl MapProgress {
    pub(super) fn new(claim: &Claim<'_>) -> Self {
        Self {
            progress: Arc::clone(&claim.progress),
            end: 0,
            file: None,
        }
    }

    /// Call this whenever the reader has been asked for a batch, since the last one is then done.
    pub(super) fn follow(&mut self, reader: &dyn TaskReader, observer: &Observer) {
        let (read, records) = (reader.bytes_read(), reader.batch().len);
        let Some(last) = records.checked_sub(1) else {
            (self.end, self.file) = (read, None);
            return self.progress.begin_batch(read..read, 0, observer);
        };
        // A reader fills its buffer several batches ahead, so offsets say more.
        let end = match (reader.position(0), reader.position(last)) {
            (Position::Byte(first), Position::Byte(last)) => {
                let (before, start) = *self.file.get_or_insert((self.end, first));
                read.min(before.saturating_add(last.saturating_sub(start)))
            }
            _ => read,
        };
        let start = mem::replace(&mut self.end, end);
        self.progress.begin_batch(start..end, records, observer);
    }
}
