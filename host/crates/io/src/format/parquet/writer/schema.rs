//! The Parquet type of each of ours, with lists and maps in the standard three levels.

use std::sync::Arc;

use mrhost_batch::{DataType, StructField};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::Type;

use crate::output::inference::with_names;

/// An `INT32` and an `INT64` store decimals of up to so many digits. Longer ones take 16 bytes.
const INT32_DIGITS: u8 = 9;
const INT64_DIGITS: u8 = 18;

pub(super) fn of(columns: &[StructField]) -> Result<Type> {
    Type::group_type_builder("schema")
        .with_fields(fields(columns)?)
        .build()
}

fn fields(members: &[StructField]) -> Result<Vec<Arc<Type>>> {
    members
        .iter()
        .map(|member| field(&member.name, &member.kind))
        .collect()
}

fn field(name: &str, kind: &DataType) -> Result<Arc<Type>> {
    let repetition = if kind.is_optional() {
        Repetition::OPTIONAL
    } else {
        Repetition::REQUIRED
    };
    let group = |name, repetition, logical, fields| {
        let group = Type::group_type_builder(name).with_repetition(repetition);
        group
            .with_logical_type(logical)
            .with_fields(fields)
            .build()
            .map(Arc::new)
    };
    let repeated = |logical, inner, fields| {
        let inner = group(inner, Repetition::REPEATED, None, fields)?;
        group(name, repetition, Some(logical), vec![inner])
    };
    let primitive =
        |physical, logical| Type::primitive_type_builder(name, physical).with_logical_type(logical);
    let timestamp = |is_utc| Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS));
    let leaf = match kind.required() {
        DataType::Text => primitive(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        DataType::Bytes => primitive(Physical::BYTE_ARRAY, None),
        DataType::Integer => primitive(Physical::INT64, None),
        DataType::Float => primitive(Physical::DOUBLE, None),
        DataType::Bool => primitive(Physical::BOOLEAN, None),
        DataType::Date => primitive(Physical::INT32, Some(LogicalType::Date)),
        DataType::Timestamp => primitive(Physical::INT64, timestamp(false)),
        DataType::TimestampTz => primitive(Physical::INT64, timestamp(true)),
        DataType::Decimal(decimal) => {
            let (precision, scale) = (decimal.precision.into(), decimal.scale.into());
            let logical = Some(LogicalType::decimal(scale, precision));
            let builder = match decimal.precision {
                digits if digits <= INT32_DIGITS => primitive(Physical::INT32, logical),
                digits if digits <= INT64_DIGITS => primitive(Physical::INT64, logical),
                _ => primitive(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(16),
            };
            builder.with_precision(precision).with_scale(scale)
        }
        DataType::List(item) => {
            return repeated(LogicalType::List, "list", vec![field("element", item)?]);
        }
        DataType::Map(key, value) => {
            // Only empty maps have keys of no type, and Parquet's type for that is always null.
            let key = if **key == DataType::Unknown {
                &DataType::Text
            } else {
                &**key
            };
            let entry = vec![field("key", key)?, field("value", value)?];
            return repeated(LogicalType::Map, "key_value", entry);
        }
        DataType::Struct(members) | DataType::Tuple(members) if members.is_empty() => {
            let fault = format!("{name} has no fields; --output-schema can give it some");
            return Err(ParquetError::General(fault));
        }
        DataType::Struct(members) => return group(name, repetition, None, fields(members)?),
        DataType::Tuple(members) => {
            return group(
                name,
                repetition,
                None,
                fields(&with_names(members.clone()))?,
            );
        }
        DataType::Unknown | DataType::Optional(_) => {
            primitive(Physical::INT32, Some(LogicalType::Unknown))
        }
    };
    leaf.with_repetition(repetition).build().map(Arc::new)
}
