//! This machine's file system, and any that is mounted on it.

mod access;
mod amend;
mod commit;
mod destination;
mod durable;
mod new_file;
mod read;

use std::fs::{self, FileType};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use durable::TempPath;
pub use durable::skip_syncs;
pub(crate) use read::VersionReader;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::event::Observer;
use mrhost_core::retry::retry;
use mrhost_core::scratch::ScratchDir;
use mrhost_core::stream::{CancellableReader, open_nonblocking};

use super::{
    Entry, EntryKind, FileWriter, OutputLock, OutputTarget, ReadAt, StagedFile, Store, TempFolder,
    Version, Workspace,
};
use destination::Destination;
use durable::{DurableFile, Syncer};

pub(crate) struct Local {
    cancel: Cancel,
    observer: Observer,
    syncer: Arc<Syncer>,
}

impl Local {
    pub(crate) fn new(cancel: &Cancel, observer: &Observer) -> Self {
        Self {
            cancel: cancel.clone(),
            observer: Arc::clone(observer),
            syncer: Arc::default(),
        }
    }
}

impl Store for Local {
    fn parallel_requests(&self) -> usize {
        1
    }

    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        match or_working_folder(path).symlink_metadata() {
            Ok(found) => Ok(Some(entry(path.into(), found.file_type()))),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(Error::io("read", path, &error)),
        }
    }

    fn list(&self, folder: &Path, _: &str) -> Result<Vec<Entry>> {
        let found = match fs::read_dir(or_working_folder(folder)) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
            found => found.or_cannot("read", folder)?,
        };
        let entries = found.map(|found| {
            self.cancel.check()?;
            let found = found.or_cannot("read", folder)?;
            let kind = found.file_type().or_cannot("read", folder)?;
            Ok(entry(folder.join(found.file_name()), kind))
        });
        entries.collect()
    }

    fn version(&self, path: &Path) -> Result<Version> {
        self.cancel.check()?;
        retry(|| read::version(path).or_cannot("read", path))
    }

    fn open(&self, path: &Path, version: &Version, _: u64) -> Result<Box<dyn ReadAt>> {
        Ok(Box::new(VersionReader::open(path, version, &self.cancel)?))
    }

    fn read(&self, path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)> {
        let file = open_nonblocking(path).or_cannot(action, path)?;
        let length = file.metadata().or_cannot(action, path)?.len();
        Ok((Box::new(CancellableReader::new(file, &self.cancel)), length))
    }

    fn local_path(&self, path: &Path) -> Result<Option<PathBuf>> {
        Ok(Some(path.into()))
    }

    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()> {
        retry(|| Destination::resolve(target.path, target.mode)?.check(target.inputs))
    }

    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>> {
        let destination = Destination::resolve(target.path, target.mode)?;
        let lock = commit::FolderLock::take(destination, target.inputs, self);
        Ok(Box::new(lock?))
    }

    fn stage(
        &self,
        workspace: &Workspace,
        attempt: u64,
        name: &str,
    ) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(DurableFile::create(
            workspace,
            attempt,
            name,
            &self.syncer,
        )?))
    }

    fn discard(&self, workspace: &Workspace, file: &StagedFile) {
        // If this fails, the file is removed with the workspace.
        let _ = fs::remove_file(durable::staged_path(workspace.folder(), file));
    }

    fn create(&self, path: &Path, content: &[u8]) -> Result<bool> {
        durable::create(path, content, &self.syncer).or_cannot("write", path)
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        let remove = |path: &Path| match fs::remove_file(path) {
            Err(error) if error.kind() == NotFound => Ok(()),
            removed => removed.or_cannot("remove", path),
        };
        paths.iter().try_for_each(|path| retry(|| remove(path)))
    }

    fn create_file(&self, path: &Path, overwrite: bool) -> Result<Box<dyn crate::NewFile>> {
        Ok(Box::new(new_file::HiddenFile::create(
            path,
            overwrite,
            &self.syncer,
        )?))
    }

    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>> {
        let output = self.absolute(output)?;
        let parent = output.ancestors().skip(1).find(|folder| folder.is_dir());
        Ok(Box::new(ScratchDir::create(parent.unwrap_or(&output))?))
    }

    fn absolute(&self, path: &Path) -> Result<PathBuf> {
        std::path::absolute(path).or_cannot("find", path)
    }

    fn fsync_time(&self) -> Duration {
        self.syncer.time()
    }
}

/// Removes a file or a whole folder, if it can.
pub fn remove(path: &Path) {
    let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}

impl TempFolder for ScratchDir {
    fn remove(&self, path: &Path) {
        remove(path);
    }

    fn path(&self) -> &Path {
        self.path()
    }
}

/// A relative glob starts from the empty path, so that its matches have no `./`.
fn or_working_folder(path: &Path) -> &Path {
    if path.as_os_str().is_empty() {
        Path::new(".")
    } else {
        path
    }
}

fn entry(path: PathBuf, kind: FileType) -> Entry {
    let kind = entry_kind(&path, kind).unwrap_or_else(EntryKind::Unreadable);
    Entry { path, kind }
}

fn entry_kind(path: &Path, mut kind: FileType) -> Result<EntryKind> {
    let is_link = kind.is_symlink();
    if is_link {
        kind = path.metadata().or_cannot("read", path)?.file_type();
    }
    if kind.is_file() {
        return Ok(EntryKind::File(None));
    }
    if !kind.is_dir() {
        let message = format!("{} is a pipe, socket or device", path.display());
        return Err(Error::data(message).with_help("leave it out with --exclude"));
    }
    let link_target = is_link.then(|| path.canonicalize()).transpose();
    Ok(EntryKind::Folder {
        entries: None,
        link_target: link_target.or_cannot("read", path)?,
    })
}
