//! Checks a batch from a guest. wasmtime promises only that its lists were in bounds.

use crate::format::batch::{Batch, Column};

/// Fields in a key or a value.
pub(crate) const MAX_FIELDS: usize = 256;
/// Records in a batch. Records without fields take no bytes, so size alone does not bound them.
pub(crate) const MAX_RECORDS: usize = 1 << 22;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Defect {
    Malformed(String),

    RecordTooLarge,
}

/// A batch that passes upholds the invariants of [`Batch`] and its columns.
pub(crate) fn validate(batch: &Batch, max_record_size: usize) -> Result<(), Defect> {
    if batch.len > MAX_RECORDS {
        return Err(Defect::Malformed(format!(
            "it has {} records, and {MAX_RECORDS} are allowed",
            batch.len
        )));
    }
    for (side, columns) in [("key", &batch.keys), ("value", &batch.values)] {
        for (index, column) in columns.iter().enumerate() {
            check_column(column, batch.len).map_err(|fault| {
                Defect::Malformed(format!("{side} column {} {fault}", index + 1))
            })?;
        }
    }
    if batch.byte_len() > max_record_size {
        let size = |row| {
            batch
                .columns()
                .map(|column| item_size(column, row))
                .sum::<usize>()
        };
        if (0..batch.len).any(|row| size(row) > max_record_size) {
            return Err(Defect::RecordTooLarge);
        }
    }
    Ok(())
}

fn check_column(column: &Column, length: usize) -> Result<(), String> {
    if column.len() != length {
        return Err(format!(
            "has {} items, but the batch's length is {length}",
            column.len()
        ));
    }
    let (Column::Text(strings) | Column::Bytes(strings)) = column else {
        return Ok(());
    };
    let ends = &strings.ends;
    // No early exit, so that the loop becomes vector instructions.
    let following = ends.get(1..).unwrap_or_default();
    if ends
        .iter()
        .zip(following)
        .fold(false, |falls, (end, next)| falls | (end > next))
    {
        return Err("has ends that decrease".into());
    }
    match strings.start(length) {
        last if last == strings.data.len() => Ok(()),
        last => Err(format!(
            "ends at {last}, but its data has {} bytes",
            strings.data.len()
        )),
    }
}

fn item_size(column: &Column, row: usize) -> usize {
    match column {
        Column::Text(strings) | Column::Bytes(strings) => strings.get(row).len(),
        Column::Integers(_) | Column::Floats(_) => 8,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::format::batch::Strings;

    fn column() -> impl Strategy<Value = Column> {
        prop_oneof![
            3 => (vec(any::<u8>(), 0..4), vec(0u32..5, 0..3))
                .prop_map(|(data, ends)| Column::Text(Strings { data, ends })),
            1 => vec(any::<i64>(), 0..3).prop_map(Column::Integers),
        ]
    }

    /// The size of each item, if the column can be cut into items that use all its data.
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
        #![proptest_config(crate::support::testing::seeded(20_000))]

        #[test]
        fn accepts_exactly_the_well_formed(
            len in 0usize..3, keys in vec(column(), 0..2), values in vec(column(), 0..2), limit in 0usize..12,
        ) {
            let batch = Batch { len, keys, values };
            let sizes: Option<Vec<_>> =
                batch.columns().map(|c| naive_sizes(c).filter(|sizes| sizes.len() == len)).collect();
            let expected = sizes.is_some_and(|sizes| {
                (0..len).all(|row| sizes.iter().map(|column| column[row]).sum::<usize>() <= limit)
            });
            prop_assert_eq!(validate(&batch, limit).is_ok(), expected);
        }
    }
}
