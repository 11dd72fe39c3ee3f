//! Files that are removed unless they are kept, and that are synced to disk before the commit.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::scratch::random_number;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::{FileWriter, StagedFile, Workspace};

/// Writeback starts each time this many bytes have gathered, so that the final fsync is short.
const WRITEBACK_BYTES: u64 = 4 << 20;

static IS_DURABLE: AtomicBool = AtomicBool::new(true);

/// Stops this process from syncing its output, which a caller will read once and then delete.
pub fn skip_syncs() {
    IS_DURABLE.store(false, Ordering::Relaxed);
}

/// The path of a file that is removed on drop.
///
/// The tempfile crate is not used, as its errors hide the code that identifies a transient fault.
pub struct TempPath(Option<PathBuf>);

impl TempPath {
    pub fn create(path: PathBuf) -> io::Result<(Self, File)> {
        let file = File::create_new(&path)?;
        Ok((Self(Some(path)), file))
    }

    fn keep(mut self) -> PathBuf {
        self.0.take().unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        self.0.as_deref().unwrap_or(Path::new(""))
    }
}

impl Drop for TempPath {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            // If this fails, the file is removed with its folder.
            let _ = fs::remove_file(path);
        }
    }
}

/// Does each fsync of a job, and adds up their time.
#[derive(Default)]
pub(super) struct Syncer {
    nanoseconds: AtomicU64,
    /// This process commits, and so can sync the files of all partitions in one call.
    pub syncs_partitions_at_once: AtomicBool,
}

impl Syncer {
    fn file(&self, file: &File) -> io::Result<()> {
        self.timed(|| file.sync_all())
    }

    /// Syncs the whole file system that holds `path`. Thousands of fsyncs would take minutes.
    #[cfg(target_os = "linux")]
    pub(super) fn file_system(&self, path: &Path) -> io::Result<()> {
        self.timed(|| Ok(rustix::fs::syncfs(File::open(path)?)?))
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn file_system(&self, _: &Path) -> io::Result<()> {
        self.timed(|| Ok(rustix::fs::sync()))
    }

    fn timed(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if !IS_DURABLE.load(Ordering::Relaxed) {
            return Ok(());
        }
        let start = Instant::now();
        let outcome = sync();
        let elapsed = start.elapsed().as_nanos() as u64;
        self.nanoseconds.fetch_add(elapsed, Ordering::Relaxed);
        outcome
    }

    pub(super) fn folder(&self, path: &Path) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match File::open(path).and_then(|folder| self.file(&folder)) {
            // Some file systems cannot sync a folder, and a write-only folder cannot be opened.
            Err(error) if matches!(error.kind(), InvalidInput | Unsupported | PermissionDenied) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub(super) fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed))
    }
}

/// See [`Store::create`](crate::Store::create).
pub(super) fn create(path: &Path, content: &[u8], syncer: &Syncer) -> io::Result<bool> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let missing = folder
        .ancestors()
        .take_while(|above| !above.exists())
        .count();
    fs::create_dir_all(folder)?;
    let create = || {
        if content.is_empty() {
            return File::create_new(&path).map(drop);
        }
        let (hidden, mut file) =
            TempPath::create(folder.join(format!(".{:016x}.tmp", random_number())))?;
        file.write_all(content)?;
        syncer.file(&file)?;
        match renameat_with(CWD, hidden.path(), CWD, &path, RenameFlags::NOREPLACE) {
            // NFS has no such rename, but a link does not replace a file either.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::hard_link(hidden.path(), &path),
            renamed => Ok(renamed?),
        }
    };
    let is_created = match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
        created => created.map(|()| true)?,
    };
    let mut changed = folder.ancestors().take(1 + missing);
    changed
        .try_for_each(|above| syncer.folder(above))
        .map(|()| is_created)
}

/// A file on its way to the output folder.
pub(super) struct DurableFile {
    path: TempPath,
    file: File,
    name: String,
    /// Messages call the file by this path.
    shown: PathBuf,
    syncer: Arc<Syncer>,
    written: u64,
    /// Writeback has been started for the bytes before this offset.
    started: u64,
}

impl DurableFile {
    pub(super) fn create(
        workspace: &Workspace,
        attempt: u64,
        name: &str,
        syncer: &Arc<Syncer>,
    ) -> Result<Self> {
        let shown = workspace.output().join(name);
        let last_name = name.rsplit('/').next().unwrap_or(name);
        let created = TempPath::create(workspace.folder().join(format!("{attempt}-{last_name}")));
        let (path, file) = created.or_cannot("create", &shown)?;
        Ok(Self {
            path,
            file,
            name: name.into(),
            shown,
            syncer: Arc::clone(syncer),
            written: 0,
            started: 0,
        })
    }
}

impl FileWriter for DurableFile {
    fn close(self: Box<Self>) -> Result<StagedFile> {
        let is_deferred =
            self.name.contains('/') && self.syncer.syncs_partitions_at_once.load(Ordering::Relaxed);
        // An empty file is only a name, which is synced with its folder.
        if self.written > 0 && !is_deferred {
            self.syncer
                .file(&self.file)
                .or_cannot("write", &self.shown)?;
        }
        let path = self.path.keep();
        let staged_name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(StagedFile {
            name: self.name,
            length: self.written,
            handle: vec![staged_name.into()],
        })
    }
}

/// Returns where a closed [`DurableFile`] waits.
pub(super) fn staged_path(workspace: &Path, file: &StagedFile) -> PathBuf {
    workspace.join(file.handle.concat())
}

impl Write for DurableFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        // This leaves out the page that is still being filled, which would be written twice.
        let whole = self.written - self.written % WRITEBACK_BYTES;
        if whole > self.started && IS_DURABLE.load(Ordering::Relaxed) {
            start_writeback(&self.file, self.started..whole);
            self.started = whole;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Asks the kernel to start writing. This is only a hint: the final fsync reports any failure.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no safe wrapper has this system call")]
fn start_writeback(file: &File, bytes: std::ops::Range<u64>) {
    use std::os::fd::AsRawFd;
    let (offset, length) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    unsafe {
        libc::sync_file_range(
            file.as_raw_fd(),
            offset,
            length,
            libc::SYNC_FILE_RANGE_WRITE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: std::ops::Range<u64>) {}
