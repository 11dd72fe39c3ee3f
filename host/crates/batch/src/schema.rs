//! The types of a stage's keys and values.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::unify::unify_fields;
use super::{Batch, Cast, CastError, Column, Compared, DataType, Names, have_kinds, print};

/// A batch is converted in pieces of this many items in all columns, not counting lists' items.
const PIECE_ITEMS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub keys: Vec<DataType>,
    pub values: Vec<DataType>,
    pub names: Names,
}

impl Schema {
    pub fn of(batch: &Batch) -> Self {
        let kinds = |columns: &[Column]| columns.iter().map(Column::kind).collect();
        Self {
            keys: kinds(&batch.keys),
            values: kinds(&batch.values),
            names: batch.names.clone(),
        }
    }

    pub fn matches(&self, batch: &Batch) -> bool {
        have_kinds(&batch.keys, &self.keys)
            && have_kinds(&batch.values, &self.values)
            && self.names == batch.names
    }

    pub fn empty_batch(&self) -> Batch {
        let mut batch = Batch::default();
        batch.reset(&self.keys, &self.values);
        batch.names.clone_from(&self.names);
        batch
    }

    /// Returns the types that hold the records of both. Fields that only `later` has come last.
    /// `stage` completes "the types of …", as "the mapper's output" does.
    pub fn unify(
        &self,
        later: &Self,
        compared: Compared,
        stage: impl fmt::Display,
    ) -> Result<Self> {
        let side = |name: &str, own: &[DataType], later: &[DataType], is_compared| {
            unify_fields(own, later, is_compared).map_err(|misfit| misfit.inside(name))
        };
        let unified = side("key", &self.keys, &later.keys, compared.keys).and_then(|keys| {
            let values = side("value", &self.values, &later.values, compared.values)?;
            let names = self.names.unify(&later.names);
            Ok(Self {
                keys,
                values,
                names,
            })
        });
        let shown = |text: String| escape::excerpt(text.as_bytes(), 400);
        unified.map_err(|misfit| {
            Error::guest(format!("the types of {stage} changed"))
                .with_detail("first", shown(self.to_string()))
                .with_detail("then", shown(later.to_string()))
                .with_detail("cause", shown(misfit.to_string()))
                .with_help("all the keys of a stage need one type, and all its values another")
        })
    }

    /// Gives `batch` to `take` with these types, which [unify](Self::unify) with its own. A wider
    /// type takes more memory, so it may come in pieces.
    pub fn widen(&self, batch: &Batch, take: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        if self.matches(batch) {
            return take(batch);
        }
        let width = self
            .keys
            .iter()
            .chain(&self.values)
            .map(DataType::column_count);
        batch.in_pieces(PIECE_ITEMS / width.sum::<usize>().max(1), &mut |piece| {
            let side = |name: &str, columns: &[Column], kinds: &[DataType]| {
                widen_fields(columns, kinds, piece.len).map_err(|(row, misfit)| {
                    let misfit = misfit.inside(name);
                    Error::data(format!(
                        "records have no one type that holds them all: {misfit}"
                    ))
                    .with_detail("record", print::excerpt(piece.columns(), row))
                    .with_help("write one type there: float if it may be rounded, or else a decimal or text")
                })
            };
            take(&Batch {
                len: piece.len,
                keys: side("key", &piece.keys, &self.keys)?,
                values: side("value", &piece.values, &self.values)?,
                names: self.names.clone(),
            })
        })
    }

    /// Names a key's or a value's type for a message: `nothing`, `text` or `(text, integer)`.
    pub fn describe(kinds: &[DataType]) -> String {
        let names: Vec<_> = kinds.iter().map(DataType::to_string).collect();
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

fn widen_fields(
    columns: &[Column],
    kinds: &[DataType],
    len: usize,
) -> Result<Vec<Column>, (usize, CastError)> {
    let nulls = [Column::Unknown(len)];
    let columns = if columns.is_empty() { &nulls } else { columns };
    let pairs = columns.iter().zip(kinds);
    pairs
        .map(|(column, kind)| Cast::column(column, kind))
        .collect()
}

/// The types that hold all that the tasks of a stage have written so far. Tasks run side by side,
/// so the order of a struct's fields here may vary from run to run.
#[derive(Debug, Default)]
pub struct StageTypes {
    compared: Compared,
    schema: Mutex<Option<Arc<Schema>>>,
}

impl StageTypes {
    pub fn new(compared: Compared) -> Self {
        let schema = Mutex::default();
        Self { compared, schema }
    }

    /// Takes in the types of `batch`, or fails as [`Schema::unify`] does.
    pub fn check(&self, batch: &Batch, stage: impl fmt::Display) -> Result<()> {
        let mut schema = self.schema.lock().unwrap_or_else(PoisonError::into_inner);
        *schema = Some(Arc::new(match &*schema {
            Some(known) if known.matches(batch) => return Ok(()),
            Some(known) => known.unify(&Schema::of(batch), self.compared, stage)?,
            None => Schema::of(batch),
        }));
        Ok(())
    }
}
