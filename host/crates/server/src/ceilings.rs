//! The most that a tenant may give each limit, which is also what a job gets if it names none.

use std::collections::BTreeMap;

use mrhost_core::error::Result;
use mrhost_core::flag::{self, Parsed, show_size};
use mrhost_engine::{Setting, flags};

use super::config::text_of;

const SAFE: &[(&str, &str)] = &[
    ("timeout", "1h"),
    ("max-cpu", "4h"),
    ("max-disk", "20G"),
    ("max-files", "20000"),
    ("guest-memory", "512M"),
    ("task-timeout", "10m"),
    ("max-log", "1M"),
    ("max-counters", "120"),
    ("max-record-size", "64M"),
    ("max-expansion", "256"),
    ("max-named-outputs", "64"),
    ("max-output-partitions", "10000"),
    ("max-module-size", "128M"),
    ("compile-timeout", "5m"),
    ("compile-memory", "4G"),
];
/// These have no default ceiling. Their flags' defaults follow from the input and from
/// `--max-memory`, which the limits above bound.
const OPTIONAL: &[&str] = &["max-output", "memory"];

/// Each ceiling as text, by its flag's name.
#[derive(Clone, Default)]
pub(crate) struct Ceilings(pub BTreeMap<String, String>);

/// Parses a limit's value into bytes, nanoseconds or a count.
pub(crate) fn amount(name: &str, text: &str) -> u64 {
    let kind = flags()
        .iter()
        .find(|flag| flag.name == name)
        .map(|flag| flag.value);
    let amount = match kind {
        Some("TIME") => flag::duration(text).map(|duration| duration.as_nanos() as u64),
        _ => flag::size(text),
    };
    amount.unwrap_or(u64::MAX)
}

impl Ceilings {
    /// One job gets at most half of the machine, so that another tenant's can run beside it.
    pub(crate) fn safe(cores: u64, memory: u64) -> Self {
        let shares = [
            ("threads", (cores / 2).max(1).to_string()),
            (
                "max-memory",
                show_size((memory / 2).min(cores.max(2) << 31)),
            ),
        ];
        let all = SAFE
            .iter()
            .map(|(name, value)| (*name, value.to_string()))
            .chain(shares);
        Self(all.map(|(name, value)| (name.into(), value)).collect())
    }

    pub(crate) fn with(mut self, limits: &toml::Table) -> Parsed<Self> {
        for (name, value) in limits {
            if !self.0.contains_key(name) && !OPTIONAL.contains(&&**name) {
                let known = self
                    .0
                    .keys()
                    .map(String::as_str)
                    .chain(OPTIONAL.iter().copied());
                return Err(format!(
                    "{name} is no limit: expected {}",
                    Vec::from_iter(known).join(", ")
                ));
            }
            let checked = Setting::new(name, text_of(value)).check();
            checked.map_err(|error| error.message().replace("--", ""))?;
            self.0.insert(name.clone(), text_of(value));
        }
        Ok(self)
    }

    pub(crate) fn get(&self, name: &str) -> u64 {
        self.0
            .get(name)
            .map_or(u64::MAX, |value| amount(name, value))
    }

    pub(crate) fn check(&self, setting: &Setting) -> Result<()> {
        match self.0.get(&setting.name) {
            Some(most) if amount(&setting.name, &setting.value) > self.get(&setting.name) => {
                let why = format!("{} is over your ceiling of {most}", setting.value);
                let help = format!("give a lower --{}, or ask the operator", setting.name);
                Err(setting.refuse(&why).with_help(help))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn settings(&self) -> impl Iterator<Item = Setting> {
        self.0
            .iter()
            .map(|(name, value)| Setting::new(name, value.clone()))
    }
}
