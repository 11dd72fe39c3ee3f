//! The hidden folder beside the output, in which the output is put together.
//!
//! ```text
//! .NAME.mrhost-tmp/
//!   lock                open for writing, so under a lease, while a job aims at NAME
//!   job-RANDOM/         private, if there is an earlier NAME
//!     attempt-RANDOM    a staged file
//!     new/              the committed files; one rename makes this folder NAME
//!     old/              the earlier NAME, from just before that rename
//! ```
//!
//! A job that takes the lock removes any other job's folder. No call makes a folder on its way, so
//! a job that has lost its lease can commit nothing more.
//!
//! Jobs that share an output take no lock, and each has such a folder with a random name.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use hdfs_native::file::FileWriter;
use hdfs_native::{Client, HdfsError, WriteOptions};
use mrhost_core::error::{Error, Result};
use mrhost_core::retry::retry;
use mrhost_core::scratch::random_number;
use mrhost_core::threads::lock;

use super::access::{PRIVATE, make_staging_folder};
use super::address::{self, Address, status};
use super::write;
use crate::commit::{
    is_output_folder, is_output_name, output_exists, output_locked, will_not_add, will_not_replace,
};
use crate::{Amendment, OutputLock, SUCCESS, StagedFile, TempFolder, Workspace, WriteMode, access};

const LOCK: &str = "lock";
const NEW: &str = "new";
const OLD: &str = "old";
/// The umask, or a default ACL, narrows this.
const USUAL_MODE: u32 = 0o777;

pub(super) struct Destination {
    pub address: Address,
    pub mode: WriteMode,
    /// These are inputs on HDFS at or below the output's path, in any cluster.
    pub inputs_below: Vec<Address>,
}

impl Destination {
    /// Returns whether there is an earlier output to replace or add to. It refuses anything else there.
    pub(super) fn check(&self) -> Result<bool> {
        let output = &self.address;
        if output.path == "/" {
            let message = format!("{} cannot be the --output folder", output.shown.display());
            return Err(Error::usage(message));
        }
        let Some(found) = output.status("use")? else {
            return Ok(false);
        };
        match self.mode {
            WriteMode::Create => return Err(output_exists(&output.shown)),
            WriteMode::Overwrite => {}
            _ if found.isdir => return Ok(true),
            _ => return Err(will_not_add(&output.shown, "it is not a folder")),
        }
        let refuse = |reason: &str| Err(will_not_replace(&output.shown, reason));
        if !found.isdir {
            return refuse("it is not a folder");
        }
        // Two names may stand for one cluster, which then has the same folder under both.
        for input in &self.inputs_below {
            let there = Address {
                path: output.path.clone(),
                ..input.clone()
            };
            let there = there.status("read")?;
            if there.is_some_and(|status| status.modification_time == found.modification_time) {
                return refuse(&format!("it holds the input {}", input.shown.display()));
            }
        }
        match self.foreign_content()? {
            Some(why) => refuse(&format!("it is not a job's output ({why})")),
            None => Ok(true),
        }
    }

    /// Returns a reason if the folder is neither empty nor the output of a finished job.
    fn foreign_content(&self) -> Result<Option<String>> {
        let (mut folders, mut is_whole) = (vec![self.address.clone()], None);
        while let Some(folder) = folders.pop() {
            let entries = folder.list()?;
            let is_marked = entries.iter().any(|entry| address::name(entry) == SUCCESS);
            is_whole.get_or_insert(is_marked || entries.is_empty());
            for entry in &entries {
                let name = address::name(entry);
                if entry.isdir && is_output_folder(name) {
                    folders.push(folder.join(name));
                } else if entry.isdir || !is_output_name(name) {
                    let inner = &entry.path[self.address.path.len() + 1..];
                    return Ok(Some(format!("it holds {inner}")));
                }
            }
        }
        Ok((is_whole == Some(false)).then(|| format!("it has no {SUCCESS}")))
    }
}

/// Takes the lease on the file at `path`, unless a live job holds it.
pub(super) async fn take_lease(
    client: Client,
    path: String,
) -> hdfs_native::Result<Option<FileWriter>> {
    let opened = match client.create(&path, WriteOptions::default()).await {
        // The NameNode allows this once the holder has not renewed its lease for a minute.
        Err(HdfsError::AlreadyExists(_)) => client.append(&path).await,
        created => created,
    };
    match opened {
        // If the file is gone, its holder has only just ended.
        Err(HdfsError::AlreadyExists(_) | HdfsError::FileNotFound(_)) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Restores the earlier output if `job` moved it aside but never put the new one in its place.
async fn restore(client: &Client, job: &str, output: &str) -> hdfs_native::Result<()> {
    let (old, new) = (format!("{job}/{OLD}"), format!("{job}/{NEW}"));
    if status(client, &old).await?.is_some()
        && status(client, &new).await?.is_some()
        && status(client, output).await?.is_none()
    {
        client.rename(&old, output, false).await?;
    }
    Ok(())
}

pub(super) struct LeaseLock {
    destination: Destination,
    root: Address,
    job: Address,
    /// These partition folders have been made already.
    partitions: Mutex<HashSet<String>>,
    /// The library renews the lease while this lives.
    _lease: FileWriter,
}

impl LeaseLock {
    pub(super) fn take(destination: Destination) -> Result<Self> {
        destination.check()?;
        let output = destination.address.clone();
        let root = match destination.mode {
            WriteMode::Share => output.beside(&format!("mrhost-tmp-{:016x}", random_number())),
            _ => output.beside("mrhost-tmp"),
        };
        let lock = root.join(LOCK).shown_as(output.shown.clone());
        let Some(lease) = retry(|| lock.call("create", take_lease))? else {
            return Err(output_locked(&output.shown).with_help(
                "wait for it, or choose another --output; a killed job's lock ends within a minute",
            ));
        };
        for other in root.list()?.iter().filter(|entry| entry.isdir) {
            let (other, output) = (root.join(address::name(other)), output.path.clone());
            other.call("restore the output from", |client, job| async move {
                restore(&client, &job, &output).await
            })?;
            other.remove("remove")?;
        }
        let this = Self {
            destination,
            job: root.join(&format!("job-{:016x}", random_number())),
            root,
            partitions: Mutex::default(),
            _lease: lease,
        };
        // The output may have been restored, or committed by the job that had the lock.
        match this.destination.check()? {
            true => make_staging_folder(&output, &this.job)?,
            false => this.job.make_folder(USUAL_MODE, "create")?,
        }
        this.job.join(NEW).make_folder(USUAL_MODE, "create")?;
        Ok(this)
    }

    fn in_output(&self, name: &str) -> Address {
        let shown = self.destination.address.shown.join(name);
        self.job.join(NEW).join(name).shown_as(shown)
    }
}

impl OutputLock for LeaseLock {
    fn workspace(&self) -> Workspace {
        Workspace::new(&self.destination.address.shown, &self.job.shown)
    }

    fn commit_file(&self, file: &StagedFile) -> Result<()> {
        for (end, _) in file.name.match_indices('/') {
            let folder = &file.name[..end];
            if !lock(&self.partitions).contains(folder) {
                self.in_output(folder).make_folder(USUAL_MODE, "commit")?;
                lock(&self.partitions).insert(folder.into());
            }
        }
        let staged = write::staged_address(&self.job, file);
        self.in_output(&file.name).move_here(&staged, true)
    }

    fn seal(&self) -> Result<()> {
        write::create_empty(&self.in_output(SUCCESS))
    }

    fn publish(&self) -> Result<()> {
        let output = &self.destination.address;
        if self.destination.check()? {
            access::keep(output, &self.job.join(NEW).shown_as(output.shown.clone()))?;
            let old = self.job.join(OLD).shown_as(output.shown.clone());
            old.move_here(output, false)?;
        }
        output.move_here(&self.job.join(NEW), false)
    }

    fn reveal(&self, names: &[String]) -> Result<()> {
        let (output, mut made) = (&self.destination.address, HashSet::new());
        output.make_folder(USUAL_MODE, "commit")?;
        for name in names {
            let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
            for folder in folders.filter(|folder| made.insert(*folder)) {
                output.join(folder).make_folder(USUAL_MODE, "commit")?;
            }
            output.join(name).move_here(&self.in_output(name), false)?;
        }
        Ok(())
    }

    /// Only a new output appears in one step, as HDFS has neither links nor an exchange.
    fn amend_at_once(&self, _: &Amendment) -> Result<bool> {
        if self.destination.check()? {
            return Ok(false);
        }
        let output = &self.destination.address;
        output.move_here(&self.job.join(NEW), false).map(|()| true)
    }
}

impl Drop for LeaseLock {
    fn drop(&mut self) {
        let (cluster, output) = (&self.root.cluster, self.destination.address.path.clone());
        let (client, root) = (cluster.client.clone(), self.root.path.clone());
        let job = self.job.path.clone();
        let release = async move {
            let mut entries = client.list_status(&root, false).await?;
            entries.retain(|entry| entry.isdir);
            // Any other folder belongs to another job, which has taken over the lock.
            if entries.iter().all(|entry| entry.path == job) {
                restore(&client, &job, &output).await?;
                client.delete(&root, true).await?;
            }
            Ok(())
        };
        let release = async {
            match release.await {
                Err(HdfsError::FileNotFound(_)) => Ok(()),
                released => released,
            }
        };
        cluster.tidy(release, || {
            let root = self.root.shown.display();
            format!("{root} may be left; the next job with this --output removes it")
        });
    }
}

/// A hidden and private folder beside an output.
pub(super) struct StepsFolder(Address);

impl StepsFolder {
    pub(super) fn new(output: &Address) -> Result<Self> {
        let folder = output.beside(&format!("mrhost-steps-{:016x}", random_number()));
        // The parents are made first, because one call for all would make them private too.
        let make_parents = |client: Client, path: String| async move {
            let parent = Path::new(&path).parent().and_then(Path::to_str);
            (client.mkdirs(parent.unwrap_or("/"), USUAL_MODE, true)).await
        };
        retry(|| folder.call("create", make_parents))?;
        folder.make_folder(PRIVATE, "create")?;
        Ok(Self(folder))
    }
}

impl TempFolder for StepsFolder {
    fn remove(&self, path: &Path) {
        if let Ok(inside) = path.strip_prefix(&self.0.shown) {
            let client = self.0.cluster.client.clone();
            let real = format!("{}/{}", self.0.path, inside.display());
            let remove = async move { client.delete(&real, true).await.map(drop) };
            let left = || format!("{} is left until the job ends", path.display());
            self.0.cluster.tidy(remove, left);
        }
    }

    fn path(&self) -> &Path {
        &self.0.shown
    }
}

impl Drop for StepsFolder {
    fn drop(&mut self) {
        let (client, path) = (self.0.cluster.client.clone(), self.0.path.clone());
        let remove = async move { client.delete(&path, true).await.map(drop) };
        self.0.cluster.tidy(remove, || {
            let folder = self.0.shown.display();
            format!("earlier steps' files may be left in {folder}; delete them")
        });
    }
}
