//! Encodes rows for `COPY`.
//!
//! Columns of exactly the job's basic types are sent in binary. For any others the rows go as text,
//! which the server parses.

use mrhost_batch::{Batch, Column, DataType, Field, List, print};
use mrhost_core::error::{Error, Result};
use tokio_postgres::types::Type;

use super::column::TableColumn;
use super::exact::Scalar;
use crate::database::{Load, quote};
use crate::output::{skipped, table};

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_NULL: &[u8] = b"\xff\xff\xff\xff";
const BINARY_TRAILER: &[u8] = b"\xff\xff";

pub(crate) fn check_column(column: &Column, name: &str) -> Result<()> {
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
    /// Each field goes to the column at its index here.
    targets: Vec<&'a TableColumn>,
    is_binary: bool,
    /// See [`Scalar::is_utc`].
    is_utc: bool,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(load: &'a Load<'a>, targets: Vec<&'a TableColumn>, is_utc: bool) -> Self {
        let has_own_type = |((_, kind), target): (&(String, DataType), &&TableColumn)| {
            let own_type = match kind.required() {
                DataType::Text => Type::TEXT,
                DataType::Bytes => Type::BYTEA,
                DataType::Integer => Type::INT8,
                DataType::Float => Type::FLOAT8,
                _ => return false,
            };
            target.holds(&own_type) && !target.is_array && !target.is_range
        };
        Self {
            load,
            is_binary: load.columns.iter().zip(&targets).all(has_own_type),
            targets,
            is_utc,
        }
    }

    pub(super) fn statement(&self, table: &str) -> String {
        let names: Vec<_> = (self.targets.iter().map(|column| quote(&column.name))).collect();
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
        let (mut out, mut text) = (Vec::new(), Vec::new());
        for row in 0..batch.len {
            if self.is_binary {
                self.binary_row(batch, row, &mut out);
            } else {
                self.text_row(batch, row, &mut text, &mut out)?;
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

    /// `text` is room in which to print a field.
    fn text_row(
        &self,
        batch: &Batch,
        row: usize,
        text: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (index, (column, target)) in batch.columns().zip(&self.targets).enumerate() {
            out.extend((index > 0).then_some(b'\t'));
            text.clear();
            match column.get(row) {
                Field::Null => out.extend(print::NULL),
                Field::List(list, row) if target.is_array => self.array(target, list, row, text)?,
                field => self.literal(target, field, target.is_array, text)?,
            }
            skipped::escape(text, out);
        }
        out.push(b'\n');
        Ok(())
    }

    /// Prints `field` into the empty `out`, and fails if the server would store something else.
    fn literal(
        &self,
        target: &TableColumn,
        field: Field<'_>,
        is_array: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match field {
            Field::Text(bytes) | Field::Bytes(bytes) if target.holds(&Type::BYTEA) && !is_array => {
                // The hexadecimal form of bytea allows spaces between the pairs.
                out.extend(b"\\x");
                print::field(Field::Bytes(bytes), out);
            }
            _ => print::field(field, out),
        }
        let Some(type_) = &target.scalar else {
            return Ok(());
        };
        let scalar = Scalar {
            type_,
            modifier: target.modifier,
            is_utc: self.is_utc,
        };
        let verdict = match is_array || target.is_range {
            true => items(out).try_for_each(|item| scalar.check(Field::Text(item), item)),
            false => scalar.check(field, out),
        };
        verdict.map_err(|help| self.would_change(target, field, help))
    }

    /// Prints the literal of an array, in which every item is quoted.
    fn array(
        &self,
        target: &TableColumn,
        list: &List,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut text = Vec::new();
        out.push(b'{');
        for (index, item) in list.span(row).map(|item| list.items.get(item)).enumerate() {
            out.extend((index > 0).then_some(b','));
            match item {
                Field::Null => out.extend(b"NULL"),
                // The server has only one empty array, which has no dimensions.
                Field::List(inner, place) if inner.span(place).is_empty() => {
                    let help = "load it into a jsonb column";
                    return Err(self.would_change(target, Field::List(list, row), help));
                }
                Field::List(inner, place) => self.array(target, inner, place, out)?,
                _ => {
                    text.clear();
                    self.literal(target, item, false, &mut text)?;
                    out.push(b'"');
                    for &byte in &text {
                        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                        out.push(byte);
                    }
                    out.push(b'"');
                }
            }
        }
        out.push(b'}');
        Ok(())
    }

    fn would_change(&self, target: &TableColumn, field: Field<'_>, help: &str) -> Error {
        (self.load).would_change(&target.name, &target.type_name, field, help)
    }
}

/// Splits the text of an array or a range into values. No number or time contains a delimiter.
fn items(literal: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words: [&[u8]; 3] = [b"", b"null", b"empty"];
    let pieces = literal.split(|byte| b"{}[](),\"".contains(byte));
    pieces.filter(move |piece| {
        !(words.iter()).any(|word| piece.trim_ascii().eq_ignore_ascii_case(word))
    })
}
