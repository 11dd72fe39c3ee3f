//! Reads one field of CSV as a value of its column.

use mrhost_batch::Column;

use super::advice;
use super::numbers::{self, Notation};
use crate::format::jsonl::Decoder;
use crate::input::row::{BadValue, Decoded, Decoding, Origin, Spellings, guess};

pub(super) struct FieldReader {
    pub name: String,
    pub origin: Origin,
    /// This decodes a list, a map or a struct, which a field holds as JSON.
    pub nested: Option<Decoder>,
    pub notation: Option<Notation>,
    /// The column's type was inferred from the first rows.
    pub is_guessed: bool,
}

impl FieldReader {
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        text: &[u8],
        is_quoted: bool,
        column: &mut Column,
        decoding: &mut Decoding,
    ) -> Decoded {
        let spellings = &decoding.spec.spellings;
        if let Column::Optional(optional) = column {
            if spellings.is_null(text, is_quoted, &optional.values) {
                column.push_null();
                return Ok(());
            }
        } else if spellings.is_named_null(text)
            && !text.is_empty()
            && spellings.is_null(text, is_quoted, column)
        {
            return Err(BadValue::no_value("null", column));
        }
        if self.is_guessed && guess::would_change(text, column) {
            let help = "give the column the type text";
            return Err(BadValue::unreadable(
                text,
                "which a number would not keep",
                help,
            ));
        }
        let pushed = match (&mut self.nested, self.notation) {
            (Some(decoder), _) => decoder.push(text, column, decoding),
            (None, Some(notation)) => notation.push(text, column.present(), spellings),
            (None, None) => spellings.push(text, column.present()),
        };
        pushed.map_err(|bad| self.explain(bad, text, is_quoted, column, &decoding.spec.spellings))
    }

    /// Puts a remedy that only CSV has in place of a general one.
    #[cold]
    fn explain(
        &self,
        bad: BadValue,
        text: &[u8],
        is_quoted: bool,
        column: &Column,
        spellings: &Spellings,
    ) -> BadValue {
        let is_optional = matches!(column, Column::Optional(_));
        match column.required() {
            Column::Text(_) | Column::Bytes(_) => return bad,
            _ if is_optional => {}
            _ if text.trim_ascii().is_empty() => return BadValue::no_value("empty", column),
            _ if spellings.is_null(text, is_quoted, column) => {
                return BadValue::no_value("null", column);
            }
            _ => {}
        }
        let (text, cause) = (
            text.trim_ascii(),
            format!("not {}", column.required().kind()),
        );
        let holds_numbers = matches!(
            column.required(),
            Column::Integers(_) | Column::Floats(_) | Column::Decimals(..)
        );
        if holds_numbers
            && !matches!(self.notation, Some(Notation::Named(_)))
            && let Some(help) = numbers::advice(text)
        {
            return BadValue::unreadable(text, &cause, help);
        }
        let Some(word) = advice::as_argument(text).filter(|_| bad.may_be_damaged()) else {
            return bad;
        };
        match (column.required(), is_optional) {
            (Column::Bools(_), _) => {
                let help =
                    format!("name the spelling, with --csv-true {word} or --csv-false {word}");
                BadValue::unreadable(text, &cause, help).or_skip()
            }
            // The text may be an amount with its unit, and to call it null would lose it.
            _ if text.iter().any(u8::is_ascii_digit) && !text.starts_with(b"#") => bad,
            (_, true) => bad.or_else(&format!("if it means null, use --csv-null {word}")),
            (_, false) => bad.or_else(&format!(
                "if it means null, put ? after the type and use --csv-null {word}"
            )),
        }
    }
}
