//! Runs a job's own reader on a file in memory.

use std::ops::Range;
use std::rc::Rc;

use super::host::Recorder;
use super::row::{self, Row};
use super::{Job, print};
use crate::file::Source;
use crate::{InputFile, Result};

/// Small, so that even a test's records span reads.
const BYTES_PER_READ: usize = 13;

struct Memory {
    content: Rc<[u8]>,
    offset: u64,
}

impl Source for Memory {
    fn read(&mut self, _max: u32) -> Vec<u8> {
        let rest = self.content.get(self.offset as usize..).unwrap_or_default();
        let bytes = &rest[..rest.len().min(BYTES_PER_READ)];
        self.offset += bytes.len() as u64;
        bytes.to_vec()
    }

    fn seek(&mut self, offset: u64) {
        self.offset = offset;
    }
}

impl Job {
    /// Checks a splittable reader. Each [`file`](Self::file) is cut at every split size, from one
    /// byte up, and is also read as a compressed file is, with no seeking. The error says where the
    /// records differ from those of the whole file. The time grows with the square of a file's size.
    pub fn check_splits(self) -> Result<()> {
        if let Some(module) = self.module {
            let mut job = self.of_name(self.name.as_deref().or(module.steps.first().copied()))?;
            job.inputs = self.inputs;
            return job.check_splits();
        }
        let files = self.inputs.iter();
        let files = Vec::from_iter(files.filter_map(|it| Some((&it.path, it.content.as_ref()?))));
        if self.reader.is_none() || files.is_empty() {
            return Err("check_splits needs a job with a reader, and a file".into());
        }
        for (path, content) in files {
            let host = Recorder {
                input_path: Some(path.clone()),
                ..Recorder::default()
            };
            let length = content.len() as u64;
            let whole = self.read(content, Some(0..length), &host)?;
            let check = |how: &str, read: Result<Vec<Row>>| {
                let difference = read.map_or_else(
                    |error| Some(error.to_string()),
                    |rows| difference(&whole, &rows),
                );
                difference.map_or(Ok(()), |it| Err(format!("{path}, {how}: {it}")))
            };
            check("with no seeking", self.read(content, None, &host))?;
            for size in 1..length {
                let starts = (0..length).step_by(size as usize);
                let splits = starts.map(|start| start..length.min(start + size));
                let read = splits.map(|split| self.read(content, Some(split), &host));
                let read = read.collect::<Result<Vec<_>>>().map(|rows| rows.concat());
                check(&format!("in splits of {size} bytes"), read)?;
            }
        }
        Ok(())
    }

    /// The records of one split. With none, the file cannot seek.
    pub(super) fn read(
        &self,
        content: &Rc<[u8]>,
        split: Option<Range<u64>>,
        host: &Recorder,
    ) -> Result<Vec<Row>> {
        let open = self.reader.expect("callers have checked");
        let length = split.is_some().then_some(content.len() as u64);
        let split = split.unwrap_or(0..i64::MAX as u64);
        let source = Box::new(Memory {
            content: Rc::clone(content),
            offset: split.start,
        });
        let mut task = open(self.task(0, 1), InputFile::new(source, split, length), host)?;
        let mut rows = Vec::new();
        loop {
            match task.next(host) {
                Ok(Some((batch, _))) => rows.extend(row::rows(&batch)),
                Ok(None) => return Ok(rows),
                Err(it) => {
                    return Err(
                        format!("the reader failed at byte {}: {}", it.offset, it.error).into(),
                    );
                }
            }
        }
    }
}

fn difference(whole: &[Row], read: &[Row]) -> Option<String> {
    let is_same = |(a, b): &(&Row, &Row)| {
        row::compare(&a.key, &b.key).is_eq() && row::compare(&a.value, &b.value).is_eq()
    };
    let index = whole.iter().zip(read).take_while(is_same).count();
    let show = |rows: &[Row]| match rows.get(index..=index) {
        Some(row) => format!("{:?}", print::lines(row).trim_end_matches('\n')),
        None => "nothing".into(),
    };
    let (number, found, wanted) = (index + 1, show(read), show(whole));
    (index < whole.len().max(read.len()))
        .then(|| format!("record {number} is {found}, but the whole file has {wanted}"))
}
