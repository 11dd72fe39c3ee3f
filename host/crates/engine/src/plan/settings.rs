//! Names and values as users give them, and the options that they add up to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mrhost_core::cost::CostLimits;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{Parsed, PathKind, Rules, Scope, SetBy};
use mrhost_core::login;
use mrhost_io::input::InputOptions;
use mrhost_io::output::OutputOptions;
use mrhost_io::source::is_database;
use mrhost_sandbox::Limits;
use mrhost_shuffle::SortOrder;
use mrhost_store::StoreOptions;
use serde::{Deserialize, Serialize};

use super::address::{STEP_SCHEME, split_module};
use super::flags::{self, flags};
use super::options::{JobOptions, is_built_in};
use super::properties;
use super::rounds::LoopOptions;
use crate::incremental::IncrementalOptions;
use crate::runner::RunnerKind;
use crate::runner::spark::SparkOptions;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    pub name: String,
    pub value: String,
    /// This says where a job file has the setting, such as "job.toml, line 3".
    pub(crate) place: Option<String>,
    /// The user gave the setting as this Hadoop property.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) property: Option<String>,
}

impl Setting {
    pub fn new(name: &str, value: String) -> Self {
        Self {
            name: name.into(),
            value,
            place: None,
            property: None,
        }
    }

    /// Returns how many bytes of text a copy of the setting takes.
    pub fn bytes(&self) -> usize {
        let texts = [&self.name, &self.value]
            .into_iter()
            .chain(&self.place)
            .chain(&self.property);
        texts.map(String::len).sum()
    }

    pub fn is_property(&self) -> bool {
        self.property.is_some()
    }

    /// Refuses an unknown name, or a value that the flag does not take.
    pub fn check(&self) -> Result<()> {
        Options::default().apply_setting(self)
    }

    /// An unknown name gets the strictest rules, and is refused when it is applied.
    pub fn rules(&self) -> Rules {
        let unknown = Rules::new(Scope::EveryStep, SetBy::Operator);
        flags::find(&self.name).map_or(unknown, |flag| flag.rules)
    }

    /// Returns what the job does with the path or address in the value, and that path.
    pub fn path(&self) -> Option<(PathKind, &str)> {
        let (kind, value) = (self.rules().path?, self.value.as_str());
        let path = match kind {
            PathKind::Module if is_built_in(value) => return None,
            PathKind::Module => split_module(value).0,
            PathKind::Input | PathKind::Output if value == "-" => return None,
            PathKind::Database => value.strip_prefix("sqlite://")?,
            _ => value,
        };
        (!path.is_empty()).then_some((kind, path))
    }

    /// Replaces [`Self::path`] with `path`, and keeps the rest of the value, such as a job's name.
    pub fn set_path(&mut self, path: &str) {
        if let Some((kind, old)) = self.path() {
            let start = if kind == PathKind::Database {
                self.value.len() - old.len()
            } else {
                0
            };
            self.value.replace_range(start..start + old.len(), path);
        }
    }

    /// Returns the SQLite database that the setting names as an input.
    pub(crate) fn queried_file(&self) -> Option<&str> {
        let path = self.value.strip_prefix("sqlite://");
        path.filter(|path| self.name == "input" && !path.is_empty())
    }

    /// Whether the setting gives a step's output as a side file.
    pub(super) fn is_step_file(&self) -> bool {
        self.name == "file" && self.value.starts_with(STEP_SCHEME)
    }

    /// Returns the files or the folder that the setting tells the job to read.
    pub fn read_paths(&self) -> Vec<PathBuf> {
        match self.path() {
            Some((PathKind::Input, url)) if is_database(url) => {
                Vec::from_iter(self.queried_file().map(PathBuf::from))
            }
            Some((PathKind::Input | PathKind::Read, path)) => vec![path.into()],
            Some((PathKind::Module, path)) => [
                vec![path.into()],
                mrhost_python::files_beside(path.as_ref()),
            ]
            .concat(),
            // The shell may have opened a file as standard input.
            None if self.rules().path == Some(PathKind::Input) => vec!["/dev/stdin".into()],
            _ => Vec::new(),
        }
    }

    /// Returns the setting's name as the user wrote it.
    pub fn label(&self) -> String {
        match (&self.property, &self.place, self.name.as_str()) {
            (Some(property), ..) => property.clone(),
            (_, Some(_), name) => name.into(),
            (_, None, "define") => "-D".into(),
            (_, None, name) => format!("--{name}"),
        }
    }

    /// Puts the setting's place in a job file before `error`.
    pub fn locate(&self, error: Error) -> Error {
        self.place.iter().fold(error, Error::within)
    }

    pub fn refuse(&self, why: &str) -> Error {
        self.locate(Error::usage(format!("{} {why}", self.label())))
    }

    fn invalid(&self, why: &str) -> Error {
        // A URL may hold a password, before its host or among its parameters.
        let is_secret = mrhost_store::is_url(&self.value) && self.value.contains(['@', '?']);
        let shown = match self.value.split_once("://").filter(|_| is_secret) {
            Some((scheme, _)) => format!("{scheme}://…"),
            None => login::masked(&self.value),
        };
        self.locate(Error::usage(format!(
            "invalid value '{shown}' for {}: {why}",
            self.label()
        )))
    }

    /// Returns the flag that this `-D` acts as, if any.
    pub fn as_flag(&self) -> Result<Option<Self>> {
        let Some((name, value)) = self.value.split_once('=').filter(|_| self.name == "define")
        else {
            return Ok(None);
        };
        let acting = |flag: &str| Self {
            property: Some(name.into()),
            place: self.place.clone(),
            ..Self::new(flag, value.into())
        };
        let stands_for = |flag: &&flags::FlagInfo| flag.rules.properties.contains(&name);
        if let Some(flag) = flags().iter().find(stands_for) {
            return Ok(Some(acting(flag.name)));
        }
        if let Some(checked) = properties::check(name, value) {
            checked.map_err(|why| acting("").invalid(&why))?;
        } else if let Some(help) = properties::refusal(name) {
            return Err(acting("")
                .refuse("is a Hadoop property that mrhost does not have")
                .with_help(help));
        }
        Ok(None)
    }
}

/// Returns the flags that the Hadoop properties in `settings` act as, followed by `settings`.
pub(super) fn with_properties(settings: &[Setting]) -> Result<Vec<Setting>> {
    let acting = settings
        .iter()
        .filter_map(|setting| setting.as_flag().transpose());
    acting.chain(settings.iter().cloned().map(Ok)).collect()
}

/// `over` replaces whatever `base` says under the same name, but adds to the configuration and to
/// the filter. Side files from steps link the steps together, so they neither replace nor are replaced.
pub(super) fn overlay(mut base: Vec<Setting>, over: &[Setting]) -> Vec<Setting> {
    let replaced: BTreeSet<_> = (over.iter().filter(|setting| !setting.is_step_file()))
        .map(|setting| setting.name.as_str())
        .collect();
    base.retain(|setting| {
        ["define", "where"].contains(&&*setting.name)
            || setting.is_step_file()
            || !replaced.contains(setting.name.as_str())
    });
    base.extend_from_slice(over);
    base
}

/// Another process gets only what its tasks need, and never the settings as they were written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Options {
    pub job: JobOptions,
    #[serde(skip)]
    pub loops: LoopOptions,
    #[serde(skip)]
    pub incremental: IncrementalOptions,
    pub input: InputOptions,
    pub order: SortOrder,
    pub output: OutputOptions,
    pub limits: Limits,
    pub costs: CostLimits,
    pub stores: StoreOptions,
    #[serde(skip)]
    pub runner: RunnerKind,
    #[serde(skip)]
    pub spark: SparkOptions,
    /// The user gave these settings, so a driver cannot override them.
    #[serde(skip)]
    pub settings: Vec<Setting>,
}

impl Options {
    pub(crate) fn from_settings(settings: &[Setting]) -> Result<Self> {
        let mut options = Self {
            settings: settings.to_vec(),
            ..Self::default()
        };
        for setting in settings {
            options.apply_setting(setting)?;
        }
        options
            .costs
            .memory
            .into_iter()
            .for_each(|memory| options.job.fit(memory));
        options.order.separator = properties::key_separator(&options.job.config);
        options.input.reads_ahead = options.job.threads() > 1;
        Ok(options)
    }

    /// Applies the valid settings and ignores the rest, for a job whose settings have a mistake.
    pub(crate) fn from_valid_settings(settings: &[Setting]) -> Self {
        let mut options = Self {
            settings: settings.to_vec(),
            ..Self::default()
        };
        for setting in settings {
            options.apply(&setting.name, &setting.value);
        }
        options
    }

    pub(crate) fn given(&self, name: &str) -> Option<&Setting> {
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
        checked.map_err(|error| self.locate_flags(error))
    }

    /// Puts before `error` the place of a flag that it is [about](Error::about).
    pub(crate) fn locate_flags(&self, error: Error) -> Error {
        let is_at_fault =
            |setting: &Setting| setting.place.is_some() && error.is_about(&setting.name);
        self.locate(is_at_fault, error.clone())
    }

    fn apply_setting(&mut self, setting: &Setting) -> Result<()> {
        let applied = self.apply(&setting.name, &setting.value);
        let applied = applied.ok_or_else(|| unknown(setting))?;
        applied.map_err(|why| setting.invalid(&why))
    }

    /// Returns `None` if no flag has that name.
    pub(super) fn apply(&mut self, name: &str, value: &str) -> Option<Parsed> {
        flags::find(name).map(|flag| (flag.apply)(self, value))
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
