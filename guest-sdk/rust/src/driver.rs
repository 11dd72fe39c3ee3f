//! Defaults that a job works out for itself.

use std::fmt::Display;

use crate::Result;

pub(crate) type Settings = Vec<(String, String)>;

/// Chooses a job's defaults from its configuration. For fixed ones, [`export!`](crate::export)
/// is enough.
pub trait Driver {
    /// Runs once, before the job starts. An error stops it there.
    fn defaults(defaults: &mut Defaults) -> Result<()>;
}

/// The job's configuration, and the defaults chosen so far.
pub struct Defaults {
    config: Settings,
    flags: Settings,
}

impl Defaults {
    pub(crate) fn of<D: Driver>(config: Settings) -> Result<Settings> {
        let mut defaults = Self {
            config,
            flags: Vec::new(),
        };
        D::defaults(&mut defaults)?;
        Ok(defaults.flags)
    }

    /// What `-D name=value` gave.
    pub fn config(&self, name: &str) -> Option<&str> {
        let mut config = self.config.iter();
        config.find_map(|(key, value)| (key == name).then_some(value.as_str()))
    }

    /// Sets the default of a flag, as `set("group-by", "1")`. The flags are those that
    /// [`export!`](crate::export) can set.
    pub fn set(&mut self, flag: &str, value: impl Display) {
        self.flags.retain(|(name, _)| name != flag);
        self.add(flag, value);
    }

    /// Adds one more value to `input` or `file`, as `add("file", "step://Totals")`.
    pub fn add(&mut self, flag: &str, value: impl Display) {
        self.flags.push((flag.into(), value.to_string()));
    }
}
