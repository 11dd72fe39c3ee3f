//! Where the user's caches are. They hold code that mrhost runs, so they must be private.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

/// Returns the folder of the cache called `name`, unless the user has no home.
pub fn folder(name: &str) -> Option<PathBuf> {
    // The XDG specification says to ignore a relative path.
    let caches = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(caches.join("mrhost").join(name))
}

/// Makes `folder` and those above it for this user alone. One that exists may not be private.
pub fn create(folder: &Path) -> io::Result<Metadata> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    fs::metadata(folder)
}

/// Whether this user owns the file or folder, and nobody else can write to it.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}
