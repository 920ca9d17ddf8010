//! Answers, the flow of a task, and what is found in a change.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

mod answers;
mod flow;
mod inspection;
mod outbox;
mod waves;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

/// C1 has a check, and C2 none.
fn plan() -> Value {
    let criteria = json!([{"id": "C1", "text": "It builds", "check": "make"}, {"id": "C2", "text": "It reads well", "check": null}]);
    json!({"summary": "Mend it.", "steps": ["Edit it.", "Remove old_test.py."], "criteria": criteria, "questions": []})
}

fn report() -> Value {
    let claim = |id| json!({"id": id, "status": "met", "evidence": "I looked."});
    json!({"summary": "Mended.", "criteria": [claim("C1"), claim("C2")], "blocked_on": null, "lessons": []})
}
