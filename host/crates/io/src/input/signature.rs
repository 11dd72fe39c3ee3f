//! Recognizes binary formats by their first bytes, so that none is read as another.

use std::io::Read;
use std::path::Path;

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_store::ReadAt;

use super::split::FileSplit;
use super::window::{Reading, Stored};
use crate::codec::Codec;
use crate::format::FORMATS;

/// This many bytes hold every signature here. Tar's lies furthest into the file.
pub(crate) const HEAD_BYTES: usize = 264;

pub(crate) const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// The kinds of file, grouped by what the user can do with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signature {
    /// The file holds rows, and the second string names the `--input-format` that reads them.
    Format(&'static str, &'static str),
    /// The file holds rows that no format here reads.
    Table(&'static str),
    /// The file holds other data that can be converted to rows.
    Data(&'static str),
    Compressed(&'static str, Codec),
    Tar,
    Zip,
    /// The file is archived or compressed in a way that mrhost does not read.
    Packed(&'static str),
    Other(&'static str),
}

impl Signature {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        use Signature::{Compressed, Data, Format, Other, Packed, Table};
        let head = &head[..head.len().min(HEAD_BYTES)];
        let is_binary = is_binary(head);
        let is_utf8 = || !str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
        let has = |magic: &[u8]| head.starts_with(magic);
        let own = FORMATS.iter().find_map(|format| {
            let (what, is_own) = format.signature?;
            is_own(head).then_some(Format(what, format.name))
        });
        Some(match head {
            _ if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar "))
                && head.contains(&0) =>
            {
                Self::Tar
            }
            _ if own.is_some() => return own,
            _ if has(b"ORC") && is_binary => Table("an ORC file"),
            _ if has(b"FEA1\0") => Table("a Feather file of version 1"),
            _ if has(b"RCF\x01") => Table("a Hive RCFile"),
            _ if has(b"DATABLK*") && is_binary => Data("an HBase HFile"),
            _ if has(b"SQLite format 3\0") => Data("an SQLite database"),
            _ if head.get(8..12) == Some(b"DUCK") && is_binary => Data("a DuckDB database"),
            _ if has(b"\x89HDF\r\n") => Data("an HDF5 file"),
            [b'C', b'D', b'F', 1 | 2 | 5, 0, ..] => Data("a NetCDF file"),
            _ if has(b"\x93NUMPY") => Data("a NumPy array"),
            [0x80, 4 | 5, 0x95, ..] | [0x80, 2 | 3, b'}' | b']' | b'c' | b'(', ..] => {
                Data("a Python pickle")
            }
            _ if has(b"<stata_dta>") => Data("a Stata file"),
            _ if has(b"$FL2@(#)") || has(b"$FL3@(#)") => Data("an SPSS file"),
            _ if head.get(12..16) == Some(b"\xc2\xea\x81\x60") => Data("a SAS file"),
            _ if has(b"RDX2\nX\n") || has(b"RDX3\nX\n") || has(b"X\n\0\0\0") => Data("R data"),
            _ if has(b"BAM\x01") => Data("a BAM file"),
            _ if has(b"\xd0\xcf\x11\xe0\xa1\xb1") => Data("an Excel or other Office file"),
            [0x1f, 0x8b, 8, ..] => Compressed("gzip data", Codec::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Compressed("zstd data", Codec::Zstd)
            }
            _ if has(b"\xfd7zXZ\0") => Compressed("xz data", Codec::Xz),
            [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => {
                Compressed("bzip2 data", Codec::Bzip2)
            }
            // An empty stream has only its end mark.
            [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => {
                Compressed("bzip2 data", Codec::Bzip2)
            }
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => {
                Compressed("lz4 data", Codec::Lz4)
            }
            _ if has(b"\xff\x06\0\0sNaPpY") || has(b"\x82SNAPPY\0") => {
                Compressed("Snappy data", Codec::Snappy)
            }
            [0x78, 0x9c, ..] => Compressed("zlib data", Codec::Deflate),
            [0x78, 0xda, ..] if is_binary || !is_utf8() => Compressed("zlib data", Codec::Deflate),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if has(b"7z\xbc\xaf\x27\x1c") => Packed("a 7-Zip archive"),
            _ if has(b"Rar!\x1a\x07") => Packed("a RAR archive"),
            [0x1f, 0x9d, 0x89..=0x90, ..] => Packed("the output of compress (.Z)"),
            _ if has(b"\x89LZO\0") => Packed("LZO data"),
            _ if has(b"LZIP\x01") => Packed("lzip data"),
            _ if has(b"LZ4Block") && is_binary => Packed("the block stream of lz4-java"),
            [b'%', b'P', b'D', b'F', b'-', b'1' | b'2', b'.', ..] => Other("a PDF document"),
            _ if has(b"\x89PNG\r\n") => Other("a PNG image"),
            [0xff, 0xd8, 0xff, 0xdb | 0xe0..=0xef, ..] => Other("a JPEG image"),
            _ => return None,
        })
    }

    pub(crate) fn holds_records(self) -> bool {
        matches!(self, Self::Format(..) | Self::Table(_) | Self::Tar)
    }

    /// Makes the error for the file `path`, which was taken for `expected`, such as "text".
    pub(crate) fn refusal(self, path: &Path, expected: &str) -> Error {
        const AS_IT_IS: &str = "--input-format whole-file reads it as it is";
        let (what, help) = match self {
            Self::Format(what, name) => (what, format!("use --input-format {name}")),
            Self::Table(what) | Self::Data(what) => {
                (what, format!("convert it to Parquet or CSV; {AS_IT_IS}"))
            }
            Self::Compressed(what, codec) if Codec::for_path(path) == Some(codec) => {
                (what, "decompress it first".into())
            }
            Self::Compressed(what, codec) => {
                let extension = codec.extension();
                (what, format!("give it a name that ends in {extension}"))
            }
            Self::Tar => (
                "a tar archive",
                "give it a name that ends in .tar, or unpack it if it lies in an archive".into(),
            ),
            Self::Zip => (
                "a zip archive or a spreadsheet",
                "save a spreadsheet as CSV; give an archive a name that ends in .zip, \
                 or unpack it if it lies in an archive"
                    .into(),
            ),
            Self::Packed(what) => (what, "unpack it first".into()),
            Self::Other(what) => (what, format!("leave it out with --exclude; {AS_IT_IS}")),
        };
        Error::data(format!("{} is {what}, not {expected}", path.display())).with_help(help)
    }
}

/// Text may start with `ORC` or `PAR1` too, but does not go on with these control codes.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    (head.iter().take(32)).any(|byte| matches!(byte, 0 | 3..=8 | 0x10..=0x19))
}

pub(crate) fn check_is_text(path: &Path, head: &[u8]) -> Result<()> {
    Signature::of(head).map_or(Ok(()), |found| Err(found.refusal(path, "text")))
}

/// Says what a file really is, after the binary `--input-format` `format` has refused it.
/// `expected` names that format's files, as in "Parquet".
pub(crate) fn explain(error: Error, split: &FileSplit, format: &str, expected: &str) -> Error {
    let (ErrorKind::Data, Ok(head)) = (error.kind(), head(split)) else {
        return error;
    };
    let is_text = || {
        head.len() > 4
            && head
                .iter()
                .all(|byte| *byte >= b' ' || b"\t\r\n".contains(byte))
    };
    match Signature::of(&head) {
        Some(Signature::Format(_, name)) if name == format => error,
        Some(Signature::Compressed(what, _)) => {
            let message = format!("{} is {what}, not {expected}", split.path.display());
            let help = "decompress it first; or, if it holds text, use --input-format text or csv";
            Error::data(message).with_help(help)
        }
        Some(other) => other.refusal(&split.path, expected),
        None if is_text() => {
            error.with_help("it looks like text: use --input-format text, csv or jsonl")
        }
        None => error,
    }
}

/// Reads the first bytes of the split's file, as stored.
pub(crate) fn head(split: &FileSplit) -> Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    let mut file = Stored::open(&split.range(0, HEAD_BYTES as u64), 0)?.take(HEAD_BYTES as u64);
    file.read_to_end(&mut head).or_cannot("read", &split.path)?;
    Ok(head)
}

/// Waits for the first bytes of a stream.
pub(crate) fn stream_head(stream: &dyn ReadAt) -> Result<Vec<u8>> {
    let (mut head, mut length) = ([0; HEAD_BYTES], 0);
    while length < HEAD_BYTES {
        match stream.read_at(&mut head[length..], length as u64)? {
            0 => break,
            count => length += count,
        }
    }
    Ok(head[..length].into())
}

/// Returns the codec that the first bytes of a stream show.
pub(crate) fn codec_of(stream: &dyn ReadAt) -> Result<Option<Codec>> {
    Ok(match Signature::of(&stream_head(stream)?) {
        Some(Signature::Compressed(_, codec)) => Some(codec),
        _ => None,
    })
}

/// Returns whether a text file can be read as stored, with no decompressing or decoding.
pub(crate) fn is_plain_text(whole: &FileSplit, reading: &Reading) -> Result<bool> {
    if Codec::for_path(&whole.path).is_some() || reading.encoding.is_some() {
        return Ok(false);
    }
    is_plain_head(&whole.path, &head(whole)?)
}

/// Returns whether text that starts with `head` needs no decoding, or refuses a binary format.
pub(crate) fn is_plain_head(path: &Path, head: &[u8]) -> Result<bool> {
    check_is_text(path, head)?;
    Ok(!matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]))
}
