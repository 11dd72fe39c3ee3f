//! Reads a member at any offset, though a compressed one can only be decoded from its start.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use mrhost_core::cost::{DiskCharge, Meter};
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_store::{ReadAt, StoredFile};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::zip;
use crate::codec::Codec;
use crate::input::split::FileSplit;
use crate::input::window::Stored;

/// This much of a member is always kept, because readers look at a file's start more than once.
const KEPT_HEAD: u64 = 1 << 20;
/// More than this is kept in a temporary file, which has no name.
const KEPT_IN_MEMORY: usize = 4 << 20;
const CHUNK: usize = 64 << 10;

/// A file within an archive. With this and the archive's version, another process can read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// This is the member's path within the archive.
    pub name: OsString,
    pub length: u64,
    pub(super) storage: Storage,
    /// This is the member's share of the bytes that the archive may expand to.
    pub max_expanded: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Storage {
    /// The member is a range of the archive.
    Plain {
        offset: u64,
    },
    /// The member is a range of the archive's decompressed bytes.
    InStream {
        codec: Codec,
        offset: u64,
    },
    Zip(zip::Entry),
}

impl Member {
    /// Returns whether reading from the middle costs no more than reading from the start.
    pub fn is_seekable(&self) -> bool {
        matches!(self.storage, Storage::Plain { .. })
    }

    /// Returns about where in the archive reading starts, for the member's byte `start`.
    pub fn stored_offset(&self, start: u64) -> u64 {
        match self.storage {
            Storage::Plain { offset } => offset.saturating_add(start),
            Storage::InStream { .. } => 0,
            Storage::Zip(entry) => entry.offset,
        }
    }

    /// Returns whether earlier members must be decoded first, so that one task should read all.
    pub fn is_in_stream(&self) -> bool {
        matches!(self.storage, Storage::InStream { .. })
    }

    /// Opens the member. Nothing past its offset `horizon` is worth reading ahead.
    pub fn open(
        &self,
        archive: &StoredFile,
        horizon: u64,
        cursor: Option<Arc<ArchiveCursor>>,
    ) -> Result<Box<dyn ReadAt>> {
        let length = self.length;
        Ok(match self.storage {
            Storage::Plain { offset } => Box::new(Slice {
                archive: archive.open(offset + horizon.min(length))?,
                offset,
                length,
            }),
            _ => Box::new(Decoded {
                path: archive.path().join(&self.name),
                archive: FileSplit::whole(archive.clone()),
                member: self.clone(),
                cursor: cursor
                    .unwrap_or_else(|| ArchiveCursor::new(std::env::temp_dir(), &Arc::default())),
            }),
        })
    }
}

struct Slice {
    archive: Box<dyn ReadAt>,
    offset: u64,
    length: u64,
}

impl ReadAt for Slice {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let wanted = self.length.saturating_sub(offset).min(buffer.len() as u64);
        let offset = self.offset + offset.min(self.length);
        self.archive.read_at(&mut buffer[..wanted as usize], offset)
    }
}

/// A task's place in the archive that it is reading. With it, each member goes on from where the
/// one before stopped.
pub struct ArchiveCursor {
    temp_dir: PathBuf,
    meter: Arc<Meter>,
    state: Mutex<State>,
}

impl ArchiveCursor {
    pub fn new(temp_dir: PathBuf, meter: &Arc<Meter>) -> Arc<Self> {
        let (meter, state) = (Arc::clone(meter), Mutex::default());
        Arc::new(Self {
            temp_dir,
            meter,
            state,
        })
    }
}

#[derive(Default)]
struct State {
    stream: Option<Stream>,
    /// A reader has jumped, as Parquet's does, so from now on whole members are kept.
    keeps_all: bool,
}

struct Stream {
    archive: PathBuf,
    /// This is where the current member is stored.
    storage: Storage,
    decoder: Box<dyn Read + Send>,
    /// `decoded` bytes of the current member are decoded, and `kept` holds the first `kept_length`.
    decoded: u64,
    kept_length: u64,
    kept: SpooledTempFile,
    /// `kept` is charged here once it is on disk.
    charge: DiskCharge,
}

struct Decoded {
    path: PathBuf,
    archive: FileSplit,
    member: Member,
    cursor: Arc<ArchiveCursor>,
}

impl ReadAt for Decoded {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let wanted = self
            .member
            .length
            .saturating_sub(offset)
            .min(buffer.len() as u64);
        if wanted == 0 {
            return Ok(0);
        }
        let state = &mut *self
            .cursor
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // After a failure the stream is gone, and the next read starts afresh.
        let mut stream = self.move_to_member(state.stream.take())?;
        if (stream.kept_length..stream.decoded).contains(&offset) {
            drop(stream);
            stream = self.move_to_member(None)?;
            state.keeps_all = true;
        }
        state.keeps_all |= offset > stream.decoded;
        let count = self.read(
            &mut stream,
            &mut buffer[..wanted as usize],
            offset,
            state.keeps_all,
        )?;
        state.stream = Some(stream);
        Ok(count)
    }
}

impl Decoded {
    fn failed(&self, error: io::Error) -> Error {
        super::read_error(&self.path, error)
    }

    fn move_to_member(&self, stream: Option<Stream>) -> Result<Stream> {
        let storage = self.member.storage;
        let (mut decoder, gap) = match (
            stream.filter(|stream| stream.archive == self.archive.path),
            storage,
        ) {
            (Some(stream), _) if stream.storage == storage => return Ok(stream),
            (
                Some(Stream {
                    storage: Storage::InStream { offset: start, .. },
                    decoded,
                    decoder,
                    ..
                }),
                Storage::InStream { offset, .. },
            ) if start + decoded <= offset => (decoder, offset - start - decoded),
            (earlier, _) => {
                // The earlier decoder may hold the memory that the new one needs.
                drop(earlier);
                self.start_decoder()?
            }
        };
        self.skip(&mut decoder, gap)?;
        Ok(Stream {
            archive: self.archive.path.clone(),
            storage,
            decoder,
            decoded: 0,
            kept_length: 0,
            kept: tempfile::spooled_tempfile_in(KEPT_IN_MEMORY, &self.cursor.temp_dir),
            charge: self.cursor.meter.charge_copy(),
        })
    }

    /// Returns a new decoder, and how many bytes it gives before the member.
    fn start_decoder(&self) -> Result<(Box<dyn Read + Send>, u64)> {
        let started = match self.member.storage {
            Storage::Zip(entry) => {
                let stored = self.archive.range(entry.offset, entry.stored_length);
                let decoder = entry.open(&Stored::open(&stored, 0)?, self.member.length);
                decoder.map(|decoder| (decoder, 0))
            }
            Storage::InStream { codec, offset } => {
                let stored = Stored::open(&self.archive, 0)?;
                let decoder = codec.decoder(io::BufReader::with_capacity(64 << 10, stored));
                decoder.map(|decoder| (decoder, offset))
            }
            Storage::Plain { .. } => unreachable!("a plain member is read as a slice"),
        };
        started.map_err(|error| self.failed(error))
    }

    fn skip(&self, decoder: &mut dyn Read, count: u64) -> Result<()> {
        match io::copy(&mut decoder.take(count), &mut io::sink()) {
            Ok(skipped) if skipped == count => Ok(()),
            Ok(_) => Err(self.failed(io::ErrorKind::UnexpectedEof.into())),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// The byte at `offset` must be kept or not yet decoded. `buffer` must end within the member.
    fn read(
        &self,
        stream: &mut Stream,
        buffer: &mut [u8],
        offset: u64,
        keeps_all: bool,
    ) -> Result<usize> {
        let temp_dir: &Path = &self.cursor.temp_dir;
        let help = "a compressed member that is not read in order is first copied to a \
            temporary file; --temp-dir chooses where";
        let is_keeping = stream.kept_length == stream.decoded && (keeps_all || offset < KEPT_HEAD);
        while is_keeping && stream.decoded <= offset {
            let mut chunk =
                vec![0; (self.member.length - stream.decoded).min(CHUNK as u64) as usize];
            (stream.decoder.read_exact(&mut chunk)).map_err(|error| self.failed(error))?;
            let length = stream.kept_length + chunk.len() as u64;
            if length > KEPT_IN_MEMORY as u64 {
                stream.charge.grow(if stream.kept.is_rolled() {
                    chunk.len() as u64
                } else {
                    length
                })?;
            }
            let kept = &mut stream.kept;
            let written = kept
                .seek(SeekFrom::End(0))
                .and_then(|_| kept.write_all(&chunk));
            written
                .or_cannot("write to", temp_dir)
                .map_err(|error| error.with_help(help))?;
            stream.decoded += chunk.len() as u64;
            stream.kept_length = stream.decoded;
        }
        if offset < stream.kept_length {
            let kept = &mut stream.kept;
            let count = kept
                .seek(SeekFrom::Start(offset))
                .and_then(|_| kept.read(buffer));
            return count.or_cannot("read from", temp_dir);
        }
        self.skip(&mut stream.decoder, offset - stream.decoded)?;
        (stream.decoder.read_exact(buffer)).map_err(|error| self.failed(error))?;
        stream.decoded = offset + buffer.len() as u64;
        Ok(buffer.len())
    }
}
