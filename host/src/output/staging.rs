//! The files of an output, which wait in its store until the whole job has succeeded.

use std::path::PathBuf;
use std::sync::Arc;

use crate::store::{
    FileWriter, Location, OutputLock, OutputTarget, StagedFile, Store, Stores, Workspace,
};
use crate::support::error::Result;

pub(super) struct Staging {
    store: Arc<dyn Store>,
    pub workspace: Workspace,
    /// None in a process that only runs tasks.
    lock: Option<Box<dyn OutputLock>>,
}

/// A staged file that is discarded unless it is committed or handed over.
pub(super) struct PendingFile {
    file: Option<StagedFile>,
    staging: Arc<Staging>,
}

impl Staging {
    pub(super) fn lock(output: Location, overwrite: bool, inputs: &[PathBuf]) -> Result<Arc<Self>> {
        let lock = output.store.lock_output(&OutputTarget {
            path: &output.path,
            overwrite,
            inputs,
        })?;
        Ok(Arc::new(Self {
            store: output.store,
            workspace: lock.workspace(),
            lock: Some(lock),
        }))
    }

    pub(super) fn join(stores: &Stores, workspace: Workspace) -> Result<Arc<Self>> {
        let store = stores.locate(workspace.output())?.store;
        Ok(Arc::new(Self {
            store,
            workspace,
            lock: None,
        }))
    }

    /// What messages call the output's file `name`.
    pub(super) fn shown(&self, name: &str) -> PathBuf {
        self.workspace.output().join(name)
    }

    pub(super) fn create(&self, attempt: u64, name: &str) -> Result<Box<dyn FileWriter>> {
        self.store.stage(&self.workspace, attempt, name)
    }

    pub(super) fn close(self: &Arc<Self>, writer: Box<dyn FileWriter>) -> Result<PendingFile> {
        writer.close().map(|file| self.adopt(file))
    }

    pub(super) fn adopt(self: &Arc<Self>, file: StagedFile) -> PendingFile {
        PendingFile {
            file: Some(file),
            staging: Arc::clone(self),
        }
    }

    pub(super) fn output_lock(&self) -> &dyn OutputLock {
        (self.lock.as_deref()).expect("a worker hands its files over")
    }
}

impl PendingFile {
    pub(super) fn name(&self) -> &str {
        self.file.as_ref().map_or("", |file| &file.name)
    }

    pub(super) fn length(&self) -> u64 {
        self.file.as_ref().map_or(0, |file| file.length)
    }

    pub(super) fn commit(mut self) -> Result<()> {
        let lock = self.staging.output_lock();
        self.file
            .iter()
            .try_for_each(|file| lock.commit_file(file))?;
        self.file = None;
        Ok(())
    }

    /// Leaves the file in place, for another process to [adopt](Staging::adopt).
    pub(super) fn hand_over(mut self) -> Option<StagedFile> {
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
