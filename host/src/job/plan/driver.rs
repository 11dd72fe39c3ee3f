//! What a module's driver asks for. It is a stranger's word, so it names no path and no limit.

use std::collections::BTreeMap;

use super::options::is_built_in;
use super::settings::{Options, has_flag};
use crate::error::{Error, Result};
use crate::sandbox::{Assignment, Guest, Role};
use crate::{escape, flag, shuffle};

const MAX_REDUCERS: u64 = 1000;
/// Each costs the host time and bytes for every record, even where the key has no such field.
const MAX_ORDER_FIELDS: usize = 16;
const MAX_VALUE_BYTES: usize = 64 << 10;

pub(super) struct Defaults {
    /// The interfaces that the job really has.
    pub roles: Vec<Role>,
    /// Names of flags, with values that they accept.
    pub flags: BTreeMap<String, String>,
}

pub(super) fn defaults(guest: &Guest, assignment: &Assignment) -> Result<Defaults> {
    let roles = Role::ALL
        .into_iter()
        .filter(|role| guest.exports(*role))
        .collect();
    let mut defaults = Defaults {
        roles,
        flags: BTreeMap::new(),
    };
    if !guest.exports(Role::Driver) {
        return Ok(defaults);
    }
    let driver = || format!("the driver of {}", guest.path.display());
    let asked = guest
        .defaults(assignment)
        .map_err(|fault| fault.into_error(|| format!("{} failed", driver())))?;
    for (name, value) in asked {
        defaults.add(&name, &value).map_err(|why| {
            let [name, value, why] =
                [name, value, why].map(|text| escape::excerpt(text.as_bytes(), 200));
            Error::guest(format!("{} asked for {name} = '{value}'", driver()))
                .with_detail("cause", why)
        })?;
    }
    Ok(defaults)
}

impl Defaults {
    fn add(&mut self, name: &str, value: &str) -> flag::Parsed {
        match name {
            _ if value.len() > MAX_VALUE_BYTES => return Err("the value is too long".into()),
            "roles" => {
                let names = Role::ALL.map(|role| (role.name(), role));
                let named = value.split(',').filter(|name| !name.is_empty());
                let roles = named
                    .map(|name| flag::one_of(name.trim(), &names))
                    .collect::<flag::Parsed<Vec<_>>>()?;
                self.roles.retain(|role| roles.contains(role));
                return Ok(());
            }
            "mapper" | "combiner" | "partitioner" | "reducer" if !is_built_in(value) => {
                return Err("a job may choose among the host's own, but never a module".into());
            }
            "mapper" | "combiner" | "partitioner" | "reducer" | "output-schema" => {}
            "reducers" => drop(flag::count(value, 0..=MAX_REDUCERS)?),
            _ if has_flag(shuffle::FLAGS, name) => {
                if value.split(',').count() > MAX_ORDER_FIELDS {
                    return Err(format!(
                        "a job may name {MAX_ORDER_FIELDS} fields; --{name} takes more"
                    ));
                }
            }
            _ => return Err(
                "a job may choose its roles, reducers, order and output-schema, and nothing else"
                    .into(),
            ),
        }
        Options::default().apply(name, value).transpose()?;
        match self.flags.insert(name.into(), value.into()) {
            Some(_) => Err("it gave that name twice".into()),
            None => Ok(()),
        }
    }
}
