//! Cuts the record batches of a split into batches of our own size.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::vec;

use mrhost_batch::{Batch, Column, DataType, Strings};
use mrhost_core::error::{Error, ErrorKind, Position, Result};

use super::container::{Block, Decoder, File, Index};
use super::unreadable;
use super::values::{self, Context, Member};
use crate::input::format::RecordReader;
use crate::input::json::Json;
use crate::input::record;
use crate::input::row::{self, BadValue, Decoding, JsonFields, Matching, Origin, RowSpec};
use crate::input::split::FileSplit;
use crate::input::window::Reading;

pub(super) struct Reader {
    rows: Rows,
    form: Form,
    spec: Arc<RowSpec>,
    deferred: Option<Error>,
    bytes: Range<u64>,
}

enum Form {
    /// A row is JSON text, which ends with these columns of the folders.
    Text(JsonFields),
    Columns(TypedRows),
}

impl Reader {
    pub(super) fn new(
        split: &FileSplit,
        index: &Index,
        spec: &Arc<RowSpec>,
        reading: &Reading,
    ) -> Result<Self> {
        let names = Vec::from_iter(index.schema.fields().iter().map(|field| &**field.name()));
        let blocks = index.blocks_of(split);
        // A file without rows may lack any column.
        let (form, columns) = if spec.members().is_some() && !blocks.is_empty() {
            let origins = spec.origins(&names, &split.path, None)?;
            let columns = origins.iter().filter_map(|origin| match origin {
                Origin::File(column) => Some(*column),
                Origin::Constant(_) => None,
            });
            let columns = columns.collect();
            (
                Form::Columns(TypedRows::new(origins, spec, reading)),
                columns,
            )
        } else {
            let mut folders = spec.json_fields(&split.path)?;
            names.iter().for_each(|name| folders.remove(name));
            (Form::Text(folders), (0..names.len()).collect())
        };
        let rows = Rows {
            decoder: Decoder::new(File::open(split)?, index.schema.clone(), columns, reading),
            blocks: blocks.into_iter(),
            members: Vec::new(),
            bytes: split.start..split.start,
            first: 0,
            left: 0..0,
            reading: *reading,
        };
        Ok(Self {
            rows,
            form,
            spec: spec.clone(),
            deferred: None,
            bytes: split.start..split.end(),
        })
    }
}

impl Index {
    /// Returns the record batches that start within `split`, and the dictionaries before them.
    pub(super) fn blocks_of(&self, split: &FileSplit) -> Vec<Block> {
        let bytes = split.start..split.end();
        let is_own = |block: &Block| block.rows.is_some() && bytes.contains(&block.bytes.start);
        let end = self
            .blocks
            .iter()
            .rposition(is_own)
            .map_or(0, |last| last + 1);
        let needed = self.blocks[..end]
            .iter()
            .filter(|block| block.rows.is_none() || is_own(block));
        needed.cloned().collect()
    }
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let (rows, deferred) = (&mut self.rows, &mut self.deferred);
        match &mut self.form {
            Form::Text(folders) => {
                record::refill(batch, DataType::Text, deferred, |keys, values| {
                    while values.data.len() < rows.reading.batch_size && rows.has_more()? {
                        keys.push(rows.write_next(folders, values)? as i64);
                    }
                    Ok(())
                })
            }
            Form::Columns(typed) => {
                (self.spec).refill(batch, deferred, |keys, columns| match rows.has_more()? {
                    true => typed.fill(rows, keys, columns),
                    false => Ok(()),
                })
            }
        }
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Row(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        let Rows { bytes, left, .. } = &self.rows;
        let offset = if left.is_empty() && self.rows.blocks.len() == 0 {
            self.bytes.end
        } else {
            let share = left.start as f64 / left.end.max(1) as f64;
            bytes.start + (share * (bytes.end - bytes.start) as f64) as u64
        };
        offset.min(self.bytes.end) - self.bytes.start
    }
}

/// A reader's place among the rows of its split.
struct Rows {
    decoder: Decoder,
    blocks: vec::IntoIter<Block>,
    /// The current record batch has these columns, and lies at `bytes` of the file.
    members: Vec<Member>,
    bytes: Range<u64>,
    /// Its first row has this number in the file, and its rows `left` have not been read.
    first: u64,
    left: Range<usize>,
    reading: Reading,
}

impl Rows {
    fn path(&self) -> &Path {
        &self.decoder.file.whole.path
    }

    /// Moves on to a record batch that has rows left, unless the split ends.
    fn has_more(&mut self) -> Result<bool> {
        while self.left.is_empty() {
            self.members.clear();
            let Some(block) = self.blocks.next() else {
                return Ok(false);
            };
            if let (Some(table), Some(numbers)) = (self.decoder.decode(&block)?, block.rows) {
                let members = values::members(table.schema_ref().fields(), table.columns());
                self.members = members.map_err(|misfit| unreadable(self.path(), &misfit))?;
                (self.bytes, self.first) = (block.bytes, numbers.start);
                self.left = 0..table.num_rows();
            }
        }
        Ok(true)
    }

    /// Takes the next row, and returns its number. If JSON cannot hold it, the text says why.
    fn take_json(
        &mut self,
        folders: &JsonFields,
        json: &mut Json<'_>,
    ) -> (u64, Option<&'static str>) {
        let row = self.left.start;
        self.left.start += 1;
        let fault = values::write_members(&self.members, row, json).err();
        folders.end_object(json);
        (self.first + row as u64, fault)
    }

    fn write_next(&mut self, folders: &JsonFields, values: &mut Strings) -> Result<u64> {
        let limit = self.reading.max_record_size;
        let mut json = Json::new(&mut values.data, limit);
        let (number, fault) = self.take_json(folders, &mut json);
        let (path, position) = (self.path(), Position::Row(number));
        if json.is_too_long() {
            return Err(record::too_long(path, position, limit, json.written()));
        } else if let Some(what) = fault {
            let fault = format!("has {what}");
            let error = record::bad(ErrorKind::Data, path, position, &fault, json.written());
            let help = "leave the column out with --columns, or the row with --skip-bad-records";
            return Err(error.with_help(help));
        }
        values.end_item();
        Ok(number)
    }

    /// Takes the next row, which has the value `bad`, and returns its error.
    fn refuse_next(&mut self, bad: BadValue) -> Error {
        let mut record = Vec::new();
        let mut json = Json::new(&mut record, self.reading.max_record_size);
        let (number, _) = self.take_json(&JsonFields::default(), &mut json);
        bad.into_error(self.path(), Position::Row(number), &record)
    }
}

/// Reads rows into the columns of `--input-schema`, a column at a time.
struct TypedRows {
    origins: Vec<(Origin, Matching)>,
    decoding: Decoding,
    /// The next batch tries this many rows. Long or bad rows lower it, and others raise it again.
    step: usize,
}

impl TypedRows {
    fn new(origins: Vec<Origin>, spec: &Arc<RowSpec>, reading: &Reading) -> Self {
        let decoding = Decoding::new(spec, reading);
        let origins = origins
            .into_iter()
            .map(|origin| (origin, Matching::default()));
        Self {
            origins: origins.collect(),
            step: decoding.batch_rows,
            decoding,
        }
    }

    /// Adds some rows, all before the next bad one. If that comes first, it returns its error.
    fn fill(&mut self, rows: &mut Rows, keys: &mut Vec<i64>, columns: &mut [Column]) -> Result<()> {
        let (start, max_length) = (rows.left.start, rows.reading.max_record_size);
        loop {
            let count = self.step.min(rows.left.len());
            let allowed = match count {
                1 => max_length.max(Reading::default().max_record_size),
                _ => self.decoding.batch_bytes,
            };
            let mut context = Context {
                spec: &self.decoding.spec,
                bytes_left: allowed,
                max_length,
                scratch: Vec::new(),
            };
            let range = start..start + count;
            match extend(
                &mut self.origins,
                &rows.members,
                range,
                columns,
                &mut context,
            ) {
                Ok(()) => {
                    if allowed - context.bytes_left < self.decoding.batch_bytes / 4 {
                        self.step = self.decoding.batch_rows.min(2 * self.step);
                    }
                    let first = (rows.first + start as u64) as i64;
                    keys.extend(first..first + count as i64);
                    rows.left.start += count;
                    return Ok(());
                }
                Err((_, bad)) if count == 1 => return Err(rows.refuse_next(bad)),
                Err(_) if context.bytes_left == 0 => self.step = count / 2,
                Err((row, _)) => self.step = (row - start).max(1),
            }
            columns.iter_mut().for_each(Column::clear);
        }
    }
}

fn extend(
    origins: &mut [(Origin, Matching)],
    members: &[Member],
    rows: Range<usize>,
    columns: &mut [Column],
    context: &mut Context<'_>,
) -> Result<(), (usize, BadValue)> {
    let mut members = members.iter();
    for ((origin, matching), column) in origins.iter_mut().zip(columns) {
        if let Origin::Constant(constant) = origin {
            row::pad(column, constant, rows.len());
        } else if let Some(Member { name, values, .. }) = members.next() {
            (values.extend(rows.clone(), column, matching, context))
                .map_err(|(row, bad)| (row, bad.in_field(name)))?;
        }
    }
    Ok(())
}
