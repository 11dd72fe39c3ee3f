//! Columns as Arrow's arrays. Each buffer is copied whole, and no value by itself.
//!
//! Arrow has no absent field, so that becomes null. The way back is in `mrhost-io`, since it
//! follows the rules by which that crate reads Parquet.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, MapArray, NullArray,
    PrimitiveArray, RecordBatch, RecordBatchOptions, StringArray, StructArray,
    TimestampMicrosecondArray, new_empty_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType as ArrowType, Field, Fields, Schema, SchemaRef, TimeUnit};

use super::{Column, DataType, Presence, StructField};

/// Returns the schema of a table with these columns.
pub fn schema(members: &[StructField]) -> SchemaRef {
    Arc::new(Schema::new(fields(members)))
}

/// Makes a table of `len` rows. `columns` must have the types that [`schema`] was given, although
/// one that is optional there need not be. Text that is not UTF-8 is an error.
pub fn record_batch<'a>(
    schema: &SchemaRef,
    columns: impl IntoIterator<Item = &'a Column>,
    len: usize,
) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(len));
    let arrays = arrays(columns, schema.fields())?;
    RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
}

/// A tuple's fields are named `_1`, `_2` and so on, as Spark names them.
fn fields(members: &[StructField]) -> Fields {
    let named = |(member, number): (&StructField, usize)| match &*member.name {
        "" => field(&format!("_{number}"), &member.kind),
        name => field(name, &member.kind),
    };
    members.iter().zip(1..).map(named).collect()
}

/// The parts of lists and maps have the names that Parquet requires, and Arrow allows any.
fn field(name: &str, kind: &DataType) -> Field {
    let data_type = match kind.required() {
        DataType::Text => ArrowType::Utf8,
        DataType::Bytes => ArrowType::Binary,
        DataType::Integer => ArrowType::Int64,
        DataType::Float => ArrowType::Float64,
        DataType::Bool => ArrowType::Boolean,
        DataType::Date => ArrowType::Date32,
        DataType::Timestamp => ArrowType::Timestamp(TimeUnit::Microsecond, None),
        DataType::TimestampTz => ArrowType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::Decimal(decimal) => ArrowType::Decimal128(decimal.precision, decimal.scale as i8),
        DataType::List(item) => ArrowType::List(field("element", item).into()),
        DataType::Map(key, value) => {
            // Only empty maps have keys of no type, and Arrow's type for that is always null.
            let key = match **key {
                DataType::Unknown => &DataType::Text,
                _ => key,
            };
            let entry = vec![field("key", key), field("value", value)];
            ArrowType::Map(Field::new_struct("key_value", entry, false).into(), false)
        }
        DataType::Struct(members) | DataType::Tuple(members) => ArrowType::Struct(fields(members)),
        DataType::Unknown | DataType::Optional(_) => ArrowType::Null,
    };
    let is_nullable = kind.is_optional() || data_type == ArrowType::Null;
    Field::new(name, data_type, is_nullable)
}

fn arrays<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    fields: &Fields,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let pairs = columns.into_iter().zip(fields);
    (pairs.map(|(column, field)| array(column, field.data_type()))).collect()
}

fn array(column: &Column, data_type: &ArrowType) -> Result<ArrayRef, ArrowError> {
    let nulls = nulls(column);
    Ok(match (column.required(), data_type) {
        (Column::Unknown(0), _) => new_empty_array(data_type),
        (Column::Unknown(len), _) => Arc::new(NullArray::new(*len)),
        (Column::Text(strings), _) => {
            let (offsets, data) = (offsets(&strings.ends)?, Buffer::from(&strings.data[..]));
            Arc::new(StringArray::try_new(offsets, data, nulls)?)
        }
        (Column::Bytes(strings), _) => {
            let (offsets, data) = (offsets(&strings.ends)?, Buffer::from(&strings.data[..]));
            Arc::new(BinaryArray::try_new(offsets, data, nulls)?)
        }
        (Column::Integers(numbers), _) => Arc::new(primitive::<Int64Type>(numbers, nulls)),
        (Column::Floats(numbers), _) => Arc::new(primitive::<Float64Type>(numbers, nulls)),
        (Column::Bools(truths), _) => {
            let bits = BooleanBuffer::collect_bool(truths.len(), |row| truths[row]);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        (Column::Dates(days), _) => Arc::new(primitive::<Date32Type>(days, nulls)),
        (
            Column::Timestamps(micros) | Column::TimestampsTz(micros),
            ArrowType::Timestamp(_, zone),
        ) => {
            let times: TimestampMicrosecondArray = primitive(micros, nulls);
            Arc::new(times.with_timezone_opt(zone.clone()))
        }
        (Column::Decimals(decimal, units), _) => {
            let numbers = primitive::<Decimal128Type>(units, nulls);
            Arc::new(numbers.with_precision_and_scale(decimal.precision, decimal.scale as i8)?)
        }
        (Column::List(list), ArrowType::List(item)) => {
            let (offsets, items) = (offsets(&list.ends)?, array(&list.items, item.data_type())?);
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?)
        }
        (Column::Map(map), ArrowType::Map(entry, _)) => {
            let (offsets, parts) = (offsets(&map.ends)?, [&map.keys, &map.values]);
            let entries = structs(parts, entry.data_type(), None, map.keys.len())?;
            Arc::new(MapArray::try_new(
                entry.clone(),
                offsets,
                entries,
                nulls,
                false,
            )?)
        }
        (Column::Struct(row) | Column::Tuple(row), _) => {
            Arc::new(structs(&row.fields, data_type, nulls, row.len)?)
        }
        _ => return Err(other_type(data_type)),
    })
}

fn structs<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    data_type: &ArrowType,
    nulls: Option<NullBuffer>,
    len: usize,
) -> Result<StructArray, ArrowError> {
    let ArrowType::Struct(fields) = data_type else {
        return Err(other_type(data_type));
    };
    StructArray::try_new_with_length(fields.clone(), arrays(columns, fields)?, nulls, len)
}

fn other_type(data_type: &ArrowType) -> ArrowError {
    ArrowError::SchemaError(format!("a column does not have the type {data_type}"))
}

fn primitive<T: ArrowPrimitiveType>(
    items: &[T::Native],
    nulls: Option<NullBuffer>,
) -> PrimitiveArray<T> {
    PrimitiveArray::new(items.to_vec().into(), nulls)
}

fn nulls(column: &Column) -> Option<NullBuffer> {
    let Column::Optional(optional) = column else {
        return None;
    };
    let presence = &optional.presence[..];
    let valid = BooleanBuffer::collect_bool(presence.len(), |row| presence[row] == Presence::Value);
    Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
}

fn offsets(ends: &[u32]) -> Result<OffsetBuffer<i32>, ArrowError> {
    let last = ends.last().copied().unwrap_or(0);
    i32::try_from(last).map_err(|_| ArrowError::OffsetOverflowError(last as usize))?;
    let offsets = Vec::from_iter([0].into_iter().chain(ends.iter().map(|end| *end as i32)));
    Ok(OffsetBuffer::new(offsets.into()))
}
