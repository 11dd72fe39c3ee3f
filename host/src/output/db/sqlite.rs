//! Loads an SQLite table.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, TransactionBehavior};
use rustix::fs::{Access, access};

use super::{Load, quote};
use crate::format::batch::{Column, Field, Kind};
use crate::support::error::{Error, ErrorKind, OrCannot, Result};

/// How long to wait for another writer.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn check_column(column: &Column, name: &str) -> Result<()> {
    match column {
        Column::Floats(numbers) if numbers.iter().any(|number| number.is_nan()) => {
            Err(Error::data(format!(
                "SQLite cannot hold the field {name}: it would store NaN as NULL"
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn run(shown: &Path, load: &Load<'_>) -> Result<()> {
    // SQLite gives a meaning to some relative names, such as those that start with "file:".
    let path = std::path::absolute(shown).or_cannot("create", shown)?;
    if load.rows.is_none() && !path.exists() {
        // Opening would leave an empty file behind a job that fails.
        let folder = path.parent().unwrap_or(&path);
        return access(folder, Access::WRITE_OK).or_cannot("create", shown);
    }
    let failed = |error: rusqlite::Error| {
        let (table, path) = (load.table, shown.display());
        let message = format!("cannot load the table {table} in {path}: {error}");
        Error::new(ErrorKind::Io, message)
    };
    let mut connection = Connection::open(&path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate);
    let transaction = transaction.map_err(failed)?;

    let table = quote(load.table);
    let definitions = load.column_list(|kind| match kind {
        Kind::Text => " TEXT",
        Kind::Bytes => " BLOB",
        Kind::Integer => " INTEGER",
        Kind::Float => " REAL",
        _ => unreachable!("other types have been refused"),
    });
    let create = format!("CREATE TABLE IF NOT EXISTS {table} ({definitions})");
    transaction.execute(&create, []).map_err(failed)?;
    if !load.is_guess {
        let existing = column_names(&transaction, load.table).map_err(failed)?;
        for (name, _) in &load.columns {
            if !existing
                .iter()
                .any(|other| other.eq_ignore_ascii_case(name))
            {
                return Err(load.no_such_column(name, &existing));
            }
        }
        let columns = load.column_list(|_| "");
        let slots = vec!["?"; load.columns.len()].join(", ");
        let insert = format!("INSERT INTO {table} ({columns}) VALUES ({slots})");
        let mut insert = transaction.prepare(&insert).map_err(failed)?;
        if let Some(feed) = load.rows {
            feed(&mut |batch| {
                for row in 0..batch.len {
                    let values = batch.columns().map(|column| value(column.get(row)));
                    let inserted = insert.execute(rusqlite::params_from_iter(values));
                    inserted.map_err(failed)?;
                }
                Ok(())
            })?;
        }
    }
    match load.rows {
        Some(_) => transaction.commit().map_err(failed),
        None => transaction.rollback().map_err(failed),
    }
}

fn column_names(connection: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let mut query = connection.prepare("SELECT name FROM pragma_table_info(?)")?;
    query.query_map([table], |row| row.get(0))?.collect()
}

fn value(field: Field<'_>) -> ValueRef<'_> {
    match field {
        Field::Text(text) => ValueRef::Text(text),
        Field::Bytes(bytes) => ValueRef::Blob(bytes),
        Field::Integer(number) => ValueRef::Integer(number),
        Field::Float(number) => ValueRef::Real(number),
        _ => unreachable!("other types have been refused"),
    }
}
