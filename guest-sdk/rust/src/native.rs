//! Runs a mapper over raw columns with no sandbox, as the benchmark's baseline. Not a stable API.

use std::cell::RefCell;

pub use crate::batch::{Column, Pairs, Strings};
use crate::batch::{Host, Task};
use crate::task::{self, MapTask};
use crate::{Mapper, Result};

/// One map task. Each call passes the main output to `write`, and drops counters and the rest.
pub struct NativeMapper(Box<dyn MapTask>);

impl NativeMapper {
    /// Makes an `M` and runs its setup.
    pub fn setup<M: Mapper>(
        config: Vec<(String, String)>,
        write: impl FnMut(&Pairs<'_>),
    ) -> Result<Self> {
        let mut task = task::mapper::<M>(Task {
            index: 0,
            count: 1,
            config,
            tracing: false,
        });
        task.setup(&Callback(RefCell::new(write)))?;
        Ok(Self(task))
    }

    /// Maps every record of `batch`.
    pub fn map(&mut self, batch: &Pairs<'_>, write: impl FnMut(&Pairs<'_>)) -> Result<()> {
        let outcome = self.0.map(batch, &Callback(RefCell::new(write)));
        outcome.map_err(|failure| failure.error)
    }

    /// Runs the mapper's cleanup.
    pub fn cleanup(mut self, write: impl FnMut(&Pairs<'_>)) -> Result<()> {
        self.0.cleanup(&Callback(RefCell::new(write)))
    }
}

struct Callback<F>(RefCell<F>);

impl<F: FnMut(&Pairs<'_>)> Host for Callback<F> {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>) {
        if output.is_none() {
            self.0.borrow_mut()(batch);
        }
    }
}
