//! Lets spare threads work ahead of a reducer that keeps no state, each with an instance of its own.
//!
//! The task's own instance goes through the batches in order, and helpers take them from the far
//! end. A helper's output counts only if the task's instance would have written the same. Otherwise
//! that instance does the batch again, so no result and no error depends on the timing.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use mrhost_batch::{Batch, Groups, Schema};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use mrhost_sandbox::{GuestReport, Instance, Outlet};

/// A helper holds at most this much output for one batch, and gives up on a batch that has more.
const MOST_RECORDED_BYTES: usize = 16 << 20;

/// Batches, each with the name of its output unless that is the main one.
pub(super) type Writes = Vec<(Option<String>, Batch)>;

/// An outlet that holds what it is given, once another has checked it. Clones share the batches.
#[derive(Clone)]
pub(super) struct Recording(Arc<Mutex<Recorded>>);

struct Recorded {
    check: Box<dyn Outlet>,
    writes: Writes,
    bytes: usize,
}

impl Recording {
    pub(super) fn new(check: Box<dyn Outlet>) -> Self {
        Self(Arc::new(Mutex::new(Recorded {
            check,
            writes: Vec::new(),
            bytes: 0,
        })))
    }

    pub(super) fn take(&self) -> Writes {
        let mut recorded = lock(&self.0);
        recorded.bytes = 0;
        mem::take(&mut recorded.writes)
    }

    fn record(&self, name: Option<&str>, batch: &Batch) -> Result<()> {
        let mut recorded = lock(&self.0);
        write_to(&mut *recorded.check, name, batch)?;
        recorded.bytes += batch.byte_len() + batch.len * batch.columns().count().max(1);
        if recorded.bytes > MOST_RECORDED_BYTES {
            return Err(Error::limit("the output is too large to hold back"));
        }
        (recorded.writes).push((name.map(String::from), batch.clone()));
        Ok(())
    }
}

impl Outlet for Recording {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.record(None, batch)
    }

    fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        self.record(Some(name), batch)
    }
}

pub(super) fn write_to(outlet: &mut dyn Outlet, name: Option<&str>, batch: &Batch) -> Result<()> {
    match name {
        None => outlet.write(batch),
        Some(name) => outlet.write_named(name, batch),
    }
}

/// The types that an instance last wrote to each output. An SDK widens them as it goes, so a value
/// such as a decimal may be written differently by an instance that has seen other records.
#[derive(Default)]
pub(super) struct LastTypes(BTreeMap<Option<String>, Schema>);

impl LastTypes {
    pub(super) fn note(&mut self, name: Option<&str>, batch: &Batch) {
        let name = name.map(String::from);
        if !self.has(&name, batch) {
            self.0.insert(name, Schema::of(batch));
        }
    }

    pub(super) fn has(&self, name: &Option<String>, batch: &Batch) -> bool {
        (self.0.get(name)).is_some_and(|schema| schema.matches(batch))
    }
}

/// What a helper has made of a batch.
pub(super) struct Work {
    pub writes: Writes,
    pub guest_report: GuestReport,
}

/// The batches that wait for a helper.
#[derive(Default)]
pub(super) struct Crew {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    offers: VecDeque<(Arc<Groups>, SyncSender<Work>)>,
    stoppers: Vec<Box<dyn FnOnce() + Send>>,
    is_dismissed: bool,
}

impl Crew {
    /// Returns where the work on `groups` will arrive, if a helper takes them and succeeds.
    pub(super) fn offer(&self, groups: &Arc<Groups>) -> Receiver<Work> {
        let (sender, receiver) = sync_channel(1);
        let offer = (Arc::clone(groups), sender);
        lock(&self.state).offers.push_back(offer);
        self.changed.notify_one();
        receiver
    }

    /// Withdraws the oldest offer still open, if it is that of `groups`.
    pub(super) fn withdraw(&self, groups: &Arc<Groups>) {
        (lock(&self.state).offers).pop_front_if(|offer| Arc::ptr_eq(&offer.0, groups));
    }

    /// Works on offers until the crew is dismissed, or `instance` cannot be relied on.
    pub(super) fn help(&self, mut instance: Instance, recording: &Recording) {
        lock(&self.state).stoppers.push(instance.stopper());
        while let Some((groups, sender)) = self.newest_offer() {
            let reduced = instance.reduce(&groups).and_then(|()| instance.hand_over());
            let Some(guest_report) = reduced.ok().filter(|_| !instance.has_drifted()) else {
                return;
            };
            let writes = recording.take();
            // The task may have failed meanwhile.
            let _ = sender.send(Work {
                writes,
                guest_report,
            });
        }
    }

    fn newest_offer(&self) -> Option<(Arc<Groups>, SyncSender<Work>)> {
        let is_idle = |state: &mut State| state.offers.is_empty() && !state.is_dismissed;
        let state = self.changed.wait_while(lock(&self.state), is_idle);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        (!state.is_dismissed).then(|| state.offers.pop_back())?
    }

    /// Stops the helpers, even in the middle of a batch.
    pub(super) fn dismiss(&self) {
        let mut state = lock(&self.state);
        state.is_dismissed = true;
        state.stoppers.drain(..).for_each(|stop| stop());
        self.changed.notify_all();
    }
}
