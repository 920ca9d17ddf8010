//! `jarvis role`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jarvis_agents::{Level, Subagent};
use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Location, Origin, Role, Scopes};
use jarvis_model::{Agent, Audience, Confinement, Manifest, Part, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::{Plans, agent_parser, edits_settings, level};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// The agents that can be given sub-agents whose calls say which they are.
const WITH_SUBAGENTS: [Agent; 2] = [Agent::Claude, Agent::Codex];

/// List the roles of the project that you are in.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoleList {
    /// List this project's instead
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

/// Print a role's limits and its brief.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RoleShow {
    pub name: String,
    /// Look from this project
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

/// Make the roles sub-agents of Claude Code and Codex.
///
/// Those of core and of modules go into your own settings. Those of the project that you are in go into its
/// repository, out of git's sight.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoleSync {
    /// The agents to give them to [default: those installed]
    #[arg(value_name = "AGENT", value_parser = agent_parser(), ignore_case = true)]
    pub agents: Vec<Agent>,
    /// Put all of them into this repository, and leave your own settings alone
    #[arg(long)]
    pub project: bool,
    /// Take out the sub-agents that Jarvis wrote
    #[arg(long)]
    pub remove: bool,
    /// Only show the change
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RoleView {
    pub name: String,
    pub description: String,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    pub origin: Origin,
    pub file: PathBuf,
    /// The agent that a wave gives its work to.
    pub agent: Option<Agent>,
    pub models: BTreeMap<Agent, String>,
    pub cold: bool,
    #[serde(flatten)]
    pub confinement: Confinement,
    pub brief: String,
    /// With an error among these, every call under the role is denied.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Roles {
    pub roles: Vec<RoleView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RolesSynced {
    pub roles: Vec<String>,
    /// The agents whose sub-agents need the change.
    #[serde(rename = "changed_agents")]
    pub changed: Vec<Agent>,
    #[serde(rename = "unchanged_agents")]
    pub unchanged: Vec<Agent>,
    pub plan: Proposal,
    pub applied: bool,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for RoleView {}
impl View for Roles {}
impl View for RolesSynced {}

impl From<Role> for RoleView {
    fn from(role: Role) -> Self {
        let Role {
            name,
            file,
            scope,
            origin,
            description,
            brief,
            agent,
            models,
            cold,
            confinement,
            problems,
        } = role;
        Self { name, description, scope, origin, file, agent, models, cold, confinement, brief, problems }
    }
}

pub(super) fn no_such_role(name: &str) -> AppError {
    AppError::failed(format!("there is no role `{name}` here"), "`jarvis role list` shows them")
}

pub(super) fn viewpoint<'a>(
    app: &App,
    scopes: &'a Scopes,
    project: Option<&str>,
) -> Result<Location<'a>, AppError> {
    let here = scopes.locate(&app.world.folder);
    let viewer = project.map_or(Ok(here.scope), |id| scopes.require(id))?;
    Ok(here.seen_from(viewer))
}

impl Command for RoleList {
    const MANIFEST: Manifest = shows("role list");
    type View = Roles;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Roles, AppError> {
        let scopes = app.scopes()?;
        let roles = Library::new(&scopes).roles(&viewpoint(app, &scopes, self.project.as_deref())?);
        Ok(Roles { roles: roles.into_iter().map(RoleView::from).collect() })
    }
}

impl Command for RoleShow {
    const MANIFEST: Manifest = shows("role show");
    type View = RoleView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<RoleView, AppError> {
        let scopes = app.scopes()?;
        let role = Library::new(&scopes).role(&viewpoint(app, &scopes, self.project.as_deref())?, &self.name);
        role.map(RoleView::from).ok_or_else(|| no_such_role(&self.name))
    }
}

impl Command for RoleSync {
    const MANIFEST: Manifest = Manifest { audience: Audience::Agents, ..edits_settings("role sync") };
    type View = RolesSynced;

    fn only_shows(&self) -> bool {
        self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<RolesSynced, AppError> {
        let (scopes, machine) = (app.scopes()?, app.machine());
        let agents = self.agents(&machine.installed())?;
        let wanted = self.roles_by_level(app, &Library::new(&scopes))?;
        let connections = app.connections(&machine);
        let mut plans = Plans::default();
        for (level, roles) in &wanted {
            plans.extend(Plans::of(&agents, |agent| {
                let subagents: Vec<_> = roles.iter().map(|role| subagent(role, agent)).collect();
                Ok(connections.plan_subagents(agent, level, &subagents)?)
            })?);
        }
        let mut settled = plans.settle(app, &machine, dialogue, (!self.plan).then_some(&permit))?;
        let levels = || wanted.iter().map(|(level, _)| level).chain([&Level::User]);
        for agent in agents.into_iter().filter(|_| !self.remove) {
            if !levels()
                .filter_map(|level| connections.connected_parts(agent, level))
                .any(|parts| parts.contains(&Part::Guard))
            {
                settled.notes.push(format!(
                    "No limit holds in {} until you run `jarvis connect {}`.",
                    agent.title(),
                    agent.name()
                ));
            }
        }
        let mut roles: Vec<_> =
            wanted.into_iter().flat_map(|(_, roles)| roles).map(|role| role.name).collect();
        roles.sort();
        roles.dedup();
        let super::Connected { changed, unchanged, plan, applied, notes, .. } = settled;
        Ok(RolesSynced { roles, changed, unchanged, plan, applied, notes })
    }
}

impl RoleSync {
    fn agents(&self, installed: &[Agent]) -> Result<Vec<Agent>, AppError> {
        if let Some(agent) = self.agents.iter().find(|agent| !WITH_SUBAGENTS.contains(agent)) {
            let message = format!("{} does not tell a hook which sub-agent makes a call", agent.title());
            return Err(AppError::failed(message, "start it with JARVIS_ROLE=NAME instead"));
        }
        let is_chosen = |agent: &Agent| match self.agents.as_slice() {
            [] => self.remove || installed.contains(agent),
            named => named.contains(agent),
        };
        let agents: Vec<_> = WITH_SUBAGENTS.into_iter().filter(is_chosen).collect();
        if agents.is_empty() {
            let hint = "install one, or name it anyway, as in `jarvis role sync claude`";
            return Err(AppError::failed("found neither Claude Code nor Codex", hint));
        }
        Ok(agents)
    }

    fn roles_by_level(&self, app: &App, library: &Library) -> Result<Vec<(Level, Vec<Role>)>, AppError> {
        let roles_at = |place| if self.remove { Vec::new() } else { library.roles(&place) };
        let mut own = roles_at(library.scopes.locate(&app.world.folder));
        let mut wanted = Vec::new();
        if !self.project {
            let general = roles_at(Location::nowhere(library.scopes));
            own.retain(|role| !general.contains(role));
            wanted.push((Level::User, general));
        }
        match level(app, true) {
            Ok(checkout) => wanted.push((checkout, own)),
            Err(error) if self.project || !own.is_empty() => return Err(error),
            Err(_) => {}
        }
        match wanted.iter().flat_map(|(_, roles)| roles).find_map(Role::error) {
            Some(problem) => Err(AppError::failed(problem.to_string(), &problem.cure)),
            None => Ok(wanted),
        }
    }
}

/// The brief ends with the limits, since an agent that knows them wastes no calls on finding them.
fn subagent(role: &Role, agent: Agent) -> Subagent {
    let limits: String = role.confinement.in_words().iter().map(|limit| format!("\n- {limit}")).collect();
    let heading = if limits.is_empty() { "" } else { "\n\nJarvis holds you to these limits:" };
    Subagent {
        name: role.name.clone(),
        description: role.description.clone(),
        brief: format!("{}{heading}{limits}", role.brief),
        model: role.models.get(&agent).cloned(),
        tools: role.confinement.tools.clone(),
        cold: role.cold,
    }
}
