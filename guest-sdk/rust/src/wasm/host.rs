//! The real host, and the moves between the bindings' types and ours.

use super::bindings::borrowed::mrhost::job::{columns as lent, typed_context as sink};
use super::bindings::owned::mrhost::job::{columns, context, split_input, typed_context};
use crate::batch::{Column, Groups, Host, Kind, Pairs};
use crate::decimal::PRECISION;
use crate::file::Source;

pub(super) struct Imports;

impl Host for Imports {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>) {
        let batch = lent::PairsParam {
            length: batch.length as u32,
            keys: &flatten(&batch.keys, lend),
            values: &flatten(&batch.values, lend),
        };
        match output {
            None => sink::write(batch),
            Some(output) => sink::write_named(output, batch),
        }
    }

    fn more_items(&self) -> Option<Pairs<'static>> {
        typed_context::more_items().map(pairs)
    }

    fn increment(&self, group: &str, counter: &str, amount: i64) {
        context::increment(group, counter, amount);
    }

    fn status(&self, message: &str) {
        context::status(message);
    }

    fn input_path(&self) -> Option<String> {
        context::input_path()
    }

    fn input_name(&self) -> Option<String> {
        context::input_name()
    }

    fn trace(&self, index: usize) {
        context::trace(index as u32);
    }

    fn task_index(&self) -> u32 {
        context::task_index()
    }

    fn task_count(&self) -> u32 {
        context::task_count()
    }

    fn round(&self) -> u32 {
        context::round()
    }
}

impl Source for Imports {
    fn read(&mut self, max: u32) -> Vec<u8> {
        split_input::read(max)
    }

    fn seek(&mut self, offset: u64) {
        split_input::seek(offset);
    }
}

/// Each parent, then its descendants.
fn flatten<'a, T>(columns: &'a [Column<'a>], convert: fn(&'a Column<'a>) -> T) -> Vec<T> {
    let mut flat = Vec::with_capacity(columns.len());
    for column in columns {
        flat.push(convert(column));
        flat.append(&mut flatten(&column.children, convert));
    }
    flat
}

/// Converts a kind from one enum to another.
macro_rules! kind {
    ($kind:expr, $($from:ident)::+ => $($to:ident)::+) => {{
        type From = $($from)::+;
        type To = $($to)::+;
        kind!($kind; Unknown Text Bytes Integer Float Boolean Date Timestamp Timestamptz Decimal
            List Map Struct Tuple)
    }};
    ($kind:expr; $($name:ident)*) => { match $kind { $(From::$name => To::$name),* } };
}

fn precision(column: &Column<'_>) -> u8 {
    PRECISION * u8::from(column.kind == Kind::Decimal)
}

fn lend<'a>(column: &'a Column<'a>) -> lent::ColumnParam<'a> {
    lent::ColumnParam {
        kind: kind!(column.kind, Kind => lent::Kind),
        name: &column.name,
        precision: precision(column),
        scale: column.scale,
        nullable: column.nullable,
        children: column.children.len() as u32,
        length: column.length as u32,
        presence: &column.presence,
        ends: &column.ends,
        data: &column.data,
    }
}

fn copy(column: &Column<'_>) -> columns::Column {
    columns::Column {
        kind: kind!(column.kind, Kind => columns::Kind),
        name: column.name.to_string(),
        precision: precision(column),
        scale: column.scale,
        nullable: column.nullable,
        children: column.children.len() as u32,
        length: column.length as u32,
        presence: column.presence.to_vec(),
        ends: column.ends.to_vec(),
        data: column.data.to_vec(),
    }
}

/// A batch that an export can return.
pub(super) fn copy_pairs(batch: &Pairs<'_>) -> columns::Pairs {
    columns::Pairs {
        length: batch.length as u32,
        keys: flatten(&batch.keys, copy),
        values: flatten(&batch.values, copy),
    }
}

pub(super) fn columns(fields: columns::Fields) -> Vec<Column<'static>> {
    nest(&mut fields.into_iter(), usize::MAX)
}

/// Takes up to `count` columns, each with its descendants.
fn nest(flat: &mut std::vec::IntoIter<columns::Column>, count: usize) -> Vec<Column<'static>> {
    let next = || {
        let column = flat.next()?;
        Some(Column {
            kind: kind!(column.kind, columns::Kind => Kind),
            name: column.name.into(),
            scale: column.scale,
            nullable: column.nullable,
            length: column.length as usize,
            presence: column.presence.into(),
            ends: column.ends.into(),
            data: column.data.into(),
            children: nest(flat, column.children as usize),
        })
    };
    std::iter::from_fn(next).take(count).collect()
}

pub(super) fn pairs(batch: columns::Pairs) -> Pairs<'static> {
    Pairs {
        length: batch.length as usize,
        keys: columns(batch.keys),
        values: columns(batch.values),
    }
}

pub(super) fn groups(batch: columns::Groups) -> Groups {
    Groups {
        keys: columns(batch.keys),
        ends: batch.ends,
        items: pairs(batch.items),
    }
}
