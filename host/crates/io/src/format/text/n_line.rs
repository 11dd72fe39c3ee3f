//! Hadoop's `NLineInputFormat`: text, with a fixed number of lines in each split.

use std::sync::Arc;

use mrhost_core::error::Result;

use super::Text;
use super::delimiter::Delimiter;
use crate::format::{Descriptor, Records};
use crate::input::format::{FileFormat, RecordReader, Spreading};
use crate::input::signature;
use crate::input::split::{self, FileSplit, MAX_SPLITS};
use crate::input::window::Reading;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "n-line",
    is_text: true,
    flags: &["encoding", "lines-per-split"],
    records: Records::Lines,
    reader: Some(|options, _| {
        let lines = options.lines_per_split.unwrap_or(1);
        Ok(Arc::new(NLine::new(lines, options.reading())))
    }),
    ..Descriptor::BASE
};

pub struct NLine {
    text: Text,
    lines_per_split: u64,
}

impl NLine {
    pub fn new(lines_per_split: u64, reading: Reading) -> Self {
        let delimiter = Delimiter::Newline;
        Self {
            text: Text { delimiter, reading },
            lines_per_split,
        }
    }

    /// Returns where each split's last line ends.
    fn ends(&self, whole: &FileSplit) -> Result<Vec<u64>> {
        let mut reader = self.text.reader(whole)?;
        let mut ends = Vec::new();
        let mut lines = 0;
        while let Some(end) = reader.skip_line()? {
            lines += 1;
            if lines % self.lines_per_split == 0 || end == whole.file_length {
                ends.push(end);
            }
            if ends.len() > MAX_SPLITS {
                return Err(split::too_many(&whole.path, "--lines-per-split"));
            }
        }
        Ok(ends)
    }

    /// After an empty first line that has a split to itself, the second split starts at 0 too.
    /// Hadoop then reads that line twice.
    fn is_second_at_zero(&self, split: &FileSplit) -> Result<bool> {
        let may_be = self.lines_per_split == 1
            && split.start == 0
            && (1..split.file_length).contains(&split.length);
        Ok(may_be
            && match signature::head(split)?[..] {
                [b'\r', b'\n', ..] => false,
                [first, ..] => first == b'\n' || first == b'\r',
                [] => false,
            })
    }
}

impl FileFormat for NLine {
    fn spreading(&self) -> Spreading {
        Spreading::Never
    }

    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        signature::is_plain_text(whole, &self.text.reading)
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        if split_size == u64::MAX || !self.is_splittable(whole)? {
            return Ok(vec![whole.clone()]);
        }
        // A split reads the lines that follow a terminator within it, so each begins a byte early.
        let mut start = 0;
        let splits = self.ends(whole)?.into_iter().map(|end| {
            let split = whole.range(start, end - 1 - start);
            start = end - 1;
            split
        });
        Ok(splits.collect())
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let mut reader = self.text.reader(split)?;
        if self.is_second_at_zero(split)? {
            reader.skip_line()?;
        }
        Ok(Box::new(reader))
    }
}
