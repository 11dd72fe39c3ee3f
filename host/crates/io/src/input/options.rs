//! The flags that say how input is listed, split and read.

use std::path::PathBuf;

use encoding_rs::Encoding;
use mrhost_batch::StructField;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{self, Flag, Rules, Scope, SetBy, count, set, size_in, switch};
use serde::{Deserialize, Serialize};

use super::filter::Globs;
use super::option_values::{
    add, columns, csv_character, csv_delimiter, delimiter, encoding, input_schema,
};
use super::row::{InputSchema, Spellings, check_date_format};
use super::window::Reading;
use crate::filter::Filter;
use crate::format::{self, Descriptor, Records, auto, sequence, text};

const MAX_RECORD_SIZE: u64 = 1 << 30;

const DEFAULT_BLOCK_SIZE: u64 = 64 << 20;

/// A field that only some formats use is `None` until its flag is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputOptions {
    pub max_record_size: u64,
    pub spread: bool,
    /// If this is set, a compressed file may be decompressed on a thread of its own.
    pub reads_ahead: bool,
    /// A reader ends a batch at about this many bytes.
    pub batch_size: usize,
    pub format: &'static Descriptor,
    /// A flag or a driver has named the format, so that the files' own names and bytes do not count.
    pub is_format_named: bool,
    pub globs: Globs,
    pub raw_table_files: bool,
    pub table_version: Option<String>,
    pub allowed_table_paths: Vec<PathBuf>,
    pub block_size: Option<u64>,
    pub min_split_size: u64,
    pub max_split_size: u64,
    pub no_split: bool,
    pub combine_splits: bool,
    pub max_expansion: u64,
    /// This holds the encoding's standard name.
    pub encoding: Option<String>,
    pub record_delimiter: Option<Vec<u8>>,
    pub key_separator: Option<Vec<u8>>,
    pub lines_per_split: Option<u64>,
    pub record_length: Option<u64>,
    pub csv_delimiter: Option<Vec<u8>>,
    pub csv_quote: Option<CsvQuote>,
    pub csv_escape: Option<u8>,
    pub csv_decimal: Option<char>,
    pub csv_skip_spaces: bool,
    pub csv_keep_empty_rows: bool,
    pub csv_no_header: bool,
    pub csv_skip_rows: Option<u64>,
    pub columns: Option<Vec<String>>,
    pub schema: Option<InputSchema>,
    pub filter: Option<Filter>,
    /// This is set if the rows go straight to an output with columns, with no code and no schema.
    pub is_plain_conversion: bool,
    pub spellings: Spellings,
}

/// The value of `--csv-quote`. It holds no character for `--csv-quote none`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CsvQuote {
    pub character: Option<u8>,
}

impl Default for InputOptions {
    fn default() -> Self {
        let reading = Reading::default();
        Self {
            max_record_size: reading.max_record_size as u64,
            spread: false,
            reads_ahead: false,
            batch_size: reading.batch_size,
            format: &text::FORMAT,
            is_format_named: false,
            globs: Globs::default(),
            raw_table_files: false,
            table_version: None,
            allowed_table_paths: Vec::new(),
            block_size: None,
            min_split_size: 1,
            max_split_size: u64::MAX,
            no_split: false,
            combine_splits: false,
            max_expansion: reading.max_expansion,
            encoding: None,
            record_delimiter: None,
            key_separator: None,
            lines_per_split: None,
            record_length: None,
            csv_delimiter: None,
            csv_quote: None,
            csv_escape: None,
            csv_decimal: None,
            csv_skip_spaces: false,
            csv_keep_empty_rows: false,
            csv_no_header: false,
            csv_skip_rows: None,
            columns: None,
            schema: None,
            filter: None,
            is_plain_conversion: false,
            spellings: Spellings::default(),
        }
    }
}

impl InputOptions {
    pub fn split_size(&self) -> u64 {
        self.split_size_for(None)
    }

    /// Returns the split size for a file that may have a block size of its own.
    pub fn split_size_for(&self, own_block_size: Option<u64>) -> u64 {
        let block_size = self.block_size.or(own_block_size);
        let block_size = block_size.unwrap_or(DEFAULT_BLOCK_SIZE);
        (self.min_split_size).max(self.max_split_size.min(block_size))
    }

    /// Leaves out what only chooses the files or the threads, and so changes no file's records.
    pub fn for_one_file(&self) -> Self {
        Self {
            globs: Globs::default(),
            table_version: None,
            allowed_table_paths: Vec::new(),
            reads_ahead: false,
            ..self.clone()
        }
    }

    /// Makes `columns` the schema of a format of rows, unless a flag has chosen the columns. If
    /// `columns` is empty, the file's own are read.
    pub fn default_schema(&mut self, columns: &[StructField]) -> Result<()> {
        if self.schema.is_some() || self.columns.is_some() || !self.format.has_rows() {
            return Ok(());
        }
        self.is_plain_conversion = columns.is_empty();
        self.schema = match columns {
            [] if *self.format == auto::FORMAT => Some(InputSchema::Infer),
            [] if self.format.records == Records::JsonRows => {
                return Err(
                    Error::usage("JSON has no schema to take the output's columns from")
                        .with_help("use --input-schema infer, or name them, as in --output-schema a:int,b:text"),
                );
            }
            [] => Some(InputSchema::Auto),
            _ => Some(InputSchema::Given(columns.into())),
        };
        Ok(())
    }

    pub fn reads_map_files(&self) -> bool {
        *self.format == sequence::FORMAT
    }

    pub fn reading(&self) -> Reading {
        Reading {
            max_record_size: self.max_record_size as usize,
            max_expansion: self.max_expansion,
            encoding: (self.encoding.as_ref())
                .and_then(|name| Encoding::for_label(name.as_bytes()))
                .filter(|encoding| *encoding != encoding_rs::UTF_8),
            reads_ahead: self.reads_ahead,
            batch_size: self.batch_size,
            ..Reading::default()
        }
    }

    /// Returns the flag that the user should raise to get fewer splits.
    pub fn split_size_flag(&self) -> &'static str {
        if self.format.takes("lines-per-split") {
            "--lines-per-split"
        } else if self.max_split_size < self.block_size.unwrap_or(DEFAULT_BLOCK_SIZE) {
            "--max-split-size"
        } else {
            "--block-size"
        }
    }
}

const READING: Rules = Rules::new(Scope::EveryStep, SetBy::Submitter).per_input();

/// A job's driver may say what its mapper takes.
const DESCRIBING: Rules = Rules::new(Scope::EveryStep, SetBy::Driver).per_input();

pub const FLAGS: &[Flag<InputOptions>] = &[
    Flag {
        name: "input-format",
        value: "FORMAT",
        help: "auto (rows, by each file's extension), text, key-value, n-line, fixed-length, whole-file, sequence, csv, jsonl, json, \
               parquet, avro or arrow [default: auto for a job that takes rows and for typed files, else text]",
        rules: DESCRIBING.for_files(),
        apply: |options, text| {
            options.is_format_named = text != auto::FORMAT.name;
            set(
                &mut options.format,
                format::named(text, |format| format.reader.is_some()),
            )
        },
    },
    Flag {
        name: "input-schema",
        value: "SCHEMA",
        help: "The columns that the mapper gets from each row, such as name:text,size:int; auto for the files' own; or infer, \
               which also types CSV and JSON [default: infer, but JSON text if --input-format names a format and the job takes no rows]",
        rules: DESCRIBING.for_files(),
        apply: |options, text| set(&mut options.schema, input_schema(text)),
    },
    Flag {
        name: "where",
        value: "CONDITION",
        help: "Keep only the rows for which this SQL holds, such as \"day >= '2026-03-01'\"; repeats",
        rules: (Rules::new(Scope::EveryStep, SetBy::Driver)
            .per_input()
            .for_files())
        .repeats(),
        apply: |options, text| {
            let filter = Filter::parse(text)?;
            let all = options.filter.take().into_iter().chain([filter]);
            set(&mut options.filter, Ok(all.reduce(Filter::and)))
        },
    },
    Flag {
        name: "query",
        value: "SQL",
        help: "The statement that gives the rows of --input postgres://… or sqlite://PATH; NAME=SQL is for one input; repeats",
        rules: (Rules::new(Scope::EveryStep, SetBy::Operator)
            .per_input()
            .for_files())
        .repeats(),
        // An input finds its query among the settings, which no other process gets.
        apply: |_, _| Ok(()),
    },
    Flag {
        name: "include",
        value: "GLOB",
        help: "Read only files that match; repeats",
        rules: READING.repeats(),
        apply: |options, text| options.globs.include(text),
    },
    Flag {
        name: "exclude",
        value: "GLOB",
        help: "Leave out files and folders that match; repeats",
        rules: READING.repeats(),
        apply: |options, text| options.globs.exclude(text),
    },
    Flag {
        name: "table-version",
        value: "VERSION",
        help: "Read this version of a Delta table, or this snapshot, tag or branch of an Iceberg table [default: the latest]",
        rules: READING.for_files(),
        apply: |options, text| set(&mut options.table_version, Ok(text.to_owned())),
    },
    Flag {
        name: "allow-table-path",
        value: "DIR",
        help: "Let a table's log name files in this folder, outside the table's own; repeats",
        rules: Rules::new(Scope::EveryStep, SetBy::Operator)
            .per_input()
            .repeats()
            .no_effect_on_output(),
        apply: |options, text| add(&mut options.allowed_table_paths, flag::path(text)),
    },
    Flag {
        name: "raw-table-files",
        value: "",
        help: "Read all the files of a Delta, Iceberg, Hudi, Hive or Spark table, replaced or not, and every partition under --where",
        rules: READING.for_files(),
        apply: |options, text| set(&mut options.raw_table_files, switch(text)),
    },
    Flag {
        name: "block-size",
        value: "SIZE",
        help: "The split size is max(min, min(max, block)) [default: 64M, or on HDFS the file's own]",
        rules: READING.hadoop(&["dfs.blocksize", "fs.local.block.size"]),
        apply: |options, text| set(&mut options.block_size, size_in(text, 1..=u64::MAX)),
    },
    Flag {
        name: "min-split-size",
        value: "SIZE",
        help: "The least split size [default: 1]",
        rules: READING.hadoop(&[
            "mapreduce.input.fileinputformat.split.minsize",
            "mapred.min.split.size",
        ]),
        apply: |options, text| set(&mut options.min_split_size, size_in(text, 0..=u64::MAX)),
    },
    Flag {
        name: "max-split-size",
        value: "SIZE",
        help: "The greatest split size",
        rules: READING.hadoop(&[
            "mapreduce.input.fileinputformat.split.maxsize",
            "mapred.max.split.size",
        ]),
        apply: |options, text| set(&mut options.max_split_size, size_in(text, 1..=u64::MAX)),
    },
    Flag {
        name: "spread",
        value: "",
        help: "Cut any input into enough map tasks for every core [default: on for a Python Job that keeps no state]",
        rules: Rules::new(Scope::EveryStep, SetBy::Driver).per_input(),
        apply: |options, text| set(&mut options.spread, switch(text)),
    },
    Flag {
        name: "no-split",
        value: "",
        help: "Never cut a file into several splits",
        rules: READING,
        apply: |options, text| set(&mut options.no_split, switch(text)),
    },
    Flag {
        name: "combine-splits",
        value: "",
        help: "Pack small files together, up to the split size",
        rules: READING,
        apply: |options, text| set(&mut options.combine_splits, switch(text)),
    },
    Flag {
        name: "max-record-size",
        value: "SIZE",
        help: "The longest record, up to 1G [default: 64M]",
        rules: READING.hadoop(&["mapreduce.input.linerecordreader.line.maxlength"]),
        apply: |options, text| {
            let size = size_in(text, 1..=MAX_RECORD_SIZE);
            set(&mut options.max_record_size, size)
        },
    },
    Flag {
        name: "max-expansion",
        value: "N",
        help: "How many times its size a compressed file or archive may expand to [default: 256]",
        rules: READING,
        apply: |options, text| set(&mut options.max_expansion, count(text, 1..=u64::MAX)),
    },
    Flag {
        name: "encoding",
        value: "NAME",
        help: "Convert text from this encoding, such as windows-1252, to UTF-8",
        rules: READING,
        apply: |options, text| {
            set(
                &mut options.encoding,
                encoding(text).map(|found| found.name().to_owned()),
            )
        },
    },
    Flag {
        name: "record-delimiter",
        value: "TEXT",
        help: "What ends a record; takes \\n, \\r, \\t and \\xHH [default: LF, CR or CRLF]",
        rules: READING.hadoop(&["textinputformat.record.delimiter"]),
        apply: |options, text| set(&mut options.record_delimiter, delimiter(text)),
    },
    Flag {
        name: "key-separator",
        value: "TEXT",
        help: "key-value: what ends the key [default: \\t]",
        rules: READING.hadoop(&[
            "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
            "key.value.separator.in.input.line",
        ]),
        apply: |options, text| set(&mut options.key_separator, delimiter(text)),
    },
    Flag {
        name: "lines-per-split",
        value: "N",
        help: "n-line: the lines that each map task gets [default: 1]",
        rules: READING.hadoop(&["mapreduce.input.lineinputformat.linespermap"]),
        apply: |options, text| set(&mut options.lines_per_split, count(text, 1..=u64::MAX)),
    },
    Flag {
        name: "record-length",
        value: "SIZE",
        help: "fixed-length: the bytes in each record",
        rules: READING.hadoop(&["fixedlengthinputformat.record.length"]),
        apply: |options, text| {
            let size = size_in(text, 1..=MAX_RECORD_SIZE);
            set(&mut options.record_length, size)
        },
    },
    Flag {
        name: "csv-delimiter",
        value: "TEXT",
        help: "csv: what separates fields, such as ';', '\\t' or '||' [default: ,]",
        rules: READING,
        apply: |options, text| set(&mut options.csv_delimiter, csv_delimiter(text)),
    },
    Flag {
        name: "csv-quote",
        value: "CHAR",
        help: "csv: what encloses a field, or none if quotes are plain text [default: \"]",
        rules: READING,
        apply: |options, text| {
            let quote = (text != "none").then(|| csv_character(text)).transpose();
            set(
                &mut options.csv_quote,
                quote.map(|character| CsvQuote { character }),
            )
        },
    },
    Flag {
        name: "csv-escape",
        value: "CHAR",
        help: "csv: what makes the next quote plain text, such as '\\' [default: a second quote]",
        rules: READING,
        apply: |options, text| set(&mut options.csv_escape, csv_character(text)),
    },
    Flag {
        name: "csv-decimal",
        value: "CHAR",
        help: "csv: the mark that decimals follow, a comma or a point; the other may stand between thousands",
        rules: READING,
        apply: |options, text| {
            let mark = match text {
                "," | "." => Ok(text.chars().next()),
                _ => Err("expected a comma or a point".to_owned()),
            };
            set(&mut options.csv_decimal, mark)
        },
    },
    Flag {
        name: "csv-skip-spaces",
        value: "",
        help: "csv: drop the spaces after each delimiter",
        rules: READING,
        apply: |options, text| set(&mut options.csv_skip_spaces, switch(text)),
    },
    Flag {
        name: "csv-keep-empty-rows",
        value: "",
        help: "csv: keep the rows whose fields are all empty",
        rules: READING,
        apply: |options, text| set(&mut options.csv_keep_empty_rows, switch(text)),
    },
    Flag {
        name: "csv-no-header",
        value: "",
        help: "csv: the first row is data, and each row becomes a JSON array",
        rules: READING,
        apply: |options, text| set(&mut options.csv_no_header, switch(text)),
    },
    Flag {
        name: "csv-skip-rows",
        value: "N",
        help: "csv: the lines to pass over at the top of each file [default: 0]",
        rules: READING,
        apply: |options, text| set(&mut options.csv_skip_rows, count(text, 0..=u64::MAX)),
    },
    Flag {
        name: "csv-null",
        value: "TEXT",
        help: "csv: a field that means null, beside the usual spellings; repeats",
        rules: READING.repeats(),
        apply: |options, text| add(&mut options.spellings.nulls, Ok(text.into())),
    },
    Flag {
        name: "csv-true",
        value: "TEXT",
        help: "csv: a field that means true, beside the usual spellings; repeats",
        rules: READING.repeats(),
        apply: |options, text| add(&mut options.spellings.trues, Ok(text.into())),
    },
    Flag {
        name: "csv-false",
        value: "TEXT",
        help: "csv: a field that means false, beside the usual spellings; repeats",
        rules: READING.repeats(),
        apply: |options, text| add(&mut options.spellings.falses, Ok(text.into())),
    },
    Flag {
        name: "date-format",
        value: "FORMAT",
        help: "How the input spells dates, such as %d/%m/%Y; repeats",
        rules: READING.repeats(),
        apply: |options, text| add(&mut options.spellings.date_formats, check_date_format(text)),
    },
    Flag {
        name: "timestamp-format",
        value: "FORMAT",
        help: "How the input spells timestamps, such as '%d.%m.%Y %H:%M', %s for seconds or %s%3f for milliseconds; repeats",
        rules: READING.repeats(),
        apply: |options, text| {
            add(
                &mut options.spellings.timestamp_formats,
                check_date_format(text),
            )
        },
    },
    Flag {
        name: "columns",
        value: "A,B",
        help: "Read only these columns, in this order",
        rules: DESCRIBING.list(),
        apply: |options, text| set(&mut options.columns, columns(text)),
    },
];
