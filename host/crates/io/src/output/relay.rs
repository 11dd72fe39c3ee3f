//! Writes a worker's output for it. A guest may have taken the worker over, so the worker chooses
//! no path, and holds no file that could change after the commit.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_store::Relay;
use serde::{Deserialize, Serialize};

use super::attempt::{FinishedAttempt, Phase, TaskId};
use super::committer::Committer;
use super::spool::Spool;
use super::staging::{PendingFile, StagedWriter};
use super::{lock, named};

/// A task has a few files open, and under `--partition-output-by` one at a time.
const MAX_OPEN_PER_THREAD: usize = 8;
/// This is more files than the largest bundle of a job's tasks would write.
const MAX_CLOSED: usize = 1 << 22;
const MAX_NAME_BYTES: usize = 4096;

/// A [`FinishedAttempt`], with the numbers of its files.
#[derive(Serialize, Deserialize)]
pub struct RelayedAttempt {
    task: TaskId,
    files: Vec<u64>,
    spooled_part: Option<u64>,
    part_is_deferred: bool,
    skipped: Option<u64>,
}

impl RelayedAttempt {
    /// Runs in the worker, and sends what `parent` does not have yet.
    pub fn send(attempt: FinishedAttempt, parent: &dyn Relay) -> Result<Self> {
        let send = |spool: Spool| spool.hand_over(parent);
        let skipped = Some(attempt.skipped).filter(|spool| spool.len() > 0);
        let files = attempt.files.into_iter().filter_map(PendingFile::hand_over);
        Ok(Self {
            task: attempt.task,
            spooled_part: attempt.spooled_part.map(send).transpose()?,
            part_is_deferred: attempt.part_is_deferred,
            skipped: skipped.map(send).transpose()?,
            files: files.filter_map(|file| file.relayed()).collect(),
        })
    }
}

enum Open {
    File(StagedWriter, String),
    Spool(Spool),
}

enum Closed {
    File(PendingFile),
    Spool(Spool),
}

/// Holds a bit for each task, in words of 64 neighbours.
#[derive(Default)]
struct TaskSet(HashMap<(Phase, usize), u64>);

impl TaskSet {
    /// Returns false if the task was there already.
    fn insert(&mut self, TaskId { phase, index }: TaskId) -> bool {
        let word = self.0.entry((phase, index / 64)).or_default();
        let before = *word;
        *word |= 1 << (index % 64);
        *word != before
    }

    fn count(&self) -> usize {
        self.0.values().map(|word| word.count_ones() as usize).sum()
    }
}

/// The parent's end of the relay. Dropping it discards every file that no attempt has claimed.
pub struct OutputRelay {
    max_open: usize,
    /// An entry is `None` while it is being written to.
    open: Mutex<HashMap<u64, Option<Open>>>,
    closed: Mutex<HashMap<u64, Closed>>,
    adopted: Mutex<TaskSet>,
    committer: Arc<Committer>,
}

fn refusal(what: &str) -> Error {
    Error::guest(format!("the job's worker process {what}"))
}

impl OutputRelay {
    pub fn new(committer: Arc<Committer>, threads: usize) -> Self {
        Self {
            max_open: MAX_OPEN_PER_THREAD * threads,
            open: Mutex::default(),
            closed: Mutex::default(),
            adopted: Mutex::default(),
            committer,
        }
    }

    pub fn create(&self, name: Option<&str>) -> Result<u64> {
        let (committer, number) = (&self.committer, self.committer.next_attempt());
        if lock(&self.open).len() >= self.max_open || lock(&self.closed).len() >= MAX_CLOSED {
            return Err(refusal("has too many files open"));
        }
        let open = match (name, &committer.staging) {
            (None, _) => Open::Spool(Spool::new(&committer.spools)),
            (Some(name), Some(staging)) if self.is_part_name(name)? => {
                Open::File(staging.create(number, name)?, name.into())
            }
            (Some(name), _) => {
                let name = escape::excerpt(name.as_bytes(), 200);
                return Err(refusal(&format!(
                    "asked to write {name}, which is no part file"
                )));
            }
        };
        lock(&self.open).insert(number, Some(open));
        Ok(number)
    }

    /// Whether `name` is like `day=1/part-r-00000.csv.gz` or `_late/part-m-00000.csv`.
    fn is_part_name(&self, name: &str) -> Result<bool> {
        let own_folder = name
            .split_once('/')
            .and_then(|(folder, rest)| Some((named::of_folder(folder)?, rest)));
        if let Some((output, _)) = own_folder {
            self.committer.admit_name(output)?;
        }
        let mut steps = own_folder.map_or(name, |(_, rest)| rest).rsplit('/');
        let file = steps.next().unwrap_or_default();
        let depth = self
            .committer
            .partitioning
            .as_ref()
            .map_or(0, |partitioning| partitioning.depth());
        let are_partitions = steps.clone().count() <= depth && steps.all(|step| step.contains('='));
        let (stem, extensions) = file.split_once('.').unwrap_or((file, ""));
        let mut words = stem.rsplitn(3, '-');
        let (Some(number), Some("m" | "r"), Some(output)) =
            (words.next(), words.next(), words.next())
        else {
            return Ok(false);
        };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.';
        let is_named_well = name.len() <= MAX_NAME_BYTES
            && !name.contains(char::is_control)
            && number.parse::<u32>().is_ok()
            && extensions.bytes().all(is_plain);
        if are_partitions && is_named_well && output != "part" {
            self.committer.admit_name(output)?;
        }
        Ok(are_partitions && is_named_well)
    }

    fn take_open(&self, number: u64) -> Result<Open> {
        let taken = lock(&self.open).get_mut(&number).and_then(Option::take);
        taken.ok_or_else(|| refusal("named a file that is not open"))
    }

    pub fn write(&self, number: u64, bytes: &[u8]) -> Result<()> {
        let mut open = self.take_open(number)?;
        let written = match (&mut open, &self.committer.staging) {
            (Open::File(file, name), Some(staging)) => file
                .write_all(bytes)
                .or_cannot("write", &staging.shown(name)),
            (Open::Spool(spool), _) => spool.write_all(bytes).or_cannot("write", spool.place()),
            (Open::File(..), None) => unreachable!("only a staging place has files"),
        };
        lock(&self.open).insert(number, Some(open));
        written
    }

    pub fn close(&self, number: u64) -> Result<()> {
        let open = self.take_open(number)?;
        lock(&self.open).remove(&number);
        let closed = match (open, &self.committer.staging) {
            (Open::File(file, _), Some(staging)) => Closed::File(staging.close(file)?),
            (Open::Spool(mut spool), _) => {
                spool.close();
                Closed::Spool(spool)
            }
            (Open::File(..), None) => unreachable!("only a staging place has files"),
        };
        lock(&self.closed).insert(number, closed);
        Ok(())
    }

    pub fn discard(&self, number: u64) {
        let removed = (
            lock(&self.open).remove(&number),
            lock(&self.closed).remove(&number),
        );
        drop(removed);
    }

    /// Returns how many tasks have ended.
    pub fn adopted(&self) -> usize {
        lock(&self.adopted).count()
    }

    /// Takes over a worker's attempt. `tasks` holds the step's numbers of map and reduce tasks.
    pub fn adopt(&self, attempt: RelayedAttempt, tasks: [usize; 2]) -> Result<FinishedAttempt> {
        let TaskId { phase, index } = attempt.task;
        if index >= tasks[usize::from(phase == Phase::Reduce)]
            || !lock(&self.adopted).insert(attempt.task)
        {
            return Err(refusal(
                "named a task twice, or one that the step does not have",
            ));
        }
        let take = |number| lock(&self.closed).remove(&number);
        let file = |number| match take(number) {
            Some(Closed::File(file)) => Ok(file),
            _ => Err(refusal("named a file that it has not written")),
        };
        let spool = |number| match take(number) {
            Some(Closed::Spool(spool)) => Ok(spool),
            _ => Err(refusal("named records that it has not sent")),
        };
        let skipped = attempt.skipped.map(spool).transpose()?;
        Ok(FinishedAttempt {
            task: attempt.task,
            files: attempt.files.into_iter().map(file).collect::<Result<_>>()?,
            spooled_part: attempt.spooled_part.map(spool).transpose()?,
            part_is_deferred: attempt.part_is_deferred,
            skipped: skipped.unwrap_or_else(|| Spool::new(&self.committer.spools)),
            guarded_fields: 0,
            committer: Arc::clone(&self.committer),
        })
    }
}
