//! The steps and rounds of a job, for those who watch it run.

use std::mem;

use mrhost_core::counters::Counters;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct PlannedStep {
    pub name: String,
    /// A loop has this many rounds, or with `repeat_while` at most this many.
    pub rounds: Option<u32>,
    /// This is the counter that keeps the loop going, as `GROUP:NAME`.
    pub repeat_while: Option<String>,
}

/// One step, or one round of a loop.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepRun {
    name: String,
    round: Option<u32>,
    /// It started this many seconds after the job began.
    start: f64,
    /// This is `None` while it runs.
    seconds: Option<f64>,
    counters: Counters,
}

/// What the watcher has not been told yet. A job that has no plan has no runs either.
#[derive(Default)]
pub(super) struct Timeline {
    has_plan: bool,
    plan: Option<Vec<PlannedStep>>,
    ended: Vec<StepRun>,
    running: Option<StepRun>,
    has_running_changed: bool,
}

impl Timeline {
    pub(super) fn plan(&mut self, steps: Vec<PlannedStep>) {
        (self.has_plan, self.plan) = (true, Some(steps));
    }

    pub(super) fn begin(&mut self, name: &str, round: Option<u32>, now: f64) {
        self.running = self.has_plan.then(|| StepRun {
            name: name.into(),
            round,
            start: now,
            seconds: None,
            counters: Counters::default(),
        });
        self.has_running_changed = true;
    }

    pub(super) fn count(&mut self, change: impl FnOnce(&mut Counters)) {
        if let Some(running) = &mut self.running {
            change(&mut running.counters);
            self.has_running_changed = true;
        }
    }

    pub(super) fn end(&mut self, counters: &Counters, now: f64) {
        self.ended.extend(self.running.take().map(|run| StepRun {
            seconds: Some(now - run.start),
            counters: counters.clone(),
            ..run
        }));
    }

    pub(super) fn take(&mut self) -> (Option<Vec<PlannedStep>>, Vec<StepRun>) {
        let has_changed = mem::take(&mut self.has_running_changed);
        let mut runs = mem::take(&mut self.ended);
        runs.extend(self.running.iter().filter(|_| has_changed).cloned());
        (self.plan.take(), runs)
    }
}
