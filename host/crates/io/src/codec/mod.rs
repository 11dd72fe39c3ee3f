//! Compression. It is written in the framings of Hadoop's codecs, and read in others too.

mod blocks;
mod encoder;
mod members;
mod parallel;
mod window;

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use encoder::Encoder;
use members::Members;
pub use members::TrailingBytes;
pub use parallel::ParallelEncoder;

/// Other tools use these extensions, beside those of [`Codec::extension`].
const OTHER_EXTENSIONS: [(Codec, &[&str]); 6] = [
    (Codec::Gzip, &["gzip", "bgz", "bgzf", "tgz"]),
    (Codec::Bzip2, &["bzip2", "tbz", "tbz2"]),
    (Codec::Zstd, &["zstd", "tzst"]),
    (Codec::Deflate, &["zlib", "zz"]),
    (Codec::Xz, &["lzma", "txz", "tlz"]),
    (Codec::Snappy, &["sz"]),
];

/// `.br` means Brotli only after these, since it also ends names such as `example.com.br`, and
/// Brotli has no magic number.
const BEFORE_BROTLI: [&str; 10] = [
    "csv", "html", "json", "jsonl", "log", "ndjson", "tar", "tsv", "txt", "xml",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    /// This is a zlib stream, as Hadoop's `DefaultCodec` writes it.
    Deflate,
    Xz,
    Snappy,
    Lz4,
    /// Brotli is read, but never written.
    Brotli,
}

impl Codec {
    /// These are the codecs that are written, under the names that `--compress` takes.
    pub const ALL: [(&str, Self); 7] = [
        ("gzip", Self::Gzip),
        ("bzip2", Self::Bzip2),
        ("zstd", Self::Zstd),
        ("deflate", Self::Deflate),
        ("xz", Self::Xz),
        ("snappy", Self::Snappy),
        ("lz4", Self::Lz4),
    ];

    /// Returns the usual extension, with the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Deflate => ".deflate",
            Self::Xz => ".xz",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Brotli => ".br",
        }
    }

    /// Returns the codec that the extension of `path` names, in any letter case.
    pub fn for_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let is_named = |name: &str| extension.eq_ignore_ascii_case(name);
        if is_named("br") {
            let inner = Path::new(path.file_stem()?).extension()?;
            let is_data = BEFORE_BROTLI
                .iter()
                .any(|known| inner.eq_ignore_ascii_case(known));
            return is_data.then_some(Self::Brotli);
        }
        let mut usual = Self::ALL.into_iter().map(|(_, codec)| codec);
        let mut others = OTHER_EXTENSIONS.into_iter();
        (usual.find(|codec| is_named(&codec.extension()[1..]))).or_else(|| {
            Some(
                others
                    .find(|(_, names)| names.iter().any(|name| is_named(name)))?
                    .0,
            )
        })
    }

    /// Reads all the members of a file. Truncation and corruption are errors, but an empty file
    /// and zeros after a member are not. A window that is too long is `OutOfMemory`.
    pub fn decoder(
        self,
        mut input: impl BufRead + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        if input.fill_buf()?.is_empty() {
            return Ok(Box::new(io::empty()));
        }
        Ok(Box::new(Members::new(self, input, window::LONGEST_LOG)?))
    }

    /// Reads a block within a file as [`Self::decoder`] would, but allows no long window.
    pub fn buffered_decoder<'a>(
        self,
        input: impl BufRead + Send + 'a,
    ) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(Box::new(Members::new(self, input, window::USUAL_LOG)?))
    }

    /// Compresses into `out`, which is whole only after [`Encoder::finish`].
    pub fn encoder<W: Write>(self, out: W) -> io::Result<Encoder<W>> {
        Encoder::new(self, out)
    }
}

#[cfg(test)]
mod tests;
