//! A rule file: parsed, linted and routed. The modules' rule files are seeds.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use jarvis_knowledge::{Base, Library, Scopes, lint};

static HOME: LazyLock<PathBuf> = LazyLock::new(|| jarvis_sys::fs::scratch_folder().unwrap().keep());

libfuzzer_sys::fuzz_target!(init: {
    jarvis_sys::fs::replace(&HOME.join("base/core/rules/a.md"), "").unwrap();
}, |text: &str| {
    let scopes = Scopes::load(&Base::new(&HOME.join("base"), &HOME), None);
    let library = Library::with_draft(&scopes, &HOME.join("base/core/rules/a.md"), text);
    let here = scopes.locate(&HOME.join("app/src/a.rs"));
    let lines = text.split(['\n', '\r']).count();
    assert!(lint(&library, &here).iter().all(|problem| problem.line <= lines));
    library.chain(&here).select(&here, &["release".into()]);
});
