//! Feeds one split to its mapper, and finds the records that a component fails on.
//!
//! A task first runs as if all were well. If a record fails, a replay whose output is dropped finds
//! every bad record, and a last pass treats each as a split boundary. So nothing needs undoing, and
//! the cost does not grow with the number of bad records.

use std::mem;
use std::ops::Range;

use super::feed::{Feed, MapTask};
use super::outlet::TaskOutlet;
use super::skips::Skips;
use super::{Context, streaming};
use crate::batch::Batch;
use crate::error::{Error, ErrorKind, Result};
use crate::escape;
use crate::event::Event;
use crate::job::plan::Player;
use crate::sandbox::{Assignment, Blame, Discard, Fault, Instance, Outlet, Role, Tally};

const EXCERPT_BYTES: usize = 200;

pub(super) enum Failure {
    Fatal(Error),
    Record(Failed),
}

/// A component failed by itself in `map`, so a replay would fail too.
pub(super) struct Failed {
    /// The number of the first record of that call.
    first: u64,
    /// The one that failed, if that is known.
    record: Option<u64>,
    error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Fatal(error) | Failure::Record(Failed { error, .. })) = failure;
        error
    }
}

pub(super) struct Mapping<'a> {
    context: &'a Context<'a>,
    task: &'a MapTask<'a>,
    assignment: Assignment,
    pub feed: Feed<'a>,
    /// The bytes that the progress display knows of.
    announced: u64,
}

impl<'a> Mapping<'a> {
    pub(super) fn new(context: &'a Context<'a>, task: &'a MapTask<'a>, count: usize) -> Self {
        let input_name = context.loaded.step.sources[task.source].name.clone();
        let assignment = Assignment {
            input_name,
            ..context.assignment(Role::Mapper, task.index, count)
        };
        Self {
            context,
            task,
            assignment,
            feed: task.feed(context.cancel),
            announced: 0,
        }
    }

    fn player(&self) -> Option<&'a Player> {
        self.context.loaded.roles.mappers[self.task.source].player()
    }

    /// Maps all the records but those that `bad` numbers, in rising order.
    pub(super) fn run(
        &mut self,
        outlet: &TaskOutlet,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<Tally, Failure> {
        match self.player() {
            Some(player) if player.guest.is_command() => {
                Ok(self.run_command(player, outlet, skips)?)
            }
            Some(player) => self.run_component(player, outlet, bad, skips),
            None => {
                while self.feed.next_file()? {
                    while self.next_batch(outlet, skips)? {
                        outlet.clone().write(&self.feed.batch)?;
                    }
                }
                Ok(Tally::default())
            }
        }
    }

    fn next_batch(&mut self, outlet: &TaskOutlet, skips: &mut Skips<'_>) -> Result<bool> {
        let has_batch = self.feed.next_batch(&mut |error| {
            skips.take(|| error.clone())?;
            let Some((path, position)) = error.place() else {
                return Err(error);
            };
            let record = error.skippable_record().unwrap_or_default();
            outlet.with_attempt(|attempt| attempt.write_skipped(path, *position, record))
        })?;
        if has_batch {
            self.context
                .loaded
                .sandbox
                .credit_input(self.feed.batch.byte_len());
            let read = self.feed.bytes_read();
            (self.context.observer)(Event::Progress {
                amount: read.saturating_sub(mem::replace(&mut self.announced, read)),
            });
        }
        Ok(has_batch)
    }

    /// A program learns its file from the environment, so each file gets a run of its own.
    fn run_command(
        &mut self,
        player: &Player,
        outlet: &TaskOutlet,
        skips: &mut Skips<'_>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut assignment = self.assignment.clone();
        while self.feed.next_file()? {
            let mut protocol = streaming::protocol(&self.context.loaded.step.options, &assignment);
            protocol.values_only = self.task.input.keys_are_positions;
            protocol
                .properties
                .extend(streaming::input_properties(&self.feed, &assignment));
            let mut source = |batch: &mut Batch| {
                let has_batch = self.next_batch(outlet, skips)?;
                batch.clone_from(&self.feed.batch);
                Ok(has_batch)
            };
            let ran =
                player
                    .guest
                    .run_command(&assignment, &protocol, &mut source, &mut outlet.clone());
            tally.merge(ran.map_err(|fault| self.explain(fault, "on"))?);
            assignment.segment += 1;
        }
        Ok(tally)
    }

    fn run_component(
        &mut self,
        player: &Player,
        outlet: &TaskOutlet,
        bad: &[u64],
        skips: &mut Skips<'_>,
    ) -> Result<Tally, Failure> {
        let mut tally = Tally::default();
        let mut bad = bad.iter().peekable();
        let mut instance = self.start(player, Box::new(outlet.clone()))?;
        while self.feed.next_file()? {
            instance.set_input_path(self.feed.path().display().to_string());
            while self.next_batch(outlet, skips)? {
                let mut start = 0;
                while let Some(number) = bad.next_if(|number| **number < self.feed.records_read()) {
                    let index = (number - self.feed.first) as usize;
                    self.map(&mut instance, start..index)?;
                    tally.merge(self.clean_up(instance)?);
                    let feed = &self.feed;
                    outlet.with_attempt(|attempt| {
                        attempt.write_skipped(
                            feed.path(),
                            feed.position(index),
                            &feed.record(index),
                        )
                    })?;
                    instance = self.start(player, Box::new(outlet.clone()))?;
                    start = index + 1;
                }
                self.map(&mut instance, start..self.feed.batch.len)?;
            }
        }
        tally.merge(self.clean_up(instance)?);
        Ok(tally)
    }

    /// Numbers the records to skip, or fails with the first that `skips` has no room for.
    pub(super) fn find_bad_records(
        mut self,
        failed: Failed,
        skips: &mut Skips<'_>,
    ) -> Result<Vec<u64>> {
        let may_skip = self.context.loaded.step.options.job.skip_bad_records > 0;
        if failed.record.is_some() && !may_skip {
            skips.take(|| failed.error.clone())?;
        }
        self.assignment.replay = true;
        // A guest that does not trace can be pinned down only by giving it one record a call.
        for singly in [None, Some(if may_skip { 0 } else { failed.first })] {
            skips.give_back();
            (self.feed, self.assignment.segment) = (self.task.feed(self.context.cancel), 0);
            match self.replay(singly, skips) {
                Ok(bad) if bad.is_empty() => break,
                Ok(bad) => return Ok(bad),
                Err(Failure::Fatal(error)) => return Err(error),
                Err(Failure::Record(_)) => {}
            }
        }
        Err(failed.error)
    }

    /// From record number `singly` on, each call gets one record.
    fn replay(&mut self, singly: Option<u64>, skips: &mut Skips<'_>) -> Result<Vec<u64>, Failure> {
        let player = self.player().expect("only a component fails on a record");
        let mut bad = Vec::new();
        let mut instance = self.start(player, Box::new(Discard))?;
        while self.feed.next_file()? {
            instance.set_input_path(self.feed.path().display().to_string());
            while self.feed.next_batch(&mut |_| Ok(()))? {
                self.context
                    .loaded
                    .sandbox
                    .credit_input(self.feed.batch.byte_len());
                let is_single = singly.is_some_and(|first| self.feed.first >= first);
                let mut start = 0;
                while start < self.feed.batch.len {
                    let end = if is_single {
                        start + 1
                    } else {
                        self.feed.batch.len
                    };
                    start = match self.map(&mut instance, start..end) {
                        Err(Failure::Record(Failed {
                            record: Some(number),
                            error,
                            ..
                        })) => {
                            // Earlier records may have used the memory up, so this one may be good.
                            if error.kind() == ErrorKind::Limit {
                                return Err(Failure::Fatal(error));
                            }
                            skips.take(|| error)?;
                            bad.push(number);
                            drop(instance);
                            instance = self.start(player, Box::new(Discard))?;
                            (number - self.feed.first) as usize + 1
                        }
                        outcome => outcome.map(|()| end)?,
                    };
                }
            }
        }
        Ok(bad)
    }

    fn start(&mut self, player: &Player, outlet: Box<dyn Outlet>) -> Result<Instance> {
        self.assignment.input_path = Some(self.feed.path().display().to_string());
        let started = player.guest.start(player.export, &self.assignment, outlet);
        self.assignment.segment += 1;
        started.map_err(|fault| self.explain(fault, "in setup, for"))
    }

    fn clean_up(&self, instance: Instance) -> Result<Tally> {
        instance
            .finish()
            .map_err(|fault| self.explain(fault, "in cleanup, after"))
    }

    fn map(&self, instance: &mut Instance, rows: Range<usize>) -> Result<(), Failure> {
        let outcome = match rows.len() {
            0 => Ok(()),
            length if length == self.feed.batch.len => instance.map(&self.feed.batch),
            _ => instance.map(&self.feed.batch.slice(rows.clone())),
        };
        outcome.map_err(|fault| match fault {
            Fault::Host(error) => Failure::Fatal(error),
            Fault::Guest(blame) => self.blame(*blame, rows),
        })
    }

    fn blame(&self, blame: Blame, rows: Range<usize>) -> Failure {
        let (feed, is_repeatable) = (&self.feed, blame.repeatable);
        let index = blame.index.map(|index| rows.start + index);
        let position = feed.position(index.unwrap_or(rows.start));
        let mut headline = format!("the mapper failed on {}, {position}", feed.path().display());
        if index.is_none() {
            headline += &format!(" to {}", feed.position(rows.end - 1));
        }
        let subject = index.map(|index| {
            (
                "record",
                escape::excerpt(&feed.record(index), EXCERPT_BYTES),
            )
        });
        let error = blame
            .into_error(headline, subject)
            .at(feed.path(), position);
        if !is_repeatable {
            return Failure::Fatal(error);
        }
        let number = |index: usize| feed.first + index as u64;
        Failure::Record(Failed {
            first: number(rows.start),
            record: index.map(number),
            error,
        })
    }

    fn explain(&self, fault: Fault, when: &str) -> Error {
        fault.into_error(|| format!("the mapper failed {when} {}", self.feed.path().display()))
    }
}
