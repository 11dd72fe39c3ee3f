//! Where the files of an output wait until the whole job has succeeded.
//!
//! Any process can write in a job's [`Workspace`]. Only the one with the [`Claim`] commits.

mod bucket;
mod folder;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use bucket::TEMPORARY;

use super::destination::Destination;
use super::durable::{DurableFile, Syncer, TempPath};
use crate::store::s3::{self, Address, Upload, Uploaded};
use crate::support::error::{OrCannot, Result};
use crate::support::retry::retry;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Workspace {
    /// The output as the user wrote it, which on S3 is also where uploads go.
    shown: OsString,
    /// The folder for attempts' files, unless the output is on S3.
    folder: Option<OsString>,
}

impl Workspace {
    pub(crate) fn is_on_s3(&self) -> bool {
        self.folder.is_none()
    }
}

pub(super) struct Staging {
    pub workspace: Workspace,
    /// None in a process that only works for the job.
    claim: Option<Box<dyn Claim>>,
    syncer: Syncer,
}

/// The sole right to an output. Dropping it before [`Self::publish`] removes all that was written.
trait Claim: Send + Sync {
    /// Replaces any file that an earlier attempt at the same task got this far.
    fn commit_file(&self, file: StagedFile) -> Result<()>;

    /// Does all that it can while the output stays hidden.
    fn seal(&self, syncer: &Syncer) -> Result<()>;

    fn publish(&self, syncer: &Syncer) -> Result<()>;
}

/// A file of the output, being written.
pub(super) enum Sink {
    File(DurableFile),
    Object(Box<Upload>),
}

/// A whole file, and the name that it will have in the output. Dropping it discards it.
pub(super) struct StagedFile {
    content: Content<TempPath, Uploaded>,
    name: String,
    pub len: u64,
}

#[derive(Serialize, Deserialize)]
enum Content<File, Object> {
    File(File),
    Object(Object),
}

/// A [`StagedFile`] on its way from one process to another.
#[derive(Serialize, Deserialize)]
pub(super) struct FileTicket {
    content: Content<OsString, (Option<String>, Vec<String>)>,
    name: String,
    len: u64,
}

/// Refuses an output that the job could not write, and changes nothing.
pub(super) fn check(output: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<()> {
    if s3::is_address(output) {
        return bucket::check(&Address::parse(output)?);
    }
    retry(|| Destination::resolve(output, overwrite)?.check(inputs))
}

impl Staging {
    pub(super) fn claim(output: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Self> {
        let (claim, folder): (Box<dyn Claim>, _) = if s3::is_address(output) {
            let prefix = bucket::Prefix::claim(Address::parse(output)?)?;
            (Box::new(prefix), None)
        } else {
            let folder = folder::Folder::begin(Destination::resolve(output, overwrite)?, inputs)?;
            let root = folder.root.clone().into();
            (Box::new(folder), Some(root))
        };
        let shown = output.into();
        Ok(Self {
            claim: Some(claim),
            ..Self::join(Workspace { shown, folder })
        })
    }

    pub(super) fn join(workspace: Workspace) -> Self {
        Self {
            workspace,
            claim: None,
            syncer: Syncer::default(),
        }
    }

    /// What messages call the output's file `name`.
    pub(super) fn shown(&self, name: &str) -> PathBuf {
        Path::new(&self.workspace.shown).join(name)
    }

    pub(super) fn create(&self, attempt: u64, name: &str) -> Result<Sink> {
        let shown = self.shown(name);
        let Some(folder) = &self.workspace.folder else {
            return Ok(Sink::Object(Upload::to(Address::parse(&shown)?).into()));
        };
        let file = DurableFile::create(Path::new(folder).join(format!("{attempt}-{name}")));
        file.map(Sink::File).or_cannot("create", &shown)
    }

    pub(super) fn close(&self, sink: Sink, name: String) -> Result<StagedFile> {
        let (content, len) = match sink {
            Sink::File(file) => {
                let closed = file.close(&self.syncer);
                let (path, len) = closed.or_cannot("write", &self.shown(&name))?;
                (Content::File(path), len)
            }
            Sink::Object(upload) => {
                let (uploaded, len) = upload.close()?;
                (Content::Object(uploaded), len)
            }
        };
        Ok(StagedFile { content, name, len })
    }

    pub(super) fn redeem(&self, ticket: FileTicket) -> Result<StagedFile> {
        let FileTicket { content, name, len } = ticket;
        let content = match content {
            Content::File(path) => Content::File(TempPath::adopt(path.into())),
            Content::Object((id, parts)) => {
                let address = Address::parse(&self.shown(&name))?;
                Content::Object(Uploaded::adopt(address, id, parts))
            }
        };
        Ok(StagedFile { content, name, len })
    }

    fn held(&self) -> &dyn Claim {
        (self.claim.as_deref()).expect("a worker hands its files over")
    }

    pub(super) fn commit_file(&self, file: StagedFile) -> Result<()> {
        self.held().commit_file(file)
    }

    pub(super) fn seal(&self) -> Result<()> {
        self.held().seal(&self.syncer)
    }

    pub(super) fn publish(&self) -> Result<()> {
        self.held().publish(&self.syncer)
    }

    pub(super) fn fsync_time(&self) -> Duration {
        self.syncer.time()
    }
}

impl StagedFile {
    /// Leaves the file in place, for whoever [redeems](Staging::redeem) the ticket.
    pub(super) fn into_ticket(self) -> FileTicket {
        let Self { content, name, len } = self;
        let content = match content {
            Content::File(path) => Content::File(path.keep().into()),
            Content::Object(uploaded) => Content::Object(uploaded.hand_over()),
        };
        FileTicket { content, name, len }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Object(upload) => upload.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
