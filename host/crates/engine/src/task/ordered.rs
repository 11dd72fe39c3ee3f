//! Makes the pieces of one stream on several threads, and gives them in order.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use bytes::Bytes;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::threads::{self, lock};

/// Passes on a piece. It waits while its thread is too far ahead.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Bytes) -> Result<()>;

/// The pieces of stretch 0, then those of stretch 1, and so on. Dropping it stops its threads.
pub(super) struct Ordered {
    /// Stretch `i` comes through queue `i % queues.len()`.
    queues: Vec<Arc<Queue>>,
    threads: Vec<JoinHandle<()>>,
    stretch: usize,
    stretches: usize,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` ends a stretch.
    items: VecDeque<Option<Result<Bytes>>>,
    bytes: usize,
    /// The producer or the reader has gone.
    is_closed: bool,
    /// The other end is waiting. Waking it costs a system call, which is skipped otherwise.
    is_awaited: bool,
}

impl Ordered {
    /// Each of the `threads` holds about `ahead` bytes at most.
    pub(super) fn start(
        stretches: usize,
        threads: usize,
        ahead: usize,
        make: impl Fn(usize, Emit<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut ordered = Self {
            queues: Vec::new(),
            threads: Vec::new(),
            stretch: 0,
            stretches,
        };
        let make = Arc::new(make);
        for first in 0..threads {
            let (queue, make) = (Producer(Arc::default()), Arc::clone(&make));
            ordered.queues.push(Arc::clone(&queue.0));
            let work = move || {
                let push = |item| queue.0.push(item, ahead);
                let made = (first..stretches).step_by(threads).try_for_each(|stretch| {
                    make(stretch, &mut |piece| push(Some(Ok(piece))))?;
                    push(None)
                });
                drop(made.or_else(|error| push(Some(Err(error)))));
            };
            ordered
                .threads
                .push(threads::builder().spawn(work).map_err(threads::refused)?);
        }
        Ok(ordered)
    }
}

impl Iterator for Ordered {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.stretch < self.stretches {
            match self.queues[self.stretch % self.queues.len()].pop() {
                None => self.stretch += 1,
                piece => return piece,
            }
        }
        None
    }
}

impl Drop for Ordered {
    fn drop(&mut self) {
        self.queues.iter().for_each(|queue| queue.close());
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
    }
}

/// Closes its queue however the thread ends, so that the reader never waits in vain.
struct Producer(Arc<Queue>);

impl Drop for Producer {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Queue {
    fn push(&self, item: Option<Result<Bytes>>, ahead: usize) -> Result<()> {
        let mut state = self.wait_until(|state| state.bytes <= ahead);
        if state.is_closed {
            return Err(closed());
        }
        state.bytes += size(&item);
        state.items.push_back(item);
        self.wake(state);
        Ok(())
    }

    fn pop(&self) -> Option<Result<Bytes>> {
        let mut state = self.wait_until(|state| !state.items.is_empty());
        let item = state
            .items
            .pop_front()
            .unwrap_or_else(|| Some(Err(closed())));
        state.bytes -= size(&item);
        self.wake(state);
        item
    }

    fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.wake(state);
    }

    fn wait_until(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        while !state.is_closed && !is_ready(&state) {
            state.is_awaited = true;
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
        state
    }

    fn wake(&self, mut state: MutexGuard<'_, State>) {
        if std::mem::take(&mut state.is_awaited) {
            drop(state);
            self.changed.notify_all();
        }
    }
}

fn size(item: &Option<Result<Bytes>>) -> usize {
    item.iter().flatten().map(Bytes::len).sum()
}

fn closed() -> Error {
    Error::new(ErrorKind::Interrupted, "a merging thread stopped early")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(200))]

        #[test]
        fn gives_the_pieces_in_order_up_to_a_failure(
            stretches in vec(vec(vec(any::<u8>(), 0..9), 0..6), 0..9),
            threads in 1usize..4, ahead in 0usize..20, failing in 0usize..18,
        ) {
            let shared = stretches.clone();
            let mut ordered = Ordered::start(stretches.len(), threads, ahead, move |stretch, emit| {
                if stretch == failing {
                    return Err(Error::data("failed"));
                }
                shared[stretch].iter().try_for_each(|piece| emit(piece.clone().into()))
            }).unwrap();
            for piece in stretches.iter().take(failing).flatten() {
                prop_assert_eq!(&ordered.next().unwrap().unwrap(), piece);
            }
            let last = ordered.next().map(|end| end.unwrap_err().to_string());
            prop_assert_eq!(last, (failing < stretches.len()).then(|| "failed".into()));
        }
    }
}
