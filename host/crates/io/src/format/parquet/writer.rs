//! Parquet, with a row group for each chunk, and the library's statistics for each column.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use mrhost_batch::{DataType, StructField, arrow};
use mrhost_core::error::{Error, Result};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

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
        _: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        if columns.is_empty() {
            return Err(Error::data("Parquet cannot hold records without fields"));
        } else if let Some(column) = columns.iter().find(|column| has_empty_struct(&column.kind)) {
            let name = &column.name;
            return Err(failed(format!(
                "a struct in {name} has no fields; --output-schema can give it some"
            )));
        }
        let properties = WriterProperties::builder()
            .set_compression(self.compression)
            .set_max_row_group_row_count(None);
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
