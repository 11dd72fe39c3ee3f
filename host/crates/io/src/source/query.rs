//! The rows of `--query`, from PostgreSQL or SQLite.
//!
//! The job's own process copies them to an Arrow file before any task runs. So a task that runs
//! again reads the same snapshot, a query that fails has mapped nothing, and the jail gets no URL.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, SchemaRef};
use mrhost_batch::typed_file::{FrameHeader, encode_frame};
use mrhost_batch::{Batch, Cast, Column, StructField, arrow};
use mrhost_core::cancel::Cancel;
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{Error, Result};

use super::{Request, Source};
use crate::database::DatabaseKind;
use crate::database::query::{Query, RowSink, needs_cast};
use crate::format;

/// Messages call the rows this, since the URL may hold a password.
const SHOWN: &str = "the result of --query";

/// Returns whether an input is the URL of a database.
pub fn is_database(input: &str) -> bool {
    DatabaseKind::of(input).is_some()
}

pub(super) fn open(request: &mut Request<'_>, path: &Path) -> Result<Option<Source>> {
    let url = &*path.to_string_lossy();
    let is_misspelled = || {
        let scheme = url
            .split_once("://")
            .map(|(scheme, _)| scheme.to_lowercase());
        scheme.is_some_and(|scheme| scheme.contains("postgres") && !scheme.contains('/'))
    };
    let sql = match request.query {
        Some(sql) if is_database(url) => sql,
        None if is_database(url) => {
            return Err(Error::usage("an input that is a database needs --query")
                .with_help("give one, as in --query 'SELECT * FROM orders'"));
        }
        // Any later message would show it as a path, with its password.
        _ if is_misspelled() => {
            return Err(Error::usage("an input is neither a path nor the URL of a database")
                .with_help("start it with postgres://, after NAME= only if the job has an input of that name"));
        }
        _ => return Ok(None),
    };
    let Some(spooler) = &mut request.spooler else {
        return Err(Error::usage("a query has no splits until it has run"));
    };
    let (copy, _) = spooler.create("arrow")?;
    let mut spool = Spool {
        path: &copy,
        state: State::Closed,
        charge: request.cancel.meter().charge_copy(),
        cancel: request.cancel,
    };
    let query = Query {
        sql,
        limit: request.limit.unwrap_or(u64::MAX),
        cancel: request.cancel,
    };
    let columns = query.run(url, &mut spool)?;
    spool.finish(&columns)?;
    Ok(Some(Source {
        files: vec![request.stores.locate(&copy)?.current()?],
        format: Some(&format::arrow::FORMAT),
        aliases: [(copy, SHOWN.into())].into(),
        ..Source::default()
    }))
}

struct Spool<'a> {
    path: &'a Path,
    state: State,
    charge: DiskCharge,
    cancel: &'a Cancel,
}

enum State {
    Closed,
    /// The rows wait in `frames`, each batch with its own types, until the final types are known.
    Waiting {
        frames: File,
        count: usize,
    },
    Writing(Box<FileWriter<BufWriter<File>>>, SchemaRef),
}

impl RowSink for Spool<'_> {
    fn begin(&mut self, columns: &[StructField], are_settled: bool) -> Result<()> {
        self.state = if are_settled {
            let schema = arrow::schema(columns);
            let file = File::create(self.path).map_err(cannot_copy)?;
            let writer = FileWriter::try_new_buffered(file, &schema).map_err(cannot_encode)?;
            State::Writing(writer.into(), schema)
        } else {
            let frames = tempfile::tempfile_in(self.path.parent().unwrap_or(self.path));
            let frames = frames.map_err(cannot_copy)?;
            State::Waiting { frames, count: 0 }
        };
        Ok(())
    }

    fn write(&mut self, values: Vec<Column>, len: usize) -> Result<()> {
        let batch = Batch {
            len,
            values,
            ..Batch::default()
        };
        self.charge.grow(batch.byte_len() as u64)?;
        match &mut self.state {
            _ if len == 0 => Ok(()),
            State::Closed => unreachable!("the columns come before the rows"),
            State::Waiting { frames, count } => {
                let mut frame = Vec::new();
                encode_frame(&batch, &mut frame);
                *count += 1;
                frames.write_all(&frame).map_err(cannot_copy)
            }
            State::Writing(writer, schema) => {
                let table = arrow::record_batch(schema, &batch.values, len);
                table
                    .and_then(|table| writer.write(&table))
                    .map_err(cannot_encode)
            }
        }
    }
}

impl Spool<'_> {
    fn finish(mut self, columns: &[StructField]) -> Result<()> {
        if let State::Waiting { frames, count } = &self.state {
            let (mut frames, count) = (frames.try_clone().map_err(cannot_copy)?, *count);
            frames.rewind().map_err(cannot_copy)?;
            let waiting = std::mem::replace(&mut self.charge, self.cancel.meter().charge_copy());
            self.begin(columns, true)?;
            self.convert(BufReader::new(frames), count, columns)?;
            drop(waiting);
        }
        if let State::Writing(writer, _) = &mut self.state {
            writer.finish().map_err(cannot_encode)?;
        }
        self.charge.keep();
        Ok(())
    }

    fn convert(
        &mut self,
        mut frames: impl io::Read,
        count: usize,
        columns: &[StructField],
    ) -> Result<()> {
        let (mut buffer, mut done) = (Vec::new(), 0);
        for _ in 0..count {
            self.cancel.check()?;
            let header = FrameHeader::read(&mut frames).map_err(cannot_copy)?;
            let batch = (header.read_batch(&mut frames, &mut buffer)).map_err(cannot_copy)?;
            let widen =
                |(column, member): (Column, &StructField)| match column.has_kind(&member.kind) {
                    true => Ok(column),
                    false => Cast::column(&column, &member.kind).map_err(|(row, _)| {
                        let (kind, row) = (member.kind.required(), done + row);
                        let fault = format!("is {kind}, which would change its value in row {row}");
                        needs_cast(&member.name, &fault, &["text"])
                    }),
                };
            let values = batch.values.into_iter().zip(columns).map(widen);
            self.write(values.collect::<Result<_>>()?, batch.len)?;
            done += batch.len;
        }
        Ok(())
    }
}

fn cannot_copy(error: io::Error) -> Error {
    Error::io("copy", SHOWN.as_ref(), &error)
        .with_help("the rows are copied to a temporary file; --temp-dir chooses where")
}

fn cannot_encode(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, error) => cannot_copy(error),
        other => cannot_copy(io::Error::other(other)),
    }
}
