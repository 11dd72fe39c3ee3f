//! SQLite converts a value to its column's affinity. This finds the values that it would change.

use mrhost_batch::{Field, power_of_ten, print};
use rusqlite::Connection;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Affinity {
    /// This also stands for `INTEGER`, which stores values in the same way.
    Numeric,
    Real,
    Text,
    /// Nothing is converted.
    Blob,
}

impl Affinity {
    /// Applies the rules of <https://sqlite.org/datatype3.html>, in their order.
    pub(super) fn of(declared: &str, is_strict: bool) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        if has(&["INT"]) {
            Self::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || declared.is_empty() || (is_strict && declared == "ANY") {
            Self::Blob
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    /// Whether `field` can be read back from such a column: the same number, or the same text.
    pub(super) fn keeps(self, field: Field<'_>, sqlite: &Connection) -> rusqlite::Result<bool> {
        Ok(match (self, field) {
            (Self::Real, Field::Integer(number)) => number as f64 as i128 == i128::from(number),
            (Self::Text, Field::Float(number)) => {
                let text = sqlite.query_row("SELECT CAST(? AS TEXT)", [number], |row| row.get(0));
                text.map(|text: String| text.parse() == Ok(number))?
            }
            (Self::Numeric | Self::Real, Field::Text(text)) => {
                return self.keeps_text(str::from_utf8(text).unwrap_or_default(), sqlite);
            }
            (Self::Numeric | Self::Real, Field::Decimal(units, scale)) => {
                let is_integer =
                    self == Self::Numeric && scale == 0 && i64::try_from(units).is_ok();
                // A float keeps 15 digits, not counting the zeros that end a fraction.
                let zeros = (1..=scale)
                    .take_while(|digits| units % power_of_ten(*digits) == 0)
                    .count();
                is_integer || (units / power_of_ten(zeros as u8)).abs() < power_of_ten(15)
            }
            _ => true,
        })
    }

    /// Text that looks like a number becomes one, and survives only if that prints as the text.
    fn keeps_text(self, text: &str, sqlite: &Connection) -> rusqlite::Result<bool> {
        if let Ok(integer) = text.parse::<i64>() {
            let is_plain = itoa::Buffer::new().format(integer) == text;
            return Ok(is_plain && self.keeps(Field::Integer(integer), sqlite)?);
        }
        // SQLite ignores white space around a number, and may stop reading at a zero byte.
        let digits = text.split('\0').next().unwrap_or_default();
        let digits = digits.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
        let is_decimal = digits
            .bytes()
            .all(|byte| b"0123456789+-.eE".contains(&byte));
        let Some(number) = digits.parse::<f64>().ok().filter(|_| is_decimal) else {
            return Ok(true);
        };
        let mut as_java = Vec::new();
        print::field(Field::Float(number), &mut as_java);
        let is_plain = as_java == text.as_bytes() || format!("{number:?}") == text;
        Ok(is_plain && (self == Self::Real || number.fract() != 0.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use rusqlite::types::Value;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(1000))]

        #[test]
        fn text_is_refused_only_if_converted_and_passed_only_if_its_number_is_exact(
            text in vec(select(&b"00112599..ee+- \tx"[..]), 0..6),
            declared in select(&["INTEGER", "REAL", "DECIMAL(5)", "ANY", "VARCHAR(9)", "", "POINT"][..]),
        ) {
            let (sqlite, text) = (Connection::open_in_memory()?, String::from_utf8(text)?);
            sqlite.execute(&format!("CREATE TABLE t (c {declared})"), [])?;
            sqlite.execute("INSERT INTO t VALUES (?)", [&text])?;
            let is_kept = Affinity::of(declared, false).keeps(Field::Text(text.as_bytes()), &sqlite)?;
            let reads_back = match sqlite.query_row("SELECT c FROM t", [], |row| row.get(0))? {
                Value::Integer(number) => number.to_string() == text,
                // Whether 0.00001 or 1e-5 is the plain form is a matter of choice.
                Value::Real(number) if number != 0.0 && number.abs() < 1e-3 => is_kept && text.parse() == Ok(number),
                Value::Real(number) => format!("{number:?}") == text || (number.to_string() == text && text != "-0"),
                stored => stored == Value::Text(text.clone()),
            };
            prop_assert_eq!(is_kept, reads_back);
        }
    }
}
