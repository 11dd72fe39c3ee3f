//! Bytes that wait for their turn: in memory while they are few, else in the scratch folder.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mrhost_core::cost::{DiskCharge, Meter};
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::retry::retry;
use mrhost_store::Relay;
use mrhost_store::local::TempPath;

const MEMORY_EACH: usize = 1 << 20;
const MEMORY_IN_ALL: usize = 8 << 20;

/// What the spools of a job share.
pub struct SpoolArea {
    folder: PathBuf,
    memory_used: AtomicUsize,
    meter: Arc<Meter>,
    parent: Option<Arc<dyn Relay>>,
}

impl SpoolArea {
    pub fn new(folder: PathBuf, meter: &Arc<Meter>, parent: Option<Arc<dyn Relay>>) -> Arc<Self> {
        Arc::new(Self {
            folder,
            memory_used: AtomicUsize::new(0),
            meter: Arc::clone(meter),
            parent,
        })
    }
}

/// Bytes that wait to be read. A spool's file is unbuffered, so write in large pieces.
pub struct Spool {
    area: Arc<SpoolArea>,
    /// This holds the content while there is no `path`. Its length is counted in the area.
    memory: Vec<u8>,
    path: Option<TempPath>,
    /// The file stays open until [`Self::close`].
    file: Option<File>,
    /// This is set whenever `path` is.
    charge: Option<DiskCharge>,
    /// A worker's parent holds the content, under this number.
    relayed: Option<u64>,
    len: u64,
}

impl Spool {
    pub fn new(area: &Arc<SpoolArea>) -> Self {
        Self {
            area: area.clone(),
            memory: Vec::new(),
            path: None,
            file: None,
            charge: None,
            relayed: None,
            len: 0,
        }
    }

    /// Makes a spool for a task's part. A worker's goes straight to the parent, and cannot be read.
    pub fn for_part(area: &Arc<SpoolArea>) -> Result<Self> {
        let mut this = Self::new(area);
        this.relayed = area
            .parent
            .as_ref()
            .map(|parent| parent.create(None))
            .transpose()?;
        Ok(this)
    }

    /// Sends the content to `parent` unless it is there already, and returns its number there.
    pub fn hand_over(mut self, parent: &dyn Relay) -> Result<u64> {
        let number = match self.relayed.take() {
            Some(number) => number,
            None => {
                let number = parent.create(None)?;
                self.copy(|bytes| parent.write(number, bytes))
                    .map(|()| number)?
            }
        };
        parent.close_output(number).map(|()| number)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Returns the path that an error should name.
    pub fn place(&self) -> &Path {
        self.path.as_ref().map_or(&self.area.folder, TempPath::path)
    }

    /// Ends the writing, so that a waiting spool holds no open file.
    pub fn close(&mut self) {
        self.file = None;
        self.memory.shrink_to_fit();
    }

    pub fn reader(&self) -> Result<Box<dyn SpoolReader + '_>> {
        Ok(match &self.path {
            None => Box::new(io::Cursor::new(&self.memory)),
            Some(path) => Box::new(retry(|| {
                File::open(path.path()).or_cannot("read", path.path())
            })?),
        })
    }

    /// Gives the content to `take`, piece by piece. A read that is retried repeats no piece.
    pub fn copy(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut reader = self.reader()?;
        let mut buffer = vec![0; self.len.min(256 << 10) as usize];
        for offset in (0..self.len).step_by(buffer.len().max(1)) {
            buffer.truncate((self.len - offset).try_into().unwrap_or(usize::MAX));
            retry(|| {
                let sought = reader.seek(SeekFrom::Start(offset));
                let read = sought.and_then(|_| reader.read_exact(&mut buffer));
                read.or_cannot("read", self.place())
            })?;
            take(&buffer)?;
        }
        Ok(())
    }

    fn move_to_file(&mut self) -> io::Result<()> {
        // The steps of a pipeline may share a scratch folder.
        static FILES: AtomicUsize = AtomicUsize::new(0);
        let name = format!("spool-{}", FILES.fetch_add(1, Relaxed));
        let mut charge = self.area.meter.charge_file().map_err(io::Error::other)?;
        charge.grow(self.len).map_err(io::Error::other)?;
        let (path, mut file) = TempPath::create(self.area.folder.join(name))?;
        file.write_all(&self.memory)?;
        (self.path, self.file, self.charge) = (Some(path), Some(file), Some(charge));
        self.release_memory();
        Ok(())
    }

    fn release_memory(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        self.area.memory_used.fetch_sub(memory.len(), Relaxed);
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some((parent, number)) = self.area.parent.as_ref().zip(self.relayed) {
            parent.write(number, bytes).map_err(io::Error::other)?;
            self.len += bytes.len() as u64;
            return Ok(bytes.len());
        }
        let fits = self.memory.len() + bytes.len() <= MEMORY_EACH
            && self.area.memory_used.load(Relaxed) + bytes.len() <= MEMORY_IN_ALL;
        if self.path.is_none() && !fits {
            self.move_to_file()?;
        }
        let count = match self.file.as_mut().zip(self.charge.as_mut()) {
            Some((file, charge)) => {
                charge.grow(bytes.len() as u64).map_err(io::Error::other)?;
                file.write(bytes)?
            }
            None => {
                self.area.memory_used.fetch_add(bytes.len(), Relaxed);
                self.memory.write(bytes)?
            }
        };
        self.len += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Some((parent, number)) = self.area.parent.as_ref().zip(self.relayed) {
            parent.discard(number);
        }
        self.release_memory();
    }
}

pub trait SpoolReader: Read + Seek {}

impl<T: Read + Seek> SpoolReader for T {}
