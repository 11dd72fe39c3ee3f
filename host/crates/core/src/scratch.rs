//! Temporary folders that a later run removes if this one is killed.
//!
//! A folder belongs to whoever holds the lock on its lock file. The kernel drops that lock when a
//! process dies, so a folder that can be locked is a leftover.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::retry::retry;

const PREFIX: &str = ".mrhost-scratch-";
const LOCK: &str = ".lock";

/// A private folder for one job's temporary files, removed on drop.
#[derive(Debug)]
pub struct ScratchDir(LockedDir);

impl ScratchDir {
    /// Makes a folder in `parent`, and removes those that this user's killed runs left there.
    pub fn create(parent: &Path) -> Result<Self> {
        sweep(parent);
        retry(|| {
            loop {
                let name = format!("{PREFIX}{:016x}", random_number());
                match LockedDir::claim(&parent.join(name)) {
                    Ok(Some(folder)) => return Ok(Self(folder)),
                    // Another run's sweep took the folder before it was locked.
                    Ok(None) => {}
                    Err(error) => {
                        let error = Error::io("make a temporary folder in", parent, &error);
                        return Err(error.with_help("--temp-dir chooses another place"));
                    }
                }
            }
        })
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn into_locked(self) -> LockedDir {
        self.0
    }
}

/// Returns a random number, such as for a name that no other run has.
pub fn random_number() -> u64 {
    RandomState::new().hash_one(())
}

fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let suffix = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        if suffix.is_some_and(|suffix| u64::from_str_radix(suffix, 16).is_ok()) {
            drop(LockedDir::claim(&entry.path()));
        }
    }
}

/// A folder of mode 0700 that no other run uses, removed on drop.
#[derive(Debug)]
pub struct LockedDir {
    path: PathBuf,
    /// The lock is on a file, because NFS would not show a folder's lock to other machines. It is
    /// `None` once the folder is given up.
    lock: Option<File>,
}

impl LockedDir {
    /// Makes the folder, or takes over a leftover with its content. Returns `None` if a live run
    /// has the folder.
    pub fn claim(path: &Path) -> io::Result<Option<Self>> {
        for _ in 0..100 {
            let made = match DirBuilder::new().mode(0o700).create(path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
                made => made.map(|()| true)?,
            };
            match Self::lock(path, made) {
                // Its holder removed it meanwhile.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if made => {
                    let _ = fs::remove_dir(path);
                    return Err(error);
                }
                outcome => return outcome,
            }
        }
        Err(io::Error::other("its lock file keeps changing"))
    }

    fn lock(path: &Path, made: bool) -> io::Result<Option<Self>> {
        let folder = fs::symlink_metadata(path)?;
        if !folder.is_dir() || !(made || folder.uid() == rustix::process::geteuid().as_raw()) {
            return Err(io::Error::other("it exists and is not this user's folder"));
        }
        let lock = File::options()
            .create(true)
            .append(true)
            .custom_flags(libc::O_NOFOLLOW)
            .open(path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                // On a file system without locks, no later run could remove it.
                if made {
                    let _ = fs::remove_file(path.join(LOCK));
                }
                return Err(error);
            }
        }
        if fs::symlink_metadata(path.join(LOCK))?.ino() != lock.metadata()?.ino() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Some(Self {
            path: path.to_owned(),
            lock: Some(lock),
        }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes all but the lock.
    pub fn clear(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != LOCK {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Unlocks the folder and leaves its content for the next run.
    pub fn abandon(mut self) {
        self.lock = None;
    }
}

impl Drop for LockedDir {
    fn drop(&mut self) {
        // The lock file goes last: from then on another run may claim the folder, and then the
        // folder is not empty and stays. After any failure, the next run finishes the removal.
        if self.lock.is_some() && self.clear().is_ok() {
            let _ = fs::remove_file(self.path.join(LOCK));
            self.lock = None;
            let _ = fs::remove_dir(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sweeps_leftovers_and_nothing_else() {
        let parent = tempfile::tempdir().unwrap();
        let live = ScratchDir::create(parent.path()).unwrap();
        assert_eq!(fs::metadata(live.path()).unwrap().mode() & 0o777, 0o700);
        let killed = ScratchDir::create(parent.path()).unwrap();
        let leftover = killed.path().to_owned();
        fs::write(leftover.join("spill"), "x").unwrap();
        killed.0.abandon();
        let kept = parent.path().join("kept");
        fs::create_dir_all(kept.join("data")).unwrap();
        std::os::unix::fs::symlink(&kept, parent.path().join(format!("{PREFIX}0"))).unwrap();

        drop(ScratchDir::create(parent.path()).unwrap());
        assert!(live.path().exists() && kept.join("data").exists() && !leftover.exists());
        drop(live);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_sweep_never_takes_a_live_folder() {
        let parent = tempfile::tempdir().unwrap();
        let churn = || {
            for _ in 0..100 {
                let scratch = ScratchDir::create(parent.path()).unwrap();
                fs::write(scratch.path().join("spill"), "x").unwrap();
                std::thread::yield_now();
                assert_eq!(fs::read(scratch.path().join("spill")).unwrap(), b"x");
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(churn);
            }
        });
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
