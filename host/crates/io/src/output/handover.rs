//! What a process that ran tasks for a job passes to the process that commits them.

use std::io::Write;
use std::sync::Arc;

use mrhost_core::error::{OrCannot, Result};
use mrhost_store::StagedFile;
use serde::{Deserialize, Serialize};

use super::attempt::{FinishedAttempt, TaskId};
use super::committer::{Committer, Parts};
use super::spool::Spool;
use super::staging::PendingFile;

#[derive(Default, Serialize, Deserialize)]
pub struct Handover(Vec<AttemptRecord>);

/// A [`FinishedAttempt`], with only the lengths of its spools.
#[derive(Serialize, Deserialize)]
struct AttemptRecord {
    task: TaskId,
    files: Vec<StagedFile>,
    spooled_part: Option<u64>,
    part_is_deferred: bool,
    skipped: u64,
}

impl Committer {
    /// Whether the main output is in no file, so that a [`Handover`] sends it.
    pub fn spools_parts(&self) -> bool {
        !matches!(self.parts, Parts::Files)
    }
}

impl Handover {
    /// Hands `attempts` over, and leaves their files in the workspace. `send` gets the bytes that
    /// are in no file: those for standard output, a database or `_skipped`.
    pub fn of(
        attempts: Vec<FinishedAttempt>,
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Self> {
        (attempts.iter())
            .flat_map(|attempt| attempt.spooled_part.iter().chain([&attempt.skipped]))
            .try_for_each(|spool| spool.copy(&mut send))?;
        let record = |attempt: FinishedAttempt| AttemptRecord {
            task: attempt.task,
            spooled_part: attempt.spooled_part.as_ref().map(Spool::len),
            part_is_deferred: attempt.part_is_deferred,
            skipped: attempt.skipped.len(),
            files: (attempt.files.into_iter().filter_map(PendingFile::hand_over)).collect(),
        };
        Ok(Self(attempts.into_iter().map(record).collect()))
    }

    /// Takes charge of another process's attempts.
    pub fn adopt(self, committer: &Arc<Committer>) -> Adopted {
        let mut adopted = Adopted::default();
        for record in self.0 {
            // A late attempt of an earlier step may have files, though this step has no folder.
            let files = record.files.into_iter();
            let files = files.filter_map(|file| Some(committer.staging.as_ref()?.adopt(file)));
            (adopted.lengths).extend(record.spooled_part.into_iter().chain([record.skipped]));
            adopted.attempts.push(FinishedAttempt {
                task: record.task,
                files: files.collect(),
                spooled_part: record.spooled_part.map(|_| Spool::new(&committer.spools)),
                part_is_deferred: record.part_is_deferred,
                skipped: Spool::new(&committer.spools),
                guarded_fields: 0,
                committer: Arc::clone(committer),
            });
        }
        adopted
    }
}

/// Attempts that still lack the bytes that were sent. Dropping it discards their files.
#[derive(Default)]
pub struct Adopted {
    attempts: Vec<FinishedAttempt>,
    /// The attempts' spools will have these lengths, in order, once all the bytes have come.
    lengths: Vec<u64>,
}

impl Adopted {
    /// Returns how many bytes were sent.
    pub fn length(&self) -> u64 {
        self.lengths.iter().sum()
    }

    /// Appends the next piece of the sent bytes to the spools.
    pub fn receive(&mut self, mut bytes: &[u8]) -> Result<()> {
        let attempts = self.attempts.iter_mut();
        let spools = attempts.flat_map(|attempt| {
            attempt
                .spooled_part
                .iter_mut()
                .chain([&mut attempt.skipped])
        });
        for (spool, &length) in spools.zip(&self.lengths) {
            let (its, rest) =
                bytes.split_at((length - spool.len()).min(bytes.len() as u64) as usize);
            spool.write_all(its).or_cannot("write", spool.place())?;
            if spool.len() == length {
                spool.close();
            }
            bytes = rest;
        }
        Ok(())
    }

    /// Returns the attempts. Call it once all the bytes have been received.
    pub fn into_attempts(self) -> Vec<FinishedAttempt> {
        self.attempts
    }
}
