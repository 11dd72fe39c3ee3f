//! Feeds one split to its mapper, and finds the records that a component fails on.
//!
//! A task first runs as if all were well. If a record fails, a replay whose output is dropped finds
//! every bad record, and a last pass treats each as a split boundary. So nothing needs undoing, and
//! the cost does not grow with the number of bad records.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::escape;
use mrhost_core::event::Event;
use mrhost_sandbox::{
    Dependencies, Fault, GuestFailure, GuestReport, Instance, InstanceSpec, Outlet, Role,
};

use super::collector::{SchemaCheck, TaskCollector};
use super::large_batches::LargeBatches;
use super::piece::{Held, PieceReader};
use super::queue::Claim;
use super::reader::TaskReader;
use super::skips::Skips;
use super::split_reader::SplitReader;
use super::{MapTask, TaskContext, streaming};
use crate::plan::{GuestRole, LoadedStep};

const EXCERPT_BYTES: usize = 200;

pub(super) enum MapError {
    Fatal(Error),
    Record(BadRecord),
}

/// A component failed by itself in `map`, so a replay would fail too.
pub(super) struct BadRecord {
    /// This is the number of the first record in the call that failed.
    first: u64,
    /// This is the number of the record that failed, if that is known.
    record: Option<u64>,
    error: Error,
}

impl From<Error> for MapError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<MapError> for Error {
    fn from(failure: MapError) -> Self {
        let (MapError::Fatal(error) | MapError::Record(BadRecord { error, .. })) = failure;
        error
    }
}

pub(super) struct Mapping<'a> {
    context: &'a TaskContext<'a>,
    task: MapTask<'a>,
    held: Option<Arc<Held<'a>>>,
    spec: InstanceSpec,
    pub reader: Box<dyn TaskReader + 'a>,
    /// The progress display has been told of this many bytes.
    announced: u64,
}

fn open<'a>(
    context: &'a TaskContext<'a>,
    task: &MapTask<'a>,
    held: &Option<Arc<Held<'a>>>,
    spec: &InstanceSpec,
) -> Box<dyn TaskReader + 'a> {
    let split = SplitReader::new(task.clone(), context.cancel, spec.count, spec.replay);
    let reader: Box<dyn TaskReader + 'a> = match task.piece {
        Some(piece) => Box::new(PieceReader::new(split, piece, held.clone())),
        None => Box::new(split),
    };
    let guest_memory = context.loaded.step.options.limits.guest_memory;
    match context.loaded.maps_batches(task.source) {
        true => Box::new(LargeBatches::new(reader, guest_memory)),
        false => reader,
    }
}

impl<'a> Mapping<'a> {
    pub(super) fn new(
        context: &'a TaskContext<'a>,
        claim: &Claim<'a>,
        count: usize,
        dependencies: Dependencies,
    ) -> Self {
        let (task, held) = (claim.task.clone(), claim.held.clone());
        let input_name = context.loaded.step.sources[task.source].name.clone();
        let spec = InstanceSpec {
            input_name,
            dependencies,
            ..context.spec(Role::Mapper, task.index, count)
        };
        Self {
            context,
            reader: open(context, &task, &held, &spec),
            task,
            held,
            spec,
            announced: 0,
        }
    }

    fn guest_role(&self) -> Option<&'a GuestRole> {
        self.context.loaded.roles.mappers[self.task.source].guest_role()
    }

    /// Maps all the records but those that `bad` numbers, in rising order.
    pub(super) fn run(
        &mut self,
        outlet: &TaskCollector,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<GuestReport, MapError> {
        match self.guest_role() {
            Some(guest_role) if guest_role.guest.is_command() => {
                Ok(self.run_command(guest_role, outlet, skips)?)
            }
            Some(guest_role) => self.run_component(guest_role, outlet, bad, skips),
            None => {
                while self.reader.next_file()? {
                    while self.next_batch(outlet, skips)? {
                        outlet.clone().write(self.reader.batch())?;
                    }
                }
                Ok(GuestReport::default())
            }
        }
    }

    fn next_batch(&mut self, outlet: &TaskCollector, skips: &mut Skips<'_>) -> Result<bool> {
        let has_batch = self.reader.next_batch(&mut |error| {
            skips.take(|| error.clone())?;
            let Some((path, position)) = error.place() else {
                return Err(error);
            };
            let record = error.skippable_record().unwrap_or_default();
            outlet.write_skipped(path, *position, record)
        })?;
        if has_batch {
            self.credit_input();
            let read = self.reader.bytes_read();
            (self.context.observer)(Event::Progress {
                amount: read.saturating_sub(mem::replace(&mut self.announced, read)),
            });
        }
        Ok(has_batch)
    }

    /// What a module's own step wrote earns no disk, or the module could raise its own bound.
    fn credit_input(&self) {
        let LoadedStep { step, sandbox, .. } = self.context.loaded;
        match step.is_listed && !step.sources[self.task.source].reads_files() {
            true => sandbox.credit_output_only(self.reader.input_bytes()),
            false => sandbox.credit_input(self.reader.input_bytes()),
        }
    }

    /// A program learns its file from the environment, so each file gets a run of its own.
    fn run_command(
        &mut self,
        guest_role: &GuestRole,
        outlet: &TaskCollector,
        skips: &mut Skips<'_>,
    ) -> Result<GuestReport> {
        let mut guest_report = GuestReport::default();
        let mut spec = self.spec.clone();
        while self.reader.next_file()? {
            let mut protocol = streaming::protocol(&self.context.loaded.step.options, &spec);
            protocol.values_only = self.task.input.keys_are_positions;
            protocol
                .properties
                .extend(streaming::input_properties(&*self.reader, &spec));
            let mut source = |batch: &mut Batch| {
                let has_batch = self.next_batch(outlet, skips)?;
                batch.clone_from(self.reader.batch());
                Ok(has_batch)
            };
            let ran =
                guest_role
                    .guest
                    .run_command(&spec, &protocol, &mut source, &mut outlet.clone());
            guest_report.merge(ran.map_err(|fault| self.explain(fault, "on"))?);
            spec.segment += 1;
        }
        Ok(guest_report)
    }

    fn run_component(
        &mut self,
        guest_role: &GuestRole,
        outlet: &TaskCollector,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<GuestReport, MapError> {
        let mut guest_report = GuestReport::default();
        let mut bad = bad.iter().peekable();
        let mut instance = self.start(guest_role, Box::new(outlet.clone()))?;
        while self.reader.next_file()? {
            instance.set_input_path(self.reader.path().display().to_string());
            while self.next_batch(outlet, skips)? {
                let mut start = 0;
                while let Some(number) = bad.next_if(|number| **number < self.reader.records_read())
                {
                    let index = (number - self.reader.first()) as usize;
                    self.map(&mut instance, start..index)?;
                    guest_report.merge(self.clean_up(instance)?);
                    let reader = &self.reader;
                    outlet.write_skipped(
                        reader.path(),
                        reader.position(index),
                        &reader.record(index),
                    )?;
                    instance = self.start(guest_role, Box::new(outlet.clone()))?;
                    start = index + 1;
                }
                self.map(&mut instance, start..self.reader.batch().len)?;
            }
        }
        guest_report.merge(self.clean_up(instance)?);
        Ok(guest_report)
    }

    /// Returns the numbers of the records to skip, or fails on the first that `skips` cannot take.
    pub(super) fn find_bad_records(
        mut self,
        failed: BadRecord,
        skips: &mut Skips<'_>,
    ) -> Result<Vec<u64>> {
        let may_skip = self.context.loaded.step.options.job.skip_bad_records > 0;
        if failed.record.is_some() && !may_skip {
            skips.take(|| failed.error.clone())?;
        }
        self.spec.replay = true;
        // If the guest does not say which record failed, the second try gives it one record a call.
        for singly in [None, Some(if may_skip { 0 } else { failed.first })] {
            skips.give_back();
            self.reader = open(self.context, &self.task, &self.held, &self.spec);
            self.spec.segment = 0;
            match self.replay(singly, skips) {
                Ok(bad) if bad.is_empty() => break,
                Ok(bad) => return Ok(bad),
                Err(MapError::Fatal(error)) => return Err(error),
                Err(MapError::Record(_)) => {}
            }
        }
        Err(failed.error)
    }

    /// From record number `singly` on, each call gets one record.
    fn replay(&mut self, singly: Option<u64>, skips: &mut Skips<'_>) -> Result<Vec<u64>, MapError> {
        let guest_role = self
            .guest_role()
            .expect("only a component fails on a record");
        let mut bad = Vec::new();
        let mut instance = self.start(guest_role, self.replay_outlet())?;
        while self.reader.next_file()? {
            instance.set_input_path(self.reader.path().display().to_string());
            while self.reader.next_batch(&mut |_| Ok(()))? {
                self.credit_input();
                if self.maps_batches() {
                    instance = self.bisect(guest_role, instance, skips, &mut bad)?;
                    continue;
                }
                let is_single = singly.is_some_and(|first| self.reader.first() >= first);
                let mut start = 0;
                while start < self.reader.batch().len {
                    let end = if is_single {
                        start + 1
                    } else {
                        self.reader.batch().len
                    };
                    start = match self.map(&mut instance, start..end) {
                        Err(MapError::Record(BadRecord {
                            record: Some(number),
                            error,
                            ..
                        })) => {
                            // Earlier records may have used the memory up, so this one may be good.
                            if error.kind() == ErrorKind::Limit {
                                return Err(MapError::Fatal(error));
                            }
                            skips.take(|| error)?;
                            bad.push(number);
                            drop(instance);
                            instance = self.start(guest_role, self.replay_outlet())?;
                            (number - self.reader.first()) as usize + 1
                        }
                        outcome => outcome.map(|()| end)?,
                    };
                }
            }
        }
        Ok(bad)
    }

    fn maps_batches(&self) -> bool {
        self.context.loaded.maps_batches(self.task.source)
    }

    /// Maps the current batch, and halves any part that fails until it is one record. Adds such
    /// records to `bad`, and returns an instance that can go on.
    fn bisect(
        &mut self,
        guest_role: &GuestRole,
        mut instance: Instance,
        skips: &mut Skips<'_>,
        bad: &mut Vec<u64>,
    ) -> Result<Instance, MapError> {
        let mut parts = Vec::from([Range {
            start: 0,
            end: self.reader.batch().len,
        }]);
        while let Some(rows) = parts.pop() {
            let failed = match self.map(&mut instance, rows.clone()) {
                Err(MapError::Record(failed)) => failed,
                other => {
                    other?;
                    continue;
                }
            };
            if failed.error.kind() == ErrorKind::Limit {
                return Err(MapError::Fatal(failed.error));
            } else if let Some(number) = failed.record {
                skips.take(|| failed.error)?;
                bad.push(number);
            } else {
                let middle = rows.start.midpoint(rows.end);
                parts.extend([middle..rows.end, rows.start..middle]);
            }
            drop(instance);
            instance = self.start(guest_role, self.replay_outlet())?;
        }
        Ok(instance)
    }

    fn replay_outlet(&self) -> Box<dyn Outlet> {
        Box::new(SchemaCheck {
            committer: Arc::clone(&self.context.committer),
            is_shuffled: self.context.loaded.step.options.job.reducers() > 0,
        })
    }

    fn start(&mut self, guest_role: &GuestRole, outlet: Box<dyn Outlet>) -> Result<Instance> {
        self.spec.input_path = Some(self.reader.path().display().to_string());
        let started = guest_role
            .guest
            .start(guest_role.export, &self.spec, outlet);
        self.spec.segment += 1;
        started.map_err(|fault| self.explain(fault, "in setup, for"))
    }

    fn clean_up(&self, instance: Instance) -> Result<GuestReport> {
        instance
            .finish()
            .map_err(|fault| self.explain(fault, "in cleanup, after"))
    }

    fn map(&self, instance: &mut Instance, rows: Range<usize>) -> Result<(), MapError> {
        let outcome = match rows.len() {
            0 => Ok(()),
            length if length == self.reader.batch().len => instance.map(self.reader.batch()),
            _ => instance.map(&self.reader.batch().slice(rows.clone())),
        };
        outcome.map_err(|fault| match fault {
            Fault::Host(error) => MapError::Fatal(error),
            Fault::Guest(failure) => self.record_error(*failure, rows),
        })
    }

    fn record_error(&self, failure: GuestFailure, rows: Range<usize>) -> MapError {
        let (reader, is_repeatable) = (&self.reader, failure.repeatable);
        // A mapper of batches cannot tell which of several records it failed on.
        let index = (failure
            .index
            .filter(|_| rows.len() == 1 || !self.maps_batches()))
        .map(|index| rows.start + index);
        let position = reader.position(index.unwrap_or(rows.start));
        let mut headline = format!(
            "the mapper failed on {}, {position}",
            reader.path().display()
        );
        if index.is_none() {
            headline += &format!(" to {}", reader.position(rows.end - 1));
        }
        let subject = index.map(|index| {
            (
                "record",
                escape::excerpt(&reader.record(index), EXCERPT_BYTES),
            )
        });
        let error = failure
            .into_error(headline, subject)
            .at(reader.path(), position);
        if !is_repeatable {
            return MapError::Fatal(error);
        }
        let number = |index: usize| reader.first() + index as u64;
        MapError::Record(BadRecord {
            first: number(rows.start),
            record: index.map(number),
            error,
        })
    }

    fn explain(&self, fault: Fault, when: &str) -> Error {
        fault.into_error(|| format!("the mapper failed {when} {}", self.reader.path().display()))
    }
}
