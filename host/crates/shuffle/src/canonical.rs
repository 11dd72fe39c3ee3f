//! Gives keys that are equal the same bytes: -0.0 becomes 0.0, and a map's entries are sorted.

use std::ops::Range;

use mrhost_batch::{Batch, Column, Field, Map, Presence, Strings, print};
use mrhost_core::error::{Error, Result};

use super::sort_key;

/// Returns a copy with canonical keys, or `None` if they are so already, as nearly all are.
pub(crate) fn with_canonical_keys(batch: &Batch) -> Option<Batch> {
    batch.keys.iter().any(may_change).then(|| {
        let mut batch = batch.clone();
        batch.keys.iter_mut().for_each(canonicalize);
        batch
    })
}

/// Refuses a key that lacks a field, because a sort key cannot tell it from one with a null there.
pub(crate) fn check_fields(batch: &Batch) -> Result<()> {
    let suspects = batch.keys.iter().filter(|column| has_absent(column));
    for column in suspects {
        if let Some(row) = (0..batch.len).find(|row| lacks_a_field(column.get(*row))) {
            return Err(Error::guest("a key lacks a field that another key has")
                .with_detail("key", print::excerpt(&batch.keys, row))
                .with_help("a key is sorted, so it needs the same fields every time; give null for a missing one"));
        }
    }
    Ok(())
}

/// Whether any field is absent. It counts the placeholders inside a null too, so it serves only to
/// rule a column out quickly.
fn has_absent(column: &Column) -> bool {
    match column {
        Column::Optional(optional) => {
            optional.presence.contains(&Presence::Absent) || has_absent(&optional.values)
        }
        Column::List(list) => has_absent(&list.items),
        Column::Map(map) => has_absent(&map.values),
        Column::Struct(row) | Column::Tuple(row) => row.fields.iter().any(has_absent),
        _ => false,
    }
}

fn lacks_a_field(field: Field<'_>) -> bool {
    match field {
        Field::List(list, row) => list
            .span(row)
            .any(|item| lacks_a_field(list.items.get(item))),
        Field::Map(map, row) => map
            .span(row)
            .any(|entry| lacks_a_field(map.values.get(entry))),
        Field::Struct(fields, row) | Field::Tuple(fields, row) => {
            (fields.fields.iter()).any(|column| {
                column.presence(row) == Presence::Absent || lacks_a_field(column.get(row))
            })
        }
        _ => false,
    }
}

fn may_change(column: &Column) -> bool {
    match column.required() {
        Column::Floats(numbers) => numbers
            .iter()
            .any(|number| number.to_bits() == (-0.0_f64).to_bits()),
        Column::List(list) => may_change(&list.items),
        Column::Map(_) => true,
        Column::Struct(row) | Column::Tuple(row) => row.fields.iter().any(may_change),
        _ => false,
    }
}

fn canonicalize(column: &mut Column) {
    match column {
        Column::Optional(optional) => canonicalize(&mut optional.values),
        // Adding zero changes only -0.0.
        Column::Floats(numbers) => numbers.iter_mut().for_each(|number| *number += 0.0),
        Column::List(list) => canonicalize(&mut list.items),
        Column::Map(map) => {
            canonicalize(&mut map.keys);
            canonicalize(&mut map.values);
            sort_entries(map);
        }
        Column::Struct(row) | Column::Tuple(row) => row.fields.iter_mut().for_each(canonicalize),
        _ => {}
    }
}

fn sort_entries(map: &mut Map) {
    let mut ranks = Strings::default();
    for entry in 0..map.keys.len() {
        sort_key::encode(map.keys.get(entry), false, &mut ranks.data);
        ranks.end_item();
    }
    let mut order = Vec::from_iter(0..map.keys.len());
    for row in 0..map.ends.len() {
        order[map.span(row)].sort_by_key(|entry| ranks.get(*entry));
    }
    for column in [&mut map.keys, &mut map.values] {
        let mut sorted = Column::new(&column.kind());
        let stretches = order.chunk_by(|entry, next| entry + 1 == *next);
        let stretches = stretches.map(|entries| Range {
            start: entries[0],
            end: entries[0] + entries.len(),
        });
        stretches.for_each(|entries| sorted.extend(column, entries));
        *column = sorted;
    }
}
