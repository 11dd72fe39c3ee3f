//! What Delta and Iceberg tables share: a snapshot is a schema and a list of Parquet files, each
//! with its partition's values and its deleted rows.

mod deletes;
mod folder;
mod reader;
mod schema;
mod snapshot;
mod value;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use deletes::decode_vector;
pub(crate) use deletes::{Delete, FILE_PATH_ID};
pub use folder::TableFolder;
pub(crate) use folder::{FolderSpec, for_each_batch, shown};
use mrhost_core::error::{Error, Result};
use mrhost_store::{Entry, Store, StoredFile};
pub(crate) use reader::FORMAT;
pub(crate) use schema::field_at;
pub use schema::{TableField, TableType};
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::{Logged, Start};
pub(crate) use value::{Value, float_bounds};

use super::{Request, Source};
use crate::filter::Predicate;
use crate::format::parquet;
use crate::input::table::TableFormat;
use crate::input::{EmptyTable, InputOptions, InputSplit};

/// One snapshot of a table.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    /// This names the snapshot, as in "version 3".
    pub(crate) version: String,
    pub(crate) fields: Vec<TableField>,
    /// There is an entry for each of the table's files in [`Source::files`], in their order.
    pub(crate) entries: Vec<FileEntry>,
}

/// What a table's log says of one data file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    /// Every row has these values, in the columns that the file lacks.
    pub constants: Vec<(String, Value)>,
    pub deletes: Vec<Delete>,
    /// The count includes the deleted rows.
    pub rows: Option<u64>,
}

/// A data file's table, and its index among that table's entries.
#[derive(Clone)]
pub(crate) struct TableFile(Arc<Table>, usize);

impl TableFile {
    /// Takes the only file of `table`.
    pub(crate) fn only(table: Table) -> Self {
        Self(Arc::new(table), 0)
    }

    pub(crate) fn fields(&self) -> &[TableField] {
        &self.0.fields
    }

    fn entry(&self) -> &FileEntry {
        &self.0.entries[self.1]
    }

    /// Returns a table of this file alone, for another machine. It has no version, so a file that
    /// later snapshots leave as it is stays the same to `--incremental`.
    pub(crate) fn alone(&self, store: &dyn Store) -> Result<Table> {
        let mut entry = self.entry().clone();
        for file in entry.deletes.iter_mut().filter_map(Delete::file_mut) {
            file.path = store.absolute(&file.path)?;
        }
        Ok(Table {
            version: String::new(),
            fields: self.fields().into(),
            entries: vec![entry],
        })
    }
}

/// Returns whether `options` ask for a table's rows, rather than for its files in another format.
pub(super) fn is_wanted(options: &InputOptions) -> bool {
    !options.raw_table_files && (!options.is_format_named || *options.format == parquet::FORMAT)
}

/// Opens the table whose folder the user has named.
pub(super) fn open(request: &Request<'_>, format: TableFormat, root: &Entry) -> Result<Source> {
    let location = request.stores.locate(&root.path)?;
    let folder = TableFolder::new(format, location, request.options).with_listing(root);
    if !is_wanted(request.options) || request.custom_format.is_some() {
        let message = format!("{folder} holds rows in Parquet, and no other format can read it");
        return Err(Error::usage(message).with_help(
            "leave --input-format out; or read all its files as they are, with --raw-table-files",
        ));
    }
    let start = match format {
        TableFormat::Delta => Start::DeltaLog,
        _ => Start::IcebergFolder,
    };
    start.open(folder, request.jail)
}

/// Returns the test of `--where` for a table's files, if there is one.
pub(super) fn predicate(
    fields: &[TableField],
    options: &InputOptions,
) -> Result<Option<Predicate>> {
    let columns = Vec::from_iter(fields.iter().filter_map(|field| field.member().ok()));
    let filter = options.filter.as_ref();
    filter
        .map(|filter| filter.for_table(&columns, options))
        .transpose()
}

impl Source {
    /// Returns all that decides the source's records, beside the bytes of its files.
    pub fn version(&self) -> Vec<&Table> {
        self.tables.iter().map(|table| &**table).collect()
    }

    /// Returns the tables that have no file, or none that `--where` may keep.
    pub(super) fn empty_tables(&self) -> Vec<EmptyTable> {
        (self.roots.iter().zip(&self.tables))
            .filter(|(_, table)| table.entries.is_empty())
            .map(|((path, _), table)| EmptyTable {
                path: path.clone(),
                columns: Vec::from_iter(
                    table.fields.iter().filter_map(|field| field.member().ok()),
                ),
            })
            .collect()
    }

    fn table_files(&self) -> impl Iterator<Item = (&StoredFile, TableFile)> {
        let entries = self.tables.iter().flat_map(|table| {
            (0..table.entries.len()).map(|index| TableFile(Arc::clone(table), index))
        });
        self.files.iter().zip(entries)
    }

    /// Returns the files that hold the first `limit` rows, as far as the log can tell.
    pub(super) fn files_within(&self, limit: Option<u64>) -> &[StoredFile] {
        let mut rows = 0u64;
        let is_enough = |(_, file): (_, TableFile)| {
            let entry = file.entry();
            let certain = entry.rows.filter(|_| entry.deletes.is_empty());
            rows = rows.saturating_add(certain.unwrap_or(0));
            limit.is_some_and(|limit| rows >= limit)
        };
        let last = self.table_files().position(is_enough);
        last.map_or(&self.files, |last| &self.files[..=last])
    }

    /// Tells each split of a table's file what the log says of that file.
    pub(super) fn attach_tables(&self, splits: &mut [InputSplit]) {
        let files = self.table_files().map(|(file, entry)| (file.path(), entry));
        let files: HashMap<&Path, _> = files.collect();
        for split in splits.iter_mut().flat_map(InputSplit::files_mut) {
            if let Some(file) = files.get(&*split.path) {
                *split = split.in_table(file.clone());
            }
        }
    }
}
