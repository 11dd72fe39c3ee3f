//! Cuts bytes into the fields of one row. It knows nothing of files, headers or JSON.

use std::mem;

use crate::format::spreadsheet;

/// This is six times the columns of a spreadsheet. Each field costs memory, even if it is empty.
pub(super) const MAX_FIELDS: usize = 100_000;

/// How a file writes its fields.
#[derive(Clone, Debug)]
pub struct Dialect {
    /// The delimiter is not empty, and holds no line end, quote or escape.
    pub delimiter: Vec<u8>,
    pub quote: Option<u8>,
    /// The escape is never the quote, since a doubled quote is always read as one.
    pub escape: Option<u8>,
    /// If this is set, spaces before a field, and after its closing quote, are dropped.
    pub skips_spaces: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            delimiter: b",".into(),
            quote: Some(b'"'),
            escape: None,
            skips_spaces: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    FieldStart,
    Unquoted,
    Quoted,
    AfterQuote,
}

/// How far [`Tokenizer::push`] got.
pub(super) struct Pushed {
    /// This many bytes belong to the row.
    pub length: usize,
    /// A complete row is followed by a line end of this length, which is 0 at the end of the input.
    pub line_end: Option<usize>,
}

pub(super) struct Tokenizer {
    pub dialect: Dialect,
    /// The scan of an unquoted field must stop and look at these bytes.
    is_special: [bool; 256],
    state: State,
    /// This holds the fields so far, end to end, without their quotes, escapes and formula guards.
    content: Vec<u8>,
    /// This notes where each field ends in `content`, and whether it was quoted.
    ends: Vec<(usize, bool)>,
    /// This is set if the field being read is quoted.
    is_quoted: bool,
    /// This is set if a quoted field goes on after its closing quote.
    pub is_misquoted: bool,
    /// If this is set, the row has over [`MAX_FIELDS`] fields, and they are not available.
    pub is_too_wide: bool,
}

impl Tokenizer {
    pub(super) fn new(dialect: Dialect) -> Self {
        let mut is_special = [false; 256];
        let special = [b'\r', b'\n', dialect.delimiter[0]];
        for byte in special.into_iter().chain(dialect.escape) {
            is_special[usize::from(byte)] = true;
        }
        Self {
            dialect,
            is_special,
            state: State::FieldStart,
            content: Vec::new(),
            ends: Vec::new(),
            is_quoted: false,
            is_misquoted: false,
            is_too_wide: false,
        }
    }

    /// [`Self::push`] needs this many bytes to make progress, unless the input ends first.
    pub(super) fn lookahead(&self) -> usize {
        self.dialect.delimiter.len().max(2)
    }

    /// Drops the fields so far. If called in the middle of a row, the row's end is still found.
    pub(super) fn clear(&mut self) {
        self.content.clear();
        self.ends.clear();
        (self.is_misquoted, self.is_too_wide) = (false, false);
    }

    pub(super) fn fields(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        (self.ends.iter()).map(move |&(end, _)| &self.content[mem::replace(&mut start, end)..end])
    }

    /// Returns the field at `index`, and whether it was quoted. A field past the last is empty.
    pub(super) fn field(&self, index: usize) -> (&[u8], bool) {
        let Some(&(end, is_quoted)) = self.ends.get(index) else {
            return (&[], false);
        };
        let start = index.checked_sub(1).map_or(0, |last| self.ends[last].0);
        (&self.content[start..end], is_quoted)
    }

    /// Returns the fields that had no quotes around them, each with its index.
    pub(super) fn unquoted_fields(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let fields = self.fields().enumerate();
        fields.filter(|&(index, _)| !self.ends[index].1)
    }

    /// Returns whether the row has nothing but delimiters and white space.
    pub(super) fn is_empty(&self) -> bool {
        self.content.trim_ascii().is_empty() && self.ends.iter().all(|&(_, is_quoted)| !is_quoted)
    }

    /// Reads on in the current row. The caller passes again the bytes that were not taken.
    /// If `is_last` and the row is not complete, a quote is still open.
    pub(super) fn push(&mut self, bytes: &[u8], is_last: bool) -> Pushed {
        // What a byte means may depend on those after it.
        let held_back = if is_last { 0 } else { self.lookahead() - 1 };
        let limit = bytes.len().saturating_sub(held_back);
        let mut at = 0;
        while at < limit {
            if self.state == State::FieldStart {
                at += self.start_field(&bytes[at..]);
                continue;
            }
            if self.state == State::Quoted {
                at += self.read_quoted(&bytes[at..], limit - at);
                continue;
            }
            if self.state == State::Unquoted {
                let text = &bytes[at..limit];
                let special = text
                    .iter()
                    .position(|&byte| self.is_special[usize::from(byte)]);
                let length = special.unwrap_or(text.len());
                self.content.extend_from_slice(&text[..length]);
                at += length;
                if special.is_none() {
                    break;
                }
            }
            match bytes[at..] {
                [b'\r', b'\n', ..] => return self.end_row(at, 2),
                [b'\r' | b'\n', ..] => return self.end_row(at, 1),
                _ => at += self.read_outside_quotes(&bytes[at..]),
            }
        }
        if is_last && self.state != State::Quoted {
            return self.end_row(at, 0);
        }
        Pushed {
            length: at,
            line_end: None,
        }
    }

    #[inline]
    fn is_at_delimiter(&self, bytes: &[u8]) -> bool {
        match &self.dialect.delimiter[..] {
            [byte] => bytes[0] == *byte,
            delimiter => bytes.starts_with(delimiter),
        }
    }

    /// This method and the next two return how many of `bytes` they took.
    #[inline]
    fn start_field(&mut self, bytes: &[u8]) -> usize {
        // Where a space is the delimiter, a run of them counts as one.
        if self.dialect.skips_spaces
            && bytes[0] == b' '
            && (self.dialect.delimiter == b" " || !self.is_at_delimiter(bytes))
        {
            return 1;
        }
        self.is_quoted = Some(bytes[0]) == self.dialect.quote;
        self.state = if self.is_quoted {
            State::Quoted
        } else {
            State::Unquoted
        };
        self.is_quoted.into()
    }

    /// Reads up to and including the next quote or escape among the first `limit` bytes.
    #[inline]
    fn read_quoted(&mut self, bytes: &[u8], limit: usize) -> usize {
        let quote = self.dialect.quote.expect("a quote opened the field");
        let found = memchr::memchr2(quote, self.dialect.escape.unwrap_or(quote), &bytes[..limit]);
        let length = found.unwrap_or(limit);
        self.content.extend_from_slice(&bytes[..length]);
        if found.is_none() {
            return length;
        }
        let (byte, taken) = match bytes[length..] {
            [first, second, ..] if first == quote && second == quote => (quote, 2),
            [first, ..] if first == quote => {
                self.state = State::AfterQuote;
                return length + 1;
            }
            [_, next, ..] if next == quote || self.is_special[usize::from(next)] => (next, 2),
            _ => (bytes[length], 1),
        };
        self.content.push(byte);
        length + taken
    }

    #[inline]
    fn read_outside_quotes(&mut self, bytes: &[u8]) -> usize {
        if self.is_at_delimiter(bytes) {
            self.end_field();
            return self.dialect.delimiter.len();
        }
        if self.state == State::AfterQuote {
            if self.dialect.skips_spaces && bytes[0] == b' ' {
                return 1;
            }
            (self.state, self.is_misquoted) = (State::Unquoted, true);
        }
        // Spark leaves a backslash outside quotes as it is, even before a delimiter. So in a
        // dialect that has quotes, only a quote can be escaped here.
        let can_be_escaped = |byte| match self.dialect.quote {
            Some(quote) => byte == quote,
            None => self.is_special[usize::from(byte)] || byte == b'"',
        };
        let taken = match *bytes {
            [first, next, ..] if Some(first) == self.dialect.escape && can_be_escaped(next) => 2,
            _ => 1,
        };
        self.content.push(bytes[taken - 1]);
        taken
    }

    #[inline(always)]
    fn end_field(&mut self) {
        if self.ends.len() == MAX_FIELDS {
            self.ends.clear();
            self.is_too_wide = true;
        }
        let is_quoted = mem::take(&mut self.is_quoted);
        if is_quoted && self.dialect.quote == Some(b'"') {
            let start = self.ends.last().map_or(0, |last| last.0);
            if spreadsheet::is_guarded(&self.content[start..]) {
                self.content.remove(start);
            }
        }
        self.ends.push((self.content.len(), is_quoted));
        self.state = State::FieldStart;
    }

    fn end_row(&mut self, length: usize, line_end: usize) -> Pushed {
        self.end_field();
        Pushed {
            length,
            line_end: Some(line_end),
        }
    }
}
