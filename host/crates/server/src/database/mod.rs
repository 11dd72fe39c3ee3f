//! The server's SQLite file. What a transaction has written is on disk when it returns.

pub(crate) mod audit;
pub(crate) mod jobs;
pub(crate) mod storage;
pub(crate) mod tokens;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::threads::lock;
pub(crate) use rusqlite::Connection;
use rusqlite::{ErrorCode, Params, Row, TransactionBehavior};

use super::error::{ApiError, ApiResult};

/// Each script upgrades the format by one. The state folder's layout is part of the format.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
const IDLE_READERS: usize = 16;

pub(crate) struct Database {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

impl From<rusqlite::Error> for ApiError {
    fn from(error: rusqlite::Error) -> Self {
        let is_full = error.sqlite_error_code() == Some(ErrorCode::DiskFull);
        Self::internal(format_args!("the database says: {error}"), is_full)
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    Ok(connection)
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let failed = |error: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Io,
                format!("cannot open {}: {error}", path.display()),
            )
        };
        let mut writer = connect(path).map_err(|error| failed(&error))?;
        let found = migrate(&mut writer).map_err(|error| failed(&error))?;
        if found > MIGRATIONS.len() {
            let why = format!(
                "it has format {found}, and this mrhost knows {}",
                MIGRATIONS.len()
            );
            return Err(failed(&why).with_help("run the newer mrhost, or restore a backup"));
        }
        Ok(Self {
            path: path.into(),
            writer: Mutex::new(writer),
            readers: Mutex::default(),
        })
    }

    /// Runs `query` without waiting for any writer.
    pub(crate) fn read<T>(&self, query: impl FnOnce(&Connection) -> ApiResult<T>) -> ApiResult<T> {
        let idle = lock(&self.readers).pop();
        let mut reader = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = query(&*reader.transaction()?);
        let readers = &mut *lock(&self.readers);
        if readers.len() < IDLE_READERS {
            readers.push(reader);
        }
        result
    }

    /// Runs `change` in one transaction, so that all of it takes effect or none does.
    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Connection) -> ApiResult<T>,
    ) -> ApiResult<T> {
        let writer = &mut *lock(&self.writer);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

/// Upgrades the file, and returns the format that it had.
fn migrate(connection: &mut Connection) -> rusqlite::Result<usize> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (migration, format) in MIGRATIONS.iter().zip(1..).skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", format)?;
    }
    transaction.commit().map(|()| found as usize)
}

fn execute(db: &Connection, sql: &str, params: impl Params) -> ApiResult<usize> {
    Ok(db.prepare(sql)?.execute(params)?)
}

fn rows<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    of: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> ApiResult<Vec<T>> {
    let mut statement = db.prepare(sql)?;
    let rows = statement.query_map(params, of)?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Returns what a user has typed or pasted into a search, in the form that is compared.
fn sought(text: &str) -> String {
    text.trim().trim_start_matches("job://").to_lowercase()
}

/// SQLite has no unsigned numbers.
fn count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(|number| number.max(0) as u64)
}
