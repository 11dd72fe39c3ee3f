//! Text whose fields have a separator between them, as Hadoop's keys and Streaming's lines do.

use std::iter;

/// Returns the offset of each `separator`, which must not be empty, in `text`.
#[inline]
pub fn separators<'a>(text: &'a [u8], separator: &'a [u8]) -> impl Iterator<Item = usize> {
    let mut from = 0;
    iter::from_fn(move || {
        let candidates = memchr::memchr_iter(separator[0], &text[from..]);
        let mut starts = candidates.map(|start| from + start);
        let start =
            starts.find(|start| separator.len() == 1 || text[*start..].starts_with(separator))?;
        from = start + separator.len();
        Some(start)
    })
}

/// Returns the field at `index`, which is empty if `text` has too few.
pub fn text_field<'a>(text: &'a [u8], separator: &[u8], index: usize) -> &'a [u8] {
    let mut ends = separators(text, separator);
    let start = match index.checked_sub(1) {
        None => 0,
        Some(before) => ends
            .nth(before)
            .map_or(text.len(), |end| end + separator.len()),
    };
    &text[start..ends.next().unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(500))]

        #[test]
        fn fields_are_those_of_split(text in "[a:,]{0,12}", separator in "[:,]{1,3}", index in 0..5_usize) {
            let expected = text.split(&separator).nth(index).unwrap_or_default();
            prop_assert_eq!(text_field(text.as_bytes(), separator.as_bytes(), index), expected.as_bytes());
        }
    }
}
