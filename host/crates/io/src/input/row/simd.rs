//! Finds bytes 16 at a time. Each function returns a bit for each byte, lowest bit first.

pub const LANES: usize = 16;
pub const BLOCK: usize = 64;

/// Works as [`equal`] does, for four times as many bytes.
#[inline(always)]
pub fn matches(block: &[u8; BLOCK], byte: u8) -> u64 {
    let lanes = block.as_chunks::<LANES>().0.iter().rev();
    lanes.fold(0, |mask, lane| {
        mask << LANES | u64::from(equal(*lane, byte))
    })
}

#[cfg(target_arch = "x86_64")]
pub mod avx2 {
    use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8};

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }

    /// Works as [`super::matches`] does.
    ///
    /// # Safety
    ///
    /// The caller must have seen [`is_available`] return true.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn matches(block: &[u8; super::BLOCK], byte: u8) -> u64 {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*block);
        let wanted = _mm256_set1_epi8(byte as i8);
        let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted)) as u32;
        let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted)) as u32;
        u64::from(high) << 32 | u64::from(low)
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use portable::{at_most, equal};
#[cfg(target_arch = "x86_64")]
pub use sse2::{at_most, equal};

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "the compiler does not find these instructions")]
mod sse2 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_min_epu8, _mm_movemask_epi8, _mm_set1_epi8};

    use super::LANES;

    #[inline(always)]
    pub fn equal(bytes: [u8; LANES], byte: u8) -> u32 {
        let bytes = bytemuck::cast(bytes);
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8))) as u32 }
    }

    #[inline(always)]
    pub fn at_most(bytes: [u8; LANES], byte: u8) -> u32 {
        let bytes = bytemuck::cast(bytes);
        // SAFETY: every x86-64 processor has SSE2.
        unsafe {
            let capped = _mm_min_epu8(bytes, _mm_set1_epi8(byte as i8));
            _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, capped)) as u32
        }
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use super::LANES;

    #[inline(always)]
    fn gather(flags: [bool; LANES]) -> u32 {
        let flags = flags.map(u8::from);
        flags.as_chunks().0.iter().rev().fold(0, |mask, word| {
            // The product gathers the low bit of each byte in the top byte.
            mask << 8 | (u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
        })
    }

    #[inline(always)]
    pub(crate) fn equal(bytes: [u8; LANES], byte: u8) -> u32 {
        gather(bytes.map(|found| found == byte))
    }

    #[inline(always)]
    pub(crate) fn at_most(bytes: [u8; LANES], byte: u8) -> u32 {
        gather(bytes.map(|found| found <= byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_marks_the_right_bytes() {
        let bytes = *b"a\"\x00\x1f \xff\x80bcdefgh\n\"";
        for marks in [equal(bytes, b'"'), portable::equal(bytes, b'"')] {
            assert_eq!(marks, 1 << 1 | 1 << 15);
        }
        for marks in [at_most(bytes, 0x1f), portable::at_most(bytes, 0x1f)] {
            assert_eq!(marks, 1 << 2 | 1 << 3 | 1 << 14);
        }
    }
}
