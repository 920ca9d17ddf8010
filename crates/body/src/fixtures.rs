//! What this crate's tests share.

use proptest::test_runner::{Config, RngSeed};
pub use testkit::permit;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 128, ..Config::default() }
}
