//! Parquet, with a required column for each field and a row group for each chunk.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::chunked::ChunkFormat;
use super::{RecordWriter, layout};
use crate::format::batch::{Batch, Column, Kind};
use crate::format::codec::Codec;
use crate::support::error::{Error, Result};

/// Strings are copied for the encoder this many at a time.
const STRINGS_AT_ONCE: usize = 1024;

#[derive(Clone)]
pub(super) struct Parquet(Compression);

impl Parquet {
    pub(super) fn new(codec: Option<Codec>) -> Result<Self> {
        Ok(Self(match codec {
            None => Compression::UNCOMPRESSED,
            Some(Codec::Gzip) => Compression::GZIP(Default::default()),
            Some(Codec::Zstd) => Compression::ZSTD(Default::default()),
            Some(Codec::Snappy) => Compression::SNAPPY,
            Some(Codec::Lz4) => Compression::LZ4_RAW,
            Some(Codec::Bzip2 | Codec::Deflate | Codec::Xz | Codec::Brotli) => {
                return Err(Error::usage(
                    "with --output-format parquet, --compress takes gzip, zstd, snappy or lz4",
                ));
            }
        }))
    }
}

impl ChunkFormat for Parquet {
    const EXTENSION: &str = ".parquet";
    const CHUNK_BYTES: usize = 16 << 20;

    fn start(
        &self,
        out: Box<dyn Write + Send>,
        names: Vec<String>,
        first: &Batch,
    ) -> Result<Box<dyn RecordWriter>> {
        if names.is_empty() {
            return Err(Error::data("Parquet cannot hold records without fields"));
        }
        let schema = schema(&names, first).map_err(failed)?;
        let properties = WriterProperties::builder().set_compression(self.0).build();
        let file = SerializedFileWriter::new(out, schema.into(), properties.into());
        Ok(Box::new(ParquetWriter {
            file: file.map_err(failed)?,
            names,
        }))
    }
}

fn schema(names: &[String], batch: &Batch) -> ParquetResult<Type> {
    let fields = names.iter().zip(batch.columns()).map(|(name, column)| {
        let (physical, logical) = match column.kind() {
            Kind::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
            Kind::Bytes => (PhysicalType::BYTE_ARRAY, None),
            Kind::Integer => (PhysicalType::INT64, None),
            Kind::Float => (PhysicalType::DOUBLE, None),
            _ => unreachable!("other types have been refused"),
        };
        Type::primitive_type_builder(name, physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::REQUIRED)
            .build()
            .map(Arc::new)
    });
    Type::group_type_builder("schema")
        .with_fields(fields.collect::<ParquetResult<_>>()?)
        .build()
}

struct ParquetWriter {
    file: SerializedFileWriter<Box<dyn Write + Send>>,
    names: Vec<String>,
}

impl RecordWriter for ParquetWriter {
    fn write(&mut self, chunk: &Batch) -> Result<()> {
        let mut group = self.file.next_row_group().map_err(failed)?;
        for (column, name) in chunk.columns().zip(&self.names) {
            if let Column::Text(strings) = column {
                for text in strings.iter() {
                    layout::utf8(text, name, "Parquet")?;
                }
            }
            if let Some(writer) = group.next_column().map_err(failed)? {
                write_column(column, writer).map_err(failed)?;
            }
        }
        group.close().map(drop).map_err(failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close().map(drop).map_err(failed)
    }
}

fn write_column(column: &Column, mut writer: SerializedColumnWriter<'_>) -> ParquetResult<()> {
    match column {
        Column::Text(strings) | Column::Bytes(strings) => {
            let writer = writer.typed::<ByteArrayType>();
            for start in (0..column.len()).step_by(STRINGS_AT_ONCE) {
                let rows = start..column.len().min(start + STRINGS_AT_ONCE);
                let base = strings.start(start);
                let data = &strings.data[base..strings.start(rows.end)];
                let data = bytes::Bytes::copy_from_slice(data);
                let item =
                    |row| data.slice(strings.start(row) - base..strings.start(row + 1) - base);
                let items: Vec<_> = rows.map(item).map(ByteArray::from).collect();
                writer.write_batch(&items, None, None)?;
            }
        }
        Column::Integers(numbers) => {
            writer
                .typed::<Int64Type>()
                .write_batch(numbers, None, None)?;
        }
        Column::Floats(numbers) => {
            writer
                .typed::<DoubleType>()
                .write_batch(numbers, None, None)?;
        }
        _ => unreachable!("other types have been refused"),
    }
    writer.close()
}

fn failed(error: ParquetError) -> Error {
    Error::data(format!("cannot write Parquet: {error}"))
}
