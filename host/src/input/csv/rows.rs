//! Cuts a stream into rows and fields, and says where the lenient parser had to guess.

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::input::source::Source;
use crate::support::error::{Error, Position, Result};

/// Six times what a spreadsheet holds. Each field costs memory, even if it is empty.
pub(super) const MAX_FIELDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// Over the record limit. The row's fields are not available.
    TooLong,
    /// Over [`MAX_FIELDS`]. The row's fields are not available.
    TooWide,
    /// A quoted field goes on after its closing quote.
    Misquoted,
}

pub(super) struct Rows {
    pub source: Source,
    parser: csv_core::Reader,
    max_record_size: usize,
    /// Where the current row starts.
    pub offset: u64,
    /// The current row as it stands in the file.
    pub raw: Vec<u8>,
    pub flaw: Option<Flaw>,
    /// Its fields are `content[..size]`, cut at `ends[..width]`.
    content: Vec<u8>,
    size: usize,
    ends: Vec<usize>,
    width: usize,
    is_inside_row: bool,
}

impl Rows {
    pub(super) fn new(source: Source, delimiter: u8, max_record_size: usize) -> Self {
        let mut parser = ReaderBuilder::new().delimiter(delimiter).build();
        // After a first call, the parser no longer looks for a byte order mark.
        parser.read_record(b"\n", &mut [0], &mut [0]);
        Self {
            source,
            parser,
            max_record_size,
            offset: 0,
            raw: Vec::new(),
            flaw: None,
            content: vec![0; 256],
            size: 0,
            ends: vec![0; 16],
            width: 0,
            is_inside_row: false,
        }
    }

    pub(super) fn fields(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        let ends = self.ends[..self.width].iter();
        ends.map(move |&end| &self.content[std::mem::replace(&mut start, end)..end])
    }

    /// Moves to the next row that is not empty. Returns `false` at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.is_inside_row {
            self.forget();
            self.parse_some()?;
        }
        while self.skip_line_ends()? {
            self.read_row()?;
            if self.flaw.is_some() || !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether anything follows them.
    fn skip_line_ends(&mut self) -> Result<bool> {
        loop {
            match self.source.peek(1)?.first() {
                Some(b'\r' | b'\n') => self.source.consume(1),
                next => return Ok(next.is_some()),
            }
        }
    }

    fn forget(&mut self) {
        self.raw.clear();
        (self.size, self.width, self.flaw) = (0, 0, None);
    }

    fn read_row(&mut self) -> Result<()> {
        self.forget();
        self.offset = self.source.offset();
        self.is_inside_row = true;
        while self.is_inside_row && self.flaw != Some(Flaw::TooLong) {
            self.parse_some()?;
            if self.raw.len() > self.max_record_size {
                self.raw.truncate(self.max_record_size);
                self.flaw = Some(Flaw::TooLong);
            } else if self.width > MAX_FIELDS {
                self.width = 0;
                self.flaw = Some(Flaw::TooWide);
            }
        }
        if self.flaw.is_none() && !self.is_well_quoted() {
            self.flaw = Some(Flaw::Misquoted);
        }
        Ok(())
    }

    /// Parses the bytes at hand, up to the end of the row.
    fn parse_some(&mut self) -> Result<()> {
        let bytes = self.source.peek(1)?;
        // Told of the end, the parser would close an open quote. A line end shows if there is one.
        let is_at_end = bytes.is_empty();
        let input = if is_at_end { b"\n" } else { bytes };
        let (content, ends) = (&mut self.content[self.size..], &mut self.ends[self.width..]);
        let (outcome, taken, size, width) = self.parser.read_record(input, content, ends);
        self.size += size;
        self.width += width;
        self.is_inside_row = outcome != ReadRecordResult::Record;
        let row_part = taken - usize::from(!self.is_inside_row);
        self.raw.extend_from_slice(&input[..row_part]);
        if !is_at_end {
            self.source.consume(taken);
        } else if self.is_inside_row {
            return Err(self.unclosed_quote());
        }
        if self.size == self.content.len() {
            self.content.resize(2 * self.size, 0);
        }
        if self.width == self.ends.len() {
            self.ends.resize(2 * self.width, 0);
        }
        Ok(())
    }

    fn unclosed_quote(&self) -> Error {
        let (path, position) = (self.source.path(), Position::Byte(self.offset));
        let place = format!("{}, {position}", path.display());
        Error::data(format!(
            "the row at {place} opens a quote that never closes"
        ))
        .at(path, position)
        .with_help(super::QUOTING)
    }

    /// Whether quoting the quoted fields again gives the row back.
    fn is_well_quoted(&self) -> bool {
        if memchr::memchr(b'"', &self.raw).is_none() {
            return true;
        }
        let mut raw = self.raw.iter().copied().peekable();
        self.fields().all(|field| {
            let is_quoted = raw.next_if_eq(&b'"').is_some();
            let mut expect = |byte: u8| raw.next() == Some(byte);
            let is_same = (field.iter())
                .all(|&byte| expect(byte) && (!is_quoted || byte != b'"' || expect(byte)));
            let is_closed = !is_quoted || expect(b'"');
            raw.next();
            is_same && is_closed
        })
    }

    /// Spreadsheets save an empty row as nothing but delimiters.
    fn is_blank(&self) -> bool {
        self.content[..self.size].trim_ascii().is_empty() && !self.raw.contains(&b'"')
    }
}
