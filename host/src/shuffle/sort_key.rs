//! Encodes fields so that comparing the bytes compares the fields.
//!
//! Numbers take 8 bytes. A string has each zero byte followed by 0xff, and ends with 0, 0.
//! A descending field has all its bits flipped.

use crate::format::batch::{Column, Field, Kind};

const SIGN: u64 = 1 << 63;

/// The order of Java's `Double.compare`: -0.0 before 0.0, and every NaN last.
pub(super) fn float_rank(number: f64) -> u64 {
    let bits = if number.is_nan() {
        f64::NAN.to_bits()
    } else {
        number.to_bits()
    };
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

pub(super) fn encode(field: Field<'_>, descending: bool, out: &mut Vec<u8>) {
    let start = out.len();
    match field {
        Field::Integer(number) => out.extend((number as u64 ^ SIGN).to_be_bytes()),
        Field::Float(number) => out.extend(float_rank(number).to_be_bytes()),
        Field::Text(mut rest) | Field::Bytes(mut rest) => {
            while let Some(zero) = memchr::memchr(0, rest) {
                out.extend_from_slice(&rest[..=zero]);
                out.push(0xff);
                rest = &rest[zero + 1..];
            }
            out.extend_from_slice(rest);
            out.extend([0, 0]);
        }
    }
    if descending {
        flip(&mut out[start..]);
    }
}

/// The length of the field that `encoded` starts with.
pub(super) fn length(encoded: &[u8], kind: Kind, descending: bool) -> usize {
    if matches!(kind, Kind::Integer | Kind::Float) {
        return 8;
    }
    let zero = if descending { 0xff } else { 0 };
    let end = memchr::memchr_iter(zero, encoded).find(|at| encoded[at + 1] == zero);
    end.expect("an encoded string has an end") + 2
}

/// Adds the one field that is `encoded` to `column`.
pub(super) fn decode(encoded: &[u8], descending: bool, column: &mut Column) {
    let mask = if descending { u64::MAX } else { 0 };
    let word = || u64::from_be_bytes(encoded.try_into().expect("a number takes 8 bytes")) ^ mask;
    match column {
        Column::Integers(numbers) => numbers.push((word() ^ SIGN) as i64),
        Column::Floats(numbers) => {
            let rank = word();
            numbers.push(f64::from_bits(if rank & SIGN == 0 {
                !rank
            } else {
                rank ^ SIGN
            }));
        }
        Column::Text(strings) | Column::Bytes(strings) => {
            let start = strings.data.len();
            let mut rest = &encoded[..encoded.len() - 2];
            while let Some(zero) = memchr::memchr(mask as u8, rest) {
                strings.data.extend_from_slice(&rest[..=zero]);
                rest = &rest[zero + 2..];
            }
            strings.data.extend_from_slice(rest);
            if descending {
                flip(&mut strings.data[start..]);
            }
            strings.end_item();
        }
    }
}

/// Bytes that sort as Hadoop's `KeyFieldBasedComparator -n` sorts `text`: empty text first, then
/// by the decimal number that the text starts with, of any length, or else as 0.
pub(super) fn decimal_rank(text: &[u8], out: &mut Vec<u8>) {
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    out.clear();
    let unsigned = text.strip_prefix(b"-");
    let (mut whole, rest) = digits(unsigned.unwrap_or(text));
    let mut fraction = digits(rest.strip_prefix(b".").unwrap_or_default()).0;
    while let [b'0', rest @ ..] = whole {
        whole = rest;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    if whole.is_empty() && fraction.is_empty() {
        out.extend((!text.is_empty()).then_some(2));
        return;
    }
    out.push(if unsigned.is_some() { 1 } else { 3 });
    out.extend((whole.len() as u32).to_be_bytes());
    out.extend(whole.iter().chain(fraction).chain(&[1]));
    if unsigned.is_some() {
        flip(&mut out[1..]);
    }
}

fn flip(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_sort_as_hadoop_sorts_them() {
        let ascending: &[&[&str]] = &[
            &[""],
            &["-100000000000000000000001"],
            &["-10"],
            &["-1.55"],
            &["-1.5", "-01.50"],
            &["-.5"],
            &["0", "-0", "abc", "+5", " 7", "-"],
            &[".05"],
            &["1", "1e3", "1."],
            &["1.5"],
            &["007", "7x"],
            &["10"],
        ];
        let rank = |text: &str| {
            let mut out = Vec::new();
            decimal_rank(text.as_bytes(), &mut out);
            out
        };
        assert!(
            ascending
                .iter()
                .all(|equal| equal.iter().all(|text| rank(text) == rank(equal[0])))
        );
        assert!(ascending.is_sorted_by(|low, high| rank(low[0]) < rank(high[0])));
    }
}
