//! The runner that uses workers: one for each step, which serves all the rounds of a loop.

use std::fs;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};

use super::broker::Broker;
use super::messages::{Done, StepSetup, Work};
use super::process::{Process, Worker};
use crate::context::JobContext;
use crate::coordinator::Coordinator;
use crate::plan::Options;
use crate::runner::{Runner, RunnerKind};
use crate::task::TaskContext;

/// A connection is busy only while its request is answered.
const MAX_CONNECTIONS: usize = 64;

pub(crate) const KIND: RunnerKind = RunnerKind {
    is_remote: false,
    plans_tasks: true,
    check,
    start: |_, _, scratch| {
        Ok(Box::new(InWorker {
            scratch: scratch.join("worker"),
            waiting: None,
        }))
    },
};

/// Finds out before any work whether this system can give the jail.
fn check(context: &JobContext<'_>, options: &Options) -> Result<()> {
    if let Some(why) = super::refusal(context.job) {
        return Err(Error::usage(why));
    }
    if !options.runner.is_remote {
        options.spark.check_unused()?;
    }
    match (&context.job.compiler, options.limits.is_jailed) {
        (Some(program), true) => Worker::without_guests(program, context, options)
            .start(Work::Nothing, &super::NoFiles)
            .map(drop),
        _ => Ok(()),
    }
}

/// Describes a worker for a step's tasks, which may write only in `scratch`.
pub(super) fn worker_for<'a>(context: &'a TaskContext<'_>, scratch: &Path) -> Worker<'a> {
    let loaded = context.loaded;
    let modules = loaded.roles.modules.values();
    Worker {
        program: loaded.sandbox.program().expect("it was checked"),
        limits: loaded.sandbox.limits(),
        cancel: context.cancel,
        observer: &context.observer,
        guests: modules.map(|module| &*module.guest).collect(),
        side_files: loaded.spec.side_files.as_deref(),
        scratch: Some(scratch.into()),
        connections: (2 * loaded.step.options.job.threads() + 2).min(MAX_CONNECTIONS),
    }
}

pub(super) fn setup_for(context: &TaskContext<'_>, scratch: &Path) -> StepSetup {
    let options = &context.loaded.step.options;
    StepSetup {
        threads: options.job.threads(),
        costs: options.costs,
        scratch: scratch.into(),
        incremental: (context.incremental.as_ref()).map(|kept| kept.place.clone()),
    }
}

struct InWorker {
    /// Each worker gets this folder, empty.
    scratch: PathBuf,
    /// This worker waits for a loop's next round. It has loaded the modules with these addresses.
    waiting: Option<(Process, Vec<PathBuf>)>,
}

impl InWorker {
    /// Has a worker run the step's tasks, and leaves it waiting if it succeeds.
    fn run(&mut self, step: &Coordinator<'_>, broker: &Broker<'_>) -> Result<Done> {
        let worker = worker_for(step.context, &self.scratch);
        // A loop's first round may have more inputs than the others, and so more modules.
        let addresses = Vec::from_iter(worker.guests.iter().map(|guest| guest.address()));
        let (done, process) = match self.waiting.take_if(|(_, known)| *known == addresses) {
            Some((process, _)) => worker.resume(process, broker)?,
            None => {
                self.dismiss()?;
                fs::create_dir(&self.scratch).or_cannot("create", &self.scratch)?;
                let setup = setup_for(step.context, &self.scratch);
                worker.start(Work::Step(setup.into()), broker)?
            }
        };
        self.waiting = Some((process, addresses));
        Ok(done)
    }

    /// Kills the waiting worker, if there is one, and removes its folder.
    fn dismiss(&mut self) -> Result<()> {
        let Some(waiting) = self.waiting.take() else {
            return Ok(());
        };
        drop(waiting);
        fs::remove_dir_all(&self.scratch).or_cannot("remove", &self.scratch)
    }
}

impl Runner for InWorker {
    fn scratch(&self) -> Option<&Path> {
        Some(&self.scratch)
    }

    fn run_step(&mut self, step: &Coordinator<'_>) -> Result<()> {
        let context = step.context;
        let scratch = self.scratch.clone();
        let broker = Broker::new(step, &scratch);
        let done = self.run(step, &broker)?;
        // No worker may live while the job's output is committed, or near map output that is kept.
        if context.loaded.repeat.is_none() || step.is_last_step || context.incremental.is_some() {
            self.dismiss()?;
        }
        broker.finish(done)
    }

    fn end_loop(&mut self) -> Result<()> {
        self.dismiss()
    }
}
