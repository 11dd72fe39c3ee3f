//! Stands in for the host's stores, since the fuzzers read only local files that do not change.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::support::error::{OrCannot, Result};

pub(crate) trait ReadAt: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize>;
}

impl ReadAt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        FileExt::read_at(self, buffer, offset).or_cannot("read", Path::new("the input"))
    }
}

pub(crate) fn is_url(_: &Path) -> bool {
    false
}

#[derive(Default)]
pub(crate) struct Stores {}

impl Stores {
    pub(crate) fn locate(&self, path: &Path) -> Result<Location> {
        Ok(Location(path.into()))
    }
}

#[derive(Clone)]
pub(crate) struct Location(PathBuf);

impl Location {
    pub(crate) fn current(self) -> Result<StoredFile> {
        let length = self.0.metadata().or_cannot("read", &self.0)?.len();
        Ok(StoredFile {
            location: self,
            version: Version { length },
        })
    }
}

#[derive(Clone)]
pub(crate) struct Version {
    pub length: u64,
}

#[derive(Clone)]
pub(crate) struct StoredFile {
    location: Location,
    pub version: Version,
}

impl StoredFile {
    pub(crate) fn path(&self) -> &Path {
        &self.location.0
    }

    pub(crate) fn open(&self, _horizon: u64) -> Result<Box<dyn ReadAt>> {
        Ok(Box::new(
            File::open(self.path()).or_cannot("read", self.path())?,
        ))
    }
}
