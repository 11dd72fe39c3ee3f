//! A file in the scratch folder, from which the [`Keeper`](super::Keeper) takes a copy.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use mrhost_core::cost::DiskCharge;

pub(super) fn staged_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("entry-{number}"))
}

/// The first write makes the file, and dropping this removes it.
pub(super) struct Staged {
    pub number: u64,
    path: PathBuf,
    file: Option<File>,
    charge: DiskCharge,
}

impl Staged {
    pub(super) fn new(folder: &Path, number: u64, charge: DiskCharge) -> Self {
        Self {
            number,
            path: staged_path(folder, number),
            file: None,
            charge,
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.file.is_some()
    }

    /// Returns whether all the bytes were written.
    pub(super) fn write(&mut self, bytes: &[u8]) -> bool {
        if self.file.is_none() {
            self.file = File::create_new(&self.path).ok();
        }
        self.charge.grow(bytes.len() as u64).is_ok()
            && (self.file.as_mut()).is_some_and(|file| file.write_all(bytes).is_ok())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.exists() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
