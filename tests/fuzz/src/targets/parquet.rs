//! A sound Parquet file gives all its rows. With any bytes forged, it gives rows or an error, and
//! the process stays under a cap on all its memory.

use std::io::Write;
use std::sync::Arc;

use ::parquet::basic::{Compression, Encoding};
use ::parquet::column::writer::ColumnWriter;
use ::parquet::data_type::ByteArray;
use ::parquet::file::properties::{WriterProperties, WriterVersion};
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use mrhost_batch::Batch;
use mrhost_core::error::Result;
use mrhost_io::format::parquet::Parquet;
use mrhost_io::input::FileFormat;
use mrhost_io::input::FileSplit;
use mrhost_io::input::row::RowSpec;
use mrhost_io::input::window::Reading;

use super::pick;
use crate::allocator;

const SCHEMA: &str = "message row {
    optional int64 n;
    optional binary text (UTF8);
    optional group words (LIST) { repeated group list { required binary element (UTF8); } }
}";
/// Pages may take 4M. The rest of the cap is room for a decompressor's window.
const MAX_EXPANSION: u64 = 4;
const MEMORY_CAP: usize = 96 << 20;
/// A few bytes may rightly stand for billions of nulls.
const MAX_BATCHES: usize = 20;

/// How to write the file, its strings, and the bytes to put at places in it.
pub type Case<'a> = ([u8; 4], Vec<&'a str>, Vec<(u16, &'a [u8])>);

pub fn check((options, words, forgeries): Case<'_>) {
    allocator::set_limit(MEMORY_CAP);
    let mut content = write(options, &words);
    for (place, bytes) in &forgeries {
        let place = usize::from(*place) % content.len();
        (content[place..].iter_mut().zip(*bytes)).for_each(|(old, new)| *old = *new);
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&content).unwrap();
    let whole = FileSplit::new(file.path(), 0, content.len() as u64, content.len() as u64);
    let rows = allocator::with_cap(MEMORY_CAP, || count_rows(&whole, options[3] % 2 == 0));
    if forgeries.is_empty() {
        assert_eq!(rows.unwrap(), words.len());
    }
}

fn count_rows(whole: &FileSplit, is_typed: bool) -> Result<usize> {
    let reading = Reading {
        max_expansion: MAX_EXPANSION,
        max_record_size: 1 << 20,
        ..Reading::default()
    };
    let mut format = Parquet::new(None, Arc::default(), reading);
    if is_typed {
        let spec = RowSpec::new(
            format.columns(whole)?,
            Default::default(),
            Default::default(),
        );
        format = Parquet::new(None, spec.into(), reading);
    }
    let (mut reader, mut batch, mut rows) = (format.open(whole)?, Batch::default(), 0);
    for _ in 0..MAX_BATCHES {
        match reader.read(&mut batch) {
            Ok(true) => rows += batch.len,
            Ok(false) => break,
            Err(error) if error.is_skippable() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(rows)
}

fn write([codec, encoding, version, _]: [u8; 4], words: &[&str]) -> Vec<u8> {
    let codecs = [
        Compression::SNAPPY,
        Compression::LZ4,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    let encodings = [
        Encoding::PLAIN,
        Encoding::DELTA_LENGTH_BYTE_ARRAY,
        Encoding::DELTA_BYTE_ARRAY,
    ];
    let properties = WriterProperties::builder()
        // Forged counts are easier to hit in pages that are not compressed.
        .set_compression(if codec < 128 {
            Compression::UNCOMPRESSED
        } else {
            pick(&codecs, codec)
        })
        .set_dictionary_enabled(encoding > 200)
        .set_encoding(pick(&encodings, encoding))
        .set_column_encoding(
            "n".into(),
            pick(&[Encoding::PLAIN, Encoding::DELTA_BINARY_PACKED], encoding),
        )
        .set_writer_version(pick(
            &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0],
            version,
        ))
        .set_write_batch_size(4)
        .set_data_page_row_count_limit(4);
    let schema = parse_message_type(SCHEMA).unwrap().into();
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema, properties.build().into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let strings = Vec::from_iter(words.iter().map(|it| ByteArray::from(*it)));
    let numbers = Vec::from_iter(words.iter().map(|it| it.len() as i64));
    let levels = |level| vec![level; words.len()];
    for (definitions, repetitions) in [
        (levels(1), None),
        (levels(1), None),
        (levels(2), Some(levels(0))),
    ] {
        let mut column = group.next_column().unwrap().unwrap();
        let (definitions, repetitions) = (Some(&definitions[..]), repetitions.as_deref());
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(it) => {
                it.write_batch(&numbers, definitions, repetitions)
            }
            ColumnWriter::ByteArrayColumnWriter(it) => {
                it.write_batch(&strings, definitions, repetitions)
            }
            _ => unreachable!("the schema has these types"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}
