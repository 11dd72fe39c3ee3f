//! Writes the [typed file](crate::format::typed_file) that a later step reads.

use std::io::Write;

use super::chunked::ChunkFormat;
use super::{RecordWriter, write_failed};
use crate::format::batch::{BATCH_BYTES, Batch};
use crate::format::typed_file;
use crate::support::error::Result;

#[derive(Clone)]
pub(super) struct Typed;

impl ChunkFormat for Typed {
    const TAKES_ALL_TYPES: bool = true;
    const CHUNK_BYTES: usize = BATCH_BYTES;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        _names: Vec<String>,
        _first: &Batch,
    ) -> Result<Box<dyn RecordWriter>> {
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

impl RecordWriter for TypedWriter {
    fn write(&mut self, chunk: &Batch) -> Result<()> {
        typed_file::encode_frame(chunk, &mut self.frame);
        self.out.write_all(&self.frame).map_err(write_failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let end = typed_file::end_frame();
        self.out.write_all(&end).map_err(write_failed)
    }
}
