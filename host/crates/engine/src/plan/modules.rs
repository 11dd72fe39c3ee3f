//! Loads the modules that flags name, and says which roles each can take.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_sandbox::{Guest, InstanceSpec, Role, Sandbox};
use mrhost_store::Stores;

use super::address::split_module_path;
use super::driver::{self, Defaults};
use super::guest_format::GuestFormat;
use super::options::{Choice, RoleOptions};
use super::roles::{GuestRole, RoleImpl};
use super::settings::Options;
use super::steps::StepInput;

/// The loaded modules, keyed by the paths that settings give.
pub(crate) type Modules = BTreeMap<PathBuf, Arc<Module>>;

pub(crate) struct Module {
    pub guest: Arc<Guest>,
    pub defaults: Defaults,
}

impl Module {
    /// Asks the driver about `job`, or about the module as a whole.
    fn new(guest: &Guest, job: Option<&str>, spec: &InstanceSpec) -> Result<Self> {
        let mut guest = Guest::clone(guest);
        guest.job = job.map(String::from);
        let defaults = driver::defaults(&guest, spec)?;
        let path = guest.path.display();
        match (job, &defaults.jobs[..]) {
            (Some(job), []) => Err(Error::usage(format!("{path} has no job named {job}"))
                .with_help(format!("it gives its job no name, so write just {path}"))),
            (Some(job), jobs) if !jobs.iter().any(|listed| listed == job) => {
                Err(Error::usage(format!("{path} has no job named {job}"))
                    .with_help(format!("it has {}", show_names(jobs))))
            }
            _ => {
                let guest = guest.with_methods(&defaults.listing)?;
                Ok(Self::with_defaults(guest, job.map(String::from), defaults))
            }
        }
    }

    /// The driver has answered `defaults` for `job`, here or in another process.
    pub(super) fn with_defaults(mut guest: Guest, job: Option<String>, defaults: Defaults) -> Self {
        (guest.job, guest.asks_for_task) = (job, defaults.asks_for_task);
        let guest = guest.into();
        Self { guest, defaults }
    }

    pub(super) fn lists_steps(&self) -> bool {
        self.guest.job.is_none() && !self.defaults.steps.is_empty()
    }

    /// Refuses a module that does not stand for a single job, because a role needs one.
    fn check_is_one_job(&self) -> Result<()> {
        let Defaults {
            roles,
            jobs,
            steps,
            inputs,
            side_files,
            ..
        } = &self.defaults;
        let path = self.guest.path.display();
        let (what, names) = match self.guest.job {
            Some(_) => return Ok(()),
            None if !steps.is_empty() => (
                "lists steps, so it must be the mapper of a job with no other step or mapper",
                steps,
            ),
            None if jobs.len() > 1 && roles.is_empty() => ("has several jobs", jobs),
            None if inputs.is_empty() && side_files.is_empty() => return Ok(()),
            None => {
                let message = format!("the defaults of {path} name a step, but it lists no steps");
                return Err(Error::guest(message).with_help("list the job in the module's steps"));
            }
        };
        Err(Error::usage(format!("{path} {what}")).with_help(format!(
            "name one of its jobs, as in {path}:{}; it has {}",
            names[0],
            show_names(names)
        )))
    }

    fn implement(&self, role: Role) -> Option<RoleImpl> {
        let can = self.defaults.roles.contains(&role)
            || (self.guest.is_command()
                && matches!(role, Role::Mapper | Role::Combiner | Role::Reducer));
        can.then(|| {
            RoleImpl::Guest(GuestRole {
                guest: Arc::clone(&self.guest),
                export: role,
            })
        })
    }

    /// Returns the role if the mapper's module supplies it without being named by that role's flag.
    pub(super) fn implied(&self, role: Role) -> Option<RoleImpl> {
        self.implement(role).filter(|_| !self.guest.is_command())
    }

    /// Returns the module's reader, unless `source` has a format already.
    pub(super) fn reader_of(
        &self,
        source: &StepInput,
        spec: &InstanceSpec,
    ) -> Result<Option<GuestFormat>> {
        let options = &source.options;
        if self.implement(Role::Reader).is_none()
            || !source.reads_files()
            || options.given("input-format").is_some()
        {
            return Ok(None);
        }
        if let Some(setting) = options
            .given("encoding")
            .or(options.given("record-delimiter"))
        {
            let why = format!(
                "has no effect, because {} has its own reader",
                self.guest.path.display()
            );
            return Err(setting
                .refuse(&why)
                .with_help("--input-format text reads in its place"));
        }
        Ok(Some(self.reader(source, spec)))
    }

    pub(super) fn reader(&self, source: &StepInput, spec: &InstanceSpec) -> GuestFormat {
        GuestFormat {
            guest: Arc::clone(&self.guest),
            is_splittable: self.defaults.is_splittable,
            options: source.options.input.clone(),
            spec: InstanceSpec {
                input_name: source.name.clone(),
                dependencies: Default::default(),
                ..spec.clone()
            },
        }
    }

    fn resolve(&self, role: Role) -> Result<RoleImpl> {
        let substitute = || match role {
            Role::Combiner => self.implement(Role::Reducer),
            Role::Mapper if self.defaults.flags.contains_key("mapper") => Some(RoleImpl::Plain),
            _ => None,
        };
        let named = if role == Role::Mapper {
            substitute().or_else(|| self.implement(role))
        } else {
            self.implement(role).or_else(substitute)
        };
        let only_reads = role == Role::Mapper && self.implement(Role::Reader).is_some();
        // A step is named as the mapper, whichever roles it has.
        let is_step = role == Role::Mapper && self.guest.job.is_some();
        named
            .or((only_reads || is_step).then_some(RoleImpl::Plain))
            .ok_or_else(|| {
                Error::usage(format!("{} has no {role}", self.guest.address().display()))
                    .with_help("mrhost inspect shows what a module exports")
            })
    }
}

/// Loads each module once.
pub(super) struct Loader<'a> {
    stores: &'a Stores,
    sandbox: &'a Arc<Sandbox>,
    spec: &'a InstanceSpec,
    pub loaded: Modules,
    /// A role has asked for each of these modules.
    used: BTreeSet<PathBuf>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        stores: &'a Stores,
        sandbox: &'a Arc<Sandbox>,
        spec: &'a InstanceSpec,
        loaded: Modules,
    ) -> Self {
        Self {
            stores,
            sandbox,
            spec,
            loaded,
            used: BTreeSet::new(),
        }
    }

    pub(super) fn into_used(mut self) -> Modules {
        self.loaded.retain(|path, _| self.used.contains(path));
        self.loaded
    }

    /// Loads the module that `wanted` names, if it names one.
    pub(super) fn load(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<Arc<Module>>> {
        let module = self.load_any(role, wanted, options)?;
        let checked = module
            .iter()
            .try_for_each(|module| module.check_is_one_job());
        checked.map_err(|error| locate(role, options, error))?;
        Ok(module)
    }

    /// Works like [`Self::load`], but the module may have several jobs.
    pub(super) fn load_any(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<Arc<Module>>> {
        let Some(Choice::Module(address)) = &wanted.choice else {
            return Ok(None);
        };
        if !self.loaded.contains_key(address) {
            let (path, job) = split_module_path(address);
            let guest = match self
                .loaded
                .values()
                .find(|module| module.guest.path == path)
            {
                Some(other_job) => Ok(Guest::clone(&other_job.guest)),
                None => crate::python::load(self.sandbox, &self.stores.locate(path)?, |sha256| {
                    check_pin(role, wanted, path, sha256)
                }),
            };
            let guest = guest.map_err(|error| locate(role, options, error))?;
            let module =
                Module::new(&guest, job, self.spec).map_err(|error| match error.kind() {
                    ErrorKind::Usage => locate(role, options, error),
                    _ => error,
                })?;
            self.loaded.insert(address.clone(), module.into());
        }
        self.used.insert(address.clone());
        Ok(self.loaded.get(address).cloned())
    }

    /// Loads one of the jobs that `module` lists as steps.
    pub(super) fn job_of(&mut self, module: &Module, job: &str) -> Result<Arc<Module>> {
        let module = Arc::new(Module::new(&module.guest, Some(job), self.spec)?);
        let address = module.guest.address();
        if split_module_path(&address).1.is_none() {
            let path = module.guest.path.display();
            let message = format!("{path} lists steps, so its name must end in .wasm");
            return Err(Error::usage(message));
        }
        self.loaded.insert(address, Arc::clone(&module));
        Ok(module)
    }

    /// Returns what the flags or a driver chose for `role`, if they chose anything.
    pub(super) fn chosen(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<RoleImpl>> {
        match (self.load(role, wanted, options)?, &wanted.choice) {
            (Some(module), _) => module
                .resolve(role)
                .map(Some)
                .map_err(|error| locate(role, options, error)),
            (_, Some(Choice::Fold(fold))) => Ok(Some(RoleImpl::Fold(*fold))),
            (_, choice) => Ok(choice.as_ref().map(|_| RoleImpl::Plain)),
        }
    }
}

fn show_names(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let more = if names.len() > SHOWN { " and more" } else { "" };
    names[..names.len().min(SHOWN)].join(", ") + more
}

/// Returns the names of a module's jobs, and of its steps.
pub(crate) fn list_jobs(guest: &Guest) -> Result<(Vec<String>, Vec<String>)> {
    let spec = InstanceSpec {
        replay: true,
        ..InstanceSpec::of_driver(Vec::new(), None)
    };
    driver::defaults(guest, &spec).map(|defaults| (defaults.jobs, defaults.steps))
}

pub(super) fn locate(role: Role, options: &Options, error: Error) -> Error {
    options.locate(|setting| setting.name == role.name(), error)
}

pub(super) fn check_pin(role: Role, wanted: &RoleOptions, path: &Path, sha256: &str) -> Result<()> {
    match &wanted.sha256 {
        Some(pinned) if pinned != sha256 => Err(Error::guest(format!(
            "{} is not the {role} that --{role}-sha256 names",
            path.display()
        ))
        .with_detail("wanted", pinned)
        .with_detail("found", sha256)),
        _ => Ok(()),
    }
}
