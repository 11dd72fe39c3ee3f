//! Text, and the fast ways to take it apart.

mod finder;
mod simd;
mod words;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::str::{FromStr, Utf8Error};

pub use finder::Finder;

use crate::Result;

/// Hadoop's `Text`: borrowed bytes that print as they are. Usually UTF-8, but never checked.
///
/// It derefs to `[u8]`, and compares and hashes as its bytes do.
#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    /// The text, then whatever follows it in its batch. Vector loads run on into that.
    pub(crate) padded: &'a [u8],
    /// At most `padded.len()`.
    pub(crate) length: usize,
}

impl<'a> Text<'a> {
    /// Borrows a string or bytes.
    #[inline]
    pub fn new(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let padded = bytes.as_ref();
        Self {
            padded,
            length: padded.len(),
        }
    }

    /// The bytes, for as long as the text lasts.
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        &self.padded[..self.length]
    }

    /// The text as a string, if it is UTF-8.
    #[inline]
    pub fn to_str(self) -> Result<&'a str, Utf8Error> {
        str::from_utf8(self.as_bytes())
    }

    /// Parses the text, as [`str::parse`] does. The error quotes it.
    pub fn parse<T: FromStr<Err: fmt::Display>>(self) -> Result<T> {
        let invalid = |error: &dyn fmt::Display| format!("cannot parse {self:?}: {error}").into();
        match self.to_str() {
            Ok(text) => text.parse().map_err(|error| invalid(&error)),
            Err(error) => Err(invalid(&error)),
        }
    }

    /// The words between runs of space, tab, LF, CR and FF, as Java's `StringTokenizer` has them.
    #[inline(always)]
    pub fn split_ascii_whitespace(self) -> impl Iterator<Item = Text<'a>> + Clone {
        words::Words::new(self)
    }

    /// The fields between each `separator`, empty ones included.
    #[inline]
    pub fn split(self, separator: u8) -> impl Iterator<Item = Text<'a>> + Clone {
        let mut rest = Some(self);
        std::iter::from_fn(move || {
            let text = rest.take()?;
            let Some((field, after)) = text.split_once(separator) else {
                return Some(text);
            };
            rest = Some(after);
            Some(field)
        })
    }

    /// What comes before the first `separator`, and what comes after.
    #[inline]
    pub fn split_once(self, separator: u8) -> Option<(Self, Self)> {
        let at = memchr::memchr(separator, &self)?;
        Some((self.slice(0, at), self.slice(at + 1, self.length)))
    }

    /// The text without ASCII whitespace at either end.
    pub fn trim_ascii(self) -> Self {
        let start = self.length - self.as_bytes().trim_ascii_start().len();
        self.slice(start, start + self.as_bytes().trim_ascii().len())
    }

    /// `start <= end <= self.length`.
    #[inline(always)]
    fn slice(self, start: usize, end: usize) -> Self {
        Self {
            padded: &self.padded[start..],
            length: end - start,
        }
    }
}

impl Deref for Text<'_> {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl AsRef<[u8]> for Text<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl<'a> From<&'a [u8]> for Text<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self::new(bytes)
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for Text<'_> {
    #[inline]
    fn eq(&self, other: &T) -> bool {
        // WASI's `memcmp` goes a byte at a time.
        let ((words, rest), (other_words, other_rest)) =
            (self.as_chunks::<8>(), other.as_ref().as_chunks::<8>());
        let word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
        self.length == other.as_ref().len()
            && words.iter().map(word).eq(other_words.iter().map(word))
            && rest.iter().eq(other_rest)
    }
}

impl Eq for Text<'_> {}

impl PartialOrd for Text<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_str() {
            Ok(text) => write!(f, "{text:?}"),
            Err(_) => write!(f, "\"{}\"", self.escape_ascii()),
        }
    }
}

/// For messages: bytes that are not UTF-8 show as U+FFFD.
impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self))
    }
}
