//! The store of one instance: its WASI world, its limits and its link to the task.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::flag::show_duration;
use mrhost_core::threads::lock;
use wasmtime::{CallHook, Store, UpdateDeadline};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, WasiCtxView, WasiView};

use super::budget::Budget;
use super::clock::Clock;
use super::dependencies::{Dependencies, Witness};
use super::fault::Violation;
use super::journal::Journal;
use super::memory::MemoryLimiter;
use super::profile::Sampler;
use super::progress::Progress;
use super::python_stack::{self, PythonStack};
use super::random::{self, Sharing};
use super::reader::SplitInput;
use super::side_files::Inodes;
use super::stdio::Output;
use super::{Coverage, InstanceSpec, Outlet, Role, Sandbox};

/// A guest may hold this many streams, pollables and open side files at once.
const MAX_HOST_RESOURCES: usize = 256;
const MAX_HANDLES: usize = 10_000;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct State {
    /// This context serves preview 2 as well.
    pub wasi: WasiP1Ctx,
    pub clock: Clock,
    pub sharing: Sharing,
    pub inodes: Inodes,
    pub memory: MemoryLimiter,
    pub watch: Watch,
    pub budget: Arc<Budget>,
    pub journal: Arc<Mutex<Journal>>,
    pub role: Role,
    pub outlet: Box<dyn Outlet>,
    /// Each batch that the guest writes is copied here.
    pub scratch: Batch,
    /// Only a reader has this.
    pub split_input: Option<SplitInput>,
    pub job_name: Option<String>,
    /// This holds the task's index and count.
    pub task: (u32, u32),
    /// The guest is a Streaming program, whose environment describes its task.
    pub has_task_variables: bool,
    pub dependencies: Dependencies,
    pub input_path: Option<String>,
    pub input_name: Option<String>,
    /// This is the record that the guest last said it had started on, in the current call.
    pub traced: Option<usize>,
    pub progress: Option<Arc<Progress>>,
    /// An instance that skims lists here the records of the current batch that it failed on.
    pub passed_over: Option<Vec<u32>>,
    pub python: PythonStack,
    /// Only an instance that may run compiled Python has this.
    pub coverage: Option<Arc<Mutex<Coverage>>>,
    /// There is a sampler only under `--profile`.
    pub sampler: Option<Sampler>,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

/// Decides when a running guest must stop.
#[derive(Clone)]
pub(crate) struct Watch {
    budget: Arc<Budget>,
    ticks: Arc<AtomicU64>,
    last_checked_tick: u64,
    /// This is `None` once the task has abandoned the guest.
    last_progress: Arc<Mutex<Option<Instant>>>,
}

impl Watch {
    /// Restarts `--task-timeout`. The host calls it after its own work, which must not count.
    pub(crate) fn progress(&self) {
        if let Some(last) = lock(&self.last_progress).as_mut() {
            *last = Instant::now();
        }
    }

    /// Stops a guest that runs on another thread.
    pub(crate) fn abandon(&self) {
        *lock(&self.last_progress) = None;
    }

    fn check(&self) -> wasmtime::Result<()> {
        self.budget.cancel.check()?;
        let allowed = self.budget.limits.task_timeout;
        if lock(&self.last_progress).is_none_or(|last| last.elapsed() > allowed) {
            let cause = format!(
                "it took no input and wrote no output for {}",
                show_duration(allowed)
            );
            return Err(Violation::limit(cause, "--task-timeout").into());
        }
        Ok(())
    }

    fn check_once_per_tick(&mut self) -> wasmtime::Result<()> {
        let tick = self.ticks.load(Relaxed);
        if std::mem::replace(&mut self.last_checked_tick, tick) == tick {
            Ok(())
        } else {
            self.check()
        }
    }
}

impl Sandbox {
    /// Makes a store that grants nothing but the side files, and what `customize` adds.
    pub(crate) fn store(
        &self,
        spec: &InstanceSpec,
        outlet: Box<dyn Outlet>,
        customize: impl FnOnce(&mut WasiCtxBuilder, &Watch, &mut Journal),
    ) -> Result<Store<State>> {
        let budget = &self.budget;
        let journal = Arc::new(Mutex::new(Journal::new(Arc::clone(budget), spec)));
        let watch = Watch {
            budget: Arc::clone(budget),
            ticks: Arc::clone(&self.runtime.ticks),
            last_checked_tick: 0,
            last_progress: Arc::new(Mutex::new(Some(Instant::now()))),
        };
        let witness = Witness {
            task: spec.dependencies.clone(),
            step: budget.dependencies.clone(),
        };
        let mut wasi = WasiCtxBuilder::new();
        let sharing = random::provide(
            &mut wasi,
            (budget.limits.seed, budget.round()),
            spec,
            &witness,
        );
        let clock = Clock::new(budget.limits.now, witness);
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .allow_blocking_current_thread(true)
            .wall_clock(clock.clone())
            .monotonic_clock(clock.clone())
            .max_random_size(MAX_RANDOM_BYTES)
            .stdout(Output::to_journal(&journal))
            .stderr(Output::to_journal(&journal));
        if let Some(folder) = &spec.side_files {
            wasi.preopened_dir(folder, "/", FsPerms::ReadOnly)
                .map_err(|error| {
                    Error::new(
                        ErrorKind::Io,
                        format!("cannot open {}: {error:#}", folder.display()),
                    )
                })?;
        }
        customize(&mut wasi, &watch, &mut lock(&journal));
        let mut wasi = wasi.build_p1();
        wasi.ctx().table.set_max_capacity(MAX_HOST_RESOURCES);

        let state = State {
            wasi,
            clock,
            sharing,
            inodes: Inodes::default(),
            memory: MemoryLimiter::new(budget.limits.guest_memory),
            watch,
            budget: Arc::clone(budget),
            journal,
            role: spec.role,
            outlet,
            scratch: Batch::default(),
            split_input: None,
            job_name: None,
            task: (spec.index as u32, spec.count as u32),
            has_task_variables: false,
            dependencies: spec.dependencies.clone(),
            input_path: spec.input_path.clone(),
            input_name: spec.input_name.clone(),
            traced: None,
            progress: spec.progress.clone(),
            passed_over: spec.skims.then(Vec::new),
            python: PythonStack::default(),
            // A replay looks for a record's traceback, which only the interpreter gives.
            coverage: (!budget.limits.interprets && (!spec.replay || spec.skims))
                .then(|| Arc::clone(&self.coverage)),
            sampler: (budget.limits.is_profiled)
                .then(|| Sampler::new(&self.profile, &self.runtime.ticks, spec.role)),
        };
        let mut store = Store::new(&self.runtime.engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(budget.limits.max_transfer());
        store.set_max_component_handles(MAX_HANDLES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            python_stack::note_records(&mut store);
            store
                .data()
                .watch
                .check()
                .map(|()| UpdateDeadline::Continue(1))
        });
        // Epochs are checked only in loops and wasm calls, so a long run of host calls avoids them.
        store.call_hook(|mut store, hook| {
            Sampler::on_transition(&mut store, hook);
            match hook {
                CallHook::ReturningFromHost => store.data_mut().watch.check_once_per_tick(),
                CallHook::CallingWasm | CallHook::ReturningFromWasm => {
                    python_stack::note_call(store, hook.exiting_host());
                    Ok(())
                }
                _ => Ok(()),
            }
        });
        Ok(store)
    }
}
