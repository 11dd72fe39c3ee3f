//! Warnings about the input, which readers count and the job shows once, when a step ends.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::Position;
use super::escape;

/// A kind of warning. It reads "2 `many`, the first at FILE, byte 8; `help`".
#[derive(Debug, PartialEq, Eq)]
pub struct Warning {
    /// This text follows "1", as in "row was left out".
    pub one: &'static str,
    /// This text follows a greater count, as in "rows were left out".
    pub many: &'static str,
    pub help: &'static str,
}

/// How often one reader met each kind, and where it first did.
#[derive(Clone, Debug, Default)]
pub struct ReaderWarnings(Vec<(&'static Warning, u64, Position)>);

impl ReaderWarnings {
    pub fn add(&mut self, warning: &'static Warning, position: Position) {
        match self.0.iter_mut().find(|(kind, ..)| *kind == warning) {
            Some((_, count, _)) => *count += 1,
            None => self.0.push((warning, 1, position)),
        }
    }

    /// Counts a warning at most once, for one that counts files and not records.
    pub fn add_once(&mut self, warning: &'static Warning, position: Position) {
        if self.0.iter().all(|(kind, ..)| *kind != warning) {
            self.add(warning, position);
        }
    }
}

/// The totals of any number of tasks, by [`Warning::many`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Warnings(BTreeMap<String, Total>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Total {
    one: String,
    help: String,
    count: u64,
    /// This is the first task that met the warning, and `place` says where.
    task: usize,
    place: String,
}

impl Warnings {
    /// Adds what map task number `task` met in the file `path`.
    pub fn add(&mut self, found: &ReaderWarnings, task: usize, path: &Path) {
        for &(warning, count, position) in &found.0 {
            let total = Total {
                one: warning.one.into(),
                help: warning.help.into(),
                count,
                task,
                place: format!("{}, {position}", path.display()),
            };
            self.add_total(warning.many, &total);
        }
    }

    pub fn kinds(&self) -> usize {
        self.0.len()
    }

    pub fn merge(&mut self, other: &Self) {
        for (many, total) in &other.0 {
            self.add_total(many, total);
        }
    }

    fn add_total(&mut self, many: &str, more: &Total) {
        let Some(total) = self.0.get_mut(many) else {
            self.0.insert(many.into(), more.clone());
            return;
        };
        total.count = total.count.saturating_add(more.count);
        if more.task < total.task {
            (total.task, total.place) = (more.task, more.place.clone());
        }
    }

    /// Returns one line for each kind, safe to show on a terminal.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(many, total)| {
            let (place, help) = (&total.place, &total.help);
            let line = match total.count {
                1 => format!("1 {}, at {place}; {help}", total.one),
                count => format!("{count} {many}, the first at {place}; {help}"),
            };
            escape::excerpt(line.as_bytes(), 8 << 10)
        })
    }
}
