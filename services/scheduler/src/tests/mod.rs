//! The scheduler against stand-ins for the store and the coordinator. The clock is paused: each step is told the time.

mod calls;
mod daylight;
mod peers;
mod slots;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// 2024-06-12T00:00:00Z.
const START: i64 = 1_718_150_400_000;

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
