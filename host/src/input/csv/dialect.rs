//! Finds where a file's table starts, and refuses a file that commas would misread.

use std::path::Path;

use crate::input::delimiter::Delimiter;
use crate::input::signature::{self, HEAD_BYTES, UTF8_BOM};
use crate::input::source::Source;
use crate::support::error::{Error, Result};

const SAMPLE_BYTES: usize = 16 << 10;
const SAMPLE_ROWS: usize = 10;

/// Moves `source` to the table, and returns the delimiter of its fields.
pub(super) fn find_table(source: &mut Source, delimiter: Option<u8>, skip_rows: u64) -> Result<u8> {
    let path = source.path().to_owned();
    let head = source.peek(HEAD_BYTES)?;
    signature::check_is_text(&path, head)?;
    if head.starts_with(UTF8_BOM) {
        source.consume(UTF8_BOM.len());
    }
    let declared = declared_delimiter(source.peek(HEAD_BYTES)?);
    for _ in 0..skip_rows.max(declared.is_some().into()) {
        if !skip_line(source)? {
            break;
        }
    }
    let sample = source.peek(SAMPLE_BYTES)?;
    let sample = &sample[..sample.len().min(SAMPLE_BYTES)];
    check_encoding(&path, sample)?;
    match delimiter.or(declared) {
        Some(delimiter) => Ok(delimiter),
        None => check_commas(&path, sample).map(|()| b','),
    }
}

/// Excel's `sep=;` line.
fn declared_delimiter(head: &[u8]) -> Option<u8> {
    let line = head.split(|byte| b"\r\n".contains(byte)).next()?;
    match line {
        [b's', b'e', b'p', b'=', byte] | [b'"', b's', b'e', b'p', b'=', byte, b'"'] => {
            Some(*byte).filter(|byte| byte.is_ascii() && *byte != b'"')
        }
        _ => None,
    }
}

/// Returns `false` at the end of the file.
fn skip_line(source: &mut Source) -> Result<bool> {
    loop {
        let (content, terminator) = Delimiter::Newline.scan(source)?;
        source.consume(content + terminator);
        if terminator > 0 || content == 0 {
            return Ok(terminator > 0);
        }
    }
}

/// ASCII in UTF-16 is valid UTF-8 too, with a zero beside each letter.
fn check_encoding(path: &Path, sample: &[u8]) -> Result<()> {
    let name = match sample {
        [1..=255, 0, 1..=255, 0, ..] => "utf-16le",
        [0, 1..=255, 0, 1..=255, ..] => "utf-16be",
        _ => return Ok(()),
    };
    let message = format!(
        "{} starts with zero bytes between its letters",
        path.display()
    );
    Err(Error::data(message).with_help(format!("if it is UTF-16, use --encoding {name}")))
}

fn check_commas(path: &Path, sample: &[u8]) -> Result<()> {
    for (rival, name) in [(b';', ";"), (b'\t', r"\t"), (b'|', "|")] {
        if sample.contains(&rival) && fits(&widths(sample, rival), &widths(sample, b',')) {
            let path = path.display();
            let message = format!("the fields of {path} seem to be separated by '{name}'");
            return Err(Error::data(message).with_help(format!(
                "use --csv-delimiter '{name}', or --csv-delimiter ',' if commas are right"
            )));
        }
    }
    Ok(())
}

/// Whether another delimiter makes a table of the sample, given the widths of the rows by each.
fn fits(rival: &[usize], commas: &[usize]) -> bool {
    let is_table = |rows: &[usize]| rows[0] > 1 && rows[0] == rows[1];
    let is_one_column = commas.first() == Some(&1);
    match rival {
        [] => false,
        // The first row may be a title.
        [first, ..] if is_one_column => *first > 1 || rival.windows(2).any(is_table),
        _ => rival.windows(2).take(1).any(is_table),
    }
}

/// The number of fields in each of the first rows.
fn widths(sample: &[u8], delimiter: u8) -> Vec<usize> {
    let mut builder = ::csv::ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true);
    let rows = builder.from_reader(sample).into_byte_records().flatten();
    rows.take(SAMPLE_ROWS).map(|row| row.len()).collect()
}
