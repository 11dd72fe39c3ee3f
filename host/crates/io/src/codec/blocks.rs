//! The framings of snappy and lz4 that are only lengths and raw chunks.

use std::io::{self, BufRead, Read, Write};

use super::members::{Input, LZ4_LEGACY_FRAME, SNAPPY_JAVA};

/// A chunk holds at most this many bytes, compressed or not. Hadoop's default is 256 KiB.
const MAX_CHUNK: usize = 32 << 20;

/// The `lz4 -l` command puts this many bytes in each chunk but the last.
const LZ4_LEGACY_CHUNK: usize = 8 << 20;

/// A chunk is its compressed length in 32 bits, then raw snappy or lz4.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// Each block has its uncompressed length, then chunks up to that. Lengths are big-endian.
    HadoopSnappy,
    HadoopLz4,
    /// snappy-java, as in Spark and Kafka, writes a header of 16 bytes, then big-endian chunks.
    SnappyJava,
    /// A magic number comes first, then the chunks. Lengths are little-endian.
    Lz4Legacy,
}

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
    framing: Framing,
    pub input: Input<R>,
    has_begun: bool,
    /// This many uncompressed bytes of the current block are in chunks not yet read.
    block_left: usize,
    chunk: Vec<u8>,
    plain: Vec<u8>,
    /// This part of `plain` has not been given out yet.
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> BlockReader<R> {
    pub(super) fn new(framing: Framing, input: Input<R>) -> Self {
        Self {
            framing,
            input,
            has_begun: false,
            block_left: 0,
            chunk: Vec::new(),
            plain: Vec::new(),
            unread: 0..0,
        }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(match self.framing {
            Framing::Lz4Legacy => u32::from_le_bytes(bytes),
            _ => u32::from_be_bytes(bytes),
        } as usize)
    }

    /// Reads what stands between two blocks, or the next chunk. Returns `false` at the end.
    fn advance(&mut self) -> io::Result<bool> {
        let next = self.input.peek(SNAPPY_JAVA.len())?;
        let is_zero = next.iter().take(4).all(|&byte| byte == 0);
        let header = match self.framing {
            Framing::SnappyJava if next == SNAPPY_JAVA => 16,
            Framing::Lz4Legacy if next.starts_with(LZ4_LEGACY_FRAME) => 4,
            _ => 0,
        };
        // Hadoop writes a length of zero for an empty block, so padding reads as empty blocks.
        let is_padding = self.has_begun && is_zero && next.len() < 4;
        let is_at_end = next.is_empty() || is_padding;
        self.has_begun = true;
        match self.framing {
            _ if header > 0 => self.input.read_exact(&mut [0; 16][..header])?,
            Framing::HadoopSnappy if self.block_left > 0 => self.read_part(BlockCodec::Snappy)?,
            Framing::HadoopLz4 if self.block_left > 0 => self.read_part(BlockCodec::Lz4)?,
            Framing::HadoopSnappy | Framing::HadoopLz4 if !is_at_end => {
                self.block_left = self.read_length()?;
            }
            Framing::SnappyJava if !is_zero => self.read_chunk(BlockCodec::Snappy, MAX_CHUNK)?,
            Framing::Lz4Legacy if !is_zero => self.read_chunk(BlockCodec::Lz4, LZ4_LEGACY_CHUNK)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_part(&mut self, codec: BlockCodec) -> io::Result<()> {
        self.read_chunk(codec, self.block_left.min(MAX_CHUNK))?;
        self.block_left -= self.unread.len();
        Ok(())
    }

    fn read_chunk(&mut self, codec: BlockCodec, limit: usize) -> io::Result<()> {
        let length = self.read_length()?;
        if length > MAX_CHUNK {
            return Err(corrupt(format!("a chunk claims {length} bytes")));
        }
        self.chunk.clear();
        let mut chunk = self.input.by_ref().take(length as u64);
        if chunk.read_to_end(&mut self.chunk)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unread = 0..codec.decompress(&self.chunk, limit, &mut self.plain)?;
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if !self.advance()? {
                return Ok(0);
            }
        }
        let count = (&self.plain[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }
}

fn corrupt(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("corrupt, or in an unknown framing: {cause}");
    io::Error::new(io::ErrorKind::InvalidData, message)
}
