//! Turns the many ways in which a guest can end badly into one explanation.

use std::fmt;

use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;
use mrhost_core::flag::show_size;
use mrhost_core::threads::lock;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::state::State;

const MAX_MESSAGE_LINES: usize = 60;
const SHOWN_FRAMES: usize = 12;
const SHOWN_LOG_LINES: usize = 10;

/// A guest went past a limit or broke the contract, and the host stops it.
#[derive(Debug)]
pub(crate) struct Violation {
    kind: ErrorKind,
    cause: String,
    help: Option<String>,
}

impl Violation {
    pub(crate) fn limit(cause: String, flag: &str) -> Self {
        Self {
            kind: ErrorKind::Limit,
            cause,
            help: Some(format!("{flag} sets this limit")),
        }
    }

    /// Makes the error for a limit that the guests have broken together.
    pub(crate) fn into_error(self) -> Error {
        let error = Error::new(self.kind, self.cause);
        self.help.into_iter().fold(error, Error::with_help)
    }

    pub(crate) fn contract(cause: String) -> Self {
        Self {
            kind: ErrorKind::Guest,
            cause,
            help: None,
        }
    }

    /// The guest has found a fault in what mrhost made of it.
    pub(crate) fn of_the_host(cause: String, help: &str) -> Self {
        Self {
            kind: ErrorKind::Io,
            cause,
            help: Some(help.into()),
        }
    }

    pub(crate) fn record_too_large(allowed: u64) -> Self {
        Self::limit(
            format!("it wrote a record larger than {}", show_size(allowed)),
            "--max-record-size",
        )
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Violation {}

/// Why a call into a guest did not succeed. The instance is of no more use.
#[derive(Debug)]
pub enum Fault {
    /// The host's own work failed while the guest waited for it.
    Host(Error),
    Guest(Box<GuestFailure>),
}

/// A guest's failure, which the task completes with the place and the record.
#[derive(Debug)]
pub struct GuestFailure {
    /// This is the record or group of the batch that failed, if that is known.
    pub index: Option<usize>,
    /// The guest failed by itself, so a replay would soon fail at the same record. This is false
    /// when the host stopped the guest.
    pub repeatable: bool,
    /// The failure came from a write, which may hold the output of earlier records of the batch.
    pub(crate) is_from_write: bool,
    kind: ErrorKind,
    cause: String,
    help: Option<String>,
    backtrace: Vec<String>,
    log: Vec<String>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

impl Fault {
    /// Makes the error for a failure that no record is to blame for.
    pub fn into_error(self, headline: impl FnOnce() -> String) -> Error {
        match self {
            Self::Host(error) => error,
            Self::Guest(failure) => failure.into_error(headline(), None),
        }
    }

    pub(crate) fn blaming(mut self, index: Option<usize>) -> Self {
        if let Self::Guest(failure) = &mut self {
            failure.index = index;
        }
        self
    }

    /// The guest returned `message` as its error. A last line that starts with `help: ` is a
    /// remedy for a fault of the job's code, so no record is skipped for it.
    pub(crate) fn reported(state: &State, message: &str) -> Self {
        let lines: Vec<_> = message.trim_end().lines().take(10_000).collect();
        let lines = &lines[lines.len().saturating_sub(MAX_MESSAGE_LINES)..];
        let mut lines: Vec<_> = lines
            .iter()
            .map(|line| escape::excerpt(line.as_bytes(), 400))
            .collect();
        let help = match &lines[..] {
            [_, .., last] => last.trim_start().strip_prefix("help: ").map(String::from),
            _ => None,
        };
        lines.truncate(lines.len() - usize::from(help.is_some()));
        let mut failure = GuestFailure::new(state, lines.join("\n"));
        (failure.repeatable, failure.help) = (help.is_none(), help);
        failure.note_denied_memory(state);
        Self::Guest(failure)
    }

    pub(crate) fn violation(state: &State, violation: &Violation) -> Self {
        let mut failure = GuestFailure::new(state, violation.cause.clone());
        (failure.kind, failure.help, failure.repeatable) =
            (violation.kind, violation.help.clone(), false);
        Self::Guest(failure)
    }

    /// A call ended with `error` in place of a result.
    pub(crate) fn trapped(state: &State, error: &wasmtime::Error) -> Self {
        match error.downcast_ref::<Error>() {
            Some(error) if error.is_misfit() => {
                let written = error.detail("record").unwrap_or_default();
                let mut failure =
                    GuestFailure::new(state, format!("{}\nin: {written}", error.message()));
                (failure.kind, failure.help) = (error.kind(), error.help().map(String::from));
                failure.is_from_write = true;
                return Self::Guest(failure);
            }
            Some(error) => return Self::Host(error.clone()),
            None => {}
        }
        let mut fault = if let Some(violation) = error.downcast_ref::<Violation>() {
            Self::violation(state, violation)
        } else if let Some(violation) = exhausted(state, error) {
            Self::violation(state, &violation)
        } else {
            let mut failure = GuestFailure::new(state, describe(error));
            failure.note_panic();
            failure.note_denied_memory(state);
            Self::Guest(failure)
        };
        if let Self::Guest(failure) = &mut fault {
            failure.backtrace = error.downcast_ref().map(frames).unwrap_or_default();
            let python = state.python.traceback(SHOWN_FRAMES);
            if !python.is_empty() {
                // The interpreter's own frames say little, unless one of them trapped.
                let kept = if error.is::<Trap>() { 3 } else { 0 };
                let native = failure.backtrace.drain(..).take(kept).rev();
                failure.backtrace = python.into_iter().chain(native).collect();
            }
        }
        fault
    }
}

impl GuestFailure {
    fn new(state: &State, cause: String) -> Box<Self> {
        Box::new(Self {
            index: None,
            repeatable: true,
            is_from_write: false,
            kind: ErrorKind::Guest,
            cause,
            help: None,
            backtrace: Vec::new(),
            log: lock(&state.journal).tail(),
        })
    }

    /// A Rust panic prints its message and then traps. The message is the real cause.
    fn note_panic(&mut self) {
        const MARK: &str = "panicked at ";
        let Some(first) = self.log.iter().rposition(|line| line.contains(MARK)) else {
            return;
        };
        let mut lines = self.log.split_off(first);
        lines.retain(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
        let place = lines.remove(0);
        let place = &place[place.find(MARK).unwrap_or(0)..];
        self.cause = format!("{place} {}", lines.join("\n")).trim_end().into();
        self.log.pop_if(|line| line.is_empty());
    }

    fn note_denied_memory(&mut self, state: &State) {
        if let Some(denial) = &state.memory.denial {
            self.kind = ErrorKind::Limit;
            self.cause = format!("{denial}\nthen: {}", self.cause);
            self.help = Some("--guest-memory sets this limit".into());
        }
    }

    /// `subject` is the record or key to blame, with its label.
    pub fn into_error(self, headline: String, subject: Option<(&'static str, String)>) -> Error {
        let log = &self.log[self.log.len().saturating_sub(SHOWN_LOG_LINES)..];
        let details = [
            ("cause", self.cause),
            ("stack", self.backtrace.join("\n")),
            ("log", log.join("\n")),
        ];
        let details = subject
            .into_iter()
            .chain(details.into_iter().filter(|(_, text)| !text.is_empty()));
        let error = details.fold(Error::new(self.kind, headline), |error, (label, text)| {
            error.with_detail(label, text)
        });
        self.help.into_iter().fold(error, Error::with_help)
    }
}

/// Recognizes the limits that wasmtime enforces, which it reports in its own words.
fn exhausted(state: &State, error: &wasmtime::Error) -> Option<Violation> {
    let reason = error.root_cause().to_string();
    if reason.contains("fuel") {
        let allowed = show_size(state.budget.limits.max_transfer() as u64);
        let cause = format!("it passed more than {allowed} to the host in one call");
        Some(Violation::limit(cause, "--max-record-size, plus 16M,"))
    } else if reason.starts_with("requested len") {
        Some(Violation::contract(format!(
            "it asked for too many random bytes at once: {reason}"
        )))
    } else if reason.contains(&format!("(os error {})", libc::ENOMEM)) {
        let cause = format!("the system gave no memory for it: {reason}");
        Some(Violation::limit(
            cause,
            "ulimit -v, or the machine's memory,",
        ))
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        Some(Violation::contract(
            "it holds too many handles to streams, files and timers".into(),
        ))
    } else {
        None
    }
}

fn describe(error: &wasmtime::Error) -> String {
    match (
        error.downcast_ref::<I32Exit>(),
        error.downcast_ref::<Trap>(),
    ) {
        (Some(I32Exit(code)), _) => format!("it called exit with status {code}"),
        (_, Some(trap)) => trap.to_string(),
        _ => escape::excerpt(error.root_cause().to_string().as_bytes(), 400),
    }
}

fn frames(backtrace: &WasmBacktrace) -> Vec<String> {
    let mut names: Vec<_> = (backtrace.frames().iter())
        .map(
            |frame| match frame.func_name().filter(|name| name.len() < 4096) {
                Some(name) => escape::excerpt(
                    format!("{:#}", rustc_demangle::demangle(name)).as_bytes(),
                    160,
                ),
                None => format!("function {}", frame.func_index()),
            },
        )
        .collect();
    let panic_frames = names
        .iter()
        .rposition(|name| name.starts_with("core::panicking::"));
    names.drain(..panic_frames.map_or(0, |last| last + 1));
    names.dedup();
    names.truncate(SHOWN_FRAMES);
    names
}
