//! Loads a PostgreSQL table with `COPY`.

mod column;
mod decode;
mod exact;
mod parameters;
mod password_file;
mod query;
mod rows;
mod session;
mod settings;
mod tls;

use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::types::Type;

pub(super) use query::query;
pub(super) use rows::check_column;
pub(super) use settings::Settings;

use mrhost_batch::DataType;
use mrhost_core::error::{Error, Result};

use super::{FIRST_FIELD_NAMES, Feed, Load, quote};
use column::TableColumn;
use rows::Encoder;
use session::Session;

/// The server silently cuts a longer name.
const MAX_NAME: usize = 63;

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
    // Even IF NOT EXISTS needs the right to create, which one who only inserts may lack.
    let find = "SELECT WHERE to_regclass($1) IS NOT NULL";
    match session.run(session.client.query_opt(find, &[&table]))? {
        Some(_) => {}
        None if load.only_deletes() => return Ok(()),
        None => create(&session, &table, load)?,
    }
    if let Some(deletion) = load.deletion(&table) {
        // Without the lock, two jobs that replace the rows at once would leave those of both.
        // Unlike under TRUNCATE, readers go on, and see the old rows until the commit.
        let lock = format!("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE");
        for statement in load.rows.map(|_| lock).into_iter().chain([deletion]) {
            session.run(session.client.batch_execute(&statement))?;
        }
    }
    let (existing, is_utc) = (TableColumn::all(&session, &table)?, is_utc(&session)?);
    let no_rows: Feed<'_> = &|_| Ok(());
    if !load.is_guess {
        let encoder = Encoder::new(load, targets(load, &existing)?, is_utc);
        copy(&session, &table, &encoder, load.rows.unwrap_or(no_rows))?;
    } else if load.rows.is_none() {
        // An empty COPY into any one column shows whether this user may write on this server.
        let column = (existing.iter())
            .filter(|column| load.may_fill(&column.name))
            .max_by_key(|column| column.may_insert)
            .ok_or_else(|| no_such_column(load, FIRST_FIELD_NAMES[0], &existing))?;
        let encoder = Encoder::new(load, vec![column], is_utc);
        copy(&session, &table, &encoder, no_rows)?;
    }
    match load.rows {
        Some(_) => session.commit(),
        None => session.run(session.client.batch_execute("ROLLBACK")),
    }
}

/// Returns the type of a new column. Lists of lists are JSON, since an array cannot be ragged.
fn type_name(kind: &DataType) -> String {
    match kind.required() {
        DataType::Text | DataType::Unknown => "text",
        DataType::Bytes => "bytea",
        DataType::Integer => "bigint",
        DataType::Float => "double precision",
        DataType::Bool => "boolean",
        DataType::Date => "date",
        DataType::Timestamp => "timestamp",
        DataType::TimestampTz => "timestamptz",
        DataType::Decimal(it) => return format!("numeric({},{})", it.precision, it.scale),
        DataType::List(item) if !item.is_nested() => return format!("{}[]", type_name(item)),
        _ => "jsonb",
    }
    .into()
}

fn create(session: &Session<'_>, table: &str, load: &Load<'_>) -> Result<()> {
    let client = &session.client;
    // Without this lock, one of two jobs that create the table at once would fail.
    session.run(client.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&table]))?;
    let definitions = load.column_list(|kind| format!(" {}", type_name(kind)));
    let create = format!("CREATE TABLE IF NOT EXISTS {table} ({definitions})");
    session.run(client.execute(&create, &[])).map(drop)
}

/// Whether the session's time zone is UTC, under any of its names.
fn is_utc(session: &Session<'_>) -> Result<bool> {
    let ask = "SELECT WHERE current_setting('TimeZone') \
               ~* '^(Etc/)?(UTC|UCT|GMT|Universal|Zulu|Greenwich)([+-]?0)?$'";
    Ok(session.run(session.client.query_opt(ask, &[]))?.is_some())
}

/// Returns the column that each field goes to.
fn targets<'a>(load: &Load<'_>, existing: &'a [TableColumn]) -> Result<Vec<&'a TableColumn>> {
    let target = |(name, kind): &(String, DataType)| {
        let column = existing.iter().find(|column| column.name == *name);
        let column = column.ok_or_else(|| no_such_column(load, name, existing))?;
        // Bytes and other types do not mix: the server would take the printed form for the value.
        let mut scalar = kind.required();
        while let (DataType::List(item), true) = (scalar, column.is_array) {
            scalar = item.required();
        }
        let is_text = matches!(scalar, DataType::Text | DataType::Unknown);
        if !is_text && (*scalar == DataType::Bytes) != column.holds(&Type::BYTEA) {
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
