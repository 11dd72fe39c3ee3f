//! Parquet's simple types.

use mrhost_batch::DataType;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as PhysicalType};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::Type;

use crate::input::row::{Meaning, NANOS_PER_DAY, Scalar};

const JULIAN_DAY_OF_1970: i128 = 2_440_588;

pub(super) trait Physical {
    fn scalar(&self) -> Scalar<'_>;
}

macro_rules! physical {
    ($($type:ty: $value:ident => $scalar:expr,)*) => {$(
        impl Physical for $type {
            fn scalar(&self) -> Scalar<'_> {
                let $value = self;
                $scalar
            }
        }
    )*};
}

physical! {
    bool: value => Scalar::Bool(*value),
    i32: value => Scalar::Integer((*value).into()),
    i64: value => Scalar::Integer(*value),
    Int96: value => Scalar::Int96(int96_nanos(value.data())),
    f32: value => Scalar::Float(*value),
    f64: value => Scalar::Double(*value),
    ByteArray: value => Scalar::Bytes(value.data()),
    FixedLenByteArray: value => Scalar::Bytes(value.data()),
}

fn int96_nanos(words: &[u32]) -> i128 {
    let of_day = i64::from(words[1]) << 32 | i64::from(words[0]);
    (i128::from(words[2] as i32) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + i128::from(of_day)
}

/// `column` must be primitive. The library fills in the converted type where there is one.
pub(super) fn meaning(column: &Type) -> Meaning {
    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    };
    let time = |unit| Meaning::Time {
        unit_nanos: nanos(unit),
    };
    let timestamp = |unit, is_utc| Meaning::Timestamp {
        unit_nanos: nanos(unit),
        is_utc,
    };
    let info = column.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Time(it)), _) => time(&it.unit),
        (Some(LogicalType::Timestamp(it)), _) => timestamp(&it.unit, it.is_adjusted_to_u_t_c),
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (Some(LogicalType::Float16), _) => Meaning::Float16,
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Meaning::Text,
        (_, ConvertedType::UINT_32) => Meaning::Unsigned32,
        (_, ConvertedType::UINT_64) => Meaning::Unsigned64,
        (_, ConvertedType::DECIMAL) => Meaning::Decimal {
            precision: column.get_precision() as usize,
            scale: column.get_scale() as usize,
        },
        (_, ConvertedType::DATE) => Meaning::Date,
        (_, ConvertedType::TIME_MILLIS) => time(&TimeUnit::MILLIS),
        (_, ConvertedType::TIME_MICROS) => time(&TimeUnit::MICROS),
        (_, ConvertedType::TIMESTAMP_MILLIS) => timestamp(&TimeUnit::MILLIS, true),
        (_, ConvertedType::TIMESTAMP_MICROS) => timestamp(&TimeUnit::MICROS, true),
        (_, ConvertedType::INTERVAL) => Meaning::Interval,
        // Only a widened float and a duration have an ID: see `metadata`.
        _ if info.has_id() && column.get_physical_type() == PhysicalType::FLOAT => Meaning::Widened,
        _ if info.has_id() && column.get_physical_type() == PhysicalType::INT64 => {
            Meaning::Duration {
                unit_nanos: info.id().into(),
            }
        }
        _ => Meaning::Plain,
    }
}

/// Returns whether the field is written as a string, number or boolean.
pub(super) fn can_be_key(field: &Type) -> bool {
    field.is_primitive() && meaning(field) != Meaning::Interval
}

/// Returns the type that `--input-schema auto` gives a primitive column.
pub(super) fn kind(column: &Type, int96: &DataType) -> DataType {
    if column.get_basic_info().logical_type_ref() == Some(&LogicalType::Unknown) {
        return DataType::Unknown;
    }
    meaning(column).kind(match column.get_physical_type() {
        PhysicalType::BOOLEAN => DataType::Bool,
        PhysicalType::INT32 | PhysicalType::INT64 => DataType::Integer,
        PhysicalType::INT96 => int96.clone(),
        PhysicalType::FLOAT | PhysicalType::DOUBLE => DataType::Float,
        PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY => DataType::Bytes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn int96_counts_from_a_julian_day() {
        assert_eq!(
            int96_nanos(&[1, 1, 2_440_589]),
            NANOS_PER_DAY + (1 << 32) + 1
        );
        assert_eq!(int96_nanos(&[0, 0, 5_373_484]), 2_932_896 * NANOS_PER_DAY);
    }
}
