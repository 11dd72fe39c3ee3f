//! Settles what the flags for reading imply, and refuses those that do not go together.

use std::path::Path;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_store::StoredFile;

use super::options::InputOptions;
use super::row::InputSchema;
use crate::format::{self, Descriptor, Records, auto, parquet};
use crate::source::Jail;
use crate::source::table;

impl InputOptions {
    /// Returns whether the input has rows, or would have if they were asked for.
    pub fn may_have_rows(&self) -> bool {
        !self.is_format_named || self.format.has_rows()
    }

    /// Returns whether the flags, or else the extensions of all `paths`, say that the input has rows.
    pub fn looks_like_rows(&self, paths: &[&Path]) -> bool {
        let has_rows = |path: &&Path| auto::by_extension(path).is_some();
        let is_asked = self.schema.is_some() || self.columns.is_some() || self.filter.is_some();
        let is_named = !paths.is_empty() && paths.iter().all(has_rows);
        self.format.has_rows() || (!self.is_format_named && (is_asked || is_named))
    }

    /// Returns whether `files` are read as typed rows whose format or types no flag has named. A
    /// source may have a format of its `own`.
    pub fn finds_rows(
        &self,
        files: &[StoredFile],
        own: Option<&'static Descriptor>,
        jail: Option<Jail<'_>>,
        cancel: &Cancel,
    ) -> Result<bool> {
        let settled = self.settled(own);
        let is_open = !self.is_format_named && own.is_none();
        Ok(matches!(settled.schema, Some(InputSchema::Infer))
            || *settled.format == auto::FORMAT
            || (is_open && auto::starts_with_types(files, self, jail, cancel)?))
    }

    /// Returns whether the files are to give all the columns, with their types.
    pub(crate) fn infers_schema(&self) -> bool {
        matches!(self.schema, Some(InputSchema::Auto | InputSchema::Infer))
    }

    /// Returns whether a file is read in order, and nothing has to be learned from it first.
    pub(crate) fn is_read_in_one_pass(&self) -> bool {
        let is_sampled = matches!(self.schema, Some(InputSchema::Infer | InputSchema::Open(_)));
        self.format.is_streamed && !is_sampled && self.filter.is_none()
    }

    /// Returns the options with the format and the schema that the flags imply. A source may have a
    /// format of its `own`.
    pub(crate) fn settled(&self, own: Option<&'static Descriptor>) -> Self {
        let mut this = self.clone();
        let asks_for_rows = self.schema.is_some() || self.columns.is_some();
        let implied = (asks_for_rows && !self.is_format_named).then_some(&auto::FORMAT);
        this.format = own.or(implied).unwrap_or(self.format);
        // `--input-format parquet` gives JSON text, also of the chosen columns.
        let chooses_columns = self.columns.is_some() && *this.format != parquet::FORMAT;
        let has_own_rows = own.is_some_and(Descriptor::has_rows);
        if has_own_rows
            || *this.format == auto::FORMAT
            || (chooses_columns && this.format.has_rows())
        {
            this.schema.get_or_insert(InputSchema::Infer);
        }
        this
    }

    /// Refuses the flags that `format` would ignore, since they are surely mistakes.
    pub(crate) fn check(&self, format: &Descriptor) -> Result<()> {
        let mut given = self.layout_flags().chain(self.spelling_flags());
        if let Some(flag) = given.find(|flag| !format.takes(flag)) {
            let names = format::names(
                |format| format.reader.is_some() && format.takes(flag) && *format != auto::FORMAT,
                " or ",
            );
            let error = Error::usage(format!("--{flag} needs --input-format {names}"));
            return Err(error.about(flag).about("input-format"));
        }
        if self.table_version.is_some() && *format != table::FORMAT {
            let error = Error::usage("--table-version is for a Delta or Iceberg table");
            return Err(error
                .about("table-version")
                .with_help("give --input the table's folder, without --raw-table-files"));
        }
        let refuse = |message: &str, flag| Error::usage(message).about(flag).about("input-schema");
        match &self.schema {
            Some(InputSchema::Auto) if format.records == Records::JsonRows => {
                let help = "use --input-schema infer, or name the columns, as in \
                            --input-schema name:text,size:int";
                let error = refuse(
                    "JSON has no schema for --input-schema auto to take",
                    "input-format",
                );
                Err(error.with_help(help))
            }
            _ => Ok(()),
        }
    }

    /// This check runs only once the modules are loaded, since a job with none may imply a schema.
    pub(crate) fn check_spellings(&self) -> Result<()> {
        match (&self.schema, self.spelling_flags().next()) {
            (None, Some(flag)) => {
                Err(Error::usage(format!("--{flag} needs --input-schema")).about(flag))
            }
            _ => Ok(()),
        }
    }

    /// Returns the given flags that say where a file's records and fields are.
    fn layout_flags(&self) -> impl Iterator<Item = &'static str> {
        given([
            ("encoding", self.encoding.is_some()),
            ("record-delimiter", self.record_delimiter.is_some()),
            ("key-separator", self.key_separator.is_some()),
            ("lines-per-split", self.lines_per_split.is_some()),
            ("record-length", self.record_length.is_some()),
            ("csv-delimiter", self.csv_delimiter.is_some()),
            ("csv-quote", self.csv_quote.is_some()),
            ("csv-escape", self.csv_escape.is_some()),
            ("csv-skip-spaces", self.csv_skip_spaces),
            ("csv-keep-empty-rows", self.csv_keep_empty_rows),
            ("csv-no-header", self.csv_no_header),
            ("csv-skip-rows", self.csv_skip_rows.is_some()),
            ("input-schema", self.schema.is_some()),
            ("columns", self.columns.is_some()),
        ])
    }

    /// Returns the given flags that say how values are spelled.
    fn spelling_flags(&self) -> impl Iterator<Item = &'static str> {
        let spellings = &self.spellings;
        given([
            ("csv-null", !spellings.nulls.is_empty()),
            ("csv-true", !spellings.trues.is_empty()),
            ("csv-false", !spellings.falses.is_empty()),
            ("csv-decimal", self.csv_decimal.is_some()),
            ("date-format", !spellings.date_formats.is_empty()),
            ("timestamp-format", !spellings.timestamp_formats.is_empty()),
        ])
    }
}

fn given<const N: usize>(flags: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    (flags.into_iter()).filter_map(|(flag, is_given)| is_given.then_some(flag))
}
