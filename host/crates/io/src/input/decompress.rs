//! Decompresses an input file, within `--max-expansion`.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mrhost_core::error::{Error, Result};

use super::bzip2_blocks::{self, Blocks};
use super::read_ahead::ReadAhead;
use super::signature::{HEAD_BYTES, Signature};
use super::split::FileSplit;
use super::window::{Reading, Stored};
use crate::codec::Codec;

/// A compressed file counts as at least this large when its expansion is judged.
const EXPANSION_FLOOR: u64 = 1 << 20;
const INPUT_BYTES: usize = 64 << 10;
/// A sample covers most of a bzip2 block, since the decoder takes a whole block before any output.
const SAMPLE_BYTES: u64 = 768 << 10;

/// Returns the most bytes that `compressed` bytes may expand to.
pub(crate) fn max_expanded(compressed: u64, reading: &Reading) -> u64 {
    (compressed.max(EXPANSION_FLOOR)).saturating_mul(reading.max_expansion)
}

/// Works as `max_expanded` does, but a member of an archive gets its share of the archive's limit.
pub(crate) fn max_expanded_in(split: &FileSplit, compressed: u64, reading: &Reading) -> u64 {
    let own = || max_expanded(compressed, reading);
    split
        .member()
        .map_or_else(own, |member| member.max_expanded)
}

pub(crate) fn expands_too_much(path: &Path, reading: &Reading) -> Error {
    let (path, ratio) = (path.display(), reading.max_expansion);
    Error::limit(format!(
        "{path} expands to more than {ratio} times its size"
    ))
    .with_help("if that is right, raise --max-expansion")
}

/// Decompresses `split`'s file, which `stored` reads from the start.
pub(crate) fn decompress(
    split: &FileSplit,
    mut stored: Stored,
    codec: Codec,
    reading: &Reading,
) -> Result<ReadAhead> {
    let (path, compressed) = (&split.path, stored.bytes_read());
    let mut head = Vec::new();
    let read = stored
        .by_ref()
        .take(HEAD_BYTES as u64)
        .read_to_end(&mut head);
    read.map_err(|error| read_error(path, error))?;
    match Signature::of(&head) {
        // lz4 may start with a skippable frame, which is the same as zstd's.
        Some(Signature::Compressed(_, Codec::Zstd)) if codec == Codec::Lz4 && head[0] != 0x28 => {}
        Some(Signature::Compressed(_, found)) if found == codec => {}
        Some(other) => return Err(other.refusal(path, "what its extension says")),
        None => {}
    }
    let consumed = Arc::<AtomicU64>::default();
    let decoder = codec.decoder(Metered {
        input: BufReader::with_capacity(INPUT_BYTES, io::Cursor::new(head).chain(stored)),
        consumed: Arc::clone(&consumed),
    });
    let stream = Box::new(Limited {
        decoder: decoder.map_err(|error| read_error(path, error))?,
        split: split.clone(),
        reading: *reading,
        compressed,
        expanded: 0,
    });
    Ok(ReadAhead::new(stream, consumed, reading.reads_ahead))
}

/// Decompresses a bzip2 file from the first block of `split` on. See [`Blocks::new`].
pub(crate) fn decompress_blocks(
    split: &FileSplit,
    own_length: Arc<AtomicU64>,
    reading: &Reading,
) -> Result<ReadAhead> {
    let stored = Stored::open(split, bzip2_blocks::input_offset(split.start))?;
    let (compressed, consumed) = (stored.bytes_read(), Arc::<AtomicU64>::default());
    let input = Metered {
        input: BufReader::with_capacity(INPUT_BYTES, stored),
        consumed: Arc::clone(&consumed),
    };
    let blocks = Blocks::new(input, split.start, split.end(), own_length);
    let stream = Box::new(Limited {
        decoder: Box::new(blocks.map_err(|error| read_error(&split.path, error))?),
        split: split.clone(),
        reading: *reading,
        compressed,
        expanded: 0,
    });
    // A thread that read ahead would run on into the next split.
    Ok(ReadAhead::new(stream, consumed, false))
}

/// Estimates a compressed file's length once decompressed, from its trailer or its start.
pub(crate) fn estimate_length(whole: &FileSplit, reading: &Reading) -> u64 {
    let sample = || {
        let (stored, codec) = (Stored::open(whole, 0).ok()?, Codec::for_path(&whole.path)?);
        let stream = decompress(whole, stored, codec, reading).ok()?;
        let progress = stream.progress();
        let expanded = io::copy(&mut stream.take(SAMPLE_BYTES), &mut io::sink()).ok()?;
        let ratio = expanded as f64 / progress.load(Relaxed).max(1) as f64;
        Some((whole.length as f64 * ratio) as u64)
    };
    // A gzip trailer states only the last member's length, and wraps at 4 GiB.
    let stated = || {
        let is_small_gzip =
            Codec::for_path(&whole.path) == Some(Codec::Gzip) && whole.length <= 64 << 20;
        let (mut trailer, at) = (
            [0; 4],
            whole.length.checked_sub(4).filter(|_| is_small_gzip)?,
        );
        Stored::open(whole, at)
            .ok()?
            .read_exact(&mut trailer)
            .ok()?;
        Some(u64::from(u32::from_le_bytes(trailer))).filter(|length| *length >= 2 * whole.length)
    };
    // Faults are ignored here. The task that meets one reports it, with its place.
    (stated().or_else(sample).unwrap_or(whole.length)).min(max_expanded(whole.length, reading))
}

/// Counts what a decoder has taken, and not what is buffered for it.
struct Metered<R> {
    input: R,
    consumed: Arc<AtomicU64>,
}

impl<R: BufRead> BufRead for Metered<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.input.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.consumed.fetch_add(count as u64, Relaxed);
        self.input.consume(count);
    }
}

impl<R: BufRead> Read for Metered<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

/// Stops a decompression bomb.
struct Limited {
    decoder: Box<dyn Read + Send>,
    split: FileSplit,
    reading: Reading,
    compressed: Arc<AtomicU64>,
    expanded: u64,
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.expanded += count as u64;
        let limit = max_expanded_in(&self.split, self.compressed.load(Relaxed), &self.reading);
        if self.expanded > limit {
            let file = self.split.file().map_err(io::Error::other)?;
            let mut error = expands_too_much(file.path(), &self.reading);
            if self.split.member().is_some() {
                error = error.with_detail("member", self.split.path.to_string_lossy());
            }
            return Err(io::Error::other(error));
        }
        Ok(count)
    }
}

/// Tells our own errors, the system's and a decoder's apart.
pub(crate) fn read_error(path: &Path, error: io::Error) -> Error {
    let message = format!("cannot decompress {}: {error}", path.display());
    match error.downcast::<Error>() {
        Ok(ours) => ours,
        Err(error) if error.raw_os_error().is_some() => Error::io("read", path, &error),
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
            Error::limit(message).with_help("decompress it first")
        }
        Err(_) => Error::data(message)
            .with_help("the file is cut short or damaged, or its extension names the wrong codec"),
    }
}
