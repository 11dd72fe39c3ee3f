//! Keeps tools, packages and bases between runs.
//!
//! An entry is named after all that it depends on, and appears by renaming, so one that exists is
//! complete. Any entry can be made again.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use mrhost_core::cache::{self, is_private};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::pages;
use mrhost_sandbox::bundle::Files;
use mrhost_sandbox::bundle::USUAL_SECTION;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Past this many bytes, the entries that were used longest ago are removed.
const CAPACITY: u64 = 2 << 30;
/// What a killed run left is removed after this long.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// This file in a folder entry says how many files and folders the entry was made with.
const FILE_COUNT: &str = ".mrhost-count";
/// An entry whose name starts so takes minutes to make, and is read only for new requirements.
pub(crate) const COSTLY: &str = "recipe-";
/// So it counts as used for this long after it was.
const COSTLY_GRACE: Duration = Duration::from_secs(90 * 24 * 3600);
/// The companion wheel installs ready entries here, below the folder above the program's.
const COMPANION: &str = "share/mrhost/python";
const HELP: &str = "set XDG_CACHE_HOME to a folder of your own";

/// Returns an entry's name, which changes with any of `inputs`.
pub(crate) fn key<'a>(kind: &str, inputs: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hash = Sha256::new();
    for input in inputs {
        hash.update(input.len().to_le_bytes());
        hash.update(input);
    }
    format!("{kind}-{:.32x}", hash.finalize())
}

/// Returns the paths and contents of `files`, as inputs for [`key`].
pub(crate) fn contents(files: &Files) -> impl Iterator<Item = &[u8]> {
    (files.iter()).flat_map(|(path, content)| [path.as_bytes(), content])
}

pub(crate) struct Cache {
    folder: PathBuf,
    /// This folder of entries is only read.
    pub companion: Option<PathBuf>,
    capacity: u64,
    cancel: Cancel,
}

impl Cache {
    pub(crate) fn open(cancel: Cancel) -> Result<Self> {
        let homeless = || Error::new(ErrorKind::Io, "there is no home folder to keep Python in");
        let folder = cache::folder("python").ok_or_else(|| homeless().with_help(HELP))?;
        let program = env::current_exe().ok();
        let companion = program.and_then(|path| Some(path.parent()?.parent()?.join(COMPANION)));
        Ok(Self {
            companion: companion.filter(|folder| folder.is_dir()),
            ..Self::at(folder, CAPACITY, cancel)?
        })
    }

    fn at(folder: PathBuf, capacity: u64, cancel: Cancel) -> Result<Self> {
        let created = cache::create(&folder).or_cannot("create", &folder);
        let metadata = created.map_err(|error| error.with_help(HELP))?;
        // Programs are run from this folder, so no other user may write to it.
        if !is_private(&metadata) {
            let message = format!("other users can write to {}", folder.display());
            return Err(Error::new(ErrorKind::Io, message).with_help(HELP));
        }
        Ok(Self {
            folder,
            companion: None,
            capacity,
            cancel,
        })
    }

    /// Reads or makes a file entry. It ends with a checksum, so that a damaged one is made again.
    pub(crate) fn bytes(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let read = |path: &Path| {
            let mut bytes = pages::read(path, USUAL_SECTION).ok()?;
            let checksum = bytes.split_off(bytes.len().checked_sub(4)?);
            (checksum == crc32fast::hash(&bytes).to_le_bytes()).then_some(bytes)
        };
        self.entry(name, read, |partial| {
            let bytes = make()?;
            let checked = [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat();
            fs::write(partial, checked).or_cannot("write", partial)?;
            Ok(bytes)
        })
    }

    /// Finds a folder entry, or has `fill` fill an empty one. One that lost files is made again.
    pub(crate) fn folder(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let count = |path: &Path| WalkDir::new(path).into_iter().count();
        let read = |path: &Path| {
            let made: usize = fs::read_to_string(path.join(FILE_COUNT))
                .ok()?
                .parse()
                .ok()?;
            (count(path) > made).then(|| path.to_owned())
        };
        self.entry(name, read, |partial| {
            fs::create_dir(partial).or_cannot("create", partial)?;
            fill(partial)?;
            fs::write(partial.join(FILE_COUNT), count(partial).to_string())
                .or_cannot("write in", partial)?;
            Ok(self.folder.join(name))
        })
    }

    fn entry<T>(
        &self,
        name: &str,
        read: impl Fn(&Path) -> Option<T>,
        make: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let path = self.folder.join(name);
        let find = || {
            // The time only orders evictions, so a read-only cache still serves.
            let _ = File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
            read(&path).or_else(|| read(&self.companion.as_ref()?.join(name)))
        };
        if let Some(found) = find() {
            return Ok(found);
        }
        let _lock = self.lock(name)?;
        if let Some(found) = find() {
            return Ok(found);
        }
        let scratch = self.scratch()?;
        let partial = scratch.path().join(name);
        // A damaged folder would stand in the way of the rename.
        let _ = fs::rename(&path, scratch.path().join(".damaged"));
        let made = make(&partial)?;
        // A run that did not see our lock may have made the same folder.
        let renamed = fs::rename(&partial, &path);
        (renamed.or_else(|error| path.is_dir().then_some(()).ok_or(error)))
            .or_cannot("create", &path)?;
        self.evict(name);
        Ok(made)
    }

    /// Creates a folder for temporary files, on the cache's file system.
    pub(crate) fn scratch(&self) -> Result<tempfile::TempDir> {
        let scratch = tempfile::Builder::new()
            .prefix(".partial-")
            .tempdir_in(&self.folder);
        scratch.or_cannot("make a folder in", &self.folder)
    }

    /// The lock only saves work: runs that need the same entry wait for the first to make it.
    fn lock(&self, name: &str) -> Result<File> {
        let path = self.folder.join(format!(".{name}.lock"));
        let lock = File::create(&path).or_cannot("create", &path)?;
        while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            self.cancel.check()?;
            thread::sleep(Duration::from_millis(20));
        }
        Ok(lock)
    }

    /// Spares the entry `newest`. This ignores failures, because another run may be evicting too.
    fn evict(&self, newest: &str) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let used = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry));
        let mut entries: Vec<_> = entries.filter_map(used).collect();
        entries.sort_by_cached_key(|(used, entry)| {
            let is_costly = (entry.file_name().as_encoded_bytes()).starts_with(COSTLY.as_bytes());
            Reverse(*used + COSTLY_GRACE * u32::from(is_costly))
        });
        let mut kept = 0;
        for (used, entry) in entries {
            let is_unwanted = if entry.file_name().as_encoded_bytes().starts_with(b".") {
                used.elapsed().is_ok_and(|age| age > ABANDONED)
            } else {
                let files = WalkDir::new(entry.path()).into_iter().flatten();
                let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
                kept += sizes.sum::<u64>();
                kept > self.capacity && entry.file_name() != newest
            };
            // The entry is moved before it is removed, so that no run finds half a folder.
            if is_unwanted && let Ok(trash) = self.scratch() {
                let _ = fs::rename(entry.path(), trash.path().join("entry"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn cache(folder: &tempfile::TempDir, capacity: u64) -> Cache {
        Cache::at(folder.path().join("cache"), capacity, Cancel::default()).unwrap()
    }

    #[test]
    fn runs_side_by_side_make_an_entry_once_and_again_if_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let made = AtomicUsize::new(0);
        let get = || {
            let make = || {
                made.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(30));
                Ok(b"content".into())
            };
            assert_eq!(
                cache(&folder, 100).bytes("entry", make).unwrap(),
                b"content"
            );
        };
        thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(get))));
        assert_eq!(made.load(Relaxed), 1);
        fs::write(folder.path().join("cache/entry"), "cut short").unwrap();
        get();
        assert_eq!(made.load(Relaxed), 2);
    }

    #[test]
    fn a_folder_that_has_lost_a_file_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let fill = |path: &Path| fs::write(path.join("tool"), "x").or_cannot("write", path);
        let tool = cache(&folder, 1 << 20)
            .folder("entry", fill)
            .unwrap()
            .join("tool");
        cache(&folder, 1 << 20)
            .folder("entry", |_| panic!("it is whole"))
            .unwrap();
        fs::remove_file(&tool).unwrap();
        cache(&folder, 1 << 20).folder("entry", fill).unwrap();
        assert!(tool.exists());
    }

    #[test]
    fn a_built_package_outlasts_newer_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 250);
        let names = [&format!("{COSTLY}a"), "b", "c"];
        for name in names {
            cache.bytes(name, || Ok(vec![0; 100])).unwrap();
            thread::sleep(Duration::from_millis(20));
        }
        let exists = names.map(|name| cache.folder.join(name).exists());
        assert_eq!(exists, [true, false, true]);
    }

    #[test]
    fn the_entry_used_longest_ago_goes_and_a_failure_leaves_none() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 250);
        for name in ["a", "b", "a", "c"] {
            cache.bytes(name, || Ok(vec![0; 100])).unwrap();
            thread::sleep(Duration::from_millis(20));
        }
        assert!(
            cache
                .folder("d", |_| Err(Error::data("no network")))
                .is_err()
        );
        let exists = ["a", "b", "c", "d"].map(|name| cache.folder.join(name).exists());
        assert_eq!(exists, [true, false, true, false]);
    }
}
