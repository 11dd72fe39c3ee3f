//! The stores of one job, by the scheme of a URL.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::Observer;
use mrhost_core::flag::{self, Flag, Parsed, Rules, Scope, SetBy, set};

use super::hdfs::{self, Hdfs};
use super::local::Local;
use super::mounted::{self, Mount, Mounted};
use super::object::{Objects, azure, google, s3};
use super::relayed::{Relay, Relayed};
use super::{Location, Store};

/// Makes a store. It must do no work until the store is used.
type Constructor = fn(&StoreOptions, &Cancel, &Observer) -> Arc<dyn Store>;

const REMOTE: &[(&[&str], Constructor)] = &[
    (s3::FACTS.schemes, Objects::open::<s3::S3>),
    (google::FACTS.schemes, Objects::open::<google::Google>),
    (azure::FACTS.schemes, Objects::open::<azure::Azure>),
    (hdfs::SCHEMES, |_, cancel, observer| {
        Arc::new(Hdfs::new(cancel, observer))
    }),
];

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct StoreOptions {
    pub(crate) s3_part_size: Option<u64>,
}

pub const FLAGS: &[Flag<StoreOptions>] = &[Flag {
    name: "s3-part-size",
    value: "SIZE",
    help: "Upload to an object store in equal parts of this size, as R2 needs [default: 8M, and larger past 3.9G]",
    rules: Rules::new(Scope::Job, SetBy::Operator).no_effect_on_output(),
    apply: |options, text| {
        set(
            &mut options.s3_part_size,
            flag::size_in(text, 5 << 20..=5 << 30),
        )
    },
}];

#[derive(Clone)]
pub struct Stores {
    local: Arc<dyn Store>,
    /// These are in the order of [`REMOTE`].
    remote: Arc<[Arc<dyn Store>]>,
    /// This is `None` in the stores that the mounts resolve to.
    mounted: Option<Arc<dyn Store>>,
    /// Only a worker process has a parent, which writes the output for it.
    pub parent: Option<Arc<dyn Relay>>,
}

impl Stores {
    pub fn new(options: &StoreOptions, cancel: &Cancel, observer: &Observer) -> Self {
        let remote = REMOTE.iter().map(|(_, new)| new(options, cancel, observer));
        let real = Self {
            local: Arc::new(Local::new(cancel, observer)),
            remote: remote.collect(),
            mounted: None,
            parent: None,
        };
        Self {
            mounted: Some(Arc::new(Mounted::from_environment(real.clone()))),
            ..real
        }
    }

    /// Replaces the process's own mounts with these.
    pub fn with_mounts(mut self, mounts: Vec<Mount>) -> Self {
        self.mounted = None;
        let stores = self.clone();
        self.mounted = Some(Arc::new(Mounted { mounts, stores }));
        self
    }

    /// Makes the stores of a worker process, which ask its parent for every file.
    pub fn relayed(parent: Arc<dyn Relay>, cancel: &Cancel) -> Self {
        let store = |parallel_requests| -> Arc<dyn Store> {
            let (parent, cancel) = (Arc::clone(&parent), cancel.clone());
            Arc::new(Relayed {
                parent,
                parallel_requests,
                cancel,
            })
        };
        Self {
            local: store(1),
            remote: REMOTE.iter().map(|_| store(8)).collect(),
            mounted: Some(store(8)),
            parent: Some(parent),
        }
    }

    /// Finds the store for `path`, without connecting to it.
    pub fn locate(&self, path: impl AsRef<Path>) -> Result<Location> {
        let path = path.as_ref();
        let store = match (scheme(&path.to_string_lossy()), &self.mounted) {
            (None, _) => &self.local,
            (Some(scheme), Some(mounted)) if mounted::SCHEMES.contains(&scheme) => mounted,
            (Some(scheme), _) => &self.remote[position(scheme).map_err(Error::usage)?],
        };
        Ok(Location {
            store: Arc::clone(store),
            path: path.into(),
        })
    }

    fn all(&self) -> impl Iterator<Item = &Arc<dyn Store>> {
        self.remote.iter().chain([&self.local]).chain(&self.mounted)
    }

    /// See [`Store::task_environment`].
    pub fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        let each = self.all().map(|store| store.task_environment());
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Returns `text` without any store's credentials.
    pub fn redact(&self, text: String) -> String {
        self.all().fold(text, |text, store| store.redact(text))
    }

    pub fn fsync_time(&self) -> Duration {
        self.all().map(|store| store.fsync_time()).sum()
    }
}

/// These stores serve work outside any job. Nothing cancels it, and its warnings are dropped.
impl Default for Stores {
    fn default() -> Self {
        let observer: Observer = Arc::new(|_| {});
        Self::new(&StoreOptions::default(), &Cancel::default(), &observer)
    }
}

/// Returns whether `path` is a URL rather than a local path.
pub fn is_url(path: impl AsRef<Path>) -> bool {
    scheme(&path.as_ref().to_string_lossy()).is_some()
}

/// Refuses a URL that no store takes.
pub fn check_scheme(text: &str) -> Parsed {
    let remote = scheme(text).filter(|scheme| !mounted::SCHEMES.contains(scheme));
    remote.map(position).transpose().map(drop)
}

fn scheme(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once("://")?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let starts_well = scheme.starts_with(|c: char| c.is_ascii_alphabetic());
    (starts_well && scheme.chars().all(is_allowed)).then_some(scheme)
}

fn position(scheme: &str) -> Parsed<usize> {
    let found = REMOTE
        .iter()
        .position(|(schemes, _)| schemes.contains(&scheme));
    // The rest of the URL may hold a password, so it is not shown.
    found.ok_or_else(|| {
        let known: Vec<_> = REMOTE.iter().map(|(schemes, _)| schemes[0]).collect();
        let known = known.join("://, ");
        format!("paths at {scheme}:// are not supported: give a local path, or one of {known}://")
    })
}
