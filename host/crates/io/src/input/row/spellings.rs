//! Reads a column's values from text.

use base64::prelude::{BASE64_STANDARD, Engine};
use mrhost_batch::calendar::MICROS_PER_DAY;
use mrhost_batch::{Column, DataType, DecimalType, Strings, parse, print};

use super::dates::{self, Moment};
use super::{BadValue, Decoded, advice};

/// The spellings that flags have named, beside the usual ones.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Spellings {
    pub nulls: Vec<String>,
    pub trues: Vec<String>,
    pub falses: Vec<String>,
    pub date_formats: Vec<String>,
    pub timestamp_formats: Vec<String>,
}

/// None of these is a value of any type but text, except `NaN`.
const USUAL_NULLS: [&str; 9] = [
    "null", "na", "n/a", "#n/a", "<na>", "none", "nil", "nat", "nan",
];

#[inline]
pub fn push_text(text: &[u8], strings: &mut Strings) -> Decoded {
    if !text.is_ascii() && str::from_utf8(text).is_err() {
        return Err(BadValue::not_utf8());
    }
    strings.push(text);
    Ok(())
}

impl Spellings {
    /// Returns whether a field of CSV stands for null in `column`, which is not optional itself. In
    /// text only the plainest spellings do: `NA` is a country, and `Null` a name.
    #[inline]
    pub fn is_null(&self, text: &[u8], is_quoted: bool, column: &Column) -> bool {
        match column {
            Column::Text(_) | Column::Bytes(_) => {
                !is_quoted && (text.is_empty() || text == print::NULL || self.is_named_null(text))
            }
            _ if matches!(text, [b'0'..=b'9', ..]) => self.is_named_null(text.trim_ascii_end()),
            _ => self.is_null_word(text.trim_ascii(), column),
        }
    }

    #[inline]
    pub fn is_named_null(&self, text: &[u8]) -> bool {
        self.nulls.iter().any(|word| word.as_bytes() == text)
    }

    fn is_null_word(&self, text: &[u8], column: &Column) -> bool {
        let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
        let is_value = match column {
            Column::Floats(_) => is("nan"),
            Column::Bools(_) => self.named_truth(text).is_some(),
            _ => false,
        };
        let is_usual = text.is_empty() || text == print::NULL || USUAL_NULLS.into_iter().any(is);
        (is_usual && !is_value) || self.is_named_null(text)
    }

    /// Adds the scalar that `text` spells to `column`, which is not optional.
    #[inline]
    pub fn push(&self, text: &[u8], column: &mut Column) -> Decoded {
        match column {
            Column::Text(strings) => return push_text(text, strings),
            Column::Integers(numbers) => {
                if let Some(number) = parse::integer(text) {
                    numbers.push(number);
                    return Ok(());
                }
            }
            _ => {}
        }
        match self.push_other(text, column) {
            Some(()) => Ok(()),
            None => Err(self.misspelled(text, column)),
        }
    }

    #[cold]
    fn misspelled(&self, text: &[u8], column: &Column) -> BadValue {
        let moment = match column {
            Column::Dates(_) | Column::Timestamps(_) => self.instant(text.trim_ascii()),
            _ => None,
        };
        advice::misspelled(text, column, moment)
    }

    fn push_other(&self, text: &[u8], column: &mut Column) -> Option<()> {
        const ANY_INTEGER: DecimalType = DecimalType {
            precision: 19,
            scale: 0,
        };
        let trimmed = text.trim_ascii();
        match column {
            Column::Bytes(strings) => {
                BASE64_STANDARD.decode_vec(text, &mut strings.data).ok()?;
                strings.end_item();
            }
            // pandas writes 5.0 in a column of integers that has a null.
            Column::Integers(numbers) => {
                numbers.push(parse::decimal(trimmed, ANY_INTEGER)?.try_into().ok()?);
            }
            Column::Floats(numbers) => numbers.push(float(trimmed)?),
            Column::Decimals(decimal, units) => units.push(parse::decimal(trimmed, *decimal)?),
            Column::Bools(truths) => truths.push(self.truth(trimmed)?),
            Column::Dates(days) => {
                let moment = moment(trimmed, &self.date_formats, &self.timestamp_formats)?;
                let is_date = !moment.has_zone && moment.micros % MICROS_PER_DAY == 0;
                days.push(is_date.then_some((moment.micros / MICROS_PER_DAY) as i32)?);
            }
            Column::Timestamps(times) => {
                times.push(
                    self.instant(trimmed)
                        .filter(|moment| !moment.has_zone)?
                        .micros,
                );
            }
            Column::TimestampsTz(times) => times.push(self.instant(trimmed)?.micros),
            _ => return None,
        }
        Some(())
    }

    fn named_truth(&self, text: &[u8]) -> Option<bool> {
        let is_in = |words: &[String]| words.iter().any(|word| word.as_bytes() == text);
        (is_in(&self.trues).then_some(true)).or_else(|| is_in(&self.falses).then_some(false))
    }

    fn truth(&self, text: &[u8]) -> Option<bool> {
        (self.named_truth(text))
            .or_else(|| parse::boolean(text))
            .or_else(|| text.eq_ignore_ascii_case(b"on").then_some(true))
            .or_else(|| text.eq_ignore_ascii_case(b"off").then_some(false))
    }

    /// Adds the date or time that a JSON number stands for. Unlike text, it is not taken for the
    /// digits of a date unless a format is named, since it might also count seconds.
    pub fn push_counted_time(&self, number: &[u8], column: &mut Column) -> Decoded {
        let names_formats = !(self.timestamp_formats.is_empty() && self.date_formats.is_empty());
        match names_formats || dates::evident_milliseconds(number).is_some() {
            true => self.push(number, column),
            false => Err(advice::misspelled(number, column, None)),
        }
    }

    /// Returns the type of the date or time that `text` spells, if it spells one.
    pub(super) fn time_of(&self, text: &[u8]) -> Option<DataType> {
        let moment = self
            .instant(text)
            .filter(|_| dates::evident_milliseconds(text).is_none())?;
        let is_midnight = moment.micros % MICROS_PER_DAY == 0;
        Some(match moment.has_zone {
            true => DataType::TimestampTz,
            false if is_midnight && !text.contains(&b':') => DataType::Date,
            false => DataType::Timestamp,
        })
    }

    fn instant(&self, text: &[u8]) -> Option<Moment> {
        moment(text, &self.timestamp_formats, &self.date_formats)
    }
}

/// Named formats are tried first, since one may have the order year, day, month. The column's `own`
/// formats are tried before those of the `other` type.
fn moment(text: &[u8], own: &[String], other: &[String]) -> Option<Moment> {
    // A column has one unit, so none is inferred beside one that is named.
    let names_unit = || {
        own.iter()
            .chain(other)
            .any(|format| format.starts_with("%s"))
    };
    (own.iter().chain(other))
        .find_map(|format| dates::by_format(format, text))
        .or_else(|| dates::iso(text))
        .or_else(|| dates::usual(text))
        .or_else(|| dates::evident_milliseconds(text).filter(|_| !names_unit()))
}

/// Refuses digits that are too many for a float, which would read as infinity.
fn float(text: &[u8]) -> Option<f64> {
    parse::float(text).filter(|number| number.is_finite() || !text.iter().any(u8::is_ascii_digit))
}
