//! The file that a job's own reader is given.

use std::cell::Cell;
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

const BUFFER_BYTES: u32 = 64 << 10;

/// The `split-input` interface.
pub(crate) trait Source {
    fn read(&mut self, max: u32) -> Vec<u8>;
    fn seek(&mut self, offset: u64);
}

/// The file of a [`Reader`](crate::Reader), decompressed and buffered. It starts at the start of
/// the split.
///
/// It can [`Seek`] if it has a [`length`](Self::length): a compressed file or a pipe has none.
pub struct InputFile {
    source: Box<dyn Source>,
    split: Range<u64>,
    length: Option<u64>,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that come before `position`.
    consumed: usize,
    /// Shared with the task, which notes it for each record.
    pub(crate) position: Rc<Cell<u64>>,
}

impl InputFile {
    pub(crate) fn new(source: Box<dyn Source>, split: Range<u64>, length: Option<u64>) -> Self {
        Self {
            position: Rc::new(Cell::new(split.start)),
            source,
            split,
            length,
            buffer: Vec::new(),
            consumed: 0,
        }
    }

    /// The reader gives the records that start at these offsets, and may read on to finish the
    /// last. Unless the job is `splittable`, they cover the whole file.
    pub fn split_range(&self) -> Range<u64> {
        self.split.clone()
    }

    /// The offset of the next byte to be read.
    pub fn position(&self) -> u64 {
        self.position.get()
    }

    /// The length of the whole file, if it can seek.
    pub fn length(&self) -> Option<u64> {
        self.length
    }
}

impl BufRead for InputFile {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.buffer.len() {
            (self.buffer, self.consumed) = (self.source.read(BUFFER_BYTES), 0);
        }
        Ok(&self.buffer[self.consumed..])
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        let amount = amount.min(self.buffer.len() - self.consumed);
        self.consumed += amount;
        self.position.set(self.position() + amount as u64);
    }
}

impl Read for InputFile {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(target)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for InputFile {
    fn seek(&mut self, from: SeekFrom) -> io::Result<u64> {
        let Some(length) = self.length else {
            let message = "this file cannot seek, since it is compressed or a stream";
            return Err(io::Error::new(ErrorKind::NotSeekable, message));
        };
        let target = match from {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => length.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position().checked_add_signed(distance),
        };
        let message = "cannot seek to before the start of the file";
        let target = target.ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, message))?;
        // What is still in the buffer is not read again, since rereading counts against the limits.
        match target.checked_sub(self.position() - self.consumed as u64) {
            Some(into) if into <= self.buffer.len() as u64 => self.consumed = into as usize,
            _ => {
                self.source.seek(target);
                (self.buffer, self.consumed) = (Vec::new(), 0);
            }
        }
        self.position.set(target);
        Ok(target)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.position())
    }
}
