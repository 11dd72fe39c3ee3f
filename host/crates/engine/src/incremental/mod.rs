//! `--incremental`: keeps what each map task wrote, for a later task that gets the same records.
//!
//! The [`folder`] belongs to the job's own process. Whichever process maps may read the
//! [entries](entry) of its own code and settings, and hands new ones to a [`Keeper`].

mod entry;
mod folder;
mod key;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use entry::{Entry, EntryWriter, Stream};
pub(crate) use folder::Folder;
pub use folder::{expire, shrink};
pub(crate) use key::{Digest, TaskFacts, is_combined};

use mrhost_core::cost::Meter;
use mrhost_core::flag::{self, Flag, PathKind, Rules, Scope, SetBy, set};

use super::plan::LoadedStep;
use super::report::Reuse;

const DEFAULT_SIZE: u64 = 10 << 30;

#[derive(Clone, Debug, Default)]
pub(crate) struct IncrementalOptions {
    pub folder: Option<PathBuf>,
    size: Option<u64>,
}

pub(crate) const FLAGS: &[Flag<IncrementalOptions>] = &[
    Flag {
        name: "incremental",
        value: "DIR",
        help: "Keep the map output in DIR, and map only what is new or changed; implies --spread, unless the mapper may keep state",
        rules: Rules::new(Scope::Job, SetBy::Operator).path(PathKind::WorkFolder),
        apply: |options, text| set(&mut options.folder, flag::path(text)),
    },
    Flag {
        name: "incremental-size",
        value: "SIZE",
        help: "The most that the folder of --incremental may hold [default: 10G]",
        rules: Rules::new(Scope::Job, SetBy::Submitter).no_effect_on_output(),
        apply: |options, text| set(&mut options.size, flag::size_in(text, 1..=1 << 60)),
    },
];

pub(crate) trait Keeper: Send + Sync {
    /// Copies the [staged](staged_path) entry of that number, and returns whether it was kept.
    fn keep(&self, name: &str, staged: u64) -> bool;

    fn note_use(&self, name: &str);
}

/// What the process that maps is told of the folder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    /// This folder has the entries of this step's code and settings, and no others.
    pub entries: OsString,
    /// If that folder is empty, this is the reason that the report gives for mapping each task.
    why_empty: Option<Reuse>,
    max_bytes: u64,
}

fn staged_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("entry-{number}"))
}

/// The entries, as one step's map tasks see them.
pub(crate) struct Incremental {
    pub place: Place,
    pub keeper: Arc<dyn Keeper>,
    /// The step began at this time.
    pub started: SystemTime,
    names: OnceLock<BTreeSet<String>>,
    staging: PathBuf,
    staged: AtomicU64,
    meter: Arc<Meter>,
}

impl Incremental {
    pub(crate) fn new(
        place: Place,
        keeper: Arc<dyn Keeper>,
        staging: &Path,
        loaded: &LoadedStep,
    ) -> Self {
        Self {
            place,
            keeper,
            started: SystemTime::now(),
            names: OnceLock::new(),
            staging: staging.into(),
            staged: AtomicU64::new(0),
            meter: Arc::clone(loaded.sandbox.cancel().meter()),
        }
    }

    fn names(&self) -> &BTreeSet<String> {
        self.names.get_or_init(|| {
            let found = fs::read_dir(&self.place.entries).into_iter().flatten();
            (found.filter_map(|entry| entry.ok()?.file_name().into_string().ok())).collect()
        })
    }

    /// Returns `None` if there is no such entry, or it is damaged.
    pub(crate) fn open<T: DeserializeOwned>(&self, name: &str) -> Option<(Entry, T)> {
        self.names().get(name)?;
        let opened = Entry::open(self.place.entries.as_ref(), name)?;
        self.keeper.note_use(name);
        Some(opened)
    }

    /// Returns the name of some entry for these records, which may not fit the task.
    fn any_for(&self, records: &str) -> Option<&String> {
        let next = self.names().range(records.to_owned()..).next();
        next.filter(|name| name.starts_with(records))
    }

    pub(crate) fn has(&self, records: &str, task: &TaskFacts) -> bool {
        self.any_for(records).is_some()
            && (task.possible_names(records)).any(|name| self.names().contains(&name))
    }

    /// Returns the entry for these records that fits the task, or else the reason why none does.
    pub(crate) fn find<T: DeserializeOwned>(
        &self,
        records: &str,
        task: &TaskFacts,
    ) -> Result<(Entry, T), Reuse> {
        let Some(other) = self.any_for(records) else {
            return Err(self.place.why_empty.unwrap_or(Reuse::InputChanged));
        };
        let mut why = task.difference_from(other);
        for name in task.possible_names(records) {
            if self.names().contains(&name) {
                match self.open(&name) {
                    Some(found) => return Ok(found),
                    None => why = Reuse::Damaged,
                }
            }
        }
        Err(why)
    }

    pub(crate) fn begin_entry(&self) -> EntryWriter {
        let number = self.staged.fetch_add(1, Relaxed);
        let path = staged_path(&self.staging, number);
        EntryWriter::new(number, path, self.place.max_bytes, self.meter.charge_copy())
    }

    /// Returns whether the entry was kept. The job goes on either way.
    pub(crate) fn keep(
        &self,
        mut entry: EntryWriter,
        name: &str,
        summary: &impl Serialize,
    ) -> bool {
        let folder = Path::new(&self.place.entries);
        entry.finish(folder, name, summary) && self.keeper.keep(name, entry.number)
    }
}
