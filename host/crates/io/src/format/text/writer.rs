//! Hadoop's `TextOutputFormat`: key, separator, value, newline.
//!
//! A key or value that is absent or null takes its separator with it, and a record with neither
//! writes nothing.

use mrhost_batch::{Batch, Column, Strings, print};
use mrhost_core::error::Result;

use crate::output::layout::Layout;
use crate::output::named_tuples;
use crate::output::table::row_of;

/// Appends lines. A schema applies only to rows, and gives each field a fixed place in the line.
pub(crate) fn encode_with(
    layout: &Layout,
    batch: &Batch,
    separator: &[u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    let has_rows = layout.rows
        || row_of(&batch.values).is_some()
        || named_tuples::as_rows(layout, batch)?.is_some();
    if !has_rows {
        encode(batch, separator, out);
        return Ok(());
    }
    layout.conform(batch, &mut |batch| {
        if !layout.is_declared() {
            encode(batch, separator, out);
            return Ok(());
        }
        for row in 0..batch.len {
            print::row(batch.columns(), row, separator, out);
            out.push(b'\n');
        }
        Ok(())
    })
}

fn encode(batch: &Batch, separator: &[u8], out: &mut Vec<u8>) {
    let mut columns = batch.columns();
    let shape = (columns.next(), columns.next(), columns.next());
    match (shape, separator) {
        ((None, ..), _) => {}
        ((Some(Column::Text(lines)), None, _), _) => {
            out.reserve(lines.data.len() + batch.len);
            for line in lines.iter() {
                out.extend_from_slice(line);
                out.push(b'\n');
            }
        }
        ((Some(Column::Text(keys)), Some(Column::Text(values)), None), &[separator]) => {
            out.reserve(batch.byte_len() + 2 * batch.len);
            pairs(keys, separator, values.iter(), out, Vec::extend_from_slice);
        }
        ((Some(Column::Text(keys)), Some(Column::Integers(values)), None), &[separator]) => {
            out.reserve(batch.byte_len());
            pairs(keys, separator, values.iter().copied(), out, integer);
        }
        _ => any_fields(batch, separator, out),
    }
}

#[inline]
fn pairs<T>(
    keys: &Strings,
    separator: u8,
    values: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write_value: impl Fn(&mut Vec<u8>, T),
) {
    for (key, value) in keys.iter().zip(values) {
        out.extend_from_slice(key);
        out.push(separator);
        write_value(out, value);
        out.push(b'\n');
    }
}

#[inline]
fn integer(out: &mut Vec<u8>, number: i64) {
    match number {
        // Most counts are this small.
        0..=9 => out.push(b'0' + number as u8),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

fn any_fields(batch: &Batch, separator: &[u8], out: &mut Vec<u8>) {
    for row in 0..batch.len {
        let sides = [&batch.keys, &batch.values].map(|side| print::unless_null(side, row));
        if sides.iter().any(|side| !side.is_empty()) {
            print::row(sides.into_iter().flatten(), row, separator, out);
            out.push(b'\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::output::tests::batches;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(300))]

        #[test]
        fn every_shape_prints_as_the_general_one(batch in batches(), separator in "[\t,]{0,2}") {
            let (mut fast, mut general) = (Vec::new(), Vec::new());
            encode(&batch, separator.as_bytes(), &mut fast);
            if batch.columns().count() > 0 {
                any_fields(&batch, separator.as_bytes(), &mut general);
            }
            prop_assert_eq!(fast, general);
        }
    }
}
