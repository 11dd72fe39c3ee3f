//! The built-in formats, by name.

use std::sync::Arc;

use mrhost_core::error::{Error, Result};

use super::format::FileFormat;
use super::options::InputOptions;
use super::row::InputSchema;
use super::row_plan::RowPlan;
use crate::format::avro::Avro;
use crate::format::csv::{Csv, Dialect};
use crate::format::jsonl::{JsonDocument, JsonLines};
use crate::format::parquet::Parquet;
use crate::format::sequence::Sequence;
use crate::format::text::Text;
use crate::format::text::delimiter::Delimiter;
use crate::format::text::fixed_length::FixedLength;
use crate::format::text::key_value::KeyValue;
use crate::format::text::n_line::NLine;
use crate::format::whole_file::WholeFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Format {
    Text,
    KeyValue,
    NLine,
    FixedLength,
    WholeFile,
    Sequence,
    Csv,
    JsonLines,
    Json,
    Parquet,
    Avro,
}

impl Format {
    pub const NAMES: &[(&str, Self)] = &[
        ("text", Self::Text),
        ("key-value", Self::KeyValue),
        ("n-line", Self::NLine),
        ("fixed-length", Self::FixedLength),
        ("whole-file", Self::WholeFile),
        ("sequence", Self::Sequence),
        ("csv", Self::Csv),
        ("jsonl", Self::JsonLines),
        ("json", Self::Json),
        ("parquet", Self::Parquet),
        ("avro", Self::Avro),
    ];
    pub const OF_ROWS: &[Self] = &[
        Self::Csv,
        Self::JsonLines,
        Self::Json,
        Self::Parquet,
        Self::Avro,
    ];
    pub const OF_JSON: &[Self] = &[Self::JsonLines, Self::Json];
}

/// Returns the text format with the default settings.
pub fn default_format() -> Arc<dyn FileFormat> {
    Arc::new(Text {
        delimiter: Delimiter::Newline,
        reading: InputOptions::default().reading(),
    })
}

/// Builds the format that `options` describe. With the default `plan`, it can cut files but not
/// read rows.
pub fn format(options: &InputOptions, plan: &RowPlan) -> Result<Arc<dyn FileFormat>> {
    check_flags_apply(options)?;
    check_schema(options)?;
    let mut spec = plan.spec(options);
    // A job's code gets a string for each field of CSV, but a conversion keeps null as null.
    if options.format == Format::Csv && options.is_plain_conversion {
        spec.make_text_optional();
    }
    let spec = Arc::new(spec);
    let reading = options.reading();
    let max_record_size = reading.max_record_size;
    let delimiter = options.record_delimiter.as_deref();
    let text = Text {
        delimiter: delimiter.map_or(Delimiter::Newline, Delimiter::new),
        reading,
    };
    Ok(match options.format {
        Format::Text => Arc::new(text),
        Format::KeyValue => {
            let separator = Delimiter::new(options.key_separator.as_deref().unwrap_or(b"\t"));
            Arc::new(KeyValue { text, separator })
        }
        Format::NLine => Arc::new(NLine::new(options.lines_per_split.unwrap_or(1), reading)),
        Format::FixedLength => Arc::new(FixedLength {
            record_length: record_length(options)?,
            reading,
        }),
        Format::WholeFile => Arc::new(WholeFile { max_record_size }),
        Format::Sequence => Arc::new(Sequence { reading }),
        Format::Csv => Arc::new(Csv {
            dialect: csv_dialect(options)?,
            is_delimiter_given: options.csv_delimiter.is_some(),
            keeps_empty_rows: options.csv_keep_empty_rows,
            decimal_mark: options.csv_decimal,
            has_header: !options.csv_no_header,
            skip_rows: options.csv_skip_rows.unwrap_or(0),
            checked_rows: 1000,
            spec,
            reading,
        }),
        Format::Avro => Arc::new(Avro { spec, reading }),
        Format::JsonLines => Arc::new(JsonLines { spec, reading }),
        Format::Json => Arc::new(JsonDocument { spec, reading }),
        Format::Parquet => Arc::new(Parquet::new(options.columns.clone(), spec, reading)),
    })
}

fn csv_dialect(options: &InputOptions) -> Result<Dialect> {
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

fn record_length(options: &InputOptions) -> Result<usize> {
    match options.record_length {
        None => Err("--input-format fixed-length needs --record-length"),
        Some(length) if length > options.max_record_size => {
            Err("--record-length is more than --max-record-size")
        }
        Some(length) => Ok(length as usize),
    }
    .map_err(|message| {
        Error::usage(message)
            .about("record-length")
            .about("input-format")
            .about("max-record-size")
    })
}

/// This check runs only once the modules are loaded, since a job with none may imply a schema.
pub(crate) fn check_spellings(options: &InputOptions) -> Result<()> {
    let spellings = &options.spellings;
    let named = [
        ("csv-null", !spellings.nulls.is_empty()),
        ("csv-true", !spellings.trues.is_empty()),
        ("csv-false", !spellings.falses.is_empty()),
        ("csv-decimal", options.csv_decimal.is_some()),
        ("date-format", !spellings.date_formats.is_empty()),
        ("timestamp-format", !spellings.timestamp_formats.is_empty()),
    ];
    match (
        &options.schema,
        named.iter().find(|(_, is_given)| *is_given),
    ) {
        (None, Some((flag, _))) => {
            Err(Error::usage(format!("--{flag} needs --input-schema")).about(flag))
        }
        _ => Ok(()),
    }
}

fn check_schema(options: &InputOptions) -> Result<()> {
    let refuse = |message: &str, flag| Err(Error::usage(message).about(flag).about("input-schema"));
    match &options.schema {
        Some(_) if options.columns.is_some() => refuse(
            "--input-schema chooses the columns, so --columns cannot",
            "columns",
        ),
        Some(InputSchema::Auto) if Format::OF_JSON.contains(&options.format) => {
            let help = "name the columns, as in --input-schema name:text,size:int; \
                        or leave the flag out, and get each record as JSON text";
            refuse(
                "JSON has no schema for --input-schema auto to take",
                "input-format",
            )
            .map_err(|error| error.with_help(help))
        }
        _ => Ok(()),
    }
}

/// A flag that the format would ignore is surely a mistake.
fn check_flags_apply(options: &InputOptions) -> Result<()> {
    use Format::{Csv, FixedLength, Json, JsonLines, KeyValue, NLine, Parquet, Text};
    let check = |flag: &'static str, is_given: bool, formats: &[Format]| {
        if !is_given || formats.contains(&options.format) {
            return Ok(());
        }
        let named = Format::NAMES
            .iter()
            .filter(|(_, format)| formats.contains(format));
        let names = named
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(" or ");
        Err(
            Error::usage(format!("--{flag} needs --input-format {names}"))
                .about(flag)
                .about("input-format"),
        )
    };
    let it = options;
    check(
        "encoding",
        it.encoding.is_some(),
        &[Text, KeyValue, NLine, Csv, JsonLines, Json],
    )?;
    check(
        "record-delimiter",
        it.record_delimiter.is_some(),
        &[Text, KeyValue],
    )?;
    check("key-separator", it.key_separator.is_some(), &[KeyValue])?;
    check("lines-per-split", it.lines_per_split.is_some(), &[NLine])?;
    check("record-length", it.record_length.is_some(), &[FixedLength])?;
    check("csv-delimiter", it.csv_delimiter.is_some(), &[Csv])?;
    check("csv-quote", it.csv_quote.is_some(), &[Csv])?;
    check("csv-escape", it.csv_escape.is_some(), &[Csv])?;
    check("csv-decimal", it.csv_decimal.is_some(), &[Csv])?;
    check("csv-skip-spaces", it.csv_skip_spaces, &[Csv])?;
    check("csv-keep-empty-rows", it.csv_keep_empty_rows, &[Csv])?;
    check("csv-no-header", it.csv_no_header, &[Csv])?;
    check("csv-skip-rows", it.csv_skip_rows.is_some(), &[Csv])?;
    check("input-schema", it.schema.is_some(), Format::OF_ROWS)?;
    let (dates, timestamps) = (&it.spellings.date_formats, &it.spellings.timestamp_formats);
    check("date-format", !dates.is_empty(), Format::OF_ROWS)?;
    check("timestamp-format", !timestamps.is_empty(), Format::OF_ROWS)?;
    check("csv-null", !it.spellings.nulls.is_empty(), &[Csv])?;
    check("csv-true", !it.spellings.trues.is_empty(), &[Csv])?;
    check("csv-false", !it.spellings.falses.is_empty(), &[Csv])?;
    check("columns", it.columns.is_some(), &[Parquet])
}
