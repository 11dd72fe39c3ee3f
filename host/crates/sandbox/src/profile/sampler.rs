//! Takes a sample of one instance's stack at each tick of the engine.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mrhost_core::threads::lock;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{AsContext, CallHook, FrameInfo, StoreContext, StoreContextMut, WasmBacktrace};

use super::{Frame, Profile};
use crate::state::State;
use crate::{Role, python_stack};

/// The engine ticks this often under `--profile`.
pub(crate) const TICK: Duration = Duration::from_millis(1);
/// A deeper stack keeps only this many of its innermost frames.
pub(crate) const MAX_DEPTH: usize = 256;
const MAX_NAME_BYTES: usize = 1024;
const HOST: &str = "[mrhost]";
const OUTER: &str = "[outer calls]";
const PYTHON_SDK: &str = "[Python SDK]";
/// The functions of the interpreter's own loop have this prefix.
const INTERPRETER: &str = "_PyEval_";

thread_local! {
    /// This holds the tick and processor time of the thread's last sample. The thread's instances
    /// share it, so that a combiner's time is not also given to the mapper that waits for it.
    static LAST_SAMPLE: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

pub(crate) struct Sampler {
    profile: Arc<Mutex<Profile>>,
    ticks: Arc<AtomicU64>,
    role: Frame,
    has_started: bool,
}

impl Sampler {
    pub(crate) fn new(profile: &Arc<Mutex<Profile>>, ticks: &Arc<AtomicU64>, role: Role) -> Self {
        Self {
            profile: Arc::clone(profile),
            ticks: Arc::clone(ticks),
            role: Frame::named(role.name()),
            has_started: false,
        }
    }

    /// Runs whenever control passes between the guest and the host, which a tick also causes. If a
    /// tick has passed since the last call, the sample goes to the side that control is leaving.
    pub(crate) fn on_transition(store: &mut StoreContextMut<'_, State>, hook: CallHook) {
        let Some(micros) = store.data_mut().sampler.as_mut().and_then(Self::due) else {
            return;
        };
        let mut stack = stack(&store.as_context());
        if hook.exiting_host() {
            stack.push(Frame::named(HOST));
        }
        if let Some(sampler) = &store.data().sampler {
            lock(&sampler.profile).add(&sampler.role, stack.iter(), micros);
        }
        // The time that sampling takes is left out of the profile.
        LAST_SAMPLE.set(LAST_SAMPLE.get().map(|(tick, _)| (tick, thread_micros())));
    }

    /// Returns the processor time since the last sample, if another sample is due.
    fn due(&mut self) -> Option<u64> {
        let tick = self.ticks.load(Relaxed);
        let has_started = std::mem::replace(&mut self.has_started, true);
        let last = LAST_SAMPLE.get().filter(|_| has_started);
        if last.is_some_and(|(last_tick, _)| last_tick == tick) {
            return None;
        }
        let now = thread_micros();
        LAST_SAMPLE.set(Some((tick, now)));
        last.map(|(_, then)| now - then)
    }
}

/// Returns the guest's frames, from the outermost.
fn stack(store: &StoreContext<'_, State>) -> Vec<Frame> {
    let backtrace = WasmBacktrace::force_capture(store);
    let (mut stack, mut native) = (Vec::new(), backtrace.frames());
    if store.data().python.is_python() {
        stack.extend(python_stack::frames(store).iter().rev().map(python_frame));
        if stack.is_empty() {
            stack.push(Frame::named(PYTHON_SDK));
        }
        // Python's frames replace all native ones but the C calls of the innermost frame.
        let is_interpreter = |frame: &FrameInfo| {
            frame
                .func_name()
                .is_some_and(|name| name.starts_with(INTERPRETER))
        };
        native = native.split(is_interpreter).next().unwrap_or_default();
    }
    if native.len() >= MAX_DEPTH {
        stack.push(Frame::named(OUTER));
    }
    stack.extend(native.iter().rev().map(wasm_frame));
    stack
}

fn python_frame(frame: &python_stack::Frame) -> Frame {
    let (file, line) = (frame.file(), frame.line);
    Frame {
        name: format!("{} ({file}:{line})", frame.function),
        place: Some((file.into(), line)),
    }
}

fn thread_micros() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

fn wasm_frame(frame: &FrameInfo) -> Frame {
    match frame.func_name() {
        Some(name) => Frame::named(&name[..name.floor_char_boundary(MAX_NAME_BYTES)]),
        None => Frame::named(format!("function {}", frame.func_index())),
    }
}
