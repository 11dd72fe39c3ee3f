//! Samples keys for `--total-order`. Each candidate has a fixed pseudo-random priority and the
//! lowest are kept, so the sample does not depend on threads, memory or arrival order.
//!
//! The first bytes of the keys place most bounds. Where a bound falls among keys that agree on all
//! of those, a sample of longer keys places it.

use std::collections::BTreeSet;

use mrhost_core::hash::scramble;
use serde::{Deserialize, Serialize};

use super::long_keys::LongKeys;
use super::run::INDEX_KEY_BYTES;

/// Keys are also kept to this length, so that long tails do not use up the room for a prefix.
const MEDIUM_KEY_BYTES: usize = 4 << 10;
/// One bound may take this much. All may take `ALL_BOUNDS_BYTES`, or else the medium length each.
const LONG_KEY_BYTES: usize = 4 << 20;
const ALL_BOUNDS_BYTES: usize = 64 << 20;

/// Where each partition but the first starts.
pub type Bounds = Vec<Box<[u8]>>;

#[derive(Serialize, Deserialize)]
pub struct Sample {
    capacity: usize,
    /// The keys are kept with their priorities, and cut to [`INDEX_KEY_BYTES`].
    keys: BTreeSet<(u64, Box<[u8]>)>,
    /// Each of these samples holds longer forms of the keys that the one before has cut.
    longer: [LongKeys; 2],
    /// No key with a higher priority can enter any more.
    cutoff: u64,
}

/// Gives each record its own priority, which balances the records of the partitions.
pub(crate) fn record_priority(task: usize, ordinal: u64) -> u64 {
    scramble(scramble(task as u64 + 1).wrapping_add(ordinal))
}

/// Gives each distinct key one priority, which balances what is left after combining.
pub(crate) fn key_priority(key: &[u8]) -> u64 {
    key.chunks(8).fold(key.len() as u64, |hash, chunk| {
        scramble(hash ^ super::sort::prefix(chunk))
    })
}

impl Sample {
    pub fn new(partitions: usize) -> Self {
        let capacity = (partitions * 1000).min(100_000);
        let longest = ALL_BOUNDS_BYTES / partitions.max(1);
        let lengths = [
            MEDIUM_KEY_BYTES,
            longest.clamp(MEDIUM_KEY_BYTES, LONG_KEY_BYTES),
        ];
        let budget = 2 * LONG_KEY_BYTES + capacity * INDEX_KEY_BYTES;
        Self {
            capacity,
            keys: BTreeSet::new(),
            longer: lengths.map(|length| LongKeys::new(length, budget)),
            cutoff: u64::MAX,
        }
    }

    #[inline]
    pub(crate) fn offer<'a>(&mut self, priority: u64, group: impl FnOnce() -> &'a [u8]) {
        if priority <= self.cutoff {
            let (group, mut cut) = (group(), INDEX_KEY_BYTES);
            for longer in &mut self.longer {
                if group.len() >= cut {
                    longer.add(priority, group);
                }
                cut = longer.max_length;
            }
            self.insert(priority, &group[..group.len().min(INDEX_KEY_BYTES)]);
        }
    }

    fn insert(&mut self, priority: u64, key: &[u8]) {
        self.keys.insert((priority, key.into()));
        if self.keys.len() > self.capacity
            && let Some((highest, _)) = self.keys.pop_last()
        {
            self.set_cutoff(highest);
        }
    }

    fn set_cutoff(&mut self, cutoff: u64) {
        self.cutoff = self.cutoff.min(cutoff);
        for longer in &mut self.longer {
            longer.keep_below(cutoff.saturating_add(1));
        }
    }

    pub fn cutoff(&self) -> u64 {
        self.cutoff
    }

    /// Drops the keys that could not enter a sample with that `cutoff`.
    pub fn up_to(mut self, cutoff: u64) -> Self {
        self.keys.retain(|(priority, _)| *priority <= cutoff);
        self.set_cutoff(cutoff);
        self
    }

    pub fn merge(&mut self, other: &Self) {
        for (priority, key) in &other.keys {
            if *priority <= self.cutoff {
                self.insert(*priority, key);
            }
        }
        for (longer, others) in self.longer.iter_mut().zip(&other.longer) {
            longer.merge(others);
        }
    }

    pub fn bounds(&mut self, partitions: usize) -> Bounds {
        // Lower the cutoff to the last key, since the gap above it depends on the order of arrival.
        if let Some(&(highest, _)) = self.keys.last() {
            self.set_cutoff(highest);
        }
        let mut keys: Vec<&[u8]> = self.keys.iter().map(|(_, key)| &**key).collect();
        keys.sort_unstable();
        if keys.is_empty() {
            return vec![Box::default(); partitions.saturating_sub(1)];
        }
        let rank = |partition| (partition * keys.len()) as f64 / partitions as f64;
        let ranks: Vec<_> = (1..partitions).map(rank).collect();
        let mut bounds = Bounds::new();
        let key = |key: &&[u8]| key.to_vec();
        pick(
            &keys,
            &key,
            &ranks,
            INDEX_KEY_BYTES,
            &self.longer,
            &mut bounds,
        );
        bounds
    }
}

/// Adds to `bounds` the key at each of the ascending `ranks` in `sorted`. If that key was `cut` and
/// has equals, it adds the key that lies equally far through their longer forms.
fn pick<T: PartialEq>(
    sorted: &[T],
    key_of: &dyn Fn(&T) -> Vec<u8>,
    mut ranks: &[f64],
    cut: usize,
    longer: &[LongKeys],
    bounds: &mut Bounds,
) {
    let mut end = 0;
    for equals in sorted.chunk_by(|a, b| a == b) {
        let start = end;
        end += equals.len();
        let is_here = |rank: &f64| *rank < end as f64 || end == sorted.len();
        let here;
        (here, ranks) = ranks.split_at(ranks.partition_point(is_here));
        if here.is_empty() {
            continue;
        }
        let key = key_of(&equals[0]);
        let next = longer
            .first()
            .filter(|_| key.len() == cut && equals.len() > 1);
        match next.map(|next| (next, next.starting_with(&key))) {
            Some((next, nodes)) if !nodes.is_empty() => {
                let scale = nodes.len() as f64 / equals.len() as f64;
                let ranks: Vec<_> = here
                    .iter()
                    .map(|rank| (rank - start as f64) * scale)
                    .collect();
                let key_of = |last: &u64| next.key(*last);
                pick(
                    &nodes,
                    &key_of,
                    &ranks,
                    next.max_length,
                    &longer[1..],
                    bounds,
                );
            }
            _ => bounds.extend(here.iter().map(|_| key.as_slice().into())),
        }
    }
}
