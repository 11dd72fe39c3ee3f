//! The order of text under `:num`.

use super::sort_key::flip;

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
