//! What a process that ran tasks for a job passes to the process that commits them.

use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::attempt::{FinishedAttempt, TaskId};
use super::committer::Committer;
use super::spool::Spool;
use super::staging::PendingFile;
use crate::store::StagedFile;
use crate::support::error::{Error, OrCannot, Result};
use crate::support::flag::show_size;

/// What is not in a file travels whole, through the memory of several processes.
const MAX_RETURNED_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Handover(Vec<AttemptRecord>);

/// A [`FinishedAttempt`], with its spools in Base64.
#[derive(Serialize, Deserialize)]
struct AttemptRecord {
    task: TaskId,
    files: Vec<StagedFile>,
    spooled_part: Option<String>,
    part_is_deferred: bool,
    skipped: String,
}

impl Handover {
    /// The attempts' files stay in the workspace.
    pub(crate) fn of(attempts: Vec<FinishedAttempt>) -> Result<Self> {
        let spools = (attempts.iter()).flat_map(|it| it.spooled_part.iter().chain([&it.skipped]));
        if spools.map(Spool::len).sum::<u64>() > MAX_RETURNED_BYTES {
            return Err(Error::limit(format!(
                "a task on Spark has more than {} for standard output, --db or _skipped",
                show_size(MAX_RETURNED_BYTES)
            ))
            .with_help("write files with --output, or make the tasks smaller with --reducers"));
        }
        let record = |attempt: FinishedAttempt| {
            Ok(AttemptRecord {
                task: attempt.task,
                spooled_part: attempt.spooled_part.as_ref().map(encode).transpose()?,
                part_is_deferred: attempt.part_is_deferred,
                skipped: encode(&attempt.skipped)?,
                files: (attempt.files.into_iter().filter_map(PendingFile::hand_over)).collect(),
            })
        };
        attempts
            .into_iter()
            .map(record)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Takes charge of another process's attempts. Dropping the result discards their files.
    pub(crate) fn adopt(self, committer: &Arc<Committer>) -> Result<Vec<FinishedAttempt>> {
        let attempt = |record: AttemptRecord| {
            // A straggler of an earlier step may have files, where this step has no folder.
            let files = record.files.into_iter();
            let files = files.filter_map(|file| Some(committer.staging.as_ref()?.adopt(file)));
            Ok(FinishedAttempt {
                task: record.task,
                files: files.collect(),
                spooled_part: (record.spooled_part.map(|text| decode(committer, &text)))
                    .transpose()?,
                part_is_deferred: record.part_is_deferred,
                skipped: decode(committer, &record.skipped)?,
                committer: Arc::clone(committer),
            })
        };
        self.0.into_iter().map(attempt).collect()
    }
}

fn decode(committer: &Committer, text: &str) -> Result<Spool> {
    let mut spool = Spool::new(&committer.spools);
    let bytes = BASE64_STANDARD.decode(text).map_err(std::io::Error::other);
    (bytes.and_then(|bytes| spool.write_all(&bytes))).or_cannot("write", spool.place())?;
    spool.close();
    Ok(spool)
}

fn encode(spool: &Spool) -> Result<String> {
    let mut bytes = Vec::new();
    (spool.reader()?.read_to_end(&mut bytes)).or_cannot("read", spool.place())?;
    Ok(BASE64_STANDARD.encode(bytes))
}
