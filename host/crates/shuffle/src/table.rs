//! A hash table from sort keys to one word, built to hide cache misses: short keys live in their
//! slots, and a whole batch is hashed before any of it is probed.

use std::hash::{BuildHasher, RandomState};

use bytemuck::{Pod, Zeroable};
use mrhost_batch::Strings;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::pages;

use super::sort::{Item, sort};

const INLINE_BYTES: usize = 23;
/// A key that is not inline has this as its last word.
const LONG: u64 = 0xff << 56;
/// This many keys are hashed together. Their probes stay in the first-level cache.
const STRIDE: usize = 256;
const LOOKAHEAD: usize = 16;
const FIRST_SLOTS: usize = 1 << 10;

/// A short key is its bytes, zeros, and its length plus one in the last byte. A long key is its
/// hash, its offset and length in `long_keys`, and `LONG`. An empty slot's last word is zero.
type Key = [u64; 3];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct Slot {
    key: Key,
    value: u64,
}

/// The two slots of a cache line. A key's home is a line, so most collisions cost no second miss.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([Slot; 2]);

/// For each length, this masks the bits of an inline key that hold its bytes.
const MASKS: [Key; INLINE_BYTES + 1] = {
    let mut masks = [[0; 3]; INLINE_BYTES + 1];
    let mut byte = 0;
    while byte < INLINE_BYTES {
        masks[byte + 1] = masks[byte];
        masks[byte + 1][byte / 8] |= 0xff << (byte % 8 * 8);
        byte += 1;
    }
    masks
};

pub(crate) struct KeyTable {
    /// The number of slots is a power of two, and at most three quarters are in use.
    lines: Vec<Line>,
    len: usize,
    long_keys: Vec<u8>,
    /// The seeds are random, since keys come from untrusted code. No result depends on them.
    seeds: [u64; 4],
    order: Vec<Item>,
}

impl Default for KeyTable {
    fn default() -> Self {
        let random = RandomState::new();
        let seeds = [0, 1, 2, 3].map(|index| random.hash_one(index));
        Self {
            lines: Vec::new(),
            len: 0,
            long_keys: Vec::new(),
            seeds,
            order: Vec::new(),
        }
    }
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl KeyTable {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn slots(&self) -> &[Slot] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    fn slots_mut(&mut self) -> &mut [Slot] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// Returns the word of each key, in no order.
    pub(crate) fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        let used = self.slots_mut().iter_mut().filter(|slot| slot.key[2] != 0);
        used.map(|slot| &mut slot.value)
    }

    /// Returns the most memory that it takes to add `more` new keys and then drain the table.
    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let slots = self.slots_for(self.len + more);
        let outgrown = if slots > self.slots().len() {
            self.slots().len()
        } else {
            0
        };
        (slots + outgrown) * size_of::<Slot>()
            + self.long_keys.len()
            + (self.len + more) * size_of::<Item>()
    }

    /// Returns an upper bound on the bytes of the keys.
    pub(crate) fn key_bytes(&self) -> usize {
        self.len * INLINE_BYTES + self.long_keys.len()
    }

    fn slots_for(&self, keys: usize) -> usize {
        (keys + keys / 3 + 1)
            .next_power_of_two()
            .max(self.slots().len())
            .max(FIRST_SLOTS)
    }

    /// Calls `update(row, word, is_new)` for each key in turn. A new key's word is 0.
    #[inline]
    pub(crate) fn upsert(&mut self, keys: &Strings, mut update: impl FnMut(usize, &mut u64, bool)) {
        self.reserve(keys.ends.len());
        let mut probes = [Slot::zeroed(); STRIDE];
        let mask = self.lines.len() - 1;
        let mut start = 0;
        for (ends, first_row) in keys.ends.chunks(STRIDE).zip((0..).step_by(STRIDE)) {
            // A probe is a key with its home line.
            for (probe, &end) in probes.iter_mut().zip(ends) {
                probe.key = self.key_of(&keys.data[start..], end as usize - start);
                probe.value = self.hash(&probe.key) & mask as u64;
                start = end as usize;
            }
            let probes = &probes[..ends.len()];
            probes
                .iter()
                .take(LOOKAHEAD)
                .for_each(|probe| pages::prefetch(&self.lines, probe.value as usize));
            for (index, probe) in probes.iter().enumerate() {
                if let Some(ahead) = probes.get(index + LOOKAHEAD) {
                    pages::prefetch(&self.lines, ahead.value as usize);
                }
                let Line(home) = &mut self.lines[probe.value as usize];
                let [first, second] = home.map(|Slot { key: [a, b, c], .. }| {
                    (a ^ probe.key[0]) | (b ^ probe.key[1]) | (c ^ probe.key[2])
                });
                if first.min(second) == 0 {
                    let slot = &mut home[usize::from(first != 0)];
                    update(first_row + index, &mut slot.value, false);
                } else {
                    let (at, is_new) = self.find_or_add(probe, keys, first_row + index);
                    update(first_row + index, &mut self.slots_mut()[at].value, is_new);
                }
            }
        }
    }

    /// Makes a key of the first `length` bytes of `data`. A long one has no offset in `long_keys`
    /// yet, so it equals no slot.
    #[inline(always)]
    fn key_of(&self, data: &[u8], length: usize) -> Key {
        match (data.first_chunk::<24>(), MASKS.get(length)) {
            (Some(bytes), Some(mask)) => {
                let words: Key = bytemuck::pod_read_unaligned(bytes);
                [
                    words[0] & mask[0],
                    words[1] & mask[1],
                    words[2] & mask[2] | (length as u64 + 1) << 56,
                ]
            }
            _ => self.key_of_unusual(&data[..length]),
        }
    }

    #[inline(never)]
    fn key_of_unusual(&self, bytes: &[u8]) -> Key {
        let Some(last) = bytes
            .last_chunk::<16>()
            .filter(|_| bytes.len() > INLINE_BYTES)
        else {
            let mut padded = [0; 24];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded[INLINE_BYTES] = bytes.len() as u8 + 1;
            return bytemuck::cast(padded);
        };
        let hash = bytes.as_chunks::<16>().0.iter().chain([last]).fold(
            bytes.len() as u64,
            |hash, chunk| {
                let [low, high]: [u64; 2] = bytemuck::cast(*chunk);
                mix(
                    low ^ self.seeds[0],
                    high ^ mix(hash ^ self.seeds[2], self.seeds[3]) ^ self.seeds[1],
                )
            },
        );
        [hash, 0, LONG]
    }

    #[inline(always)]
    fn hash(&self, key: &Key) -> u64 {
        let [a, b, c, d] = self.seeds;
        mix(mix(key[0] ^ a, key[1] ^ b) ^ c, key[2] ^ d)
    }

    #[inline]
    fn find_or_add(&mut self, probe: &Slot, keys: &Strings, row: usize) -> (usize, bool) {
        let is_long = probe.key[2] == LONG;
        let mut at = 2 * probe.value as usize;
        while self.slots()[at].key[2] != 0 {
            let key = &self.slots()[at].key;
            if key[0] == probe.key[0] && key[2] == probe.key[2] {
                let is_same = if is_long {
                    self.bytes_of(at) == keys.get(row)
                } else {
                    key[1] == probe.key[1]
                };
                if is_same {
                    return (at, false);
                }
            }
            at = (at + 1) & (self.slots().len() - 1);
        }
        self.len += 1;
        self.slots_mut()[at].key = probe.key;
        if is_long {
            let bytes = keys.get(row);
            self.slots_mut()[at].key[1] = (self.long_keys.len() as u64) << 32 | bytes.len() as u64;
            self.long_keys.extend_from_slice(bytes);
        }
        (at, true)
    }

    #[inline]
    fn bytes_of(&self, at: usize) -> &[u8] {
        match &self.slots()[at].key {
            &[_, place, LONG] => &self.long_keys[(place >> 32) as usize..][..place as u32 as usize],
            key => &bytemuck::bytes_of(key)[..(key[2] >> 56) as usize - 1],
        }
    }

    fn reserve(&mut self, more: usize) {
        let count = self.slots_for(self.len + more);
        if count == self.slots().len() {
            return;
        }
        let mut lines = pages::vector(count / 2);
        lines.resize(count / 2, Line::zeroed());
        let slots: &mut [Slot] = bytemuck::cast_slice_mut(&mut lines);
        for slot in self.slots().iter().filter(|slot| slot.key[2] != 0) {
            let [first, second, last] = slot.key;
            let hash = self.hash(&[first, if last == LONG { 0 } else { second }, last]);
            let mut at = 2 * (hash as usize & (count / 2 - 1));
            while slots[at].key[2] != 0 {
                at = (at + 1) & (count - 1);
            }
            slots[at] = *slot;
        }
        self.lines = lines;
    }

    /// Puts the keys in order for [`Self::visit`].
    pub(crate) fn sort(&mut self, cancel: &Cancel) -> Result<()> {
        let mut order = std::mem::take(&mut self.order);
        if order.capacity() < self.len {
            order = pages::vector(self.len);
        }
        order.extend(
            self.slots()
                .iter()
                .zip(0..)
                .filter(|(slot, _)| slot.key[2] != 0)
                .map(|(slot, at)| match slot.key {
                    [.., LONG] => Item::new(self.bytes_of(at as usize), at),
                    [first, _, last] => {
                        Item::from_prefix(first.swap_bytes(), (last >> 56) as usize - 1, at)
                    }
                }),
        );
        sort(&mut order, |at| self.bytes_of(at as usize), cancel)?;
        self.order = order;
        Ok(())
    }

    /// Gives each key and its word, in order.
    #[inline]
    pub(crate) fn visit(&self, mut visit: impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        self.order.iter().enumerate().try_for_each(|(index, item)| {
            if let Some(ahead) = self.order.get(index + LOOKAHEAD) {
                pages::prefetch(self.slots(), ahead.handle() as usize);
            }
            let at = item.handle() as usize;
            visit(self.bytes_of(at), self.slots()[at].value)
        })
    }

    /// Empties the table. Its slots stay for the next keys.
    pub(crate) fn clear(&mut self) {
        self.lines.fill(Line::zeroed());
        self.long_keys.clear();
        self.order.clear();
        self.len = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(40))]

        #[test]
        fn counts_as_a_map_does(
            batches in vec(vec(vec(prop_oneof![20 => Just(0u8), 1 => Just(255)], 0..50), 0..1500), 1..4),
        ) {
            let (mut table, mut expected) = (KeyTable::default(), BTreeMap::new());
            for batch in &batches {
                let mut keys = Strings::default();
                batch.iter().for_each(|key| keys.push(key));
                table.upsert(&keys, |row, count, is_new| {
                    assert_eq!(is_new, !expected.contains_key(&batch[row]));
                    *expected.entry(batch[row].clone()).or_insert(0) += 1;
                    *count += 1;
                });
            }
            table.sort(&Cancel::default()).unwrap();
            let mut counted = Vec::new();
            table.visit(|key, count| {
                counted.push((key.to_vec(), count));
                Ok(())
            }).unwrap();
            prop_assert_eq!(counted, expected.into_iter().collect::<Vec<_>>());
        }
    }
}
