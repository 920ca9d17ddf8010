//! `jarvis skill`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_knowledge::{Change, Library, Location, Saved};
use jarvis_model::text::{counted, one_line};
use jarvis_model::{Agent, Audience, Concurrency, Manifest};
use jarvis_skills::inbox::Inbox;
use jarvis_skills::sync::{Placement, Placements, Plan, State};
use jarvis_skills::{FOLDER, MAIN_FILE, Shelves, Skill, is_valid_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::{agent_parser, edits_settings};
use super::doctor::{Finding, Health, finding};
use super::role::viewpoint;
use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, Proposal, View};

const MAX_DESCRIPTION: usize = 1024;

/// List the skills of the project that you are in.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SkillList {
    /// List this project's instead
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

/// Print a skill, its steps, and where it is linked or copied.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct SkillShow {
    /// Its name, or its first words
    pub name: String,
    /// Look from this project
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

/// Start a skill from a template.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct SkillNew {
    /// Lowercase words with hyphens that say what it is for, since Codex lists nothing else
    pub name: String,
    /// What it does, and when to use it
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// The scope that holds it [default: the project that you are in]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

/// Put each skill where your agents find it, in the projects that it applies to.
///
/// Those of core and of modules go under your home folder. A project's go into its repository, out of git's sight.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SkillSync {
    /// The agents to give them to, beside those that have them [default: those installed]
    #[arg(value_name = "AGENT", value_parser = agent_parser(), ignore_case = true)]
    pub agents: Vec<Agent>,
    /// Make copies instead of links
    #[arg(long, conflicts_with = "remove")]
    pub copy: bool,
    /// Take out the links and copies that Jarvis made
    #[arg(long)]
    pub remove: bool,
    /// Only show the change
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillView {
    #[serde(flatten)]
    pub skill: Skill,
    /// Its links and copies that agents find from here.
    pub places: Vec<Placement>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Skills {
    pub skills: Vec<SkillView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillShown {
    #[serde(flatten)]
    pub view: SkillView,
    /// Its SKILL.md, below the front matter.
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillAdded {
    pub name: String,
    pub scope: String,
    pub file: PathBuf,
    #[serde(flatten)]
    pub saved: Saved,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillsSynced {
    /// The agents whose skills need the change.
    #[serde(rename = "changed_agents")]
    pub changed: Vec<Agent>,
    pub plan: Proposal,
    pub applied: bool,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for Skills {}
impl View for SkillShown {}
impl View for SkillAdded {}
impl View for SkillsSynced {}

impl SkillView {
    fn of(skill: Skill, record: &Placements, here: &Location) -> Self {
        let is_its = |place: &&Placement| {
            place.original == skill.folder
                && place.root.as_ref().is_none_or(|root| here.path.starts_with(root))
        };
        Self { places: record.all().filter(is_its).cloned().collect(), skill }
    }
}

/// Returns the skill of a name, or else the only one whose name starts with those words.
pub(super) fn find<'a>(
    app: &App,
    library: &Library<'a>,
    here: &Location<'a>,
    name: &str,
) -> Result<Skill, AppError> {
    let (mut skills, wanted) = (Shelves(library).at(here), name.trim().to_lowercase());
    if let Some(at) = skills.iter().position(|skill| skill.name.to_lowercase() == wanted) {
        return Ok(skills.swap_remove(at));
    }
    if Inbox::of(&app.base).place(&wanted).is_ok() {
        let hint = format!("a person can read and accept it with `jarvis inbox accept {wanted}`");
        return Err(AppError::failed(format!("`{name}` is in the inbox, where it is only data"), hint));
    }
    skills.retain(|skill| skill.name.starts_with(&format!("{wanted}-")));
    let only = (skills.len() == 1).then(|| skills.swap_remove(0));
    only.ok_or_else(|| {
        AppError::failed(format!("there is no skill `{name}` here"), "`jarvis skill list` shows them")
    })
}

impl Command for SkillList {
    const MANIFEST: Manifest = shows("skill list");
    type View = Skills;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Skills, AppError> {
        let (scopes, record) = (app.scopes()?, Placements::load(&app.base)?);
        let here = viewpoint(app, &scopes, self.project.as_deref())?;
        let skills = Shelves(&Library::new(&scopes)).at(&here);
        Ok(Skills { skills: skills.into_iter().map(|skill| SkillView::of(skill, &record, &here)).collect() })
    }
}

impl Command for SkillShow {
    const MANIFEST: Manifest = shows("skill show");
    type View = SkillShown;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<SkillShown, AppError> {
        let (scopes, record) = (app.scopes()?, Placements::load(&app.base)?);
        let here = viewpoint(app, &scopes, self.project.as_deref())?;
        let skill = find(app, &Library::new(&scopes), &here, &self.name)?;
        Ok(SkillShown { text: skill.body.clone(), view: SkillView::of(skill, &record, &here) })
    }
}

impl Command for SkillNew {
    const MANIFEST: Manifest = changes_base("skill new");
    type View = SkillAdded;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<SkillAdded, AppError> {
        let (name, scopes) = (self.name, app.scopes()?);
        if !is_valid_name(&name) {
            let hint = "use up to 64 lowercase letters, digits and single hyphens, as in `cut-release`";
            return Err(AppError::misuse(format!("{name:?} cannot be a skill's name"), hint));
        }
        let description = one_line(
            &self.description.unwrap_or_else(|| format!("Use when asked to {}.", name.replace('-', " "))),
        );
        if !(1..=MAX_DESCRIPTION).contains(&description.chars().count()) {
            let message = format!("a description has 1 to {MAX_DESCRIPTION} characters");
            return Err(AppError::misuse(message, "say briefly what the skill does, and when to use it"));
        }
        let scope = app.chosen(&scopes.locate(&app.world.folder), &scopes, self.scope.as_deref())?;
        let folder = scope.folder.join(FOLDER).join(&name);
        if folder.symlink_metadata().is_ok() {
            let hint = format!("edit {}, or choose another name", app.short(&folder));
            return Err(AppError::failed(format!("{} already has the skill {name}", scope.id()), hint));
        }
        let (file, mut change) =
            (folder.join(MAIN_FILE), Change::new(format!("Add the skill {name} to {}", scope.id())));
        let (quoted_name, quoted) = (serde_json::Value::from(&*name), serde_json::Value::from(description));
        change.write(file.clone(), format!("---\nname: {quoted_name}\ndescription: {quoted}\n{TEMPLATE}"));
        Ok(SkillAdded { name, scope: scope.id().into(), file, saved: app.save(permit, change)? })
    }
}

const TEMPLATE: &str = r#"# steps:
#   - name: render
#     check: sh "$JARVIS_SKILL_DIR/scripts/check-render.sh"
#     write_once: ["renders/**"]
---

Say what the result is, and then give the steps in order, each with how to tell that it is done.
"#;

impl Command for SkillSync {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::Agents,
        concurrency: Concurrency::Exclusive,
        ..edits_settings("skill sync")
    };
    type View = SkillsSynced;

    fn only_shows(&self) -> bool {
        self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<SkillsSynced, AppError> {
        let (scopes, machine, record) = (app.scopes()?, app.machine(), Placements::load(&app.base)?);
        let agents = match self.agents.as_slice() {
            [] if self.remove => Agent::ALL.to_vec(),
            [] => machine.installed(),
            named => named.to_vec(),
        };
        if agents.is_empty() && record.all().next().is_none() {
            let hint = "install one, or name it anyway, as in `jarvis skill sync claude`";
            return Err(AppError::failed("found none of Claude Code, Codex and Gemini CLI", hint));
        }
        let plan = if self.remove {
            Plan::to_remove(record, &machine, &agents, None)?
        } else {
            let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
            Plan::to_sync(record, &machine, (&library, &here), &agents, self.copy)?
        };
        let view = SkillsSynced {
            changed: plan.agents().into_iter().collect(),
            plan: Proposal { steps: plan.steps.clone(), diffs: Vec::new() },
            applied: !self.plan && !plan.steps.is_empty(),
            notes: plan.notes.clone(),
        };
        if view.applied {
            dialogue.confirm(&view.plan)?;
        }
        if !self.plan {
            plan.apply()?;
        }
        Ok(view)
    }
}

/// Returns the drifted copies and dead links, and whether a sync is due. Before the first sync there is nothing to say.
pub(super) fn examine_placements(app: &App) -> Vec<Finding> {
    const SYNC: &str = "run `jarvis skill sync`";
    let report = |health, code, message, cure: &str| finding("skills", health, code, message, cure);
    let record = match Placements::load(&app.base) {
        Ok(record) if record.all().next().is_none() => return Vec::new(),
        Ok(record) => record,
        Err(error) => {
            return vec![report(
                Health::Error,
                "skill-record",
                error.to_string(),
                &error.hint().unwrap_or_default(),
            )];
        }
    };
    let scopes = app.load_scopes();
    let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
    let is_seen = |place: &&Placement| {
        place
            .root
            .as_ref()
            .is_none_or(|root| root.exists() && scopes.is_visible_from(scopes.locate(root).scope, here.scope))
    };
    let fault = |place: &Placement| {
        let (path, original) = (app.short(&place.path), app.short(&place.original));
        let (health, code, message, cure) = match place.state() {
            State::Current | State::Replaced => return None,
            State::Dead => (
                Health::Error,
                "dead-link",
                format!("{path} stands for {original}, which is gone"),
                SYNC.into(),
            ),
            State::Stale => {
                (Health::Error, "drifted-copy", format!("{path} is behind {original}"), SYNC.into())
            }
            State::Edited => (
                Health::Error,
                "drifted-copy",
                format!("{path} is a copy, and was edited"),
                format!("move the edit to {original}, delete the copy, and {SYNC}"),
            ),
            State::Missing => (Health::Warning, "missing-link", format!("{path} is gone"), SYNC.into()),
        };
        Some(report(health, code, message, &cure))
    };
    let mut findings: Vec<_> = record.all().filter(is_seen).filter_map(fault).collect();
    let count = counted(record.all().filter(is_seen).count(), "place");
    match Plan::to_sync(record, &app.machine(), (&library, &here), &[], false) {
        Ok(plan) => {
            if findings.is_empty() && !plan.steps.is_empty() {
                let message = format!("the agents' skills lack {}", counted(plan.steps.len(), "change"));
                findings.push(report(Health::Warning, "unsynced-skill", message, SYNC));
            }
            findings.extend(plan.twins.into_iter().map(|twin| {
                report(
                    Health::Warning,
                    "skill-twin",
                    twin,
                    "make the two alike, or move that one away and sync",
                )
            }));
        }
        Err(error) => findings.push(report(
            Health::Error,
            "skill-sync",
            error.to_string(),
            &error.hint().unwrap_or_default(),
        )),
    }
    if findings.is_empty() {
        findings.push(report(Health::Ok, "skills", format!("in step in {count}"), ""));
    }
    findings
}
