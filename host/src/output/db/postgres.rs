//! Loads a PostgreSQL table with `COPY`.
//!
//! Columns of exactly the job's types are sent in binary. For any others the rows go as text,
//! which the server parses, refusing what does not fit where a cast would cut or round it.

use std::io::Write;

use postgres::Transaction;
use postgres::types::{Oid, Type};

use super::connect::{self, Settings};
use super::{Feed, Load, quote};
use crate::format::batch::{Batch, Column, Field, Kind, print};
use crate::output::{layout, skipped};
use crate::support::error::{Error, ErrorKind, Result};

/// The server silently cuts a longer name.
const MAX_NAME: usize = 63;
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = b"\xff\xff";

pub(super) fn check_column(column: &Column, name: &str) -> Result<()> {
    if let Column::Text(strings) = column
        && let Some(text) = strings.iter().find(|text| text.contains(&0))
    {
        return Err(layout::unfit_text(
            text,
            name,
            "PostgreSQL",
            "has a zero byte",
        ));
    }
    Ok(())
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
    let failed = |error| failed(load, &error);

    let mut client = settings.connect()?;
    let mut transaction = client.transaction().map_err(failed)?;
    let existing = create_if_absent(&mut transaction, &table, load).map_err(failed)?;
    if !load.is_guess {
        let types = column_types(load, &existing)?;
        copy(&mut transaction, &table, load, &types)?;
    }
    match load.rows {
        Some(_) => transaction
            .commit()
            .map_err(|error| match error.as_db_error() {
                Some(_) => failed(error),
                None => failed(error).with_help(
                    "the server's answer to COMMIT was lost: the table has all the rows or none",
                ),
            }),
        None => transaction.rollback().map_err(failed),
    }
}

fn failed(load: &Load<'_>, error: &(dyn std::error::Error + 'static)) -> Error {
    let message = format!("cannot load the table {} in PostgreSQL", load.table);
    Error::new(ErrorKind::Io, message).with_detail("cause", connect::describe(error))
}

/// The table's columns, with their types.
fn create_if_absent(
    transaction: &mut Transaction<'_>,
    table: &str,
    load: &Load<'_>,
) -> Result<Vec<(String, Oid)>, postgres::Error> {
    // Even IF NOT EXISTS needs the right to create, which one who only inserts may lack.
    let absent = transaction.query_one("SELECT to_regclass($1) IS NULL", &[&table])?;
    if absent.try_get(0)? {
        // Without this, one of two jobs that create the table together would fail.
        transaction.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&table])?;
        let definitions = load.column_list(|kind| match kind {
            Kind::Text => " text",
            Kind::Bytes => " bytea",
            Kind::Integer => " bigint",
            Kind::Float => " double precision",
            _ => unreachable!("other types have been refused"),
        });
        let create = format!("CREATE TABLE IF NOT EXISTS {table} ({definitions})");
        transaction.execute(&create, &[])?;
    }
    // A domain counts as the type that it is based on.
    let columns = transaction.query(
        "SELECT attname::text, coalesce(nullif(typbasetype, 0), atttypid) \
         FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid \
         WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum",
        &[&table],
    )?;
    let column = |row: &postgres::Row| Ok((row.try_get(0)?, row.try_get(1)?));
    columns.iter().map(column).collect()
}

/// The type of the column that each field goes to.
fn column_types(load: &Load<'_>, existing: &[(String, Oid)]) -> Result<Vec<Oid>> {
    let column_type = |(name, kind): &(String, Kind)| {
        let Some(&(_, oid)) = existing.iter().find(|(other, _)| other == name) else {
            let names: Vec<_> = existing.iter().map(|(name, _)| name.clone()).collect();
            return Err(load.no_such_column(name, &names));
        };
        // The server would take the printed form for the value.
        if *kind != Kind::Text && (*kind == Kind::Bytes) != (oid == Type::BYTEA.oid()) {
            let table = load.table;
            let message = format!("the column {name} of the table {table} cannot hold {kind}");
            return Err(Error::data(message));
        }
        Ok(oid)
    };
    load.columns.iter().map(column_type).collect()
}

fn copy(
    transaction: &mut Transaction<'_>,
    table: &str,
    load: &Load<'_>,
    types: &[Oid],
) -> Result<()> {
    let own_types = load.columns.iter().map(|(_, kind)| match kind {
        Kind::Text => Type::TEXT.oid(),
        Kind::Bytes => Type::BYTEA.oid(),
        Kind::Integer => Type::INT8.oid(),
        Kind::Float => Type::FLOAT8.oid(),
        _ => unreachable!("other types have been refused"),
    });
    let is_binary = own_types.eq(types.iter().copied());
    let (format, header, trailer) = if is_binary {
        ("binary", BINARY_HEADER, BINARY_TRAILER)
    } else {
        ("text", &[][..], &[][..])
    };
    let columns = load.column_list(|_| "");
    let statement = format!("COPY {table} ({columns}) FROM STDIN (FORMAT {format})");
    let writer = transaction.copy_in(&statement);
    let mut writer = writer.map_err(|error| failed(load, &error))?;
    let mut send = |bytes: &[u8]| {
        writer
            .write_all(bytes)
            .map_err(|error| failed(load, &error))
    };

    send(header)?;
    let mut rows = Vec::new();
    let feed: Feed<'_> = load.rows.unwrap_or(&|_| Ok(()));
    feed(&mut |batch| {
        rows.clear();
        if is_binary {
            binary_rows(batch, &mut rows);
        } else {
            text_rows(batch, types, &mut rows);
        }
        send(&rows)
    })?;
    send(trailer)?;
    writer
        .finish()
        .map(drop)
        .map_err(|error| failed(load, &error))
}

fn binary_rows(batch: &Batch, out: &mut Vec<u8>) {
    let fields = (batch.columns().count() as u16).to_be_bytes();
    for row in 0..batch.len {
        out.extend(fields);
        for column in batch.columns() {
            let bytes = match column.get(row) {
                Field::Text(bytes) | Field::Bytes(bytes) => bytes,
                Field::Integer(number) => &number.to_be_bytes(),
                Field::Float(number) => &number.to_be_bytes(),
                _ => unreachable!("other types have been refused"),
            };
            out.extend((bytes.len() as u32).to_be_bytes());
            out.extend_from_slice(bytes);
        }
    }
}

fn text_rows(batch: &Batch, types: &[Oid], out: &mut Vec<u8>) {
    for row in 0..batch.len {
        for (index, (column, &oid)) in batch.columns().zip(types).enumerate() {
            if index > 0 {
                out.push(b'\t');
            }
            match column.get(row) {
                Field::Text(bytes) | Field::Bytes(bytes) if oid == Type::BYTEA.oid() => {
                    // The hexadecimal form of bytea allows spaces between the pairs.
                    out.extend(b"\\\\x");
                    print::field(Field::Bytes(bytes), out);
                }
                Field::Text(text) => skipped::escape(text, out),
                number => print::field(number, out),
            }
        }
        out.push(b'\n');
    }
}
