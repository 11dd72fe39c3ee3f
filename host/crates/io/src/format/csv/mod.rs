//! CSV: the key is a row's byte offset, and the value its fields as JSON strings, or its columns.

mod advice;
mod dialect;
mod field;
mod layout;
mod numbers;
mod rows;
mod sample;
mod scanner;
mod table;
mod tokenizer;
mod typed;
pub(crate) mod writer;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use self::table::TableReader;
pub use self::tokenizer::Dialect;
use mrhost_batch::{Batch, DataType, StructField};
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::warnings::ReaderWarnings;

use self::typed::TypedRows;
use crate::codec::Codec;
use crate::format::{Descriptor, Records};
use crate::input::format::{FileFormat, RecordReader};
use crate::input::options::InputOptions;
use crate::input::record;
use crate::input::row::{JsonFields, RowSpec};
use crate::input::split::FileSplit;
use crate::input::window::Reading;
use crate::output::format::Format;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "csv",
    is_text: true,
    extensions: &["csv", "tsv", "tab"],
    flags: &[
        "encoding",
        "csv-delimiter",
        "csv-quote",
        "csv-escape",
        "csv-decimal",
        "csv-skip-spaces",
        "csv-keep-empty-rows",
        "csv-no-header",
        "csv-skip-rows",
        "csv-null",
        "csv-true",
        "csv-false",
        "output-separator",
    ],
    records: Records::Rows,
    is_streamed: true,
    reader: Some(|options, spec| Ok(Arc::new(reader_of(options, spec)?))),
    sampler: Some(sample::sample),
    writer: Some(Format::csv),
    join: |parts, _, out| writer::join(parts, out),
    ..Descriptor::BASE
};

/// Returns whether the extension of `path`, before any codec's, says that tabs separate its fields.
pub(crate) fn is_tab_separated(path: &Path) -> bool {
    let name = Codec::for_path(path)
        .and(path.file_stem())
        .map_or(path, Path::new);
    let is_named = |end: &OsStr| end.eq_ignore_ascii_case("tsv") || end.eq_ignore_ascii_case("tab");
    name.extension().is_some_and(is_named)
}

fn reader_of(options: &InputOptions, mut spec: Arc<RowSpec>) -> Result<Csv> {
    // A job's code gets a string for each field of CSV, but a conversion keeps null as null.
    if options.is_plain_conversion {
        Arc::make_mut(&mut spec).make_text_optional();
    }
    Ok(Csv {
        dialect: dialect_of(options)?,
        is_delimiter_given: options.csv_delimiter.is_some(),
        follows_extension: !options.is_format_named,
        keeps_empty_rows: options.csv_keep_empty_rows,
        decimal_mark: options.csv_decimal,
        has_header: !options.csv_no_header,
        skip_rows: options.csv_skip_rows.unwrap_or(0),
        checked_rows: 1000,
        spec,
        reading: options.reading(),
    })
}

fn dialect_of(options: &InputOptions) -> Result<Dialect> {
    let usual = Dialect::default();
    let quote = options
        .csv_quote
        .map_or(usual.quote, |quote| quote.character);
    let escape = options.csv_escape.filter(|&escape| Some(escape) != quote);
    let delimiter = options.csv_delimiter.clone().unwrap_or(usual.delimiter);
    for (flag, character) in [("csv-quote", quote), ("csv-escape", escape)] {
        if character.is_some_and(|byte| delimiter.contains(&byte)) {
            let message = format!("--csv-delimiter holds the character of --{flag}");
            return Err(Error::usage(message).about("csv-delimiter").about(flag));
        }
    }
    Ok(Dialect {
        delimiter,
        quote,
        escape,
        skips_spaces: options.csv_skip_spaces,
    })
}

pub struct Csv {
    pub dialect: Dialect,
    /// If this is false, the file may declare a delimiter, and is checked for signs of another.
    pub is_delimiter_given: bool,
    /// If this is set, a name such as `a.tsv` gives the delimiter, unless a flag or the file does.
    pub follows_extension: bool,
    pub keeps_empty_rows: bool,
    /// This is the value of `--csv-decimal`.
    pub decimal_mark: Option<char>,
    pub has_header: bool,
    pub skip_rows: u64,
    /// This many rows at the top of a file are searched for signs of another dialect.
    pub checked_rows: u64,
    pub spec: Arc<RowSpec>,
    pub reading: Reading,
}

impl FileFormat for Csv {
    /// Only a reader that began at the top knows whether a line end is inside quotes.
    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(false)
    }

    /// All columns are text, since a type guessed from the first rows may be wrong for the rest.
    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        let mut table = TableReader::open(whole, self)?;
        if table.layout.is_none() && !table.advance()? {
            return Ok(None);
        }
        let text = |(_, name)| StructField {
            name,
            kind: DataType::Text,
        };
        Ok(Some(table.column_names().into_iter().map(text).collect()))
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let mut table = TableReader::open(split, self)?;
        let values = if self.spec.members().is_some() {
            let rows = TypedRows::new(&mut table, &self.spec, self.decimal_mark)?;
            let drops_them =
                (self.spec.inference.as_ref()).is_some_and(|found| found.drops_empty_rows);
            table.keeps_null_rows = rows.may_all_be_null && !drops_them;
            table.takes_empty_field = rows.takes_empty_field;
            Values::Columns(rows.into())
        } else {
            let mut folders = self.spec.json_strings(&split.path)?;
            let names = table
                .layout
                .iter()
                .flat_map(|layout| &layout.names)
                .flatten();
            names.for_each(|name| folders.remove(name));
            Values::Text(folders)
        };
        Ok(Box::new(Reader {
            table,
            values,
            spec: self.spec.clone(),
            deferred: None,
        }))
    }
}

struct Reader {
    table: TableReader,
    values: Values,
    spec: Arc<RowSpec>,
    deferred: Option<Error>,
}

enum Values {
    Text(JsonFields),
    Columns(Box<TypedRows>),
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let (table, deferred) = (&mut self.table, &mut self.deferred);
        match &mut self.values {
            Values::Text(folders) => {
                record::refill(batch, DataType::Text, deferred, |keys, values| {
                    while values.data.len() < table.reading.batch_size && table.advance()? {
                        table.write_row(folders, values)?;
                        keys.push(table.rows.offset as i64);
                    }
                    Ok(())
                })
            }
            Values::Columns(rows) => (self.spec).refill(batch, deferred, |keys, fields| {
                rows.fill(table, keys, fields)
            }),
        }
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
