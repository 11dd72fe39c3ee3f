//! What an attempt has used so far. It is kept in a file, so that it counts even after a kill.

use std::fs;

use mrhost_core::cost::Usage;

use super::Ending;
use crate::folder::JobFolder;

/// The 1 is the version of the format.
const FILE: &str = "usage-1.json";

/// On a full disk the last note stays, and the job goes on.
pub(super) fn note(folder: &JobFolder, usage: &Usage) {
    let (path, partial) = (folder.work(FILE), folder.work("usage.new"));
    let json = serde_json::to_vec(usage).expect("usage is only numbers");
    let _ = fs::write(&partial, json).and_then(|()| fs::rename(partial, path));
}

impl Ending {
    /// Takes the usage from the last note, if the attempt's process did not get to report it.
    pub(crate) fn with_noted_usage(mut self, folder: &JobFolder) -> Self {
        let (Self::Ended(outcome) | Self::Stopped(outcome) | Self::Faulted(outcome)) = &mut self;
        if outcome.usage.cpu_seconds == 0.0
            && let Ok(json) = fs::read(folder.work(FILE))
        {
            outcome.usage = serde_json::from_slice(&json).unwrap_or_default();
        }
        self
    }
}
