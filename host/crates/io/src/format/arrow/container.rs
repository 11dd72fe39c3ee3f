//! Finds the messages of an Arrow file or stream, and has the library decode them within limits.
//!
//! A stream is a schema, then dictionaries and record batches, then an end mark. A file wraps one
//! in a signature, and adds a footer that lists the messages.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::{self as ipc, Endianness};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use flatbuffers::VerifierOptions;
use mrhost_core::error::{Error, Result};
use mrhost_core::{escape, threads};

use crate::input::split::FileSplit;
use crate::input::window::{Reading, Stored};
use crate::input::{decompress, library_panic};

const MAGIC: &[u8] = b"ARROW1";
/// Since Arrow 0.15, this comes before the length of a message's header.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// What is in a file, and where.
pub(super) struct Index {
    pub schema: SchemaRef,
    /// These are in the order in which to decode them.
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub(super) struct Block {
    pub bytes: Range<u64>,
    /// A record batch holds these rows of the file. A dictionary has `None`.
    pub rows: Option<Range<u64>>,
}

struct Header {
    /// This is a FlatBuffers message.
    metadata: Vec<u8>,
    body: Range<u64>,
    /// Only a record batch has rows.
    rows: Option<u64>,
}

/// One version of a file, open for reading.
pub(super) struct File {
    pub whole: FileSplit,
    stored: Stored,
}

impl File {
    /// Opens the file to read `split`, although any part of it can be read.
    pub(super) fn open(split: &FileSplit) -> Result<Self> {
        Ok(Self {
            whole: split.range(0, split.file_length),
            stored: Stored::open(split, 0)?,
        })
    }

    fn damaged(&self, cause: impl Display) -> Error {
        let cause = escape::excerpt(cause.to_string().as_bytes(), 400);
        Error::data(format!(
            "cannot read {} as Arrow",
            self.whole.path.display()
        ))
        .with_detail("cause", cause)
        .with_help("the file is cut short or damaged, or --input-format is wrong for it")
    }

    /// Makes the error for a file that may be sound, but whose schema the library refuses.
    fn unsupported(&self, cause: impl Display) -> Error {
        let (path, cause) = (self.whole.path.display(), cause.to_string());
        Error::data(format!("{path} is Arrow of a kind that mrhost cannot read"))
            .with_detail("cause", escape::excerpt(cause.as_bytes(), 400))
            .with_help(
                "write it again with Arrow's standard types, such as a decimal for Polars' Int128",
            )
    }

    fn in_library<T>(&self, call: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
        let outcome = library_panic::catch(call).ok_or_else(|| self.damaged(library_panic::CAUSE));
        outcome?.map_err(|error| self.damaged(error))
    }

    fn bytes(&self, start: u64, length: u64) -> Result<Vec<u8>> {
        if start.saturating_add(length) > self.whole.length {
            return Err(self.damaged("a message runs past the end of the file"));
        }
        let mut bytes = vec![0; length as usize];
        let read = self.stored.at(start).read_exact(&mut bytes);
        read.map_err(|error| decompress::read_error(&self.whole.path, error))?;
        Ok(bytes)
    }

    fn word(&self, offset: u64) -> Result<[u8; 4]> {
        Ok(self.bytes(offset, 4)?.as_chunks().0[0])
    }

    /// Reads the header of the message at `offset`. For an end mark, it returns where that ends.
    fn header(&self, offset: u64) -> Result<Result<Header, u64>> {
        let (word, start) = match self.word(offset)? {
            CONTINUATION => (self.word(offset + 4)?, offset + 8),
            word => (word, offset + 4),
        };
        let length = u32::from_le_bytes(word).into();
        if length == 0 {
            return Ok(Err(start));
        }
        let metadata = self.bytes(start, length)?;
        let message = self.message(&metadata)?;
        let count =
            |number: i64| u64::try_from(number).map_err(|_| self.damaged("a size is negative"));
        let body = start + length..start + length + count(message.bodyLength())?;
        let rows = message
            .header_as_record_batch()
            .map(|batch| count(batch.length()));
        Ok(Ok(Header {
            rows: rows.transpose()?,
            metadata,
            body,
        }))
    }

    fn listed_header(&self, offset: u64) -> Result<Header> {
        (self.header(offset)?).map_err(|_| self.damaged("a message is missing"))
    }

    fn message<'a>(&self, metadata: &'a [u8]) -> Result<ipc::Message<'a>> {
        let message = ipc::root_as_message_with_opts(&limits(metadata), metadata);
        message.map_err(|_| self.damaged("a message's header is malformed"))
    }

    fn schema(&self, schema: Option<ipc::Schema<'_>>) -> Result<SchemaRef> {
        let schema = schema.ok_or_else(|| self.damaged("it has no schema"))?;
        if schema.endianness() != Endianness::Little {
            return Err(self.unsupported("it is big-endian"));
        }
        let parsed = self.in_library(|| Ok(ipc::convert::try_fb_to_schema(schema)))?;
        Ok(parsed.map_err(|error| self.unsupported(error))?.into())
    }

    /// Reads the schema, and the header of every message.
    pub(super) fn index(&self, reading: &Reading) -> Result<Index> {
        let mut blocks = Vec::new();
        let (mut total, max_rows) = (0u64, self.max_expanded(reading));
        let mut add = |offset: u64, header: Header| {
            let first = total;
            total = total.saturating_add(header.rows.unwrap_or(0));
            if total > max_rows {
                return Err(decompress::expands_too_much(&self.whole.path, reading));
            }
            blocks.push(Block {
                bytes: offset..header.body.end,
                rows: header.rows.map(|_| first..total),
            });
            Ok(())
        };
        let schema = match self.whole.length {
            0 => Schema::empty().into(),
            _ if self.bytes(0, MAGIC.len() as u64)? == MAGIC => self.walk_footer(&mut add)?,
            _ => self.walk_stream(&mut add)?,
        };
        let batches = blocks.iter().filter(|block| block.rows.is_some());
        if !batches.is_sorted_by(|earlier, later| earlier.bytes.end <= later.bytes.start) {
            return Err(self.damaged("its record batches overlap"));
        }
        Ok(Index { schema, blocks })
    }

    fn walk_stream(&self, add: &mut dyn FnMut(u64, Header) -> Result<()>) -> Result<SchemaRef> {
        let first = self.listed_header(0)?;
        let schema = self.schema(self.message(&first.metadata)?.header_as_schema())?;
        let mut offset = first.body.end;
        // A writer that was killed may have stopped between two messages, so the end mark counts.
        while offset != self.whole.length {
            match self.header(offset)? {
                Ok(header) => add(std::mem::replace(&mut offset, header.body.end), header)?,
                Err(end) if end == self.whole.length => return Ok(schema),
                Err(_) => return Err(self.damaged("it has bytes after the end of its stream")),
            }
        }
        Err(self.damaged("the stream has no end mark, so its writer did not close it"))
    }

    fn walk_footer(&self, add: &mut dyn FnMut(u64, Header) -> Result<()>) -> Result<SchemaRef> {
        let missing = || self.damaged("it has no footer");
        let end = (self.whole.length.checked_sub(4 + MAGIC.len() as u64)).ok_or_else(missing)?;
        if self.bytes(end + 4, MAGIC.len() as u64)? != MAGIC {
            return Err(missing());
        }
        let length = u32::from_le_bytes(self.word(end)?).into();
        let bytes = self.bytes(end.checked_sub(length).ok_or_else(missing)?, length)?;
        let footer = ipc::root_as_footer_with_opts(&limits(&bytes), &bytes);
        let footer = footer.map_err(|_| self.damaged("its footer is malformed"))?;
        let lists = [footer.dictionaries(), footer.recordBatches()];
        let blocks = lists.into_iter().flatten().flatten();
        let offsets = Vec::from_iter(blocks.map(|block| block.offset() as u64));
        // Only the headers say how many rows there are, and each costs a remote store a request.
        let at_once = match self.whole.member() {
            None if offsets.len() > 4 => self.whole.file()?.location.store.parallel_requests(),
            _ => 1,
        };
        let read = |offset: &u64| match at_once {
            1 => self.listed_header(*offset),
            _ => Self::open(&self.whole.range(*offset, 1))?.listed_header(*offset),
        };
        // A footer could list one long header a million times.
        let mut bytes_left = self.whole.length;
        threads::for_each_in_order(&offsets, at_once, read, |offset, header| {
            let left = bytes_left.checked_sub(header.body.end - offset);
            bytes_left = left.ok_or_else(|| self.damaged("its messages overlap"))?;
            add(*offset, header)
        })?;
        self.schema(footer.schema())
    }

    fn max_expanded(&self, reading: &Reading) -> u64 {
        decompress::max_expanded_in(&self.whole, self.whole.length, reading)
    }
}

/// Tables may share their parts, so a short message could otherwise stand for gigabytes.
fn limits(metadata: &[u8]) -> VerifierOptions {
    VerifierOptions {
        max_apparent_size: 32 * metadata.len(),
        ..VerifierOptions::default()
    }
}

/// Decodes the blocks of one split.
pub(super) struct Decoder {
    pub file: File,
    schema: SchemaRef,
    /// Only the columns with these indices are decoded, in this order.
    columns: Vec<usize>,
    dictionaries: HashMap<i64, ArrayRef>,
    reading: Reading,
    /// The blocks may still expand to this many bytes.
    bytes_left: u64,
}

impl Decoder {
    pub(super) fn new(
        file: File,
        schema: SchemaRef,
        columns: Vec<usize>,
        reading: &Reading,
    ) -> Self {
        Self {
            bytes_left: file.max_expanded(reading),
            file,
            schema,
            columns,
            dictionaries: HashMap::new(),
            reading: *reading,
        }
    }

    /// Returns the block's record batch. If it is a dictionary, it is kept for the later ones.
    pub(super) fn decode(&mut self, block: &Block) -> Result<Option<RecordBatch>> {
        let file = &self.file;
        let header = file.listed_header(block.bytes.start)?;
        let message = file.message(&header.metadata)?;
        let dictionary = message.header_as_dictionary_batch();
        let batch = (dictionary.and_then(|dictionary| dictionary.data()))
            .or_else(|| message.header_as_record_batch())
            .ok_or_else(|| file.damaged("a message is no record batch and no dictionary"))?;
        let body = file.bytes(header.body.start, header.body.end - header.body.start)?;
        let size = expanded_size(batch, &body);
        let size = size.ok_or_else(|| file.damaged("a buffer lies outside its message"))?;
        self.bytes_left = (self.bytes_left.checked_sub(size))
            .ok_or_else(|| decompress::expands_too_much(&file.whole.path, &self.reading))?;

        let (body, version) = (Buffer::from_vec(body), message.version());
        let (schema, columns, known) = (
            &self.schema,
            Some(&self.columns[..]),
            &mut self.dictionaries,
        );
        file.in_library(|| match dictionary {
            Some(dictionary) => {
                ipc::reader::read_dictionary(&body, dictionary, schema, known, &version)
                    .map(|()| None)
            }
            None => ipc::reader::read_record_batch(
                &body,
                batch,
                schema.clone(),
                known,
                columns,
                &version,
            )
            .map(Some),
        })
    }
}

/// Returns the most memory that decoding may take. Nulls and runs need no buffer, but the library
/// may make a bitmap of them.
fn expanded_size(batch: ipc::RecordBatch<'_>, body: &[u8]) -> Option<u64> {
    let bitmaps = (batch.nodes()?.iter()).map(|node| Some(u64::try_from(node.length()).ok()? / 8));
    let buffers = batch.buffers()?.iter().map(|buffer| {
        let bytes = body
            .get(buffer.offset() as usize..)?
            .get(..buffer.length() as usize)?;
        // A compressed buffer starts with its full length, or with -1 if it is stored as it is.
        let stated = batch.compression().and(bytes.first_chunk());
        let stated = stated.map_or(0, |length| i64::from_le_bytes(*length));
        Some(stated.max(buffer.length()) as u64)
    });
    (bitmaps.chain(buffers)).try_fold(0u64, |sum, size| Some(sum.saturating_add(size?)))
}
