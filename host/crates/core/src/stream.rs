//! Reads and writes pipes and terminals, whose other end may stall, until the job is cancelled.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::cancel::{Cancel, POLL};
use super::retry::retry_io;
use super::threads;

/// Opens a file to read. If it is a named pipe, this does not wait for a writer.
pub fn open_nonblocking(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
}

pub struct CancellableReader {
    file: File,
    cancel: Cancel,
}

impl CancellableReader {
    pub fn new(file: File, cancel: &Cancel) -> Self {
        Self {
            file,
            cancel: cancel.clone(),
        }
    }

    pub fn open(path: &Path, cancel: &Cancel) -> io::Result<Self> {
        Ok(Self::new(open_nonblocking(path)?, cancel))
    }

    pub fn stdin(cancel: &Cancel) -> io::Result<Self> {
        Ok(Self::new(
            io::stdin().as_fd().try_clone_to_owned()?.into(),
            cancel,
        ))
    }
}

impl Read for CancellableReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = Timespec::try_from(POLL).map_err(io::Error::other)?;
        loop {
            self.cancel.check().map_err(io::Error::other)?;
            if poll(
                &mut [PollFd::new(&self.file, PollFlags::IN)],
                Some(&timeout),
            )? > 0
            {
                match self.file.read(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                }
            }
        }
    }
}

/// Writes on a thread of its own, one piece behind the caller. Only `flush` waits for the last.
pub struct CancellableWriter {
    pieces: Sender<Vec<u8>>,
    /// The thread gives each piece back here once it is written.
    written: Receiver<io::Result<Vec<u8>>>,
    is_writing: bool,
    cancel: Cancel,
}

impl CancellableWriter {
    pub fn new(mut out: impl Write + Send + 'static, cancel: &Cancel) -> io::Result<Self> {
        let (pieces, to_write) = mpsc::channel::<Vec<u8>>();
        let (done, written) = mpsc::channel();
        threads::builder().spawn(move || {
            to_write.iter().try_for_each(|piece| {
                let outcome = write_fully(&mut out, &piece);
                done.send(outcome.map(|()| piece))
            })
        })?;
        Ok(Self {
            pieces,
            written,
            is_writing: false,
            cancel: cancel.clone(),
        })
    }

    /// Waits for the piece being written, and returns its buffer.
    fn wait(&mut self) -> io::Result<Vec<u8>> {
        if !self.is_writing {
            return Ok(Vec::new());
        }
        let written = self
            .cancel
            .receive(&self.written)
            .map_err(io::Error::other)?;
        self.is_writing = false;
        written.unwrap_or_else(|| Err(io::ErrorKind::BrokenPipe.into()))
    }
}

/// A write that fails has written nothing, so a passing fault can be retried without a repeat.
fn write_fully(out: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_io(|| out.write(bytes))? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    retry_io(|| out.flush())
}

impl Write for CancellableWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut piece = self.wait()?;
        bytes.clone_into(&mut piece);
        self.is_writing = self.pieces.send(piece).is_ok();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.wait().map(drop)
    }
}

impl Drop for CancellableWriter {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
