//! The files of an output, which wait in its store until the whole job has succeeded.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use mrhost_core::cost::{DiskCharge, Meter};
use mrhost_core::error::Result;
use mrhost_store::{
    FileWriter, Location, OutputLock, OutputTarget, StagedFile, Store, Stores, Workspace, WriteMode,
};

use super::lock;

pub struct Staging {
    store: Arc<dyn Store>,
    pub workspace: Workspace,
    /// This is `None` in a process that only runs tasks.
    lock: Option<Box<dyn OutputLock>>,
    meter: Arc<Meter>,
    /// These partition folders have been charged, at one disk block each.
    folders: Mutex<HashSet<String>>,
}

/// A file being staged, whose bytes count toward the job's limits.
pub struct StagedWriter {
    file: Box<dyn FileWriter>,
    charge: DiskCharge,
}

impl Write for StagedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.charge
            .grow(bytes.len() as u64)
            .map_err(io::Error::other)?;
        let written = self.file.write(bytes);
        self.charge
            .shrink((bytes.len() - written.as_ref().map_or(0, |count| *count)) as u64);
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A staged file that is discarded unless it is committed or handed over.
pub struct PendingFile {
    file: Option<StagedFile>,
    /// This is `None` if another machine has written the file.
    charge: Option<DiskCharge>,
    staging: Arc<Staging>,
}

impl Staging {
    pub fn lock(
        output: Location,
        overwrite: bool,
        inputs: &[PathBuf],
        meter: &Arc<Meter>,
    ) -> Result<Arc<Self>> {
        let lock = output.store.lock_output(&OutputTarget {
            path: &output.path,
            mode: WriteMode::whole(overwrite),
            inputs,
        })?;
        Ok(Arc::new(Self {
            store: output.store,
            workspace: lock.workspace(),
            lock: Some(lock),
            meter: Arc::clone(meter),
            folders: Mutex::default(),
        }))
    }

    pub fn join(stores: &Stores, workspace: Workspace, meter: &Arc<Meter>) -> Result<Arc<Self>> {
        let store = stores.locate(workspace.output())?.store;
        Ok(Arc::new(Self {
            meter: if stores.parent.is_some() {
                Arc::default()
            } else {
                Arc::clone(meter)
            },
            store,
            workspace,
            lock: None,
            folders: Mutex::default(),
        }))
    }

    /// Returns the path by which messages call the output's file `name`.
    pub fn shown(&self, name: &str) -> PathBuf {
        self.workspace.output().join(name)
    }

    pub fn create(&self, attempt: u64, name: &str) -> Result<StagedWriter> {
        Ok(StagedWriter {
            charge: self.meter.charge_file()?,
            file: self.store.stage(&self.workspace, attempt, name)?,
        })
    }

    pub fn close(self: &Arc<Self>, writer: StagedWriter) -> Result<PendingFile> {
        let mut pending = self.adopt(writer.file.close()?);
        pending.charge = Some(writer.charge);
        if self.store.local_path(self.workspace.output())?.is_none() {
            self.meter.add_transfer(0, pending.length() as usize);
        }
        Ok(pending)
    }

    pub fn adopt(self: &Arc<Self>, file: StagedFile) -> PendingFile {
        PendingFile {
            file: Some(file),
            charge: None,
            staging: Arc::clone(self),
        }
    }

    fn charge_folders(&self, name: &str) -> Result<()> {
        for (end, _) in name.match_indices('/') {
            if lock(&self.folders).insert(name[..end].into()) {
                let mut charge = self.meter.charge_unnamed();
                charge.grow(1).map(|()| charge.keep())?;
            }
        }
        Ok(())
    }

    pub fn output_lock(&self) -> &dyn OutputLock {
        (self.lock.as_deref()).expect("a worker hands its files over")
    }
}

impl PendingFile {
    pub fn name(&self) -> &str {
        self.file.as_ref().map_or("", |file| &file.name)
    }

    pub fn length(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| file.length)
    }

    pub fn commit(mut self) -> Result<()> {
        let charge = match self.charge.take() {
            Some(charge) => charge,
            None => {
                let mut charge = self.staging.meter.charge_file()?;
                charge.grow(self.length()).map(|()| charge)?
            }
        };
        self.staging.charge_folders(self.name())?;
        let lock = self.staging.output_lock();
        self.file
            .iter()
            .try_for_each(|file| lock.commit_file(file))?;
        self.file = None;
        charge.keep();
        Ok(())
    }

    /// Leaves the file in place, for another process to [adopt](Staging::adopt).
    pub fn hand_over(mut self) -> Option<StagedFile> {
        self.file.take()
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        if let Some(file) = &self.file {
            self.staging.store.discard(&self.staging.workspace, file);
        }
    }
}
