//! Drops some of a batch's records.

use super::{Batch, Column};

impl Batch {
    /// Keeps the records at `rows`, which must rise.
    pub fn retain(&mut self, rows: &[usize]) {
        if rows.len() < self.len {
            self.len = rows.len();
            let columns = self.keys.iter_mut().chain(&mut self.values);
            columns.for_each(|column| column.retain(rows));
        }
    }
}

impl Column {
    /// Keeps the items at `rows`, which must rise.
    pub fn retain(&mut self, rows: &[usize]) {
        match self {
            Self::Integers(items) | Self::Timestamps(items) | Self::TimestampsTz(items) => {
                retain(items, rows);
            }
            Self::Floats(items) => retain(items, rows),
            Self::Bools(items) => retain(items, rows),
            Self::Dates(items) => retain(items, rows),
            Self::Decimals(_, items) => retain(items, rows),
            Self::Struct(inner) | Self::Tuple(inner) => {
                inner.len = rows.len();
                inner.fields.iter_mut().for_each(|field| field.retain(rows));
            }
            Self::Optional(optional) => {
                retain(&mut optional.presence, rows);
                optional.values.retain(rows);
            }
            Self::Text(_) | Self::Bytes(_) | Self::List(_) | Self::Map(_) | Self::Unknown(_) => {
                let mut kept = Self::new(&self.kind());
                for run in rows.chunk_by(|row, next| row + 1 == *next) {
                    kept.extend(self, run[0]..run[0] + run.len());
                }
                *self = kept;
            }
        }
    }
}

fn retain<T: Copy>(items: &mut Vec<T>, rows: &[usize]) {
    for (place, row) in rows.iter().enumerate() {
        items[place] = items[*row];
    }
    items.truncate(rows.len());
}
