//! What one try at a task writes. It counts only once it is committed.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use mrhost_batch::{Batch, Schema};
use mrhost_core::error::{Error, OrCannot, Position, Result};
use serde::{Deserialize, Serialize};

use super::committer::{Committer, Parts};
use super::format::Format;
use super::named::{self, NamedOutputs};
use super::partitioned::PartitionedRows;
use super::spool::Spool;
use super::staging::{PendingFile, StagedWriter, Staging};
use super::stream::RecordFile;
use super::{inference, skipped};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    Map,
    Reduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub phase: Phase,
    pub index: usize,
}

impl TaskId {
    /// The name of this task's file of the output `name`, such as `part-r-00000.gz`.
    pub fn file_name(self, name: &str, format: &Format) -> String {
        let phase = match self.phase {
            Phase::Map => 'm',
            Phase::Reduce => 'r',
        };
        format.file_name(&format!("{name}-{phase}-{:05}", self.index))
    }
}

/// One try at a task. It opens nothing until it is written to, and dropping it discards its output.
pub struct Attempt {
    task: TaskId,
    /// This number is unique in the job.
    number: u64,
    has_part: bool,
    part: Option<Part>,
    /// These types hold every record that has been written to the part.
    types: Option<Schema>,
    named: NamedOutputs,
    skipped: Spool,
    /// This field is last, so that the files are dropped before their folder is.
    committer: Arc<Committer>,
}

enum Part {
    Staged(RecordFile<StagedWriter>),
    Spooled(RecordFile<Spool>),
    Partitioned(Box<PartitionedRows>),
}

impl Attempt {
    pub fn new(committer: Arc<Committer>, task: TaskId, has_part: bool) -> Self {
        Self {
            task,
            number: committer.next_attempt(),
            has_part,
            part: None,
            types: None,
            named: NamedOutputs::new(Spool::new(&committer.spools)),
            skipped: Spool::new(&committer.spools),
            committer,
        }
    }

    /// Writes to the task's part of the main output.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        if self.types.is_none()
            && let Some(known) = self.committer.types.known(None)
        {
            self.write_to_part(&known.empty_batch())?;
        }
        self.write_to_part(batch)
    }

    fn write_to_part(&mut self, batch: &Batch) -> Result<()> {
        self.types = Some(match self.types.take() {
            Some(types) if types.matches(batch) => types,
            Some(types) => inference::unify(&types, &Schema::of(batch))?,
            None => Schema::of(batch),
        });
        match self.part()? {
            Some(Part::Staged(file)) => file.write(batch),
            Some(Part::Spooled(file)) => file.write(batch),
            Some(Part::Partitioned(rows)) => rows.write(batch),
            None => Ok(()),
        }
    }

    /// Writes bytes that [`Committer::encoder`] made, as [`Self::write`] writes a batch.
    pub fn write_encoded(&mut self, bytes: &[u8]) -> Result<()> {
        match self.part()? {
            Some(Part::Staged(file)) => file.write_encoded(bytes),
            Some(Part::Spooled(file)) => file.write_encoded(bytes),
            Some(Part::Partitioned(_)) => unreachable!("a partitioned output has no encoder"),
            None => Ok(()),
        }
    }

    /// Writes to the output that a guest calls `name`.
    pub fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        let committer = &self.committer;
        if !self.named.contains(name) {
            committer.admit_name(name)?;
        }
        committer.check_named(name)?;
        if committer.named_format(name).is_none() {
            return Ok(());
        }
        // Check now: the file is written when the task ends, too late to blame a record.
        committer.check_schema(Some(name), batch)?;
        self.named.write(name, batch)
    }

    pub fn committer(&self) -> &Arc<Committer> {
        &self.committer
    }

    /// Sets an input record aside, for `_skipped`.
    pub fn write_skipped(&mut self, path: &Path, position: Position, record: &[u8]) -> Result<()> {
        if self.committer.staging.is_none() && !self.committer.is_one_file {
            return Err(Error::usage("--skip-bad-records needs --output"));
        }
        let written = self
            .skipped
            .write_all(&skipped::line(path, position, record));
        written.or_cannot("write", self.skipped.place())
    }

    /// Returns the part file, which the first call opens, or `None` if the format discards.
    fn part(&mut self) -> Result<Option<&mut Part>> {
        let committer = &self.committer;
        if let (None, Some(partitioning)) = (&self.part, committer.partitioning.clone()) {
            let rows = PartitionedRows::new(partitioning, Spool::new(&committer.spools));
            self.part = Some(Part::Partitioned(rows.into()));
        }
        if let (None, Some(format)) = (&self.part, &committer.format) {
            self.part = Some(match (&committer.parts, &committer.staging) {
                (Parts::Files, Some(staging)) => {
                    let name = self.task.file_name("part", format);
                    Part::Staged(committer.open_staged(staging, self.number, &name, format)?)
                }
                _ => {
                    let spool = Spool::for_part(&committer.spools)?;
                    let place = spool.place().to_owned();
                    Part::Spooled(RecordFile::open(
                        format,
                        spool,
                        place,
                        committer.threads,
                        &committer.cancel,
                    )?)
                }
            });
        }
        Ok(self.part.as_mut())
    }

    /// Ends every file, and syncs those of the output folder.
    pub fn finish(mut self) -> Result<FinishedAttempt> {
        let committer = self.committer.clone();
        let part_is_deferred =
            self.has_part && self.part.is_none() && committer.defers_empty_parts();
        if self.has_part && !part_is_deferred {
            self.part()?;
        }
        if let Some(types) = self.types.take() {
            committer.types.note(None, Some(self.task), types);
        }
        let (mut files, mut spooled_part, mut guarded_fields) = (Vec::new(), None, 0);
        match (self.part, &committer.staging) {
            (Some(Part::Staged(file)), Some(staging)) => {
                files.push(staging.close(file.finish_counting(&mut guarded_fields)?)?);
            }
            (Some(Part::Partitioned(rows)), Some(staging)) => {
                rows.finish(|folder, format, replay| {
                    let name = self.task.file_name(&format!("{folder}part"), format);
                    let mut file =
                        committer.open_staged(staging, committer.next_attempt(), &name, format)?;
                    replay(&mut |batch| file.write(batch))?;
                    staging
                        .close(file.finish_counting(&mut guarded_fields)?)
                        .map(|file| files.push(file))
                })?
            }
            (Some(Part::Spooled(file)), _) => {
                let mut spool = file.finish_counting(&mut guarded_fields)?;
                spool.close();
                // What has been printed cannot be taken back for a second pass.
                spooled_part = (!committer.types.outdated.is_set()).then_some(spool);
            }
            _ => {}
        }
        if let Some(staging) = &committer.staging {
            while let Some((name, output)) = self.named.pop() {
                let (Some(format), Some(types)) = (committer.named_format(&name), output.types())
                else {
                    continue;
                };
                let known = committer.types.known(Some(&name));
                let types = known
                    .iter()
                    .try_fold(types, |own, known| inference::unify(known, &own))?;
                let file_name = self.task.file_name(&named::stem(&name, format), format);
                let mut file =
                    committer.open_staged(staging, committer.next_attempt(), &file_name, format)?;
                // These types hold all the records, so the file can start with them.
                let started = file.write(&types.empty_batch());
                let replayed =
                    started.and_then(|()| self.named.replay(output, |batch| file.write(batch)));
                committer.types.note(Some(&name), Some(self.task), types);
                let file = replayed.and_then(|()| file.finish_counting(&mut guarded_fields));
                let file = file.map_err(|error| error.within(format!("named output {name}")))?;
                files.push(staging.close(file)?);
            }
        }
        self.skipped.close();
        Ok(FinishedAttempt {
            task: self.task,
            files,
            spooled_part,
            part_is_deferred,
            skipped: self.skipped,
            guarded_fields,
            committer,
        })
    }
}

impl Committer {
    pub fn open_staged(
        &self,
        staging: &Staging,
        attempt: u64,
        name: &str,
        format: &Format,
    ) -> Result<RecordFile<StagedWriter>> {
        RecordFile::open(
            format,
            staging.create(attempt, name)?,
            staging.shown(name),
            self.threads,
            &self.cancel,
        )
    }
}

/// What a finished attempt wrote. It holds no open file, and dropping it discards it.
pub struct FinishedAttempt {
    pub task: TaskId,
    pub files: Vec<PendingFile>,
    pub spooled_part: Option<Spool>,
    pub part_is_deferred: bool,
    pub skipped: Spool,
    /// This counts the CSV fields that got a guard against formulas. Once the attempt has left its
    /// process, the task's counters have the number instead.
    pub guarded_fields: u64,
    pub committer: Arc<Committer>,
}

impl FinishedAttempt {
    /// Whether committing it may write to standard output.
    pub fn prints(&self) -> bool {
        self.spooled_part.is_some() && matches!(self.committer.parts, Parts::Stdout(_))
    }

    /// Makes this the task's output, and returns its size in bytes.
    pub fn commit(self) -> Result<u64> {
        let in_files: u64 = self.files.iter().map(PendingFile::length).sum();
        let bytes = in_files + self.spooled_part.as_ref().map_or(0, Spool::len);
        Arc::clone(&self.committer)
            .commit_task(self)
            .map(|()| bytes)
    }
}
