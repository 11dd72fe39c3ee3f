//! The files of an output, which wait in its store until the whole job has succeeded.

use std::collections::{BTreeMap, HashSet};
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
    /// This is a worker, whose parent stages its files and tags their names.
    is_relayed: bool,
    meter: Arc<Meter>,
    /// These partition folders have been charged, at one disk block each.
    folders: Mutex<HashSet<String>>,
    /// This maps the name of each committed file to its length.
    committed: Mutex<BTreeMap<String, u64>>,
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
        mode: WriteMode,
        inputs: &[PathBuf],
        meter: &Arc<Meter>,
    ) -> Result<Arc<Self>> {
        let lock = output.store.lock_output(&OutputTarget {
            path: &output.path,
            mode,
            inputs,
        })?;
        let mut workspace = lock.workspace();
        workspace.tag = mode.keeps_files().then(mrhost_store::new_tag);
        Ok(Arc::new(Self {
            store: output.store,
            workspace,
            lock: Some(lock),
            is_relayed: false,
            meter: Arc::clone(meter),
            folders: Mutex::default(),
            committed: Mutex::default(),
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
            is_relayed: stores.parent.is_some(),
            committed: Mutex::default(),
            folders: Mutex::default(),
        }))
    }

    /// Returns the path by which messages call the output's file `name`.
    pub fn shown(&self, name: &str) -> PathBuf {
        self.workspace.output().join(name)
    }

    pub fn create(&self, attempt: u64, name: &str) -> Result<StagedWriter> {
        let name = match &self.workspace.tag {
            Some(tag) if !self.is_relayed => &with_tag(name, tag),
            _ => name,
        };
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

    pub fn output(&self) -> Location {
        Location {
            store: Arc::clone(&self.store),
            path: self.workspace.output().into(),
        }
    }

    /// Whether the job's files join others in the output.
    pub fn adds(&self) -> bool {
        self.workspace.tag.is_some()
    }

    pub fn committed(&self) -> BTreeMap<String, u64> {
        lock(&self.committed).clone()
    }

    /// Commits an empty file of exactly this name.
    pub fn commit_empty(&self, name: &str) -> Result<()> {
        let file = self.store.stage(&self.workspace, 0, name)?.close()?;
        self.output_lock().commit_file(&file)
    }

    pub fn output_lock(&self) -> &dyn OutputLock {
        (self.lock.as_deref()).expect("a worker hands its files over")
    }
}

/// Puts `tag` before the extensions of a file's name.
fn with_tag(name: &str, tag: &str) -> String {
    let start = name.rfind('/').map_or(0, |slash| slash + 1);
    let end = name[start..]
        .find('.')
        .map_or(name.len(), |dot| start + dot);
    format!("{}-{tag}{}", &name[..end], &name[end..])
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
        if let Some(file) = &self.file {
            self.staging.output_lock().commit_file(file)?;
            lock(&self.staging.committed).insert(file.name.clone(), file.length);
        }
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
