//! Steps through one JSON text, checking all of it and copying nothing.
//!
//! Beyond RFC 8259 it takes `NaN`, `Infinity` and `-Infinity`, which Python writes.

use crate::input::row::BadValue;
use crate::input::row::simd::{self, LANES};

pub(super) const MAX_DEPTH: usize = 256;

pub(crate) enum Fault {
    /// The parser expected this at [`Parser::at`].
    Syntax(Expected),
    Value(BadValue),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Value,
    Object,
    Name,
    Colon,
    CommaOrBrace,
    CommaOrBracket,
    ClosingQuote,
    Escape,
    Digit,
    End,
    LessDepth,
}

impl Expected {
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Value => "a value",
            Self::Object => "an object",
            Self::Name => "a name in double quotes",
            Self::Colon => "a colon",
            Self::CommaOrBrace => "a comma or }",
            Self::CommaOrBracket => "a comma or ]",
            Self::ClosingQuote => "a closing quote",
            Self::Escape => "an escape such as \\n or \\u00e9",
            Self::Digit => "a digit",
            Self::End => "the end of the record",
            Self::LessDepth => "at most 256 levels of nesting",
        }
    }
}

impl From<Expected> for Fault {
    #[inline]
    fn from(expected: Expected) -> Self {
        Self::Syntax(expected)
    }
}

impl From<BadValue> for Fault {
    fn from(bad: BadValue) -> Self {
        Self::Value(bad)
    }
}

impl Fault {
    /// Says where in its column a bad value is.
    pub(super) fn map(self, place: impl FnOnce(BadValue) -> BadValue) -> Self {
        match self {
            Self::Value(bad) => Self::Value(place(bad)),
            syntax => syntax,
        }
    }
}

type Parsed<T = ()> = Result<T, Expected>;

/// What stands between the quotes of a string.
#[derive(Clone, Copy)]
pub(super) struct RawString<'a> {
    bytes: &'a [u8],
    has_escapes: bool,
}

pub(super) struct Parser<'a> {
    pub text: &'a [u8],
    /// This is `text` and then any bytes, so a load of fixed size need not check for the end.
    padded: &'a [u8],
    pub at: usize,
}

impl<'a> Parser<'a> {
    /// The text is the first `length` bytes of `padded`.
    #[inline]
    pub(super) fn new(padded: &'a [u8], length: usize) -> Self {
        Self {
            text: &padded[..length],
            padded,
            at: 0,
        }
    }

    /// Returns the next bytes, some of which may lie past the text.
    #[inline(always)]
    pub(super) fn lanes(&self) -> Option<[u8; LANES]> {
        self.padded.get(self.at..)?.first_chunk().copied()
    }

    /// Returns the next byte, or 0 at the end.
    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    /// Passes over white space, and returns the next byte, or 0 at the end.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    pub(super) fn end(&mut self) -> Parsed {
        self.peek();
        (self.at == self.text.len())
            .then_some(())
            .ok_or(Expected::End)
    }

    /// Moves past the name and the colon of an object's next member, or else past its end.
    #[inline]
    pub(super) fn member(&mut self, is_first: bool) -> Parsed<Option<RawString<'a>>> {
        if self.eat(b'}') {
            return Ok(None);
        } else if !is_first && !self.eat(b',') {
            return Err(Expected::CommaOrBrace);
        } else if self.peek() != b'"' {
            return Err(Expected::Name);
        }
        let name = self.string()?;
        self.eat(b':').then_some(Some(name)).ok_or(Expected::Colon)
    }

    /// Moves to an array's next item, or else past its end.
    #[inline]
    pub(super) fn item(&mut self, is_first: bool) -> Parsed<bool> {
        if self.eat(b']') {
            return Ok(false);
        }
        (is_first || self.eat(b','))
            .then_some(true)
            .ok_or(Expected::CommaOrBracket)
    }

    /// Reads a string. The next byte must be its opening quote.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Parsed<RawString<'a>> {
        self.at += 1;
        let (start, mut has_escapes) = (self.at, false);
        loop {
            self.skip_plain_characters();
            match self.byte() {
                b'"' => break,
                b'\\' => self.skip_escape()?,
                _ => {
                    self.at = self.at.min(self.text.len());
                    return Err(Expected::ClosingQuote);
                }
            }
            has_escapes = true;
        }
        self.at += 1;
        let bytes = &self.text[start..self.at - 1];
        Ok(RawString { bytes, has_escapes })
    }

    /// This may stop past the end of the text.
    #[inline(always)]
    fn skip_plain_characters(&mut self) {
        while let Some(lanes) = self.lanes() {
            let stops =
                simd::equal(lanes, b'"') | simd::equal(lanes, b'\\') | simd::at_most(lanes, 0x1f);
            if stops != 0 {
                self.at += stops.trailing_zeros() as usize;
                return;
            }
            self.at += LANES;
            if self.at >= self.text.len() {
                return;
            }
        }
        while !matches!(self.byte(), b'"' | b'\\' | ..=0x1f) {
            self.at += 1;
        }
    }

    #[inline]
    fn skip_escape(&mut self) -> Parsed {
        self.at += match &self.text[self.at + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'u', digits @ ..] if code_unit(digits).is_some() => 6,
            _ => return Err(Expected::Escape),
        };
        Ok(())
    }

    /// Reads the text of a number, or of `true`, `false` or `null`.
    #[inline(always)]
    pub(super) fn literal(&mut self) -> Parsed<&'a [u8]> {
        let start = self.at;
        self.at += usize::from(self.byte() == b'-');
        match self.byte() {
            b'0' => self.at += 1,
            b'1'..=b'9' => self.digits()?,
            _ => return self.word(start),
        }
        if self.byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }

    #[inline(always)]
    fn digits(&mut self) -> Parsed {
        let start = self.at;
        // A loop over each digit would mispredict its end.
        if let Some(lanes) = self.lanes() {
            let digits = simd::at_most(lanes, b'9') & !simd::at_most(lanes, b'0' - 1);
            self.at = (self.at + digits.trailing_ones() as usize).min(self.text.len());
        }
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        (self.at > start).then_some(()).ok_or(Expected::Digit)
    }

    fn word(&mut self, start: usize) -> Parsed<&'a [u8]> {
        let rest = &self.text[start..];
        let length = match rest {
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => 4,
            [b'f', b'a', b'l', b's', b'e', ..] => 5,
            [b'N', b'a', b'N', ..] => 3,
            _ if rest.starts_with(b"Infinity") => 8,
            _ if rest.starts_with(b"-Infinity") => 9,
            _ => 0,
        };
        self.at = start + length;
        (length > 0).then(|| &rest[..length]).ok_or(Expected::Value)
    }

    /// Passes over a value that lies inside `depth` arrays and objects.
    #[inline(always)]
    pub(super) fn skip(&mut self, depth: usize) -> Parsed {
        match self.peek() {
            b'"' => self.string().map(drop),
            b'{' | b'[' => self.skip_nested(depth),
            _ => self.literal().map(drop),
        }
    }

    fn skip_nested(&mut self, depth: usize) -> Parsed {
        if depth >= MAX_DEPTH {
            return Err(Expected::LessDepth);
        }
        let (is_object, mut is_first) = (self.byte() == b'{', true);
        self.at += 1;
        while match is_object {
            true => self.member(is_first)?.is_some(),
            false => self.item(is_first)?,
        } {
            self.skip(depth + 1)?;
            is_first = false;
        }
        Ok(())
    }
}

fn code_unit(digits: &[u8]) -> Option<u16> {
    let add = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
    digits.get(..4)?.iter().try_fold(0, add)
}

impl<'a> RawString<'a> {
    /// Returns the string's own bytes. If it has escapes, they are undone in `scratch`.
    #[inline]
    pub(super) fn unescaped<'b>(self, scratch: &'b mut Vec<u8>) -> &'b [u8]
    where
        'a: 'b,
    {
        if !self.has_escapes {
            return self.bytes;
        }
        scratch.clear();
        unescape(self.bytes, scratch);
        scratch
    }

    /// Corrects `bad`, the error for the unescaped bytes, where it blames the encoding for an
    /// escape.
    #[cold]
    pub(super) fn explain(self, bad: BadValue) -> BadValue {
        let is_text = |bytes: &[u8]| str::from_utf8(bytes).is_ok();
        match is_text(self.bytes) && !is_text(self.unescaped(&mut Vec::new())) {
            true => BadValue::lone_surrogate(),
            false => bad,
        }
    }
}

/// The parser has checked the escapes. Half of a surrogate pair gives a byte that is not UTF-8.
fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = text.iter().position(|byte| *byte == b'\\') {
        out.extend_from_slice(&text[..at]);
        let mark = text[at + 1];
        text = &text[at + 2..];
        if mark != b'u' {
            out.push(match mark {
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                _ => mark,
            });
            continue;
        }
        let second = text[4..].strip_prefix(b"\\u").and_then(code_unit);
        let character = char::decode_utf16(code_unit(text).into_iter().chain(second)).next();
        let character = character.and_then(Result::ok);
        match character {
            Some(it) => out.extend_from_slice(it.encode_utf8(&mut [0; 4]).as_bytes()),
            None => out.push(0xff),
        }
        let is_pair = character.is_some_and(|character| character.len_utf16() == 2);
        text = &text[if is_pair { 10 } else { 4 }..];
    }
    out.extend_from_slice(text);
}
