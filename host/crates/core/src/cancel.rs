//! Stops every task of a job, and remembers the first reason.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::cost::{CostLimits, Meter};
use super::error::{Error, ErrorKind, Result};
use super::flag::show_duration;
use super::threads::{self, lock};

/// A wait checks for a cancellation this often.
pub const POLL: Duration = Duration::from_millis(20);
/// Work in flight may end this long after the job stops, so that its outcome is known.
const GRACE: Duration = Duration::from_millis(300);

/// A handle that stops a running job from another thread. Its clones stop the same job.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    reason: OnceLock<(Error, Instant)>,
    deadline: Option<(Instant, Duration)>,
    parent: Option<Cancel>,
    /// The meter is here because everything that works for a run has this handle.
    meter: Arc<Meter>,
    /// This is the deadline of the run that was last started with this handle.
    run_deadline: Mutex<Option<Instant>>,
}

impl Cancel {
    /// Makes the job fail promptly with [`ErrorKind::Interrupted`], leaving no output.
    pub fn cancel(&self) {
        self.fail(Error::new(
            ErrorKind::Interrupted,
            "the job was interrupted",
        ));
    }

    /// Makes a handle for one run, which also stops with this one or after `timeout`.
    pub fn for_run(&self, timeout: Option<Duration>, costs: CostLimits) -> Self {
        let run = Arc::new(Shared {
            deadline: timeout.map(|timeout| (Instant::now() + timeout, timeout)),
            parent: Some(self.clone()),
            meter: Meter::new(costs).into(),
            ..Shared::default()
        });
        *lock(&self.0.run_deadline) = run.deadline.map(|(end, _)| end);
        Self(run)
    }

    pub fn meter(&self) -> &Arc<Meter> {
        &self.0.meter
    }

    /// Stops the job, and returns the reason that came first.
    pub fn fail(&self, error: Error) -> Error {
        self.0
            .reason
            .get_or_init(|| (error, Instant::now()))
            .0
            .clone()
    }

    pub fn check(&self) -> Result<()> {
        if let Some((reason, _)) = self.0.reason.get() {
            return Err(reason.clone());
        }
        if let Some((_, timeout)) = self.0.deadline.filter(|(end, _)| Instant::now() >= *end) {
            let message = format!("the job ran for longer than {}", show_duration(timeout));
            return Err(self.fail(Error::limit(message).with_help("--timeout sets this limit")));
        }
        self.0.parent.as_ref().map_or(Ok(()), Self::check)
    }

    /// Returns how long ago `--timeout` or the caller, but not a failed task, stopped this run.
    pub fn overdue(&self) -> Option<Duration> {
        let parent = self.0.parent.as_ref();
        let cancelled = parent.and_then(|parent| parent.0.reason.get());
        let ends = [
            self.0.deadline.map(|deadline| deadline.0),
            cancelled.map(|reason| reason.1),
        ];
        Instant::now().checked_duration_since(ends.into_iter().flatten().min()?)
    }

    /// Waits for the next message, or returns `None` if its sender is gone.
    pub fn receive<T>(&self, receiver: &Receiver<T>) -> Result<Option<T>> {
        loop {
            let stopped_for = self
                .overdue()
                .max(self.0.reason.get().map(|reason| reason.1.elapsed()));
            let is_late = stopped_for.is_some_and(|time| time > GRACE);
            match receiver.recv_timeout(if is_late { Duration::ZERO } else { POLL }) {
                Err(RecvTimeoutError::Timeout) if is_late => self.check()?,
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
        }
    }

    /// Runs a call that cannot be interrupted on a thread that can be left behind.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        let spawned = threads::builder().spawn(move || drop(sender.send(work())));
        let thread = spawned.map_err(threads::refused)?;
        Ok(self.receive(&receiver)?.unwrap_or_else(|| {
            std::panic::resume_unwind(thread.join().expect_err("it ended without an answer"))
        }))
    }
}

/// Whether `cancel` was used, or its latest run has passed its `--timeout`.
pub fn is_stopping(cancel: &Cancel) -> bool {
    let deadline = *lock(&cancel.0.run_deadline);
    cancel.0.reason.get().is_some() || deadline.is_some_and(|end| Instant::now() >= end)
}
