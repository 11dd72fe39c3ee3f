//! Decompresses a page, to no more than its reader's budget has left.

use std::io::{self, Read};

use bytes::Bytes;
use parquet::basic::Compression;

use super::budget::Budget;
use super::damage::{Outcome, damaged, unsupported};
use crate::codec::Codec;

/// Neither Snappy nor LZ4 expands more than this.
const MAX_BLOCK_EXPANSION: usize = 255;

pub(super) struct Decompressor<'a> {
    pub compression: Compression,
    pub budget: &'a Budget,
}

impl Decompressor<'_> {
    /// The first `plain` bytes are not compressed.
    pub(super) fn decompress(&self, stored: &Bytes, plain: usize) -> Outcome<Bytes> {
        let (levels, packed) = (stored.split_at_checked(plain))
            .ok_or_else(|| damaged("a page's levels run past its end"))?;
        let codec = match self.compression {
            _ if packed.is_empty() => return Ok(stored.clone()),
            Compression::UNCOMPRESSED => return Ok(stored.clone()),
            Compression::LZO => return Err(unsupported("it is compressed with LZO")),
            Compression::SNAPPY => return self.snappy(levels, packed),
            Compression::LZ4_RAW => return self.lz4_block(levels, packed),
            Compression::LZ4 => Codec::Lz4,
            Compression::GZIP(_) => Codec::Gzip,
            Compression::BROTLI(_) => Codec::Brotli,
            Compression::ZSTD(_) => Codec::Zstd,
        };
        let mut bytes = levels.to_vec();
        let most = self.budget.left() as u64 + 1;
        match codec
            .buffered_decoder(packed)
            .and_then(|decoder| decoder.take(most).read_to_end(&mut bytes))
        {
            Ok(_) => Ok(bytes.into()),
            // Writers have used the name LZ4 for Hadoop's blocks, for frames and for a bare block.
            Err(_) if codec == Codec::Lz4 => self.lz4_block(levels, packed),
            Err(error) => Err(undecodable(error)),
        }
    }

    fn buffer(&self, levels: &[u8], length: usize) -> Outcome<Vec<u8>> {
        if length > self.budget.left() {
            return Err(self.budget.exceeded());
        }
        let mut bytes = vec![0; levels.len() + length];
        bytes[..levels.len()].copy_from_slice(levels);
        Ok(bytes)
    }

    fn snappy(&self, levels: &[u8], packed: &[u8]) -> Outcome<Bytes> {
        let length = snap::raw::decompress_len(packed).map_err(undecodable)?;
        let mut bytes = self.buffer(levels, length.min(packed.len() * MAX_BLOCK_EXPANSION))?;
        let decoded = snap::raw::Decoder::new().decompress(packed, &mut bytes[levels.len()..]);
        decoded.map(|_| bytes.into()).map_err(undecodable)
    }

    /// A bare block does not state its decompressed length, so the buffer grows until it fits.
    fn lz4_block(&self, levels: &[u8], packed: &[u8]) -> Outcome<Bytes> {
        use lz4_flex::block::{DecompressError, decompress_into};
        let mut length = packed.len().saturating_mul(4).min(self.budget.left());
        loop {
            let mut bytes = self.buffer(levels, length)?;
            match decompress_into(packed, &mut bytes[levels.len()..]) {
                Ok(count) => {
                    bytes.truncate(levels.len() + count);
                    return Ok(Box::<[u8]>::from(bytes).into());
                }
                Err(DecompressError::OutputTooSmall { .. }) => {
                    length = (2 * length).min(self.budget.left()).max(length + 1);
                }
                Err(error) => return Err(undecodable(error)),
            }
        }
    }
}

fn undecodable(
    error: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> parquet::errors::ParquetError {
    damaged(&format!(
        "a page cannot be decompressed: {}",
        io::Error::other(error)
    ))
}
