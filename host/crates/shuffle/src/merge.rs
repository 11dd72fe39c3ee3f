//! Merges a range of keys from many runs with a tree of losers.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::pages;

use super::KeyRange;
use super::entry::Entry;
use super::run::Run;
use super::sort::prefix;

/// A place in one run.
struct Cursor {
    run: Arc<Run>,
    /// These blocks come after the current one.
    blocks: Range<usize>,
    block: Bytes,
    start: usize,
    entry: Entry,
    ended: bool,
}

impl Cursor {
    fn seek(run: &Arc<Run>, range: &KeyRange) -> Result<Self> {
        let mut blocks = run.blocks_of(range.partition);
        let index = &run.blocks[blocks.clone()];
        if let Some(end) = &range.end {
            blocks.end = blocks.start + index.partition_point(|block| block.bound < *end);
        }
        blocks.start += run
            .count_before(blocks.clone(), &range.start)?
            .saturating_sub(1);
        let mut cursor = Self {
            run: Arc::clone(run),
            blocks,
            block: Bytes::new(),
            start: 0,
            entry: Entry::default(),
            ended: false,
        };
        let start = prefix(&range.start);
        loop {
            let at = cursor.advance()?;
            if cursor.ended || at > start || (at == start && cursor.key() >= &range.start[..]) {
                return Ok(cursor);
            }
        }
    }

    #[inline]
    fn key(&self) -> &[u8] {
        &self.block[self.entry.key.clone()]
    }

    /// Moves to the next entry, and returns its key's prefix, or `u64::MAX` at the end.
    #[inline]
    fn advance(&mut self) -> Result<u64> {
        self.start = self.entry.end;
        if self.start == self.block.len() && !self.next_block()? {
            return Ok(u64::MAX);
        }
        self.entry = Entry::at(&self.block, self.start);
        pages::prefetch(&self.block, self.entry.end + 256);
        Ok(self.prefix())
    }

    #[inline]
    fn prefix(&self) -> u64 {
        match self.ended {
            true => u64::MAX,
            false => self.word(0),
        }
    }

    /// Returns the key's eight bytes from `offset`, padded with zeros.
    #[inline]
    fn word(&self, offset: usize) -> u64 {
        let length = (self.entry.key.len() - offset).min(8) as u32;
        match self.block[self.entry.key.start + offset..].first_chunk() {
            Some(bytes) => u64::from_be_bytes(*bytes) & !u64::MAX.unbounded_shr(8 * length),
            None => prefix(&self.key()[offset..]),
        }
    }

    #[cold]
    fn next_block(&mut self) -> Result<bool> {
        match self.blocks.next() {
            Some(block) => (self.block, self.start) = (self.run.read(block)?, 0),
            None => self.ended = true,
        }
        Ok(!self.ended)
    }
}

/// A cursor in the tree, with the prefix of its key, which decides most comparisons.
#[derive(Clone, Copy, Default)]
struct Head {
    prefix: u64,
    cursor: usize,
}

/// Gives the merged entries in blocks of about `block_bytes`.
pub(crate) struct Merge {
    cursors: Vec<Cursor>,
    /// This holds the winner, then the loser of each match. Cursor `i` enters at `(len + i) / 2`.
    tree: Vec<Head>,
    end: Option<(u64, Box<[u8]>)>,
    block_bytes: usize,
    cancel: Cancel,
}

impl Merge {
    pub(crate) fn new(
        runs: &[Arc<Run>],
        range: &KeyRange,
        block_bytes: usize,
        cancel: Cancel,
    ) -> Result<Self> {
        let mut cursors = runs
            .iter()
            .map(|run| cancel.check().and_then(|()| Cursor::seek(run, range)))
            .collect::<Result<Vec<_>>>()?;
        cursors.retain(|cursor| !cursor.ended);
        let count = cursors.len();
        let end = range.end.clone().map(|end| (prefix(&end), end));
        let mut merge = Self {
            cursors,
            tree: vec![Head::default(); count],
            end,
            block_bytes,
            cancel,
        };
        let mut winners = merge.tree.clone();
        winners.extend((0..count).map(|cursor| Head {
            prefix: merge.cursors[cursor].prefix(),
            cursor,
        }));
        for node in (1..count).rev() {
            let (left, right) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], merge.tree[node]) = if merge.beats(left, right) {
                (left, right)
            } else {
                (right, left)
            };
        }
        if count > 0 {
            merge.tree[0] = winners[1];
        }
        Ok(merge)
    }

    #[inline(always)]
    fn beats(&self, a: Head, b: Head) -> bool {
        match a.prefix == b.prefix {
            true => self.wins_tie(a.cursor, b.cursor),
            false => a.prefix < b.prefix,
        }
    }

    /// Keys such as `user12345` often differ only in their second word, so that calls no library.
    #[inline]
    fn wins_tie(&self, a: usize, b: usize) -> bool {
        let (first, second) = (&self.cursors[a], &self.cursors[b]);
        let lengths = (first.entry.key.len(), second.entry.key.len());
        let order = match (first.ended, second.ended, lengths.0.min(lengths.1)) {
            (false, false, ..=8) => lengths.0.cmp(&lengths.1),
            (false, false, ..=16) => {
                return (u128::from(first.word(8)) << 64 | (lengths.0 as u128) << 32 | a as u128)
                    < (u128::from(second.word(8)) << 64 | (lengths.1 as u128) << 32 | b as u128);
            }
            (false, false, _) => first.key()[8..].cmp(&second.key()[8..]),
            (first, second, _) => first.cmp(&second),
        };
        order.then(a.cmp(&b)) == Ordering::Less
    }

    fn next_block(&mut self) -> Result<Option<Bytes>> {
        self.cancel.check()?;
        let Some(&(mut winner)) = self.tree.first() else {
            return Ok(None);
        };
        let mut block = Vec::with_capacity(self.block_bytes + 1024);
        while block.len() < self.block_bytes {
            let cursor = &mut self.cursors[winner.cursor];
            let is_past = |(prefix, end): &(u64, Box<[u8]>)| {
                winner.prefix >= *prefix && cursor.key() >= &end[..]
            };
            if cursor.ended || self.end.as_ref().is_some_and(is_past) {
                break;
            }
            block.extend_from_slice(&cursor.block[cursor.start..cursor.entry.end]);
            winner.prefix = cursor.advance()?;
            let mut node = (self.tree.len() + winner.cursor) / 2;
            while node > 0 {
                let other = self.tree[node];
                let swaps = self.beats(other, winner);
                // Either outcome is as likely, so a branch would be mispredicted half the time.
                self.tree[node] = select_unpredictable(swaps, winner, other);
                winner = select_unpredictable(swaps, other, winner);
                node /= 2;
            }
        }
        self.tree[0] = winner;
        Ok((!block.is_empty()).then(|| block.into()))
    }
}

impl Iterator for Merge {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}
