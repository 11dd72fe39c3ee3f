//! Where files are: this machine's file system, an object store or HDFS.
//!
//! A job owns a registry of [`Stores`], which turns a path or URL into a [`Location`]. The rest of
//! the crate calls the location's [`Store`], and never asks which kind it is. A new store is a
//! folder that implements the trait, and a line in [`registry`].

mod access;
mod amend;
mod commit;
mod file;
mod hdfs;
pub mod local;
mod mounted;
mod new_file;
mod object;
mod registry;
mod relayed;
mod windows;

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use amend::{Amendment, is_journal};
pub use commit::{
    FileWriter, OutputLock, OutputTarget, SUCCESS, StagedFile, TempFolder, Workspace, WriteMode,
    is_output_name, new_tag, tag_of,
};
pub use file::{Block, Entry, EntryKind, ReadAt, Replica, StoredFile, Version};
pub use local::skip_syncs;
pub use mounted::{
    JOB_VARIABLE, MOUNTS_VARIABLE, Mount, UPLOAD, as_submitted, is_mounted, upload_place,
};
pub use new_file::NewFile;
pub use object::is_secret_variable;
pub use registry::{FLAGS, StoreOptions, Stores, check_scheme, is_url};
pub use relayed::{Opened, Relay};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::retry::retry;

/// Every path here is whole, as the user would write it: `data/a.txt` or `s3://bucket/a.txt`.
/// Every wait ends when the job is cancelled.
pub trait Store: Send + Sync {
    /// Returns how many small requests are worth having under way at once.
    fn parallel_requests(&self) -> usize;

    /// Returns what is at `path`, if anything.
    fn find(&self, path: &Path) -> Result<Option<Entry>>;

    /// Lists what is directly in `folder`, in any order, or nothing if it is not a folder. Names
    /// that do not begin with `name_start` may be left out.
    fn list(&self, folder: &Path, name_start: &str) -> Result<Vec<Entry>>;

    /// Lists `folder` and nothing below it, in a store whose [`Self::list`] gives the whole tree.
    fn list_level(&self, _folder: &Path) -> Result<Option<Vec<Entry>>> {
        Ok(None)
    }

    /// Returns the version that the file has now.
    fn version(&self, path: &Path) -> Result<Version>;

    /// Opens that version of a file. Any read that would see another fails.
    /// Nothing past the offset `horizon` is worth reading ahead.
    fn open(&self, path: &Path, version: &Version, horizon: u64) -> Result<Box<dyn ReadAt>>;

    /// Opens a file to be read once, and returns its length, which is 0 for a pipe. A failure says
    /// "cannot `action`".
    fn read(&self, path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)>;

    /// Returns the file's path on this machine, if it has one.
    fn local_path(&self, _path: &Path) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// Returns the machines that hold these bytes. Hadoop says `localhost` for local files and S3.
    fn block_hosts(&self, _path: &Path, _bytes: Range<u64>) -> Result<Vec<String>> {
        Ok(vec!["localhost".into()])
    }

    /// Returns the file's blocks in order, if this store has blocks. They take the place of
    /// [`Self::block_hosts`].
    fn blocks(&self, _path: &Path) -> Result<Option<Vec<Block>>> {
        Ok(None)
    }

    /// Refuses an output that the job could not write, and changes nothing.
    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()>;

    /// Does what [`Self::check_output`] does, and keeps other jobs away from the output.
    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>>;

    /// Starts the output's file `name`, which stays hidden. No other file with the same last
    /// component has the number `attempt`.
    fn stage(&self, workspace: &Workspace, attempt: u64, name: &str)
    -> Result<Box<dyn FileWriter>>;

    /// Removes a staged file that will not be committed, or warns that it is left.
    fn discard(&self, workspace: &Workspace, file: &StagedFile);

    /// Makes a small file appear whole, with the folders above it. It returns false, and changes
    /// nothing, if the name is taken.
    fn create(&self, path: &Path, content: &[u8]) -> Result<bool>;

    /// Removes the files that exist among `paths`, even once the job is cancelled. All belong to
    /// one output.
    fn remove(&self, paths: &[PathBuf]) -> Result<()>;

    /// Starts an output that is one file. Unless it may `overwrite`, it never replaces another.
    fn create_file(&self, path: &Path, _overwrite: bool) -> Result<Box<dyn NewFile>> {
        Err(new_file::not_writable(path))
    }

    /// Makes a new folder that anyone who can write `output` can reach.
    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>>;

    /// Returns `path` as another process must name it.
    fn absolute(&self, path: &Path) -> Result<PathBuf> {
        Ok(path.into())
    }

    /// Returns the variables that a task on another machine must set, or unset, to use this store.
    fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        Ok(Vec::new())
    }

    /// Returns `text` without this store's credentials.
    fn redact(&self, text: String) -> String {
        text
    }

    /// Returns the time spent in fsync so far, summed over the threads.
    fn fsync_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// A path, and the store that it is in.
#[derive(Clone)]
pub struct Location {
    pub store: Arc<dyn Store>,
    pub path: PathBuf,
}

impl Location {
    /// Returns the location of another path in the same store.
    pub fn with_path(&self, path: PathBuf) -> Self {
        Self {
            store: Arc::clone(&self.store),
            path,
        }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    pub fn find(&self) -> Result<Option<Entry>> {
        self.store.find(&self.path)
    }

    /// See [`Store::read`].
    pub fn read(&self, action: &str) -> Result<(Box<dyn Read>, u64)> {
        self.store.read(&self.path, action)
    }

    /// Calls [`Store::create`], and returns whether the file now has `content`. That is so too
    /// after an attempt that succeeded although its answer was lost.
    pub fn create(&self, content: &[u8]) -> Result<bool> {
        retry(|| {
            if self.store.create(&self.path, content)? {
                return Ok(true);
            }
            // An object store also refuses a put while another is under way, which may yet fail.
            if self.find()?.is_none() {
                return Ok(false);
            }
            let mut found = Vec::new();
            let mut file = self.read("read")?.0.take(content.len() as u64 + 1);
            file.read_to_end(&mut found).or_cannot("read", &self.path)?;
            Ok(found == content)
        })
    }

    /// Removes these files of this folder. See [`Store::remove`].
    pub fn remove(&self, names: &[impl AsRef<Path>]) -> Result<()> {
        let paths = names.iter().map(|name| self.path.join(name));
        self.store.remove(&Vec::from_iter(paths))
    }

    /// Returns the file at its current version.
    pub fn current(self) -> Result<StoredFile> {
        let version = self.store.version(&self.path)?;
        Ok(StoredFile::new(self, version))
    }
}
