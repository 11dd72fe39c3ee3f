//! `--incremental`: keeps what each map task wrote, for a later task that gets the same records.
//!
//! The [`folder`] belongs to the job's own process. Whichever process maps may read the
//! [entries](entry) of its own code and settings, and hands new ones to a [`Keeper`]. It
//! gathers the small ones in [packs](pack), which the keeper takes as it takes any other file.

mod entry;
mod folder;
mod index;
mod key;
mod pack;
mod packer;
mod staged;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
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
use entry::Finished;
use index::Index;
use pack::NewPack;
use packer::Packer;
use staged::Staged;

const DEFAULT_SIZE: u64 = 10 << 30;
/// Every run holds an index of the packed entries, so those that are out of date cannot pile up
/// until they fill the folder. A folder that is larger than the default may have more.
const MAX_PACKED: u64 = 4_000_000;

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
    /// Copies the [staged] file of that number, and returns whether it was kept.
    fn keep(&self, name: &str, staged: u64) -> bool;

    fn note_need(&self, name: &str, need: Need);
}

/// How much a run needs one of the folder's files. The least needed goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Need {
    /// The file is a pack that is damaged or was not read, or whose entries are all in later ones.
    Never,
    /// The run has used this share of the file's entries.
    Percent(u8),
}

impl Need {
    const NONE: Self = Self::Percent(0);
    const ALL: Self = Self::Percent(100);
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

/// The entries, as one step's map tasks see them.
pub(crate) struct Incremental {
    pub place: Place,
    pub keeper: Arc<dyn Keeper>,
    /// The step began at this time.
    pub started: SystemTime,
    /// This has a digest of each source's mapper and flags for reading.
    pub sources: Vec<String>,
    index: OnceLock<Index>,
    packer: Packer,
    /// This counts the tasks whose entries were in packs that were not kept.
    unkept: AtomicU64,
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
            packer: Packer::new(place.max_bytes),
            place,
            keeper,
            started: SystemTime::now(),
            sources: key::sources(loaded),
            index: OnceLock::new(),
            unkept: AtomicU64::new(0),
            staging: staging.into(),
            staged: AtomicU64::new(0),
            meter: Arc::clone(loaded.sandbox.cancel().meter()),
        }
    }

    fn folder(&self) -> &Path {
        self.place.entries.as_ref()
    }

    fn index(&self) -> &Index {
        let max_packed = MAX_PACKED * self.place.max_bytes.div_ceil(DEFAULT_SIZE);
        (self.index).get_or_init(|| Index::read(self.folder(), max_packed))
    }

    /// Returns `None` if there is no such entry, or it is damaged.
    pub(crate) fn open<T: DeserializeOwned>(&self, name: &str) -> Option<(Entry, T)> {
        self.index().open(name, &*self.keeper)
    }

    pub(crate) fn has(&self, records: &str, task: &TaskFacts) -> bool {
        (task.possible_names(records)).any(|name| self.index().has(&name))
    }

    /// Returns the entry for these records that fits the task, or else the reason why none does.
    pub(crate) fn find<T: DeserializeOwned>(
        &self,
        records: &str,
        task: &TaskFacts,
    ) -> Result<(Entry, T), Reuse> {
        if let Some(why) = self.place.why_empty {
            return Err(why);
        }
        let (index, mut is_damaged) = (self.index(), false);
        for name in task.possible_names(records).filter(|name| index.has(name)) {
            match self.open(&name) {
                Some(found) => return Ok(found),
                None => is_damaged = true,
            }
        }
        Err(match index.any_for(records) {
            Some(other) if !is_damaged => task.difference_from(&other),
            _ if is_damaged || index.has_damage => Reuse::Damaged,
            _ => Reuse::InputChanged,
        })
    }

    fn stage(&self) -> Staged {
        let number = self.staged.fetch_add(1, Relaxed);
        Staged::new(&self.staging, number, self.meter.charge_copy())
    }

    pub(crate) fn begin_entry(&self) -> EntryWriter {
        EntryWriter::new(self.stage(), self.place.max_bytes)
    }

    /// Returns whether a task's entry was kept, or waits for its pack. The job goes on either way.
    pub(crate) fn keep(&self, entry: EntryWriter, name: &str, summary: &impl Serialize) -> bool {
        self.add(entry.finish(self.folder(), name, summary), name, true)
    }

    /// Keeps an entry that has no records. Its name must start with a digest, as a task's does.
    pub(crate) fn keep_note(&self, name: &str, note: &impl Serialize) {
        let entry = self.begin_entry().finish(self.folder(), name, note);
        self.add(entry, name, false);
    }

    fn add(&self, entry: Option<Finished>, name: &str, is_task: bool) -> bool {
        entry.is_some_and(|entry| match entry {
            Finished::Large(file) => self.keeper.keep(name, file.number),
            Finished::Small(bytes) => {
                if let Some(pack) = self.packer.add(name, &bytes, is_task) {
                    self.keep_pack(pack);
                }
                true
            }
        })
    }

    fn keep_pack(&self, pack: NewPack) {
        let (mut file, tasks) = (self.stage(), pack.tasks);
        let name = format!("{}-{}", self.index().new_prefix, file.number);
        if !(file.write(&pack.finish(self.folder(), &name)) && self.keeper.keep(&name, file.number))
        {
            self.unkept.fetch_add(tasks, Relaxed);
        }
    }

    /// Keeps the entries that still wait, once the map tasks have ended or failed. Returns how many
    /// tasks were in packs that were not kept.
    pub(crate) fn finish(&self) -> u64 {
        if let Some(pack) = self.packer.take_all() {
            self.keep_pack(pack);
        }
        if let Some(index) = self.index.get() {
            index.note_needs(&*self.keeper);
        }
        self.unkept.load(Relaxed)
    }
}
