//! Dates and times as people and programs write them, beyond ISO 8601.

use jiff::fmt::strtime::BrokenDownTime;
use mrhost_batch::calendar::{self, MICROS, MICROS_PER_DAY};
use mrhost_batch::{DecimalType, parse};
use mrhost_core::flag::Parsed;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// In a format, this code asks that digits past the microsecond be dropped.
const SIX_DECIMALS: &str = "%.6f";

/// Microseconds since 1970. With a zone, they are in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Moment {
    pub micros: i64,
    pub has_zone: bool,
}

/// Checks a format for `--date-format` or `--timestamp-format`, by writing a date and reading it.
pub fn check_format(format: &str) -> Parsed<String> {
    let sample = jiff::civil::datetime(2024, 11, 23, 0, 0, 0, 0).to_zoned(jiff::tz::TimeZone::UTC);
    let sample = sample.expect("the date exists");
    let text = jiff::fmt::strtime::format(format, &sample).ok();
    match text.and_then(|text| by_format(format, text.as_bytes())) {
        Some(read) if read.micros == sample.timestamp().as_microsecond() => Ok(format.into()),
        _ if format.contains("%Z") || format.contains("%Q") => Err(
            "expected %z for a zone, since only offsets such as +0200 are read, not names".into(),
        ),
        _ => {
            Err("expected a year, a month and a day as strptime has them, such as %d/%m/%Y".into())
        }
    }
}

/// Reads `text` as `format`. If the format has no time or no zone, the text may add one.
pub(super) fn by_format(format: &str, text: &[u8]) -> Option<Moment> {
    match format.strip_prefix("%s") {
        Some("" | "%.f") => return since_1970(text, 0, false),
        Some(SIX_DECIMALS) => return since_1970(text, 0, true),
        Some("%3f") => return since_1970(text, 3, false),
        Some("%6f") => return since_1970(text, 6, false),
        Some("%9f") => return since_1970(text, 9, false),
        _ => {}
    }
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let (rest, nanos) = (&text[length..], parts.subsec_nanosecond().unwrap_or(0));
    if nanos % 1000 != 0 && !format.contains(SIX_DECIMALS) {
        return None;
    } else if parts.timestamp().is_some() || parts.offset().is_some() {
        let mut micros = parts.to_timestamp().ok()?.as_nanosecond().div_euclid(1000) as i64;
        if let Some(whole) = parts.timestamp() {
            let sign = if text.starts_with(b"-") { -1 } else { 1 };
            micros = whole.as_second() * 1_000_000 + sign * i64::from(nanos / 1000);
        }
        // A count of seconds is in UTC, but says nothing of a zone.
        let has_zone = parts.offset().is_some();
        return (rest.is_empty() && MICROS.contains(&micros))
            .then_some(Moment { micros, has_zone });
    } else if parts.iana_time_zone().is_some() {
        return None;
    }
    let date = parts.to_date().ok()?;
    // %Y would take the 24 of 01/03/24 for the year 24.
    let year = u32::try_from(date.year())
        .ok()
        .filter(|year| *year >= 100)?;
    let days = calendar::days(year, date.month() as u32, date.day() as u32)?;
    if parts.hour().is_none() {
        return with_time(days, rest);
    }
    let of_day = (parts.to_time().ok()?).duration_since(jiff::civil::Time::midnight());
    let micros = i64::from(days) * MICROS_PER_DAY + of_day.as_micros() as i64;
    match rest {
        [] => Some(Moment {
            micros,
            has_zone: false,
        }),
        [b'.' | b',', ..] => None,
        zone => after(micros, b"1970-01-01T00:00:00", zone),
    }
}

/// Reads a count of units, of which a second has 10 to the power of `digits`. It may have a
/// fraction.
fn since_1970(text: &[u8], digits: u8, may_drop_nanos: bool) -> Option<Moment> {
    const ATTOS_PER_MICRO: i128 = 1_000_000_000_000;
    let attos = parse::decimal(
        text,
        DecimalType::new(DecimalType::MAX_PRECISION, 18 - digits)?,
    )?;
    let micros = i64::try_from(attos.div_euclid(ATTOS_PER_MICRO)).ok()?;
    let is_kept = may_drop_nanos || attos % ATTOS_PER_MICRO == 0;
    (is_kept && MICROS.contains(&micros)).then_some(Moment {
        micros,
        has_zone: false,
    })
}

/// Thirteen digits are milliseconds, of the years 2001 to 2286. As seconds they would lie past the
/// year 9999, and no date is spelled with so many.
pub(super) fn evident_milliseconds(text: &[u8]) -> Option<Moment> {
    let whole = text.split(|byte| *byte == b'.').next()?;
    let is_evident = whole.len() == 13 && whole[0] != b'0' && whole.iter().all(u8::is_ascii_digit);
    is_evident.then(|| since_1970(text, 3, false))?
}

/// Reads a time in ISO 8601, unless a digit would be lost.
#[inline]
pub(super) fn iso(text: &[u8]) -> Option<Moment> {
    const SEVENTH_DECIMAL: usize = "2024-03-01T12:00:00.123456".len();
    if text.get(SEVENTH_DECIMAL).is_some_and(u8::is_ascii_digit) && has_nanoseconds(text) {
        return None;
    }
    let moment = |has_zone| move |micros| Moment { micros, has_zone };
    (parse::timestamp(text).map(moment(false)))
        .or_else(|| parse::timestamptz(text).map(moment(true)))
}

/// Returns whether the last fraction in `text` has a digit other than 0 past its sixth.
pub(crate) fn has_nanoseconds(text: &[u8]) -> bool {
    let point = text.iter().rposition(|byte| b".,".contains(byte));
    let fraction = point.map_or(&[][..], |at| &text[at + 1..]);
    let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit());
    digits.skip(6).any(|digit| *digit != b'0')
}

/// Reads a date whose year comes first or whose month is a word, and any time after it.
pub(super) fn usual(text: &[u8]) -> Option<Moment> {
    let number = |digits: &[u8], lengths: std::ops::RangeInclusive<usize>| {
        let number = parse::integer(digits).filter(|_| lengths.contains(&digits.len()));
        number.map(|number| number as u32)
    };
    let (first, rest) = word(text);
    if first.len() == 8 && first[0].is_ascii_digit() {
        let digits = number(first, 8..=8)?;
        // With an earlier year, the digits are more likely in another order.
        let year = Some(digits / 10_000).filter(|year| *year > 1231)?;
        return with_time(
            calendar::days(year, digits / 100 % 100, digits % 100)?,
            rest,
        );
    }
    let (second, rest) = word(skip_separator(rest));
    let (third, rest) = word(skip_separator(rest));
    let (year, month, day) = match (month_named(first), month_named(second)) {
        (Some(month), _) => (third, month, second),
        (_, Some(month)) if first.len() == 4 => (first, month, third),
        (_, Some(month)) => (third, month, first),
        _ => (first, number(second, 1..=2)?, third),
    };
    let days = calendar::days(number(year, 4..=4)?, month, number(day, 1..=2)?)?;
    with_time(days, rest)
}

/// Cuts off a run of digits, or of letters.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let is_same = match text.first() {
        Some(b'0'..=b'9') => u8::is_ascii_digit,
        _ => u8::is_ascii_alphabetic,
    };
    text.split_at(text.iter().take_while(|byte| is_same(byte)).count())
}

fn skip_separator(text: &[u8]) -> &[u8] {
    match text {
        [b',' | b'.', b' ', rest @ ..] | [b'-' | b'/' | b'.' | b' ', rest @ ..] => rest,
        _ => text,
    }
}

fn month_named(word: &[u8]) -> Option<u32> {
    let starts = |name: &&str| {
        (name.as_bytes().get(..word.len())).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let index = (word.len() >= 3).then(|| MONTHS.iter().position(starts))??;
    Some(index as u32 + 1)
}

/// `time` is what follows the date: nothing, or a time such as ` 9:05 PM` or `T21:05:00+01`.
fn with_time(days: i32, time: &[u8]) -> Option<Moment> {
    let midnight = i64::from(days) * MICROS_PER_DAY;
    let time = match time {
        [] => b"00:00",
        [b',', b' ', time @ ..] | [b'T' | b't' | b' ' | b':', time @ ..] => time,
        _ => return None,
    };
    let (time, half_day) = match time {
        [time @ .., b'A' | b'a', b'M' | b'm'] => (time.trim_ascii_end(), Some(0)),
        [time @ .., b'P' | b'p', b'M' | b'm'] => (time.trim_ascii_end(), Some(12)),
        _ => (time, None),
    };
    let (hour, rest) = word(time);
    let hour = match (parse::integer(hour).filter(|_| hour.len() <= 2)?, half_day) {
        (hour @ 0..=23, None) => hour,
        (hour @ 1..=12, Some(half_day)) => hour % 12 + half_day,
        _ => return None,
    };
    after(midnight + hour * 3_600_000_000, b"1970-01-01T00", rest)
}

/// Adds to `micros` the end of a time, which is `rest`. `start` and `rest` together are ISO 8601.
fn after(micros: i64, start: &[u8], rest: &[u8]) -> Option<Moment> {
    let mut buffer = [0; 64];
    let text = buffer.get_mut(..start.len() + rest.len())?;
    text[..start.len()].copy_from_slice(start);
    text[start.len()..].copy_from_slice(rest);
    if let Some(zone) = text.last_chunk_mut().filter(|zone| *zone == b"GMT") {
        *zone = *b"UTC";
    }
    let mut moment = iso(text)?;
    moment.micros += micros;
    MICROS.contains(&moment.micros).then_some(moment)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn iso(text: &str) -> Option<Moment> {
        Some(Moment {
            micros: parse::timestamptz(text.as_bytes()).unwrap(),
            has_zone: text.ends_with('Z'),
        })
    }

    #[test]
    fn reads_the_spellings_that_have_one_meaning() {
        for text in [
            "2024/03/01",
            "2024.3.1",
            "20240301",
            "1 Mar 2024",
            "01-MAR-2024",
            "01mar2024",
            "March 1, 2024",
            "2024-Mar-01",
            "2024-03-01 12:00 am",
        ] {
            assert_eq!(usual(text.as_bytes()), iso("2024-03-01"), "{text}");
        }
        assert_eq!(usual(b"2024/3/1 9:05 PM"), iso("2024-03-01T21:05"));
        let apache = usual(b"01/Mar/2024:13:00:07 +0100");
        assert_eq!(apache, iso("2024-03-01T12:00:07Z"));
    }

    #[test]
    fn guesses_no_order_and_no_century() {
        for text in ["01/03/2024", "13/03/2024", "1.3.2024", "24-03-01 10:00"] {
            assert_eq!(usual(text.as_bytes()), None, "{text}");
        }
        for text in ["1-Mar-24", "01030102", "2024-02-30", "2024-03", "45352", ""] {
            assert_eq!(usual(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn reads_named_formats() {
        let read = |format, text: &str| by_format(&check_format(format).unwrap(), text.as_bytes());
        assert_eq!(read("%d/%m/%Y", "1/3/2024"), iso("2024-03-01"));
        assert_eq!(read("%m/%d/%y", "01/03/24 7:30"), iso("2024-01-03T07:30"));
        assert_eq!(read("%d/%m/%Y", "01/03/24"), None);
        assert_eq!(read("%s", "86401"), iso("1970-01-02T00:00:01"));
        assert_eq!(read("%s", "-0.5"), iso("1969-12-31T23:59:59.5"));
        assert_eq!(read("%s.%f", "1.25"), iso("1970-01-01T00:00:01.25"));
        assert_eq!(read("%s%3f", "5"), iso("1970-01-01T00:00:00.005"));
        assert_eq!(read("%s%9f", "1001"), None);
        assert_eq!(read("%F %T%.f", "2024-03-01 00:00:00.0000011"), None);
        let cut = read("%F %T%.6f", "2024-03-01 01:00:00.0000011+01");
        assert_eq!(cut, iso("2024-03-01T00:00:00.000001Z"));
        let zoned = read("%d.%m.%Y %H.%M %z", "01.03.2024 01.30 +0200");
        assert_eq!(zoned, iso("2024-02-29T23:30Z"));
        for format in ["dd/MM/yyyy", "%d/%M/%Y", "%Y", "%", "%F %T %Q"] {
            assert!(check_format(format).is_err(), "{format}");
        }
    }
}
