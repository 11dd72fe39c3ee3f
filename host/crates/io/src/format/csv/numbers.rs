//! Numbers as spreadsheets save them: with a decimal comma, marks between thousands, or rounded.

use mrhost_batch::{Column, DataType, parse};

use super::tokenizer::{Dialect, Tokenizer};
use crate::format::spreadsheet::may_be_thousands;
use crate::input::row::guess::Guess;
use crate::input::row::{BadValue, Decoded, Spellings};

/// These may stand between thousands, as may the point or comma that does not start the decimals.
const OTHER_GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

const SAMPLE_ROWS: usize = 100;
const COMMA: &str = "if decimals follow a comma, use --csv-decimal ,";
const EITHER_MARK: &str =
    "name the mark that decimals follow, with --csv-decimal , or --csv-decimal .";

/// How one column writes its numbers.
#[derive(Clone, Copy)]
pub(super) enum Notation {
    /// Decimals follow a point, and nothing stands between thousands.
    Plain,
    /// Decimals follow a point, but a point before three digits might stand between thousands.
    Doubtful,
    /// `--csv-decimal` has named the mark that decimals follow.
    Named(char),
}

impl Notation {
    /// Returns `None` for a column that needs no more than the usual spellings.
    pub(super) fn of(
        kind: &DataType,
        decimal_mark: Option<char>,
        delimiter: &[u8],
        shown_mark: Option<char>,
    ) -> Option<Self> {
        // Spreadsheets use semicolons just where the comma is the decimal mark.
        let may_have_commas = shown_mark.map_or(delimiter == b";", |mark| mark == ',');
        match (kind.required(), decimal_mark) {
            (DataType::Integer | DataType::Float | DataType::Decimal(_), Some(mark)) => {
                Some(Self::Named(mark))
            }
            (DataType::Integer, None) if shown_mark != Some('.') => Some(Self::Doubtful),
            (DataType::Float | DataType::Decimal(_), None) if may_have_commas => {
                Some(Self::Doubtful)
            }
            (DataType::Integer | DataType::Decimal(_), None) => Some(Self::Plain),
            _ => None,
        }
    }

    /// Adds the number that `text` spells to `column`, which is not optional.
    #[inline]
    pub(super) fn push(self, text: &[u8], column: &mut Column, spellings: &Spellings) -> Decoded {
        if let Column::Integers(numbers) = column
            && let Some(number) = parse::integer(text)
        {
            numbers.push(number);
            return Ok(());
        }
        let trimmed = text.trim_ascii();
        let rewritten;
        let number = match self {
            Self::Named(mark) => {
                rewritten = plain(trimmed, mark).ok_or_else(|| other_mark(text, mark))?;
                rewritten.as_bytes()
            }
            Self::Doubtful if may_be_thousands(trimmed) => return Err(ambiguous(text)),
            _ => text,
        };
        if !matches!(column, Column::Floats(_)) && is_rounded(number.trim_ascii()) {
            return Err(rounded(text));
        }
        spellings.push(number, column)
    }
}

/// Returns the decimal mark that the rows at the start of `sample` show. `places` are the columns
/// that the schema reads as numbers, which count for more than the others.
pub(super) fn shown_mark(mut sample: &[u8], dialect: &Dialect, places: &[usize]) -> Option<char> {
    let mut tokenizer = Tokenizer::new(dialect.clone());
    let (mut has_point, mut has_comma) = (false, false);
    for _ in (0..SAMPLE_ROWS).take_while(|_| !places.is_empty()) {
        tokenizer.clear();
        let pushed = tokenizer.push(sample, false);
        let Some(line_end) = pushed.line_end else {
            break;
        };
        for number in places
            .iter()
            .map(|place| tokenizer.field(*place).0.trim_ascii())
        {
            if number.contains(&b',') {
                return Some(',');
            }
            has_point |= number.contains(&b'.')
                && parse::float(number).is_some()
                && !may_be_thousands(number);
        }
        let needs_comma = |field: &[u8]| field.contains(&b',') && advice(field) == Some(COMMA);
        has_comma = has_comma || tokenizer.fields().any(needs_comma);
        sample = &sample[pushed.length + line_end..];
    }
    (has_point.then_some('.')).or(has_comma.then_some(','))
}

/// Returns the mark that decimals follow, if the rows at the start of `sample` have a number with a
/// comma that only this mark reads, and none that only the other does. Unless semicolons separate
/// the fields, `1,5` may well be a list.
pub(super) fn evident_mark(mut sample: &[u8], dialect: &Dialect) -> Option<char> {
    let mut tokenizer = Tokenizer::new(dialect.clone());
    let (mut needs_comma, mut needs_point, mut groups_by_comma) = (false, false, false);
    for _ in 0..SAMPLE_ROWS {
        tokenizer.clear();
        let pushed = tokenizer.push(sample, false);
        let Some(line_end) = pushed.line_end else {
            break;
        };
        for field in tokenizer.fields().map(<[u8]>::trim_ascii) {
            let has_comma = field.contains(&b',');
            match [',', '.'].map(|mark| with_mark(field, mark).is_some()) {
                [true, false] => needs_comma |= has_comma,
                [false, true] => {
                    (needs_point, groups_by_comma) = (true, groups_by_comma || has_comma)
                }
                _ => {}
            }
        }
        sample = &sample[pushed.length + line_end..];
    }
    match (needs_comma, needs_point) {
        (true, false) => (dialect.delimiter == b";").then_some(','),
        (false, true) => groups_by_comma.then_some('.'),
        _ => None,
    }
}

/// Returns the type of `text`, if it is a number. One that needs `--csv-decimal`, or that has lost
/// digits, counts too: its reader then says so, where text would hide it.
pub(super) fn guess(text: &[u8], mark: Option<char>) -> Option<Guess> {
    if is_rounded(text) && text.contains(&b'E') {
        return Guess::of_number(b"0");
    }
    let has_comma = text.contains(&b',');
    match mark {
        Some(mark) if has_comma || !text.contains(&b' ') => with_mark(text, mark),
        Some(_) => None,
        None if has_comma => with_mark(text, ',').or_else(|| with_mark(text, '.')),
        None => Guess::of_number(text),
    }
}

fn with_mark(text: &[u8], mark: char) -> Option<Guess> {
    // Four groups of digits between points are more likely an address.
    let is_address =
        text.iter().filter(|byte| **byte == b'.').count() == 3 && !text.contains(&b',');
    Guess::of_number(plain(text, mark).filter(|_| !is_address)?.as_bytes())
}

/// Returns `text` with a point for `decimal_mark`, and without the marks between its thousands. It
/// returns `None` if such a mark is out of place.
fn plain(text: &[u8], decimal_mark: char) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let group_mark = if decimal_mark == ',' { '.' } else { ',' };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_digit_or_mark = |c| c == group_mark || OTHER_GROUP_MARKS.contains(&c) || c.is_numeric();
    let rest = unsigned.trim_start_matches(is_digit_or_mark);
    let mut groups = unsigned[..unsigned.len() - rest.len()].split(|c: char| !c.is_numeric());
    let mut number = String::with_capacity(text.len());
    number.push_str(&text[..text.len() - unsigned.len()]);
    let first = groups.next()?;
    number.push_str(first);
    for group in groups {
        if group.len() != 3 || !(1..=3).contains(&first.len()) || first.starts_with('0') {
            return None;
        }
        number.push_str(group);
    }
    number.extend(
        rest.chars()
            .map(|c| if c == decimal_mark { '.' } else { c }),
    );
    (!rest.contains(group_mark)).then_some(number)
}

/// Returns whether a long number's exponent stands for lost digits, as in `4.00638E+12`. Excel
/// writes `E+`. Other programs use an exponent for round numbers too, so they get the benefit of
/// the doubt.
#[inline]
fn is_rounded(number: &[u8]) -> bool {
    let mut tail = number.len().saturating_sub(4)..number.len();
    let Some(at) = tail.rfind(|at| matches!(number[*at], b'e' | b'E')) else {
        return false;
    };
    let (digits, exponent) = (
        &number[..at],
        parse::integer(&number[at + 1..]).unwrap_or(0),
    );
    let decimals = (digits.split(|byte| *byte == b'.').nth(1)).map_or(0, <[u8]>::len) as i64;
    let is_long = match number[at..] {
        [b'E', b'+', ..] => exponent >= 8,
        [_, b'+', ..] => exponent >= 11 && decimals > 0,
        // Java and mrhost write no sign, and all the digits that a float has.
        _ => decimals >= 14,
    };
    is_long && exponent > decimals && parse::float(digits).is_some_and(|value| value != 0.0)
}

/// Returns the remedy for `text`, if `--csv-decimal` would make a number of it.
#[cold]
pub(super) fn advice(text: &[u8]) -> Option<&'static str> {
    let text = text.trim_ascii();
    let is_read = |mark| plain(text, mark).is_some_and(|n| parse::float(n.as_bytes()).is_some());
    match (is_read(','), is_read('.')) {
        _ if parse::float(text).is_some() => None,
        (true, true) => Some(EITHER_MARK),
        (true, false) => Some(COMMA),
        (false, true) => Some("if commas stand between thousands, use --csv-decimal ."),
        (false, false) => None,
    }
}

#[cold]
fn ambiguous(text: &[u8]) -> BadValue {
    let cause = "an ambiguous number: its point may start decimals or stand between thousands";
    BadValue::unreadable(text, cause, EITHER_MARK)
}

#[cold]
fn other_mark(text: &[u8], mark: char) -> BadValue {
    let cause = format!("not a number whose decimals follow '{mark}'");
    let help = "write all numbers with the same marks, or give the column the type text";
    BadValue::unreadable(text, &cause, help).or_skip()
}

#[cold]
fn rounded(text: &[u8]) -> BadValue {
    let cause = "which has lost its last digits, as when a spreadsheet saves a long id";
    let help = "export the column again as text, since this file no longer has the digits; \
                if the number need not be exact, give the column the type float";
    BadValue::unreadable(text, cause, help)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(500))]

        #[test]
        fn grouped_numbers_keep_their_digits(
            groups in prop::collection::vec("[0-9]{3}", 0..5),
            first in "-?[1-9][0-9]{0,2}",
            decimals in "[0-9]{1,4}",
            (between, mark) in prop::sample::select(vec![(".", ','), (",", '.'), ("\u{a0}", ','), ("'", '.')]),
        ) {
            let groups = [vec![first], groups].concat();
            let text = format!("{}{mark}{decimals}", groups.join(between));
            let expected = format!("{}.{decimals}", groups.concat());
            prop_assert_eq!(plain(text.as_bytes(), mark), Some(expected));
        }
    }

    #[test]
    fn a_mark_out_of_place_is_refused() {
        for text in [
            "1.5", "0.500", "1234.567", "1.23,4", "1,234.5", ".123", "1..234",
        ] {
            assert_eq!(plain(text.as_bytes(), ','), None, "{text}");
        }
    }
}
