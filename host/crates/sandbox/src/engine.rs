//! The wasmtime engine: which WebAssembly it accepts, where instances live, and its heartbeat.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::machine;
use wasmtime::{
    Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails, WasmFeatures,
};

use super::memory::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::profile;

/// A running guest checks its deadlines this often.
const TICK: Duration = Duration::from_millis(10);

/// A map task may have its reader, mapper, combiner and partitioner alive together.
const INSTANCES_PER_TASK: u32 = 4;

pub(crate) struct Runtime {
    pub engine: Engine,
    /// This rises with the engine's epoch, which wasmtime does not expose.
    pub ticks: Arc<AtomicU64>,
}

impl Runtime {
    pub(crate) fn start(threads: usize, is_profiled: bool) -> Result<Self> {
        let (mut config, mut tick) = (config(), TICK);
        if is_profiled {
            config.wasm_backtrace_max_frames(NonZeroUsize::new(profile::MAX_DEPTH));
            tick = profile::TICK;
        }
        // The pool saves the page faults of a fresh instance, but needs much address space.
        let pooled = machine::address_space_limit().is_none().then(|| {
            let pool = pool(threads as u32 * INSTANCES_PER_TASK);
            Engine::new(config.clone().allocation_strategy(pool))
        });
        let engine = (pooled.and_then(Result::ok)).map_or_else(|| new_engine(&config), Ok)?;
        let ticks = Arc::new(AtomicU64::new(0));
        let (weak, counter) = (engine.weak(), Arc::clone(&ticks));
        let ticker = move || {
            // The counter rises first, so that a guest that the epoch stops sees the new tick.
            let advance = |engine: Engine| {
                counter.fetch_add(1, Relaxed);
                engine.increment_epoch();
            };
            while weak.upgrade().map(advance).is_some() {
                thread::sleep(tick);
            }
        };
        thread::Builder::new()
            .name("epoch".into())
            .spawn(ticker)
            .map_err(mrhost_core::threads::refused)?;
        Ok(Self { engine, ticks })
    }
}

/// Makes an engine without a pool, whose compiled code is the same as the pooled one's.
pub(crate) fn unpooled() -> Result<Engine> {
    new_engine(&config())
}

fn new_engine(config: &Config) -> Result<Engine> {
    Engine::new(config).map_err(|error| {
        Error::new(
            ErrorKind::Io,
            format!("cannot start the WebAssembly engine: {error:#}"),
        )
    })
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .concurrency_support(false)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .wasm_features(
            WasmFeatures::MEMORY64
                | WasmFeatures::THREADS
                | WasmFeatures::GC
                | WasmFeatures::CM_ASYNC,
            false,
        )
        .wasm_backtrace_max_frames(NonZeroUsize::new(48))
        // Function names are enough, and the host then parses no untrusted DWARF.
        .wasm_backtrace_details(WasmBacktraceDetails::Disable);
    if machine::address_space_limit().is_some() {
        // Explicit bounds checks take the place of 4 GiB of guard pages.
        config
            .memory_reservation(0)
            .memory_guard_size(64 << 10)
            .memory_reservation_for_growth(32 << 20);
    }
    config
}

fn pool(instances: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_core_instances(instances * MAX_INSTANCES)
        .total_memories(instances * MAX_MEMORIES)
        .total_tables(instances * MAX_TABLES)
        .total_stacks(0)
        .max_core_instances_per_component(MAX_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(16 << 20)
        // This covers the memory that a Python task starts with, so that is not faulted in again.
        .linear_memory_keep_resident(24 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
