//! The one error type, shaped as the user reads it: a headline, labelled details and a remedy.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::escape;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The job's description is wrong, and no work was done.
    Usage,
    /// An input is missing or malformed, or a record does not fit the output format.
    Data,
    /// A guest failed, trapped or broke the contract.
    Guest,
    /// The job went past a limit.
    Limit,
    /// The operating system or a server refused something.
    Io,
    /// The job was cancelled.
    Interrupted,
    /// Whoever read standard output closed it.
    OutputClosed,
}

impl ErrorKind {
    const NAMES: [(&str, Self); 7] = [
        ("usage", Self::Usage),
        ("data", Self::Data),
        ("guest", Self::Guest),
        ("limit", Self::Limit),
        ("io", Self::Io),
        ("interrupted", Self::Interrupted),
        ("output-closed", Self::OutputClosed),
    ];

    /// Returns the name that reports and the server's API use.
    pub fn name(self) -> &'static str {
        let found = Self::NAMES.iter().find(|(_, kind)| *kind == self);
        found.expect("every kind has a name").0
    }

    pub fn named(name: &str) -> Option<Self> {
        let found = Self::NAMES.iter().find(|(known, _)| *known == name);
        found.map(|(_, kind)| *kind)
    }
}

/// A cause that some caller acts on. It travels between processes, so none has to parse a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    /// A disk or a quota has no room left.
    DiskFull,
    /// Another job is writing the output.
    OutputLocked,
    /// The output is there already, and no flag says what to do about that.
    OutputExists,
}

/// Where a record stands in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// This many bytes come before the record, after decompression.
    Byte(u64),
    /// This many rows come before the record, in a format whose records have no offset.
    Row(u64),
}

impl Position {
    /// Returns how many bytes or rows come before the record.
    pub fn number(self) -> u64 {
        let (Self::Byte(number) | Self::Row(number)) = self;
        number
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Byte(offset) => write!(f, "byte {offset}"),
            Self::Row(row) => write!(f, "row {row}"),
        }
    }
}

/// Why a job failed. It prints as several lines that are safe to show on a terminal.
#[derive(Clone, Debug)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    kind: ErrorKind,
    code: Option<Code>,
    message: String,
    /// The message starts with this many contexts, each with its colon.
    contexts: usize,
    details: Vec<(Cow<'static, str>, String)>,
    help: Option<String>,
    place: Option<(PathBuf, Position)>,
    /// These flags are at fault. Their names have no dashes in front.
    flags: Vec<&'static str>,
    transient: bool,
    misfit: bool,
    skippable: Option<Vec<u8>>,
}

impl Error {
    /// Makes an error with a one-line, lower-case `message` that names the path or flag at fault.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            code: None,
            message: message.into(),
            contexts: 0,
            details: Vec::new(),
            help: None,
            place: None,
            flags: Vec::new(),
            transient: false,
            misfit: false,
            skippable: None,
        }))
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub fn guest(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Guest, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// Makes the error "cannot `action` `path`: `error`". A task is retried if the fault may pass.
    pub fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        if let Some(ours) = error
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<Self>())
        {
            return ours.clone();
        }
        let shown = match error.kind() {
            io::ErrorKind::NotFound => crate::login::masked(&path.to_string_lossy()),
            _ => path.display().to_string(),
        };
        let message = format!("cannot {action} {shown}: {error}");
        let mut this = Self::new(ErrorKind::Io, message);
        this.0.transient = is_transient(error);
        let is_full = matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT));
        this.with_code(is_full.then_some(Code::DiskFull))
    }

    /// Says what the user can do about it.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Calls [`Self::with_help`], unless the error has a remedy already.
    pub fn or_help(self, help: &str) -> Self {
        if self.0.help.is_some() {
            self
        } else {
            self.with_help(help)
        }
    }

    /// Adds a labelled detail, such as `record` or `cause`. It may have several lines.
    pub fn with_detail(
        mut self,
        label: impl Into<Cow<'static, str>>,
        text: impl Into<String>,
    ) -> Self {
        self.0.details.push((label.into(), text.into()));
        self
    }

    /// Says on which line of its file the record starts, before the other details.
    pub fn on_line(mut self, number: u64) -> Self {
        (self.0.details).insert(0, ("line".into(), number.to_string()));
        self
    }

    /// Records the place for the report. The message should name it too.
    pub fn at(mut self, path: &Path, position: Position) -> Self {
        self.0.place = Some((path.to_owned(), position));
        self
    }

    /// Names a flag at fault, so that its line in a job file can be shown.
    pub fn about(mut self, flag: &'static str) -> Self {
        self.0.flags.push(flag);
        self
    }

    pub fn is_about(&self, flag: &str) -> bool {
        self.0.flags.contains(&flag)
    }

    /// Marks the fault of one input record, which `--skip-bad-records` may set aside.
    /// The reader that returns it must be able to go on with the next record.
    pub fn skippable(mut self, record: &[u8]) -> Self {
        self.0.skippable = Some(record.into());
        self
    }

    /// Marks that a record does not fit its output's schema. The blame then goes to the record or
    /// key that a guest made it from.
    pub fn misfit(mut self) -> Self {
        self.0.misfit = true;
        self
    }

    pub fn is_misfit(&self) -> bool {
        self.0.misfit
    }

    /// Puts `context` and a colon before the message.
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self.0.contexts += 1;
        self
    }

    /// Returns what failed and within what, without the reason that another system has given.
    pub fn without_reason(&self) -> &str {
        let reason = self.0.message.match_indices(": ").nth(self.0.contexts);
        reason.map_or(&self.0.message, |(end, _)| &self.0.message[..end])
    }

    /// Names `shown` wherever the error named `stored`, a copy that the user does not know.
    pub fn renamed(mut self, stored: &Path, shown: &Path) -> Self {
        let (from, to) = (stored.to_string_lossy(), shown.to_string_lossy());
        self.0.message = replace_path(&self.0.message, &from, &to);
        if let Some((path, _)) = &mut self.0.place {
            shown.clone_into(path);
        }
        self
    }

    /// Applies `edit` to all the error's text, except the user's own records.
    pub fn edited(self, edit: impl Fn(&str) -> String) -> Self {
        self.edited_except(&[], edit)
    }

    /// Does what [`Self::edited`] does, but also leaves the details with these `labels` alone.
    pub fn edited_except(mut self, labels: &[&str], edit: impl Fn(&str) -> String) -> Self {
        let this = &mut *self.0;
        let is_kept = |label: &str| ["record", "key"].contains(&label) || labels.contains(&label);
        let details = this.details.iter_mut().filter(|(label, _)| !is_kept(label));
        let texts = details.map(|(_, text)| text).chain(&mut this.help);
        for text in texts.chain([&mut this.message]) {
            *text = edit(text);
        }
        if let Some((path, _)) = &mut this.place {
            *path = edit(&path.to_string_lossy()).into();
        }
        self
    }

    pub fn detail(&self, label: &str) -> Option<&str> {
        let found = self.details().find(|(name, _)| *name == label);
        found.map(|(_, text)| text)
    }

    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.details.iter()).map(|(label, text)| (&**label, text.as_str()))
    }

    /// Says whose fault the failure is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    pub fn place(&self) -> Option<&(PathBuf, Position)> {
        self.0.place.as_ref()
    }

    pub fn with_code(mut self, code: impl Into<Option<Code>>) -> Self {
        self.0.code = code.into();
        self
    }

    pub fn code(&self) -> Option<Code> {
        self.0.code
    }

    pub fn with_transience(mut self, is_transient: bool) -> Self {
        self.0.transient = is_transient;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.0.transient
    }

    pub fn is_skippable(&self) -> bool {
        self.0.skippable.is_some()
    }

    pub fn skippable_record(&self) -> Option<&[u8]> {
        self.0.skippable.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", escape::line(self.0.message.as_bytes()))?;
        for (label, text) in self.details().chain(self.help().map(|help| ("help", help))) {
            let mut heading = format!("{}:", escape::line(label.as_bytes()));
            for line in text.split('\n') {
                write!(f, "\n  {heading:<7} {}", escape::line(line.as_bytes()))?;
                heading.clear();
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Replaces `path` in `text` wherever it stands whole, or as the start of a path below it.
pub fn replace_path(text: &str, path: &str, replacement: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "-_".contains(character);
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(path) {
        let end = start + path.len();
        let (before, after) = (&text[..start], &text[end..]);
        // A dot is part of a name too, unless it ends a sentence.
        let goes_on = after.trim_start_matches('.').starts_with(is_in_name) && !path.ends_with('/');
        // In `dataset://data`, the second slash starts no path.
        let has_begun = before.ends_with(is_in_name)
            || before.ends_with('.')
            || (before.ends_with('/') && !before.ends_with("://"));
        if !has_begun && !goes_on {
            replaced.extend([&text[copied..start], replacement]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}

/// Whether the fault may pass.
pub(crate) fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::{
        ConnectionReset, Interrupted, ResourceBusy, StaleNetworkFileHandle, TimedOut, WouldBlock,
    };
    error.raw_os_error() == Some(libc::EIO)
        || matches!(
            error.kind(),
            ConnectionReset
                | Interrupted
                | ResourceBusy
                | StaleNetworkFileHandle
                | TimedOut
                | WouldBlock
        )
}

/// Turns an `io::Result` into ours, as `file.read(..).or_cannot("read", path)?`.
pub trait OrCannot<T> {
    fn or_cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> OrCannot<T> for Result<T, E> {
    fn or_cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, &error.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::{Error, replace_path};

    #[test]
    fn the_reason_is_left_out_and_the_context_is_not() {
        let error = Error::data("cannot read a: b.example: refused");
        assert_eq!(error.without_reason(), "cannot read a");
        assert_eq!(
            error.within("step c").without_reason(),
            "step c: cannot read a"
        );
    }

    #[test]
    fn a_path_is_replaced_only_where_it_stands_whole() {
        let text = "/data, /data/a (/data) /database /my/data file:/data/b /data-2";
        let expected = "D, D/a (D) /database /my/data file:D/b /data-2";
        assert_eq!(replace_path(text, "/data", "D"), expected);
        let others = "/data.csv ./data a//data dataset://data/a";
        assert_eq!(replace_path(others, "/data", "D"), others);
        assert_eq!(replace_path("file:///data.", "/data", "D"), "file://D.");
    }
}
