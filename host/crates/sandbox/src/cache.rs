//! Keeps compiled code between runs. Loading an entry runs native code, so only this user's own
//! undamaged entries are loaded.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{cmp, env};

use mrhost_core::cache::{self, is_private};
use wasmtime::Engine;

/// Past this many bytes, the entries that were used longest ago are removed.
const CAPACITY: u64 = 2 << 30;
const EXTENSION: &str = "cwasm";
/// This variable names a second cache, which is only read. A server keeps its own code there.
pub const SHARED_CACHE_VARIABLE: &str = "MRHOST_SERVER_COMPILED";

/// A place in the cache. Its file is the compiled code, then a checksum of the name and the code.
pub(crate) struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    /// Returns the entry for the module with this hash, or the reason why there is no cache.
    pub(crate) fn locate(engine: &Engine, sha256: &str) -> Result<Self, String> {
        let folder = folder().ok_or("there is no home folder")?;
        match cache::create(&folder) {
            Err(error) => return Err(format!("cannot create {}: {error}", folder.display())),
            Ok(metadata) if !is_private(&metadata) => {
                return Err(format!("other users can write to {}", folder.display()));
            }
            Ok(_) => {}
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Ok(Self {
            folder,
            name: format!("{sha256}-{:016x}.{EXTENSION}", settings.finish()),
        })
    }

    /// Opens the compiled code, if the entry exists and is undamaged.
    pub(crate) fn open(&self) -> Option<File> {
        let shared = || self.open_in(env::var_os(SHARED_CACHE_VARIABLE)?.as_ref());
        self.open_in(&self.folder).or_else(shared)
    }

    fn open_in(&self, folder: &Path) -> Option<File> {
        let mut file = File::open(folder.join(&self.name)).ok()?;
        let metadata = file.metadata().ok().filter(is_private)?;
        let expected = self
            .checksum((&file).take(metadata.len().checked_sub(4)?))
            .ok()?;
        let mut stored = [0; 4];
        file.read_exact(&mut stored).ok()?;
        // The time only orders evictions, so a read-only cache still serves.
        let _ = file.set_modified(SystemTime::now());
        (stored == expected).then_some(file)
    }

    pub(crate) fn store(&self, mut code: &File) -> io::Result<()> {
        let mut temporary = tempfile::Builder::new()
            .suffix(&format!(".{EXTENSION}"))
            .tempfile_in(&self.folder)?;
        code.rewind()?;
        io::copy(&mut code, temporary.as_file_mut())?;
        code.rewind()?;
        temporary.write_all(&self.checksum(code)?)?;
        temporary.persist(self.folder.join(&self.name))?;
        evict(&self.folder)
    }

    fn checksum(&self, code: impl Read) -> io::Result<[u8; 4]> {
        let mut crc = crc32fast::Hasher::new();
        crc.update(self.name.as_bytes());
        let mut code = BufReader::with_capacity(128 << 10, code);
        while let chunk @ [_, ..] = code.fill_buf()? {
            let length = chunk.len();
            crc.update(chunk);
            code.consume(length);
        }
        Ok(crc.finalize().to_le_bytes())
    }
}

fn folder() -> Option<PathBuf> {
    let chosen = env::var_os("MRHOST_CACHE_DIR").filter(|value| !value.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| cache::folder("compiled"))
}

fn evict(folder: &Path) -> io::Result<()> {
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let metadata = fs::metadata(&path).ok()?;
            (path.extension()? == EXTENSION).then_some((metadata.mtime(), metadata.len(), path))
        })
        .collect();
    entries.sort_by_key(|(used, ..)| cmp::Reverse(*used));
    let mut kept = 0;
    for (_, length, path) in entries {
        kept += length;
        if kept > CAPACITY {
            // Another run may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
