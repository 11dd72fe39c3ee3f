//! One item of a column.

use super::{List, Map, Struct};

/// A nested item is its column and its row there, and equals only that same item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field<'a> {
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Integer(i64),
    Float(f64),
    Null,
    Bool(bool),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since 1970-01-01 00:00, in no zone.
    Timestamp(i64),
    /// The same in UTC.
    TimestampTz(i64),
    /// The digits as a whole number, and how many of them follow the point.
    Decimal(i128, u8),
    List(&'a List, usize),
    Map(&'a Map, usize),
    Struct(&'a Struct, usize),
    Tuple(&'a Struct, usize),
}
