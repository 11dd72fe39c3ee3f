//! Reads the values of the input's flags.

use encoding_rs::Encoding;
use mrhost_batch::language;
use mrhost_core::flag::{Parsed, escaped_bytes};

use super::row::InputSchema;

const MAX_DELIMITER_BYTES: usize = 1024;

pub(crate) fn input_schema(text: &str) -> Parsed<InputSchema> {
    match text {
        "auto" => Ok(InputSchema::Auto),
        "infer" => Ok(InputSchema::Infer),
        _ => language::parse(text).map(InputSchema::Given),
    }
}

pub(crate) fn add<T>(values: &mut Vec<T>, value: Parsed<T>) -> Parsed {
    value.map(|value| values.push(value))
}

pub(crate) fn delimiter(text: &str) -> Parsed<Vec<u8>> {
    let bytes = escaped_bytes(text)?;
    match bytes.len() {
        1..=MAX_DELIMITER_BYTES => Ok(bytes),
        _ => Err(format!("expected 1 to {MAX_DELIMITER_BYTES} bytes")),
    }
}

pub(crate) fn csv_delimiter(text: &str) -> Parsed<Vec<u8>> {
    let bytes = delimiter(text)?;
    match bytes.iter().any(|byte| b"\r\n".contains(byte)) {
        true => Err(r"expected characters other than a line end, such as ';' or '\t'".into()),
        false => Ok(bytes),
    }
}

pub(crate) fn csv_character(text: &str) -> Parsed<u8> {
    // A backslash alone starts no escape.
    let bytes = escaped_bytes(if text == r"\" { r"\\" } else { text })?;
    match bytes[..] {
        [byte] if byte.is_ascii() && !b" \r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, other than a space or a line end".into()),
    }
}

pub(crate) fn encoding(text: &str) -> Parsed<&'static Encoding> {
    Encoding::for_label_no_replacement(text.as_bytes())
        .ok_or_else(|| "expected an encoding, such as windows-1252, shift_jis or utf-16le".into())
}

pub(crate) fn columns(text: &str) -> Parsed<Vec<String>> {
    let names: Vec<_> = text.split(',').map(|name| name.trim().to_owned()).collect();
    let distinct: std::collections::HashSet<_> = names.iter().collect();
    if distinct.len() < names.len() || names.iter().any(String::is_empty) {
        return Err("expected different names, separated by commas".into());
    }
    Ok(names)
}
