//! What this crate's tests share.

use jarvis_gate::{Chain, Gate, Permit, Rulebook};
use jarvis_model::{Action, Actor, Audience, Cancellation, Concurrency, Cost, Deed, Manifest, Risk};
use jarvis_policy::{Policy, Setting};
use proptest::test_runner::{Config, RngSeed};

const COMMAND: Manifest = Manifest {
    name: "test",
    audience: Audience::PersonOnly,
    person_only_options: &[],
    risk: Risk::Approves,
    showing_options: &[],
    while_stopped: true,
    cost: Cost::Instant,
    concurrency: Concurrency::Shared,
    cancellation: Cancellation::Immediate,
};

pub fn permit() -> Permit {
    let folder = tempfile::tempdir().unwrap();
    let store = jarvis_store::Store::new(folder.path());
    let rulebook = Rulebook::new(Chain { policy: Policy::new(Setting::default()), broken: Vec::new() }, &[]);
    let deed = Deed::Command { manifest: COMMAND, only_shows: false, line: "" };
    let action = Action { actor: Actor::CommandLine, deed, folder: folder.path(), project: None, realm: "" };
    Gate { store: &store, records: false, now: jiff::Timestamp::UNIX_EPOCH }
        .decide(&rulebook, &action)
        .unwrap()
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 128, ..Config::default() }
}
