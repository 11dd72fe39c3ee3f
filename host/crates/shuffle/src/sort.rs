//! Sorts byte strings eight bytes at a time, so that comparisons touch no memory but the items.

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;

/// One call sorts at most this many items, since it cannot see a cancellation.
const MAX_UNCHECKED_ITEMS: usize = if cfg!(test) { 64 } else { 4 << 20 };
/// Small ranges share one check for cancellation, until they add up to this many items.
const ITEMS_PER_CHECK: usize = 16 << 10;

/// Eight bytes of a key, then how many bytes it had from there (9 for more), then its handle.
/// Comparing two as numbers compares the keys that far, and breaks ties by handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Item(u128);

/// Returns the first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
pub(crate) fn prefix(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => key
            .iter()
            .zip((0..8).rev())
            .fold(0, |word, (&byte, place)| {
                word | u64::from(byte) << (8 * place)
            }),
    }
}

impl Item {
    #[inline]
    pub(crate) fn new(key: &[u8], handle: u32) -> Self {
        Self::from_prefix(prefix(key), key.len(), handle)
    }

    #[inline]
    pub(crate) fn from_prefix(prefix: u64, length: usize, handle: u32) -> Self {
        Self(u128::from(prefix) << 64 | (length.min(9) as u128) << 32 | u128::from(handle))
    }

    #[inline]
    pub(crate) fn handle(self) -> u32 {
        self.0 as u32
    }

    fn is_undecided_with(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32 && (self.0 >> 32) as u32 > 8
    }
}

/// Orders `items` by their whole keys, then by handle.
pub(crate) fn sort<'a>(
    items: &mut [Item],
    key_of: impl Fn(u32) -> &'a [u8],
    cancel: &Cancel,
) -> Result<()> {
    // The keys of each range agree on `depth` bytes. That may be millions, too deep to recurse.
    let mut pending = vec![(0..items.len(), 0)];
    let mut unchecked = 0;
    while let Some((range, depth)) = pending.pop() {
        unchecked += range.len();
        if unchecked >= ITEMS_PER_CHECK {
            cancel.check()?;
            unchecked = 0;
        }
        let mut start = range.start;
        let items = &mut items[range];
        if depth > 0 {
            for item in &mut *items {
                *item = Item::new(&key_of(item.handle())[depth..], item.handle());
            }
        }
        sort_items(items, cancel)?;
        for tied in items.chunk_by(|a, b| a.is_undecided_with(*b)) {
            if tied.len() > 1 {
                pending.push((start..start + tied.len(), depth + 8));
            }
            start += tied.len();
        }
    }
    Ok(())
}

fn sort_items(items: &mut [Item], cancel: &Cancel) -> Result<()> {
    if items.len() <= MAX_UNCHECKED_ITEMS {
        items.sort_unstable();
        return Ok(());
    }
    let (lower, _, upper) = items.select_nth_unstable(items.len() / 2);
    for half in [lower, upper] {
        cancel.check()?;
        sort_items(half, cancel)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_cancellation_ends_a_sort_of_keys_with_a_long_prefix() {
        let (key, cancel) = (vec![7; 1 << 20], Cancel::default());
        let mut items: Vec<_> = (0..50).map(|handle| Item::new(&key, handle)).collect();
        let reads = std::cell::Cell::new(0);
        let key_of = |_| {
            cancel.cancel();
            reads.set(reads.get() + 1);
            &key[..]
        };
        assert!(sort(&mut items, key_of, &cancel).is_err());
        assert!(reads.get() <= ITEMS_PER_CHECK);
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(300))]

        #[test]
        fn is_a_stable_sort(keys in vec(vec(prop_oneof![12 => Just(0u8), 1 => Just(1), 1 => Just(255)], 0..28), 0..400)) {
            let mut items: Vec<_> = keys.iter().zip(0..).map(|(key, handle)| Item::new(key, handle)).collect();
            sort(&mut items, |handle| &keys[handle as usize], &Cancel::default()).unwrap();
            let mut expected: Vec<_> = (0..keys.len() as u32).collect();
            expected.sort_by_key(|handle| &keys[*handle as usize]);
            prop_assert_eq!(items.iter().map(|item| item.handle()).collect::<Vec<_>>(), expected);
        }
    }
}
