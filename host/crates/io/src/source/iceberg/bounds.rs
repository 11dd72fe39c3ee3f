//! What a data file's partition and statistics say of its values.

use mrhost_batch::Field;
use mrhost_batch::calendar::{self, MICROS_PER_DAY};

use super::manifest::Item;
use crate::filter::Bounds;
use crate::source::table::{self, TableField, TableType, Value};

const MICROS_PER_HOUR: i64 = MICROS_PER_DAY / 24;

/// Returns the bounds of a column whose `transform` has given `value`.
pub(super) fn of_partition(transform: &str, value: &Value) -> Option<Bounds> {
    let month = |months: i64| {
        let year = u32::try_from(months.div_euclid(12) + 1970)
            .ok()
            .filter(|year| *year <= 9999)?;
        let days = calendar::days(year, months.rem_euclid(12) as u32 + 1, 1)?;
        Some(i64::from(days) * MICROS_PER_DAY)
    };
    let start = |count: i64| match transform {
        "year" => month(count * 12),
        "month" => month(count),
        "day" => count.checked_mul(MICROS_PER_DAY),
        "hour" => count.checked_mul(MICROS_PER_HOUR),
        _ => None,
    };
    let count = match (transform, value) {
        // A float may have been widened since.
        ("identity", Value::Float(_)) => return None,
        ("identity", _) => return Some(Bounds::only(value.field())),
        (_, &Value::Integer(count)) => i32::try_from(count).ok()?,
        (_, &Value::Date(days)) => days,
        _ => return None,
    };
    // Early writers put some times before 1970 in the partition after their own.
    let first = i64::from(count) - i64::from(count <= 0);
    let ends = [start(first)?, start(i64::from(count) + 1)? - 1]
        .map(|micros| Some(Field::Timestamp(micros)));
    Some(Bounds::between(ends[0], ends[1]).nulls(Some(0), None))
}

/// Returns the bounds that a manifest's `data_file` states for `field`.
pub(super) fn of_statistics(file: Item<'_>, field: &TableField) -> Option<Bounds> {
    let id = field.id?;
    let ends = ["lower_bounds", "upper_bounds"].map(|name| file.get(name).of_field(id).bytes());
    let [least, greatest] = ends.map(|bytes| decode(bytes?, &field.kind));
    let float = |field| match field {
        Some(Field::Float(number)) => Some(number),
        _ => None,
    };
    let bounds = match field.kind {
        TableType::List(_) | TableType::Map(_) | TableType::Struct(_) => return None,
        TableType::Float | TableType::Double => table::float_bounds(float(least), float(greatest)),
        _ => Bounds::between(least, greatest),
    };
    let count = |name| file.get(name).of_field(id).count();
    let bounds = bounds.nulls(count("null_value_counts"), file.get("record_count").count());
    Some(match count("nan_value_counts") {
        Some(0) => bounds.without_nan(),
        _ => bounds,
    })
}

/// A bound has the type that its column had when the file was written, which its length shows.
fn decode<'a>(bytes: &'a [u8], kind: &TableType) -> Option<Field<'a>> {
    let (narrow, wide) = (bytes.try_into().ok(), bytes.try_into().ok());
    Some(match (kind, narrow, wide) {
        (TableType::Text, ..) => Field::Text(bytes),
        (TableType::Bytes, ..) => Field::Bytes(bytes),
        (TableType::Bool, ..) => Field::Bool(*bytes.first()? != 0),
        (&TableType::Decimal { scale, .. }, ..) if (1..=16).contains(&bytes.len()) => {
            let sign = -i128::from(bytes[0] >> 7);
            Field::Decimal(
                bytes
                    .iter()
                    .fold(sign, |units, byte| units << 8 | i128::from(*byte)),
                scale,
            )
        }
        (TableType::Integer, Some(bytes), _) => Field::Integer(i32::from_le_bytes(bytes).into()),
        (TableType::Integer, _, Some(bytes)) => Field::Integer(i64::from_le_bytes(bytes)),
        (TableType::Float | TableType::Double, Some(bytes), _) => {
            Field::Float(f32::from_le_bytes(bytes).into())
        }
        (TableType::Double, _, Some(bytes)) => Field::Float(f64::from_le_bytes(bytes)),
        (TableType::Date | TableType::Timestamp { .. }, Some(bytes), _) => {
            Field::Date(i32::from_le_bytes(bytes))
        }
        (&TableType::Timestamp { has_nanos, .. }, _, Some(bytes)) => {
            Field::Timestamp(i64::from_le_bytes(bytes).div_euclid(if has_nanos { 1000 } else { 1 }))
        }
        _ => return None,
    })
}
