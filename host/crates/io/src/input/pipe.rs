//! Standard input or a named pipe. It is copied as it is read, since a task may read it again.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use mrhost_core::cancel::Cancel;
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::stream::CancellableReader;
use mrhost_core::threads::lock;
use mrhost_store::ReadAt;

use super::signature;
use crate::archive;
use crate::codec::Codec;

const BUFFER_BYTES: usize = 1 << 20;

/// A stream has no extension to choose its codec. If its first bytes show a codec, this returns the
/// name that its copy needs in place of `name`.
pub fn name_with_codec(name: &Path, stream: &dyn ReadAt) -> Result<Option<PathBuf>> {
    if Codec::for_path(name).is_some() || archive::is_archive(name) {
        return Ok(None);
    }
    let codec = signature::codec_of(stream)?;
    Ok(codec.map(|codec| name.with_added_extension(&codec.extension()[1..])))
}

pub struct Pipe {
    /// `None` means standard input.
    path: Option<PathBuf>,
    copy: File,
    cancel: Cancel,
    state: Mutex<State>,
}

struct State {
    charge: DiskCharge,
    /// The first read opens this reader.
    reader: Option<CancellableReader>,
    copied: u64,
    has_ended: bool,
    /// A failure may have lost bytes, so no later read can go on.
    failure: Option<Error>,
}

impl Pipe {
    /// `copy` is an empty file, open for reading and writing.
    pub fn new(path: Option<PathBuf>, copy: File, cancel: &Cancel) -> Self {
        Self {
            path,
            copy,
            cancel: cancel.clone(),
            state: Mutex::new(State {
                charge: cancel.meter().charge_copy(),
                reader: None,
                copied: 0,
                has_ended: false,
                failure: None,
            }),
        }
    }

    /// Returns the pipe's name for messages.
    pub fn shown(&self) -> PathBuf {
        (self.path.clone()).unwrap_or_else(|| "standard input".into())
    }

    pub fn copy_all(&self) -> Result<()> {
        let (mut buffer, state) = (vec![0; BUFFER_BYTES], &mut lock(&self.state));
        while self.copy_some(state, &mut buffer)? > 0 {}
        Ok(())
    }

    /// Reads the next bytes into `buffer`, and adds them to the copy.
    fn copy_some(&self, state: &mut State, buffer: &mut [u8]) -> Result<usize> {
        if state.has_ended {
            return state.failure.clone().map_or(Ok(0), Err);
        }
        let mut copy = || -> io::Result<usize> {
            let reader = match (&mut state.reader, &self.path) {
                (Some(reader), _) => reader,
                (none, Some(path)) => none.insert(CancellableReader::open(path, &self.cancel)?),
                (none, None) => none.insert(CancellableReader::stdin(&self.cancel)?),
            };
            let count = loop {
                match reader.read(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    read => break read?,
                }
            };
            state.charge.grow(count as u64).map_err(io::Error::other)?;
            self.copy.write_all_at(&buffer[..count], state.copied)?;
            Ok(count)
        };
        let help = "a stream is copied to a temporary file; --temp-dir chooses where";
        let copied = (copy().or_cannot("copy", &self.shown())).map_err(|error| error.or_help(help));
        let copied = self.cancel.check().and(copied);
        state.failure = copied.clone().err();
        state.has_ended = !matches!(copied, Ok(1..));
        state.copied += copied.clone()? as u64;
        copied
    }
}

impl ReadAt for Pipe {
    /// Waits for the writer. No reader of a pipe seeks, so `offset` is never past the copy.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let state = &mut lock(&self.state);
        match offset < state.copied {
            true => (self.copy.read_at(buffer, offset)).or_cannot("read", &self.shown()),
            false => self.copy_some(state, buffer),
        }
    }
}
