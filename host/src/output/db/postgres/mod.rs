//! Loads a PostgreSQL table with `COPY`.

mod parameters;
mod password_file;
mod rows;
mod session;
mod settings;
mod tls;

use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::Row;
use tokio_postgres::types::{Oid, Type};

pub(super) use rows::check_column;
pub(super) use settings::Settings;

use super::{FIRST_FIELD_NAMES, Feed, Load, quote};
use crate::format::batch::Kind;
use crate::support::error::{Error, Result};
use rows::Encoder;
use session::Session;

/// The server silently cuts a longer name.
const MAX_NAME: usize = 63;

/// A column of the table.
struct TableColumn {
    name: String,
    /// For a domain, the type that it is based on.
    type_oid: Oid,
    /// `pg_attribute.atttypmod`, which holds a declared length.
    type_modifier: i32,
    type_name: String,
    may_insert: bool,
}

pub(super) fn run(settings: &Settings, load: &Load<'_>) -> Result<()> {
    let path: Vec<_> = load.table.splitn(2, '.').collect();
    let mut names = path
        .iter()
        .copied()
        .chain(load.columns.iter().map(|c| &*c.0));
    if let Some(name) = names.find(|name| name.len() > MAX_NAME) {
        let message = format!("the name {name} is over PostgreSQL's limit of {MAX_NAME} bytes");
        return Err(Error::usage(message));
    }
    let table = path.into_iter().map(quote).collect::<Vec<_>>().join(".");

    let failure = format!("cannot load the table {} in PostgreSQL", load.table);
    let session = Session::open(settings, load.cancel, failure)?;
    session.run(session.client.batch_execute("BEGIN"))?;
    create_if_absent(&session, &table, load)?;
    let existing = columns_of(&session, &table)?;
    let no_rows: Feed<'_> = &|_| Ok(());
    if !load.is_guess {
        let encoder = Encoder::new(load, targets(load, &existing)?);
        copy(&session, &table, &encoder, load.rows.unwrap_or(no_rows))?;
    } else if load.rows.is_none() {
        // An empty COPY into any one column shows whether this user may write on this server.
        let column = (existing.iter())
            .filter(|column| load.may_fill(&column.name))
            .max_by_key(|column| column.may_insert)
            .ok_or_else(|| no_such_column(load, FIRST_FIELD_NAMES[0], &existing))?;
        copy(&session, &table, &Encoder::new(load, vec![column]), no_rows)?;
    }
    match load.rows {
        Some(_) => session.commit(),
        None => session.run(session.client.batch_execute("ROLLBACK")),
    }
}

/// The type of a new column. An array cannot hold lists of different lengths, so those are JSON.
fn type_name(kind: &Kind) -> String {
    match kind.required() {
        Kind::Text | Kind::Unknown => "text",
        Kind::Bytes => "bytea",
        Kind::Integer => "bigint",
        Kind::Float => "double precision",
        Kind::Bool => "boolean",
        Kind::Date => "date",
        Kind::Timestamp => "timestamp",
        Kind::TimestampTz => "timestamptz",
        Kind::Decimal(it) => return format!("numeric({},{})", it.precision, it.scale),
        Kind::List(item) if !item.is_nested() => return format!("{}[]", type_name(item)),
        _ => "jsonb",
    }
    .into()
}

fn create_if_absent(session: &Session<'_>, table: &str, load: &Load<'_>) -> Result<()> {
    let client = &session.client;
    // Even IF NOT EXISTS needs the right to create, which one who only inserts may lack.
    let find = "SELECT WHERE to_regclass($1) IS NOT NULL";
    if session.run(client.query_opt(find, &[&table]))?.is_none() {
        // Without this, one of two jobs that create the table together would fail.
        session.run(client.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&table]))?;
        let definitions = load.column_list(|kind| format!(" {}", type_name(kind)));
        let create = format!("CREATE TABLE IF NOT EXISTS {table} ({definitions})");
        session.run(client.execute(&create, &[]))?;
    }
    Ok(())
}

fn columns_of(session: &Session<'_>, table: &str) -> Result<Vec<TableColumn>> {
    let query = "SELECT attname::text, coalesce(nullif(typbasetype, 0), atttypid), \
                 greatest(atttypmod, typtypmod), format_type(atttypid, atttypmod), \
                 has_column_privilege(attrelid, attnum, 'INSERT') \
                 FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid \
                 WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum";
    let rows = session.run(session.client.query(query, &[&table]))?;
    let column = |row: &Row| {
        Ok(TableColumn {
            name: row.try_get(0)?,
            type_oid: row.try_get(1)?,
            type_modifier: row.try_get(2)?,
            type_name: row.try_get(3)?,
            may_insert: row.try_get(4)?,
        })
    };
    let columns: Result<_, tokio_postgres::Error> = rows.iter().map(column).collect();
    columns.map_err(|error| session.failed(&error))
}

/// The column that each field goes to.
fn targets<'a>(load: &Load<'_>, existing: &'a [TableColumn]) -> Result<Vec<&'a TableColumn>> {
    let target = |(name, kind): &(String, Kind)| {
        let column = existing.iter().find(|column| column.name == *name);
        let column = column.ok_or_else(|| no_such_column(load, name, existing))?;
        // The server would take the printed form for the value.
        let is_bytea = column.type_oid == Type::BYTEA.oid();
        let is_text = matches!(kind.required(), Kind::Text | Kind::Unknown);
        if !is_text && (*kind.required() == Kind::Bytes) != is_bytea {
            let table = load.table;
            let message = format!("the column {name} of the table {table} cannot hold {kind}");
            return Err(Error::data(message));
        }
        Ok(column)
    };
    load.columns.iter().map(target).collect()
}

fn no_such_column(load: &Load<'_>, name: &str, existing: &[TableColumn]) -> Error {
    load.no_such_column(name, existing.iter().map(|column| &*column.name))
}

fn copy(session: &Session<'_>, table: &str, encoder: &Encoder<'_>, feed: Feed<'_>) -> Result<()> {
    let statement = encoder.statement(table);
    let mut sink = pin!(session.run(session.client.copy_in::<_, Bytes>(&statement))?);
    let mut send = |bytes: Bytes| session.run(sink.send(bytes));
    let (header, trailer) = encoder.header_and_trailer();
    send(header.into())?;
    feed(&mut |batch| send(encoder.encode(batch)?.into()))?;
    send(trailer.into())?;
    session.run(sink.finish()).map(drop)
}
