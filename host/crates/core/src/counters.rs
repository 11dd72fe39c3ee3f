//! Named totals, from the host and from guests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The host's own counters are in this group, which guests cannot write to.
pub const HOST_GROUP: &str = "mrhost";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        self.0.get(group)?.get(name).copied()
    }

    /// Returns one of the host's own counters, or 0.
    pub fn host(&self, name: &str) -> u64 {
        self.get(HOST_GROUP, name).unwrap_or(0).max(0) as u64
    }

    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        match self
            .0
            .get_mut(group)
            .and_then(|counters| counters.get_mut(name))
        {
            Some(total) => *total = total.saturating_add(amount),
            None => drop(
                self.0
                    .entry(group.into())
                    .or_default()
                    .insert(name.into(), amount),
            ),
        }
    }

    pub fn add_host(&mut self, name: &str, amount: u64) {
        self.add(HOST_GROUP, name, i64::try_from(amount).unwrap_or(i64::MAX));
    }

    pub fn merge(&mut self, other: &Self) {
        for (group, name, amount) in other.iter() {
            self.add(group, name, amount);
        }
    }

    /// Returns each counter's group, name and total, in sorted order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().flat_map(|(group, counters)| {
            counters
                .iter()
                .map(move |(name, total)| (group.as_str(), name.as_str(), *total))
        })
    }
}
