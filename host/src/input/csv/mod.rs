//! CSV: the key is a row's byte offset, and the value its fields as JSON strings.

mod advice;
mod dialect;
mod rows;
mod tokenizer;

use std::collections::HashSet;

use self::advice::{ENCODING, LAYOUT};
use self::rows::{Flaw, Rows};
pub(crate) use self::tokenizer::Dialect;
use self::tokenizer::MAX_FIELDS;
use super::format::{FileFormat, RecordReader};
use super::json::{self, Json};
use super::record::{self, EXCERPT_BYTES};
use super::source::{Reading, Source};
use super::split::FileSplit;
use crate::format::batch::{Batch, Kind, Strings};
use crate::support::error::{Error, ErrorKind, Position, Result};
use crate::support::escape;
use crate::support::warnings::ReaderWarnings;

pub(crate) struct Csv {
    pub dialect: Dialect,
    /// If not, the file may declare one, and is checked for signs of another.
    pub is_delimiter_given: bool,
    pub keeps_empty_rows: bool,
    pub has_header: bool,
    pub skip_rows: u64,
    pub reading: Reading,
}

impl FileFormat for Csv {
    /// Only a reader that began at the top knows whether a line end is inside quotes.
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let mut source = Source::text(split, 0, &self.reading)?;
        let mut warnings = ReaderWarnings::default();
        let (dialect, is_one_column) = dialect::find_table(&mut source, self, &mut warnings)?;
        let mut rows = Rows::new(source, dialect, self.reading.max_record_size);
        let mut layout = None;
        while self.has_header && layout.is_none() && rows.advance()? {
            if !rows.is_empty() {
                layout = Some(Layout::of_header(&rows)?);
                advice::check_dialect(&rows, 0, &mut warnings);
            }
        }
        let table = Table {
            rows,
            layout,
            rows_read: 0,
            is_one_column,
            keeps_empty_rows: self.keeps_empty_rows,
            warnings,
            reading: self.reading,
        };
        Ok(Box::new(Reader {
            table,
            deferred: None,
        }))
    }
}

struct Reader {
    table: Table,
    deferred: Option<Error>,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let table = &mut self.table;
        record::refill(batch, Kind::Text, &mut self.deferred, |offsets, values| {
            while values.data.len() < table.reading.batch_size && table.advance()? {
                table.write_row(values)?;
                offsets.push(table.rows.offset as i64);
            }
            Ok(())
        })
    }

    fn position(&self, batch: &Batch, index: usize) -> Position {
        Position::Byte(record::key(batch, index))
    }

    fn progress(&self) -> u64 {
        self.table.rows.source.progress()
    }

    fn warnings(&self) -> ReaderWarnings {
        self.table.warnings.clone()
    }
}

/// How the fields of a row become JSON.
struct Layout {
    /// What goes before each field's string. `None` for a column with no name, which is dropped
    /// and must be empty.
    prefixes: Vec<Option<Vec<u8>>>,
    /// A row may stop before trailing columns that have no name.
    least_width: usize,
    has_header: bool,
}

impl Layout {
    fn of_header(rows: &Rows) -> Result<Self> {
        let refuse = |fault: &str, help: &str| {
            let (path, position) = (rows.source.path(), rows.position());
            Error::data(format!("the header of {} {fault}", path.display()))
                .with_detail("record", escape::excerpt(&rows.raw, EXCERPT_BYTES))
                .at(path, position)
                .with_help(help)
        };
        match rows.flaw {
            Some(Flaw::TooLong) => Err(refuse("is longer than --max-record-size", LAYOUT)),
            Some(Flaw::TooWide) => Err(refuse(&format!("has over {MAX_FIELDS} fields"), LAYOUT)),
            Some(Flaw::Misquoted) => Err(refuse("has a stray quote", advice::for_quotes(rows))),
            None => Ok(()),
        }?;
        let (mut prefixes, mut names) = (Vec::new(), HashSet::new());
        let mut least_width = 0;
        for (index, name) in rows.fields().enumerate() {
            let name = str::from_utf8(name).map_err(|_| refuse("is not UTF-8", ENCODING))?;
            // pandas and R give their index, which comes first, no name.
            if name.is_empty() && index > 0 {
                prefixes.push(None);
                continue;
            }
            if !names.insert(name) {
                let name = escape::excerpt(name.as_bytes(), EXCERPT_BYTES);
                return Err(refuse(&format!("has two columns named \"{name}\""), LAYOUT));
            }
            let opening = if index == 0 { b"{" } else { b"," };
            prefixes.push(Some([opening, &json::label(name)[..]].concat()));
            least_width = index + 1;
        }
        Ok(Self {
            prefixes,
            least_width,
            has_header: true,
        })
    }

    fn of_width(width: usize) -> Self {
        let prefix = |index| Some(if index == 0 { b"[" } else { b"," }.to_vec());
        Self {
            prefixes: (0..width).map(prefix).collect(),
            least_width: width,
            has_header: false,
        }
    }

    /// How the current row does not fit, if it does not.
    fn misfit(&self, rows: &Rows) -> Option<String> {
        let (width, expected) = (rows.fields().len(), self.prefixes.len());
        if !(self.least_width..=expected).contains(&width) {
            let fields = if width == 1 { "field" } else { "fields" };
            let model = if self.has_header {
                "header"
            } else {
                "first row"
            };
            return Some(format!(
                "has {width} {fields}, but the {model} has {expected}"
            ));
        }
        let mut columns = self.prefixes.iter().zip(rows.fields());
        let column =
            1 + columns.position(|(prefix, field)| prefix.is_none() && !field.is_empty())?;
        Some(format!(
            "has a value in column {column}, which the header does not name"
        ))
    }
}

struct Table {
    rows: Rows,
    /// Without a header, the first row decides it.
    layout: Option<Layout>,
    /// Not counting the header.
    rows_read: u64,
    /// Then a blank line is a row, whose one field is empty.
    is_one_column: bool,
    keeps_empty_rows: bool,
    warnings: ReaderWarnings,
    reading: Reading,
}

impl Table {
    /// Moves to the next row that is not left out. Returns `false` at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        while self.rows.advance()? {
            let is_empty = self.rows.is_empty();
            if is_empty && self.rows.fields().len() == 1 && !self.is_one_column {
                continue;
            }
            if !is_empty || self.keeps_empty_rows {
                self.rows_read += 1;
                return Ok(true);
            }
            self.warnings.add(&advice::EMPTY_ROW, self.rows.position());
        }
        Ok(false)
    }

    fn write_row(&mut self, values: &mut Strings) -> Result<()> {
        let (rows, limit) = (&self.rows, self.reading.max_record_size);
        let (path, position) = (rows.source.path(), rows.position());
        let bad = |fault: &str, help: &str| {
            record::bad(ErrorKind::Data, path, position, fault, &rows.raw).with_help(help)
        };
        // For a fault that may spoil more than one row, so that skipping would hide the loss.
        let fatal = |fault: &str, help: &str| {
            Error::data(format!("the row at {}, {position} {fault}", path.display()))
                .with_detail("record", escape::excerpt(&rows.raw, EXCERPT_BYTES))
                .at(path, position)
                .with_help(help)
        };
        match rows.flaw {
            Some(Flaw::TooLong) => {
                let error = record::too_long(path, position, limit, &rows.raw);
                Err(match advice::spans_lines(rows) {
                    true => error.with_help(format!(
                        "raise --max-record-size; or, {}",
                        advice::for_quotes(rows)
                    )),
                    false => error,
                })
            }
            Some(Flaw::TooWide) => Err(bad(&format!("has over {MAX_FIELDS} fields"), LAYOUT)),
            Some(Flaw::Misquoted) if advice::spans_lines(rows) => {
                Err(fatal("has a stray quote", advice::for_quotes(rows)))
            }
            Some(Flaw::Misquoted) => Err(bad("has a stray quote", advice::for_quotes(rows))),
            None => Ok(()),
        }?;
        let layout = (self.layout).get_or_insert_with(|| Layout::of_width(rows.fields().len()));
        if let Some(fault) = layout.misfit(rows) {
            let is_under_title = self.rows_read == 1 && layout.least_width == 1;
            return Err(if is_under_title {
                fatal(&fault, LAYOUT)
            } else {
                bad(&fault, advice::for_width(rows))
            });
        }
        if self.rows_read <= advice::CHECKED_ROWS {
            advice::check_dialect(rows, self.rows_read, &mut self.warnings);
        }
        advice::check_merged_lines(rows, &mut self.warnings);
        let mut json = Json::new(&mut values.data, limit);
        for (prefix, field) in layout.prefixes.iter().zip(rows.fields()) {
            let Some(prefix) = prefix else { continue };
            json.raw(prefix);
            json.text(field)
                .map_err(|_| bad("is not UTF-8", ENCODING))?;
        }
        json.raw(if layout.has_header { b"}" } else { b"]" });
        if json.is_too_long() {
            return Err(record::too_long(path, position, limit, &rows.raw));
        }
        values.end_item();
        Ok(())
    }
}
