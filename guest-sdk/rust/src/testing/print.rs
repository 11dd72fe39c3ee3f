//! Records as mrhost prints them.

use super::row::{Datum, Row};

pub(super) fn lines(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let sides = [&row.key, &row.value].into_iter();
        let fields = sides.filter(|side| !matches!(side[..], [Datum::Null]));
        let fields = Vec::from_iter(fields.flatten().map(field));
        (!fields.is_empty()).then(|| fields.join("\t") + "\n")
    };
    rows.iter().filter_map(line).collect()
}

pub(super) fn json_lines(rows: &[Row]) -> String {
    let line = |row: &Row| match (&row.key[..], &row.value[..]) {
        ([], [map @ Datum::Map(_)]) => json(map) + "\n",
        (key, value) => {
            let (names, fields) = members("key", key)
                .into_iter()
                .chain(members("value", value))
                .unzip();
            json(&Datum::Struct(names, fields)) + "\n"
        }
    };
    rows.iter().map(line).collect()
}

fn members(stem: &str, side: &[Datum]) -> Vec<(String, Datum)> {
    match side {
        [Datum::Null] => Vec::new(),
        [Datum::Struct(names, fields)] => names.iter().cloned().zip(fields.clone()).collect(),
        [field] => vec![(stem.into(), field.clone())],
        _ => {
            let names = (1..).map(|number| format!("{stem}_{number}"));
            names.zip(side.to_vec()).collect()
        }
    }
}

fn field(datum: &Datum) -> String {
    match datum {
        Datum::Null => "\\N".into(),
        Datum::Text(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Datum::Bytes(bytes) => {
            Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
        }
        Datum::Integer(number) => number.to_string(),
        Datum::Float(number) => match number.abs() {
            f64::INFINITY => number.to_string().replace("inf", "Infinity"),
            0.0 | 1e-3..1e7 => format!("{number:?}"),
            _ if format!("{number:E}").contains('.') => format!("{number:E}"),
            _ if number.is_nan() => "NaN".into(),
            _ => format!("{number:.1E}"),
        },
        Datum::Boolean(it) => it.to_string(),
        Datum::Date(it) => it.to_string(),
        Datum::Timestamp(it) => it.to_string(),
        Datum::TimestampTz(it) => it.to_string(),
        Datum::Decimal(it) => it.to_string(),
        Datum::List(_) | Datum::Map(_) | Datum::Struct(..) | Datum::Tuple(_) => json(datum),
    }
}

fn json(datum: &Datum) -> String {
    let object = |members: Vec<String>| format!("{{{}}}", members.join(","));
    match datum {
        Datum::Null => "null".into(),
        Datum::Bytes(bytes) => quoted(&base64(bytes)),
        Datum::Integer(_) | Datum::Boolean(_) | Datum::Decimal(_) => field(datum),
        Datum::Float(number) if number.is_finite() => match number.abs() {
            0.0 | 1e-5..1e16 if number.fract() == 0.0 => format!("{number:.1}"),
            1e-5..1e16 => number.to_string(),
            ..1.0 => format!("{number:e}"),
            _ => format!("{number:e}").replace('e', "e+"),
        },
        Datum::List(items) | Datum::Tuple(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(json)).join(","))
        }
        Datum::Struct(names, fields) => {
            let member = |(name, value): (&String, _)| format!("{}:{}", quoted(name), json(value));
            object(names.iter().zip(fields).map(member).collect())
        }
        Datum::Map(items) => {
            let entry = |[key, value]: &[Datum; 2]| match key {
                Datum::Bytes(_) => format!("{}:{}", json(key), json(value)),
                _ => format!("{}:{}", quoted(&field(key)), json(value)),
            };
            object(items.as_chunks().0.iter().map(entry).collect())
        }
        _ => quoted(&field(datum)),
    }
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        '\x08' => "\\b".into(),
        '\x0c' => "\\f".into(),
        ..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    String::from_iter(bytes.chunks(3).flat_map(|group| {
        let byte = |index| usize::from(*group.get(index).unwrap_or(&0));
        let bits = byte(0) << 16 | byte(1) << 8 | byte(2);
        let digit = move |place: usize| char::from(DIGITS[bits >> (18 - 6 * place) & 63]);
        (0..4).map(move |place| {
            if place <= group.len() {
                digit(place)
            } else {
                '='
            }
        })
    }))
}
