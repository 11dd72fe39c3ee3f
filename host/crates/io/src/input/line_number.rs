//! Finds the line that an offset is on, by reading its file again from the start.

use mrhost_core::cancel::Cancel;

use super::options::InputOptions;
use super::split::FileSplit;
use super::window::{ByteWindow, Reading};
use crate::codec::Codec;
use crate::format::Descriptor;

/// An error must not wait while more than this is read.
const MAX_OFFSET: u64 = 256 << 20;

#[derive(Clone, Copy)]
pub struct LineCounter(Reading);

impl LineCounter {
    /// Returns `None` if the format's files are not text.
    pub fn new(format: &Descriptor, options: &InputOptions) -> Option<Self> {
        format.is_text.then(|| Self(options.reading()))
    }

    /// Returns the line's number, from 1, if that can be found. A line ends at LF, CR or CRLF.
    pub fn line_at(&self, split: &FileSplit, offset: u64, cancel: &Cancel) -> Option<u64> {
        // In a later split of a bzip2 file, offsets do not count from the file's start.
        let has_true_offsets = split.start == 0 || Codec::for_path(&split.path).is_none();
        if offset > MAX_OFFSET || split.is_arriving() || !has_true_offsets {
            return None;
        }
        let whole = split.range(0, split.file_length);
        let mut source = ByteWindow::text(&whole, 0, &self.0).ok()?;
        let (mut line, mut last) = (1, 0);
        while source.offset() < offset {
            cancel.check().ok()?;
            let left = (offset - source.offset()) as usize;
            let bytes = source.peek(1).ok()?;
            let bytes = &bytes[..left.min(bytes.len())];
            let before = |at: usize| at.checked_sub(1).map_or(last, |at| bytes[at]);
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes);
            line += ends
                .filter(|at| [before(*at), bytes[*at]] != *b"\r\n")
                .count() as u64;
            let length = bytes.len();
            last = *bytes.last()?;
            source.consume(length);
        }
        Some(line)
    }
}
