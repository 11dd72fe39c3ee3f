//! Runs tasks on this process's threads, with the shuffle in its memory and scratch folder.

mod pool;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use pool::with_threads;

use mrhost_core::error::Result;
use mrhost_io::output::Phase;
use mrhost_shuffle::{Collected, Shuffle, Sorted};

use super::{Runner, RunnerKind};
use crate::coordinator::Coordinator;
use crate::incremental::Incremental;
use crate::report::UNKEPT_TASKS;
use crate::task::{self, Claims, MapTask, Outcome, Queue, TaskContext};

pub(super) const KIND: RunnerKind = RunnerKind {
    is_remote: false,
    plans_tasks: false,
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
        run_step(step, &self.scratch)
    }
}

pub(crate) fn run_step(step: &Coordinator<'_>, scratch: &Path) -> Result<()> {
    let (context, tasks) = (step.context, step.map_tasks);
    with_threads(context, scratch, step.partitions(), |shuffle| {
        let known = tasks.iter().filter(|task| !task.is_arriving());
        step.begin_phase(Phase::Map, known.map(MapTask::length).sum());
        let collected = context.recorder.time(
            |timings| &mut timings.map,
            || {
                map(context, tasks, task::count(tasks), shuffle, &|it| {
                    step.accept(it)
                })
            },
        );
        // The tasks that have ended are kept even if another has failed.
        if let Some(unkept @ 1..) = context.incremental.as_ref().map(Incremental::finish) {
            step.count(UNKEPT_TASKS, unkept);
        }
        let collected = collected?;
        if let Some(shuffle) = shuffle {
            context.recorder.time(
                |timings| &mut timings.reduce,
                || reduce(step, Arc::new(Sorted::new(shuffle, collected)?)),
            )?;
        }
        task::hint_at_spread(context, tasks, rayon::current_num_threads());
        Ok(())
    })
}

/// Gives the sorted runs in input order, if there is a shuffle. The phase has `count` tasks in all.
pub(super) fn map(
    context: &TaskContext<'_>,
    tasks: &[MapTask<'_>],
    count: usize,
    shuffle: Option<&Arc<Shuffle>>,
    accept: &(dyn Fn(Outcome) -> Result<()> + Sync),
) -> Result<Vec<Collected>> {
    let queue = Queue::new(context, tasks, count, rayon::current_num_threads());
    pool::on_every_thread(context.cancel, |results| {
        let mut claims = Claims::new(&queue);
        while let Some(tasks) = claims.next() {
            let (outcome, collected) = task::run_map(tasks, &mut claims, shuffle);
            accept(outcome)?;
            results.push(collected);
        }
        Ok(())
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
