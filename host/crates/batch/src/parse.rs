//! Reads scalars from text. None of these trims spaces.

use super::calendar::{self, MICROS, MICROS_PER_DAY};
use super::{DecimalType, power_of_ten};

#[inline]
fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Reads a number, which must have at most 19 digits.
#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    text.iter().try_fold(0, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| 10 * number + u64::from(digit))
    })
}

#[inline]
pub fn integer(text: &[u8]) -> Option<i64> {
    let (is_negative, unsigned) = sign(text);
    if !(1..=18).contains(&unsigned.len()) {
        return str::from_utf8(text).ok()?.parse().ok();
    }
    let number = digits(unsigned)? as i64;
    Some(if is_negative { -number } else { number })
}

#[inline]
pub fn float(text: &[u8]) -> Option<f64> {
    short_float(text).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

/// Reads a number such as `-12.75`. Up to 15 digits and their power of ten are both exact as
/// floats, so their quotient is rounded correctly.
#[inline]
fn short_float(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
    ];
    let (is_negative, unsigned) = sign(text);
    if !(2..=POWERS.len()).contains(&unsigned.len()) {
        return None;
    }
    let (mut units, mut places) = (0, None);
    for (index, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = 10 * units + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(unsigned.len() - index - 1),
            _ => return None,
        }
    }
    let number = units as f64 / POWERS[places.unwrap_or(0)];
    Some(if is_negative { -number } else { number })
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 5]| {
        words
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    };
    if is_any(["true", "1", "t", "yes", "y"]) {
        return Some(true);
    }
    is_any(["false", "0", "f", "no", "n"]).then_some(false)
}

/// Reads a date such as `2024-03-01`.
#[inline]
pub fn date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else {
        return None;
    };
    let (year, month, day) = (
        digits(&text[..4])?,
        digits(&text[5..7])?,
        digits(&text[8..])?,
    );
    calendar::days(year as u32, month as u32, day as u32)
}

/// Reads a time such as `2024-03-01T12:00:00.5`, with `T` or a space. The seconds, or the whole
/// time, may be left out. Digits past the microsecond are dropped.
#[inline]
pub fn timestamp(text: &[u8]) -> Option<i64> {
    let (micros, rest) = date_and_time(text)?;
    rest.is_empty().then_some(micros)
}

/// Reads a [`timestamp`], then `Z`, `UTC`, `+02`, `+0200` or `+02:00`. No zone means UTC.
pub fn timestamptz(text: &[u8]) -> Option<i64> {
    let (micros, rest) = date_and_time(text)?;
    let minutes = match rest.strip_prefix(b" ").unwrap_or(rest) {
        b"" | b"Z" | b"z" | b"UTC" => 0,
        [b'+', offset @ ..] => offset_minutes(offset)?,
        [b'-', offset @ ..] => -offset_minutes(offset)?,
        _ => return None,
    };
    Some(micros - minutes * 60_000_000).filter(|micros| MICROS.contains(micros))
}

fn offset_minutes(text: &[u8]) -> Option<i64> {
    let (hours, rest) = two_digits(text, 23)?;
    let minutes = match rest {
        [] => 0,
        [_, _] => two_digits(rest, 59)?.0,
        [b':', _, _] => two_digits(&rest[1..], 59)?.0,
        _ => return None,
    };
    Some(60 * hours + minutes)
}

#[inline]
fn two_digits(text: &[u8], most: u64) -> Option<(i64, &[u8])> {
    let (pair, rest) = text.split_at_checked(2)?;
    Some((digits(pair).filter(|number| *number <= most)? as i64, rest))
}

#[inline]
fn date_and_time(text: &[u8]) -> Option<(i64, &[u8])> {
    let (day, rest) = text.split_at_checked(10)?;
    let midnight = i64::from(date(day)?) * MICROS_PER_DAY;
    let [b'T' | b't' | b' ', time @ ..] = rest else {
        return rest.is_empty().then_some((midnight, rest));
    };
    let (hours, rest) = two_digits(time, 23)?;
    let (minutes, rest) = two_digits(rest.strip_prefix(b":")?, 59)?;
    let micros = midnight + (60 * hours + minutes) * 60_000_000;
    let [b':', rest @ ..] = rest else {
        return Some((micros, rest));
    };
    let (seconds, rest) = two_digits(rest, 59)?;
    let micros = micros + seconds * 1_000_000;
    let [b'.' | b',', rest @ ..] = rest else {
        return Some((micros, rest));
    };
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let kept = count.min(6);
    let fraction = digits(&rest[..kept])? as i64 * 10_i64.pow(6 - kept as u32);
    (count > 0).then(|| (micros + fraction, &rest[count..]))
}

/// Reads `12.5`, `-.5` or `1.25e3` in the units of `decimal`. A number is never rounded.
pub fn decimal(text: &[u8], decimal: DecimalType) -> Option<i128> {
    let (is_negative, text) = sign(text);
    let (text, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&text[..at], i32::try_from(integer(&text[at + 1..])?).ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = match text.iter().position(|byte| *byte == b'.') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (text, &[][..]),
    };
    let count = whole.len() + fraction.len();
    if count == 0 {
        return None;
    }
    // This many digits are worth a unit or more. Those after them must be zeros.
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(decimal.scale);
    let mut units = 0_i128;
    for (place, byte) in (0..).zip(whole.iter().chain(fraction)) {
        match byte {
            b'0'..=b'9' if place < kept => {
                units = units.checked_mul(10)?.checked_add((byte - b'0').into())?;
            }
            b'0' => {}
            _ => return None,
        }
    }
    if let (zeros @ 1.., 1..) = (kept - count as i64, units) {
        units = units.checked_mul(power_of_ten((zeros <= 38).then_some(zeros as u8)?))?;
    }
    (decimal.holds(units)).then_some(if is_negative { -units } else { units })
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(mrhost_testing::seeded(5000))]

        #[test]
        fn floats_read_as_the_standard_library_reads_them(
            text in "[-+]?[0-9]{0,10}[.]{0,2}[0-9]{0,10}(e[0-9])?"
        ) {
            let expected = text.parse().ok().map(f64::to_bits);
            assert_eq!(float(text.as_bytes()).map(f64::to_bits), expected);
        }
    }

    #[test]
    fn decimals_are_exact_or_refused() {
        let parsed = |text: &str| decimal(text.as_bytes(), DecimalType::new(5, 2).unwrap());
        let good = [
            ("12.5", 1250),
            ("-.5", -50),
            ("+7.", 700),
            ("999.990", 99_999),
        ];
        let exponents = [("1.25e2", 12_500), ("1200E-4", 12), ("0e99", 0)];
        for (text, units) in good.into_iter().chain(exponents) {
            assert_eq!(parsed(text), Some(units), "{text}");
        }
        for text in [
            "", ".", "-", "1000", "0.001", "1e3", "1e99", "1,5", "1.2.3", "e1", "NaN",
        ] {
            assert_eq!(parsed(text), None, "{text}");
        }
    }

    #[test]
    fn timestamps_take_the_usual_spellings() {
        let noon = 1_709_294_400_000_000;
        for text in [
            "2024-03-01T12:00:00",
            "2024-03-01 12:00",
            "2024-03-01 12:00:00.0000009",
        ] {
            assert_eq!(timestamp(text.as_bytes()), Some(noon), "{text}");
        }
        for zoned in [
            "12:00:00Z",
            "12:00:00 UTC",
            "14:00+02",
            "06:30:00-0530",
            "13:00:00 +01:00",
        ] {
            let text = format!("2024-03-01 {zoned}");
            assert_eq!(timestamptz(text.as_bytes()), Some(noon), "{text}");
            assert_eq!(timestamp(text.as_bytes()), None, "{text}");
        }
        assert_eq!(timestamp(b"1969-12-31T23:59:59.5"), Some(-500_000));
        for text in [
            "2023-02-29",
            "2024-03-01T24:00",
            "2024-03-01T12:00:00.",
            "0001-01-01T00:00+01",
        ] {
            assert_eq!(timestamptz(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn integers_read_as_the_standard_library_reads_them() {
        for text in [
            "",
            "-",
            "+5",
            "-0",
            "007",
            "1.0",
            " 1",
            "-9223372036854775808",
            "9223372036854775808",
        ] {
            assert_eq!(integer(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }
}
