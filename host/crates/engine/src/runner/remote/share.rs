//! Runs one process's share of a stage, wherever its outcomes and its shuffled blocks then go.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_io::output::{self, Committer, Phase, TaskId};
use mrhost_io::source::ScanPlan;
use mrhost_sandbox::Usage;
use mrhost_shuffle::{Sample, Sorted};
use mrhost_store::Stores;
use serde::{Deserialize, Serialize};

use super::outcome::Types;
use super::spec::{MapTaskSpec, StageSpec};
use crate::plan::{Input, LoadedStep};
use crate::runner::local;
use crate::task::{self, MapTask, Outcome, TaskContext};

#[derive(Serialize, Deserialize)]
pub(crate) enum Share {
    /// These tasks run only to sample their keys.
    Sample(Vec<MapTaskSpec>),
    Map(Vec<MapTaskSpec>),
    /// This is the number of a partition.
    Reduce(usize),
}

impl Share {
    pub(crate) fn map_tasks(&self) -> &[MapTaskSpec] {
        match self {
            Self::Sample(specs) | Self::Map(specs) => specs,
            Self::Reduce(_) => &[],
        }
    }

    pub(crate) fn tasks(&self) -> Vec<TaskId> {
        let id = |phase, index| TaskId { phase, index };
        match self {
            Self::Reduce(partition) => vec![id(Phase::Reduce, *partition)],
            _ => Vec::from_iter((self.map_tasks().iter()).map(|spec| id(Phase::Map, spec.index))),
        }
    }
}

/// What a share gives beside its tasks' outcomes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub sample: Option<Sample>,
    /// Each run of neighbouring map tasks has its types here, under the index of its first task.
    pub shuffled_types: BTreeMap<usize, Types>,
    pub spilled_records: Option<u64>,
    pub usage: Usage,
}

impl StageSpec {
    /// Makes the committer of a process that runs a share of this stage.
    pub(crate) fn committer(
        &self,
        loaded: &LoadedStep,
        stores: &Stores,
        scratch: &Path,
    ) -> Result<Arc<Committer>> {
        let output = match self.is_last {
            true => loaded.step.options.output.clone(),
            false => loaded.step.options.output.typed(scratch.into()),
        };
        let setup = output::Setup {
            stores: stores.clone(),
            cancel: loaded.sandbox.cancel().clone(),
            scratch: scratch.into(),
            inputs: [].into(),
            parts: 0,
            threads: 1,
            earlier_skipped: Vec::new(),
            known_types: self.known_types.clone(),
        };
        Committer::delegate(&output, self.workspace.clone(), &setup)
    }
}

/// Takes a block for a partition of the shuffle.
pub(crate) type SendBlock<'a> = &'a (dyn Fn(usize, &[u8]) -> Result<()> + Sync);
pub(crate) type Blocks<'a> = &'a mut (dyn Iterator<Item = Result<Vec<u8>>> + Send);

pub(crate) struct ShareRun<'a> {
    pub spec: &'a StageSpec,
    pub share: &'a Share,
    pub context: &'a TaskContext<'a>,
    pub stores: &'a Stores,
    pub scratch: &'a Path,
    /// This takes each outcome, and returns its failure.
    pub keep: &'a (dyn Fn(Outcome) -> Result<()> + Sync),
    pub send: SendBlock<'a>,
}

impl ShareRun<'_> {
    /// Runs the tasks in this process. A reducer reads `blocks`.
    pub(crate) fn run(&self, blocks: Blocks<'_>) -> Result<Summary> {
        let mut summary = Summary::default();
        match self.share {
            Share::Reduce(partition) => self.reduce(*partition, blocks, &mut summary)?,
            share => self.map(share.map_tasks(), &mut summary)?,
        }
        summary.usage = self.context.loaded.sandbox.usage();
        summary.usage.input_bytes -= self.spec.mapped_bytes;
        Ok(summary)
    }

    fn map(&self, specs: &[MapTaskSpec], summary: &mut Summary) -> Result<()> {
        let input = |task_spec: &MapTaskSpec| {
            let (loaded, place) = (self.context.loaded, task_spec.source);
            let (source, split) = task_spec.split.open(self.stores)?;
            let plan = ScanPlan {
                splits: vec![split],
                rows: self.spec.row_plans[&place].clone(),
            };
            let reader = loaded.roles.readers[place].as_ref();
            Input::new(source, &loaded.step.sources[place], reader, plan)
        };
        let inputs = specs.iter().map(input).collect::<Result<Vec<_>>>()?;
        let tasks: Vec<_> = (specs.iter().zip(&inputs))
            .map(|(task_spec, input)| MapTask {
                index: task_spec.index,
                split_index: task_spec.split_index,
                source: task_spec.source,
                piece: task_spec.piece,
                input,
                split: &input.splits[0],
                limit: task_spec.limit,
                sample: task_spec.sample.clone().map(Arc::new),
            })
            .collect();
        // Reducers order values by their sender, so only neighbours may share a buffer.
        let mut runs = tasks.chunk_by(|a, b| a.index + 1 == b.index);
        runs.try_for_each(|run| self.map_neighbours(run, summary))
    }

    fn map_neighbours(&self, tasks: &[MapTask<'_>], summary: &mut Summary) -> Result<()> {
        let (spec, context) = (self.spec, self.context);
        local::with_threads(context, self.scratch, spec.partitions, |shuffle| {
            let collected = local::map(context, tasks, spec.map_tasks, shuffle, self.keep)?;
            let Some(shuffle) = shuffle else {
                return Ok(());
            };
            if let Share::Sample(_) = self.share {
                let sample = shuffle.take_sample().up_to(spec.cutoff);
                match &mut summary.sample {
                    Some(earlier) => earlier.merge(&sample),
                    none => *none = Some(sample),
                }
                return Ok(());
            }
            let sorted = Sorted::with_bounds(shuffle, collected, spec.bounds.clone())?;
            let first = tasks[0].index;
            let types = sorted.schema().map(|schema| (first, Types::of(schema)));
            summary.shuffled_types.extend(types);
            *summary.spilled_records.get_or_insert(0) += sorted.spilled_records;
            sorted.send(first as u32, self.send)
        })
    }

    fn reduce(&self, partition: usize, blocks: Blocks<'_>, summary: &mut Summary) -> Result<()> {
        let (spec, context) = (self.spec, self.context);
        (context.loaded.sandbox).credit_input(spec.mapped_bytes as usize);
        let types = spec.types.iter().map(Types::schema);
        let types = types.collect::<Result<Vec<_>>>()?;
        local::with_threads(context, self.scratch, 1, |shuffle| {
            let shuffle = shuffle.expect("there is a partition");
            let sorted = Sorted::receive(shuffle, &types, blocks)?;
            summary.spilled_records = Some(sorted.spilled_records);
            (self.keep)(task::run_reduce(context, &Arc::new(sorted), partition, 1))
        })
    }
}
