//! Reads one version of a local file, which another program may replace, rewrite or append to.
//!
//! The inode and its change time identify a version. A checksum of samples of the listed bytes
//! tells a rewrite from a change that keeps those bytes, such as an append.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::stream::open_nonblocking;

use crate::commit::is_output_name;
use crate::file::{Change, nanoseconds};
use crate::{ReadAt, Version};

const SAMPLES: u64 = 16;
const SAMPLE_BYTES: u64 = 2 << 10;

/// This tells machines apart, since Spark's executors may each have their own copy of a file.
static MACHINE: LazyLock<u32> =
    LazyLock::new(|| crc32fast::hash(rustix::system::uname().nodename().to_bytes()));

/// What identifies a version, beside its length and its times.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Tag {
    links: u64,
    machine: u32,
    checksum: u32,
}

fn change_of(metadata: &Metadata) -> Change {
    let seconds = metadata.ctime().try_into().unwrap_or_default();
    Change {
        inode: metadata.ino(),
        time: Duration::new(seconds, metadata.ctime_nsec() as u32),
    }
}

pub(super) fn version(path: &Path) -> io::Result<Version> {
    let file = open_nonblocking(path)?;
    let metadata = file.metadata()?;
    let tag = Tag {
        links: metadata.nlink(),
        machine: *MACHINE,
        checksum: checksum(&file, metadata.len())?,
    };
    Ok(Version {
        change: Some(change_of(&metadata)),
        ..Version::new(
            metadata.len(),
            metadata.modified()?,
            bytemuck::bytes_of(&tag),
        )
    })
}

/// Hashes the first `length` bytes if they are few, or else evenly spaced samples of them.
fn checksum(file: &File, length: u64) -> io::Result<u32> {
    let (count, size) = match length > SAMPLES * SAMPLE_BYTES {
        true => (SAMPLES, SAMPLE_BYTES),
        false => (1, length),
    };
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; size as usize]);
    for index in 0..count {
        let offset = u128::from(length - size) * u128::from(index) / u128::from(SAMPLES - 1);
        let read = file.read_at(&mut buffer, offset as u64)?;
        hasher.update(&buffer[..read]);
    }
    Ok(hasher.finalize())
}

pub(crate) struct VersionReader {
    file: File,
    path: PathBuf,
    version: Version,
    listed: Tag,
    cancel: Cancel,
}

impl VersionReader {
    pub(super) fn open(path: &Path, version: &Version, cancel: &Cancel) -> Result<Self> {
        let file = open_nonblocking(path).or_cannot("read", path)?;
        Ok(Self::of(file, path, version, cancel))
    }

    pub(crate) fn of(file: File, path: &Path, version: &Version, cancel: &Cancel) -> Self {
        Self {
            file,
            path: path.into(),
            version: version.clone(),
            listed: bytemuck::try_pod_read_unaligned(&version.tag).unwrap_or_default(),
            cancel: cancel.clone(),
        }
    }

    fn has_listed_bytes(&self) -> io::Result<bool> {
        let metadata = self.file.metadata()?;
        let (listed, length) = (&self.listed, self.version.length);
        let (then, now) = (
            self.version.change.unwrap_or_default(),
            change_of(&metadata),
        );
        let may_have = match now.inode == then.inode {
            _ if metadata.len() < length => false,
            true if now.time == then.time => return Ok(true),
            // Adding or removing a name, as a backup does, moves the change time too.
            // A job that appends to an output may both add a name and remove one.
            true => {
                let name = self.path.file_name().unwrap_or_default().to_string_lossy();
                let may_be_relinked = metadata.nlink() != listed.links || is_output_name(&name);
                let is_unmodified = nanoseconds(metadata.modified()?) == self.version.modified;
                metadata.len() > length || (may_be_relinked && is_unmodified)
            }
            false => *MACHINE != listed.machine,
        };
        Ok(may_have && checksum(&self.file, length)? == listed.checksum)
    }

    fn check_version(&self) -> io::Result<bool> {
        if self.has_listed_bytes()? {
            return Ok(true);
        }
        // An append moves the change time just before it moves the length.
        thread::sleep(5 * POLL);
        self.has_listed_bytes()
    }
}

impl ReadAt for VersionReader {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.cancel.check()?;
        let wanted = self
            .version
            .length
            .saturating_sub(offset)
            .min(buffer.len() as u64);
        let read = self.file.read_at(&mut buffer[..wanted as usize], offset);
        // The check follows the read, so that it also catches a write during the read.
        if self.check_version().or_cannot("read", &self.path)? {
            match read.or_cannot("read", &self.path)? {
                0 if wanted > 0 => return Err(self.version.changed(&self.path, Some(offset))),
                count => return Ok(count),
            }
        }
        let length_now = self.file.metadata().ok().map(|found| found.len());
        Err(self.version.changed(&self.path, length_now))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    /// Lists a file of `a`s, applies `change`, and reads the first byte of the listed version.
    fn first_byte_after(length: usize, change: impl FnOnce(&Path) -> io::Result<()>) -> Result<u8> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, vec![b'a'; length]).unwrap();
        let listed = version(&path).unwrap();
        // File times move in ticks of a few milliseconds.
        thread::sleep(POLL);
        change(&path).unwrap();
        let mut byte = [0];
        VersionReader::open(&path, &listed, &Cancel::default())?.read_at(&mut byte, 0)?;
        Ok(byte[0])
    }

    #[test]
    fn an_append_or_a_new_link_keeps_the_version() {
        for length in [10, 1 << 20] {
            let append = |path: &Path| File::options().append(true).open(path)?.write_all(b"b");
            assert_eq!(first_byte_after(length, append).unwrap(), b'a');
            let link = |path: &Path| fs::hard_link(path, path.with_extension("backup"));
            assert_eq!(first_byte_after(length, link).unwrap(), b'a');
        }
    }

    #[test]
    fn a_rewrite_or_a_rename_over_is_another_version() {
        for (length, more) in [(10, 0), (10, 1), (1 << 20, 0), (1 << 20, 1)] {
            let mut content = vec![b'a'; length + more];
            content[length - 1] = b'b';
            let rewrite = |path: &Path| {
                let modified = path.metadata()?.modified()?;
                fs::write(path, &content)?;
                File::open(path)?.set_modified(modified)
            };
            let rename = |path: &Path| {
                fs::write(path.with_extension("new"), vec![b'a'; length + more])?;
                fs::rename(path.with_extension("new"), path)
            };
            for read in [
                first_byte_after(length, rewrite),
                first_byte_after(length, rename),
            ] {
                assert!(read.unwrap_err().message().contains("changed"));
            }
        }
    }
}
