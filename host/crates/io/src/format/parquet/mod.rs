//! Parquet: the key is a row's number in its file, and the value the row as a JSON object,
//! or its columns.

mod budget;
mod chunk;
mod codec;
mod column;
mod damage;
mod delta;
pub mod durations;
mod file;
mod hybrid;
mod join;
mod metadata;
pub(crate) mod narrow;
mod nested;
mod pages;
mod renaming;
mod scalar;
mod shape;
mod statistics;
pub mod thrift;
mod typed;
pub(crate) mod writer;

use std::ops::Range;
use std::sync::Arc;

use mrhost_batch::{Batch, DataType, Strings, StructField};
use mrhost_core::error::{Error, ErrorKind, Position, Result};
use mrhost_core::warnings::ReaderWarnings;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use self::budget::Budget;
use self::column::Cursor;
use self::file::{Chunks, Footer, OpenGroup};
use self::narrow::{Narrow, NarrowTypes};
use self::shape::{Row, Shape};
use self::typed::TypedRows;
use crate::format::{Descriptor, Records};
use crate::input::footers::{self, Footers};
use crate::input::format::{FileFormat, RecordReader, Spreading};
use crate::input::json::Json;
use crate::input::row::RowSpec;
use crate::input::split::FileSplit;
use crate::input::window::Reading;
use crate::input::{record, signature};
use crate::output::format::{Format, Writing};

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "parquet",
    extensions: &["parquet"],
    records: Records::Rows,
    signature: Some(("a Parquet file", |head| {
        matches!(head, [b'P', b'A', b'R', b'1' | b'E', ..]) && signature::is_binary(head)
    })),
    reader: Some(|options, spec| {
        let columns = options.columns.clone();
        Ok(Arc::new(Parquet::new(columns, spec, options.reading())))
    }),
    writer: Some(new_writer),
    join: |parts, _, out| join::join(parts, out),
    ..Descriptor::BASE
};

pub(crate) fn new_writer(writing: Writing) -> Result<Format> {
    Ok(Format::chunked(
        writer::Parquet::new(&writing)?,
        writing.layout,
    ))
}

pub struct Parquet {
    columns: Option<Vec<String>>,
    spec: Arc<RowSpec>,
    reading: Reading,
    footers: Footers<Footer>,
}

impl Parquet {
    pub fn new(columns: Option<Vec<String>>, spec: Arc<RowSpec>, reading: Reading) -> Self {
        Self {
            columns,
            spec,
            reading,
            footers: Footers::default(),
        }
    }

    /// Returns the file's columns, and gives those of INT96 the type `int96`.
    pub fn columns_with(&self, whole: &FileSplit, int96: &DataType) -> Result<Vec<StructField>> {
        let footer = self.footer(&Chunks::open(whole)?)?;
        damage::named(whole, || typed::members(footer.schema(), int96))
    }

    /// Returns the columns that a file must have to lie beside this one.
    pub(crate) fn columns_to_write(whole: &FileSplit) -> Result<(Vec<StructField>, NarrowTypes)> {
        let footer = Footer::read(&Chunks::open(whole)?)?;
        let schema = footer.schema();
        // Spark, the only writer of INT96 today, takes it for a time in UTC.
        let members = damage::named(whole, || typed::members(schema, &DataType::TimestampTz))?;
        let mut narrow = NarrowTypes::new();
        for (member, leaves) in members.iter().zip(shape::leaves_of_fields(schema)) {
            let types = leaves
                .iter()
                .map(|leaf| Narrow::of(schema.column(*leaf).self_type()));
            let types = types.collect::<Result<Vec<_>, _>>().map_err(|kind| {
                let (name, path) = (&member.name, whole.path.display());
                Error::data(format!(
                    "the column {name} of {path} is {kind}, which mrhost cannot write"
                ))
                .with_help("choose another --output")
            })?;
            if types.iter().any(Option::is_some) {
                narrow.insert(member.name.clone(), types);
            }
        }
        Ok((members, narrow))
    }

    /// Returns all that the library reads of the footer of a file that it has written.
    pub(crate) fn whole_footer(whole: &FileSplit) -> Result<ParquetMetaData> {
        let chunks = Chunks::open(whole)?;
        let read = || ParquetMetaDataReader::new().parse_and_finish(&chunks);
        damage::named(whole, || damage::in_library(read))
    }

    /// The footer lacks the row groups that the filter rules out.
    fn footer(&self, chunks: &Chunks) -> Result<Arc<Footer>> {
        let explain = |error| signature::explain(error, &chunks.whole, "parquet", "Parquet");
        (self.footers).get_or_read(&chunks.whole, || {
            let mut footer = Footer::read(chunks).map_err(explain)?;
            if let Some(predicate) = &self.spec.predicate {
                let possible = damage::named(&chunks.whole, || {
                    statistics::possible_groups(&footer, predicate, &self.spec, &chunks.whole.path)
                })?;
                let mut possible = possible.into_iter();
                footer.groups.retain(|_| possible.next() != Some(false));
            }
            Ok(footer)
        })
    }
}

impl FileFormat for Parquet {
    fn spreading(&self) -> Spreading {
        Spreading::Batches
    }

    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    /// Makes a split of each row group, since rows as JSON are many times their stored size.
    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        let mut cuts = vec![0];
        if split_size != u64::MAX {
            let footer = self.footer(&Chunks::open(whole)?)?;
            cuts.extend(footer.groups.iter().skip(1).map(|group| group.start));
            cuts.dedup();
        }
        Ok(whole.cut_at(&cuts))
    }

    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        let footer = self.footer(&Chunks::open(split)?)?;
        let rows = footer.rows_in(footer.groups_of(split));
        Ok(footers::record_bytes(rows, split, &self.reading))
    }

    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        self.columns_with(whole, &DataType::Timestamp).map(Some)
    }

    fn may_match(&self, split: &FileSplit) -> Result<bool> {
        let footer = self.footer(&Chunks::open(split)?)?;
        Ok(!footer.groups_of(split).is_empty())
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let chunks = Arc::new(Chunks::open(split)?);
        let footer = self.footer(&chunks)?;
        let values = damage::named(&chunks.whole, || {
            if self.spec.members().is_some() {
                let rows = TypedRows::new(&footer, &split.path, &self.spec, &self.reading)?;
                return Ok(Values::Columns(rows));
            }
            let folders = self.spec.json_fields(&split.path).map_err(damage::ours)?;
            let columns = self.columns.as_deref();
            let (shape, leaves) = Shape::of_row(footer.schema(), columns, folders, &split.path)?;
            footer.check_readable(&leaves)?;
            let cursors = Vec::new();
            Ok(Values::Text(JsonRows {
                shape,
                leaves,
                cursors,
            }))
        })?;
        let groups = footer.groups_of(split);
        let rows = Rows {
            total: footer.rows_in(groups.clone()),
            done: 0,
            budget: Budget::new(&chunks.whole, &self.reading),
            chunks,
            footer,
            groups,
            numbers: 0..0,
            warnings: ReaderWarnings::default(),
            reading: self.reading,
        };
        Ok(Box::new(Reader {
            rows,
            values,
            spec: self.spec.clone(),
            deferred: None,
            split_length: split.length,
        }))
    }
}

struct Reader {
    rows: Rows,
    values: Values,
    spec: Arc<RowSpec>,
    deferred: Option<Error>,
    split_length: u64,
}

enum Values {
    Text(JsonRows),
    Columns(TypedRows),
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let chunks = self.rows.chunks.clone();
        let (rows, deferred) = (&mut self.rows, &mut self.deferred);
        match &mut self.values {
            Values::Text(json) => {
                record::refill(batch, DataType::Text, deferred, |numbers, values| {
                    damage::named(&chunks.whole, || json.fill(rows, numbers, values))
                })
            }
            Values::Columns(typed) => self.spec.refill(batch, deferred, |numbers, fields| {
                damage::named(&chunks.whole, || typed.fill(rows, numbers, fields))
            }),
        }
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Row(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        let scaled = u128::from(self.split_length) * u128::from(self.rows.done);
        (scaled.checked_div(self.rows.total.into())).map_or(self.split_length, |share| share as u64)
    }

    fn warnings(&self) -> ReaderWarnings {
        self.rows.warnings.clone()
    }
}

/// A reader's place among the rows of its split.
struct Rows {
    chunks: Arc<Chunks>,
    footer: Arc<Footer>,
    budget: Arc<Budget>,
    /// These row groups have not been begun.
    groups: Range<usize>,
    /// These rows are left in the current group.
    numbers: Range<u64>,
    warnings: ReaderWarnings,
    done: u64,
    total: u64,
    reading: Reading,
}

impl Rows {
    /// Begins the next group that has rows. Returns `false` at the end of the split.
    fn next_group(&mut self) -> bool {
        let mut rows = self
            .groups
            .by_ref()
            .map(|group| &self.footer.groups[group].rows);
        self.numbers = rows.find(|rows| !rows.is_empty()).cloned().unwrap_or(0..0);
        !self.numbers.is_empty()
    }

    fn group(&self) -> OpenGroup<'_> {
        OpenGroup {
            footer: &self.footer,
            group: &self.footer.groups[self.groups.start - 1],
            chunks: &self.chunks,
            reading: &self.reading,
            budget: &self.budget,
        }
    }

    fn advance(&mut self, count: usize) {
        self.numbers.start += count as u64;
        self.done += count as u64;
    }
}

struct JsonRows {
    shape: Shape,
    /// Each leaf of `shape` has a column of the file, and a cursor in the current group.
    leaves: Vec<usize>,
    cursors: Vec<Cursor>,
}

impl JsonRows {
    fn fill(
        &mut self,
        rows: &mut Rows,
        numbers: &mut Vec<i64>,
        values: &mut Strings,
    ) -> damage::Outcome {
        while values.data.len() < rows.reading.batch_size {
            if rows.numbers.is_empty() {
                self.cursors
                    .drain(..)
                    .try_for_each(|mut cursor| cursor.finish())?;
                if !rows.next_group() {
                    break;
                }
                self.cursors = rows.group().cursors(&self.leaves)?;
            }
            let number = rows.numbers.start;
            rows.advance(1);
            self.write_row(rows, number, values)?;
            if rows.footer.calendar.may_be_legacy()
                && let Some(warning) = column::take_doubt(&mut self.cursors)
            {
                rows.warnings.add(warning, Position::Row(number));
            }
            numbers.push(number as i64);
        }
        Ok(())
    }

    fn write_row(&mut self, rows: &Rows, number: u64, values: &mut Strings) -> damage::Outcome {
        self.cursors.iter_mut().try_for_each(Cursor::start_row)?;
        let limit = rows.reading.max_record_size;
        let mut row = Row {
            cursors: &mut self.cursors,
            json: Json::new(&mut values.data, limit),
            fault: None,
        };
        self.shape.write(&mut row)?;
        let (path, position) = (&rows.chunks.whole.path, Position::Row(number));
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
