//! JSON Lines accepts what serde_json accepts. Any bytes give the same columns of any schema at any
//! split size and buffer size, and in CSV whether rows are read one or many at a time.

use std::fs;
use std::sync::Arc;

use mrhost_batch::{Batch, Column, json, language};
use mrhost_core::error::Result;
use mrhost_io::format::csv::{Csv, Dialect};
use mrhost_io::format::jsonl::{JsonDocument, JsonLines};
use mrhost_io::input::FileFormat;
use mrhost_io::input::FileSplit;
use mrhost_io::input::row::{RowSpec, Spellings};
use mrhost_io::input::window::Reading;

use super::{Record, pick};

const TYPES: [&str; 14] = [
    "text",
    "int",
    "float",
    "bool",
    "bytes",
    "date",
    "timestamp",
    "timestamptz",
    "decimal(6,2)",
    "list<int?>",
    "list<struct<a:text?,b:float?>>",
    "map<text,text?>",
    "map<date,list<bool>>",
    "struct<a:int?,b:struct<a:text>?>",
];

/// Settings, the types of the columns, and the file.
pub type Case<'a> = ([u8; 5], [u8; 3], &'a [u8]);

pub fn check(([kind, option, split, buffer, batch], types, content): Case<'_>) {
    let usual = Reading {
        max_record_size: pick(&[5000, 30], option),
        ..Reading::default()
    };
    let odd = Reading {
        buffer_size: usize::from(buffer) + 1,
        batch_size: usize::from(batch) + 1,
        ..usual
    };
    let (split_size, spec) = (u64::from(split) + 16, spec(types, option & 2 > 0));
    match kind % 4 {
        0 => check_text(content),
        1 => {
            let format = |reading| JsonLines {
                spec: spec.clone(),
                reading,
            };
            let whole = records(&format(usual), content, u64::MAX).ok();
            assert_eq!(records(&format(odd), content, split_size).ok(), whole);
        }
        2 => {
            let format = |reading| JsonDocument {
                spec: spec.clone(),
                reading,
            };
            let read = |reading| records(&format(reading), content, u64::MAX).ok();
            assert_eq!(read(odd), read(usual));
        }
        _ => {
            let format = |checked_rows, reading| Csv {
                dialect: Dialect {
                    quote: pick(&[Some(b'"'), None], option >> 2),
                    escape: pick(&[None, Some(b'\\')], option >> 3),
                    ..Dialect::default()
                },
                is_delimiter_given: true,
                follows_extension: false,
                keeps_empty_rows: option & 16 > 0,
                decimal_mark: pick(&[None, Some(','), Some('.')], option >> 6),
                has_header: option & 32 > 0,
                skip_rows: 0,
                checked_rows,
                spec: spec.clone(),
                reading,
            };
            // The rows that are checked for another dialect are read one at a time.
            let read = |format| records(&format, content, u64::MAX).map_err(|it| it.to_string());
            assert_eq!(read(format(1, odd)), read(format(u64::MAX, usual)));
        }
    }
}

/// For the columns `a`, `b` and `c`.
pub(super) fn spec(types: [u8; 3], names_spellings: bool) -> Arc<RowSpec> {
    let column = |(name, byte): (&str, u8)| {
        format!(
            "{name}:{}{}",
            pick(&TYPES, byte / 2),
            pick(&["?", ""], byte)
        )
    };
    let columns: Vec<_> = ["a", "b", "c"].into_iter().zip(types).map(column).collect();
    let named = |text: &str| Vec::from_iter(names_spellings.then(|| text.to_owned()));
    let spellings = Spellings {
        nulls: named("-"),
        trues: named("+"),
        falses: named("na"),
        date_formats: named("%d/%m/%Y"),
        timestamp_formats: [named("%s"), named("%d %b %y %I.%M%p %z")].concat(),
    };
    let members = language::parse(&columns.join(",")).unwrap();
    Arc::new(RowSpec::new(Some(members), spellings, Default::default()))
}

fn check_text(line: &[u8]) {
    // The reader also takes NaN and Infinity, and has a limit on nesting.
    if line.len() > 900 || line.iter().any(|byte| b"\r\nNI".contains(byte)) {
        return;
    }
    let line = [b" [", line, b"]"].concat();
    let format = JsonLines {
        spec: Arc::default(),
        reading: Reading::default(),
    };
    let is_json = str::from_utf8(&line)
        .is_ok_and(|it| serde_json::from_str::<serde::de::IgnoredAny>(it).is_ok());
    if let Ok(records) = records(&format, &line, u64::MAX) {
        assert_eq!(records[0].1.is_some(), is_json);
    }
}

/// Each value as JSON. Every batch must be well formed, and its text UTF-8.
pub(super) fn records(
    format: &dyn FileFormat,
    content: &[u8],
    split_size: u64,
) -> Result<Vec<Record>> {
    let (path, length) = (std::env::temp_dir().join("in"), content.len() as u64);
    fs::write(&path, content).unwrap();
    let (mut batch, mut records) = (Batch::default(), Vec::new());
    for split in format.splits(&FileSplit::new(path, 0, length, length), split_size)? {
        let mut reader = format.open(&split)?;
        loop {
            match reader.read(&mut batch) {
                Ok(false) => break,
                Ok(true) => {
                    assert!(batch.len > 0 && batch.columns().all(|it| it.len() == batch.len))
                }
                Err(error) if error.is_skippable() => {
                    records.push((error.place().unwrap().1, None))
                }
                Err(error) => return Err(error),
            }
            batch.columns().for_each(check_lengths);
            records.extend((0..batch.len).map(|index| {
                let mut text = Vec::new();
                json::field(batch.values[0].get(index), &mut text);
                assert!(str::from_utf8(&text).is_ok());
                (reader.position(&batch, index), Some(text))
            }));
        }
    }
    Ok(records)
}

/// A bad record must leave nothing behind, at any depth.
fn check_lengths(column: &Column) {
    let last = |ends: &[u32]| ends.last().map_or(0, |end| *end as usize);
    let (len, inner): (_, Vec<_>) = match column {
        Column::Text(it) | Column::Bytes(it) => return assert_eq!(it.data.len(), last(&it.ends)),
        Column::Optional(it) => (it.presence.len(), vec![&it.values]),
        Column::List(it) => (last(&it.ends), vec![&it.items]),
        Column::Map(it) => (last(&it.ends), vec![&it.keys, &it.values]),
        Column::Struct(it) | Column::Tuple(it) => (it.len, it.fields.iter().collect()),
        _ => return,
    };
    for column in inner {
        assert_eq!(column.len(), len);
        check_lengths(column);
    }
}
