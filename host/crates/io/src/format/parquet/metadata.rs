//! Reads a footer as leniently as pyarrow does.
//!
//! The library refuses a footer for faults in parts that reading does not need, and trusts offsets
//! that old writers got wrong. So it is given a copy with only the needed fields, corrected.
//! The numbers are those of the fields in the format's `parquet.thrift`.

use std::collections::BTreeSet;

use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::damage::{Outcome, damaged, in_library, unsupported};
use super::durations::{self, Durations};
use super::file::Chunks;
use super::renaming::{Element, Renaming};
use super::thrift::Wanted::{Binary, Integer, List, Struct, Whole};
use super::thrift::{self, Fields, Value, Wanted};
use crate::input::spark_calendar::{self, Calendar};
use crate::source::table::TableType;

// FileMetaData
const VERSION: i16 = 1;
const SCHEMA: i16 = 2;
const FILE_ROWS: i16 = 3;
pub(super) const ROW_GROUPS: i16 = 4;
const PROPERTIES: i16 = 5;
pub(super) const CREATED_BY: i16 = 6;
// KeyValue
const KEY: i16 = 1;
const VALUE: i16 = 2;
// SchemaElement
const TYPE: i16 = 1;
const TYPE_LENGTH: i16 = 2;
const REPETITION: i16 = 3;
const NAME: i16 = 4;
const CHILDREN: i16 = 5;
const CONVERTED_TYPE: i16 = 6;
const SCALE: i16 = 7;
const PRECISION: i16 = 8;
const FIELD_ID: i16 = 9;
const LOGICAL_TYPE: i16 = 10;
// FieldRepetitionType
const REPEATED: i64 = 2;
// Type
const FLOAT: i64 = 4;
// LogicalType, and its DecimalType
const DECIMAL: i16 = 5;
const DECIMAL_SCALE: i16 = 1;
const DECIMAL_PRECISION: i16 = 2;
// RowGroup
pub(super) const COLUMNS: i16 = 1;
const GROUP_BYTES: i16 = 2;
pub(super) const GROUP_ROWS: i16 = 3;
// ColumnChunk
const FILE_PATH: i16 = 1;
const FILE_OFFSET: i16 = 2;
pub(super) const META_DATA: i16 = 3;
const CRYPTO_METADATA: i16 = 8;
// ColumnMetaData, after its TYPE
const ENCODINGS: i16 = 2;
const CODEC: i16 = 4;
const VALUES: i16 = 5;
const UNCOMPRESSED_SIZE: i16 = 6;
const COMPRESSED_SIZE: i16 = 7;
const DATA_OFFSET: i16 = 9;
const DICTIONARY_OFFSET: i16 = 11;

const FILE: &[(i16, Wanted)] = &[
    (VERSION, Integer),
    (SCHEMA, List(ELEMENT)),
    (FILE_ROWS, Integer),
    (ROW_GROUPS, List(GROUP)),
];
const WRITER: &[(i16, Wanted)] = &[
    (PROPERTIES, List(&[(KEY, Binary), (VALUE, Binary)])),
    (CREATED_BY, Binary),
];
const ELEMENT: &[(i16, Wanted)] = &[
    (TYPE, Integer),
    (TYPE_LENGTH, Integer),
    (REPETITION, Integer),
    (NAME, Binary),
    (CHILDREN, Integer),
    (CONVERTED_TYPE, Integer),
    (SCALE, Integer),
    (PRECISION, Integer),
    (FIELD_ID, Integer),
    (LOGICAL_TYPE, Whole),
];
const GROUP: &[(i16, Wanted)] = &[
    (COLUMNS, List(CHUNK)),
    (GROUP_BYTES, Integer),
    (GROUP_ROWS, Integer),
];
const CHUNK: &[(i16, Wanted)] = &[
    (FILE_PATH, Binary),
    (META_DATA, Struct(COLUMN)),
    (CRYPTO_METADATA, Struct(&[])),
];
const COLUMN: &[(i16, Wanted)] = &[
    (TYPE, Integer),
    (CODEC, Integer),
    (VALUES, Integer),
    (UNCOMPRESSED_SIZE, Integer),
    (COMPRESSED_SIZE, Integer),
    (DATA_OFFSET, Integer),
    (DICTIONARY_OFFSET, Integer),
];

/// This covers the magic at the start, and the footer's length and the magic at the end.
const FRAME_BYTES: u64 = 12;
/// This is more than the header of any dictionary page takes.
const DICTIONARY_HEADER_BYTES: i64 = 100;

pub(super) struct Metadata {
    pub parsed: ParquetMetaData,
    pub bytes: bytes::Bytes,
    pub calendar: Calendar,
    /// This is set if the writer left the dictionary's header out of each chunk's size. The sizes
    /// in `parsed` are then generous, so a chunk ends when it has given all its values.
    pub has_short_chunks: bool,
    pub encrypted_columns: BTreeSet<usize>,
}

pub(super) fn read(chunks: &Chunks) -> Outcome<Metadata> {
    let (start, footer) = footer_bytes(chunks)?;
    let (mut calendar, mut durations) = (Calendar::default(), Durations::default());
    let writer = thrift::decode(&footer, WRITER, &mut |_, property| {
        let text = |id| thrift::binary(property, id).unwrap_or_default();
        match text(KEY) {
            durations::PROPERTY => durations = Durations::of(text(VALUE)),
            key => calendar.note(key, text(VALUE)),
        }
        Ok(false)
    })?;
    let has_short_chunks = thrift::binary(&writer, CREATED_BY).is_some_and(writes_short_chunks);

    let (mut column, mut encrypted_columns) = (0, BTreeSet::new());
    let mut renaming = chunks
        .whole
        .table_file()
        .map(|file| Renaming::new(file.fields()));
    let file = thrift::decode(&footer, FILE, &mut |path, fields| {
        match path {
            [SCHEMA] => {
                let id = thrift::integer(fields, FIELD_ID);
                fields.remove(&FIELD_ID);
                correct_element(fields);
                mark_duration(fields, &mut durations);
                if let Some(renaming) = &mut renaming {
                    rename(fields, id, renaming)?;
                }
            }
            [ROW_GROUPS, COLUMNS] => {
                if fields.remove(&CRYPTO_METADATA).is_some() {
                    encrypted_columns.insert(column);
                }
                // Only a summary file such as `_metadata` has nothing before its footer.
                if fields.remove(&FILE_PATH).is_some() && start == 4 {
                    return Err(unsupported("it only describes the rows of other files"));
                }
                correct_chunk(fields, has_short_chunks);
                column += 1;
            }
            // This is a row group. One with no rows is dropped, since it may list no columns.
            _ => {
                column = 0;
                return Ok(thrift::integer(fields, GROUP_ROWS) != Some(0));
            }
        }
        Ok(true)
    })?;
    let mut corrected = Vec::new();
    thrift::encode(&file, &mut corrected);
    in_library(|| {
        ParquetMetaDataReader::decode_schema(&corrected).map_err(|error| match error {
            ParquetError::General(cause) => unsupported(&cause),
            other => other,
        })
    })?;
    Ok(Metadata {
        parsed: in_library(|| ParquetMetaDataReader::decode_metadata(&corrected))?,
        bytes: footer.clone(),
        calendar,
        has_short_chunks,
        encrypted_columns,
    })
}

/// Returns the footer's offset and bytes.
fn footer_bytes(chunks: &Chunks) -> Outcome<(u64, bytes::Bytes)> {
    if chunks.len() < FRAME_BYTES {
        return Err(damaged("it is too short to have a footer"));
    }
    let end = chunks.len() - 8;
    let tail = chunks.get_bytes(end, 8)?;
    let length = u32::from_le_bytes(tail.as_chunks().0[0]);
    match (&tail[4..], end.checked_sub(length.into())) {
        (b"PARE", _) => Err(unsupported("it is encrypted")),
        (b"PAR1", Some(start)) => Ok((start, chunks.get_bytes(start, length as usize)?)),
        _ => Err(damaged("it does not end in a footer")),
    }
}

/// parquet-mr wrote short chunks before 1.2.9. Its first releases did not state their version.
fn writes_short_chunks(created_by: &[u8]) -> bool {
    match created_by.strip_prefix(b"parquet-mr") {
        Some(b"") => true,
        Some(rest) => (rest.strip_prefix(b" version "))
            .is_some_and(|version| spark_calendar::version(version) < [1, 2, 9]),
        None => false,
    }
}

/// Where the older and the newer annotation disagree, the newer one counts.
fn correct_element(element: &mut Fields<'_>) {
    let mut decimal = (thrift::integer(element, SCALE), None);
    if let Some(Value::Struct(logical)) = element.get(&LOGICAL_TYPE) {
        if let Some(Value::Struct(it)) = logical.get(&DECIMAL) {
            let part = |id| thrift::integer(it, id);
            decimal = (part(DECIMAL_SCALE), part(DECIMAL_PRECISION));
        }
        let unused = match logical.is_empty() {
            true => LOGICAL_TYPE,
            false => CONVERTED_TYPE,
        };
        element.remove(&unused);
    }
    element.insert(SCALE, Value::of_i32(decimal.0.unwrap_or(0)));
    element.extend(
        decimal
            .1
            .map(|precision| (PRECISION, Value::of_i32(precision))),
    );
}

/// The copy drops the file's field IDs, so a duration's ID can hold the nanoseconds in its unit.
fn mark_duration(element: &mut Fields<'_>, durations: &mut Durations) {
    let name = thrift::binary(element, NAME).unwrap_or_default();
    let unit = durations.next_element(name, thrift::integer(element, CHILDREN).unwrap_or(0));
    element.extend(unit.map(|nanos| (FIELD_ID, Value::of_i32(nanos.into()))));
}

/// The ID of a 32-bit float marks one whose column the table has widened since.
fn rename<'a, 'b: 'a>(
    element: &mut Fields<'a>,
    id: Option<i64>,
    renaming: &mut Renaming<'b>,
) -> Outcome {
    let (name, kind) = renaming.next(&Element {
        name: thrift::binary(element, NAME).unwrap_or_default(),
        id,
        children: thrift::integer(element, CHILDREN).unwrap_or(0),
        is_repeated: thrift::integer(element, REPETITION) == Some(REPEATED),
    })?;
    element.extend(name.map(|name| (NAME, Value::Binary(name.as_bytes()))));
    if kind == Some(&TableType::Double) && thrift::integer(element, TYPE) == Some(FLOAT) {
        element.insert(FIELD_ID, Value::of_i32(0));
    }
    Ok(())
}

fn correct_chunk(chunk: &mut Fields<'_>, is_short: bool) {
    // The library requires this field and the encodings, but uses neither.
    chunk.insert(FILE_OFFSET, Value::of(0));
    let Some(Value::Struct(column)) = chunk.get_mut(&META_DATA) else {
        return;
    };
    column.insert(ENCODINGS, Value::List(Vec::new(), 0));
    // Some writers give 0 for a dictionary that is absent or lies at the data's offset.
    let data = thrift::integer(column, DATA_OFFSET).unwrap_or(0);
    let dictionary = thrift::integer(column, DICTIONARY_OFFSET);
    if dictionary.is_some_and(|offset| offset <= 0 || (data > 0 && offset > data)) {
        column.remove(&DICTIONARY_OFFSET);
    }
    if let Some(size) = thrift::integer(column, COMPRESSED_SIZE).filter(|_| is_short) {
        let size = size.saturating_add(DICTIONARY_HEADER_BYTES);
        column.insert(COMPRESSED_SIZE, Value::of(size));
    }
}
