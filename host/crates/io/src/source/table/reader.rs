//! Reads a table's data files as Parquet, under the table's names and without the deleted rows.

use std::collections::HashMap;
use std::sync::Arc;

use mrhost_batch::{Batch, StructField};
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::warnings::ReaderWarnings;
use roaring::RoaringTreemap;

use super::deletes::DeleteCache;
use super::{TableField, TableFile, Value, shown};
use crate::format::parquet::Parquet;
use crate::format::{Descriptor, Records};
use crate::input::footers::Footers;
use crate::input::row::RowSpec;
use crate::input::window::Reading;
use crate::input::{FileFormat, FileSplit, RecordReader, Spreading, record};

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "table",
    records: Records::Rows,
    reader: Some(|options, spec| {
        Ok(Arc::new(DataFiles {
            cutter: Parquet::new(None, Arc::default(), options.reading()),
            readers: Footers::default(),
            reading: options.reading(),
            deletes: DeleteCache::new(options.reading()),
            chosen: options.columns.clone(),
            spec,
        }))
    }),
    ..Descriptor::BASE
};

struct DataFiles {
    /// Cutting a file needs nothing of the table.
    cutter: Parquet,
    readers: Footers<Parquet>,
    reading: Reading,
    deletes: DeleteCache,
    /// This is the value of `--columns`.
    chosen: Option<Vec<String>>,
    spec: Arc<RowSpec>,
}

fn table_file(split: &FileSplit) -> &TableFile {
    split.table_file().expect("a scan has attached the table")
}

fn member_of(field: &TableField) -> Result<StructField> {
    field.member().map_err(|kind| {
        let (name, kind) = (shown(&field.name), shown(kind));
        Error::data(format!(
            "the table's column {name} has the type {kind}, which mrhost cannot read"
        ))
        .with_help("choose the other columns with --columns")
    })
}

/// Returns a reader for the file of `split`, with a value for each column that the file may lack.
pub(super) fn reader_for(split: &FileSplit, spec: &RowSpec, reading: Reading) -> Result<Parquet> {
    let (file, mut own) = (table_file(split), spec.clone());
    let exact: HashMap<_, _> = file
        .fields()
        .iter()
        .map(|field| (&field.name, field))
        .collect();
    for member in spec.members().unwrap_or_default() {
        let is_alike =
            |field: &&TableField| field.name.to_lowercase() == member.name.to_lowercase();
        let found = exact.get(&member.name).copied();
        let Some(field) = found.or_else(|| file.fields().iter().find(is_alike)) else {
            continue;
        };
        member_of(field)?;
        let mut constants = file.entry().constants.iter();
        let value = match constants.find(|(name, _)| *name == field.name) {
            Some((_, value)) => value,
            None if member.kind.is_optional() => &Value::Null,
            None => continue,
        };
        let column = value.column(&member.kind, &spec.spellings);
        let column =
            column.map_err(|bad| bad.in_field(&member.name).into_constant_error(&split.path))?;
        own.constants
            .insert(member.name.clone(), (field.name.clone(), column));
    }
    Ok(Parquet::new(None, Arc::new(own), reading))
}

impl DataFiles {
    fn reader(&self, split: &FileSplit) -> Result<Arc<Parquet>> {
        let whole = split.range(0, split.file_length);
        (self.readers).get_or_read(&whole, || reader_for(split, &self.spec, self.reading))
    }
}

impl FileFormat for DataFiles {
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    fn reads_members(&self) -> bool {
        false
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        self.cutter.splits(whole, split_size)
    }

    fn spreading(&self) -> Spreading {
        self.cutter.spreading()
    }

    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        self.cutter.record_bytes(split)
    }

    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        let is_left_out = |field: &TableField| {
            field.member().is_err()
                && (self.chosen.as_ref()).is_some_and(|names| !names.contains(&field.name))
        };
        let fields = table_file(whole)
            .fields()
            .iter()
            .filter(|field| !is_left_out(field));
        fields.map(member_of).collect::<Result<_>>().map(Some)
    }

    fn may_match(&self, split: &FileSplit) -> Result<bool> {
        self.reader(split)?.may_match(split)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let reader = self.reader(split)?.open(split)?;
        let deleted = self.deletes.rows_of(split, table_file(split))?;
        Ok(match deleted.is_empty() {
            true => reader,
            false => Box::new(LiveRows { reader, deleted }),
        })
    }
}

struct LiveRows {
    reader: Box<dyn RecordReader>,
    deleted: RoaringTreemap,
}

impl RecordReader for LiveRows {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let is_deleted = |error: &Error| matches!(error.place(), Some((_, Position::Row(row))) if self.deleted.contains(*row));
        loop {
            match self.reader.read(batch) {
                Ok(true) => {}
                // A value in a deleted row need not fit its column.
                Err(error) if error.is_skippable() && is_deleted(&error) => continue,
                end => return end,
            }
            let is_live = |row: &usize| !self.deleted.contains(record::key(batch, *row));
            let live = Vec::from_iter((0..batch.len).filter(is_live));
            if !live.is_empty() {
                batch.retain(&live);
                return Ok(true);
            }
        }
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        self.reader.position(batch, index)
    }

    fn progress(&self) -> u64 {
        self.reader.progress()
    }

    fn warnings(&self) -> ReaderWarnings {
        self.reader.warnings()
    }
}
