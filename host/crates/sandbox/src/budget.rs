//! The limits that all the guests of a step draw on together.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use mrhost_core::cancel::Cancel;
use mrhost_core::event::{Event, Observer};
use mrhost_core::flag::show_size;
use serde::{Deserialize, Serialize};

use super::fault::Violation;
use super::{Dependencies, FactSet, Limits};

const OUTPUT_FLOOR: u64 = 4 << 30;
const OUTPUT_PER_INPUT_BYTE: u64 = 100;
/// Names, escapes and spills make records larger on disk than guests wrote them. The default of
/// `--max-output` has room for most of that already.
const DISK_PER_DEFAULT_BYTE: u64 = 2;
const DISK_PER_ALLOWED_BYTE: u64 = 16;
const LEAST_DISK: u64 = 1 << 20;
/// This rate applies to a step without guests, in a job that has some.
const DISK_PER_TRUSTED_BYTE: u64 = 10_000;

/// How much of the budget the guests of one process have used.
#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    pub input_bytes: u64,
    pub(crate) output_bytes: u64,
    pub(crate) counters: BTreeSet<(String, String)>,
    pub(crate) facts: FactSet,
}

pub(crate) struct Budget {
    pub limits: Limits,
    pub cancel: Cancel,
    pub observer: Observer,
    /// These are the facts that any guest has read since the last step or round ended.
    pub dependencies: Dependencies,
    round: AtomicU32,
    input_bytes: AtomicU64,
    output_bytes: AtomicU64,
    log_bytes: AtomicU64,
    disk_per_input_byte: AtomicU64,
    counters: Mutex<BTreeSet<(String, String)>>,
}

impl Budget {
    pub(crate) fn new(limits: Limits, cancel: Cancel, observer: Observer) -> Self {
        Self {
            limits,
            cancel,
            observer,
            dependencies: Dependencies::default(),
            round: AtomicU32::new(1),
            input_bytes: AtomicU64::new(0),
            output_bytes: AtomicU64::new(0),
            log_bytes: AtomicU64::new(0),
            disk_per_input_byte: AtomicU64::new(0),
            counters: Mutex::default(),
        }
    }

    pub(crate) fn begin_round(&self, number: u32) {
        self.round.store(number, Relaxed);
        self.input_bytes.store(0, Relaxed);
        self.output_bytes.store(0, Relaxed);
    }

    pub(crate) fn round(&self) -> u32 {
        self.round.load(Relaxed)
    }

    pub(crate) fn stop_earning_disk(&self) {
        self.disk_per_input_byte.store(0, Relaxed);
    }

    pub(crate) fn bound_disk(&self) {
        self.cancel
            .meter()
            .allow_disk(match self.limits.max_output {
                Some(allowed) => allowed
                    .saturating_mul(DISK_PER_ALLOWED_BYTE)
                    .max(LEAST_DISK),
                None => OUTPUT_FLOOR * DISK_PER_DEFAULT_BYTE,
            });
    }

    pub(crate) fn set_writers(&self, has_guests: bool, has_plain_mapper: bool) {
        let factor = match self.limits.max_output {
            _ if !has_guests => DISK_PER_TRUSTED_BYTE,
            None => OUTPUT_PER_INPUT_BYTE * DISK_PER_DEFAULT_BYTE,
            Some(_) if has_plain_mapper => DISK_PER_ALLOWED_BYTE,
            Some(_) => 0,
        };
        self.disk_per_input_byte.store(factor, Relaxed);
    }

    pub(crate) fn credit_input(&self, bytes: usize) {
        let disk = self
            .disk_per_input_byte
            .load(Relaxed)
            .saturating_mul(bytes as u64);
        self.cancel.meter().allow_more_disk(disk);
        self.credit_output_only(bytes);
    }

    pub(crate) fn credit_output_only(&self, bytes: usize) {
        self.input_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn charge_output(&self, bytes: usize) -> Result<(), Violation> {
        let written = self.output_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        let allowed = self.limits.max_output.unwrap_or_else(|| {
            OUTPUT_FLOOR + OUTPUT_PER_INPUT_BYTE * self.input_bytes.load(Relaxed)
        });
        if written > allowed {
            let cause = format!("guests wrote more than the {} allowed", show_size(allowed));
            return Err(Violation::limit(cause, "--max-output"));
        }
        Ok(())
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage {
            input_bytes: self.input_bytes.load(Relaxed),
            output_bytes: self.output_bytes.load(Relaxed),
            counters: mrhost_core::threads::lock(&self.counters).clone(),
            facts: self.dependencies.get(),
        }
    }

    pub(crate) fn charge(&self, usage: &Usage) -> Result<(), Violation> {
        self.dependencies.add_all(usage.facts);
        self.credit_input(usage.input_bytes as usize);
        self.charge_output(usage.output_bytes as usize)?;
        (usage.counters.iter()).try_for_each(|(group, name)| self.admit_counter(group, name))
    }

    pub(crate) fn refund_output(&self, bytes: u64) {
        self.output_bytes.fetch_sub(bytes, Relaxed);
    }

    /// Shows the line that `render` makes while the log has room, and says once that it is full.
    pub(crate) fn log(&self, render: impl FnOnce() -> String) {
        let allowed = self.limits.max_log;
        if self.log_bytes.load(Relaxed) > allowed {
            return;
        }
        let line = render();
        let bytes = line.len() as u64 + 1;
        let before = self.log_bytes.fetch_add(bytes, Relaxed);
        if before + bytes <= allowed {
            (self.observer)(Event::Log { line: &line });
        } else if before <= allowed {
            (self.observer)(Event::Warning {
                message: &format!(
                    "guests printed more than {}, so the rest is dropped; --max-log sets this limit",
                    show_size(allowed)
                ),
            });
        }
    }

    pub(crate) fn admit_counter(&self, group: &str, name: &str) -> Result<(), Violation> {
        let mut known = mrhost_core::threads::lock(&self.counters);
        known.insert((group.into(), name.into()));
        let allowed = self.limits.max_counters;
        if known.len() as u64 > allowed {
            let cause = format!("guests made more than {allowed} counters");
            return Err(Violation::limit(cause, "--max-counters"));
        }
        Ok(())
    }
}
