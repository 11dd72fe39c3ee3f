//! Finds the fields of many plain rows at once, 64 bytes at a time.
//!
//! A plain row is on one line, and has quotes only around whole fields, or doubled inside them.
//! The scan stops before any other row, and leaves it to the tokenizer.

use std::ops::Range;

use mrhost_batch::Strings;

use super::tokenizer::Dialect;
use crate::format::spreadsheet;
use crate::input::row::simd::{self, BLOCK, LANES};
use crate::input::window::PADDING;

const _: () = assert!(BLOCK <= PADDING);
/// Ends are noted this many at a time: a loop over the exact count would mispredict.
const UNROLL: usize = 8;
/// A window is this small so that an offset into it fits 16 bits.
pub(super) const MAX_WINDOW: usize = 32 << 10;

pub(super) struct Scanner {
    delimiter: u8,
    quote: Option<u8>,
    /// A row that holds the escape is not plain.
    escape: Option<u8>,
    /// These note where each field and each row ends. Only the start of each vector is in use.
    field_ends: Vec<u16>,
    row_ends: Vec<u16>,
}

/// The plain rows at the start of a window.
pub(super) struct PlainRows<'a> {
    padded: &'a [u8],
    quote: Option<u8>,
    width: usize,
    field_ends: &'a [u16],
    pub len: usize,
    /// If this is set, the next row is not plain or has another width. If not, it runs past the
    /// window.
    pub is_cut_short: bool,
}

impl Scanner {
    /// Returns `None` for a dialect that only the tokenizer reads.
    pub(super) fn new(dialect: &Dialect) -> Option<Self> {
        let ([delimiter], false) = (&dialect.delimiter[..], dialect.skips_spaces) else {
            return None;
        };
        Some(Self {
            delimiter: *delimiter,
            quote: dialect.quote,
            escape: dialect.escape,
            field_ends: Vec::new(),
            row_ends: Vec::new(),
        })
    }

    /// Finds the rows of `width` fields whose line end starts in `padded[..length]`. The window
    /// starts at a row, and the stream's next byte and [`PADDING`] follow it.
    pub(super) fn scan<'a>(
        &'a mut self,
        padded: &'a [u8],
        length: usize,
        width: usize,
    ) -> PlainRows<'a> {
        #[cfg(target_arch = "x86_64")]
        if simd::avx2::is_available() {
            #[expect(
                unsafe_code,
                reason = "AVX2 and its bit counts halve the time of a scan"
            )]
            // SAFETY: the processor has the features that the function was compiled for.
            return unsafe { self.scan_with_avx2(padded, length, width) };
        }
        self.scan_by(simd::matches, padded, length, width)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn scan_with_avx2<'a>(
        &'a mut self,
        padded: &'a [u8],
        length: usize,
        width: usize,
    ) -> PlainRows<'a> {
        let matches = |block: &_, byte| simd::avx2::matches(block, byte);
        self.scan_by(matches, padded, length, width)
    }

    #[inline(always)]
    fn scan_by<'a>(
        &'a mut self,
        matches: impl Fn(&[u8; BLOCK], u8) -> u64,
        padded: &'a [u8],
        length: usize,
        width: usize,
    ) -> PlainRows<'a> {
        let room = length.next_multiple_of(BLOCK) + UNROLL;
        if self.field_ends.len() < room {
            self.field_ends.resize(room, 0);
            self.row_ends.resize(room, 0);
        }
        let (mut fields, mut rows, mut plain_length) = (0, 0, length);
        // The lowest bit of each describes the last byte of the block before. `was_inside` uses all
        // its bits.
        let (mut was_inside, mut was_boundary, mut was_closing, mut was_cr) = (0_u64, 1, 0, 0);
        let blocks = &padded.as_chunks::<BLOCK>().0[..length.div_ceil(BLOCK)];
        for (block, base) in blocks.iter().zip((0..).step_by(BLOCK)) {
            let (crs, lfs) = (matches(block, b'\r'), matches(block, b'\n'));
            let quotes = self.quote.map_or(0, |quote| matches(block, quote));
            // Bits are set from each opening quote up to its closing one. A doubled quote closes
            // and opens.
            let inside = prefix_xor(quotes) ^ was_inside;
            let separators = (matches(block, self.delimiter) | crs | lfs) & !inside;
            let (opening, closing) = (quotes & inside, quotes & !inside);
            let boundaries = separators | closing;
            let odd = (crs | lfs) & inside
                | opening & !(boundaries << 1 | was_boundary)
                | (closing << 1 | was_closing) & !(separators | quotes)
                | self.escape.map_or(0, |escape| matches(block, escape));
            let ends = separators & !(lfs & (crs << 1 | was_cr));
            fields += note::<UNROLL>(ends, base, &mut self.field_ends[fields..]);
            rows += note::<2>(ends & (crs | lfs), base, &mut self.row_ends[rows..]);
            if odd != 0 {
                plain_length = length.min(usize::from(base) + odd.trailing_zeros() as usize);
                break;
            }
            was_inside = ((inside as i64) >> 63) as u64;
            (was_boundary, was_closing, was_cr) = (boundaries >> 63, closing >> 63, crs >> 63);
        }
        let row_ends = &self.row_ends[..rows];
        let row_ends =
            &row_ends[..row_ends.partition_point(|end| usize::from(*end) < plain_length)];
        let by_width = self.field_ends[..fields].chunks_exact(width).zip(row_ends);
        let len = by_width
            .take_while(|(row, end)| row[width - 1] == **end)
            .count();
        PlainRows {
            padded,
            quote: self.quote,
            width,
            field_ends: &self.field_ends[..len * width],
            len,
            is_cut_short: plain_length < length || len < row_ends.len(),
        }
    }
}

impl<'a> PlainRows<'a> {
    /// Returns where a row starts in the window. Row `len` starts after the last row's line end.
    #[inline(always)]
    pub(super) fn start(&self, row: usize) -> usize {
        let Some(last) = (row * self.width).checked_sub(1) else {
            return 0;
        };
        let end = usize::from(self.field_ends[last]);
        end + 1 + usize::from(self.padded[end..end + 2] == *b"\r\n")
    }

    /// Returns a row without its line end.
    #[inline(always)]
    pub(super) fn text(&self, row: usize) -> &'a [u8] {
        &self.padded[self.start(row)..usize::from(self.field_ends[(row + 1) * self.width - 1])]
    }

    /// Returns where a field is in the window, including any quotes.
    #[inline(always)]
    fn span(&self, row: usize, column: usize) -> Range<usize> {
        let index = row * self.width + column;
        let start = match column {
            0 => self.start(row),
            _ => usize::from(self.field_ends[index - 1]) + 1,
        };
        start..usize::from(self.field_ends[index])
    }

    /// Adds a column's fields as text, up to the first that is quoted, long or not ASCII. Returns
    /// that field's row, or else the end of `rows`. It also stops at a null, if the column `may_be_null`.
    pub(super) fn copy_short_texts(
        &self,
        rows: Range<usize>,
        column: usize,
        may_be_null: bool,
        to: &mut Strings,
    ) -> usize {
        let mut end = to.data.len();
        for row in rows.clone() {
            let span = self.span(row, column);
            let bytes = self.padded[span.start..]
                .first_chunk::<LANES>()
                .expect("it is padded");
            let own = !(u32::MAX << span.len().min(LANES));
            if span.len() > LANES
                || Some(bytes[0]) == self.quote
                || (may_be_null & (span.is_empty() | (bytes[0] == b'\\')))
                || !simd::at_most(*bytes, 0x7f) & own != 0
            {
                return row;
            }
            // A copy of fixed size needs no call.
            to.data.extend_from_slice(bytes);
            end += span.len();
            to.data.truncate(end);
            to.ends.push(end as u32);
        }
        rows.end
    }

    /// Works as [`Self::copy_short_texts`] does, up to the first field that is not one to eight
    /// digits. If it `stops_at_codes`, that includes a field such as `007`.
    pub(super) fn parse_short_integers(
        &self,
        rows: Range<usize>,
        column: usize,
        stops_at_codes: bool,
        to: &mut Vec<i64>,
    ) -> usize {
        for row in rows.clone() {
            let span = self.span(row, column);
            let bytes = self.padded[span.start..]
                .first_chunk::<8>()
                .expect("it is padded");
            let is_code = stops_at_codes & (bytes[0] == b'0') & (span.len() > 1);
            match eight_digits(*bytes, span.len()) {
                Some(number) if !is_code => to.push(number),
                _ => return row,
            }
        }
        rows.end
    }

    /// Returns a field's content and whether it was quoted. Doubled quotes are undone in `scratch`.
    #[inline(always)]
    pub(super) fn field<'b>(
        &self,
        row: usize,
        column: usize,
        scratch: &'b mut Vec<u8>,
    ) -> (&'b [u8], bool)
    where
        'a: 'b,
    {
        match &self.padded[self.span(row, column)] {
            [quote, content @ .., _] if Some(*quote) == self.quote => {
                let content = undoubled(content, *quote, scratch);
                let is_guarded = spreadsheet::is_guarded(content) && *quote == b'"';
                (&content[is_guarded.into()..], true)
            }
            content => (content, false),
        }
    }
}

/// Parses the first `length` bytes as a number, with no branch on each digit.
#[inline(always)]
fn eight_digits(bytes: [u8; 8], length: usize) -> Option<i64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    if !(1..=8).contains(&length) {
        return None;
    }
    let digits = (u64::from_le_bytes(bytes) ^ (0x30 * EACH)) << (8 * (8 - length));
    if (digits | digits.wrapping_add(0x76 * EACH)) & (0x80 * EACH) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)) as i64)
}

fn undoubled<'a>(mut content: &'a [u8], quote: u8, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    while let Some(at) = memchr::memchr(quote, content) {
        scratch.extend_from_slice(&content[..=at]);
        content = &content[at + 2..];
    }
    if scratch.is_empty() {
        return content;
    }
    scratch.extend_from_slice(content);
    scratch
}

/// Sets each bit to the parity of the bits up to it.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .into_iter()
        .fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Writes the offset of each set bit to `out`, then some that mean nothing, and counts the bits.
#[inline(always)]
fn note<const STEP: usize>(mut bits: u64, base: u16, out: &mut [u16]) -> usize {
    let count = bits.count_ones() as usize;
    for slots in out.as_chunks_mut::<STEP>().0 {
        for slot in slots {
            *slot = base + bits.trailing_zeros() as u16;
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(3000))]

        #[test]
        fn digits_read_as_the_standard_library_reads_them(
            mut bytes in prop::array::uniform8(b'0'..=b'9'), at in 0usize..16, other: u8, length in 0usize..=8,
        ) {
            bytes.get_mut(at).into_iter().for_each(|byte| *byte = other);
            let digits = Some(&bytes[..length]).filter(|digits| digits.iter().all(u8::is_ascii_digit));
            let expected = digits.and_then(|digits| str::from_utf8(digits).unwrap().parse().ok());
            prop_assert_eq!(eight_digits(bytes, length), expected);
        }
    }
}
