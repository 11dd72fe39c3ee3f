//! Everything that is settled before a task runs.

mod address;
mod batches;
mod copy;
mod deferred;
mod description;
mod driver;
mod flags;
mod guest_format;
mod input;
mod input_defaults;
mod job_file;
mod join;
mod listed_steps;
mod load;
mod modules;
mod options;
mod properties;
mod roles;
mod rounds;
mod settings;
mod side_files;
mod step_plan;
mod steps;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use address::STEP_SCHEME;
pub(crate) use address::split_module_path;
pub(crate) use copy::imply_rows;
pub(crate) use deferred::{open_late, share_filters};
pub use description::Description;
pub(crate) use driver::settings as driver_settings;
pub use flags::{FlagInfo, flag_reference, flags};
pub(crate) use guest_format::ReadingTask;
pub(crate) use input::Input;
pub use job_file::{Section, is_name};
pub(crate) use load::load;
pub(crate) use modules::{Modules, list_jobs};
pub(crate) use properties::{MAP_LINES, REDUCE_LINES};
pub(crate) use roles::{GuestRole, RoleImpl, Roles};
pub(crate) use rounds::Repeat;
pub(crate) use settings::Options;
pub use settings::Setting;
pub(crate) use side_files::copy as copy_side_files;
pub(crate) use step_plan::StepPlan;
pub(crate) use steps::{Origin, OutputName, Step, StepFile, StepInput, job_file_settings, steps};

use mrhost_core::error::Result;
use mrhost_io::input::Placement;
use mrhost_sandbox::{InstanceSpec, Limits, Sandbox};
use mrhost_store::Stores;

use super::context::JobContext;

/// A step whose modules are loaded, and whose drivers' defaults are applied.
pub(crate) struct LoadedStep {
    pub step: Step,
    pub sandbox: Arc<Sandbox>,
    pub roles: Roles,
    /// The specs of all the step's instances start from this one.
    pub spec: InstanceSpec,
    /// This is set if the step is a loop.
    pub repeat: Option<Repeat>,
}

impl LoadedStep {
    /// Loads the step, and copies its side files to `folder`, which no other step may use.
    pub(crate) fn new(context: &JobContext<'_>, step: Step, folder: &Path) -> Result<Self> {
        let side_files = side_files::copy(context, &step.options, folder)?;
        let sandbox = sandbox(context, &step.options)?;
        let this = Self::with_modules(step, &context.stores, sandbox, side_files, Modules::new())?;
        if !this.roles.modules.is_empty() {
            this.sandbox.bound_disk();
        }
        Ok(this)
    }

    /// Each split of a map-only step is a part file, so splits must not depend on where replicas
    /// are. A total order samples by task, so it needs the tasks of a local run to give the same
    /// parts.
    pub(crate) fn placement(&self) -> Placement {
        let options = &self.step.options;
        match (options.runner.is_remote, options.job.reducers()) {
            (false, _) => Placement::Ignored,
            (true, 0) => Placement::Hosts,
            (true, _) if options.order.total_order => Placement::Hosts,
            (true, _) => Placement::Packs,
        }
    }

    /// Loads any module that is not among `modules`.
    pub(crate) fn with_modules(
        mut step: Step,
        stores: &Stores,
        sandbox: Arc<Sandbox>,
        side_files: Option<PathBuf>,
        modules: Modules,
    ) -> Result<Self> {
        let spec = spec_of(&step, side_files);
        let mut roles = Roles::resolve(&mut step, stores, &sandbox, &spec, modules)?;
        join::plan(&mut step, &mut roles)?;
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
        let mut this = Self {
            repeat: Repeat::of(&step.options)?,
            step,
            sandbox,
            roles,
            spec,
        };
        this.enlarge_tasks();
        this.begin_round(1);
        Ok(this)
    }

    /// A step that is not a loop has only round 1.
    pub(crate) fn begin_round(&self, number: u32) {
        let Self { roles, sandbox, .. } = self;
        let has_plain_mapper = roles
            .mappers
            .iter()
            .any(|mapper| mapper.guest_role().is_none());
        sandbox.begin_round(number);
        sandbox.set_writers(!roles.modules.is_empty(), has_plain_mapper);
        // Otherwise a guest could raise its own bound, by feeding itself.
        if !roles.modules.is_empty() && (number > 1 || !self.step.earns_disk) {
            sandbox.stop_earning_disk();
        }
    }

    /// Returns the step with its own output as its input, for a loop that does not name itself.
    pub(crate) fn for_later_rounds(&self, index: usize, stores: &Stores) -> Result<Option<Self>> {
        if self.step.reads_itself {
            return Ok(None);
        }
        let mut step = self.step.clone();
        step.sources.truncate(1);
        step.sources[0].origin = Origin::Step(OutputName { index, named: None });
        let (sandbox, side_files) = (Arc::clone(&self.sandbox), self.spec.side_files.clone());
        Self::with_modules(
            step,
            stores,
            sandbox,
            side_files,
            self.roles.modules.clone(),
        )
        .map(Some)
    }
}

fn spec_of(step: &Step, side_files: Option<PathBuf>) -> InstanceSpec {
    let config = step.options.job.config.clone().into_iter().collect();
    InstanceSpec {
        step: step.number,
        ..InstanceSpec::of_driver(config, side_files)
    }
}

pub(crate) fn sandbox(context: &JobContext<'_>, options: &Options) -> Result<Arc<Sandbox>> {
    let limits = Limits {
        max_record_size: options.input.max_record_size,
        is_profiled: options.job.profile.is_some(),
        // A profile is of Python's lines, and a job that may hide state may change its constants.
        interprets: options.limits.interprets
            || options.job.profile.is_some()
            || (options.given("spread").is_some() && !options.input.spread),
        uses_workers: super::worker::is_wanted(context.job, options),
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
