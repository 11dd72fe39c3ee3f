//! One field of every record in a batch.

use std::fmt;
use std::ops::Range;

/// The type of a field, which decides its sort order and printed form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bytes that print as they are: Hadoop's `Text`.
    Text,
    /// Bytes that print as hexadecimal pairs: `BytesWritable`.
    Bytes,
    /// `LongWritable`.
    Integer,
    /// `DoubleWritable`.
    Float,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Integer => "integer",
            Self::Float => "float",
        })
    }
}

/// Byte strings laid end to end, 4 GiB at most.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    pub(crate) data: Vec<u8>,
    /// Never decreasing, and the last equals the length of `data`.
    pub(crate) ends: Vec<u32>,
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
    pub(crate) fn end_item(&mut self) {
        self.ends
            .push(u32::try_from(self.data.len()).expect("a batch holds under 4 GiB"));
    }

    /// The string at `index`. Panics if there is none.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.start(index)..self.ends[index] as usize]
    }

    #[inline]
    pub(crate) fn start(&self, index: usize) -> usize {
        index
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous] as usize)
    }

    /// The strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| &self.data[std::mem::replace(&mut start, end as usize)..end as usize])
    }

    /// All the strings' bytes, end to end.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Where each string ends in [`Self::data`].
    pub fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// Replaces the strings. Panics unless `ends` never fall, and finish at the end of `data`.
    pub fn assign(&mut self, data: &[u8], ends: &[u32]) {
        assert!(ends.is_sorted() && ends.last().map_or(0, |end| *end as usize) == data.len());
        data.clone_into(&mut self.data);
        ends.clone_into(&mut self.ends);
    }

    pub(crate) fn clear(&mut self) {
        self.data.clear();
        self.ends.clear();
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let start = self.start(rows.start);
        Self {
            data: self.data[start..self.start(rows.end)].to_vec(),
            ends: self.ends[rows]
                .iter()
                .map(|end| end - start as u32)
                .collect(),
        }
    }
}

/// One field of every record in a [`Batch`](super::Batch).
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// See [`Kind::Text`].
    Text(Strings),
    /// See [`Kind::Bytes`].
    Bytes(Strings),
    /// See [`Kind::Integer`].
    Integers(Vec<i64>),
    /// See [`Kind::Float`].
    Floats(Vec<f64>),
}

/// One item of a [`Column`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    /// See [`Kind::Text`].
    Text(&'a [u8]),
    /// See [`Kind::Bytes`].
    Bytes(&'a [u8]),
    /// See [`Kind::Integer`].
    Integer(i64),
    /// See [`Kind::Float`].
    Float(f64),
}

impl Column {
    pub(crate) fn new(kind: Kind) -> Self {
        match kind {
            Kind::Text => Self::Text(Strings::default()),
            Kind::Bytes => Self::Bytes(Strings::default()),
            Kind::Integer => Self::Integers(Vec::new()),
            Kind::Float => Self::Floats(Vec::new()),
        }
    }

    /// The type of the items.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Bytes(_) => Kind::Bytes,
            Self::Integers(_) => Kind::Integer,
            Self::Floats(_) => Kind::Float,
        }
    }

    /// The item at `index`. Panics if there is none.
    #[inline]
    pub fn get(&self, index: usize) -> Field<'_> {
        match self {
            Self::Text(strings) => Field::Text(strings.get(index)),
            Self::Bytes(strings) => Field::Bytes(strings.get(index)),
            Self::Integers(numbers) => Field::Integer(numbers[index]),
            Self::Floats(numbers) => Field::Float(numbers[index]),
        }
    }

    /// Adds an item. Panics if it has another type than the column.
    #[inline]
    pub fn push(&mut self, field: Field<'_>) {
        match (self, field) {
            (Self::Text(strings), Field::Text(bytes))
            | (Self::Bytes(strings), Field::Bytes(bytes)) => strings.push(bytes),
            (Self::Integers(numbers), Field::Integer(number)) => numbers.push(number),
            (Self::Floats(numbers), Field::Float(number)) => numbers.push(number),
            (column, field) => panic!("{field:?} pushed to a {} column", column.kind()),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Text(strings) | Self::Bytes(strings) => strings.ends.len(),
            Self::Integers(numbers) => numbers.len(),
            Self::Floats(numbers) => numbers.len(),
        }
    }

    #[inline]
    pub(crate) fn byte_len(&self) -> usize {
        match self {
            Self::Text(strings) | Self::Bytes(strings) => strings.data.len(),
            Self::Integers(_) | Self::Floats(_) => 8 * self.len(),
        }
    }

    pub(crate) fn clear(&mut self) {
        match self {
            Self::Text(strings) | Self::Bytes(strings) => strings.clear(),
            Self::Integers(numbers) => numbers.clear(),
            Self::Floats(numbers) => numbers.clear(),
        }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Text(strings) => Self::Text(strings.slice(rows)),
            Self::Bytes(strings) => Self::Bytes(strings.slice(rows)),
            Self::Integers(numbers) => Self::Integers(numbers[rows].to_vec()),
            Self::Floats(numbers) => Self::Floats(numbers[rows].to_vec()),
        }
    }
}
