//! Records gathered by key, as reducers and combiners take them.

use std::ops::Range;

use super::{Batch, Column};

/// Group `i` has item `i` of `keys`, and the records `rows(i)` of `items`.
#[derive(Clone, Debug, Default)]
pub struct Groups {
    /// These columns hold the fields that the records are grouped by.
    pub keys: Vec<Column>,
    /// These are the names of those fields, if the key is a named tuple.
    pub key_names: Vec<String>,
    /// The ends always rise, and the last equals `items.len`.
    pub ends: Vec<u32>,
    /// These records have their full keys under `--group-by`, and otherwise no key column.
    pub items: Batch,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn rows(&self, group: usize) -> Range<usize> {
        let start = group
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous]);
        start as usize..self.ends[group] as usize
    }

    /// Returns a copy of one group.
    pub fn single(&self, group: usize) -> Self {
        let items = self.items.slice(self.rows(group));
        let keys = self
            .keys
            .iter()
            .map(|column| column.slice(group..group + 1))
            .collect();
        Self {
            key_names: self.key_names.clone(),
            keys,
            ends: vec![items.len as u32],
            items,
        }
    }
}
