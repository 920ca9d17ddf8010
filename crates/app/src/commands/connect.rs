//! `jarvis connect`, and the plans by which agents' settings change.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jarvis_agents::{Connections, FileEdit, HookCommand, Level, Machine, Plan};
use jarvis_gate::Permit;
use jarvis_model::{Agent, Audience, Cost, Manifest, Part, Risk, redact};
use jarvis_skills::sync::Plan as SkillPlan;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Add Jarvis's hooks to your agents' settings.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Connect {
    /// The agents to connect [default: those installed]
    #[arg(value_name = "AGENT", value_parser = agent_parser(), ignore_case = true)]
    pub agents: Vec<Agent>,
    /// Connect for this repository only, out of git's sight
    #[arg(long)]
    pub project: bool,
    /// Connect only these parts
    #[arg(long, value_name = "PART", value_delimiter = ',', value_parser = part_parser(), ignore_case = true)]
    pub only: Vec<Part>,
    /// Only show the change
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Connected {
    /// Whether this is the result of connecting or of disconnecting.
    #[serde(skip)]
    pub connected: bool,
    /// The agents whose settings need the change.
    #[serde(rename = "changed_agents")]
    pub changed: Vec<Agent>,
    /// The agents that were already as asked.
    #[serde(rename = "unchanged_agents")]
    pub unchanged: Vec<Agent>,
    pub plan: Proposal,
    pub applied: bool,
    /// What could not be done, while the rest was.
    pub errors: Vec<String>,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for Connected {
    fn is_finding(&self) -> bool {
        !self.errors.is_empty()
    }
}

pub(super) const fn edits_settings(name: &'static str) -> Manifest {
    Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::ChangesAgentSettings,
        showing_options: &["--plan", "--dry-run"],
        cost: Cost::Slow,
        ..shows(name)
    }
}

impl Command for Connect {
    const MANIFEST: Manifest = edits_settings("connect");
    type View = Connected;

    fn only_shows(&self) -> bool {
        self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Connected, AppError> {
        app.base.require_usable_folder()?;
        let machine = app.machine();
        let agents = if self.agents.is_empty() { machine.installed() } else { self.agents };
        if agents.is_empty() {
            return Err(AppError::failed(
                "found none of Claude Code, Codex and Gemini CLI",
                "install one, or name it anyway, as in `jarvis connect claude`",
            ));
        }
        let parts = if self.only.is_empty() { Part::ALL.to_vec() } else { self.only };
        let plans = Plans::to_connect(app, &machine, &agents, &level(app, self.project)?, Some(&parts))?;
        let mut view = plans.settle(app, &machine, dialogue, (!self.plan).then_some(&permit))?;
        view.notes.extend(
            (!app.has_base()).then(|| "There is no base yet, and so no rules: run `jarvis init`.".into()),
        );
        Ok(Connected { connected: true, ..view })
    }
}

impl App<'_> {
    pub(crate) fn connections<'m>(&self, machine: &'m Machine) -> Connections<'m> {
        Connections { machine, records: self.base.state().join("connections") }
    }

    pub(crate) fn hook_command(&self, parts: &[Part]) -> HookCommand {
        let is_default = real(&self.world.default_base()) == self.base.root();
        // A package manager's link outlasts an upgrade, and the versioned file behind it does not.
        let linked = self.world.jarvis_on_path().filter(|link| real(link) == real(&self.world.binary));
        HookCommand {
            binary: linked.unwrap_or_else(|| self.world.binary.clone()),
            base: (!is_default).then(|| self.base.root().into()),
            parts: parts.into(),
        }
    }
}

/// The plans for each agent. All are made before any is applied, so one bad file leaves every file untouched.
#[derive(Default)]
pub(super) struct Plans {
    settings: Vec<(Agent, Plan)>,
    pub skills: Option<SkillPlan>,
}

impl Plans {
    /// With no parts named, an agent keeps those that it has, and one that is new gets all.
    pub fn to_connect(
        app: &App,
        machine: &Machine,
        agents: &[Agent],
        level: &Level,
        parts: Option<&[Part]>,
    ) -> Result<Self, AppError> {
        let connections = app.connections(machine);
        Self::of(agents, |agent| {
            let kept = connections.connected_parts(agent, level);
            let hook = app.hook_command(parts.or(kept.as_deref()).unwrap_or(&Part::ALL));
            Ok(connections.plan_connect(agent, level, &hook)?)
        })
    }

    pub fn of(agents: &[Agent], plan: impl Fn(Agent) -> Result<Plan, AppError>) -> Result<Self, AppError> {
        let chosen = Agent::ALL.into_iter().filter(|agent| agents.contains(agent));
        let settings = chosen.map(|agent| Ok((agent, plan(agent)?))).collect::<Result<_, AppError>>()?;
        Ok(Self { settings, skills: None })
    }

    pub fn extend(&mut self, more: Self) {
        self.settings.extend(more.settings);
    }

    pub fn is_empty(&self) -> bool {
        self.settings.iter().all(|(_, plan)| changes_nothing(plan))
    }

    pub fn proposal(&self, app: &App) -> Proposal {
        let mut proposal = Proposal::default();
        for (agent, plan) in &self.settings {
            for edit in &plan.edits {
                let verb = match (&edit.before, &edit.after) {
                    (None, _) => "Create",
                    (_, None) => "Remove",
                    _ => "Change",
                };
                proposal.steps.push(format!("{verb} {} for {}.", app.short(&edit.path), agent.title()));
                proposal.diffs.push(diff(app, edit));
            }
            proposal.steps.extend_from_slice(&plan.steps);
        }
        proposal.steps.extend(self.skills.iter().flat_map(|plan| plan.steps.clone()));
        proposal
    }

    pub fn apply(self, app: &App, machine: &Machine, _permit: &Permit) -> Result<Vec<String>, AppError> {
        let (mut notes, emptied) =
            (Vec::new(), Vec::from_iter(self.skills.iter().flat_map(SkillPlan::emptied_folders)));
        // These go first, since their folders may lie in one that is removed once it is empty.
        if let Some(plan) = self.skills {
            notes.clone_from(&plan.notes);
            notes.extend(plan.apply().err().map(|error| format!("Not every skill was taken out: {error}.")));
        }
        for (_, plan) in self.settings {
            notes.extend(app.connections(machine).apply(plan)?);
        }
        // The settings may in turn have lain in a folder that was made for a skill.
        emptied.iter().for_each(|(folder, limit)| jarvis_sys::fs::remove_empty_folders(folder, limit));
        Ok(notes)
    }

    /// Shows the plans and, given a permit and a yes, applies them.
    pub fn settle(
        self,
        app: &App,
        machine: &Machine,
        dialogue: &dyn Dialogue,
        permit: Option<&Permit>,
    ) -> Result<Connected, AppError> {
        let agents = |changed: bool| {
            let plans_of = |agent: Agent| self.settings.iter().filter(move |(owner, _)| *owner == agent);
            let is_changed = |agent| {
                plans_of(agent).any(|(_, plan)| !changes_nothing(plan))
                    || self.skills.iter().any(|plan| plan.agents().contains(&agent))
            };
            Agent::ALL
                .into_iter()
                .filter(|&agent| plans_of(agent).next().is_some() && is_changed(agent) == changed)
                .collect()
        };
        let (changed, unchanged, plan) = (agents(true), agents(false), self.proposal(app));
        let applied = permit.is_some() && !plan.is_empty();
        if applied {
            dialogue.confirm(&plan)?;
        }
        let notes = permit.map(|permit| self.apply(app, machine, permit)).transpose()?.unwrap_or_default();
        Ok(Connected { connected: false, changed, unchanged, plan, applied, errors: Vec::new(), notes })
    }
}

fn changes_nothing(plan: &Plan) -> bool {
    plan.edits.is_empty() && plan.steps.is_empty()
}

fn diff(app: &App, edit: &FileEdit) -> String {
    text_diff(&app.short(&edit.path), edit.before.as_deref(), edit.after.as_deref())
}

/// Settings often hold keys, and the diff may end up in a transcript.
pub(super) fn text_diff(name: &str, before: Option<&str>, after: Option<&str>) -> String {
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let patch = diffy::DiffOptions::new().set_context_len(2).create_patch(before, after).to_string();
    let hunks = patch.lines().skip(2).map(|line| redact(line) + "\n");
    format!("--- {name}\n+++ {name}\n{}", hunks.collect::<String>())
}

pub(super) fn level(app: &App, project: bool) -> Result<Level, AppError> {
    if !project {
        return Ok(Level::User);
    }
    let checkout = Checkout::holding(&real(&app.world.folder)).ok_or_else(|| {
        AppError::failed(
            format!("{} is in no git repository", app.world.folder.display()),
            "run this inside the repository, or leave out --project",
        )
    })?;
    Ok(Level::Project(checkout.root))
}

pub(super) fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.map(Agent::name))
        .try_map(|name| Agent::from_name(&name).ok_or("no such agent"))
}

fn part_parser() -> impl TypedValueParser<Value = Part> {
    PossibleValuesParser::new(Part::ALL.map(Part::name))
        .try_map(|name| Part::from_name(&name).ok_or("no such part"))
}
