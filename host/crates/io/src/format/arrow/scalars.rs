//! Arrow's simple values, in the form in which Parquet stores them.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types as arrow;
use arrow_array::{
    Array, ArrowPrimitiveType, BinaryArray, BinaryViewArray, FixedSizeBinaryArray,
    GenericStringArray, LargeBinaryArray, OffsetSizeTrait,
};
use arrow_schema::{DataType as ArrowType, IntervalUnit, TimeUnit};
use mrhost_batch::{Column, Strings, calendar};

use crate::input::row::Scalar;

const MILLIS_PER_DAY: i64 = 86_400_000;

type Spell = Box<dyn Fn(usize, &mut Vec<u8>) + Send>;

pub(super) enum Scalars {
    Numbers(Box<dyn Fn(usize) -> Scalar<'static> + Send>),
    /// This appends bytes that the array does not hold in that form.
    Spelled(Spell),
    Binary(BinaryArray),
    LargeBinary(LargeBinaryArray),
    Views(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
}

impl Scalars {
    /// Returns `None` if the array's type is not a simple one.
    pub(super) fn new(array: &dyn Array) -> Option<Self> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        Some(match array.data_type() {
            ArrowType::Boolean => {
                let truths = array.as_boolean().values().clone();
                Self::Numbers(Box::new(move |row| Scalar::Bool(truths.value(row))))
            }
            ArrowType::Int8 => integers::<arrow::Int8Type>(array),
            ArrowType::Int16 => integers::<arrow::Int16Type>(array),
            ArrowType::Int32 => integers::<arrow::Int32Type>(array),
            ArrowType::Int64 => integers::<arrow::Int64Type>(array),
            ArrowType::UInt8 => integers::<arrow::UInt8Type>(array),
            ArrowType::UInt16 => integers::<arrow::UInt16Type>(array),
            ArrowType::UInt32 => integers::<arrow::UInt32Type>(array),
            ArrowType::UInt64 => {
                numbers::<arrow::UInt64Type>(array, |number| Scalar::Integer(number as i64))
            }
            ArrowType::Float16 => {
                numbers::<arrow::Float16Type>(array, |number| Scalar::Double(number.to_f64()))
            }
            ArrowType::Float32 => numbers::<arrow::Float32Type>(array, Scalar::Float),
            ArrowType::Float64 => numbers::<arrow::Float64Type>(array, Scalar::Double),
            ArrowType::Date32 => integers::<arrow::Date32Type>(array),
            ArrowType::Date64 => numbers::<arrow::Date64Type>(array, |millis| {
                Scalar::Integer(millis.div_euclid(MILLIS_PER_DAY))
            }),
            ArrowType::Time32(Second) => integers::<arrow::Time32SecondType>(array),
            ArrowType::Time32(Millisecond) => integers::<arrow::Time32MillisecondType>(array),
            ArrowType::Time64(Microsecond) => integers::<arrow::Time64MicrosecondType>(array),
            ArrowType::Time64(Nanosecond) => integers::<arrow::Time64NanosecondType>(array),
            ArrowType::Timestamp(unit, _) => match unit {
                Second => integers::<arrow::TimestampSecondType>(array),
                Millisecond => integers::<arrow::TimestampMillisecondType>(array),
                Microsecond => integers::<arrow::TimestampMicrosecondType>(array),
                Nanosecond => integers::<arrow::TimestampNanosecondType>(array),
            },
            ArrowType::Duration(unit) => match unit {
                Second => integers::<arrow::DurationSecondType>(array),
                Millisecond => integers::<arrow::DurationMillisecondType>(array),
                Microsecond => integers::<arrow::DurationMicrosecondType>(array),
                Nanosecond => integers::<arrow::DurationNanosecondType>(array),
            },
            ArrowType::Interval(unit) => intervals(array, *unit),
            ArrowType::Decimal32(..) => integers::<arrow::Decimal32Type>(array),
            ArrowType::Decimal64(..) => integers::<arrow::Decimal64Type>(array),
            ArrowType::Decimal128(..) => spelled::<arrow::Decimal128Type>(array, |units, out| {
                out.extend(units.to_be_bytes());
            }),
            ArrowType::Decimal256(..) => spelled::<arrow::Decimal256Type>(array, |units, out| {
                out.extend(units.to_be_bytes());
            }),
            ArrowType::Utf8 => Self::Binary(array.as_string::<i32>().clone().into()),
            ArrowType::LargeUtf8 => Self::LargeBinary(array.as_string::<i64>().clone().into()),
            ArrowType::Utf8View => Self::Views(array.as_string_view().clone().to_binary_view()),
            ArrowType::Binary => Self::Binary(array.as_binary().clone()),
            ArrowType::LargeBinary => Self::LargeBinary(array.as_binary().clone()),
            ArrowType::BinaryView => Self::Views(array.as_binary_view().clone()),
            ArrowType::FixedSizeBinary(_) => Self::Fixed(array.as_fixed_size_binary().clone()),
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn get<'a>(&'a self, row: usize, scratch: &'a mut Vec<u8>) -> Scalar<'a> {
        Scalar::Bytes(match self {
            Self::Numbers(number) => return number(row),
            Self::Spelled(spell) => {
                scratch.clear();
                spell(row, scratch);
                scratch
            }
            Self::Binary(array) => array.value(row),
            Self::LargeBinary(array) => array.value(row),
            Self::Views(array) => array.value(row),
            Self::Fixed(array) => array.value(row),
        })
    }
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Scalars {
    numbers::<T>(array, |number| Scalar::Integer(number.into()))
}

fn numbers<T: ArrowPrimitiveType>(
    array: &dyn Array,
    scalar: impl Fn(T::Native) -> Scalar<'static> + Send + 'static,
) -> Scalars {
    let values = array.as_primitive::<T>().values().clone();
    Scalars::Numbers(Box::new(move |row| scalar(values[row])))
}

fn spelled<T: ArrowPrimitiveType>(
    array: &dyn Array,
    spell: fn(T::Native, &mut Vec<u8>),
) -> Scalars {
    let values = array.as_primitive::<T>().values().clone();
    Scalars::Spelled(Box::new(move |row, out| spell(values[row], out)))
}

fn intervals(array: &dyn Array, unit: IntervalUnit) -> Scalars {
    match unit {
        IntervalUnit::YearMonth => spelled::<arrow::IntervalYearMonthType>(array, |months, out| {
            spell_interval(months, 0, 0, out);
        }),
        IntervalUnit::DayTime => spelled::<arrow::IntervalDayTimeType>(array, |span, out| {
            spell_interval(0, span.days, 1_000_000 * i64::from(span.milliseconds), out);
        }),
        IntervalUnit::MonthDayNano => {
            spelled::<arrow::IntervalMonthDayNanoType>(array, |span, out| {
                spell_interval(span.months, span.days, span.nanoseconds, out);
            })
        }
    }
}

/// Writes the text that Parquet's intervals have. Only Arrow's can be negative, or finer.
fn spell_interval(months: i32, days: i32, nanos: i64, out: &mut Vec<u8>) {
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let millis = format!("{sign}{}.{:06}", nanos / 1_000_000, nanos % 1_000_000);
    let millis = millis.trim_end_matches('0').trim_end_matches('.');
    let _ = write!(
        out,
        r#"{{"months":{months},"days":{days},"millis":{millis}}}"#
    );
}

/// Copies `rows` at once, if `array` has them just as `column` holds them, and returns the bytes of
/// text among them. It adds nothing if those would be over `max_bytes`.
pub(super) fn copy(
    array: &dyn Array,
    rows: Range<usize>,
    column: &mut Column,
    max_bytes: usize,
) -> Option<usize> {
    fn checked<T: ArrowPrimitiveType>(
        array: &dyn Array,
        rows: Range<usize>,
        to: &mut Vec<T::Native>,
        fits: impl Fn(T::Native) -> bool,
    ) -> Option<usize> {
        let items = &array.as_primitive_opt::<T>()?.values()[rows];
        // With no early exit, this test compiles to vector code.
        let all_fit = items.iter().fold(true, |all, item| all & fits(*item));
        all_fit.then(|| to.extend_from_slice(items)).map(|()| 0)
    }
    match (array.data_type(), column) {
        (_, Column::Integers(to)) => checked::<arrow::Int64Type>(array, rows, to, |_| true),
        (_, Column::Floats(to)) => checked::<arrow::Float64Type>(array, rows, to, |_| true),
        (_, Column::Dates(to)) => {
            checked::<arrow::Date32Type>(array, rows, to, |days| calendar::DAYS.contains(&days))
        }
        (_, Column::Timestamps(to) | Column::TimestampsTz(to)) => {
            let fits = |micros| calendar::MICROS.contains(&micros);
            checked::<arrow::TimestampMicrosecondType>(array, rows, to, fits)
        }
        (ArrowType::Decimal128(_, scale), Column::Decimals(decimal, to))
            if *scale == decimal.scale as i8 =>
        {
            checked::<arrow::Decimal128Type>(array, rows, to, |units| decimal.holds(units))
        }
        (ArrowType::Utf8, Column::Text(to)) => {
            copy_text(array.as_string::<i32>(), rows, to, max_bytes)
        }
        (ArrowType::LargeUtf8, Column::Text(to)) => {
            copy_text(array.as_string::<i64>(), rows, to, max_bytes)
        }
        _ => None,
    }
}

fn copy_text<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    rows: Range<usize>,
    to: &mut Strings,
    max_bytes: usize,
) -> Option<usize> {
    let offsets = &array.value_offsets()[rows.start..=rows.end];
    let bytes = offsets[0].as_usize()..offsets[rows.len()].as_usize();
    let (base, length) = (
        to.data.len(),
        Some(bytes.len()).filter(|length| *length <= max_bytes)?,
    );
    let ends = offsets[1..].iter();
    (to.ends).extend(ends.map(|end| (base + end.as_usize() - bytes.start) as u32));
    to.data.extend_from_slice(&array.value_data()[bytes]);
    Some(length)
}
