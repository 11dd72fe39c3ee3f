//! Finds all the words in 64 bytes at once, so that there is no branch for each byte.

use super::Text;
use super::simd::{self, WIDTH};

#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    /// The rest of the text. The masks cover its first `WIDTH` bytes.
    text: Text<'a>,
    /// The first byte of each word still to come.
    starts: u64,
    /// The byte after each word. A word that reaches the edge of the masks has none.
    ends: u64,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub(super) fn new(text: Text<'a>) -> Self {
        let spaces = match text.padded.first_chunk() {
            Some(block) => simd::whitespace(block),
            None => whitespace_in_short(text.padded),
        };
        let past_end = u64::MAX.unbounded_shl(text.length.min(WIDTH) as u32);
        let inside = !(spaces | past_end);
        let follows_inside = inside << 1;
        Self {
            text,
            starts: inside & !follows_inside,
            ends: !inside & follows_inside,
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Text<'a> {
        let (start, end) = (self.starts.trailing_zeros(), self.ends.trailing_zeros());
        self.starts &= self.starts.wrapping_sub(1);
        self.ends &= self.ends.wrapping_sub(1);
        self.text.slice(start as usize, end as usize)
    }

    /// Moves on until a word ends. It takes and gives values so that the caller's stay in registers.
    #[cold]
    #[inline(never)]
    fn advance(mut text: Text<'a>, mut starts: u64) -> (Option<Text<'a>>, Self) {
        loop {
            // To the unfinished word, or else past the masks.
            let skip = starts.trailing_zeros() as usize;
            if skip == 0 {
                let end = text.iter().position(u8::is_ascii_whitespace);
                let end = end.unwrap_or(text.length);
                let rest = Self::new(text.slice(end, text.length));
                return (Some(text.slice(0, end)), rest);
            }
            let mut words = Self::new(text.slice(skip, text.length));
            if words.ends != 0 {
                return (Some(words.pop()), words);
            }
            if words.text.length < WIDTH {
                return (None, words);
            }
            (text, starts) = (words.text, words.starts);
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = Text<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Text<'a>> {
        if self.ends != 0 {
            return Some(self.pop());
        }
        if self.text.length < WIDTH {
            return None;
        }
        let word;
        (word, *self) = Self::advance(self.text, self.starts);
        word
    }
}

#[cold]
#[inline(never)]
fn whitespace_in_short(bytes: &[u8]) -> u64 {
    let mut block = [0; WIDTH];
    block[..bytes.len()].copy_from_slice(bytes);
    simd::whitespace(&block)
}
