//! An output in an object store, whose files wait as uploads that have not been completed.

use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use futures_util::{StreamExt, TryStreamExt, stream};
use mrhost_core::error::{Code, Error, Result};
use mrhost_core::scratch::random_number;
use mrhost_core::threads::lock;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use super::address::{Address, Key};
use super::bucket::Connection;
use super::request::Request;
use super::{PARALLEL_REQUESTS, list, upload};
use crate::commit::{not_removed, output_locked};
use crate::{
    Entry, EntryKind, JOB_VARIABLE, OutputLock, SUCCESS, StagedFile, TempFolder, Workspace,
    WriteMode,
};

const LOCK: &str = "_LOCK";
/// A job on a cluster keeps its earlier steps in this folder of the output.
const TEMPORARY: &str = "_temporary";

/// Refuses a prefix that another job holds, or that has objects which `mode` does not keep.
pub(super) fn check(address: &Address, mode: WriteMode) -> Result<()> {
    match mode {
        WriteMode::Create => check_is_empty(address, false),
        WriteMode::Amend if list::head(&address.join(LOCK)?)?.is_some() => Err(locked(address)),
        WriteMode::Amend | WriteMode::Share => Ok(()),
        WriteMode::Overwrite => Err(Error::usage(
            "--overwrite is not for an object store, where nothing can be replaced in one step",
        )
        .about("overwrite")
        .with_help("use --overwrite-partitions or a Delta table, choose a new --output, or delete the old objects first")),
    }
}

/// See [`Store::create`](crate::Store::create).
pub(super) fn create(address: &Address, content: &[u8]) -> Result<bool> {
    let content = PutPayload::from(content.to_vec());
    let putting = address.start(move |store, key| {
        let content = content.clone();
        async move { store.put_opts(&key, content, PutMode::Create.into()).await }
    });
    match putting.wait() {
        Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
        put => put.map(|_| true).map_err(address.failed("write")),
    }
}

/// See [`Store::remove`](crate::Store::remove).
pub(super) fn remove(addresses: &[Address]) -> Result<()> {
    let Some(first) = addresses.first() else {
        return Ok(());
    };
    let keys = Vec::from_iter(addresses.iter().map(|address| Ok(address.key.clone())));
    let deleting = first
        .bucket
        .store()
        .delete_stream(stream::iter(keys).boxed());
    let left = || format!("{} may be left", first.path().display());
    let is_done = first.client.tidy(deleting, left);
    is_done
        .then_some(())
        .ok_or_else(|| not_removed(&first.path()))
}

fn check_is_empty(address: &Address, holds_lock: bool) -> Result<()> {
    let mut entries = list::tree(address, "")?.unwrap_or_default();
    if !holds_lock && entries.iter().any(|entry| entry.path.ends_with(LOCK)) {
        return Err(locked(address));
    }
    // `_temporary` is empty when a job starts, so whatever is there later is the job's own.
    let is_own = |path: &Path| path.ends_with(LOCK) || path.ends_with(TEMPORARY);
    entries.retain(|entry| !(holds_lock && is_own(&entry.path)));
    match first_file(&entries) {
        None => Ok(()),
        Some(path) => Err(Error::usage(format!(
            "the output {} already exists",
            address.path().display()
        ))
        .with_detail("found", path.to_string_lossy())
        .with_code(Code::OutputExists)
        .with_help("choose another --output, or delete its objects")),
    }
}

fn first_file(entries: &[Entry]) -> Option<&Path> {
    entries.iter().find_map(|entry| match &entry.kind {
        EntryKind::Folder { entries, .. } => first_file(entries.as_deref()?),
        _ => Some(&*entry.path),
    })
}

fn locked(address: &Address) -> Error {
    let root = address.path();
    output_locked(&root).with_help(format!(
        "wait for it, or choose another --output; if it was killed, delete {}",
        root.join(LOCK).display()
    ))
}

pub(super) struct PrefixLock {
    address: Address,
    lock: Address,
    /// This is the lock object's content, which is unique to the job.
    token: String,
    ownership: Ownership,
    /// The key is the file's name.
    committed: Mutex<BTreeMap<String, StagedFile>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ownership {
    /// The lock's PUT was sent, and no answer has said whether it succeeded.
    Unknown,
    Ours,
    NotOurs,
}

impl PrefixLock {
    pub(super) fn take(address: Address, mode: WriteMode) -> Result<Self> {
        let job = std::env::var(JOB_VARIABLE);
        let job = job.unwrap_or_else(|_| format!("{:016x}", random_number()));
        let mut this = Self {
            lock: address.join(LOCK)?,
            address,
            token: format!("mrhost job {job}\n"),
            ownership: Ownership::Unknown,
            committed: Mutex::default(),
        };
        if mode == WriteMode::Share {
            this.ownership = Ownership::NotOurs;
            return Ok(this);
        }
        let token = this.token.clone();
        let putting = this.lock.start(move |store, key| {
            let token = token.clone();
            async move {
                let put = store.put_opts(&key, token.clone().into(), PutMode::Create.into());
                match put.await {
                    Ok(_) => Ok(true),
                    // The PUT may have succeeded although its reply was lost.
                    Err(error) => match holds(&*store, &key, &token).await {
                        Ok(Some(is_ours)) => Ok(is_ours),
                        Ok(None) if matches!(error, object_store::Error::AlreadyExists { .. }) => {
                            Ok(false)
                        }
                        _ => Err(error),
                    },
                }
            }
        });
        let is_ours = putting.wait();
        if matches!(
            is_ours,
            Ok(false) | Err(object_store::Error::PermissionDenied { .. })
        ) {
            this.ownership = Ownership::NotOurs;
        }
        if !is_ours.map_err(this.lock.failed("write"))? {
            return Err(locked(&this.address));
        }
        this.ownership = Ownership::Ours;
        if !mode.keeps_files() {
            check_is_empty(&this.address, true)?;
        }
        Ok(this)
    }

    fn take_committed(&self) -> Vec<StagedFile> {
        mem::take(&mut *lock(&self.committed))
            .into_values()
            .collect()
    }

    /// Completes the uploads, and clears the handle of each file whose object has appeared.
    fn complete(&self, files: &mut [StagedFile]) -> Result<()> {
        for some in files.chunks_mut(PARALLEL_REQUESTS) {
            let addresses = some.iter().map(|file| self.address.join(&file.name));
            let addresses = addresses.collect::<Result<Vec<_>>>()?;
            let requests: Vec<_> = (addresses.iter().zip(&*some))
                .map(|(address, file)| upload::start_completing(address, file))
                .collect();
            // All are awaited even after a failure, so that no object appears after the tidy-up.
            let answers: Vec<_> = requests.iter().map(Request::wait).collect();
            for (file, _) in some
                .iter_mut()
                .zip(&answers)
                .filter(|(_, answer)| answer.is_ok())
            {
                file.handle.clear();
            }
            for (address, answer) in addresses.iter().zip(answers) {
                answer.map_err(address.failed("commit"))?;
            }
        }
        Ok(())
    }

    fn delete(&self, files: &[StagedFile], left: &str) -> bool {
        let addresses = files.iter().flat_map(|file| self.address.join(&file.name));
        let keys: Vec<_> = addresses.map(|address| Ok(address.key)).collect();
        let deleting = self
            .address
            .bucket
            .store()
            .delete_stream(stream::iter(keys).boxed());
        (self.address.client).tidy(deleting, || {
            format!("{} {left}", self.address.path().display())
        })
    }
}

/// Returns whether the lock object holds `token`, or `None` if there is no such object.
async fn holds(
    store: &dyn Connection,
    key: &Key,
    token: &str,
) -> object_store::Result<Option<bool>> {
    match store.get(key).await {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        found => Ok(Some(found?.bytes().await? == token)),
    }
}

impl OutputLock for PrefixLock {
    fn workspace(&self) -> Workspace {
        Workspace::new(&self.address.path(), &self.address.path())
    }

    fn commit_file(&self, file: &StagedFile) -> Result<()> {
        let replaced = lock(&self.committed).insert(file.name.clone(), file.clone());
        upload::abort(&self.address, &replaced);
        Ok(())
    }

    fn seal(&self) -> Result<()> {
        Ok(())
    }

    fn publish(&self) -> Result<()> {
        let mut files = self.take_committed();
        let mut success = [StagedFile {
            name: SUCCESS.into(),
            length: 0,
            handle: Vec::new(),
        }];
        let completed = self.complete(&mut files);
        let published = completed.clone().and_then(|()| self.complete(&mut success));
        // The files must stay for as long as `_SUCCESS` may be there.
        let may_be_whole = "has all its files and may have _SUCCESS, although the job failed";
        if completed.is_err() || (published.is_err() && self.delete(&success, may_be_whole)) {
            upload::abort(&self.address, &files);
            self.delete(
                &files,
                "may hold files of this failed job; delete them before a rerun",
            );
        }
        published
    }

    fn reveal(&self, names: &[String]) -> Result<()> {
        let take = |name: &String| lock(&self.committed).remove(name);
        let mut files = Vec::from_iter(names.iter().filter_map(take));
        let completed = self.complete(&mut files);
        upload::abort(&self.address, &files);
        completed
    }
}

impl Drop for PrefixLock {
    fn drop(&mut self) {
        upload::abort(&self.address, &self.take_committed());
        if self.ownership == Ownership::NotOurs {
            return;
        }
        let (token, is_ours) = (self.token.clone(), self.ownership == Ownership::Ours);
        let unlocking = self.lock.call(move |store, key| {
            let token = token.clone();
            async move {
                if is_ours || holds(&*store, &key, &token).await? == Some(true) {
                    store.delete(&key).await?;
                }
                Ok(())
            }
        });
        self.lock.client.tidy(stream::once(unlocking), || {
            format!(
                "{} may be left; delete it once this job has ended",
                self.lock.path().display()
            )
        });
    }
}

/// A folder in an output's `_temporary`.
pub(super) struct TempPrefix {
    address: Address,
    path: PathBuf,
}

impl TempPrefix {
    pub(super) fn new(output: &Address) -> Result<Self> {
        let address = output.join(&format!("{TEMPORARY}/{:016x}", random_number()))?;
        Ok(Self {
            path: address.path(),
            address,
        })
    }
}

impl TempFolder for TempPrefix {
    fn remove(&self, path: &Path) {
        let inside = path.strip_prefix(&self.path).ok().and_then(Path::to_str);
        if let Some(Ok(address)) = inside.map(|inside| self.address.join(inside)) {
            let store = address.bucket.store();
            let below = store
                .list(Some(&address.key))
                .map_ok(|object| object.location);
            let keys = below.chain(stream::iter([Ok(address.key.clone())]));
            let left = || format!("{} is left until the job ends", path.display());
            address.client.tidy(store.delete_stream(keys.boxed()), left);
        }
    }

    fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempPrefix {
    fn drop(&mut self) {
        let store = self.address.bucket.store();
        let keys = store
            .list(Some(&self.address.key))
            .map_ok(|object| object.location);
        self.address
            .client
            .tidy(store.delete_stream(keys.boxed()), || {
                format!(
                    "earlier steps' files may be left in {}; delete them",
                    self.path.display()
                )
            });
    }
}
