//! Writing to a table that may exist: `--append`, `--overwrite-partitions`, and Delta tables.
//!
//! The table is read once, before the job's inputs are listed. The tasks then write its format and
//! types, to files whose names no other job has. The commit reads the table again, and fails if
//! another job's change could otherwise be lost.

pub(crate) mod delta;
mod folder;
mod partition;
mod plain;
mod receipt;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mrhost_batch::{Schema, StructField};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Code, Error, ErrorKind, Result};
use mrhost_store::{Location, OutputTarget, Stores, WriteMode};

use super::fit::TableColumns;
use super::inference::Header;
use super::layout::Layout;
use super::options::OutputOptions;
use super::staging::Staging;
use crate::codec::Codec;
use crate::format::Descriptor;
use delta::DeltaTable;
use folder::Listing;
use plain::PlainTable;
use receipt::Receipts;

/// What a job does to the rows that are in its output already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Create,
    Append,
    Overwrite,
    OverwritePartitions,
}

/// What a table's new files must have in common with its old ones.
#[derive(Clone, PartialEq)]
struct Shape {
    format: &'static Descriptor,
    /// This codec compresses each file as a whole.
    codec: Option<Codec>,
    partition_by: Vec<String>,
    /// This is `None` if the format states no columns.
    columns: Option<TableColumns>,
}

enum Table {
    Plain(PlainTable),
    Delta(Box<DeltaTable>),
}

/// One job's change to a table.
pub struct Update {
    location: Location,
    mode: Mode,
    table: Table,
    /// This is `None` if the table is new, or if the job's main output goes elsewhere.
    shape: Option<Shape>,
    /// These are set once the job is [identified](Self::identify).
    receipts: OnceLock<Receipts>,
    cancel: Cancel,
}

/// What the committer knows when the tasks have ended.
pub(super) struct Written<'a> {
    pub options: &'a OutputOptions,
    pub staging: &'a Staging,
    /// These types hold all the records of the main output, if it has any.
    pub types: Option<&'a Schema>,
    pub inputs: &'a [PathBuf],
}

/// What a commit has done to the rows that were there.
#[derive(Clone, Default)]
pub struct Changes {
    /// This many partitions lost their old rows.
    pub removed_partitions: u64,
    pub warning: Option<String>,
}

impl Update {
    /// Reads the output, and changes nothing. It returns `None` if the job only writes a whole folder.
    pub fn plan(
        options: &OutputOptions,
        stores: &Stores,
        cancel: &Cancel,
    ) -> Result<Option<Arc<Self>>> {
        let mode = match options {
            OutputOptions { append: true, .. } => Mode::Append,
            OutputOptions {
                overwrite_partitions: true,
                ..
            } => Mode::OverwritePartitions,
            OutputOptions {
                overwrite: true, ..
            } => Mode::Overwrite,
            _ => Mode::Create,
        };
        let Some(path) = &options.folder else {
            return Ok(None);
        };
        let location = stores.locate(path)?;
        let (wants_delta, adds) = (*options.format() == delta::FORMAT, options.adds());
        if wants_delta || adds || path.ancestors().any(partition::is_folder) {
            folder::check_tables_above(&location)?;
        }
        let is_delta = wants_delta || (mode != Mode::Create && delta::has_log(&location));
        if !is_delta && !adds {
            return Ok(None);
        }
        location.store.check_output(&OutputTarget {
            path,
            mode: if is_delta {
                WriteMode::Share
            } else {
                WriteMode::Amend
            },
            inputs: &[],
        })?;
        let (table, shape) = if is_delta {
            let table = DeltaTable::read(&location, mode)?;
            let shape = table.shape(&location)?;
            (Table::Delta(table.into()), shape)
        } else {
            let table = PlainTable::read(&location)?;
            let shape = table.shape(&location, options)?;
            (Table::Plain(table), shape)
        };
        Ok(Some(Arc::new(Self {
            location,
            mode,
            table,
            shape,
            receipts: OnceLock::new(),
            cancel: cancel.clone(),
        })))
    }

    /// Gives `options` what the flags leave open of the table's format, partitions and columns, and
    /// refuses flags that differ from them.
    pub fn adopt(self: &Arc<Self>, options: &mut OutputOptions) -> Result<()> {
        let path = self.location.path.display();
        options.update = Some(Arc::clone(self));
        options.table_columns = None;
        if let Some(shape) = &self.shape {
            self.adopt_shape(shape, options)
                .map_err(|error| error.within(format!("cannot write to {path}")))?;
        }
        if matches!(self.table, Table::Delta(_)) && *options.format() != delta::FORMAT {
            return Err(folder::not_a_table(
                &self.location,
                "it holds the start of a Delta table's log",
            ));
        }
        if self.mode == Mode::OverwritePartitions && options.partition_by.is_empty() {
            let message = format!(
                "--overwrite-partitions is for a table with partitions, and {path} has none"
            );
            return Err(Error::usage(message)
                .about("overwrite-partitions")
                .with_help(match self.shape {
                    Some(_) => "--append adds to it, and --overwrite replaces all of it",
                    None => "--partition-output-by names the columns of a new table's partitions",
                }));
        }
        options.check()
    }

    fn adopt_shape(&self, shape: &Shape, options: &mut OutputOptions) -> Result<()> {
        let (own, name) = (options.format(), shape.format.name);
        if own != shape.format && (options.format.is_some() || options.db_kind.is_some()) {
            return Err(
                Error::usage(format!("its format is {name}, not {}", own.name))
                    .about("output-format")
                    .with_help(format!(
                        "give --output-format {name}, or choose another --output"
                    )),
            );
        }
        options.format = Some(shape.format);
        if !options.is_codec_given {
            options.codec = options.codec.or(shape.codec);
        }
        let declared = Arc::clone(&options.layout.declared);
        let checked = shape.check(&declared, &options.partition_by);
        // Only a Delta table is overwritten here, and it keeps the old columns in its history.
        if checked.is_err() && self.mode == Mode::Overwrite {
            return Ok(());
        }
        options.partition_by.clone_from(&shape.partition_by);
        options.table_columns.clone_from(&shape.columns);
        checked
    }

    pub(super) fn write_mode(&self) -> WriteMode {
        match self.table {
            Table::Plain(_) => WriteMode::Amend,
            Table::Delta(_) => WriteMode::Share,
        }
    }

    /// Whether running the job twice would add its rows twice.
    pub fn appends(&self) -> bool {
        self.mode == Mode::Append
    }

    /// Takes a digest of the job's code, settings and input, by which it knows its earlier runs.
    pub fn identify(&self, digest: &str) {
        let _ = self
            .receipts
            .set(Receipts::new(&self.location, digest, &self.cancel));
    }

    /// Notes that the caller is about to learn of the commit. It must be the job's last step.
    pub fn acknowledge(&self) -> Result<()> {
        self.receipts.get().map_or(Ok(()), Receipts::remove)
    }

    pub(super) fn commit(&self, written: &Written<'_>) -> Result<Changes> {
        match &self.table {
            Table::Plain(table) => table.commit(self, written),
            Table::Delta(table) => table.commit(self, written),
        }
    }

    /// Returns what to report if a run of this job has added its rows, but has not ended.
    fn earlier_run<'a>(&self, files: impl Iterator<Item = &'a str>) -> Result<Option<Changes>> {
        let Some(receipts) = self.receipts.get() else {
            return Ok(None);
        };
        let path = self.location.path.display();
        let tags = files.filter_map(mrhost_store::tag_of).collect();
        Ok(receipts.shows_commit(&tags)?.then(|| Changes {
            removed_partitions: 0,
            warning: Some(format!("an earlier run of this job was stopped after it had added its rows to {path}, so they are not added again")),
        }))
    }

    fn conflict(&self, what: &str) -> Error {
        let path = self.location.path.display();
        Error::new(
            ErrorKind::Io,
            format!("another job has {what} {path} since this one began"),
        )
        .with_help("this job has changed nothing; run it again")
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Update(..)")
    }
}

impl Shape {
    fn check(&self, declared: &[StructField], partition_by: &[String]) -> Result<()> {
        if !partition_by.is_empty() && partition_by != self.partition_by {
            let message = match &self.partition_by[..] {
                [] => "it has no partitions".into(),
                own => format!(
                    "it is partitioned by {}, not by {}",
                    own.join(","),
                    partition_by.join(",")
                ),
            };
            return Err(Error::usage(message)
                .about("partition-output-by")
                .with_help("leave --partition-output-by out, or choose another --output"));
        }
        match &self.columns {
            Some(columns) if !declared.is_empty() => (columns.check(declared, &self.partition_by))
                .map_err(|error| error.about("output-schema")),
            _ => Ok(()),
        }
    }
}

impl Written<'_> {
    /// Returns the job's own columns, which are none if it has neither a schema nor a record.
    fn columns(&self) -> Result<Vec<StructField>> {
        let layout: &Layout = &self.options.layout;
        match self.types.filter(|_| !layout.is_declared()) {
            Some(types) => Header::Types.columns(layout, &layout.without_keys_if_rows(types)),
            None => Ok(layout.declared.to_vec()),
        }
    }

    /// Returns the files of the main output, each with its length.
    fn parts(&self) -> BTreeMap<String, u64> {
        let mut files = self.staging.committed();
        files.retain(|name, _| folder::is_part(name));
        files
    }

    fn tag(&self) -> &str {
        self.staging.workspace.tag.as_deref().unwrap_or_default()
    }
}

impl Changes {
    /// Describes an overwrite that removed `old` partitions, of which the job did not write `lost`.
    fn of_overwrite(output: &Path, old: usize, lost: usize) -> Self {
        let (output, noun) = (
            output.display(),
            if old == 1 { "partition" } else { "partitions" },
        );
        Self {
            removed_partitions: old as u64,
            warning: (lost > 0).then(|| {
                format!("--overwrite removed {old} {noun} of {output}, and the job has not written {lost} of them again; --overwrite-partitions keeps those")
            }),
        }
    }

    /// Tells what replacing the whole folder of `staging` is about to do.
    pub(super) fn of_replacing(staging: &Staging) -> Result<Self> {
        let (output, written) = (staging.output(), staging.committed());
        let listing = Listing::of(&output)?;
        let old = partition::folders(&listing.parts);
        let new: BTreeSet<_> = partition::folders(written.keys());
        Ok(Self::of_overwrite(
            &output.path,
            old.len(),
            old.difference(&new).count(),
        ))
    }
}

/// Gives the error for an existing output the remedy that suits what is there.
pub(super) fn advise(error: Error, output: &Location) -> Error {
    if error.code() != Some(Code::OutputExists) {
        return error;
    }
    let entries = output.store.list(&output.path, "").unwrap_or_default();
    let is_partitioned = entries
        .iter()
        .any(|entry| entry.is_folder() && partition::is_folder(&entry.path));
    let is_delta = delta::has_log(output);
    let overwrite = OutputTarget {
        path: &output.path,
        mode: WriteMode::Overwrite,
        inputs: &[],
    };
    match is_partitioned || is_delta {
        true => error.with_help(remedies(
            is_partitioned,
            is_delta || output.store.check_output(&overwrite).is_ok(),
        )),
        false
            if entries
                .iter()
                .any(|entry| entry.path.ends_with(mrhost_store::SUCCESS)) =>
        {
            let help = format!("{}; --append adds to it", error.help().unwrap_or_default());
            error.with_help(help)
        }
        false => error,
    }
}

fn remedies(is_partitioned: bool, may_overwrite: bool) -> String {
    let (adding, all) = match is_partitioned {
        true => (
            "--append adds to it, and --overwrite-partitions replaces the partitions that the job writes",
            "removes all its partitions",
        ),
        false => ("--append adds to it", "replaces all its rows"),
    };
    match may_overwrite {
        true => format!("{adding}; --overwrite {all}"),
        false => adding.into(),
    }
}
