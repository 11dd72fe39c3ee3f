//! The types of wit/job.wit as they cross the boundary. They are written out, because `bindgen!`
//! would allocate a vector for every list of every call.

use mrhost_batch::flat::{self, Flat, Tag};
use mrhost_batch::validate::{self, Defect};
use mrhost_batch::{Batch, Column};
use wasmtime::StoreContext;
use wasmtime::component::{ComponentType, Lift, Lower, WasmList};

use super::state::State;

#[cfg(target_endian = "big")]
compile_error!(
    "columns are copied from guest memory as they are, which needs a little-endian host"
);

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Task<'a> {
    pub index: u32,
    pub count: u32,
    pub config: &'a [(String, String)],
    pub tracing: bool,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Failure {
    pub index: u32,
    pub message: String,
}

/// The variants are in the order of [`Tag::ALL`].
#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
pub(crate) enum WireKind {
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
pub(crate) struct WireColumn<Name, Bytes> {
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

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub(crate) struct Pairs<Fields> {
    pub length: u32,
    pub keys: Fields,
    pub values: Fields,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Groups<'a> {
    keys: Lent<'a>,
    ends: &'a [u32],
    items: Pairs<Lent<'a>>,
}

/// Columns on their way to a guest.
pub(crate) type Lent<'a> = Vec<WireColumn<&'a str, &'a [u8]>>;
/// Owned columns, as a function returns them, since a guest frees its result when the call ends.
pub(crate) type Given = Vec<WireColumn<String, Vec<u8>>>;
/// Columns that are still in the guest's memory.
pub(crate) type Offered = Vec<WireColumn<String, WasmList<u8>>>;

impl<'a, Name: From<&'a str>, Bytes: From<&'a [u8]>> Pairs<Vec<WireColumn<Name, Bytes>>> {
    pub(crate) fn of(batch: &'a Batch) -> Self {
        Self {
            length: batch.len as u32,
            keys: lower(&batch.keys, &batch.names.keys),
            values: lower(&batch.values, &batch.names.values),
        }
    }
}

impl<'a> Groups<'a> {
    pub(crate) fn of(groups: &'a mrhost_batch::Groups) -> Self {
        Self {
            keys: lower(&groups.keys, &groups.key_names),
            ends: &groups.ends,
            items: Pairs::of(&groups.items),
        }
    }
}

pub(crate) fn lower<'a, Name, Bytes>(
    columns: &'a [Column],
    names: &'a [String],
) -> Vec<WireColumn<Name, Bytes>>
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
    flat::flatten(columns, names)
        .into_iter()
        .map(lower)
        .collect()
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

/// A batch that a guest has written.
pub(crate) trait Written {
    /// Copies the records to `batch`, and checks that they uphold its invariants.
    fn copy_to(&self, batch: &mut Batch, store: &StoreContext<'_, State>) -> Result<(), Defect>;
}

impl Written for Pairs<Offered> {
    fn copy_to(&self, batch: &mut Batch, store: &StoreContext<'_, State>) -> Result<(), Defect> {
        let [keys, values] =
            [&self.keys, &self.values].map(|columns| view(columns, |list| list.as_le_slice(store)));
        validate::rebuild(self.length as usize, &keys, &values, batch)
    }
}

impl Written for Pairs<Given> {
    fn copy_to(&self, batch: &mut Batch, _: &StoreContext<'_, State>) -> Result<(), Defect> {
        let [keys, values] = [&self.keys, &self.values].map(|columns| view(columns, Vec::as_slice));
        validate::rebuild(self.length as usize, &keys, &values, batch)
    }
}
