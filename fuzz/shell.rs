//! A shell line's effects and verdicts. No line is ever run. `crates/policy/tests/policy/families.txt` has seeds.
#![no_main]

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_model::ToolCall;
use jarvis_policy::{Place, Policy, Setting, effects};

libfuzzer_sys::fuzz_target!(|command: &str| {
    let (home, variables) = (Path::new("/nonexistent/home"), BTreeMap::from([("WORD".into(), "a b".into())]));
    let place = Place { folder: &home.join("app"), home, variables: &variables };
    let effects = effects(&ToolCall::Shell { command: command.into(), folder: None }, &place);
    Policy::new(Setting { home: home.into(), base: home.join(".jarvis"), ..Setting::default() })
        .judge(&effects);
    jarvis_model::redact(command);
});
