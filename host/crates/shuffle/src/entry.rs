//! The bytes of a run: entries, each a sort key with the payloads of one or more of its records.
//!
//! An entry is three varints (key length, payloads' length, record count), the key, then the
//! payloads. A key with many records takes several entries. Runs live only as long as their job.

use std::ops::Range;

/// An entry with several records keeps within these limits, so that it never dwarfs a block.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 2 << 10;
pub(crate) const MAX_RECORDS: usize = 2 << 10;

/// Where the parts of an entry are in its block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub key: Range<usize>,
    pub count: usize,
    /// The payloads lie between the key and this offset.
    pub end: usize,
}

impl Entry {
    #[inline]
    pub(crate) fn at(block: &[u8], mut position: usize) -> Self {
        let (key, payloads, count) = match block[position..] {
            [key, payloads, count, ..] if (key | payloads | count) < 0x80 => {
                position += 3;
                (key.into(), payloads.into(), count.into())
            }
            _ => {
                let mut next = || read_varint(block, &mut position) as usize;
                (next(), next(), next())
            }
        };
        Self {
            key: position..position + key,
            count,
            end: position + key + payloads,
        }
    }
}

/// Starts an entry. Its payloads must follow.
#[inline]
pub(crate) fn write_head(key: &[u8], payload_bytes: usize, count: usize, out: &mut Vec<u8>) {
    if (key.len() | payload_bytes | count) < 0x80 {
        out.extend_from_slice(&[key.len() as u8, payload_bytes as u8, count as u8]);
    } else {
        [key.len(), payload_bytes, count]
            .into_iter()
            .for_each(|n| write_varint(n as u64, out));
    }
    out.extend_from_slice(key);
}

#[inline]
pub(crate) fn write_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub(crate) fn varint_bytes(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

#[inline]
pub(crate) fn read_varint(bytes: &[u8], position: &mut usize) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes[*position];
        *position += 1;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

/// Writes a zigzag varint, in which small numbers of either sign take few bytes.
#[inline]
pub(crate) fn write_integer(number: i64, out: &mut Vec<u8>) {
    write_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

#[inline]
pub(crate) fn read_integer(bytes: &[u8], position: &mut usize) -> i64 {
    let folded = read_varint(bytes, position);
    (folded >> 1) as i64 ^ -((folded & 1) as i64)
}
