//! Loads a job's steps, of which there are more if its mapper lists some.

use std::path::Path;
use std::sync::Arc;

use super::modules::{Loader, Modules};
use super::{Description, LoadedStep, Step, driver_spec, listed_steps, sandbox, side_files};
use crate::job::context::JobContext;
use crate::support::error::Result;

/// `steps` are those of `description`. Side files are copied to folders in `scratch`.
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
    let spec = driver_spec(config, copies.clone());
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
    for (index, mut step) in listed.into_iter().enumerate() {
        step.is_listed = true;
        step.earns_disk = index == 0;
        // A side file may be a pipe, which has been read already.
        let copies = side_files::link(&step.options, copies.as_deref(), &folder(index + 1))?;
        loaded.push(load(step, copies)?);
    }
    if loaded.iter().any(|it| !it.roles.modules.is_empty()) {
        sandbox.bound_disk();
    }
    Ok(loaded)
}
