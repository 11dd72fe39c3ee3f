//! The types of wit/job.wit as they cross the boundary. They are written out, where `bindgen!`
//! would allocate a vector for every list of every call.

use wasmtime::StoreContext;
use wasmtime::component::{ComponentType, Lift, Lower, WasmList};

use super::Role;
use super::state::State;
use super::validate::{self, Defect};
use crate::format::batch::{self, Batch, Column, Kind};
use crate::support::error::{Error, Result};
use crate::support::escape;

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
    pub length: u32,
    pub keys: Fields,
    pub values: Fields,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(super) struct Groups<Fields, Ends> {
    keys: Fields,
    ends: Ends,
    items: Pairs<Fields>,
}

/// Columns on their way to a guest.
pub(super) type Lent<'a> = Vec<WireColumn<Strings<&'a [u8], &'a [u32]>, &'a [i64], &'a [f64]>>;
/// The same, where a host function must return them by value.
pub(super) type Given = Vec<WireColumn<Strings<Vec<u8>, Vec<u32>>, Vec<i64>, Vec<f64>>>;
/// Columns that are still in the guest's memory.
pub(super) type Offered =
    Vec<WireColumn<Strings<WasmList<u8>, WasmList<u32>>, WasmList<i64>, Vec<f64>>>;

impl<Fields> Pairs<Fields> {
    pub(super) fn of<'a>(
        batch: &'a Batch,
        fields: impl Fn(&'a [Column]) -> Result<Fields>,
    ) -> Result<Self> {
        Ok(Self {
            length: batch.len as u32,
            keys: fields(&batch.keys)?,
            values: fields(&batch.values)?,
        })
    }
}

impl<'a, Fields> Groups<Fields, &'a [u32]> {
    pub(super) fn of(
        groups: &'a batch::Groups,
        fields: impl Fn(&'a [Column]) -> Result<Fields>,
    ) -> Result<Self> {
        Ok(Self {
            keys: fields(&groups.keys)?,
            ends: &groups.ends,
            items: Pairs::of(&groups.items, fields)?,
        })
    }
}

/// For a guest of the first interfaces, which gets a row as a tuple, and no other new type.
pub(super) fn lend(columns: &[Column], role: Role) -> Result<Lent<'_>> {
    fn strings(strings: &batch::Strings) -> Strings<&[u8], &[u32]> {
        Strings {
            data: &strings.data,
            ends: &strings.ends,
        }
    }
    let columns = match columns {
        [Column::Tuple(row)] => &row.fields,
        _ => columns,
    };
    let lent = columns.iter().map(|column| match column {
        Column::Text(text) => Ok(WireColumn::Text(strings(text))),
        Column::Bytes(bytes) => Ok(WireColumn::Bytes(strings(bytes))),
        Column::Integers(numbers) => Ok(WireColumn::Integers(numbers.as_slice())),
        Column::Floats(numbers) => Ok(WireColumn::Floats(numbers.as_slice())),
        other => {
            let kind = escape::excerpt(other.kind().to_string().as_bytes(), 200);
            Err(
                Error::guest(format!("the {role} cannot take a field of the type {kind}"))
                    .with_detail(
                        "cause",
                        "its module knows only text, bytes, integers and floats, without nulls",
                    )
                    .with_help("build it again with this version's SDK"),
            )
        }
    });
    lent.collect()
}

pub(super) fn give(columns: &[Column], role: Role) -> Result<Given> {
    let strings = |it: Strings<&[u8], &[u32]>| Strings {
        data: it.data.to_vec(),
        ends: it.ends.to_vec(),
    };
    let given = lend(columns, role)?.into_iter().map(|column| match column {
        WireColumn::Text(text) => WireColumn::Text(strings(text)),
        WireColumn::Bytes(bytes) => WireColumn::Bytes(strings(bytes)),
        WireColumn::Integers(numbers) => WireColumn::Integers(numbers.to_vec()),
        WireColumn::Floats(numbers) => WireColumn::Floats(numbers.to_vec()),
    });
    Ok(given.collect())
}

/// A batch that a guest has written, and that is still in its memory.
pub(super) trait Written {
    /// Copies the records to `batch`, and checks that they uphold its invariants.
    fn copy_to(&self, batch: &mut Batch, store: &StoreContext<'_, State>) -> Result<(), Defect>;
}

impl Written for Pairs<Offered> {
    fn copy_to(&self, batch: &mut Batch, store: &StoreContext<'_, State>) -> Result<(), Defect> {
        validate::check_width(self.keys.len().max(self.values.len()))?;
        batch.len = self.length as usize;
        copy_columns(&self.keys, &mut batch.keys, store);
        copy_columns(&self.values, &mut batch.values, store);
        validate::check_basic(batch)
    }
}

fn copy_columns<T: 'static>(
    offered: &Offered,
    columns: &mut Vec<Column>,
    store: &StoreContext<'_, T>,
) {
    columns.resize_with(offered.len(), || Column::new(&Kind::Text));
    for (offered, column) in offered.iter().zip(columns) {
        let kind = match offered {
            WireColumn::Text(_) => Kind::Text,
            WireColumn::Bytes(_) => Kind::Bytes,
            WireColumn::Integers(_) => Kind::Integer,
            WireColumn::Floats(_) => Kind::Float,
        };
        if !column.has_kind(&kind) {
            *column = Column::new(&kind);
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
