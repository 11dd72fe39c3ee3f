//! Steps through one column of a row group, holding only a few rows of it at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::damage::{Outcome, damaged, in_library};
use super::pages::CheckedPages;
use super::scalar::Physical;
use crate::input::row::Scalar;
use crate::input::spark_calendar::{Doubt, Rebase};

pub(super) struct Cursor {
    pub column: ColumnDescPtr,
    values: Box<dyn Values>,
    /// Each value, null and empty list has one level of each kind, unless its maximum is 0.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    levels: usize,
    next_level: usize,
    next_value: usize,
    /// This holds `next_level` and `next_value` as they were at the start of the current row.
    row_start: (usize, usize),
    refill_rows: usize,
    /// The count is shared with [`CheckedPages`].
    refill_items: Arc<AtomicUsize>,
    rebase: Option<Rebase>,
    doubt: Doubt,
}

impl Cursor {
    pub(super) fn new(
        chunk: &ColumnChunkMetaData,
        pages: CheckedPages<impl PageReader + 'static>,
        rebase: Option<Rebase>,
    ) -> Self {
        let column = chunk.column_descr_ptr();
        let refill_items = pages.refill_items.clone();
        let refill_rows = pages.refill_rows as usize;
        Self {
            values: values(get_column_reader(column.clone(), Box::new(pages))),
            column,
            definitions: Vec::new(),
            repetitions: Vec::new(),
            levels: 0,
            next_level: 0,
            next_value: 0,
            row_start: (0, 0),
            refill_rows,
            refill_items,
            rebase,
            doubt: None,
        }
    }

    pub(super) fn start_row(&mut self) -> Outcome {
        if !self.has_more()? {
            return Err(damaged("a column has too few rows"));
        }
        self.row_start = (self.next_level, self.next_value);
        match self.repetition() {
            0 => Ok(()),
            _ => Err(disagreement()),
        }
    }

    /// Goes back to the start of the current row.
    pub(super) fn restart_row(&mut self) {
        (self.next_level, self.next_value) = self.row_start;
    }

    pub(super) fn finish(&mut self) -> Outcome {
        if self.has_more()? {
            return Err(damaged("a column has too many rows"));
        }
        Ok(())
    }

    fn has_more(&mut self) -> Outcome<bool> {
        if self.next_level == self.levels {
            self.definitions.clear();
            self.repetitions.clear();
            self.refill_items.store(0, Relaxed);
            let (definitions, repetitions) = (&mut self.definitions, &mut self.repetitions);
            self.levels = (self.values).refill(self.refill_rows, definitions, repetitions)?;
            (self.next_level, self.next_value) = (0, 0);
        }
        Ok(self.levels > 0)
    }

    /// Counts the optional and repeated fields that are present on the way to the next value.
    pub(super) fn definition(&self) -> i16 {
        self.definitions.get(self.next_level).copied().unwrap_or(0)
    }

    /// Returns the depth of the list that the next value continues. A depth of 0 starts a row.
    pub(super) fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_level).copied().unwrap_or(0)
    }

    /// Passes over a null or an empty list.
    pub(super) fn skip(&mut self) -> Outcome {
        self.step(false)
    }

    pub(super) fn take(&mut self) -> Outcome<Scalar<'_>> {
        self.step(true)?;
        self.next_value += 1;
        let value = (self.values.get(self.next_value - 1)).ok_or_else(disagreement)?;
        Ok((self.rebase.as_ref()).map_or(value, |rebase| rebase.apply(value, &mut self.doubt)))
    }

    fn step(&mut self, expects_value: bool) -> Outcome {
        let has_value = self.definition() == self.column.max_def_level();
        if self.next_level == self.levels || has_value != expects_value {
            return Err(disagreement());
        }
        self.next_level += 1;
        Ok(())
    }
}

/// Returns a warning if, since the last call, a date was taken that Spark may read differently.
pub(super) fn take_doubt(cursors: &mut [Cursor]) -> Doubt {
    let doubts = cursors.iter_mut().filter_map(|cursor| cursor.doubt.take());
    doubts.reduce(|first, _| first)
}

fn disagreement() -> parquet::errors::ParquetError {
    damaged("its columns disagree about the nulls and lists of a row")
}

/// The decoded values of a column of any physical type.
trait Values: Send {
    /// Replaces the values with those of the next rows, and returns the number of levels.
    fn refill(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> Outcome<usize>;

    fn get(&self, index: usize) -> Option<Scalar<'_>>;
}

impl<T: DataType<T: Physical>> Values for (ColumnReaderImpl<T>, Vec<T::T>) {
    fn refill(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> Outcome<usize> {
        let (reader, values) = self;
        values.clear();
        let read = || reader.read_records(rows, Some(definitions), Some(repetitions), values);
        Ok(in_library(read)?.2)
    }

    fn get(&self, index: usize) -> Option<Scalar<'_>> {
        self.1.get(index).map(Physical::scalar)
    }
}

fn values(reader: ColumnReader) -> Box<dyn Values> {
    match reader {
        ColumnReader::BoolColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::Int32ColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::Int64ColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::Int96ColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::FloatColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::DoubleColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::ByteArrayColumnReader(it) => Box::new((it, Vec::new())),
        ColumnReader::FixedLenByteArrayColumnReader(it) => Box::new((it, Vec::new())),
    }
}
