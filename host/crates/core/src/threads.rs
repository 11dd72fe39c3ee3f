//! Threads that are fit to run guests.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use rayon::prelude::*;

use crate::error::{Error, ErrorKind, Result};

/// Overflowing the native stack aborts the process, so there is ample room beyond the 512 KiB
/// that a guest may use, even when a combiner runs inside a mapper's call.
pub const STACK_BYTES: usize = 8 << 20;

pub fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

pub fn refused(error: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start a thread: {error}"))
        .with_help("lower --threads, or raise ulimit -v and ulimit -u")
}

/// Runs `there` on a new thread while this one runs `here`.
pub fn beside<There: Send, Here>(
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

/// Maps `items` in order, on every core if they are enough to be worth the threads. It stops soon
/// after a failure, and returns the first.
pub fn try_map<T: Send, U: Send>(
    items: Vec<T>,
    map: impl Fn(T) -> Result<U> + Sync + Send,
) -> Result<Vec<U>> {
    /// Once a job is cancelled every item fails, and each error takes memory.
    const AT_ONCE: usize = 2048;
    if items.len() < 512 {
        return items.into_iter().map(map).collect();
    }
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(refused)?;
    let (mut mapped, mut items) = (Vec::with_capacity(items.len()), items.into_iter());
    for _ in 0..items.len().div_ceil(AT_ONCE) {
        let some = Vec::from_iter(items.by_ref().take(AT_ONCE));
        let results: Vec<_> = pool.install(|| some.into_par_iter().map(&map).collect());
        for result in results {
            mapped.push(result?);
        }
    }
    Ok(mapped)
}

/// Does `work` on up to `at_once` items at a time, and gives each result to `take` in order.
pub fn for_each_in_order<T: Sync, U: Send>(
    items: &[T],
    at_once: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
    mut take: impl FnMut(&T, U) -> Result<()>,
) -> Result<()> {
    let at_once = at_once.min(items.len()).max(1);
    let pool = (at_once > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(at_once).build());
    let pool = pool.transpose().map_err(refused)?;
    for some in items.chunks(at_once) {
        let results: Vec<_> = match &pool {
            Some(pool) => pool.install(|| some.par_iter().map(&work).collect()),
            None => some.iter().map(&work).collect(),
        };
        for (item, result) in some.iter().zip(results) {
            take(item, result?)?;
        }
    }
    Ok(())
}

/// Locks `mutex` even if it is poisoned: the panic fails the job, and cleaning up must still work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn mapping_keeps_the_order_and_stops_after_the_first_failure() {
        let (items, calls) = (Vec::from_iter(0..50_000), AtomicUsize::new(0));
        assert_eq!(try_map(items.clone(), Ok).unwrap(), items);
        let failed = try_map(items, |item| {
            calls.fetch_add(1, Relaxed);
            match item {
                ..3000 => Ok(()),
                _ => Err(Error::data(item.to_string())),
            }
        });
        assert_eq!(failed.unwrap_err().message(), "3000");
        assert!(calls.into_inner() < 10_000);
    }
}
