//! A value that does not fit its column, and what the user can do about it.

use std::borrow::Cow;
use std::path::Path;

use mrhost_batch::{CastError, Column, print};
use mrhost_core::error::{Error, ErrorKind, Position};
use mrhost_core::escape;

use super::advice;
use crate::input::record;

const SHOWN_BYTES: usize = 100;

pub type Decoded<T = ()> = Result<T, BadValue>;

/// The details are boxed, so that a decoder's result fits a register.
#[derive(Clone, Debug)]
pub struct BadValue(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    misfit: CastError,
    help: Cow<'static, str>,
    /// This is set if the record, not the flags, may be at fault. Only then is skipping advised.
    may_be_damaged: bool,
}

impl BadValue {
    #[cold]
    pub fn new(problem: impl Into<String>, help: impl Into<Cow<'static, str>>) -> Self {
        Self::sound(problem, help).or_skip()
    }

    /// Makes the error for a value that is good data, so that skipping its record would be a loss.
    #[cold]
    pub fn sound(problem: impl Into<String>, help: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Inner {
            misfit: CastError::new(problem),
            help: help.into(),
            may_be_damaged: false,
        }))
    }

    /// Works as [`Self::sound`] does, for `text` that is not read because of `cause`.
    #[cold]
    pub fn unreadable(text: &[u8], cause: &str, help: impl Into<Cow<'static, str>>) -> Self {
        let shown = escape::excerpt(text, SHOWN_BYTES);
        Self::sound(format!("is \"{shown}\", {cause}"), help)
    }

    /// Adds `--skip-bad-records` to the remedies.
    pub fn or_skip(mut self) -> Self {
        self.0.may_be_damaged = true;
        self
    }

    pub fn may_be_damaged(&self) -> bool {
        self.0.may_be_damaged
    }

    /// Adds a remedy.
    pub fn or_else(mut self, help: &str) -> Self {
        self.0.help = format!("{}; {help}", self.0.help).into();
        self
    }

    /// `what` is the value as its file's JSON shows it, or words such as "a list".
    #[cold]
    pub fn other_type(what: &[u8], column: &Column) -> Self {
        let (shown, kind) = (escape::excerpt(what, SHOWN_BYTES), column.required().kind());
        let problem = format!("is {shown}, not {kind}");
        match advice::for_number(what, column) {
            Some(help) => Self::sound(problem, help),
            None => Self::new(problem, advice::OTHER_TYPE),
        }
    }

    /// Makes the error for a missing column or field, where `found` has nearly its name.
    #[cold]
    pub fn misnamed(found: &str) -> Self {
        let shown = escape::excerpt(found.as_bytes(), SHOWN_BYTES);
        let problem = format!("is missing, but \"{shown}\" is there");
        Self::sound(problem, advice::for_name(found))
    }

    /// `state` is "null", "empty" or "missing".
    #[cold]
    pub fn no_value(state: &str, column: &Column) -> Self {
        let kind = column.kind();
        let problem = format!("is {state}, which needs {kind}? and not {kind}");
        match state {
            "missing" => Self::new(problem, "check the column's name, or put ? after its type"),
            _ => Self::sound(problem, "put ? after the column's type"),
        }
    }

    #[cold]
    pub fn not_utf8() -> Self {
        let help = "name a text file's encoding, as in --encoding windows-1252; in Parquet or \
                    Avro, give the column the type bytes";
        Self::new("is not UTF-8", help)
    }

    #[cold]
    pub fn lone_surrogate() -> Self {
        let problem = "has half of a surrogate pair, such as \\ud83d, which is no character";
        Self::new(problem, "read the records as JSON text, with no schema")
    }

    #[cold]
    pub fn too_large() -> Self {
        let problem = "takes more memory than --max-record-size allows";
        Self::new(problem, "raise --max-record-size")
    }

    pub fn in_field(mut self, name: &str) -> Self {
        self.0.misfit = self.0.misfit.in_field(name);
        self
    }

    pub fn in_item(mut self, index: usize) -> Self {
        self.0.misfit = self.0.misfit.in_item(index);
        self
    }

    /// Places the fault in the value of the map's last key.
    pub fn in_entry(mut self, keys: &Column) -> Self {
        let key = print::excerpt([keys], keys.len() - 1);
        self.0.misfit = self.0.misfit.inside(&format!("[{key}]"));
        self
    }

    pub fn in_key(mut self) -> Self {
        self.0.misfit = self.0.misfit.inside("[key]");
        self
    }

    pub(crate) fn into_misfit(self) -> CastError {
        self.0.misfit
    }

    /// Makes the error for the record that holds the value. The reader can go on after that record.
    pub fn into_error(self, path: &Path, at: Position, record: &[u8]) -> Error {
        let Inner {
            misfit,
            help,
            may_be_damaged,
        } = *self.0;
        let fault = format!("does not fit the schema: column {misfit}");
        record::bad(ErrorKind::Data, path, at, &fault, record).with_help(match may_be_damaged {
            true => format!("{help}; or set such records aside with --skip-bad-records"),
            false => help.into(),
        })
    }

    /// Makes the error for a value that a table's log gives every row of the file `path`.
    pub(crate) fn into_constant_error(self, path: &Path) -> Error {
        let (Inner { misfit, help, .. }, path) = (*self.0, path.display());
        Error::data(format!(
            "the rows of {path} do not fit the schema: column {misfit}"
        ))
        .with_help(help)
    }

    /// Makes the error for a value in the name of a folder above `path`.
    pub(super) fn into_folder_error(self, path: &Path) -> Error {
        let (Inner { misfit, help, .. }, path) = (*self.0, path.display());
        Error::data(format!(
            "a folder of {path} does not fit the schema: column {misfit}"
        ))
        .with_help(format!("{help}; or leave the folder out with --exclude"))
    }
}
