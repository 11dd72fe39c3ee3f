//! The flags that say where results go, and in what form.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use mrhost_batch::StructField;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{self, Flag, Parsed, PathKind, Rules, Scope, SetBy, set};
use mrhost_store::{OutputTarget, Stores, WriteMode};
use serde::{Deserialize, Serialize};

use super::fit::TableColumns;
use super::format::Format;
use super::layout::{Layout, parse_schema};
use super::one_file::Wrapping;
use super::partitioned::{self, Partitioning};
use super::update::{self, Update, delta};
use crate::codec::Codec;
use crate::database::{self, Database, DatabaseKind, Url};
use crate::format::{self, Descriptor, NULL, text, typed};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputOptions {
    /// `None` is standard output.
    pub folder: Option<PathBuf>,
    /// This is set if `folder` names one file, and so no folder: see [`Self::follow_extension`].
    pub one_file: Option<Wrapping>,
    pub overwrite: bool,
    pub append: bool,
    pub overwrite_partitions: bool,
    /// The job writes to a table that may exist. Only the process that commits has this.
    #[serde(skip)]
    pub update: Option<Arc<Update>>,
    /// The rows must fit these columns of a table that exists.
    pub table_columns: Option<TableColumns>,
    pub format: Option<&'static Descriptor>,
    pub separator: Option<Vec<u8>>,
    pub layout: Layout,
    pub codec: Option<Codec>,
    /// If no flag has named a codec, or `none`, a format may choose its own.
    pub is_codec_given: bool,
    /// Only the process that commits may know the password.
    #[serde(skip)]
    pub db: Option<Url>,
    pub db_kind: Option<DatabaseKind>,
    pub table: Option<String>,
    pub allows_formulas: bool,
    pub max_named_outputs: u64,
    pub partition_by: Vec<String>,
    pub max_partitions: u64,
    pub named: BTreeMap<String, NamedOptions>,
}

/// What flags say of one named output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NamedOptions {
    pub format: Option<&'static Descriptor>,
    #[serde(with = "mrhost_batch::as_text")]
    pub declared: Arc<[StructField]>,
}

impl Default for OutputOptions {
    fn default() -> Self {
        Self {
            folder: None,
            one_file: None,
            overwrite: false,
            append: false,
            overwrite_partitions: false,
            update: None,
            table_columns: None,
            format: None,
            separator: None,
            layout: Layout::default(),
            codec: None,
            is_codec_given: false,
            db: None,
            db_kind: None,
            table: None,
            allows_formulas: false,
            max_named_outputs: 64,
            partition_by: Vec::new(),
            max_partitions: 10_000,
            named: BTreeMap::new(),
        }
    }
}

impl OutputOptions {
    /// Returns the options of an intermediate step, whose output is read back with its types.
    pub fn typed(&self, folder: PathBuf) -> Self {
        Self {
            folder: Some(folder),
            format: Some(&typed::FORMAT),
            max_named_outputs: self.max_named_outputs,
            ..Self::default()
        }
    }

    /// Returns the declared columns under `--output-rows`. The list is empty if the format needs
    /// columns but has to infer them.
    pub fn row_columns(&self) -> Option<&[StructField]> {
        let has_columns = ![&text::FORMAT, &NULL].contains(&self.format());
        (self.layout.rows && (has_columns || self.layout.is_declared()))
            .then_some(&self.layout.declared)
    }

    /// Returns whether the format names its columns.
    pub fn has_columns(&self) -> bool {
        self.format().has_rows() || *self.format() == database::FORMAT
    }

    /// Whether the output is printed, in a format whose files cannot be joined end to end.
    pub fn takes_one_part(&self) -> bool {
        self.folder.is_none() && !self.format().is_concatenable
    }

    pub fn format(&self) -> &'static Descriptor {
        let implied = (self.db.is_some() || self.db_kind.is_some()).then_some(&database::FORMAT);
        self.format.or(implied).unwrap_or(&text::FORMAT)
    }

    /// Whether the job keeps some or all of what its output holds.
    pub fn adds(&self) -> bool {
        self.append || self.overwrite_partitions
    }

    fn check_mode(&self) -> Result<()> {
        let modes = [
            ("append", self.append),
            ("overwrite-partitions", self.overwrite_partitions),
            ("overwrite", self.overwrite),
        ];
        let given = Vec::from_iter(
            modes
                .iter()
                .filter_map(|(flag, is_given)| is_given.then_some(*flag)),
        );
        let refuse = |flag, why: &str| Err(Error::usage(format!("--{flag} {why}")).about(flag));
        let is_db = *self.format() == database::FORMAT;
        match given[..] {
            [flag, other, ..] => refuse(flag, &format!("and --{other} cannot be used together")),
            [flag @ "overwrite-partitions"] if is_db => {
                refuse(flag, "is for files, not for --output-format db")
            }
            [flag] if self.adds() && self.folder.is_none() && !is_db => {
                refuse(flag, "needs --output")
            }
            [flag] if self.adds() && self.one_file.is_some() => {
                let help = "end --output with / to get a folder, which can be added to";
                refuse(flag, "is for a folder, and --output is one file")
                    .map_err(|error| error.with_help(help))
            }
            _ if self.folder.is_none() && *self.format() == delta::FORMAT => {
                refuse("output-format", "delta needs --output")
            }
            _ => Ok(()),
        }
    }

    /// Refuses flags that do not go together. Touches no file.
    pub fn check(&self) -> Result<()> {
        self.check_mode()?;
        let flag = "output-separator";
        if self.separator.is_some() && !self.format().takes(flag) {
            let names = format::names(|format| format.takes(flag) && *format != NULL, " and ");
            return Err(
                Error::usage(format!("--{flag} is for --output-format {names}")).about(flag),
            );
        }
        for name in self.named.keys() {
            let about_flags = |error: Error| error.about("compress").about("named-output-format");
            Format::of_named_output(self, Some(name))
                .map_err(|error| about_flags(error).within(format!("named output {name}")))?;
        }
        let about_database = |error: Error| error.about("db").about("table").about("output-format");
        let database = Database::of(self).map_err(about_database)?;
        if !self.partition_by.is_empty() && (self.folder.is_none() || database.is_some()) {
            return Err(
                Error::usage("--partition-output-by is for files in an --output folder")
                    .about("partition-output-by"),
            );
        }
        Partitioning::of(self)?;
        let format = Format::of_parts(self);
        format
            .map(drop)
            .map_err(|error| error.about("compress").about("output-format"))
    }

    /// Tries the database, if there is one, and changes nothing.
    pub fn check_database(&self, cancel: &Cancel) -> Result<()> {
        Database::of(self)?.map_or(Ok(()), |database| database.check(cancel))
    }

    /// Refuses an output folder that the job could not replace, and changes nothing.
    pub fn check_destination(&self, stores: &Stores, inputs: &[PathBuf]) -> Result<()> {
        let Some(path) = &self.folder else {
            return Ok(());
        };
        if self.one_file.is_some() {
            return stores.locate(path)?.check_new_file(self.overwrite, inputs);
        }
        let target = OutputTarget {
            path,
            mode: WriteMode::whole(self.overwrite),
            inputs,
        };
        let output = stores.locate(path)?;
        (output.store.check_output(&target)).map_err(|error| update::advise(error, &output))
    }
}

const WRITING: Rules = Rules::new(Scope::LastStep, SetBy::Submitter);

pub const FLAGS: &[Flag<OutputOptions>] = &[
    Flag {
        name: "output",
        value: "PATH",
        help: "One file, such as top.parquet or top.csv.gz, or else a new folder of part files; here or at s3://, gs://, az:// or hdfs:// [default: standard output]",
        rules: Rules::new(Scope::LastStep, SetBy::Operator)
            .path(PathKind::Output)
            .hadoop(&["mapreduce.output.fileoutputformat.outputdir"]),
        apply: |options, text| set(&mut options.folder, folder(text)),
    },
    Flag {
        name: "overwrite",
        value: "",
        help: "Replace all of an earlier job's output, or all the rows of a table, once this job has succeeded",
        rules: Rules::new(Scope::LastStep, SetBy::Operator),
        apply: |options, text| set(&mut options.overwrite, flag::switch(text)),
    },
    Flag {
        name: "append",
        value: "",
        help: "Add to the output if it exists, in its format, partitions and types",
        rules: Rules::new(Scope::LastStep, SetBy::Operator),
        apply: |options, text| set(&mut options.append, flag::switch(text)),
    },
    Flag {
        name: "overwrite-partitions",
        value: "",
        help: "Like --append, but replace the old rows of each partition that the job writes",
        rules: Rules::new(Scope::LastStep, SetBy::Operator),
        apply: |options, text| set(&mut options.overwrite_partitions, flag::switch(text)),
    },
    Flag {
        name: "output-format",
        value: "FORMAT",
        help: "text, sequence, jsonl, csv, parquet, avro, arrow, delta, null or db (--output is then a folder) [default: by the extension of --output, else text]",
        rules: WRITING,
        apply: |options, text| {
            set(
                &mut options.format,
                format::named(text, Descriptor::is_output),
            )
        },
    },
    Flag {
        name: "output-separator",
        value: "TEXT",
        help: "text, csv: what separates fields; takes \\t and \\xHH [default: \\t, or a comma in csv]",
        rules: WRITING.hadoop(&["mapreduce.output.textoutputformat.separator"]),
        apply: |options, text| set(&mut options.separator, flag::escaped_bytes(text)),
    },
    Flag {
        name: "output-schema",
        value: "FIELDS",
        help: "Names and types of the output's columns, as word:text,count:int,seen:date?",
        rules: Rules::new(Scope::LastStep, SetBy::Driver).list(),
        apply: |options, text| set(&mut options.layout.declared, parse_schema(text)),
    },
    Flag {
        name: "output-rows",
        value: "",
        help: "Write the value's fields alone, without the key",
        rules: Rules::new(Scope::LastStep, SetBy::Driver),
        apply: |options, text| set(&mut options.layout.rows, flag::switch(text)),
    },
    Flag {
        name: "partition-output-by",
        value: "A,B",
        help: "Write a folder for each value of these columns, as day=2024-03-01/",
        rules: WRITING.list(),
        apply: |options, text| set(&mut options.partition_by, partitioned::parse_columns(text)),
    },
    Flag {
        name: "max-output-partitions",
        value: "N",
        help: "How many folders --partition-output-by may make [default: 10000]",
        rules: WRITING.no_effect_on_output(),
        apply: |options, text| {
            set(
                &mut options.max_partitions,
                flag::count(text, 1..=1_000_000),
            )
        },
    },
    Flag {
        name: "csv-allow-formulas",
        value: "",
        help: "csv output: put no ' before text that a spreadsheet would run as a formula",
        rules: WRITING,
        apply: |options, text| set(&mut options.allows_formulas, flag::switch(text)),
    },
    Flag {
        name: "named-output-format",
        value: "NAME=FORMAT",
        help: "A named output's own format; repeats [default: the job's]",
        rules: WRITING.repeats(),
        apply: |options, text| {
            let (named, name) = named(options, text, "errors=jsonl")?;
            let is_of_files = |format: &Descriptor| {
                format.is_output() && ![&database::FORMAT, &delta::FORMAT].contains(&format)
            };
            set(&mut named.format, format::named(name, is_of_files))
        },
    },
    Flag {
        name: "named-output-schema",
        value: "NAME=FIELDS",
        help: "A named output's columns, as --output-schema takes them; repeats",
        rules: WRITING.repeats(),
        apply: |options, text| {
            let (named, fields) = named(options, text, "errors=line:text,cause:text")?;
            set(&mut named.declared, parse_schema(fields))
        },
    },
    Flag {
        name: "compress",
        value: "CODEC",
        help: "gzip, bzip2, zstd, deflate, xz, snappy, lz4 or none [default: snappy for parquet, else none]",
        rules: WRITING.hadoop(&["mapreduce.output.fileoutputformat.compress.codec"]),
        apply: |options, text| {
            options.is_codec_given = true;
            set(&mut options.codec, codec(text))
        },
    },
    Flag {
        name: "db",
        value: "URL",
        help: "The database to load: sqlite://PATH or postgres://USER@HOST/NAME",
        rules: Rules::new(Scope::LastStep, SetBy::Operator).path(PathKind::Database),
        // A refusal here would echo the password, so the URL is checked later.
        apply: |options, text| {
            options.db_kind = DatabaseKind::of(text);
            set(&mut options.db, Ok(Url::new(text)))
        },
    },
    Flag {
        name: "table",
        value: "NAME",
        help: "The table in --db that gets the rows, created if absent",
        rules: Rules::new(Scope::LastStep, SetBy::Operator)
            .hadoop(&["mapreduce.jdbc.output.table.name"]),
        apply: |options, text| set(&mut options.table, Ok(text.to_owned())),
    },
    Flag {
        name: "max-named-outputs",
        value: "N",
        help: "How many named outputs a job may write [default: 64]",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter).no_effect_on_output(),
        apply: |options, text| set(&mut options.max_named_outputs, flag::count(text, 0..=4096)),
    },
];

/// Splits `NAME=REST` into the options of the named output and the rest.
fn named<'a>(
    options: &'a mut OutputOptions,
    text: &'a str,
    example: &str,
) -> Parsed<(&'a mut NamedOptions, &'a str)> {
    let parts = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty() && !name.contains(':'));
    let (name, rest) =
        parts.ok_or_else(|| format!("expected an output's name first, as in {example}"))?;
    Ok((options.named.entry(name.into()).or_default(), rest))
}

fn folder(text: &str) -> Parsed<Option<PathBuf>> {
    match text {
        "-" => Ok(None),
        "" => Err("expected the path of a folder".into()),
        _ if text.starts_with("postgres") && text.contains(":/") && !mrhost_store::is_url(text) => {
            Err("it looks like a database's address, which --db takes".into())
        }
        _ => mrhost_store::check_scheme(text).map(|()| Some(text.into())),
    }
}

fn codec(text: &str) -> Parsed<Option<Codec>> {
    let mut codecs = Codec::ALL.into_iter().map(|(_, codec)| codec);
    let by_class =
        codecs.find(|&codec| format::sequence::codec_class(codec).as_deref() == Some(text));
    if text == "none" || by_class.is_some() {
        return Ok(by_class);
    }
    flag::one_of(text, &Codec::ALL).map(Some)
}
