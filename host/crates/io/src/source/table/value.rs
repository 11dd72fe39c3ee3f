//! One value from a table's log: a partition's, a default or a bound.

use mrhost_batch::{Column, DataType, DecimalType, Field, json, parse};
use serde::{Deserialize, Serialize};

use super::TableType;
use crate::filter::Bounds;
use crate::input::row::{BadValue, Decoded, Spellings};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    /// A float is held as its bits, since JSON has no NaN.
    Float(u64),
    Decimal(i128, u8),
    Date(i32),
    Timestamp(i64),
    TimestampTz(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Value {
    /// Returns `None` for a nested field.
    pub(crate) fn of(field: Field<'_>) -> Option<Self> {
        Some(match field {
            Field::Null => Self::Null,
            Field::Bool(truth) => Self::Bool(truth),
            Field::Integer(number) => Self::Integer(number),
            Field::Float(number) => Self::Float(number.to_bits()),
            Field::Decimal(units, scale) => Self::Decimal(units, scale),
            Field::Date(days) => Self::Date(days),
            Field::Timestamp(micros) => Self::Timestamp(micros),
            Field::TimestampTz(micros) => Self::TimestampTz(micros),
            Field::Text(text) => Self::Text(str::from_utf8(text).ok()?.into()),
            Field::Bytes(bytes) => Self::Bytes(bytes.into()),
            _ => return None,
        })
    }

    /// Reads a value as both formats spell it. A time with no zone is in UTC.
    pub(crate) fn parse(text: &str, kind: &TableType) -> Option<Self> {
        let bytes = text.as_bytes();
        Some(match *kind {
            TableType::Bool => Self::Bool(parse::boolean(bytes)?),
            TableType::Integer => Self::Integer(parse::integer(bytes)?),
            TableType::Float | TableType::Double => {
                Self::Float(text.parse::<f64>().ok()?.to_bits())
            }
            TableType::Decimal { precision, scale } => Self::Decimal(
                parse::decimal(bytes, DecimalType { precision, scale })?,
                scale,
            ),
            TableType::Date => Self::Date(parse::date(bytes)?),
            TableType::Timestamp { is_utc: true, .. } => {
                Self::TimestampTz(parse::timestamptz(bytes)?)
            }
            TableType::Timestamp { is_utc: false, .. } => {
                Self::Timestamp(parse::timestamptz(bytes)?)
            }
            TableType::Text | TableType::Printed => Self::Text(text.into()),
            TableType::Bytes => Self::Bytes(bytes.into()),
            _ => return None,
        })
    }

    pub(crate) fn field(&self) -> Field<'_> {
        match *self {
            Self::Null => Field::Null,
            Self::Bool(truth) => Field::Bool(truth),
            Self::Integer(number) => Field::Integer(number),
            Self::Float(bits) => Field::Float(f64::from_bits(bits)),
            Self::Decimal(units, scale) => Field::Decimal(units, scale),
            Self::Date(days) => Field::Date(days),
            Self::Timestamp(micros) => Field::Timestamp(micros),
            Self::TimestampTz(micros) => Field::TimestampTz(micros),
            Self::Text(ref text) => Field::Text(text.as_bytes()),
            Self::Bytes(ref bytes) => Field::Bytes(bytes),
        }
    }

    /// Returns a column of the type `kind` that holds this one value.
    pub(super) fn column(&self, kind: &DataType, spellings: &Spellings) -> Decoded<Column> {
        let mut column = Column::new(kind);
        if *self == Self::Null {
            return match column.push_null() {
                true => Ok(column),
                false => Err(BadValue::no_value("null", &column)),
            };
        }
        match (self.field(), column.present()) {
            (Field::Float(number), Column::Floats(to)) => to.push(number),
            (
                Field::Timestamp(micros) | Field::TimestampTz(micros),
                Column::Timestamps(to) | Column::TimestampsTz(to),
            ) => to.push(micros),
            (Field::Text(bytes) | Field::Bytes(bytes), Column::Bytes(to)) => to.push(bytes),
            (Field::Text(text), to) => spellings.push(text, to)?,
            // Any other value goes by its printed form, as one from a file does.
            (field, to) => {
                let mut printed = Vec::new();
                json::field(field, &mut printed);
                let unquoted = match &printed[..] {
                    [b'"', text @ .., b'"'] => text,
                    text => text,
                };
                Spellings::default().push(unquoted, to)?;
            }
        }
        Ok(column)
    }
}

/// Returns bounds that hold however a writer has rounded these, even to 32 bits.
pub(crate) fn float_bounds(least: Option<f64>, greatest: Option<f64>) -> Bounds {
    let moved = |bound: Option<f64>, sign: f64| {
        let slack = |number: f64| number.abs() * 1e-6 + f64::from(f32::MIN_POSITIVE);
        bound.map(|number| Field::Float(number + sign * slack(number)))
    };
    Bounds::between(moved(least, -1.0), moved(greatest, 1.0))
}
