//! The one type that moves along the data path: records as key columns and value columns.

mod column;
mod groups;
pub(crate) mod print;
mod schema;

use std::ops::Range;

pub use column::{Column, Field, Kind, Strings};
pub(crate) use groups::Groups;
pub(crate) use schema::{Schema, StageTypes};

/// Readers and the shuffle end a batch once it holds about this many bytes, so that it stays in
/// the processor's cache on its way through a guest.
pub(crate) const BATCH_BYTES: usize = 32 << 10;

/// Records in columns. No column is Hadoop's `NullWritable`, and several are a tuple.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// The number of records, and so of items in every column.
    pub len: usize,
    /// The fields of the keys.
    pub keys: Vec<Column>,
    /// The fields of the values.
    pub values: Vec<Column>,
}

impl Batch {
    /// Empties the batch and gives it these types, keeping the memory that it can.
    pub fn reset(&mut self, keys: &[Kind], values: &[Kind]) {
        self.len = 0;
        reset_columns(&mut self.keys, keys);
        reset_columns(&mut self.values, values);
    }

    /// The key columns, then the value columns.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.keys.iter().chain(&self.values)
    }

    /// The bytes of the fields, with 8 for a number.
    pub(crate) fn byte_len(&self) -> usize {
        self.columns().map(Column::byte_len).sum()
    }

    /// A copy of some of the records.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let slice = |columns: &[Column]| columns.iter().map(|c| c.slice(rows.clone())).collect();
        Self {
            len: rows.len(),
            keys: slice(&self.keys),
            values: slice(&self.values),
        }
    }
}

pub(crate) fn reset_columns(columns: &mut Vec<Column>, kinds: &[Kind]) {
    if columns.iter().map(Column::kind).eq(kinds.iter().copied()) {
        columns.iter_mut().for_each(Column::clear);
    } else {
        *columns = kinds.iter().copied().map(Column::new).collect();
    }
}
