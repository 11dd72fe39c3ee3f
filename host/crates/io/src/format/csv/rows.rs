//! Feeds a stream to the tokenizer, one row at a time, within the record limit.

use mrhost_core::error::{Error, Position, Result};

use super::advice;
use super::tokenizer::{Dialect, Tokenizer};
use crate::input::window::ByteWindow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// The row is over the record limit, and its fields are not available.
    TooLong,
    /// The row has over `MAX_FIELDS` fields, and they are not available.
    TooWide,
    /// A quoted field goes on after its closing quote.
    Misquoted,
}

pub(super) struct Rows {
    pub source: ByteWindow,
    /// The tokenizer holds the current row's fields.
    pub tokenizer: Tokenizer,
    max_record_size: usize,
    /// The current row starts at this offset.
    pub offset: u64,
    /// This is the current row as it stands in the file, without its line end.
    pub raw: Vec<u8>,
    pub flaw: Option<Flaw>,
    pub is_inside_row: bool,
}

impl Rows {
    pub(super) fn new(source: ByteWindow, dialect: Dialect, max_record_size: usize) -> Self {
        Self {
            source,
            tokenizer: Tokenizer::new(dialect),
            max_record_size,
            offset: 0,
            raw: Vec::new(),
            flaw: None,
            is_inside_row: false,
        }
    }

    pub(super) fn fields(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.tokenizer.fields()
    }

    pub(super) fn position(&self) -> Position {
        Position::Byte(self.offset)
    }

    /// Returns whether the row has nothing but delimiters and white space.
    pub(super) fn is_empty(&self) -> bool {
        self.flaw.is_none() && self.tokenizer.is_empty()
    }

    /// Moves to the next row or blank line. Returns `false` at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool> {
        // This skips the rest of a row that was too long.
        while self.is_inside_row {
            self.clear();
            self.read_some()?;
        }
        self.clear();
        self.offset = self.source.offset();
        self.is_inside_row = !self.source.peek(1)?.is_empty();
        if !self.is_inside_row {
            return Ok(false);
        }
        while self.is_inside_row && self.raw.len() <= self.max_record_size {
            self.read_some()?;
        }
        if self.raw.len() > self.max_record_size {
            self.raw.truncate(self.max_record_size);
            self.flaw = Some(Flaw::TooLong);
        } else if self.tokenizer.is_too_wide {
            self.flaw = Some(Flaw::TooWide);
        } else if self.tokenizer.is_misquoted {
            self.flaw = Some(Flaw::Misquoted);
        }
        Ok(true)
    }

    fn clear(&mut self) {
        self.raw.clear();
        self.tokenizer.clear();
        self.flaw = None;
    }

    /// Reads the bytes at hand, up to the end of the row.
    fn read_some(&mut self) -> Result<()> {
        let lookahead = self.tokenizer.lookahead();
        let bytes = self.source.peek(lookahead)?;
        let is_last = bytes.len() < lookahead;
        let pushed = self.tokenizer.push(bytes, is_last);
        self.raw.extend_from_slice(&bytes[..pushed.length]);
        (self.source).consume(pushed.length + pushed.line_end.unwrap_or(0));
        self.is_inside_row = pushed.line_end.is_none();
        if is_last && self.is_inside_row {
            return Err(self.unclosed_quote());
        }
        Ok(())
    }

    fn unclosed_quote(&self) -> Error {
        let (path, position) = (self.source.path(), self.position());
        let place = format!("{}, {position}", path.display());
        Error::data(format!(
            "the row at {place} opens a quote that never closes"
        ))
        .at(path, position)
        .with_help(advice::for_quotes(self))
    }
}
