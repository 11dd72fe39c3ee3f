//! What a worker is told: about its stage, and about its own splits.

use std::collections::BTreeMap;

use mrhost_core::error::Result;
use mrhost_io::input::{self, Piece};
use mrhost_io::output::WrittenTypes;
use mrhost_io::source::SplitSpec;
use mrhost_shuffle::Bounds;
use mrhost_store::Workspace;
use serde::{Deserialize, Serialize};

use super::outcome::Types;
use super::shipment::Shipment;
use crate::task::{MapTask, SplitSample};

#[derive(Serialize, Deserialize)]
pub(crate) struct StageSpec {
    pub step: Shipment,
    /// The last step writes the job's output, while the others write typed files.
    pub is_last: bool,
    pub workspace: Option<Workspace>,
    pub known_types: WrittenTypes,
    /// Each source that has a task has a plan here, under its index among the step's sources.
    pub row_plans: BTreeMap<usize, input::RowPlan>,
    /// The whole step has this many map tasks.
    pub map_tasks: usize,
    /// The step's shuffle has this many partitions, or 0 if there is no shuffle.
    pub partitions: usize,
    /// These partitions of the stage's shuffle carry the output that is in no file.
    pub return_partitions: std::ops::Range<usize>,
    /// No sampled key with a higher priority is wanted.
    pub cutoff: u64,
    /// The mappers read these bytes, which raise the default of `--max-output` for reducers too.
    pub mapped_bytes: u64,
    /// This is set under `--total-order`, once the keys have been sampled.
    pub bounds: Option<Bounds>,
    /// These are the types of the map output, in task order and without repeats.
    pub types: Vec<Types>,
}

/// A [`MapTask`] for another machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct MapTaskSpec {
    pub index: usize,
    pub split_index: usize,
    pub source: usize,
    pub piece: Option<Piece>,
    pub limit: u64,
    pub sample: Option<SplitSample>,
    pub split: SplitSpec,
}

impl MapTaskSpec {
    pub(crate) fn of(task: &MapTask<'_>) -> Result<Self> {
        Ok(Self {
            index: task.index,
            split_index: task.split_index,
            source: task.source,
            piece: task.piece,
            limit: task.limit,
            sample: task.sample.as_deref().cloned(),
            split: SplitSpec::of(&task.input.source, task.split)?,
        })
    }
}
