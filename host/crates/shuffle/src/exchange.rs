//! Carries sorted records from the process that mapped them to the one that reduces them.
//!
//! A map output block is its sender's number, its own number, a hash of its types, and sorted
//! entries. Blocks may arrive in any order, because any stretch of a sorted run is one too.

use std::sync::Arc;

use mrhost_batch::Schema;
use mrhost_batch::typed_file;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::hash::Sha256;

use super::entry::Entry;
use super::layout::Layout;
use super::run::{BlockWriter, Run};
use super::{Collected, Shuffle, Sorted};

const LABEL_BYTES: usize = 20;

/// The start of a block. Labels sort blocks in the order that their records had in the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Label {
    sender: u32,
    number: u64,
    types: TypesHash,
}

type TypesHash = [u8; 8];

fn hash_of(schema: &Schema) -> TypesHash {
    let digest = Sha256::of(typed_file::encode_schema(schema));
    std::array::from_fn(|index| digest[index])
}

impl Label {
    fn before(self, entries: &[u8]) -> Vec<u8> {
        [
            &self.sender.to_le_bytes()[..],
            &self.number.to_le_bytes(),
            &self.types,
            entries,
        ]
        .concat()
    }

    fn of(block: &[u8]) -> Result<Self> {
        let read = || {
            let (sender, rest) = block.split_first_chunk()?;
            let (number, rest) = rest.split_first_chunk()?;
            Some(Self {
                sender: u32::from_le_bytes(*sender),
                number: u64::from_le_bytes(*number),
                types: *rest.first_chunk()?,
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
    pub fn send(
        &self,
        sender: u32,
        mut send: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let types = self.schema().map(hash_of).unwrap_or_default();
        for partition in 0..self.shuffle.setup.partitions {
            let blocks =
                self.merge_in_blocks(&self.partition(partition), self.shuffle.block_bytes())?;
            for (block, number) in blocks.zip(0..) {
                send(
                    partition,
                    &Label {
                        sender,
                        number,
                        types,
                    }
                    .before(&block?),
                )?;
            }
        }
        Ok(())
    }

    /// Gathers one reducer's records, for a `shuffle` of one partition. `types` are those of all
    /// the senders, in their order, so that every reducer unifies them alike.
    pub fn receive(
        shuffle: &Arc<Shuffle>,
        types: &[Schema],
        blocks: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<Self> {
        let mut blocks = blocks.peekable();
        let layout = |schema| {
            Ok((
                hash_of(schema),
                Arc::new(Layout::new(schema, &shuffle.setup.order)?),
            ))
        };
        let layouts: Vec<_> = types.iter().map(layout).collect::<Result<_>>()?;
        let mut runs: Vec<(Label, Run, Arc<Layout>)> = Vec::new();
        while let Some(block) = blocks.next() {
            let first = Label::of(block.as_ref().map_err(Error::clone)?)?;
            let Some((_, layout)) = layouts.iter().find(|(hash, _)| *hash == first.types) else {
                let message = "a map task wrote other types when it was run again";
                return Err(Error::guest(message)
                    .with_help("have the combiner write the types that it reads"));
            };
            let mut run = BlockWriter::on_disk(shuffle, layout)?;
            let (mut next, mut label, mut records) = (block.ok(), first, 0);
            while let Some(block) = next {
                records += count_records(&block[LABEL_BYTES..]);
                run.push_block(0, &block[LABEL_BYTES..])?;
                label = label.next();
                let follows = |block: &Vec<u8>| Label::of(block).is_ok_and(|its| its == label);
                next = (blocks.next_if(|block| block.as_ref().is_ok_and(follows))).transpose()?;
            }
            runs.push((first, run.finish(records)?, Arc::clone(layout)));
        }
        runs.sort_unstable_by_key(|(label, ..)| *label);
        let mut collected = Collected::default();
        (collected.runs, collected.layouts) = runs.into_iter().map(|run| (run.1, run.2)).unzip();
        collected.other_types = types.to_vec();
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
