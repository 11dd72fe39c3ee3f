//! The types of a stage's keys and values.

use std::fmt;
use std::sync::OnceLock;

use super::{Batch, Column, Kind};
use crate::support::error::{Error, Result};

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

/// Holds all the tasks of a stage to the types that were written first.
#[derive(Debug, Default)]
pub(crate) struct StageTypes(OnceLock<Schema>);

impl StageTypes {
    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.0.get()
    }

    /// `stage` completes "the types of …", as "the mapper's output" does.
    pub(crate) fn check(&self, batch: &Batch, stage: impl fmt::Display) -> Result<&Schema> {
        let first = self.0.get_or_init(|| Schema::of(batch));
        if first.matches(batch) {
            return Ok(first);
        }
        Err(Error::guest(format!("the types of {stage} changed"))
            .with_detail("first", first.to_string())
            .with_detail("then", Schema::of(batch).to_string())
            .with_help("all the keys of a stage need one type, and all its values another"))
    }
}
