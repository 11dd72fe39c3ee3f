//! Parquet, with a row group for each chunk, and the library's statistics for each column.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use mrhost_batch::{Column, DataType, Field, StructField, arrow};
use mrhost_core::error::{Error, Result};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

use super::narrow::{self, NarrowTypes};
use crate::codec::Codec;
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::format::Writing;
use crate::output::inference::Header;
use crate::output::table::NamedBatch;

#[derive(Clone)]
pub(crate) struct Parquet {
    compression: Compression,
    narrow: Arc<NarrowTypes>,
}

impl Parquet {
    pub(crate) fn new(writing: &Writing) -> Result<Self> {
        let compression = match writing.codec {
            None if writing.is_codec_given => Compression::UNCOMPRESSED,
            Some(Codec::Gzip) => Compression::GZIP(Default::default()),
            Some(Codec::Zstd) => Compression::ZSTD(Default::default()),
            None | Some(Codec::Snappy) => Compression::SNAPPY,
            Some(Codec::Lz4) => Compression::LZ4_RAW,
            Some(Codec::Bzip2 | Codec::Deflate | Codec::Xz | Codec::Brotli) => {
                return Err(Error::usage(
                    "with --output-format parquet, --compress takes gzip, zstd, snappy or lz4",
                ));
            }
        };
        let narrow = Arc::clone(&writing.layout.narrow);
        Ok(Self {
            compression,
            narrow,
        })
    }
}

impl ChunkFormat for Parquet {
    const EXTENSION: &str = ".parquet";
    const HEADER: Header = Header::Types;
    const CHUNK_BYTES: usize = 16 << 20;

    fn start(
        &self,
        out: Box<dyn Write + Send>,
        columns: &[StructField],
        first: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        if columns.is_empty() {
            return Err(Error::data("Parquet cannot hold records without fields"));
        } else if let Some(column) = columns.iter().find(|column| has_empty_struct(&column.kind)) {
            let name = &column.name;
            return Err(failed(format!(
                "a struct in {name} has no fields; --output-schema can give it some"
            )));
        }
        let mut properties = WriterProperties::builder()
            .set_compression(self.compression)
            .set_max_row_group_row_count(None);
        for (name, column) in first.names.iter().zip(first.batch.columns()) {
            if seldom_repeats(column) {
                let path = ColumnPath::new(vec![name.clone()]);
                properties = properties.set_column_dictionary_enabled(path, false);
            }
        }
        // Parquet's own types say all that ours do, so the footer needs no copy of Arrow's schema.
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_schema_root("schema".into())
            .with_skip_arrow_metadata(true);
        let schema = arrow::schema(columns);
        let stored = narrow::record_batch(RecordBatch::new_empty(schema.clone()), &self.narrow)?;
        let file = ArrowWriter::try_new_with_options(out, stored.schema(), options);
        let file = file.map_err(failed)?;
        Ok(Box::new(ParquetWriter {
            file,
            schema,
            narrow: Arc::clone(&self.narrow),
        }))
    }
}

/// Whether a sample shows fewer than two rows for each value, when a dictionary only costs time.
fn seldom_repeats(column: &Column) -> bool {
    // With two rows for each value, a sample of k√rows is expected to hold k²/2 repeats.
    const K: usize = 16;
    let (rows, mut seen) = (column.len(), HashSet::new());
    let stride = rows.isqrt() / K;
    if stride < 2 {
        return false;
    }
    // A random row of each stretch is taken, so that values which cycle are seen to repeat.
    let mut random = 0u64;
    let sample = (0..rows - stride).step_by(stride).map(|start| {
        random = (random.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        column.get(start + (random >> 33) as usize % stride)
    });
    let mut repeats = sample.filter(|field| match *field {
        Field::Text(bytes) | Field::Bytes(bytes) => !seen.insert((bytes, 0)),
        Field::Integer(number) | Field::Timestamp(number) | Field::TimestampTz(number) => {
            !seen.insert((&[], number as u64))
        }
        Field::Float(number) => !seen.insert((&[], number.to_bits())),
        _ => true,
    });
    repeats.nth(K * K / 2).is_none()
}

fn has_empty_struct(kind: &DataType) -> bool {
    let children = kind.children();
    (kind.is_nested() && children.is_empty()) || children.into_iter().any(has_empty_struct)
}

struct ParquetWriter {
    file: ArrowWriter<Box<dyn Write + Send>>,
    schema: SchemaRef,
    narrow: Arc<NarrowTypes>,
}

impl ChunkWriter for ParquetWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        let table = chunk.record_batch(&self.schema, "Parquet")?;
        let table = narrow::record_batch(table, &self.narrow)?;
        self.file.write(&table).map_err(failed)?;
        self.file.flush().map_err(failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close().map(drop).map_err(failed)
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("cannot write Parquet: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_that_repeat_get_a_dictionary() {
        let cycling =
            |period: i64| Column::Integers((0..200_000).map(|row| row % period).collect());
        assert!([200_000, 150_000].map(cycling).iter().all(seldom_repeats));
        assert!(![40_000, 1024, 1].map(cycling).iter().any(seldom_repeats));
    }
}
