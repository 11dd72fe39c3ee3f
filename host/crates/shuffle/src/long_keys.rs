//! Sampled keys that are too long to keep one by one. A prefix that they share is stored once.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use serde::{Deserialize, Serialize};

/// Keys are stored as a trie whose edges are pieces of this length.
const PIECE_BYTES: usize = 256;
/// A node or a key takes roughly this much besides its bytes.
const OVERHEAD_BYTES: usize = 64;
/// This node is the parent of each key's first piece.
const ROOT: u64 = 0;

/// Holds the keys with the lowest priorities that fit in a budget. Adding a key never makes a set
/// smaller, so which keys those are does not depend on the order of arrival.
#[derive(Serialize, Deserialize)]
pub(crate) struct LongKeys {
    /// Keys are cut to this length.
    pub(crate) max_length: usize,
    budget: usize,
    bytes: usize,
    /// The keys below this priority are all here, and no others.
    limit: u64,
    /// This holds each key's priority and last node.
    keys: BTreeSet<(u64, u64)>,
    nodes: BTreeMap<u64, Node>,
    next_node: u64,
}

#[derive(Serialize, Deserialize)]
struct Node {
    parent: u64,
    piece: Box<[u8]>,
    /// The children are sorted by their pieces.
    children: Vec<u64>,
    /// This many keys end at this node.
    ends: usize,
}

impl LongKeys {
    pub(crate) fn new(max_length: usize, budget: usize) -> Self {
        Self {
            max_length,
            budget,
            bytes: 0,
            limit: u64::MAX,
            keys: BTreeSet::new(),
            nodes: BTreeMap::from([(ROOT, Node::new(ROOT, &[]))]),
            next_node: ROOT + 1,
        }
    }

    pub(crate) fn add(&mut self, priority: u64, key: &[u8]) {
        if priority >= self.limit {
            return;
        }
        let pieces = key[..key.len().min(self.max_length)].chunks(PIECE_BYTES);
        let last = pieces.fold(ROOT, |parent, piece| self.child_or_new(parent, piece));
        if self.keys.insert((priority, last)) {
            self.node(last).ends += 1;
            self.bytes += OVERHEAD_BYTES;
        }
        while let Some(&(highest, _)) = self.keys.last().filter(|_| self.bytes > self.budget) {
            self.keep_below(highest);
        }
    }

    pub(crate) fn keep_below(&mut self, limit: u64) {
        self.limit = self.limit.min(limit);
        while let Some(&(priority, mut id)) = self.keys.last().filter(|key| key.0 >= limit) {
            self.keys.remove(&(priority, id));
            self.node(id).ends -= 1;
            self.bytes -= OVERHEAD_BYTES;
            while id != ROOT && self.nodes[&id].ends == 0 && self.nodes[&id].children.is_empty() {
                let Node { parent, piece, .. } = &self.nodes[&id];
                let (parent, place) = (*parent, self.find_child(*parent, piece));
                self.bytes -= OVERHEAD_BYTES + piece.len();
                self.node(parent)
                    .children
                    .remove(place.expect("a node is its parent's child"));
                self.nodes.remove(&id);
                id = parent;
            }
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.keep_below(other.limit);
        for &(priority, last) in &other.keys {
            if priority < self.limit {
                self.add(priority, &other.key(last));
            }
        }
    }

    /// Returns, in key order, the last node of each key that starts with `prefix` (whole pieces).
    pub(crate) fn starting_with(&self, prefix: &[u8]) -> Vec<u64> {
        let top = prefix.chunks(PIECE_BYTES).try_fold(ROOT, |parent, piece| {
            Some(self.nodes[&parent].children[self.find_child(parent, piece).ok()?])
        });
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(top));
        while let Some(id) = pending.pop() {
            found.extend(std::iter::repeat_n(id, self.nodes[&id].ends));
            pending.extend(self.nodes[&id].children.iter().rev());
        }
        found
    }

    pub(crate) fn key(&self, last: u64) -> Vec<u8> {
        let path = successors(Some(last), |id| {
            (*id != ROOT).then(|| self.nodes[id].parent)
        });
        let mut pieces: Vec<_> = path.map(|id| &*self.nodes[&id].piece).collect();
        pieces.reverse();
        pieces.concat()
    }

    fn node(&mut self, id: u64) -> &mut Node {
        self.nodes
            .get_mut(&id)
            .expect("a node in use is not removed")
    }

    /// Finds where `piece` is among the children of `parent`, or else where it would be.
    fn find_child(&self, parent: u64, piece: &[u8]) -> Result<usize, usize> {
        (self.nodes[&parent].children).binary_search_by_key(&piece, |id| &self.nodes[id].piece)
    }

    fn child_or_new(&mut self, parent: u64, piece: &[u8]) -> u64 {
        match self.find_child(parent, piece) {
            Ok(place) => self.nodes[&parent].children[place],
            Err(place) => {
                let id = self.next_node;
                self.next_node += 1;
                self.bytes += OVERHEAD_BYTES + piece.len();
                self.nodes.insert(id, Node::new(parent, piece));
                self.node(parent).children.insert(place, id);
                id
            }
        }
    }
}

impl Node {
    fn new(parent: u64, piece: &[u8]) -> Self {
        Self {
            parent,
            piece: piece.into(),
            children: Vec::new(),
            ends: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn key() -> impl Strategy<Value = Vec<u8>> {
        let stretch = (0..2u8, 100..400usize).prop_map(|(byte, length)| vec![byte; length]);
        vec(stretch, 1..5).prop_map(|stretches| stretches.concat())
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(100))]

        #[test]
        fn keeps_the_lowest_priorities_in_key_order_however_they_arrive(
            keys in vec((0..50u64, key()), 0..60),
            budget in 0..30_000usize,
            cut in 0..60usize,
        ) {
            let of = |keys: &mut dyn Iterator<Item = &(u64, Vec<u8>)>| {
                let mut kept = LongKeys::new(usize::MAX, budget);
                keys.for_each(|(priority, key)| kept.add(*priority, key));
                kept
            };
            let whole = of(&mut keys.iter());
            let mut merged = of(&mut keys.iter().skip(cut).rev());
            merged.merge(&of(&mut keys.iter().take(cut)));
            let lowest = keys.iter().filter(|(priority, _)| *priority < whole.limit);
            let expected: BTreeSet<_> = lowest.map(|(priority, key)| (key.clone(), *priority)).collect();
            for kept in [whole, merged] {
                let stored: usize = kept.nodes.values().map(|node| node.piece.len()).sum();
                prop_assert!(stored <= budget);
                let listed = kept.starting_with(&[]).into_iter().map(|last| kept.key(last));
                prop_assert!(listed.eq(expected.iter().map(|(key, _)| key.clone())));
            }
        }
    }
}
