//! Everything that is settled before a task runs.

mod driver;
mod input;
mod job_file;
mod options;
mod portable;
mod roles;
mod settings;
mod side_files;
mod steps;

use std::sync::Arc;

pub(super) use input::{Input, Spooler};
pub(super) use portable::PortableStep;
pub(super) use roles::{Actor, Player, Roles};
pub use settings::{FlagHelp, flags};
pub(super) use settings::{MAP_KEY_FIELDS, Options, REDUCE_KEY_FIELDS, Setting};
pub(super) use steps::{Origin, Step, steps};

use super::Job;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::sandbox::{Assignment, Limits, Role, Sandbox};
use crate::shuffle;

/// A step whose modules are loaded, and whose drivers have had their say.
pub(super) struct Loaded {
    pub step: Step,
    pub sandbox: Arc<Sandbox>,
    pub roles: Roles,
    /// What all the step's assignments have in common.
    pub assignment: Assignment,
}

impl Loaded {
    /// `folder` is a path of the step's own, for its side files.
    pub(super) fn new(
        job: &Job,
        mut step: Step,
        folder: &std::path::Path,
        cancel: &Cancel,
    ) -> Result<Self> {
        let assignment = Assignment {
            role: Role::Driver,
            index: 0,
            count: 1,
            segment: 0,
            config: Arc::new(step.options.job.config.clone().into_iter().collect()),
            side_files: side_files::copy(&step.options, folder)?,
            input_name: None,
            input_path: None,
            replay: false,
        };
        let sandbox = sandbox(job, &step.options, cancel)?;
        let roles = Roles::cast(&mut step, &sandbox, &assignment)?;
        let checked = step.options.order.check();
        checked.map_err(|error| step.options.locate_named(shuffle::FLAGS, error))?;
        Ok(Self {
            step,
            sandbox,
            roles,
            assignment,
        })
    }
}

pub(super) fn sandbox(job: &Job, options: &Options, cancel: &Cancel) -> Result<Arc<Sandbox>> {
    let limits = Limits {
        max_record_size: options.input.max_record_size,
        ..options.limits.clone()
    };
    Sandbox::new(
        limits,
        options.job.threads(),
        job.compiler.clone(),
        cancel.clone(),
        job.observer(),
    )
}
