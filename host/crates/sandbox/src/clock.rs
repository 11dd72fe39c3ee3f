//! A virtual clock, which starts at the run's time in every instance, so a task can be repeated.
//! Sleeping is instant, because a real sleep would block in the host, where deadlines do not reach.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Caller, Extern};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiView};

use super::dependencies::{TaskFact, Witness};
use super::state::State;

/// Each reading is this much later than the last, so that a guest that waits for time sees it pass.
const STEP_NANOS: u64 = 1000;
/// Builds and side files have the time 2000-01-01. Some runtimes take zero for a broken clock.
pub(crate) const FIXED_TIME_NANOS: u64 = 946_684_800 * 1_000_000_000;

#[derive(Clone)]
pub(crate) struct Clock {
    /// The run starts this many nanoseconds after 1970.
    start: u64,
    /// This counts the nanoseconds since the instance started.
    elapsed: Arc<AtomicU64>,
    witness: Witness,
}

impl Clock {
    pub(crate) fn new(start: u64, witness: Witness) -> Self {
        Self {
            start,
            elapsed: Arc::default(),
            witness,
        }
    }

    pub(crate) fn elapsed(&self) -> u64 {
        self.elapsed.load(Relaxed)
    }

    pub(crate) fn set_elapsed(&self, nanos: u64) {
        self.elapsed.store(nanos, Relaxed);
    }

    fn read(&self) -> u64 {
        self.elapsed.fetch_add(STEP_NANOS, Relaxed) + STEP_NANOS
    }

    fn wall_start(&self) -> u64 {
        self.witness.note(TaskFact::Time);
        self.start
    }

    fn sleep_until(&self, instant: u64) {
        // Sleeps end at the same limit in every run. It keeps the wall clock within 63 bits.
        const END_NANOS: u64 = 60 * 365 * 24 * 3600 * 1_000_000_000;
        self.elapsed.fetch_max(instant.min(END_NANOS), Relaxed);
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        STEP_NANOS
    }

    fn now(&self) -> u64 {
        self.read()
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(STEP_NANOS)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.wall_start() + self.read())
    }
}

struct Elapsed;

#[wasmtime_wasi::async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.clock.read())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(STEP_NANOS)
    }

    fn subscribe_instant(&mut self, instant: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.clock.sleep_until(instant);
        let table = self.ctx().table;
        let elapsed = table.push(Elapsed)?;
        subscribe(table, elapsed)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_instant(self.clock.read().saturating_add(nanos))
    }
}

pub(crate) fn shadow_preview2(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<State, HasSelf<State>>(linker, |state| state)
}

pub(crate) fn shadow_preview1(linker: &mut wasmtime::Linker<State>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    linker.func_wrap("wasi_snapshot_preview1", "poll_oneoff", poll_oneoff)?;
    Ok(())
}

const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: usize = 32;
const MAX_SUBSCRIPTIONS: u32 = 1024;
const ERRNO_FAULT: u32 = 21;
const ERRNO_INVALID: u32 = 28;

/// Serves preview 1's only way to wait. Files are always ready. Without any, the first timer fires.
fn poll_oneoff(
    mut caller: Caller<'_, State>,
    input: u32,
    output: u32,
    count: u32,
    ready: u32,
) -> u32 {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else {
        return ERRNO_FAULT;
    };
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return ERRNO_INVALID;
    }
    let mut subscriptions = vec![[0; SUBSCRIPTION_BYTES]; count as usize];
    if memory
        .read(&caller, input as usize, subscriptions.as_flattened_mut())
        .is_err()
    {
        return ERRNO_FAULT;
    }
    let clock = &caller.data().clock;
    let now = clock.read();
    let first = subscriptions
        .iter()
        .map(|subscription| due(subscription, clock, now))
        .min()
        .unwrap_or(now);
    clock.sleep_until(first);
    let events: Vec<_> = subscriptions
        .iter()
        .filter(|subscription| due(subscription, clock, now) <= first.max(now))
        .map(|subscription| {
            let mut event = [0; EVENT_BYTES];
            event[..8].copy_from_slice(&subscription[..8]); // the guest's tag
            event[10] = subscription[8]; // clock, read or write
            event[16] = 1; // bytes available
            event
        })
        .collect();
    let written = memory
        .write(&mut caller, output as usize, events.as_flattened())
        .and_then(|()| {
            memory.write(
                &mut caller,
                ready as usize,
                &(events.len() as u32).to_le_bytes(),
            )
        });
    written.map_or(ERRNO_FAULT, |()| 0)
}

fn due(subscription: &[u8; SUBSCRIPTION_BYTES], clock: &Clock, now: u64) -> u64 {
    let is_clock = subscription[8] == 0;
    let is_wall_clock = subscription[16] == 0;
    let is_absolute = subscription[40] & 1 == 1;
    let timeout = bytemuck::pod_read_unaligned::<u64>(&subscription[24..32]);
    match (is_clock, is_absolute, is_wall_clock) {
        (false, ..) => now,
        (true, false, _) => now.saturating_add(timeout),
        (true, true, false) => timeout,
        (true, true, true) => timeout.saturating_sub(clock.wall_start()),
    }
}
