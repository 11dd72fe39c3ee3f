//! Loads an SQLite table.

mod affinity;
mod query;

use std::path::Path;
use std::thread;
use std::time::Duration;

use mrhost_batch::{Column, DataType, Field, calendar, print};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, TransactionBehavior};
use rustix::fs::{Access, access};

use super::{DECLARE_NUMBER, FIRST_FIELD_NAMES, Load, OWN_TYPE, quote};
use affinity::Affinity;
pub(super) use query::query;

/// A connection waits this long for another process's lock, and tries for it every `BUSY_POLL`.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const BUSY_POLL: Duration = Duration::from_millis(10);

struct TableColumn {
    name: String,
    declared_type: String,
    affinity: Affinity,
}

pub(super) fn check_column(column: &Column, name: &str) -> Result<()> {
    match column.required() {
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
    if (load.rows.is_none() || load.only_deletes()) && !path.exists() {
        // Opening would leave an empty file if the job failed. The dot fails unless it is a folder.
        let folder = path.parent().unwrap_or(&path).join(".");
        return access(folder, Access::WRITE_OK).or_cannot("create", shown);
    }
    let failed = |error: rusqlite::Error| {
        let (table, path) = (load.table, shown.display());
        let message = format!("cannot load the table {table} in {path}: {error}");
        let cancelled = load.cancel.check().err();
        cancelled.unwrap_or_else(|| Error::new(ErrorKind::Io, message))
    };
    let mut connection = Connection::open(&path).map_err(failed)?;
    wait_for_locks(&mut connection, load.cancel).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate);
    let transaction = transaction.map_err(failed)?;

    let (table, definitions) = (quote(load.table), load.column_list(definition));
    if load.only_deletes()
        && columns_of(&transaction, load.table)
            .map_err(failed)?
            .is_empty()
    {
        return Ok(());
    }
    let create = format!("CREATE TABLE IF NOT EXISTS {table} ({definitions})");
    transaction.execute(&create, []).map_err(failed)?;
    if let Some(deletion) = load.deletion(&table) {
        transaction.execute(&deletion, []).map_err(failed)?;
    }
    let existing = columns_of(&transaction, load.table).map_err(failed)?;
    if !load.is_guess {
        insert(&transaction, load, &existing, failed)?;
    } else if load.rows.is_none() {
        let column = existing.iter().find(|column| load.may_fill(&column.name));
        let column = column.map_or_else(|| find(load, FIRST_FIELD_NAMES[0], &existing), Ok)?;
        // This fails for a view that takes no rows.
        let insert = format!("INSERT INTO {table} ({}) VALUES (?)", quote(&column.name));
        transaction.prepare(&insert).map_err(failed)?;
    }
    if load.rows.is_some() {
        load.cancel.check()?;
        return transaction.commit().map_err(failed);
    }
    // Only a write shows that the file, or the folder for its journal, is read-only.
    let write = transaction.pragma_update(None, "user_version", 0);
    write.and_then(|()| transaction.rollback()).map_err(failed)
}

fn wait_for_locks(connection: &mut Connection, cancel: &Cancel) -> rusqlite::Result<()> {
    let cancel = cancel.clone();
    let try_again = move |tries: i32| {
        let again = BUSY_POLL * tries.unsigned_abs() < BUSY_TIMEOUT && cancel.check().is_ok();
        if again {
            thread::sleep(BUSY_POLL);
        }
        again
    };
    connection.busy_handler(Some(try_again))
}

/// Returns the type for `CREATE TABLE`. A decimal is text, or it would be rounded.
fn definition(kind: &DataType) -> &'static str {
    match kind.required() {
        DataType::Bytes => " BLOB",
        DataType::Integer => " INTEGER",
        DataType::Float => " REAL",
        DataType::Bool => " BOOLEAN",
        DataType::Date => " DATE",
        DataType::Timestamp | DataType::TimestampTz => " TIMESTAMP",
        _ => " TEXT",
    }
}

fn columns_of(connection: &Connection, table: &str) -> rusqlite::Result<Vec<TableColumn>> {
    let mut query = connection.prepare(
        "SELECT c.name, c.type, t.strict FROM pragma_table_info(?1) c, pragma_table_list(?1) t",
    )?;
    let column = |row: &rusqlite::Row<'_>| {
        let declared_type: String = row.get(1)?;
        Ok(TableColumn {
            name: row.get(0)?,
            affinity: Affinity::of(&declared_type, row.get(2)?),
            declared_type,
        })
    };
    query.query_map([table], column)?.collect()
}

fn find<'a>(load: &Load<'_>, name: &str, existing: &'a [TableColumn]) -> Result<&'a TableColumn> {
    let column = (existing.iter()).find(|column| column.name.eq_ignore_ascii_case(name));
    column.ok_or_else(|| load.no_such_column(name, existing.iter().map(|column| &*column.name)))
}

fn insert(
    connection: &Connection,
    load: &Load<'_>,
    existing: &[TableColumn],
    failed: impl Fn(rusqlite::Error) -> Error + Copy,
) -> Result<()> {
    let targets = (load.columns.iter()).map(|(name, _)| find(load, name, existing));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    let (table, columns) = (quote(load.table), load.column_list(|_| ""));
    let slots = vec!["?"; targets.len()].join(", ");
    let statement = format!("INSERT INTO {table} ({columns}) VALUES ({slots})");
    let mut statement = connection.prepare(&statement).map_err(failed)?;
    let Some(feed) = load.rows else {
        return Ok(());
    };
    feed(&mut |batch| {
        for row in 0..batch.len {
            // The table's triggers and indexes can make each row slow.
            load.cancel.check()?;
            let fields = || batch.columns().map(|column| column.get(row));
            for (field, target) in fields().zip(&targets) {
                if !target.affinity.keeps(field, connection).map_err(failed)? {
                    let help = match field {
                        Field::Text(_) => DECLARE_NUMBER,
                        _ => OWN_TYPE,
                    };
                    return Err(load.would_change(
                        &target.name,
                        &target.declared_type,
                        field,
                        help,
                    ));
                }
            }
            let values = rusqlite::params_from_iter(fields().map(Parameter));
            statement.execute(values).map_err(failed)?;
        }
        Ok(())
    })
}

struct Parameter<'a>(Field<'a>);

impl ToSql for Parameter<'_> {
    /// Writes times as SQLite's own functions do, so that the two can be compared.
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let mut text = Vec::new();
        let value = match self.0 {
            Field::Text(text) => ValueRef::Text(text),
            Field::Bytes(bytes) => ValueRef::Blob(bytes),
            Field::Null => ValueRef::Null,
            Field::Integer(number) => ValueRef::Integer(number),
            Field::Float(number) => ValueRef::Real(number),
            Field::Bool(truth) => ValueRef::Integer(truth.into()),
            Field::Timestamp(micros) | Field::TimestampTz(micros) => {
                calendar::print_timestamp(micros, b' ', &mut text);
                if let Field::TimestampTz(_) = self.0 {
                    text.extend_from_slice(b"+00:00");
                }
                ValueRef::Text(&text)
            }
            other => {
                print::field(other, &mut text);
                ValueRef::Text(&text)
            }
        };
        value.to_sql(assign)
    }
}
