//! What a whole job costs the machine, and the limits on that.

mod disk;
mod process;
mod watch;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use disk::{DiskCharge, DiskShare, DiskUse};
pub use process::private_memory;
pub use watch::{WatchedChild, Watcher};

use super::flag::{self, Flag, Rules, Scope, SetBy, set};
use super::threads::lock;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CostLimits {
    pub disk: Option<u64>,
    pub files: Option<u64>,
    pub cpu: Option<Duration>,
    pub memory: Option<u64>,
}

const LIMIT: Rules = Rules::new(Scope::Job, SetBy::Submitter).no_effect_on_output();

pub const FLAGS: &[Flag<CostLimits>] = &[
    Flag {
        name: "max-disk",
        value: "SIZE",
        help: "Bytes that the job may have on disk at once: spills, spools, steps and output",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.disk, flag::size(text)),
    },
    Flag {
        name: "max-files",
        value: "N",
        help: "Files that the job may make",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.files, flag::count(text, 0..=u64::MAX)),
    },
    Flag {
        name: "max-cpu",
        value: "TIME",
        help: "CPU time of the whole job, on all cores and with the host's own",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.cpu, flag::duration(text)),
    },
    Flag {
        name: "max-memory",
        value: "SIZE",
        help: "Resident memory of the whole job; --memory and --threads are lowered to fit",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.memory, flag::size(text)),
    },
];

/// What a job has cost, for its report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    pub peak_disk_bytes: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

/// The running totals of what one run of a job costs.
#[derive(Debug, Default)]
pub struct Meter {
    pub limits: CostLimits,
    /// The process had used this much before the job.
    before: process::Totals,
    disk: Mutex<disk::Accounts>,
    children: Mutex<Vec<watch::Child>>,
    /// This is the highest sample of this process and its children together.
    peak_memory: AtomicU64,
    remote_cpu: Mutex<Duration>,
    /// These two count bytes on sockets, which the kernel's counts leave out.
    received: AtomicU64,
    sent: AtomicU64,
}

impl Meter {
    pub fn new(limits: CostLimits) -> Self {
        Self {
            limits,
            before: process::Totals::now(),
            ..Self::default()
        }
    }

    /// Counts a task that ran on another machine.
    pub fn add_remote_cpu(&self, time: Duration) {
        *lock(&self.remote_cpu) += time;
    }

    /// Counts bytes from and to a remote store.
    pub fn add_transfer(&self, received: usize, sent: usize) {
        self.received.fetch_add(received as u64, Relaxed);
        self.sent.fetch_add(sent as u64, Relaxed);
    }

    /// Returns the job's CPU time, without that of the children that are still running.
    pub fn cpu(&self) -> Duration {
        process::cpu().saturating_sub(self.before.cpu) + *lock(&self.remote_cpu)
    }

    pub fn usage(&self) -> Usage {
        let (now, before) = (process::Totals::now(), &self.before);
        Usage {
            cpu_seconds: self.cpu().as_secs_f64(),
            peak_memory_bytes: process::peak_memory().max(self.peak_memory.load(Relaxed)),
            peak_disk_bytes: self.disk_use().peak,
            bytes_read: now.read.saturating_sub(before.read) + self.received.load(Relaxed),
            bytes_written: now.written.saturating_sub(before.written) + self.sent.load(Relaxed),
        }
    }
}
