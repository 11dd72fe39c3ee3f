//! The lines of `_skipped`: path, tab, offset, tab, record.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mrhost_core::error::Position;

pub const FILE_NAME: &str = "_skipped";

pub(crate) fn line(path: &Path, position: Position, record: &[u8]) -> Vec<u8> {
    let offset = position.number();
    let mut line = Vec::new();
    escape(path.as_os_str().as_bytes(), &mut line);
    line.extend(format!("\t{offset}\t").bytes());
    escape(record, &mut line);
    line.push(b'\n');
    line
}

/// Makes `text` one field of a tab-separated line, as the text format of PostgreSQL's `COPY` does.
pub(crate) fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
}
