//! Finds the flag or the type that would read a value, by trying them on it.

use mrhost_batch::{Column, DecimalType, calendar, language, parse};
use mrhost_core::escape;

use super::BadValue;
use super::dates::{self, Moment};

pub(super) const OTHER_TYPE: &str = "give the column a type that holds it";

/// Each format is tried with `/`, `.`, `-`, a space or nothing between its parts.
const DATE_FORMATS: [&str; 7] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%b/%y", "%b/%d/%y",
];
const OTHER_FORMATS: [&str; 13] = [
    "%Y%m%d",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S %z %Y",
    "%a %b %d %H:%M:%S UTC %Y",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M",
    "%Y%m%dT%H%M%S",
    "%d.%m.%Y %H.%M",
    "%Y-%m-%d-%H.%M.%S%.f",
    "%Y-%m-%dT%H:%M:%S%.6f",
    "%Y-%m-%d %H:%M:%S%.6f",
];
/// This is a spreadsheet's day 0, in days since 1970.
const SPREADSHEET_EPOCH: i32 = -25_569;

/// Makes the error for text that spells no value of the column's type. `moment` is the time that it
/// spells, if any.
#[cold]
pub(super) fn misspelled(text: &[u8], column: &Column, moment: Option<Moment>) -> BadValue {
    let (column, trimmed) = (column.required(), text.trim_ascii());
    let not_its_type = format!("not {}", column.kind());
    let refuse = |help: &'static str| BadValue::unreadable(text, &not_its_type, help);
    match (column, moment) {
        (Column::Dates(_) | Column::Timestamps(_), Some(Moment { has_zone: true, .. })) => {
            refuse("a time with a zone needs the type timestamptz")
        }
        (Column::Dates(_), Some(_)) => refuse("a date with a time needs the type timestamp"),
        (Column::Dates(_) | Column::Timestamps(_) | Column::TimestampsTz(_), _) => {
            misspelled_time(trimmed, &not_its_type)
        }
        (Column::Bytes(_), _) => {
            refuse("bytes are read from base64: give other text the type text")
        }
        _ => match for_number(trimmed, column) {
            Some(help) => BadValue::unreadable(text, &not_its_type, help),
            None if is_adorned_number(trimmed) && !matches!(column, Column::Bools(_)) => refuse(
                "a number has only a sign, the digits 0 to 9 and a point: give the column the \
                 type text, and convert it in the job",
            ),
            None => refuse(OTHER_TYPE).or_skip(),
        },
    }
}

/// Returns whether `text` is a number with marks, such as `€12`, `12 %`, `(12.50)` or `12.50-`.
fn is_adorned_number(text: &[u8]) -> bool {
    str::from_utf8(text)
        .is_ok_and(|text| text.contains(char::is_numeric) && !text.contains(char::is_alphabetic))
}

fn misspelled_time(text: &[u8], not_its_type: &str) -> BadValue {
    let flags = flags_that_read(text);
    let named = flags.join(" or ");
    if let Some(day) = spreadsheet_day(text) {
        let cause = format!("which may be a spreadsheet's day number for {day}");
        let help = "format the column as dates before it is saved, or give it the type float";
        return BadValue::unreadable(text, &cause, help);
    } else if dates::has_nanoseconds(text) {
        let cause = "which has digits past the microsecond that no timestamp holds";
        let cut = match flags.is_empty() {
            true => String::new(),
            false => format!("; or drop those digits with {named}"),
        };
        let help = format!("give the column the type text{cut}");
        return BadValue::unreadable(text, cause, help);
    } else if flags.is_empty() && parse::integer(text).is_some() && text.len() > 16 {
        let cause = "which may count nanoseconds, and no timestamp holds those";
        let help = "give the column the type int, and convert it in the job";
        return BadValue::unreadable(text, cause, help);
    } else if named == "--timestamp-format %s" {
        let help =
            format!("name the unit, as in {named} for seconds or {named}%3f for milliseconds");
        return BadValue::unreadable(text, not_its_type, help);
    } else if ends_in_zone_name(text) {
        let cause = "whose zone has a name, which may stand for several offsets";
        let help = "write the zone as an offset, such as +02:00, or give the column the type text";
        return BadValue::unreadable(text, cause, help);
    }
    match flags.len() {
        0 => {
            let help =
                "if it is a date, name its spelling with --date-format, in the codes of strptime";
            BadValue::unreadable(text, not_its_type, help).or_skip()
        }
        1 => BadValue::unreadable(
            text,
            not_its_type,
            format!("name the spelling, as in {named}"),
        ),
        _ => {
            let cause = "an ambiguous date, which can be read in several ways";
            BadValue::unreadable(text, cause, format!("name the spelling, as in {named}"))
        }
    }
}

/// Returns the flags that would read `text`, each with its value and quoted for a shell.
fn flags_that_read(text: &[u8]) -> Vec<String> {
    let whole_digits = (text.strip_prefix(b"-").unwrap_or(text).iter())
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let count = match whole_digits {
        ..=10 if dates::has_nanoseconds(text) => "%s%.6f",
        ..=10 => "%s",
        11..=13 => "%s%3f",
        14..=16 => "%s%6f",
        _ => "%s%9f",
    };
    // In a format a space also matches nothing, and a number may be short of digits.
    let separator = text.iter().find(|byte| b"/.- ".contains(byte));
    let separator = match whole_digits {
        6 | 8 => Some(String::new()),
        ..=2 => separator.map(|byte| char::from(*byte).to_string()),
        _ => None,
    };
    let dates = DATE_FORMATS
        .iter()
        .filter_map(|format| Some(format.replace('/', separator.as_ref()?)));
    let is_compact = |format: &&str| format.starts_with("%Y%m%d") && !format.contains('T');
    let others = OTHER_FORMATS
        .into_iter()
        .filter(|format| !is_compact(format) || whole_digits == format.len() + 2);
    let flag = |format: String| match (
        format.contains("%H") || format.contains("%s"),
        format.contains(' '),
    ) {
        (true, true) => format!("--timestamp-format '{format}'"),
        (true, false) => format!("--timestamp-format {format}"),
        (false, true) => format!("--date-format '{format}'"),
        (false, false) => format!("--date-format {format}"),
    };
    (dates.chain(others.chain([count]).map(String::from)))
        .filter(|format| dates::by_format(format, text).is_some())
        .map(flag)
        .collect()
}

/// Returns the date, if `text` is a number of five digits and perhaps a fraction of a day.
fn spreadsheet_day(text: &[u8]) -> Option<String> {
    let day = parse::float(text).filter(|day| (1e4..1e5).contains(day))?;
    let mut date = Vec::new();
    calendar::print_date(SPREADSHEET_EPOCH + day as i32, &mut date);
    String::from_utf8(date).ok()
}

/// Returns whether `text` is like `2024-07-01 12:00 CEST` or `2024-07-01 12:00 Europe/Berlin`.
fn ends_in_zone_name(text: &[u8]) -> bool {
    let Some(space) = text.iter().rposition(|byte| *byte == b' ') else {
        return false;
    };
    let (time, name) = (&text[..space], &text[space + 1..]);
    name.len() >= 3
        && name
            .iter()
            .all(|byte| byte.is_ascii_alphabetic() || b"/_".contains(byte))
        && dates::usual(time).is_some()
}

/// Names a type that holds every digit of `text`, if that is a number and `column` holds numbers.
pub(super) fn for_number(text: &[u8], column: &Column) -> Option<String> {
    let least_scale = match column.required() {
        Column::Integers(_) | Column::Floats(_) => 0,
        Column::Decimals(decimal, _) => decimal.scale,
        _ => return None,
    };
    let number = parse::float(text)?;
    let precision = DecimalType::MAX_PRECISION;
    let holds = |scale: &u8| {
        parse::decimal(
            text,
            DecimalType {
                precision,
                scale: *scale,
            },
        )
        .is_some()
    };
    Some(match (least_scale..=precision).find(holds) {
        Some(scale) => format!(
            "give the column the type decimal({precision},{scale}), or float if it may be rounded"
        ),
        None if number.is_finite() || !text.iter().any(u8::is_ascii_digit) => {
            "give the column the type float, or text to keep every digit".into()
        }
        None => "give the column the type text".into(),
    })
}

/// Returns the help for a missing column, where the input has the similar name `found`.
pub(super) fn for_name(found: &str) -> String {
    let name = escape::excerpt(language::quote(found).as_bytes(), 200);
    format!("write {name} in the schema; if these are two columns, name both there")
}
