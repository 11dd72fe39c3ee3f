//! Records one at a time, which is slow and simple.

use std::cmp::Ordering;

use crate::batch::{Column, Pairs, Strings};

#[derive(Clone, Debug)]
pub(super) enum Datum {
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    Integer(i64),
    Float(f64),
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) key: Vec<Datum>,
    pub(super) value: Vec<Datum>,
}

impl Datum {
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) | (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => match (a.is_nan(), b.is_nan()) {
                (false, false) => a.total_cmp(b),
                (a, b) => a.cmp(&b),
            },
            _ => unreachable!("a stage's records all have the same types"),
        }
    }

    /// As mrhost prints it.
    fn print(&self) -> String {
        match self {
            Self::Text(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            Self::Bytes(bytes) => {
                Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
            }
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => match number.abs() {
                f64::INFINITY => number.to_string().replace("inf", "Infinity"),
                0.0 | 1e-3..1e7 => format!("{number:?}"),
                _ if format!("{number:E}").contains('.') => format!("{number:E}"),
                _ => format!("{number:.1E}"),
            },
        }
    }
}

pub(super) fn compare(a: &[Datum], b: &[Datum]) -> Ordering {
    let mut orders = a.iter().zip(b).map(|(a, b)| a.compare(b));
    let first = orders.find(|order| order.is_ne());
    first.unwrap_or(Ordering::Equal)
}

pub(super) fn print(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let fields = row.key.iter().chain(&row.value);
        Vec::from_iter(fields.map(Datum::print)).join("\t") + "\n"
    };
    let has_fields = |row: &&Row| !row.key.is_empty() || !row.value.is_empty();
    rows.iter().filter(has_fields).map(line).collect()
}

pub(super) fn rows(batch: &Pairs<'_>) -> Vec<Row> {
    let fields = |columns: &[Column<'_>], row: usize| {
        let string = |Strings { data, ends }: &Strings<'_>| {
            let start = row.checked_sub(1).map_or(0, |before| ends[before]);
            data[start as usize..ends[row] as usize].to_vec()
        };
        Vec::from_iter(columns.iter().map(|column| match column {
            Column::Text(strings) => Datum::Text(string(strings)),
            Column::Bytes(strings) => Datum::Bytes(string(strings)),
            Column::Integers(numbers) => Datum::Integer(numbers[row]),
            Column::Floats(numbers) => Datum::Float(numbers[row]),
        }))
    };
    Vec::from_iter((0..batch.length).map(|row| Row {
        key: fields(&batch.keys, row),
        value: fields(&batch.values, row),
    }))
}

pub(super) fn pairs(rows: &[Row]) -> Pairs<'static> {
    Pairs {
        length: rows.len(),
        keys: columns(rows.iter().map(|row| &row.key)),
        values: columns(rows.iter().map(|row| &row.value)),
    }
}

pub(super) fn columns<'a>(rows: impl Iterator<Item = &'a Vec<Datum>>) -> Vec<Column<'static>> {
    let no_strings = || Strings {
        data: Vec::new().into(),
        ends: Vec::new().into(),
    };
    let mut rows = rows.peekable();
    let first = rows.peek().copied().into_iter().flatten();
    let mut columns = Vec::from_iter(first.map(|datum| match datum {
        Datum::Text(_) => Column::Text(no_strings()),
        Datum::Bytes(_) => Column::Bytes(no_strings()),
        Datum::Integer(_) => Column::Integers(Vec::new().into()),
        Datum::Float(_) => Column::Floats(Vec::new().into()),
    }));
    for row in rows {
        for field in columns.iter_mut().zip(row) {
            match field {
                (Column::Text(strings), Datum::Text(bytes))
                | (Column::Bytes(strings), Datum::Bytes(bytes)) => {
                    strings.data.to_mut().extend(bytes);
                    strings.ends.to_mut().push(strings.data.len() as u32);
                }
                (Column::Integers(numbers), Datum::Integer(n)) => numbers.to_mut().push(*n),
                (Column::Floats(numbers), Datum::Float(n)) => numbers.to_mut().push(*n),
                _ => unreachable!("a stage's records all have the same types"),
            }
        }
    }
    columns
}
