//! Cuts a JSON file into records, and holds only one at a time. The records are the items of the
//! file's array, or else the values that follow each other in the file.
//!
//! It follows only quotes and brackets. The parser then checks each record, as it checks a line.

use mrhost_batch::{Batch, DataType, Strings};
use mrhost_core::error::{Error, Position, Result};

use crate::input::format::RecordReader;
use crate::input::record;
use crate::input::signature::UTF8_BOM;
use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};

/// What may come next, outside the records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Document,
    ItemOrEnd,
    Item,
    CommaOrEnd,
}

/// Gives each record's offset and its text, without the white space between its tokens.
pub(super) struct DocumentReader {
    records: Records,
    deferred: Option<Error>,
}

impl DocumentReader {
    pub(super) fn open(split: &FileSplit, reading: &Reading) -> Result<Self> {
        let records = Records {
            source: ByteWindow::text(split, 0, reading)?,
            reading: *reading,
            next: Next::Document,
        };
        Ok(Self {
            records,
            deferred: None,
        })
    }
}

impl RecordReader for DocumentReader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let records = &mut self.records;
        record::refill(
            batch,
            DataType::Text,
            &mut self.deferred,
            |offsets, values| {
                while values.data.len() < records.reading.batch_size && records.find_record()? {
                    let offset = records.source.offset();
                    records.take_record(values)?;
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
        self.records.source.progress()
    }
}

struct Records {
    source: ByteWindow,
    reading: Reading,
    next: Next,
}

impl Records {
    /// Moves to the start of the next record. Returns `false` at the end of the file.
    fn find_record(&mut self) -> Result<bool> {
        loop {
            let bytes = self.source.peek(UTF8_BOM.len())?;
            let (length, next) = match (self.next, bytes) {
                (next, [byte, ..]) if is_space(*byte) => (1, next),
                (Next::Document, []) => return Ok(false),
                (_, []) => return Err(self.cut_short()),
                // Files that were joined keep their byte order marks.
                (Next::Document, _) if bytes.starts_with(UTF8_BOM) => {
                    (UTF8_BOM.len(), Next::Document)
                }
                (Next::Document, [b'[', ..]) => (1, Next::ItemOrEnd),
                (Next::ItemOrEnd | Next::CommaOrEnd, [b']', ..]) => (1, Next::Document),
                (Next::CommaOrEnd, [b',', ..]) => (1, Next::Item),
                (Next::CommaOrEnd, _) => return Err(self.malformed("a comma or ]")),
                (_, [b',' | b':' | b']' | b'}', ..]) => return Err(self.malformed("a value")),
                (Next::Document, _) => return Ok(true),
                (Next::ItemOrEnd | Next::Item, _) => {
                    self.next = Next::CommaOrEnd;
                    return Ok(true);
                }
            };
            self.source.consume(length);
            self.next = next;
        }
    }

    /// Adds the record that starts here. One that is too long is passed over, and then refused.
    fn take_record(&mut self, values: &mut Strings) -> Result<()> {
        let (position, start) = (Position::Byte(self.source.offset()), values.data.len());
        let (limit, mut framer) = (self.reading.max_record_size, Framer::default());
        while !framer.is_done {
            let bytes = self.source.peek(1)?;
            if bytes.is_empty() && (framer.depth > 0 || framer.is_in_string) {
                return Err(self.cut_short());
            } else if bytes.is_empty() {
                break;
            }
            let taken = framer.push(bytes, &mut values.data);
            self.source.consume(taken);
            values.data.truncate(start + limit + 1);
        }
        if values.data.len() > start + limit {
            let known = &values.data[start..];
            return Err(record::too_long(self.source.path(), position, limit, known));
        }
        values.end_item();
        Ok(())
    }

    fn malformed(&self, expected: &str) -> Error {
        let (path, position) = (self.source.path(), Position::Byte(self.source.offset()));
        let message = format!(
            "{} is not JSON: expected {expected} at {position}",
            path.display()
        );
        Error::data(message)
            .at(path, position)
            .with_help("mend the file there")
    }

    fn cut_short(&self) -> Error {
        let path = self.source.path().display();
        Error::data(format!("{path} ends inside a JSON array, object or string"))
            .with_help("the file is cut short, or a bracket or a quote in it is not closed")
    }
}

/// Finds the end of one value, whose bytes may come in pieces.
#[derive(Default)]
struct Framer {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
    /// This is set after a number or a word, which white space must keep apart from the next one.
    is_in_literal: bool,
    is_after_space: bool,
    is_done: bool,
}

impl Framer {
    /// Adds the value's share of `bytes` to `out`, and returns the length of that share.
    fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> usize {
        let mut at = 0;
        while at < bytes.len() && !self.is_done {
            if self.is_in_string {
                at += self.push_string(&bytes[at..], out);
                continue;
            }
            let byte = bytes[at];
            let is_literal =
                !is_space(byte) && !matches!(byte, b'"' | b'{' | b'}' | b'[' | b']' | b',' | b':');
            if self.depth == 0 && self.is_in_literal && !is_literal {
                self.is_done = true;
                break;
            }
            match byte {
                b'"' => self.is_in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    self.depth -= 1;
                    self.is_done = self.depth == 0;
                }
                _ => {}
            }
            at += 1;
            if is_space(byte) {
                self.is_after_space = true;
                continue;
            }
            if self.is_after_space && self.is_in_literal && is_literal {
                out.push(b' ');
            }
            out.push(byte);
            (self.is_in_literal, self.is_after_space) = (is_literal, false);
        }
        at
    }

    fn push_string(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> usize {
        let length = match memchr::memchr2(b'"', b'\\', bytes) {
            _ if std::mem::take(&mut self.is_escaped) => 1,
            Some(at) => {
                self.is_escaped = bytes[at] == b'\\';
                self.is_in_string = self.is_escaped;
                self.is_done = !self.is_in_string && self.depth == 0;
                at + 1
            }
            None => bytes.len(),
        };
        out.extend_from_slice(&bytes[..length]);
        length
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}
