//! How an output's files wait, hidden, until the whole job has succeeded.
//!
//! Any process can stage files in a job's [`Workspace`]. Only the one with the [`OutputLock`]
//! commits them.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mrhost_core::error::{Code, Error, ErrorKind, Result};
use mrhost_core::scratch::random_number;
use serde::{Deserialize, Serialize};

use crate::Amendment;

/// The empty file that marks a whole output.
pub const SUCCESS: &str = "_SUCCESS";

const TAG_DIGITS: usize = 24;

/// What a job does about an output that is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// It refuses it.
    Create,
    /// It replaces all of it.
    Overwrite,
    /// It makes an [`Amendment`] to it, and keeps other jobs away meanwhile.
    Amend,
    /// It only [reveals](OutputLock::reveal) files in it, as other jobs may do at the same time.
    Share,
}

impl WriteMode {
    pub fn whole(overwrites: bool) -> Self {
        if overwrites {
            Self::Overwrite
        } else {
            Self::Create
        }
    }

    pub fn keeps_files(self) -> bool {
        matches!(self, Self::Amend | Self::Share)
    }
}

pub struct OutputTarget<'a> {
    pub path: &'a Path,
    pub mode: WriteMode,
    /// These are all the paths that the job reads. Overwriting must not remove them.
    pub inputs: &'a [PathBuf],
}

pub(crate) fn output_exists(output: &Path) -> Error {
    Error::usage(format!("the output {} already exists", output.display()))
        .with_help("choose another --output, or add --overwrite to replace a job's output")
        .with_code(Code::OutputExists)
}

pub(crate) fn will_not_add(output: &Path, reason: &str) -> Error {
    Error::usage(format!(
        "cannot add files to {}: {reason}",
        output.display()
    ))
    .with_help("choose another --output")
}

/// Makes the error for a [removal](crate::Store::remove) that has warned of its own failure.
pub(crate) fn not_removed(first: &Path) -> Error {
    Error::new(ErrorKind::Io, format!("cannot remove {}", first.display()))
        .with_help("check that this user may delete files there")
}

/// Returns text that sets one job's files apart from all others. Later jobs' tags sort later.
pub fn new_tag() -> String {
    let millis = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis();
    format!("{millis:011x}{:013x}", random_number() >> 12)
}

/// Returns the tag in a file's name, such as `part-r-00000-TAG.csv`.
pub fn tag_of(name: &str) -> Option<&str> {
    let stem = name.rsplit('/').next()?.split('.').next()?;
    let (_, tag) = stem.rsplit_once('-')?;
    (tag.len() == TAG_DIGITS && tag.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(tag)
}

pub(crate) fn output_locked(output: &Path) -> Error {
    Error::usage(format!("another job is writing to {}", output.display()))
        .with_code(Code::OutputLocked)
}

pub(crate) fn will_not_replace(output: &Path, reason: &str) -> Error {
    let output = output.display();
    Error::usage(format!("--overwrite will not replace {output}: {reason}"))
        .with_help("choose another --output")
}

/// Returns whether `name` could be a partition folder, or the folder of a named output.
pub(crate) fn is_output_folder(name: &str) -> bool {
    name.contains('=') || name.starts_with('_')
}

/// Returns whether `name` is that of a part file, a named output, or a hidden file such as
/// `_SUCCESS` or one of Hadoop's checksums.
pub fn is_output_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let stem = &stem[..stem.len() - tag_of(stem).map_or(0, |tag| tag.len() + 1)];
    let unnumbered = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_named = stem.len() - unnumbered.len() >= 5
        && (unnumbered.ends_with("-m-") || unnumbered.ends_with("-r-"));
    is_named || name.starts_with("part-") || name.starts_with(['_', '.'])
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Workspace {
    /// This is the output's path as the user wrote it.
    output: OsString,
    /// Staged files wait here. The path does not depend on the working folder.
    folder: OsString,
    /// The job adds to an output, and puts this [tag](new_tag) in the name of each file.
    pub tag: Option<String>,
}

impl Workspace {
    pub(crate) fn new(output: &Path, folder: &Path) -> Self {
        Self {
            output: output.into(),
            folder: folder.into(),
            tag: None,
        }
    }

    pub fn output(&self) -> &Path {
        self.output.as_ref()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.as_ref()
    }
}

/// A file being staged. Dropping it discards it.
pub trait FileWriter: Write + Send {
    /// Makes the bytes durable. The caller must then commit or discard the file.
    fn close(self: Box<Self>) -> Result<StagedFile>;
}

/// A whole file that is still hidden. It can be sent to the process that commits.
#[derive(Clone, Serialize, Deserialize)]
pub struct StagedFile {
    /// This is the file's path within the output.
    pub name: String,
    pub length: u64,
    /// The store finds the file by this: a temporary name, or an upload and its parts.
    pub(crate) handle: Vec<String>,
}

/// The sole right to an output. Dropping it before [`Self::publish`] removes all that was committed.
pub trait OutputLock: Send + Sync {
    fn workspace(&self) -> Workspace;

    /// Makes the file part of the output, in place of any earlier one of that name.
    fn commit_file(&self, file: &StagedFile) -> Result<()>;

    /// Does as much of the commit as it can while the output stays hidden.
    fn seal(&self) -> Result<()>;

    /// Makes the output appear.
    fn publish(&self) -> Result<()>;

    /// Makes these committed files appear in the output, one after another, in place of
    /// [`Self::publish`]. After a failure, any of them may be there.
    fn reveal(&self, names: &[String]) -> Result<()>;

    /// Makes the whole change in one step, in place of [`Self::publish`]. It returns false, and
    /// changes nothing, if it cannot.
    fn amend_at_once(&self, _change: &Amendment) -> Result<bool> {
        Ok(false)
    }
}

/// A temporary folder, which is removed when it is dropped.
pub trait TempFolder {
    fn path(&self) -> &Path;

    /// Removes a file or a folder inside it early, if it can.
    fn remove(&self, path: &Path);
}
