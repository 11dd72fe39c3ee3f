//! Recognizes, by their first bytes, files that would be garbage as text.

use std::io::Read;
use std::path::Path;

use super::source::{Reading, Stored};
use super::split::FileSplit;
use crate::format::codec::Codec;
use crate::support::error::{Error, OrCannot, Result};

/// Enough for every signature here.
pub(super) const HEAD_BYTES: usize = 10;

pub(super) const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// Each pattern goes on past the readable magic, so that no real text matches it.
pub(super) fn check_is_text(path: &Path, head: &[u8]) -> Result<()> {
    let compressed = |extension| format!("give it a name that ends in {extension}");
    let (what, help) = match head {
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            ("a Parquet file", "use --input-format parquet".into())
        }
        [b'S', b'E', b'Q', 1..=6, ..] => ("a SequenceFile", "use --input-format sequence".into()),
        [0x1f, 0x8b, 8, ..] => ("gzip data", compressed(".gz")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd data", compressed(".zst")),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz data", compressed(".xz")),
        [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => {
            ("bzip2 data", compressed(".bz2"))
        }
        [b'P', b'K', 3, 4, ..] => (
            "a zip archive or a spreadsheet",
            "unpack it or save it as CSV; --input-format whole-file reads it as it is".into(),
        ),
        _ => return Ok(()),
    };
    Err(Error::data(format!("{} is {what}, not text", path.display())).with_help(help))
}

/// The first bytes of the split's file, as stored.
pub(super) fn head(split: &FileSplit) -> Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    let mut file = Stored::open(&split.range(0, HEAD_BYTES as u64), 0)?.take(HEAD_BYTES as u64);
    file.read_to_end(&mut head).or_cannot("read", &split.path)?;
    Ok(head)
}

/// Whether a text file is stored as the very bytes that its reader frames.
pub(super) fn is_plain_text(whole: &FileSplit, reading: &Reading) -> Result<bool> {
    let path = &whole.path;
    if Codec::for_path(path).is_some() || reading.encoding.is_some() {
        return Ok(false);
    }
    let head = head(whole)?;
    check_is_text(path, &head)?;
    Ok(!matches!(head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]))
}
