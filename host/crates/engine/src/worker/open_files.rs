//! The input files that a worker has open.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::stream::open_nonblocking;
use mrhost_core::threads::lock;
use mrhost_store::{ReadAt, StoredFile};

use super::connection::MAX_BYTES;
use super::messages::Answer;
use super::process::{Reply, broke_protocol};

const MAX_OPEN_PER_THREAD: usize = 64;

pub(super) struct OpenFiles {
    threads: usize,
    open: Mutex<HashMap<u64, Arc<dyn ReadAt>>>,
    opened: AtomicU64,
}

impl OpenFiles {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            threads,
            open: Mutex::default(),
            opened: AtomicU64::new(0),
        }
    }

    /// A local file goes to the worker as a descriptor. This process reads any other.
    pub(super) fn open(&self, file: &StoredFile, horizon: u64) -> Result<Reply> {
        let path = file.path();
        let Some(local) = file.location.store.local_path(path)? else {
            return self.relay(file.open(horizon)?.into());
        };
        let opened = open_nonblocking(&local).or_cannot("read", path)?;
        if !opened.metadata().or_cannot("read", path)?.is_file() {
            return Err(file.version.changed(path, None));
        }
        Ok(Reply {
            file: Some(opened),
            ..Answer::Nothing.into()
        })
    }

    pub(super) fn relay(&self, reader: Arc<dyn ReadAt>) -> Result<Reply> {
        let (open, number) = (&mut *lock(&self.open), self.opened.fetch_add(1, Relaxed));
        if open.len() >= MAX_OPEN_PER_THREAD * self.threads {
            return Err(broke_protocol("it has too many files open"));
        }
        open.insert(number, reader);
        Ok(Answer::Number(number).into())
    }

    pub(super) fn read(&self, file: u64, offset: u64, length: usize) -> Result<Reply> {
        let reader = lock(&self.open).get(&file).cloned();
        let reader = reader.ok_or_else(|| broke_protocol("it read a file that is not open"))?;
        let mut bytes = vec![0; length.min(MAX_BYTES)];
        let count = reader.read_at(&mut bytes, offset)?;
        bytes.truncate(count);
        Ok(Reply {
            bytes,
            ..Answer::Nothing.into()
        })
    }

    pub(super) fn close(&self, file: u64) {
        lock(&self.open).remove(&file);
    }
}
