//! Lets the sides of a join share one shuffle, each with its own type of value.
//!
//! A shuffled value has a list for each side. That of the record's own side has one item, and the
//! others are empty. An empty list takes one byte whatever its type, so a task needs to know only
//! its own side's type, and each side's values come out in a column of their own.

use std::sync::Mutex;

use mrhost_batch::{Batch, Column, Compared, DataType, List, Names, Schema, Struct};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::threads::lock;

use super::SortOrder;

/// Returns `batch` as records of `side`. The other sides get their types from `known`, if given.
pub(crate) fn with_side(batch: &Batch, side: usize, sides: usize, known: Option<&Schema>) -> Batch {
    let column = |place: usize| {
        let list = match known.and_then(|schema| schema.values.get(place)) {
            _ if place == side => List {
                ends: (1..=batch.len as u32).collect(),
                items: as_one_column(batch),
            },
            Some(DataType::List(item)) => empty_lists(item, batch.len),
            _ => empty_lists(&DataType::Unknown, batch.len),
        };
        Column::List(list.into())
    };
    Batch {
        len: batch.len,
        keys: batch.keys.clone(),
        values: (0..sides).map(column).collect(),
        names: Names {
            keys: batch.names.keys.clone(),
            values: Vec::new(),
        },
    }
}

fn empty_lists(item: &DataType, len: usize) -> List {
    List {
        ends: vec![0; len],
        items: Column::new(item),
    }
}

/// A null value becomes an optional item, so that [`is_unseen`] holds only where there is none.
fn as_one_column(batch: &Batch) -> Column {
    let (len, fields) = (batch.len, &batch.values[..]);
    match fields {
        [] | [Column::Unknown(_)] => Column::Unknown(len).into_optional(),
        [only] => only.clone(),
        _ => Column::Tuple(match Names::row(&batch.names.values, fields, len) {
            Some(Column::Struct(named)) => named,
            _ => Struct {
                len,
                names: vec![String::new(); fields.len()],
                fields: fields.into(),
            },
        }),
    }
}

/// Whether `kind` is that of a side which no record has come from.
pub(crate) fn is_unseen(kind: &DataType) -> bool {
    matches!(kind, DataType::List(item) if **item == DataType::Unknown)
}

/// Returns the side of a record whose value [`with_side`] made.
pub(crate) fn side_of(values: &[Column], row: usize) -> usize {
    let has_item = |side: &Column| matches!(side, Column::List(list) if !list.span(row).is_empty());
    values.iter().position(has_item).unwrap_or_default()
}

/// The types that each side has written so far. With them, an error can name the inputs.
#[derive(Default)]
pub(crate) struct SideTypes(Mutex<Vec<Option<Schema>>>);

impl SideTypes {
    pub(crate) fn check(&self, order: &SortOrder, side: usize, batch: &Batch) -> Result<()> {
        let mut all = lock(&self.0);
        all.resize(order.sides.len(), None);
        let stage = format_args!("the mapper's output for the input {}", order.sides[side]);
        all[side] = Some(match &all[side] {
            Some(known) if known.matches(batch) => return Ok(()),
            Some(known) => known.unify(&Schema::of(batch), order.compared(), stage)?,
            None => Schema::of(batch),
        });
        check_keys(order, all.iter().map(|schema| schema.as_ref()).enumerate())
    }
}

/// Checks the keys of types that [`with_side`] has given to records, in any process.
pub(crate) fn check_shuffled_keys<'a>(
    order: &SortOrder,
    schemas: impl Iterator<Item = &'a Schema>,
) -> Result<()> {
    let with_side = |schema: &'a Schema| {
        let side = schema.values.iter().position(|kind| !is_unseen(kind))?;
        (side < order.sides.len()).then_some((side, Some(schema)))
    };
    check_keys(order, schemas.filter_map(with_side))
}

/// Keys meet by their bytes, so those of two types would silently never meet.
fn check_keys<'a>(
    order: &SortOrder,
    schemas: impl Iterator<Item = (usize, Option<&'a Schema>)>,
) -> Result<()> {
    let mut keys = vec![None; order.sides.len()];
    for (side, schema) in schemas {
        keys[side] = keys[side].or(schema.map(|schema| &schema.keys));
    }
    let alone = |keys: &Vec<DataType>| Schema {
        keys: keys.clone(),
        values: Vec::new(),
        names: Names::default(),
    };
    let named = order.sides.iter().zip(keys);
    let named = Vec::from_iter(named.filter_map(|(name, keys)| Some((name, alone(keys?)))));
    let compared = Compared {
        keys: true,
        values: false,
    };
    for (place, later) in named.iter().enumerate() {
        let clashes = |earlier: &&(_, Schema)| earlier.1.unify(&later.1, compared, "").is_err();
        if let Some(earlier) = named[..place].iter().find(clashes) {
            let [earlier, later] = [earlier, later].map(|(name, schema)| {
                let kind = escape::excerpt(Schema::describe(&schema.keys).as_bytes(), 200);
                format!("{kind} in {name}")
            });
            return Err(Error::guest(format!(
                "the join's keys would never meet: they are {earlier}, but {later}"
            ))
            .with_help("convert one side's key in its mapper, as with int(...) or str(...)"));
        }
    }
    Ok(())
}
