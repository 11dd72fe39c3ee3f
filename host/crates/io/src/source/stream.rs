//! Standard input or a named pipe. It is copied as it is read, since a task may read it again.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mrhost_core::cancel::Cancel;
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::stream::CancellableReader;
use mrhost_core::threads::lock;
use mrhost_store::ReadAt;

use super::{Request, Source};
use crate::archive;
use crate::codec::Codec;
use crate::format::auto;
use crate::input::{InputOptions, Spread, signature};

const BUFFER_BYTES: usize = 1 << 20;

pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-" || fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo())
}

/// Gives `-` or a named pipe a file for its copy, and reads nothing yet.
pub(super) fn open(request: &mut Request<'_>, path: &Path) -> Result<Option<Source>> {
    let is_standard = path.as_os_str() == "-";
    let spooler = match &mut request.spooler {
        Some(spooler) if is_stream(path) => spooler,
        None if is_standard => {
            return Err(Error::usage(
                "standard input has no splits until it has been read",
            ));
        }
        _ => return Ok(None),
    };
    let (copy, file) = spooler.copy_of((!is_standard).then_some(path))?;
    let pipe = Pipe::new((!is_standard).then(|| path.into()), file, request.cancel);
    Ok(Some(Source {
        files: vec![request.stores.locate(&copy)?.current()?],
        aliases: [(copy, pipe.shown())].into(),
        streams: vec![(0, Arc::new(pipe))],
        ..Source::default()
    }))
}

impl Source {
    pub fn has_streams(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Waits for the end of each stream. But if it `may_arrive`, a lone stream that is spread is
    /// left to be mapped as it arrives, where its format allows.
    pub fn await_streams(&mut self, options: &InputOptions, may_arrive: bool) -> Result<()> {
        let streams = std::mem::take(&mut self.streams);
        if let ([file], [(_, pipe)]) = (&self.files[..], &streams[..])
            && may_arrive
            && Spread::of(options).is_some()
            && options.settled(None).is_read_in_one_pass()
            && !archive::is_archive(file.path())
            && self.custom_format.is_none()
            && (options.is_format_named
                || auto::by_signature(&signature::stream_head(&**pipe)?).is_none())
        {
            self.arriving = Some(pipe.clone());
            return Ok(());
        }
        for (place, pipe) in streams {
            let mut copy = self.files[place].location.clone();
            if let Some(named) = name_with_codec(&copy.path, &*pipe)? {
                fs::rename(&copy.path, &named).or_cannot("rename", &copy.path)?;
                self.aliases.remove(&copy.path);
                self.aliases.insert(named.clone(), pipe.shown());
                copy.path = named;
            }
            pipe.copy_all()?;
            self.files[place] = copy.current()?;
        }
        Ok(())
    }
}

/// Gives each stream a file for its copy, because a task may have to read its input again.
pub struct Spooler {
    folder: PathBuf,
    copies: usize,
    has_read_standard_input: bool,
}

impl Spooler {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            copies: 0,
            has_read_standard_input: false,
        }
    }

    /// Creates the copy of a named pipe, or else of standard input.
    fn copy_of(&mut self, pipe: Option<&Path>) -> Result<(PathBuf, File)> {
        if pipe.is_none() && std::mem::replace(&mut self.has_read_standard_input, true) {
            return Err(Error::usage(
                "--input - is given twice, and standard input can be read once",
            ));
        }
        // The extension chooses the codec.
        self.create(pipe.and_then(Path::extension).unwrap_or_default())
    }

    /// Creates an empty file, which lasts as long as the job.
    pub(crate) fn create(&mut self, extension: impl AsRef<OsStr>) -> Result<(PathBuf, File)> {
        self.copies += 1;
        let path = self.folder.join(format!("stream-{}", self.copies));
        let path = path.with_extension(extension);
        let file = File::create_new(&path).or_cannot("create", &path)?;
        Ok((path, file))
    }
}

/// A stream has no extension to choose its codec. If its first bytes show a codec, this returns the
/// name that its copy needs in place of `name`.
pub fn name_with_codec(name: &Path, stream: &dyn ReadAt) -> Result<Option<PathBuf>> {
    if Codec::for_path(name).is_some() || archive::is_archive(name) {
        return Ok(None);
    }
    let codec = signature::codec_of(stream)?;
    Ok(codec.map(|codec| name.with_added_extension(&codec.extension()[1..])))
}

pub(super) struct Pipe {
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
    fn new(path: Option<PathBuf>, copy: File, cancel: &Cancel) -> Self {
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
    fn shown(&self) -> PathBuf {
        (self.path.clone()).unwrap_or_else(|| "standard input".into())
    }

    fn copy_all(&self) -> Result<()> {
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
