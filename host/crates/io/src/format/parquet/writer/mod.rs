//! Parquet, with a row group for each chunk, and the library's statistics for each column.

mod leaf;
mod schema;

use std::io::Write;

use mrhost_batch::{Batch, StructField};
use mrhost_core::error::{Error, Result};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::codec::Codec;
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::inference::Header;
use crate::output::table::NamedBatch;

#[derive(Clone)]
pub(crate) struct Parquet(Compression);

impl Parquet {
    pub(crate) fn new(codec: Option<Codec>) -> Result<Self> {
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
        }
        let schema = schema::of(columns).map_err(failed)?;
        let properties = WriterProperties::builder().set_compression(self.0).build();
        let file = SerializedFileWriter::new(out, schema.into(), properties.into());
        Ok(Box::new(ParquetWriter {
            file: file.map_err(failed)?,
            columns: columns.into(),
        }))
    }
}

struct ParquetWriter {
    file: SerializedFileWriter<Box<dyn Write + Send>>,
    columns: Vec<StructField>,
}

impl ParquetWriter {
    fn write_group(&mut self, chunk: &Batch) -> ParquetResult<()> {
        let mut group = self.file.next_row_group()?;
        let columns = chunk.columns().zip(&self.columns);
        for leaf in columns.flat_map(|(column, member)| leaf::leaves(column, &member.kind)) {
            if let Some(mut writer) = group.next_column()? {
                leaf.write(chunk.len, writer.untyped())?;
                writer.close()?;
            }
        }
        group.close().map(drop)
    }
}

impl ChunkWriter for ParquetWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        chunk.check_utf8("Parquet")?;
        self.write_group(&chunk.batch).map_err(failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close().map(drop).map_err(failed)
    }
}

fn failed(error: ParquetError) -> Error {
    Error::data(format!("cannot write Parquet: {error}"))
}
