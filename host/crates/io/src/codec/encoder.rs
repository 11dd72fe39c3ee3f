//! Compresses a stream, to the same bytes however its writes are cut.

use std::io::{self, Write};

use super::Codec;
use super::blocks::BlockCodec;

/// Compressors get pieces of exactly this size, since their output can depend on where writes
/// end. Even when incompressible, a piece fits the 256 KiB buffers of Hadoop's block codecs.
const PIECE: usize = 128 << 10;

/// xz's default of 6 takes 94 MiB for each open file, where this level takes 32 MiB.
const XZ_LEVEL: u32 = 3;

pub struct Encoder<W: Write> {
    compressor: Compressor<W>,
    piece: Vec<u8>,
}

enum Compressor<W: Write> {
    Gzip(flate2::write::GzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Deflate(flate2::write::ZlibEncoder<W>),
    Xz(liblzma::write::XzEncoder<W>),
    Blocks(BlockCodec, W),
}

impl<W: Write> Encoder<W> {
    pub(super) fn new(codec: Codec, out: W) -> io::Result<Self> {
        let zlib_level = flate2::Compression::default();
        let compressor = match codec {
            Codec::Gzip => Compressor::Gzip(flate2::write::GzEncoder::new(out, zlib_level)),
            Codec::Bzip2 => Compressor::Bzip2(bzip2::write::BzEncoder::new(
                out,
                bzip2::Compression::best(),
            )),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Compressor::Zstd(encoder)
            }
            Codec::Deflate => Compressor::Deflate(flate2::write::ZlibEncoder::new(out, zlib_level)),
            Codec::Xz => Compressor::Xz(liblzma::write::XzEncoder::new(out, XZ_LEVEL)),
            Codec::Snappy => Compressor::Blocks(BlockCodec::Snappy, out),
            Codec::Lz4 => Compressor::Blocks(BlockCodec::Lz4, out),
            Codec::Brotli => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok(Self {
            compressor,
            piece: Vec::new(),
        })
    }

    fn compress_piece(&mut self) -> io::Result<()> {
        let piece = &self.piece;
        match &mut self.compressor {
            Compressor::Gzip(encoder) => encoder.write_all(piece),
            Compressor::Bzip2(encoder) => encoder.write_all(piece),
            Compressor::Zstd(encoder) => encoder.write_all(piece),
            Compressor::Deflate(encoder) => encoder.write_all(piece),
            Compressor::Xz(encoder) => encoder.write_all(piece),
            Compressor::Blocks(codec, out) => codec.write_block(piece, out),
        }?;
        self.piece.clear();
        Ok(())
    }

    /// Writes what is left and the trailer.
    pub fn finish(mut self) -> io::Result<W> {
        if !self.piece.is_empty() {
            self.compress_piece()?;
        }
        match self.compressor {
            Compressor::Gzip(encoder) => encoder.finish(),
            Compressor::Bzip2(encoder) => encoder.finish(),
            Compressor::Zstd(encoder) => encoder.finish(),
            Compressor::Deflate(encoder) => encoder.finish(),
            Compressor::Xz(encoder) => encoder.finish(),
            Compressor::Blocks(_, out) => Ok(out),
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE {
            self.compress_piece()?;
        }
        let count = data.len().min(PIECE - self.piece.len());
        self.piece.extend_from_slice(&data[..count]);
        Ok(count)
    }

    /// Does nothing: only [`Encoder::finish`] makes the output readable.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
