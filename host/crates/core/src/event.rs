//! What a running job tells its caller. The library itself never prints a message.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::escape;

/// Something that happened during a job. Its text is one line, safe to show on a terminal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A phase began, such as `map`. Its progress will add up to about `total`.
    Phase {
        /// This names the phase, after the step if the job has several.
        name: &'a str,
        /// The phase has this much work, mostly in bytes. It is 0 if that is not known.
        total: u64,
    },
    /// The current phase made progress.
    Progress {
        /// This much more of the phase's total is done.
        amount: u64,
    },
    /// A guest printed a line, or a slow step of preparing a Python job began.
    Log {
        /// The line starts with the guest's role and task, or with `python`.
        line: &'a str,
    },
    /// A guest set its status.
    Status {
        /// The status is in the guest's own words.
        message: &'a str,
    },
    /// Results are about to be written to standard output.
    Printing,
    /// The job goes on, but the user should know something.
    Warning {
        /// This says what the user should know.
        message: &'a str,
    },
    /// A step has succeeded, and could have run faster.
    Hint {
        /// This says how to make the step faster.
        message: &'a str,
    },
}

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// Tells the user of something that does not stop the job.
pub fn warn(observer: &Observer, message: &str) {
    observer(Event::Warning {
        message: &escape::line(message.as_bytes()),
    });
}

/// An [`Event`] that a task in another process sends to its job. Other kinds of event follow from
/// the task's outcome.
#[derive(Serialize, Deserialize)]
pub enum OwnedEvent {
    Log(String),
    Warning(String),
}

impl OwnedEvent {
    pub fn of(event: Event<'_>) -> Option<Self> {
        match event {
            Event::Log { line } => Some(Self::Log(line.into())),
            Event::Warning { message } => Some(Self::Warning(message.into())),
            _ => None,
        }
    }
}
