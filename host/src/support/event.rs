//! What a running job tells its caller. The library itself never prints a message.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::escape;

/// Something that happened during a job. Its text is one line, safe to show on a terminal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A phase began, such as `map`. Its progress will add up to about `total`.
    #[non_exhaustive]
    Phase {
        /// The phase, after the step's name if the job has several.
        name: &'a str,
        /// The work to get through, which is mostly bytes, or 0 if that is not known.
        total: u64,
    },
    /// The current phase got on.
    #[non_exhaustive]
    Progress {
        /// How much more of its total is done.
        amount: u64,
    },
    /// A guest printed a line, or a slow step of preparing a Python job began.
    #[non_exhaustive]
    Log {
        /// It starts with the guest's role and task, or with `python`.
        line: &'a str,
    },
    /// A guest set its status.
    #[non_exhaustive]
    Status {
        /// The guest's words.
        message: &'a str,
    },
    /// Results are about to be written to standard output.
    Printing,
    /// The job goes on, but the user should know something.
    #[non_exhaustive]
    Warning {
        /// What that is.
        message: &'a str,
    },
    /// A step has succeeded, and could have run faster.
    #[non_exhaustive]
    Hint {
        /// How.
        message: &'a str,
    },
}

pub(crate) type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// Tells the user of something that does not stop the job.
pub(crate) fn warn(observer: &Observer, message: &str) {
    observer(Event::Warning {
        message: &escape::line(message.as_bytes()),
    });
}

/// An [`Event`] that a task in another process sends to its job. The others follow from its outcome.
#[derive(Serialize, Deserialize)]
pub(crate) enum OwnedEvent {
    Log(String),
    Warning(String),
}

impl OwnedEvent {
    pub(crate) fn of(event: Event<'_>) -> Option<Self> {
        match event {
            Event::Log { line } => Some(Self::Log(line.into())),
            Event::Warning { message } => Some(Self::Warning(message.into())),
            _ => None,
        }
    }
}
