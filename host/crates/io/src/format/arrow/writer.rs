//! Arrow's file or stream, with a record batch for each chunk.

use std::io::Write;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, SchemaRef};
use mrhost_batch::{StructField, arrow};
use mrhost_core::error::{Error, Result};

use crate::codec::Codec;
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::inference::Header;
use crate::output::table::NamedBatch;

#[derive(Clone)]
pub(super) struct Arrow {
    pub compression: Option<CompressionType>,
    /// A stream has no footer, so that its reader need not seek.
    is_stream: bool,
}

impl Arrow {
    pub(super) fn new(codec: Option<Codec>, is_stream: bool) -> Result<Self> {
        let compression = codec.map(|codec| match codec {
            Codec::Lz4 => Ok(CompressionType::LZ4_FRAME),
            Codec::Zstd => Ok(CompressionType::ZSTD),
            _ => Err(Error::usage(
                "with --output-format arrow, --compress takes zstd or lz4",
            )),
        });
        Ok(Self {
            compression: compression.transpose()?,
            is_stream,
        })
    }
}

impl ChunkFormat for Arrow {
    const EXTENSION: &str = ".arrow";
    const HEADER: Header = Header::Types;
    const CHUNK_BYTES: usize = 4 << 20;

    fn start(
        &self,
        out: Box<dyn Write + Send>,
        columns: &[StructField],
        _: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        let schema = arrow::schema(columns);
        let options = IpcWriteOptions::default().try_with_compression(self.compression);
        let form = options.and_then(|options| match self.is_stream {
            true => StreamWriter::try_new_with_options(out, &schema, options).map(Form::Stream),
            false => FileWriter::try_new_with_options(out, &schema, options).map(Form::File),
        });
        let form = form.map_err(failed)?;
        Ok(Box::new(ArrowWriter { form, schema }))
    }
}

struct ArrowWriter {
    form: Form,
    schema: SchemaRef,
}

enum Form {
    File(FileWriter<Box<dyn Write + Send>>),
    Stream(StreamWriter<Box<dyn Write + Send>>),
}

impl ChunkWriter for ArrowWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        let table = chunk.record_batch(&self.schema, "Arrow")?;
        let written = match &mut self.form {
            Form::File(file) => file.write(&table),
            Form::Stream(stream) => stream.write(&table),
        };
        written.map_err(failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let finished = match &mut self.form {
            Form::File(file) => file.finish(),
            Form::Stream(stream) => stream.finish(),
        };
        finished.map_err(failed)
    }
}

fn failed(error: ArrowError) -> Error {
    Error::data(format!("cannot write Arrow: {error}"))
}
