//! Starts queued jobs, records their ends, and recovers after a server was killed.

use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::threads::{self, lock};
use tokio::sync::watch;

use super::Shared;
use super::attempt::{self, Ending};
use super::database::jobs::{self, Outcome};
use super::database::{Connection, audit, storage};
use super::error::ApiResult;
use super::queue::Ticket;
use super::quota::Stored;
use crate::protocol::State;

/// A job counts as the cause once its process has died, or filled the disk, this many times.
const MAX_FAULTS: u32 = 3;
const RETRY: Duration = Duration::from_millis(500);

/// A job that is queued or running.
#[derive(Default)]
pub(crate) struct ActiveJob {
    /// This wakes the clients that watch the job's events.
    pub changed: watch::Sender<()>,
    pub control: Mutex<Control>,
    faults: AtomicU32,
}

#[derive(Default)]
pub(crate) struct Control {
    pub stopped: Option<Instant>,
    /// The job's process stops when this is shut.
    pub socket: Option<UnixStream>,
}

impl ActiveJob {
    pub(crate) fn stop(&self) {
        let control = &mut *lock(&self.control);
        control.stopped.get_or_insert_with(Instant::now);
        if let Some(socket) = &control.socket {
            let _ = socket.shutdown(std::net::Shutdown::Write);
        }
    }
}

pub(crate) fn cancelled() -> Outcome {
    Outcome::failed(&Error::new(ErrorKind::Interrupted, "the job was cancelled"))
}

/// Makes the failure of a cancelled job, which tells its tenant if someone else did that.
pub(crate) fn cancellation(db: &Connection, tenant: &str, id: &str) -> ApiResult<Error> {
    let message = match audit::is_cancelled_by_other(db, tenant, id)? {
        true => "the job was cancelled by an operator",
        false => "the job was cancelled",
    };
    Ok(Error::new(ErrorKind::Interrupted, message))
}

impl Shared {
    pub(crate) fn active_job(&self, id: &str) -> Option<Arc<ActiveJob>> {
        lock(&self.active).get(id).cloned()
    }

    pub(crate) fn enqueue(&self, ticket: Ticket, was_started: bool) {
        lock(&self.active).entry(ticket.id.clone()).or_default();
        lock(&self.queue).add(ticket, was_started);
        self.queue_changed.notify_all();
    }

    /// This must run before any job starts, or another job could have written to a dataset since.
    pub(crate) fn recover(&self) -> ApiResult<()> {
        let in_state = |state| self.database.read(|db| jobs::in_state(db, state));
        let (running, queued) = (in_state(State::Running)?, in_state(State::Queued)?);
        for ticket in running.into_iter().rev() {
            let ending = match attempt::committed(self, &ticket.id) {
                Some(outcome) => Ending::Ended(outcome),
                None => Ending::Stopped(cancelled()),
            };
            let ending = ending.with_noted_usage(&self.folder.job(&ticket.id));
            if self.record_surely(&ticket, ending) {
                self.enqueue(ticket, true);
            }
        }
        queued
            .into_iter()
            .for_each(|ticket| self.enqueue(ticket, false));
        Ok(())
    }

    pub(crate) fn schedule(self: Arc<Self>) {
        let mut queue = lock(&self.queue);
        loop {
            let next = self.folder.has_room(0).then(|| queue.take()).flatten();
            if let Some(ticket) = next {
                let (this, own) = (Arc::clone(&self), ticket.clone());
                if threads::builder().spawn(move || this.run(own)).is_ok() {
                    continue;
                }
                queue.release(&ticket, Duration::ZERO);
                queue.add(ticket, true);
            }
            let woken = self.queue_changed.wait_timeout(queue, RETRY);
            queue = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn run(&self, ticket: Ticket) {
        let started = Instant::now();
        let active = self.active_job(&ticket.id).unwrap_or_default();
        let goes_on = match self.database.write(|db| jobs::start(db, &ticket.id)) {
            Ok(None) => false,
            Ok(Some(number)) => {
                let ending = match attempt::run(self, &ticket, number, &active) {
                    Ending::Faulted(outcome) => self.after_fault(&ticket, &active, outcome),
                    ending => ending,
                };
                self.record_surely(&ticket, ending)
            }
            Err(error) => {
                self.log_failure(&format!("start job {}", ticket.id), &error);
                thread::sleep(RETRY);
                true
            }
        };
        let queue = &mut *lock(&self.queue);
        queue.release(&ticket, started.elapsed());
        match goes_on {
            true => queue.add(ticket, true),
            false => self.forget(&ticket.id),
        }
        self.queue_changed.notify_all();
    }

    fn after_fault(&self, ticket: &Ticket, active: &ActiveJob, outcome: Outcome) -> Ending {
        let _ = self.folder.job(&ticket.id).clear(|_| false);
        // A disk that is full without the job's files is not the job's doing.
        if self.folder.has_room(0) && active.faults.fetch_add(1, Relaxed) + 1 >= MAX_FAULTS {
            return Ending::Ended(outcome);
        }
        thread::sleep(RETRY);
        Ending::Stopped(Outcome {
            usage: outcome.usage,
            ..cancelled()
        })
    }

    /// Records the ending, and retries until a full disk has room. It returns whether the job is
    /// queued again.
    fn record_surely(&self, ticket: &Ticket, mut ending: Ending) -> bool {
        let mut has_logged = false;
        loop {
            match self.record(ticket, &mut ending) {
                Ok(is_queued) => return is_queued,
                Err(error) if !std::mem::replace(&mut has_logged, true) => {
                    self.log_failure(&format!("record the end of job {}", ticket.id), &error);
                }
                Err(_) => thread::sleep(RETRY),
            }
        }
    }

    fn record(&self, ticket: &Ticket, ending: &mut Ending) -> ApiResult<bool> {
        let (id, folder) = (&ticket.id, self.folder.job(&ticket.id));
        if let Ending::Stopped(outcome) = ending {
            folder.clear(|_| false)?;
            if self
                .database
                .write(|db| jobs::requeue(db, id, &outcome.usage))?
            {
                return Ok(true);
            }
            let error = self
                .database
                .read(|db| cancellation(db, &ticket.tenant, id))?;
            outcome.failure = Some((&error).into());
        }
        let (Ending::Ended(outcome) | Ending::Stopped(outcome) | Ending::Faulted(outcome)) = ending;
        // The work folder notes a commit to a dataset, so it stays until the end is recorded.
        let work = folder.0.join("work");
        let clear = |has_result: bool, keeps_work: bool| {
            folder.clear(|path| {
                let is_report = path.file_stem().is_some_and(|stem| stem == "report");
                is_report || (has_result && path == folder.files()) || (keeps_work && path == work)
            })
        };
        let (has_succeeded, has_files) = (outcome.failure.is_none(), folder.files().exists());
        clear(has_succeeded, has_succeeded && !has_files)?;
        let (tenant, bytes) = (self.config.tenants.get(&ticket.tenant), folder.bytes());
        // The transaction below checks whether this has made enough room.
        let _ = tenant.map(|tenant| self.make_room(&ticket.tenant, tenant, bytes, |_| false));
        let refusal = self.database.write(|db| {
            if let Some(tenant) = tenant.filter(|_| has_succeeded && has_files)
                && storage::stored_bytes(db, &ticket.tenant)? + bytes > tenant.max_stored
            {
                let stored = Stored::of(db, &ticket.tenant)?;
                return Ok(Some(stored.refusal(
                    "the result would take you",
                    tenant,
                    bytes,
                )));
            }
            jobs::finish(db, id, outcome, bytes).map(|()| None)
        })?;
        if let Some(refusal) = refusal {
            outcome.failure = Some((&refusal.for_tenant()).into());
            folder.clear(|_| false)?;
            return self.record(ticket, ending);
        }
        let _ = clear(has_succeeded, false);
        Ok(false)
    }

    /// Forgets a job that has ended, and wakes its watchers.
    pub(crate) fn forget(&self, id: &str) {
        if let Some(active) = lock(&self.active).remove(id) {
            active.changed.send_replace(());
        }
    }

    /// Waits for `drain`, and then until no job runs.
    pub(crate) fn drain(&self, drain: &Cancel, stop: &Cancel) {
        while drain.check().is_ok() {
            thread::sleep(POLL);
        }
        lock(&self.queue).is_draining = true;
        let is_busy = || lock(&self.queue).used_cores > 0;
        if is_busy() {
            (self.log)(
                "waiting for the running jobs; a second signal stops them, to start again later",
            );
        }
        let began = Instant::now();
        while is_busy() && stop.check().is_ok() && began.elapsed() < self.config.drain_timeout {
            thread::sleep(POLL);
        }
        let stopped = Instant::now();
        lock(&self.active).values().for_each(|job| job.stop());
        while is_busy() && stopped.elapsed() < 2 * attempt::GRACE {
            thread::sleep(POLL);
        }
    }
}
