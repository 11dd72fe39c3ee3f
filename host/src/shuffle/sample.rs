//! Samples keys for `--total-order`. Each candidate has a fixed pseudo-random ticket and the
//! lowest tickets win, so the sample does not depend on threads, memory or arrival order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::run::MAX_BOUND_BYTES;

/// Where each partition but the first starts.
pub(crate) type Bounds = Vec<Box<[u8]>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sample {
    capacity: usize,
    winners: BTreeSet<(u64, Box<[u8]>)>,
    /// No higher ticket can win any more.
    cutoff: u64,
}

/// SplitMix64's finalizer.
fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// A ticket for each record, which balances the records of the partitions.
pub(super) fn record_ticket(task: usize, ordinal: u64) -> u64 {
    scramble(scramble(task as u64 + 1).wrapping_add(ordinal))
}

/// A ticket for each distinct key, which balances what is left after combining.
pub(super) fn key_ticket(key: &[u8]) -> u64 {
    key.chunks(8).fold(key.len() as u64, |hash, chunk| {
        scramble(hash ^ super::sort::prefix(chunk))
    })
}

impl Sample {
    pub(crate) fn new(partitions: usize) -> Self {
        Self {
            capacity: (partitions * 1000).min(100_000),
            winners: BTreeSet::new(),
            cutoff: u64::MAX,
        }
    }

    #[inline]
    pub(super) fn offer<'a>(&mut self, ticket: u64, group: impl FnOnce() -> &'a [u8]) {
        if ticket <= self.cutoff {
            let group = group();
            self.winners
                .insert((ticket, group[..group.len().min(MAX_BOUND_BYTES)].into()));
            if self.winners.len() > self.capacity {
                self.cutoff = self
                    .winners
                    .pop_last()
                    .map_or(u64::MAX, |(ticket, _)| ticket);
            }
        }
    }

    pub(crate) fn cutoff(&self) -> u64 {
        self.cutoff
    }

    /// Without the keys that could not win in a sample with that `cutoff`.
    pub(crate) fn up_to(mut self, cutoff: u64) -> Self {
        self.winners.retain(|(ticket, _)| *ticket <= cutoff);
        self
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other
            .winners
            .iter()
            .for_each(|(ticket, group)| self.offer(*ticket, || group));
    }

    pub(crate) fn bounds(&self, partitions: usize) -> Bounds {
        let mut groups: Vec<_> = self.winners.iter().map(|(_, group)| group).collect();
        groups.sort_unstable();
        let bound = |partition: usize| {
            groups
                .get(partition * groups.len() / partitions)
                .copied()
                .cloned()
        };
        (1..partitions)
            .map(|partition| bound(partition).unwrap_or_default())
            .collect()
    }
}
