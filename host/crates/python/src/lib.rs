//! Turns a Python file into a module, so that the rest of the host sees only modules.
//!
//! A module is a *base* followed by the job's own files. The base holds the interpreter, the SDK
//! and the packages, with a snapshot of them all imported. It depends only on the requirements,
//! and is cached, so an edit to the job costs no build.

mod base;
mod cache;
mod embedded;
mod imports;
mod link;
mod packages;
mod pins;
mod recipes;
mod requirements;
mod satisfies;
mod script_block;
mod sources;
mod submitted;
mod tools;

use std::path::{Path, PathBuf};

pub use embedded::SDK;
pub use sources::Reach;
pub use submitted::{OFFER_VARIABLE, Offer, OfferedBase, base_upload, submitted_module};

use mrhost_core::error::{Error, Result};
use mrhost_core::event::Event;
use mrhost_core::flag::show_size;
use mrhost_sandbox::{Guest, Limits, Sandbox, bundle};
use mrhost_store::{Location, Stores};

use requirements::Requirements;
use sources::Sources;

/// Runs a step of a build in a guest, given the step's name and its argument.
pub type RunStep = fn(&Guest, &str, &str) -> Result<bundle::Files>;

/// Whether `path` is a Python file to build here. A server's are for [`submitted_module`].
pub fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py") && !mrhost_store::is_mounted(path)
}

/// Returns the local files that loading the module at `path` would read beside it.
pub fn files_beside(path: &Path) -> Vec<PathBuf> {
    let mut opened = Vec::new();
    if is_python(path)
        && !mrhost_store::is_url(path)
        && path.is_file()
        && let Ok(file) = Stores::default().locate(path)
    {
        // Any fault is reported later, when the module is loaded.
        let _ = Sources::read_noting(
            &file,
            Reach::Imports,
            Limits::default().max_module_size,
            &mut opened,
        );
    }
    opened
}

/// Builds the module of the Python file `file`.
pub fn assemble(
    sandbox: &Sandbox,
    file: &Location,
    reach: Reach,
    run_step: RunStep,
) -> Result<Vec<u8>> {
    let (path, allowed) = (&file.path, sandbox.limits().max_module_size);
    let sources = Sources::read(file, reach, allowed)?;
    for link in &sources.links {
        let message = format!(
            "{} is a symbolic link, which a job may not follow; copy it, or use mrhost build on its folder",
            link.display()
        );
        let message = &mrhost_core::escape::line(message.as_bytes());
        sandbox.observe(Event::Warning { message });
    }
    let base = base::base(sandbox, &sources.requirements, run_step);
    let base = base.map_err(|error| error.within(path.display()))?;
    joined(sandbox, path, base, &bundle::pack(&sources.files))
}

/// Builds the base that a job with these requirements would get.
pub fn base(sandbox: &Sandbox, requirements: &[String], run_step: RunStep) -> Result<Vec<u8>> {
    base::base(sandbox, &listed(requirements)?, run_step)
}

/// Refuses what [`base`] would not take as requirements.
pub fn check_requirements(requirements: &[String]) -> Result<()> {
    listed(requirements).map(drop)
}

fn listed(requirements: &[String]) -> Result<Requirements> {
    Requirements::of(requirements.iter().map(String::as_str), "a set")
}

/// Appends a section of the job's own files to a base.
fn joined(sandbox: &Sandbox, path: &Path, mut module: Vec<u8>, files: &[u8]) -> Result<Vec<u8>> {
    let allowed = sandbox.limits().max_module_size;
    module.extend(files);
    if module.len() as u64 > allowed {
        let (path, allowed) = (path.display(), show_size(allowed));
        let message = format!("{path} is larger than {allowed}, with Python and its packages");
        return Err(Error::limit(message).with_help("--max-module-size sets this limit"));
    }
    Ok(module)
}
