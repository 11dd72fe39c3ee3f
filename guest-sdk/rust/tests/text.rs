//! The vector code against the standard library's byte-by-byte answers.

use mrhost_sdk::{Finder, Text};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// Runs of one byte, so that words and gaps both outgrow a vector.
fn runs(bytes: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    let length = prop_oneof![9 => 1..4usize, 1 => 55..140usize];
    let runs = vec((select(bytes), length), 0..40);
    runs.prop_map(|runs| runs.into_iter().flat_map(|(b, n)| vec![b; n]).collect())
}

/// `text`, followed in memory by `after`, as a line is by the rest of its batch.
fn padded<'a>(storage: &'a mut Vec<u8>, text: &[u8], after: &[u8]) -> Text<'a> {
    *storage = [text, b"|", after].concat();
    Text::new(storage).split_once(b'|').unwrap().0
}

const MIXED: &[u8] = b"ab \t\n\r\x0b\x0c\0\x89\xa0";

proptest! {
    #![proptest_config(Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn words_are_those_between_whitespace(text in runs(MIXED), after in runs(MIXED)) {
        let expected = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let expected: Vec<_> = expected.collect();
        for text in [Text::new(&text), padded(&mut Vec::new(), &text, &after)] {
            prop_assert_eq!(&Vec::from_iter(text.split_ascii_whitespace()), &expected);
        }
    }

    #[test]
    fn splitting_and_trimming_match_slices(text in runs(MIXED), after in runs(MIXED)) {
        let mut storage = Vec::new();
        let padded = padded(&mut storage, &text, &after);
        let fields = Vec::from_iter(text.split(|&byte| byte == b'\t'));
        prop_assert_eq!(Vec::from_iter(padded.split(b'\t')), fields);
        prop_assert_eq!(padded.trim_ascii(), text.trim_ascii());
    }

    #[test]
    fn the_first_match_is_found(
        needle in vec(select(&b"ab|"[..]), 0..6),
        before in 0..80usize,
        text in vec(select(&b"ab"[..]), 0..12),
        after in runs(b"ab"),
    ) {
        let text = [vec![b'.'; before], text].concat();
        let expected = (0..=text.len()).find(|&at| text[at..].starts_with(&needle));
        for text in [Text::new(&text), padded(&mut Vec::new(), &text, &after)] {
            prop_assert_eq!(Finder::new(&needle).find(text), expected);
        }
    }
}

#[test]
fn a_parse_error_quotes_the_text() {
    assert_eq!(Text::new("-12").parse::<i64>().unwrap(), -12);
    let error = Text::new(b"1\xff").parse::<i64>().unwrap_err();
    assert!(error.to_string().starts_with(r#"cannot parse "1\xff": "#));
}
