//! Hadoop's `DBOutputFormat`, made all or nothing.
//!
//! Tasks only stage their rows. The job's commit loads them all in one transaction, so neither a
//! failure nor a repeated task leaves a row behind.

mod postgres;
mod sqlite;

use std::fmt;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use super::RecordWriter;
use super::chunked::ChunkFormat;
use super::format::FormatName;
use super::layout::{self, Layout};
use super::options::OutputOptions;
use super::spool::Spool;
use super::typed::Typed;
use crate::format::batch::{Batch, Column, Field, Kind, print};
use crate::format::typed_file::{FrameHeader, HEADER_BYTES, MAGIC};
use crate::support::cancel::Cancel;
use crate::support::error::{Error, OrCannot, Result};
use crate::support::escape;
use crate::support::retry::retry;

/// Without `--output-schema`, a record's first field has one of these names.
const FIRST_FIELD_NAMES: [&str; 4] = ["key", "key_1", "value", "value_1"];

/// What `--db` was given. It may hold a password, so it cannot be printed.
#[derive(Clone)]
pub(super) struct Url(String);

impl Url {
    pub(super) fn new(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url(..)")
    }
}

pub(super) struct Database {
    server: Server,
    table: String,
    layout: Layout,
}

enum Server {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Settings>),
}

/// Gives every staged batch, in task order, to its argument.
type Feed<'a> = &'a dyn Fn(&mut dyn FnMut(&Batch) -> Result<()>) -> Result<()>;

/// One transaction's work.
struct Load<'a> {
    table: &'a str,
    columns: Vec<(String, Kind)>,
    /// There is neither a schema nor a record, so `columns` serve only to create the table.
    is_guess: bool,
    /// Is `None` in the early check, which is rolled back.
    rows: Option<Feed<'a>>,
    cancel: &'a Cancel,
}

impl Database {
    /// The database that `options` name, if any. Connects to nothing.
    pub(super) fn of(options: &OutputOptions) -> Result<Option<Self>> {
        let is_db = options.format_name() == FormatName::Db;
        let (url, table) = match (is_db, &options.db, &options.table) {
            (false, None, None) => return Ok(None),
            (true, Some(Url(url)), Some(table)) => (url, table),
            (false, ..) => return Err(Error::usage("--db and --table need --output-format db")),
            (true, ..) => return Err(Error::usage("--output-format db needs --db and --table")),
        };
        if table.is_empty() || table.contains('\0') {
            return Err(Error::usage("--table needs the name of a table"));
        }
        let server = match url.split_once("://") {
            Some(("sqlite", path)) if !matches!(path, "" | ":memory:") => {
                Server::Sqlite(path.into())
            }
            Some(("postgres" | "postgresql", _)) => {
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
            layout: options.layout.clone(),
        }))
    }

    /// The format in which tasks stage their rows.
    pub(super) fn rows(&self) -> Rows {
        Rows(match self.server {
            Server::Sqlite(_) => sqlite::check_column,
            Server::Postgres(_) => postgres::check_column,
        })
    }

    /// Finds a wrong address, password, privilege or column before the job does its work.
    pub(super) fn check(&self, cancel: &Cancel) -> Result<()> {
        self.run(None, None, cancel)
    }

    /// Commits the staged `parts`, whose records had `types` if there are any.
    /// Succeeds if the transaction committed, even if the job was cancelled meanwhile.
    pub(super) fn load(
        &self,
        types: Option<&Batch>,
        parts: &[Spool],
        cancel: &Cancel,
    ) -> Result<()> {
        let feed = |insert: &mut dyn FnMut(&Batch) -> Result<()>| {
            parts
                .iter()
                .try_for_each(|part| read_batches(part, &mut *insert))
        };
        self.run(types, Some(&feed), cancel)
    }

    fn run(&self, types: Option<&Batch>, rows: Option<Feed<'_>>, cancel: &Cancel) -> Result<()> {
        let unwritten = self.layout.empty_batch();
        let batch = self.layout.conform(types.unwrap_or(&unwritten))?;
        let names = self.layout.names(&batch).into_iter();
        let load = Load {
            table: &self.table,
            columns: names.zip(batch.columns().map(Column::kind)).collect(),
            is_guess: types.is_none() && !self.layout.is_declared(),
            rows,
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
    /// The quoted names, each followed by what `suffix` gives for its type.
    fn column_list(&self, suffix: impl Fn(&Kind) -> &'static str) -> String {
        let column = |(name, kind): &(String, Kind)| format!("{}{}", quote(name), suffix(kind));
        let columns: Vec<_> = self.columns.iter().map(column).collect();
        columns.join(", ")
    }

    fn no_such_column<'c>(&self, name: &str, existing: impl Iterator<Item = &'c str>) -> Error {
        let existing: Vec<_> = existing.collect();
        Error::data(format!("the table {} has no column {name}", self.table))
            .with_detail("note", format!("it has {}", existing.join(", ")))
            .with_help("--output-schema names the column of each field")
    }

    fn would_change(&self, column: &str, column_type: &str, field: Field<'_>) -> Error {
        let mut value = Vec::new();
        print::field(field, &mut value);
        let (table, value) = (self.table, escape::excerpt(&value, 200));
        let (value, help) = match field {
            Field::Text(_) => (
                format!("the text \"{value}\""),
                "load it into a text column or, if it is a number, declare it int or float in \
                 --output-schema",
            ),
            _ => (
                format!("the number {value}"),
                "give the column the field's type",
            ),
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

/// The typed format, refusing a column that the database could not hold.
#[derive(Clone)]
pub(super) struct Rows(fn(&Column, &str) -> Result<()>);

impl ChunkFormat for Rows {
    const CHUNK_BYTES: usize = Typed::CHUNK_BYTES;

    fn start(
        &self,
        out: Box<dyn Write + Send>,
        names: Vec<String>,
        first: &Batch,
    ) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(RowWriter {
            file: Typed.start(out, Vec::new(), first)?,
            rows: self.clone(),
            names,
        }))
    }
}

struct RowWriter {
    file: Box<dyn RecordWriter>,
    rows: Rows,
    names: Vec<String>,
}

impl RecordWriter for RowWriter {
    fn write(&mut self, chunk: &Batch) -> Result<()> {
        for (column, name) in chunk.columns().zip(&self.names) {
            if let Column::Text(strings) = column {
                for text in strings.iter() {
                    layout::utf8(text, name, "a table")?;
                }
            }
            (self.rows.0)(column, name)?;
        }
        self.file.write(chunk)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}
