//! Tries work again after an I/O fault that may pass. A guest's own failure would only repeat.

use std::thread;
use std::time::Duration;

use crate::cancel::Cancel;
use crate::error::Result;

/// As Hadoop's `mapreduce.map.maxattempts`.
const MAX_ATTEMPTS: u32 = 4;

/// Calls `attempt` with its number, from 1.
pub(crate) fn with_retries<T>(cancel: &Cancel, mut attempt: impl FnMut(u32) -> Result<T>) -> Result<T> {
    let mut number = 1;
    loop {
        cancel.check()?;
        match attempt(number) {
            Err(error) if error.is_transient() && number < MAX_ATTEMPTS => {
                thread::sleep(Duration::from_millis(10 << (2 * (number - 1))));
                number += 1;
            }
            result => return result,
        }
    }
}
