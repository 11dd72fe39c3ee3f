//! Collects written records into columns, which are reused from batch to batch.

use crate::Text;
use crate::batch::{Column, Host, Kind, Pairs, Strings};
use crate::field::{MAX_FIELDS, Writable};

/// A batch is sent at this many records, or once a column has `BYTES` of strings.
const ROWS: usize = 4096;
const BYTES: usize = 64 << 10;
/// Strings up to this long are copied as one vector, since `memory.copy` is a call to the host.
/// `ROWS` of them fit in `BYTES`, so only longer ones can fill a batch early.
const SHORT: usize = BYTES / ROWS;

/// One field's storage. The vectors of its kind are kept at full length; the others are empty.
#[derive(Default)]
pub struct Slots {
    /// The bytes of `data` that hold strings.
    used: usize,
    data: Vec<u8>,
    ends: Vec<u32>,
    pub(crate) integers: Vec<i64>,
    pub(crate) floats: Vec<f64>,
}

impl Slots {
    fn new(kind: Kind) -> Self {
        let mut slots = Self::default();
        match kind {
            Kind::Text | Kind::Bytes => (slots.data, slots.ends) = (vec![0; BYTES], vec![0; ROWS]),
            Kind::Integer => slots.integers = vec![0; ROWS],
            Kind::Float => slots.floats = vec![0.0; ROWS],
        }
        slots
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
            self.ends[row] = self.used as u32;
            return false;
        }
        self.put_exactly(row, text.padded, text.length)
    }

    #[inline(never)]
    fn put_exactly(&mut self, row: usize, padded: &[u8], length: usize) -> bool {
        let end = self.used + length;
        if end > self.data.len() {
            self.data.reserve_exact(end - self.data.len());
            self.data.resize(end, 0);
        }
        self.data[self.used..end].copy_from_slice(&padded[..length]);
        self.used = end;
        self.ends[row] = u32::try_from(end).expect("a field is under 4 GiB");
        end >= BYTES
    }

    fn column(&self, kind: Kind, rows: usize) -> Column<'_> {
        let strings = || Strings {
            data: self.data[..self.used].into(),
            ends: self.ends[..rows].into(),
        };
        match kind {
            Kind::Text => Column::Text(strings()),
            Kind::Bytes => Column::Bytes(strings()),
            Kind::Integer => Column::Integers(self.integers[..rows].into()),
            Kind::Float => Column::Floats(self.floats[..rows].into()),
        }
    }
}

/// The unsent records of one output.
#[derive(Default)]
pub(crate) struct Buffer {
    /// None for the main output.
    pub(crate) name: Option<String>,
    key_kinds: &'static [Kind],
    value_kinds: &'static [Kind],
    /// Always under `ROWS` between writes.
    rows: usize,
    // Arrays, so that each field's slots are at a constant offset.
    keys: [Slots; MAX_FIELDS],
    values: [Slots; MAX_FIELDS],
}

impl Buffer {
    pub(crate) fn new<K: Writable, V: Writable>(name: Option<&str>) -> Self {
        let slots = |kinds: &[Kind]| {
            std::array::from_fn(|i| kinds.get(i).copied().map(Slots::new).unwrap_or_default())
        };
        Self {
            name: name.map(str::to_owned),
            key_kinds: K::KINDS,
            value_kinds: V::KINDS,
            rows: 0,
            keys: slots(K::KINDS),
            values: slots(V::KINDS),
        }
    }

    pub(crate) fn holds<K: Writable, V: Writable>(&self) -> bool {
        self.key_kinds == K::KINDS && self.value_kinds == V::KINDS
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, key: impl Writable, value: impl Writable, host: &dyn Host) {
        let row = self.rows;
        let full = key.put(&mut self.keys, row) | value.put(&mut self.values, row);
        self.rows = row + 1;
        if full || row + 1 == ROWS {
            self.flush(host);
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn flush(&mut self, host: &dyn Host) {
        fn columns<'a>(slots: &'a [Slots], kinds: &[Kind], rows: usize) -> Vec<Column<'a>> {
            let column = |(slots, &kind): (&'a Slots, _)| slots.column(kind, rows);
            slots.iter().zip(kinds).map(column).collect()
        }
        if self.rows == 0 {
            return;
        }
        let batch = Pairs {
            length: self.rows,
            keys: columns(&self.keys, self.key_kinds, self.rows),
            values: columns(&self.values, self.value_kinds, self.rows),
        };
        host.write(self.name.as_deref(), &batch);
        self.rows = 0;
        for slots in self.keys.iter_mut().chain(&mut self.values) {
            slots.used = 0;
        }
    }
}
