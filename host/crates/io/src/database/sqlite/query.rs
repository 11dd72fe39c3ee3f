//! Reads the rows of a query from SQLite.
//!
//! There a value has a type, and a column has none. A column takes that of its first value, helped
//! by what its table declares, and only integers may later widen to floats.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};

use mrhost_batch::{Cast, Column, DataType, Field, StructField, parse};
use mrhost_core::cancel::POLL;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::{escape, threads};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::wait_for_locks;
use crate::database::query::{BATCH_BYTES, BATCH_ROWS, Query, RowSink, check_names, needs_cast};
use crate::input::row::has_nanoseconds;

pub(in crate::database) fn query(
    shown: &Path,
    query: &Query<'_>,
    sink: &mut dyn RowSink,
) -> Result<Vec<StructField>> {
    // SQLite gives a meaning to some relative names, such as those that start with "file:".
    let path = shown.canonicalize().or_cannot("read", shown)?;
    let failed = |error: rusqlite::Error| {
        let error = Error::new(
            ErrorKind::Io,
            format!("--query failed in {}", shown.display()),
        )
        .with_detail("cause", escape::excerpt(error.to_string().as_bytes(), 500));
        query.cancel.check().err().unwrap_or(error)
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags).map_err(failed)?;
    wait_for_locks(&mut connection, query.cancel).map_err(failed)?;
    // One step of a query may take hours, so another thread has to stop it.
    let (handle, (running, ended)) = (connection.get_interrupt_handle(), mpsc::channel::<()>());
    let watch = move || {
        while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if query.cancel.check().is_err() {
                handle.interrupt();
            }
        }
    };
    let read = || {
        let _running = running;
        read(&connection, query, sink, failed)
    };
    threads::beside(watch, read)?.1
}

fn read(
    connection: &Connection,
    query: &Query<'_>,
    sink: &mut dyn RowSink,
    failed: impl Fn(rusqlite::Error) -> Error + Copy,
) -> Result<Vec<StructField>> {
    let declared = declared_types(connection, query.sql).unwrap_or_default();
    let mut statement = connection.prepare(query.sql).map_err(failed)?;
    if !statement.readonly() {
        return Err(Error::usage("--query would write to the database")
            .with_help("give a statement that only reads, such as SELECT"));
    }
    let mut builders = Vec::new();
    for index in 0..statement.column_count() {
        builders.push(Builder {
            name: statement.column_name(index).map_err(failed)?.into(),
            declared: declared.get(index).cloned().unwrap_or_default(),
            column: Column::Unknown(0),
        });
    }
    let members = |builders: &[Builder]| Vec::from_iter(builders.iter().map(Builder::member));
    check_names(&members(&builders))?;
    sink.begin(&members(&builders), false)?;

    let mut rows = statement.query([]).map_err(failed)?;
    let (mut done, mut has_ended) = (0, false);
    while !has_ended && done < query.limit {
        query.cancel.check()?;
        let (mut len, mut bytes) = (0, 0);
        while len < BATCH_ROWS && bytes < BATCH_BYTES && done < query.limit {
            let Some(row) = rows.next().map_err(failed)? else {
                has_ended = true;
                break;
            };
            for (index, builder) in builders.iter_mut().enumerate() {
                let value = row.get_ref(index).map_err(failed)?;
                bytes += value.as_bytes().map_or(8, <[u8]>::len);
                if !builder.push(value) {
                    return Err(builder.refuse(value, done));
                }
            }
            (len, done) = (len + 1, done + 1);
        }
        sink.write(builders.iter_mut().map(Builder::take).collect(), len)?;
    }
    Ok(members(&builders))
}

/// Returns the type that each column of `sql` has in its table, in upper case. A view keeps them.
fn declared_types(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<String>> {
    connection.execute(&format!("CREATE TEMP VIEW mrhost_query AS {sql}"), [])?;
    let ask = "SELECT upper(type) FROM pragma_table_info('mrhost_query', 'temp')";
    let mut statement = connection.prepare(ask)?;
    statement.query_map([], |row| row.get(0))?.collect()
}

struct Builder {
    name: String,
    declared: String,
    /// This is of no known type until it has a value, and then optional.
    column: Column,
}

impl Builder {
    fn declares(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.declared.contains(word))
    }

    /// Whether the declared type has a scale above 0.
    fn declares_fraction(&self) -> bool {
        let (_, scale) = self.declared.split_once(',').unwrap_or_default();
        scale.bytes().any(|byte| matches!(byte, b'1'..=b'9'))
    }

    fn member(&self) -> StructField {
        let kind = match self.column.kind() {
            DataType::Unknown if self.declares(&["BOOL"]) => DataType::Bool,
            DataType::Unknown if self.declares(&["INT"]) => DataType::Integer,
            DataType::Unknown if self.declares(&["DATETIME", "TIMESTAMP"]) => DataType::Timestamp,
            DataType::Unknown if self.declares(&["DATE"]) => DataType::Date,
            DataType::Unknown if self.declares(&["REAL", "FLOA", "DOUB", "NUM", "DEC"]) => {
                DataType::Float
            }
            DataType::Unknown if self.declares(&["BLOB"]) => DataType::Bytes,
            DataType::Unknown => DataType::Text,
            known => known,
        };
        StructField {
            name: self.name.clone(),
            kind: kind.optional(),
        }
    }

    fn kind_of(&self, first: ValueRef<'_>) -> DataType {
        match first {
            ValueRef::Integer(0 | 1) if self.declares(&["BOOL"]) => DataType::Bool,
            // SQLite stores 5.00 of a DECIMAL(9,2) as an integer, and 5.25 as a float.
            ValueRef::Integer(_) if self.declares_fraction() => DataType::Float,
            ValueRef::Integer(_) => DataType::Integer,
            ValueRef::Real(_) => DataType::Float,
            ValueRef::Text(text) if self.declares(&["DATE", "TIMESTAMP"]) => match text {
                _ if !self.declares(&["TIME"]) && parse::date(text).is_some() => DataType::Date,
                _ if parse::timestamp(text).is_some() => DataType::Timestamp,
                _ if parse::timestamptz(text).is_some() => DataType::TimestampTz,
                _ => DataType::Text,
            },
            ValueRef::Blob(_) => DataType::Bytes,
            _ => DataType::Text,
        }
    }

    /// Returns false if the column cannot hold the value exactly.
    #[inline]
    fn push(&mut self, value: ValueRef<'_>) -> bool {
        use ValueRef::{Blob, Integer, Null, Real, Text};
        let field = match (value, self.column.required()) {
            (Null, _) => Field::Null,
            (Integer(number), Column::Integers(_)) => Field::Integer(number),
            (Real(number), Column::Floats(_)) => Field::Float(number),
            (Text(text), Column::Text(_)) if str::from_utf8(text).is_ok() => Field::Text(text),
            (Blob(bytes), Column::Bytes(_)) => Field::Bytes(bytes),
            (Integer(truth @ (0 | 1)), Column::Bools(_)) => Field::Bool(truth == 1),
            (Integer(number), Column::Floats(_)) if number as f64 as i128 == number.into() => {
                Field::Float(number as f64)
            }
            (Text(text), Column::Dates(_) | Column::Timestamps(_) | Column::TimestampsTz(_)) => {
                return !has_nanoseconds(text) && self.column.push_parsed(text);
            }
            (_, Column::Unknown(_)) => return self.widen(self.kind_of(value)) && self.push(value),
            (Real(_), Column::Integers(_)) => {
                return self.widen(DataType::Float) && self.push(value);
            }
            _ => return false,
        };
        self.column.push(field);
        true
    }

    #[cold]
    fn widen(&mut self, kind: DataType) -> bool {
        let widened = Cast::column(&self.column, &kind.optional());
        widened.map(|column| self.column = column).is_ok()
    }

    fn take(&mut self) -> Column {
        let empty = Column::new(&self.column.kind());
        std::mem::replace(&mut self.column, empty)
    }

    fn refuse(&self, value: ValueRef<'_>, row: u64) -> Error {
        let (found, cast) = match value {
            ValueRef::Text(text) if str::from_utf8(text).is_err() => {
                ("text that is not UTF-8".into(), "blob")
            }
            ValueRef::Text(text) => (
                format!("the text \"{}\"", escape::excerpt(text, 100)),
                "text",
            ),
            ValueRef::Integer(number) => (format!("the integer {number}"), "text"),
            ValueRef::Real(number) => (format!("the float {number}"), "text"),
            _ => ("a blob".into(), "blob"),
        };
        let kind = self.column.required().kind();
        let cast = if kind == DataType::Bytes {
            "blob"
        } else {
            cast
        };
        needs_cast(
            &self.name,
            &format!("is {kind}, but has {found} in row {row}"),
            &[cast],
        )
    }
}
