//! One item of a column.

use super::{List, Map, Struct};

/// One item of a column. A nested item holds its column and its row there, and equals only itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Integer(i64),
    Float(f64),
    Null,
    Bool(bool),
    /// A date counts days since 1970-01-01.
    Date(i32),
    /// A timestamp counts microseconds since 1970-01-01 00:00, in no zone.
    Timestamp(i64),
    /// This counts microseconds since 1970-01-01 00:00 UTC.
    TimestampTz(i64),
    /// A decimal holds its digits as a whole number, and how many of them follow the point.
    Decimal(i128, u8),
    List(&'a List, usize),
    Map(&'a Map, usize),
    Struct(&'a Struct, usize),
    Tuple(&'a Struct, usize),
}
