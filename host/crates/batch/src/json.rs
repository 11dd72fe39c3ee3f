//! Fields as JSON.
//!
//! What JSON lacks is written as Protocol Buffers' JSON mapping has it: bytes in base64, and the
//! strings "NaN", "Infinity" and "-Infinity". Dates and times are strings in their printed form.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Column, Field, Presence, print};

/// Appends `field` as JSON. Text that is not UTF-8 passes as it is, so a format that needs valid
/// JSON checks first.
pub fn field(field: Field<'_>, out: &mut Vec<u8>) {
    match field {
        Field::Text(text) => string(text, out),
        Field::Bytes(bytes) => string(BASE64_STANDARD.encode(bytes).as_bytes(), out),
        Field::Null => out.extend_from_slice(b"null"),
        Field::Integer(_) | Field::Bool(_) | Field::Decimal(..) => print::field(field, out),
        Field::Float(number) if number.is_finite() => {
            serde_json::to_writer(out, &number).expect("a vector takes any bytes");
        }
        Field::Float(_) | Field::Date(_) | Field::Timestamp(_) | Field::TimestampTz(_) => {
            quoted(field, out);
        }
        Field::List(list, row) => array(list.span(row).map(|item| list.items.get(item)), out),
        Field::Tuple(it, row) if !it.is_named() => {
            array(it.fields.iter().map(|field| field.get(row)), out);
        }
        Field::Struct(it, row) | Field::Tuple(it, row) => {
            let names = it.names.iter().map(|name| Field::Text(name.as_bytes()));
            let is_there = |(_, field): &(_, &Column)| field.presence(row) != Presence::Absent;
            let members = names.zip(&it.fields).filter(is_there);
            object(members.map(|(name, field)| (name, field.get(row))), out);
        }
        Field::Map(map, row) => {
            let entry = |entry| (map.keys.get(entry), map.values.get(entry));
            object(map.span(row).map(entry), out);
        }
    }
}

fn array<'a>(items: impl Iterator<Item = Field<'a>>, out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        self::field(item, out);
    }
    out.push(b']');
}

fn object<'a>(members: impl Iterator<Item = (Field<'a>, Field<'a>)>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, (name, value)) in members.enumerate() {
        out.extend((index > 0).then_some(b','));
        match name {
            Field::Text(_) | Field::Bytes(_) => self::field(name, out),
            _ => quoted(name, out),
        }
        out.push(b':');
        self::field(value, out);
    }
    out.push(b'}');
}

/// Appends a field in quotes. Its printed form must need no escapes.
fn quoted(field: Field<'_>, out: &mut Vec<u8>) {
    out.push(b'"');
    print::field(field, out);
    out.push(b'"');
}

/// Appends a string, escaped as by serde_json, which itself takes only UTF-8.
fn string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = text
        .iter()
        .position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))
    {
        out.extend_from_slice(&text[..at]);
        out.push(b'\\');
        match text[at] {
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            0x08 => out.push(b'b'),
            0x0c => out.push(b'f'),
            control @ ..0x20 => {
                out.extend_from_slice(b"u00");
                print::field(Field::Bytes(&[control]), out);
            }
            mark => out.push(mark),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_as_serde_json_escapes_it() {
        let (text, mut out): (String, _) = (('\0'..'\u{100}').collect(), Vec::new());
        self::field(Field::Text(text.as_bytes()), &mut out);
        assert_eq!(out, serde_json::to_vec(&text).unwrap());
    }
}
