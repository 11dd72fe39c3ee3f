//! Avro container files: the key is the byte offset of a record's block, and the value the record
//! as JSON, or its columns.

mod container;
mod datum;
mod defaults;
mod evolution;
mod schema;
pub(crate) mod writer;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use self::container::{Blocks, Header};
use self::datum::{Datum, Fault, MAX_DEPTH};
pub use self::evolution::readers;
use mrhost_batch::{Batch, Column, DataType, Strings, StructField};
use mrhost_core::error::{Error, ErrorKind, Position, Result};
use mrhost_core::warnings::ReaderWarnings;

use self::schema::Schema;
use crate::codec::Codec;
use crate::format::Descriptor;
use crate::input::decompress::{expands_too_much, max_expanded};
use crate::input::format::{FileFormat, RecordReader};
use crate::input::json::Json;
use crate::input::record;
use crate::input::row::{self, Decoding, JsonFields, Matching, Origin, RowSpec};
use crate::input::split::FileSplit;
use crate::input::window::Reading;
use crate::output::format::Format;
use crate::output::one_file::join;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "avro",
    extensions: &["avro"],
    records: crate::format::Records::Rows,
    signature: Some(("an Avro file", |head| head.starts_with(container::MAGIC))),
    reader: Some(|options, spec| {
        let reading = options.reading();
        Ok(Arc::new(Avro { spec, reading }))
    }),
    writer: Some(|writing| {
        Ok(Format::chunked(
            writer::Avro::new(writing.codec)?,
            writing.layout,
        ))
    }),
    join: |parts, _, out| join::by_mark(parts, out, join::last_bytes),
    ..Descriptor::BASE
};

/// Each byte of values allows `--max-expansion` / `EXPANSION_PER_STEP` values that take no bytes.
const EXPANSION_PER_STEP: u64 = 16;

pub struct Avro {
    pub spec: Arc<RowSpec>,
    pub reading: Reading,
}

/// Returns the schema in a file's header, as JSON. An empty file has none.
pub fn schema_text(whole: &FileSplit, reading: &Reading) -> Result<Option<String>> {
    let top = whole.range(0, whole.file_length.min(16 << 10));
    Ok(Header::open(&top, reading)?.map(|(header, _)| header.schema_text))
}

/// Returns the columns that `--input-schema auto` finds in the file `path`, whose schema is `text`.
pub fn columns(path: &Path, text: &str, readers: &[String]) -> Result<Vec<StructField>> {
    let refuse = |fault| row::no_schema(path, fault);
    let mut schema = Schema::parse(text.as_bytes()).map_err(refuse)?;
    schema.resolve(readers, &[]);
    (schema.members()).map_err(|misfit| refuse(format!("column {misfit}")))
}

impl Avro {
    /// Fits a file's schema to the `wanted` columns, by aliases and defaults.
    fn resolve(&self, schema: &mut Schema, wanted: &[StructField], path: &Path) {
        if !self.spec.avro_readers.is_empty() {
            // A value that does not fit is an error only if the file lacks the column.
            let folders = self.spec.folder_values(path).unwrap_or_default();
            let columns = wanted.iter().zip(folders);
            let from_folders = columns.filter_map(|(column, value)| value.map(|_| &*column.name));
            schema.resolve(&self.spec.avro_readers, &Vec::from_iter(from_folders));
        }
        let mut names: HashSet<_> = wanted.iter().map(|column| &*column.name).collect();
        let mut pending: Vec<_> = wanted.iter().map(|column| &column.kind).collect();
        while let Some(kind) = pending.pop() {
            names.extend(
                kind.named_members()
                    .into_iter()
                    .flatten()
                    .map(|field| &*field.name),
            );
            pending.extend(kind.children());
        }
        schema.prefer_names(&names);
    }
}

impl FileFormat for Avro {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        Ok(Codec::for_path(&whole.path).is_none())
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let Some((header, source)) = Header::open(split, &self.reading)? else {
            return Ok(Box::new(Empty(split.length)));
        };
        let blocks = Blocks::new(&header, source, split, &self.reading)?;
        let mut schema = header.schema;
        if let Some(wanted) = self.spec.members() {
            self.resolve(&mut schema, wanted, &split.path);
        }
        let names: Vec<_> = schema.columns().iter().map(|field| &*field.name).collect();
        let values = if self.spec.members().is_some() {
            let origins = self.spec.origins(&names, &split.path, None)?;
            Values::Columns(Box::new(TypedRows {
                matching: Matching::of_row(&origins, names.len()),
                origins,
                decoding: Decoding::new(&self.spec, &self.reading),
            }))
        } else if schema.root == schema.row {
            let mut folders = self.spec.json_fields(&split.path)?;
            names.iter().for_each(|name| folders.remove(name));
            Values::Text(folders)
        } else {
            Values::Text(JsonFields::default())
        };
        let records = Records {
            schema,
            blocks,
            reading: self.reading,
            next: 0,
            left: 0,
            steps: 0,
            warnings: ReaderWarnings::default(),
        };
        Ok(Box::new(Reader {
            records,
            values,
            spec: self.spec.clone(),
            deferred: None,
        }))
    }
}

/// The reader for a file with no content. It holds the file's stored length, to report as progress.
struct Empty(u64);

impl RecordReader for Empty {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.reset(&[], &[]);
        Ok(false)
    }

    fn position(&self, _: &Batch, _: usize) -> Position {
        Position::Byte(0)
    }

    fn progress(&self) -> u64 {
        self.0
    }
}

struct Reader {
    records: Records,
    values: Values,
    spec: Arc<RowSpec>,
    deferred: Option<Error>,
}

enum Values {
    Text(JsonFields),
    Columns(Box<TypedRows>),
}

struct TypedRows {
    origins: Vec<Origin>,
    matching: Matching,
    decoding: Decoding,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let (records, deferred) = (&mut self.records, &mut self.deferred);
        match &mut self.values {
            Values::Text(folders) => {
                record::refill(batch, DataType::Text, deferred, |keys, values| {
                    while values.data.len() < records.reading.batch_size && records.advance()? {
                        records.write(folders, values)?;
                        keys.push(records.blocks.offset as i64);
                    }
                    Ok(())
                })
            }
            Values::Columns(rows) => self.spec.refill(batch, deferred, |keys, columns| {
                rows.decoding.start_batch();
                while rows.decoding.has_room(keys.len()) && records.advance()? {
                    records.read(rows, columns)?;
                    keys.push(records.blocks.offset as i64);
                }
                Ok(())
            }),
        }
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Byte(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        self.records.blocks.source.progress()
    }

    fn warnings(&self) -> ReaderWarnings {
        self.records.warnings.clone()
    }
}

struct Records {
    schema: Schema,
    blocks: Blocks,
    reading: Reading,
    /// In the current block, the next record starts at `next`, and `left` records remain.
    next: usize,
    left: u64,
    /// See [`Datum::steps_left`].
    steps: u64,
    warnings: ReaderWarnings,
}

impl Records {
    /// Moves to a block that has a record. Returns `false` at the end of the split.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        while self.left == 0 {
            if self.next < self.blocks.data.len() {
                return Err(self
                    .blocks
                    .damaged("a block has bytes after its last record"));
            }
            let Some(count) = self.blocks.advance()? else {
                return Ok(false);
            };
            (self.next, self.left) = (0, count);
        }
        self.left -= 1;
        Ok(true)
    }

    /// Passes the next record to `decode`. If that succeeds, it moves on and returns the length.
    #[inline]
    fn decode(
        &mut self,
        decode: impl FnOnce(&mut Datum<'_>) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let allowed = max_expanded(self.blocks.expanded_bytes, &self.reading) / EXPANSION_PER_STEP;
        let bytes = &self.blocks.data[self.next..];
        let mut datum = Datum {
            schema: &self.schema,
            bytes,
            steps_left: allowed - self.steps,
            doubt: None,
        };
        decode(&mut datum)?;
        if let Some(warning) = datum.doubt {
            (self.warnings).add(warning, Position::Byte(self.blocks.offset));
        }
        let length = bytes.len() - datum.bytes.len();
        (self.next, self.steps) = (self.next + length, allowed - datum.steps_left);
        Ok(length)
    }

    /// Adds the record's JSON to `json`. If JSON cannot hold a part of it, the result says which.
    fn write_json(&mut self, json: &mut Json<'_>) -> Result<Option<String>> {
        let mut unfit = None;
        let written = self.decode(|datum| datum.write(datum.schema.root, 0, json, &mut unfit));
        written.map(|_| unfit).map_err(|fault| self.fail(fault))
    }

    fn write(&mut self, folders: &JsonFields, values: &mut Strings) -> Result<()> {
        let limit = self.reading.max_record_size;
        let mut json = Json::new(&mut values.data, limit);
        let unfit = self.write_json(&mut json)?;
        if !folders.0.is_empty() && !json.is_too_long() {
            json.reopen();
            folders.end_object(&mut json);
        }
        let (path, position) = (
            self.blocks.source.path(),
            Position::Byte(self.blocks.offset),
        );
        if json.is_too_long() {
            return Err(record::too_long(path, position, limit, json.written()));
        } else if let Some(what) = unfit {
            let error = record::bad(
                ErrorKind::Data,
                path,
                position,
                &format!("has {what}"),
                json.written(),
            );
            let help =
                "leave the column out with --input-schema, or the row with --skip-bad-records";
            return Err(error.with_help(help));
        }
        values.end_item();
        Ok(())
    }

    #[inline]
    fn read(&mut self, rows: &mut TypedRows, columns: &mut [Column]) -> Result<()> {
        let TypedRows {
            origins,
            matching,
            decoding,
        } = rows;
        let limit = self.reading.max_record_size;
        decoding.start_row();
        let read = self.decode(|datum| {
            let length = datum.bytes.len();
            datum.step()?;
            datum.read_fields(datum.schema.columns(), 1, columns, matching, decoding)?;
            match length - datum.bytes.len() > limit {
                true => Err(Fault::TooLong),
                false => Ok(()),
            }
        });
        match read {
            Ok(length) => decoding.count(length),
            Err(fault) => return Err(self.refuse(fault)),
        }
        for (origin, column) in origins.iter().zip(columns) {
            if let Origin::Constant(constant) = origin {
                column.push(constant.get(0));
            }
        }
        Ok(())
    }

    /// Makes the error for a bad record. Reading it again as JSON shows it and finds its end.
    #[cold]
    fn refuse(&mut self, fault: Fault) -> Error {
        if !matches!(fault, Fault::Value(_) | Fault::TooLong) {
            return self.fail(fault);
        }
        let (limit, mut text) = (self.reading.max_record_size, Vec::new());
        if let Err(error) = self.write_json(&mut Json::new(&mut text, limit)) {
            return error;
        }
        let (path, position) = (
            self.blocks.source.path(),
            Position::Byte(self.blocks.offset),
        );
        match fault {
            Fault::Value(bad) => bad.into_error(path, position, &text),
            _ => record::too_long(path, position, limit, &text),
        }
    }

    /// Makes the error for a fault after which the next record cannot be found.
    fn fail(&self, fault: Fault) -> Error {
        let (path, position) = (
            self.blocks.source.path(),
            Position::Byte(self.blocks.offset),
        );
        match fault {
            Fault::Damage(cause) => self.blocks.damaged(cause),
            Fault::TooManySteps => expands_too_much(path, &self.reading),
            Fault::TooDeep => {
                let place = format!("{}, {position}", path.display());
                Error::limit(format!("a record at {place} nests over {MAX_DEPTH} deep"))
                    .at(path, position)
                    .with_help("write the file again with a list where its type contains itself")
            }
            Fault::Value(_) | Fault::TooLong => unreachable!("the next record can be found"),
        }
    }
}
