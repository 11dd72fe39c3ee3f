//! Which of our types holds each of Arrow's. It is the one that the same data gets from Parquet.

use arrow_schema::{DataType as ArrowType, Field, FieldRef, Fields, TimeUnit};
use mrhost_batch::{CastError, DataType, StructField};

use crate::input::row::Meaning;

/// Returns the columns that `--input-schema auto` finds.
pub(super) fn members(fields: &Fields) -> Result<Vec<StructField>, CastError> {
    let member = |field: &FieldRef| {
        let name = field.name().clone();
        let kind = kind(field).map_err(|misfit| misfit.in_field(&name))?;
        Ok(StructField { name, kind })
    };
    fields.iter().map(member).collect()
}

fn kind(field: &Field) -> Result<DataType, CastError> {
    use ArrowType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    let inner = |field| kind(field).map_err(|misfit| misfit.inside("[]"));
    let kind = match decoded(field.data_type()) {
        ArrowType::Null => DataType::Unknown.optional(),
        ArrowType::Struct(fields) => DataType::Struct(members(fields)?),
        ArrowType::Map(entry, _) => match key_and_value(entry) {
            Some([key, value]) => {
                DataType::Map(inner(key)?.required().clone().into(), inner(value)?.into())
            }
            None => DataType::List(inner(entry)?.into()),
        },
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            DataType::List(inner(item)?.into())
        }
        FixedSizeList(item, _) => DataType::List(inner(item)?.into()),
        scalar => meaning(field)?.kind(match scalar {
            ArrowType::Boolean => DataType::Bool,
            _ if scalar.is_integer() => DataType::Integer,
            _ if scalar.is_floating() => DataType::Float,
            _ => DataType::Bytes,
        }),
    };
    Ok(if field.is_nullable() {
        kind.optional()
    } else {
        kind
    })
}

/// Returns the type of the values that a dictionary or a list of runs stands for.
fn decoded(data_type: &ArrowType) -> &ArrowType {
    match data_type {
        ArrowType::Dictionary(_, values) => decoded(values),
        ArrowType::RunEndEncoded(_, values) => decoded(values.data_type()),
        _ => data_type,
    }
}

/// Returns the parts of a map's entry. A map whose keys are nested reads as a list of entries.
pub(super) fn key_and_value(entry: &Field) -> Option<[&Field; 2]> {
    match entry.data_type() {
        ArrowType::Struct(parts) => match &parts[..] {
            [key, value] if meaning(key).is_ok() => Some([key, value]),
            _ => None,
        },
        _ => None,
    }
}

/// Says what the values of a field that is not nested stand for.
pub(super) fn meaning(field: &Field) -> Result<Meaning, CastError> {
    use ArrowType::{Binary, BinaryView, FixedSizeBinary, LargeBinary};
    use ArrowType::{Decimal32, Decimal64, Decimal128, Decimal256};
    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    Ok(match decoded(field.data_type()) {
        FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => Meaning::Uuid,
        ArrowType::Boolean | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Meaning::Plain
        }
        ArrowType::UInt64 => Meaning::Unsigned64,
        number if number.is_integer() || number.is_floating() => Meaning::Plain,
        ArrowType::Utf8 | ArrowType::LargeUtf8 | ArrowType::Utf8View => Meaning::Text,
        ArrowType::Interval(_) => Meaning::Text,
        ArrowType::Date32 | ArrowType::Date64 => Meaning::Date,
        ArrowType::Time32(unit) | ArrowType::Time64(unit) => Meaning::Time {
            unit_nanos: nanos(unit),
        },
        ArrowType::Timestamp(unit, zone) => Meaning::Timestamp {
            unit_nanos: nanos(unit),
            is_utc: zone.as_ref().is_some_and(|zone| !zone.is_empty()),
        },
        ArrowType::Duration(unit) => Meaning::Duration {
            unit_nanos: nanos(unit),
        },
        Decimal32(precision, scale @ 0..)
        | Decimal64(precision, scale @ 0..)
        | Decimal128(precision, scale @ 0..)
        | Decimal256(precision, scale @ 0..) => Meaning::Decimal {
            precision: (*precision).into(),
            scale: *scale as usize,
        },
        ArrowType::Union(..) => return Err(CastError::new("is a union")),
        other if other.is_nested() => return Err(CastError::new("is nested")),
        other => return Err(CastError::new(format!("has the type {other}"))),
    })
}
