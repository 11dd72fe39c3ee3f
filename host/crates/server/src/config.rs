//! The operator's file: the only source of host paths, ceilings and Spark's arguments.

use std::collections::BTreeMap;
use std::fs;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{self, Parsed};
use mrhost_core::machine;
use mrhost_engine::is_name;
use mrhost_engine::python::check_requirements;
use mrhost_engine::submission::DATASET;
use mrhost_store::Mount;
use serde::{Deserialize, Deserializer, de};

use super::ceilings::Ceilings;

/// A server without a configuration file has only this tenant.
pub(crate) const DEFAULT_TENANT: &str = "default";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub listen: String,
    pub(crate) state: PathBuf,
    pub(crate) tls: Option<Tls>,
    pub(crate) behind_tls_proxy: bool,
    pub(crate) allow_unjailed: bool,
    pub(crate) python: bool,
    /// Each set holds the requirements of one base.
    pub(crate) python_packages: Vec<Vec<String>>,
    pub(crate) cores: u64,
    #[serde(deserialize_with = "size")]
    pub(crate) memory: u64,
    #[serde(deserialize_with = "duration")]
    pub(crate) keep_results: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) keep_history: Duration,
    #[serde(deserialize_with = "duration")]
    pub(crate) drain_timeout: Duration,
    #[serde(deserialize_with = "datasets")]
    pub(crate) datasets: BTreeMap<String, Dataset>,
    limits: toml::Table,
    pub(crate) tenants: BTreeMap<String, Tenant>,
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dataset {
    pub path: PathBuf,
    #[serde(default)]
    pub writable: bool,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Tenant {
    pub datasets: Vec<String>,
    pub max_running: usize,
    pub max_queued: usize,
    #[serde(deserialize_with = "size")]
    pub max_stored: u64,
    #[serde(deserialize_with = "size")]
    pub max_upload: u64,
    /// The rate is in requests per second.
    pub max_rate: u32,
    pub max_connections: usize,
    pub runner: Option<Spark>,
    limits: toml::Table,
    #[serde(skip)]
    pub ceilings: Ceilings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spark {
    pub master: String,
    #[serde(default)]
    pub args: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8700".into(),
            state: "mrhost-server".into(),
            tls: None,
            behind_tls_proxy: false,
            allow_unjailed: false,
            python: true,
            python_packages: Vec::new(),
            cores: std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
            memory: (machine::allowed_memory() / 4 * 3) >> 20 << 20,
            keep_results: 7 * DAY,
            keep_history: 400 * DAY,
            drain_timeout: Duration::from_secs(60),
            datasets: BTreeMap::new(),
            limits: toml::Table::new(),
            tenants: BTreeMap::new(),
            file: None,
        }
    }
}

impl Default for Tenant {
    fn default() -> Self {
        Self {
            datasets: Vec::new(),
            max_running: 1,
            max_queued: 1000,
            max_stored: 20 << 30,
            max_upload: 1 << 30,
            max_rate: 500,
            max_connections: 500,
            runner: None,
            limits: toml::Table::new(),
            ceilings: Ceilings::default(),
        }
    }
}

impl Config {
    /// Without a file there is one tenant, who has the whole machine.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            let mut this = Self::default();
            this.limits
                .insert("threads".into(), (this.cores as i64).into());
            this.tenants
                .insert(DEFAULT_TENANT.into(), Tenant::default());
            return this.settled("".as_ref()).map_err(Error::usage);
        };
        let shown = file.display();
        let text = fs::read_to_string(file);
        let text = text.map_err(|error| Error::usage(format!("cannot read {shown}: {error}")))?;
        let mut this: Self = toml::from_str(&text).map_err(|error| {
            let before = text.bytes().take(error.span().unwrap_or_default().start);
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            Error::usage(format!("{shown}, line {line}: {}", error.message()))
        })?;
        this.file = Some(file.into());
        let settled = this.settled(file.parent().unwrap_or(file));
        settled.map_err(|why| Error::usage(format!("{shown}: {why}")))
    }

    fn settled(mut self, folder: &Path) -> Parsed<Self> {
        self.state = folder.join(&self.state);
        if let Some(Tls { certificate, key }) = &mut self.tls {
            (*certificate, *key) = (folder.join(&certificate), folder.join(&key));
        }
        for dataset in self.datasets.values_mut() {
            mrhost_store::check_scheme(&dataset.path.to_string_lossy())?;
            if !mrhost_store::is_url(&dataset.path) {
                dataset.path = folder.join(&dataset.path);
            }
        }
        if let Some(name) =
            (self.datasets.keys().chain(self.tenants.keys())).find(|name| !is_name(name))
        {
            return Err(format!(
                "the name '{name}' must be up to 32 letters, digits, - and _"
            ));
        }
        if self.cores == 0 {
            return Err("cores must be at least 1".into());
        }
        for set in &self.python_packages {
            let why = match check_requirements(set) {
                _ if !self.python => "has no use with python = false".into(),
                _ if set.is_empty() => "has an empty set".into(),
                Err(error) => format!("takes only names and versions: {}", error.message()),
                Ok(()) => continue,
            };
            return Err(format!("python-packages {why}"));
        }
        let shared = Ceilings::safe(self.cores, self.memory).with(&self.limits);
        let shared = shared.map_err(|why| format!("[limits] {why}"))?;
        for (name, tenant) in &mut self.tenants {
            let within = |why: String| format!("[tenants.{name}] {why}");
            tenant.ceilings = shared.clone().with(&tenant.limits).map_err(within)?;
            if let Some(it) =
                (tenant.datasets.iter()).find(|dataset| !self.datasets.contains_key(*dataset))
            {
                return Err(within(format!(
                    "names the dataset {it}, which is not under [datasets]"
                )));
            }
            for (limit, key, most) in [
                ("threads", "cores", self.cores),
                ("max-memory", "memory", self.memory),
            ] {
                if tenant.ceilings.get(limit) > most
                    && !(limit == "threads" && tenant.runner.is_some())
                {
                    return Err(within(format!(
                        "has more {limit} than the server has {key}; set `{key}` at the top"
                    )));
                }
            }
            if tenant.max_running == 0 || tenant.max_rate == 0 || tenant.max_connections == 0 {
                return Err(within(
                    "needs 1 or more for max-running, max-rate and max-connections".into(),
                ));
            }
        }
        Ok(self)
    }

    /// Resolves links, as mounts need paths without them. Call it once the state folder exists.
    pub(crate) fn resolve_paths(&mut self) -> Result<()> {
        let real = |path: &Path| {
            let found = fs::canonicalize(path);
            found.map_err(|error| Error::usage(format!("cannot use {}: {error}", path.display())))
        };
        self.state = real(&self.state)?;
        let secrets = (self.file.iter()).chain(self.tls.iter().map(|tls| &tls.key));
        let secrets: Vec<_> = secrets
            .chain([&self.state])
            .map(|path| real(path))
            .collect::<Result<_>>()?;
        for (name, dataset) in self
            .datasets
            .iter_mut()
            .filter(|entry| !mrhost_store::is_url(&entry.1.path))
        {
            dataset.path =
                real(&dataset.path).map_err(|error| error.within(format!("dataset {name}")))?;
            let overlaps = |secret: &&PathBuf| {
                secret.starts_with(&dataset.path) || dataset.path.starts_with(secret)
            };
            if let Some(secret) = secrets.iter().find(overlaps) {
                let message = format!("the dataset {name} would show tenants {}", secret.display());
                return Err(Error::usage(message).with_help("give it a folder of its own"));
            }
        }
        Ok(())
    }

    pub(crate) fn address(&self) -> Result<SocketAddr> {
        let address = self
            .listen
            .to_socket_addrs()
            .ok()
            .and_then(|mut addresses| addresses.next());
        let address = address.ok_or_else(|| {
            Error::usage(format!("cannot listen on '{}'", self.listen))
                .with_help("write an address and a port, such as 127.0.0.1:8700")
        })?;
        if !address.ip().is_loopback() && self.tls.is_none() && !self.behind_tls_proxy {
            return Err(
                Error::usage(format!("listening on {address} needs TLS")).with_help(
                    "set tls = { certificate = FILE, key = FILE }, or behind-tls-proxy = true",
                ),
            );
        }
        Ok(address)
    }

    pub(crate) fn mount(&self, dataset: &str) -> Mount {
        Mount {
            name: format!("{DATASET}{dataset}"),
            root: self.datasets[dataset].path.clone(),
        }
    }
}

/// Returns a string or a number as the text that a flag would take.
pub(crate) fn text_of(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(number) => number.to_string(),
        other => other.type_str().into(),
    }
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    flag::size_in(
        &text_of(&Deserialize::deserialize(from)?),
        0..=i64::MAX as u64,
    )
    .map_err(de::Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    flag::duration(&text_of(&Deserialize::deserialize(from)?)).map_err(de::Error::custom)
}

fn datasets<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Dataset>, D::Error> {
    let dataset = |(name, value): (String, toml::Value)| match value {
        toml::Value::String(path) => {
            let (path, writable) = (path.into(), false);
            Ok((name, Dataset { path, writable }))
        }
        table => match table.try_into() {
            Ok(dataset) => Ok((name, dataset)),
            Err(error) => Err(de::Error::custom(format!(
                "dataset {name}: {}",
                error.message()
            ))),
        },
    };
    toml::Table::deserialize(from)?
        .into_iter()
        .map(dataset)
        .collect()
}
