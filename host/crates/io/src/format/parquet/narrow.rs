//! Writes a column in the narrower type that a table has for it, such as a 32-bit integer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{self, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, ListArray, MapArray, RecordBatch, StructArray,
};
use arrow_schema::{DataType as ArrowType, Field, FieldRef, Schema};
use mrhost_batch::{Column, StructField, arrow, calendar};
use mrhost_core::error::{Error, Result};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::Type;
use serde::{Deserialize, Serialize};

use super::scalar;
use crate::input::row::Meaning;

/// A type that mrhost reads as a wider one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Narrow {
    Int8,
    Int16,
    Int32,
    UInt8,
    UInt16,
    UInt32,
    Float32,
    Millis,
    Nanos,
}

/// This maps a column's name to the type of each scalar in it, depth first. `None` is our own type.
pub(crate) type NarrowTypes = BTreeMap<String, Vec<Option<Narrow>>>;

type Leaves<'a> = std::slice::Iter<'a, Option<Narrow>>;

impl Narrow {
    /// Returns the type of a file's scalar column, or the name of one that cannot be written.
    pub(super) fn of(column: &Type) -> Result<Option<Self>, &'static str> {
        let converted = column.get_basic_info().converted_type();
        Ok(Some(
            match (scalar::meaning(column), column.get_physical_type()) {
                (Meaning::Timestamp { unit_nanos: 1, .. }, _) => Self::Nanos,
                (
                    Meaning::Timestamp {
                        unit_nanos: 1_000_000,
                        ..
                    },
                    _,
                ) => Self::Millis,
                (Meaning::Unsigned32, _) => Self::UInt32,
                (Meaning::Plain, Physical::FLOAT) => Self::Float32,
                (Meaning::Plain, Physical::INT32) => match converted {
                    ConvertedType::INT_8 => Self::Int8,
                    ConvertedType::INT_16 => Self::Int16,
                    ConvertedType::UINT_8 => Self::UInt8,
                    ConvertedType::UINT_16 => Self::UInt16,
                    _ => Self::Int32,
                },
                (Meaning::Plain, Physical::FIXED_LEN_BYTE_ARRAY) => {
                    return Err("bytes of a fixed length");
                }
                (Meaning::Unsigned64, _) => return Err("an unsigned 64-bit integer"),
                (Meaning::Uuid, _) => return Err("a UUID"),
                (Meaning::Float16, _) => return Err("a 16-bit float"),
                (Meaning::Time { .. }, _) => return Err("a time of day"),
                (Meaning::Interval | Meaning::Duration { .. }, _) => return Err("a duration"),
                _ => return Ok(None),
            },
        ))
    }

    /// Returns the converted array, or a value that does not fit.
    fn convert(self, array: &ArrayRef) -> Result<ArrayRef, String> {
        fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(
            array: &ArrayRef,
        ) -> Result<ArrayRef, String> {
            let narrow = |number: i64| number.try_into().map_err(|_| number.to_string());
            Ok(Arc::new(
                array
                    .as_primitive::<Int64Type>()
                    .try_unary::<_, T, _>(narrow)?,
            ))
        }
        fn times<T: types::ArrowTimestampType>(
            array: &ArrayRef,
            convert: fn(i64) -> Option<i64>,
        ) -> Result<ArrayRef, String> {
            let micros = array.as_primitive::<TimestampMicrosecondType>();
            let times =
                micros.try_unary::<_, T, _>(|time| convert(time).ok_or_else(|| show_time(time)))?;
            Ok(Arc::new(times.with_timezone_opt(micros.timezone())))
        }
        match (self, array.data_type()) {
            (Self::Int8, ArrowType::Int64) => integers::<types::Int8Type>(array),
            (Self::Int16, ArrowType::Int64) => integers::<types::Int16Type>(array),
            (Self::Int32, ArrowType::Int64) => integers::<types::Int32Type>(array),
            (Self::UInt8, ArrowType::Int64) => integers::<types::UInt8Type>(array),
            (Self::UInt16, ArrowType::Int64) => integers::<types::UInt16Type>(array),
            (Self::UInt32, ArrowType::Int64) => integers::<types::UInt32Type>(array),
            (Self::Float32, ArrowType::Float64) => {
                let narrow = |number| single(number).ok_or_else(|| number.to_string());
                let floats = array.as_primitive::<Float64Type>();
                Ok(Arc::new(
                    floats.try_unary::<_, types::Float32Type, _>(narrow)?,
                ))
            }
            (Self::Millis, ArrowType::Timestamp(..)) => {
                times::<types::TimestampMillisecondType>(array, |time| {
                    (time % 1000 == 0).then_some(time / 1000)
                })
            }
            (Self::Nanos, ArrowType::Timestamp(..)) => {
                times::<types::TimestampNanosecondType>(array, |time| time.checked_mul(1000))
            }
            // A column of nulls is stored as 32-bit integers too.
            _ => Ok(Arc::clone(array)),
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Int8 => "an 8-bit integer",
            Self::Int16 => "a 16-bit integer",
            Self::Int32 => "a 32-bit integer",
            Self::UInt8 => "an unsigned 8-bit integer",
            Self::UInt16 => "an unsigned 16-bit integer",
            Self::UInt32 => "an unsigned 32-bit integer",
            Self::Float32 => "a 32-bit float",
            Self::Millis => "a timestamp in milliseconds",
            Self::Nanos => "a timestamp in nanoseconds",
        }
    }
}

/// Returns the 32-bit float that equals `number`, or that prints as it does, as 19.99 does.
fn single(number: f64) -> Option<f32> {
    let single = number as f32;
    let is_same =
        number.is_nan() || f64::from(single) == number || single.to_string().parse() == Ok(number);
    is_same.then_some(single)
}

fn show_time(micros: i64) -> String {
    let mut text = Vec::new();
    calendar::print_timestamp(micros, b'T', &mut text);
    String::from_utf8_lossy(&text).into()
}

/// Converts the columns that `types` names. A value that would change is an error.
pub(super) fn record_batch(table: RecordBatch, types: &NarrowTypes) -> Result<RecordBatch> {
    if types.is_empty() {
        return Ok(table);
    }
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in table.schema_ref().fields().iter().zip(table.columns()) {
        let leaves = types.get(field.name()).map_or(&[][..], Vec::as_slice);
        let column = array(column, &mut leaves.iter(), field.name())?;
        fields.push(retyped(field, &column));
        columns.push(column);
    }
    RecordBatch::try_new(Schema::new(fields).into(), columns)
        .map_err(|error| Error::data(error.to_string()))
}

/// Fails if the table's `column` cannot hold `value`.
pub(crate) fn check(
    column: &StructField,
    value: mrhost_batch::Field<'_>,
    types: &NarrowTypes,
) -> Result<()> {
    let mut values = Column::new(column.kind.required());
    values.push(value);
    let table = arrow::record_batch(&arrow::schema(std::slice::from_ref(column)), [&values], 1);
    record_batch(
        table.map_err(|error| Error::data(error.to_string()))?,
        types,
    )
    .map(drop)
}

fn retyped(field: &Field, array: &ArrayRef) -> FieldRef {
    (field.clone().with_data_type(array.data_type().clone())).into()
}

fn array(wide: &ArrayRef, leaves: &mut Leaves<'_>, column: &str) -> Result<ArrayRef> {
    let nulls = wide.nulls().cloned();
    Ok(match wide.data_type() {
        ArrowType::List(item) => {
            let list = wide.as_list::<i32>();
            let items = array(list.values(), leaves, column)?;
            Arc::new(ListArray::new(
                retyped(item, &items),
                list.offsets().clone(),
                items,
                nulls,
            ))
        }
        ArrowType::Map(entry, _) => {
            let map = wide.as_map();
            let entries = array(&(Arc::new(map.entries().clone()) as _), leaves, column)?;
            let (entry, offsets) = (retyped(entry, &entries), map.offsets().clone());
            Arc::new(MapArray::new(
                entry,
                offsets,
                entries.as_struct().clone(),
                nulls,
                false,
            ))
        }
        ArrowType::Struct(fields) => {
            let children = wide
                .as_struct()
                .columns()
                .iter()
                .map(|child| array(child, leaves, column));
            let children = children.collect::<Result<Vec<_>>>()?;
            let fields = fields
                .iter()
                .zip(&children)
                .map(|(field, child)| retyped(field, child));
            Arc::new(StructArray::new(fields.collect(), children, nulls))
        }
        _ => match leaves.next().copied().flatten() {
            Some(narrow) => {
                (narrow.convert(wide)).map_err(|value| misfit(column, narrow, value))?
            }
            None => Arc::clone(wide),
        },
    })
}

fn misfit(column: &str, narrow: Narrow, value: impl Display) -> Error {
    let kind = narrow.describe();
    Error::data(format!(
        "the table's column {column} has {kind}, which cannot hold {value}"
    ))
    .with_help("round the value in the job, or write a new table")
}
