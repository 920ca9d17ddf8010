//! `jarvis disconnect`.

use std::collections::BTreeSet;

use jarvis_agents::Level;
use jarvis_gate::Permit;
use jarvis_model::{Agent, Manifest};
use jarvis_skills::sync::{Placements, Plan as SkillPlan};
use jarvis_sys::git::Checkout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::{Connected, Plans, agent_parser, edits_settings, level};
use crate::{App, AppError, Command, Dialogue};

/// Take out of your agents' settings exactly what `connect`, `role sync` and `skill sync` put in.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Disconnect {
    /// The agents to disconnect [default: all]
    #[arg(value_name = "AGENT", value_parser = agent_parser(), ignore_case = true)]
    pub agents: Vec<Agent>,
    /// Undo `connect --project` for this repository
    #[arg(long)]
    pub project: bool,
    /// Do that in every repository too, and name what is left to uninstall
    #[arg(long, conflicts_with = "project")]
    pub all: bool,
    /// Only show the change
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

impl Command for Disconnect {
    const MANIFEST: Manifest = Manifest { while_stopped: true, ..edits_settings("disconnect") };
    type View = Connected;

    fn only_shows(&self) -> bool {
        self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Connected, AppError> {
        let agents = if self.agents.is_empty() { Agent::ALL.to_vec() } else { self.agents };
        let leave = |level| leave(app, &agents, &level, dialogue, (!self.plan).then_some(&permit));
        let (machine, mut views, mut errors) = (app.machine(), Vec::new(), Vec::new());
        let connected = app.connections(&machine).connected_projects().into_iter();
        let (mut roots, gone): (BTreeSet<_>, BTreeSet<_>) = connected
            .filter(|(agent, _)| agents.contains(agent))
            .map(|(_, root)| root)
            .partition(|root| root.exists());
        if self.all {
            // `role sync --project` may have written where no hook is.
            let scopes = app.load_scopes();
            let sources = scopes.all().iter().flat_map(|scope| scopes.source_folders(scope));
            roots.extend(sources.filter_map(|folder| Some(Checkout::holding(&folder)?.root)));
            for root in std::mem::take(&mut roots) {
                match leave(Level::Project(root.clone())) {
                    Ok(view) => views.push(view),
                    Err(error @ (AppError::Declined | AppError::Misuse { .. })) => return Err(error),
                    Err(error) => errors.push(format!("{} is still connected: {error}", app.short(&root))),
                }
            }
        }
        let mut view = views.into_iter().fold(leave(level(app, self.project)?)?, Connected::with);
        view.errors = errors;
        view.notes.extend(gone.iter().filter(|_| self.all).map(|root| {
            format!(
                "{} was connected, and is gone. If you moved it, run `jarvis disconnect --project` there.",
                app.short(root)
            )
        }));
        view.notes.extend(roots.iter().filter(|_| !self.project).map(|root| {
            format!(
                "{} is still connected: run `jarvis disconnect --project` there, or `--all` here.",
                app.short(root)
            )
        }));
        view.notes.extend(self.all.then(|| leftovers(app)).into_iter().flatten());
        Ok(view)
    }
}

/// Returns what uninstalling leaves, since it is the user's own.
fn leftovers(app: &App) -> Vec<String> {
    let folders = [
        (
            app.base.root().to_path_buf(),
            "holds your rules and notes, as plain files. `jarvis import --undo` restores a slimmed repository",
        ),
        (
            app.world.home.join(".jarvis-worktrees"),
            "holds tasks' worktrees. `jarvis task clean` takes them out of their repositories",
        ),
        (app.world.home.join(".jarvis-queue"), "holds the queue's copies, and can be deleted"),
    ];
    let left = folders.into_iter().filter(|(folder, _)| folder.exists());
    left.map(|(folder, what)| format!("{} {what}.", app.short(&folder))).collect()
}

impl Connected {
    fn with(mut self, other: Self) -> Self {
        self.changed = Agent::ALL
            .into_iter()
            .filter(|agent| [&self, &other].iter().any(|view| view.changed.contains(agent)))
            .collect();
        self.unchanged.retain(|agent| !other.changed.contains(agent));
        self.plan.steps.extend(other.plan.steps);
        self.plan.diffs.extend(other.plan.diffs);
        self.notes.extend(other.notes);
        Self { applied: self.applied || other.applied, ..self }
    }
}

fn leave(
    app: &App,
    agents: &[Agent],
    level: &Level,
    dialogue: &dyn Dialogue,
    permit: Option<&Permit>,
) -> Result<Connected, AppError> {
    let machine = app.machine();
    let connections = app.connections(&machine);
    let mut plans = Plans::of(agents, |agent| Ok(connections.plan_disconnect(agent, level)?))?;
    // Without its hooks, a role's sub-agent would run with none of its limits.
    plans.extend(Plans::of(agents, |agent| Ok(connections.plan_subagents(agent, level, &[])?))?);
    let checkout = if let Level::Project(root) = level { Some(root.as_path()) } else { None };
    // Disconnecting is the way out of any trouble, so a damaged record of skills does not stop it.
    let skills = Placements::load(&app.base)
        .and_then(|record| SkillPlan::to_remove(record, &machine, agents, checkout));
    let fault = skills.as_ref().err().map(|error| format!("No skill was taken out: {error}."));
    plans.skills = skills.ok();
    let mut view = plans.settle(app, &machine, dialogue, permit)?;
    view.notes.extend(fault);
    Ok(view)
}
