//! Encodes rows for `COPY`.
//!
//! Columns of exactly the job's basic types are sent in binary. For any others the rows go as text,
//! which the server parses. It refuses most values that do not fit, and the rest are found here.

use tokio_postgres::types::Type;

use super::TableColumn;
use crate::format::batch::{Batch, Column, Field, Kind, List, calendar, print};
use crate::output::db::{Load, quote};
use crate::output::{skipped, table};
use crate::support::error::Result;

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_NULL: &[u8] = b"\xff\xff\xff\xff";
const BINARY_TRAILER: &[u8] = b"\xff\xff";

pub(in crate::output::db) fn check_column(column: &Column, name: &str) -> Result<()> {
    let has_zero = |text: &[u8]| text.contains(&0);
    match table::find_text(column, &has_zero, &has_zero) {
        Some((path, text)) => Err(table::unfit_text(
            text,
            &format!("{name}{path}"),
            "PostgreSQL",
            "has a zero byte",
        )),
        None => Ok(()),
    }
}

pub(super) struct Encoder<'a> {
    load: &'a Load<'a>,
    /// The column of each field, with its type if that is a built-in one.
    targets: Vec<(&'a TableColumn, Option<Type>)>,
    is_binary: bool,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(load: &'a Load<'a>, targets: Vec<&'a TableColumn>) -> Self {
        let own_types = load.columns.iter().map(|(_, kind)| match kind.required() {
            Kind::Text => Some(Type::TEXT.oid()),
            Kind::Bytes => Some(Type::BYTEA.oid()),
            Kind::Integer => Some(Type::INT8.oid()),
            Kind::Float => Some(Type::FLOAT8.oid()),
            _ => None,
        });
        let with_type = |column: &'a TableColumn| (column, Type::from_oid(column.type_oid));
        Self {
            load,
            is_binary: own_types.eq(targets.iter().map(|column| Some(column.type_oid))),
            targets: targets.into_iter().map(with_type).collect(),
        }
    }

    pub(super) fn statement(&self, table: &str) -> String {
        let names: Vec<_> = (self.targets.iter().map(|(column, _)| quote(&column.name))).collect();
        let format = if self.is_binary { "binary" } else { "text" };
        format!(
            "COPY {table} ({}) FROM STDIN (FORMAT {format})",
            names.join(", ")
        )
    }

    pub(super) fn header_and_trailer(&self) -> (&'static [u8], &'static [u8]) {
        if self.is_binary {
            (BINARY_HEADER, BINARY_TRAILER)
        } else {
            (b"", b"")
        }
    }

    pub(super) fn encode(&self, batch: &Batch) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        for row in 0..batch.len {
            if self.is_binary {
                self.binary_row(batch, row, &mut out);
            } else {
                self.text_row(batch, row, &mut out)?;
            }
        }
        Ok(out)
    }

    fn binary_row(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        out.extend((self.targets.len() as u16).to_be_bytes());
        for column in batch.columns() {
            let bytes = match column.get(row) {
                Field::Text(bytes) | Field::Bytes(bytes) => bytes,
                Field::Integer(number) => &number.to_be_bytes(),
                Field::Float(number) => &number.to_be_bytes(),
                _ => {
                    out.extend(BINARY_NULL);
                    continue;
                }
            };
            out.extend((bytes.len() as u32).to_be_bytes());
            out.extend_from_slice(bytes);
        }
    }

    fn text_row(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) -> Result<()> {
        for (index, (column, (target, type_))) in batch.columns().zip(&self.targets).enumerate() {
            if index > 0 {
                out.push(b'\t');
            }
            let field = column.get(row);
            if (type_.as_ref()).is_some_and(|type_| is_changed(field, type_, target.type_modifier))
            {
                return Err(self
                    .load
                    .would_change(&target.name, &target.type_name, field));
            }
            match field {
                Field::Text(bytes) | Field::Bytes(bytes) if *type_ == Some(Type::BYTEA) => {
                    // The hexadecimal form of bytea allows spaces between the pairs.
                    out.extend(b"\\\\x");
                    print::field(Field::Bytes(bytes), out);
                }
                Field::Text(text) => skipped::escape(text, out),
                Field::Null => out.extend(print::NULL),
                other => {
                    let mut text = Vec::new();
                    match other {
                        Field::List(list, row) if target.type_name.ends_with("[]") => {
                            array(list, row, &mut text)
                        }
                        _ => print::field(other, &mut text),
                    }
                    skipped::escape(&text, out);
                }
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

/// The literal of an array, in which every item is quoted.
fn array(list: &List, row: usize, out: &mut Vec<u8>) {
    let mut text = Vec::new();
    out.push(b'{');
    for (index, item) in list.span(row).map(|item| list.items.get(item)).enumerate() {
        out.extend((index > 0).then_some(b','));
        text.clear();
        match item {
            Field::Null => {
                out.extend(b"NULL");
                continue;
            }
            Field::List(inner, row) => {
                array(inner, row, out);
                continue;
            }
            Field::Bytes(_) => text.extend(b"\\x"),
            _ => {}
        }
        print::field(item, &mut text);
        out.push(b'"');
        for &byte in &text {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            out.push(byte);
        }
        out.push(b'"');
    }
    out.push(b'}');
}

/// Whether the server would accept `field` and store something else. Rounding a fraction to the
/// column's declared precision does not count.
fn is_changed(field: Field<'_>, type_: &Type, modifier: i32) -> bool {
    let loses_digits = |number: i128| match *type_ {
        Type::FLOAT4 => number as f32 as i128 != number,
        Type::FLOAT8 => number as f64 as i128 != number,
        _ => false,
    };
    let text = match field {
        Field::Integer(number) => return loses_digits(number.into()),
        Field::Timestamp(micros) | Field::TimestampTz(micros) => {
            return *type_ == Type::DATE && micros % calendar::MICROS_PER_DAY != 0;
        }
        Field::Text(text) => str::from_utf8(text).unwrap_or_default(),
        _ => return false,
    };
    match *type_ {
        Type::INT2 | Type::INT4 | Type::INT8 | Type::NUMERIC | Type::FLOAT4 | Type::FLOAT8 => {
            // A postcode such as 00123, or a telephone number such as +4930123.
            matches!(text.trim().as_bytes(), [b'0' | b'+', b'0'..=b'9', ..])
                || text.trim().parse().is_ok_and(loses_digits)
        }
        // The modifier is the length plus 4. Spaces past the length are dropped without an error.
        Type::VARCHAR if modifier >= 4 && text.ends_with(' ') => {
            text.chars().count() > modifier as usize - 4
        }
        Type::NAME => text.len() > super::MAX_NAME,
        Type::CHAR => text.len() > 1,
        _ => false,
    }
}
