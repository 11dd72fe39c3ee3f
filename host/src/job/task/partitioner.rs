//! A guest as the shuffle's partitioner.

use crate::batch::{Column, print};
use crate::error::Result;
use crate::job::plan::Player;
use crate::sandbox::{Assignment, Discard, Fault, Instance};
use crate::shuffle::Partitioner;

pub(super) struct GuestPartitioner {
    player: Player,
    assignment: Assignment,
    instance: Option<Instance>,
}

impl GuestPartitioner {
    pub(super) fn new(player: Player, assignment: Assignment) -> Self {
        Self {
            player,
            assignment,
            instance: None,
        }
    }

    fn start(&self, replay: bool) -> Result<Instance> {
        let assignment = Assignment {
            replay,
            ..self.assignment.clone()
        };
        let started = self
            .player
            .guest
            .start(self.player.export, &assignment, Box::new(Discard));
        started.map_err(|fault| fault.into_error(|| "the partitioner failed in setup".into()))
    }

    /// A partition depends on its key alone, so a fresh instance fails on the same one.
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
        let blame = match instance.partition(keys, length, partitions) {
            Ok(numbers) => {
                self.instance = Some(instance);
                return Ok(numbers);
            }
            Err(Fault::Host(error)) => return Err(error),
            Err(Fault::Guest(blame)) => blame,
        };
        drop(instance);
        let row = blame.index.or_else(|| {
            blame
                .repeatable
                .then(|| self.find_failing(keys, length, partitions))?
        });
        Err(blame.into_error(
            "the partitioner failed".into(),
            row.map(|row| ("key", print::excerpt(keys, row))),
        ))
    }
}
