//! The suite `forge`: from an issue to a merged pull request.

mod faults;
mod flow;
mod github;
mod servers;

use std::sync::Arc;

use anyhow::Result;
use jarvis_model::Agent;

use super::Case;
use super::rig::{Rig, Scenario};

const CLAUDE: &[Agent] = &[Agent::Claude];
const OTHERS: &[Scenario] = &[
    ("Gitea, in two repositories at once", CLAUDE, flow::two_repositories),
    ("Gitea, with one shared account", CLAUDE, flow::shared_account),
    ("the emulator of GitHub", CLAUDE, flow::emulated_github),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap")])?;
    let case = |name: &str, quick, check: fn(&std::path::Path) -> Result<()>| {
        let rig = Arc::clone(rig);
        Case { name: format!("forge: {name}"), quick, run: Box::new(move || check(&rig.jarvis)) }
    };
    let of_github = [
        case("an idle poll of 50 repositories spends no quota", true, github::idle_poll),
        case("every request fits GitHub's OpenAPI description", false, github::requests_fit),
    ];
    Ok(rig.cases("forge", &[], OTHERS).into_iter().chain(of_github).chain(faults::cases(rig)).collect())
}
