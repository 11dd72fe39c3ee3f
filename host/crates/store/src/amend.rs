//! Adds files to an output that may exist, and removes others, so that no kill can lose a row.
//!
//! A store that cannot do that in one step first notes the change in a journal, in the output's
//! folder. Old files go only once all the new ones are there. So whoever finds a killed job's
//! journal can finish the change if every new file is there, and can undo it if not.

use std::io::Read;
use std::path::{Component, Path};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::scratch::random_number;
use serde::{Deserialize, Serialize};

use crate::{Location, OutputLock, SUCCESS};

/// The name of a journal starts with this.
const JOURNAL: &str = "_mrhost-journal-";
const VERSION: u32 = 1;

/// A change to an output's files, which are named by their paths within it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Amendment {
    /// These files have been committed to the lock. No file of the output has one of these names.
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    had_success: bool,
    #[serde(flatten)]
    change: Amendment,
}

impl Amendment {
    /// Changes `output`, whose lock is sealed.
    pub fn apply(&self, output: &Location, lock: &dyn OutputLock) -> Result<()> {
        if lock.amend_at_once(self)? {
            return Ok(());
        }
        let journal = Journal {
            version: VERSION,
            had_success: output.join(SUCCESS).find()?.is_some(),
            change: self.clone(),
        };
        let file = output.join(format!("{JOURNAL}{:016x}", random_number()));
        file.create(&serde_json::to_vec(&journal).expect("a journal has no map"))?;
        let revealed = (output.remove(&[SUCCESS])).and_then(|()| lock.reveal(&self.added));
        let settled = journal.settle(output, &file, revealed.is_ok());
        revealed.and(settled)
    }

    /// Finishes or undoes what a killed job has begun in `output`. The caller holds the lock.
    pub fn recover(output: &Location) -> Result<()> {
        for entry in output.store.list(&output.path, JOURNAL)? {
            if is_journal(&entry.path) {
                let file = output.with_path(entry.path);
                let journal = Journal::read(&file)?;
                journal.settle(output, &file, journal.is_complete(output, &file)?)?;
            }
        }
        Ok(())
    }
}

pub fn is_journal(path: &Path) -> bool {
    (path.file_name().and_then(|name| name.to_str())).is_some_and(|name| name.starts_with(JOURNAL))
}

fn unusable(file: &Location, why: &str) -> Error {
    let file = file.path.display();
    Error::data(format!("cannot follow a killed job's journal {file}: {why}"))
        .with_help("it lists the files that were being added and removed; keep those that you want, and delete it")
}

impl Journal {
    fn read(file: &Location) -> Result<Self> {
        let mut json = Vec::new();
        (file.read("read")?.0.read_to_end(&mut json)).or_cannot("read", &file.path)?;
        let is_inside = |name: &String| {
            let mut parts = Path::new(name).components();
            !name.is_empty() && parts.all(|part| matches!(part, Component::Normal(_)))
        };
        let is_sound = |journal: &Self| {
            let Amendment { added, removed } = &journal.change;
            journal.version == VERSION && added.iter().chain(removed).all(is_inside)
        };
        let journal = serde_json::from_slice(&json).ok().filter(is_sound);
        journal.ok_or_else(|| unusable(file, "it is damaged, or from a later version of mrhost"))
    }

    /// Returns whether the job had added all its files.
    fn is_complete(&self, output: &Location, file: &Location) -> Result<bool> {
        let has_all = |names: &[String]| {
            let mut found = names.iter().map(|name| output.join(name).find());
            let missing = found.find(|entry| !matches!(entry, Ok(Some(_))));
            missing.transpose().map(|missing| missing.is_none())
        };
        if has_all(&self.change.added)? {
            return Ok(true);
        }
        match has_all(&self.change.removed)? {
            true => Ok(false),
            false => Err(unusable(file, "some new files and some old ones are gone")),
        }
    }

    fn settle(&self, output: &Location, file: &Location, is_complete: bool) -> Result<()> {
        let Amendment { added, removed } = &self.change;
        output.remove(if is_complete { removed } else { added })?;
        if is_complete || self.had_success {
            output.join(SUCCESS).create(b"")?;
        }
        file.store.remove(std::slice::from_ref(&file.path))
    }
}
