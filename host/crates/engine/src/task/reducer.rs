//! Feeds sorted groups to a guest, as a reducer or a combiner, and finds the key that it fails on.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use mrhost_batch::{Batch, Groups, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::{self, lock};
use mrhost_sandbox::command::Protocol;
use mrhost_sandbox::{Fault, GuestReport, Instance, InstanceSpec, Outlet, Role, Spare};
use mrhost_shuffle::Records;

use super::crew::{Crew, LastTypes, Recording, Work, write_to};
use super::groups::{GroupReader, GroupShape};
use crate::plan::GuestRole;

/// Helpers start once a reducer has worked for this long, and for as long as its setup took.
const LEAST_TIME_ALONE: Duration = Duration::from_millis(30);
/// This many batches for each thread are read ahead of the reducer.
const BATCHES_AHEAD: usize = 4;
/// A helper gets no group that is larger than this, unless groups are whole in any case.
const MOST_SHARED_GROUP_BYTES: u64 = 1 << 20;
/// Helpers are dismissed once this many more of their batches were done again than were used.
const MOST_WASTED: isize = 16;

pub(super) struct Reducing<'a> {
    pub guest_role: &'a GuestRole,
    pub spec: &'a InstanceSpec,
    pub protocol: &'a Protocol,
    pub shape: GroupShape,
    /// A guest with no state may have an instance on each of this many threads.
    pub threads: usize,
}

/// What an instance reads and writes. Its clones share both.
#[derive(Clone)]
struct Link {
    groups: Arc<Mutex<GroupReader>>,
    output: Arc<Mutex<(Box<dyn Outlet>, LastTypes)>>,
}

impl Link {
    fn pass_on(&self, name: Option<&str>, batch: &Batch) -> Result<()> {
        let (outlet, types) = &mut *lock(&self.output);
        types.note(name, batch);
        write_to(&mut **outlet, name, batch)
    }

    fn has_types_of(&self, work: &Work) -> bool {
        let types = &lock(&self.output).1;
        (work.writes.iter()).all(|(name, batch)| types.has(name, batch))
    }
}

impl Outlet for Link {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.pass_on(None, batch)
    }

    fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        self.pass_on(Some(name), batch)
    }

    fn more_items(&mut self, items: &mut Batch) -> Result<bool> {
        lock(&self.groups).more_items(items)
    }
}

/// The batch of groups that an instance failed on, after so many `calls` that went well.
struct Failed {
    fault: Fault,
    groups: Arc<Groups>,
    calls: usize,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self {
            fault: error.into(),
            groups: Arc::default(),
            calls: 0,
        }
    }
}

/// Dismisses the helpers however the task ends, since it waits for their threads.
struct Dismissal<'a>(&'a Crew);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.dismiss();
    }
}

impl Reducing<'_> {
    /// Runs one instance over what `open` gives. Also counts the groups and records read.
    pub(super) fn run(
        &self,
        open: &dyn Fn() -> Result<Records>,
        mut outlet: impl Outlet + 'static,
    ) -> Result<(GuestReport, u64, u64)> {
        if self.guest_role.guest.is_command() {
            let mut records = open()?;
            let ran = self.guest_role.guest.run_command(
                self.spec,
                self.protocol,
                &mut |batch| records.next_pairs(batch),
                &mut outlet,
            );
            return Ok((
                ran.map_err(|fault| fault.into_error(|| self.headline("")))?,
                records.groups_read,
                records.records_read,
            ));
        }
        let replay_outlet = outlet.for_replay();
        let started = Instant::now();
        let (mut instance, link) = self.start(open()?, Box::new(outlet), false)?;
        let time_alone = (self.shape.is_shared && self.threads > 1)
            .then(|| started.elapsed().max(LEAST_TIME_ALONE));
        if let Err(failed) = self.feed(&mut instance, &link, time_alone) {
            drop((instance, link));
            return Err(self.explain(failed, open, replay_outlet));
        }
        let guest_report = instance
            .finish()
            .map_err(|fault| fault.into_error(|| self.headline(" in cleanup")))?;
        let records = &lock(&link.groups).records;
        Ok((guest_report, records.groups_read, records.records_read))
    }

    /// Gives every batch to `instance`. After `time_alone`, helpers share the rest.
    fn feed(
        &self,
        instance: &mut Instance,
        link: &Link,
        time_alone: Option<Duration>,
    ) -> Result<(), Failed> {
        let (started, mut groups, mut calls) = (Instant::now(), Groups::default(), 0);
        while time_alone.is_none_or(|time| started.elapsed() < time || instance.has_drifted()) {
            if !next_groups(link, &mut groups)? {
                return Ok(());
            }
            if let Err(fault) = instance.reduce(&groups) {
                let groups = groups.into();
                return Err(Failed {
                    fault,
                    groups,
                    calls,
                });
            }
            calls += 1;
        }
        let crew = Crew::default();
        thread::scope(|scope| {
            let _dismissal = Dismissal(&crew);
            self.start_helpers(scope, &crew, link);
            self.feed_with(&crew, instance, link, calls)
        })
    }

    /// The task needs no helper, so one that cannot start is only missed.
    fn start_helpers<'s>(&'s self, scope: &'s Scope<'s, '_>, crew: &'s Crew, link: &Link) {
        for _ in 1..self.threads {
            let recording = Recording::new(lock(&link.output).0.for_replay());
            let help = move || {
                let spec = InstanceSpec {
                    spare: Some(Spare::default()),
                    ..self.spec.clone()
                };
                let GuestRole { guest, export } = self.guest_role;
                let started = guest.start(*export, &spec, Box::new(recording.clone()));
                // Only the task's own setup counts.
                let started = started.and_then(|mut helper| helper.hand_over().map(|_| helper));
                if let Ok(helper) = started {
                    recording.take();
                    crew.help(helper, &recording);
                }
            };
            let _ = threads::builder().spawn_scoped(scope, help);
        }
    }

    fn feed_with(
        &self,
        crew: &Crew,
        instance: &mut Instance,
        link: &Link,
        mut calls: usize,
    ) -> Result<(), Failed> {
        // A batch whose last group may go on is not offered, and nothing is read past it.
        let mut ahead = VecDeque::<(Arc<Groups>, Option<Receiver<Work>>)>::new();
        let mut wasted = 0;
        loop {
            let mut reader = lock(&link.groups);
            while ahead.len() < BATCHES_AHEAD * self.threads
                && ahead.back().is_none_or(|(_, work)| work.is_some())
            {
                let mut groups = Groups::default();
                if !reader.next_groups_within(&mut groups, MOST_SHARED_GROUP_BYTES)? {
                    break;
                }
                let groups = Arc::new(groups);
                let work = (!reader.may_go_on).then(|| crew.offer(&groups));
                ahead.push_back((groups, work));
            }
            let Some((groups, work)) = ahead.pop_front() else {
                return Ok(());
            };
            reader.may_go_on = work.is_none();
            drop(reader);
            crew.withdraw(&groups);
            let done = match work.and_then(|work| work.recv().ok()) {
                Some(work) if link.has_types_of(&work) => {
                    wasted -= 1;
                    (work.writes.iter())
                        .try_for_each(|(name, batch)| link.pass_on(name.as_deref(), batch))?;
                    instance.adopt(work.guest_report)
                }
                work => {
                    wasted += isize::from(work.is_some());
                    if wasted > MOST_WASTED {
                        crew.dismiss();
                    }
                    instance.reduce(&groups)
                }
            };
            done.map_err(|fault| Failed {
                fault,
                groups,
                calls,
            })?;
            calls += 1;
        }
    }

    fn explain(
        &self,
        Failed {
            fault,
            groups,
            calls,
        }: Failed,
        open: &dyn Fn() -> Result<Records>,
        replay_outlet: Box<dyn Outlet>,
    ) -> Error {
        let failure = match fault {
            Fault::Host(error) => return error,
            Fault::Guest(failure) => failure,
        };
        let group = failure.index.or_else(|| {
            failure
                .repeatable
                .then(|| self.find_failing(open, calls, replay_outlet))?
        });
        let key = |group| print::excerpt(&groups.keys, group);
        let subject = group.map_or_else(
            || ("keys", format!("{} to {}", key(0), key(groups.len() - 1))),
            |group| ("key", key(group)),
        );
        failure.into_error(self.headline(""), Some(subject))
    }

    fn start(
        &self,
        records: Records,
        outlet: Box<dyn Outlet>,
        replay: bool,
    ) -> Result<(Instance, Link)> {
        let link = Link {
            groups: Arc::new(Mutex::new(GroupReader::new(records, self.shape))),
            output: Arc::new(Mutex::new((outlet, LastTypes::default()))),
        };
        let spec = InstanceSpec {
            replay,
            ..self.spec.clone()
        };
        let GuestRole { guest, export } = self.guest_role;
        let started = guest.start(*export, &spec, Box::new(link.clone()));
        let instance = started.map_err(|fault| fault.into_error(|| self.headline(" in setup")))?;
        Ok((instance, link))
    }

    /// Replays the `calls` that went well, then the next with one group at a time.
    fn find_failing(
        &self,
        open: &dyn Fn() -> Result<Records>,
        calls: usize,
        outlet: Box<dyn Outlet>,
    ) -> Option<usize> {
        let (mut instance, link) = self.start(open().ok()?, outlet, true).ok()?;
        let mut groups = Groups::default();
        for _ in 0..calls {
            next_groups(&link, &mut groups).ok()?;
            instance.reduce(&groups).ok()?;
        }
        next_groups(&link, &mut groups).ok()?;
        let found = (0..groups.len()).find_map(|group| {
            lock(&link.groups).may_go_on = group + 1 == groups.len();
            instance
                .reduce(&groups.single(group))
                .err()
                .map(|fault| (group, fault))
        });
        found.and_then(|(group, fault)| matches!(fault, Fault::Guest(_)).then_some(group))
    }

    fn headline(&self, when: &str) -> String {
        match self.spec.role {
            Role::Reducer => format!("the reducer of partition {} failed{when}", self.spec.index),
            role => format!("the {role} failed{when}"),
        }
    }
}

fn next_groups(link: &Link, groups: &mut Groups) -> Result<bool> {
    lock(&link.groups).next_groups(groups)
}
