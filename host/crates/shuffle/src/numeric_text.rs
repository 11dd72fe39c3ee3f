//! The order of text under `:num`.

use super::sort_key::flip;

/// The first byte of a rank.
#[derive(Clone, Copy)]
enum Class {
    NegativeInfinity = 1,
    Negative,
    Zero,
    Positive,
    Infinity,
    NotANumber,
}

/// Makes `out` sort by the number, of any length, that `text` starts with. As in Hadoop's
/// `KeyFieldBasedComparator -n`, empty text is first, and text without a number counts as 0.
pub(crate) fn decimal_rank(text: &[u8], out: &mut Vec<u8>) {
    out.clear();
    if text.is_empty() {
        return;
    }
    let (is_negative, unsigned) = sign(text.trim_ascii());
    let (whole, rest) = digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
    let all = || whole.iter().chain(fraction);
    let Some(zeros) = all().position(|digit| *digit != b'0') else {
        let is = |word: &str| unsigned.eq_ignore_ascii_case(word.as_bytes());
        return out.push(match (is("inf") || is("infinity"), is_negative) {
            (true, true) => Class::NegativeInfinity,
            (true, false) => Class::Infinity,
            _ if is("nan") => Class::NotANumber,
            _ => Class::Zero,
        } as u8);
    };
    let magnitude = exponent(rest).saturating_add(whole.len() as i64 - zeros as i64);
    out.push(if is_negative {
        Class::Negative
    } else {
        Class::Positive
    } as u8);
    out.extend((magnitude ^ i64::MIN).to_be_bytes());
    out.extend(all().skip(zeros));
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    // This end mark keeps digits in order with those that extend them, even once flipped.
    out.push(1);
    if is_negative {
        flip(&mut out[1..]);
    }
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn exponent(text: &[u8]) -> i64 {
    let [b'e' | b'E', signed @ ..] = text else {
        return 0;
    };
    let (is_negative, unsigned) = sign(signed);
    let size = digits(unsigned).0.iter().fold(0_i64, |number, digit| {
        number
            .saturating_mul(10)
            .saturating_add((digit - b'0').into())
    });
    if is_negative { -size } else { size }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rank(text: &str) -> Vec<u8> {
        let mut out = Vec::new();
        decimal_rank(text.as_bytes(), &mut out);
        out
    }

    #[test]
    fn numbers_sort_by_value() {
        let ascending: &[&[&str]] = &[
            &[""],
            &["-Infinity", "-inf"],
            &["-100000000000000000000001"],
            &["-10", "-1e1"],
            &["-1.55"],
            &["-1.5", "-01.50"],
            &["-.5"],
            &["0", "-0", "abc", "-", "0e9", "info", "nancy"],
            &["2.0E-4", "0.0002"],
            &[".05"],
            &["1", "1.", "1e", "1east"],
            &["1.5"],
            &["007", "7x", "+7", " 7"],
            &["10"],
            &["1e3", "1000", "1E+03"],
            &["1e99999999999999999999"],
            &["Infinity", "inf"],
            &["NaN", "nan"],
        ];
        for equal in ascending {
            assert!(
                equal.iter().all(|text| rank(text) == rank(equal[0])),
                "{equal:?}"
            );
        }
        assert!(ascending.is_sorted_by(|low, high| rank(low[0]) < rank(high[0])));
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn floats_sort_alike_however_they_print(a: f64, b: f64) {
            let ranks = (rank(&format!("{a:E}")), rank(&b.to_string()));
            prop_assert_eq!(Some(ranks.0.cmp(&ranks.1)), a.partial_cmp(&b));
        }
    }
}
