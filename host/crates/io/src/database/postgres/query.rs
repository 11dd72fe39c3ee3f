//! Reads the rows of a query from PostgreSQL, in its binary format.

use std::error::Error as StdError;
use std::pin::pin;

use futures_util::TryStreamExt;
use mrhost_batch::StructField;
use mrhost_core::error::{Error, Result};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use super::decode::Decoder;
use super::session::Session;
use super::settings::Settings;
use crate::database::query::{BATCH_BYTES, BATCH_ROWS, Query, RowSink, check_names, needs_cast};

/// Functions that the query calls see its snapshot too, and none of them can write.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";

/// A value as the server sent it.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(in crate::database) fn query(
    url: &str,
    query: &Query<'_>,
    sink: &mut dyn RowSink,
) -> Result<Vec<StructField>> {
    let of_input = |error: Error| error.edited(|text| text.replace("--db", "--input"));
    let settings = Settings::parse(url).map_err(of_input)?;
    let failure = "--query failed in PostgreSQL".into();
    let session = Session::open(&settings, query.cancel, failure).map_err(of_input)?;
    session.run(session.client.batch_execute(BEGIN))?;
    let statement = session.run(session.client.prepare(query.sql))?;
    if !statement.params().is_empty() {
        return Err(Error::usage("--query has a parameter such as $1")
            .with_help("write the value in its place"));
    }
    let mut decoders = Vec::new();
    for column in statement.columns() {
        let decoder = Decoder::new(column.type_(), column.type_modifier());
        let refuse = |casts| {
            let fault = format!(
                "has the type {}, which rows cannot hold",
                column.type_().name()
            );
            needs_cast(column.name(), &fault, casts)
        };
        decoders.push((column.name(), decoder.map_err(refuse)?));
    }
    check_names(&members(&decoders))?;
    let are_settled = decoders.iter().all(|(_, decoder)| decoder.is_settled());
    sink.begin(&members(&decoders), are_settled)?;

    // The connection reads from its socket only while a batch is awaited, which bounds the memory.
    let stream = session.run(session.client.query_raw(&statement, [0_i32; 0]))?;
    let (mut stream, mut done) = (pin!(stream), 0);
    loop {
        let most = (query.limit - done).min(BATCH_ROWS as u64) as usize;
        let (rows, has_ended) = session.run(async {
            let (mut rows, mut bytes) = (Vec::with_capacity(most), 0);
            while rows.len() < most && bytes < BATCH_BYTES {
                let Some(row) = stream.try_next().await? else {
                    return Ok((rows, true));
                };
                bytes += row.raw_size_bytes();
                rows.push(row);
            }
            Ok((rows, false))
        })?;
        let mut columns = Vec::new();
        for (index, (name, decoder)) in decoders.iter_mut().enumerate() {
            let values = raw_values(&rows, index).map_err(|error| session.failed(&error))?;
            columns.push(decoder.decode(&values).map_err(|(row, fault)| {
                let problem = format!("has {} in row {}", fault.found, done + row as u64);
                needs_cast(name, &problem, fault.casts)
            })?);
        }
        sink.write(columns, rows.len())?;
        done += rows.len() as u64;
        if has_ended {
            return Ok(members(&decoders));
        } else if done == query.limit {
            session.cancel_statement();
            return Ok(members(&decoders));
        }
    }
}

fn members(decoders: &[(&str, Decoder)]) -> Vec<StructField> {
    let member = |(name, decoder): &(&str, Decoder)| StructField {
        name: (*name).into(),
        kind: decoder.kind(),
    };
    decoders.iter().map(member).collect()
}

fn raw_values(rows: &[Row], column: usize) -> Result<Vec<Option<&[u8]>>, tokio_postgres::Error> {
    let values = rows
        .iter()
        .map(|row| row.try_get::<_, Option<Raw<'_>>>(column));
    values.map(|value| Ok(value?.map(|raw| raw.0))).collect()
}
