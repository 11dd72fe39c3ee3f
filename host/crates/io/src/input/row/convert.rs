//! Gives a simple value of Parquet or Avro the type of its column, if nothing is lost by that.
//! Only a type that the user has named may round a number or cut nanoseconds.

use mrhost_batch::calendar::{MICROS, MICROS_PER_DAY};
use mrhost_batch::{Column, DataType, DecimalType, parse};

use super::scalar::NANOS_SCALE;
use super::{BadValue, Decoded, Meaning, RowSpec, Scalar, Spellings, push_text};
use crate::input::json::Json;

/// Longer JSON is no value of any column, and is cut in a message anyway.
const MAX_JSON_BYTES: usize = 1000;

const NANOS_HELP: &str = "name the column's type in --input-schema: text keeps every digit, and \
                          timestamp or timestamptz cuts the nanoseconds";
const ROUNDING_HELP: &str = "name the column's type in --input-schema: text or a decimal such as \
                             decimal(38,18) keeps every digit, and float rounds";

/// Returns the float with the digits that a 32-bit one prints: 19.99, and not 19.989999771118164.
pub(crate) fn widen(narrow: f32) -> f64 {
    let mut digits = [0; 24];
    let mut rest = &mut digits[..];
    // A value that is not finite prints as null, which does not parse as a number.
    let _ = serde_json::to_writer(&mut rest, &narrow);
    let unused = rest.len();
    let wide = parse::float(&digits[..digits.len() - unused]);
    // Rounding twice can lead to a neighbour, and then the digits would not give the value back.
    (wide.filter(|wide| *wide as f32 == narrow)).unwrap_or(narrow.into())
}

impl Meaning {
    /// Returns the type that holds the values. `plain` is their type without an annotation.
    pub fn kind(self, plain: DataType) -> DataType {
        let decimal = |precision: usize, scale: usize| {
            DecimalType::new(precision.try_into().ok()?, scale.try_into().ok()?)
                .map(DataType::Decimal)
        };
        match self {
            Self::Plain | Self::Unsigned32 => plain,
            Self::Text | Self::Time { .. } | Self::Interval | Self::Uuid => DataType::Text,
            Self::Unsigned64 => decimal(20, 0).unwrap_or(plain),
            Self::Decimal { precision, scale } => {
                decimal(precision, scale).unwrap_or(DataType::Text)
            }
            Self::Duration { .. } => decimal(28, NANOS_SCALE.into()).unwrap_or(plain),
            Self::Date => DataType::Date,
            Self::Timestamp { is_utc: false, .. } => DataType::Timestamp,
            Self::Timestamp { is_utc: true, .. } => DataType::TimestampTz,
            Self::Float16 | Self::Widened => DataType::Float,
        }
    }

    /// Adds `scalar` to `column`, which is not optional.
    #[inline(always)]
    pub fn push(self, scalar: Scalar<'_>, column: &mut Column, spec: &RowSpec) -> Decoded {
        match (self, scalar, column) {
            (Self::Plain, Scalar::Integer(number), Column::Integers(to)) => to.push(number),
            (Self::Plain, Scalar::Double(number), Column::Floats(to)) => to.push(number),
            (Self::Plain, Scalar::Float(number), Column::Floats(to)) => to.push(widen(number)),
            (Self::Plain, Scalar::Bool(truth), Column::Bools(to)) => to.push(truth),
            // Hive and Impala have written text with no annotation.
            (Self::Text | Self::Plain, Scalar::Bytes(text), Column::Text(to)) => {
                return push_text(text, to);
            }
            (.., column) => return self.convert(scalar, column, spec),
        }
        Ok(())
    }

    fn convert(self, scalar: Scalar<'_>, column: &mut Column, spec: &RowSpec) -> Decoded {
        let pushed = match (self, scalar, &mut *column) {
            (Self::Text | Self::Plain | Self::Uuid, Scalar::Bytes(bytes), Column::Bytes(to)) => {
                to.push(bytes);
                Some(())
            }
            (Self::Widened, Scalar::Float(number), Column::Floats(to)) => {
                to.push(number.into());
                Some(())
            }
            (Self::Text, Scalar::Bytes(text), _) => return spec.spellings.push(text, column),
            (.., Column::Timestamps(to) | Column::TimestampsTz(to)) => {
                if spec.is_inferred && self.has_nanoseconds(scalar) {
                    return Err(self.would_lose(scalar, "finer than a microsecond", NANOS_HELP));
                }
                self.micros(scalar).map(|micros| to.push(micros))
            }
            (.., Column::Dates(to)) => (self.micros(scalar))
                .filter(|micros| micros % MICROS_PER_DAY == 0 && !self.has_nanoseconds(scalar))
                .map(|micros| to.push((micros / MICROS_PER_DAY) as i32)),
            (.., Column::Integers(to)) => match self.exact(scalar) {
                Some((units, 0)) => units.try_into().ok().map(|number| to.push(number)),
                _ => None,
            },
            (.., Column::Decimals(decimal, to)) => (self.exact(scalar))
                .and_then(|(units, scale)| decimal.rescale(units, scale))
                .map(|units| to.push(units)),
            (Self::Plain, Scalar::Integer(number), Column::Floats(to)) => {
                if spec.is_inferred && number as f64 as i128 != number.into() {
                    let problem = "an integer among floats, which a float would round";
                    return Err(self.would_lose(scalar, problem, ROUNDING_HELP));
                }
                to.push(number as f64);
                Some(())
            }
            _ => None,
        };
        pushed.map_or_else(|| self.convert_printed(scalar, column), Ok)
    }

    #[cold]
    fn would_lose(self, scalar: Scalar<'_>, problem: &str, help: &'static str) -> BadValue {
        let mut printed = Vec::new();
        // Only text and decimals can fail to print.
        let _ = self.write(scalar, &mut Json::new(&mut printed, MAX_JSON_BYTES));
        let printed = String::from_utf8_lossy(&printed);
        BadValue::sound(format!("is {printed}, {problem}"), help)
    }

    /// The rare conversions go by the value's printed form.
    fn convert_printed(self, scalar: Scalar<'_>, column: &mut Column) -> Decoded {
        let mut printed = Vec::new();
        let mut json = Json::new(&mut printed, MAX_JSON_BYTES);
        let is_whole = self.write(scalar, &mut json).is_ok() && !json.is_too_long();
        let is_number = match (self, scalar) {
            (Self::Decimal { .. } | Self::Duration { .. } | Self::Float16, _) => true,
            (Self::Unsigned32 | Self::Unsigned64 | Self::Widened, _) => true,
            (Self::Plain, Scalar::Integer(_) | Scalar::Float(_) | Scalar::Double(_)) => true,
            (Self::Plain, Scalar::Bytes(_)) => return Err(BadValue::other_type(b"bytes", column)),
            _ => false,
        };
        let may_fit = match column {
            Column::Text(_) => true,
            Column::Integers(_) | Column::Floats(_) | Column::Decimals(..) => is_number,
            _ => false,
        };
        let unquoted = match &printed[..] {
            [b'"', text @ .., b'"'] => text,
            text => text,
        };
        match is_whole && may_fit && Spellings::default().push(unquoted, column).is_ok() {
            true => Ok(()),
            false if is_whole => Err(BadValue::other_type(&printed, column)),
            false => Err(BadValue::other_type(b"a value of too many digits", column)),
        }
    }

    fn has_nanoseconds(self, scalar: Scalar<'_>) -> bool {
        match (self, scalar) {
            (Self::Timestamp { unit_nanos: 1, .. }, Scalar::Integer(nanos)) => nanos % 1000 != 0,
            (_, Scalar::Int96(nanos)) => nanos % 1000 != 0,
            _ => false,
        }
    }

    /// Returns a date or a timestamp in microseconds since 1970. Nanoseconds are dropped.
    fn micros(self, scalar: Scalar<'_>) -> Option<i64> {
        let micros = match (self, scalar) {
            (Self::Date, Scalar::Integer(days)) => days.checked_mul(MICROS_PER_DAY)?,
            (Self::Timestamp { unit_nanos, .. }, Scalar::Integer(count)) => match unit_nanos {
                1 => count.div_euclid(1000),
                _ => count.checked_mul(unit_nanos as i64 / 1000)?,
            },
            (_, Scalar::Int96(nanos)) => nanos.div_euclid(1000).try_into().ok()?,
            _ => return None,
        };
        MICROS.contains(&micros).then_some(micros)
    }

    /// Returns the digits of an integer or a decimal, and how many of them follow the point.
    fn exact(self, scalar: Scalar<'_>) -> Option<(i128, u8)> {
        let (units, scale) = match (self, scalar) {
            (Self::Plain, Scalar::Integer(number)) => (number.into(), 0),
            (Self::Unsigned32, Scalar::Integer(number)) => ((number as u32).into(), 0),
            (Self::Unsigned64, Scalar::Integer(number)) => ((number as u64).into(), 0),
            (Self::Decimal { scale, .. }, Scalar::Integer(number)) => (number.into(), scale),
            (Self::Duration { unit_nanos }, Scalar::Integer(count)) => {
                (i128::from(count) * unit_nanos, NANOS_SCALE.into())
            }
            (Self::Decimal { scale, .. }, Scalar::Bytes(bytes)) if bytes.len() <= 16 => {
                let sign = -i128::from(bytes.first().is_some_and(|byte| byte >> 7 == 1));
                let append = |units: i128, byte: &u8| units << 8 | i128::from(*byte);
                (bytes.iter().fold(sign, append), scale)
            }
            _ => return None,
        };
        (scale <= DecimalType::MAX_PRECISION.into()).then_some((units, scale as u8))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_narrow_float_keeps_its_digits() {
        for text in [
            "0.1",
            "19.99",
            "-0.0",
            "1e-45",
            "3.4028235e38",
            "inf",
            "16777216",
        ] {
            let (narrow, wide): (f32, f64) = (text.parse().unwrap(), text.parse().unwrap());
            assert_eq!(widen(narrow).to_bits(), wide.to_bits(), "{text}");
        }
        assert!(widen(f32::NAN).is_nan());
        assert_eq!(widen(7.038_531e-26) as f32, 7.038_531e-26);
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn a_narrow_float_can_be_had_back(narrow: f32) {
            prop_assert_eq!((widen(narrow) as f32).to_bits(), narrow.to_bits());
        }
    }
}
