//! Decides which delete files apply to a data file.

use std::collections::HashMap;
use std::path::PathBuf;

use mrhost_core::error::Result;

use crate::source::table::{Delete, TableField, TableFolder, Value};

/// A partition is known by the ID of its partitioning, and by its values.
pub(super) type Partition = (i64, Vec<Value>);

pub(super) struct DeleteEntry {
    pub path: PathBuf,
    pub sequence_number: i64,
    pub kind: DeleteKind,
}

pub(super) enum DeleteKind {
    Vector {
        offset: u64,
        rows: u64,
    },
    /// The paths of the data files lie within these bounds.
    Positions {
        least: Option<Vec<u8>>,
        greatest: Option<Vec<u8>>,
    },
    Equality(Vec<TableField>),
}

/// The data files that a delete file may apply to.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Table,
    Partition(Partition),
    /// The path is as the log spells it.
    File(String),
}

#[derive(Default)]
pub(super) struct DeleteIndex(HashMap<Scope, Vec<DeleteEntry>>);

impl DeleteIndex {
    pub(super) fn add(&mut self, scope: Scope, entry: DeleteEntry) {
        self.0.entry(scope).or_default().push(entry);
    }

    /// Returns the deletes of the data file that the log calls `logged_path`.
    pub(super) fn of(
        &self,
        folder: &TableFolder<'_>,
        logged_path: &str,
        partition: Partition,
        sequence_number: i64,
    ) -> Result<Vec<Delete>> {
        let scopes = [
            Scope::File(logged_path.into()),
            Scope::Partition(partition),
            Scope::Table,
        ];
        let path = logged_path.as_bytes();
        // A commit can delete its own rows by position, but not by value.
        let applies = |entry: &&DeleteEntry| match &entry.kind {
            DeleteKind::Equality(_) => sequence_number < entry.sequence_number,
            DeleteKind::Vector { .. } => sequence_number <= entry.sequence_number,
            DeleteKind::Positions { least, greatest } => {
                sequence_number <= entry.sequence_number
                    && least.as_deref().is_none_or(|least| least <= path)
                    && greatest
                        .as_deref()
                        .is_none_or(|greatest| path <= greatest || path.starts_with(greatest))
            }
        };
        let entries = scopes
            .iter()
            .filter_map(|scope| self.0.get(scope))
            .flatten();
        let mut entries = Vec::from_iter(entries.filter(applies));
        // A deletion vector holds all the earlier position deletes of its file.
        if entries
            .iter()
            .any(|entry| matches!(entry.kind, DeleteKind::Vector { .. }))
        {
            entries.retain(|entry| !matches!(entry.kind, DeleteKind::Positions { .. }));
        }
        let delete = |entry: &DeleteEntry| {
            let file = folder.companion(&entry.path)?.into();
            Ok(match &entry.kind {
                &DeleteKind::Vector { offset, rows } => Delete::Vector { file, offset, rows },
                DeleteKind::Positions { .. } => Delete::Positions {
                    file,
                    logged_path: logged_path.into(),
                },
                DeleteKind::Equality(keys) => Delete::Equality {
                    file,
                    keys: keys.clone(),
                },
            })
        };
        entries.into_iter().map(delete).collect()
    }
}
