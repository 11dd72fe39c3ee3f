//! Takes map output in any order, and gives each reducer its keys sorted and grouped.
//!
//! A [`Layout`](layout::Layout) turns each record into a sort key, whose plain byte order is the order that the
//! job asked for, and a payload. Nothing below it knows about types. A [`Collector`] gathers
//! records in a buffer and drains it as a sorted [`Run`], in memory or on disk. [`Sorted`] merges
//! the runs. Ties go to the earlier run, which keeps a key's values in input order. [`Records`]
//! turns the merged entries back into batches.

mod canonical;
mod collector;
#[cfg(test)]
mod encoding_tests;
mod entry;
mod exchange;
mod fold;
mod group_buffer;
mod join;
mod layout;
mod long_keys;
mod merge;
mod numeric_text;
mod order;
mod partition;
mod payload;
mod records;
mod run;
mod sample;
mod sort;
mod sort_buffer;
mod sort_key;
mod sorted;
mod storage;
mod table;
#[cfg(test)]
mod tests;
mod total;
mod widen;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use collector::{Collected, Collector, Combine, Combiner};
pub use fold::Fold;
pub use order::{FLAGS, SortOrder};
pub use partition::Partitioner;
pub use records::{Blocks, Records};
pub use sample::{Bounds, Sample};
pub use sorted::{KeyRange, Sorted};

use mrhost_batch::{Schema, StageTypes};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::threads::lock;

/// What a shuffle needs to know in advance.
pub struct Setup {
    pub order: SortOrder,
    pub partitions: usize,
    /// Buffers, runs kept in memory and merges may take this many bytes, all together.
    pub memory: usize,
    /// This many collectors or merges may be at work at once.
    pub threads: usize,
    /// Runs are spilled to this folder.
    pub folder: PathBuf,
    pub cancel: Cancel,
}

/// The state that the collectors of one job share.
pub struct Shuffle {
    setup: Setup,
    /// This shows early if two collectors have types that do not unify.
    types: StageTypes,
    side_types: join::SideTypes,
    storage: Arc<storage::Storage>,
    /// Buffers wait here between tasks, with their pages already mapped and their tables grown.
    idle_buffers: Mutex<Vec<collector::Buffers>>,
    /// This is set once few keys repeat, when grouping by hash before sorting would only cost time.
    keys_are_distinct: AtomicBool,
    /// A task that is tried again adds the same keys and priorities, which changes nothing.
    sample: Mutex<Sample>,
}

impl Shuffle {
    pub fn new(setup: Setup) -> Arc<Self> {
        Arc::new(Self {
            storage: storage::Storage::new(
                setup.folder.clone(),
                setup.memory / 8 * 3,
                setup.cancel.meter(),
            ),
            sample: Mutex::new(Sample::new(setup.partitions)),
            types: StageTypes::new(setup.order.compared()),
            side_types: join::SideTypes::default(),
            setup,
            idle_buffers: Mutex::default(),
            keys_are_distinct: AtomicBool::new(false),
        })
    }

    /// Takes the keys that the collectors have sampled for `--total-order`.
    pub fn take_sample(&self) -> Sample {
        std::mem::replace(&mut lock(&self.sample), Sample::new(self.setup.partitions))
    }

    fn unify(&self, earlier: &Schema, later: &Schema) -> Result<Schema> {
        earlier.unify(later, self.setup.order.compared(), "the mapper's output")
    }

    /// Returns the bytes that one thread may hold: in buffers to map, and in blocks to reduce.
    fn memory_per_thread(&self) -> usize {
        self.setup.memory / 2 / self.setup.threads
    }

    /// Returns the unit in which runs are read. Smaller blocks let more runs be merged in one pass.
    fn block_bytes(&self) -> usize {
        (self.memory_per_thread() / 2048).clamp(4 << 10, 64 << 10)
    }

    /// Returns how many partitions a run has: just one if the job's partitions are ranges of keys.
    fn hashed_partitions(&self) -> usize {
        if self.setup.order.total_order {
            1
        } else {
            self.setup.partitions
        }
    }
}
