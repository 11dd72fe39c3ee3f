//! Feeds one split to its mapper, and names the record that a component fails on.

use std::ops::Range;
use std::sync::Arc;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_sandbox::{
    Dependencies, Fault, GuestReport, Instance, InstanceSpec, Outlet, Role, Spare,
};

use super::collector::TaskCollector;
use super::large_batches::LargeBatches;
use super::piece::{Held, PieceReader};
use super::progress::MapProgress;
use super::queue::Claim;
use super::reader::TaskReader;
use super::skips::Skips;
use super::split_reader::SplitReader;
use super::{MapTask, TaskContext, streaming};
use crate::plan::{GuestRole, LoadedStep};

pub(super) enum MapError {
    Fatal(Error),
    Record(BadRecord),
}

/// A component failed by itself in `map`, so a replay would fail too.
pub(super) struct BadRecord {
    /// This is the number of the first record in the call that failed.
    pub first: u64,
    /// This is the number of the record that failed, if that is known.
    pub record: Option<u64>,
    pub error: Error,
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
    pub context: &'a TaskContext<'a>,
    task: MapTask<'a>,
    held: Option<Arc<Held<'a>>>,
    pub spec: InstanceSpec,
    pub reader: Box<dyn TaskReader + 'a>,
    progress: MapProgress,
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
        spare: Option<Spare>,
    ) -> Self {
        let (task, held) = (claim.task.clone(), claim.held.clone());
        let input_name = context.loaded.step.sources[task.source].name.clone();
        let spec = InstanceSpec {
            input_name,
            dependencies,
            spare,
            progress: claim.progress_by_record(count),
            ..context.spec(Role::Mapper, task.index, count)
        };
        Self {
            context,
            reader: open(context, &task, &held, &spec),
            task,
            held,
            spec,
            progress: MapProgress::new(claim),
        }
    }

    pub(super) fn guest_role(&self) -> Option<&'a GuestRole> {
        self.context.loaded.roles.mappers[self.task.source].guest_role()
    }

    /// Goes back to the first record, for a replay.
    pub(super) fn rewind(&mut self) {
        (self.spec.replay, self.spec.segment) = (true, 0);
        self.reader = open(self.context, &self.task, &self.held, &self.spec);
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
            Some(guest_role) if self.spec.spare.is_some() => {
                let mut instance = self.start(guest_role, Box::new(outlet.clone()))?;
                match self.run_stateless(&mut instance, outlet, bad, skips) {
                    Ok(()) => Ok(self.clean_up(instance)?),
                    Err(error) => {
                        instance.release();
                        Err(error)
                    }
                }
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
        }
        self.progress.follow(&*self.reader, &self.context.observer);
        Ok(has_batch)
    }

    /// What a module's own step wrote earns no disk, or the module could raise its own bound.
    pub(super) fn credit_input(&self) {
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

    /// Each bad record ends one instance and starts the next, as the edge of a split would.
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
                    self.set_aside(index, outlet)?;
                    instance = self.start(guest_role, Box::new(outlet.clone()))?;
                    start = index + 1;
                }
                self.map(&mut instance, start..self.reader.batch().len)?;
            }
        }
        guest_report.merge(self.clean_up(instance)?);
        Ok(guest_report)
    }

    /// A mapper with no state cannot tell where a record is missing, so it gets the rest at once.
    fn run_stateless(
        &mut self,
        instance: &mut Instance,
        outlet: &TaskCollector,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<(), MapError> {
        let mut bad = bad.iter().copied().peekable();
        while self.reader.next_file()? {
            instance.set_input_path(self.reader.path().display().to_string());
            while self.next_batch(outlet, skips)? {
                let (first, rows) = (self.reader.first(), 0..self.reader.batch().len);
                if (bad.peek()).is_none_or(|number| *number >= self.reader.records_read()) {
                    self.map(instance, rows)?;
                    continue;
                }
                let mut good = Vec::new();
                for index in rows.clone() {
                    match bad.next_if_eq(&(first + index as u64)) {
                        Some(_) => self.set_aside(index, outlet)?,
                        None => good.push(index),
                    }
                }
                if good.is_empty() {
                    continue;
                }
                let mut batch = self.reader.batch().clone();
                batch.retain(&good);
                instance.map(&batch).map_err(|mut fault| {
                    if let Fault::Guest(failure) = &mut fault {
                        failure.index = failure.index.map(|index| good[index]);
                    }
                    self.blame(fault, rows)
                })?;
            }
        }
        Ok(())
    }

    fn set_aside(&self, index: usize, outlet: &TaskCollector) -> Result<()> {
        let reader = &self.reader;
        outlet.write_skipped(reader.path(), reader.position(index), &reader.record(index))
    }

    pub(super) fn maps_batches(&self) -> bool {
        self.context.loaded.maps_batches(self.task.source)
    }

    pub(super) fn start(
        &mut self,
        guest_role: &GuestRole,
        outlet: Box<dyn Outlet>,
    ) -> Result<Instance> {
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

    pub(super) fn map(&self, instance: &mut Instance, rows: Range<usize>) -> Result<(), MapError> {
        let outcome = match rows.len() {
            0 => Ok(()),
            length if length == self.reader.batch().len => instance.map(self.reader.batch()),
            _ => instance.map(&self.reader.batch().slice(rows.clone())),
        };
        outcome.map_err(|fault| self.blame(fault, rows))
    }

    fn blame(&self, fault: Fault, rows: Range<usize>) -> MapError {
        let failure = match fault {
            Fault::Host(error) => return MapError::Fatal(error),
            Fault::Guest(failure) => *failure,
        };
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
        let subject = index.map(|index| ("record", escape::record(&reader.record(index))));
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

    pub(super) fn explain(&self, fault: Fault, when: &str) -> Error {
        fault.into_error(|| format!("the mapper failed {when} {}", self.reader.path().display()))
    }
}
