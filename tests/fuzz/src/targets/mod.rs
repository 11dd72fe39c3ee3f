//! One module for each fuzzer, with the `Case` that it makes up and the `check` that it runs.

pub mod arrow;
pub mod avro;
pub mod columns;
pub mod containers;
pub mod filters;
pub mod inference;
pub mod parquet;
pub mod readers;
pub mod rows;
pub mod sequence;
pub mod tables;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use mrhost_batch::validate::{Defect, check_record_size, rebuild};
use mrhost_batch::{Batch, flat, print};
use mrhost_core::error::{Position, Result};
use mrhost_io::codec::Codec;
use mrhost_io::input::RecordReader;

/// A record's place, and its printed form unless the reader refused it and went on.
type Record = (Position, Option<Vec<u8>>);

fn validate(batch: &Batch, max_record_size: usize) -> Result<(), Defect> {
    let (keys, values) = (
        flat::flatten(&batch.keys, &[]),
        flat::flatten(&batch.values, &[]),
    );
    rebuild(batch.len, &keys, &values, &mut Batch::default())?;
    check_record_size(batch, max_record_size)
}

/// Reads to the end. Every batch must be well formed, with no record over `max_record_size`.
fn drain(
    reader: &mut dyn RecordReader,
    max_record_size: usize,
    records: &mut Vec<Record>,
) -> Result<()> {
    let mut batch = Batch::default();
    loop {
        match reader.read(&mut batch) {
            Ok(false) => return Ok(()),
            Ok(true) => {
                assert!(batch.len > 0);
                // A number in a key or value counts for 8 bytes here, whatever it took in the file.
                assert_eq!(validate(&batch, max_record_size + 16), Ok(()));
                records.extend((0..batch.len).map(|index| {
                    let mut text = Vec::new();
                    print::row(batch.columns(), index, b"\t", &mut text);
                    (reader.position(&batch, index), Some(text))
                }));
            }
            Err(error) if error.is_skippable() => records.push((error.place().unwrap().1, None)),
            Err(error) => return Err(error),
        }
    }
}

/// Remembers its answers: setting up a compressor takes longer than the rest of a case.
fn compress(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    static KNOWN: Mutex<BTreeMap<Vec<u8>, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap();
    // Each entry pins some of the heap that its compressor has freed.
    if known.len() > 2000 {
        known.clear();
    }
    let key = [&[codec as u8], bytes].concat();
    let compressed = known.entry(key).or_insert_with(|| {
        let mut encoder = codec.encoder(Vec::new()).unwrap();
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    });
    compressed.clone()
}

fn pick<T: Copy>(choices: &[T], byte: u8) -> T {
    choices[usize::from(byte) % choices.len()]
}
