use std::io::Write;

use mrhost_batch::Field;
use mrhost_core::error::ErrorKind;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::codec::Codec;
use crate::format::sequence::{Compression, SYNC_ESCAPE, vint};

/// An `IntWritable` key and a `Text` value.
type Record = (i32, Vec<u8>);

const SYNC: [u8; 16] = *b"0123456789abcdef";
const COMPRESSIONS: &[Compression] = &[
    Compression::None,
    Compression::Record(Codec::Deflate),
    Compression::Record(Codec::Lz4),
    Compression::Block(Codec::Snappy),
    Compression::Block(Codec::Zstd),
];

fn compress(codec: Codec, data: &[u8]) -> Vec<u8> {
    let mut encoder = codec.encoder(Vec::new()).unwrap();
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    vint::write(bytes.len(), &mut out);
    [&out, bytes].concat()
}

/// Builds a file with a sync mark between the `runs`, and before each if they are blocks.
fn file(compression: Compression, runs: &[Vec<Record>]) -> Vec<u8> {
    let header = Header {
        key: Writable::Int,
        value: Writable::Text,
        compression,
        sync: SYNC,
    };
    let mut out = header.encode();
    for (index, run) in runs.iter().enumerate() {
        if index > 0 || matches!(compression, Compression::Block(_)) {
            out.extend(SYNC_ESCAPE.into_iter().chain(SYNC));
        }
        let mut sections: [Vec<u8>; 4] = Default::default();
        for (key, text) in run {
            let value = match compression {
                Compression::Record(codec) => compress(codec, &with_length(text)),
                _ => with_length(text),
            };
            if let Compression::Block(_) = compression {
                sections[0].push(4);
                sections[1].extend(key.to_be_bytes());
                vint::write(value.len(), &mut sections[2]);
                sections[3].extend(value);
            } else {
                out.extend(
                    [4 + value.len() as i32, 4, *key]
                        .map(i32::to_be_bytes)
                        .concat(),
                );
                out.extend(value);
            }
        }
        if let Compression::Block(codec) = compression {
            vint::write(run.len(), &mut out);
            out.extend(
                sections
                    .map(|data| with_length(&compress(codec, &data)))
                    .concat(),
            );
        }
    }
    out
}

/// Reads every split's records and faults, up to the first fault that cannot be skipped.
fn read_all(bytes: &[u8], split_size: usize, reading: Reading) -> Vec<Result<Record, ErrorKind>> {
    let (mut items, mut batch) = (Vec::new(), Batch::default());
    let mut read_split = |start: usize| -> Result<()> {
        let length = split_size.min(bytes.len() - start);
        let split = FileSplit::new("f", start as u64, length as u64, bytes.len() as u64);
        let mut reader = Reader::open(&split, reading, |offset| Ok(&bytes[offset as usize..]))?;
        loop {
            match reader.read(&mut batch) {
                Ok(false) => return Ok(()),
                Err(error) if error.is_skippable() => items.push(Err(error.kind())),
                outcome => drop(outcome?),
            }
            for row in 0..batch.len {
                let fields: Vec<_> = batch.columns().map(|column| column.get(row)).collect();
                if let [Field::Integer(key), Field::Text(text)] = fields[..] {
                    items.push(Ok((key as i32, text.to_vec())));
                }
            }
        }
    };
    let outcome = (0..bytes.len().max(1))
        .step_by(split_size)
        .try_for_each(&mut read_split);
    items.extend(outcome.err().map(|error| Err(error.kind())));
    items
}

fn runs() -> impl Strategy<Value = Vec<Vec<Record>>> {
    let text = vec(select(&[0xff, b'0', b'x'][..]), 0..40);
    vec(vec((-2..3_i32, text), 0..4), 0..5)
}

fn limited(max_record_size: usize) -> Reading {
    Reading {
        max_record_size,
        ..Reading::default()
    }
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(300))]

    #[test]
    fn any_split_and_buffer_size_reads_each_record_once(
        runs in runs(),
        compression in select(COMPRESSIONS),
        split_size in 1..300_usize,
        buffer_size in 1..100_usize,
        batch_size in 1..200_usize,
    ) {
        let reading = Reading { buffer_size, batch_size, ..limited(40) };
        let expected = runs.concat().into_iter().map(|record| match record.1.len() {
            ..=35 => Ok(record),
            _ => Err(ErrorKind::Limit),
        });
        let items = read_all(&file(compression, &runs), split_size, reading);
        prop_assert_eq!(items, expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_mutated_file_gives_records_within_the_limit_or_an_error(
        runs in runs(),
        compression in select(COMPRESSIONS),
        changes in vec((any::<Index>(), select(&[0, 1, 0x7f, 0x80, 0x8c, 0xff][..])), 1..4),
        split_size in 50..900_usize,
    ) {
        let mut bytes = file(compression, &runs);
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        for item in read_all(&bytes, split_size, limited(100)) {
            match item {
                Ok((_, text)) => prop_assert!(text.len() <= 100),
                Err(kind) => prop_assert!(matches!(kind, ErrorKind::Data | ErrorKind::Limit)),
            }
        }
    }
}

#[test]
fn a_cut_inside_a_record_or_block_is_an_error() {
    for &compression in COMPRESSIONS {
        let bytes = file(compression, &[vec![(1, b"some text".to_vec())]]);
        let header = file(compression, &[]).len();
        // Hadoop may end a file with a sync mark.
        let is_boundary = |cut| cut == header || bytes[..cut].ends_with(&SYNC);
        for cut in (0..bytes.len()).filter(|&cut| !is_boundary(cut)) {
            let items = read_all(&bytes[..cut], 999, Reading::default());
            assert_eq!(items, [Err(ErrorKind::Data)], "{compression:?} {cut}");
        }
    }
}

#[test]
fn a_bomb_meets_a_limit() {
    let bomb = |length| [vec![(1, vec![0; length]), (2, vec![])]];
    let record = file(Compression::Record(Codec::Zstd), &bomb(2 << 20));
    let items = read_all(&record, usize::MAX, limited(1000));
    assert_eq!(items, [Err(ErrorKind::Limit), Ok((2, vec![]))]);
    let reading = Reading {
        max_expansion: 1,
        ..Reading::default()
    };
    assert!(read_all(&record, usize::MAX, reading) == [Err(ErrorKind::Limit)]);
    let block = file(Compression::Block(Codec::Zstd), &bomb(17 << 20));
    let items = read_all(&block, usize::MAX, limited(1000));
    assert_eq!(items, [Err(ErrorKind::Limit)]);
}
