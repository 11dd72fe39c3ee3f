//! Matches a step's inputs to those that its module names, and makes a join of them.

use mrhost_core::error::{Error, Result};

use super::modules::Module;
use super::options::{Choice, RoleOptions};
use super::roles::{RoleImpl, Roles};
use super::steps::{Origin, Step, StepInput};

/// Gives the shuffle its sides if the step's reducer is that of a module which names its inputs.
pub(super) fn plan(step: &mut Step, roles: &mut Roles) -> Result<()> {
    let Roles { modules, .. } = roles;
    let naming = |module: &&Module| !module.defaults.sides.is_empty();
    for (place, source) in step.sources.iter().enumerate() {
        let RoleOptions { choice, .. } = &source.options.job.mapper;
        let module = match choice {
            Some(Choice::Module(address)) => modules.get(address).map(|module| &**module),
            _ => None,
        };
        let Some(module) = module.filter(naming) else {
            continue;
        };
        check_is_side(source, module)?;
        let defaults = module.defaults.for_input(source.name.as_deref());
        if defaults.flags.contains_key("mapper") {
            roles.mappers[place] = RoleImpl::Plain;
        }
        let is_unkeyed = source.reads_files() && source.options.input.format.keys_are_positions();
        if is_unkeyed
            && roles.readers[place].is_none()
            && roles.mappers[place].guest_role().is_none()
        {
            let name = source.name.as_deref().unwrap_or_default();
            return Err(Error::usage(format!(
                "{} has no mapper for the input {name}, whose records have no key to join by",
                module.guest.address().display()
            ))
            .with_help(format!("give the job one, which in Python is map_{name}")));
        }
    }
    let reducer = roles.reducer.guest_role();
    let module = reducer.and_then(|role| modules.get(&role.guest.address()));
    let Some(module) = module.map(|module| &**module).filter(naming) else {
        return Ok(());
    };
    (step.sources.iter()).try_for_each(|source| check_is_side(source, module))?;
    let sides = &module.defaults.sides;
    let is_given = |side: &String| (step.sources.iter()).any(|s| s.name.as_ref() == Some(side));
    if let Some(side) = sides.iter().find(|side| !is_given(side)) {
        return Err(missing_input(module, side));
    }
    if !matches!(roles.combiner, RoleImpl::Plain) {
        let path = module.guest.address();
        return Err(Error::usage(format!(
            "{} joins its inputs, so it can have no combiner",
            path.display()
        ))
        .with_help("combine that side in an earlier step, and name the step as an input"));
    }
    step.options.order.sides.clone_from(sides);
    Ok(())
}

fn check_is_side(source: &StepInput, module: &Module) -> Result<()> {
    let (sides, path) = (&module.defaults.sides, module.guest.address());
    let message = match &source.name {
        Some(name) if sides.contains(name) => return Ok(()),
        Some(name) => format!("{} has no input named {name}", path.display()),
        None => format!("{} takes its inputs by name", path.display()),
    };
    let flags = Vec::from_iter(sides.iter().map(|side| format!("--input {side}=PATH")));
    Err(Error::usage(message).with_help(format!("write {}", flags.join(" "))))
}

pub(super) fn missing_input(module: &Module, name: &str) -> Error {
    let path = module.guest.address();
    Error::usage(format!("{} needs the input {name}", path.display()))
        .with_help(format!("give it as --input {name}=PATH"))
}

impl Step {
    /// Returns which side of the step's join the source at this index is.
    pub(crate) fn side_of(&self, source: usize) -> Option<usize> {
        (self.options.order).side_of(self.sources[source].name.as_deref())
    }
}

impl StepInput {
    /// Returns the paths that the user gave for this source.
    pub(crate) fn paths(&self) -> Vec<&str> {
        match &self.origin {
            Origin::Files(paths) => paths.iter().map(|path| &*path.value).collect(),
            Origin::Step(_) => Vec::new(),
        }
    }
}
