//! JSON Lines and JSON: the key is a record's byte offset, and the value its JSON text or its columns.

mod decoder;
mod document;
mod parser;
mod sample;
pub(crate) mod writer;

use std::sync::Arc;

pub use self::decoder::Decoder;
use mrhost_batch::{Batch, Column, DataType, Strings};
use mrhost_core::error::{Error, ErrorKind, Position, Result};
use mrhost_core::escape;

use self::decoder::ObjectDecoder;
use self::document::DocumentReader;
use self::parser::{Expected, Fault, Parser};
use super::text::Text;
use super::text::delimiter::Delimiter;
use crate::format::{Descriptor, Records};
use crate::input::format::{FileFormat, RecordReader};
use crate::input::json::Json;
use crate::input::record;
use crate::input::row::guess::Fields;
use crate::input::row::{Decoding, JsonFields, RowSpec};
use crate::input::signature::{self, HEAD_BYTES, UTF8_BOM};
use crate::input::split::{FileSplit, UNKNOWN_LENGTH};
use crate::input::window::{ByteWindow, Reading};
use crate::output::format::Format;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "jsonl",
    is_text: true,
    extensions: &["jsonl", "ndjson"],
    flags: &["encoding"],
    records: Records::JsonRows,
    is_streamed: true,
    is_concatenable: true,
    reader: Some(|options, spec| {
        let reading = options.reading();
        Ok(Arc::new(JsonLines { spec, reading }))
    }),
    sampler: Some(|options, whole, bytes| sample::sample(&FORMAT, options, whole, bytes)),
    writer: Some(|writing| {
        Ok(Format::lines(".jsonl", writing, |layout, batch, out| {
            writer::encode(batch, layout, out)
        }))
    }),
    ..Descriptor::BASE
};

pub(crate) static DOCUMENT_FORMAT: Descriptor = Descriptor {
    name: "json",
    is_text: true,
    extensions: &["json"],
    flags: &["encoding"],
    records: Records::JsonRows,
    is_streamed: true,
    reader: Some(|options, spec| {
        let reading = options.reading();
        Ok(Arc::new(JsonDocument { spec, reading }))
    }),
    sampler: Some(|options, whole, bytes| sample::sample(&DOCUMENT_FORMAT, options, whole, bytes)),
    ..Descriptor::BASE
};

const SKIP: &str = "mend the line, or set such records aside with --skip-bad-records";
const USE_JSON: &str =
    "if the file is one array, or has records of several lines, use --input-format json";

pub struct JsonLines {
    pub spec: Arc<RowSpec>,
    pub reading: Reading,
}

impl FileFormat for JsonLines {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        signature::is_plain_text(whole, &self.reading)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let text = Text {
            delimiter: Delimiter::Newline,
            reading: self.reading,
        };
        Reader::open(
            Box::new(text.reader(split)?),
            false,
            split,
            &self.spec,
            self.reading,
        )
    }
}

/// A file that is one array of records, or whose records may have several lines.
pub struct JsonDocument {
    pub spec: Arc<RowSpec>,
    pub reading: Reading,
}

impl FileFormat for JsonDocument {
    /// Only a reader that began at the top knows how deep a bracket lies.
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let records = DocumentReader::open(split, &self.reading)?;
        Reader::open(Box::new(records), true, split, &self.spec, self.reading)
    }
}

struct Reader {
    lines: Lines,
    values: Values,
    spec: Arc<RowSpec>,
    reading: Reading,
    deferred: Option<Error>,
}

enum Values {
    Text(JsonFields),
    Columns(Box<ObjectDecoder>, Decoding),
}

impl Reader {
    /// `reader` gives the offset and the text of each record.
    fn open(
        reader: Box<dyn RecordReader>,
        is_document: bool,
        split: &FileSplit,
        spec: &Arc<RowSpec>,
        reading: Reading,
    ) -> Result<Box<dyn RecordReader>> {
        let lines = Lines {
            reader,
            is_document,
            batch: Batch::default(),
            next: 0,
            split: split.clone(),
        };
        let values = match spec.members() {
            Some(members) => {
                let mut object = ObjectDecoder::new(members, spec.folder_values(&split.path)?);
                if let Some(inference) = &spec.inference {
                    object.guard(|name| spec.is_guessed(name), inference.takes_all);
                }
                for name in spec.unused_folders(&split.path) {
                    object.note_folder(&name);
                }
                Values::Columns(object.into(), Decoding::new(spec, &reading))
            }
            None => Values::Text(spec.json_fields(&split.path)?),
        };
        Ok(Box::new(Self {
            lines,
            values,
            spec: spec.clone(),
            reading,
            deferred: None,
        }))
    }
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let (lines, reading, deferred) = (&mut self.lines, &self.reading, &mut self.deferred);
        match &mut self.values {
            Values::Text(folders) => {
                record::refill(batch, DataType::Text, deferred, |keys, values| {
                    fill_text(lines, folders, reading, keys, values)
                })
            }
            Values::Columns(object, decoding) => {
                self.spec.refill(batch, deferred, |keys, fields| {
                    fill_columns(lines, object, decoding, keys, fields)
                })
            }
        }
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Byte(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        self.lines.reader.progress()
    }
}

struct Lines {
    reader: Box<dyn RecordReader>,
    is_document: bool,
    batch: Batch,
    next: usize,
    split: FileSplit,
}

struct Line<'a> {
    offset: i64,
    parser: Parser<'a>,
    split: &'a FileSplit,
    is_in_document: bool,
}

impl Lines {
    /// A first line that is too long may be an array of all the records.
    #[cold]
    fn explain(&self, error: Error) -> Error {
        let is_first = error
            .place()
            .is_some_and(|(_, at)| *at == Position::Byte(0));
        match error.skippable_record() {
            Some([b'[', ..]) if is_first && !self.is_document => {
                error.with_help(format!("{USE_JSON}; otherwise raise --max-record-size"))
            }
            _ => error,
        }
    }

    /// Returns the next line, with its parser past any white space, or `None` at the split's end.
    #[inline]
    fn next(&mut self) -> Result<Option<Line<'_>>> {
        if self.next == self.batch.len {
            self.next = 0;
            if !self
                .reader
                .read(&mut self.batch)
                .map_err(|error| self.explain(error))?
            {
                return Ok(None);
            }
        }
        let ([Column::Integers(offsets)], [Column::Text(lines)]) =
            (&self.batch.keys[..], &self.batch.values[..])
        else {
            unreachable!("text has these types");
        };
        let (start, end) = (lines.start(self.next), lines.ends[self.next] as usize);
        let mut parser = Parser::new(&lines.data[start..], end - start);
        // Files that were joined keep their byte order marks.
        if parser.text.starts_with(UTF8_BOM) {
            parser.at = UTF8_BOM.len();
        }
        parser.peek();
        self.next += 1;
        Ok(Some(Line {
            offset: offsets[self.next - 1],
            parser,
            split: &self.split,
            is_in_document: self.is_document,
        }))
    }
}

impl Line<'_> {
    #[inline]
    fn is_blank(&self) -> bool {
        self.parser.at == self.parser.text.len()
    }

    fn position(&self) -> Position {
        Position::Byte(self.offset as u64)
    }

    fn bad(&self, fault: &str, help: &str) -> Error {
        let text = self.parser.text;
        record::bad(
            ErrorKind::Data,
            &self.split.path,
            self.position(),
            fault,
            text,
        )
        .with_help(help)
    }

    #[cold]
    fn refuse(&self, fault: Fault) -> Error {
        let Parser { text, at, .. } = self.parser;
        let expected = match fault {
            Fault::Value(bad) => return bad.into_error(&self.split.path, self.position(), text),
            Fault::Syntax(expected) => expected,
        };
        let fault = match (expected, at < text.len()) {
            (Expected::Object, _) => "is not a JSON object".into(),
            (_, true) => format!(
                "is not JSON: expected {} after {at} bytes",
                expected.words()
            ),
            (_, false) => format!("is not JSON: expected {} at the end", expected.words()),
        };
        let (line, is_first) = (
            text.strip_prefix(UTF8_BOM).unwrap_or(text).trim_ascii(),
            self.offset == 0,
        );
        match (self.is_in_document, line) {
            (true, _) if expected == Expected::Object && self.is_json() => {
                self.bad(&fault, "read the records as JSON text, with no schema; or set such records aside with --skip-bad-records")
            }
            // The record's end may have been misjudged, and so may those of later records.
            (true, _) => self.fatal(&fault, "mend the file there"),
            // To skip the lines of such a file would lose all its records.
            (false, b"[" | b"{") if is_first => self.fatal(&fault, USE_JSON),
            (false, [b'[', ..]) if is_first => self.bad(&fault, USE_JSON),
            (false, [b'[' | b'{'] | [b'"' | b']' | b'}', ..] | [.., b',']) => {
                self.bad(&fault, &format!("{USE_JSON}; otherwise {SKIP}"))
            }
            (false, _) => self.bad(&fault, SKIP),
        }
    }

    /// Returns whether this first line holds all the file's records, instead of being one record.
    #[cold]
    fn is_whole_array(&self, reading: &Reading) -> Result<bool> {
        let (text, name) = (self.parser.text, self.split.path.to_string_lossy());
        let mut parser = Parser::new(text, text.len());
        parser.at = self.parser.at;
        let may_be = !self.is_in_document && parser.eat(b'[') && parser.eat(b'{');
        let is_named_lines = name.contains(".jsonl") || name.contains(".ndjson");
        // A stream that is still arriving cannot be read twice.
        if !may_be || is_named_lines || self.split.file_length == UNKNOWN_LENGTH {
            return Ok(false);
        }
        let mut source =
            ByteWindow::text(&self.split.range(0, self.split.file_length), 0, reading)?;
        Delimiter::Newline.skip_record(&mut source)?;
        let rest = source.peek(HEAD_BYTES)?;
        Ok(rest.len() < HEAD_BYTES && rest.trim_ascii().is_empty())
    }

    fn is_json(&self) -> bool {
        let mut parser = Parser::new(self.parser.text, self.parser.text.len());
        parser.skip(0).and_then(|()| parser.end()).is_ok()
    }

    /// Works as [`Self::bad`] does, for a record that cannot be skipped.
    fn fatal(&self, fault: &str, help: &str) -> Error {
        let (path, position) = (&self.split.path, self.position());
        Error::data(format!(
            "the record at {}, {position} {fault}",
            path.display()
        ))
        .with_detail("record", escape::record(self.parser.text))
        .at(path, position)
        .with_help(help)
    }
}

fn fill_columns(
    lines: &mut Lines,
    object: &mut ObjectDecoder,
    decoding: &mut Decoding,
    keys: &mut Vec<i64>,
    fields: &mut [Column],
) -> Result<()> {
    decoding.start_batch();
    while decoding.has_room(keys.len()) {
        let Some(mut line) = lines.next()? else { break };
        if line.is_blank() {
            continue;
        }
        let parser = &mut line.parser;
        decoding.count(parser.text.len());
        decoding.start_row();
        let read = match parser.eat(b'{') {
            true => object.read(parser, fields, keys.len(), decoding, 1),
            false => Err(Expected::Object.into()),
        };
        let read = read.and_then(|()| Ok(parser.end()?));
        read.map_err(|fault| match fault {
            Fault::Value(_) => decoding.spec.advise(line.refuse(fault), || {
                let mut row = Fields::default();
                sample::note_record(&mut row, line.parser.text, &decoding.spec.spellings);
                row
            }),
            Fault::Syntax(_) => line.refuse(fault),
        })?;
        keys.push(line.offset);
    }
    Ok(())
}

fn fill_text(
    lines: &mut Lines,
    folders: &JsonFields,
    reading: &Reading,
    keys: &mut Vec<i64>,
    values: &mut Strings,
) -> Result<()> {
    let (mut is_lacking, mut scratch) = (vec![true; folders.0.len()], Vec::new());
    while values.data.len() < reading.batch_size {
        let Some(mut line) = lines.next()? else { break };
        if line.offset == 0 && line.is_whole_array(reading)? {
            let help =
                "use --input-format json; if the array is one record, use --input-format text";
            return Err(line.fatal("is an array of objects, and the file's only line", help));
        }
        if line.is_blank() {
            continue;
        }
        let parser = &mut line.parser;
        let text = parser.text[parser.at..].trim_ascii_end();
        let gets_fields = !folders.0.is_empty() && parser.eat(b'{');
        let checked = match gets_fields {
            true => find_lacking(parser, folders, &mut is_lacking, &mut scratch),
            false => parser.skip(0),
        };
        let checked = checked.and_then(|()| parser.end());
        checked.map_err(|expected| line.refuse(expected.into()))?;
        if !text.is_ascii() && str::from_utf8(text).is_err() {
            let help = "name the file's encoding, as in --encoding windows-1252";
            return Err(line.bad("is not UTF-8", help));
        }
        let limit = reading.max_record_size;
        let mut json = Json::new(&mut values.data, limit);
        if gets_fields {
            json.raw(text[..text.len() - 1].trim_ascii_end());
            let lacking = folders.0.iter().zip(&is_lacking).filter(|folder| *folder.1);
            lacking.for_each(|((_, field), _)| json.member(field));
            json.raw(b"}");
        } else {
            json.raw(text);
        }
        if json.is_too_long() {
            return Err(record::too_long(
                &line.split.path,
                line.position(),
                limit,
                text,
            ));
        }
        values.end_item();
        keys.push(line.offset);
    }
    Ok(())
}

/// Passes over the members of an object, and notes which of the folders' columns it lacks.
fn find_lacking(
    parser: &mut Parser<'_>,
    folders: &JsonFields,
    is_lacking: &mut [bool],
    scratch: &mut Vec<u8>,
) -> Result<(), Expected> {
    is_lacking.fill(true);
    let mut is_first = true;
    while let Some(name) = parser.member(std::mem::take(&mut is_first))? {
        let name = name.unescaped(scratch);
        if let Some(index) = folders
            .0
            .iter()
            .position(|folder| folder.0.as_bytes() == name)
        {
            is_lacking[index] = false;
        }
        parser.skip(1)?;
    }
    Ok(())
}
