//! JSON objects as columns on a terminal.

use std::io::{self, Write};

use mrhost::Result;
use mrhost_core::escape::line as escape;
use serde_json::Value;

use crate::cli::print;

/// Formats a value as one line, whatever a tenant has put in it.
pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape(text.as_bytes()).replace('\t', " "),
        Value::Number(number) if number.is_f64() => {
            format!("{:.2}", number.as_f64().unwrap_or(0.0))
        }
        other => escape(other.to_string().as_bytes()),
    }
}

/// JSON leaves some of the characters that a terminal obeys as they are, so this escapes them.
pub(super) fn json(value: &Value) -> String {
    let mut safe = String::new();
    for character in format!("{value:#}").chars() {
        let is_plain = |text: &str| escape(text.as_bytes()) == text;
        match character <= '~' || is_plain(character.encode_utf8(&mut [0; 4])) {
            true => safe.push(character),
            false => safe += &format!("\\u{:04x}", u32::from(character)),
        }
    }
    safe
}

pub(super) fn print_items(items: &[Value], columns: &[&str], is_json: bool) -> Result<()> {
    if is_json {
        return print(|out| writeln!(out, "{}", json(&items.into())));
    }
    let head = columns
        .iter()
        .map(|column| column.to_ascii_uppercase())
        .collect();
    let rows = items
        .iter()
        .map(|item| columns.iter().map(|column| cell(&item[column])).collect());
    print(|out| write(out, [head].into_iter().chain(rows).collect()))
}

pub(super) fn write(out: &mut dyn Write, rows: Vec<Vec<String>>) -> io::Result<()> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
            .min(40)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(text, width)| format!("{text:width$}"));
        writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end())
    })
}
