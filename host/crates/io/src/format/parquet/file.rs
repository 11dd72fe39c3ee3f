//! A Parquet file's bytes and footer.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mrhost_core::error::Result;
use parquet::basic::{Compression, Type as PhysicalType};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::budget::Budget;
use super::column::Cursor;
use super::damage::{self, Outcome, called_back, damaged, in_library, unsupported};
use super::metadata::{self, Metadata};
use super::pages::CheckedPages;
use super::scalar;
use crate::input::spark_calendar::{Calendar, Rebase};
use crate::input::split::FileSplit;
use crate::input::window::{Reading, Stored};

/// The library's view of a file. All columns share one descriptor.
pub(super) struct Chunks {
    pub whole: FileSplit,
    stored: Stored,
}

impl Chunks {
    pub(super) fn open(split: &FileSplit) -> Result<Self> {
        let whole = split.range(0, split.file_length);
        let stored = Stored::open(&whole, 0)?;
        Ok(Self { whole, stored })
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.whole.length
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<Lent>;

    /// The library reads page headers through this, and they are short.
    fn get_read(&self, start: u64) -> Outcome<Self::T> {
        Ok(BufReader::with_capacity(1024, Lent(self.stored.at(start))))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Outcome<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(damaged("a page runs past the end of the file"));
        }
        let mut bytes = vec![0; length];
        Lent(self.stored.at(start)).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// The file, as the library reads it.
pub(super) struct Lent(Stored);

impl Read for Lent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        called_back(|| self.0.read(buffer))
    }
}

pub(super) struct Group {
    /// This is the group's index in the footer's list.
    index: usize,
    /// The split that holds this offset of the file reads the group.
    pub start: u64,
    /// The rows are numbered from the top of the file.
    pub rows: Range<u64>,
}

pub(super) struct Footer {
    metadata: ParquetMetaData,
    /// This is the footer as stored, which alone has the statistics.
    pub bytes: Bytes,
    /// The groups are in the order of their `start`.
    pub groups: Vec<Group>,
    pub calendar: Calendar,
    has_short_chunks: bool,
    encrypted_columns: Vec<usize>,
}

impl Footer {
    /// Returns the row groups that start in `split`.
    pub(super) fn groups_of(&self, split: &FileSplit) -> Range<usize> {
        let before = |offset| self.groups.partition_point(|group| group.start < offset);
        before(split.start)..before(split.end())
    }

    pub(super) fn rows_in(&self, groups: Range<usize>) -> u64 {
        let rows = self.groups[groups].iter().map(|group| &group.rows);
        rows.map(|rows| rows.end - rows.start).sum()
    }

    pub(super) fn read(chunks: &Chunks) -> Result<Self> {
        damage::named(&chunks.whole, || {
            let Metadata {
                parsed: metadata,
                bytes,
                calendar,
                has_short_chunks,
                encrypted_columns,
            } = metadata::read(chunks)?;
            let groups = groups(&metadata, chunks.len())?;
            let has_columns = metadata.file_metadata().schema_descr().num_columns() > 0;
            if !has_columns && groups.iter().any(|group| !group.rows.is_empty()) {
                return Err(unsupported("it has rows but no columns"));
            }
            Ok(Self {
                metadata,
                bytes,
                groups,
                calendar,
                has_short_chunks,
                encrypted_columns: encrypted_columns.into_iter().collect(),
            })
        })
    }

    pub(super) fn schema(&self) -> &SchemaDescriptor {
        self.metadata.file_metadata().schema_descr()
    }

    /// Returns `None` if the column's dates are right as they are.
    pub(super) fn rebase(&self, column: &ColumnDescriptor) -> Option<Rebase> {
        let is_int96 = column.physical_type() == PhysicalType::INT96;
        (self.calendar).rebase(scalar::meaning(column.self_type()), is_int96)
    }

    /// Refuses to read `leaves` if one is encrypted.
    pub(super) fn check_readable(&self, leaves: &[usize]) -> Outcome {
        match leaves
            .iter()
            .find(|leaf| self.encrypted_columns.contains(leaf))
        {
            Some(&leaf) => {
                let name = self.schema().column(leaf);
                Err(unsupported(&format!("column {} is encrypted", name.path())))
            }
            None => Ok(()),
        }
    }
}

/// One row group of an open file.
#[derive(Clone, Copy)]
pub(super) struct OpenGroup<'a> {
    pub footer: &'a Footer,
    pub group: &'a Group,
    pub chunks: &'a Arc<Chunks>,
    pub reading: &'a Reading,
    pub budget: &'a Arc<Budget>,
}

impl OpenGroup<'_> {
    fn rows(self) -> usize {
        (self.group.rows.end - self.group.rows.start) as usize
    }

    pub(super) fn pages(self, leaf: usize) -> Outcome<CheckedPages<SerializedPageReader<Chunks>>> {
        let column = self
            .footer
            .metadata
            .row_group(self.group.index)
            .column(leaf);
        let as_stored = column
            .clone()
            .into_builder()
            .set_compression(Compression::UNCOMPRESSED);
        let (chunks, rows) = (self.chunks.clone(), self.rows());
        let pages =
            in_library(|| SerializedPageReader::new(chunks, &as_stored.build()?, rows, None))?;
        Ok(CheckedPages::new(
            pages,
            column,
            self.rows(),
            self.footer.has_short_chunks,
            self.budget,
        ))
    }

    pub(super) fn cursors(self, leaves: &[usize]) -> Outcome<Vec<Cursor>> {
        let cursor = |&leaf: &usize| {
            let column = self
                .footer
                .metadata
                .row_group(self.group.index)
                .column(leaf);
            let rebase = self.footer.rebase(column.column_descr());
            Ok(Cursor::new(column, self.pages(leaf)?, rebase))
        };
        leaves.iter().map(cursor).collect()
    }
}

fn groups(metadata: &ParquetMetaData, file_length: u64) -> Outcome<Vec<Group>> {
    let mut groups = Vec::new();
    let mut first_row: i64 = 0;
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let end_row = first_row.checked_add(group.num_rows());
        let end_row = (end_row.filter(|&end| end >= first_row))
            .ok_or_else(|| damaged("a row group has an impossible number of rows"))?;
        let start = in_library(|| {
            Ok(group
                .columns()
                .first()
                .map_or(0, |column| column.byte_range().0))
        })?;
        // Some writers give a group's offsets wrongly. Its place in the order is what counts.
        let earliest = groups.last().map_or(0, |previous: &Group| previous.start);
        groups.push(Group {
            index,
            start: start.clamp(earliest, file_length - 1),
            rows: first_row as u64..end_row as u64,
        });
        first_row = end_row;
    }
    Ok(groups)
}
