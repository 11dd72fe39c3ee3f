//! One try's share of `--skip-bad-records`, which is an allowance for the whole step.

use std::sync::atomic::Ordering::Relaxed;

use mrhost_core::error::{Error, Result};

use super::TaskContext;

pub(crate) fn too_many(allowed: u64) -> String {
    format!("more than {allowed} records are bad; --skip-bad-records sets this limit")
}

/// The skips that one try has taken. Dropping it gives them back, since a retry takes them again.
pub(super) struct Skips<'a> {
    context: &'a TaskContext<'a>,
    taken: u64,
}

impl<'a> Skips<'a> {
    pub(super) fn new(context: &'a TaskContext<'a>) -> Self {
        Self { context, taken: 0 }
    }

    /// Allows one more record to be skipped, or else fails with that record's `error`.
    pub(super) fn take(&mut self, error: impl FnOnce() -> Error) -> Result<()> {
        let allowed = self.context.loaded.step.options.job.skip_bad_records;
        self.taken += 1;
        if self.context.skipped.fetch_add(1, Relaxed) < allowed {
            return Ok(());
        }
        let error = error();
        if allowed > 0 {
            return Err(error.with_help(too_many(allowed)));
        }
        let usual = "--skip-bad-records 100 sets such records aside and goes on";
        let mut help = error.help().unwrap_or(usual).to_owned();
        let output = &self.context.loaded.step.options.output;
        if help.contains("--skip-bad-records") && output.folder.is_none() {
            // The help may end in a schema to paste.
            let end = help
                .find("--skip-bad-records")
                .and_then(|at| Some(at + help[at..].find('\n')?));
            help.insert_str(end.unwrap_or(help.len()), " (skipping needs --output)");
        }
        Err(error.with_help(help))
    }

    /// Allows `count` more records to be skipped, or none of them if they do not all fit.
    pub(super) fn take_all(&mut self, count: u64) -> bool {
        let allowed = self.context.loaded.step.options.job.skip_bad_records;
        let add = |before: u64| {
            before
                .checked_add(count)
                .filter(|total| count == 0 || *total <= allowed)
        };
        let has_room = (self.context.skipped.fetch_update(Relaxed, Relaxed, add)).is_ok();
        self.taken += if has_room { count } else { 0 };
        has_room
    }

    pub(super) fn taken(&self) -> u64 {
        self.taken
    }

    pub(super) fn give_back(&mut self) {
        self.context
            .skipped
            .fetch_sub(std::mem::take(&mut self.taken), Relaxed);
    }

    pub(super) fn keep(mut self) {
        self.taken = 0;
    }
}

impl Drop for Skips<'_> {
    fn drop(&mut self) {
        self.give_back();
    }
}
