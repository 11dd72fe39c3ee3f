//! The hidden folder beside the output, in which the output is put together.
//!
//! ```text
//! .NAME.mrhost-tmp/     private, and locked while a job aims at NAME
//!   7-part-r-00000      a file of attempt 7
//!   new/                the committed files; one rename makes this folder NAME
//!   old/                the earlier NAME, for a moment, where two names cannot be exchanged
//! ```
//!
//! Jobs that share an output each have such a folder, with a random name, inside the output.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::event::{Observer, warn};
use mrhost_core::retry::retry;
use mrhost_core::scratch::{LockedDir, ScratchDir};
use mrhost_core::threads::lock;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::Local;
use super::access::inherit_from;
use super::amend::Folders;
use super::destination::Destination;
use super::durable::{Syncer, staged_path};
use crate::commit::output_locked;
use crate::{Amendment, OutputLock, SUCCESS, StagedFile, Workspace, WriteMode, access};

pub(super) struct FolderLock {
    destination: Destination,
    root: PathBuf,
    new: PathBuf,
    old: PathBuf,
    /// This job made this many of the folders above the output.
    made_parents: usize,
    /// This is `None` once the staging folder is released.
    held: Mutex<Option<LockedDir>>,
    syncer: Arc<Syncer>,
    observer: Observer,
    has_partitions: AtomicBool,
}

impl FolderLock {
    pub(super) fn take(
        destination: Destination,
        inputs: &[PathBuf],
        store: &Local,
    ) -> Result<Self> {
        store.syncer.syncs_partitions_at_once.store(true, Relaxed);
        let mut name = OsString::from(".");
        name.push(destination.path.file_name().unwrap_or_default());
        name.push(".mrhost-tmp");
        let (mut root, mut held) = (destination.parent().join(name), None);
        if destination.mode == WriteMode::Share {
            let nearest = destination.path.ancestors().find(|folder| folder.is_dir());
            let own = ScratchDir::create(nearest.unwrap_or(&destination.path));
            let own = own.map_err(|error| error.with_help("choose another --output"))?;
            (root, held) = (own.path().into(), Some(own.into_locked()));
        }
        let parents = destination.parent().ancestors();
        let this = Self {
            made_parents: parents.take_while(|parent| !parent.exists()).count(),
            destination,
            new: root.join("new"),
            old: root.join("old"),
            root,
            held: Mutex::new(held),
            syncer: Arc::clone(&store.syncer),
            observer: Arc::clone(&store.observer),
            has_partitions: AtomicBool::new(false),
        };
        // The claim runs first, because it may restore an old output. Its error is reported second,
        // because a wrong --output is the likelier cause.
        let claimed = retry(|| this.claim());
        retry(|| this.destination.check(inputs))?;
        claimed.map(|()| this)
    }

    fn claim(&self) -> Result<()> {
        let shown = &self.destination.shown;
        let mut held = lock(&self.held);
        if held.is_none() {
            fs::create_dir_all(self.destination.parent()).or_cannot("create", shown)?;
            *held = LockedDir::claim(&self.root).map_err(|error| {
                let staging = format!("its staging folder is {}", self.root.display());
                Error::io("create", shown, &error).with_detail("note", staging)
            })?;
        }
        let Some(folder) = &*held else {
            return Err(output_locked(shown).with_help("wait for it, or choose another --output"));
        };
        self.restore_old().or_cannot("restore", &self.old)?;
        folder.clear().or_cannot("clear", &self.root)?;
        if self.destination.path.is_dir() && self.destination.mode != WriteMode::Share {
            inherit_from(&self.destination.path, &self.root)?;
        }
        fs::create_dir(&self.new).or_cannot("create", shown)
    }

    /// Restores the earlier output if it was moved aside and the new one never took its place.
    fn restore_old(&self) -> io::Result<()> {
        let target = &self.destination.path;
        if fs::exists(&self.old)? && fs::exists(&self.new)? && !fs::exists(target)? {
            fs::rename(&self.old, target)?;
        }
        Ok(())
    }

    /// Moves the folder `from` to `to`, and if `replacing`, the folder `to` to `from`.
    fn swap(&self, from: &Path, to: &Path, replacing: bool) -> io::Result<()> {
        let flags = if replacing {
            RenameFlags::EXCHANGE
        } else {
            RenameFlags::NOREPLACE
        };
        match renameat_with(CWD, from, CWD, to, flags) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            outcome => return Ok(outcome?),
        }
        // A plain rename replaces nothing but an empty folder, so each of these is safe.
        if replacing && to == self.destination.path {
            self.restore_old()?;
            fs::rename(to, &self.old)?;
        }
        fs::rename(from, to)
    }

    /// Also removes the staging folder. A failure leaves the output as it was.
    fn publish_as(&self, replacing: bool) -> Result<()> {
        let (target, shown) = (&self.destination.path, &self.destination.shown);
        if replacing {
            access::keep(target, &self.new)?;
        }
        let swap = |from: &Path, to: &Path| {
            retry(|| self.swap(from, to, replacing).or_cannot("commit", shown))
        };
        swap(&self.new, target)?;
        let mut parents = target.ancestors().skip(1).take(1 + self.made_parents);
        let synced = parents
            .try_for_each(|parent| retry(|| self.syncer.folder(parent).or_cannot("commit", shown)));
        if synced.is_err() {
            // The job will report failure, so its output must not look complete.
            let _ = swap(target, &self.new);
        }
        self.release();
        synced
    }

    fn release(&self) {
        if let Some(folder) = lock(&self.held).take() {
            let restored = retry(|| self.restore_old().or_cannot("restore", &self.old));
            let removed = match restored {
                Ok(()) => folder.clear().or_cannot("remove", &self.root),
                Err(error) => {
                    folder.abandon();
                    Err(error)
                }
            };
            if let Err(error) = removed {
                warn(
                    &self.observer,
                    &format!(
                        "{}; the next job with this --output tries again",
                        error.message()
                    ),
                );
            }
        }
    }
}

impl OutputLock for FolderLock {
    fn workspace(&self) -> Workspace {
        Workspace::new(&self.destination.shown, &self.root)
    }

    fn commit_file(&self, file: &StagedFile) -> Result<()> {
        let (from, to) = (staged_path(&self.root, file), self.new.join(&file.name));
        let shown = self.destination.shown.join(&file.name);
        if let Some((folder, _)) = file.name.rsplit_once('/') {
            self.has_partitions.store(true, Relaxed);
            retry(|| fs::create_dir_all(self.new.join(folder)).or_cannot("commit", &shown))?;
        }
        retry(|| fs::rename(&from, &to).or_cannot("commit", &shown))
    }

    fn seal(&self) -> Result<()> {
        let shown = &self.destination.shown;
        File::create(self.new.join(SUCCESS)).or_cannot("create", &shown.join(SUCCESS))?;
        match self.has_partitions.load(Relaxed) {
            true => self.syncer.file_system(&self.new),
            false => self.syncer.folder(&self.new),
        }
        .or_cannot("write", shown)
    }

    fn publish(&self) -> Result<()> {
        self.publish_as(retry(|| self.destination.is_replacing(&[]))?)
    }

    fn reveal(&self, names: &[String]) -> Result<()> {
        let (target, shown) = (&self.destination.path, &self.destination.shown);
        let mut changed = BTreeSet::new();
        for name in names {
            let (from, to) = (self.new.join(name), target.join(name));
            let folder = to.parent().unwrap_or(target);
            let reveal = || fs::create_dir_all(folder).and_then(|()| fs::rename(&from, &to));
            retry(|| reveal().or_cannot("commit", &shown.join(name)))?;
            changed.insert(folder.to_owned());
        }
        let sync = || match Vec::from_iter(&changed)[..] {
            [] => Ok(()),
            [only] if only == target => {
                let mut folders = target.ancestors().take(2 + self.made_parents);
                folders.try_for_each(|folder| self.syncer.folder(folder))
            }
            _ => self.syncer.file_system(target),
        };
        retry(|| sync().or_cannot("commit", shown))
    }

    fn amend_at_once(&self, change: &Amendment) -> Result<bool> {
        if !retry(|| self.destination.is_replacing(&[]))? {
            return self.publish_as(false).map(|()| true);
        }
        let folders = Folders {
            new: &self.new,
            output: &self.destination.path,
            shown: &self.destination.shown,
            syncer: &self.syncer,
        };
        folders.amend(change)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        self.release();
    }
}
