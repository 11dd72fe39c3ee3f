//! The printed form of fields, as the `toString` of Hadoop's writables gives it.
//! Types that Hadoop lacks print as ISO 8601 or JSON, and null as Hive's `\N`.

use std::io::Write;

use mrhost_core::escape;

use super::{Column, Field, calendar, json};

pub const NULL: &[u8] = b"\\N";

#[inline]
pub fn field(field: Field<'_>, out: &mut Vec<u8>) {
    match field {
        Field::Text(bytes) => out.extend_from_slice(bytes),
        Field::Bytes(bytes) => hexadecimal(bytes, out),
        Field::Integer(number) => {
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        Field::Float(number) => java_double(number, out),
        Field::Null => out.extend_from_slice(NULL),
        Field::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
        Field::Date(days) => calendar::print_date(days, out),
        Field::Timestamp(micros) => calendar::print_timestamp(micros, b'T', out),
        Field::TimestampTz(micros) => {
            calendar::print_timestamp(micros, b'T', out);
            out.push(b'Z');
        }
        Field::Decimal(units, scale) => decimal(units, scale.into(), out),
        Field::List(..) | Field::Map(..) | Field::Struct(..) | Field::Tuple(..) => {
            json::field(field, out);
        }
    }
}

fn decimal(units: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Prints item `row` of each column, with `separator` between. A row's fields count as columns.
#[inline]
pub fn row<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    row: usize,
    separator: &[u8],
    out: &mut Vec<u8>,
) {
    for (index, column) in columns.into_iter().enumerate() {
        match separator {
            _ if index == 0 => {}
            [byte] => out.push(*byte),
            _ => out.extend_from_slice(separator),
        }
        match column.get(row) {
            Field::Tuple(tuple, _) if tuple.is_named() => {
                fields_of_row(&tuple.fields, row, separator, out);
            }
            other => field(other, out),
        }
    }
}

fn fields_of_row(fields: &[Column], row: usize, separator: &[u8], out: &mut Vec<u8>) {
    for (index, column) in fields.iter().enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { separator });
        field(column.get(row), out);
    }
}

/// Returns the columns of a key or a value, or none if it is null as a whole, as in Hadoop.
#[inline]
pub fn unless_null(columns: &[Column], row: usize) -> &[Column] {
    match columns {
        [column] if column.is_null(row) => &[],
        _ => columns,
    }
}

/// Returns a key or a value as an error message shows it: escaped, and cut if long.
pub fn excerpt<'a>(columns: impl IntoIterator<Item = &'a Column>, index: usize) -> String {
    let mut text = Vec::new();
    row(columns, index, b"\t", &mut text);
    escape::excerpt(&text, 200)
}

fn hexadecimal(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    for (index, &byte) in bytes.iter().enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        out.extend([
            DIGITS[usize::from(byte >> 4)],
            DIGITS[usize::from(byte & 15)],
        ]);
    }
}

/// Prints as Java's `Double.toString` does: the fewest digits that read back, but at least two.
fn java_double(number: f64, out: &mut Vec<u8>) {
    let start = out.len();
    // Writing to a vector cannot fail.
    let _ = if number.is_infinite() {
        out.write_all(if number < 0.0 {
            b"-Infinity"
        } else {
            b"Infinity"
        })
    } else if number.is_nan() {
        out.write_all(b"NaN")
    } else if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        // JSON has the same form in this range, and its printer is several times as fast.
        return json::field(Field::Float(number), out);
    } else {
        let _ = write!(out, "{number:E}");
        if out[start..].contains(&b'.') {
            return;
        }
        out.truncate(start);
        write!(out, "{number:.1E}")
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(value: Field<'_>) -> String {
        let mut out = Vec::new();
        field(value, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn floats_print_as_java_prints_them() {
        for (number, text) in [
            (1.0, "1.0"),
            (-0.0, "-0.0"),
            (0.001, "0.001"),
            (0.000_99, "9.9E-4"),
            (0.1 + 0.2, "0.30000000000000004"),
            (9_999_999.0, "9999999.0"),
            (1e7, "1.0E7"),
            (-12_345_678.9, "-1.23456789E7"),
            (5e-324, "4.9E-324"),
            (f64::MAX, "1.7976931348623157E308"),
            (f64::NAN, "NaN"),
            (f64::NEG_INFINITY, "-Infinity"),
        ] {
            assert_eq!(printed(Field::Float(number)), text);
        }
    }

    #[test]
    fn bytes_print_as_hexadecimal_pairs() {
        assert_eq!(printed(Field::Bytes(b"\x00a\xff")), "00 61 ff");
        assert_eq!(printed(Field::Bytes(b"")), "");
    }
}
