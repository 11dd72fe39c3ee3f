//! A file's decompressed bytes, for a job that frames its own records.

use mrhost_core::error::Result;

use super::options::InputOptions;
use super::split::FileSplit;
use super::window::{ByteWindow, Reading};
use crate::codec::Codec;

pub struct ByteStream {
    split: FileSplit,
    reading: Reading,
    source: ByteWindow,
    /// This is the greatest progress that was made before the last seek.
    earlier_progress: u64,
}

impl ByteStream {
    pub fn can_seek(split: &FileSplit) -> bool {
        Codec::for_path(&split.path).is_none()
    }

    /// Opens the stream at the split's start.
    pub fn open(split: &FileSplit, options: &InputOptions) -> Result<Self> {
        let reading = options.reading();
        let source = ByteWindow::binary(split, split.start, &reading)?;
        Ok(Self {
            split: split.clone(),
            reading,
            source,
            earlier_progress: 0,
        })
    }

    /// Reads up to `max` bytes. It returns none only at the end of the file.
    pub fn read(&mut self, max: usize) -> Result<Vec<u8>> {
        let at_hand = self.source.peek(1)?;
        let bytes = at_hand[..max.min(at_hand.len())].to_vec();
        self.source.consume(bytes.len());
        Ok(bytes)
    }

    /// Moves to `offset`. Call it only if the file [can seek](Self::can_seek).
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        self.earlier_progress = self.progress();
        self.source = ByteWindow::binary(
            &self.split,
            offset.min(self.split.file_length),
            &self.reading,
        )?;
        Ok(())
    }

    pub fn offset(&self) -> u64 {
        self.source.offset()
    }

    pub fn progress(&self) -> u64 {
        self.earlier_progress.max(self.source.progress())
    }
}
