//! A file's bytes as a stream: decompressed, decoded and buffered.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use mrhost_batch::BATCH_BYTES;
use mrhost_core::error::{Error, Result};
use mrhost_store::ReadAt;

use super::decompress::{self, decompress};
use super::signature::{self, HEAD_BYTES};
use super::split::{FileSplit, UNKNOWN_LENGTH};
use crate::codec::Codec;

/// [`ByteWindow::padded`] has this many bytes after the real ones, for loads of a fixed size.
pub const PADDING: usize = 128;

/// The settings that all formats share.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// This is at most 1 GiB, so that a batch's offsets fit 32 bits.
    pub max_record_size: usize,
    pub max_expansion: u64,
    /// Text without a byte order mark is in this encoding. `None` passes the bytes through.
    pub encoding: Option<&'static Encoding>,
    /// A read asks the file for this many bytes. The size never changes the records or the batches.
    pub buffer_size: usize,
    pub batch_size: usize,
    pub reads_ahead: bool,
}

impl Default for Reading {
    fn default() -> Self {
        Self {
            max_record_size: 64 << 20,
            max_expansion: 256,
            encoding: None,
            buffer_size: 128 << 10,
            batch_size: BATCH_BYTES,
            reads_ahead: false,
        }
    }
}

fn shrank(path: &Path, file_length: u64) -> Error {
    let path = path.display();
    Error::data(format!(
        "{path} shrank during the job: it had {file_length} bytes when it was listed"
    ))
    .with_help("run the job on files that nothing is changing")
}

/// A file from some offset up to the length that it had when listed.
#[derive(Clone)]
pub struct Stored {
    file: Arc<dyn ReadAt>,
    path: Arc<Path>,
    offset: u64,
    file_length: u64,
    /// The count is shared, because a decoder owns this reader.
    bytes_read: Arc<AtomicU64>,
}

impl Stored {
    pub fn open(split: &FileSplit, offset: u64) -> Result<Self> {
        Ok(Self {
            file: split.open()?.into(),
            path: split.path.as_path().into(),
            offset,
            file_length: split.file_length,
            bytes_read: Arc::default(),
        })
    }

    /// Returns a live count of the bytes that this reader and its copies have read.
    pub fn bytes_read(&self) -> Arc<AtomicU64> {
        self.bytes_read.clone()
    }

    /// Returns another reader of the same open file, at `offset`.
    pub fn at(&self, offset: u64) -> Self {
        Self {
            offset,
            ..self.clone()
        }
    }
}

impl Read for Stored {
    /// Fills `buffer` unless the file ends, so that progress never depends on how a store answers.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.file_length.saturating_sub(self.offset);
        let (wanted, mut count) = (left.min(buffer.len() as u64) as usize, 0);
        while count < wanted {
            let read = (self.file).read_at(&mut buffer[count..wanted], self.offset + count as u64);
            match read.map_err(io::Error::other)? {
                0 if self.file_length == UNKNOWN_LENGTH => break,
                0 => return Err(io::Error::other(shrank(&self.path, self.file_length))),
                more => count += more,
            }
        }
        self.offset += count as u64;
        self.bytes_read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

/// A window on the stream that a split's records are framed from. It runs to the file's end.
pub struct ByteWindow {
    stream: Box<dyn Read + Send>,
    path: PathBuf,
    /// `buffer[start..end]` is unread, and at least `PADDING` bytes follow it.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// This is the offset of `buffer[start]` in the stream.
    offset: u64,
    bytes_read: Arc<AtomicU64>,
    /// This many bytes of the split lie before the stream's start.
    lead: u64,
    split_length: u64,
    /// A bzip2 split's own blocks decode to this length. It is `u64::MAX` until that is known.
    own_length: Option<Arc<AtomicU64>>,
}

impl ByteWindow {
    /// Opens the file's bytes from `offset`, which must be 0 if its name says that it is
    /// compressed. A part of a bzip2 file gives its blocks instead, as if the first were at
    /// `offset`.
    pub fn binary(split: &FileSplit, offset: u64, reading: &Reading) -> Result<Self> {
        let path = &split.path;
        let stored = Stored::open(split, offset)?;
        // The job started before the stream did, so the copy's name does not show the codec.
        let codec = match (Codec::for_path(path), split.pipe()) {
            (None, Some(pipe)) => signature::codec_of(&**pipe)?,
            (named, _) => named,
        };
        let (full, mut own_length) = (reading.buffer_size as u64, None);
        let (bytes_read, stream, capacity): (_, Box<dyn Read + Send>, _) = match codec {
            Some(Codec::Bzip2) if split.length < split.file_length => {
                let length = own_length.insert(Arc::new(AtomicU64::new(u64::MAX)));
                let stream = decompress::decompress_blocks(split, Arc::clone(length), reading)?;
                (stream.progress(), Box::new(stream), full)
            }
            Some(codec) => {
                let stream = decompress(split, stored, codec, reading)?;
                (stream.progress(), Box::new(stream), full)
            }
            // A small split gets a small buffer, with room for the record that runs past its end.
            None => (
                stored.bytes_read(),
                Box::new(stored),
                split.length.saturating_add(256).min(full),
            ),
        };
        Ok(Self {
            stream,
            path: path.clone(),
            buffer: vec![0; capacity as usize + PADDING],
            start: 0,
            end: 0,
            offset,
            bytes_read,
            lead: offset.saturating_sub(split.start),
            split_length: split.length,
            own_length,
        })
    }

    /// Works as [`Self::binary`] does, but converts text in UTF-16 or `reading.encoding` to UTF-8,
    /// and refuses a known binary format.
    pub fn text(split: &FileSplit, offset: u64, reading: &Reading) -> Result<Self> {
        let mut source = Self::binary(split, offset, reading)?;
        if split.start == 0 {
            let head = source.peek(HEAD_BYTES)?.to_vec();
            signature::check_is_text(&split.path, &head)?;
            source.end = source.start;
            let mut decoding = DecodeReaderBytesBuilder::new();
            decoding.encoding(reading.encoding).bom_override(true);
            decoding.utf8_passthru(reading.encoding.is_none());
            source.stream = Box::new(decoding.build(io::Cursor::new(head).chain(source.stream)));
        }
        Ok(source)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the offset of the next byte in the stream.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns the decoded length of a bzip2 split's own blocks. It is `u64::MAX` only while all
    /// the bytes at hand come from those blocks.
    pub fn own_length(&self) -> Option<u64> {
        self.own_length.as_ref().map(|length| length.load(Relaxed))
    }

    /// See [`super::format::RecordReader::progress`].
    pub fn progress(&self) -> u64 {
        (self.lead + self.bytes_read.load(Relaxed)).min(self.split_length)
    }

    /// Returns the unread bytes at hand: at least `count` of them, unless the stream ends first.
    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        if self.end - self.start < count {
            self.fill(count)?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// Returns the unread bytes at hand, followed by at least [`PADDING`] bytes that mean nothing.
    pub fn padded(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        debug_assert!(count <= self.end - self.start);
        self.start += count;
        self.offset += count as u64;
    }

    fn fill(&mut self, count: usize) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        // The buffer holds twice the need, so that the bytes kept never outnumber the bytes read.
        let capacity = (self.buffer.len() - PADDING).max(2 * count - 1);
        self.buffer.resize(capacity + PADDING, 0);
        while self.end < count {
            match self.stream.read(&mut self.buffer[self.end..capacity]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(decompress::read_error(&self.path, error)),
            }
        }
        Ok(())
    }
}
