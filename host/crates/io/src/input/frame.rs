//! The inner loop of the text reader: many short lines out of a buffer at once.
//!
//! A search and a copy for each line would cost two calls and two mispredicted branches. Here
//! one pass finds the line ends 64 bytes at a time, and another moves each short line with a
//! copy of fixed size, whose excess the next line overwrites.

#![allow(
    unsafe_code,
    reason = "AVX2, and no zeroing or bounds checks, halve the time of a line"
)]

use std::ptr::copy_nonoverlapping;

use super::row::simd::{self, BLOCK};
use super::window::PADDING;
use mrhost_batch::Strings;

/// The two passes take turns over this many bytes, which stay in the nearest cache.
const STRIDE: usize = if cfg!(test) { 2 * BLOCK } else { 2048 };
/// Line ends are noted this many at a time: a loop over the exact count would mispredict.
const UNROLL: usize = 4;
/// Lines up to this long are copied without a call.
const SHORT: usize = 96;
const _: () = assert!(BLOCK <= PADDING && SHORT <= PADDING);

/// Bytes to be cut into lines.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    /// `padded[length]` is the stream's next byte, and `PADDING` bytes follow `length`.
    pub padded: &'a [u8],
    pub length: usize,
    /// `None` means that LF, CR or CRLF ends a line.
    pub delimiter: Option<u8>,
    /// This is the offset of `padded[0]` in the stream.
    pub offset: u64,
}

impl Window<'_> {
    /// Adds the lines whose terminator starts in the window, and returns the bytes they took.
    pub(crate) fn lines(self, offsets: &mut Vec<i64>, lines: &mut Strings) -> usize {
        #[cfg(target_arch = "x86_64")]
        if simd::avx2::is_available() {
            // SAFETY: the processor has the features that the function was compiled for.
            return unsafe { self.lines_with_avx2(offsets, lines) };
        }
        self.lines_by(simd::matches, offsets, lines)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn lines_with_avx2(self, offsets: &mut Vec<i64>, lines: &mut Strings) -> usize {
        self.lines_by(
            |block, byte| simd::avx2::matches(block, byte),
            offsets,
            lines,
        )
    }

    /// `matches` sets a bit for each byte of a block that equals the given byte.
    #[inline(always)]
    fn lines_by(
        self,
        matches: impl Fn(&[u8; BLOCK], u8) -> u64,
        offsets: &mut Vec<i64>,
        Strings { data, ends }: &mut Strings,
    ) -> usize {
        assert!(self.length + PADDING <= self.padded.len());
        data.reserve(self.length + SHORT);
        let (from, to) = (self.padded.as_ptr(), data.as_mut_ptr());
        let (mut read, mut written, mut base) = (0, data.len(), 0);
        let mut found = [0; STRIDE + UNROLL];
        while base < self.length {
            let count = self.find_ends(base, &matches, &mut found);
            offsets.reserve(count);
            ends.reserve(count);
            let slots = offsets.spare_capacity_mut().iter_mut();
            let slots = slots.zip(ends.spare_capacity_mut());
            for (&end, (offset_slot, end_slot)) in found[..count].iter().zip(slots) {
                let end = base + usize::from(end);
                let size = end - read;
                // SAFETY: the ends rise, and none is the LF of a CRLF, so `read <= end < length`.
                // The assertion then covers the loads. No more has been written than read, so
                // the reservation covers the stores.
                let terminator = unsafe {
                    copy_nonoverlapping(from.add(read), to.add(written), SHORT);
                    if size > SHORT {
                        copy_nonoverlapping(
                            from.add(read + SHORT),
                            to.add(written + SHORT),
                            size - SHORT,
                        );
                    }
                    from.add(end).cast::<[u8; 2]>().read()
                };
                written += size;
                offset_slot.write((self.offset + read as u64) as i64);
                end_slot.write(written as u32);
                read = end + 1 + usize::from(self.delimiter.is_none() & (terminator == *b"\r\n"));
            }
            // SAFETY: the loop filled `count` slots of each, and `data` up to `written`.
            unsafe {
                offsets.set_len(offsets.len() + count);
                ends.set_len(ends.len() + count);
                data.set_len(written);
            }
            // A CRLF may have run a byte past the stride.
            base = read.max(base + STRIDE);
        }
        read
    }

    /// Notes where each terminator starts in the stride at `base`, and counts them.
    #[inline(always)]
    fn find_ends(
        self,
        base: usize,
        matches: impl Fn(&[u8; BLOCK], u8) -> u64,
        found: &mut [u16; STRIDE + UNROLL],
    ) -> usize {
        let length = STRIDE.min(self.length - base);
        let blocks = &self.padded[base..].as_chunks().0[..length.div_ceil(BLOCK)];
        let (mut count, mut last_was_cr) = (0, 0);
        for (block, start) in blocks.iter().zip((0..).step_by(BLOCK)) {
            let mut mask = matches(block, self.delimiter.unwrap_or(b'\n'));
            if self.delimiter.is_none() {
                let cr = matches(block, b'\r');
                mask = cr | (mask & !(cr << 1 | last_was_cr));
                last_was_cr = cr >> 63;
            }
            let mut next = count;
            count += mask.count_ones() as usize;
            loop {
                for slot in &mut found[next..next + UNROLL] {
                    *slot = start + mask.trailing_zeros() as u16;
                    mask &= mask.wrapping_sub(1);
                }
                next += UNROLL;
                if mask == 0 {
                    break;
                }
            }
        }
        // The last block may have run into the padding.
        while count > 0 && usize::from(found[count - 1]) >= length {
            count -= 1;
        }
        count
    }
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
        #![proptest_config(mrhost_testing::seeded(400))]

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
                if end >= start && delimiter.map_or(b"\r\n".contains(&byte), |delimiter| delimiter == byte) {
                    expected_offsets.push(1000 + start as i64);
                    expected.push(&padded[start..end]);
                    let is_crlf = delimiter.is_none() && padded[end..].starts_with(b"\r\n");
                    start = end + if is_crlf { 2 } else { 1 };
                }
            }

            let expected = (start, expected_offsets, expected);
            let window = Window { padded: &padded, length, delimiter, offset: 1000 };
            let (mut portable_offsets, mut portable) = (offsets.clone(), found.clone());
            let taken = window.lines_by(simd::matches, &mut portable_offsets, &mut portable);
            prop_assert_eq!(&(taken, portable_offsets, portable), &expected);
            let taken = window.lines(&mut offsets, &mut found);
            prop_assert_eq!((taken, offsets, found), expected);
        }
    }
}
