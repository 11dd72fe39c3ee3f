//! Pseudo-random numbers that are the same in every run and release.

/// Mixes the bits of `word` with SplitMix64's finalizer.
#[inline]
pub fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
