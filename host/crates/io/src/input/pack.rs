//! `--combine-splits`: which splits go together, by the rules of Hadoop's `CombineFileInputFormat`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::split::{CombineFileSplit, InputSplit};

/// Splits whose bytes are on one node or rack, and which one process should therefore read.
///
/// Replicas move, so a pack must not show in the result. Each of its splits stays a map task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pack {
    /// This is the pack's index among the packs of one input.
    pub number: usize,
    pub hosts: Vec<String>,
}

/// Joins neighbours until they reach `size`.
pub(crate) fn join_neighbours(splits: Vec<InputSplit>, size: u64) -> Vec<InputSplit> {
    let (mut combined, mut pack, mut length) = (Vec::new(), Vec::new(), 0);
    let mut splits = splits.into_iter().peekable();
    while let Some(split) = splits.next() {
        length += split.length();
        pack.extend_from_slice(split.files());
        if length >= size || splits.peek().is_none() {
            let files = mem::take(&mut pack);
            combined.push(InputSplit::Combine(CombineFileSplit::new(files)));
            length = 0;
        }
    }
    combined
}

/// Gives each split its pack. Nodes fill as many packs as they can, then racks do, and the splits
/// that are left make the last packs.
pub(crate) fn assign_packs(splits: &mut [InputSplit], size: u64) {
    for (number, (members, hosts)) in packs(splits, size).into_iter().enumerate() {
        let pack = Arc::new(Pack { number, hosts });
        for member in members {
            let files = splits[member].files_mut().iter_mut();
            files.for_each(|file| file.pack = Some(Arc::clone(&pack)));
        }
    }
}

/// Makes one split of each pack, as Hadoop shows them. Splits that are in no pack stay as they are.
pub fn join_packs(splits: Vec<InputSplit>) -> Vec<InputSplit> {
    let (mut alone, mut packs) = (Vec::new(), BTreeMap::new());
    for split in splits {
        match split.pack() {
            None => alone.push(split),
            Some(Pack { number, hosts }) => {
                let pack = packs.entry(*number).or_insert_with(|| CombineFileSplit {
                    files: Vec::new(),
                    hosts: hosts.clone(),
                });
                pack.files.extend_from_slice(split.files());
            }
        }
    }
    alone.extend(packs.into_values().map(InputSplit::Combine));
    alone
}

/// Returns the indexes of each pack's splits, and the pack's hosts.
fn packs(splits: &[InputSplit], size: u64) -> Vec<(Vec<usize>, Vec<String>)> {
    let (mut on_node, mut on_rack) = (BTreeMap::new(), BTreeMap::new());
    let mut rack_hosts = BTreeMap::<_, BTreeSet<_>>::new();
    for (place, split) in splits.iter().enumerate() {
        for (host, rack) in split.racks() {
            on_node
                .entry(host)
                .or_insert_with(BTreeSet::new)
                .insert(place);
            on_rack
                .entry(rack)
                .or_insert_with(BTreeSet::new)
                .insert(place);
            rack_hosts.entry(rack).or_default().insert(host);
        }
    }
    let hosts_of = |racks: BTreeSet<&str>| -> Vec<String> {
        let hosts = BTreeSet::from_iter(racks.into_iter().flat_map(|rack| &rack_hosts[rack]));
        hosts.into_iter().map(|host| (*host).to_owned()).collect()
    };
    let mut packer = Packer {
        splits,
        size,
        is_taken: vec![false; splits.len()],
    };
    let mut packs = Vec::new();
    let (of_nodes, _) = packer.take_turns(on_node, false);
    packs.extend(
        of_nodes
            .into_iter()
            .map(|(node, members)| (members, vec![node.into()])),
    );
    let (of_racks, mut rest) = packer.take_turns(on_rack, true);
    packs.extend(
        of_racks
            .into_iter()
            .map(|(rack, members)| (members, hosts_of([rack].into()))),
    );
    // The splits that are still free have no known replica.
    rest.extend((0..splits.len()).filter(|place| !packer.is_taken[*place]));
    packer.is_taken.fill(false);
    let mut rest = rest.into_iter().peekable();
    while rest.peek().is_some() {
        let (members, _) = packer.fill(&mut rest);
        let racks = members.iter().flat_map(|place| splits[*place].racks());
        let hosts = hosts_of(racks.map(|(_, rack)| rack).collect());
        packs.push((members, hosts));
    }
    packs
}

struct Packer<'a> {
    splits: &'a [InputSplit],
    size: u64,
    is_taken: Vec<bool>,
}

type NamedPacks<'a> = Vec<(&'a str, Vec<usize>)>;

impl Packer<'_> {
    /// Returns the next free splits, up to the one that fills a pack, and whether the pack is full.
    fn fill(&self, places: &mut impl Iterator<Item = usize>) -> (Vec<usize>, bool) {
        let (mut members, mut length) = (Vec::new(), 0);
        for place in places.filter(|place| !self.is_taken[*place]) {
            members.push(place);
            length += self.splits[place].length();
            if length >= self.size {
                return (members, true);
            }
        }
        (members, false)
    }

    /// Has each node or rack fill one pack in turn, until none can. Its leftover splits stay free,
    /// or with `sets_aside` are taken and returned as the second result.
    fn take_turns<'n>(
        &mut self,
        held: BTreeMap<&'n str, BTreeSet<usize>>,
        sets_aside: bool,
    ) -> (NamedPacks<'n>, Vec<usize>) {
        let mut turns = Vec::from_iter(held.into_iter().map(|(name, its)| (name, its.into_iter())));
        let (mut packs, mut rest) = (Vec::new(), Vec::new());
        while !turns.is_empty() {
            turns.retain_mut(|(name, places)| {
                let (members, is_full) = self.fill(places);
                if is_full || sets_aside {
                    members
                        .iter()
                        .for_each(|place| self.is_taken[*place] = true);
                }
                if is_full {
                    packs.push((*name, members));
                } else if sets_aside {
                    rest.extend(members);
                }
                is_full
            });
        }
        (packs, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::FileSplit;

    #[test]
    fn packs_by_node_then_by_rack_then_the_rest() {
        let on = |hosts: &[&str]| {
            let mut file = FileSplit::new("f", 0, 1, 1);
            file.hosts = hosts.iter().map(|host| (*host).into()).collect();
            file.racks = hosts.iter().map(|host| host[..1].into()).collect();
            InputSplit::File(file)
        };
        let hosts: [&[&str]; 7] = [
            &["a1"],
            &["a2"],
            &["a1", "b1"],
            &["a1"],
            &["b1"],
            &[],
            &["c1"],
        ];
        let packs = packs(&hosts.map(on), 2);
        let shown = packs
            .iter()
            .map(|(members, hosts)| format!("{members:?} {}", hosts.join(" ")));
        assert_eq!(
            Vec::from_iter(shown),
            ["[0, 2] a1", "[1, 3] a1 a2", "[4, 6] b1 c1", "[5] "]
        );
    }
}
