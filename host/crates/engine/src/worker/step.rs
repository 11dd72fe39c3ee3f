//! The worker's side of a step: it plans the tasks and runs them as the local runner does.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use mrhost_io::output::{self, Committer, RelayedAttempt};
use mrhost_sandbox::{Guest, Sandbox};
use mrhost_store::Stores;

use super::messages::{Done, RelayedOutcome, Request, StepOrder, StepSetup, Totals};
use super::parent::Parent;
use crate::coordinator::Coordinator;
use crate::incremental::Incremental;
use crate::pipeline::copied_types;
use crate::plan::{Input, LoadedStep};
use crate::report::Recorder;
use crate::runner::local;
use crate::runner::remote::outcome::ErrorRecord;
use crate::task::{self, Outcome, TaskContext};

pub(super) fn run(
    setup: &StepSetup,
    (sandbox, guests): (Arc<Sandbox>, Vec<Guest>),
    side_files: Option<PathBuf>,
    parent: &Arc<Parent>,
) -> Result<Done> {
    let mut assignment = parent.order()?;
    let recorder = Recorder::start_at(assignment.seconds);
    let stores = Stores::relayed(parent.clone(), sandbox.cancel());
    let loaded = assignment.plan.load(sandbox, guests, side_files);
    let listed = mem::take(&mut assignment.inputs);
    let plan = || {
        let sources = listed.into_iter().enumerate();
        let planned = sources.map(|(place, source)| {
            let source = source.open(&stores, |start| parent.files(place, start))?;
            loaded.input(place, source, true)
        });
        planned.collect::<Result<Vec<_>>>()
    };
    let inputs = recorder.time(|timings| &mut timings.plan, plan)?;
    run_tasks(
        setup,
        &assignment,
        &loaded,
        &inputs,
        &recorder,
        stores,
        parent,
    )
}

fn run_tasks(
    StepSetup {
        scratch,
        incremental,
        ..
    }: &StepSetup,
    assignment: &StepOrder,
    loaded: &LoadedStep,
    inputs: &[Input],
    recorder: &Recorder,
    stores: Stores,
    parent: &Arc<Parent>,
) -> Result<Done> {
    let (options, cancel) = (&loaded.step.options, loaded.sandbox.cancel());
    let scratch = Path::new(scratch);
    let tasks = recorder.time(
        |timings| &mut timings.plan,
        || task::plan(loaded, inputs, cancel),
    )?;
    parent.tell(Request::Planned(task::count(&tasks)))?;
    let known_types = match assignment.is_copy {
        true => copied_types(loaded, inputs).updated_by(&assignment.known_types),
        false => assignment.known_types.clone(),
    };
    let setup = output::Setup {
        stores,
        cancel: cancel.clone(),
        inputs: [].into(),
        scratch: scratch.into(),
        parts: options.job.parts(task::count(&tasks)),
        threads: options.job.threads(),
        earlier_skipped: Vec::new(),
        known_types,
    };
    let output = match assignment.is_last {
        true => options.output.clone(),
        false => options.output.typed(scratch.into()),
    };
    let committer = Committer::delegate(&output, assignment.workspace.clone(), &setup)?;
    let mut context = TaskContext::new(loaded, Arc::clone(&committer), recorder);
    context.incremental =
        (incremental.clone()).map(|place| Incremental::new(place, parent.clone(), scratch, loaded));
    let forward = |outcome: Outcome| {
        recorder.add_map_times(&outcome.tasks);
        forward(outcome, parent)
    };
    let step = Coordinator {
        forward: Some(&forward),
        ..Coordinator::new(
            &context,
            inputs,
            &tasks,
            assignment.is_last,
            assignment.label.clone(),
        )
    };
    let ran = local::run_step(&step, scratch);
    let timings = recorder.timings();
    let totals = Totals {
        counters: lock(&step.counters).clone(),
        measures: loaded.sandbox.take_measures(),
        facts: loaded.sandbox.dependencies().take(),
        seconds: [timings.plan, timings.map, timings.reduce],
    };
    ran.and(parent.tell(Request::Totals(totals.into())))?;
    Ok(Done::Step(committer.written_types()))
}

/// Passes an outcome to the parent, with the output that it does not have yet.
pub(super) fn forward(outcome: Outcome, parent: &Parent) -> Result<()> {
    let attempts = outcome.attempts.into_iter();
    let attempts = attempts.map(|attempt| RelayedAttempt::send(attempt, parent));
    let relayed = RelayedOutcome {
        attempts: attempts.collect::<Result<_>>()?,
        tasks: outcome.tasks,
        counters: outcome.counters,
        warnings: outcome.warnings,
        failure: outcome.failure.as_ref().map(ErrorRecord::of),
    };
    parent.tell(Request::Outcome(relayed.into()))
}
