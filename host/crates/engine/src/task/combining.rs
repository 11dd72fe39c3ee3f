//! The combiner of one collector, and what it counts.

use std::sync::{Arc, Mutex};

use mrhost_core::counters::Counters;
use mrhost_core::threads::lock;
use mrhost_sandbox::{Dependencies, GuestReport, InstanceSpec, Role};
use mrhost_shuffle::{Collected, Combine};

use super::groups::GroupShape;
use super::reducer::GuestCombiner;
use super::{TaskContext, streaming};
use crate::plan::RoleImpl;

pub(super) struct Combining {
    /// This is the index of the collector's first task.
    index: usize,
    dependencies: Dependencies,
    guest_report: Arc<Mutex<GuestReport>>,
}

impl Combining {
    pub(super) fn new(index: usize, dependencies: Dependencies) -> Self {
        Self {
            index,
            dependencies,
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
                    ..context.spec(Role::Combiner, self.index, count)
                };
                Some(Combine::Guest(Box::new(GuestCombiner {
                    guest_role: guest_role.clone(),
                    protocol: streaming::protocol(&context.loaded.step.options, &spec),
                    shape: GroupShape::of(context.loaded, guest_role, Role::Combiner),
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
