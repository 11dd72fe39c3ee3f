//! What the formats of rows share: `--input-schema`, the columns that folders give, and the rules
//! by which a value becomes a column's type.

mod advice;
mod bad_value;
mod convert;
mod dates;
mod folders;
pub(crate) mod guess;
pub(crate) mod inference;
mod join;
mod matching;
mod scalar;
pub mod simd;
mod spellings;
pub(crate) mod tally;

use std::collections::HashMap;
use std::path::Path;
use std::slice;
use std::sync::Arc;

pub use self::bad_value::{BadValue, Decoded};
pub(crate) use self::convert::widen;
pub use self::dates::check_format as check_date_format;
pub(crate) use self::dates::has_nanoseconds;
pub(crate) use self::folders::Partition;
pub use self::folders::{Folders, JsonFields, is_partition};
pub use self::join::{join, join_members, no_schema};
pub use self::matching::{Matching, Origin, name_stem};
pub(crate) use self::matching::{find_member, loosely};
pub use self::scalar::{Meaning, NANOS_PER_DAY, Scalar};
pub use self::spellings::Spellings;
pub use self::spellings::push_text;
use mrhost_batch::{Batch, Column, DataType, StructField};
use mrhost_core::error::{Error, Result};

use super::window::Reading;
use crate::filter::Predicate;

/// An item of a list or a map counts this much against the record limit, for each of its columns.
const ITEM_BYTES: usize = 8;

/// The value of `--input-schema`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum InputSchema {
    Auto,
    /// This is as `Auto`, but the types of CSV and JSON are inferred from their first rows.
    Infer,
    /// A job's class of rows has these columns, in the language of `language::parse_open`.
    Open(String),
    Given(#[serde(with = "mrhost_batch::as_text")] Vec<StructField>),
}

/// How the rows of one input are to be read.
#[derive(Clone, Debug, Default)]
pub struct RowSpec {
    /// The row's type is a tuple with names. Without it, a row is JSON text.
    row: Option<DataType>,
    pub spellings: Spellings,
    folders: Folders,
    /// If this is set, the user has not named the types, and so no value may be rounded.
    pub is_inferred: bool,
    /// Each Avro file's own schema is resolved against these.
    pub avro_readers: Vec<String>,
    /// For a member's name, this has its column's name in a table, and the one item that it gets in
    /// a file which lacks that column.
    pub(crate) constants: HashMap<String, (String, Column)>,
    /// This is set if the types come from the first rows, or from a job's class of rows.
    pub(crate) inference: Option<inference::Inference>,
    /// These name the columns of CSV without a header, if the row may have only some of them.
    pub(crate) positions: Vec<String>,
    /// A format may pass over rows that this does not keep. It need not test each row.
    pub predicate: Option<Arc<Predicate>>,
}

impl RowSpec {
    pub fn new(members: Option<Vec<StructField>>, spellings: Spellings, folders: Folders) -> Self {
        Self {
            row: members.map(DataType::Tuple),
            spellings,
            folders,
            ..Self::default()
        }
    }

    /// Returns the spec for reading other columns of the same input.
    pub(crate) fn with_members(&self, members: Vec<StructField>) -> Self {
        Self {
            row: Some(DataType::Tuple(members)),
            predicate: None,
            ..self.clone()
        }
    }

    /// Returns the columns that the mapper gets, if it does not get JSON text.
    pub fn members(&self) -> Option<&[StructField]> {
        match &self.row {
            Some(DataType::Tuple(members)) => Some(members),
            _ => None,
        }
    }

    pub fn make_text_optional(&mut self) {
        if let Some(DataType::Tuple(members)) = &mut self.row {
            let texts = members
                .iter_mut()
                .filter(|member| member.kind == DataType::Text);
            texts.for_each(|member| member.kind = DataType::Text.optional());
        }
    }

    /// Returns the columns that the folders above `path` give, for rows that are JSON text.
    pub fn json_fields(&self, path: &Path) -> Result<JsonFields> {
        self.folders.json_fields(path, false)
    }

    /// Works as [`Self::json_fields`] does, but makes a string of every value that is not null.
    pub fn json_strings(&self, path: &Path) -> Result<JsonFields> {
        self.folders.json_fields(path, true)
    }

    /// Works as [`super::record::refill`] does, for records whose value is a row. `fill` adds to
    /// the fields, and then to the keys. What it added for a row that has no key is dropped.
    pub fn refill(
        &self,
        batch: &mut Batch,
        deferred: &mut Option<Error>,
        fill: impl FnOnce(&mut Vec<i64>, &mut [Column]) -> Result<()>,
    ) -> Result<bool> {
        let kind = self.row.as_ref().expect("a typed reader has a schema");
        batch.reset(&[DataType::Integer], slice::from_ref(kind));
        if let Some(error) = deferred.take() {
            return Err(error);
        }
        let ([Column::Integers(keys)], [Column::Tuple(row)]) =
            (&mut batch.keys[..], &mut batch.values[..])
        else {
            unreachable!("the batch was reset to these types");
        };
        let outcome = fill(keys, &mut row.fields);
        (batch.len, row.len) = (keys.len(), keys.len());
        (row.fields.iter_mut()).for_each(|field| field.truncate(keys.len()));
        super::record::end_refill(batch, outcome, deferred)
    }
}

/// What one reader needs to decode values, and to keep its batches and rows within bounds.
pub struct Decoding {
    pub spec: Arc<RowSpec>,
    /// A batch ends at this many rows, or once they have taken this many bytes.
    pub batch_rows: usize,
    pub batch_bytes: usize,
    /// The batch has taken `spent` bytes so far, and the current row may bring that to `row_end`.
    spent: usize,
    row_end: usize,
    max_row_bytes: usize,
    pub scratch: Vec<u8>,
}

impl Decoding {
    pub fn new(spec: &Arc<RowSpec>, reading: &Reading) -> Self {
        let columns = spec.row.as_ref().map_or(1, DataType::column_count);
        Self {
            spec: spec.clone(),
            // However wide the rows are, a batch has enough to be worth the work for each column.
            batch_rows: (reading.batch_size / (ITEM_BYTES * columns.min(64))).max(1),
            // The limit is high, since the columns that are passed over count too.
            batch_bytes: 8 * reading.batch_size,
            spent: 0,
            row_end: 0,
            max_row_bytes: (reading.max_record_size).max(Reading::default().max_record_size),
            scratch: Vec::new(),
        }
    }

    pub fn start_batch(&mut self) {
        self.spent = 0;
    }

    pub fn has_room(&self, rows: usize) -> bool {
        rows < self.batch_rows && self.spent < self.batch_bytes
    }

    /// Starts a row, and returns the value that [`Self::undo_row`] takes.
    #[inline]
    pub fn start_row(&mut self) -> usize {
        self.row_end = self.spent + self.max_row_bytes;
        self.spent
    }

    /// Takes back the cost of a row that will be read again.
    pub fn undo_row(&mut self, start: usize) {
        self.spent = start;
    }

    /// Counts bytes that the reader has already checked against the record limit.
    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.spent += bytes;
        self.row_end += bytes;
    }

    /// Counts bytes that a value takes in memory, which may be far more than in its file.
    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Decoded {
        self.spent += bytes;
        match self.spent > self.row_end {
            true => Err(BadValue::too_large()),
            false => Ok(()),
        }
    }
}

/// Returns what to [spend](Decoding::spend) on each item that is added to `items`.
pub fn item_bytes(items: &Column) -> usize {
    match items.required() {
        Column::Struct(it) => ITEM_BYTES + it.fields.iter().map(item_bytes).sum::<usize>(),
        _ => ITEM_BYTES,
    }
}

/// Repeats the one item of `constant` until `column` has `len` items.
pub fn pad(column: &mut Column, constant: &Column, len: usize) {
    let field = constant.get(0);
    (column.len()..len).for_each(|_| column.push(field));
}
