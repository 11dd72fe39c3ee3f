//! What ends a record of text, and where a split may safely start to look for it.

use std::sync::Arc;

use memchr::memmem::{Finder, FinderRev};
use mrhost_core::error::Result;

use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};

#[derive(Clone, Debug, Default)]
pub enum Delimiter {
    /// A record ends with LF, CR or CRLF.
    #[default]
    Newline,
    Byte(u8),
    /// A record ends with two or more bytes, which are matched from the left without overlap.
    Bytes(Arc<Finder<'static>>),
}

impl Delimiter {
    /// `bytes` must not be empty.
    pub fn new(bytes: &[u8]) -> Self {
        match bytes {
            [byte] => Self::Byte(*byte),
            _ => Self::Bytes(Arc::new(Finder::new(bytes).into_owned())),
        }
    }

    /// Returns the delimiter's length. As in Hadoop, a record belongs to the split that holds the
    /// byte this far before it.
    pub fn reach(&self) -> usize {
        match self {
            Self::Newline | Self::Byte(_) => 1,
            Self::Bytes(finder) => finder.needle().len(),
        }
    }

    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Newline => memchr::memchr2(b'\n', b'\r', bytes),
            Self::Byte(byte) => memchr::memchr(*byte, bytes),
            Self::Bytes(finder) => finder.find(bytes),
        }
    }

    /// Looks at the source's next bytes. Returns how many of them belong to the current record,
    /// and the length of the delimiter after them: 0 if the record goes on, or the stream ended.
    pub fn scan(&self, source: &mut ByteWindow) -> Result<(usize, usize)> {
        let width = self.reach().max(2);
        let bytes = source.peek(width)?;
        Ok(match (self.find(bytes), self) {
            (Some(at), Self::Newline) => match bytes[at..] {
                [b'\r', b'\n', ..] => (at, 2),
                // The next scan sees whether a line feed follows.
                [b'\r'] if at > 0 => (at, 0),
                _ => (at, 1),
            },
            (Some(at), _) => (at, self.reach()),
            (None, _) if bytes.len() < width => (bytes.len(), 0),
            (None, _) => (bytes.len() - (self.reach() - 1), 0),
        })
    }

    /// Returns the first offset from `from` on that no occurrence of the delimiter straddles. If
    /// there is none before `limit`, it returns some offset from `limit` on.
    ///
    /// Which `++` of `+++` is the delimiter depends on where the run began. From a clear offset, a
    /// search finds just what a search from the file's start would. Both ends of every split move
    /// forward to one, so a run belongs wholly to the split it began in, and no reader looks back.
    pub fn clear_offset(
        &self,
        split: &FileSplit,
        from: u64,
        limit: u64,
        reading: &Reading,
    ) -> Result<u64> {
        let Self::Bytes(finder) = self else {
            return Ok(from);
        };
        let overhang = finder.needle().len() as u64 - 1;
        let backwards = FinderRev::new(finder.needle());
        let mut source = ByteWindow::binary(split, from.saturating_sub(overhang), reading)?;
        let mut offset = from;
        while offset < limit {
            let start = offset.saturating_sub(overhang);
            source.consume((start - source.offset()) as usize);
            let span = (offset + overhang - start) as usize;
            let bytes = source.peek(span)?;
            match backwards.rfind(&bytes[..span.min(bytes.len())]) {
                Some(at) => offset = start + at as u64 + overhang + 1,
                None => break,
            }
        }
        Ok(offset)
    }

    /// Moves past the next delimiter. Returns `false` if the file ends first.
    pub fn skip_record(&self, source: &mut ByteWindow) -> Result<bool> {
        loop {
            let (content, terminator) = self.scan(source)?;
            source.consume(content + terminator);
            if terminator > 0 || content == 0 {
                return Ok(terminator > 0);
            }
        }
    }
}
