//! The one type that moves along the data path: records as key columns and value columns.

pub mod arrow;
pub mod as_text;
pub mod calendar;
mod cast;
mod cast_error;
mod column;
mod convert;
mod data_type;
mod field;
pub mod flat;
mod groups;
pub mod json;
pub mod language;
mod names;
mod nested;
pub mod parse;
pub mod print;
mod retain;
mod schema;
mod strings;
pub mod testing;
pub mod typed_file;
mod unify;
pub mod validate;

use std::ops::Range;

pub use cast::Cast;
pub use cast_error::CastError;
pub use column::Column;
pub use data_type::{
    DataType, DecimalType, MAX_COLUMNS, MAX_DEPTH, MAX_MEMBERS, StructField, power_of_ten,
};
pub use field::Field;
pub use groups::Groups;
pub use names::Names;
pub use nested::{List, Map, Optional, Presence, Struct};
pub use schema::{Schema, StageTypes};
pub use strings::Strings;
use strings::check_ends;
pub use unify::Compared;

/// Readers and the shuffle end a batch once it holds about this many bytes, so that it stays in
/// the processor's cache on its way through a guest.
pub const BATCH_BYTES: usize = 32 << 10;

/// Records in columns. A key or a value of no column is Hadoop's `NullWritable`, and one of several
/// is a tuple.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// This is the number of records, and so of items in every column.
    pub len: usize,
    /// Each field of the keys has a column here.
    pub keys: Vec<Column>,
    /// Each field of the values has a column here.
    pub values: Vec<Column>,
    pub names: Names,
}

impl Batch {
    /// Empties the batch and gives it these types, keeping the memory that it can.
    pub fn reset(&mut self, keys: &[DataType], values: &[DataType]) {
        self.len = 0;
        self.names = Names::default();
        reset_columns(&mut self.keys, keys);
        reset_columns(&mut self.values, values);
    }

    /// Returns the key columns, then the value columns.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.keys.iter().chain(&self.values)
    }

    /// Returns the size of the fields in bytes, with 8 for a number.
    pub fn byte_len(&self) -> usize {
        self.columns().map(Column::byte_len).sum()
    }

    /// Gives the records to `take`, at most `rows` at a time. A `rows` of 0 counts as 1.
    pub fn in_pieces<E>(
        &self,
        rows: usize,
        take: &mut dyn FnMut(&Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let rows = rows.max(1);
        if self.len <= rows {
            return take(self);
        }
        let mut starts = (0..self.len).step_by(rows);
        starts.try_for_each(|start| take(&self.slice(start..self.len.min(start + rows))))
    }

    /// Returns a copy of some of the records.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let slice = |columns: &[Column]| columns.iter().map(|c| c.slice(rows.clone())).collect();
        Self {
            len: rows.len(),
            keys: slice(&self.keys),
            values: slice(&self.values),
            names: self.names.clone(),
        }
    }
}

pub fn reset_columns(columns: &mut Vec<Column>, kinds: &[DataType]) {
    if have_kinds(columns, kinds) {
        columns.iter_mut().for_each(Column::clear);
    } else {
        *columns = kinds.iter().map(Column::new).collect();
    }
}

#[inline]
fn have_kinds(columns: &[Column], kinds: &[DataType]) -> bool {
    columns.len() == kinds.len()
        && columns
            .iter()
            .zip(kinds)
            .all(|(column, kind)| column.has_kind(kind))
}
