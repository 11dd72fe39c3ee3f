//! The types of wit/job.wit as they cross the boundary. They are written out, where `bindgen!`
//! would allocate a vector for every list of every call.

use wasmtime::StoreContext;
use wasmtime::component::{ComponentType, Lift, Lower, WasmList};

use crate::format::batch::{self, Batch, Column, Kind};

#[cfg(target_endian = "big")]
compile_error!(
    "columns are copied from guest memory as they are, which needs a little-endian host"
);

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Task<'a> {
    pub index: u32,
    pub count: u32,
    pub config: &'a [(String, String)],
    pub tracing: bool,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(super) struct Failure {
    pub index: u32,
    pub message: String,
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct Strings<Bytes, Ends> {
    data: Bytes,
    ends: Ends,
}

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub(super) enum WireColumn<Strings, Integers, Floats> {
    #[component(name = "text")]
    Text(Strings),
    #[component(name = "bytes")]
    Bytes(Strings),
    #[component(name = "integers")]
    Integers(Integers),
    #[component(name = "floats")]
    Floats(Floats),
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct Pairs<Fields> {
    length: u32,
    keys: Fields,
    values: Fields,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Groups<'a> {
    keys: Lent<'a>,
    ends: &'a [u32],
    items: Pairs<Lent<'a>>,
}

/// Columns on their way to a guest.
pub(super) type Lent<'a> = Vec<WireColumn<Strings<&'a [u8], &'a [u32]>, &'a [i64], &'a [f64]>>;
/// The same, where a host function must return them by value.
pub(super) type Given = Vec<WireColumn<Strings<Vec<u8>, Vec<u32>>, Vec<i64>, Vec<f64>>>;
/// Columns that are still in the guest's memory.
pub(super) type Offered =
    Vec<WireColumn<Strings<WasmList<u8>, WasmList<u32>>, WasmList<i64>, Vec<f64>>>;

pub(super) fn lend(columns: &[Column]) -> Lent<'_> {
    fn strings(strings: &batch::Strings) -> Strings<&[u8], &[u32]> {
        Strings {
            data: &strings.data,
            ends: &strings.ends,
        }
    }
    let lent = columns.iter().map(|column| match column {
        Column::Text(text) => WireColumn::Text(strings(text)),
        Column::Bytes(bytes) => WireColumn::Bytes(strings(bytes)),
        Column::Integers(numbers) => WireColumn::Integers(numbers.as_slice()),
        Column::Floats(numbers) => WireColumn::Floats(numbers.as_slice()),
    });
    lent.collect()
}

pub(super) fn lend_pairs(batch: &Batch) -> Pairs<Lent<'_>> {
    Pairs {
        length: batch.len as u32,
        keys: lend(&batch.keys),
        values: lend(&batch.values),
    }
}

pub(super) fn lend_groups(groups: &batch::Groups) -> Groups<'_> {
    Groups {
        keys: lend(&groups.keys),
        ends: &groups.ends,
        items: lend_pairs(&groups.items),
    }
}

pub(super) fn give(batch: Batch) -> Pairs<Given> {
    let give = |columns: Vec<Column>| {
        let given = columns.into_iter().map(|column| match column {
            Column::Text(batch::Strings { data, ends }) => WireColumn::Text(Strings { data, ends }),
            Column::Bytes(batch::Strings { data, ends }) => {
                WireColumn::Bytes(Strings { data, ends })
            }
            Column::Integers(numbers) => WireColumn::Integers(numbers),
            Column::Floats(numbers) => WireColumn::Floats(numbers),
        });
        given.collect()
    };
    Pairs {
        length: batch.len as u32,
        keys: give(batch.keys),
        values: give(batch.values),
    }
}

impl Pairs<Offered> {
    pub(super) fn widest(&self) -> usize {
        self.keys.len().max(self.values.len())
    }

    /// Copies the records out of guest memory, unchecked: `validate` must see them next.
    pub(super) fn copy_to<T: 'static>(&self, batch: &mut Batch, store: &StoreContext<'_, T>) {
        batch.len = self.length as usize;
        copy_columns(&self.keys, &mut batch.keys, store);
        copy_columns(&self.values, &mut batch.values, store);
    }
}

fn copy_columns<T: 'static>(
    offered: &Offered,
    columns: &mut Vec<Column>,
    store: &StoreContext<'_, T>,
) {
    columns.resize_with(offered.len(), || Column::new(Kind::Text));
    for (offered, column) in offered.iter().zip(columns) {
        let kind = match offered {
            WireColumn::Text(_) => Kind::Text,
            WireColumn::Bytes(_) => Kind::Bytes,
            WireColumn::Integers(_) => Kind::Integer,
            WireColumn::Floats(_) => Kind::Float,
        };
        if column.kind() != kind {
            *column = Column::new(kind);
        }
        match (offered, column) {
            (WireColumn::Text(from), Column::Text(to))
            | (WireColumn::Bytes(from), Column::Bytes(to)) => {
                from.data.as_le_slice(store).clone_into(&mut to.data);
                from.ends.as_le_slice(store).clone_into(&mut to.ends);
            }
            (WireColumn::Integers(from), Column::Integers(to)) => {
                from.as_le_slice(store).clone_into(to)
            }
            (WireColumn::Floats(from), Column::Floats(to)) => from.clone_into(to),
            _ => unreachable!("the column was just given this kind"),
        }
    }
}
