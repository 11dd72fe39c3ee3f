//! A forged Delta or Iceberg log gives an error, or else files in the table's own folder. A forged
//! deletion vector gives an error or a bitmap.
//!
//! Random bytes would seldom be a log, so they are spliced into a sound one.

use std::fs;

use mrhost_core::cancel::Cancel;
use mrhost_io::filter::Filter;
use mrhost_io::input::InputOptions;
use mrhost_io::source::table::decode_vector;
use mrhost_io::source::{Request, Source};
use mrhost_store::Stores;

use super::avro::{long, sized};

/// The format, and the splices: a file, a place in it, a length to cut and the bytes to put there.
pub type Case<'a> = (bool, Vec<(u8, u16, u8, &'a [u8])>);

const COMMIT: &str = r#"{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}
{"metaData":{"id":"1","format":{"provider":"parquet"},"partitionColumns":["p"],"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"n\",\"type\":\"decimal(9,2)\"},{\"name\":\"p\",\"type\":\"date\"}]}"}}
{"add":{"path":"a","partitionValues":{"p":"2026-01-01"},"stats":"{\"minValues\":{\"n\":1}}","deletionVector":{"storageType":"i","pathOrInlineDv":"^Bg9^00000","sizeInBytes":8,"cardinality":0}}}"#;
const NEXT_COMMIT: &str = r#"{"remove":{"path":"a"}}
{"add":{"path":"./b","partitionValues":{"p":"2026-01-02"},"deletionVector":{"storageType":"p","pathOrInlineDv":"a","offset":1,"sizeInBytes":8,"cardinality":0}}}"#;
const METADATA: &str = r#"{"format-version":2,"location":"s3://old","current-snapshot-id":1,
"schemas":[{"fields":[{"id":1,"name":"n","type":"decimal(9,2)","initial-default":"1.5"},{"id":2,"name":"p","type":"date"}]}],
"partition-specs":[{"spec-id":0,"fields":[{"source-id":2,"transform":"month"}]}],
"snapshots":[{"snapshot-id":1,"manifests":["s3://old/m"]}]}"#;
const MANIFEST_SCHEMA: &str = r#"{"type":"record","name":"e","fields":[{"name":"status","type":"int"},
{"name":"sequence_number","type":"long"},{"name":"data_file","type":{"type":"record","name":"f","fields":[
{"name":"content","type":"int"},{"name":"file_path","type":"string"},{"name":"file_format","type":"string"},
{"name":"partition","type":{"type":"record","name":"p","fields":[{"name":"m","type":"long"}]}},
{"name":"equality_ids","type":{"type":"array","items":"int"}},{"name":"lower_bounds","type":{"type":"array","items":
{"type":"record","name":"b","fields":[{"name":"key","type":"int"},{"name":"value","type":"bytes"}]}}}]}}]}"#;
/// These are a data file and an equality delete file.
const ENTRIES: &[u8] = b"\x02\x02\x00\x02a\x0ePARQUET\xc0\x0a\x00\x02\x02\x02\x64\x00\
                         \x02\x04\x04\x02b\x0ePARQUET\xc0\x0a\x02\x02\x00\x00";

pub fn check((is_delta, splices): Case<'_>) {
    let mut files = match is_delta {
        true => [COMMIT.as_bytes().to_vec(), NEXT_COMMIT.into()],
        false => [METADATA.as_bytes().to_vec(), ENTRIES.into()],
    };
    for (file, place, length, bytes) in &splices {
        let _ = decode_vector(&[b"\xd1\xd3\x39\x64", *bytes].concat(), u64::from(*length));
        let file = &mut files[usize::from(file % 2)];
        let start = usize::from(*place) % (file.len() + 1);
        let end = file.len().min(start + usize::from(length % 16));
        file.splice(start..end, bytes.iter().copied());
    }
    let [first, second] = files;
    let log = match is_delta {
        true => [
            ("_delta_log/00000000000000000000.json", first),
            ("_delta_log/00000000000000000001.json", second),
        ],
        false => [
            ("metadata/v1.metadata.json", first),
            ("m", manifest(&second)),
        ],
    };
    let folder = tempfile::tempdir().unwrap();
    let table = folder.path().join("t");
    for (name, content) in log
        .into_iter()
        .chain(["a", "b", "../c"].map(|name| (name, Vec::new())))
    {
        fs::create_dir_all(table.join(name).parent().unwrap()).unwrap();
        fs::write(table.join(name), content).unwrap();
    }
    let options = InputOptions {
        filter: Some(Filter::parse("n > 0 and p >= '2026-01-01'").unwrap()),
        ..InputOptions::default()
    };
    let mut request = Request {
        stores: &Stores::default(),
        options: &options,
        cancel: &Cancel::default(),
        jail: None,
        query: None,
        limit: None,
        spooler: None,
        custom_format: None,
        path_filter: None,
    };
    let source = Source::open(&mut request, &table);
    assert!(source.is_ok() || !splices.is_empty());
    for file in source.iter().flat_map(Source::all_files) {
        let real = file.path().canonicalize().unwrap();
        assert!(real.starts_with(table.canonicalize().unwrap()));
    }
}

fn manifest(entries: &[u8]) -> Vec<u8> {
    let mut content = b"Obj\x01\x02".to_vec();
    sized(b"avro.schema", &mut content);
    sized(MANIFEST_SCHEMA.as_bytes(), &mut content);
    content.extend([0; 17]);
    long(2, &mut content);
    sized(entries, &mut content);
    content.extend([0; 16]);
    content
}
