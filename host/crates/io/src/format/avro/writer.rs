//! Avro container files, with a record for each row.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use mrhost_batch::{DataType, Field, StructField, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::hash::Sha256;
use serde_json::{Value, json};

use crate::codec::Codec;
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::inference::{Header, with_names};
use crate::output::table::NamedBatch;
use crate::output::write_failed;

/// A block ends with the record that brings it to this size, before compression.
const BLOCK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Avro {
    codec: Option<Codec>,
    codec_name: &'static str,
}

impl Avro {
    pub(crate) fn new(codec: Option<Codec>) -> Result<Self> {
        let codec_name = match codec {
            None => "null",
            Some(Codec::Deflate | Codec::Gzip) => "deflate",
            Some(Codec::Snappy) => "snappy",
            Some(Codec::Zstd) => "zstandard",
            Some(Codec::Bzip2) => "bzip2",
            Some(Codec::Xz) => "xz",
            Some(Codec::Lz4 | Codec::Brotli) => {
                return Err(Error::usage(
                    "with --output-format avro, --compress takes deflate, gzip, snappy, zstd, bzip2 or xz",
                ));
            }
        };
        Ok(Self { codec, codec_name })
    }

    fn compress(self, block: &[u8]) -> io::Result<Vec<u8>> {
        match self.codec {
            None => Ok(block.into()),
            Some(Codec::Deflate | Codec::Gzip) => {
                let mut encoder =
                    flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                encoder.write_all(block)?;
                encoder.finish()
            }
            Some(Codec::Snappy) => {
                let mut stored = snap::raw::Encoder::new().compress_vec(block)?;
                stored.extend(crc32fast::hash(block).to_be_bytes());
                Ok(stored)
            }
            // Some readers need the frame to state its size.
            Some(Codec::Zstd) => zstd::bulk::compress(block, 0),
            Some(codec) => {
                let mut encoder = codec.encoder(Vec::new())?;
                encoder.write_all(block)?;
                encoder.finish()
            }
        }
    }
}

impl ChunkFormat for Avro {
    const EXTENSION: &str = ".avro";
    const HEADER: Header = Header::Types;
    /// The first chunk gives the types, so it is as large as Parquet's.
    const CHUNK_BYTES: usize = 16 << 20;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        columns: &[StructField],
        first: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        if columns.is_empty() {
            return Err(Error::data("Avro cannot hold records without fields"));
        }
        let schema = record(columns, &mut 0)?.to_string();
        let mut header = b"Obj\x01".to_vec();
        long(2, &mut header);
        for text in ["avro.schema", &schema, "avro.codec", self.codec_name] {
            bytes(text.as_bytes(), &mut header);
        }
        long(0, &mut header);
        // The sync mark is a hash: it must not be in the data, and a random one would make equal
        // runs differ.
        let mut block = Vec::new();
        fill_block(columns, first, 0, &mut block);
        let mut hash = Sha256::default();
        hash.update(&header);
        hash.update(&block);
        let sync = hash.finish()[..16].to_vec();
        header.extend(&sync);
        out.write_all(&header).map_err(write_failed)?;
        Ok(Box::new(AvroWriter {
            out,
            avro: *self,
            columns: columns.into(),
            sync,
            block,
        }))
    }
}

struct AvroWriter {
    out: Box<dyn Write + Send>,
    avro: Avro,
    columns: Vec<StructField>,
    sync: Vec<u8>,
    block: Vec<u8>,
}

impl ChunkWriter for AvroWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        chunk.check_utf8("Avro")?;
        let mut start = 0;
        while start < chunk.batch.len {
            let end = fill_block(&self.columns, chunk, start, &mut self.block);
            let stored = self.avro.compress(&self.block).map_err(write_failed)?;
            self.block.clear();
            long((end - start) as i64, &mut self.block);
            bytes(&stored, &mut self.block);
            self.block.extend(&self.sync);
            self.out.write_all(&self.block).map_err(write_failed)?;
            start = end;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Replaces `block` with the records from `row` on, and returns the first row that is not in it.
fn fill_block(
    columns: &[StructField],
    chunk: &NamedBatch<'_>,
    mut row: usize,
    block: &mut Vec<u8>,
) -> usize {
    block.clear();
    while row < chunk.batch.len && block.len() < BLOCK_BYTES {
        for (member, column) in columns.iter().zip(chunk.batch.columns()) {
            value(&member.kind, column.get(row), block);
        }
        row += 1;
    }
    row
}

/// Returns the schema of an Avro record. `records` counts those so far, to give each its own name.
fn record(members: &[StructField], records: &mut usize) -> Result<Value> {
    let name = match *records {
        0 => "Row".into(),
        number => format!("Struct{number}"),
    };
    *records += 1;
    let field = |member: &StructField| {
        let name = checked_name(&member.name)?;
        let mut field = json!({"name": name, "type": schema(&member.kind, records)?});
        if member.kind.is_optional() {
            field["default"] = Value::Null;
        }
        Ok(field)
    };
    let fields: Vec<_> = members.iter().map(field).collect::<Result<_>>()?;
    Ok(json!({"type": "record", "name": name, "fields": fields}))
}

fn checked_name(name: &str) -> Result<&str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if name.bytes().all(is_allowed)
        && name.starts_with(|character: char| !character.is_ascii_digit())
    {
        return Ok(name);
    }
    let name = escape::excerpt(name.as_bytes(), 200);
    Err(
        Error::data(format!("Avro cannot hold a field named \"{name}\"")).with_help(
            "its names have only the letters A to Z, _ and digits, and no digit first: \
         rename the field, or use --output-format parquet",
        ),
    )
}

fn schema(kind: &DataType, records: &mut usize) -> Result<Value> {
    let logical = |of: &str, name: &str| json!({"type": of, "logicalType": name});
    Ok(match kind {
        _ if *kind.required() == DataType::Unknown => "null".into(),
        DataType::Optional(inner) => json!(["null", schema(inner, records)?]),
        DataType::Text | DataType::Unknown => "string".into(),
        DataType::Bytes => "bytes".into(),
        DataType::Integer => "long".into(),
        DataType::Float => "double".into(),
        DataType::Bool => "boolean".into(),
        DataType::Date => logical("int", "date"),
        DataType::Timestamp => logical("long", "local-timestamp-micros"),
        DataType::TimestampTz => logical("long", "timestamp-micros"),
        DataType::Decimal(it) => json!({
            "type": "bytes",
            "logicalType": "decimal",
            "precision": it.precision,
            "scale": it.scale,
        }),
        DataType::List(item) => json!({"type": "array", "items": schema(item, records)?}),
        DataType::Map(_, value) => json!({"type": "map", "values": schema(value, records)?}),
        DataType::Struct(members) => record(members, records)?,
        DataType::Tuple(members) => record(&with_names(members.clone()), records)?,
    })
}

/// Appends `field` as the file's type `kind`, which may be optional where its column is not.
fn value(kind: &DataType, field: Field<'_>, out: &mut Vec<u8>) {
    if kind.is_optional() && *kind.required() != DataType::Unknown {
        long((!matches!(field, Field::Null)).into(), out);
    }
    match (field, kind.required()) {
        (Field::Null, _) => {}
        (Field::Text(text) | Field::Bytes(text), _) => bytes(text, out),
        (Field::Integer(number) | Field::Timestamp(number) | Field::TimestampTz(number), _) => {
            long(number, out)
        }
        (Field::Date(days), _) => long(days.into(), out),
        (Field::Float(number), _) => out.extend(number.to_le_bytes()),
        (Field::Bool(truth), _) => out.push(truth.into()),
        (Field::Decimal(units, _), _) => {
            // Avro takes the fewest bytes that keep the sign.
            let spare_bits = (units ^ units >> 127).leading_zeros() as usize - 1;
            bytes(&units.to_be_bytes()[spare_bits / 8..], out);
        }
        (Field::List(list, row), DataType::List(item)) => {
            items(list.span(row), out, |at, out| {
                value(item, list.items.get(at), out)
            });
        }
        (Field::Map(map, row), DataType::Map(_, of)) => items(map.span(row), out, |at, out| {
            key(map.keys.get(at), out);
            value(of, map.values.get(at), out);
        }),
        (
            Field::Struct(it, row) | Field::Tuple(it, row),
            DataType::Struct(members) | DataType::Tuple(members),
        ) => {
            for (member, column) in members.iter().zip(&it.fields) {
                value(&member.kind, column.get(row), out);
            }
        }
        _ => unreachable!("a chunk has the file's types"),
    }
}

fn items(span: std::ops::Range<usize>, out: &mut Vec<u8>, item: impl Fn(usize, &mut Vec<u8>)) {
    if !span.is_empty() {
        long(span.len() as i64, out);
        span.for_each(|at| item(at, out));
    }
    long(0, out);
}

/// Avro's keys are strings, so any other is written as it is in JSON.
fn key(field: Field<'_>, out: &mut Vec<u8>) {
    match field {
        Field::Text(text) => bytes(text, out),
        Field::Bytes(key) => bytes(BASE64_STANDARD.encode(key).as_bytes(), out),
        _ => {
            let mut text = Vec::new();
            print::field(field, &mut text);
            bytes(&text, out);
        }
    }
}

fn long(number: i64, out: &mut Vec<u8>) {
    let mut bits = (number << 1 ^ number >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

fn bytes(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
