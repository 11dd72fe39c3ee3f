//! `--output-format delta`: Parquet files, which count once a commit in the table's log names them.
//!
//! Writers take no lock. Each puts its files in the table, and then creates the log's next file.
//! Whoever finds that name taken reads the log again, and tries the next number unless the other
//! commit conflicts with its own.

mod actions;
mod features;
mod schema;
mod stats;

use std::collections::BTreeSet;

use mrhost_batch::StructField;
use mrhost_core::error::{Code, Error, Result};
use mrhost_store::Location;

use super::folder::{Listing, not_a_table};
use super::partition::{self, Key};
use super::{Changes, Mode, Shape, Update, Written, remedies};
use crate::format::{Descriptor, Records, parquet};
use crate::input::InputOptions;
use crate::input::table::TableFormat;
use crate::output::fit::TableColumns;
use crate::source::delta::action::{Add, Metadata};
use crate::source::delta::{self, Snapshot, commit_path};
use crate::source::table::TableFolder;
use actions::Commit;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "delta",
    records: Records::Rows,
    writer: Some(parquet::new_writer),
    ..Descriptor::BASE
};

/// A job gives up after this many other commits have come just before its own.
const MAX_ATTEMPTS: usize = 200;

pub(super) fn has_log(table: &Location) -> bool {
    let log = table.with_path(TableFormat::Delta.log(&table.path));
    matches!(log.find(), Ok(Some(_)))
}

/// A Delta table at one version. It has no snapshot if it is yet to be created.
pub(super) struct DeltaTable(Option<Snapshot>);

impl DeltaTable {
    /// Reads the newest version, and refuses a table that `mode` must not be used on.
    pub(super) fn read(table: &Location, mode: Mode) -> Result<Self> {
        let options = InputOptions::default();
        let Some(snapshot) = Snapshot::read(&TableFolder::of_delta(table.clone(), &options), None)?
        else {
            return check_is_vacant(table).map(|()| Self(None));
        };
        if mode == Mode::Create {
            let is_partitioned = !snapshot.metadata.partition_columns.is_empty();
            return Err(Error::usage(format!(
                "the output {} already exists",
                table.path.display()
            ))
            .with_code(Code::OutputExists)
            .with_help(remedies(is_partitioned, true)));
        }
        features::check(&snapshot, mode, &table.path)?;
        Ok(Self(Some(snapshot)))
    }

    pub(super) fn shape(&self, table: &Location) -> Result<Option<Shape>> {
        self.0
            .as_ref()
            .map(|snapshot| shape(snapshot, table))
            .transpose()
    }

    fn is_defined_as(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|table| {
            table
                .0
                .as_ref()
                .map(|snapshot| (&snapshot.metadata, &snapshot.protocol))
        });
        own == other
    }

    fn files(&self) -> &[Add] {
        self.0.as_ref().map_or(&[], |snapshot| &snapshot.files)
    }

    pub(super) fn commit(&self, update: &Update, written: &Written<'_>) -> Result<Changes> {
        let table = &update.location;
        let redefined = match (&self.0, &written.options.table_columns) {
            (Some(_), Some(_)) => None,
            _ if written.columns()?.is_empty() => return Err(no_columns(table)),
            (old, _) => Some(actions::definition(written, old.as_ref())?),
        };
        let own = redefined
            .as_ref()
            .or(self.0.as_ref())
            .expect("a new table is defined");
        let mut transaction = Transaction {
            update,
            written,
            planned: self,
            shape: shape(own, table)?,
            own,
            revealed: Vec::new(),
        };
        let committed = transaction.run();
        // Files that no commit names are no part of the table, so a failure here does no harm.
        let _ = table.remove(&transaction.revealed);
        committed
    }
}

fn no_columns(table: &Location) -> Error {
    let message = format!(
        "the job wrote no record, so the columns of {} are unknown",
        table.path.display()
    );
    Error::data(message).with_help("declare them with --output-schema")
}

/// A new table may hold only what killed or running jobs have put there for their commits.
fn check_is_vacant(table: &Location) -> Result<()> {
    let Listing { parts, hidden } = Listing::of(table)?;
    let is_mark = |name: &&String| {
        [mrhost_store::SUCCESS, "_LOCK"].contains(&name.as_str())
            || mrhost_store::is_journal(name.as_ref())
    };
    let is_foreign = |name: &&String| mrhost_store::tag_of(name).is_none();
    match (parts.iter().find(is_foreign)).or(hidden.iter().find(is_mark)) {
        Some(name) => Err(not_a_table(
            table,
            &format!("it is not a Delta table, and holds {name}"),
        )),
        None => Ok(()),
    }
}

fn shape(snapshot: &Snapshot, table: &Location) -> Result<Shape> {
    let refuse = |why: &str| not_a_table(table, why);
    let fields = delta::schema::parse(snapshot).map_err(|why| refuse(&why))?;
    let (mut columns, json) = (TableColumns::default(), schema_of(&snapshot.metadata));
    for (field, json) in fields.iter().zip(schema::fields(&json)) {
        let unwritable = |kind: &str| {
            refuse(&format!(
                "its column {} has {kind}, which mrhost cannot write",
                field.name
            ))
        };
        let StructField { name, kind } = field.member().map_err(unwritable)?;
        let leaves = schema::narrow_types(&json["type"]).map_err(unwritable)?;
        if leaves.iter().any(Option::is_some) {
            columns.narrow.insert(name.clone(), leaves);
        }
        columns.push(name, Some(kind));
    }
    if let Some(why) = columns.objection() {
        return Err(refuse(&format!("its columns cannot be written: {why}")));
    }
    Ok(Shape {
        format: &FORMAT,
        codec: None,
        partition_by: snapshot.metadata.partition_columns.clone(),
        columns: Some(columns),
    })
}

/// A schema that is not JSON gives null here, and is refused when its columns are read.
fn schema_of(metadata: &Metadata) -> serde_json::Value {
    serde_json::from_str(&metadata.schema_string).unwrap_or_default()
}

struct Transaction<'a> {
    update: &'a Update,
    written: &'a Written<'a>,
    /// The job began at this version.
    planned: &'a DeltaTable,
    /// The job's files were written for this snapshot's metadata, which has this shape.
    own: &'a Snapshot,
    shape: Shape,
    /// These files are in the table's folder, and surely in no commit.
    revealed: Vec<String>,
}

impl Transaction<'_> {
    fn run(&mut self) -> Result<Changes> {
        let Update {
            location,
            mode,
            cancel,
            ..
        } = self.update;
        let (mut added, options) = (None, InputOptions::default());
        let folder = TableFolder::of_delta(location.clone(), &options);
        for _ in 0..MAX_ATTEMPTS {
            let now = DeltaTable::read(location, *mode)?;
            let is_redefined = self.check_metadata(&now)?;
            if let Some(changes) = self
                .update
                .earlier_run(now.files().iter().map(|file| &*file.path))?
            {
                return Ok(changes);
            }
            let added: &Vec<Add> = match &mut added {
                Some(added) => added,
                none => none.insert(self.reveal()?),
            };
            let removed = self.replaced(&now, added)?;
            let commit = Commit {
                mode: *mode,
                snapshot: now.0.as_ref(),
                own: self.own,
                is_redefined,
                added,
                removed: &removed,
            };
            if !is_redefined && added.is_empty() && removed.is_empty() {
                self.revealed.clear();
                return Ok(Changes::default());
            }
            let (content, version) = (
                commit.to_json(),
                now.0.as_ref().map_or(0, |now| now.version + 1),
            );
            let changes = self.changes(&now, added, &removed)?;
            cancel.check()?;
            let created = location
                .with_path(commit_path(&folder, version))
                .create(&content);
            if !matches!(created, Ok(false)) {
                self.revealed.clear();
                return created.map(|_| changes).map_err(|error| {
                    error.with_detail(
                        "note",
                        format!("the table has all the job's rows, as version {version}, or none"),
                    )
                });
            }
        }
        Err(self.update.conflict("kept committing to"))
    }

    /// Fails if the table is no longer the one that the files were written for. It returns whether
    /// the commit must state the metadata.
    fn check_metadata(&self, now: &DeltaTable) -> Result<bool> {
        match now.shape(&self.update.location)? {
            Some(shape) if shape == self.shape => Ok(false),
            _ if now.is_defined_as(self.planned) => Ok(true),
            _ => Err(self
                .update
                .conflict("changed the columns or the partitions of")),
        }
    }

    /// Puts the job's files in the table's folder, and describes those of the main output.
    fn reveal(&mut self) -> Result<Vec<Add>> {
        let (table, staging) = (&self.update.location, self.written.staging);
        self.revealed = staging.committed().into_keys().collect();
        staging.output_lock().reveal(&self.revealed)?;
        let added = actions::adds(
            table,
            self.written.parts().into_keys().collect(),
            &self.shape,
        )?;
        if let Some(receipts) = self.update.receipts.get().filter(|_| !added.is_empty()) {
            table.join(receipts.issue(self.written.tag())).create(b"")?;
        }
        Ok(added)
    }

    /// Returns the files that the commit removes. It fails if another job has changed their rows.
    fn replaced<'a>(&self, now: &'a DeltaTable, added: &[Add]) -> Result<Vec<&'a Add>> {
        let written = self.keys(added)?;
        let of = |table: &'_ DeltaTable| -> Result<Vec<usize>> {
            let mut places = Vec::new();
            for (place, file) in table.files().iter().enumerate() {
                let is_replaced = match self.update.mode {
                    Mode::Create | Mode::Append => false,
                    Mode::Overwrite => true,
                    Mode::OverwritePartitions => written.contains(&key(file, &self.shape)?),
                };
                places.extend(is_replaced.then_some(place));
            }
            Ok(places)
        };
        let (before, after) = (of(self.planned)?, of(now)?);
        let identities = |table: &DeltaTable, places: &[usize]| {
            BTreeSet::from_iter(
                places
                    .iter()
                    .map(|place| actions::identity(&table.files()[*place])),
            )
        };
        if identities(self.planned, &before) != identities(now, &after) {
            return Err(self
                .update
                .conflict("changed rows that this job replaces in"));
        }
        Ok(after.into_iter().map(|place| &now.files()[place]).collect())
    }

    fn keys(&self, files: &[Add]) -> Result<BTreeSet<Key>> {
        files.iter().map(|file| key(file, &self.shape)).collect()
    }

    fn changes(&self, now: &DeltaTable, added: &[Add], removed: &[&Add]) -> Result<Changes> {
        let table = &self.update.location;
        let Some(shape) = now
            .shape(table)?
            .filter(|shape| !shape.partition_by.is_empty())
        else {
            return Ok(Changes::default());
        };
        let old = removed
            .iter()
            .map(|file| key(file, &shape))
            .collect::<Result<BTreeSet<_>>>()?;
        let lost = old.difference(&self.keys(added)?).count();
        Ok(Changes::of_overwrite(&table.path, old.len(), lost))
    }
}

impl Shape {
    fn members(&self) -> &[StructField] {
        self.columns.as_ref().map_or(&[], TableColumns::members)
    }
}

fn key(file: &Add, shape: &Shape) -> Result<Key> {
    let value = |name: &String| {
        let text = file
            .partition_values
            .get(name)
            .and_then(|value| value.as_deref());
        let kind = partition::kind(shape.members(), name);
        partition::normalize(text.map(str::as_bytes), kind).ok_or_else(|| {
            Error::data(format!(
                "the table's log gives {} a value of {name} that is not {kind}",
                file.path
            ))
        })
    };
    shape.partition_by.iter().map(value).collect()
}
