//! What a listing finds, and one version of a file to read.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mrhost_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Location;

#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: EntryKind,
}

#[derive(Clone)]
pub enum EntryKind {
    /// A file comes with its version, if the listing gave that.
    File(Option<Version>),
    Folder {
        /// These are the folder's entries, if the listing gave them. S3 lists a whole tree at once.
        entries: Option<Arc<[Entry]>>,
        /// This is the real path, if the folder is a symbolic link.
        link_target: Option<PathBuf>,
    },
    /// A broken link, a pipe or a device is an error only if the job would read it.
    Unreadable(Error),
}

impl Entry {
    pub fn folder(path: PathBuf, entries: Option<Arc<[Self]>>) -> Self {
        Self {
            path,
            kind: EntryKind::Folder {
                entries,
                link_target: None,
            },
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.kind, EntryKind::Folder { .. })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub length: u64,
    /// The time is in nanoseconds since 1970.
    pub modified: i128,
    /// The store identifies this version by the tag, such as an ETag.
    pub tag: Box<[u8]>,
    /// This is the file's own block size, in a store that keeps files in blocks.
    pub block_size: Option<u64>,
    /// Only a local file has this.
    pub change: Option<Change>,
}

/// The last change to a file, as its inode tells it. No program can set this time back.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub inode: u64,
    /// The time is counted from 1970.
    pub time: Duration,
}

/// A file whose stamp has not changed has the same content.
#[derive(Serialize)]
pub struct Stamp<'a>(u64, i128, Option<Change>, &'a [u8]);

/// A block of a file, which ends where the next one starts.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub start: u64,
    pub replicas: Vec<Replica>,
}

/// A machine that holds a block.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Replica {
    pub host: String,
    /// A rack has a name such as `/default-rack`.
    pub rack: String,
}

/// Counts from 1970.
pub(crate) fn nanoseconds(time: SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

impl Version {
    pub(crate) fn new(length: u64, modified: SystemTime, tag: &[u8]) -> Self {
        Self {
            length,
            modified: nanoseconds(modified),
            tag: tag.into(),
            block_size: None,
            change: None,
        }
    }

    /// Returns the time until which a second change could fall in the same tick of the file
    /// system's clock.
    pub fn settles(&self) -> SystemTime {
        let end_of_tick = |Change { time, .. }| match time.subsec_nanos() {
            0 => time + Duration::from_secs(2),
            _ => time + Duration::from_millis(20),
        };
        SystemTime::UNIX_EPOCH + self.change.map(end_of_tick).unwrap_or_default()
    }

    /// Returns the stamp of a file that was first read at the time `read`. Kept work takes a file
    /// as unchanged by this rule alone. Without a stamp, as on HDFS, only the content can tell.
    pub fn stamp(&self, read: SystemTime) -> Option<Stamp<'_>> {
        let is_certain = self.settles() <= read && !self.tag.is_empty();
        // A local tag also names the machine, and a new container has another name.
        let tag = if self.change.is_some() {
            &[]
        } else {
            &*self.tag
        };
        is_certain.then_some(Stamp(self.length, self.modified, self.change, tag))
    }

    pub fn changed(&self, path: &Path, length_now: Option<u64>) -> Error {
        let has_shrunk = length_now.is_some_and(|now| now < self.length);
        let (path, length) = (path.display(), self.length);
        let how = if has_shrunk { "shrank" } else { "changed" };
        Error::data(format!(
            "{path} {how} during the job: it had {length} bytes when it was listed"
        ))
        .with_help("run the job on files that nothing is replacing or rewriting")
    }
}

/// A file as it was when the job listed it. A job may have millions, so a clone is a pointer.
#[derive(Clone)]
pub struct StoredFile(Arc<VersionAt>);

/// What the clones of a [`StoredFile`] share.
pub struct VersionAt {
    pub location: Location,
    pub version: Version,
}

impl Deref for StoredFile {
    type Target = VersionAt;

    fn deref(&self) -> &VersionAt {
        &self.0
    }
}

impl StoredFile {
    pub fn new(location: Location, version: Version) -> Self {
        Self(Arc::new(VersionAt { location, version }))
    }

    pub fn path(&self) -> &Path {
        &self.location.path
    }

    /// See [`Store::open`](super::Store::open).
    pub fn open(&self, horizon: u64) -> Result<Box<dyn ReadAt>> {
        self.location
            .store
            .open(self.path(), &self.version, horizon)
    }
}

pub trait ReadAt: Send + Sync {
    /// Reads some bytes from `offset`. It returns 0 only at the end of the version.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize>;
}
