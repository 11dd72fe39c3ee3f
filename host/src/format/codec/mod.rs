//! Compression, in the framings that Hadoop's codecs read and write.
//!
//! This module names nothing else in the crate, so that a fuzzer can include it alone.

mod blocks;
mod encoder;
mod members;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use blocks::{BlockCodec, BlockReader};
pub(crate) use encoder::Encoder;

/// The largest window that a zstd or xz file may ask for is 128 MiB, as in `zstd --long`.
const MAX_WINDOW_LOG: u32 = 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    /// A zlib stream: Hadoop's `DefaultCodec`.
    Deflate,
    Xz,
    Snappy,
    Lz4,
}

impl Codec {
    /// Every codec, under the name that `--compress` takes.
    pub(crate) const ALL: [(&str, Self); 7] = [
        ("gzip", Self::Gzip),
        ("bzip2", Self::Bzip2),
        ("zstd", Self::Zstd),
        ("deflate", Self::Deflate),
        ("xz", Self::Xz),
        ("snappy", Self::Snappy),
        ("lz4", Self::Lz4),
    ];

    /// With the dot.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Deflate => ".deflate",
            Self::Xz => ".xz",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
        }
    }

    /// The codec that the extension of `path` names, in either case.
    pub(crate) fn for_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let mut codecs = Self::ALL.into_iter().map(|(_, codec)| codec);
        codecs.find(|codec| extension.eq_ignore_ascii_case(&codec.extension()[1..]))
    }

    /// Reads all the members of `input`. Truncation and corruption are errors.
    pub(crate) fn decoder(self, input: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
        self.buffered_decoder(BufReader::with_capacity(64 << 10, input))
    }

    /// As [`Self::decoder`], for input that needs no further buffer.
    pub(crate) fn buffered_decoder<'a>(
        self,
        mut input: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Deflate => Box::new(members::ZlibStreams::new(input)),
            Self::Xz => {
                let memory = (1 << MAX_WINDOW_LOG) + (1 << 20);
                let flags = liblzma::stream::CONCATENATED;
                let stream = liblzma::stream::Stream::new_stream_decoder(memory, flags)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
            }
            Self::Snappy => Box::new(BlockReader::new(BlockCodec::Snappy, input)),
            // Hadoop and the lz4 tool give one extension to two framings.
            Self::Lz4 => {
                let mut magic = Vec::new();
                input.by_ref().take(4).read_to_end(&mut magic)?;
                let is_frame = magic == members::LZ4_FRAME_MAGIC;
                let input = io::Cursor::new(magic).chain(input);
                if is_frame {
                    Box::new(members::Lz4Frames::new(input))
                } else {
                    Box::new(BlockReader::new(BlockCodec::Lz4, input))
                }
            }
        })
    }

    /// Compresses into `out`, which is whole only after [`Encoder::finish`].
    pub(crate) fn encoder<W: Write>(self, out: W) -> io::Result<Encoder<W>> {
        Encoder::new(self, out)
    }
}

#[cfg(test)]
mod tests;
