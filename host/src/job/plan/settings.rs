//! Names and values as users give them, and the options that they add up to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::options::{HOST_FLAGS, JOB_FLAGS, JobOptions, PIN_FLAGS};
use crate::error::{Error, Result};
use crate::flag::{Flag, Parsed};
use crate::input::{self, InputOptions};
use crate::output::{self, OutputOptions};
use crate::sandbox::{self, Limits};
use crate::shuffle::{self, Order};
use crate::spark::{self, SparkOptions};

/// Names that mean something to Hadoop. Ignoring one would silently change a ported job.
const HADOOP_PREFIXES: [&str; 3] = ["mapreduce.", "mapred.", "stream."];
const JOB_PROPERTIES: &[(&str, &str)] = &[
    ("mapreduce.job.reduces", "reducers"),
    ("mapred.reduce.tasks", "reducers"),
];
/// Streaming's properties, which the tasks read from the configuration.
pub(crate) const MAP_KEY_FIELDS: &str = "stream.num.map.output.key.fields";
pub(crate) const REDUCE_KEY_FIELDS: &str = "stream.num.reduce.output.key.fields";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub name: String,
    pub value: String,
    /// Its place in a job file, such as "job.toml, line 3".
    pub(super) place: Option<String>,
    /// The Hadoop property that stands for it.
    property: Option<String>,
}

impl Setting {
    pub(crate) fn new(name: &str, value: String) -> Self {
        Self {
            name: name.into(),
            value,
            place: None,
            property: None,
        }
    }

    /// As the user wrote its name.
    pub(super) fn label(&self) -> String {
        match (&self.property, &self.place, self.name.as_str()) {
            (Some(property), ..) => property.clone(),
            (_, Some(_), name) => name.into(),
            (_, None, "define") => "-D".into(),
            (_, None, name) => format!("--{name}"),
        }
    }

    /// Puts the setting's place in a job file before `error`.
    pub(super) fn locate(&self, error: Error) -> Error {
        self.place.iter().fold(error, Error::within)
    }

    pub(super) fn refuse(&self, why: &str) -> Error {
        self.locate(Error::usage(format!("{} {why}", self.label())))
    }

    fn invalid(&self, why: &str) -> Error {
        self.locate(Error::usage(format!(
            "invalid value '{}' for {}: {why}",
            self.value,
            self.label()
        )))
    }

    /// The flag that this `-D` acts as, if any.
    fn as_flag(&self) -> Result<Option<Self>> {
        let Some((name, value)) = self.value.split_once('=').filter(|_| self.name == "define")
        else {
            return Ok(None);
        };
        let acting = |flag: &str| Self {
            property: Some(name.into()),
            place: self.place.clone(),
            ..Self::new(flag, value.into())
        };
        let known = [
            JOB_PROPERTIES,
            input::HADOOP_PROPERTIES,
            output::HADOOP_PROPERTIES,
        ]
        .concat();
        if let Some((_, flag)) = known.iter().find(|(property, _)| *property == name) {
            return Ok(Some(acting(flag)));
        }
        if [MAP_KEY_FIELDS, REDUCE_KEY_FIELDS].contains(&name) {
            crate::flag::count(value, 1..=256).map_err(|why| acting("").invalid(&why))?;
        } else if HADOOP_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            let help = "leave it out; docs/hadoop.md lists each property's counterpart";
            return Err(acting("")
                .refuse("is a Hadoop property that mrhost does not have")
                .with_help(help));
        }
        Ok(None)
    }
}

/// `settings`, after the flags that its Hadoop properties act as.
pub(super) fn with_properties(settings: &[Setting]) -> Result<Vec<Setting>> {
    let acting = settings
        .iter()
        .filter_map(|setting| setting.as_flag().transpose());
    acting.chain(settings.iter().cloned().map(Ok)).collect()
}

/// `over` replaces whatever `base` says under the same name, but adds to the configuration.
pub(super) fn overlay(mut base: Vec<Setting>, over: &[Setting]) -> Vec<Setting> {
    let replaced: BTreeSet<_> = over.iter().map(|setting| setting.name.as_str()).collect();
    base.retain(|setting| setting.name == "define" || !replaced.contains(setting.name.as_str()));
    base.extend_from_slice(over);
    base
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub job: JobOptions,
    pub input: InputOptions,
    pub order: Order,
    pub output: OutputOptions,
    pub limits: Limits,
    pub spark: SparkOptions,
    /// What the user gave, which a driver cannot override.
    pub settings: Vec<Setting>,
}

impl Options {
    pub(crate) fn from_settings(settings: &[Setting]) -> Result<Self> {
        let mut options = Self {
            settings: settings.to_vec(),
            ..Self::default()
        };
        for setting in settings {
            let applied = options
                .apply(&setting.name, &setting.value)
                .ok_or_else(|| unknown(setting))?;
            applied.map_err(|why| setting.invalid(&why))?;
        }
        Ok(options)
    }

    pub(super) fn given(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.name == name)
    }

    /// Puts before `error` the place of the last setting that `is_at_fault`, if a job file has it.
    pub(crate) fn locate(&self, is_at_fault: impl Fn(&Setting) -> bool, error: Error) -> Error {
        let found = self.settings.iter().rfind(|setting| is_at_fault(setting));
        found.iter().fold(error, |error, found| found.locate(error))
    }

    /// Finds the output flags that cannot work together.
    pub(crate) fn check_output(&self) -> Result<()> {
        let checked = self.output.check();
        checked.map_err(|error| self.locate_named(output::FLAGS, error))
    }

    /// Locates an `error` about several of `flags` at one that its message names.
    pub(super) fn locate_named<T>(&self, flags: &[Flag<T>], error: Error) -> Error {
        let message = error.message().to_owned();
        let is_named = |setting: &Setting| {
            let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
            setting.place.is_some()
                && has_flag(flags, &setting.name)
                && words.any(|word| word.strip_prefix("--") == Some(&setting.name))
        };
        self.locate(is_named, error)
    }

    /// None if no flag has that name.
    pub(super) fn apply(&mut self, name: &str, value: &str) -> Option<Parsed> {
        fn to<T>(options: &mut T, flags: &[Flag<T>], name: &str, value: &str) -> Option<Parsed> {
            flags
                .iter()
                .find(|flag| flag.name == name)
                .map(|flag| (flag.apply)(options, value))
        }
        ([JOB_FLAGS, HOST_FLAGS, PIN_FLAGS]
            .iter()
            .find_map(|flags| to(&mut self.job, flags, name, value)))
        .or_else(|| to(&mut self.input, input::FLAGS, name, value))
        .or_else(|| to(&mut self.order, shuffle::FLAGS, name, value))
        .or_else(|| to(&mut self.output, output::FLAGS, name, value))
        .or_else(|| to(&mut self.limits, sandbox::FLAGS, name, value))
        .or_else(|| to(&mut self.spark, spark::FLAGS, name, value))
    }
}

fn unknown(setting: &Setting) -> Error {
    let hyphenated = setting.name.replace('_', "-").to_ascii_lowercase();
    let help = match flags()
        .iter()
        .find(|flag| [flag.name, &format!("{}s", flag.name)].contains(&&*hyphenated))
    {
        Some(flag) => format!("did you mean {}?", flag.name),
        None => {
            "mrhost run --help lists the names; a guest's own settings go under [config]".into()
        }
    };
    setting.refuse("is not a setting").with_help(help)
}

pub(super) fn has_flag<T>(flags: &[Flag<T>], name: &str) -> bool {
    flags.iter().any(|flag| flag.name == name)
}

/// A flag of `mrhost run`, as `--help` shows it.
pub struct FlagHelp {
    pub section: &'static str,
    pub name: &'static str,
    /// Empty for a switch.
    pub value: &'static str,
    pub help: &'static str,
}

pub fn flags() -> Vec<FlagHelp> {
    fn help<T>(section: &'static str, flags: &[Flag<T>]) -> impl Iterator<Item = FlagHelp> {
        flags.iter().map(
            move |&Flag {
                      name, value, help, ..
                  }| FlagHelp {
                section,
                name,
                value,
                help,
            },
        )
    }
    (help("Job", JOB_FLAGS).chain(help("Input", input::FLAGS)))
        .chain(help("Order", shuffle::FLAGS))
        .chain(help("Output", output::FLAGS))
        .chain(help("Host", HOST_FLAGS))
        .chain(help("Cluster", spark::FLAGS))
        .chain(help("Sandbox", sandbox::FLAGS))
        .chain(help("Sandbox", PIN_FLAGS))
        .collect()
}
