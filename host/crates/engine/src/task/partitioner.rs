//! A guest as the shuffle's partitioner.

use mrhost_batch::{Column, print};
use mrhost_core::error::Result;
use mrhost_sandbox::{Discard, Fault, Instance, InstanceSpec};
use mrhost_shuffle::Partitioner;

use crate::plan::GuestRole;

pub(super) struct GuestPartitioner {
    guest_role: GuestRole,
    spec: InstanceSpec,
    instance: Option<Instance>,
}

impl GuestPartitioner {
    pub(super) fn new(guest_role: GuestRole, spec: InstanceSpec) -> Self {
        Self {
            guest_role,
            spec,
            instance: None,
        }
    }

    fn start(&self, replay: bool) -> Result<Instance> {
        let spec = InstanceSpec {
            replay,
            ..self.spec.clone()
        };
        let started = self
            .guest_role
            .guest
            .start(self.guest_role.export, &spec, Box::new(Discard));
        started.map_err(|fault| fault.into_error(|| "the partitioner failed in setup".into()))
    }

    /// A partition depends on its key alone, so a fresh instance fails on the same key.
    fn find_failing(&self, keys: &[Column], length: usize, partitions: u32) -> Option<usize> {
        let mut instance = self.start(true).ok()?;
        (0..length).find(|&row| {
            let key: Vec<_> = keys
                .iter()
                .map(|column| column.slice(row..row + 1))
                .collect();
            instance.partition(&key, 1, partitions).is_err()
        })
    }
}

impl Partitioner for GuestPartitioner {
    fn partition(&mut self, keys: &[Column], length: usize, partitions: u32) -> Result<Vec<u32>> {
        let mut instance = self.instance.take().map_or_else(|| self.start(false), Ok)?;
        let failure = match instance.partition(keys, length, partitions) {
            Ok(numbers) => {
                self.instance = Some(instance);
                return Ok(numbers);
            }
            Err(Fault::Host(error)) => return Err(error),
            Err(Fault::Guest(failure)) => failure,
        };
        drop(instance);
        let row = failure.index.or_else(|| {
            failure
                .repeatable
                .then(|| self.find_failing(keys, length, partitions))?
        });
        Err(failure.into_error(
            "the partitioner failed".into(),
            row.map(|row| ("key", print::excerpt(keys, row))),
        ))
    }
}
