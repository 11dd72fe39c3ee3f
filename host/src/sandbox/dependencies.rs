//! Notes which facts about its task a guest has read, for `--incremental`.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rand::TryRng;
use rand::rngs::StdRng;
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
pub(crate) enum TaskFact {
    /// Also through random numbers, whose seed has it.
    Index = 1,
    Count = 2,
    /// The input's path, and for a Streaming program the split's start and length.
    Path = 4,
}

/// Its clones share one set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies(Arc<AtomicU8>);

impl Dependencies {
    pub(crate) fn add(&self, fact: TaskFact) {
        self.0.fetch_or(fact as u8, Relaxed);
    }

    pub(crate) fn has(&self, fact: TaskFact) -> bool {
        self.0.load(Relaxed) & fact as u8 != 0
    }
}

pub(super) struct NotedRng(pub StdRng, pub Dependencies);

impl NotedRng {
    fn rng(&mut self) -> &mut StdRng {
        self.1.add(TaskFact::Index);
        &mut self.0
    }
}

impl TryRng for NotedRng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.rng().try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.rng().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.rng().try_fill_bytes(bytes)
    }
}

fn note_environment(state: &State) {
    let facts = [TaskFact::Index, TaskFact::Count, TaskFact::Path];
    if state.has_task_variables {
        facts.into_iter().for_each(|it| state.dependencies.add(it));
    }
}

/// Python reads all its variables at the start. Its SDK tells `context` of those that a script uses.
pub(super) fn shadow_preview2(linker: &mut Linker<State>, is_python: bool) -> wasmtime::Result<()> {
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

pub(super) fn shadow_preview1(linker: &mut wasmtime::Linker<State>) -> wasmtime::Result<()> {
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
