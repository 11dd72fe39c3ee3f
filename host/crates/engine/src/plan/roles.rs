//! Decides who maps, combines, partitions and reduces: flags first, then drivers, then exports.

use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use mrhost_core::flag;
use mrhost_sandbox::{Guest, InstanceSpec, Role, Sandbox};
use mrhost_shuffle::Fold;
use mrhost_store::Stores;

use super::flags::{is_for_loops, is_order};
use super::guest_format::GuestFormat;
use super::modules::{Loader, Module, Modules, check_pin, locate};
use super::options::RoleOptions;
use super::settings::Options;
use super::steps::Step;

#[derive(Clone)]
pub(crate) enum RoleImpl {
    /// This stands for the identity, no combiner, or the hash partitioner.
    Plain,
    Fold(Fold),
    Guest(GuestRole),
}

#[derive(Clone)]
pub(crate) struct GuestRole {
    pub guest: Arc<Guest>,
    /// The host calls this interface, if the guest is a component.
    pub export: Role,
}

pub(crate) struct Roles {
    /// Each source has one mapper.
    pub mappers: Vec<RoleImpl>,
    /// A source has a reader here if its mapper's module reads it.
    pub readers: Vec<Option<GuestFormat>>,
    /// A source has a hint if the user has not chosen whether to spread it. The text adds the
    /// driver's doubt, if any, to the message about idle cores.
    pub spread_hints: Vec<Option<String>>,
    pub combiner: RoleImpl,
    pub partitioner: RoleImpl,
    pub reducer: RoleImpl,
    /// This holds every module that was loaded, even if only for its driver.
    pub modules: Modules,
}

impl Roles {
    /// Decides the roles, and also applies the drivers' defaults to `step`.
    pub(super) fn resolve(
        step: &mut Step,
        stores: &Stores,
        sandbox: &Arc<Sandbox>,
        spec: &InstanceSpec,
        loaded: Modules,
    ) -> Result<Self> {
        let mut loader = Loader::new(stores, sandbox, spec, loaded);
        let (mut mappers, mut readers, mut spreads) = (Vec::new(), Vec::new(), Vec::new());
        let mut spread_hints = Vec::new();
        for source in &mut step.sources {
            let wanted = &source.options.job.mapper;
            let mapper = loader
                .chosen(Role::Mapper, wanted, &source.options)?
                .unwrap_or(RoleImpl::Plain);
            let module = loader.load(Role::Mapper, wanted, &source.options)?;
            readers.push(
                module
                    .as_ref()
                    .map(|module| module.reader_of(source, spec))
                    .transpose()?
                    .flatten(),
            );
            spreads.push(module.as_deref().and_then(allows_spread));
            let defaults = module.as_deref().map(|module| &module.defaults);
            let doubt = defaults.and_then(|defaults| defaults.spread_doubt.as_ref());
            let mut choices = ["spread", "no-split", "limit"].into_iter();
            let is_open = choices.all(|flag| source.options.given(flag).is_none());
            spread_hints.push(
                is_open.then(|| doubt.map_or(String::new(), |doubt| format!(", since {doubt}"))),
            );
            match &module {
                Some(module) => check_pin(
                    Role::Mapper,
                    wanted,
                    &module.guest.path,
                    &module.guest.sha256,
                )?,
                None => mapper.check_pin(Role::Mapper, wanted)?,
            }
            mappers.push(mapper);
            if let Some(module) = module {
                let defaults = module.defaults.for_input(source.name.as_deref());
                super::input_defaults::adopt_filter(source, &defaults.flags);
                if let Some(None) = readers.last() {
                    super::input_defaults::adopt(source, &defaults.flags);
                }
            }
        }
        // With several different mappers, no module gives the job its defaults.
        let first = &step.sources[0].options;
        let is_shared = step
            .sources
            .iter()
            .all(|source| source.options.job.mapper.choice == first.job.mapper.choice);
        let main_module = loader
            .load(Role::Mapper, &first.job.mapper, first)?
            .filter(|_| is_shared);
        let options = &mut step.options;
        let reducing = loader.load(Role::Reducer, &options.job.reducer, options)?;
        let has_other_reducer = options.job.reducer.choice.is_some();
        adopt_defaults(options, main_module.as_deref(), reducing.as_deref());

        // Each task of a map-only step writes a file into every partition's folder.
        let multiplies_files =
            options.job.reducers() == 0 && !options.output.partition_by.is_empty();
        let may_spread = !options.job.needs_one_map_task() && !multiplies_files;
        let is_incremental = options.incremental.folder.is_some();
        for (source, is_allowed) in step.sources.iter_mut().zip(spreads) {
            if source.options.given("spread").is_none() {
                source.options.input.spread = is_allowed.unwrap_or(is_incremental) && may_spread;
            } else if !source.options.input.spread {
                options.job.may_hide_state = true;
            }
        }

        if options.job.reducers() == 0 {
            check_map_only(options)?;
            return Ok(Self {
                mappers,
                readers,
                spread_hints,
                combiner: RoleImpl::Plain,
                partitioner: RoleImpl::Plain,
                reducer: RoleImpl::Plain,
                modules: loader.into_used(),
            });
        }
        let job = &options.job;
        let own = |role| main_module.as_ref().and_then(|module| module.implied(role));
        let reducer = loader
            .chosen(Role::Reducer, &job.reducer, options)?
            .or_else(|| own(Role::Reducer))
            .unwrap_or(RoleImpl::Plain);
        let combiner = (loader.chosen(Role::Combiner, &job.combiner, options)?)
            .or_else(|| own(Role::Combiner).filter(|_| !has_other_reducer))
            .unwrap_or(if let RoleImpl::Fold(fold) = reducer {
                RoleImpl::Fold(fold)
            } else {
                RoleImpl::Plain
            });
        let partitioner = match loader.chosen(Role::Partitioner, &job.partitioner, options)? {
            Some(RoleImpl::Guest(_)) if options.order.total_order => {
                let error = Error::usage("--total-order and --partitioner cannot be used together");
                return Err(locate(Role::Partitioner, options, error));
            }
            Some(chosen) => chosen,
            None if options.order.total_order || options.given("partition-by").is_some() => {
                RoleImpl::Plain
            }
            None => own(Role::Partitioner).unwrap_or(RoleImpl::Plain),
        };
        reducer.check_pin(Role::Reducer, &job.reducer)?;
        combiner.check_pin(Role::Combiner, &job.combiner)?;
        partitioner.check_pin(Role::Partitioner, &job.partitioner)?;
        Ok(Self {
            mappers,
            readers,
            spread_hints,
            combiner,
            partitioner,
            reducer,
            modules: loader.into_used(),
        })
    }

    pub(crate) fn hashes(&self) -> Vec<String> {
        self.modules
            .values()
            .map(|module| module.guest.sha256.clone())
            .collect()
    }

    pub(crate) fn guests(&self) -> impl Iterator<Item = (Role, &Guest)> {
        let others = [
            (Role::Combiner, &self.combiner),
            (Role::Partitioner, &self.partitioner),
            (Role::Reducer, &self.reducer),
        ];
        let all = self
            .mappers
            .iter()
            .map(|mapper| (Role::Mapper, mapper))
            .chain(others);
        let readers = self
            .readers
            .iter()
            .flatten()
            .map(|reader| (Role::Reader, &*reader.guest));
        readers.chain(all.filter_map(|(role, choice)| Some((role, &*choice.guest_role()?.guest))))
    }
}

impl RoleImpl {
    pub(crate) fn guest_role(&self) -> Option<&GuestRole> {
        if let Self::Guest(guest_role) = self {
            Some(guest_role)
        } else {
            None
        }
    }

    fn check_pin(&self, role: Role, wanted: &RoleOptions) -> Result<()> {
        match (self.guest_role(), &wanted.sha256) {
            (Some(GuestRole { guest, .. }), _) => {
                check_pin(role, wanted, &guest.path, &guest.sha256)
            }
            (None, Some(_)) => Err(Error::usage(format!(
                "--{role}-sha256 is given, but the {role} is not a .wasm"
            ))),
            (None, None) => Ok(()),
        }
    }
}

/// Returns `None` if the mapper does not say. A Streaming program counts on Hadoop's splits.
fn allows_spread(mapper: &Module) -> Option<bool> {
    let is_in_doubt = mapper.guest.is_command() || mapper.defaults.spread_doubt.is_some();
    match mapper.defaults.flags.get("spread") {
        Some(value) => Some(flag::switch(value) == Ok(true)),
        None => is_in_doubt.then_some(false),
    }
}

/// Applies the drivers' defaults. The mapper's driver describes its own reducer, so some of its
/// defaults lapse when another reducer is given.
fn adopt_defaults(options: &mut Options, mapping: Option<&Module>, reducing: Option<&Module>) {
    let has_other_reducer = options.job.reducer.choice.is_some();
    let is_made_map_only = options.job.reducers == Some(0);
    let from_mapper = mapping.iter().flat_map(|module| {
        let is_map_only = module
            .defaults
            .flags
            .get("reducers")
            .is_some_and(|count| count == "0");
        module
            .defaults
            .flags
            .iter()
            .filter(move |(name, _)| match name.as_str() {
                "reducer" | "combiner" => !has_other_reducer,
                "reducers" => !(has_other_reducer && is_map_only),
                "output-schema" | "output-rows" => {
                    !has_other_reducer && (is_map_only || !is_made_map_only)
                }
                name => name == "partitioner" || is_order(name) || is_for_loops(name),
            })
    });
    let from_reducer = reducing.iter().flat_map(|module| &module.defaults.flags);
    let from_reducer = from_reducer.filter(|(name, value)| {
        (*name == "reducers" && *value != "0")
            || matches!(name.as_str(), "output-schema" | "output-rows")
            || is_order(name)
            || is_for_loops(name)
    });
    for (name, value) in from_mapper.chain(from_reducer) {
        let is_overruled = match name.as_str() {
            "partition-by" => options.given("total-order").is_some() && options.order.total_order,
            "total-order" => options
                .given("partition-by")
                .or(options.given("partitioner"))
                .is_some(),
            "rounds" => options.given("repeat-while").is_some(),
            "repeat-while" => options.given("rounds").is_some(),
            "max-rounds" => options.given("rounds").is_some(),
            _ => false,
        };
        if options.given(name).is_none() && !is_overruled {
            // The value was checked when the driver gave it.
            options.apply(name, value);
        }
    }
}

fn check_map_only(options: &Options) -> Result<()> {
    // The flag `--reducers 0` overrides a job file's reducer, which no other flag could unset.
    let is_flag = options
        .given("reducers")
        .is_some_and(|setting| setting.place.is_none());
    let mut given = options
        .settings
        .iter()
        .filter(|setting| !["false", "none"].contains(&&*setting.value))
        .filter(|setting| !is_flag || setting.place.is_none());
    match given.find(|setting| setting.rules().needs_reducers) {
        Some(setting) => Err(setting
            .refuse("has no effect in a map-only job")
            .with_help("give --reducers 1 or more")),
        None => Ok(()),
    }
}
