//! A step's output as a file that a later step opens by name.

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};
use std::{env, fs, io, process};

use crate::Result;

/// Tests share their process's current folder, so a job that moves it runs alone.
static CURRENT_FOLDER: RwLock<()> = RwLock::new(());

/// Runs `work` in a folder that has these files, and links to all else in the current folder.
pub(super) fn with<T>(files: &[(String, String)], work: impl FnOnce() -> Result<T>) -> Result<T> {
    if files.is_empty() {
        let _shared = CURRENT_FOLDER.read();
        return work();
    }
    let _alone = CURRENT_FOLDER
        .write()
        .unwrap_or_else(PoisonError::into_inner);
    let folder = Folder::create()?;
    for (name, content) in files {
        fs::write(folder.path.join(name), content)?;
    }
    for entry in fs::read_dir(&folder.former)? {
        let entry = entry?;
        let link = folder.path.join(entry.file_name());
        if !link.exists() {
            symlink(entry.path(), link)?;
        }
    }
    env::set_current_dir(&folder.path)?;
    work()
}

#[cfg(not(unix))]
fn symlink(file: PathBuf, link: PathBuf) -> io::Result<()> {
    if file.is_file() {
        fs::copy(file, link)?;
    }
    Ok(())
}

/// Is left and removed even if the job panics.
struct Folder {
    path: PathBuf,
    former: PathBuf,
}

impl Folder {
    fn create() -> io::Result<Self> {
        let former = env::current_dir()?;
        let mut number = process::id();
        loop {
            let path = env::temp_dir().join(format!("mrhost-test-{number}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|()| Self { path, former }),
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The job's own outcome matters more than a folder that is left behind.
        let _ = env::set_current_dir(&self.former);
        let _ = fs::remove_dir_all(&self.path);
    }
}
