//! Tries work again after an I/O fault that may pass. A guest's own failure would only repeat.

use std::thread;
use std::time::Duration;

use crate::support::error::Result;

/// Four attempts in all, as Hadoop's `mapreduce.map.maxattempts` allows.
const PAUSES_MILLIS: [u64; 3] = [10, 100, 500];

pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for pause in PAUSES_MILLIS {
        match attempt() {
            Err(error) if error.is_transient() => thread::sleep(Duration::from_millis(pause)),
            outcome => return outcome,
        }
    }
    attempt()
}
