//! Hive's name for a partition's folder: `COLUMN=VALUE`, with both percent-encoded.

use std::fmt::Write;

use mrhost_batch::{Field, print};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// File systems take no longer name than this.
const MAX_BYTES: usize = 255;

/// Appends the name and a slash. The error completes "the value …".
pub(super) fn push(
    path: &mut String,
    column: &str,
    value: Field<'_>,
    is_declared: bool,
) -> Result<(), String> {
    let start = path.len();
    escape(column, path);
    path.push('=');
    let mut printed = Vec::new();
    match value {
        // Spark refuses a table that has the folder `COLUMN=`, and writes this name instead.
        Field::Null | Field::Text([]) => path.push_str(NULL),
        Field::Bytes(_)
        | Field::List(..)
        | Field::Map(..)
        | Field::Struct(..)
        | Field::Tuple(..) => {
            return Err("is bytes or nested, which a folder's name cannot hold".into());
        }
        Field::Timestamp(_) | Field::TimestampTz(_) => {
            print::field(value, &mut printed);
            // Hive and Spark need a space, not a T, between the date and the time.
            printed
                .iter_mut()
                .filter(|byte| **byte == b'T')
                .for_each(|byte| *byte = b' ');
        }
        // An undeclared scale grows from batch to batch, and one value must have one folder.
        Field::Decimal(..) if !is_declared => {
            print::field(value, &mut printed);
            while printed.contains(&b'.') && matches!(printed.last(), Some(b'0' | b'.')) {
                printed.pop();
            }
        }
        _ => print::field(value, &mut printed),
    }
    let text = str::from_utf8(&printed).map_err(|_| "is not UTF-8")?;
    // Readers take these for null, unless they are spelt otherwise.
    let looks_null = text == NULL || text.eq_ignore_ascii_case("null");
    let (first, rest) = text.split_at(usize::from(looks_null));
    first
        .bytes()
        .for_each(|byte| _ = write!(path, "%{byte:02X}"));
    escape(rest, path);
    if path.len() - start > MAX_BYTES {
        return Err(format!("makes a folder's name of over {MAX_BYTES} bytes"));
    }
    path.push('/');
    Ok(())
}

/// Letters beyond ASCII stay as they are, because Spark would decode their bytes one by one.
fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        let is_plain = character.is_ascii_alphanumeric() || "-_.~".contains(character);
        if is_plain || !(character.is_ascii() || character.is_control()) {
            out.push(character);
        } else {
            let mut bytes = [0; 4];
            let bytes = character.encode_utf8(&mut bytes).bytes();
            bytes.for_each(|byte| _ = write!(out, "%{byte:02X}"));
        }
    }
}
