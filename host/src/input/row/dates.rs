//! Dates and times as people and programs write them, beyond ISO 8601.

use jiff::fmt::strtime::BrokenDownTime;

use crate::format::batch::calendar::{self, MICROS, MICROS_PER_DAY};
use crate::format::batch::parse;
use crate::support::flag::Parsed;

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

/// Microseconds since 1970. With a zone, they are in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Moment {
    pub micros: i64,
    pub has_zone: bool,
}

/// Checks a format for `--date-format` or `--timestamp-format`, by writing a date and reading it.
pub(crate) fn check_format(format: &str) -> Parsed<String> {
    let sample = jiff::civil::datetime(2024, 11, 23, 0, 0, 0, 0).to_zoned(jiff::tz::TimeZone::UTC);
    let sample = sample.expect("the date exists");
    let text = jiff::fmt::strtime::format(format, &sample).ok();
    match text.and_then(|text| by_format(format, text.as_bytes())) {
        Some(read) if read.micros == sample.timestamp().as_microsecond() => Ok(format.into()),
        _ => {
            Err("expected a year, a month and a day as strptime has them, such as %d/%m/%Y".into())
        }
    }
}

/// Reads `text` as `format`. If that has no time, one may follow the date.
pub(super) fn by_format(format: &str, text: &[u8]) -> Option<Moment> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let rest = &text[length..];
    if parts.timestamp().is_some() || parts.offset().is_some() {
        let micros = parts.to_timestamp().ok()?.as_microsecond();
        // A count of seconds is in UTC, but says nothing of a zone.
        let has_zone = parts.offset().is_some();
        return (rest.is_empty() && MICROS.contains(&micros))
            .then_some(Moment { micros, has_zone });
    }
    let date = parts.to_date().ok()?;
    // %Y would take the 24 of 01/03/24 for the year 24.
    let year = u32::try_from(date.year()).ok().filter(|it| *it >= 100)?;
    let days = calendar::days(year, date.month() as u32, date.day() as u32)?;
    if parts.hour().is_none() {
        return with_time(days, rest);
    }
    let of_day = (parts.to_time().ok()?).duration_since(jiff::civil::Time::midnight());
    rest.is_empty().then_some(Moment {
        micros: i64::from(days) * MICROS_PER_DAY + of_day.as_micros() as i64,
        has_zone: false,
    })
}

/// A date whose year comes first or whose month is a word, and perhaps a time.
pub(super) fn usual(text: &[u8]) -> Option<Moment> {
    let number = |digits: &[u8], lengths: std::ops::RangeInclusive<usize>| {
        let number = parse::integer(digits).filter(|_| lengths.contains(&digits.len()));
        number.map(|it| it as u32)
    };
    let (first, rest) = word(text);
    if first.len() == 8 && first[0].is_ascii_digit() {
        let digits = number(first, 8..=8)?;
        // With an earlier year, the digits are more likely in another order.
        let year = Some(digits / 10_000).filter(|it| *it > 1231)?;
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

/// Whether `text` starts with three numbers, of which the first is not a year.
pub(super) fn is_ambiguous(text: &[u8]) -> bool {
    let (first, rest) = word(text);
    let (second, rest) = word(skip_separator(rest));
    let (third, _) = word(skip_separator(rest));
    let is_number = |word: &&[u8]| word.first().is_some_and(u8::is_ascii_digit);
    [first, second, third].iter().all(is_number) && first.len() <= 2 && second.len() <= 2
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
        (name.as_bytes().get(..word.len())).is_some_and(|it| it.eq_ignore_ascii_case(word))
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
    // The rest is as ISO 8601 has it.
    const START: &[u8] = b"1970-01-01T00";
    let mut buffer = [0; 64];
    let iso = buffer.get_mut(..START.len() + rest.len())?;
    iso[..START.len()].copy_from_slice(START);
    iso[START.len()..].copy_from_slice(rest);
    let micros = midnight + hour * 3_600_000_000 + parse::timestamptz(iso)?;
    let has_zone = parse::timestamp(iso).is_none();
    (MICROS.contains(&micros)).then_some(Moment { micros, has_zone })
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
            assert!(usual(text.as_bytes()).is_none() && is_ambiguous(text.as_bytes()));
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
        let zoned = read("%d.%m.%Y %H.%M %z", "01.03.2024 01.30 +0200");
        assert_eq!(zoned, iso("2024-02-29T23:30Z"));
        for format in ["dd/MM/yyyy", "%d/%M/%Y", "%Y", "%"] {
            assert!(check_format(format).is_err(), "{format}");
        }
    }
}
