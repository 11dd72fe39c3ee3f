//! All that planning has decided about a step, in the form that another process receives.
//!
//! That process parses no flag and asks no driver. It only has to bring the modules' code.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_sandbox::{Guest, Role, Sandbox};
use mrhost_shuffle::Fold;
use serde::{Deserialize, Serialize};

use super::driver::Defaults;
use super::modules::Module;
use super::roles::{GuestRole, RoleImpl, Roles};
use super::settings::Options;
use super::steps::{Origin, Step, StepInput};
use super::{LoadedStep, spec_of};

#[derive(Serialize, Deserialize)]
pub(crate) struct StepPlan {
    number: u32,
    name: String,
    round: u32,
    is_listed: bool,
    earns_disk: bool,
    pub options: Options,
    sources: Vec<SourcePlan>,
    pub modules: Vec<ModulePlan>,
    combiner: RolePlan,
    partitioner: RolePlan,
    reducer: RolePlan,
}

#[derive(Serialize, Deserialize)]
struct SourcePlan {
    name: Option<String>,
    reads_files: bool,
    options: Options,
    mapper: RolePlan,
    /// This is the index of the module whose own reader reads the source.
    reader: Option<usize>,
    spread_hint: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ModulePlan {
    pub path: PathBuf,
    pub sha256: String,
    job: Option<String>,
    pub defaults: Defaults,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum RolePlan {
    Plain,
    Fold(Fold),
    /// The number is an index into the plan's modules.
    Guest(usize, Role),
}

impl StepPlan {
    pub(crate) fn of(loaded: &LoadedStep) -> Self {
        let LoadedStep { step, roles, .. } = loaded;
        let place_of = |guest: &Arc<Guest>| {
            let mut modules = roles.modules.values();
            let place = modules.position(|module| Arc::ptr_eq(&module.guest, guest));
            place.expect("a role's module is one of the step's")
        };
        let role = |role: &RoleImpl| match role {
            RoleImpl::Plain => RolePlan::Plain,
            RoleImpl::Fold(fold) => RolePlan::Fold(*fold),
            RoleImpl::Guest(GuestRole { guest, export }) => {
                RolePlan::Guest(place_of(guest), *export)
            }
        };
        let source = |(place, source): (usize, &StepInput)| SourcePlan {
            name: source.name.clone(),
            reads_files: source.reads_files(),
            options: source.options.clone(),
            mapper: role(&roles.mappers[place]),
            reader: roles.readers[place]
                .as_ref()
                .map(|reader| place_of(&reader.guest)),
            spread_hint: roles.spread_hints[place].clone(),
        };
        let module = |module: &Arc<Module>| ModulePlan {
            path: module.guest.path.clone(),
            sha256: module.guest.sha256.clone(),
            job: module.guest.job.clone(),
            defaults: module.defaults.clone(),
        };
        Self {
            number: step.number,
            name: step.name.clone(),
            round: loaded.sandbox.round(),
            is_listed: step.is_listed,
            earns_disk: step.earns_disk,
            options: step.options.clone(),
            sources: step.sources.iter().enumerate().map(source).collect(),
            modules: roles.modules.values().map(module).collect(),
            combiner: role(&roles.combiner),
            partitioner: role(&roles.partitioner),
            reducer: role(&roles.reducer),
        }
    }

    /// Each process has its own share of a machine.
    pub(crate) fn run_with(&mut self, threads: usize, memory: u64, temp_dir: Option<&Path>) {
        let sources = self.sources.iter_mut().map(|source| &mut source.options);
        for options in sources.chain([&mut self.options]) {
            options.job.set_share(threads, memory);
            options.job.temp_dir = temp_dir.map(Path::to_owned);
            options.input.reads_ahead = threads > 1;
        }
    }

    /// `guests` has one guest for each of the plan's modules.
    pub(crate) fn load(
        &self,
        sandbox: Arc<Sandbox>,
        guests: Vec<Guest>,
        side_files: Option<PathBuf>,
    ) -> LoadedStep {
        let module = |(guest, plan): (Guest, &ModulePlan)| {
            Arc::new(Module::with_defaults(
                guest,
                plan.job.clone(),
                plan.defaults.clone(),
            ))
        };
        let modules = Vec::from_iter(guests.into_iter().zip(&self.modules).map(module));
        let role = |plan| match plan {
            RolePlan::Plain => RoleImpl::Plain,
            RolePlan::Fold(fold) => RoleImpl::Fold(fold),
            RolePlan::Guest(place, export) => {
                let guest = Arc::clone(&modules[place].guest);
                RoleImpl::Guest(GuestRole { guest, export })
            }
        };
        let source = |source: &SourcePlan| StepInput {
            name: source.name.clone(),
            origin: Origin::planned_elsewhere(source.reads_files),
            options: source.options.clone(),
        };
        let sources = self.sources.iter().map(source).collect();
        let step = Step {
            is_listed: self.is_listed,
            earns_disk: self.earns_disk,
            ..Step::new(
                self.number,
                self.name.clone(),
                self.options.clone(),
                sources,
            )
        };
        let spec = spec_of(&step, side_files);
        let reader = |(plan, source): (&SourcePlan, &StepInput)| {
            plan.reader
                .map(|place| modules[place].reader(source, &spec))
        };
        let roles = Roles {
            mappers: Vec::from_iter(self.sources.iter().map(|source| role(source.mapper))),
            readers: self.sources.iter().zip(&step.sources).map(reader).collect(),
            spread_hints: Vec::from_iter(
                self.sources.iter().map(|source| source.spread_hint.clone()),
            ),
            combiner: role(self.combiner),
            partitioner: role(self.partitioner),
            reducer: role(self.reducer),
            modules: modules
                .iter()
                .map(|module| (module.guest.address(), Arc::clone(module)))
                .collect(),
        };
        let loaded = LoadedStep {
            step,
            sandbox,
            roles,
            spec,
            repeat: None,
        };
        loaded.begin_round(self.round);
        loaded
    }
}
