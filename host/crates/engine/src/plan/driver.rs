//! What a module's driver asks for. It is untrusted, so it may name no path and no limit.

use std::collections::BTreeMap;

use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::flag::{self, PathKind, SetBy};
use mrhost_sandbox::{Guest, InstanceSpec, Role};
use serde::{Deserialize, Serialize};

use super::address::{STEP_SCHEME, is_job_name};
use super::flags;
use super::job_file::{EXPECTED_NAME, is_name};
use super::options::is_built_in;
use super::settings::Options;
use super::steps::MAX_STEPS;
use crate::worker;

const MAX_REDUCERS: u64 = 1000;
/// Each field costs the host time and bytes for every record, even if the key lacks that field.
const MAX_ORDER_FIELDS: usize = 16;
const MAX_ROUNDS: u64 = 1000;
/// A driver may name this many inputs, and this many side files.
const MAX_ADDRESSES: usize = 16;
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Defaults {
    /// These are the exported interfaces that the job really implements.
    pub roles: Vec<Role>,
    /// The module's reader can start in the middle of a file.
    pub is_splittable: bool,
    /// The guest asks `context` for its task's index and count.
    pub asks_for_task: bool,
    /// This says why the job does not ask to be spread, such as a line that may keep state. It is
    /// safe to print.
    pub spread_doubt: Option<String>,
    /// `jobs` names all the module's jobs, and `steps` names those that it runs in turn.
    pub jobs: Vec<String>,
    pub steps: Vec<String>,
    /// Both lists hold only `step://` addresses.
    pub inputs: Vec<String>,
    pub side_files: Vec<String>,
    /// This maps the names of flags to values that those flags accept.
    pub flags: BTreeMap<String, String>,
    /// The mapper works on a batch as a whole, so it wants large ones and cannot blame a record.
    pub maps_batches: bool,
    /// These roles get each group all at once.
    pub whole_groups: Vec<Role>,
    /// These roles keep no state, so one instance can do the work of several, or several of one.
    pub stateless: Vec<Role>,
    /// This lists the functions of a Python job that are to be compiled.
    pub listing: String,
    /// The job takes inputs of these names. If it has a reducer, that joins them.
    pub sides: Vec<String>,
    /// This holds what the driver set for just one of those inputs, as `NAME.SETTING`.
    by_side: BTreeMap<String, Defaults>,
}

fn describe(guest: &Guest) -> String {
    format!("the driver of {}", guest.address().display())
}

/// Runs the driver in this process.
pub(crate) fn settings(guest: &Guest, spec: &InstanceSpec) -> Result<Vec<(String, String)>> {
    let asked = guest.defaults(spec);
    asked.map_err(|fault| fault.into_error(|| format!("{} failed", describe(guest))))
}

pub(super) fn defaults(guest: &Guest, spec: &InstanceSpec) -> Result<Defaults> {
    let roles = Role::ALL
        .into_iter()
        .filter(|role| guest.exports(*role))
        .collect();
    let mut defaults = Defaults {
        roles,
        ..Defaults::default()
    };
    if !guest.exports(Role::Driver) {
        return Ok(defaults);
    }
    let mut asked = match guest.sandbox().limits().uses_workers {
        true => worker::ask_driver(guest, spec)?,
        false => settings(guest, spec)?,
    };
    // The settings for one input are checked against the inputs' names.
    asked.sort_by_key(|(name, _)| name != "inputs");
    for (name, value) in asked {
        defaults.add(&name, &value).map_err(|why| {
            let [name, value, why] =
                [name, value, why].map(|text| escape::excerpt(text.as_bytes(), 200));
            Error::guest(format!("{} asked for {name} = '{value}'", describe(guest)))
                .with_detail("cause", why)
        })?;
    }
    Ok(defaults)
}

impl Defaults {
    /// Returns these defaults, overlaid with those for the input of this name.
    pub(crate) fn for_input(&self, name: Option<&str>) -> Self {
        let mut defaults = self.clone();
        if let Some(own) = name.and_then(|name| self.by_side.get(name)) {
            defaults.flags.extend(own.flags.clone());
            defaults.maps_batches |= own.maps_batches;
            defaults.inputs.clone_from(&own.inputs);
        }
        defaults
    }

    fn add_for_input(&mut self, input: &str, name: &str, value: &str) -> flag::Parsed {
        let is_per_input = flags::find(name).is_some_and(|flag| flag.rules.is_per_input);
        if !self.sides.iter().any(|side| side == input) {
            return Err(format!("{input} is not among the inputs that it named"));
        } else if name == "spread" || !(is_per_input || ["row-type", "map-batches"].contains(&name))
        {
            return Err(format!("{name} is not a setting for one input"));
        }
        (self.by_side.entry(input.into()).or_default()).add(name, value)
    }

    fn add(&mut self, name: &str, value: &str) -> flag::Parsed {
        if let Some((input, name)) = name.split_once('.') {
            return self.add_for_input(input, name, value);
        }
        match name {
            _ if value.len() > MAX_VALUE_BYTES => return Err("the value is too long".into()),
            "splittable" => return flag::set(&mut self.is_splittable, flag::switch(value)),
            "task-on-request" => return flag::set(&mut self.asks_for_task, flag::switch(value)),
            "spread-doubt" => {
                self.spread_doubt = Some(escape::excerpt(value.as_bytes(), 300));
                return Ok(());
            }
            "python-listing" => return flag::set(&mut self.listing, Ok(value)),
            "jobs" => return flag::set(&mut self.jobs, job_names(value, usize::MAX)),
            "steps" => return flag::set(&mut self.steps, job_names(value, MAX_STEPS)),
            "map-batches" => return flag::set(&mut self.maps_batches, flag::switch(value)),
            "whole-groups" => return flag::set(&mut self.whole_groups, role_names(value)),
            "stateless" => return flag::set(&mut self.stateless, role_names(value)),
            "inputs" => return flag::set(&mut self.sides, input_names(value)),
            "input" => return add_address(&mut self.inputs, value),
            "file" => return add_address(&mut self.side_files, value),
            super::input_defaults::ROW_TYPE => {
                self.flags.insert(name.into(), value.into());
                return Ok(());
            }
            "roles" => {
                let roles = role_names(value)?;
                self.roles.retain(|role| roles.contains(role));
                return Ok(());
            }
            _ => check_allowed(name, value)?,
        }
        Options::default().apply(name, value).transpose()?;
        match self.flags.insert(name.into(), value.into()) {
            Some(_) => Err("it gave that name twice".into()),
            None => Ok(()),
        }
    }
}

fn role_names(list: &str) -> flag::Parsed<Vec<Role>> {
    let names = Role::ALL.map(|role| (role.name(), role));
    let named = list.split(',').filter(|name| !name.is_empty());
    named
        .map(|name| flag::one_of(name.trim(), &names))
        .collect()
}

fn job_names(list: &str, most: usize) -> flag::Parsed<Vec<String>> {
    let names = Vec::from_iter(
        list.split(',')
            .filter(|name| !name.is_empty())
            .map(String::from),
    );
    match names.iter().all(|name| is_job_name(name)) {
        false => Err("a job's name has letters, digits and _".into()),
        true if names.len() > most => Err(format!("a job may have {most} steps")),
        true => Ok(names),
    }
}

fn input_names(list: &str) -> flag::Parsed<Vec<String>> {
    let mut names = Vec::new();
    for name in list.split(',').map(String::from) {
        if !is_name(&name) {
            return Err(EXPECTED_NAME.into());
        } else if names.contains(&name) {
            return Err(format!("it names {name} twice"));
        } else if names.len() == MAX_ADDRESSES {
            return Err(format!("a job may have {MAX_ADDRESSES} inputs"));
        }
        names.push(name);
    }
    Ok(names)
}

fn add_address(addresses: &mut Vec<String>, value: &str) -> flag::Parsed {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_./".contains(character);
    let rest = value.strip_prefix(STEP_SCHEME);
    if !rest.is_some_and(|rest| rest.len() <= 200 && rest.chars().all(is_plain)) {
        return Err(format!(
            "a job may choose a step's output, as {STEP_SCHEME}STEP, and no path or limit"
        ));
    }
    addresses.push(value.into());
    match addresses.len() > MAX_ADDRESSES {
        true => Err(format!("a job may name {MAX_ADDRESSES} of these")),
        false => Ok(()),
    }
}

/// A driver may set only the flags declared for it, and within tighter limits than a user.
fn check_allowed(name: &str, value: &str) -> flag::Parsed {
    let rules = flags::find(name).map(|flag| flag.rules);
    let Some(rules) = rules.filter(|rules| rules.set_by == SetBy::Driver) else {
        return Err(
            "a job may choose its roles, reducers, order and schemas, and no path or limit".into(),
        );
    };
    if rules.path == Some(PathKind::Module) && !is_built_in(value) {
        return Err("a job may choose among the host's own, but never a module".into());
    }
    if flags::is_order(name) && value.split(',').count() > MAX_ORDER_FIELDS {
        return Err(format!(
            "a job may name {MAX_ORDER_FIELDS} fields; --{name} takes more"
        ));
    }
    if name == "reducers" {
        flag::count(value, 0..=MAX_REDUCERS)?;
    }
    if ["rounds", "max-rounds"].contains(&name) {
        flag::count(value, 1..=MAX_ROUNDS)?;
    }
    if name == "repeat-while" && (value.len() > 300 || value.contains(char::is_control)) {
        return Err("no counter has such a name".into());
    }
    Ok(())
}
