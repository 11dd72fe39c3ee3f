//! One output file, which is written in the hidden folder `.NAME.mrhost-new` beside its place.
//!
//! The folder has a lock under a lease while a job aims at NAME, and a private folder for the file.

use std::io::{self, Write};

use hdfs_native::HdfsError;
use mrhost_core::error::Result;
use mrhost_core::retry::retry;

use super::access::PRIVATE;
use super::address::Address;
use super::commit::take_lease;
use super::write::{StagedWriter, staged_address};
use crate::access::Inode;
use crate::commit::output_locked;
use crate::new_file::file_exists;
use crate::{FileWriter, NewFile};

pub(super) struct HiddenFile {
    file: Box<StagedWriter>,
    folder: Address,
    _lock: Lock,
    target: Address,
    overwrite: bool,
}

/// Dropping it removes the hidden folder, with whatever a killed job left there.
struct Lock {
    root: Address,
    /// The library renews the lease while this lives.
    _lease: hdfs_native::file::FileWriter,
}

impl HiddenFile {
    pub(super) fn create(target: Address, overwrite: bool) -> Result<Self> {
        let root = target.beside("mrhost-new");
        let lock = root.join("lock").shown_as(target.shown.clone());
        let Some(lease) = retry(|| lock.call("create", take_lease))? else {
            return Err(output_locked(&target.shown).with_help(
                "wait for it, or choose another --output; a killed job's lock ends within a minute",
            ));
        };
        let folder = root.join("files").shown_as(target.shown.clone());
        let lock = Lock {
            root,
            _lease: lease,
        };
        folder.make_folder(PRIVATE, "create")?;
        Ok(Self {
            file: StagedWriter::create(&folder, "", target.shown.clone())?.into(),
            folder,
            _lock: lock,
            target,
            overwrite,
        })
    }
}

impl Write for HiddenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for HiddenFile {
    fn publish(self: Box<Self>) -> Result<()> {
        let staged = staged_address(&self.folder, &self.file.close()?);
        match self.target.status("use")? {
            Some(found) if found.isdir || !self.overwrite => {
                return Err(file_exists(&self.target.shown));
            }
            Some(_) => staged.take_access_of(&self.target)?,
            None => {}
        }
        self.target.move_here(&staged, self.overwrite)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let (client, path) = (self.root.cluster.client.clone(), self.root.path.clone());
        let remove = async move {
            match client.delete(&path, true).await {
                Ok(_) | Err(HdfsError::FileNotFound(_)) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.root.cluster.tidy(remove, || {
            let root = self.root.shown.display();
            format!("{root} may be left; the next job with this --output removes it")
        });
    }
}
