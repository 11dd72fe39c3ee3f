//! The state folder.
//!
//! ```text
//! server.db            jobs, tokens, usage and the audit log
//! uploads/TENANT/HASH
//! jobs/ID/             events, report.json, report.html, the result in files/, and work/ while it runs
//! compiled/TENANT/     a cache for each tenant, so that none runs code that another's compiler made
//! incremental/TENANT/  the folder of its jobs' `--incremental`
//! python/              the operator's bases, and their compiled code, which every tenant's jobs read
//! temporary/           uploads that are arriving, and results that are being removed
//! ```

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::start::Start;

/// With less free space than this, no job or upload starts, so the database can still write.
const RESERVE: u64 = 4 << 20;

pub(crate) struct Folder(pub PathBuf);

impl Folder {
    pub(crate) fn create(path: &Path) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        made.or_cannot("create", path)
    }

    /// Locks the state folder, and clears what the last server left unfinished.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.0.join("lock");
        let lock = File::create(&path).or_cannot("create", &path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::usage(format!(
                    "another server is using {}",
                    self.0.display()
                )));
            }
            locked => locked.or_cannot("lock", &path)?,
        }
        let temporary = self.temporary();
        remove(&temporary).or_cannot("clear", &temporary)?;
        for folder in [temporary, self.0.join("jobs"), self.0.join("uploads")] {
            fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        }
        sync(&self.0).or_cannot("write", &self.0)?;
        Ok(lock)
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("server.db")
    }

    pub(crate) fn temporary(&self) -> PathBuf {
        self.0.join("temporary")
    }

    pub(crate) fn uploads(&self, tenant: &str) -> PathBuf {
        self.0.join("uploads").join(tenant)
    }

    pub(crate) fn compiled(&self, tenant: &str) -> PathBuf {
        self.0.join("compiled").join(tenant)
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.0.join("python")
    }

    pub(crate) fn incremental(&self, tenant: &str) -> PathBuf {
        self.0.join("incremental").join(tenant)
    }

    pub(crate) fn job(&self, id: &str) -> JobFolder {
        JobFolder(self.0.join("jobs").join(id))
    }

    pub(crate) fn has_room(&self, bytes: u64) -> bool {
        let free =
            rustix::fs::statvfs(&self.0).map(|stats| stats.f_bavail.saturating_mul(stats.f_frsize));
        free.unwrap_or(u64::MAX) >= bytes.saturating_add(RESERVE)
    }
}

pub(crate) struct JobFolder(pub PathBuf);

impl JobFolder {
    pub(crate) fn events(&self) -> PathBuf {
        self.0.join("events")
    }

    pub(crate) fn report(&self, extension: &str) -> PathBuf {
        self.0.join("report").with_extension(extension)
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub(crate) fn work(&self, name: &str) -> PathBuf {
        self.0.join("work").join(name)
    }

    /// The 1 is the version of the format.
    fn start_file(&self) -> PathBuf {
        self.0.join("start-1.json")
    }

    /// Gives the time and the seed that the job's first attempt drew, to every attempt.
    pub(crate) fn start(&self) -> io::Result<Start> {
        let path = self.start_file();
        // A file that a crash has cut short belongs to an attempt that never ran.
        if let Some(start) = fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(start);
        }
        let start = Start::draw();
        fs::write(&path, serde_json::to_vec(&start)?)?;
        sync(&path).and_then(|()| sync(&self.0)).map(|()| start)
    }

    /// Removes everything but the events, the start file, and the paths that `keeps` accepts.
    pub(crate) fn clear(&self, keeps: impl Fn(&Path) -> bool) -> io::Result<()> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries?,
        };
        for entry in entries {
            let path = entry?.path();
            if ![self.events(), self.start_file()].contains(&path) && !keeps(&path) {
                remove(&path)?;
            }
        }
        Ok(())
    }

    /// Lists the result's files and their sizes, sorted. Anything but a plain file is refused.
    pub(crate) fn result(&self) -> io::Result<Vec<(String, u64)>> {
        let (root, mut files) = (self.files(), Vec::new());
        for entry in walkdir::WalkDir::new(&root).follow_root_links(false) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&root).ok().and_then(Path::to_str);
            match (name, entry.file_type()) {
                (_, kind) if kind.is_dir() => {}
                (Some(name), kind) if kind.is_file() => {
                    files.push((name.into(), entry.metadata()?.len()))
                }
                _ => return Err(io::Error::other("its result holds more than plain files")),
            }
        }
        files.sort();
        Ok(files)
    }

    /// Returns the disk space that the job takes, without its work folder.
    pub(crate) fn bytes(&self) -> u64 {
        let (work, entries) = (self.0.join("work"), walkdir::WalkDir::new(&self.0));
        let entries = (entries
            .into_iter()
            .filter_entry(|entry| entry.path() != work))
        .flatten();
        let sizes = entries.filter_map(|entry| Some(entry.metadata().ok()?.len()));
        sizes.map(|size| size.next_multiple_of(4096)).sum()
    }
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
