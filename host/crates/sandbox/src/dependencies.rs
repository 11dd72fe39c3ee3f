//! Notes which facts about its task and its run a guest has read, as kept work depends on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use wasmtime::component::Linker;
use wasmtime::{Caller, StoreContextMut};
use wasmtime_wasi::cli::WasiCliView;
use wasmtime_wasi::p1::wasi_snapshot_preview1 as preview1;
use wasmtime_wasi::p2::bindings::cli::environment::Host as _;
use wasmtime_wasi::p2::bindings::random::insecure_seed::Host as _;
use wasmtime_wasi::random::WasiRandomView;

use super::side_files::call_preview1;
use super::state::State;

#[derive(Clone, Copy)]
pub enum TaskFact {
    /// The guest read the task's index, or random numbers whose seed includes it.
    Index = 1,
    Count = 2,
    /// The guest read the input's path, or as a Streaming program the split's start and length.
    Path = 4,
    /// The guest read the wall clock.
    Time = 8,
    /// The guest read any random number other than the seed of hash tables.
    Seed = 16,
}

/// A set of [`TaskFact`]s, for another process or a later run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FactSet(u8);

impl FactSet {
    pub fn has(self, fact: TaskFact) -> bool {
        self.0 & fact as u8 != 0
    }
}

/// The facts that have been read so far. Clones share one set.
#[derive(Clone, Debug, Default)]
pub struct Dependencies(Arc<AtomicU8>);

impl Dependencies {
    pub fn add(&self, fact: TaskFact) {
        self.add_all(FactSet(fact as u8));
    }

    pub fn add_all(&self, facts: FactSet) {
        // Skipping a write that adds nothing keeps threads from contending for the set.
        if facts.0 & !self.get().0 != 0 {
            self.0.fetch_or(facts.0, Relaxed);
        }
    }

    pub fn has(&self, fact: TaskFact) -> bool {
        self.get().has(fact)
    }

    pub fn get(&self) -> FactSet {
        FactSet(self.0.load(Relaxed))
    }

    pub fn take(&self) -> FactSet {
        FactSet(self.0.swap(0, Relaxed))
    }
}

/// Notes a fact both for an instance's task and for its whole step.
#[derive(Clone)]
pub(crate) struct Witness {
    pub task: Dependencies,
    pub step: Dependencies,
}

impl Witness {
    pub(crate) fn note(&self, fact: TaskFact) {
        self.task.add(fact);
        self.step.add(fact);
    }
}

fn note_environment(state: &State) {
    let facts = [TaskFact::Index, TaskFact::Count, TaskFact::Path];
    if state.has_task_variables {
        facts
            .into_iter()
            .for_each(|fact| state.dependencies.add(fact));
    }
}

/// Python reads all its variables at the start, so that read is not noted. Its SDK reports the ones
/// that a script uses through `context`.
pub(crate) fn shadow_preview2(linker: &mut Linker<State>, is_python: bool) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, State>;
    let mut seed = linker.instance("wasi:random/insecure-seed@0.2.12")?;
    seed.func_wrap("insecure-seed", |mut store: Store<'_>, (): ()| {
        store.data().dependencies.add(TaskFact::Index);
        Ok((store.data_mut().random().insecure_seed()?,))
    })?;
    let mut environment = linker.instance("wasi:cli/environment@0.2.12")?;
    environment.func_wrap("get-environment", move |mut store: Store<'_>, (): ()| {
        if !is_python {
            note_environment(store.data());
        }
        Ok((store.data_mut().cli().get_environment()?,))
    })
}

pub(crate) fn shadow_preview1(linker: &mut wasmtime::Linker<State>) -> wasmtime::Result<()> {
    for (name, call) in [
        ("environ_get", preview1::environ_get as Call),
        ("environ_sizes_get", preview1::environ_sizes_get),
    ] {
        let noting = move |caller: Caller<'_, State>, first: i32, second: i32| {
            note_environment(caller.data());
            call_preview1(
                caller,
                |state, memory| call(&mut state.wasi, memory, first, second),
                |_, _| Some(()),
            )
        };
        linker.func_wrap("wasi_snapshot_preview1", name, noting)?;
    }
    Ok(())
}

type Call = fn(
    &mut wasmtime_wasi::p1::WasiP1Ctx,
    &mut wiggle::GuestMemory<'_>,
    i32,
    i32,
) -> wasmtime::Result<i32>;
