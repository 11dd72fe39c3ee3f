//! Hadoop's `TextInputFormat`: the key is a byte offset, and the value a line.

pub mod delimiter;
pub mod fixed_length;
pub mod key_value;
pub mod n_line;
pub(crate) mod writer;

use std::sync::Arc;

use mrhost_batch::{Batch, DataType, Strings};
use mrhost_core::error::{Error, Position, Result};

use crate::codec::Codec;
use crate::format::{Descriptor, Records};
use crate::input::format::{FileFormat, RecordReader};
use crate::input::frame::Window;
use crate::input::options::InputOptions;
use crate::input::record;
use crate::input::signature::{self, UTF8_BOM};
use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};
use crate::output::format::{Format, Writing};
use delimiter::Delimiter;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "text",
    is_text: true,
    extensions: &["txt"],
    flags: &["encoding", "record-delimiter", "output-separator"],
    records: Records::Lines,
    is_streamed: true,
    is_concatenable: true,
    reader: Some(|options, _| Ok(Arc::new(Text::of(options)))),
    writer: Some(new_writer),
    ..Descriptor::BASE
};

/// Returns the text format with the default settings.
pub fn default_format() -> Arc<dyn FileFormat> {
    Arc::new(Text::of(&InputOptions::default()))
}

pub(crate) fn new_writer(writing: Writing) -> Result<Format> {
    let separator = writing.separator.clone().unwrap_or_else(|| b"\t".into());
    Ok(Format::lines("", writing, move |layout, batch, out| {
        writer::encode_with(layout, batch, &separator, out)
    }))
}

pub struct Text {
    pub delimiter: Delimiter,
    pub reading: Reading,
}

impl Text {
    fn of(options: &InputOptions) -> Self {
        let delimiter = options.record_delimiter.as_deref();
        Self {
            delimiter: delimiter.map_or(Delimiter::Newline, Delimiter::new),
            reading: options.reading(),
        }
    }

    pub fn reader(&self, split: &FileSplit) -> Result<LineReader> {
        let (delimiter, reading) = (&self.delimiter, &self.reading);
        let start = match split.start {
            0 => 0,
            start => delimiter.clear_offset(split, start, split.end(), reading)?,
        };
        let stop = if split.start > 0 && start >= split.end() {
            start
        } else if split.end() >= split.file_length || Codec::for_path(&split.path).is_some() {
            u64::MAX
        } else {
            delimiter.clear_offset(split, split.end(), u64::MAX, reading)?
                + delimiter.reach() as u64
        };
        let source = ByteWindow::text(split, start, reading)?;
        let lines = Lines {
            source,
            delimiter: delimiter.clone(),
            reading: *reading,
            start,
            stop,
            is_inside_record: start > 0,
        };
        Ok(LineReader {
            lines,
            deferred: None,
        })
    }
}

impl FileFormat for Text {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        if Codec::for_path(&whole.path) != Some(Codec::Bzip2) {
            return signature::is_plain_text(whole, &self.reading);
        } else if self.delimiter.reach() > 1 || self.reading.encoding.is_some() {
            return Ok(false);
        }
        let mut source = ByteWindow::binary(whole, 0, &self.reading)?;
        signature::is_plain_head(&whole.path, source.peek(signature::HEAD_BYTES)?)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        Ok(Box::new(self.reader(split)?))
    }
}

pub struct LineReader {
    lines: Lines,
    deferred: Option<Error>,
}

impl LineReader {
    /// Passes over the next line. Returns where it ends, or `None` if there was none.
    pub fn skip_line(&mut self) -> Result<Option<u64>> {
        let start = self.lines.source.offset();
        self.lines.leave_record()?;
        Ok(Some(self.lines.source.offset()).filter(|&end| end > start))
    }
}

impl RecordReader for LineReader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        record::refill(
            batch,
            DataType::Text,
            &mut self.deferred,
            |offsets, values| self.lines.fill(offsets, values),
        )
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Byte(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        self.lines.source.progress()
    }
}

struct Lines {
    source: ByteWindow,
    delimiter: Delimiter,
    reading: Reading,
    start: u64,
    /// Records that start here or later belong to another split.
    stop: u64,
    /// The next bytes are the rest of a record that is too long, or that another split reads.
    is_inside_record: bool,
}

impl Lines {
    /// Adds the records that start in the next `batch_size` bytes.
    fn fill(&mut self, offsets: &mut Vec<i64>, values: &mut Strings) -> Result<()> {
        if self.is_inside_record {
            self.leave_record()?;
        }
        let batch_end = self.source.offset() + self.reading.batch_size as u64;
        loop {
            let stop = batch_end.min(self.stop()?);
            if self.source.offset() >= stop
                || !(self.take_many(stop, offsets, values)? || self.take_one(offsets, values)?)
            {
                return Ok(());
            }
        }
    }

    /// Returns where the split's records stop. In bzip2, only the split's last block shows that.
    #[inline]
    fn stop(&mut self) -> Result<u64> {
        if self.source.own_length() == Some(u64::MAX) {
            self.source.peek(1)?;
        }
        Ok(match self.source.own_length() {
            Some(length) => length.saturating_add(self.start + 1),
            None => self.stop,
        })
    }

    /// This is the fast path, for records that end before `stop` and in the bytes at hand.
    fn take_many(
        &mut self,
        stop: u64,
        offsets: &mut Vec<i64>,
        values: &mut Strings,
    ) -> Result<bool> {
        let offset = self.source.offset();
        let delimiter = match self.delimiter {
            // The first record may have a byte order mark.
            _ if offset == 0 => return Ok(false),
            Delimiter::Bytes(_) => return Ok(false),
            Delimiter::Byte(byte) => Some(byte),
            Delimiter::Newline => None,
        };
        let length = (self.source.peek(1)?.len().saturating_sub(1))
            .min((stop - offset) as usize)
            .min(self.reading.max_record_size + 1);
        let window = Window {
            padded: self.source.padded(),
            length,
            delimiter,
            offset,
        };
        let taken = window.lines(offsets, values);
        self.source.consume(taken);
        Ok(taken > 0)
    }

    /// Adds one record, however many buffers it spans. Returns `false` at the end of the file.
    fn take_one(&mut self, offsets: &mut Vec<i64>, values: &mut Strings) -> Result<bool> {
        let offset = self.source.offset();
        let has_bom = offset == 0 && self.source.peek(UTF8_BOM.len())?.starts_with(UTF8_BOM);
        let bom = if has_bom { UTF8_BOM.len() } else { 0 };
        let start = values.data.len();
        let limit = self.reading.max_record_size;
        let is_terminated = loop {
            let (content, delimiter) = self.delimiter.scan(&mut self.source)?;
            (values.data).extend_from_slice(&self.source.padded()[..content]);
            if values.data.len() - start > limit + bom {
                self.is_inside_record = true;
                let known = &values.data[start + bom..][..limit];
                let (path, position) = (self.source.path(), Position::Byte(offset));
                return Err(record::too_long(path, position, limit, known));
            }
            self.source.consume(content + delimiter);
            if delimiter > 0 || content == 0 {
                break delimiter > 0;
            }
        };
        if has_bom && values.data[start..].starts_with(UTF8_BOM) {
            values.data.drain(start..start + bom);
        }
        let is_record = is_terminated || values.data.len() > start;
        if is_record {
            values.end_item();
            offsets.push(offset as i64);
        }
        Ok(is_record)
    }

    /// Moves past the next delimiter, but gives up at `stop`: if every split that lies within
    /// one huge record read to its end, the time would be quadratic.
    fn leave_record(&mut self) -> Result<()> {
        while self.source.offset() < self.stop()? {
            let (content, delimiter) = self.delimiter.scan(&mut self.source)?;
            self.source.consume(content + delimiter);
            if delimiter > 0 || content == 0 {
                break;
            }
        }
        self.is_inside_record = false;
        Ok(())
    }
}
