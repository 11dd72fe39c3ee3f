//! Decides where tasks run. A new runner is a folder that implements [`Runner`], and a line in
//! [`RUNNERS`]. [`remote`] has the messages for one whose tasks run in other processes.

pub(crate) mod local;
pub(crate) mod remote;
pub(crate) mod spark;

use std::path::Path;

use mrhost_core::error::Result;
use mrhost_core::flag::{self, Flag, Rules, Scope, SetBy, set};

use super::context::JobContext;
use super::coordinator::Coordinator;
use super::plan::Options;

pub(crate) trait Runner {
    /// Runs the step's tasks, and gives `step` one outcome for each. No task is still writing once
    /// this has failed, or has finished the last step.
    fn run_step(&mut self, step: &Coordinator<'_>) -> Result<()>;

    /// Returns the folder for its tasks' temporary files, if that is not the job's scratch folder.
    fn scratch(&self) -> Option<&Path> {
        None
    }

    /// Tells the runner that a loop has had its last round.
    fn end_loop(&mut self) -> Result<()> {
        Ok(())
    }

    /// Tells the runner that no more tasks will come, although the job's output is not written yet.
    fn finish(&mut self) {}
}

/// Starts a runner for a job, which has this scratch folder.
type Start = fn(&JobContext<'_>, &Options, &Path) -> Result<Box<dyn Runner>>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RunnerKind {
    /// Its tasks may run on other machines, which have neither this process's scratch folder nor
    /// its standard input.
    pub is_remote: bool,
    /// The runner is given the step's files, and computes their splits and tasks itself.
    pub(crate) plans_tasks: bool,
    /// This refuses a job that the runner cannot run, before any work.
    pub(crate) check: fn(&JobContext<'_>, &Options) -> Result<()>,
    pub(crate) start: Start,
}

const RUNNERS: &[(&str, RunnerKind)] = &[("local", local::KIND), ("spark", spark::KIND)];

impl Default for RunnerKind {
    fn default() -> Self {
        local::KIND
    }
}

pub(crate) const FLAGS: &[Flag<RunnerKind>] = &[Flag {
    name: "runner",
    value: "RUNNER",
    help: "Where tasks run: local or spark [default: local]",
    rules: Rules::new(Scope::Job, SetBy::Operator).no_effect_on_output(),
    apply: |runner, text| set(runner, flag::one_of(text, RUNNERS)),
}];
