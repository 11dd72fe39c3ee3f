//! An output that is one file, such as `top.parquet`.
//!
//! Each task encodes its part, side by side with the others, and the parts wait in spools. The commit
//! joins their bytes in task order, and compresses them on all threads.

pub(crate) mod join;
mod name;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mrhost_batch::Schema;
use mrhost_core::cancel::Cancel;
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::retry::retry;
use mrhost_store::{Location, NewFile};
pub use name::Wrapping;

use self::join::Join;
use super::format::Format;
use super::inference::Header;
use super::spool::{Spool, SpoolArea};
use super::stream::RecordFile;
use super::{OutputOptions, Setup, lock, skipped};
use crate::codec::{Codec, ParallelEncoder};

const BUFFER_BYTES: usize = 256 << 10;

/// Takes the next bytes of a file.
pub type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Writes all the bytes of a file. It may be called again after a fault that may pass.
type Fill<'a> = &'a dyn Fn(&mut (dyn Write + Send)) -> Result<()>;

pub struct OneFile {
    location: Location,
    overwrite: bool,
    /// The file is started before any task, which shows early that it can be written.
    started: Mutex<Option<Box<dyn NewFile>>>,
    format: Format,
    wrapping: Wrapping,
    join: Join,
    /// The format compresses with this codec, inside the file.
    inner_codec: Option<Codec>,
    parts: Mutex<BTreeMap<usize, Spool>>,
    spools: Arc<SpoolArea>,
    threads: usize,
    cancel: Cancel,
}

/// Returns the path of `_NAME.suffix` beside the file NAME. Listings pass over such a name.
pub fn beside(file: &Path, suffix: &str) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.with_file_name(format!("_{name}.{suffix}"))
}

/// Makes the error for a named output, which has no place in one file.
pub(super) fn no_place_for(name: &str) -> Error {
    let message = format!("the job writes the named output {name}, and --output is one file");
    Error::usage(message).with_help("end --output with / to get a folder, which holds both")
}

impl OneFile {
    /// Starts the output, if `options` describe one file.
    pub fn begin(options: &OutputOptions, setup: &Setup) -> Result<Option<Self>> {
        let (Some(wrapping), Some(path)) = (options.one_file, &options.folder) else {
            return Ok(None);
        };
        let location = setup.stores.locate(path)?;
        let overwrite = options.overwrite;
        location.check_new_file(overwrite, &setup.inputs)?;
        Ok(Some(Self {
            started: Mutex::new(Some(location.store.create_file(path, overwrite)?)),
            location,
            overwrite,
            format: Format::of_parts(options)?.expect("a format with an extension has files"),
            wrapping,
            join: options.format().join,
            inner_codec: options.codec,
            parts: Mutex::default(),
            spools: SpoolArea::new(setup.scratch.clone(), setup.cancel.meter(), None),
            threads: setup.threads,
            cancel: setup.cancel.clone(),
        }))
    }

    pub(super) fn add(&self, index: usize, part: Spool) {
        if part.len() > 0 {
            lock(&self.parts).insert(index, part);
        }
    }

    /// Returns the path of the file that gets the records which were set aside.
    pub fn skipped_path(&self) -> PathBuf {
        beside(&self.location.path, "skipped")
    }

    /// Makes the file of an output folder that a server has written. `names` are the folder's files
    /// apart from `_SUCCESS`, and `read` gives the bytes of the one at an index.
    pub fn receive(
        &self,
        names: &[&str],
        mut read: impl FnMut(usize, Take<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_known = |name: &&&str| name.starts_with("part-") || **name == skipped::FILE_NAME;
        if let Some(other) = names.iter().find(|name| !is_known(name)) {
            let message = format!("the result also has {other}, and --output is one file");
            return Err(Error::usage(message));
        }
        let mut order = Vec::from_iter(0..names.len());
        // Past 99,999 the names no longer sort as their numbers do.
        order.sort_by_key(|index| (names[*index].len(), names[*index]));
        let mut skipped = Vec::new();
        for (number, index) in order.into_iter().enumerate() {
            let mut spool = Spool::new(&self.spools);
            read(index, &mut |bytes| {
                spool.write_all(bytes).or_cannot("write", spool.place())
            })?;
            spool.close();
            match names[index] == skipped::FILE_NAME {
                true => skipped.push(spool),
                false => self.add(number, spool),
            }
        }
        let copy: Fill<'_> =
            &|out| join::end_to_end(&skipped, out).or_cannot("write", &self.skipped_path());
        self.commit(None, (!skipped.is_empty()).then_some(copy))
    }

    /// Publishes the file, unless the job is cancelled first. `types` are those of its records, and
    /// `skipped` writes the records that were set aside, if there are any.
    pub(super) fn commit(&self, types: Option<&Schema>, skipped: Option<Fill<'_>>) -> Result<()> {
        let mut parts = Vec::from_iter(std::mem::take(&mut *lock(&self.parts)).into_values());
        if parts.is_empty() && !self.wrapping.is_array {
            parts.push(self.empty_part(types)?);
        }
        let join: Join = match parts.len() {
            _ if self.wrapping.is_array => |parts, _, out| join::as_array(parts, out),
            1 => |parts, _, out| join::end_to_end(parts, out),
            _ => self.join,
        };
        let path = &self.location.path;
        let file = retry(|| {
            let started = lock(&self.started).take();
            let create = || self.location.store.create_file(path, self.overwrite);
            let file = started.map_or_else(create, Ok)?;
            self.write(file, path, self.wrapping.codec, &|out| {
                join(&parts, self.inner_codec, out).or_cannot("write", path)
            })
        })?;
        self.cancel.check()?;
        // The records that were set aside appear first, so that the file is never seen without them.
        let aside = self.location.with_path(self.skipped_path());
        if let Some(fill) = skipped {
            let create = || aside.store.create_file(&aside.path, true);
            retry(|| self.write(create()?, &aside.path, None, fill)?.publish())?;
        }
        file.publish()?;
        // Those of an earlier run would seem to be this one's.
        if skipped.is_none() && matches!(aside.find(), Ok(Some(found)) if !found.is_folder()) {
            let removed = aside.store.remove(std::slice::from_ref(&aside.path));
            removed.map_err(|error| error.within("the output is written"))?;
        }
        Ok(())
    }

    /// Makes a file without records. If its format must state columns and none are known, they are
    /// those of a job that writes text.
    fn empty_part(&self, types: Option<&Schema>) -> Result<Spool> {
        let (format, path) = (&self.format, self.location.path.clone());
        let mut file = RecordFile::open(format, Spool::new(&self.spools), path, 1, &self.cancel)?;
        match types {
            Some(types) if format.states_types => file.write(&types.empty_batch())?,
            None if format.header == Header::Types => file.write(&format.layout.empty_batch())?,
            _ => {}
        }
        file.finish()
    }

    fn write(
        &self,
        file: Box<dyn NewFile>,
        path: &Path,
        codec: Option<Codec>,
        fill: Fill<'_>,
    ) -> Result<Box<dyn NewFile>> {
        let meter = self.cancel.meter();
        let sink = Sink {
            file,
            length: 0,
            charge: meter.charge_file()?,
            cancel: &self.cancel,
        };
        let sink = match codec {
            Some(codec) => {
                let mut encoder = ParallelEncoder::new(codec, sink, self.threads, &self.cancel);
                fill(&mut encoder)?;
                encoder.finish()
            }
            None => {
                let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, sink);
                fill(&mut buffer)?;
                buffer.into_inner().map_err(|error| error.into_error())
            }
        };
        let sink = sink.or_cannot("write", path)?;
        if self.location.store.local_path(path)?.is_none() {
            meter.add_transfer(0, sink.length);
        }
        sink.charge.keep();
        Ok(sink.file)
    }
}

/// A new file whose bytes count toward the job's limits.
struct Sink<'a> {
    file: Box<dyn NewFile>,
    length: usize,
    charge: DiskCharge,
    cancel: &'a Cancel,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let allowed = (self.cancel.check()).and_then(|()| self.charge.grow(bytes.len() as u64));
        allowed.map_err(io::Error::other)?;
        self.length += bytes.len();
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
