//! The folders of Hive's transactional tables.
//!
//! Each write makes a `delta_N_N`. Compaction copies the rows of several into a wider delta or a
//! `base_N`, and removes them only later. Only the metastore knows whether it has finished, so
//! neither side can be chosen here.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mrhost_core::error::{Error, Result};

/// Hive pads the number of a write to this many digits.
const PADDED_DIGITS: usize = 7;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Base,
    Delta,
    DeleteDelta,
}

/// Folders sort so that each comes before those that it replaces.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Folder<'a> {
    first_write: u64,
    last_write: Reverse<u64>,
    role: Role,
    /// One write may have a folder for each of its statements.
    statement: Option<u64>,
    is_padded: bool,
    path: &'a Path,
}

impl<'a> Folder<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let roles = [
            ("base_", Role::Base),
            ("delta_", Role::Delta),
            ("delete_delta_", Role::DeleteDelta),
        ];
        let (role, rest) = (roles.into_iter())
            .find_map(|(start, role)| Some((role, name.strip_prefix(start)?)))?;
        // A compaction adds the number of its own transaction.
        let writes = rest.split_once("_v").map_or(rest, |(writes, _)| writes);
        let numbers = writes.split('_').map(|digits| digits.parse().ok());
        let (first_write, last_write, statement) =
            match (role, &numbers.collect::<Option<Vec<u64>>>()?[..]) {
                (Role::Base, &[last]) => (0, last, None),
                (Role::Base, _) => return None,
                (_, &[first, last]) => (first, last, None),
                (_, &[first, last, statement]) => (first, last, Some(statement)),
                _ => return None,
            };
        (first_write <= last_write).then_some(Self {
            first_write,
            last_write: Reverse(last_write),
            role,
            statement,
            is_padded: writes.split('_').next()?.len() == PADDED_DIGITS,
            path,
        })
    }

    /// `later` must sort after this folder.
    fn replaces(&self, later: &Self) -> bool {
        let is_same_write =
            (self.first_write, self.last_write) == (later.first_write, later.last_write);
        let is_other_statement =
            is_same_write && self.statement.is_some() && self.statement != later.statement;
        later.last_write.0 <= self.last_write.0 && !is_other_statement
    }
}

/// Refuses `files` if Hive has replaced or deleted rows that they hold.
pub(crate) fn check<'a>(files: impl Iterator<Item = &'a Path> + Clone) -> Result<()> {
    let mut tables = BTreeMap::<_, BTreeSet<_>>::new();
    let above = files.clone().flat_map(|file| file.ancestors().skip(1));
    for folder in above.filter_map(Folder::of) {
        tables
            .entry(folder.path.parent())
            .or_default()
            .insert(folder);
    }
    // People also give folders names such as `base_2024`.
    let is_hives = |folder: &Folder<'_>| folder.is_padded || folder.role != Role::Base;
    tables.retain(|_, folders| folders.iter().any(is_hives));
    for folders in tables.values() {
        if let Some(deletes) = folders
            .iter()
            .find(|folder| folder.role == Role::DeleteDelta)
        {
            return Err(Error::data(format!(
                "{} deletes rows of a transactional Hive table",
                deletes.path.display()
            ))
            .with_help(
                "have Hive compact the table, or export it to plain files; \
                 or read all its files as they are, with --raw-table-files",
            ));
        }
        let mut neighbours = folders.iter().zip(folders.iter().skip(1));
        if let Some((new, old)) = neighbours.find(|(folder, later)| folder.replaces(later)) {
            return Err(replaced(old.path, new.path));
        }
    }
    // A base also holds the files that the table had before it became transactional.
    for file in files {
        let first = tables.get(&file.parent()).and_then(BTreeSet::first);
        if let Some(base) = first.filter(|folder| folder.role == Role::Base) {
            return Err(replaced(file, base.path));
        }
    }
    Ok(())
}

fn replaced(old: &Path, new: &Path) -> Error {
    let (old, new) = (old.display(), new.display());
    Error::data(format!(
        "{old} has been replaced by {new}, in a transactional Hive table"
    ))
    .with_help(
        "if Hive has finished writing the latter, leave the former out with --exclude; \
         or read all the files as they are, with --raw-table-files",
    )
}
