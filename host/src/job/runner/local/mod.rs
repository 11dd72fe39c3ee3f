//! Runs tasks on this process's threads, with the shuffle in its memory and scratch folder.

mod pool;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use pool::with_threads;

use super::{Runner, RunnerKind};
use crate::job::coordinator::Coordinator;
use crate::job::plan::RoleImpl;
use crate::job::task::{self, MapTask, Outcome, TaskContext};
use crate::output::Phase;
use crate::shuffle::{Collected, Shuffle, Sorted};
use crate::support::error::Result;

pub(super) const KIND: RunnerKind = RunnerKind {
    is_remote: false,
    check: |_, options| options.spark.check_unused(),
    start: |_, _, scratch: &Path| {
        Ok(Box::new(Local {
            scratch: scratch.into(),
        }))
    },
};

struct Local {
    scratch: PathBuf,
}

impl Runner for Local {
    fn run_step(&mut self, step: &Coordinator<'_>) -> Result<()> {
        let (context, tasks) = (step.context, step.map_tasks);
        with_threads(context, &self.scratch, step.partitions(), |shuffle| {
            step.begin_phase(
                Phase::Map,
                tasks.iter().map(|task| task.split.length()).sum(),
            );
            let collected = context.recorder.time(
                |timings| &mut timings.map,
                || map(context, tasks, tasks.len(), shuffle, &|it| step.accept(it)),
            )?;
            let Some(shuffle) = shuffle else {
                return Ok(());
            };
            context.recorder.time(
                |timings| &mut timings.reduce,
                || reduce(step, Arc::new(Sorted::new(shuffle, collected)?)),
            )
        })
    }
}

/// Gives the sorted runs in input order, if there is a shuffle. The phase has `count` tasks in all.
pub(super) fn map(
    context: &TaskContext<'_>,
    tasks: &[MapTask<'_>],
    count: usize,
    shuffle: Option<&Arc<Shuffle>>,
    accept: &(dyn Fn(Outcome) -> Result<()> + Sync),
) -> Result<Vec<Collected>> {
    // A skip starts its task again, which would cost a whole bundle.
    let can_bundle = shuffle.is_some() && context.loaded.step.options.job.skip_bad_records == 0;
    let bundles = if can_bundle {
        // Fewer bundles combine more, and more bundles even out slow ones.
        let combines = !matches!(context.loaded.roles.combiner, RoleImpl::Plain);
        let per_thread = if combines { 1 } else { 4 };
        task::bundles(tasks, per_thread * rayon::current_num_threads() as u64)
    } else {
        tasks.chunks(1).collect()
    };
    pool::for_each(context.cancel, bundles.len(), |index| {
        let (outcome, collected) = task::run_map(context, bundles[index], count, shuffle);
        accept(outcome).map(|()| collected)
    })
}

fn reduce(step: &Coordinator<'_>, sorted: Arc<Sorted>) -> Result<()> {
    step.begin_phase(Phase::Reduce, sorted.bytes());
    step.count("SPILLED_RECORDS", sorted.spilled_records);
    let threads = rayon::current_num_threads().div_ceil(step.partitions());
    let reduced = pool::for_each(step.context.cancel, step.partitions(), |partition| {
        step.accept(task::run_reduce(step.context, &sorted, partition, threads))
    });
    reduced.map(drop)
}
