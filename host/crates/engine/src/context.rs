//! What all the parts of one run of a job share.

use mrhost_core::cancel::Cancel;
use mrhost_core::event::{self, Observer};
use mrhost_store::Stores;

use super::Job;
use super::plan::Options;

pub(crate) struct JobContext<'a> {
    pub job: &'a Job,
    /// This also fires at `--timeout`, and when a task fails.
    pub cancel: Cancel,
    pub observer: Observer,
    pub stores: Stores,
}

impl<'a> JobContext<'a> {
    pub(crate) fn new(job: &'a Job, options: &Options) -> Self {
        let (cancel, observer) = (
            job.cancel.for_run(options.job.timeout, options.costs),
            job.observer(),
        );
        let stores = Stores::new(&options.stores, &cancel, &observer);
        Self {
            job,
            cancel,
            observer,
            stores,
        }
    }

    pub(crate) fn warn(&self, message: &str) {
        event::warn(&self.observer, message);
    }
}
