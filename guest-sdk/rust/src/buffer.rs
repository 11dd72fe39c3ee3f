//! Collects written records into batches.

use crate::batch::{Column, Host, Kind, Pairs};
use crate::field::{Type, Writable};
use crate::slots::{ROWS, Slots};

/// The unsent records of one output.
pub(crate) struct Buffer {
    /// None for the main output.
    pub(crate) name: Option<String>,
    /// Under `ROWS` before each `push`.
    rows: usize,
    keys: Slots,
    values: Slots,
}

impl Buffer {
    pub(crate) fn new<K: Writable, V: Writable>(name: Option<&str>) -> Self {
        let [keys, values] = [K::TYPE, V::TYPE].map(|declared| {
            let mut slots = Slots::new(declared);
            slots.grow(ROWS);
            slots
        });
        Self {
            name: name.map(str::to_owned),
            rows: 0,
            keys,
            values,
        }
    }

    pub(crate) fn holds<K: Writable, V: Writable>(&self) -> bool {
        self.keys.declared.is(&K::TYPE) && self.values.declared.is(&V::TYPE)
    }

    /// Gives true if the batch must be sent.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: impl Writable, value: impl Writable) -> bool {
        let row = self.rows;
        let full = key.put(&mut self.keys, row) | value.put(&mut self.values, row);
        self.rows = row + 1;
        full || row + 1 == ROWS
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, key: impl Writable, value: impl Writable, host: &dyn Host) {
        if self.push(key, value) {
            self.flush(host);
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn flush(&mut self, host: &dyn Host) {
        if self.rows > 0 {
            host.write(self.name.as_deref(), &self.batch());
            self.clear();
        }
    }

    pub(crate) fn batch(&self) -> Pairs<'_> {
        Pairs {
            length: self.rows,
            keys: top_level(&self.keys, self.rows),
            values: top_level(&self.values, self.rows),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.rows = 0;
        self.keys.clear();
        self.values.clear();
    }
}

/// As a whole key or value, `()` is no column and a tuple is several.
pub(crate) fn top_level(slots: &Slots, rows: usize) -> Vec<Column<'_>> {
    match slots.declared {
        Type::NOTHING => Vec::new(),
        Type {
            kind: Kind::Tuple,
            nullable: false,
            ..
        } => slots.column(rows).children,
        _ => vec![slots.column(rows)],
    }
}
