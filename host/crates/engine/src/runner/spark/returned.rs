//! Brings back what tasks write to no file: standard output, `--db` rows and `_skipped`.
//!
//! A task cuts those bytes into blocks, which wait in Spark's shuffle files, in partitions after
//! the reducers'. When the stage has ended they are fetched in order, a bounded amount at a time.
//! So executors need no folder in common with the job, and no heap holds a task's whole output.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::event::Event;
use mrhost_core::hash::Sha256;

use super::link::{Fetch, StageKind};
use super::pipe::{self, Reply};
use crate::coordinator::Coordinator;
use crate::runner::remote::merge::Waiting;
use crate::runner::remote::outcome::Digest;
use crate::task::Outcome;

const BLOCK_BYTES: u64 = 64 << 10;
/// This many consecutive blocks of a task go to one partition.
const BLOCKS_TOGETHER: u64 = 256;
const FETCH_BYTES: u64 = 32 << 20;
/// A fetch reads its partitions whole, so with too few it would read much that it does not want.
const PARTITIONS_FOR_PARTS: usize = 1024;
const PARTITIONS_FOR_SKIPPED: usize = 16;

/// Returns the partitions of a stage's shuffle that take returned bytes, after any for reducers.
pub(super) fn partitions(step: &Coordinator<'_>, kind: StageKind) -> Range<usize> {
    let options = &step.context.loaded.step.options;
    let reducers = match kind {
        StageKind::Sample => return 0..0,
        StageKind::Map => step.partitions(),
        StageKind::Reduce => 0,
    };
    let count = if reducers == 0 && step.context.committer.spools_parts() {
        PARTITIONS_FOR_PARTS
    } else if kind == StageKind::Map && options.job.skip_bad_records > 0 {
        PARTITIONS_FOR_SKIPPED
    } else {
        0
    };
    reducers..reducers + count
}

#[derive(Clone, Copy)]
struct Block {
    task: usize,
    number: u64,
}

impl Block {
    /// Labels sort as their blocks do.
    fn label(self) -> Vec<u8> {
        [(self.task as u64).to_be_bytes(), self.number.to_be_bytes()].concat()
    }

    fn partition(self, partitions: &Range<usize>) -> usize {
        let turn = self.task + (self.number / BLOCKS_TOGETHER) as usize;
        partitions.start + turn % partitions.len()
    }
}

/// Cuts a task's bytes into blocks, and sends them to Spark.
pub(super) struct Sender {
    next: Block,
    partitions: Range<usize>,
    unsent: Vec<u8>,
    digest: Sha256,
}

impl Sender {
    pub(super) fn new(task: usize, partitions: Range<usize>) -> Self {
        Self {
            next: Block { task, number: 0 },
            partitions,
            unsent: Vec::new(),
            digest: Sha256::default(),
        }
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.digest.update(bytes);
        while let Some((end, rest)) =
            bytes.split_at_checked(BLOCK_BYTES as usize - self.unsent.len())
        {
            self.unsent.extend(end);
            self.send()?;
            bytes = rest;
        }
        self.unsent.extend(bytes);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Digest> {
        if !self.unsent.is_empty() {
            self.send()?;
        }
        Ok(self.digest.finish())
    }

    fn send(&mut self) -> Result<()> {
        let mut block = self.next.label();
        block.append(&mut self.unsent);
        let partition = self.next.partition(&self.partitions);
        self.next.number += 1;
        pipe::reply(Reply::Block(partition), &block)
    }
}

/// Fetches the bytes of the `waiting` tasks, and commits each task when it has all its own.
pub(super) fn receive(
    step: &Coordinator<'_>,
    mut waiting: BTreeMap<usize, Waiting>,
    partitions: &Range<usize>,
    mut fetch: impl FnMut(&Fetch) -> Result<Vec<u8>>,
) -> Result<()> {
    let lengths: Vec<_> = (waiting
        .iter()
        .map(|(task, outcome)| (*task, outcome.output.length())))
    .collect();
    step.announce("fetch", lengths.iter().map(|(_, length)| length).sum());
    let mut blocks = lengths.into_iter().flat_map(blocks_of).peekable();
    let (mut digest, mut received) = (Sha256::default(), 0);
    while blocks.peek().is_some() {
        let (mut wanted, mut total) = (Vec::new(), 0);
        while let Some((block, length)) = blocks.next_if(|_| total < FETCH_BYTES) {
            wanted.push((block, length));
            total += length;
        }
        let holders = wanted.iter().map(|(block, _)| block.partition(partitions));
        let fetched = fetch(&Fetch {
            title: format!("{}fetch", step.label),
            partitions: holders.collect::<BTreeSet<_>>(),
            first: wanted[0].0.label(),
            last: wanted[wanted.len() - 1].0.label(),
        })?;
        if fetched.len() as u64 != total {
            return Err(changed());
        }
        let mut rest = &fetched[..];
        for of_task in wanted.chunk_by(|a, b| a.0.task == b.0.task) {
            let length: u64 = of_task.iter().map(|(_, length)| length).sum();
            let bytes;
            (bytes, rest) = rest.split_at(length as usize);
            let mut task = waiting.first_entry().expect("tasks come in order");
            task.get_mut().output.receive(bytes)?;
            digest.update(bytes);
            received += length;
            if received == task.get().output.length() {
                commit(step, task.remove(), std::mem::take(&mut digest).finish())?;
                received = 0;
            }
        }
        (step.context.observer)(Event::Progress { amount: total });
    }
    Ok(())
}

/// Returns a task's blocks, each with its length.
fn blocks_of((task, length): (usize, u64)) -> impl Iterator<Item = (Block, u64)> {
    (0..length.div_ceil(BLOCK_BYTES)).map(move |number| {
        let left = length - number * BLOCK_BYTES;
        (Block { task, number }, left.min(BLOCK_BYTES))
    })
}

fn commit(step: &Coordinator<'_>, task: Waiting, digest: Digest) -> Result<()> {
    // The shuffle may hold the blocks of another attempt than the one that was accepted.
    if digest != task.digest {
        return Err(changed());
    }
    step.accept(Outcome {
        attempts: task.output.into_attempts(),
        ..Outcome::default()
    })
}

fn changed() -> Error {
    let message = "Spark returned other bytes than a task had written";
    Error::new(ErrorKind::Io, message).with_help("run the job again, or write files with --output")
}
