//! Writes the [typed file](crate::format::typed_file) that a later step reads.

use std::io::Write;

use super::chunked::{ChunkFormat, ChunkWriter};
use super::table::Table;
use super::write_failed;
use crate::format::batch::{BATCH_BYTES, Member};
use crate::format::typed_file;
use crate::support::error::Result;

#[derive(Clone)]
pub(super) struct Typed;

impl ChunkFormat for Typed {
    const HOLDS_PAIRS: bool = true;
    const CHUNK_BYTES: usize = BATCH_BYTES;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        _: &[Member],
        _: &Table<'_>,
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
    fn write(&mut self, chunk: &Table<'_>) -> Result<()> {
        typed_file::encode_frame(&chunk.batch, &mut self.frame);
        self.out.write_all(&self.frame).map_err(write_failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let end = typed_file::end_frame();
        self.out.write_all(&end).map_err(write_failed)
    }
}
