//! Hadoop's framing of snappy and lz4.
//!
//! A block is its uncompressed length, then chunks until that length is reached. A chunk is its
//! compressed length, then raw snappy or lz4. Lengths are 32 bits, big-endian.

use std::io::{self, BufRead, Read, Write};

/// The most that a chunk may hold, compressed or not. Hadoop's default is 256 KiB.
const MAX_CHUNK: usize = 32 << 20;

#[derive(Clone, Copy)]
pub(super) enum BlockCodec {
    Snappy,
    Lz4,
}

impl BlockCodec {
    /// Writes `data`, which must fit Hadoop's buffer, as a block of one chunk.
    pub(super) fn write_block(self, data: &[u8], out: &mut impl Write) -> io::Result<()> {
        let chunk = match self {
            Self::Snappy => snap::raw::Encoder::new().compress_vec(data)?,
            Self::Lz4 => lz4_flex::block::compress(data),
        };
        let lengths = [data.len(), chunk.len()].map(|length| (length as u32).to_be_bytes());
        out.write_all(lengths.as_flattened())?;
        out.write_all(&chunk)
    }

    /// Decompresses at most `limit` bytes into the start of `out`, and counts them.
    fn decompress(self, chunk: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        // Neither codec expands more than this, so a short chunk cannot claim a large buffer.
        let limit = limit.min(chunk.len().saturating_mul(255));
        if out.len() < limit {
            out.resize(limit, 0);
        }
        let out = &mut out[..limit];
        match self {
            Self::Snappy => snap::raw::Decoder::new()
                .decompress(chunk, out)
                .map_err(corrupt),
            Self::Lz4 => lz4_flex::block::decompress_into(chunk, out).map_err(corrupt),
        }
    }
}

pub(super) struct BlockReader<R> {
    codec: BlockCodec,
    input: R,
    /// Uncompressed bytes of the current block that are in chunks not yet read.
    block_left: usize,
    chunk: Vec<u8>,
    plain: Vec<u8>,
    /// The part of `plain` not yet given out.
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> BlockReader<R> {
    pub(super) fn new(codec: BlockCodec, input: R) -> Self {
        Self {
            codec,
            input,
            block_left: 0,
            chunk: Vec::new(),
            plain: Vec::new(),
            unread: 0..0,
        }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let length = self.read_length()?;
        if length > MAX_CHUNK {
            return Err(corrupt(format!("a chunk claims {length} bytes")));
        }
        self.chunk.clear();
        let mut chunk = self.input.by_ref().take(length as u64);
        if chunk.read_to_end(&mut self.chunk)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let limit = self.block_left.min(MAX_CHUNK);
        self.unread = 0..self.codec.decompress(&self.chunk, limit, &mut self.plain)?;
        self.block_left -= self.unread.len();
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.block_left > 0 {
                self.read_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.block_left = self.read_length()?;
            }
        }
        let count = (&self.plain[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }
}

fn corrupt(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("corrupt, or not in Hadoop's block framing: {cause}");
    io::Error::new(io::ErrorKind::InvalidData, message)
}
