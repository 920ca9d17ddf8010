//! What the suites with real agents share: the installed agents, the binary, and a world for each scenario.

pub mod client;
mod install;
pub mod world;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jarvis_model::Agent;
use tempfile::TempDir;

use super::Case;
use world::World;

pub struct Rig {
    /// The folder with the agents' programs.
    programs: PathBuf,
    /// A copy of the binary, which a build during the run cannot change.
    pub jarvis: PathBuf,
    _folder: TempDir,
}

/// A name, the agents that it is for, and what happens to each.
pub type Scenario = (&'static str, &'static [Agent], fn(&mut World) -> Result<()>);

pub const ALL: &[Agent] = &Agent::ALL;

impl Rig {
    /// Installs the agents and builds the binary.
    pub fn new() -> Result<Arc<Self>> {
        let programs = install::agents(&crate::tools_folder()?.join("agents"))?;
        let folder = tempfile::tempdir()?;
        let jarvis = folder.path().join(format!("jarvis{}", std::env::consts::EXE_SUFFIX));
        fs_err::copy(crate::build_jarvis("dev")?, &jarvis)?;
        Ok(Arc::new(Self { programs, jarvis, _folder: folder }))
    }

    /// Returns each scenario for each of its agents.
    pub fn cases(self: &Arc<Self>, suite: &str, quick: &[Scenario], others: &[Scenario]) -> Vec<Case> {
        let mut cases = Vec::new();
        for (number, &(name, agents, scenario)) in quick.iter().chain(others).enumerate() {
            for &agent in agents {
                let rig = Arc::clone(self);
                cases.push(Case {
                    name: format!("{suite}: {}: {name}", agent.name()),
                    quick: number < quick.len(),
                    run: Box::new(move || rig.run(agent, scenario)),
                });
            }
        }
        cases
    }

    fn run(&self, agent: Agent, scenario: fn(&mut World) -> Result<()>) -> Result<()> {
        let mut world = World::new(self, agent)?;
        scenario(&mut world).map_err(|error| match world.keep() {
            Ok(folder) => anyhow!("{error:#}\nthe files and requests are kept in {}", folder.display()),
            Err(_) => error,
        })
    }
}
