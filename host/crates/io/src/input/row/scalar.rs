//! The simple types of Parquet and Avro, and how each reads in JSON.

use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};

use crate::input::json::Json;

pub const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// Nanoseconds take this many digits after the point, in a number of seconds.
pub(super) const NANOS_SCALE: u8 = 9;
/// These limits are twice the widest decimals in use, which have 76 digits in 32 bytes.
const MAX_DECIMAL_BYTES: usize = 64;
const MAX_DECIMAL_SCALE: usize = 152;

/// A value as stored.
#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    Bool(bool),
    Integer(i64),
    /// This is the old timestamp of Spark, Hive and Impala, in nanoseconds since 1970.
    Int96(i128),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

/// What a column's annotation says that its values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Plain,
    Text,
    Unsigned32,
    Unsigned64,
    Decimal {
        precision: usize,
        scale: usize,
    },
    Date,
    Time {
        unit_nanos: i128,
    },
    Timestamp {
        unit_nanos: i128,
        is_utc: bool,
    },
    /// A duration reads as a number of seconds, whatever its unit.
    Duration {
        unit_nanos: i128,
    },
    Interval,
    Uuid,
    Float16,
    /// A table has made the column of this 32-bit float a double, which keeps its exact value.
    Widened,
}

impl Meaning {
    /// The error says what the value is, if JSON cannot hold it.
    pub fn write(self, scalar: Scalar<'_>, json: &mut Json<'_>) -> Result<(), &'static str> {
        use Scalar::{Bool, Bytes, Double, Float, Int96, Integer};
        match (self, scalar) {
            (Self::Text, Bytes(bytes)) => json.text(bytes).map_err(|_| "text that is not UTF-8")?,
            (Self::Unsigned32, Integer(number)) => json.value(number as u32),
            (Self::Unsigned64, Integer(number)) => json.value(number as u64),
            (Self::Decimal { scale, .. }, Integer(number)) => {
                decimal(&number.to_be_bytes(), scale, json)?;
            }
            (Self::Decimal { scale, .. }, Bytes(bytes)) => decimal(bytes, scale, json)?,
            (Self::Date, Integer(days)) => match moment(i128::from(days) * NANOS_PER_DAY) {
                Some(moment) => quoted(moment.date(), "", json),
                None => json.value(days),
            },
            (Self::Time { unit_nanos }, Integer(count)) => {
                let nanos = i128::from(count) * unit_nanos;
                match moment(nanos).filter(|_| (0..NANOS_PER_DAY).contains(&nanos)) {
                    Some(moment) => quoted(moment.time(), "", json),
                    None => json.value(count),
                }
            }
            (Self::Timestamp { unit_nanos, is_utc }, Integer(count)) => {
                match moment(i128::from(count) * unit_nanos) {
                    Some(moment) => quoted(moment, if is_utc { "Z" } else { "" }, json),
                    None => json.value(count),
                }
            }
            (Self::Duration { unit_nanos }, Integer(count)) => {
                let nanos = i128::from(count) * unit_nanos;
                decimal(&nanos.to_be_bytes(), NANOS_SCALE.into(), json)?;
            }
            (Self::Interval, Bytes(bytes)) if bytes.len() == 12 => {
                let [months, days, millis] =
                    [0, 1, 2].map(|part| u32::from_le_bytes(bytes.as_chunks().0[part]));
                let _ = write!(
                    json,
                    r#"{{"months":{months},"days":{days},"millis":{millis}}}"#
                );
            }
            (Self::Uuid, Bytes(bytes)) if bytes.len() == 16 => {
                let digits = format!("{:032x}", u128::from_be_bytes(bytes.as_chunks().0[0]));
                json.value(
                    [0..8, 8..12, 12..16, 16..20, 20..32]
                        .map(|range| &digits[range])
                        .join("-"),
                );
            }
            (Self::Float16, Bytes(&[low, high])) => {
                let number = half(u16::from_le_bytes([low, high]));
                return Self::Plain.write(Double(number), json);
            }
            (Self::Widened, Float(number)) => {
                return Self::Plain.write(Double(number.into()), json);
            }
            (_, Int96(nanos)) => match moment(nanos) {
                Some(moment) => quoted(moment, "", json),
                None => json.value(nanos),
            },
            (_, Bool(truth)) => json.value(truth),
            (_, Integer(number)) => json.value(number),
            (_, Float(number)) if number.is_finite() => json.value(number),
            (_, Float(number)) => return self.write(Double(number.into()), json),
            (_, Double(number)) if number.is_finite() => json.value(number),
            (_, Double(f64::INFINITY)) => json.value("Infinity"),
            (_, Double(f64::NEG_INFINITY)) => json.value("-Infinity"),
            (_, Double(_)) => json.value("NaN"),
            (_, Bytes(bytes)) => quoted(Base64Display::new(bytes, &STANDARD), "", json),
        }
        Ok(())
    }
}

/// Writes a string whose text needs no escapes.
fn quoted(text: impl std::fmt::Display, suffix: &str, json: &mut Json<'_>) {
    let _ = write!(json, "\"{text}{suffix}\"");
}

/// Returns `None` outside the years -9999 to 9999.
fn moment(nanos_since_1970: i128) -> Option<DateTime> {
    let seconds = nanos_since_1970.div_euclid(1_000_000_000).try_into().ok()?;
    let nanos = nanos_since_1970.rem_euclid(1_000_000_000) as i32;
    let epoch = const { civil::datetime(1970, 1, 1, 0, 0, 0, 0) };
    epoch.checked_add(SignedDuration::new(seconds, nanos)).ok()
}

/// Decodes an IEEE 754 number of 16 bits.
fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 {
        -magnitude
    } else {
        magnitude
    }
}

/// Writes every digit of a big-endian two's complement number, `scale` of them after the point.
fn decimal(bytes: &[u8], scale: usize, json: &mut Json<'_>) -> Result<(), &'static str> {
    if bytes.len() > MAX_DECIMAL_BYTES || scale > MAX_DECIMAL_SCALE {
        return Err("a decimal with too many digits");
    }
    let is_negative = bytes.first().is_some_and(|byte| byte >> 7 == 1);
    // `digits` holds the magnitude, least digit first. If negative, it is the complement plus one.
    let mut digits = [0u8; 3 * MAX_DECIMAL_BYTES];
    let mut count = 0;
    let mut multiply_add = |factor: u32, mut carry: u32| {
        let mut index = 0;
        while index < count || carry > 0 {
            carry += u32::from(digits[index]) * factor;
            (digits[index], carry) = ((carry % 10) as u8, carry / 10);
            index += 1;
        }
        count = index;
    };
    for &byte in bytes {
        multiply_add(256, if is_negative { !byte } else { byte }.into());
    }
    multiply_add(1, is_negative.into());

    let digits = &mut digits[..count.max(scale + 1)];
    digits.reverse();
    digits.iter_mut().for_each(|digit| *digit += b'0');
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    json.raw(if is_negative { b"-" } else { b"" });
    json.raw(whole);
    json.raw(if scale > 0 { b"." } else { b"" });
    json.raw(fraction);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn written(meaning: Meaning, scalar: Scalar<'_>) -> String {
        let mut out = Vec::new();
        meaning
            .write(scalar, &mut Json::new(&mut out, 1000))
            .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn writes_the_types_that_only_other_writers_make() {
        assert_eq!(
            written(Meaning::Plain, Scalar::Int96(NANOS_PER_DAY + 4_294_967_297)),
            r#""1970-01-02T00:00:04.294967297""#
        );
        for (bits, text) in [
            (0x3e00u16, "1.5"),
            (0xfbff, "-65504.0"),
            (0x0200, "0.000030517578125"),
            (0xfc00, r#""-Infinity""#),
            (0x7e00, r#""NaN""#),
        ] {
            assert_eq!(
                written(Meaning::Float16, Scalar::Bytes(&bits.to_le_bytes())),
                text
            );
        }
        let mut least = [0; 32];
        least[0] = 0x80;
        assert_eq!(
            written(
                Meaning::Decimal {
                    precision: 76,
                    scale: 2
                },
                Scalar::Bytes(&least)
            ),
            "-578960446186580977117854925043439539266349923328202820197287920039565648199.68"
        );
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(500))]

        #[test]
        fn decimals_keep_every_digit(number: i128, shift in 0..128, scale in 1..38usize) {
            let number: i128 = number >> shift;
            let (magnitude, unit) = (number.unsigned_abs(), 10u128.pow(scale as u32));
            let sign = if number < 0 { "-" } else { "" };
            prop_assert_eq!(
                written(Meaning::Decimal { precision: 76, scale }, Scalar::Bytes(&number.to_be_bytes())),
                format!("{sign}{}.{:0scale$}", magnitude / unit, magnitude % unit)
            );
        }
    }
}
