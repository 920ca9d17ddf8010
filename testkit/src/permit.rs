//! A permit for tests of the code that acts, from a real gate with an empty policy.

use std::path::Path;

use jarvis_gate::{Chain, Gate, Permit, Rulebook};
use jarvis_model::{Action, Actor, Audience, Cancellation, Concurrency, Cost, Deed, Manifest, Risk};
use jarvis_policy::{Policy, Setting};
use jarvis_store::Store;

const MANIFEST: Manifest = Manifest {
    name: "test",
    audience: Audience::Agents,
    person_only_options: &[],
    risk: Risk::Shows,
    showing_options: &[],
    while_stopped: true,
    cost: Cost::Instant,
    concurrency: Concurrency::Shared,
    cancellation: Cancellation::Immediate,
};

pub fn permit() -> Permit {
    let folder = tempfile::tempdir().unwrap();
    let gate = Gate { store: &Store::new(folder.path()), records: false, now: jiff::Timestamp::UNIX_EPOCH };
    let chain = Chain { policy: Policy::new(Setting::default()), broken: Vec::new() };
    let deed = Deed::Command { manifest: MANIFEST, only_shows: true, line: MANIFEST.name };
    let action = Action { actor: Actor::CommandLine, deed, folder: Path::new("/"), project: None, realm: "" };
    gate.decide(&Rulebook::new(chain, &[]), &action).unwrap()
}
