//! The files that an output's folder has now.

use mrhost_core::error::{Error, Result};
use mrhost_store::{Entry, EntryKind, Location};

use crate::input::table::{LogsAbove, TableFormat};
use crate::input::{filter, list};

/// No table has this many levels of folders, so only a loop of links reaches it.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Listing {
    /// These are the files of the main output, by their paths within it.
    pub parts: Vec<String>,
    /// These hidden files and folders lie directly in the output.
    pub hidden: Vec<String>,
}

impl Listing {
    pub(super) fn of(output: &Location) -> Result<Self> {
        let mut this = Self::default();
        this.add(output, &Entry::folder(output.path.clone(), None), "")?;
        this.parts.sort_unstable();
        Ok(this)
    }

    fn add(&mut self, output: &Location, folder: &Entry, inner: &str) -> Result<()> {
        for entry in &*list::entries(&*output.store, folder, "")? {
            let own = entry.path.file_name().unwrap_or_default();
            let name = format!("{inner}{}", own.to_string_lossy());
            match &entry.kind {
                _ if filter::is_hidden(own, entry.is_folder()) => {
                    self.hidden.extend(inner.is_empty().then_some(name))
                }
                EntryKind::Unreadable(error) => return Err(error.clone()),
                _ if own.to_str().is_none() || name.matches('/').count() > MAX_DEPTH => {
                    return Err(not_a_table(output, &format!("it holds {name}")));
                }
                EntryKind::Folder { .. } => self.add(output, entry, &format!("{name}/"))?,
                EntryKind::File(_) => self.parts.extend(is_part(&name).then_some(name)),
            }
        }
        Ok(())
    }
}

/// Whether the file belongs to the main output, and not to a named one or to mrhost itself.
pub(super) fn is_part(name: &str) -> bool {
    match name.split_once('/') {
        Some((folder, _)) => !filter::is_hidden(folder.as_ref(), true),
        None => name.starts_with("part-") || !mrhost_store::is_output_name(name),
    }
}

pub(super) fn not_a_table(output: &Location, why: &str) -> Error {
    let output = output.path.display();
    Error::usage(format!("cannot write to {output}: {why}")).with_help("choose another --output")
}

/// Refuses an output inside a table whose log would not name its files.
pub(super) fn check_tables_above(output: &Location) -> Result<()> {
    let mut logs = LogsAbove::default();
    logs.add(&output.store.absolute(&output.path)?);
    match logs.tables(&*output.store)?.first() {
        Some((table, format)) => {
            let error = not_a_table(
                output,
                &format!(
                    "it is inside {}, whose log names all its files",
                    table.display()
                ),
            );
            Err(match format {
                TableFormat::Delta => error.with_help(
                    "give that table as --output, with --append or --overwrite-partitions",
                ),
                _ => error,
            })
        }
        None => Ok(()),
    }
}
