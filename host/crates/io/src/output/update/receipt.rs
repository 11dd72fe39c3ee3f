//! Lets a job that was killed just after its commit be run again without adding its rows twice.
//!
//! An appending job leaves an empty file in the table before it commits, and removes it as its last
//! step. The name has the job's digest and its files' tag. If a later run of the job finds such a
//! file, and the table has files with that tag, then the rows are in the table.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use mrhost_store::Location;

/// The number is the version of this scheme.
const PREFIX: &str = "_mrhost-receipt-1-";
const DIGEST_DIGITS: usize = 32;
/// A younger receipt may belong to an equal job that runs beside this one, and is about to end.
const ENDING_TIME: Duration = Duration::from_secs(5);

pub(super) struct Receipts {
    table: Location,
    /// The names of this job's receipts start with this.
    prefix: String,
    /// These receipts go when the job ends well.
    spent: Mutex<Vec<String>>,
    cancel: Cancel,
}

impl Receipts {
    pub(super) fn new(table: &Location, digest: &str, cancel: &Cancel) -> Self {
        Self {
            table: table.clone(),
            prefix: format!("{PREFIX}{digest:.DIGEST_DIGITS$}-"),
            spent: Mutex::default(),
            cancel: cancel.clone(),
        }
    }

    /// Returns the name of this run's receipt, which the caller must put in the table.
    pub(super) fn issue(&self, tag: &str) -> String {
        let name = format!("{}{tag}", self.prefix);
        lock(&self.spent).push(name.clone());
        name
    }

    /// Whether a killed run of the job has committed. The table's files have `tags`.
    pub(super) fn shows_commit(&self, tags: &HashSet<&str>) -> Result<bool> {
        for entry in self.table.store.list(&self.table.path, &self.prefix)? {
            let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
            let Some(tag) = name.strip_prefix(&self.prefix) else {
                continue;
            };
            lock(&self.spent).push(name.to_string());
            if tags.contains(tag) && self.stays(&self.table.join(&*name))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn stays(&self, receipt: &Location) -> Result<bool> {
        let nanos = receipt
            .store
            .version(&receipt.path)
            .map_or(0, |version| version.modified);
        let made = SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.try_into().unwrap_or(0));
        let deadline =
            Instant::now() + ENDING_TIME.saturating_sub(made.elapsed().unwrap_or_default());
        while receipt.find()?.is_some() {
            if Instant::now() >= deadline {
                return Ok(true);
            }
            self.cancel.check()?;
            thread::sleep(10 * POLL);
        }
        Ok(false)
    }

    pub(super) fn remove(&self) -> Result<()> {
        self.table.remove(&lock(&self.spent))
    }
}
