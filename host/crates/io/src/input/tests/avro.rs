//! Tests splits, and forms that fastavro does not write. The binary's tests check the rest with it.

use std::sync::Arc;

use mrhost_core::error::Result;

use super::{Sample, buffered, with_schema};
use crate::format::avro::Avro;
use crate::input::row::RowSpec;

const SYNC: &[u8] = b"0123456789abcdef";
const ROW: &str = r#"{"type":"record","name":"r","fields":[{"name":"t","type":["null","string"]},
    {"name":"l","type":{"type":"array","items":"long"}}]}"#;

fn long(number: i64) -> Vec<u8> {
    let bits = (number << 1 ^ number >> 63) as u64;
    let length = (64 - bits.leading_zeros()).div_ceil(7).max(1);
    let byte = |index| (bits >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < length) << 7;
    (0..length).map(byte).collect()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

/// Builds a file from blocks, each given with its count of records.
fn file(schema: &str, blocks: &[(i64, &[u8])]) -> Vec<u8> {
    let entry = [sized(b"avro.schema"), sized(schema.as_bytes())].concat();
    let mut content = [b"Obj\x01", &*long(-1), &sized(&entry), &[0], SYNC].concat();
    for (count, bytes) in blocks {
        content.extend([&*long(*count), &sized(bytes), SYNC].concat());
    }
    content
}

/// The second record's array is in two blocks, of which one states its size.
fn rows() -> Vec<u8> {
    file(
        ROW,
        &[
            (2, b"\x02\x02a\x00\x00\x01\x02\x02\x02\x04\x00"),
            (0, b""),
            (1, b"\x02\x02b\x00"),
        ],
    )
}

fn read(content: &[u8], spec: &Arc<RowSpec>) -> Result<usize> {
    let format = Avro {
        spec: spec.clone(),
        reading: crate::input::window::Reading {
            max_expansion: 1,
            ..buffered(64)
        },
    };
    Ok(Sample::new("a.avro", content).records(&format, 60)?.len())
}

#[test]
fn each_block_is_read_once_at_any_split_size_and_buffer_size() {
    let sample = Sample::new("a", &rows());
    let (first, last) = (file(ROW, &[]).len(), sample.length - 22);
    for size in 1..=sample.length {
        let show = |spec| {
            sample.show(
                &Avro {
                    spec,
                    reading: buffered(size as usize % 37 + 1),
                },
                size,
            )
        };
        assert_eq!(
            show(Arc::default()),
            format!(
                r#"{first}:{{"t":"a","l":[]}} {first}:{{"t":null,"l":[1,2]}} {last}:{{"t":"b","l":[]}}"#
            )
        );
        assert_eq!(
            show(with_schema("t:text")),
            format!(r#"{first}:{{"t":"a"}} {first}:(refused) {last}:{{"t":"b"}}"#)
        );
    }
}

#[test]
fn a_file_that_is_cut_short_is_an_error_unless_it_ends_at_a_mark() {
    let content = rows();
    for length in 1..content.len() {
        let is_whole = content[..length].ends_with(SYNC);
        assert_eq!(
            read(&content[..length], &Arc::default()).is_ok(),
            is_whole,
            "{length}"
        );
    }
}

#[test]
fn a_few_bytes_cannot_ask_for_endless_work() {
    let many = [long(i64::MAX), vec![0]].concat();
    let itself = r#"{"type":"record","name":"r","fields":[{"name":"value","type":"r"}]}"#;
    let mut doubling = r#"{"type":"record","name":"r0","fields":[]}"#.to_owned();
    for level in 1..40 {
        let fields = format!(
            r#"{{"name":"a","type":{doubling}}},{{"name":"b","type":"r{}"}}"#,
            level - 1
        );
        doubling = format!(r#"{{"type":"record","name":"r{level}","fields":[{fields}]}}"#);
    }
    for (content, fault) in [
        (
            file(r#""null""#, &[(i64::MAX, b"")]),
            "expands to more than",
        ),
        (
            file(r#"{"type":"array","items":"null"}"#, &[(1, &many)]),
            "expands to more than",
        ),
        (file(&doubling, &[(1, b"")]), "expands to more than"),
        (file(itself, &[(1, b"")]), "nests over 128 deep"),
        (file(r#""string""#, &[(1, &many)]), "runs past the end"),
        (
            [file(ROW, &[]), long(1), long(1 << 40)].concat(),
            "is larger than 256M",
        ),
        (
            [b"Obj\x01\x02", &*long(1 << 40)].concat(),
            "header is larger than 8M",
        ),
    ] {
        for spec in [Arc::default(), with_schema("other:int?")] {
            let error = read(&content, &spec).unwrap_err().to_string();
            assert!(error.contains(fault) && error.contains("a.avro"), "{error}");
        }
    }
}
