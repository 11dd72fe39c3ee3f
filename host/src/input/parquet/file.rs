//! A Parquet file's bytes and footer.

use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use ::parquet::basic::Compression;
use ::parquet::file::metadata::ParquetMetaData;
use ::parquet::file::reader::{ChunkReader, Length};
use ::parquet::file::serialized_reader::SerializedPageReader;
use bytes::Bytes;

use super::calendar::Calendar;
use super::column::{CheckedPages, Cursor};
use super::damage::{self, Outcome, damaged, unsupported};
use super::metadata::{self, Metadata};
use super::shape::Shape;
use crate::input::source::{Reading, Stored};
use crate::input::split::FileSplit;
use crate::support::error::Result;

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
    type T = BufReader<Stored>;

    /// For page headers, which are short.
    fn get_read(&self, start: u64) -> Outcome<Self::T> {
        Ok(BufReader::with_capacity(1024, self.stored.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Outcome<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(damaged("a page runs past the end of the file"));
        }
        let mut bytes = vec![0; length];
        self.stored.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub(super) struct Group {
    /// In the footer's list.
    index: usize,
    /// An offset within the file. The split that holds it reads the group.
    pub start: u64,
    /// Numbered from the top of the file.
    pub rows: Range<u64>,
}

pub(super) struct Footer {
    metadata: ParquetMetaData,
    /// In the order of their `start`.
    pub groups: Vec<Group>,
    pub shape: Shape,
    /// The file's column for each leaf of `shape`.
    leaves: Vec<usize>,
    pub calendar: Calendar,
    has_short_chunks: bool,
}

impl Footer {
    pub(super) fn read(chunks: &Chunks, columns: Option<&[String]>) -> Result<Self> {
        damage::contain(&chunks.whole, || {
            let Metadata {
                parsed: metadata,
                calendar,
                has_short_chunks,
                encrypted_columns,
            } = metadata::read(chunks)?;
            let schema = metadata.file_metadata().schema_descr();
            let (shape, leaves) = Shape::of_row(schema, columns, &chunks.whole.path)?;
            if let Some(&leaf) = leaves.iter().find(|it| encrypted_columns.contains(it)) {
                let name = schema.column(leaf);
                return Err(unsupported(&format!("column {} is encrypted", name.path())));
            }
            let groups = groups(&metadata, chunks.len())?;
            if leaves.is_empty() && groups.iter().any(|group| !group.rows.is_empty()) {
                return Err(unsupported("it has rows but no columns"));
            }
            Ok(Self {
                metadata,
                groups,
                shape,
                leaves,
                calendar,
                has_short_chunks,
            })
        })
    }

    pub(super) fn cursors(
        &self,
        group: &Group,
        chunks: &Arc<Chunks>,
        reading: &Reading,
    ) -> Outcome<Vec<Cursor>> {
        let rows = (group.rows.end - group.rows.start) as usize;
        let cursor = |&leaf: &usize| {
            let column = self.metadata.row_group(group.index).column(leaf);
            if column.compression() == Compression::LZO {
                return Err(unsupported("it is compressed with LZO"));
            }
            let pages = SerializedPageReader::new(chunks.clone(), column, rows, None)?;
            let pages = CheckedPages::new(pages, column, self.has_short_chunks, reading);
            let rebase = self.calendar.rebase(column.column_descr());
            Ok(Cursor::new(column, rows, pages, rebase))
        };
        self.leaves.iter().map(cursor).collect()
    }
}

fn groups(metadata: &ParquetMetaData, file_length: u64) -> Outcome<Vec<Group>> {
    let mut groups = Vec::new();
    let mut first_row: i64 = 0;
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let end_row = first_row.checked_add(group.num_rows());
        let end_row = (end_row.filter(|&end| end >= first_row))
            .ok_or_else(|| damaged("a row group has an impossible number of rows"))?;
        let start = group.columns().first().map_or(0, |it| it.byte_range().0);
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
