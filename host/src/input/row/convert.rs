//! Gives a simple value of Parquet or Avro the type of its column, if nothing is lost by that.

use super::{BadValue, Decoded, Meaning, Scalar, Spellings, push_text};
use crate::format::batch::calendar::{MICROS, MICROS_PER_DAY};
use crate::format::batch::{Column, DecimalType, Kind};
use crate::input::json::Json;

/// Longer JSON is no value of any column, and is cut in a message anyway.
const MAX_JSON_BYTES: usize = 1000;

impl Meaning {
    /// The type that holds the values, given the one that they have with no annotation.
    pub(crate) fn kind(self, plain: Kind) -> Kind {
        let decimal = |precision: usize, scale: usize| {
            DecimalType::new(precision.try_into().ok()?, scale.try_into().ok()?).map(Kind::Decimal)
        };
        match self {
            Self::Plain | Self::Unsigned32 => plain,
            Self::Text | Self::Time { .. } | Self::Interval | Self::Uuid => Kind::Text,
            Self::Unsigned64 => decimal(20, 0).unwrap_or(plain),
            Self::Decimal { precision, scale } => decimal(precision, scale).unwrap_or(Kind::Text),
            Self::Date => Kind::Date,
            Self::Timestamp { is_utc: false, .. } => Kind::Timestamp,
            Self::Timestamp { is_utc: true, .. } => Kind::TimestampTz,
            Self::Float16 => Kind::Float,
        }
    }

    /// Adds `scalar` to `column`, which is not optional.
    #[inline(always)]
    pub(crate) fn push(
        self,
        scalar: Scalar<'_>,
        column: &mut Column,
        spellings: &Spellings,
    ) -> Decoded {
        match (self, scalar, column) {
            (Self::Plain, Scalar::Integer(number), Column::Integers(to)) => to.push(number),
            (Self::Plain, Scalar::Double(number), Column::Floats(to)) => to.push(number),
            (Self::Plain, Scalar::Float(number), Column::Floats(to)) => to.push(number.into()),
            (Self::Plain, Scalar::Bool(truth), Column::Bools(to)) => to.push(truth),
            // Hive and Impala have written text with no annotation.
            (Self::Text | Self::Plain, Scalar::Bytes(text), Column::Text(to)) => {
                return push_text(text, to);
            }
            (.., column) => return self.convert(scalar, column, spellings),
        }
        Ok(())
    }

    fn convert(self, scalar: Scalar<'_>, column: &mut Column, spellings: &Spellings) -> Decoded {
        let pushed = match (self, scalar, &mut *column) {
            (Self::Text | Self::Plain | Self::Uuid, Scalar::Bytes(bytes), Column::Bytes(to)) => {
                to.push(bytes);
                Some(())
            }
            (Self::Text, Scalar::Bytes(text), _) => return spellings.push(text, column),
            (.., Column::Timestamps(to) | Column::TimestampsTz(to)) => {
                self.micros(scalar).map(|micros| to.push(micros))
            }
            (.., Column::Dates(to)) => (self.micros(scalar))
                .filter(|micros| micros % MICROS_PER_DAY == 0)
                .map(|micros| to.push((micros / MICROS_PER_DAY) as i32)),
            (.., Column::Integers(to)) => match self.exact(scalar) {
                Some((units, 0)) => units.try_into().ok().map(|number| to.push(number)),
                _ => None,
            },
            (.., Column::Decimals(decimal, to)) => (self.exact(scalar))
                .and_then(|(units, scale)| decimal.rescale(units, scale))
                .map(|units| to.push(units)),
            (Self::Plain, Scalar::Integer(number), Column::Floats(to)) => {
                to.push(number as f64);
                Some(())
            }
            _ => None,
        };
        pushed.map_or_else(|| self.convert_printed(scalar, column), Ok)
    }

    /// The rare conversions go by the value's printed form.
    fn convert_printed(self, scalar: Scalar<'_>, column: &mut Column) -> Decoded {
        let mut printed = Vec::new();
        let mut json = Json::new(&mut printed, MAX_JSON_BYTES);
        let is_whole = self.write(scalar, &mut json).is_ok() && !json.is_too_long();
        let is_number = match (self, scalar) {
            (Self::Decimal { .. } | Self::Float16 | Self::Unsigned32 | Self::Unsigned64, _) => true,
            (Self::Plain, Scalar::Integer(_) | Scalar::Float(_) | Scalar::Double(_)) => true,
            (Self::Plain, Scalar::Bytes(_)) => return Err(BadValue::other_type(b"bytes", column)),
            _ => false,
        };
        let may_fit = match column {
            Column::Text(_) => self.kind(Kind::Unknown) == Kind::Text,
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

    /// Of a date or a timestamp. Nanoseconds are dropped.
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

    /// The digits of an integer or a decimal, and how many of them follow the point.
    fn exact(self, scalar: Scalar<'_>) -> Option<(i128, u8)> {
        let (units, scale) = match (self, scalar) {
            (Self::Plain, Scalar::Integer(number)) => (number.into(), 0),
            (Self::Unsigned32, Scalar::Integer(number)) => ((number as u32).into(), 0),
            (Self::Unsigned64, Scalar::Integer(number)) => ((number as u64).into(), 0),
            (Self::Decimal { scale, .. }, Scalar::Integer(number)) => (number.into(), scale),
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
