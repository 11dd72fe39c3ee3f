//! Stops every task of a job, and remembers the first reason.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::support::error::{Error, ErrorKind, Result};
use crate::support::flag::show_duration;

/// A handle that stops a running job from another thread. Its clones stop the same job.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    reason: OnceLock<Error>,
    deadline: Option<(Instant, Duration)>,
    parent: Option<Cancel>,
}

impl Cancel {
    /// Makes the job fail promptly with [`ErrorKind::Interrupted`], leaving no output.
    pub fn cancel(&self) {
        self.fail(Error::new(
            ErrorKind::Interrupted,
            "the job was interrupted",
        ));
    }

    /// A handle for one run, which also stops with this one or after `timeout`.
    pub(crate) fn for_run(&self, timeout: Option<Duration>) -> Self {
        Self(Arc::new(Shared {
            reason: OnceLock::new(),
            deadline: timeout.map(|timeout| (Instant::now() + timeout, timeout)),
            parent: Some(self.clone()),
        }))
    }

    /// Stops the job, and gives the reason that came first.
    pub(crate) fn fail(&self, error: Error) -> Error {
        self.0.reason.get_or_init(|| error).clone()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(reason) = self.0.reason.get() {
            return Err(reason.clone());
        }
        if let Some((_, timeout)) = self.0.deadline.filter(|(end, _)| Instant::now() >= *end) {
            let message = format!("the job ran for longer than {}", show_duration(timeout));
            return Err(self.fail(Error::limit(message).with_help("--timeout sets this limit")));
        }
        self.0.parent.as_ref().map_or(Ok(()), Self::check)
    }
}
