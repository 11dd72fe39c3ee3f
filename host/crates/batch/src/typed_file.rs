//! The file that carries batches with their types, between the steps of a pipeline.
//!
//! After [`MAGIC`] come frames, and last a frame with no payload, so that truncation shows.
//! Numbers are little-endian. Each frame has its own types. A flat is a `column` of wit/job.wit.
//!
//! ```text
//! frame:   payload length u64, CRC-32 of the payload, CRC-32 of those 12 bytes, payload
//! payload: records u32, key flats u32, value flats u32, flats
//! flat:    kind u8, precision u8, scale u8, nullable u8, children u32, length u32, then the name,
//!          presence, ends and data, each after its size as a u32
//! ```

use std::io::{self, Read};

use crate::flat::{self, Flat, Tag};
use crate::{Batch, Schema};

/// The last byte is the version of the format.
pub const MAGIC: [u8; 8] = *b"\x89MRHOST\x02";
pub const HEADER_BYTES: usize = 16;

/// What stands before a frame's payload.
pub struct FrameHeader {
    pub length: u64,
    checksum: u32,
}

impl FrameHeader {
    fn encode(payload: &[u8]) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        bytes[8..12].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let own_checksum = crc32fast::hash(&bytes[..12]);
        bytes[12..].copy_from_slice(&own_checksum.to_le_bytes());
        bytes
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; HEADER_BYTES];
        input.read_exact(&mut bytes)?;
        let mut fields = Payload(&bytes);
        let length = u64::from_le_bytes(fields.array()?);
        let checksum = fields.u32()?;
        if fields.u32()? != crc32fast::hash(&bytes[..12]) {
            return Err(corrupt());
        }
        Ok(Self { length, checksum })
    }

    pub fn is_end(&self) -> bool {
        self.length == 0
    }

    /// Reads the payload. `buffer` grows only as bytes arrive, whatever the header claims.
    pub fn read_batch(&self, input: impl Read, buffer: &mut Vec<u8>) -> io::Result<Batch> {
        buffer.clear();
        if (input.take(self.length).read_to_end(buffer)? as u64) < self.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if crc32fast::hash(buffer) != self.checksum {
            return Err(corrupt());
        }
        let batch = Payload(buffer).batch()?;
        (batch.len > 0).then_some(batch).ok_or_else(corrupt)
    }
}

/// Returns the frame that ends a file.
pub fn end_frame() -> [u8; HEADER_BYTES] {
    FrameHeader::encode(&[])
}

/// Replaces the content of `out` with the frame of `batch`.
pub fn encode_frame(batch: &Batch, out: &mut Vec<u8>) {
    out.clear();
    out.resize(HEADER_BYTES, 0);
    let keys = flat::flatten(&batch.keys, &batch.names.keys);
    let values = flat::flatten(&batch.values, &batch.names.values);
    for count in [batch.len, keys.len(), values.len()] {
        out.extend((count as u32).to_le_bytes());
    }
    keys.iter()
        .chain(&values)
        .for_each(|flat| encode_flat(flat, out));
    let (header, payload) = out.split_at_mut(HEADER_BYTES);
    header.copy_from_slice(&FrameHeader::encode(payload));
}

fn encode_flat(flat: &Flat<'_>, out: &mut Vec<u8>) {
    out.extend([
        flat.tag as u8,
        flat.precision,
        flat.scale,
        flat.nullable.into(),
    ]);
    out.extend(
        [flat.children, flat.length]
            .map(u32::to_le_bytes)
            .as_flattened(),
    );
    for buffer in [flat.name.as_bytes(), flat.presence, flat.ends, flat.data] {
        out.extend((buffer.len() as u32).to_le_bytes());
        out.extend_from_slice(buffer);
    }
}

/// Encodes a schema as the payload of a frame of no records. Equal schemas give equal bytes.
pub fn encode_schema(schema: &Schema) -> Vec<u8> {
    let mut frame = Vec::new();
    encode_frame(&schema.empty_batch(), &mut frame);
    frame.split_off(HEADER_BYTES)
}

pub fn decode_schema(bytes: &[u8]) -> io::Result<Schema> {
    Payload(bytes).batch().map(|batch| Schema::of(&batch))
}

/// The bytes not yet decoded.
struct Payload<'a>(&'a [u8]);

impl<'a> Payload<'a> {
    fn bytes(&mut self, count: usize) -> io::Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(corrupt)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| corrupt())
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn buffer(&mut self) -> io::Result<&'a [u8]> {
        let size = self.u32()?;
        self.bytes(size as usize)
    }

    fn flat(&mut self) -> io::Result<Flat<'a>> {
        let [tag, precision, scale, nullable] = self.array()?;
        Ok(Flat {
            tag: *Tag::ALL.get(usize::from(tag)).ok_or_else(corrupt)?,
            precision,
            scale,
            nullable: nullable != 0,
            children: self.u32()?,
            length: self.u32()?,
            name: str::from_utf8(self.buffer()?).map_err(|_| corrupt())?,
            presence: self.buffer()?,
            ends: self.buffer()?,
            data: self.buffer()?,
        })
    }

    fn batch(mut self) -> io::Result<Batch> {
        let (len, keys, values) = (self.u32()? as usize, self.u32()?, self.u32()?);
        let mut batch = Batch {
            len,
            ..Batch::default()
        };
        for (count, columns, names) in [
            (keys, &mut batch.keys, &mut batch.names.keys),
            (values, &mut batch.values, &mut batch.names.values),
        ] {
            let flats: Vec<_> = (0..count).map(|_| self.flat()).collect::<io::Result<_>>()?;
            flat::rebuild(&flats, len, columns).map_err(|_| corrupt())?;
            *names = flat::names_of(&flats);
        }
        Ok(batch)
    }
}

fn corrupt() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a frame is corrupt")
}
