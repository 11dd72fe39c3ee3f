//! Replays a map task's output from an earlier run, or keeps it for a later one.

use mrhost_core::counters::Counters;
use mrhost_core::error::Result;
use mrhost_core::event::Event;
use mrhost_core::threads::lock;
use mrhost_core::warnings::Warnings;
use mrhost_io::output::{FinishedAttempt, Phase, TaskId};
use mrhost_sandbox::{Dependencies, FactSet, GuestReport, Outlet, Role};
use serde::{Deserialize, Serialize};

use super::collector::{TaskCollector, ToShuffle};
use super::mapper::Mapping;
use super::queue::Claim;
use super::scan::Scan;
use super::skips::Skips;
use super::{MapTask, TaskContext};
use crate::incremental::{Entry, EntryWriter, Incremental, Stream, TaskFacts};
use crate::plan::LoadedStep;
use crate::report::{Reuse, TaskReport};

/// What a map task gives beside its records.
pub(super) struct Mapped {
    pub attempt: FinishedAttempt,
    pub guest: GuestReport,
    pub warnings: Warnings,
}

/// What an entry says of its task.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    /// These are the mapper's and the combiner's counters, and the host's counts of their records.
    pub counters: Counters,
    pub status: Option<String>,
    /// The task's guests used this much of `--max-output`.
    pub output_bytes: u64,
    pub skipped: u64,
    /// The task's guests read these facts about their task and their run.
    pub facts: FactSet,
}

/// A task under `--incremental`.
pub(super) struct Lookup<'a> {
    context: &'a TaskContext<'a>,
    kept: &'a Incremental,
    facts: TaskFacts,
    /// This is `None` if the input cannot be read. Mapping the task will report why.
    scan: Option<Scan>,
}

/// The phase has `count` tasks.
fn facts_of(loaded: &LoadedStep, task: &MapTask<'_>, count: usize) -> TaskFacts {
    let mapper = loaded.roles.mappers[task.source].guest_role();
    let is_told_range = mapper.is_some_and(|role| role.guest.is_command());
    let paths = Vec::from_iter(task.split.files().iter().map(|file| {
        let range = is_told_range.then_some((file.start, file.length));
        (task.input.shown(&file.path).as_os_str(), range)
    }));
    TaskFacts::new(task.index, count, &paths, loaded.sandbox.limits())
}

/// Whether the task has an entry that can be found without reading its input.
pub(super) fn is_kept(
    loaded: &LoadedStep,
    kept: &Incremental,
    task: &MapTask<'_>,
    count: usize,
) -> bool {
    Scan::kept(task, kept)
        .is_some_and(|scan| kept.has(&scan.digest, &facts_of(loaded, task, count)))
}

impl<'a> Lookup<'a> {
    /// The phase has `count` tasks.
    pub(super) fn new(
        context: &'a TaskContext<'a>,
        kept: &'a Incremental,
        claim: &Claim<'a>,
        count: usize,
    ) -> Self {
        let (loaded, task) = (context.loaded, &claim.task);
        let read = || {
            let mut mapping = Mapping::new(context, claim, count, Dependencies::default(), None);
            let scan = Scan::read(loaded, &mut *mapping.reader).ok();
            scan.inspect(|scan| scan.keep(task, kept))
        };
        Self {
            context,
            kept,
            facts: facts_of(loaded, task, count),
            scan: Scan::kept(task, kept).or_else(read),
        }
    }

    /// Finds the task's entry, and takes its share of `skips`. If too few are left, the task is
    /// mapped again, which reports why.
    pub(super) fn find(&self, skips: Option<&mut Skips<'_>>) -> Result<(Entry, Summary), Reuse> {
        let scan = self.scan.as_ref().ok_or(Reuse::InputChanged)?;
        let found: (_, Summary) = self.kept.find(&scan.digest, &self.facts)?;
        match skips.is_some_and(|skips| skips.take_all(found.1.skipped)) {
            true => Ok(found),
            false => Err(Reuse::SettingsChanged),
        }
    }

    pub(super) fn replay(
        self,
        task: &MapTask<'_>,
        (entry, summary): (Entry, Summary),
        to_shuffle: Option<ToShuffle>,
        report: &mut TaskReport,
    ) -> Result<Mapped> {
        let (context, scan) = (self.context, self.scan.expect("it found the entry"));
        let mut counters = summary.counters;
        counters.merge(&scan.findings.counters);
        counters.add_host("BYTES_READ", scan.bytes_read);
        report.input_records = counters.host("MAP_INPUT_RECORDS");
        report.output_records = counters.host("MAP_OUTPUT_RECORDS");
        (context.loaded.sandbox).charge_replay(
            scan.input_bytes,
            summary.output_bytes,
            &counters,
            summary.facts,
        )?;

        let id = TaskId {
            phase: Phase::Map,
            index: task.index,
        };
        let attempt = context.committer.attempt(id, to_shuffle.is_none());
        let mut outlet =
            TaskCollector::new(Role::Mapper, attempt, to_shuffle.clone(), &context.types);
        entry.replay(|stream, batch| {
            context.cancel.check()?;
            match (stream, &to_shuffle) {
                (Stream::Combined, Some(shuffle)) => lock(&shuffle.collector).add(batch),
                (Stream::Main | Stream::Combined, _) => outlet.write(batch),
                (Stream::Named(name), _) => outlet.write_named(name, batch),
                (Stream::Skipped, _) => outlet.replay_skipped(batch),
            }
        })?;
        (context.observer)(Event::Progress {
            amount: scan.bytes_read,
        });
        Ok(Mapped {
            attempt: outlet.finish()?.0,
            guest: GuestReport {
                counters,
                status: summary.status,
                output_bytes: summary.output_bytes,
            },
            warnings: scan.findings.warnings,
        })
    }

    /// Returns whether the entry was kept, or waits for its pack.
    pub(super) fn keep(&self, entry: EntryWriter, summary: &Summary) -> bool {
        (self.scan.as_ref()).is_some_and(|scan| {
            let name = self
                .facts
                .name(&scan.digest, |fact| summary.facts.has(fact));
            self.kept.keep(entry, &name, summary)
        })
    }
}
