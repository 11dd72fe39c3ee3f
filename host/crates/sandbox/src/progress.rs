//! How much of its input a mapper has dealt with.

use std::ops::Range;
use std::sync::Mutex;

use mrhost_core::event::{Event, Observer};
use mrhost_core::threads::lock;

/// Within a batch, the observer is told of progress at most this many times.
const STEPS_PER_BATCH: u64 = 256;

/// The progress of one task, in bytes. A task that starts again shows none until it has caught up.
#[derive(Debug, Default)]
pub struct Progress(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// The observer has been told of this many bytes.
    told: u64,
    /// The current batch covers these bytes, with this many records.
    batch: Range<u64>,
    records: usize,
}

impl Progress {
    /// Notes the batch that the mapper gets next. All that came before it is done.
    pub fn begin_batch(&self, bytes: Range<u64>, records: usize, observer: &Observer) {
        let mut state = lock(&self.0);
        (state.batch, state.records) = (bytes, records);
        drop(state);
        self.reach(0, observer);
    }

    /// Notes that the records before `index` are done. A guest may name any index.
    pub(crate) fn reach(&self, index: usize, observer: &Observer) {
        let mut state = lock(&self.0);
        let share = index.min(state.records) as f64 / state.records.max(1) as f64;
        let length = state.batch.end.saturating_sub(state.batch.start);
        let done = state.batch.start + (length as f64 * share) as u64;
        let amount = done.saturating_sub(state.told);
        let least = if index == 0 {
            0
        } else {
            length / STEPS_PER_BATCH
        };
        if amount > least {
            state.told = done;
            drop(state);
            observer(Event::Progress { amount });
        }
    }
}
