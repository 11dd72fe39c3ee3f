//! An instance's random numbers, which follow from the run's seed and the instance's place in it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mrhost_core::start::Seed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng, TryRng};
use wasmtime_wasi::WasiCtxBuilder;

use super::dependencies::{TaskFact, Witness};
use super::{InstanceSpec, Role};

/// This takes the place of a role in the seed of the stream that all the instances of a run share.
const SHARED: u64 = 0xff;

/// A switch that makes an instance draw from the stream that all instances share.
pub(crate) type Sharing = Arc<AtomicBool>;

pub(crate) fn provide(
    wasi: &mut WasiCtxBuilder,
    (seed, round): (Seed, u32),
    spec: &InstanceSpec,
    witness: &Witness,
) -> Sharing {
    // A driver may be asked before its step is known.
    let step = if spec.role == Role::Driver {
        0
    } else {
        spec.step
    };
    let stage = spec.role as u64 | u64::from(step) << 8 | u64::from(round - 1) << 32;
    let own_stream = |seed| stream(seed, stage, spec.index as u32, spec.segment as u32);
    let (mut own, mut shared) = (own_stream(seed), stream(seed, SHARED, 0, 0));
    // The start of a stream is for hash tables, whose order must not vary from run to run.
    let _: u128 = own.random();
    wasi.insecure_random_seed(own_stream(Seed(seed.stable().into())).random());

    let sharing = Sharing::default();
    let source = |own, shared| Source {
        own,
        shared,
        sharing: Arc::clone(&sharing),
        witness: witness.clone(),
    };
    wasi.insecure_random(source(
        StdRng::from_rng(&mut own),
        StdRng::from_rng(&mut shared),
    ));
    wasi.secure_random(source(own, shared));
    sharing
}

fn stream(Seed(seed): Seed, stage: u64, index: u32, segment: u32) -> StdRng {
    let with_seed = |number: u32, bits: u128| u64::from(number) | (bits as u64) << 32;
    let words = [
        seed as u64,
        stage,
        with_seed(index, seed >> 64),
        with_seed(segment, seed >> 96),
    ];
    StdRng::from_seed(bytemuck::cast(words.map(u64::to_le_bytes)))
}

struct Source {
    own: StdRng,
    shared: StdRng,
    sharing: Sharing,
    witness: Witness,
}

impl Source {
    fn stream(&mut self) -> &mut StdRng {
        self.witness.note(TaskFact::Seed);
        if self.sharing.load(Relaxed) {
            return &mut self.shared;
        }
        self.witness.note(TaskFact::Index);
        &mut self.own
    }
}

impl TryRng for Source {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.stream().try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.stream().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.stream().try_fill_bytes(bytes)
    }
}
