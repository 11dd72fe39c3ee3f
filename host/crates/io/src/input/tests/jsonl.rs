//! Checks the JSON Lines reader against serde_json and a plain conversion of its values.

use mrhost_batch::{DataType, language};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::{Record, Sample, any_buffers, buffered, with_schema};
use crate::format::jsonl::{JsonDocument, JsonLines};
use crate::input::window::Reading;

const SCHEMA: &str =
    "a:int?,b:text?,a_name_of_over_16_bytes:list<bool?>?,é:struct<a:int,b:map<text,text?>?>?";

fn any_name() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "a",
        "b",
        "ab",
        "a_name_of_over_16_bytes",
        "é",
        "\"",
        "",
    ])
}

fn object_of(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((any_name(), value), 0..5).prop_map(Value::from_iter)
}

fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (any::<i64>(), 0..64_u32).prop_map(|(number, shift)| Value::from(number >> shift)),
        "[xé😀\"\\\\/\n{}]{0,40}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            object_of(inner)
        ]
    })
}

/// Most of these rows fit the schema, and have other members too.
fn any_row() -> impl Strategy<Value = Value> {
    let fitting = (
        any::<i32>(),
        "[x\"é😀]{0,40}",
        any::<Vec<Option<bool>>>(),
        any_value(),
        any::<u8>(),
    );
    let fitting = fitting.prop_map(|(number, text, truths, other, kept)| {
        let members = [
            ("b", json!(text)),
            ("ab", other),
            ("a", json!(number)),
            (
                "é",
                json!({"c": [1], "b": {"k": text, "": null}, "a": number}),
            ),
            ("a_name_of_over_16_bytes", json!(truths[..truths.len() % 4])),
        ];
        let members = members.into_iter().enumerate();
        members
            .filter(|member| kept >> member.0 & 3 > 0)
            .map(|member| member.1)
            .collect()
    });
    prop_oneof![6 => fitting, 3 => object_of(any_value()), 1 => any_value()]
}

/// Writes a row compactly, or as Python does, with spaces and in ASCII only.
fn written(row: &Value, is_spaced: bool) -> String {
    if !is_spaced {
        return row.to_string();
    }
    let text = serde_json::to_string_pretty(row)
        .unwrap()
        .replace('\n', " ");
    text.replace('é', "\\u00e9").replace('😀', "\\ud83d\\uDE00")
}

fn converted(value: &Value, kind: &DataType) -> Option<Value> {
    let each = |members: Vec<(&String, &Value, &DataType)>| {
        let member =
            |(name, value, kind): (&String, _, _)| Some((name.clone(), converted(value, kind)?));
        members
            .into_iter()
            .map(member)
            .collect::<Option<Map<_, _>>>()
            .map(Value::from)
    };
    match (value, kind.required()) {
        (Value::Null, _) => kind.is_optional().then_some(Value::Null),
        (Value::Bool(_), DataType::Bool) | (Value::String(_), DataType::Text) => {
            Some(value.clone())
        }
        (Value::Bool(_) | Value::Number(_), DataType::Text) => Some(value.to_string().into()),
        (Value::Number(number), DataType::Integer) => number.as_i64().map(Value::from),
        (Value::Array(items), DataType::List(of)) => {
            items.iter().map(|item| converted(item, of)).collect()
        }
        (Value::Object(all), DataType::Map(_, of)) => {
            each(all.iter().map(|entry| (entry.0, entry.1, &**of)).collect())
        }
        (Value::Object(_), DataType::Struct(members)) => each(
            members
                .iter()
                .map(|member| (&member.name, &value[&member.name], &member.kind))
                .collect(),
        ),
        _ => None,
    }
}

fn parsed(records: Vec<Record>) -> Vec<(u64, Option<Value>)> {
    let parse = |text: Vec<u8>| serde_json::from_slice(&text).unwrap();
    records
        .into_iter()
        .map(|(place, text)| (place, text.map(parse)))
        .collect()
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(200))]

    #[test]
    fn columns_are_those_of_a_plain_reader(
        rows in prop::collection::vec((any_row(), prop::bool::weighted(0.2)), 0..12),
        line_end in prop::sample::select(vec!["\n", "\r\n", " \n\n"]),
        reading in any_buffers(),
        split_size in 20..400_u64,
    ) {
        let kind = DataType::Struct(language::parse(SCHEMA).unwrap());
        let (mut content, mut expected) = (String::new(), Vec::new());
        for (row, is_spaced) in &rows {
            expected.push((content.len() as u64, converted(row, &kind)));
            content += &(written(row, *is_spaced) + line_end);
        }
        let format = JsonLines { spec: with_schema(SCHEMA), reading };
        let records = Sample::new("a", content.as_bytes()).records(&format, split_size);
        prop_assert_eq!(parsed(records.unwrap()), expected);
    }

    #[test]
    fn a_document_gives_the_items_of_its_array_or_else_its_values(
        rows in prop::collection::vec(any_row(), 0..12),
        (is_array, is_pretty) in any::<(bool, bool)>(),
        reading in any_buffers(),
        max_record_size in prop_oneof![Just(60), Just(5000)],
    ) {
        let (mut content, mut expected) = (String::from(if is_array { " [" } else { "" }), Vec::new());
        for row in rows.iter().filter(|row| is_array || !row.is_array()) {
            content += if is_array && !expected.is_empty() { "," } else { "\r\n" };
            let compact = row.to_string().into_bytes();
            expected.push((content.len() as u64, (compact.len() <= max_record_size).then_some(compact)));
            content += &if is_pretty { format!("{row:#}") } else { row.to_string() };
        }
        content += if is_array { "]\n" } else { "" };
        let format = JsonDocument { spec: Default::default(), reading: Reading { max_record_size, ..reading } };
        prop_assert_eq!(Sample::new("a", content.as_bytes()).records(&format, 50).unwrap(), expected);
    }

    #[test]
    fn a_document_is_refused_just_if_it_is_not_json(
        rows in prop::collection::vec(any_row(), 1..4),
        (place, new, removed) in (any::<prop::sample::Index>(), "[{}\\[,:\"\\\\0.\n -]?", 0..2_usize),
        reading in any_buffers(),
    ) {
        let mut content = format!("[{:#}]", Value::from(rows)).into_bytes();
        let at = 1 + place.index(content.len() - 2);
        content.splice(at..at + removed, new.bytes());
        let values = serde_json::Deserializer::from_slice(&content).into_iter::<Value>();
        let is_json = values.collect::<Result<Vec<_>, _>>().is_ok();
        let format = JsonDocument { spec: Default::default(), reading };
        let records = Sample::new("a", &content).records(&format, 50);
        prop_assert_eq!(records.is_ok_and(|all| all.iter().all(|record| record.1.is_some())), is_json);
    }

    #[test]
    fn a_line_is_refused_just_if_it_is_not_json(
        lines in prop::collection::vec((any_row(), any::<prop::sample::Index>(), "[{}\\[\\],:\"\\\\0.\t -]?", 0..2_usize), 1..20),
        reading in any_buffers(),
    ) {
        let (mut content, mut expected) = (Vec::new(), Vec::new());
        for (row, place, new, removed) in lines {
            let mut line = format!("{{\"x\":{row}}}").into_bytes();
            let at = 1 + place.index(line.len() - 1);
            line.splice(at..at + removed, new.bytes());
            let is_json = serde_json::from_slice::<Value>(&line).is_ok();
            expected.push((content.len() as u64, is_json.then(|| line.trim_ascii().to_vec())));
            content.extend(line.into_iter().chain(*b"\n"));
        }
        let format = JsonLines { spec: Default::default(), reading };
        prop_assert_eq!(Sample::new("a", &content).records(&format, 50).unwrap(), expected);
    }
}

#[test]
fn reads_what_serde_json_cannot_judge() {
    let deep = "[".repeat(100_000);
    let lines = [
        r#"{"f":NaN,"t":"a","t":"b"}"#,
        "\u{feff}{\"t\":\"\",\"f\":-Infinity}",
        r#"{"f":1e999,"t":""}"#,
        r#"{"f":"2.5","t":"\ud83d"}"#,
        r#"{"f":"2.5","t":"","x":"\ud83d"}"#,
        &format!(r#"{{"f":1,"t":"","x":{deep}}}"#),
    ];
    let sample = Sample::new("a", lines.join("\n").as_bytes());
    for buffer_size in 1..40 {
        let (spec, reading) = (with_schema("f:float,t:text"), buffered(buffer_size));
        assert_eq!(
            sample.show(&JsonLines { spec, reading }, u64::MAX),
            r#"0:{"f":"NaN","t":"b"} 26:{"f":"-Infinity","t":""} 52:(refused) 71:(refused) 96:{"f":2.5,"t":""} 128:(refused)"#
        );
    }
}
