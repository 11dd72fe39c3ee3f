//! A map task's input, as one series of batches that can be read again.

use std::path::Path;

use mrhost_batch::{Batch, print};
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::warnings::Warnings;
use mrhost_io::input::FileSplit;
use serde::{Deserialize, Serialize};

use super::map_task::MapTask;

/// What the readers of finished files have counted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub warnings: Warnings,
    pub counters: Counters,
}

pub(super) trait TaskReader {
    fn task(&self) -> &MapTask<'_>;

    fn next_file(&mut self) -> Result<bool>;

    /// Reads the current file's next batch. `unreadable` decides about records that the reader refuses.
    fn next_batch(&mut self, unreadable: &mut dyn FnMut(Error) -> Result<()>) -> Result<bool>;

    /// Returns the current file, which is the first one until another is opened.
    fn file(&self) -> &FileSplit;

    fn batch(&self) -> &Batch;

    /// Returns how many records came before the batch.
    fn first(&self) -> u64;

    /// Returns where the batch's record `index` is in its file.
    fn position(&self, index: usize) -> Position;

    fn bytes_read(&self) -> u64;

    fn take_findings(&mut self) -> Findings;

    fn records_read(&self) -> u64 {
        self.first() + self.batch().len as u64
    }

    /// Returns the path of the current file, as the user knows it.
    fn path(&self) -> &Path {
        self.task().input.shown(&self.file().path)
    }

    /// Returns how many of the batch's bytes count as input. A guest's reader has counted its own.
    fn input_bytes(&self) -> usize {
        match self.task().input.guest_format {
            Some(_) => 0,
            None => self.batch().byte_len(),
        }
    }

    /// Prints a record of the batch as text.
    fn record(&self, index: usize) -> Vec<u8> {
        let batch = self.batch();
        let keys = match self.task().input.keys_are_positions {
            true => &[],
            false => &batch.keys[..],
        };
        let mut text = Vec::new();
        print::row(keys.iter().chain(&batch.values), index, b"\t", &mut text);
        text
    }
}
