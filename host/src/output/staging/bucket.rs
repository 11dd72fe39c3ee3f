//! An output on S3, whose files wait as uploads that have not been completed.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::sync::Mutex;

use super::{Claim, Content, StagedFile};
use crate::output::destination::SUCCESS;
use crate::output::durable::Syncer;
use crate::store::s3::{Address, Uploaded};
use crate::support::error::{Error, Result};
use crate::support::scratch::random_number;
use crate::support::threads::lock;

const LOCK: &str = "_LOCK";
/// The folder of an output in which a job on a cluster keeps its earlier steps.
pub(crate) const TEMPORARY: &str = "_temporary";

pub(super) struct Prefix {
    address: Address,
    lock: Address,
    /// By name.
    committed: Mutex<BTreeMap<String, Uploaded>>,
}

/// Refuses a prefix that another job holds, or that has objects.
pub(super) fn check(address: &Address) -> Result<()> {
    check_is_empty(address, false)
}

fn check_is_empty(address: &Address, holds_lock: bool) -> Result<()> {
    let (root, entries) = (address.path(), address.list("")?);
    let is_lock = |path: &Path| path == root.join(LOCK);
    if !holds_lock && entries.iter().any(|entry| is_lock(&entry.path)) {
        return Err(locked(address));
    }
    // A job finds no earlier steps there when it starts, so those that it finds later are its own.
    let is_own = |path: &Path| is_lock(path) || path.starts_with(root.join(TEMPORARY));
    let mut paths = entries.iter().map(|entry| &entry.path);
    match paths.find(|path| !(holds_lock && is_own(path))) {
        None => Ok(()),
        Some(path) => Err(
            Error::usage(format!("the output {} already exists", root.display()))
                .with_detail("found", path.to_string_lossy())
                .with_help("choose another --output, or delete its objects"),
        ),
    }
}

fn locked(address: &Address) -> Error {
    let root = address.path();
    Error::usage(format!("another job is writing to {}", root.display())).with_help(format!(
        "wait for it, or choose another --output; if it was killed, delete {}",
        root.join(LOCK).display()
    ))
}

impl Prefix {
    pub(super) fn claim(address: Address) -> Result<Self> {
        let lock = address.join(LOCK)?;
        if !lock.claim(format!("mrhost job {:016x}\n", random_number()))? {
            return Err(locked(&address));
        }
        let this = Self {
            address,
            lock,
            committed: Mutex::default(),
        };
        check_is_empty(&this.address, true).map(|()| this)
    }

    fn take_committed(&self) -> Vec<Uploaded> {
        let committed = mem::take(&mut *lock(&self.committed));
        committed.into_values().collect()
    }
}

impl Claim for Prefix {
    fn commit_file(&self, file: StagedFile) -> Result<()> {
        let Content::Object(uploaded) = file.content else {
            unreachable!("this workspace has no folder")
        };
        let replaced = lock(&self.committed).insert(file.name, uploaded);
        drop(replaced);
        Ok(())
    }

    fn seal(&self, _: &Syncer) -> Result<()> {
        Ok(())
    }

    fn publish(&self, _: &Syncer) -> Result<()> {
        let (success, mut files) = (self.address.join(SUCCESS)?, self.take_committed());
        let completed = Uploaded::complete(&mut files);
        let published = completed.clone().and_then(|()| success.put_empty());
        // The server may have done a put whose answer was lost. While the marker may be there, so
        // must all the files be.
        if completed.is_err() || (published.is_err() && self.address.tidy([success])) {
            Uploaded::abort(&mut files);
            (self.address).tidy(files.iter().map(|file| file.address().clone()));
        }
        published
    }
}

impl Drop for Prefix {
    fn drop(&mut self) {
        Uploaded::abort(&mut self.take_committed());
        self.address.tidy([self.lock.clone()]);
    }
}
