//! Runs a job's own reader on a file in memory.

use std::ops::Range;
use std::rc::Rc;

use super::host::{self, Recorder};
use super::{Content, Job, Open};
use crate::batch::{Column, Kind, Pairs};
use crate::field::Readable;
use crate::file::Source;
use crate::{Date, Decimal, InputFile, Result, Timestamp, TimestampTz};

/// A read gives so few bytes that even a test's records span reads.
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
    pub fn check_splits(mut self) -> Result<()> {
        let reader = self.take_roles()?.reader;
        let files = Vec::from_iter(self.inputs.iter().filter_map(|input| match &input.content {
            Content::File(content) => Some((&input.path, content)),
            Content::Records(_) => None,
        }));
        let Some(open) = reader.filter(|_| !files.is_empty()) else {
            return Err("check_splits needs a job with a reader, and a file".into());
        };
        for (path, content) in files {
            let host = Recorder {
                input_path: Some(path.clone()),
                ..Recorder::default()
            };
            let read = |split| -> Result<Vec<String>> {
                let batches = self.read(open, content, split, &host)?;
                Ok(batches.iter().flat_map(records).collect())
            };
            let length = content.len() as u64;
            let whole = read(Some(0..length))?;
            let check = |how: &str, found: Result<Vec<String>>| {
                let difference = found.map_or_else(
                    |error| Some(error.to_string()),
                    |records| difference(&whole, &records),
                );
                difference.map_or(Ok(()), |difference| {
                    Err(format!("{path}, {how}: {difference}"))
                })
            };
            check("with no seeking", read(None))?;
            for size in 1..length {
                let starts = (0..length).step_by(size as usize);
                let found = starts.map(|start| read(Some(start..length.min(start + size))));
                let found = found
                    .collect::<Result<Vec<_>>>()
                    .map(|splits| splits.concat());
                check(&format!("in splits of {size} bytes"), found)?;
            }
        }
        Ok(())
    }

    /// Returns the records of one split. With none, the file cannot seek.
    pub(super) fn read(
        &self,
        open: Open,
        content: &Rc<[u8]>,
        split: Option<Range<u64>>,
        host: &Recorder,
    ) -> Result<Vec<Pairs<'static>>> {
        let length = split.is_some().then_some(content.len() as u64);
        let split = split.unwrap_or(0..i64::MAX as u64);
        let source = Box::new(Memory {
            content: Rc::clone(content),
            offset: split.start,
        });
        let mut task = open(self.task(0, 1), InputFile::new(source, split, length), host)?;
        let mut batches = Vec::new();
        loop {
            match task.next(host) {
                Ok(Some((batch, _))) => batches.push(host::copy(&batch)),
                Ok(None) => return Ok(batches),
                Err(failure) => {
                    let (offset, error) = (failure.offset, failure.error);
                    return Err(format!("the reader failed at byte {offset}: {error}").into());
                }
            }
        }
    }
}

fn difference(whole: &[String], found: &[String]) -> Option<String> {
    let index = whole.iter().zip(found).take_while(|(a, b)| a == b).count();
    let [is, has] = [found, whole].map(|records| records.get(index).map_or("nothing", |text| text));
    (index < whole.len().max(found.len()))
        .then(|| format!("record {} is {is}, but the whole file has {has}", index + 1))
}

/// Spells each record so that equal ones have equal texts, whatever batch they are in.
pub(super) fn records(batch: &Pairs<'_>) -> Vec<String> {
    let columns = || batch.keys.iter().chain(&batch.values);
    Vec::from_iter((0..batch.length).map(|row| fields(columns(), row)))
}

fn fields<'a>(columns: impl IntoIterator<Item = &'a Column<'a>>, row: usize) -> String {
    let texts = columns.into_iter().map(|column| field(column, row));
    format!("({})", Vec::from_iter(texts).join(", "))
}

fn field(column: &Column<'_>, row: usize) -> String {
    fn text<'a, T: Readable<'a> + ToString>(column: &'a Column<'_>, row: usize) -> String {
        T::get_present(column, row).map_or_else(|error| error.to_string(), |item| item.to_string())
    }
    match column.kind {
        _ if column.is_null(row) => "null".into(),
        Kind::Unknown => "null".into(),
        Kind::Text | Kind::Bytes => format!("\"{}\"", column.data[column.span(row)].escape_ascii()),
        Kind::Integer => text::<i64>(column, row),
        Kind::Float => text::<f64>(column, row),
        Kind::Boolean => text::<bool>(column, row),
        Kind::Date => text::<Date>(column, row),
        Kind::Timestamp => text::<Timestamp>(column, row),
        Kind::Timestamptz => text::<TimestampTz>(column, row),
        // A decimal has the largest scale of its batch.
        Kind::Decimal if column.scale > 0 => {
            let digits = text::<Decimal>(column, row);
            digits.trim_end_matches('0').trim_end_matches('.').into()
        }
        Kind::Decimal => text::<Decimal>(column, row),
        Kind::List | Kind::Map => {
            let items = column.span(row).map(|item| fields(&column.children, item));
            format!("[{}]", Vec::from_iter(items).join(", "))
        }
        Kind::Struct | Kind::Tuple => fields(&column.children, row),
    }
}
