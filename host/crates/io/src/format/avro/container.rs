//! The container: a header, then blocks of values, with the file's sync mark after each.
//!
//! As in Hadoop, a block belongs to the split in which the mark before it starts.

use std::io::{self, Read};
use std::path::Path;

use memchr::memmem;
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::{escape, flag};

use super::datum;
use super::schema::Schema;
use crate::codec::Codec;
use crate::input::decompress::{expands_too_much, max_expanded_in};
use crate::input::signature;
use crate::input::spark_calendar::Calendar;
use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};

pub(super) const MAGIC: &[u8] = b"Obj\x01";
const SYNC_BYTES: usize = 16;
const MAX_HEADER_BYTES: u64 = 8 << 20;
/// A larger `--max-record-size` raises this limit. Writers make blocks of about 64 KiB.
const MAX_BLOCK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
enum BlockCodec {
    Null,
    /// The block has no zlib header.
    Deflate,
    /// A checksum follows the block.
    Snappy,
    /// The block starts with its size. Only fastavro writes this codec.
    Lz4,
    Stream(Codec),
}

pub(super) struct Header {
    pub schema: Schema,
    /// `schema` was read from this JSON.
    pub schema_text: String,
    codec: BlockCodec,
    sync: [u8; SYNC_BYTES],
}

pub(super) fn damaged(path: &Path, offset: u64, cause: &str) -> Error {
    let position = Position::Byte(offset);
    Error::data(format!(
        "cannot read {} as Avro, at {position}",
        path.display()
    ))
    .with_detail("cause", cause)
    .at(path, position)
    .with_help("the file is cut short or damaged, or --input-format is wrong for it")
}

const CUT_SHORT: &str = "the file ends too soon";

fn read_long(source: &mut ByteWindow) -> Result<i64> {
    let read = datum::long(source.peek(10)?);
    let (number, length) =
        read.ok_or_else(|| damaged(source.path(), source.offset(), CUT_SHORT))?;
    source.consume(length);
    Ok(number)
}

/// Replaces `out` with the next bytes. It grows only as they come, since `length` may be a lie.
fn read_bytes(source: &mut ByteWindow, length: usize, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    while out.len() < length {
        let bytes = source.peek(1)?;
        let count = bytes.len().min(length - out.len());
        if count == 0 {
            return Err(damaged(source.path(), source.offset(), CUT_SHORT));
        }
        out.extend_from_slice(&bytes[..count]);
        source.consume(count);
    }
    Ok(())
}

impl Header {
    /// Leaves the source at the header's sync mark. An empty file has no header.
    pub(super) fn open(split: &FileSplit, reading: &Reading) -> Result<Option<(Self, ByteWindow)>> {
        let top = match split.start {
            0 => split.clone(),
            _ => split.range(0, split.file_length.min(16 << 10)),
        };
        let mut source = ByteWindow::binary(&top, 0, reading)?;
        match source.peek(MAGIC.len())? {
            [] => Ok(None),
            head if head.starts_with(MAGIC) => Ok(Some((Self::read(&mut source)?, source))),
            _ => {
                let error = damaged(&split.path, 0, "it does not start as a container file does");
                Err(signature::explain(error, split, "avro", "Avro"))
            }
        }
    }

    fn read(source: &mut ByteWindow) -> Result<Self> {
        let path = source.path().to_owned();
        let read_item = |source: &mut ByteWindow, out: &mut Vec<u8>| {
            let length = read_long(source)? as u64;
            if source.offset().saturating_add(length) > MAX_HEADER_BYTES {
                return Err(damaged(
                    &path,
                    source.offset(),
                    "its header is larger than 8M",
                ));
            }
            read_bytes(source, length as usize, out)
        };
        source.consume(MAGIC.len());
        let (mut schema, mut codec) = (Vec::new(), b"null".to_vec());
        let (mut name, mut other) = (Vec::new(), Vec::new());
        let mut calendar = Calendar::default();
        loop {
            let count = read_long(source)?;
            if count == 0 {
                break;
            } else if count < 0 {
                read_long(source)?;
            }
            for _ in 0..count.unsigned_abs() {
                read_item(source, &mut name)?;
                match &name[..] {
                    b"avro.schema" => read_item(source, &mut schema)?,
                    b"avro.codec" => read_item(source, &mut codec)?,
                    _ => {
                        read_item(source, &mut other)?;
                        calendar.note(&name, &other);
                    }
                }
            }
        }
        let sync = source.peek(SYNC_BYTES)?.first_chunk().copied();
        let sync = sync.ok_or_else(|| damaged(&path, source.offset(), CUT_SHORT))?;
        let mut parsed = Schema::parse(&schema)
            .map_err(|why| damaged(&path, 0, &format!("in its schema, {why}")))?;
        parsed.use_calendar(&calendar);
        Ok(Self {
            sync,
            schema: parsed,
            schema_text: String::from_utf8_lossy(&schema).into(),
            codec: match &codec[..] {
                b"null" => BlockCodec::Null,
                b"deflate" => BlockCodec::Deflate,
                b"snappy" => BlockCodec::Snappy,
                b"lz4" => BlockCodec::Lz4,
                b"zstandard" => BlockCodec::Stream(Codec::Zstd),
                b"bzip2" => BlockCodec::Stream(Codec::Bzip2),
                b"xz" => BlockCodec::Stream(Codec::Xz),
                other => {
                    let (path, name) = (path.display(), escape::excerpt(other, 100));
                    let help = "write it again with deflate, snappy, zstandard, bzip2 or xz";
                    return Err(
                        Error::data(format!("{path} has the unknown Avro codec {name}"))
                            .with_help(help),
                    );
                }
            },
        })
    }
}

/// The blocks of one split.
pub(super) struct Blocks {
    pub source: ByteWindow,
    codec: BlockCodec,
    sync: [u8; SYNC_BYTES],
    split: FileSplit,
    reading: Reading,
    /// A mark that starts here or later belongs to another split.
    stop: u64,
    stored: Vec<u8>,
    /// The current block starts at `offset`, and `data` holds its values.
    pub offset: u64,
    pub data: Vec<u8>,
    /// These count the bytes of all the blocks so far.
    stored_bytes: u64,
    pub expanded_bytes: u64,
}

impl Blocks {
    /// `source` is at the header's sync mark.
    pub(super) fn new(
        header: &Header,
        mut source: ByteWindow,
        split: &FileSplit,
        reading: &Reading,
    ) -> Result<Self> {
        let is_last = split.end() >= split.file_length;
        let stop = if is_last { u64::MAX } else { split.end() };
        if split.start > 0 {
            source = ByteWindow::binary(split, split.start.max(source.offset()), reading)?;
            skip_to_mark(&mut source, &header.sync, stop)?;
        }
        Ok(Self {
            source,
            codec: header.codec,
            sync: header.sync,
            split: split.clone(),
            reading: *reading,
            stop,
            stored: Vec::new(),
            offset: 0,
            data: Vec::new(),
            stored_bytes: 0,
            expanded_bytes: 0,
        })
    }

    pub(super) fn damaged(&self, cause: &str) -> Error {
        damaged(&self.split.path, self.offset, cause)
    }

    /// Moves to the next block. Returns its count of values, or `None` at the end of the split.
    pub(super) fn advance(&mut self) -> Result<Option<u64>> {
        let source = &mut self.source;
        if source.offset() >= self.stop || source.peek(SYNC_BYTES + 1)?.len() <= SYNC_BYTES {
            return Ok(None);
        }
        source.consume(SYNC_BYTES);
        self.offset = source.offset();
        let (Ok(count), Ok(size)) = (
            u64::try_from(read_long(source)?),
            usize::try_from(read_long(source)?),
        ) else {
            return Err(self.damaged("a block has a negative size"));
        };
        let limit = MAX_BLOCK_BYTES.max(self.reading.max_record_size);
        if size > limit {
            return Err(self.too_large(limit));
        }
        read_bytes(&mut self.source, size, &mut self.stored)?;
        if !self.source.peek(SYNC_BYTES)?.starts_with(&self.sync) {
            return Err(self.damaged("a block does not end with the file's sync mark"));
        }
        self.stored_bytes += size as u64;
        let stored = (self.stored_bytes.max(self.split.length)).min(self.split.file_length);
        let allowed = max_expanded_in(&self.split, stored, &self.reading);
        let room = allowed
            .saturating_sub(self.expanded_bytes)
            .min(limit as u64) as usize;
        match self.decompress(room) {
            Ok(true) => self.expanded_bytes += self.data.len() as u64,
            Ok(false) if room == limit => return Err(self.too_large(limit)),
            Ok(false) => return Err(expands_too_much(&self.split.path, &self.reading)),
            Err(error) => {
                return Err(self.damaged(&format!("a block cannot be decompressed: {error}")));
            }
        }
        Ok(Some(count))
    }

    fn too_large(&self, limit: usize) -> Error {
        let (path, position) = (&self.split.path, Position::Byte(self.offset));
        let (shown, limit) = (path.display(), flag::show_size(limit as u64));
        Error::limit(format!(
            "the block at {shown}, {position} is larger than {limit}"
        ))
        .at(path, position)
        .with_help(
            "the file may be damaged; if it is sound, raise --max-record-size past the block",
        )
    }

    /// Returns `false` if the block expands to more than `room` bytes.
    fn decompress(&mut self, room: usize) -> io::Result<bool> {
        let (stored, data) = (&self.stored[..], &mut self.data);
        let too_short = || io::Error::from(io::ErrorKind::UnexpectedEof);
        let mut read_all = |decoder: &mut dyn Read| {
            data.clear();
            Ok(decoder.take(room as u64 + 1).read_to_end(data)? <= room)
        };
        match self.codec {
            BlockCodec::Null => std::mem::swap(&mut self.stored, &mut self.data),
            BlockCodec::Deflate => {
                return read_all(&mut flate2::bufread::DeflateDecoder::new(stored));
            }
            BlockCodec::Stream(codec) => return read_all(&mut codec.buffered_decoder(stored)?),
            BlockCodec::Snappy => {
                let (stored, checksum) = stored.split_last_chunk().ok_or_else(too_short)?;
                let length = snap::raw::decompress_len(stored)?;
                if length > room {
                    return Ok(false);
                }
                data.resize(length, 0);
                snap::raw::Decoder::new().decompress(stored, data)?;
                if crc32fast::hash(data) != u32::from_be_bytes(*checksum) {
                    return Err(io::Error::other("its checksum is wrong"));
                }
            }
            BlockCodec::Lz4 => {
                let (length, stored) = stored.split_first_chunk().ok_or_else(too_short)?;
                let length = u32::from_le_bytes(*length) as usize;
                if length > room {
                    return Ok(false);
                }
                data.resize(length, 0);
                let length =
                    lz4_flex::block::decompress_into(stored, data).map_err(io::Error::other)?;
                data.truncate(length);
            }
        }
        Ok(true)
    }
}

/// Moves to the next mark, but gives up at `stop`. At the end of the file, it leaves fewer bytes
/// unread than a mark has.
fn skip_to_mark(source: &mut ByteWindow, sync: &[u8; SYNC_BYTES], stop: u64) -> Result<()> {
    let finder = memmem::Finder::new(sync);
    while source.offset() < stop {
        let bytes = source.peek(SYNC_BYTES)?;
        let (found, length) = (finder.find(bytes), bytes.len());
        source.consume(found.unwrap_or(length.saturating_sub(SYNC_BYTES - 1)));
        if found.is_some() || length < SYNC_BYTES {
            break;
        }
    }
    Ok(())
}
