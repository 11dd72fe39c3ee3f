//! Feeds sorted groups to a guest, as a reducer or a combiner, and finds the key that it fails on.

use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Groups, print};
use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use mrhost_sandbox::command::Protocol;
use mrhost_sandbox::{Fault, GuestReport, Instance, InstanceSpec, Outlet, Role};
use mrhost_shuffle::{Collector, Combiner, Records};

use super::groups::{GroupReader, GroupShape};
use crate::plan::GuestRole;

pub(super) struct Reducing<'a> {
    pub guest_role: &'a GuestRole,
    pub spec: &'a InstanceSpec,
    pub protocol: &'a Protocol,
    pub shape: GroupShape,
}

/// Wraps an outlet, so that a guest can also ask it for the rest of a long group.
struct WithItems(Box<dyn Outlet>, Arc<Mutex<GroupReader>>);

impl Outlet for WithItems {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        self.0.write_named(name, batch)
    }

    fn more_items(&mut self, items: &mut Batch) -> Result<bool> {
        lock(&self.1).more_items(items)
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
        let (mut instance, source) = self.start(open()?, Box::new(outlet), false)?;
        let (mut groups, mut calls) = (Groups::default(), 0);
        while next_groups(&source, &mut groups)? {
            let failure = match instance.reduce(&groups) {
                Ok(()) => {
                    calls += 1;
                    continue;
                }
                Err(Fault::Host(error)) => return Err(error),
                Err(Fault::Guest(failure)) => failure,
            };
            drop((instance, source));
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
            return Err(failure.into_error(self.headline(""), Some(subject)));
        }
        let guest_report = instance
            .finish()
            .map_err(|fault| fault.into_error(|| self.headline(" in cleanup")))?;
        let records = &lock(&source).records;
        Ok((guest_report, records.groups_read, records.records_read))
    }

    fn start(
        &self,
        records: Records,
        outlet: Box<dyn Outlet>,
        replay: bool,
    ) -> Result<(Instance, Arc<Mutex<GroupReader>>)> {
        let source = Arc::new(Mutex::new(GroupReader::new(records, self.shape)));
        let spec = InstanceSpec {
            replay,
            ..self.spec.clone()
        };
        let started = self.guest_role.guest.start(
            self.guest_role.export,
            &spec,
            Box::new(WithItems(outlet, Arc::clone(&source))),
        );
        Ok((
            started.map_err(|fault| fault.into_error(|| self.headline(" in setup")))?,
            source,
        ))
    }

    /// Replays the `calls` that went well, then the next with one group at a time.
    fn find_failing(
        &self,
        open: &dyn Fn() -> Result<Records>,
        calls: usize,
        outlet: Box<dyn Outlet>,
    ) -> Option<usize> {
        let (mut instance, source) = self.start(open().ok()?, outlet, true).ok()?;
        let mut groups = Groups::default();
        for _ in 0..calls {
            next_groups(&source, &mut groups).ok()?;
            instance.reduce(&groups).ok()?;
        }
        next_groups(&source, &mut groups).ok()?;
        let found = (0..groups.len()).find_map(|group| {
            lock(&source).may_go_on = group + 1 == groups.len();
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

fn next_groups(source: &Mutex<GroupReader>, groups: &mut Groups) -> Result<bool> {
    lock(source).next_groups(groups)
}

/// Starts an instance for each buffer of map output, as Hadoop does for each spill.
pub(super) struct GuestCombiner {
    pub guest_role: GuestRole,
    pub spec: InstanceSpec,
    pub protocol: Protocol,
    pub shape: GroupShape,
    pub guest_report: Arc<Mutex<GuestReport>>,
}

struct ToCollector(Arc<Mutex<Collector>>);

impl Outlet for ToCollector {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        lock(&self.0).add(batch)
    }
}

impl Combiner for GuestCombiner {
    fn combine(
        &mut self,
        open: &dyn Fn() -> Records,
        output: &Arc<Mutex<Collector>>,
    ) -> Result<()> {
        let reducing = Reducing {
            guest_role: &self.guest_role,
            spec: &self.spec,
            protocol: &self.protocol,
            shape: self.shape,
        };
        let (guest_report, ..) = reducing.run(&|| Ok(open()), ToCollector(Arc::clone(output)))?;
        lock(&self.guest_report).merge(guest_report);
        self.spec.segment += 1;
        Ok(())
    }
}
