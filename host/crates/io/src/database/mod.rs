//! Hadoop's `DBOutputFormat`, made all or nothing.
//!
//! Tasks only stage their rows. The job's commit loads them all in one transaction, so neither a
//! failure nor a repeated task leaves a row behind.

mod postgres;
pub(crate) mod query;
mod sqlite;

use std::fmt;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use mrhost_batch::typed_file::{FrameHeader, HEADER_BYTES, MAGIC};
use mrhost_batch::{Batch, Column, DataType, Field, Schema, StructField, print};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::retry::retry;

use crate::format::typed::writer::Typed;
use crate::format::{Descriptor, text};
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::layout::Layout;
use crate::output::options::OutputOptions;
use crate::output::spool::Spool;
use crate::output::table::NamedBatch;

/// The rows go to a table. The writer is only for named outputs, which stay files of text.
pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "db",
    is_concatenable: true,
    writer: Some(text::new_writer),
    ..Descriptor::BASE
};

/// Without `--output-schema` or `--output-rows`, an existing table needs one of these columns.
const FIRST_FIELD_NAMES: [&str; 4] = ["key", "key_1", "value", "value_1"];

/// These are the help lines for a value that its column would change.
const OWN_TYPE: &str = "give the column the field's type";
const DECLARE_NUMBER: &str =
    "load it into a text column or, if it is a number, declare it int or float in --output-schema";

/// The value of `--db`. It may hold a password, so it cannot be printed.
#[derive(Clone)]
pub struct Url(String);

impl Url {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url(..)")
    }
}

/// This is all that a task needs to know of a database.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub enum DatabaseKind {
    Sqlite,
    Postgres,
}

impl DatabaseKind {
    pub fn of(url: &str) -> Option<Self> {
        match url.split_once("://")?.0 {
            "sqlite" => Some(Self::Sqlite),
            "postgres" | "postgresql" => Some(Self::Postgres),
            _ => None,
        }
    }

    /// The format in which tasks stage their rows.
    pub fn rows(self, layout: Layout) -> Rows {
        let check = match self {
            Self::Sqlite => sqlite::check_column,
            Self::Postgres => postgres::check_column,
        };
        Rows { layout, check }
    }
}

pub struct Database {
    server: Server,
    table: String,
    layout: Layout,
    overwrites: bool,
}

enum Server {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Settings>),
}

/// A function that passes every staged batch, in task order, to its argument.
type Feed<'a> = &'a dyn Fn(&mut dyn FnMut(&Batch) -> Result<()>) -> Result<()>;

/// One transaction's work.
struct Load<'a> {
    table: &'a str,
    columns: Vec<(String, DataType)>,
    /// There is neither a schema nor a record, so `columns` serve only to create the table.
    is_guess: bool,
    /// The records may name their own columns, so the early check accepts any column.
    has_own_names: bool,
    /// The table's old rows are deleted.
    overwrites: bool,
    /// This is `None` in the early check, which is rolled back.
    rows: Option<Feed<'a>>,
    cancel: &'a Cancel,
}

impl Database {
    /// Returns the database that `options` name, if any, without connecting to it.
    pub fn of(options: &OutputOptions) -> Result<Option<Self>> {
        let is_db = *options.format() == FORMAT;
        let (url, table) = match (is_db, &options.db, &options.table) {
            (false, None, None) => return Ok(None),
            (true, Some(Url(url)), Some(table)) => (url, table),
            (false, ..) => return Err(Error::usage("--db and --table need --output-format db")),
            (true, ..) => return Err(Error::usage("--output-format db needs --db and --table")),
        };
        if table.is_empty() || table.contains('\0') {
            return Err(Error::usage("--table needs the name of a table"));
        }
        let server = match options.db_kind.zip(url.split_once("://")) {
            Some((DatabaseKind::Sqlite, (_, path))) if !matches!(path, "" | ":memory:") => {
                Server::Sqlite(path.into())
            }
            Some((DatabaseKind::Postgres, _)) => {
                Server::Postgres(Box::new(postgres::Settings::parse(url)?))
            }
            _ => {
                return Err(Error::usage(
                    "--db needs sqlite://PATH or postgres://USER@HOST/NAME",
                ));
            }
        };
        Ok(Some(Self {
            server,
            table: table.clone(),
            overwrites: options.overwrite,
            layout: options.layout.clone(),
        }))
    }

    /// Finds a wrong address, password, privilege or column before the job does its work.
    pub fn check(&self, cancel: &Cancel) -> Result<()> {
        self.run(None, None, cancel)
    }

    /// Commits the staged `parts`, whose records had `types` if there are any.
    /// Succeeds if the transaction committed, even if the job was cancelled meanwhile.
    pub fn load(&self, types: Option<&Schema>, parts: &[Spool], cancel: &Cancel) -> Result<()> {
        // The rows take about as much in the database's file as they do here.
        let mut charge = cancel.meter().charge_unnamed();
        if matches!(self.server, Server::Sqlite(_)) {
            charge.grow(parts.iter().map(Spool::len).sum())?;
        }
        self.run(types, Some(parts), cancel).map(|()| charge.keep())
    }

    fn run(&self, types: Option<&Schema>, parts: Option<&[Spool]>, cancel: &Cancel) -> Result<()> {
        let layout = &self.layout;
        let schema = match types.filter(|_| !layout.is_declared()) {
            Some(types) => layout.without_keys_if_rows(types),
            None => Schema::of(&layout.empty_batch()),
        };
        let feed = |insert: &mut dyn FnMut(&Batch) -> Result<()>| {
            let mut insert = |batch: &Batch| match layout.is_declared() {
                true => insert(batch),
                false => schema.widen(batch, &mut |piece| insert(&layout.table(piece)?.batch)),
            };
            (parts.unwrap_or_default().iter()).try_for_each(|part| read_batches(part, &mut insert))
        };
        let members = layout.table(&schema.empty_batch())?.members();
        let load = Load {
            table: &self.table,
            columns: members
                .into_iter()
                .map(|member| (member.name, member.kind))
                .collect(),
            is_guess: types.is_none() && !layout.is_declared(),
            has_own_names: layout.rows,
            overwrites: self.overwrites,
            rows: parts.map(|_| &feed as Feed<'_>),
            cancel,
        };
        if load.columns.is_empty() {
            return Err(Error::data("a table cannot hold records without fields"));
        }
        match &self.server {
            Server::Sqlite(path) => sqlite::run(path, &load),
            Server::Postgres(settings) => postgres::run(settings, &load),
        }
    }
}

fn read_batches(part: &Spool, mut insert: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
    let (mut reader, mut buffer) = (part.reader()?, Vec::new());
    let mut offset = MAGIC.len() as u64;
    while offset + (HEADER_BYTES as u64) < part.len() {
        let mut read_frame = || {
            reader.seek(SeekFrom::Start(offset))?;
            let header = FrameHeader::read(&mut reader)?;
            let batch = header.read_batch(&mut reader, &mut buffer);
            batch.map(|batch| (batch, header.length))
        };
        let (batch, length) = retry(|| read_frame().or_cannot("read", part.place()))?;
        insert(&batch)?;
        offset += HEADER_BYTES as u64 + length;
    }
    Ok(())
}

impl Load<'_> {
    /// Whether the load only empties a table, and must not make one with invented columns.
    fn only_deletes(&self) -> bool {
        self.is_guess && self.rows.is_some()
    }

    /// Returns the statement that empties the quoted `table`, or in the early check only tries to.
    fn deletion(&self, table: &str) -> Option<String> {
        let condition = if self.rows.is_some() {
            ""
        } else {
            " WHERE 1 = 0"
        };
        self.overwrites
            .then(|| format!("DELETE FROM {table}{condition}"))
    }

    /// Lists the quoted column names, each followed by what `suffix` returns for its type.
    fn column_list<T: fmt::Display>(&self, suffix: impl Fn(&DataType) -> T) -> String {
        let column = |(name, kind): &(String, DataType)| format!("{}{}", quote(name), suffix(kind));
        let columns: Vec<_> = self.columns.iter().map(column).collect();
        columns.join(", ")
    }

    /// Whether the early check without a schema may try to write to this column.
    fn may_fill(&self, column: &str) -> bool {
        self.has_own_names
            || FIRST_FIELD_NAMES
                .iter()
                .any(|name| name.eq_ignore_ascii_case(column))
    }

    fn no_such_column<'c>(&self, name: &str, existing: impl Iterator<Item = &'c str>) -> Error {
        let existing: Vec<_> = existing.collect();
        Error::data(format!("the table {} has no column {name}", self.table))
            .with_detail("note", format!("it has {}", existing.join(", ")))
            .with_help("--output-schema names the column of each field; rows with names of their own need it or --output-rows")
    }

    fn would_change(&self, column: &str, column_type: &str, field: Field<'_>, help: &str) -> Error {
        let mut value = Vec::new();
        print::field(field, &mut value);
        let (table, value) = (self.table, escape::excerpt(&value, 200));
        let value = match field {
            Field::Text(_) => format!("the text \"{value}\""),
            Field::Integer(_) | Field::Float(_) | Field::Decimal(..) => {
                format!("the number {value}")
            }
            Field::Timestamp(_) | Field::TimestampTz(_) => format!("the time {value}"),
            _ => format!("the value {value}"),
        };
        Error::data(format!(
            "the column {column} of the table {table} is {column_type}, which would change {value}"
        ))
        .with_help(help)
    }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The typed format, with a check that refuses a column that the database could not hold.
#[derive(Clone)]
pub struct Rows {
    layout: Layout,
    check: fn(&Column, &str) -> Result<()>,
}

impl ChunkFormat for Rows {
    const HOLDS_PAIRS: bool = true;
    const CHUNK_BYTES: usize = Typed::CHUNK_BYTES;

    fn start(
        &self,
        out: Box<dyn Write + Send>,
        _: &[StructField],
        first: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        Ok(Box::new(RowWriter {
            file: Typed.start(out, &[], first)?,
            rows: self.clone(),
        }))
    }
}

struct RowWriter {
    file: Box<dyn ChunkWriter>,
    rows: Rows,
}

impl ChunkWriter for RowWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        let table = self.rows.layout.table(&chunk.batch)?;
        table.check_utf8("a table")?;
        let mut columns = table.batch.columns().zip(&table.names);
        columns.try_for_each(|(column, name)| (self.rows.check)(column, name))?;
        self.file.write(chunk)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}
