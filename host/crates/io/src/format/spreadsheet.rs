//! What a spreadsheet would make of a field of CSV. The writer and the reader must agree on it.

use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use mrhost_batch::parse;

/// This byte before a formula makes the cell text.
pub(crate) const GUARD: u8 = b'\'';

/// A phone number with its country code has so many digits. Fewer suggest arithmetic, like `+10-2`.
const PHONE_DIGITS: RangeInclusive<usize> = 7..=17;

/// Whether a spreadsheet might compute `text`. Leading apostrophes are ignored, so that removing
/// one from a guarded field always gives the text back.
#[inline]
pub(crate) fn is_formula(text: &[u8]) -> bool {
    let start = text.iter().position(|byte| !matches!(*byte, GUARD | b' '));
    match &text[start.unwrap_or(text.len())..] {
        [b'=' | b'\t' | b'\r', ..] => true,
        marked @ [b'+' | b'-' | b'@', ..] => !is_harmless(marked),
        _ => false,
    }
}

/// Whether the content of a field in double quotes is a formula with a guard before it.
#[inline]
pub(crate) fn is_guarded(content: &[u8]) -> bool {
    matches!(content, [GUARD, text @ ..] if is_formula(text))
}

/// Whether `number` is like `1.234`, which is over a thousand where decimals follow a comma.
#[inline]
pub(crate) fn may_be_thousands(number: &[u8]) -> bool {
    let ([b'-' | b'+', unsigned @ ..] | unsigned) = number;
    let [b'1'..=b'9', whole @ .., b'.', first, second, third] = unsigned else {
        return false;
    };
    whole.len() <= 2 && (whole.iter().chain([first, second, third])).all(u8::is_ascii_digit)
}

/// Whether `text`, which starts with a sign or `@`, is still no formula.
fn is_harmless(text: &[u8]) -> bool {
    let rest = &text[1..];
    rest.is_empty()
        || parse::float(text).is_some()
        || (text[0] == b'+' && (is_phone_number(rest) || is_base64(text)))
        || str::from_utf8(rest).is_ok_and(is_plain_words)
}

fn is_phone_number(text: &[u8]) -> bool {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_part = |byte: &u8| byte.is_ascii_digit() || b" -./()".contains(byte);
    PHONE_DIGITS.contains(&digits) && text.iter().all(is_part)
}

/// Whether `text` is base64 with padding or an unknown word, unlike a sum such as `+A1+B2/3`.
fn is_base64(text: &[u8]) -> bool {
    let mut operands = text.split(|byte| b"+/".contains(byte));
    BASE64_STANDARD.decode(text).is_ok()
        && operands.any(|word| !word.is_empty() && !has_value(word))
}

/// Whether `text` has no operator, call or reference, and is more than a number.
fn is_plain_words(text: &str) -> bool {
    let is_hyphen = |(at, _): (usize, &str)| {
        text[..at].ends_with(char::is_alphabetic) && text[at + 1..].starts_with(char::is_alphabetic)
    };
    let words = || text.split([' ', '.', ',', '-']);
    let is_plain = |word: &str| {
        word.chars().all(|c| c.is_alphanumeric() || c == '_') && !names_cell(word.as_bytes())
    };
    words().all(is_plain)
        && text.match_indices('-').all(is_hyphen)
        && words().any(|word| !word.is_empty() && !has_value(word.as_bytes()))
}

fn has_value(word: &[u8]) -> bool {
    let is_number = word[0].is_ascii_digit() && parse::float(word).is_some();
    let is = |name: &[u8]| word.eq_ignore_ascii_case(name);
    is_number || names_cell(word) || is(b"true") || is(b"false")
}

/// Whether `word` is a reference to a cell, such as `AB12` or `R1C2`.
fn names_cell(word: &[u8]) -> bool {
    let is_number = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
    let letters = word.iter().take_while(|c| c.is_ascii_alphabetic()).count();
    let is_row_and_column = || {
        let mut numbers = word[1..].splitn(2, |c| c.eq_ignore_ascii_case(&b'c'));
        word[0].eq_ignore_ascii_case(&b'r') && numbers.all(is_number)
    };
    (1..=3).contains(&letters)
        && letters < word.len()
        && (is_number(&word[letters..]) || is_row_and_column())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_computed_is_a_formula() {
        let plain = "+49 30 1234567;+1 (555) 010-0100;@ada;@ada.lovelace;@user123;@jean-luc;- item;\
            -5 C;+Zoë;-5;+1.5e3;-;+/8=;+kQx7Zp2;'@ada;a=1;";
        for text in plain.split(';') {
            assert!(!is_formula(text.as_bytes()), "{text}");
        }
        let formulas = "=a;+1+1;-2-3;+10-2;- 5;--5;-A1;+xfd99;@R1C1;-rc2;-Sheet1.A1;+a!b;@SUM(1);\
            -TRUE;+A1+B2/3;+cmd|x;-a,-b;-a\n=1; =1;''=1;\tx;\rx";
        for text in formulas.split(';') {
            assert!(is_formula(text.as_bytes()), "{text}");
        }
    }
}
