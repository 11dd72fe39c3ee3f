//! Hadoop's SequenceFile.
//!
//! ```text
//! record: length i32, key length i32, key, value (which may be compressed)
//! block:  sync mark, record count, then key lengths, keys, value lengths and values,
//!         each compressed and led by its length
//! ```
//!
//! The records after a sync mark belong to the split in which that mark starts. Those before the
//! first mark belong to the first split.

pub(crate) mod header;
mod objects;
mod scanner;
#[cfg(test)]
mod tests;
pub mod vint;
pub(crate) mod writer;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, Position, Result};

use crate::format::Descriptor;
use crate::input::format::{FileFormat, RecordReader};
use crate::input::split::FileSplit;
use crate::input::window::{Reading, Stored};
use crate::input::{record, signature};
use crate::output::format::Format;
use crate::output::one_file::join;
pub use header::{Compression, Header, Writable, codec_class};
use scanner::{Input, Item, Scanner};

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "sequence",
    extensions: &["seq"],
    signature: Some(("a SequenceFile", |head| {
        matches!(head, [b'S', b'E', b'Q', 1..=6, ..])
    })),
    reader: Some(|options, _| {
        let reading = options.reading();
        Ok(Arc::new(Sequence { reading }))
    }),
    writer: Some(|writing| {
        Ok(Format::chunked(
            writer::Sequence::new(writing.codec)?,
            writing.layout,
        ))
    }),
    join: |parts, _, out| join::by_mark(parts, out, |reader| Ok(Header::read(reader)?.sync)),
    ..Descriptor::BASE
};

/// These bytes stand in place of a record's length, before the file's 16 sync bytes.
pub const SYNC_ESCAPE: [u8; 4] = [0xff; 4];

pub struct Sequence {
    pub reading: Reading,
}

impl FileFormat for Sequence {
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let reader = Reader::open(split, self.reading, |offset| Stored::open(split, offset));
        let explain = |error| signature::explain(error, split, "sequence", "a SequenceFile");
        Ok(Box::new(reader.map_err(explain)?))
    }
}

pub struct Reader<R> {
    scanner: Scanner<R>,
    classes: [Writable; 2],
    path: PathBuf,
    range: std::ops::Range<u64>,
    reading: Reading,
    /// Each record of the last batch, or its block, starts at one of these offsets.
    offsets: Vec<u64>,
    /// This is the error for the record after the last batch.
    deferred: Option<Error>,
}

impl<R: Read + Send> Reader<R> {
    /// `open_at` gives the file's bytes from an offset on.
    pub fn open(
        split: &FileSplit,
        reading: Reading,
        open_at: impl Fn(u64) -> Result<R>,
    ) -> Result<Self> {
        let path = &split.path;
        let mut input = Input::new(open_at(0)?, 0, reading.buffer_size);
        let header = Header::read(&mut input).map_err(|error| {
            explain(path, error, |cause| {
                let path = path.display();
                Error::data(format!("cannot read {path} as a SequenceFile: {cause}"))
            })
        })?;
        if split.start > input.offset() {
            input = Input::new(open_at(split.start)?, split.start, reading.buffer_size);
        }
        let classes = [header.key, header.value];
        let mut scanner = Scanner::new(input, header, split, reading);
        if split.start > 0 {
            let found = scanner.find_mark();
            found.map_err(|error| damaged(path, split.start, error))?;
        }
        Ok(Self {
            scanner,
            classes,
            path: path.clone(),
            range: split.start..split.end(),
            reading,
            offsets: Vec::new(),
            deferred: None,
        })
    }

    fn fill(&mut self, batch: &mut Batch) -> io::Result<()> {
        let mut bytes = 0;
        while bytes < self.reading.batch_size {
            match self.scanner.next_item()? {
                Item::Record { key, value } => {
                    objects::push(self.classes[0], key, &mut batch.keys)?;
                    objects::push(self.classes[1], value, &mut batch.values)?;
                    bytes += 8 + key.len() + value.len();
                    batch.len += 1;
                    self.offsets.push(self.scanner.item_start());
                }
                Item::TooLong => {
                    let position = Position::Byte(self.scanner.item_start());
                    let limit = self.reading.max_record_size;
                    self.deferred = Some(record::too_long(&self.path, position, limit, b""));
                    break;
                }
                Item::End => break,
            }
        }
        Ok(())
    }
}

impl<R: Read + Send> RecordReader for Reader<R> {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.reset(self.classes[0].kinds(), self.classes[1].kinds());
        self.offsets.clear();
        if self.deferred.is_none() {
            let filled = self.fill(batch);
            filled.map_err(|error| damaged(&self.path, self.scanner.item_start(), error))?;
        }
        match batch.len {
            0 => self.deferred.take().map_or(Ok(false), Err),
            _ => Ok(true),
        }
    }

    fn position(&self, _: &Batch, index: usize) -> Position {
        Position::Byte(self.offsets[index])
    }

    fn progress(&self) -> u64 {
        self.scanner
            .offset()
            .clamp(self.range.start, self.range.end)
            - self.range.start
    }
}

fn damaged(path: &Path, offset: u64, error: io::Error) -> Error {
    let position = Position::Byte(offset);
    let error = explain(path, error, |cause| {
        let path = path.display();
        Error::data(format!("{path} is damaged at {position}: {cause}"))
    });
    error.at(path, position)
}

/// Tells our own errors and the system's from faults in the data, whose error `malformed` makes.
fn explain(path: &Path, error: io::Error, malformed: impl Fn(String) -> Error) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => ours,
        Err(error) if error.raw_os_error().is_some() => Error::io("read", path, &error),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            malformed("it is cut short".into())
        }
        Err(error) => malformed(error.to_string()),
    }
}

fn invalid(message: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}
