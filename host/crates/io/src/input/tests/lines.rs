//! Tests the text, n-line and fixed-length formats.

use std::fs;
use std::io::Write;

use proptest::prelude::*;

use super::{Record, Sample, any_buffers, batches, buffered};
use crate::format::text::Text;
use crate::format::text::delimiter::Delimiter;
use crate::format::text::fixed_length::FixedLength;
use crate::format::text::n_line::NLine;
use crate::input::FileSplit;
use crate::input::signature::UTF8_BOM;
use crate::input::window::Reading;

fn text(delimiter: Option<&[u8]>, reading: Reading) -> Text {
    let delimiter = delimiter.map_or(Delimiter::Newline, Delimiter::new);
    Text { delimiter, reading }
}

fn model(content: &[u8], delimiter: Option<&[u8]>, max_record_size: usize) -> Vec<Record> {
    let delimiters = delimiter.map_or(vec![&b"\r\n"[..], b"\r", b"\n"], |delimiter| {
        vec![delimiter]
    });
    let (mut records, mut start) = (Vec::new(), 0);
    while start < content.len() {
        let found = (start..content.len()).find_map(|at| {
            let delimiter = delimiters
                .iter()
                .find(|delimiter| content[at..].starts_with(delimiter))?;
            Some((at, at + delimiter.len()))
        });
        let (end, next) = found.unwrap_or((content.len(), content.len()));
        let mut value = &content[start..end];
        if start == 0 {
            value = value.strip_prefix(UTF8_BOM).unwrap_or(value);
        }
        if found.is_some() || !value.is_empty() {
            records.push((
                start as u64,
                (value.len() <= max_record_size).then(|| value.into()),
            ));
        }
        start = next;
    }
    records
}

fn content() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        20 => prop::sample::select(&b"++a\r\n"[..]).prop_map(|byte| vec![byte]),
        1 => Just(UTF8_BOM.to_vec()),
        1 => (1..150usize).prop_map(|length| vec![b'x'; length]),
    ];
    let start = prop::sample::select(vec![&b""[..], UTF8_BOM, b"\n"]);
    (start, prop::collection::vec(piece, 0..50))
        .prop_map(|(start, pieces)| [start, &pieces.concat()].concat())
}

fn delimiter() -> impl Strategy<Value = Option<Vec<u8>>> {
    let byte = prop::sample::select(&b"+++a\n"[..]);
    prop::option::weighted(0.7, prop::collection::vec(byte, 1..5))
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(1500))]

    #[test]
    fn any_splits_and_buffers_give_the_unsplit_records(
        content in content(),
        delimiter in delimiter(),
        split_size in prop_oneof![1..6u64, 1..200u64],
        reading in any_buffers(),
        max_record_size in prop_oneof![1..10usize, Just(1000)],
    ) {
        let format = text(delimiter.as_deref(), Reading { max_record_size, ..reading });
        let records = Sample::new("a", &content).records(&format, split_size).unwrap();
        prop_assert_eq!(records, model(&content, delimiter.as_deref(), max_record_size));
    }
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(300))]

    #[test]
    fn the_buffer_size_does_not_move_the_cuts_between_batches(
        content in content(),
        delimiter in delimiter(),
        reading in any_buffers(),
    ) {
        let sample = Sample::new("a", &content);
        let whole = sample.whole.clone();
        let read = |reading| batches(&text(delimiter.as_deref(), reading), &whole).unwrap();
        prop_assert_eq!(read(reading), read(Reading { buffer_size: 1 << 16, ..reading }));
    }

    #[test]
    fn each_n_line_split_has_its_lines(content in content(), lines in 1..4usize, reading in any_buffers()) {
        let (sample, format) = (Sample::new("a", &content), NLine::new(lines as u64, reading));
        let splits = sample.splits(&format, 64).unwrap();
        let read = splits.iter().map(|split| batches(&format, split).unwrap().concat());
        let read: Vec<_> = read.filter(|records| !records.is_empty()).collect();
        let expected = model(&content, None, usize::MAX);
        prop_assert_eq!(read, expected.chunks(lines).collect::<Vec<_>>());
    }

    #[test]
    fn fixed_length_records_are_the_chunks_of_the_file(
        content: Vec<u8>,
        record_length in 1..20usize,
        split_size in 1..50u64,
        reading in any_buffers(),
    ) {
        let format = FixedLength { record_length, reading };
        let records = Sample::new("a", &content).records(&format, split_size).unwrap();
        let chunks = content.chunks(record_length).map(|chunk| (chunk.len() == record_length).then(|| chunk.to_vec()));
        prop_assert_eq!(records, (0..).step_by(record_length).zip(chunks).collect::<Vec<_>>());
    }
}

#[test]
fn hadoops_edge_cases_hold_at_every_split_and_buffer_size() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"\xef\xbb\xbfa\nb\n").unwrap();
    let gzip = gzip.finish().unwrap();
    let pluses = Some(&b"++"[..]);
    for (name, content, delimiter, expected) in [
        (
            "a",
            &b"\xef\xbb\xbfa\r\nb\rc\nd\r\n\ne"[..],
            None,
            "0:a 6:b 8:c 10:d 13: 14:e",
        ),
        ("a", UTF8_BOM, None, ""),
        ("a.gz", &gzip, None, "0:a 5:b"),
        (
            "a",
            b"abcdefghij++kl++mno",
            pluses,
            "0:abcdefghij 12:kl 16:mno",
        ),
        ("a", b"a+++b+++c", pluses, "0:a 3:+b 7:+c"),
        ("a", b"caf\xe9\n\xff\0", None, r"0:caf\xe9 5:\xff\u{0}"),
        (
            "a",
            b"\xff\xfea\0\r\0\n\0\xe9\0\n\0z\0",
            None,
            "0:a 3:é 6:z",
        ),
        ("a", b"\xfe\xff\0a\0\n\x01\x0a", None, "0:a 2:Ċ"),
    ] {
        let sample = Sample::new(name, content);
        for (split_size, buffer_size) in (1..20).flat_map(|a| (1..20).map(move |b| (a, b))) {
            let format = text(delimiter, buffered(buffer_size));
            assert_eq!(sample.show(&format, split_size), expected);
        }
    }
}

#[test]
fn a_record_belongs_to_the_split_in_which_the_delimiter_before_it_starts() {
    let sample = Sample::new("a", b"abcdefghij++kl++mno");
    let format = text(Some(b"++"), Reading::default());
    for (cut, records_in_first) in [(10, 1), (11, 2), (14, 2), (15, 3), (16, 3)] {
        let first = FileSplit::new(&sample.path, 0, cut, sample.length);
        assert_eq!(
            batches(&format, &first).unwrap().concat().len(),
            records_in_first
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn splits_within_one_huge_record_or_run_of_delimiters_do_not_each_read_it() {
    let bytes_read = || {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let sample = Sample::new("a", &[b'+'; 200_000]);
    for (delimiter, count) in [(None, 1), (Some(&b"+-"[..]), 1), (Some(b"++"), 100_000)] {
        let before = bytes_read();
        let records = sample.records(&text(delimiter, Reading::default()), 1001);
        assert_eq!(records.unwrap().len(), count);
        let read = bytes_read() - before;
        assert!((sample.length..8 * sample.length).contains(&read), "{read}");
    }
}

#[test]
fn a_file_that_shrinks_is_an_error_and_one_that_grows_is_read_as_listed() {
    let sample = Sample::new("a", b"one\ntwo\n");
    let format = text(None, Reading::default());
    fs::write(&sample.path, b"one\ntwo\nthree\n").unwrap();
    assert_eq!(sample.show(&format, 3), "0:one 4:two");
    fs::write(&sample.path, b"one\n").unwrap();
    for split_size in [2, u64::MAX] {
        let error = sample.records(&format, split_size).unwrap_err();
        assert!(error.message().contains("shrank"), "{error}");
    }
}
