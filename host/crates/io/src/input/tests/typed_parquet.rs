//! Checks columns that are read from their pages against the values that the library wrote.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::*;

use super::{Sample, any_buffers, with_schema};
use crate::format::parquet::Parquet;
use crate::input::window::Reading;

type Row = (Option<i64>, Option<Vec<u8>>);

fn file(rows: &[Row], group_rows: usize, properties: WriterProperties) -> Vec<u8> {
    let schema = "message m { optional int64 n; optional binary t (UTF8); }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, properties.into()).unwrap();
    for rows in rows.chunks(group_rows) {
        let levels = |is_there: fn(&Row) -> bool| {
            rows.iter()
                .map(|row| is_there(row).into())
                .collect::<Vec<i16>>()
        };
        let numbers: Vec<_> = rows.iter().filter_map(|row| row.0).collect();
        let texts: Vec<ByteArray> = rows
            .iter()
            .filter_map(|row| Some(row.1.clone()?.into()))
            .collect();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        (column.typed::<Int64Type>().write_batch(
            &numbers,
            Some(&levels(|row| row.0.is_some())),
            None,
        ))
        .unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        (column.typed::<ByteArrayType>().write_batch(
            &texts,
            Some(&levels(|row| row.1.is_some())),
            None,
        ))
        .unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

/// Once its dictionary is full, version 2 switches to encodings that only the library reads.
fn any_properties() -> impl Strategy<Value = WriterProperties> {
    (any::<[bool; 2]>(), 1..100_usize, 1..2000_usize).prop_map(
        |([is_v2, has_dictionary], page_rows, dictionary_bytes)| {
            let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
            WriterProperties::builder()
                .set_writer_version(versions[usize::from(is_v2)])
                .set_dictionary_enabled(has_dictionary)
                .set_dictionary_page_size_limit(dictionary_bytes)
                .set_data_page_row_count_limit(page_rows)
                .set_write_batch_size(page_rows)
                .build()
        },
    )
}

/// The rows come in runs, so that levels and indices are both repeated and packed.
fn any_rows() -> impl Strategy<Value = Vec<Row>> {
    let text = prop_oneof![
        60 => "[a-c]{0,2}".prop_map(String::into_bytes),
        5 => "é{16,60}".prop_map(String::into_bytes),
        1 => Just(vec![0xff]),
    ];
    let row = (
        prop::option::weighted(0.9, any::<i8>().prop_map(i64::from)),
        prop::option::weighted(0.9, text),
    );
    let run = (row, prop_oneof![9 => Just(1), 1 => 1..30_usize])
        .prop_map(|(row, count)| vec![row; count]);
    prop::collection::vec(run, 0..80).prop_map(|runs| runs.concat())
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(200))]

    #[test]
    fn rows_come_back_whatever_the_pages_and_batches(
        rows in any_rows(),
        group_rows in 1..300_usize,
        properties in any_properties(),
        allows_null: bool,
        reading in prop_oneof![any_buffers(), Just(Reading::default())],
    ) {
        let expected = |(number, text): &Row| {
            let text = text.as_deref().map(str::from_utf8).transpose().ok()?;
            let (text, shown) = (serde_json::json!(text), serde_json::json!(number));
            (allows_null || number.is_some()).then(|| format!(r#"{{"t":{text},"n":{shown},"x":null}}"#).into_bytes())
        };
        let schema = format!("t:text?,n:int{},x:date?", if allows_null { "?" } else { "" });
        let format = Parquet::new(None, with_schema(&schema), reading);
        let sample = Sample::new("a", &file(&rows, group_rows, properties));
        let expected: Vec<_> = (0..).zip(rows.iter().map(expected)).collect();
        prop_assert_eq!(sample.records(&format, 1).unwrap(), expected);
    }

    #[test]
    fn forged_pages_of_any_encoding_give_rows_or_an_error(
        rows in any_rows(),
        properties in any_properties(),
        forgeries in prop::collection::vec(any::<(prop::sample::Index, u8, bool)>(), 10),
    ) {
        let content = file(&rows, 300, properties);
        let format = Parquet::new(None, with_schema("n:int?,t:bytes?"), Reading::default());
        for (place, byte, is_huge) in forgeries {
            // The huge forgery is as large a count as a varint can be.
            let forged = if is_huge { &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f][..] } else { &[byte] };
            let mut damaged = content.clone();
            let old = damaged[place.index(content.len())..].iter_mut();
            old.zip(forged).for_each(|(old, new)| *old = *new);
            if let Err(error) = Sample::new("damaged.parquet", &damaged).records(&format, 1) {
                prop_assert!(error.message().contains("damaged.parquet"), "{error}");
            }
        }
    }
}

#[test]
fn damage_to_any_byte_gives_rows_or_an_error_that_names_the_file() {
    let row = |number: u8| {
        (
            (!number.is_multiple_of(5)).then_some(number.into()),
            Some(vec![b'a' + number % 3]),
        )
    };
    let content = file(
        &(0..20).map(row).collect::<Vec<_>>(),
        20,
        WriterProperties::default(),
    );
    let mut errors = 0;
    for (index, flip) in (0..content.len()).flat_map(|index| [1, 0x7e].map(|mask| (index, mask))) {
        let mut damaged = content.clone();
        damaged[index] ^= flip;
        let format = Parquet::new(None, with_schema("n:int?,t:text"), Reading::default());
        if let Err(error) = Sample::new("damaged.parquet", &damaged).records(&format, 1) {
            assert!(error.message().contains("damaged.parquet"), "{error}");
            errors += 1;
        }
    }
    assert!(errors > content.len() / 2);
}
