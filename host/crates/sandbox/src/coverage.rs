//! Counts the records of a Python job that ran compiled, and what kept the others from that.

use std::collections::BTreeMap;

use mrhost_core::escape;
use serde::{Deserialize, Serialize};

/// A guest chooses the causes, so only this many are kept.
const MAX_CAUSES: usize = 64;
const MAX_CAUSE_BYTES: usize = 300;

/// A reducer's or a combiner's record is one of its values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    compiled: u64,
    interpreted: u64,
    /// This maps each cause, such as a line, to the records that it sent to the interpreter.
    causes: BTreeMap<String, u64>,
}

impl Coverage {
    pub(crate) fn add(&mut self, compiled: u64, interpreted: u64, cause: &str) {
        self.compiled = self.compiled.saturating_add(compiled);
        self.interpreted = self.interpreted.saturating_add(interpreted);
        self.blame(cause, interpreted);
    }

    fn blame(&mut self, cause: &str, records: u64) {
        let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
        if !cause.is_empty() && (self.causes.len() < MAX_CAUSES || self.causes.contains_key(cause))
        {
            let total = self.causes.entry(cause.into()).or_default();
            *total = total.saturating_add(records);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(other.compiled, other.interpreted, "");
        (other.causes.iter()).for_each(|(cause, records)| self.blame(cause, *records));
    }

    /// Returns the share that ran compiled, from 0 to 1, if any record could have.
    pub fn share(&self) -> Option<f64> {
        let total = self.compiled as f64 + self.interpreted as f64;
        (total > 0.0).then(|| self.compiled as f64 / total)
    }

    /// Returns what sent the most records to the interpreter. It is safe to print.
    pub fn main_cause(&self) -> Option<String> {
        let (cause, _) = self.causes.iter().max_by_key(|(_, records)| **records)?;
        Some(escape::line(cause.as_bytes()))
    }
}
