//! The combiner of one collector, and what it counts.

use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Groups};
use mrhost_core::counters::Counters;
use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use mrhost_sandbox::command::Protocol;
use mrhost_sandbox::{Dependencies, Discard, GuestReport, InstanceSpec, Outlet, Role, Spare};
use mrhost_shuffle::{Collected, Collector, Combine, Combiner, Records};

use super::crew::Recording;
use super::groups::GroupShape;
use super::reducer::Reducing;
use super::{TaskContext, streaming};
use crate::plan::{GuestRole, RoleImpl};

pub(super) struct Combining {
    /// This is the index of the collector's first task.
    index: usize,
    dependencies: Dependencies,
    spare: Option<Spare>,
    guest_report: Arc<Mutex<GuestReport>>,
}

impl Combining {
    pub(super) fn new(index: usize, dependencies: Dependencies, spare: Option<Spare>) -> Self {
        Self {
            index,
            dependencies,
            spare,
            guest_report: Arc::default(),
        }
    }

    /// Returns the step's combiner, if it has one. The phase has `count` tasks.
    pub(super) fn combine(&self, context: &TaskContext<'_>, count: usize) -> Option<Combine> {
        match &context.loaded.roles.combiner {
            RoleImpl::Plain => None,
            RoleImpl::Fold(fold) => Some(Combine::Fold(*fold)),
            RoleImpl::Guest(guest_role) => {
                let spec = InstanceSpec {
                    dependencies: self.dependencies.clone(),
                    spare: self.spare.clone(),
                    ..context.spec(Role::Combiner, self.index, count)
                };
                Some(Combine::Guest(Box::new(GuestCombiner {
                    guest_role: guest_role.clone(),
                    protocol: streaming::protocol(&context.loaded.step.options, &spec),
                    shape: GroupShape::of(context.loaded, guest_role, Role::Combiner),
                    // Without a reducer of the job's own, the combiner's work is the result.
                    is_optional: self.spare.is_some()
                        && !matches!(context.loaded.roles.reducer, RoleImpl::Plain),
                    spec,
                    guest_report: Arc::clone(&self.guest_report),
                })))
            }
        }
    }

    pub(super) fn output_bytes(&self) -> u64 {
        lock(&self.guest_report).output_bytes
    }

    pub(super) fn count(&self, collected: &Collected, counters: &mut Counters) {
        counters.merge(&lock(&self.guest_report).counters);
        counters.add_host("COMBINE_INPUT_RECORDS", collected.combine_input_records);
        counters.add_host("COMBINE_OUTPUT_RECORDS", collected.combine_output_records);
    }
}

/// Starts an instance for each buffer of map output, as Hadoop does for each spill.
struct GuestCombiner {
    guest_role: GuestRole,
    spec: InstanceSpec,
    protocol: Protocol,
    shape: GroupShape,
    /// The guest keeps no state, and a reducer follows it.
    is_optional: bool,
    guest_report: Arc<Mutex<GuestReport>>,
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
            threads: 1,
        };
        let (guest_report, ..) = reducing.run(&|| Ok(open()), ToCollector(Arc::clone(output)))?;
        lock(&self.guest_report).merge(guest_report);
        self.spec.segment += 1;
        Ok(())
    }

    /// A combiner that changes a lone value breaks the contract, but its job may count on that.
    fn may_be_left_out(&mut self, sample: &Batch) -> bool {
        if !self.is_optional {
            return false;
        }
        let mut lone = Groups {
            keys: sample.keys.clone(),
            key_names: sample.names.keys.clone(),
            ends: (1..=sample.len as u32).collect(),
            items: sample.clone(),
        };
        lone.items.keys.clear();
        lone.items.names.keys.clear();
        let spec = InstanceSpec {
            replay: true,
            ..self.spec.clone()
        };
        let recording = Recording::new(Box::new(Discard));
        let GuestRole { guest, export } = &self.guest_role;
        let Ok(mut instance) = guest.start(*export, &spec, Box::new(recording.clone())) else {
            return false;
        };
        let has_run = instance.reduce(&lone).is_ok();
        instance.release();
        has_run && matches!(&recording.take()[..], [(None, written)] if written == sample)
    }
}
