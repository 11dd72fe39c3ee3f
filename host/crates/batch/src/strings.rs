//! The items of a text or bytes column.

use std::ops::Range;

/// Byte strings laid end to end, 4 GiB at most.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    pub data: Vec<u8>,
    /// The ends never decrease, and the last equals the length of `data`.
    pub ends: Vec<u32>,
}

impl Strings {
    /// Adds a string.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.data.extend_from_slice(bytes);
        self.end_item();
    }

    /// Makes a string of what was added to `data` since the last one.
    #[inline]
    pub fn end_item(&mut self) {
        self.ends
            .push(u32::try_from(self.data.len()).expect("a batch holds under 4 GiB"));
    }

    /// Returns the string at `index`. Panics if there is none.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.start(index)..self.ends[index] as usize]
    }

    #[inline]
    pub fn start(&self, index: usize) -> usize {
        index
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous] as usize)
    }

    /// Returns the strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| &self.data[std::mem::replace(&mut start, end as usize)..end as usize])
    }

    /// Returns all the strings' bytes, end to end.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Returns where each string ends in [`Self::data`].
    pub fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// Replaces the strings. Panics unless `ends` never fall, and finish at the end of `data`.
    pub fn assign(&mut self, data: &[u8], ends: &[u32]) {
        assert!(ends.is_sorted() && ends.last().map_or(0, |end| *end as usize) == data.len());
        data.clone_into(&mut self.data);
        ends.clone_into(&mut self.ends);
    }

    pub fn clear(&mut self) {
        self.data.clear();
        self.ends.clear();
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.data.truncate(self.start(self.ends.len()));
    }

    pub(crate) fn extend(&mut self, from: &Self, rows: Range<usize>) {
        let bytes = extend_ends(&mut self.ends, &from.ends, rows);
        self.data.extend_from_slice(&from.data[bytes]);
    }
}

/// Returns the range of bytes or children that the items `rows` cover, given their `ends`.
#[inline]
pub(crate) fn span(ends: &[u32], rows: Range<usize>) -> Range<usize> {
    let start = |row: usize| row.checked_sub(1).map_or(0, |last| ends[last] as usize);
    start(rows.start)..start(rows.end)
}

/// Appends the ends of `rows`, and returns their [`span`] in `from`.
pub(crate) fn extend_ends(to: &mut Vec<u32>, from: &[u32], rows: Range<usize>) -> Range<usize> {
    let (span, base) = (span(from, rows.clone()), to.last().copied().unwrap_or(0));
    u32::try_from(base as usize + span.len()).expect("a batch holds under 4 GiB");
    to.extend(from[rows].iter().map(|end| end - span.start as u32 + base));
    span
}

/// Checks that `ends` cuts exactly `total` bytes or children, which `unit` names.
pub(crate) fn check_ends(ends: &[u32], total: usize, unit: &str) -> Result<(), String> {
    // The loop has no early exit, so that it compiles to vector instructions.
    let pairs = ends.iter().zip(ends.get(1..).unwrap_or_default());
    if pairs.fold(false, |falls, (end, next)| falls | (end > next)) {
        return Err("has ends that decrease".into());
    }
    match ends.last().map_or(0, |end| *end as usize) {
        last if last == total => Ok(()),
        last => Err(format!("ends at {last}, but its data has {total} {unit}")),
    }
}
