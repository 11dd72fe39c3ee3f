//! The rows of a file below its header, each checked against it.

use mrhost_batch::{Strings, StructField};
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::escape;
use mrhost_core::warnings::ReaderWarnings;

use super::advice::{self, BY_POSITION, ENCODING, FOOTER, LAYOUT};
use super::layout::Layout;
use super::rows::{Flaw, Rows};
use super::tokenizer::MAX_FIELDS;
use super::{Csv, dialect, numbers};
use crate::input::json::Json;
use crate::input::record;
use crate::input::row::JsonFields;
use crate::input::signature::UTF8_BOM;
use crate::input::split::FileSplit;
use crate::input::window::{ByteWindow, Reading};

/// A blank line looks this far ahead for the end of the file.
const TRAILING_BYTES: usize = 256;

pub(super) struct TableReader {
    pub rows: Rows,
    /// Without a header, the first row decides the layout.
    pub layout: Option<Layout>,
    /// This count leaves out the header.
    pub rows_read: u64,
    pub checked_rows: u64,
    /// In a table of one column, a blank line is a row whose one field is empty.
    is_one_column: bool,
    keeps_empty_rows: bool,
    /// This is set if the schema lets every column be null, so that a row of empty fields is valid.
    pub keeps_null_rows: bool,
    /// This is set if an empty field fits every column that is read, as null or as empty text.
    pub takes_empty_field: bool,
    pub warnings: ReaderWarnings,
    pub reading: Reading,
}

impl TableReader {
    /// Reads up to the first row below the header.
    pub(super) fn open(split: &FileSplit, csv: &Csv) -> Result<Self> {
        let mut source = ByteWindow::text(split, 0, &csv.reading)?;
        let mut warnings = ReaderWarnings::default();
        let (dialect, is_one_column) = dialect::find_table(&mut source, csv, &mut warnings)?;
        let mut rows = Rows::new(source, dialect, csv.reading.max_record_size);
        let mut layout = None;
        while csv.has_header && layout.is_none() && rows.advance()? {
            if !rows.is_empty() {
                layout = Some(Layout::of_header(&rows, csv.spec.members())?);
                // If the schema's names lack the header's spaces, the spaces belong to no field.
                let is_unspaced = |names: &[StructField]| {
                    names.iter().all(|member| !member.name.starts_with(' '))
                };
                if csv.spec.members().is_some_and(is_unspaced) && advice::is_spaced(&rows) {
                    rows.tokenizer.dialect.skips_spaces = true;
                    warnings.add_once(&advice::SKIPPED_SPACES, rows.position());
                } else {
                    advice::check_dialect(&rows, 0, &mut warnings);
                }
            }
        }
        Ok(Self {
            rows,
            layout,
            rows_read: 0,
            checked_rows: csv.checked_rows,
            is_one_column,
            keeps_empty_rows: csv.keeps_empty_rows,
            keeps_null_rows: false,
            takes_empty_field: true,
            warnings,
            reading: csv.reading,
        })
    }

    /// Moves to the next row that is not left out. Returns `false` at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.rows.advance()? {
            let is_empty = self.rows.is_empty();
            if is_empty && self.rows.fields().len() == 1 && !self.is_one_column {
                continue;
            }
            if is_empty && !self.keeps_empty_rows {
                let (position, is_blank_line) = (self.rows.position(), self.rows.raw.is_empty());
                match is_blank_line {
                    // A table of one column has no other way to write a null.
                    true if !self.is_at_end()? => {}
                    true if self.takes_empty_field => {
                        self.warnings.add(&advice::LAST_BLANK_LINE, position)
                    }
                    false if self.is_null_row() => self.warnings.add(&advice::NULL_ROW, position),
                    _ => {
                        self.warnings.add(&advice::EMPTY_ROW, position);
                        continue;
                    }
                }
            }
            self.rows_read += 1;
            return Ok(true);
        }
        Ok(false)
    }

    /// Returns whether the current row, which is empty, is a row of nulls.
    fn is_null_row(&self) -> bool {
        let fits = (self.layout.as_ref()).is_none_or(|layout| layout.misfit(&self.rows).is_none());
        self.keeps_null_rows && fits && self.rows.fields().all(<[u8]>::is_empty)
    }

    /// Returns whether only white space is left of the file.
    fn is_at_end(&mut self) -> Result<bool> {
        let rest = self.rows.source.peek(TRAILING_BYTES)?;
        Ok(rest.len() < TRAILING_BYTES && rest.trim_ascii().is_empty())
    }

    /// Returns the place and the name of each column. With no header, call it once a row is read.
    pub(super) fn column_names(&self) -> Vec<(usize, String)> {
        let numbered = |width| {
            (0..width)
                .map(|place| (place, format!("column{}", place + 1)))
                .collect()
        };
        match &self.layout {
            Some(layout) if layout.has_header() => {
                let names = layout.names.iter().enumerate();
                names
                    .filter_map(|(place, name)| Some((place, name.clone()?)))
                    .collect()
            }
            Some(layout) => numbered(layout.prefixes.len()),
            None if self.rows_read == 0 => Vec::new(),
            None => numbered(self.rows.fields().len()),
        }
    }

    /// Returns the next rows. Only a row with a line end is judged, so the file's last row gets one.
    pub(super) fn next_rows(&mut self) -> Result<Vec<u8>> {
        let sample = self.rows.source.peek(dialect::SAMPLE_BYTES)?;
        Ok(match sample.get(..dialect::SAMPLE_BYTES) {
            Some(start) => start.to_vec(),
            None => [sample, b"\r\n"].concat(),
        })
    }

    /// Returns the mark that decimals follow, if the next rows need one named and leave no doubt.
    pub(super) fn evident_mark(&mut self) -> Result<Option<char>> {
        let sample = self.next_rows()?;
        Ok(numbers::evident_mark(&sample, &self.rows.tokenizer.dialect))
    }

    /// Checks that the current row is sound, and has the columns of the others.
    pub(super) fn check_row(&mut self) -> Result<()> {
        let (rows, limit) = (&self.rows, self.reading.max_record_size);
        let (path, position) = (rows.source.path(), rows.position());
        let bad = |fault: &str, help: &str| {
            record::bad(ErrorKind::Data, path, position, fault, &rows.raw).with_help(help)
        };
        // This is for a fault that may spoil more than one row, where skipping would hide the loss.
        let fatal = |fault: &str, help: &str| {
            Error::data(format!("the row at {}, {position} {fault}", path.display()))
                .with_detail("record", escape::record(&rows.raw))
                .at(path, position)
                .with_help(help)
        };
        if let Some(layout) = &self.layout
            && layout.starts_again(&rows.raw)
        {
            let unmarked = rows.raw.strip_prefix(UTF8_BOM);
            if unmarked.is_some_and(|line| !layout.starts_again(line)) {
                return Err(fatal(
                    "starts with a byte order mark, as when files are joined end to end",
                    "give the files as separate inputs",
                ));
            }
            let remedy =
                "give the files as separate inputs, or set such rows aside with --skip-bad-records";
            return Err(bad(
                "repeats the header, as when files are joined end to end",
                &format!("{remedy}; if the row is data, {BY_POSITION}"),
            ));
        }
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
            let is_below_rows = self.rows_read > 1 && layout.least_width > 1;
            let help = advice::for_width(rows);
            return Err(if is_under_title {
                fatal(&fault, LAYOUT)
            } else if is_below_rows && help == LAYOUT {
                bad(&fault, &format!("{FOOTER}; {LAYOUT}"))
            } else {
                bad(&fault, help)
            });
        }
        if self.rows_read <= self.checked_rows {
            advice::check_dialect(rows, self.rows_read, &mut self.warnings);
        }
        advice::check_merged_lines(rows, &mut self.warnings);
        Ok(())
    }

    /// Adds the current row as JSON. `folders` has none of the file's own columns.
    pub(super) fn write_row(&mut self, folders: &JsonFields, values: &mut Strings) -> Result<()> {
        self.check_row()?;
        let (rows, limit) = (&self.rows, self.reading.max_record_size);
        let (path, position) = (rows.source.path(), rows.position());
        let layout = self.layout.as_ref().expect("a checked row has a layout");
        let mut json = Json::new(&mut values.data, limit);
        for (prefix, field) in layout.prefixes.iter().zip(rows.fields()) {
            let Some(prefix) = prefix else { continue };
            json.raw(prefix);
            json.text(field).map_err(|_| {
                record::bad(ErrorKind::Data, path, position, "is not UTF-8", &rows.raw)
                    .with_help(ENCODING)
            })?;
        }
        match layout.has_header() {
            true => folders.end_object(&mut json),
            false => json.raw(b"]"),
        }
        if json.is_too_long() {
            return Err(record::too_long(path, position, limit, &rows.raw));
        }
        values.end_item();
        Ok(())
    }
}
