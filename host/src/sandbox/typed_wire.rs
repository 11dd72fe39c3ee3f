//! The `columns` interface of wit/job.wit as it crosses the boundary.

use wasmtime::StoreContext;
use wasmtime::component::{ComponentType, Lift, Lower, WasmList};

use super::state::State;
use super::validate::{self, Defect};
use super::wire::{Pairs, Written};
use crate::format::batch::flat::{self, Flat, Tag};
use crate::format::batch::{Batch, Column};
use crate::support::error::Result;

/// In the order of [`Tag::ALL`].
#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
pub(super) enum WireKind {
    #[component(name = "unknown")]
    Unknown,
    #[component(name = "text")]
    Text,
    #[component(name = "bytes")]
    Bytes,
    #[component(name = "integer")]
    Integer,
    #[component(name = "float")]
    Float,
    #[component(name = "boolean")]
    Bool,
    #[component(name = "date")]
    Date,
    #[component(name = "timestamp")]
    Timestamp,
    #[component(name = "timestamptz")]
    TimestampTz,
    #[component(name = "decimal")]
    Decimal,
    #[component(name = "list")]
    List,
    #[component(name = "map")]
    Map,
    #[component(name = "struct")]
    Struct,
    #[component(name = "tuple")]
    Tuple,
}

impl From<Tag> for WireKind {
    fn from(tag: Tag) -> Self {
        match tag {
            Tag::Unknown => Self::Unknown,
            Tag::Text => Self::Text,
            Tag::Bytes => Self::Bytes,
            Tag::Integer => Self::Integer,
            Tag::Float => Self::Float,
            Tag::Bool => Self::Bool,
            Tag::Date => Self::Date,
            Tag::Timestamp => Self::Timestamp,
            Tag::TimestampTz => Self::TimestampTz,
            Tag::Decimal => Self::Decimal,
            Tag::List => Self::List,
            Tag::Map => Self::Map,
            Tag::Struct => Self::Struct,
            Tag::Tuple => Self::Tuple,
        }
    }
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct WireColumn<Name, Bytes> {
    kind: WireKind,
    name: Name,
    precision: u8,
    scale: u8,
    nullable: bool,
    children: u32,
    length: u32,
    presence: Bytes,
    ends: Bytes,
    data: Bytes,
}

/// Columns on their way to a guest.
pub(super) type Lent<'a> = Vec<WireColumn<&'a str, &'a [u8]>>;
/// Columns by value, as a function returns them: a guest frees its result when the call ends.
pub(super) type Given = Vec<WireColumn<String, Vec<u8>>>;
/// Columns that are still in the guest's memory.
pub(super) type Offered = Vec<WireColumn<String, WasmList<u8>>>;

/// Never fails, but fits where [`wire::lend`](super::wire::lend) does.
pub(super) fn lower<'a, Name, Bytes>(columns: &'a [Column]) -> Result<Vec<WireColumn<Name, Bytes>>>
where
    Name: From<&'a str>,
    Bytes: From<&'a [u8]>,
{
    let lower = |flat: Flat<'a>| WireColumn {
        kind: flat.tag.into(),
        name: flat.name.into(),
        precision: flat.precision,
        scale: flat.scale,
        nullable: flat.nullable,
        children: flat.children,
        length: flat.length,
        presence: flat.presence.into(),
        ends: flat.ends.into(),
        data: flat.data.into(),
    };
    Ok(flat::flatten(columns).into_iter().map(lower).collect())
}

fn view<'a, Bytes>(
    columns: &'a [WireColumn<String, Bytes>],
    slice: impl Fn(&'a Bytes) -> &'a [u8],
) -> Vec<Flat<'a>> {
    let view = |column: &'a WireColumn<String, Bytes>| Flat {
        tag: Tag::ALL[column.kind as usize],
        name: &column.name,
        precision: column.precision,
        scale: column.scale,
        nullable: column.nullable,
        children: column.children,
        length: column.length,
        presence: slice(&column.presence),
        ends: slice(&column.ends),
        data: slice(&column.data),
    };
    columns.iter().map(view).collect()
}

impl Written for Pairs<Offered> {
    fn copy_to(&self, batch: &mut Batch, store: &StoreContext<'_, State>) -> Result<(), Defect> {
        let [keys, values] =
            [&self.keys, &self.values].map(|it| view(it, |list| list.as_le_slice(store)));
        validate::rebuild(self.length as usize, &keys, &values, batch)
    }
}

impl Written for Pairs<Given> {
    fn copy_to(&self, batch: &mut Batch, _: &StoreContext<'_, State>) -> Result<(), Defect> {
        let [keys, values] = [&self.keys, &self.values].map(|it| view(it, Vec::as_slice));
        validate::rebuild(self.length as usize, &keys, &values, batch)
    }
}
