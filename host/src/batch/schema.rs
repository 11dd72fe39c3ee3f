//! The types of a stage's keys and values.

use std::fmt;

use super::{Batch, Column, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Schema {
    pub keys: Vec<Kind>,
    pub values: Vec<Kind>,
}

impl Schema {
    pub(crate) fn of(batch: &Batch) -> Self {
        let kinds = |columns: &[Column]| columns.iter().map(Column::kind).collect();
        Self {
            keys: kinds(&batch.keys),
            values: kinds(&batch.values),
        }
    }

    pub(crate) fn matches(&self, batch: &Batch) -> bool {
        let same = |kinds: &[Kind], columns: &[Column]| {
            columns.iter().map(Column::kind).eq(kinds.iter().copied())
        };
        same(&self.keys, &batch.keys) && same(&self.values, &batch.values)
    }

    /// A key's or a value's type as messages name it: `nothing`, `text` or `(text, integer)`.
    pub(crate) fn describe(kinds: &[Kind]) -> String {
        let names: Vec<_> = kinds.iter().map(Kind::to_string).collect();
        match names.as_slice() {
            [] => "nothing".into(),
            [name] => name.clone(),
            _ => format!("({})", names.join(", ")),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "key {}, value {}",
            Self::describe(&self.keys),
            Self::describe(&self.values)
        )
    }
}
