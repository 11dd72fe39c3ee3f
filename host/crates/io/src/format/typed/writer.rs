//! Writes the [typed file](mrhost_batch::typed_file) that a later step reads.

use std::io::Write;

use mrhost_batch::typed_file;
use mrhost_batch::{BATCH_BYTES, StructField};
use mrhost_core::error::Result;

use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::table::NamedBatch;
use crate::output::write_failed;

#[derive(Clone)]
pub(crate) struct Typed;

impl ChunkFormat for Typed {
    const HOLDS_PAIRS: bool = true;
    const CHUNK_BYTES: usize = BATCH_BYTES;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        _: &[StructField],
        _: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        out.write_all(&typed_file::MAGIC).map_err(write_failed)?;
        Ok(Box::new(TypedWriter {
            out,
            frame: Vec::new(),
        }))
    }
}

struct TypedWriter {
    out: Box<dyn Write + Send>,
    frame: Vec<u8>,
}

impl ChunkWriter for TypedWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        typed_file::encode_frame(&chunk.batch, &mut self.frame);
        self.out.write_all(&self.frame).map_err(write_failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let end = typed_file::end_frame();
        self.out.write_all(&end).map_err(write_failed)
    }
}
