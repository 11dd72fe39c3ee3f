//! Loads modules, and builds those that are given as Python files.

use std::path::Path;
use std::sync::Arc;

pub use mrhost_python::{OFFER_VARIABLE, Offer, OfferedBase, check_requirements};
pub use mrhost_sandbox::SHARED_CACHE_VARIABLE;

use mrhost_core::error::Result;
use mrhost_core::event::Event;
use mrhost_python::{Reach, assemble, is_python, submitted_module};
use mrhost_sandbox::{Guest, Sandbox};
use mrhost_store::Location;

use crate::context::JobContext;
use crate::{Job, plan, worker};

/// Returns the bytes of the module that `file` names: a `.wasm` as it is, or a `.py` once built.
pub(crate) fn module(sandbox: &Sandbox, file: &Location) -> Result<Vec<u8>> {
    if is_python(&file.path) {
        assemble(sandbox, file, Reach::Imports, worker::prepare)
    } else if mrhost_store::is_mounted(&file.path) {
        submitted_module(sandbox, file)
    } else {
        sandbox.read(file)
    }
}

/// `approve` sees the module's hash before any of the job's code runs.
pub(crate) fn load(
    sandbox: &Arc<Sandbox>,
    file: &Location,
    approve: impl FnOnce(&str) -> Result<()>,
) -> Result<Guest> {
    sandbox.load(&file.path, module(sandbox, file)?, approve)
}

/// Builds and compiles a base with no job on it. Returns the base, and its packages with their
/// versions.
pub fn build_base(job: &Job, requirements: &[String]) -> Result<(Vec<u8>, Vec<String>)> {
    let options = plan::Options::from_settings(&job.settings)?;
    let sandbox = plan::sandbox(&JobContext::new(job, &options), &options)?;
    let base = mrhost_python::base(&sandbox, requirements, worker::prepare)?;
    let found = sandbox.inspect("the interpreter".as_ref(), base.clone())?;
    Ok((base, found.packages))
}

/// Builds a `.py` file or a project's folder for `mrhost build`, and checks that the module loads.
pub fn build_python(job: &Job, source: &Path) -> Result<Vec<u8>> {
    let options = plan::Options::from_settings(&job.settings)?;
    let context = JobContext::new(job, &options);
    let sandbox = plan::sandbox(&context, &options)?;
    let (path, reach) = match source.is_dir() {
        true => (source.join("job.py"), Reach::Project),
        false => (source.into(), Reach::Imports),
    };
    let module = assemble(
        &sandbox,
        &context.stores.locate(&path)?,
        reach,
        worker::prepare,
    )?;
    let guest = sandbox.load(&path, module.clone(), |_| Ok(()))?;
    let checked = guest.prepare("check", "", false);
    checked.map_err(|fault| fault.into_error(|| format!("cannot load {}", path.display())))?;
    let packages = sandbox.inspect(&path, module.clone())?.packages;
    if !packages.is_empty() {
        let line = &format!("Packages: {}", packages.join(", "));
        sandbox.observe(Event::Log { line });
    }
    Ok(module)
}
