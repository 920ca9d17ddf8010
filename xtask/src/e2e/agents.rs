//! The suite `agents`: the real agents work under Jarvis, and the model's requests show what reached them.

mod client;
mod connection;
mod delivery;
mod install;
mod world;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jarvis_model::Agent;
use tempfile::TempDir;

use super::Case;
use world::World;

type Scenario = fn(&mut World) -> Result<()>;

const QUICK: [(&str, Scenario); 2] = [
    ("an edit, started in the package", delivery::started_in_the_package),
    ("an edit, started at the root", delivery::started_at_the_root),
];

const OTHERS: &[(&str, Scenario)] = &[
    ("a first write is held once", delivery::first_write_is_held),
    ("a sub-agent gets the rules", delivery::subagent),
    ("rules return after compaction", delivery::compaction),
    ("a resumed chat has each rule once", delivery::resume),
    ("a turn is sent back once for checks", delivery::sent_back_for_checks),
    ("topics come by word and by command", delivery::topics),
    ("a full budget arrives uncut", delivery::full_budget),
    ("connected twice, judged once", connection::twice),
    ("one project, out of git's sight", connection::project_only),
    ("one project, in a linked worktree", connection::linked_worktree),
    ("a base in an awkward place", connection::awkward_base),
    ("an edited hook is found, cured and undone", connection::edited_hook),
    ("a removed binary locks nobody out", connection::removed_binary),
    #[cfg(unix)]
    ("a crashing binary blocks the call", connection::crashing_binary),
    #[cfg(unix)]
    ("settings behind symlinks", connection::symlinked_settings),
];

/// What all scenarios share.
struct Parts {
    /// The folder with the agents' programs.
    programs: PathBuf,
    /// A copy of the binary, which a build during the run cannot change.
    jarvis: PathBuf,
    _folder: TempDir,
}

/// Installs and builds what the suite needs, and returns each scenario for each agent.
pub fn cases() -> Result<Vec<Case>> {
    let programs = install::agents(&crate::tools_folder()?.join("agents"))?;
    let folder = tempfile::tempdir()?;
    let jarvis = folder.path().join(format!("jarvis{}", std::env::consts::EXE_SUFFIX));
    fs_err::copy(crate::build_jarvis("dev")?, &jarvis)?;
    let parts = Arc::new(Parts { programs, jarvis, _folder: folder });

    let scenarios =
        QUICK.iter().map(|scenario| (true, scenario)).chain(OTHERS.iter().map(|scenario| (false, scenario)));
    let cases = scenarios.flat_map(|(quick, &(name, scenario))| {
        Agent::ALL.map(|agent| {
            let parts = Arc::clone(&parts);
            Case {
                name: format!("agents: {}: {name}", agent.name()),
                quick,
                run: Box::new(move || run(&parts, agent, scenario)),
            }
        })
    });
    Ok(cases.collect())
}

fn run(parts: &Parts, agent: Agent, scenario: Scenario) -> Result<()> {
    let mut world = World::new(parts, agent)?;
    scenario(&mut world).map_err(|error| match world.keep() {
        Ok(folder) => anyhow!("{error:#}\nthe files and requests are kept in {}", folder.display()),
        Err(_) => error,
    })
}
