//! The storage of one written column, which is reused from batch to batch.

use std::borrow::Cow;
use std::ops::Range;

use crate::batch::{Column, Kind, NULL, PRESENT};
use crate::field::Type;
use crate::{Decimal, Text};

/// A batch is sent at this many records, or once a column has `BYTES` of strings or `ITEMS` of
/// lists.
pub(crate) const ROWS: usize = 4096;
const BYTES: usize = 64 << 10;
const ITEMS: usize = 2 * ROWS;
/// Strings up to this long are copied as one vector, since `memory.copy` is a call to the host.
/// `ROWS` of them fit in `BYTES`, so only longer ones can fill a batch early.
const SHORT: usize = BYTES / ROWS;

/// The vectors that its type uses have `capacity` items; the others are empty.
pub struct Slots {
    pub(crate) declared: Type,
    capacity: usize,
    /// The bytes of `data` that hold strings, or the items of `children` that lists hold.
    used: usize,
    presence: Vec<u8>,
    ends: Vec<[u8; 4]>,
    data: Vec<u8>,
    /// Each decimal's own, until the batch is sent.
    scales: Vec<u8>,
    /// One for each of the type's children.
    pub children: Vec<Slots>,
}

/// The bytes of `data` for each item, if that is fixed.
fn width(kind: Kind) -> usize {
    match kind {
        Kind::Boolean => 1,
        Kind::Date => 4,
        Kind::Integer | Kind::Float | Kind::Timestamp | Kind::Timestamptz => 8,
        Kind::Decimal => 16,
        _ => 0,
    }
}

impl Slots {
    pub(crate) fn new(declared: Type) -> Self {
        Self {
            declared,
            capacity: 0,
            used: 0,
            presence: Vec::new(),
            ends: Vec::new(),
            data: Vec::new(),
            scales: Vec::new(),
            children: Vec::from_iter(declared.children.iter().copied().map(Self::new)),
        }
    }

    fn has_ends(&self) -> bool {
        use Kind::{Bytes, List, Map, Text};
        matches!(self.declared.kind, Text | Bytes | List | Map)
    }

    /// Makes room for so many items in all.
    #[cold]
    pub(crate) fn grow(&mut self, items: usize) {
        let items = items.max(2 * self.capacity);
        self.capacity = items;
        if self.declared.nullable {
            self.presence.resize(items, NULL);
        }
        if self.declared.kind == Kind::Decimal {
            self.scales.resize(items, 0);
        }
        if self.has_ends() {
            self.ends.resize(items, [0; 4]);
        } else {
            self.data.resize(items * width(self.declared.kind), 0);
            self.children.iter_mut().for_each(|field| field.grow(items));
        }
    }

    #[inline(always)]
    pub(crate) fn put_fixed<const N: usize>(&mut self, row: usize, bytes: [u8; N]) {
        self.data.as_chunks_mut().0[row] = bytes;
    }

    #[inline(always)]
    pub(crate) fn put_decimal(&mut self, row: usize, decimal: Decimal) {
        self.put_fixed(row, decimal.units().to_le_bytes());
        self.scales[row] = decimal.scale();
    }

    /// Gives true if the batch should be sent.
    #[inline(always)]
    pub(crate) fn put_string(&mut self, row: usize, text: Text<'_>) -> bool {
        let used = self.used;
        if text.length <= SHORT
            && let Some(source) = text.padded.first_chunk::<SHORT>()
            && let Some(target) = self.data.get_mut(used..used.wrapping_add(SHORT))
        {
            target.copy_from_slice(source);
            self.used = used + text.length;
            self.ends[row] = (self.used as u32).to_le_bytes();
            return false;
        }
        self.put_exactly(row, text.padded, text.length)
    }

    #[inline(never)]
    fn put_exactly(&mut self, row: usize, padded: &[u8], length: usize) -> bool {
        let end = self.used + length;
        if end + SHORT > self.data.len() {
            // Doubles for many strings, but not for one huge one.
            let room = end + self.used.max(4096);
            self.data.reserve_exact(room - self.data.len());
            self.data.resize(room, 0);
        }
        self.data[self.used..end].copy_from_slice(&padded[..length]);
        self.end_at(row, end);
        end >= BYTES
    }

    #[inline(always)]
    fn end_at(&mut self, row: usize, end: usize) {
        self.used = end;
        let end = u32::try_from(end).expect("a field is under 4 GiB");
        self.ends[row] = end.to_le_bytes();
    }

    /// Adds a list or a map. Gives the children's rows to fill, and true if the batch should be
    /// sent.
    #[inline]
    pub(crate) fn put_items(&mut self, row: usize, count: usize) -> (Range<usize>, bool) {
        let rows = self.used..self.used + count;
        self.end_at(row, rows.end);
        for child in &mut self.children {
            if child.capacity < rows.end {
                child.grow(rows.end);
            }
        }
        (rows, self.used >= ITEMS)
    }

    #[inline(always)]
    pub(crate) fn mark_present(&mut self, row: usize) {
        self.presence[row] = PRESENT;
    }

    /// A null keeps its place in every buffer, and in the fields of a struct.
    pub(crate) fn put_null(&mut self, row: usize) {
        if let Some(presence) = self.presence.get_mut(row) {
            *presence = NULL;
        }
        if let Some(scale) = self.scales.get_mut(row) {
            *scale = 0;
        }
        if self.has_ends() {
            return self.end_at(row, self.used);
        }
        let width = width(self.declared.kind);
        self.data[row * width..][..width].fill(0);
        for field in &mut self.children {
            field.put_null(row);
        }
    }

    /// The first `length` items.
    pub(crate) fn column(&self, length: usize) -> Column<'_> {
        let Type { kind, nullable, .. } = self.declared;
        let (data, ends, child_length) = match kind {
            Kind::Text | Kind::Bytes => (self.used, length, 0),
            Kind::List | Kind::Map => (0, length, self.used),
            _ => (length * width(kind), 0, length),
        };
        let child = |(index, child): (usize, _)| Column {
            name: Cow::Borrowed(self.declared.names.get(index).unwrap_or(&"")),
            ..Self::column(child, child_length)
        };
        let mut column = Column {
            kind,
            nullable,
            length,
            presence: self.presence.get(..length).unwrap_or_default().into(),
            ends: self.ends[..ends].as_flattened().into(),
            data: self.data[..data].into(),
            children: self.children.iter().enumerate().map(child).collect(),
            ..Column::default()
        };
        if kind == Kind::Decimal {
            to_largest_scale(&mut column, &self.scales[..length]);
        }
        column
    }

    pub(crate) fn clear(&mut self) {
        self.used = 0;
        self.children.iter_mut().for_each(Self::clear);
    }
}

/// The decimals of a column share one scale.
fn to_largest_scale(column: &mut Column<'_>, scales: &[u8]) {
    let largest = scales.iter().copied().max().unwrap_or(0);
    column.scale = largest;
    for (row, &scale) in scales.iter().enumerate().filter(|it| *it.1 != largest) {
        let decimal = Decimal::trusted(i128::from_le_bytes(column.fixed(row)), scale);
        let Some(widened) = decimal.with_scale(largest) else {
            panic!("the decimal {decimal} has over 38 digits with {largest} after the point");
        };
        column.data.to_mut().as_chunks_mut().0[row] = widened.units().to_le_bytes();
    }
}
