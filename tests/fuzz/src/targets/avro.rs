//! Any Avro schema, blocks and damage give rows or an error, within bounds of time and memory.
//! A file that is read whole gives the same rows at any split size and buffer size.

use std::sync::Arc;

use mrhost_batch::language;
use mrhost_io::format::avro::{self, Avro};
use mrhost_io::input::FileSplit;
use mrhost_io::input::row::RowSpec;
use mrhost_io::input::window::Reading;
use serde_json::{Value, json};

use super::pick;
use super::rows::{records, spec};

const SYNC: &[u8] = b"\xfa123456789abcde\xfb";
const CODECS: [&str; 7] = [
    "null",
    "deflate",
    "snappy",
    "lz4",
    "zstandard",
    "bzip2",
    "xz",
];
const DEFAULTS: [&str; 8] = [
    "null",
    "7",
    "true",
    r#""x""#,
    "[]",
    "[1]",
    "{}",
    r#"{"a":1}"#,
];

/// Settings, the types that are asked for, the choices that make the schema, and the blocks.
pub type Case<'a> = ([u8; 6], [u8; 3], &'a [u8], Vec<(i8, &'a [u8])>);

pub fn check(([form, option, codec, split, buffer, batch], types, choices, blocks): Case<'_>) {
    let codec = if codec < 200 {
        "null"
    } else {
        pick(&CODECS, codec)
    };
    let schema = match form {
        250.. => choices.to_vec(),
        _ => record(&mut choices.iter().copied(), &mut 0, 0)
            .to_string()
            .into(),
    };
    let mut content = b"Obj\x01".to_vec();
    if (245..250).contains(&form) {
        content.extend(choices);
    }
    long(2, &mut content);
    for item in [b"avro.schema", &schema[..], b"avro.codec", codec.as_bytes()] {
        sized(item, &mut content);
    }
    content.push(0);
    content.extend(SYNC);
    for (count, bytes) in &blocks {
        long((*count).into(), &mut content);
        sized(bytes, &mut content);
        content.extend(SYNC);
    }

    let usual = Reading {
        max_record_size: pick(&[5000, 30], option),
        max_expansion: 1,
        ..Reading::default()
    };
    let read = |spec: &Arc<RowSpec>, reading, split_size| {
        records(
            &Avro {
                spec: spec.clone(),
                reading,
            },
            &content,
            split_size,
        )
        .ok()
    };
    let text = read(&Arc::default(), usual, u64::MAX);
    for value in text.iter().flatten().flat_map(|(_, value)| value) {
        // The value is text, which is JSON in turn.
        let json: String = serde_json::from_slice(value).unwrap();
        serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
    }
    let spec = match option / 2 % 3 {
        0 => Arc::default(),
        1 => spec(types, false),
        _ => own_spec(content.len() as u64, &choices[choices.len() / 2..]).unwrap_or_default(),
    };
    let whole = read(&spec, usual, u64::MAX);
    if whole.is_some()
        && memchr::memmem::find_iter(&content, SYNC).count() == blocks.len() + 1
        && form < 245
    {
        let odd = Reading {
            buffer_size: usize::from(buffer) + 1,
            batch_size: usize::from(batch) + 1,
            ..usual
        };
        assert_eq!(read(&spec, odd, 4 * u64::from(split) + 100), whole);
    }
}

/// As `--input-schema auto` reads the file that was last written, beside one whose schema the
/// `choices` make.
fn own_spec(length: u64, choices: &[u8]) -> Option<Arc<RowSpec>> {
    let whole = FileSplit::new(std::env::temp_dir().join("in"), 0, length, length);
    let own = avro::schema_text(&whole, &Reading::default()).ok()??;
    let other = record(&mut choices.iter().copied(), &mut 0, 0).to_string();
    let readers = avro::readers(&[&own, &other]);
    let members = avro::columns(&whole.path, &own, &readers).ok()?;
    let members = language::parse(&language::show(&members)).ok()?;
    let mut spec = RowSpec::new(Some(members), Default::default(), Default::default());
    (spec.is_inferred, spec.avro_readers) = (true, readers);
    Some(spec.into())
}

fn record(choices: &mut dyn Iterator<Item = u8>, names: &mut u8, depth: u8) -> Value {
    let name = format!("r{names}");
    *names = names.saturating_add(1);
    let count = usize::from(choices.next().unwrap_or(3) % 4);
    let field = |name: &&str| {
        let detail = choices.next().unwrap_or(0);
        let default = pick(&DEFAULTS, detail).parse::<Value>().unwrap();
        let (aliases, of) = (
            [pick(&["a", "c", "x"], detail / 8)],
            any_type(choices, names, depth + 1),
        );
        json!({"name": name, "type": of, "default": default, "aliases": aliases})
    };
    let fields: Vec<_> = ["a", "b", "c"][..count].iter().map(field).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn any_type(choices: &mut dyn Iterator<Item = u8>, names: &mut u8, depth: u8) -> Value {
    let choice = choices.next().filter(|_| depth < 8).unwrap_or(0);
    let (detail, name) = (choice / 12, "f");
    let mut inner = || any_type(choices, names, depth + 1);
    match choice % 12 {
        0..=2 => pick(
            &[
                "long", "string", "null", "boolean", "float", "double", "bytes",
            ],
            detail,
        )
        .into(),
        3 => json!({"type": "int", "logicalType": pick(&["date", "time-millis"], detail)}),
        4 => {
            let logical = [
                "timestamp-millis",
                "local-timestamp-micros",
                "timestamp-nanos",
                "time-micros",
            ];
            json!({"type": "long", "logicalType": pick(&logical, detail)})
        }
        5 => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": 3 * detail, "scale": detail})
        }
        6 if detail == 20 => json!({"type": "enum", "name": name, "symbols": ["x", "7"]}),
        6 => {
            let logical = pick(&["uuid", "decimal", "", "", "duration"], detail / 3);
            json!({"type": "fixed", "name": name, "size": detail, "logicalType": logical, "precision": 20})
        }
        7 => json!({"type": "array", "items": inner()}),
        8 => json!({"type": "map", "values": inner()}),
        9 if detail.is_multiple_of(2) => json!(["null", inner()]),
        9 => json!([inner(), inner()]),
        10 => format!("r{}", detail % *names).into(),
        _ => record(choices, names, depth),
    }
}

pub(super) fn long(number: i64, out: &mut Vec<u8>) {
    let mut bits = (number << 1 ^ number >> 63) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

pub(super) fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
