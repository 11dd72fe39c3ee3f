//! Tries work again after an I/O fault that may pass. A guest's own failure would only repeat.

use std::time::Duration;
use std::{io, thread};

use crate::error::{Error, Result, is_transient};

/// Three pauses make four attempts in all, as Hadoop's `mapreduce.map.maxattempts` allows.
const PAUSES_MILLIS: [u64; 3] = [10, 100, 500];

pub fn retry<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry_if(Error::is_transient, attempt)
}

pub(crate) fn retry_io<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retry_if(is_transient, attempt)
}

fn retry_if<T, E>(
    may_pass: fn(&E) -> bool,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    for pause in PAUSES_MILLIS {
        match attempt() {
            Err(error) if may_pass(&error) => thread::sleep(Duration::from_millis(pause)),
            outcome => return outcome,
        }
    }
    attempt()
}
