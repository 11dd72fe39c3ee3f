//! Carries sorted records from the process that mapped them to the one that reduces them.
//!
//! A map output block is its sender's number, its own number, and sorted entries. Blocks may arrive in
//! any order, because any stretch of a sorted run is a sorted run too.

use std::sync::Arc;

use super::entry::Entry;
use super::run::{BlockWriter, Run};
use super::{Collected, Shuffle, Sorted};
use crate::format::batch::Batch;
use crate::support::error::{Error, ErrorKind, Result};

const LABEL_BYTES: usize = 12;

/// Orders blocks as their records were in the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Label {
    sender: u32,
    number: u64,
}

impl Label {
    fn before(self, entries: &[u8]) -> Vec<u8> {
        [
            &self.sender.to_le_bytes()[..],
            &self.number.to_le_bytes(),
            entries,
        ]
        .concat()
    }

    fn of(block: &[u8]) -> Result<Self> {
        let read = || {
            let (sender, rest) = block.split_first_chunk()?;
            Some(Self {
                sender: u32::from_le_bytes(*sender),
                number: u64::from_le_bytes(*rest.first_chunk()?),
            })
        };
        read().ok_or_else(|| Error::new(ErrorKind::Io, "a map task's output is incomplete"))
    }

    fn next(self) -> Self {
        let number = self.number + 1;
        Self { number, ..self }
    }
}

impl Sorted {
    /// Gives `send` each block and its partition. Senders are numbered in input order.
    pub(crate) fn send(
        &self,
        sender: u32,
        mut send: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for partition in 0..self.shuffle.setup.partitions {
            let blocks =
                self.merge_in_blocks(&self.partition(partition), self.shuffle.block_bytes())?;
            for (block, number) in blocks.zip(0..) {
                send(partition, &Label { sender, number }.before(&block?))?;
            }
        }
        Ok(())
    }

    /// One reducer's records, for a `shuffle` of one partition. `types` are the map output's.
    pub(crate) fn receive(
        shuffle: &Arc<Shuffle>,
        types: Option<&Batch>,
        blocks: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<Self> {
        let mut blocks = blocks.peekable();
        let mut runs: Vec<(Label, Run)> = Vec::new();
        while let Some(block) = blocks.next() {
            let first = Label::of(block.as_ref().map_err(Error::clone)?)?;
            let types = types.expect("whoever sent records has reported their types");
            let layout = shuffle.layout_for(types, "the mapper's output")?;
            let mut run = BlockWriter::on_disk(shuffle, &layout)?;
            let (mut next, mut label, mut records) = (block.ok(), first, 0);
            while let Some(block) = next {
                records += count_records(&block[LABEL_BYTES..]);
                run.push_block(0, &block[LABEL_BYTES..])?;
                label = label.next();
                let follows = |it: &Vec<u8>| Label::of(it).is_ok_and(|its| its == label);
                next = (blocks.next_if(|it| it.as_ref().is_ok_and(follows))).transpose()?;
            }
            runs.push((first, run.finish(records)?));
        }
        runs.sort_unstable_by_key(|(label, _)| *label);
        let collected = Collected {
            runs: runs.into_iter().map(|(_, run)| run).collect(),
            ..Collected::default()
        };
        Self::of_one_partition(shuffle, collected)
    }
}

fn count_records(entries: &[u8]) -> u64 {
    let (mut position, mut records) = (0, 0);
    while position < entries.len() {
        let entry = Entry::at(entries, position);
        (position, records) = (entry.end, records + entry.count as u64);
    }
    records
}
