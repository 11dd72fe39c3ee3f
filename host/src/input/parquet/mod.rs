//! Parquet: the key is a row's number in its file, and the value the row as a JSON object.

mod calendar;
mod column;
mod damage;
mod file;
mod metadata;
mod scalar;
mod shape;
mod thrift;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use self::column::Cursor;
use self::file::{Chunks, Footer};
use self::shape::Row;
use super::format::{FileFormat, RecordReader};
use super::json::Json;
use super::source::Reading;
use super::split::FileSplit;
use super::{record, signature};
use crate::format::batch::{Batch, Kind, Strings};
use crate::support::error::{Error, ErrorKind, Position, Result};
use crate::support::warnings::ReaderWarnings;

const CACHED_FOOTERS: usize = 8;

pub(crate) struct Parquet {
    columns: Option<Vec<String>>,
    reading: Reading,
    /// A footer grows with the row groups, so parsing it again for each would be quadratic.
    footers: Mutex<VecDeque<(FileSplit, Arc<Footer>)>>,
}

impl Parquet {
    pub(crate) fn new(columns: Option<Vec<String>>, reading: Reading) -> Self {
        Self {
            columns,
            reading,
            footers: Mutex::default(),
        }
    }

    fn footer(&self, chunks: &Chunks) -> Result<Arc<Footer>> {
        let footers = || self.footers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, footer)) = footers().iter().find(|(file, _)| *file == chunks.whole) {
            return Ok(footer.clone());
        }
        let explain = |error| signature::explain(error, &chunks.whole, "parquet", "Parquet");
        let footer = Arc::new(Footer::read(chunks, self.columns.as_deref()).map_err(explain)?);
        if footer.groups.len() > 1 {
            let mut footers = footers();
            footers.truncate(CACHED_FOOTERS - 1);
            footers.push_front((chunks.whole.clone(), footer.clone()));
        }
        Ok(footer)
    }
}

impl FileFormat for Parquet {
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    /// One for each row group: rows as JSON are many times their stored size.
    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        let mut cuts = vec![0];
        if split_size != u64::MAX {
            let footer = self.footer(&Chunks::open(whole)?)?;
            cuts.extend(footer.groups.iter().skip(1).map(|group| group.start));
            cuts.dedup();
        }
        cuts.push(whole.file_length);
        let split = |cut: &[u64]| whole.range(cut[0], cut[1] - cut[0]);
        Ok(cuts.windows(2).map(split).collect())
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let chunks = Arc::new(Chunks::open(split)?);
        let footer = self.footer(&chunks)?;
        let before = |offset| footer.groups.partition_point(|group| group.start < offset);
        let groups = before(split.start)..before(split.end());
        let total_rows = footer.groups[groups.clone()]
            .iter()
            .map(|group| &group.rows);
        let rows = Rows {
            total: total_rows.map(|rows| rows.end - rows.start).sum(),
            done: 0,
            chunks,
            footer,
            groups,
            numbers: 0..0,
            cursors: Vec::new(),
            warnings: ReaderWarnings::default(),
            reading: self.reading,
        };
        Ok(Box::new(Reader {
            rows,
            deferred: None,
            split_length: split.length,
        }))
    }
}

struct Reader {
    rows: Rows,
    deferred: Option<Error>,
    split_length: u64,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let chunks = self.rows.chunks.clone();
        record::refill(batch, Kind::Text, &mut self.deferred, |numbers, values| {
            damage::contain(&chunks.whole, || self.rows.fill(numbers, values))
        })
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Row(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        let scaled = u128::from(self.split_length) * u128::from(self.rows.done);
        (scaled.checked_div(self.rows.total.into())).map_or(self.split_length, |it| it as u64)
    }

    fn warnings(&self) -> ReaderWarnings {
        self.rows.warnings.clone()
    }
}

struct Rows {
    chunks: Arc<Chunks>,
    footer: Arc<Footer>,
    /// The row groups not yet begun.
    groups: Range<usize>,
    /// The rows left in the current group.
    numbers: Range<u64>,
    /// One for each leaf of the footer's shape.
    cursors: Vec<Cursor>,
    warnings: ReaderWarnings,
    done: u64,
    total: u64,
    reading: Reading,
}

impl Rows {
    fn fill(&mut self, numbers: &mut Vec<i64>, values: &mut Strings) -> damage::Outcome {
        while values.data.len() < self.reading.batch_size {
            if let Some(number) = self.numbers.next() {
                self.done += 1;
                self.write_row(number, values)?;
                self.note_doubts(number);
                numbers.push(number as i64);
                continue;
            }
            for mut cursor in self.cursors.drain(..) {
                cursor.finish()?;
            }
            let Some(group) = self.groups.next().map(|index| &self.footer.groups[index]) else {
                break;
            };
            self.numbers = group.rows.clone();
            if !self.numbers.is_empty() {
                self.cursors = (self.footer).cursors(group, &self.chunks, &self.reading)?;
            }
        }
        Ok(())
    }

    /// Warns of the row just read if its dates may not be Spark's.
    fn note_doubts(&mut self, number: u64) {
        if self.footer.calendar.may_be_legacy() {
            let cursors = self.cursors.iter_mut();
            if let Some(warning) = cursors.filter_map(Cursor::take_doubt).reduce(|it, _| it) {
                self.warnings.add(warning, Position::Row(number));
            }
        }
    }

    fn write_row(&mut self, number: u64, values: &mut Strings) -> damage::Outcome {
        self.cursors.iter_mut().try_for_each(Cursor::start_row)?;
        let limit = self.reading.max_record_size;
        let mut row = Row {
            cursors: &mut self.cursors,
            json: Json::new(&mut values.data, limit),
            fault: None,
        };
        self.footer.shape.write(&mut row)?;
        let (path, position) = (&self.chunks.whole.path, Position::Row(number));
        if row.json.is_too_long() {
            let error = record::too_long(path, position, limit, row.json.written());
            return Err(damage::ours(error));
        }
        if let Some(fault) = row.fault {
            let error = record::bad(ErrorKind::Data, path, position, &fault, row.json.written());
            let help = "leave the column out with --columns, or the row with --skip-bad-records";
            return Err(damage::ours(error.with_help(help)));
        }
        values.end_item();
        Ok(())
    }
}
