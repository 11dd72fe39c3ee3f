//! Everything that is settled before a task runs.

mod driver;
mod flags;
mod guest_format;
mod input;
mod job_file;
mod modules;
mod options;
mod portable;
mod roles;
mod settings;
mod side_files;
mod steps;

use std::sync::Arc;

pub use flags::{FlagInfo, flag_reference, flags};
pub(super) use guest_format::ReadingTask;
pub(super) use input::{Input, Spooler};
pub(super) use portable::PortableStep;
pub(super) use roles::{GuestRole, RoleImpl, Roles};
pub(super) use settings::{MAP_KEY_FIELDS, Options, REDUCE_KEY_FIELDS, Setting};
pub(super) use steps::{Origin, Step, job_file_settings, steps};

use super::context::JobContext;
use crate::sandbox::{InstanceSpec, Limits, Role, Sandbox};
use crate::support::error::Result;

/// A step whose modules are loaded, and whose drivers' defaults are applied.
pub(super) struct LoadedStep {
    pub step: Step,
    pub sandbox: Arc<Sandbox>,
    pub roles: Roles,
    /// What all the step's specs have in common.
    pub spec: InstanceSpec,
}

impl LoadedStep {
    /// `folder` is a path of the step's own, for its side files.
    pub(super) fn new(
        context: &JobContext<'_>,
        mut step: Step,
        folder: &std::path::Path,
    ) -> Result<Self> {
        let spec = InstanceSpec {
            role: Role::Driver,
            index: 0,
            count: 1,
            segment: 0,
            config: Arc::new(step.options.job.config.clone().into_iter().collect()),
            side_files: side_files::copy(&context.stores, &step.options, folder)?,
            input_name: None,
            input_path: None,
            replay: false,
        };
        let sandbox = sandbox(context, &step.options)?;
        let roles = Roles::resolve(&mut step, &context.stores, &sandbox, &spec)?;
        // With no code between them, the input's columns are read as those of the output.
        if let (RoleImpl::Plain, Some(columns)) =
            (&roles.reducer, step.options.output.row_columns())
        {
            for (source, mapper) in step.sources.iter_mut().zip(&roles.mappers) {
                if matches!(mapper, RoleImpl::Plain) {
                    source.options.input.default_schema(columns)?;
                }
            }
        }
        let checked = step.options.order.check();
        checked.map_err(|error| step.options.locate_flags(error))?;
        Ok(Self {
            step,
            sandbox,
            roles,
            spec,
        })
    }
}

pub(super) fn sandbox(context: &JobContext<'_>, options: &Options) -> Result<Arc<Sandbox>> {
    let limits = Limits {
        max_record_size: options.input.max_record_size,
        is_profiled: options.job.profile.is_some(),
        ..options.limits.clone()
    };
    Sandbox::new(
        limits,
        options.job.threads(),
        context.job.compiler.clone(),
        context.cancel.clone(),
        Arc::clone(&context.observer),
    )
}
