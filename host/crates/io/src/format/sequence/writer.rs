//! Hadoop's `SequenceFileOutputFormat`, block-compressed if at all.

use std::io::{self, Write};

use mrhost_batch::typed_file;
use mrhost_batch::{Batch, Column, Schema, StructField, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::hash::Sha256;

use crate::codec::Codec;
use crate::format::sequence::{self, Compression, Header, SYNC_ESCAPE, Writable, vint};
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::table::NamedBatch;
use crate::output::{inference, write_failed};

#[derive(Clone)]
pub(crate) struct Sequence(Option<Codec>);

impl Sequence {
    pub(crate) fn new(codec: Option<Codec>) -> Result<Self> {
        if codec.is_some_and(|codec| sequence::codec_class(codec).is_none()) {
            return Err(Error::usage(
                "with --output-format sequence, --compress takes gzip, bzip2, zstd, deflate, snappy or lz4",
            ));
        }
        Ok(Self(codec))
    }
}

impl ChunkFormat for Sequence {
    const HEADER: inference::Header = inference::Header::Classes;
    const HOLDS_PAIRS: bool = true;
    const CHUNK_BYTES: usize = 256 << 10;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        _: &[StructField],
        first: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        let first = &*first.batch;
        let header = Header {
            key: class(&first.keys),
            value: class(&first.values),
            compression: self.0.map_or(Compression::None, Compression::Block),
            sync: sync_bytes(first),
        };
        out.write_all(&header.encode()).map_err(write_failed)?;
        Ok(Box::new(SequenceWriter {
            out,
            codec: self.0,
            classes: [header.key, header.value],
            mark: [&SYNC_ESCAPE[..], &header.sync].concat(),
        }))
    }
}

/// Makes a sync mark. Unlike Hadoop's random one it is the same on every run, and it still differs
/// from that of any SequenceFile that is stored whole in this one.
fn sync_bytes(first: &Batch) -> [u8; 16] {
    let mut frame = Vec::new();
    typed_file::encode_frame(first, &mut frame);
    let digest = Sha256::of(&frame);
    std::array::from_fn(|index| digest[index])
}

pub(crate) fn classes(batch: &Batch) -> [Writable; 2] {
    [class(&batch.keys), class(&batch.values)]
}

/// Tuples, and the types that Hadoop has no writable for, are text in their printed form.
fn class(fields: &[Column]) -> Writable {
    match fields {
        [] => Writable::Null,
        [Column::Bytes(_)] => Writable::Bytes,
        [Column::Integers(_)] => Writable::Long,
        [Column::Floats(_)] => Writable::Double,
        _ => Writable::Text,
    }
}

/// Appends `fields` as their [`class`] serializes itself, and returns the number of bytes.
fn serialize(fields: &[Column], row: usize, out: &mut Vec<u8>) -> usize {
    let start = out.len();
    match fields {
        [] => {}
        [Column::Text(strings)] => {
            vint::write(strings.get(row).len(), out);
            out.extend_from_slice(strings.get(row));
        }
        [Column::Bytes(strings)] => {
            out.extend((strings.get(row).len() as u32).to_be_bytes());
            out.extend_from_slice(strings.get(row));
        }
        [Column::Integers(numbers)] => out.extend(numbers[row].to_be_bytes()),
        [Column::Floats(numbers)] => out.extend(numbers[row].to_be_bytes()),
        tuple => {
            print::row(tuple, row, b"\t", out);
            let length = out.len() - start;
            vint::write(length, out);
            out[start..].rotate_left(length);
        }
    }
    out.len() - start
}

fn records(chunk: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(chunk.byte_len() + 16 * chunk.len);
    for row in 0..chunk.len {
        let start = out.len();
        out.extend([0; 8]);
        let key = serialize(&chunk.keys, row, &mut out);
        let value = serialize(&chunk.values, row, &mut out);
        let lengths = [key + value, key].map(|length| (length as u32).to_be_bytes());
        out[start..start + 8].copy_from_slice(lengths.as_flattened());
    }
    out
}

fn block(chunk: &Batch, codec: Codec, file: &mut dyn Write) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    vint::write(chunk.len, &mut out);
    for fields in [&chunk.keys, &chunk.values] {
        let (mut lengths, mut objects) = (Vec::new(), Vec::new());
        for row in 0..chunk.len {
            vint::write(serialize(fields, row, &mut objects), &mut lengths);
        }
        for section in [lengths, objects] {
            let mut encoder = codec.encoder(Vec::new())?;
            for piece in section.chunks(Sequence::CHUNK_BYTES) {
                // This flush fails if the job is cancelled.
                file.flush()?;
                encoder.write_all(piece)?;
            }
            let compressed = encoder.finish()?;
            vint::write(compressed.len(), &mut out);
            out.extend(compressed);
        }
    }
    Ok(out)
}

struct SequenceWriter {
    out: Box<dyn Write + Send>,
    codec: Option<Codec>,
    classes: [Writable; 2],
    /// This sync mark is written before every chunk.
    mark: Vec<u8>,
}

impl ChunkWriter for SequenceWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        let chunk = &*chunk.batch;
        if classes(chunk) != self.classes {
            let message = "the classes that were inferred from a SequenceFile's first records do not fit the others";
            return Err(Error::data(message)
                .with_detail(
                    "then",
                    escape::excerpt(Schema::of(chunk).to_string().as_bytes(), 400),
                )
                .with_help(
                    "declare the types in --output-schema, with ? after those that may be null",
                ));
        }
        let bytes = match self.codec {
            None => records(chunk),
            Some(codec) => block(chunk, codec, &mut self.out).map_err(write_failed)?,
        };
        if i32::try_from(bytes.len().max(chunk.byte_len())).is_err() {
            return Err(Error::data("a SequenceFile cannot hold a record of 2G"));
        }
        self.out.write_all(&self.mark).map_err(write_failed)?;
        self.out.write_all(&bytes).map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
