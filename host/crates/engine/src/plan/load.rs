//! Loads a job's steps, of which there are more if its mapper lists some.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use mrhost_sandbox::InstanceSpec;

use super::modules::{Loader, Modules};
use super::{Description, LoadedStep, Step, StepInput, listed_steps, sandbox, side_files};
use crate::context::JobContext;

/// This limits a module's listed steps together, as each round has its counters in the report.
const MAX_LISTED_ROUNDS: u64 = 10_000;

/// Loads `steps`, which come from `description`. Side files are copied to folders in `scratch`.
pub(crate) fn load(
    context: &JobContext<'_>,
    description: &Description,
    mut steps: Vec<Step>,
    scratch: &Path,
) -> Result<Vec<LoadedStep>> {
    let folder = |index: usize| scratch.join(format!("side-files-{index}"));
    if steps.len() > 1 {
        let load = |(index, step)| LoadedStep::new(context, step, &folder(index));
        return steps.into_iter().enumerate().map(load).collect();
    }
    let only = steps.remove(0);
    let copies = side_files::copy(context, &only.options, &folder(0))?;
    let sandbox = sandbox(context, &only.options)?;
    let config = only.options.job.config.clone().into_iter().collect();
    let spec = InstanceSpec::of_driver(config, copies.clone());
    let mut loader = Loader::new(&context.stores, &sandbox, &spec, Modules::new());
    let listed = listed_steps::expand(description, &only, &mut loader)?;
    let modules = loader.loaded;
    let load = |step, copies| {
        let sandbox = Arc::clone(&sandbox);
        LoadedStep::with_modules(step, &context.stores, sandbox, copies, modules.clone())
    };
    let mut loaded = Vec::new();
    if listed.is_empty() {
        loaded.push(load(only, copies.clone())?);
    }
    let mut read = BTreeSet::new();
    for (index, mut step) in listed.into_iter().enumerate() {
        step.is_listed = true;
        // Each of the job's inputs earns disk in the first step that reads it.
        let before = read.len();
        let paths = step.sources.iter().flat_map(StepInput::paths);
        read.extend(paths.map(String::from));
        step.earns_disk = read.len() > before;
        // The copies are linked, because a side file may be a pipe that has been read already.
        let copies = side_files::link(&step.options, copies.as_deref(), &folder(index + 1))?;
        loaded.push(load(step, copies)?);
    }
    check_rounds(&loaded)?;
    if loaded.iter().any(|loaded| !loaded.roles.modules.is_empty()) {
        sandbox.bound_disk();
    }
    Ok(loaded)
}

fn check_rounds(steps: &[LoadedStep]) -> Result<()> {
    let chosen = steps.iter().filter(|loaded| {
        loaded.step.is_listed && loaded.step.options.given("max-rounds").is_none()
    });
    let rounds: u64 = chosen
        .filter_map(|loaded| Some(u64::from(loaded.repeat.as_ref()?.most())))
        .sum();
    match rounds > MAX_LISTED_ROUNDS {
        true => Err(Error::limit(format!("the module's loops may take {rounds} rounds in all, and {MAX_LISTED_ROUNDS} are allowed"))
            .with_help("--max-rounds sets a limit for each loop in place of this one")),
        false => Ok(()),
    }
}
