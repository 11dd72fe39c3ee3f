//! The named jobs of a crate, as `export!` lists them. Not a stable API.
#![allow(missing_docs, reason = "only the macro uses these")]

#[cfg(not(target_family = "wasm"))]
pub use crate::testing::Job as Parts;
#[cfg(target_family = "wasm")]
pub use crate::wasm::Parts;

/// A job's name, and the function that gathers its parts.
pub type Named = (&'static str, fn() -> Parts);

#[derive(Clone, Copy)]
pub struct Module {
    pub jobs: &'static [Named],
    pub steps: &'static [&'static str],
}

impl Module {
    /// With no name, the only job, unless there are steps.
    pub fn job(&self, name: Option<&str>) -> Option<Parts> {
        match (name, self.jobs, self.steps) {
            (None, [(_, parts)], []) => Some(parts()),
            (None, ..) => None,
            (Some(name), jobs, _) => jobs.iter().find(|job| job.0 == name).map(|job| job.1()),
        }
    }
}
