//! Decides who maps, combines, partitions and reduces: flags first, then drivers, then exports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::driver::{self, Defaults};
use super::options::{Choice, RoleOptions};
use super::settings::{Options, has_flag};
use super::steps::Step;
use crate::error::{Error, Result};
use crate::sandbox::{Assignment, Guest, Role, Sandbox};
use crate::shuffle::{self, Fold};

#[derive(Clone)]
pub(crate) enum Actor {
    /// The identity, no combiner, or the hash partitioner.
    Plain,
    Fold(Fold),
    Guest(Player),
}

#[derive(Clone)]
pub(crate) struct Player {
    pub guest: Arc<Guest>,
    /// The interface to call, if the guest is a component.
    pub export: Role,
}

pub(crate) struct Roles {
    /// One for each source.
    pub mappers: Vec<Actor>,
    pub combiner: Actor,
    pub partitioner: Actor,
    pub reducer: Actor,
    /// The hash of every module that was loaded, even if only for its driver.
    pub modules: BTreeMap<PathBuf, String>,
}

struct Module {
    guest: Arc<Guest>,
    defaults: Defaults,
}

impl Module {
    fn play(&self, role: Role) -> Option<Actor> {
        let can = self.defaults.roles.contains(&role)
            || (self.guest.is_command() && role != Role::Partitioner);
        can.then(|| {
            Actor::Guest(Player {
                guest: Arc::clone(&self.guest),
                export: role,
            })
        })
    }

    /// A part that the mapper's module takes without being asked to.
    fn volunteer(&self, role: Role) -> Option<Actor> {
        self.play(role).filter(|_| !self.guest.is_command())
    }

    fn cast(&self, role: Role) -> Result<Actor> {
        let stand_in = || match role {
            Role::Combiner => self.play(Role::Reducer),
            Role::Mapper if self.defaults.flags.contains_key("mapper") => Some(Actor::Plain),
            _ => None,
        };
        let named = if role == Role::Mapper {
            stand_in().or_else(|| self.play(role))
        } else {
            self.play(role).or_else(stand_in)
        };
        named.ok_or_else(|| {
            Error::usage(format!("{} has no {role}", self.guest.path.display()))
                .with_help("mrhost inspect shows what a module exports")
        })
    }
}

/// Loads each module once.
struct Loader<'a> {
    sandbox: &'a Arc<Sandbox>,
    assignment: &'a Assignment,
    loaded: BTreeMap<PathBuf, Rc<Module>>,
}

impl Loader<'_> {
    /// The module that `wanted` names, if it names one.
    fn load(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<Rc<Module>>> {
        let Some(Choice::Module(path)) = &wanted.choice else {
            return Ok(None);
        };
        if !self.loaded.contains_key(path) {
            let loaded = self
                .sandbox
                .load(path, |sha256| check_pin(role, wanted, path, sha256));
            let guest = loaded.map_err(|error| locate(role, options, error))?;
            let defaults = driver::defaults(&guest, self.assignment)?;
            self.loaded.insert(
                path.clone(),
                Rc::new(Module {
                    guest: Arc::new(guest),
                    defaults,
                }),
            );
        }
        Ok(self.loaded.get(path).cloned())
    }

    fn hashes(&self) -> BTreeMap<PathBuf, String> {
        self.loaded
            .iter()
            .map(|(path, module)| (path.clone(), module.guest.sha256.clone()))
            .collect()
    }

    /// Whoever the flags or a driver chose, if anyone.
    fn chosen(
        &mut self,
        role: Role,
        wanted: &RoleOptions,
        options: &Options,
    ) -> Result<Option<Actor>> {
        match (self.load(role, wanted, options)?, &wanted.choice) {
            (Some(module), _) => module
                .cast(role)
                .map(Some)
                .map_err(|error| locate(role, options, error)),
            (_, Some(Choice::Fold(fold))) => Ok(Some(Actor::Fold(*fold))),
            (_, choice) => Ok(choice.as_ref().map(|_| Actor::Plain)),
        }
    }
}

impl Roles {
    /// Also gives `step` the defaults of its drivers.
    pub(super) fn cast(
        step: &mut Step,
        sandbox: &Arc<Sandbox>,
        assignment: &Assignment,
    ) -> Result<Self> {
        let mut loader = Loader {
            sandbox,
            assignment,
            loaded: BTreeMap::new(),
        };
        let mut mappers = Vec::new();
        for source in &step.sources {
            let wanted = &source.options.job.mapper;
            let mapper = loader
                .chosen(Role::Mapper, wanted, &source.options)?
                .unwrap_or(Actor::Plain);
            match loader.load(Role::Mapper, wanted, &source.options)? {
                Some(module) => check_pin(
                    Role::Mapper,
                    wanted,
                    &module.guest.path,
                    &module.guest.sha256,
                )?,
                None => mapper.check_pin(Role::Mapper, wanted)?,
            }
            mappers.push(mapper);
        }
        // Among several mappers, none speaks for the job.
        let first = &step.sources[0].options;
        let is_shared = step
            .sources
            .iter()
            .all(|source| source.options.job.mapper.choice == first.job.mapper.choice);
        let lead = loader
            .load(Role::Mapper, &first.job.mapper, first)?
            .filter(|_| is_shared);
        let options = &mut step.options;
        let reducing = loader.load(Role::Reducer, &options.job.reducer, options)?;
        let has_other_reducer = options.job.reducer.choice.is_some();
        adopt_defaults(options, lead.as_deref(), reducing.as_deref());

        if options.job.reducers() == 0 {
            check_map_only(options)?;
            return Ok(Self {
                mappers,
                combiner: Actor::Plain,
                partitioner: Actor::Plain,
                reducer: Actor::Plain,
                modules: loader.hashes(),
            });
        }
        let job = &options.job;
        let own = |role| lead.as_ref().and_then(|module| module.volunteer(role));
        let reducer = loader
            .chosen(Role::Reducer, &job.reducer, options)?
            .or_else(|| own(Role::Reducer))
            .unwrap_or(Actor::Plain);
        let combiner = (loader.chosen(Role::Combiner, &job.combiner, options)?)
            .or_else(|| own(Role::Combiner).filter(|_| !has_other_reducer))
            .unwrap_or(if let Actor::Fold(fold) = reducer {
                Actor::Fold(fold)
            } else {
                Actor::Plain
            });
        let partitioner = match loader.chosen(Role::Partitioner, &job.partitioner, options)? {
            Some(Actor::Guest(_)) if options.order.total_order => {
                let error = Error::usage("--total-order and --partitioner cannot be used together");
                return Err(locate(Role::Partitioner, options, error));
            }
            Some(chosen) => chosen,
            None if options.order.total_order || options.given("partition-by").is_some() => {
                Actor::Plain
            }
            None => own(Role::Partitioner).unwrap_or(Actor::Plain),
        };
        reducer.check_pin(Role::Reducer, &job.reducer)?;
        combiner.check_pin(Role::Combiner, &job.combiner)?;
        partitioner.check_pin(Role::Partitioner, &job.partitioner)?;
        Ok(Self {
            mappers,
            combiner,
            partitioner,
            reducer,
            modules: loader.hashes(),
        })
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
        all.filter_map(|(role, actor)| Some((role, &*actor.player()?.guest)))
    }
}

impl Actor {
    pub(crate) fn player(&self) -> Option<&Player> {
        if let Self::Guest(player) = self {
            Some(player)
        } else {
            None
        }
    }

    fn check_pin(&self, role: Role, wanted: &RoleOptions) -> Result<()> {
        match (self.player(), &wanted.sha256) {
            (Some(Player { guest, .. }), _) => check_pin(role, wanted, &guest.path, &guest.sha256),
            (None, Some(_)) => Err(Error::usage(format!(
                "--{role}-sha256 is given, but the {role} is not a .wasm"
            ))),
            (None, None) => Ok(()),
        }
    }
}

fn locate(role: Role, options: &Options, error: Error) -> Error {
    options.locate(|setting| setting.name == role.name(), error)
}

fn check_pin(role: Role, wanted: &RoleOptions, path: &Path, sha256: &str) -> Result<()> {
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

/// The mapper's driver describes its own reducer, so most of it lapses when another is given.
fn adopt_defaults(options: &mut Options, mapping: Option<&Module>, reducing: Option<&Module>) {
    let has_other_reducer = options.job.reducer.choice.is_some();
    let is_made_map_only = options.job.reducers == Some(0);
    let is_order = |name: &str| has_flag(shuffle::FLAGS, name);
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
                "output-schema" => !has_other_reducer && (is_map_only || !is_made_map_only),
                name => name == "partitioner" || is_order(name),
            })
    });
    let from_reducer = reducing.iter().flat_map(|module| &module.defaults.flags);
    let from_reducer = from_reducer.filter(|(name, value)| {
        (*name == "reducers" && *value != "0") || *name == "output-schema" || is_order(name)
    });
    for (name, value) in from_mapper.chain(from_reducer) {
        let is_overruled = match name.as_str() {
            "partition-by" => options.given("total-order").is_some() && options.order.total_order,
            "total-order" => options
                .given("partition-by")
                .or(options.given("partitioner"))
                .is_some(),
            _ => false,
        };
        if options.given(name).is_none() && !is_overruled {
            // The value was tried when the driver gave it.
            options.apply(name, value);
        }
    }
}

fn check_map_only(options: &Options) -> Result<()> {
    let needs_reducers = |name: &str| {
        has_flag(shuffle::FLAGS, name)
            || ["reducer", "combiner", "partitioner"].contains(&name.trim_end_matches("-sha256"))
    };
    // `--reducers 0` shows a job file's map output, and no flag could unset the file's reducer.
    let is_flag = options
        .given("reducers")
        .is_some_and(|setting| setting.place.is_none());
    let mut given = options
        .settings
        .iter()
        .filter(|setting| !["false", "none"].contains(&&*setting.value))
        .filter(|setting| !is_flag || setting.place.is_none());
    match given.find(|setting| needs_reducers(&setting.name)) {
        Some(setting) => Err(setting
            .refuse("has no effect in a map-only job")
            .with_help("give --reducers 1 or more")),
        None => Ok(()),
    }
}
