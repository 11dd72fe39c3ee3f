//! Dates and times, in the years 1 to 9999 of the proleptic Gregorian calendar.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Error, Result};

/// From 0001-01-01 to 9999-12-31.
const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// A day. It parses from and prints as `2024-03-01`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub(crate) i32);

/// A date and a time of day, to the microsecond, in no zone. It parses from and prints as
/// `2024-03-01T12:00:00`, with a fraction if it has one. A space may stand for the `T`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) i64);

/// An instant. It prints as `2024-03-01T12:00:00Z`, and also parses with an offset such as
/// `+02:00`. With none it is in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimestampTz(Timestamp);

fn first_day_of(year: i32) -> i32 {
    let past = year - 1;
    DAYS.start() + 365 * past + past / 4 - past / 100 + past / 400
}

/// The days of `year` before `month`, which is 1 to 13.
fn days_before(year: i32, month: u32) -> u32 {
    const COMMON: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    COMMON[month as usize - 1] + u32::from(is_leap && month > 2)
}

impl Date {
    /// The date, if there is one such in the years 1 to 9999.
    pub fn new(year: i32, month: u32, day: u32) -> Option<Self> {
        if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
            return None;
        }
        let before = days_before(year, month);
        let exists = (1..=days_before(year, month + 1) - before).contains(&day);
        exists.then(|| Self(first_day_of(year) + (before + day - 1) as i32))
    }

    /// So many days after 1970-01-01, if that is in the years 1 to 9999.
    pub fn from_days(days: i32) -> Option<Self> {
        DAYS.contains(&days).then_some(Self(days))
    }

    /// Days since 1970-01-01.
    pub fn days(self) -> i32 {
        self.0
    }

    /// The year, the month and the day. The last two count from 1.
    pub fn year_month_day(self) -> (i32, u32, u32) {
        // 400 years have 146,097 days, which gives the year or the one before it.
        let mut year = 1 + (self.0 - DAYS.start()) * 400 / 146_097;
        year += i32::from(first_day_of(year + 1) <= self.0);
        let day = (self.0 - first_day_of(year)) as u32;
        let mut month = 1 + day / 31;
        month += u32::from(days_before(year, month + 1) <= day);
        (year, month, 1 + day - days_before(year, month))
    }

    /// That time on this day, if a clock can show it.
    pub fn at(self, hour: u32, minute: u32, second: u32) -> Option<Timestamp> {
        let seconds = || i64::from(3600 * hour + 60 * minute + second);
        let exists = hour < 24 && minute < 60 && second < 60;
        exists.then(|| Timestamp(i64::from(self.0) * DAY + seconds() * SECOND))
    }
}

impl Timestamp {
    /// So many microseconds after 1970-01-01 00:00, if that is in the years 1 to 9999.
    pub fn from_micros(micros: i64) -> Option<Self> {
        DAYS.contains(&Self(micros).date().0)
            .then_some(Self(micros))
    }

    /// Microseconds since 1970-01-01 00:00.
    pub fn micros(self) -> i64 {
        self.0
    }

    /// The day that it falls on.
    pub fn date(self) -> Date {
        Date(self.0.div_euclid(DAY) as i32)
    }

    /// The hour, the minute and the whole second.
    pub fn hour_minute_second(self) -> (u32, u32, u32) {
        let seconds = (self.0.rem_euclid(DAY) / SECOND) as u32;
        (seconds / 3600, seconds / 60 % 60, seconds % 60)
    }

    /// The instant at which clocks in UTC show this.
    pub fn and_utc(self) -> TimestampTz {
        TimestampTz(self)
    }
}

impl TimestampTz {
    /// What clocks in UTC show at this instant.
    pub fn utc(self) -> Timestamp {
        self.0
    }
}

/// Takes `separator` and then `count` digits from the start of `text`.
fn digits(text: &mut &str, separator: &str, count: usize) -> Option<u32> {
    let (digits, rest) = text.strip_prefix(separator)?.split_at_checked(count)?;
    *text = rest;
    (digits.chars()).try_fold(0, |number, digit| Some(10 * number + digit.to_digit(10)?))
}

fn date(text: &mut &str) -> Option<Date> {
    let year = digits(text, "", 4)? as i32;
    Date::new(year, digits(text, "-", 2)?, digits(text, "-", 2)?)
}

/// Digits past the microsecond are dropped.
fn timestamp(text: &mut &str) -> Option<Timestamp> {
    let date = date(text)?;
    let Some(time) = text.strip_prefix(['T', 't', ' ']) else {
        return date.at(0, 0, 0);
    };
    *text = time;
    let (hour, minute) = (digits(text, "", 2)?, digits(text, ":", 2)?);
    if !text.starts_with(':') {
        return date.at(hour, minute, 0);
    }
    let whole = date.at(hour, minute, digits(text, ":", 2)?)?;
    let Some(mut fraction) = text.strip_prefix('.') else {
        return Some(whole);
    };
    *text = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let count = (fraction.len() - text.len()).min(6);
    let micros = digits(&mut fraction, "", count)? * 10_u32.pow(6 - count as u32);
    (count > 0).then_some(Timestamp(whole.0 + i64::from(micros)))
}

fn instant(text: &mut &str) -> Option<TimestampTz> {
    let local = timestamp(text)?;
    *text = text.strip_prefix(' ').unwrap_or(text);
    if matches!(*text, "" | "Z" | "z" | "UTC") {
        *text = "";
        return Some(local.and_utc());
    }
    let (mark, sign) = if text.starts_with('-') {
        ("-", -1)
    } else {
        ("+", 1)
    };
    let hours = digits(text, mark, 2)?;
    let minutes = match text.len() {
        0 => 0,
        2 => digits(text, "", 2)?,
        _ => digits(text, ":", 2)?,
    };
    let offset = Date(0).at(hours, minutes, 0)?.0;
    Timestamp::from_micros(local.0 - sign * offset).map(Timestamp::and_utc)
}

macro_rules! text_form {
    ($type:ty, $parse:ident, $expected:literal) => {
        impl FromStr for $type {
            type Err = Error;
            fn from_str(mut text: &str) -> Result<Self> {
                let parsed = $parse(&mut text).filter(|_| text.is_empty());
                parsed.ok_or_else(|| concat!("expected ", $expected).into())
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

text_form!(Date, date, "a date such as 2024-03-01");
text_form!(Timestamp, timestamp, "a time such as 2024-03-01T12:00:00");
text_form!(TimestampTz, instant, "a time such as 2024-03-01T12:00:00Z");

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.year_month_day();
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hour, minute, second) = self.hour_minute_second();
        write!(f, "{}T{hour:02}:{minute:02}:{second:02}", self.date())?;
        match self.0.rem_euclid(SECOND) {
            0 => Ok(()),
            micros if micros % 1000 == 0 => write!(f, ".{:03}", micros / 1000),
            micros => write!(f, ".{micros:06}"),
        }
    }
}

impl fmt::Display for TimestampTz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}Z", self.0)
    }
}
