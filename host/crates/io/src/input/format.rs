//! What a file format must provide, under Hadoop's names.

use mrhost_batch::{Batch, StructField};
use mrhost_core::counters::Counters;
use mrhost_core::error::{Position, Result};
use mrhost_core::warnings::ReaderWarnings;

use super::split::{self, FileSplit};

/// How `--spread` may cut a format's splits finer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spreading {
    /// A splittable file may be cut at any byte. Any other is cut as with `Batches`.
    Ranges,
    /// A split may be cut between the batches of one reader.
    Batches,
    Never,
}

/// Cuts files into splits and reads their records. `whole` is all of one version of a file.
pub trait FileFormat: Send + Sync {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool>;

    /// Returns whether the format is given an archive's members instead of the archive itself.
    fn reads_members(&self) -> bool {
        true
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        split::cut(whole, split_size, || self.is_splittable(whole))
    }

    fn spreading(&self) -> Spreading {
        Spreading::Ranges
    }

    /// Estimates the bytes that the records of an uncompressed file's split take once read.
    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        Ok(split.length)
    }

    /// Returns the file's own columns for `--input-schema auto`, unless it is empty and names none.
    fn columns(&self, _whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        Ok(None)
    }

    /// Returns false if statistics show that `--where` keeps no row of `split`.
    fn may_match(&self, _split: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>>;
}

/// Reads the records of one [`FileSplit`].
pub trait RecordReader: Send {
    /// [Resets](Batch::reset) `batch` and fills it with the next records: about 32 KiB of them, and at
    /// least one unless a filter dropped all. Returns `false`, with no records, at the end of the split.
    fn read(&mut self, batch: &mut Batch) -> Result<bool>;

    /// Returns the place in the file of record `index` of `batch`, which is the batch last read.
    fn position(&self, batch: &Batch, index: usize) -> Position;

    /// Returns how many of the split's bytes have been read so far.
    fn progress(&self) -> u64;

    /// Returns what the user should be told about the records so far.
    fn warnings(&self) -> ReaderWarnings {
        ReaderWarnings::default()
    }

    /// Returns what a guest's reader has counted. It is called once, when no more will be read.
    fn take_counters(&mut self) -> Result<Counters> {
        Ok(Counters::default())
    }
}
