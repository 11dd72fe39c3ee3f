//! A sorted run: blocks of entries, with an index that finds a partition or a key in them.

use std::fs::File;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::pages;

use super::Shuffle;
use super::entry::{Entry, write_head};
use super::layout::Layout;
use super::partition::Router;
use super::storage::{Lease, SpillFile, Storage};

/// Keys in the index are cut to this length.
pub(crate) const INDEX_KEY_BYTES: usize = 256;
const WRITE_BYTES: usize = 256 << 10;

pub(crate) struct Block {
    pub partition: u32,
    pub length: u32,
    offset: u64,
    /// This is the first entry's group prefix, cut short. As a bound it never falls inside a group.
    pub bound: Box<[u8]>,
}

enum Place {
    Memory { bytes: Bytes, _lease: Option<Lease> },
    Disk(Arc<Storage>, Arc<File>),
}

pub(crate) struct Run {
    place: Place,
    /// The blocks are sorted by partition, then by key.
    pub blocks: Vec<Block>,
    pub records: u64,
}

impl Run {
    pub(crate) fn blocks_of(&self, partition: u32) -> Range<usize> {
        let start = self
            .blocks
            .partition_point(|block| block.partition < partition);
        start
            ..self
                .blocks
                .partition_point(|block| block.partition <= partition)
    }

    pub(crate) fn read(&self, block: usize) -> Result<Bytes> {
        let Block { offset, length, .. } = self.blocks[block];
        match &self.place {
            Place::Memory { bytes, .. } => {
                Ok(bytes.slice(offset as usize..offset as usize + length as usize))
            }
            Place::Disk(storage, file) => {
                storage.read(file, offset, length as usize).map(Bytes::from)
            }
        }
    }

    /// Counts those of `blocks`, which are all of one partition, that start before `bound`.
    pub(crate) fn count_before(&self, blocks: Range<usize>, bound: &[u8]) -> Result<usize> {
        let (index, cut) = (
            &self.blocks[blocks.clone()],
            &bound[..bound.len().min(INDEX_KEY_BYTES)],
        );
        let mut low = index.partition_point(|block| *block.bound < *cut);
        if bound.len() > INDEX_KEY_BYTES {
            // The index cannot order the blocks that agree with `bound` as far as it goes.
            let mut high = index.partition_point(|block| *block.bound <= *cut);
            while low < high {
                let middle = low.midpoint(high);
                let block = self.read(blocks.start + middle)?;
                if block[Entry::at(&block, 0).key] < *bound {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
        }
        Ok(low)
    }

    pub(crate) fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(..))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.length as usize).sum()
    }

    /// Returns the memory that it takes to read this run in a merge.
    pub(crate) fn merge_cost(&self) -> usize {
        const CURSOR_BYTES: usize = 256;
        let largest = self.blocks.iter().map(|block| block.length as usize).max();
        CURSOR_BYTES + largest.filter(|_| self.is_spilled()).unwrap_or(0)
    }

    /// Frees the disk space of a run that will not be read again.
    pub(crate) fn release(&self) {
        if let (Place::Disk(storage, file), Some(start)) =
            (&self.place, self.blocks.iter().map(|b| b.offset).min())
        {
            storage.release(file, start..start + self.bytes() as u64);
        }
    }
}

enum Target {
    Memory(Option<Lease>),
    Disk(SpillFile),
}

/// Appends blocks to a run.
pub(crate) struct BlockWriter<'a> {
    shuffle: &'a Shuffle,
    layout: &'a Layout,
    target: Target,
    /// This holds all of a run in memory, or the unwritten part of a run on disk.
    bytes: Vec<u8>,
    /// The open block starts at this offset in `bytes`.
    block_start: usize,
    blocks: Vec<Block>,
}

impl<'a> BlockWriter<'a> {
    /// Starts a run of about `bytes`, in memory if the budget has room.
    pub(crate) fn new(shuffle: &'a Shuffle, layout: &'a Layout, bytes: usize) -> Result<Self> {
        match shuffle.storage.lease(bytes) {
            Some(lease) => Ok(Self::to(
                shuffle,
                layout,
                Target::Memory(Some(lease)),
                bytes,
            )),
            None => Self::on_disk(shuffle, layout),
        }
    }

    pub(crate) fn on_disk(shuffle: &'a Shuffle, layout: &'a Layout) -> Result<Self> {
        let target = Target::Disk(shuffle.storage.take_file()?);
        Ok(Self::to(shuffle, layout, target, 2 * WRITE_BYTES))
    }

    /// Starts a short-lived run whose memory the caller has already counted.
    pub(crate) fn in_memory(shuffle: &'a Shuffle, layout: &'a Layout, bytes: usize) -> Self {
        Self::to(shuffle, layout, Target::Memory(None), bytes)
    }

    fn to(shuffle: &'a Shuffle, layout: &'a Layout, target: Target, bytes: usize) -> Self {
        Self {
            shuffle,
            layout,
            target,
            bytes: pages::vector(bytes),
            block_start: 0,
            blocks: Vec::new(),
        }
    }

    pub(crate) fn push_block(&mut self, partition: u32, entries: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(entries);
        self.end_block(partition)
    }

    fn end_block(&mut self, partition: u32) -> Result<()> {
        let block = &self.bytes[self.block_start..];
        if block.is_empty() {
            return Ok(());
        }
        self.shuffle.setup.cancel.check()?;
        let written = if let Target::Disk(spill) = &self.target {
            spill.length
        } else {
            0
        };
        let group = self.layout.group_prefix(&block[Entry::at(block, 0).key]);
        self.blocks.push(Block {
            partition,
            length: block.len() as u32,
            offset: written + self.block_start as u64,
            bound: group[..group.len().min(INDEX_KEY_BYTES)].into(),
        });
        if let (Target::Disk(spill), true) = (&mut self.target, self.bytes.len() >= WRITE_BYTES) {
            self.shuffle.storage.append(spill, &self.bytes)?;
            self.bytes.clear();
        }
        self.block_start = self.bytes.len();
        Ok(())
    }

    pub(crate) fn finish(mut self, records: u64) -> Result<Run> {
        let storage = &self.shuffle.storage;
        let place = match self.target {
            Target::Memory(lease) => Place::Memory {
                bytes: self.bytes.into(),
                _lease: lease,
            },
            Target::Disk(mut spill) => {
                storage.append(&mut spill, &self.bytes)?;
                let file = Arc::clone(&spill.file);
                storage.return_file(spill);
                Place::Disk(Arc::clone(storage), file)
            }
        };
        self.blocks.sort_by_key(|block| block.partition);
        self.blocks.shrink_to_fit();
        Ok(Run {
            place,
            blocks: self.blocks,
            records,
        })
    }
}

/// Takes entries in key order, and cuts them into partitions and blocks.
pub(crate) struct RunWriter<'a> {
    blocks: BlockWriter<'a>,
    block_bytes: usize,
    /// This is `None` if there is one partition, whose entries go straight into the run.
    router: Option<Router<'a>>,
    records: u64,
}

impl<'a> RunWriter<'a> {
    pub(crate) fn new(blocks: BlockWriter<'a>, router: Option<Router<'a>>) -> Self {
        Self {
            block_bytes: blocks.shuffle.block_bytes(),
            blocks,
            router,
            records: 0,
        }
    }

    pub(crate) fn cancel(&self) -> &'a Cancel {
        &self.blocks.shuffle.setup.cancel
    }

    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], payloads: &[u8], count: usize) -> Result<()> {
        self.append(count, |out| {
            write_head(key, payloads.len(), count, out);
            out.extend_from_slice(payloads);
        })
    }

    #[inline]
    pub(crate) fn push_entry(&mut self, entry: &[u8], count: usize) -> Result<()> {
        self.append(count, |out| out.extend_from_slice(entry))
    }

    #[inline]
    fn append(&mut self, count: usize, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.records += count as u64;
        write(&mut self.blocks.bytes);
        if self.blocks.bytes.len() - self.blocks.block_start >= self.block_bytes {
            self.end_block()?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        let Some(router) = &mut self.router else {
            return self.blocks.end_block(0);
        };
        let mut unrouted = mem::take(&mut router.unrouted);
        unrouted.clear();
        unrouted.extend(self.blocks.bytes.drain(self.blocks.block_start..));
        router.route(&unrouted, &mut self.blocks)?;
        router.unrouted = unrouted;
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Run> {
        self.end_block()?;
        if let Some(router) = self.router {
            router.finish(&mut self.blocks)?;
        }
        self.blocks.finish(self.records)
    }
}
