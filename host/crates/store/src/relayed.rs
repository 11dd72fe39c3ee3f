//! The store of a worker process, which has no file and no credential, and asks its parent.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};

use super::local::VersionReader;
use super::{
    Block, Entry, FileWriter, OutputLock, OutputTarget, ReadAt, StagedFile, Store, TempFolder,
    Version, Workspace,
};

pub enum Opened {
    Local(File),
    /// The parent reads the file for the worker, which refers to it by this number.
    Relayed(u64),
}

/// What a worker can ask of its parent. A number stands for an open file.
pub trait Relay: Send + Sync {
    fn version(&self, path: &Path) -> Result<Version>;
    fn open(&self, path: &Path, horizon: u64) -> Result<Opened>;
    fn read_at(&self, file: u64, buffer: &mut [u8], offset: u64) -> Result<usize>;
    fn close_input(&self, file: u64);
    fn blocks(&self, path: &Path) -> Result<Option<Vec<Block>>>;

    /// Creates a file of the output. Without a name, the parent only holds the bytes.
    fn create(&self, name: Option<&str>) -> Result<u64>;
    fn write(&self, file: u64, bytes: &[u8]) -> Result<()>;
    fn close_output(&self, file: u64) -> Result<()>;
    fn discard(&self, file: u64);
}

pub(crate) struct Relayed {
    pub parent: Arc<dyn Relay>,
    pub parallel_requests: usize,
    pub cancel: Cancel,
}

fn not_relayed<T>(path: &Path) -> Result<T> {
    let error = io::Error::other("a worker process has only what the job has listed");
    Err(Error::io("reach", path, &error))
}

impl StagedFile {
    /// Returns the file's number, if a worker has staged it.
    pub fn relayed(&self) -> Option<u64> {
        self.handle.first()?.parse().ok()
    }
}

impl Store for Relayed {
    fn parallel_requests(&self) -> usize {
        self.parallel_requests
    }

    fn open(&self, path: &Path, version: &Version, horizon: u64) -> Result<Box<dyn ReadAt>> {
        Ok(match self.parent.open(path, horizon)? {
            Opened::Local(file) => Box::new(VersionReader::of(file, path, version, &self.cancel)),
            Opened::Relayed(number) => Box::new(Input(Arc::clone(&self.parent), number)),
        })
    }

    fn blocks(&self, path: &Path) -> Result<Option<Vec<Block>>> {
        self.parent.blocks(path)
    }

    fn stage(&self, _: &Workspace, _: u64, name: &str) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Output {
            number: self.parent.create(Some(name))?,
            parent: Arc::clone(&self.parent),
            name: name.into(),
            length: 0,
            is_closed: false,
        }))
    }

    fn discard(&self, _: &Workspace, file: &StagedFile) {
        file.relayed()
            .into_iter()
            .for_each(|number| self.parent.discard(number));
    }

    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        not_relayed(path)
    }

    fn list(&self, folder: &Path, _: &str) -> Result<Vec<Entry>> {
        not_relayed(folder)
    }

    fn version(&self, path: &Path) -> Result<Version> {
        self.parent.version(path)
    }

    fn read(&self, path: &Path, _: &str) -> Result<(Box<dyn Read>, u64)> {
        not_relayed(path)
    }

    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()> {
        not_relayed(target.path)
    }

    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>> {
        not_relayed(target.path)
    }

    fn create(&self, path: &Path, _: &[u8]) -> Result<bool> {
        not_relayed(path)
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        paths.first().map_or(Ok(()), |path| not_relayed(path))
    }

    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>> {
        not_relayed(output)
    }
}

struct Input(Arc<dyn Relay>, u64);

impl ReadAt for Input {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.0.read_at(self.1, buffer, offset)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.0.close_input(self.1);
    }
}

struct Output {
    parent: Arc<dyn Relay>,
    number: u64,
    name: String,
    length: u64,
    is_closed: bool,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.parent.write(self.number, bytes)).map_err(io::Error::other)?;
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Output {
    fn close(mut self: Box<Self>) -> Result<StagedFile> {
        self.parent.close_output(self.number)?;
        self.is_closed = true;
        Ok(StagedFile {
            name: std::mem::take(&mut self.name),
            length: self.length,
            handle: vec![self.number.to_string()],
        })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_closed {
            self.parent.discard(self.number);
        }
    }
}
