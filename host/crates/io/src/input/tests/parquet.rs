//! Tests forms that only older writers make, and damaged files. The common forms are checked
//! against DuckDB by the tests of the binary.

use std::sync::Arc;

use parquet::data_type::{ByteArrayType, Int32Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::Sample;
use crate::format::parquet::Parquet;
use crate::input::window::Reading;

/// Builds two equal row groups of two rows. `list` has one integer leaf, under one optional and one
/// repeated field: it holds 1 and 2, then is null. `name` is "é", then `second_name`.
fn file(list: &str, second_name: &[u8]) -> Vec<u8> {
    let schema = format!("message m {{ {list} required binary name (UTF8); }}");
    let schema = Arc::new(parse_message_type(&schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    for _ in 0..2 {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let numbers = column.typed::<Int32Type>();
        (numbers.write_batch(&[1, 2], Some(&[2, 2, 0]), Some(&[0, 1, 0]))).unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let names = ["é".into(), second_name.to_vec().into()];
        (column
            .typed::<ByteArrayType>()
            .write_batch(&names, None, None))
        .unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

const PLAIN_LIST: &str = "optional group l (LIST) { repeated int32 item; }";

#[test]
fn reads_every_form_of_list() {
    let group = |name| format!("repeated group {name} {{ required int32 n; }}");
    for (annotation, items, expected) in [
        ("(LIST)", "repeated int32 item;".into(), "[1,2]"),
        ("(LIST)", group("list"), "[1,2]"),
        ("(LIST)", group("array"), r#"[{"n":1},{"n":2}]"#),
        ("(LIST)", group("l_tuple"), r#"[{"n":1},{"n":2}]"#),
        ("(MAP)", group("key_value"), r#"[{"n":1},{"n":2}]"#),
        ("", "repeated int32 n;".into(), r#"{"n":[1,2]}"#),
    ] {
        let content = file(
            &format!("optional group l {annotation} {{ {items} }}"),
            b"b",
        );
        let (first, second) = (
            format!(r#"{{"l":{expected},"name":"é"}}"#),
            r#"{"l":null,"name":"b"}"#,
        );
        for split_size in [1, u64::MAX] {
            assert_eq!(
                Sample::new("a", &content).show(
                    &Parquet::new(None, Arc::default(), Reading::default()),
                    split_size
                ),
                format!("0:{first} 1:{second} 2:{first} 3:{second}")
            );
        }
    }
}

#[test]
fn the_reader_goes_on_after_a_row_that_json_cannot_hold() {
    let reading = Reading {
        max_record_size: 30,
        ..Reading::default()
    };
    let format = Parquet::new(
        Some(vec!["name".into(), "l".into()]),
        Arc::default(),
        reading,
    );
    for name in [&b"\xff"[..], &[b'x'; 30]] {
        assert_eq!(
            Sample::new("a", &file(PLAIN_LIST, name)).show(&format, u64::MAX),
            r#"0:{"name":"é","l":[1,2]} 1:(refused) 2:{"name":"é","l":[1,2]} 3:(refused)"#
        );
    }
}

#[test]
fn damage_to_any_byte_gives_json_or_an_error_that_names_the_file() {
    let content = file(PLAIN_LIST, b"b");
    let mut errors = 0;
    for (index, flip) in
        (0..content.len()).flat_map(|index| [1, 0x7e, 0x80].map(|mask| (index, mask)))
    {
        let mut damaged = content.clone();
        damaged[index] ^= flip;
        let format = Parquet::new(None, Arc::default(), Reading::default());
        match Sample::new("damaged.parquet", &damaged).records(&format, 1) {
            Ok(records) => {
                for json in records.iter().flat_map(|(_, json)| json) {
                    serde_json::from_slice::<serde_json::Value>(json).unwrap();
                }
            }
            Err(error) => {
                assert!(error.message().contains("damaged.parquet"), "{error}");
                errors += 1;
            }
        }
    }
    assert!(errors > content.len());
}
