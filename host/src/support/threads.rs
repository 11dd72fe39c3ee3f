//! Threads that are fit to run guests.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use crate::support::error::{Error, ErrorKind, Result};

/// Overflowing the native stack aborts the process, so there is ample room beyond the 512 KiB
/// that a guest may use, even when a combiner runs inside a mapper's call.
pub(crate) const STACK_BYTES: usize = 8 << 20;

pub(crate) fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

pub(crate) fn refused(error: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start a thread: {error}"))
        .with_help("lower --threads, or raise ulimit -v and ulimit -u")
}

/// Runs `there` on a new thread while this one runs `here`.
pub(crate) fn beside<There: Send, Here>(
    there: impl FnOnce() -> There + Send,
    here: impl FnOnce() -> Here,
) -> Result<(There, Here)> {
    thread::scope(|scope| {
        let there = builder().spawn_scoped(scope, there).map_err(refused)?;
        let here = here();
        Ok((
            there
                .join()
                .unwrap_or_else(|panic| panic::resume_unwind(panic)),
            here,
        ))
    })
}

/// A panic elsewhere fails the job anyway, and cleaning up must still work.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
