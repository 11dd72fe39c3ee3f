//! Days and microseconds since 1970, in the Gregorian calendar, for the years 1 to 9999.

use std::ops::RangeInclusive;

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// Dates run from 0001-01-01 to 9999-12-31, as they do in Python's `datetime` and in SQL.
pub const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
pub const MICROS: RangeInclusive<i64> =
    *DAYS.start() as i64 * MICROS_PER_DAY..=(*DAYS.end() as i64 + 1) * MICROS_PER_DAY - 1;

/// The arithmetic counts from 0000-03-01, so that a leap day ends its year.
const DAYS_BEFORE_1970: i32 = 719_468;

/// Counts the days before 1 March of `year`.
fn days_before_year(year: u32) -> u32 {
    365 * year + year / 4 - year / 100 + year / 400
}

/// Counts the days of the year before a month, where March is month 0.
fn days_before_month(month: u32) -> u32 {
    (153 * month + 2) / 5
}

/// Returns a date as days since 1970, if there is such a date.
#[inline]
pub fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let last = match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    if !(1..=9999).contains(&year) || !(1..=last).contains(&day) {
        return None;
    }
    let before =
        days_before_year(year - u32::from(month < 3)) + days_before_month((month + 9) % 12);
    Some((before + day - 1) as i32 - DAYS_BEFORE_1970)
}

/// Returns the year, month and day of one of [`DAYS`].
fn civil(days: i32) -> (u32, u32, u32) {
    let count = (days + DAYS_BEFORE_1970) as u32;
    // 400 years have 146,097 days. This guess is right, or one too high.
    let guess = (count + 2) * 400 / 146_097;
    let year = guess - u32::from(days_before_year(guess) > count);
    let of_year = count - days_before_year(year);
    let month = (5 * of_year + 2) / 153;
    let day = of_year - days_before_month(month) + 1;
    (year + u32::from(month >= 10), (month + 2) % 12 + 1, day)
}

fn digits<const N: usize>(mut number: u32, out: &mut Vec<u8>) {
    let mut text = [b'0'; N];
    for digit in text.iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&text);
}

pub fn print_date(days: i32, out: &mut Vec<u8>) {
    let (year, month, day) = civil(days);
    digits::<4>(year, out);
    for number in [month, day] {
        out.push(b'-');
        digits::<2>(number, out);
    }
}

/// Prints the date, `separator` and the time, with 0, 3 or 6 digits of a second's fraction.
pub fn print_timestamp(micros: i64, separator: u8, out: &mut Vec<u8>) {
    print_date(micros.div_euclid(MICROS_PER_DAY) as i32, out);
    let of_day = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = ((of_day / 1_000_000) as u32, (of_day % 1_000_000) as u32);
    let clock = [seconds / 3600, seconds / 60 % 60, seconds % 60];
    for (lead, number) in [separator, b':', b':'].into_iter().zip(clock) {
        out.push(lead);
        digits::<2>(number, out);
    }
    if fraction > 0 {
        out.push(b'.');
        match fraction % 1000 {
            0 => digits::<3>(fraction / 1000, out),
            _ => digits::<6>(fraction, out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_agrees_with_jiff() {
        let mut date = jiff::civil::date(1, 1, 1);
        for number in DAYS {
            let (year, month, day) = (date.year() as u32, date.month() as u32, date.day() as u32);
            assert_eq!(civil(number), (year, month, day));
            assert_eq!(days(year, month, day), Some(number));
            date = date.tomorrow().unwrap_or(date);
        }
        assert_eq!(days(1970, 1, 1), Some(0));
        assert_eq!(days(1900, 2, 29), None);
    }
}
