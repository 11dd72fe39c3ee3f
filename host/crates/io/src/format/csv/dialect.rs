//! Finds where a file's table starts, and what separates its fields.

use std::path::Path;

use mrhost_core::error::{Error, Position, Result};
use mrhost_core::warnings::{ReaderWarnings, Warning};

use super::tokenizer::{Dialect, Tokenizer};
use super::{Csv, advice};
use crate::format::text::delimiter::Delimiter;
use crate::input::signature::{HEAD_BYTES, UTF8_BOM};
use crate::input::window::ByteWindow;

pub(super) const SAMPLE_BYTES: usize = 16 << 10;
const SAMPLE_ROWS: usize = 10;

/// These delimiters are looked for if none is given. Each comes before those that it contains.
const USUAL_DELIMITERS: [&str; 6] = [";", "\t", "||", "|~|", "~|~", "|"];

/// Moves `source` to the table. Returns its dialect, and whether it has only one column.
pub(super) fn find_table(
    source: &mut ByteWindow,
    csv: &Csv,
    warnings: &mut ReaderWarnings,
) -> Result<(Dialect, bool)> {
    let path = source.path().to_owned();
    let head = source.peek(HEAD_BYTES)?;
    if head.starts_with(UTF8_BOM) {
        source.consume(UTF8_BOM.len());
    }
    let declared = declared_delimiter(source.peek(HEAD_BYTES)?);
    for _ in 0..csv.skip_rows.max(declared.is_some().into()) {
        if !Delimiter::Newline.skip_record(source)? {
            break;
        }
    }
    let position = Position::Byte(source.offset());
    let sample = source.peek(SAMPLE_BYTES)?;
    let sample = &sample[..sample.len().min(SAMPLE_BYTES)];
    check_encoding(&path, sample)?;
    let mut dialect = csv.dialect.clone();
    let declared =
        declared.filter(|&byte| Some(byte) != dialect.quote && Some(byte) != dialect.escape);
    match declared {
        _ if csv.is_delimiter_given => {}
        Some(byte) => dialect.delimiter = vec![byte],
        None if csv.follows_extension && super::is_tab_separated(&path) => {
            dialect.delimiter = vec![b'\t'];
        }
        None => match evident_delimiter(sample, &dialect) {
            Some((byte, warning)) => {
                dialect.delimiter = vec![byte];
                warnings.add_once(warning, position);
            }
            None => {
                check_commas(&path, sample, &dialect)?;
                if has_unusual_delimiter(sample, &dialect) {
                    warnings.add_once(&advice::OTHER_DELIMITER, position);
                }
            }
        },
    }
    let is_one_column = widths(sample, &dialect, &dialect.delimiter).first() == Some(&1);
    Ok((dialect, is_one_column))
}

/// Returns the delimiter that a line such as Excel's `sep=;` declares.
fn declared_delimiter(head: &[u8]) -> Option<u8> {
    let line = head.split(|byte| b"\r\n".contains(byte)).next()?;
    match line {
        [b's', b'e', b'p', b'=', byte] | [b'"', b's', b'e', b'p', b'=', byte, b'"'] => {
            Some(*byte).filter(|byte| byte.is_ascii() && *byte != b'"')
        }
        _ => None,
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

/// Returns the only usual delimiter in the first row, if it gives the next row as many fields.
fn evident_delimiter(sample: &[u8], dialect: &Dialect) -> Option<(u8, &'static Warning)> {
    let cuts_first_row = |delimiter: &[u8]| widths(sample, dialect, delimiter).first() > Some(&1);
    let mut found =
        (advice::EVIDENT_DELIMITERS.iter()).filter(|delimiter| cuts_first_row(&[delimiter.0]));
    let (byte, warning) = found.next()?;
    let is_alone = found.next().is_none()
        && ![",", "||", "|~|", "~|~"]
            .iter()
            .any(|delimiter| cuts_first_row(delimiter.as_bytes()))
        && ![dialect.quote, dialect.escape].contains(&Some(*byte));
    let rows = widths(sample, dialect, &[*byte]);
    (is_alone && rows.get(1).is_none_or(|second| *second == rows[0])).then_some((*byte, warning))
}

/// Refuses a file that may have another delimiter.
fn check_commas(path: &Path, sample: &[u8], dialect: &Dialect) -> Result<()> {
    let commas = widths(sample, dialect, b",");
    for candidate in USUAL_DELIMITERS {
        let is_present = memchr::memmem::find(sample, candidate.as_bytes()).is_some();
        let candidate_widths = || widths(sample, dialect, candidate.as_bytes());
        // In `a|b||c`, the two bars enclose an empty field.
        let is_whole = || {
            let bars = widths(sample, dialect, b"|");
            candidate != "||"
                || bars.first().copied() == candidate_widths().first().map(|width| 2 * width - 1)
        };
        if is_present && fits(&candidate_widths(), &commas) && is_whole() {
            let (path, name) = (path.display(), candidate.escape_default());
            let message = format!("the fields of {path} seem to be separated by '{name}'");
            return Err(Error::data(message).with_help(format!(
                "use --csv-delimiter '{name}', or --csv-delimiter ',' if commas are right"
            )));
        }
    }
    Ok(())
}

/// Returns whether another delimiter makes a table of the sample. The arguments are the widths of
/// the rows by that delimiter and by commas.
fn fits(candidate: &[usize], commas: &[usize]) -> bool {
    let is_table = |rows: &[usize]| rows[0] > 1 && rows[0] == rows[1];
    let is_one_column = commas.first() == Some(&1);
    match candidate {
        [] => false,
        // The first row may be a title.
        [first, ..] if is_one_column => *first > 1 || candidate.windows(2).any(is_table),
        _ => candidate.windows(2).take(1).any(is_table),
    }
}

/// Returns whether commas give one column, while the header's first run of marks, such as `::`,
/// gives a table.
fn has_unusual_delimiter(sample: &[u8], dialect: &Dialect) -> bool {
    let text = String::from_utf8_lossy(sample);
    let header = text
        .trim_start()
        .split(['\r', '\n'])
        .next()
        .unwrap_or_default();
    let is_text = |character: char| {
        character.is_alphanumeric() || " _-./\\()[]\"',\u{fffd}".contains(character)
    };
    let Some(marks) = header.split(is_text).find(|marks| !marks.is_empty()) else {
        return false;
    };
    let rows = widths(sample, dialect, marks.as_bytes());
    widths(sample, dialect, b",").first() == Some(&1)
        && matches!(rows[..], [first, second, ..] if first > 1 && first == second)
}

/// Counts the fields in each of the first rows, supposing that `delimiter` separates them.
fn widths(mut sample: &[u8], dialect: &Dialect, delimiter: &[u8]) -> Vec<usize> {
    let mut tokenizer = Tokenizer::new(Dialect {
        delimiter: delimiter.into(),
        ..dialect.clone()
    });
    let mut widths = Vec::new();
    while !sample.is_empty() && widths.len() < SAMPLE_ROWS {
        tokenizer.clear();
        let pushed = tokenizer.push(sample, true);
        // The sample may end inside a quoted field.
        let width = tokenizer.fields().len() + usize::from(pushed.line_end.is_none());
        if width > 1 || !tokenizer.is_empty() {
            widths.push(width);
        }
        sample = &sample[pushed.length + pushed.line_end.unwrap_or(0)..];
    }
    widths
}
