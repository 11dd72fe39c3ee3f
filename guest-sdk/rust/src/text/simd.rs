//! Tests 64 bytes at once. Bit i of each result is for byte i.

pub(super) const WIDTH: usize = 64;
pub(super) type Block = [u8; WIDTH];
type Lanes = [u8; 16];

/// The bytes that are space, tab, LF, CR or FF.
#[inline(always)]
pub(super) fn whitespace(block: &Block) -> u64 {
    let (lanes, _) = block.as_chunks();
    join(|i| arch::whitespace(&lanes[i]))
}

/// The places where each block has its byte.
#[inline(always)]
pub(super) fn both(blocks: [&Block; 2], bytes: [u8; 2]) -> u64 {
    let ((first, _), (second, _)) = (blocks[0].as_chunks(), blocks[1].as_chunks());
    join(|i| arch::both([&first[i], &second[i]], bytes))
}

/// Spelled out, because each loop costs a check of the task's deadline.
#[inline(always)]
fn join(mask: impl Fn(usize) -> u16) -> u64 {
    let part = |i| u64::from(mask(i)) << (16 * i);
    part(0) | part(1) | part(2) | part(3)
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[allow(unsafe_code, reason = "a vector load")]
mod arch {
    use std::arch::wasm32::{
        u8x16, u8x16_bitmask, u8x16_eq, u8x16_splat, u8x16_swizzle, v128, v128_and, v128_load,
    };

    use super::Lanes;

    #[inline(always)]
    fn load(lanes: &Lanes) -> v128 {
        // SAFETY: the reference covers all 16 bytes, and the load needs no alignment.
        unsafe { v128_load(lanes.as_ptr().cast()) }
    }

    /// No two of the five share their low four bits, so those bits look up the one to compare with.
    #[inline(always)]
    pub(super) fn whitespace(lanes: &Lanes) -> u16 {
        let table = u8x16(b' ', 0, 0, 0, 0, 0, 0, 0, 0, 9, 10, 0, 12, 13, 0, 0);
        let bytes = load(lanes);
        let candidates = u8x16_swizzle(table, v128_and(bytes, u8x16_splat(15)));
        u8x16_bitmask(u8x16_eq(candidates, bytes))
    }

    #[inline(always)]
    pub(super) fn both(lanes: [&Lanes; 2], bytes: [u8; 2]) -> u16 {
        let equal = |i: usize| u8x16_eq(load(lanes[i]), u8x16_splat(bytes[i]));
        u8x16_bitmask(v128_and(equal(0), equal(1)))
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code, reason = "vector instructions")]
mod arch {
    use std::arch::x86_64::{
        __m128i, _mm_and_si128, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128,
        _mm_set1_epi8,
    };

    use super::Lanes;

    #[inline(always)]
    fn equal(lanes: &Lanes, byte: u8) -> __m128i {
        // SAFETY: SSE2 is on, the reference covers all 16 bytes, and the load needs no alignment.
        unsafe {
            let bytes = _mm_loadu_si128(lanes.as_ptr().cast());
            _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8))
        }
    }

    #[inline(always)]
    pub(super) fn whitespace(lanes: &Lanes) -> u16 {
        // SAFETY: SSE2 is on.
        unsafe {
            let either = |a, b| _mm_or_si128(equal(lanes, a), equal(lanes, b));
            let controls = _mm_or_si128(either(9, 10), either(12, 13));
            _mm_movemask_epi8(_mm_or_si128(controls, equal(lanes, b' '))) as u16
        }
    }

    #[inline(always)]
    pub(super) fn both(lanes: [&Lanes; 2], bytes: [u8; 2]) -> u16 {
        let (first, second) = (equal(lanes[0], bytes[0]), equal(lanes[1], bytes[1]));
        // SAFETY: SSE2 is on.
        unsafe { _mm_movemask_epi8(_mm_and_si128(first, second)) as u16 }
    }
}

#[cfg(not(any(
    all(target_arch = "wasm32", target_feature = "simd128"),
    all(target_arch = "x86_64", target_feature = "sse2")
)))]
use portable as arch;

#[allow(dead_code, reason = "with vector instructions, only the test uses it")]
mod portable {
    use super::Lanes;

    #[inline(always)]
    fn mask(test: impl Fn(usize) -> bool) -> u16 {
        (0..16).fold(0, |mask, i| mask | u16::from(test(i)) << i)
    }

    #[inline(always)]
    pub(super) fn whitespace(lanes: &Lanes) -> u16 {
        mask(|i| lanes[i].is_ascii_whitespace())
    }

    #[inline(always)]
    pub(super) fn both(lanes: [&Lanes; 2], bytes: [u8; 2]) -> u16 {
        mask(|i| (lanes[0][i] == bytes[0]) & (lanes[1][i] == bytes[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_and_portable_code_agree_on_every_byte_in_every_lane() {
        for first in 0..=255u8 {
            let lanes: Lanes = std::array::from_fn(|i| first.wrapping_add(i as u8));
            assert_eq!(arch::whitespace(&lanes), portable::whitespace(&lanes));
            let (lanes, bytes) = ([&lanes, &[7; 16]], [200, 7]);
            assert_eq!(arch::both(lanes, bytes), portable::both(lanes, bytes));
        }
    }
}
