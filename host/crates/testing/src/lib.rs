//! Helpers that the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests run the same cases every time. `PROPTEST_RNG_SEED` picks others.
pub fn seeded(cases: u32) -> Config {
    let mut config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
