//! Records one at a time, to and from the contract's columns.

use crate::context;
use crate::types::{Column, Pairs, Strings};

pub(crate) enum Field {
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    Integer(i64),
    Float(f64),
}

pub(crate) struct Row {
    pub key: Vec<Field>,
    pub value: Vec<Field>,
}

impl Field {
    pub(crate) fn parse(kind: &str, field: &[u8]) -> Option<Self> {
        let text = || str::from_utf8(field).ok();
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        Some(match kind {
            "text" => Self::Text(field.to_vec()),
            "bytes" => Self::Bytes(field.chunks(2).map(byte).collect::<Option<_>>()?),
            "int" => Self::Integer(text()?.parse().ok()?),
            "float" => Self::Float(text()?.parse().ok()?),
            _ => return None,
        })
    }

    fn show(&self) -> String {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => number.to_string(),
        }
    }

    fn empty_column(&self) -> Column {
        match self {
            Self::Text(_) => Column::Text(strings(b"", &[])),
            Self::Bytes(_) => Column::Bytes(strings(b"", &[])),
            Self::Integer(_) => Column::Integers(Vec::new()),
            Self::Float(_) => Column::Floats(Vec::new()),
        }
    }
}

pub(crate) fn strings(data: &[u8], ends: &[u32]) -> Strings {
    Strings {
        data: data.to_vec(),
        ends: ends.to_vec(),
    }
}

/// Item `index` of each column.
pub(crate) fn fields(columns: &[Column], index: usize) -> Vec<Field> {
    let item = |strings: &Strings| {
        let start = index.checked_sub(1).map_or(0, |last| strings.ends[last]);
        strings.data[start as usize..strings.ends[index] as usize].to_vec()
    };
    let field = |column: &Column| match column {
        Column::Text(strings) => Field::Text(item(strings)),
        Column::Bytes(strings) => Field::Bytes(item(strings)),
        Column::Integers(numbers) => Field::Integer(numbers[index]),
        Column::Floats(numbers) => Field::Float(numbers[index]),
    };
    columns.iter().map(field).collect()
}

/// Item `index` of each column, with `|` between them.
pub(crate) fn show(columns: &[Column], index: usize) -> String {
    let shown: Vec<_> = fields(columns, index).iter().map(Field::show).collect();
    shown.join("|")
}

fn append(columns: &mut Vec<Column>, fields: Vec<Field>) {
    if columns.is_empty() {
        columns.extend(fields.iter().map(Field::empty_column));
    }
    for pair in columns.iter_mut().zip(fields) {
        match pair {
            (Column::Text(strings), Field::Text(bytes))
            | (Column::Bytes(strings), Field::Bytes(bytes)) => {
                strings.data.extend(bytes);
                strings.ends.push(strings.data.len() as u32);
            }
            (Column::Integers(numbers), Field::Integer(number)) => numbers.push(number),
            (Column::Floats(numbers), Field::Float(number)) => numbers.push(number),
            _ => unreachable!("the rows of one batch have the same types"),
        }
    }
}

pub(crate) fn batch(rows: impl IntoIterator<Item = Row>) -> Pairs {
    let mut batch = Pairs {
        length: 0,
        keys: Vec::new(),
        values: Vec::new(),
    };
    for row in rows {
        batch.length += 1;
        append(&mut batch.keys, row.key);
        append(&mut batch.values, row.value);
    }
    batch
}

/// A record of a text key and no value, which prints as `text` alone.
pub(crate) fn line(text: impl Into<Vec<u8>>) -> Row {
    Row {
        key: vec![Field::Text(text.into())],
        value: Vec::new(),
    }
}

pub(crate) fn say(text: impl Into<Vec<u8>>) {
    context::write(&batch([line(text)]));
}
