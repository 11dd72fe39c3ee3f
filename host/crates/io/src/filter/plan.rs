//! Fits a filter to the input: which columns are read for it, and which splits need no task.

use std::path::Path;
use std::sync::Arc;

use mrhost_batch::{Batch, Column, DataType, StructField};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads;

use super::reader::{Filtered, Rows};
use super::{Filter, FolderFilter, bind};
use crate::format::{self, Descriptor, auto, csv};
use crate::input::row::RowSpec;
use crate::input::window::Reading;
use crate::input::{CombineFileSplit, FileFormat, FileSplit, InputSplit};

impl Filter {
    /// Returns the columns that only the filter reads. The job reads `shown`, and `own` finds all
    /// that the input has, with the types of those that it is given.
    pub(crate) fn hidden_columns(
        &self,
        shown: &[StructField],
        own: impl FnOnce(&[&str]) -> Result<Option<Vec<StructField>>>,
    ) -> Result<Vec<StructField>> {
        let mut names = self.columns();
        names.retain(|name| bind::find(name, shown).is_none());
        let own = match names.is_empty() {
            true => None,
            false => own(&names)?,
        };
        let mut hidden = Vec::<StructField>::new();
        for name in names {
            let (name, kind) = match &own {
                Some(own) => {
                    let index = bind::find(name, own);
                    let index = index.ok_or_else(|| bind::no_such_column(&[], name, own))?;
                    (own[index].name.clone(), own[index].kind.clone().optional())
                }
                // An input without a header or a row names no columns.
                None => (name.into(), DataType::Text.optional()),
            };
            if hidden.iter().all(|known| known.name != name) {
                hidden.push(StructField { name, kind });
            }
        }
        Ok(hidden)
    }

    /// Builds the reader of the rows that are kept. `spec` has the job's columns, and `reader`
    /// builds the format's own.
    pub(crate) fn reader(
        &self,
        spec: RowSpec,
        hidden: &[StructField],
        (format, reading): (&Descriptor, Reading),
        reader: impl FnOnce(RowSpec) -> Result<Arc<dyn FileFormat>>,
    ) -> Result<Filtered> {
        let columns = [spec.members().unwrap_or_default(), hidden].concat();
        let predicate = Arc::new(self.bind(&columns)?);
        let (mut spec, rows) = match spec.members() {
            Some(shown) => (
                spec.with_members(columns),
                Rows::Typed(DataType::Tuple(shown.into())),
            ),
            None => {
                let rows = Rows::Json {
                    spec: spec.with_members(columns).into(),
                    has_only_strings: *format == csv::FORMAT,
                    reading,
                };
                (spec, rows)
            }
        };
        spec.predicate = Some(predicate.clone());
        Ok(Filtered {
            format: reader(spec)?,
            predicate,
            rows,
        })
    }
}

/// Makes the error for an input whose records are not rows. `file` is its first.
pub(crate) fn needs_rows(file: Option<&Path>) -> Error {
    let help = match file.and_then(format::for_path).filter(|own| own.has_rows()) {
        Some(own) => format!(
            "annotate the mapper's value, as in row: Row; or give --input-format {}, and it gets \
             each row as JSON text",
            own.name
        ),
        None => format!(
            "give --input-format {}; or test the records in the mapper",
            format::names(
                |own| own.reader.is_some() && own.has_rows() && *own != auto::FORMAT,
                " or "
            )
        ),
    };
    Error::usage("--where needs rows, and this input is not read as rows")
        .about("where")
        .with_help(help)
}

/// Makes the error for a column of CSV without a header that is not among the job's.
pub(crate) fn needs_position(name: &str) -> Error {
    let name = bind::show(&[name.into()]);
    Error::usage(format!(
        "with --csv-no-header, --where needs {name} among the job's columns"
    ))
    .about("where")
    .with_help("name the file's columns in order in --input-schema, or give --input-schema infer")
}

/// Refuses a file whose own column differs from the folder of that name, because the other folders
/// were judged by their names. `spec` has all the columns that are read.
pub(crate) fn check_folders(
    filter: &FolderFilter<'_>,
    file: &FileSplit,
    spec: &RowSpec,
    reader: impl FnOnce(RowSpec) -> Result<Arc<dyn FileFormat>>,
) -> Result<()> {
    let members = spec.members().unwrap_or_default();
    let mut batch = Batch::default();
    // The task that reads the file will report any fault in it.
    let read = reader(spec.clone()).and_then(|format| format.open(file)?.read(&mut batch));
    let (Ok(true), [Column::Tuple(row)]) = (read, &batch.values[..]) else {
        return Ok(());
    };
    for (member, own) in members.iter().zip(&row.fields) {
        let alone = spec.with_members(vec![member.clone()]);
        let agrees = || match alone.folder_values(&file.path).as_deref() {
            Ok([Some(folder)]) => (0..batch.len).all(|row| own.get(row) == folder.get(0)),
            other => other.is_ok(),
        };
        if filter.tests(&member.name) && !agrees() {
            let (path, name) = (file.path.display(), &member.name);
            let message = format!(
                "--where cannot choose folders by their names: {path} has its own column {name}, \
                 which differs from its folder"
            );
            let help = "--raw-table-files reads every folder, and tests the files' own values";
            return Err(Error::data(message).with_help(help));
        }
    }
    Ok(())
}

/// Drops the ranges whose statistics rule them out. One stays, so that the job still has a task.
pub(crate) fn drop_splits(
    splits: Vec<InputSplit>,
    format: &dyn FileFormat,
) -> Result<Vec<InputSplit>> {
    let Some(first) = splits.first().and_then(|split| split.files().first()) else {
        return Ok(splits);
    };
    let at_once = first.file()?.location.store.parallel_requests();
    let of_files: Vec<_> =
        (splits.chunk_by(|a, b| a.files()[0].path == b.files()[0].path)).collect();
    let narrow = |split: &InputSplit| {
        let mut files = Vec::new();
        for file in split.files() {
            // A member may have to be unpacked for its statistics.
            if file.member().is_some() || format.may_match(file)? {
                files.push(file.clone());
            }
        }
        Ok(match files.len() {
            0 => None,
            count if count == split.files().len() => Some(split.clone()),
            _ => Some(InputSplit::Combine(CombineFileSplit::new(files))),
        })
    };
    let mut kept = Vec::new();
    let of_file = |splits: &&[InputSplit]| splits.iter().map(narrow).collect::<Result<Vec<_>>>();
    threads::for_each_in_order(&of_files, at_once, of_file, |_, narrowed| {
        kept.extend(narrowed.into_iter().flatten());
        Ok(())
    })?;
    if kept.is_empty() {
        kept.push(InputSplit::File(first.clone()));
    }
    Ok(kept)
}
