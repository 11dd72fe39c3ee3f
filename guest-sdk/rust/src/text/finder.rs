//! Substring search that is quick to dismiss a short line.

use memchr::arch::all::packedpair::Pair;
use memchr::memmem;

use super::Text;
use super::simd::{self, WIDTH};

/// Looks for one string in many texts. Make it once, in `setup`.
#[derive(Clone, Debug)]
pub struct Finder {
    exact: memmem::Finder<'static>,
    /// Where the needle's two rarest bytes are in it, and what they are.
    offsets: [usize; 2],
    bytes: [u8; 2],
}

impl Finder {
    /// Prepares to look for `needle`.
    pub fn new(needle: impl AsRef<[u8]>) -> Self {
        let needle = needle.as_ref();
        let offsets = Pair::new(needle).map_or([0, 0], |pair| [pair.index1(), pair.index2()]);
        let offsets = offsets.map(usize::from);
        Self {
            exact: memmem::Finder::new(needle).into_owned(),
            offsets,
            bytes: offsets.map(|offset| needle.get(offset).copied().unwrap_or(0)),
        }
    }

    /// The byte offset of the first match.
    #[inline(always)]
    pub fn find(&self, text: Text<'_>) -> Option<usize> {
        // `memmem` goes byte by byte through a short line. Since this one is followed by the rest
        // of its batch, whole vectors can show that the rare bytes are not in it.
        let block = |i: usize| text.padded.get(self.offsets[i]..)?.first_chunk();
        let needle = self.exact.needle().len();
        if text.length < WIDTH + needle
            && needle > 0
            && let (Some(first), Some(second)) = (block(0), block(1))
            && simd::both([first, second], self.bytes).trailing_zeros() as usize + needle
                > text.length
        {
            return None;
        }
        self.find_exactly(text.as_bytes())
    }

    #[cold]
    #[inline(never)]
    fn find_exactly(&self, bytes: &[u8]) -> Option<usize> {
        self.exact.find(bytes)
    }
}

/// Looks for the empty string, which every text starts with.
impl Default for Finder {
    fn default() -> Self {
        Self::new("")
    }
}
