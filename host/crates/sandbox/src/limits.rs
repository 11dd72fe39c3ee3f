//! What a guest may use, with the flags that say so.

use std::time::Duration;

use mrhost_core::flag::{self, Flag, Rules, Scope, SetBy, set};
use mrhost_core::start::{Seed, parse_time};
use serde::{Deserialize, Serialize};

use super::clock::FIXED_TIME_NANOS;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// One instance may have this many bytes, in all its memories and tables together.
    pub guest_memory: u64,
    pub task_timeout: Duration,
    /// A whole step may write this many bytes of records and logs. With `None`, the limit grows
    /// with the input.
    pub max_output: Option<u64>,
    /// The input's `--max-record-size` sets this, and also applies to what guests write.
    pub max_record_size: u64,
    pub max_log: u64,
    pub max_counters: u64,
    pub max_module_size: u64,
    pub compile_timeout: Duration,
    pub compile_memory: u64,
    /// A run sets `seed` and `now`. Their fixed defaults are for builds, whose results are kept.
    pub seed: Seed,
    /// The time is in nanoseconds since 1970.
    pub now: u64,
    /// The job's `--profile` sets this.
    pub is_profiled: bool,
    /// No Python is compiled.
    pub interprets: bool,
    pub is_jailed: bool,
    /// Guests run only in worker processes, jailed or not.
    pub uses_workers: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            guest_memory: 512 << 20,
            task_timeout: Duration::from_secs(600),
            max_output: None,
            max_record_size: 64 << 20,
            max_log: 1 << 20,
            max_counters: 120,
            max_module_size: 128 << 20,
            compile_timeout: Duration::from_secs(300),
            compile_memory: 4 << 30,
            seed: Seed::default(),
            now: FIXED_TIME_NANOS,
            is_profiled: false,
            interprets: false,
            is_jailed: false,
            uses_workers: false,
        }
    }
}

impl Limits {
    /// Returns how many bytes one call may pass to the host: a full batch plus the largest record.
    pub(crate) fn max_transfer(&self) -> usize {
        (self.max_record_size + (16 << 20)) as usize
    }
}

const LIMIT: Rules = Rules::new(Scope::EveryStep, SetBy::Submitter).no_effect_on_output();

pub const FLAGS: &[Flag<Limits>] = &[
    Flag {
        name: "jail",
        value: "",
        help: "Run guests, and the parsers of their input, in a process that can reach nothing else",
        rules: Rules::new(Scope::Job, SetBy::Operator).no_effect_on_output(),
        apply: |limits, text| set(&mut limits.is_jailed, flag::switch(text)),
    },
    Flag {
        name: "interpret",
        value: "",
        help: "Run all of a Python job in the interpreter, and compile none of it",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.interprets, flag::switch(text)),
    },
    Flag {
        name: "guest-memory",
        value: "SIZE",
        help: "Memory for one guest instance, all memories and tables together [default: 512M]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.guest_memory, flag::size_in(text, 1..=4 << 30)),
    },
    Flag {
        name: "task-timeout",
        value: "TIME",
        help: "Longest that a guest may run without taking input or writing output [default: 10m]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.task_timeout, flag::duration(text)),
    },
    Flag {
        name: "max-output",
        value: "SIZE",
        help: "Bytes that guests may write [default: 4G plus 100 times the input read so far]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.max_output, flag::size(text)),
    },
    Flag {
        name: "max-log",
        value: "SIZE",
        help: "Bytes of guests' printing that are shown; the rest is dropped [default: 1M]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.max_log, flag::size(text)),
    },
    Flag {
        name: "max-counters",
        value: "N",
        help: "Counters that guests may make [default: 120]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.max_counters, flag::count(text, 0..=1_000_000)),
    },
    Flag {
        name: "now",
        value: "TIME",
        help: "The time on guests' clocks, such as 2024-03-01 for a backfill [default: the job's start]",
        // Kept work depends on --now and --seed only if a guest used them, as noted elsewhere.
        rules: Rules::new(Scope::Job, SetBy::Submitter).no_effect_on_output(),
        apply: |limits, text| set(&mut limits.now, parse_time(text)),
    },
    Flag {
        name: "seed",
        value: "N",
        help: "Repeats the random numbers that guests get [default: a new one for each run]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.seed, Seed::parse(text)),
    },
];

/// These flags also apply to `mrhost inspect`.
pub const COMPILER_FLAGS: &[Flag<Limits>] = &[
    Flag {
        name: "max-module-size",
        value: "SIZE",
        help: "Largest .wasm file [default: 128M]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.max_module_size, flag::size(text)),
    },
    Flag {
        name: "compile-timeout",
        value: "TIME",
        help: "Longest that compiling a .wasm may take [default: 5m]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.compile_timeout, flag::duration(text)),
    },
    Flag {
        name: "compile-memory",
        value: "SIZE",
        help: "Memory for compiling a .wasm [default: 4G]",
        rules: LIMIT,
        apply: |limits, text| set(&mut limits.compile_memory, flag::size(text)),
    },
];
