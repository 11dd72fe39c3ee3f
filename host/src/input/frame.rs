//! The inner loop of the text reader: many short lines out of a buffer at once.
//!
//! A search and a copy for each line would cost two calls and two mispredicted branches. Here
//! one pass finds the line ends 64 bytes at a time, and another moves each short line with a
//! copy of fixed size, whose excess the next line overwrites.

use super::source::PADDING;
use crate::batch::Strings;

const BLOCK: usize = 64;
/// Lines up to this long are copied without a call.
const SHORT: usize = 96;
const _: () = assert!(BLOCK <= PADDING && SHORT <= PADDING);

/// Adds the lines whose terminator starts in `padded[..length]`, and returns the bytes they took.
///
/// The terminator is `delimiter`, or else LF, CR or CRLF. `padded[length]` must be the stream's
/// next byte, and `PADDING` bytes must follow `length`. `offset` is the place of `padded[0]`.
pub(super) fn lines(
    padded: &[u8],
    length: usize,
    delimiter: Option<u8>,
    offset: u64,
    offsets: &mut Vec<i64>,
    lines: &mut Strings,
) -> usize {
    let Strings { data, ends } = lines;
    let first = ends.len();
    find_ends(padded, length, delimiter, ends);

    let mut written = data.len();
    data.resize(written + length + SHORT, 0);
    let out = data.as_mut_slice();
    let mut start = 0;
    // Each end changes from a place in `padded` to a place in `data`.
    offsets.extend(ends[first..].iter_mut().map(|slot| {
        let end = *slot as usize;
        let size = end - start;
        if size <= SHORT {
            out[written..written + SHORT].copy_from_slice(&padded[start..start + SHORT]);
        } else {
            out[written..written + size].copy_from_slice(&padded[start..end]);
        }
        written += size;
        *slot = written as u32;
        let is_crlf = delimiter.is_none() & (padded[end..end + 2] == *b"\r\n");
        let line_start = std::mem::replace(&mut start, end + 1 + usize::from(is_crlf));
        (offset + line_start as u64) as i64
    }));
    data.truncate(written);
    start
}

/// Adds the place of the first byte of each terminator.
fn find_ends(padded: &[u8], length: usize, delimiter: Option<u8>, ends: &mut Vec<u32>) {
    let blocks = &padded.as_chunks::<BLOCK>().0[..length.div_ceil(BLOCK)];
    let mut last_was_cr = 0;
    for (index, block) in blocks.iter().enumerate() {
        let base = index * BLOCK;
        let mut mask = match delimiter {
            Some(byte) => matches(block, byte),
            None => {
                let (cr, lf) = (matches(block, b'\r'), matches(block, b'\n'));
                let follows_cr = cr << 1 | last_was_cr;
                last_was_cr = cr >> 63;
                cr | (lf & !follows_cr)
            }
        };
        if length - base < BLOCK {
            mask &= (1 << (length - base)) - 1;
        }
        // Four at a time, needed or not: a loop over the exact count would mispredict.
        loop {
            let mut count = ends.len();
            let places: [u32; 4] = std::array::from_fn(|_| {
                let place = base as u32 + mask.trailing_zeros();
                count += usize::from(mask != 0);
                mask &= mask.wrapping_sub(1);
                place
            });
            ends.extend_from_slice(&places);
            ends.truncate(count);
            if mask == 0 {
                break;
            }
        }
    }
}

/// A bit for each byte of `block` that equals `byte`.
#[cfg(target_arch = "x86_64")]
#[inline]
#[allow(unsafe_code, reason = "safe code has no way to ask for a movemask")]
fn matches(block: &[u8; BLOCK], byte: u8) -> u64 {
    use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_set1_epi8};
    let lanes: [__m128i; 4] = bytemuck::cast(*block);
    lanes.iter().rev().fold(0, |mask, &lane| {
        // SAFETY: these only compute, and every x86-64 processor has SSE2.
        let bits = unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(lane, _mm_set1_epi8(byte as i8))) };
        mask << 16 | u64::from(bits as u16)
    })
}

#[cfg(not(target_arch = "x86_64"))]
use portable_matches as matches;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline]
fn portable_matches(block: &[u8; BLOCK], byte: u8) -> u64 {
    let flags = block.map(|candidate| u8::from(candidate == byte));
    flags.as_chunks().0.iter().rev().fold(0, |mask, word| {
        // The product gathers the low bit of each byte in the top byte.
        mask << 8 | u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text() -> impl Strategy<Value = Vec<u8>> {
        let piece = prop_oneof![
            4 => prop::sample::select(&b"\r\n\0a"[..]).prop_map(|byte| vec![byte]),
            1 => prop::collection::vec(b'a'..=b'z', 0..2 * SHORT),
        ];
        prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(400))]

        #[test]
        fn agrees_with_a_loop_over_bytes(
            mut padded in text(),
            cut: prop::sample::Index,
            delimiter in prop::option::of(prop::sample::select(&b"\r\n\0"[..])),
        ) {
            let length = cut.index(padded.len() + 1);
            padded.extend([b'\n'; PADDING]);

            let (mut expected_offsets, mut expected) = (vec![0], Strings::default());
            expected.push(b"earlier");
            let (mut offsets, mut found) = (expected_offsets.clone(), expected.clone());
            let mut start = 0;
            for end in 0..length {
                let byte = padded[end];
                if end >= start && delimiter.map_or(b"\r\n".contains(&byte), |it| it == byte) {
                    expected_offsets.push(1000 + start as i64);
                    expected.push(&padded[start..end]);
                    let is_crlf = delimiter.is_none() && padded[end..].starts_with(b"\r\n");
                    start = end + if is_crlf { 2 } else { 1 };
                }
            }

            let taken = lines(&padded, length, delimiter, 1000, &mut offsets, &mut found);
            prop_assert_eq!((taken, offsets, found), (start, expected_offsets, expected));
        }

        #[test]
        fn the_portable_mask_is_the_same(block in prop::collection::vec(126u8..130, BLOCK)) {
            let block: [u8; BLOCK] = block.try_into().unwrap();
            let expected = (0..BLOCK).map(|bit| u64::from(block[bit] == 128) << bit).sum::<u64>();
            prop_assert_eq!(matches(&block, 128), expected);
            prop_assert_eq!(portable_matches(&block, 128), expected);
        }
    }
}
