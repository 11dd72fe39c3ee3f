//! The validator accepts just the well-formed batches, and the host can use all that it accepts.

use super::validate;
use crate::format::batch::{Batch, Column, Strings, print};
use crate::sandbox::validate::MAX_RECORDS;

/// The length, the record limit, the number of key columns, and the columns.
pub type Case<'a> = (u32, u8, u8, Vec<(u8, Vec<u8>, &'a [u8])>);

pub fn check((length, limit, key_columns, columns): Case<'_>) {
    let mut keys: Vec<_> = columns.into_iter().map(column).collect();
    let values = keys.split_off(keys.len().min(key_columns.into()));
    let len = if length >> 31 == 0 {
        length % 8
    } else {
        length
    } as usize;
    let batch = Batch { len, keys, values };

    let sizes = batch
        .columns()
        .map(|it| item_sizes(it).filter(|sizes| sizes.len() == len));
    let is_valid = len <= MAX_RECORDS
        && sizes.collect::<Option<Vec<_>>>().is_some_and(|sizes| {
            (0..len).all(|row| sizes.iter().map(|it| it[row]).sum::<usize>() <= limit.into())
        });
    assert_eq!(validate(&batch, limit.into()).is_ok(), is_valid);
    if is_valid {
        for row in 0..len {
            let shown = print::excerpt(batch.columns(), row);
            assert_eq!(print::excerpt(batch.slice(row..len).columns(), 0), shown);
        }
    }
}

fn column((kind, numbers, data): (u8, Vec<u8>, &[u8])) -> Column {
    // Mostly small, so that some fit the data, and otherwise near the top of the range.
    let widened = numbers.iter().map(|&number| i32::from(number as i8));
    let strings = Strings {
        data: data.to_vec(),
        ends: widened.clone().map(|end| end as u32).collect(),
    };
    match kind % 4 {
        0 => Column::Text(strings),
        1 => Column::Bytes(strings),
        2 => Column::Integers(widened.map(i64::from).collect()),
        _ => Column::Floats(
            widened
                .map(|it| f64::from_bits((it as u64) << 55))
                .collect(),
        ),
    }
}

/// The size of each item, if the column can be cut into items that use all its data.
fn item_sizes(column: &Column) -> Option<Vec<usize>> {
    let (Column::Text(strings) | Column::Bytes(strings)) = column else {
        return Some(vec![8; column.len()]);
    };
    let (mut start, mut sizes) = (0, Vec::new());
    for &end in &strings.ends {
        sizes.push(strings.data.get(start..end as usize)?.len());
        start = end as usize;
    }
    (start == strings.data.len()).then_some(sizes)
}
