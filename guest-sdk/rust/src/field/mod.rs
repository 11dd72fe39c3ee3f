//! How Rust types are read from columns and written to them. Only `#[derive(Row)]` adds to the set
//! of types: these traits are not a stable API.
#![allow(missing_docs, reason = "no job names these")]

mod conform;
mod nested;
mod scalar;

pub(crate) use self::conform::conform;
pub use crate::batch::Column;
use crate::batch::Kind;
pub use crate::slots::Slots;
use crate::{Error, Result};

/// Binary data. It sorts by byte, as text does, but prints as hexadecimal pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes<'a>(pub &'a [u8]);

/// An input key, value or field that the job does not look at. It matches every type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ignored;

/// The columns that a Rust type stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub(crate) kind: Kind,
    pub(crate) nullable: bool,
    /// Of a struct's children. Otherwise empty.
    pub(crate) names: &'static [&'static str],
    pub(crate) children: &'static [Type],
}

impl Type {
    /// [`Ignored`].
    pub(crate) const ANY: Self = Self::of(Kind::Unknown, &[]);
    /// `()`.
    pub(crate) const NOTHING: Self = Self::ANY.or_null();

    pub(crate) const fn of(kind: Kind, children: &'static [Self]) -> Self {
        Self {
            kind,
            nullable: false,
            names: &[],
            children,
        }
    }

    pub const fn of_struct(names: &'static [&'static str], fields: &'static [Self]) -> Self {
        Self {
            names,
            ..Self::of(Kind::Struct, fields)
        }
    }

    const fn or_null(self) -> Self {
        Self {
            nullable: true,
            ..self
        }
    }

    /// `==`, but quick enough for each record: equal types nearly always share their slices.
    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        let shared =
            std::ptr::eq(self.names, other.names) && std::ptr::eq(self.children, other.children);
        (shared && self.kind == other.kind && self.nullable == other.nullable) || self == other
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key, a value or a field of one",
    note = "use Text, &str, String, Bytes, i64, f64, bool, Date, Timestamp, TimestampTz, Decimal, \
            or an Option, Vec, map, tuple or #[derive(Row)] struct of those"
)]
pub trait Field {
    const TYPE: Type;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a key, a value or a field of one",
    note = "use Text, &str, String, Bytes, i64, f64, bool, Date, Timestamp, TimestampTz, Decimal, \
            (), or an Option, Vec, map, tuple or #[derive(Row)] struct of those"
)]
pub trait Writable: Field {
    /// Gives true if the batch should be sent.
    fn put(&self, slots: &mut Slots, row: usize) -> bool;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as a key, a value or a field of one",
    note = "use Text, &str, String, Bytes, i64, f64, bool, Date, Timestamp, TimestampTz, Decimal, \
            (), Ignored, or an Option, Vec, map, tuple or #[derive(Row)] struct of those"
)]
pub trait Readable<'a>: Field + Sized {
    /// `column` has been conformed to `TYPE`, and the item is not null unless the type takes null.
    fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self>;

    #[inline(always)]
    fn get(column: &'a Column<'a>, row: usize) -> Result<Self> {
        let takes_null = const { Self::TYPE.nullable || matches!(Self::TYPE.kind, Kind::Unknown) };
        if !takes_null && column.is_null(row) {
            return Err(unexpected_null(column));
        }
        Self::get_present(column, row)
    }
}

#[cold]
fn unexpected_null(column: &Column<'_>) -> Error {
    let field = match &*column.name {
        "" => "a field".into(),
        name => format!("the field {name}"),
    };
    format!("{field} is null, but the job does not read it as an Option").into()
}

/// `(key, value)`, as a job reads it.
pub trait InputPair<'a> {
    type Key: Readable<'a>;
    type Value: Readable<'a>;
    fn new(key: Self::Key, value: Self::Value) -> Self;
}

/// `(key, value)`, as a job writes it.
pub trait OutputPair {
    type Key: Writable;
    type Value: Writable;
    fn split(self) -> (Self::Key, Self::Value);
}

impl<'a, K: Readable<'a>, V: Readable<'a>> InputPair<'a> for (K, V) {
    type Key = K;
    type Value = V;
    #[inline(always)]
    fn new(key: K, value: V) -> Self {
        (key, value)
    }
}

impl<K: Writable, V: Writable> OutputPair for (K, V) {
    type Key = K;
    type Value = V;
    #[inline(always)]
    fn split(self) -> (K, V) {
        self
    }
}
