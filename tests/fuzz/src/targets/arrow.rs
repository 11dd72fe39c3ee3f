//! A sound Arrow file or stream gives all its rows. With any bytes forged, it gives rows or an
//! error, and the process stays under a cap on all its memory.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, RunArray, StringViewArray};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use mrhost_batch::Batch;
use mrhost_batch::testing::Choices;
use mrhost_core::error::Result;
use mrhost_io::format::arrow::{Arrow, to_record_batch};
use mrhost_io::input::row::RowSpec;
use mrhost_io::input::window::Reading;
use mrhost_io::input::{FileFormat, FileSplit};

use super::{pick, validate};
use crate::allocator;

const ROWS: usize = 3;
const RECORD_BATCHES: usize = 2;
/// Buffers may take 4M. The rest of the cap is room for one row, and for a decompressor's window.
const MAX_EXPANSION: u64 = 4;
const MEMORY_CAP: usize = 256 << 20;
/// A few bytes may rightly stand for millions of nulls.
const MAX_BATCHES: usize = 20;

/// How to write the file, the choices that make its columns, and the bytes to put at places in it.
pub type Case<'a> = ([u8; 4], &'a [u8], Vec<(u16, &'a [u8])>);

pub fn check((options, choices, forgeries): Case<'_>) {
    allocator::set_limit(MEMORY_CAP);
    let Some(mut content) = write(options, &mut Choices(choices)) else {
        return;
    };
    for (place, bytes) in &forgeries {
        let place = usize::from(*place) % content.len();
        (content[place..].iter_mut().zip(*bytes)).for_each(|(old, new)| *old = *new);
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&content).unwrap();
    let whole = FileSplit::new(file.path(), 0, content.len() as u64, content.len() as u64);
    let (split_size, is_typed) = (pick(&[1, u64::MAX], options[2]), options[3] % 2 == 0);
    let rows = allocator::with_cap(MEMORY_CAP, || count_rows(&whole, split_size, is_typed));
    if forgeries.is_empty() {
        assert_eq!(rows.unwrap(), ROWS * RECORD_BATCHES);
    }
}

fn count_rows(whole: &FileSplit, split_size: u64, is_typed: bool) -> Result<usize> {
    let reading = Reading {
        max_expansion: MAX_EXPANSION,
        max_record_size: 1 << 20,
        ..Reading::default()
    };
    let mut format = Arrow::new(Arc::default(), reading);
    if is_typed {
        let columns = format.columns(whole)?;
        // The planner refuses the columns that no batch can hold.
        let is_fit = |columns: &Vec<_>| mrhost_batch::language::check(columns).is_ok();
        let spec = RowSpec::new(
            columns.filter(is_fit),
            Default::default(),
            Default::default(),
        );
        format = Arrow::new(spec.into(), reading);
    }
    let (mut batch, mut rows) = (Batch::default(), 0);
    for split in format.splits(whole, split_size)? {
        let mut reader = format.open(&split)?;
        for _ in 0..MAX_BATCHES {
            match reader.read(&mut batch) {
                Ok(true) => rows += batch.len,
                Ok(false) => break,
                Err(error) if error.is_skippable() => {}
                Err(error) => return Err(error),
            }
            assert!(reader.progress() <= split.length);
            if batch.byte_len() < 1 << 20 {
                assert_eq!(validate(&batch, usize::MAX), Ok(()));
            }
        }
    }
    Ok(rows)
}

/// Returns `None` if the choices give text that is not UTF-8.
fn write([codec, form, ..]: [u8; 4], choices: &mut Choices<'_>) -> Option<Vec<u8>> {
    let kind = choices.kind(3);
    let batch = Batch {
        len: ROWS,
        values: vec![choices.column(&kind, ROWS), choices.column(&kind, ROWS)],
        ..Batch::default()
    };
    let words = [Some("longer than twelve bytes"), None, Some("a")];
    let runs = RunArray::try_new(&Int32Array::from(vec![2, 3]), &Int32Array::from(vec![7, 8]));
    let columns: [(_, ArrayRef); 4] = [
        ("any", to_record_batch(&batch).ok()?.column(0).clone()),
        (
            "dictionary",
            Arc::new(DictionaryArray::<Int8Type>::from_iter(words)),
        ),
        ("views", Arc::new(StringViewArray::from_iter(words))),
        ("runs", Arc::new(runs.unwrap())),
    ];
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let codecs = [
        None,
        Some(CompressionType::LZ4_FRAME),
        Some(CompressionType::ZSTD),
    ];
    let options = IpcWriteOptions::try_new(8, false, arrow_ipc::MetadataVersion::V5).unwrap();
    let options = options.try_with_compression(pick(&codecs, codec)).unwrap();
    let content = if form % 2 == 0 {
        let mut file =
            FileWriter::try_new_with_options(Vec::new(), &table.schema(), options).unwrap();
        (0..RECORD_BATCHES).for_each(|_| file.write(&table).unwrap());
        file.into_inner()
    } else {
        let mut stream =
            StreamWriter::try_new_with_options(Vec::new(), &table.schema(), options).unwrap();
        (0..RECORD_BATCHES).for_each(|_| stream.write(&table).unwrap());
        stream.into_inner()
    };
    Some(content.unwrap())
}
