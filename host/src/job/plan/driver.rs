//! What a module's driver asks for. It is untrusted, so it may name no path and no limit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::flags;
use super::options::is_built_in;
use super::settings::Options;
use crate::job::worker;
use crate::sandbox::{Guest, InstanceSpec, Role};
use crate::support::error::{Error, Result};
use crate::support::escape;
use crate::support::flag::{self, PathKind, SetBy};

const MAX_REDUCERS: u64 = 1000;
/// Each costs the host time and bytes for every record, even where the key has no such field.
const MAX_ORDER_FIELDS: usize = 16;
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Defaults {
    /// The interfaces that the job really has.
    pub roles: Vec<Role>,
    /// Its reader can start in the middle of a file.
    pub is_splittable: bool,
    /// Names of flags, with values that they accept.
    pub flags: BTreeMap<String, String>,
}

fn describe(guest: &Guest) -> String {
    format!("the driver of {}", guest.path.display())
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
        is_splittable: false,
        flags: BTreeMap::new(),
    };
    if !guest.exports(Role::Driver) {
        return Ok(defaults);
    }
    let asked = match guest.sandbox().limits().uses_workers {
        true => worker::ask_driver(guest, spec)?,
        false => settings(guest, spec)?,
    };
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
    fn add(&mut self, name: &str, value: &str) -> flag::Parsed {
        match name {
            _ if value.len() > MAX_VALUE_BYTES => return Err("the value is too long".into()),
            "splittable" => return flag::set(&mut self.is_splittable, flag::switch(value)),
            "roles" => {
                let names = Role::ALL.map(|role| (role.name(), role));
                let named = value.split(',').filter(|name| !name.is_empty());
                let roles = named
                    .map(|name| flag::one_of(name.trim(), &names))
                    .collect::<flag::Parsed<Vec<_>>>()?;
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

/// A driver may set only the flags declared for it, and to less than a user may.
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
    Ok(())
}
