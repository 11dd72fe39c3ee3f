//! Hadoop's `FixedLengthInputFormat`: the key is a byte offset, and the value has a fixed length.

use std::sync::Arc;

use mrhost_batch::{Batch, DataType};
use mrhost_core::error::{Error, ErrorKind, Position, Result};

use crate::codec::Codec;
use crate::format::{Descriptor, Records};
use crate::input::format::{FileFormat, RecordReader};
use crate::input::options::InputOptions;
use crate::input::record;
use crate::input::signature::{HEAD_BYTES, Signature};
use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "fixed-length",
    flags: &["record-length"],
    records: Records::Lines,
    reader: Some(|options, _| {
        Ok(Arc::new(FixedLength {
            record_length: record_length(options)?,
            reading: options.reading(),
        }))
    }),
    ..Descriptor::BASE
};

fn record_length(options: &InputOptions) -> Result<usize> {
    let message = match options.record_length {
        None => "--input-format fixed-length needs --record-length",
        Some(length) if length > options.max_record_size => {
            "--record-length is more than --max-record-size"
        }
        Some(length) => return Ok(length as usize),
    };
    let error = Error::usage(message).about("record-length");
    Err(error.about("input-format").about("max-record-size"))
}

pub struct FixedLength {
    /// The length is in bytes, from 1 to the record limit.
    pub record_length: usize,
    pub reading: Reading,
}

impl FileFormat for FixedLength {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        Ok(Codec::for_path(&whole.path).is_none())
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let start = split.start.next_multiple_of(self.record_length as u64);
        let is_last = split.end() >= split.file_length;
        let mut source = ByteWindow::binary(split, start, &self.reading)?;
        // Records may hold any bytes, so only other formats of records are refused.
        if start == 0
            && let Some(found) = Signature::of(source.peek(HEAD_BYTES)?)
            && found.holds_records()
        {
            return Err(found.refusal(&split.path, "records of a fixed length"));
        }
        Ok(Box::new(Reader {
            source,
            record_length: self.record_length,
            batch_records: self.reading.batch_size.div_ceil(self.record_length + 8),
            stop: if is_last { u64::MAX } else { split.end() },
            deferred: None,
        }))
    }
}

struct Reader {
    source: ByteWindow,
    record_length: usize,
    batch_records: usize,
    /// Records that start here or later belong to another split.
    stop: u64,
    deferred: Option<Error>,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let (source, length) = (&mut self.source, self.record_length);
        record::refill(
            batch,
            DataType::Bytes,
            &mut self.deferred,
            |offsets, values| {
                while offsets.len() < self.batch_records && source.offset() < self.stop {
                    let (offset, start) = (source.offset(), values.data.len());
                    match take(source, length, &mut values.data)? {
                        0 => break,
                        taken if taken < length => {
                            return Err(partial(source, offset, length, &values.data[start..]));
                        }
                        _ => values.end_item(),
                    }
                    offsets.push(offset as i64);
                }
                Ok(())
            },
        )
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Byte(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        self.source.progress()
    }
}

/// Moves `length` bytes to `out`, or all that are left, and returns how many.
fn take(source: &mut ByteWindow, length: usize, out: &mut Vec<u8>) -> Result<usize> {
    let mut taken = 0;
    while taken < length {
        let bytes = source.peek(1)?;
        let count = bytes.len().min(length - taken);
        if count == 0 {
            break;
        }
        out.extend_from_slice(&bytes[..count]);
        source.consume(count);
        taken += count;
    }
    Ok(taken)
}

fn partial(source: &ByteWindow, offset: u64, length: usize, bytes: &[u8]) -> Error {
    let fault = format!("has only {} of its {length} bytes", bytes.len());
    let position = Position::Byte(offset);
    record::bad(ErrorKind::Data, source.path(), position, &fault, bytes)
        .with_help("check --record-length, which counts any line ending too")
}
