//! Loads the modules that flags name, and says which roles each can take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::driver::{self, Defaults};
use super::guest_format::GuestFormat;
use super::options::{Choice, RoleOptions};
use super::roles::{GuestRole, RoleImpl};
use super::settings::Options;
use super::steps::StepInput;
use crate::job::python;
use crate::sandbox::{Guest, InstanceSpec, Role, Sandbox};
use crate::store::Stores;
use crate::support::error::{Error, Result};

/// By the paths that settings give.
pub(crate) type Modules = BTreeMap<PathBuf, Arc<Module>>;

pub(crate) struct Module {
    pub guest: Arc<Guest>,
    pub defaults: Defaults,
}

impl Module {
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

    /// A role that the mapper's module has although no flag names it for that role.
    pub(super) fn implied(&self, role: Role) -> Option<RoleImpl> {
        self.implement(role).filter(|_| !self.guest.is_command())
    }

    /// Its reader, unless `source` has a format already.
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
        Ok(Some(GuestFormat {
            guest: Arc::clone(&self.guest),
            is_splittable: self.defaults.is_splittable,
            options: options.input.clone(),
            spec: InstanceSpec {
                input_name: source.name.clone(),
                ..spec.clone()
            },
        }))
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
        named
            .or(only_reads.then_some(RoleImpl::Plain))
            .ok_or_else(|| {
                Error::usage(format!("{} has no {role}", self.guest.path.display()))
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
        }
    }

    /// The module that `wanted` names, if it names one.
    pub(super) fn load(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<Arc<Module>>> {
        let Some(Choice::Module(path)) = &wanted.choice else {
            return Ok(None);
        };
        if !self.loaded.contains_key(path) {
            let loaded = python::load(self.sandbox, &self.stores.locate(path)?, |sha256| {
                check_pin(role, wanted, path, sha256)
            });
            let guest = loaded.map_err(|error| locate(role, options, error))?;
            let defaults = driver::defaults(&guest, self.spec)?;
            self.loaded.insert(
                path.clone(),
                Arc::new(Module {
                    guest: Arc::new(guest),
                    defaults,
                }),
            );
        }
        Ok(self.loaded.get(path).cloned())
    }

    /// Whoever the flags or a driver chose, if anyone.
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
