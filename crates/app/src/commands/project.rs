//! `jarvis project`, apart from `trust`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_knowledge::{CORE, Kind, Library, NewProject, Saved, Scope, Scopes};
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, View};

/// Register a folder as a project, or make a group.
///
/// Given the ID of a project from another machine, this records where its checkout is on this one.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectAdd {
    /// The project's source [default: the working folder, or none for a group]
    pub path: Option<PathBuf>,
    /// Its ID [default: the folder's name]
    #[arg(long)]
    pub id: Option<String>,
    /// The project or group whose rules it inherits [default: core]
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
    /// Make a group, which holds the rules that several projects share
    #[arg(long)]
    pub group: bool,
    /// Keep its rules out of all other work
    #[arg(long)]
    pub personal: bool,
    /// A name for people
    #[arg(long)]
    pub title: Option<String>,
}

/// List groups and projects as a tree.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectList {
    /// Include archived ones
    #[arg(long)]
    pub all: bool,
}

/// Show a project's card, chain and rule files.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ProjectShow {
    /// The project [default: the one that you are in]
    pub id: Option<String>,
}

/// Give a project or group another parent.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ProjectMove {
    /// The project or group
    pub id: String,
    /// Its new parent, or `core` for none
    #[arg(long, value_name = "ID")]
    pub parent: String,
}

/// Stop routing a project's rules. Its files stay.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ProjectArchive {
    /// The project or group
    pub id: String,
    /// Bring it back
    #[arg(long)]
    #[serde(default)]
    pub undo: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProjectView {
    pub id: String,
    pub title: String,
    pub kind: Kind,
    pub parent_id: Option<String>,
    /// From core down to this one.
    pub chain: Vec<String>,
    /// Whether it is marked personal, or lies under one that is.
    pub personal: bool,
    pub archived: bool,
    /// Its sources, as they are known on every machine.
    pub sources: Vec<String>,
    /// Where those are on this machine.
    pub folders: Vec<PathBuf>,
    pub includes: Vec<String>,
    pub card: PathBuf,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Projects {
    /// Each parent comes before its children.
    pub projects: Vec<ProjectView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProjectDetails {
    #[serde(flatten)]
    pub project: ProjectView,
    pub children: Vec<String>,
    pub rule_files: Vec<PathBuf>,
    /// The IDs of its own rules.
    pub rules: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProjectChanged {
    #[serde(flatten)]
    pub project: ProjectView,
    pub saved: Saved,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for Projects {}
impl View for ProjectDetails {}
impl View for ProjectChanged {}

impl ProjectView {
    fn of(scopes: &Scopes, scope: &Scope) -> Self {
        Self {
            id: scope.id().into(),
            title: scope.title().into(),
            kind: scope.kind(),
            parent_id: scope.parent_id().map(String::from),
            chain: scopes.lineage(scope).iter().map(|member| member.id().into()).collect(),
            personal: scopes.personal_area(scope).is_some(),
            archived: scope.is_archived(),
            sources: scope.sources().iter().map(ToString::to_string).collect(),
            folders: scopes.source_folders(scope),
            includes: scope.includes(),
            card: scope.card_file(),
        }
    }
}

impl ProjectChanged {
    /// Reads the project back, with a note for each override that the change has left without its target.
    fn after(app: &App, id: &str, saved: Saved) -> Result<Self, AppError> {
        let scopes = app.load_scopes();
        let (library, scope) = (Library::new(&scopes), scopes.require(id)?);
        let affected =
            scopes.all().iter().filter(|other| !other.is_archived() && scopes.descends_from(other, scope));
        let here = scopes.locate(&app.world.folder);
        let problems =
            affected.flat_map(|other| library.chain(&here.clone().seen_from(other)).problems.clone());
        let mut notes: Vec<_> = problems
            .filter(|problem| problem.code == "override-outside-chain")
            .map(|problem| problem.to_string())
            .collect();
        notes.sort();
        notes.dedup();
        Ok(Self { project: ProjectView::of(&scopes, scope), saved, notes })
    }
}

impl Command for ProjectAdd {
    const MANIFEST: Manifest = changes_base("project add");
    type View = ProjectChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ProjectChanged, AppError> {
        let scopes = app.scopes()?;
        let Self { path, id, parent, group, personal, title } = self;
        let folder = path.map(|path| app.world.resolve(&path)).or((!group).then(|| app.world.folder.clone()));
        let around = folder.as_ref().and_then(|folder| scopes.locate(folder).project());
        let names_parent = parent.is_some();
        let (change, id) = scopes.plan_add(&NewProject { id, title, parent, folder, group, personal })?;
        let mut view = ProjectChanged::after(app, &id, app.save(permit, change)?)?;
        if let Some(outer) = around.filter(|_| !names_parent && !personal && scopes.get(&id).is_none()) {
            view.notes.push(format!(
                "{id} lies inside {outer} and does not inherit its rules. If it should, run `jarvis project move {id} --parent {outer}`."
            ));
        }
        if view.project.archived {
            view.notes
                .push(format!("{id} is archived. `jarvis project archive {id} --undo` brings it back."));
        }
        Ok(view)
    }
}

impl Command for ProjectList {
    const MANIFEST: Manifest = shows("project list");
    type View = Projects;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Projects, AppError> {
        let scopes = app.scopes()?;
        let listed =
            scopes.all().iter().filter(|scope| scope.id() != CORE && (self.all || !scope.is_archived()));
        let mut projects: Vec<_> = listed.map(|scope| ProjectView::of(&scopes, scope)).collect();
        projects.sort_by(|one, another| one.chain.cmp(&another.chain));
        Ok(Projects { projects })
    }
}

impl Command for ProjectShow {
    const MANIFEST: Manifest = shows("project show");
    type View = ProjectDetails;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<ProjectDetails, AppError> {
        let scopes = app.scopes()?;
        let here = scopes.locate(&app.world.folder);
        let scope = app.chosen(&here, &scopes, self.id.as_deref())?;
        let documents = Library::new(&scopes).documents(scope, &here);
        let is_child = |other: &&Scope| other.id() != CORE && other.parent_id().unwrap_or(CORE) == scope.id();
        Ok(ProjectDetails {
            project: ProjectView::of(&scopes, scope),
            children: scopes.all().iter().filter(is_child).map(|child| child.id().into()).collect(),
            rule_files: documents.iter().map(|document| document.file.clone()).collect(),
            rules: documents
                .iter()
                .flat_map(|document| &document.rules)
                .map(|rule| rule.id.clone())
                .collect(),
        })
    }
}

impl Command for ProjectMove {
    const MANIFEST: Manifest = changes_base("project move");
    type View = ProjectChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ProjectChanged, AppError> {
        let scopes = app.scopes()?;
        let change = scopes.plan_move(scopes.require(&self.id)?, scopes.require(&self.parent)?)?;
        ProjectChanged::after(app, &self.id, app.save(permit, change)?)
    }
}

impl Command for ProjectArchive {
    const MANIFEST: Manifest = changes_base("project archive");
    type View = ProjectChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ProjectChanged, AppError> {
        let scopes = app.scopes()?;
        let change = scopes.plan_archive(scopes.require(&self.id)?, !self.undo)?;
        ProjectChanged::after(app, &self.id, app.save(permit, change)?)
    }
}
