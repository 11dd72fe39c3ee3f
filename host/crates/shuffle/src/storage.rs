//! Where runs are kept: memory while the budget lasts, then a few unnamed files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_core::cost::{DiskCharge, Meter};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;

pub(crate) struct Storage {
    folder: PathBuf,
    free_memory: AtomicUsize,
    /// No one is appending to these files. A writer takes one, so there are never more files than
    /// threads, however many runs there are.
    idle_files: Mutex<Vec<SpillFile>>,
    charge: Mutex<DiskCharge>,
}

/// A file of spilled runs. It has no name, so the system frees it however the process ends.
pub(crate) struct SpillFile {
    pub file: Arc<File>,
    pub length: u64,
}

/// A share of the memory budget, given back on drop.
pub(crate) struct Lease {
    storage: Arc<Storage>,
    bytes: usize,
}

impl Storage {
    pub(crate) fn new(folder: PathBuf, memory: usize, meter: &Arc<Meter>) -> Arc<Self> {
        Arc::new(Self {
            folder,
            free_memory: memory.into(),
            idle_files: Mutex::default(),
            charge: meter.charge_unnamed().into(),
        })
    }

    pub(crate) fn lease(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        let taken = self
            .free_memory
            .fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes));
        taken.ok().map(|_| Lease {
            storage: Arc::clone(self),
            bytes,
        })
    }

    pub(crate) fn take_file(&self) -> Result<SpillFile> {
        if let Some(file) = lock(&self.idle_files).pop() {
            return Ok(file);
        }
        let file =
            tempfile::tempfile_in(&self.folder).map_err(|error| self.failed("create", &error))?;
        Ok(SpillFile {
            file: Arc::new(file),
            length: 0,
        })
    }

    pub(crate) fn return_file(&self, file: SpillFile) {
        lock(&self.idle_files).push(file);
    }

    pub(crate) fn append(&self, spill: &mut SpillFile, bytes: &[u8]) -> Result<()> {
        lock(&self.charge).grow(bytes.len() as u64)?;
        spill
            .file
            .write_all_at(bytes, spill.length)
            .map_err(|error| self.failed("write", &error))?;
        spill.length += bytes.len() as u64;
        Ok(())
    }

    pub(crate) fn read(&self, file: &File, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset)
            .map_err(|error| self.failed("read", &error))?;
        Ok(bytes)
    }

    /// Frees the disk space of a run that has been merged, where the system allows that.
    pub(crate) fn release(&self, _file: &File, _range: std::ops::Range<u64>) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags as Flags, fallocate};
            let length = _range.end - _range.start;
            if fallocate(
                _file,
                Flags::PUNCH_HOLE | Flags::KEEP_SIZE,
                _range.start,
                length,
            )
            .is_ok()
            {
                lock(&self.charge).shrink(length);
            }
        }
    }

    fn failed(&self, action: &str, error: &std::io::Error) -> Error {
        Error::io(&format!("{action} a spill file in"), &self.folder, error)
            .with_help("--temp-dir chooses another place, and a larger --memory spills less")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.storage.free_memory.fetch_add(self.bytes, Relaxed);
    }
}
