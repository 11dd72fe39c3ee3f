//! `--sample`: keeps a record by a hash of the seed, its file's number and its position. So the
//! sample does not depend on splits, threads or where the files are stored.

use std::collections::HashMap;
use std::path::Path;

use mrhost_batch::Batch;
use mrhost_core::error::Position;
use mrhost_core::hash::scramble;
use mrhost_io::input::InputSplit;
use serde::{Deserialize, Serialize};

use crate::plan::Input;

/// The sample of one of a step's inputs.
pub(super) struct InputSample<'a> {
    fraction: f64,
    seed: u64,
    file_numbers: HashMap<&'a Path, u64>,
}

/// The sample of one split.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SplitSample {
    threshold: u64,
    /// Each file of the split has one seed.
    seeds: Vec<u64>,
}

/// Decides about the records of one file, in their order.
pub(super) struct RecordFilter {
    /// A record is kept if its hash is lower.
    threshold: u64,
    seed: u64,
    /// This is the last position, and how many records before the last had it too. All the records
    /// of a compressed block have the block's position.
    last: Option<(u64, u64)>,
}

impl<'a> InputSample<'a> {
    /// `source` is the input's place among those of its step.
    pub(super) fn new(fraction: f64, seed: u64, source: usize, input: &'a Input) -> Self {
        let paths = input.source.files.iter().map(|file| file.path());
        Self {
            fraction,
            seed: combine(combine(0, seed), source as u64),
            file_numbers: paths.zip(0..).collect(),
        }
    }

    pub(super) fn of(&self, split: &InputSplit) -> SplitSample {
        // A program's own format may make splits of files that were not listed.
        let number = |path: &Path| self.file_numbers.get(path).copied().unwrap_or_default();
        let seeds = split.files().iter().map(|file| {
            let Some(member) = file.member() else {
                return combine(self.seed, number(&file.path));
            };
            let archive = file.file().map_or(0, |file| number(file.path()));
            let name = member.name.as_encoded_bytes().iter();
            name.fold(combine(self.seed, archive), |hash, &byte| {
                combine(hash, byte.into())
            })
        });
        SplitSample {
            threshold: (self.fraction * u64::MAX as f64) as u64,
            seeds: seeds.collect(),
        }
    }
}

impl SplitSample {
    pub(super) fn filter(&self, file: usize) -> RecordFilter {
        RecordFilter {
            threshold: self.threshold,
            seed: self.seeds[file],
            last: None,
        }
    }
}

impl RecordFilter {
    pub(super) fn keeps(&mut self, position: Position) -> bool {
        let position = position.number();
        let repeats = match self.last {
            Some((last, repeats)) if last == position => repeats + 1,
            _ => 0,
        };
        self.last = Some((position, repeats));
        combine(combine(self.seed, position), repeats) < self.threshold
    }

    /// Leaves in `batch` only the records that are kept, and gives their positions.
    pub(super) fn apply(
        &mut self,
        batch: &mut Batch,
        position: impl Fn(&Batch, usize) -> Position,
    ) -> Vec<Position> {
        let all = (0..batch.len).map(|row| (row, position(batch, row)));
        let (rows, positions): (Vec<_>, Vec<_>) = all.filter(|(_, at)| self.keeps(*at)).unzip();
        batch.retain(&rows);
        positions
    }
}

fn combine(hash: u64, number: u64) -> u64 {
    scramble(hash ^ scramble(number.wrapping_add(1)))
}
