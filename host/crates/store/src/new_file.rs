//! An output that is one file, which appears whole or not at all.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, Result};

use crate::commit::will_not_replace;
use crate::{EntryKind, Location};

/// A file that nobody sees until it is published. Dropping it discards it.
pub trait NewFile: Write + Send {
    /// Makes the bytes durable, and then gives the file its name in one step.
    fn publish(self: Box<Self>) -> Result<()>;
}

pub(crate) fn file_exists(path: &Path) -> Error {
    Error::usage(format!("the output {} already exists", path.display()))
        .with_help("choose another --output, or add --overwrite to replace it")
}

pub(crate) fn not_writable(path: &Path) -> Error {
    Error::usage(format!("this process cannot write {}", path.display()))
}

/// Returns the folder and the name of a file, whose path is known to end in an extension.
pub(crate) fn folder_and_name(path: &Path) -> (&Path, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (path.parent().unwrap_or(path), name.into())
}

impl Location {
    /// Refuses a file that the job could not write here, and changes nothing. The job reads
    /// `inputs`, so `overwrite` must not replace them.
    pub fn check_new_file(&self, overwrite: bool, inputs: &[PathBuf]) -> Result<()> {
        let Some(found) = self.find()? else {
            return Ok(());
        };
        let refuse = |reason: &str| will_not_replace(&self.path, reason);
        match found.kind {
            EntryKind::Folder { .. } => {
                let path = self.path.display();
                let message = format!("the output {path} is a folder, and the job writes one file");
                Err(Error::usage(message).with_help(
                    "remove it, or choose another --output; with --output-format, a job writes a folder",
                ))
            }
            _ if !overwrite => Err(file_exists(&self.path)),
            EntryKind::Unreadable(_) => Err(refuse("it is not a regular file")),
            EntryKind::File(_) if self.is_among(inputs) => Err(refuse("the job reads it")),
            EntryKind::File(_) => Ok(()),
        }
    }

    /// Local files are compared by inode, so another spelling of the path changes nothing.
    fn is_among(&self, paths: &[PathBuf]) -> bool {
        let inode = |path: &Path| {
            let found = fs::metadata(self.store.local_path(path).ok()??).ok()?;
            Some((found.dev(), found.ino()))
        };
        let own = inode(&self.path);
        (paths.iter()).any(|path| *path == self.path || (own.is_some() && inode(path) == own))
    }
}
