//! Runs untrusted WebAssembly. This is the only module that names wasmtime.
//!
//! A [`Sandbox`] loads a file as a [`Guest`]. A task then starts an [`Instance`] of a component
//! and hands it batches, or runs a WASI [`command`] over lines. Either way all that the guest
//! writes is checked, charged to the job's budget and passed to the task's [`Outlet`].

mod budget;
pub mod bundle;
mod cache;
mod clock;
pub mod command;
pub mod compiler;
mod context;
mod coverage;
mod dependencies;
mod engine;
mod fault;
mod guest;
mod instance;
mod journal;
mod limits;
mod memory;
mod methods;
mod prepare;
mod profile;
mod progress;
mod python_stack;
mod random;
mod reader;
mod reuse;
mod side_files;
mod state;
mod stdio;
mod streaming;
mod wire;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use budget::Usage;
pub use cache::SHARED_CACHE_VARIABLE;
pub use coverage::Coverage;
pub use dependencies::{Dependencies, FactSet, TaskFact};
pub use fault::{Fault, GuestFailure};
pub use guest::Inspection;
pub use guest::{CompiledGuest, Guest};
pub use instance::Instance;
pub use journal::GuestReport;
pub use limits::{COMPILER_FLAGS, FLAGS, Limits};
pub use profile::Profile;
pub use progress::Progress;
pub use reader::{GuestReader, InputStream, ReadFault, SplitRange};
pub use reuse::Spare;

use mrhost_batch::Batch;
use mrhost_core::cancel::Cancel;
use mrhost_core::counters::{Counters, HOST_GROUP};
use mrhost_core::error::Result;
use mrhost_core::event::{Event, Observer};
use mrhost_core::threads::lock;

/// An interface of the contract that a guest may export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Mapper,
    Combiner,
    Partitioner,
    Reducer,
    Driver,
    Reader,
}

impl Role {
    pub const ALL: [Self; 6] = [
        Self::Mapper,
        Self::Combiner,
        Self::Partitioner,
        Self::Reducer,
        Self::Driver,
        Self::Reader,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Partitioner => "partitioner",
            Self::Reducer => "reducer",
            Self::Driver => "driver",
            Self::Reader => "reader",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// All that one instance can learn about its task. Instances with equal specs behave alike.
#[derive(Clone, Debug)]
pub struct InstanceSpec {
    /// This is what the instance does for the job. A guest's reducer may serve as the combiner.
    pub role: Role,
    /// This is the step's position in the job, from 0.
    pub step: u32,
    pub index: usize,
    pub count: usize,
    /// This tells apart the instances that work on one split, so that their random numbers differ.
    pub segment: usize,
    pub config: Arc<Vec<(String, String)>>,
    /// This folder holds copies of the side files and nothing else.
    pub side_files: Option<PathBuf>,
    pub input_name: Option<String>,
    pub input_path: Option<String>,
    /// The host is looking for a failing record: the guest traces, and its log is not shown.
    pub replay: bool,
    /// In this replay the mapper passes over the records that it fails on, and does not trace.
    pub skims: bool,
    /// If this is set the guest traces, so that its progress within a batch shows.
    pub progress: Option<Arc<Progress>>,
    /// This notes which of these facts the instance reads.
    pub dependencies: Dependencies,
    /// This is set for a role that keeps no state, whose instance may have served other tasks.
    pub spare: Option<Spare>,
}

impl InstanceSpec {
    /// Makes the spec of a driver, which belongs to no task.
    pub fn of_driver(config: Vec<(String, String)>, side_files: Option<PathBuf>) -> Self {
        Self {
            role: Role::Driver,
            step: 0,
            index: 0,
            count: 1,
            segment: 0,
            config: config.into(),
            side_files,
            input_name: None,
            input_path: None,
            replay: false,
            skims: false,
            progress: None,
            dependencies: Dependencies::default(),
            spare: None,
        }
    }

    fn task(&self, guest: &Guest) -> wire::Task<'_> {
        let told = |fact, number: usize| match guest.asks_for_task {
            true => 0,
            false => {
                self.dependencies.add(fact);
                number as u32
            }
        };
        wire::Task {
            index: told(TaskFact::Index, self.index),
            count: told(TaskFact::Count, self.count),
            config: &self.config,
            tracing: (self.replay || self.progress.is_some()) && !self.skims,
        }
    }
}

/// The task's side of a guest's `context`. Batches that arrive are well formed and not empty.
pub trait Outlet: Send {
    fn write(&mut self, batch: &Batch) -> Result<()>;

    fn write_named(&mut self, _name: &str, _batch: &Batch) -> Result<()> {
        unreachable!("only mappers and reducers get this far")
    }

    /// Returns an outlet for a replay. It keeps nothing, but fails where this one finds a misfit.
    fn for_replay(&self) -> Box<dyn Outlet> {
        Box::new(Discard)
    }

    /// Fills `items` with more of the current group, or returns false at its end.
    fn more_items(&mut self, _items: &mut Batch) -> Result<bool> {
        Ok(false)
    }
}

/// The outlet of a replay, whose output is not wanted, and of a role that may not write.
pub struct Discard;

impl Outlet for Discard {
    fn write(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn write_named(&mut self, _: &str, _: &Batch) -> Result<()> {
        Ok(())
    }
}

/// What has been measured of a step's guests, whether or not their tasks succeeded.
#[derive(Default, Serialize, Deserialize)]
pub struct Measures {
    /// It has no samples without `--profile`.
    pub profile: Profile,
    pub coverage: Coverage,
}

/// The engine and the budget that the guests of one job step share.
pub struct Sandbox {
    runtime: engine::Runtime,
    budget: Arc<budget::Budget>,
    profile: Arc<Mutex<Profile>>,
    coverage: Arc<Mutex<Coverage>>,
    /// Modules are compiled by running this program, or in this process if there is none.
    compiler: Option<PathBuf>,
}

impl Sandbox {
    /// Makes a sandbox for up to `threads` tasks at once.
    pub fn new(
        limits: Limits,
        threads: usize,
        compiler: Option<PathBuf>,
        cancel: Cancel,
        observer: Observer,
    ) -> Result<Arc<Self>> {
        let budget = Arc::new(budget::Budget::new(limits, cancel, observer));
        Ok(Arc::new(Self {
            runtime: engine::Runtime::start(threads, budget.limits.is_profiled)?,
            profile: Arc::default(),
            coverage: Arc::default(),
            budget,
            compiler,
        }))
    }

    pub fn limits(&self) -> &Limits {
        &self.budget.limits
    }

    pub fn cancel(&self) -> &Cancel {
        &self.budget.cancel
    }

    /// Returns the path of the mrhost binary, if child processes can be started.
    pub fn program(&self) -> Option<&Path> {
        self.compiler.as_deref()
    }

    pub fn observer(&self) -> &Observer {
        &self.budget.observer
    }

    /// Bounds the disk that the step's output may take, by what its guests may write.
    pub fn bound_disk(&self) {
        self.budget.bound_disk();
    }

    /// Notes what writes the step's records, which decides how far input raises the disk's bound.
    pub fn set_writers(&self, has_guests: bool, has_plain_mapper: bool) {
        self.budget.set_writers(has_guests, has_plain_mapper);
    }

    /// Starts a step, or a round of one, with all of `--max-output` to draw on.
    pub fn begin_round(&self, number: u32) {
        self.budget.begin_round(number);
    }

    pub fn round(&self) -> u32 {
        self.budget.round()
    }

    /// The input from now on does not raise the bound on the disk.
    pub fn stop_earning_disk(&self) {
        self.budget.stop_earning_disk();
    }

    pub fn observe(&self, event: Event<'_>) {
        (self.budget.observer)(event);
    }

    pub fn take_measures(&self) -> Measures {
        Measures {
            profile: std::mem::take(&mut lock(&self.profile)),
            coverage: std::mem::take(&mut lock(&self.coverage)),
        }
    }

    /// Adds what another process has measured.
    pub fn add_measures(&self, measures: &Measures) {
        lock(&self.profile).merge(&measures.profile, "");
        lock(&self.coverage).merge(&measures.coverage);
    }

    /// Returns the facts that the guests have read, here or in other processes.
    pub fn dependencies(&self) -> &Dependencies {
        &self.budget.dependencies
    }

    pub fn usage(&self) -> Usage {
        self.budget.usage()
    }

    /// Counts what guests in another process have used against this step's limits.
    pub fn charge(&self, usage: &Usage) -> Result<()> {
        (self.budget.charge(usage)).map_err(fault::Violation::into_error)
    }

    /// Counts a task of an earlier run, with these `counters`, against this step's limits.
    pub fn charge_replay(
        &self,
        input_bytes: u64,
        output_bytes: u64,
        counters: &Counters,
        facts: FactSet,
    ) -> Result<()> {
        let own = counters.iter().filter(|counter| counter.0 != HOST_GROUP);
        self.charge(&Usage {
            input_bytes,
            output_bytes,
            facts,
            counters: own
                .map(|(group, name, _)| (group.into(), name.into()))
                .collect(),
        })
    }

    /// Shows a line that a guest in another process has printed, if the log has room.
    pub fn log(&self, line: String) {
        self.budget.log(|| line);
    }

    /// Raises the default of `--max-output` for input that a mapper is about to get.
    pub fn credit_input(&self, bytes: usize) {
        self.budget.credit_input(bytes);
    }

    /// Works like [`Self::credit_input`], but leaves the bound on the disk as it is.
    pub fn credit_output_only(&self, bytes: usize) {
        self.budget.credit_output_only(bytes);
    }
}
