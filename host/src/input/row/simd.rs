//! Finds bytes 16 at a time. Each function gives a bit for each byte, the first byte's lowest.

pub(crate) const LANES: usize = 16;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use portable::{at_most, equal};
#[cfg(target_arch = "x86_64")]
pub(crate) use sse2::{at_most, equal};

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "the compiler does not find these instructions")]
mod sse2 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_min_epu8, _mm_movemask_epi8, _mm_set1_epi8};

    use super::LANES;

    #[inline(always)]
    pub(crate) fn equal(bytes: [u8; LANES], byte: u8) -> u32 {
        let bytes = bytemuck::cast(bytes);
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8))) as u32 }
    }

    #[inline(always)]
    pub(crate) fn at_most(bytes: [u8; LANES], byte: u8) -> u32 {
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
        gather(bytes.map(|it| it == byte))
    }

    #[inline(always)]
    pub(crate) fn at_most(bytes: [u8; LANES], byte: u8) -> u32 {
        gather(bytes.map(|it| it <= byte))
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
