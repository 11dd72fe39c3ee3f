//! How much `--incremental` reused, and why it mapped the rest.
//!
//! Tasks count this in the host's counters, which reach a report and a client from any process.

use std::collections::BTreeMap;

use mrhost_core::counters::Counters;
use serde::{Deserialize, Serialize};

use super::thousands;

const PREFIX: &str = "INCREMENTAL_";
const REUSED_BYTES: &str = "INCREMENTAL_REUSED_BYTES";
const MAPPED_BYTES: &str = "INCREMENTAL_MAPPED_BYTES";
pub const UNKEPT_TASKS: &str = "INCREMENTAL_NOT_KEPT";

/// Whether a map task was reused, or else why it was not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reuse {
    Reused,
    NothingKept,
    InputChanged,
    CodeChanged,
    SettingsChanged,
    IndexChanged,
    CountChanged,
    PathChanged,
    TimeChanged,
    SeedChanged,
    Damaged,
}

/// Each case has its counter's name, and the words that follow "mapped 3" in a summary.
const ALL: [(Reuse, &str, &str); 11] = [
    (Reuse::Reused, "REUSED", ""),
    (
        Reuse::NothingKept,
        "NOTHING_KEPT",
        "because nothing was kept yet",
    ),
    (
        Reuse::InputChanged,
        "INPUT_CHANGED",
        "for input that is new or changed",
    ),
    (
        Reuse::CodeChanged,
        "CODE_CHANGED",
        "because the code has changed",
    ),
    (
        Reuse::SettingsChanged,
        "SETTINGS_CHANGED",
        "because a flag, a -D value or a side file has changed",
    ),
    (
        Reuse::IndexChanged,
        "INDEX_CHANGED",
        "whose number has changed, and which read it or random numbers",
    ),
    (
        Reuse::CountChanged,
        "COUNT_CHANGED",
        "which read the count of tasks, and that has changed",
    ),
    (
        Reuse::PathChanged,
        "PATH_CHANGED",
        "whose path has changed, and which read it or skipped a record",
    ),
    (
        Reuse::TimeChanged,
        "TIME_CHANGED",
        "which read the time; --now pins it",
    ),
    (
        Reuse::SeedChanged,
        "SEED_CHANGED",
        "which drew random numbers; --seed repeats them",
    ),
    (Reuse::Damaged, "DAMAGED", "whose kept output was damaged"),
];

impl Reuse {
    /// Counts one task, which had `bytes` bytes of input.
    pub fn count(self, bytes: u64, counters: &mut Counters) {
        counters.add_host(&format!("{PREFIX}{}", ALL[self as usize].1), 1);
        let name = if self == Self::Reused {
            REUSED_BYTES
        } else {
            MAPPED_BYTES
        };
        counters.add_host(name, bytes);
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ReuseReport {
    reused_tasks: u64,
    reused_bytes: u64,
    mapped_tasks: u64,
    mapped_bytes: u64,
    /// This counts the mapped tasks by the reason why they were not reused.
    reasons: BTreeMap<Reuse, u64>,
    tasks_not_kept: u64,
}

impl ReuseReport {
    /// Whether the host's counter is one that this report stands for.
    pub fn has(name: &str) -> bool {
        name.starts_with(PREFIX)
    }

    /// `total` looks up one of the host's counters. Returns `None` if no task ran under
    /// `--incremental`.
    pub fn of(total: impl Fn(&str) -> u64) -> Option<Self> {
        let tasks = ALL.map(|(reuse, name, _)| (reuse, total(&format!("{PREFIX}{name}"))));
        let mut reasons: BTreeMap<_, _> = tasks.into_iter().filter(|reason| reason.1 > 0).collect();
        (!reasons.is_empty()).then(|| Self {
            reused_tasks: reasons.remove(&Reuse::Reused).unwrap_or(0),
            reused_bytes: total(REUSED_BYTES),
            mapped_tasks: reasons.values().copied().fold(0, u64::saturating_add),
            mapped_bytes: total(MAPPED_BYTES),
            tasks_not_kept: total(UNKEPT_TASKS),
            reasons,
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let (reused, bytes) = (self.reused_tasks, u128::from(self.reused_bytes));
        let all = reused.saturating_add(self.mapped_tasks);
        let percent = 100 * bytes / (bytes + u128::from(self.mapped_bytes)).max(1);
        let first = format!(
            "reused {} of {} map tasks, with {percent}% of the input",
            thousands(reused),
            thousands(all)
        );
        let why = |(reuse, tasks): (&Reuse, &u64)| {
            format!("mapped {} {}", thousands(*tasks), ALL[*reuse as usize].2)
        };
        [first]
            .into_iter()
            .chain(self.reasons.iter().map(why))
            .collect()
    }
}
