//! Checks a batch from a guest. wasmtime promises only that its lists were in bounds.

use crate::Batch;
use crate::flat::{self, Flat};

/// A key or a value may have this many fields.
pub const MAX_FIELDS: usize = 256;
/// A batch may have this many records. Size alone is no bound, as a record may have no fields.
pub const MAX_RECORDS: usize = 1 << 22;
/// The columns of a batch may have this many items in all, since items too may take no bytes.
pub const MAX_ITEMS: u64 = 1 << 26;
/// Field names may take this many bytes. Each counts once for every item, as JSON repeats them.
const MAX_REPEATED_NAMES: u64 = 256 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Defect {
    Malformed(String),
    /// A key or a value has this many fields, which is too many.
    TooWide(usize),
    RecordTooLarge,
}

fn check_width(fields: usize) -> Result<(), Defect> {
    match fields {
        ..=MAX_FIELDS => Ok(()),
        _ => Err(Defect::TooWide(fields)),
    }
}

fn check_length(records: usize) -> Result<(), Defect> {
    match records {
        ..=MAX_RECORDS => Ok(()),
        _ => Err(Defect::Malformed(format!(
            "it has {records} records, and {MAX_RECORDS} are allowed"
        ))),
    }
}

/// Fills `batch` from flat columns of any type, if they uphold its invariants.
pub fn rebuild(
    len: usize,
    keys: &[Flat<'_>],
    values: &[Flat<'_>],
    batch: &mut Batch,
) -> Result<(), Defect> {
    check_length(len)?;
    let items: u64 = keys
        .iter()
        .chain(values)
        .map(|column| u64::from(column.length))
        .sum();
    if items > MAX_ITEMS {
        let fault = format!("its columns have {items} items, and {MAX_ITEMS} are allowed");
        return Err(Defect::Malformed(fault));
    }
    let repeated = |column: &Flat<'_>| column.name.len() as u64 * u64::from(column.length);
    if keys.iter().chain(values).map(repeated).sum::<u64>() > MAX_REPEATED_NAMES {
        let fault = "its fields' names, counted for each item, take over 256M";
        return Err(Defect::Malformed(fault.into()));
    }
    batch.len = len;
    for (side, flats, columns) in [
        ("key", keys, &mut batch.keys),
        ("value", values, &mut batch.values),
    ] {
        let rebuilt = flat::rebuild(flats, len, columns);
        rebuilt.map_err(|fault| Defect::Malformed(format!("{side} {fault}")))?;
        check_width(columns.len())?;
    }
    (batch.names.keys, batch.names.values) = (flat::names_of(keys), flat::names_of(values));
    Ok(())
}

/// Refuses a record above `max_record_size`. The batch must be well formed.
pub fn check_record_size(batch: &Batch, max_record_size: usize) -> Result<(), Defect> {
    let size = |row| {
        batch
            .columns()
            .map(|column| column.size(row..row + 1))
            .sum::<usize>()
    };
    if batch.byte_len() > max_record_size && (0..batch.len).any(|row| size(row) > max_record_size) {
        return Err(Defect::RecordTooLarge);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::{Column, Strings};

    fn column() -> impl Strategy<Value = Column> {
        prop_oneof![
            3 => (vec(any::<u8>(), 0..4), vec(0u32..5, 0..3))
                .prop_map(|(data, ends)| Column::Text(Strings { data, ends })),
            1 => vec(any::<i64>(), 0..3).prop_map(Column::Integers),
        ]
    }

    /// Returns the size of each item, if the column can be cut into items that use all its data.
    fn naive_sizes(column: &Column) -> Option<Vec<usize>> {
        let Column::Text(Strings { data, ends }) = column else {
            return Some(vec![8; column.len()]);
        };
        let (mut start, mut sizes) = (0, Vec::new());
        for &end in ends {
            sizes.push(data.get(start..end as usize)?.len());
            start = end as usize;
        }
        (start == data.len()).then_some(sizes)
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(20_000))]

        #[test]
        fn accepts_exactly_the_well_formed(
            len in 0usize..3, keys in vec(column(), 0..2), values in vec(column(), 0..2), limit in 0usize..12,
        ) {
            let batch = Batch { len, keys, values, ..Batch::default() };
            let sizes: Option<Vec<_>> =
                batch.columns().map(|c| naive_sizes(c).filter(|sizes| sizes.len() == len)).collect();
            let expected = sizes.is_some_and(|sizes| {
                (0..len).all(|row| sizes.iter().map(|column| column[row]).sum::<usize>() <= limit)
            });
            let (keys, values) = (flat::flatten(&batch.keys, &[]), flat::flatten(&batch.values, &[]));
            let mut rebuilt = Batch::default();
            let checked = rebuild(len, &keys, &values, &mut rebuilt).and_then(|()| check_record_size(&rebuilt, limit));
            prop_assert_eq!(checked.is_ok(), expected);
        }
    }
}
