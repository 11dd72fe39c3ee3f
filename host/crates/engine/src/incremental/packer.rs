//! Gathers a run's small entries, and says when they are due to be kept as a [pack](super::pack).

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mrhost_core::threads::lock;

use super::pack::{self, BLOCK_BYTES, NewBlock, NewPack};

const PACK_BYTES: u64 = 1 << 20;
/// A killed run loses only the tasks that ended this soon after its last pack.
const PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Packer {
    pack_bytes: usize,
    state: Mutex<State>,
}

struct State {
    /// Each thread fills its own block, because the next run will read neighbouring tasks in turn.
    blocks: HashMap<ThreadId, NewBlock>,
    pack: NewPack,
    /// Equal files give equal entries, of which one is enough.
    keys: HashSet<u64>,
    emptied: Instant,
}

impl Packer {
    /// The folder may hold `max_bytes`.
    pub(super) fn new(max_bytes: u64) -> Self {
        Self {
            // A pack is kept whole or not at all, so a small folder needs small packs.
            pack_bytes: PACK_BYTES.min(max_bytes / 8) as usize,
            state: Mutex::new(State {
                blocks: HashMap::new(),
                pack: NewPack::default(),
                keys: HashSet::new(),
                emptied: Instant::now(),
            }),
        }
    }

    /// Adds an entry, and returns a pack if one is due.
    pub(super) fn add(&self, name: &str, entry: &[u8], is_task: bool) -> Option<NewPack> {
        let (mut state, thread) = (lock(&self.state), thread::current().id());
        state.keys.insert(pack::key(name)).then_some(())?;
        let block = state.blocks.entry(thread).or_default();
        block.add(name, entry, is_task);
        if block.size() >= BLOCK_BYTES.min(self.pack_bytes) {
            let full = state.blocks.remove(&thread)?;
            // The other threads need not wait for the compression.
            drop(state);
            let compressed = full.compress();
            state = lock(&self.state);
            state.pack.append(compressed);
        }
        if is_task && state.emptied.elapsed() >= PAUSE {
            return state.take_all();
        }
        (state.pack.size() > self.pack_bytes).then(|| mem::take(&mut state.pack))
    }

    /// Returns a pack of the entries that are still waiting, if there are any.
    pub(super) fn take_all(&self) -> Option<NewPack> {
        lock(&self.state).take_all()
    }
}

impl State {
    fn take_all(&mut self) -> Option<NewPack> {
        let mut pack = mem::take(&mut self.pack);
        for (_, block) in self.blocks.drain() {
            pack.append(block.compress());
        }
        self.emptied = Instant::now();
        (pack.size() > 0).then_some(pack)
    }
}
