//! Commits, counts and reports the outcomes of a step's tasks, wherever they ran.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mrhost_core::counters::Counters;
use mrhost_core::error::Result;
use mrhost_core::event::Event;
use mrhost_core::threads::lock;
use mrhost_core::warnings::Warnings;
use mrhost_io::output::Phase;

use super::plan::Input;
use super::task::{MapTask, Outcome, TaskContext};

/// These counters are in the report even when they are 0.
const MAP_COUNTERS: &[&str] = &[
    "MAP_INPUT_RECORDS",
    "MAP_OUTPUT_RECORDS",
    "MAP_OUTPUT_BYTES",
    "MAP_SKIPPED_RECORDS",
    "BYTES_READ",
    "BYTES_WRITTEN",
];
const REDUCE_COUNTERS: &[&str] = &[
    "COMBINE_INPUT_RECORDS",
    "COMBINE_OUTPUT_RECORDS",
    "REDUCE_INPUT_GROUPS",
    "REDUCE_INPUT_RECORDS",
    "REDUCE_OUTPUT_RECORDS",
    "SPILLED_RECORDS",
];

/// A part file may take this much disk even if it has no record.
const PART_BYTES: u64 = 4 << 10;
/// At most this many parts earn [`PART_BYTES`], since an arriving stream's count is unknown.
const MAX_COUNTED_PARTS: usize = 1 << 18;

/// One step, as a [runner](super::runner::Runner) gets it.
pub(crate) struct Coordinator<'a> {
    pub context: &'a TaskContext<'a>,
    pub inputs: &'a [Input],
    /// This is empty if the runner plans the tasks itself.
    pub map_tasks: &'a [MapTask<'a>],
    /// This is set once the map tasks are [planned](Self::planned).
    pub map_task_count: AtomicUsize,
    /// In a worker, this passes outcomes to the process that commits.
    pub forward: Option<&'a (dyn Fn(Outcome) -> Result<()> + Sync)>,
    /// The last step writes the job's output, while the others write typed files.
    pub is_last_step: bool,
    /// This text goes before the name of each phase.
    pub label: String,
    pub counters: Mutex<Counters>,
    pub warnings: Mutex<Warnings>,
}

impl<'a> Coordinator<'a> {
    pub(crate) fn new(
        context: &'a TaskContext<'a>,
        inputs: &'a [Input],
        map_tasks: &'a [MapTask<'a>],
        is_last_step: bool,
        label: String,
    ) -> Self {
        Self {
            context,
            inputs,
            map_tasks,
            map_task_count: AtomicUsize::new(0),
            forward: None,
            is_last_step,
            label,
            counters: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// Records the number of map tasks, and fails if the output cannot take that many parts.
    pub(crate) fn planned(&self, map_tasks: usize) -> Result<()> {
        self.map_task_count.store(map_tasks, Relaxed);
        let parts = self.context.loaded.step.options.job.parts(map_tasks);
        let counted = parts.min(MAX_COUNTED_PARTS) as u64;
        self.context
            .cancel
            .meter()
            .allow_more_disk(counted * PART_BYTES);
        self.context.committer.check_parts(parts)
    }

    /// Returns the number of partitions in the step's shuffle, or 0 if it has no shuffle.
    pub(crate) fn partitions(&self) -> usize {
        self.context.loaded.step.options.job.reducers()
    }

    pub(crate) fn begin_phase(&self, phase: Phase, total: u64) {
        let (name, counters) = match phase {
            Phase::Map => ("map", MAP_COUNTERS),
            Phase::Reduce => ("reduce", REDUCE_COUNTERS),
        };
        counters.iter().for_each(|name| self.count(name, 0));
        self.announce(name, total);
    }

    /// Tells the user what the job does now. Progress will add up to about `total`.
    pub(crate) fn announce(&self, name: &str, total: u64) {
        (self.context.observer)(Event::Phase {
            name: &format!("{}{name}", self.label),
            total,
        });
    }

    pub(crate) fn count(&self, name: &str, amount: u64) {
        lock(&self.counters).add_host(name, amount);
    }

    /// Shows what the readers of the committed tasks have counted, and what the output has renamed.
    pub(crate) fn show_warnings(&self) {
        let warn = |message: &str| (self.context.observer)(Event::Warning { message });
        for message in lock(&self.warnings).lines() {
            warn(&message);
        }
        if let Some(message) = self.context.committer.renamed_fields() {
            warn(&message);
        }
    }

    /// Commits an outcome, or returns its failure. Call it with only one outcome for each task.
    pub(crate) fn accept(&self, mut outcome: Outcome) -> Result<()> {
        if let Some(forward) = self.forward {
            return forward(outcome);
        }
        let mut tasks = std::mem::take(&mut outcome.tasks);
        let committed = outcome.failure.take().map_or_else(
            || {
                let committed = self.commit(outcome);
                if let Err(error) = &committed {
                    self.context.mark_failed(&mut tasks, error);
                }
                committed
            },
            Err,
        );
        self.context.recorder.tasks(tasks);
        committed
    }

    /// The counters are added only if every attempt is committed.
    fn commit(
        &self,
        Outcome {
            attempts,
            mut counters,
            warnings,
            ..
        }: Outcome,
    ) -> Result<()> {
        self.context.cancel.check()?;
        for attempt in attempts {
            if attempt.prints() {
                (self.context.observer)(Event::Printing);
            }
            counters.add_host("BYTES_WRITTEN", attempt.commit()?);
        }
        self.context.recorder.count(&counters);
        lock(&self.counters).merge(&counters);
        lock(&self.warnings).merge(&warnings);
        Ok(())
    }
}
