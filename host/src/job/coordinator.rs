//! Commits, counts and reports the outcomes of a step's tasks, wherever they ran.

use std::sync::Mutex;

use super::task::{MapTask, Outcome, TaskContext};
use crate::output::Phase;
use crate::support::counters::Counters;
use crate::support::error::Result;
use crate::support::event::Event;
use crate::support::threads::lock;
use crate::support::warnings::Warnings;

/// These are in the report even when they are 0.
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

/// One step, as a [runner](super::runner::Runner) gets it.
pub(super) struct Coordinator<'a> {
    pub context: &'a TaskContext<'a>,
    pub map_tasks: &'a [MapTask<'a>],
    /// It writes the job's output, and not typed files for a later step.
    pub is_last_step: bool,
    /// Goes before the name of a phase.
    pub label: String,
    pub counters: Mutex<Counters>,
    pub warnings: Mutex<Warnings>,
}

impl Coordinator<'_> {
    /// Of the step's shuffle, or 0 if it has none.
    pub(super) fn partitions(&self) -> usize {
        self.context.loaded.step.options.job.reducers()
    }

    pub(super) fn begin_phase(&self, phase: Phase, total: u64) {
        let (name, counters) = match phase {
            Phase::Map => ("map", MAP_COUNTERS),
            Phase::Reduce => ("reduce", REDUCE_COUNTERS),
        };
        counters.iter().for_each(|name| self.count(name, 0));
        self.announce(name, total);
    }

    /// Tells the user what the job does now. Progress will add up to about `total`.
    pub(super) fn announce(&self, name: &str, total: u64) {
        (self.context.observer)(Event::Phase {
            name: &format!("{}{name}", self.label),
            total,
        });
    }

    pub(super) fn count(&self, name: &str, amount: u64) {
        lock(&self.counters).add_host(name, amount);
    }

    /// Shows what the readers of the committed tasks have counted.
    pub(super) fn show_warnings(&self) {
        for message in lock(&self.warnings).lines() {
            (self.context.observer)(Event::Warning { message: &message });
        }
    }

    /// Takes the one outcome of these tasks that is to count, and gives its failure if it has one.
    pub(super) fn accept(&self, mut outcome: Outcome) -> Result<()> {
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

    /// The counters count only if every attempt is committed.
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
        lock(&self.counters).merge(&counters);
        lock(&self.warnings).merge(&warnings);
        Ok(())
    }
}
