//! The reduce side: all of a job's runs, read back by partition or by range of keys.

use std::sync::Arc;

use mrhost_batch::Schema;
use mrhost_core::error::Result;
use mrhost_core::retry::retry;
use mrhost_core::threads::lock;
use rayon::prelude::*;

use super::layout::Layout;
use super::merge::Merge;
use super::run::{BlockWriter, Run};
use super::sort::{Item, sort};
use super::{Blocks, Bounds, Collected, Records, Shuffle};

/// Sort keys from `start` up to, but not including, `end`. No group lies across a bound.
#[derive(Clone, Debug, Default)]
pub struct KeyRange {
    pub(crate) partition: u32,
    pub(crate) start: Box<[u8]>,
    pub(crate) end: Option<Box<[u8]>>,
}

enum Partitions {
    Hashed,
    /// The partitions are ranges of keys, under `--total-order`.
    Ranges(Bounds),
    /// The runs hold one partition's records, whatever its number.
    One,
}

pub struct Sorted {
    pub(crate) shuffle: Arc<Shuffle>,
    /// This is `None` if the mappers wrote nothing.
    layout: Option<Arc<Layout>>,
    /// The runs are in input order.
    runs: Vec<Arc<Run>>,
    partitions: Partitions,
    pub spilled_records: u64,
}

impl Sorted {
    /// Ends the map phase.
    pub fn new(shuffle: &Arc<Shuffle>, collected: Vec<Collected>) -> Result<Self> {
        let setup = &shuffle.setup;
        let bounds =
            (setup.order.total_order).then(|| shuffle.take_sample().bounds(setup.partitions));
        Self::with_bounds(shuffle, collected, bounds)?.checked()
    }

    /// Takes a part of the map output. The `bounds` of `--total-order` must be those of the whole.
    pub fn with_bounds(
        shuffle: &Arc<Shuffle>,
        collected: Vec<Collected>,
        bounds: Option<Bounds>,
    ) -> Result<Self> {
        Self::merged(
            shuffle,
            collected,
            bounds.map_or(Partitions::Hashed, Partitions::Ranges),
        )
    }

    pub(crate) fn of_one_partition(shuffle: &Arc<Shuffle>, collected: Collected) -> Result<Self> {
        Self::merged(shuffle, vec![collected], Partitions::One)?.checked()
    }

    /// Checks the key's fields again, since only now can a key be known to have none.
    fn checked(self) -> Result<Self> {
        let check = |schema: &Schema| self.shuffle.setup.order.check_key(&schema.keys);
        self.schema().map_or(Ok(()), check).map(|()| self)
    }

    /// If the runs are too many to merge at once, it merges some in advance.
    fn merged(
        shuffle: &Arc<Shuffle>,
        collected: Vec<Collected>,
        partitions: Partitions,
    ) -> Result<Self> {
        lock(&shuffle.idle_buffers).clear();
        let (layout, runs) = shuffle.widen_runs(collected)?;
        let mut sorted = Self {
            shuffle: Arc::clone(shuffle),
            layout,
            spilled_records: runs.iter().map(|run| spilled_records(run)).sum(),
            runs,
            partitions,
        };
        while let groups @ [_, _, ..] = &sorted.mergeable_groups()[..] {
            let merged: Vec<_> = groups
                .par_iter()
                .map(|runs| sorted.merge_into_one(runs))
                .collect::<Result<_>>()?;
            let is_new = |(runs, _): &(&&[Arc<Run>], _)| runs.len() > 1;
            let spilled: u64 = groups
                .iter()
                .zip(&merged)
                .filter(is_new)
                .map(|(_, run)| spilled_records(run))
                .sum();
            sorted.spilled_records += spilled;
            sorted.runs = merged;
        }
        Ok(sorted)
    }

    /// Cuts the runs into stretches that one thread can merge within its memory.
    fn mergeable_groups(&self) -> Vec<&[Arc<Run>]> {
        let allowed = self.shuffle.memory_per_thread() / 2;
        let (mut groups, mut start, mut cost) = (Vec::new(), 0, 0);
        for (index, run) in self.runs.iter().enumerate() {
            cost += run.merge_cost();
            if cost > allowed && index - start >= 2 {
                groups.push(&self.runs[start..index]);
                (start, cost) = (index, run.merge_cost());
            }
        }
        groups.push(&self.runs[start..]);
        groups
    }

    fn merge_into_one(&self, runs: &[Arc<Run>]) -> Result<Arc<Run>> {
        let (Some(layout), [_, _, ..]) = (&self.layout, runs) else {
            return Ok(Arc::clone(&runs[0]));
        };
        let (shuffle, cancel) = (&self.shuffle, &self.shuffle.setup.cancel);
        let merged = retry(|| {
            let mut writer =
                BlockWriter::new(shuffle, layout, runs.iter().map(|run| run.bytes()).sum())?;
            for partition in 0..shuffle.hashed_partitions() as u32 {
                let range = KeyRange {
                    partition,
                    ..KeyRange::default()
                };
                for block in Merge::new(runs, &range, shuffle.block_bytes(), cancel.clone())? {
                    writer.push_block(partition, &block?)?;
                }
            }
            writer.finish(runs.iter().map(|run| run.records).sum())
        })?;
        runs.iter().for_each(|run| run.release());
        Ok(Arc::new(merged))
    }

    /// Returns the types of the records, if there are any.
    pub fn schema(&self) -> Option<&Schema> {
        self.layout.as_ref().map(|layout| &layout.schema)
    }

    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.bytes() as u64).sum()
    }

    /// Returns how many bytes one thread may merge ahead of their reader.
    pub fn read_ahead(&self) -> usize {
        (2 * self.range_bytes()).min(self.shuffle.memory_per_thread() / 2)
    }

    /// Starting a range reads about one extra block of each run, so a range is several times that.
    fn range_bytes(&self) -> usize {
        (4 * self.runs.len() * self.shuffle.block_bytes()).min(self.shuffle.memory_per_thread() / 2)
    }

    pub fn partition(&self, index: usize) -> KeyRange {
        let bounds = match &self.partitions {
            Partitions::One => return KeyRange::default(),
            Partitions::Hashed => {
                return KeyRange {
                    partition: index as u32,
                    ..KeyRange::default()
                };
            }
            Partitions::Ranges(bounds) => bounds,
        };
        let start = index
            .checked_sub(1)
            .map(|previous| bounds[previous].clone());
        KeyRange {
            partition: 0,
            start: start.unwrap_or_default(),
            end: bounds.get(index).cloned(),
        }
    }

    /// Cuts `whole` into consecutive ranges that threads can merge side by side.
    pub fn subdivide(&self, whole: &KeyRange) -> Vec<KeyRange> {
        let blocks: Vec<_> = (self.runs.iter())
            .flat_map(|run| &run.blocks[run.blocks_of(whole.partition)])
            .filter(|block| {
                block.bound >= whole.start
                    && whole.end.as_ref().is_none_or(|end| block.bound < *end)
            })
            .collect();
        let bound_of = |index: u32| &*blocks[index as usize].bound;
        let item = |index| Item::new(bound_of(index), index);
        let mut order: Vec<_> = (0..blocks.len() as u32).map(item).collect();
        if sort(&mut order, bound_of, &self.shuffle.setup.cancel).is_err() {
            // The merge reports the cancellation.
            return vec![whole.clone()];
        }
        let (mut ranges, mut rest, mut bytes) = (Vec::new(), whole.clone(), 0);
        for block in order.iter().map(|item| blocks[item.handle() as usize]) {
            if bytes >= self.range_bytes() && block.bound > rest.start {
                let start = std::mem::replace(&mut rest.start, block.bound.clone());
                ranges.push(KeyRange {
                    partition: whole.partition,
                    start,
                    end: Some(block.bound.clone()),
                });
                bytes = 0;
            }
            bytes += block.length as usize;
        }
        ranges.push(rest);
        ranges
    }

    /// Returns the entries of `range`, in order.
    pub fn merge(&self, range: &KeyRange) -> Result<Blocks> {
        self.merge_in_blocks(range, 32 << 10)
    }

    pub(crate) fn merge_in_blocks(&self, range: &KeyRange, bytes: usize) -> Result<Blocks> {
        Ok(Box::new(Merge::new(
            &self.runs,
            range,
            bytes,
            self.shuffle.setup.cancel.clone(),
        )?))
    }

    /// Decodes what [`Self::merge`] gave for one range, or for several in a row.
    pub fn records(&self, blocks: Blocks) -> Records {
        Records::new(self.layout.clone(), blocks)
    }
}

fn spilled_records(run: &Run) -> u64 {
    if run.is_spilled() { run.records } else { 0 }
}
