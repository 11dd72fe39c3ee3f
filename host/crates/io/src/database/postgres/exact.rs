//! The server refuses most text that does not fit a type. This module finds the values that it
//! would instead round, cut, guess at or move to another zone.

use std::fmt::LowerExp;
use std::str::FromStr;

use mrhost_batch::{Field, calendar, parse};
use tokio_postgres::types::Type;

use super::MAX_NAME;
use crate::database::{DECLARE_NUMBER, OWN_TYPE};

const ROUND: &str = "round it in the job, or give the column a type with more digits";
const ISO_8601: &str = "write a date as 2024-03-01 and a time as 12:30:00, or load it into a text \
    column";
const HAS_ZONE: &str =
    "give the column a type with a time zone; PGTZ=UTC lets it take times in UTC";
const LACKS_ZONE: &str = "give the time a zone in the job; PGTZ=UTC takes it to be in UTC";
const UNIT: &str = "write it with its unit, as \"90 seconds\", into a column that holds seconds";
const LENGTH: &str = "shorten it in the job, or load it into a text column";

/// A declared length or scale is stored with this added.
const MODIFIER_OFFSET: i32 = 4;
const MICROSECOND_DIGITS: i32 = 6;
/// This bit is set in the modifier of an `interval` that holds seconds.
const INTERVAL_SECONDS: i32 = 1 << 28;

/// The result of a check. An error holds the help line that says what to do.
pub(super) type Verdict = Result<(), &'static str>;

fn require(is_kept: bool, remedy: &'static str) -> Verdict {
    if is_kept { Ok(()) } else { Err(remedy) }
}

/// The type into which the server parses a single value.
pub(super) struct Scalar<'a> {
    pub type_: &'a Type,
    /// See [`TableColumn::modifier`](super::column::TableColumn::modifier).
    pub modifier: i32,
    /// The session's zone is UTC, in which a time with a zone and one without read the same.
    pub is_utc: bool,
}

impl Scalar<'_> {
    /// Checks that the server would keep `field` unchanged. `printed` is the text that it will get.
    pub(super) fn check(&self, field: Field<'_>, printed: &[u8]) -> Verdict {
        let text = || str::from_utf8(printed).unwrap_or_default();
        match (self.type_, field) {
            (&Type::INT2 | &Type::INT4 | &Type::INT8, Field::Integer(_))
            | (&Type::FLOAT8, Field::Float(_))
            | (&Type::DATE, Field::Date(_)) => Ok(()),
            (&Type::TIMESTAMP, Field::Timestamp(_))
            | (&Type::TIMESTAMPTZ, Field::TimestampTz(_))
                if self.modifier < 0 =>
            {
                Ok(())
            }
            (&Type::NUMERIC, Field::Integer(_)) if self.scale() >= 0 => Ok(()),
            (&Type::NUMERIC, Field::Decimal(_, scale)) if self.scale() >= scale.into() => Ok(()),
            (&Type::FLOAT4, Field::Float(number)) if f64::from(number as f32) == number => Ok(()),
            (&Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::NUMERIC | &Type::MONEY, _)
            | (&Type::FLOAT4 | &Type::FLOAT8, _) => self.check_number(text().trim()),
            (&Type::DATE | &Type::TIMESTAMP | &Type::TIMESTAMPTZ, _) => {
                self.check_time(text().trim())
            }
            (&Type::TIME | &Type::TIMETZ, _) => {
                self.check_time(&format!("2000-01-01 {}", text().trim()))
            }
            (&Type::INTERVAL, _) => self.check_interval(text().trim()),
            // Spaces past the length are dropped without an error.
            (&Type::VARCHAR | &Type::BPCHAR, _)
                if self.modifier >= 0 && printed.ends_with(b" ") =>
            {
                let length = (self.modifier - MODIFIER_OFFSET) as usize;
                require(text().chars().count() <= length, LENGTH)
            }
            (&Type::NAME, _) => require(printed.len() <= MAX_NAME, LENGTH),
            (&Type::CHAR, _) => require(printed.len() <= 1, LENGTH),
            _ => Ok(()),
        }
    }

    /// Returns the scale of a `numeric`, whose modifier ends in a signed number of 11 bits.
    fn scale(&self) -> i32 {
        match self.modifier {
            ..0 => i32::MAX,
            modifier => (modifier - MODIFIER_OFFSET) << 21 >> 21,
        }
    }

    fn check_number(&self, text: &str) -> Verdict {
        let Some(number) = Number::parse(text) else {
            // The server also reads 0x1F and 1_000. It judges words, such as NaN, by itself.
            return require(!text.contains(|c: char| c.is_ascii_digit()), OWN_TYPE);
        };
        // A postcode such as 00123, or a telephone number such as +4930123, would lose its start.
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let is_code = matches!(unsigned, [b'0' | b'+', b'0'..=b'9', ..]);
        require(!is_code, DECLARE_NUMBER)?;
        let is_kept = match *self.type_ {
            Type::FLOAT4 => number.is_kept_by::<f32>(text),
            Type::FLOAT8 => number.is_kept_by::<f64>(text),
            Type::MONEY => number.has_scale(self.modifier),
            Type::NUMERIC => number.has_scale(self.scale()),
            _ => true,
        };
        require(is_kept, ROUND)
    }

    fn check_time(&self, text: &str) -> Verdict {
        if text
            .trim_start_matches('-')
            .eq_ignore_ascii_case("infinity")
        {
            return Ok(());
        }
        let micros = parse::timestamptz(text.as_bytes()).ok_or(ISO_8601)?;
        let has_zone = parse::timestamp(text.as_bytes()).is_none();
        if matches!(*self.type_, Type::TIMESTAMPTZ | Type::TIMETZ) {
            require(has_zone || self.is_utc, LACKS_ZONE)?;
        } else if has_zone {
            let zones = ["Z", "z", "UTC", "+00", "+0000", "+00:00"];
            let is_utc = zones.iter().any(|zone| text.ends_with(zone));
            require(is_utc && self.is_utc, HAS_ZONE)?;
        }
        let is_midnight = micros % calendar::MICROS_PER_DAY == 0;
        require(is_midnight || *self.type_ != Type::DATE, OWN_TYPE)?;
        self.check_fraction(text)
    }

    fn check_interval(&self, text: &str) -> Verdict {
        let holds_seconds = self.modifier & INTERVAL_SECONDS != 0;
        require(holds_seconds && Number::parse(text).is_none(), UNIT)?;
        self.check_fraction(text)
    }

    /// The lower half of the modifier is the precision, or all ones.
    fn check_fraction(&self, text: &str) -> Verdict {
        let fraction = text.rsplit_once('.').unwrap_or_default().1;
        let digits = fraction.split(|c: char| !c.is_ascii_digit()).next();
        let digits = digits.unwrap_or_default().trim_end_matches('0');
        let precision = (self.modifier & 0xffff).min(MICROSECOND_DIGITS);
        require(digits.len() <= precision as usize, ROUND)
    }
}

/// The magnitude of a decimal number, in a form that every spelling of it shares.
#[derive(Debug, PartialEq)]
struct Number {
    /// The digits have no zero at either end, so they are empty for zero.
    digits: String,
    /// This is the power of ten of the last digit.
    exponent: i64,
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (all, exponent) = ([whole, fraction].concat(), exponent.parse::<i32>().ok()?);
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::from(exponent) + zeros as i64 - fraction.len() as i64;
        Some(Self {
            exponent: if zeros == all.len() { 0 } else { exponent },
            digits: all.trim_matches('0').into(),
        })
    }

    fn has_scale(&self, scale: i32) -> bool {
        self.digits.is_empty() || self.exponent >= -i64::from(scale)
    }

    /// Whether the nearest float is this whole number exactly, or prints as this fraction.
    fn is_kept_by<F: FromStr + LowerExp + Into<f64>>(&self, text: &str) -> bool {
        let is_same = |printed: String| Self::parse(&printed).as_ref() == Some(self);
        text.parse().is_ok_and(|float: F| {
            let shortest = format!("{float:e}");
            let float: f64 = float.into();
            let is_whole = text.bytes().all(|byte| !b".eE".contains(&byte));
            (!is_whole && is_same(shortest))
                || (float.fract() == 0.0 && is_same(format!("{float:.0}")))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use mrhost_batch::print;

    fn is_kept(type_: &Type, modifier: i32, field: Field<'_>) -> bool {
        let mut printed = Vec::new();
        print::field(field, &mut printed);
        let scalar = Scalar {
            type_,
            modifier,
            is_utc: false,
        };
        scalar.check(field, &printed).is_ok()
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(1000))]

        #[test]
        fn an_integer_is_kept_if_the_float_equals_it(bits: i64, shift in 0..64) {
            let (number, wide) = (bits >> shift, i128::from(bits >> shift));
            let field = Field::Integer(number);
            prop_assert_eq!(is_kept(&Type::FLOAT4, -1, field), number as f32 as i128 == wide);
            prop_assert_eq!(is_kept(&Type::FLOAT8, -1, field), number as f64 as i128 == wide);
        }

        #[test]
        fn a_decimal_is_kept_if_only_zeros_are_dropped(units in -9999..9999_i128, scale in -2..4_i32) {
            let modifier = (10 << 16 | scale & 0x7ff) + MODIFIER_OFFSET;
            let expected = units % 10_i128.pow((3 - scale) as u32) == 0;
            prop_assert_eq!(is_kept(&Type::NUMERIC, modifier, Field::Decimal(units, 3)), expected);
        }

        #[test]
        fn the_shortest_text_of_a_double_is_kept(number: f64) {
            let text = format!("{number:e}");
            prop_assert!(is_kept(&Type::FLOAT8, -1, Field::Text(text.as_bytes())));
        }

        #[test]
        fn no_text_is_too_odd_to_judge(text in "[-+.:eE0-9 TZé]{0,30}", modifier in -1..99) {
            for type_ in [Type::NUMERIC, Type::FLOAT4, Type::TIMETZ, Type::INTERVAL] {
                is_kept(&type_, modifier, Field::Text(text.as_bytes()));
            }
            let is_number = text.parse::<f64>().is_ok();
            prop_assert!(is_number || Number::parse(&text).is_none());
        }
    }
}
