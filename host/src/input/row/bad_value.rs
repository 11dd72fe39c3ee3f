//! A value that does not fit its column, and what the user can do about it.

use std::path::Path;

use super::dates;
use crate::format::batch::{Column, Misfit, parse, print};
use crate::input::record;
use crate::support::error::{Error, ErrorKind, Position};
use crate::support::escape;

const SHOWN_BYTES: usize = 100;
const OTHER_TYPE: &str = "give the column a type that holds it";

pub(crate) type Decoded<T = ()> = Result<T, BadValue>;

/// Boxed, so that a decoder's result fits a register.
#[derive(Clone, Debug)]
pub(crate) struct BadValue(Box<(Misfit, &'static str)>);

impl BadValue {
    #[cold]
    pub(crate) fn new(problem: impl Into<String>, help: &'static str) -> Self {
        Self(Box::new((Misfit::new(problem), help)))
    }

    /// `what` is the value as its file's JSON shows it, or words such as "a list".
    #[cold]
    pub(crate) fn other_type(what: &[u8], column: &Column) -> Self {
        let (what, kind) = (escape::excerpt(what, SHOWN_BYTES), column.required().kind());
        Self::new(format!("is {what}, not {kind}"), OTHER_TYPE)
    }

    /// For text that spells no value of the column's type.
    #[cold]
    pub(crate) fn misspelled(text: &[u8], column: &Column) -> Self {
        let (shown, text) = (escape::excerpt(text, SHOWN_BYTES), text.trim_ascii());
        let kind = column.required().kind();
        let help = match column.required() {
            Column::Dates(_) | Column::Timestamps(_) | Column::TimestampsTz(_)
                if dates::is_ambiguous(text) =>
            {
                return Self::new(
                    format!("is \"{shown}\", an ambiguous date: the day or the month may be first"),
                    "name the order, as in --date-format %d/%m/%Y or --date-format %m/%d/%Y",
                );
            }
            Column::Timestamps(_) if parse::timestamptz(text).is_some() => {
                "a time with a zone needs the type timestamptz"
            }
            Column::Dates(_) if parse::timestamptz(text).is_some() => {
                "a date with a time needs the type timestamp or timestamptz"
            }
            Column::Dates(_) => "name the spelling, as in --date-format %d.%m.%Y",
            Column::Timestamps(_) | Column::TimestampsTz(_) => {
                "name the spelling, as in --timestamp-format '%d.%m.%Y %H:%M'"
            }
            Column::Bools(_) => "in CSV, name the spellings with --csv-true and --csv-false",
            Column::Bytes(_) => "bytes are read from base64: give other text the type text",
            _ if text.contains(&b',') && text.iter().all(|it| b"0123456789,.-".contains(it)) => {
                "a number has a point and no commas: read other spellings as text"
            }
            _ if parse::float(text).is_some() => OTHER_TYPE,
            _ => "give the column a type that holds it; in CSV, --csv-null names a null",
        };
        Self::new(format!("is \"{shown}\", not {kind}"), help)
    }

    /// `state` is "null", "empty" or "missing".
    #[cold]
    pub(crate) fn no_value(state: &str, column: &Column) -> Self {
        let kind = column.kind();
        let problem = format!("is {state}, which needs {kind}? and not {kind}");
        match state {
            "missing" => Self::new(problem, "check the column's name, or put ? after its type"),
            _ => Self::new(problem, "put ? after the column's type"),
        }
    }

    #[cold]
    pub(crate) fn not_utf8() -> Self {
        let help = "name a text file's encoding, as in --encoding windows-1252; in Parquet or \
                    Avro, give the column the type bytes";
        Self::new("is not UTF-8", help)
    }

    #[cold]
    pub(crate) fn too_large() -> Self {
        let problem = "takes more memory than --max-record-size allows";
        Self::new(problem, "raise --max-record-size")
    }

    pub(crate) fn in_field(mut self, name: &str) -> Self {
        self.0.0 = self.0.0.in_field(name);
        self
    }

    pub(crate) fn in_item(mut self, index: usize) -> Self {
        self.0.0 = self.0.0.in_item(index);
        self
    }

    /// In the value of the map's last key.
    pub(crate) fn in_entry(mut self, keys: &Column) -> Self {
        let key = print::excerpt([keys], keys.len() - 1);
        self.0.0 = self.0.0.inside(&format!("[{key}]"));
        self
    }

    pub(crate) fn in_key(mut self) -> Self {
        self.0.0 = self.0.0.inside("[key]");
        self
    }

    /// The error for the record that holds the value, which the reader can go on after.
    pub(crate) fn into_error(self, path: &Path, at: Position, record: &[u8]) -> Error {
        let (misfit, help) = *self.0;
        let fault = format!("does not fit the schema: column {misfit}");
        record::bad(ErrorKind::Data, path, at, &fault, record).with_help(format!(
            "{help}; or set such records aside with --skip-bad-records"
        ))
    }

    /// The error for a value in the name of a folder above `path`.
    pub(super) fn into_folder_error(self, path: &Path) -> Error {
        let ((misfit, help), path) = (*self.0, path.display());
        Error::data(format!(
            "a folder of {path} does not fit the schema: column {misfit}"
        ))
        .with_help(format!("{help}; or leave the folder out with --exclude"))
    }
}
