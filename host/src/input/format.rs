//! What a file format must provide, under Hadoop's names.

use std::path::Path;

use super::split::{self, FileSplit};
use crate::format::batch::Batch;
use crate::support::error::{Position, Result};
use crate::support::warnings::ReaderWarnings;

/// Cuts files into splits and reads their records.
pub trait InputFormat: Send + Sync {
    /// Whether reading can start in the middle of this file.
    fn is_splittable(&self, path: &Path) -> Result<bool>;

    /// The splits of a file, in order. `split_size` is `u64::MAX` if the user wants only one.
    ///
    /// The default is Hadoop's rule: splits of `split_size`, of which the last may be a tenth
    /// longer, and one empty split for an empty file. It calls [`Self::is_splittable`] only for
    /// a file that would have several.
    fn splits(&self, path: &Path, file_length: u64, split_size: u64) -> Result<Vec<FileSplit>> {
        let whole = FileSplit::new(path, 0, file_length, file_length);
        split::cut(&whole, split_size, || self.is_splittable(path))
    }

    /// A reader of the records that belong to `split`. Each record of a file must belong to
    /// exactly one of its splits, and every reading of a split must give the same batches.
    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>>;
}

/// As [`InputFormat`], for the built-in formats. `whole` is all of one version of a file.
pub(crate) trait FileFormat: Send + Sync {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool>;

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        split::cut(whole, split_size, || self.is_splittable(whole))
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>>;
}

/// Reads the records of one [`FileSplit`].
pub trait RecordReader {
    /// [Resets](Batch::reset) `batch` and fills it with the next records: at least one, and about
    /// 32 KiB of them. Returns `false`, with no records, at the end of the split.
    fn read(&mut self, batch: &mut Batch) -> Result<bool>;

    /// The place in the file of record `index` of `batch`, which is the batch last read.
    fn position(&self, batch: &Batch, index: usize) -> Position;

    /// How many of the split's bytes have been read so far.
    fn progress(&self) -> u64;

    /// What the user should be told about the records so far. Only for the built-in formats.
    #[doc(hidden)]
    fn warnings(&self) -> ReaderWarnings {
        ReaderWarnings::default()
    }
}
