//! The suite `sandbox`: one contract for every back end, as root and as an ordinary user.

mod builds;
mod contract;
mod site;

use std::sync::Arc;

use anyhow::Result;
use jarvis_model::Backend::{self, Bubblewrap, Microvm, Srt};
use site::{Identity, Site, Tools};

use super::Case;

type Scenario = fn(&Site) -> Result<()>;

/// An emulated guest takes seconds to start, so only the first two are quick in one.
const CONTRACT: [(&str, Scenario); 6] = [
    ("only the worktree changes, and no credential shows", contract::files),
    ("only allowed hosts are reached", contract::network),
    ("streams and the exit code pass through", contract::streams),
    ("caches last, for each project apart", contract::caches),
    ("time, output and memory are limited", contract::limits),
    ("nothing outlives the end, Ctrl-C, a stop or a kill", contract::endings),
];
const OTHERS: [(&str, Backend, bool, Scenario); 7] = [
    ("cargo test", Bubblewrap, false, builds::cargo),
    ("npm test", Bubblewrap, true, builds::npm),
    ("pytest", Bubblewrap, false, builds::pytest),
    ("a download from a registry", Microvm, false, builds::download),
    ("a guest that does not boot is an error", Microvm, true, builds::broken_guest),
    ("verify runs a repository's check without trust", Bubblewrap, true, builds::verify),
    ("a mirror with its own authority is trusted", Bubblewrap, true, builds::mirror),
];

pub(super) fn cases() -> Result<Vec<Case>> {
    let (tools, mut cases) = (Arc::new(Tools::new()?), Vec::new());
    let mut add = |name: &str, backend: Backend, identity: Identity, quick, scenario: Scenario| {
        let tools = Arc::clone(&tools);
        let run = Box::new(move || scenario(&Site::new(&tools, backend, identity)?));
        cases.push(Case { name: format!("sandbox: {}: {identity:?}: {name}", backend.name()), quick, run });
    };
    for backend in [Bubblewrap, Srt, Microvm] {
        for (at, (name, scenario)) in CONTRACT.into_iter().enumerate() {
            add(name, backend, Identity::Root, backend == Bubblewrap, scenario);
            add(name, backend, Identity::Ordinary, backend != Microvm || at < 2, scenario);
        }
    }
    OTHERS
        .into_iter()
        .for_each(|(name, backend, quick, scenario)| add(name, backend, Identity::Own, quick, scenario));
    Ok(cases)
}
