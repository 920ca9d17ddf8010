//! `jarvis import`.

mod auto_memory;
mod record;
mod skills;

use std::path::{Path, PathBuf};

pub use auto_memory::AUTO_MEMORY;
use jarvis_gate::Permit;
pub use jarvis_import::{Account, Fate, Placed};
use jarvis_import::{ImportError, Plan, Request};
use jarvis_knowledge::{Change, Library, Location, NewProject, Scopes};
use jarvis_model::text::{clip, counted};
use jarvis_model::{Agent, Cost, Manifest, Problem};
use jarvis_sys::fs::remove_empty_folders;
use record::Record;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rulebook::policy_at;
use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Bring a repository's instruction files, sub-agents, skills and auto-memory into its project, with their routes.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Import {
    /// A folder of the repository [default: the working folder]
    pub path: Option<PathBuf>,
    /// Bring your own files, under your home folder, into core
    #[arg(long, conflicts_with = "path")]
    pub user: bool,
    /// Also rewrite the originals, so that little loads at start
    #[arg(long)]
    pub slim: bool,
    /// Keep this on at start: a section by its heading, or a file by its name
    #[arg(long, value_name = "SECTION", requires = "slim")]
    pub keep: Vec<String>,
    /// Put back the exact bytes from before the last import
    #[arg(long, conflicts_with = "slim")]
    pub undo: bool,
    /// Only show the plan
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ImportView {
    /// The scope that takes the text.
    pub project: String,
    pub files: Vec<Account>,
    /// With `--slim`, what becomes of each section that loaded at start.
    pub sections: Vec<Placed>,
    /// The notes that are taken from Claude Code's auto-memory.
    #[serde(rename = "note_files")]
    pub notes: Vec<PathBuf>,
    /// The folders of the skills that are taken.
    pub skills: Vec<PathBuf>,
    /// The files that need writing or removing.
    pub changed: Vec<PathBuf>,
    pub plan: Proposal,
    pub applied: bool,
    pub undone: bool,
    /// What each agent starts with, Jarvis's text included, once a change is applied.
    pub startup: Vec<Startup>,
    /// What could not be imported.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Startup {
    pub agent: Agent,
    pub bytes_before: usize,
    pub bytes_after: usize,
}

impl View for ImportView {
    fn is_finding(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }
}

/// Where an import reads, and the scope that it writes to.
struct Destination {
    /// `None` for the user's own files.
    root: Option<PathBuf>,
    id: String,
    scope: PathBuf,
    /// Adds the project, if there is none yet.
    change: Change,
}

impl Command for Import {
    const MANIFEST: Manifest =
        Manifest { cost: Cost::Slow, showing_options: &["--plan", "--dry-run"], ..changes_base("import") };
    type View = ImportView;

    fn only_shows(&self) -> bool {
        self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<ImportView, AppError> {
        let scopes = if self.plan && !app.has_base() { Scopes::load(&app.base, None) } else { app.scopes()? };
        let here = scopes.locate(&app.world.resolve(self.path.as_deref().unwrap_or(".".as_ref())));
        let destination = self.destination(app, &scopes, &here)?;
        let top = destination.root.clone().unwrap_or_else(|| app.world.home.clone());
        let mut record = Record::open(app, destination.root.as_deref())?;
        let mut view =
            ImportView { project: destination.id.clone(), undone: self.undo, ..ImportView::default() };
        let (edits, skill_files) = if self.undo {
            let (edits, skill_files) = record.last_reversed()?;
            let texts = edits.iter().map(|(file, text)| (file, text.is_some()));
            view.plan.steps = texts
                .chain(skill_files.iter().map(|(file, content)| (file, content.is_some())))
                .map(|(file, stays)| {
                    format!("{} {}.", if stays { "Restore" } else { "Remove" }, app.short(file))
                })
                .collect();
            (edits, skill_files)
        } else {
            let mut plan = self.prepare(app, &scopes, &here, &destination)?;
            let taken =
                destination.root.as_ref().map(|root| auto_memory::plan(app, root, &destination.scope));
            let auto_memory::Taken { notes, problems } = taken.transpose()?.unwrap_or_default();
            view.notes = notes.iter().map(|(file, _)| file.clone()).collect();
            plan.edits.extend(notes.into_iter().map(|(file, text)| (file, Some(text))));
            plan.problems.extend(problems);
            view.plan.steps = steps(app, &top, &destination, &plan);
            let step = |file: &PathBuf| {
                format!(
                    "Take the note {} from Claude Code's auto-memory.",
                    file.file_stem().unwrap_or_default().display()
                )
            };
            view.plan.steps.extend(view.notes.iter().map(step));
            view.plan.steps.extend(moved_orders(&mut plan.prohibitions));
            (view.files, view.sections, view.problems) = (plan.files, plan.sections, plan.problems);
            view.problems.extend(self.slim.then(|| left_unslimmed(app, &top, &here.path)).flatten());
            (plan.edits, skills::plan(app, &scopes, &here, &destination, &mut view)?)
        };
        view.changed = edits.keys().chain(skill_files.keys()).cloned().collect();
        if self.plan || (view.changed.is_empty() && !self.undo) {
            return Ok(view);
        }
        dialogue.confirm(&view.plan)?;
        let before = startup_bytes(app, &top)?;
        let mut change = Change::new(format!(
            "{} instruction files",
            if self.undo { "Undo the import of" } else { "Import" }
        ));
        if !self.undo {
            record.push(&edits, &skill_files)?;
            change.absorb(destination.change);
        }
        for (file, text) in edits {
            match text {
                Some(text) => change.write(file, text),
                None => change.remove(file),
            }
        }
        for (file, content) in skill_files {
            match content {
                Some(content) => change.write_bytes(file, content.bytes, content.executable),
                None => change.remove(file),
            }
        }
        app.save(permit, change)?;
        if self.undo {
            view.changed
                .iter()
                .filter_map(|file| file.parent())
                .for_each(|folder| remove_empty_folders(folder, &top));
            record.pop()?;
        }
        let compared = Agent::ALL.into_iter().zip(before).zip(startup_bytes(app, &top)?);
        view.startup = compared
            .map(|((agent, bytes_before), bytes_after)| Startup { agent, bytes_before, bytes_after })
            .collect();
        Ok(ImportView { applied: true, ..view })
    }
}

impl Import {
    fn destination(&self, app: &App, scopes: &Scopes, here: &Location) -> Result<Destination, AppError> {
        let known = |scope: &jarvis_knowledge::Scope, root: Option<&Path>| Destination {
            root: root.map(PathBuf::from),
            id: scope.id().into(),
            scope: scope.folder.clone(),
            change: Change::default(),
        };
        if self.user {
            return Ok(known(scopes.core(), None));
        }
        if !here.path.is_dir() {
            return Err(AppError::failed(
                format!("{} is not a folder", here.path.display()),
                "name a folder of the repository",
            ));
        }
        let root = here.tops().next().unwrap_or(&here.path);
        if jarvis_sys::path::real(&app.world.home).starts_with(root) || root.starts_with(app.base.root()) {
            let hint = "run this in a repository, or add --user for your own files";
            return Err(AppError::failed(format!("{} is no project's folder", root.display()), hint));
        }
        if here.project().is_some() {
            return Ok(known(here.scope, Some(root)));
        }
        let (change, id) =
            scopes.plan_add(&NewProject { folder: Some(root.into()), ..NewProject::default() })?;
        let scope = scopes
            .get(&id)
            .map_or_else(|| app.base.root().join("projects").join(&id), |scope| scope.folder.clone());
        Ok(Destination { root: Some(root.into()), id, scope, change })
    }

    fn prepare<'a>(
        &self,
        app: &App,
        scopes: &'a Scopes,
        here: &Location<'a>,
        destination: &Destination,
    ) -> Result<Plan, AppError> {
        let library = Library::new(scopes);
        let policy = policy_at(app, &library, here);
        let request = Request {
            machine: &app.machine(),
            root: destination.root.as_deref(),
            scope: &destination.scope,
            slim: self.slim.then_some(&self.keep),
            is_private: &|file| policy.is_private(file),
        };
        request.plan().map_err(|error| {
            let hint = match &error {
                ImportError::NoSuchSection { titles, .. } => {
                    format!(
                        "choose from: {}. One that has moved comes back with `jarvis import --undo`",
                        clip(&titles.join("; "), 1_000)
                    )
                }
                ImportError::Ignored(_) => {
                    "take `.jarvis` out of .gitignore, or import without --slim".into()
                }
            };
            AppError::failed(error.to_string(), hint)
        })
    }
}

fn steps(app: &App, top: &Path, destination: &Destination, plan: &Plan) -> Vec<String> {
    let short = |file: &Path| {
        file.strip_prefix(top)
            .ok()
            .filter(|_| destination.root.is_some())
            .map_or_else(|| app.short(file), jarvis_sys::path::with_slashes)
    };
    if plan.edits.is_empty() {
        return Vec::new();
    }
    let mut steps = Vec::from_iter(
        (!destination.change.is_empty()).then(|| format!("Add the project {}.", destination.id)),
    );
    for wanted in [Fate::Stays, Fate::Routed, Fate::Topic] {
        for Placed { file, title, bytes, paths, target, .. } in
            plan.sections.iter().filter(|section| section.fate == wanted)
        {
            let what = format!("\"{title}\" ({}, {bytes} bytes)", short(file));
            let target = target.as_deref().map(short).unwrap_or_default();
            steps.push(match wanted {
                Fate::Stays => format!("Keep on at start: {what}."),
                Fate::Routed => format!("Send only for {}: {what}, from {target}.", paths.join(", ")),
                Fate::Topic => format!("Make a topic: {what}, in {target}."),
            });
        }
    }
    for account in &plan.files {
        let Account { imported, moved, duplicate, front_matter, generated, blank, skipped, .. } = *account;
        let counts = [
            (imported, "imported"),
            (moved, "moved"),
            (duplicate, "duplicate"),
            (front_matter, "front matter"),
            (generated, "generated"),
            (blank, "blank"),
            (skipped, "skipped"),
        ];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        let routes: Vec<_> = account
            .paths
            .iter()
            .cloned()
            .chain(account.topics.iter().map(|topic| format!("the topic {topic}")))
            .collect();
        let route = if routes.is_empty() {
            String::new()
        } else {
            format!(", for {}", clip(&routes.join(", "), 100))
        };
        let is_role =
            account.target.as_deref().and_then(Path::parent).is_some_and(|folder| folder.ends_with("roles"));
        let (lines, role) = (counted(account.lines, "line"), if is_role { " as a role" } else { "" });
        steps.push(format!("Import {}{role}{route}. {lines}: {}.", short(&account.file), counts.join(", ")));
    }
    steps.extend(
        plan.orphans
            .iter()
            .map(|file| format!("Remove {}, since its original is gone or no longer imported.", short(file))),
    );
    steps
}

/// Slimming is of what loads at the project's top, which may not be what someone in a folder below it is after.
fn left_unslimmed(app: &App, top: &Path, folder: &Path) -> Option<Problem> {
    let loaded = Agent::ALL.into_iter().flat_map(|agent| app.machine().at_start(agent, folder).files);
    let is_nested = |file: &Path| {
        folder.ancestors().take_while(|above| *above != top).any(|above| file.parent() == Some(above))
    };
    let largest = loaded
        .filter(|file| folder.starts_with(top) && is_nested(&file.path))
        .max_by_key(|file| file.bytes)?;
    let cure = "run `jarvis project add` in its folder, and then slim there";
    let message = "this loads only in its own folder, so it is not slimmed with the rest";
    Some(Problem::warning("not-slimmed", &largest.path, 1, message, cure))
}

fn startup_bytes(app: &App, folder: &Path) -> Result<[usize; 3], AppError> {
    let (settings, scopes, machine) = (app.settings()?, app.load_scopes(), app.machine());
    let (library, here) = (Library::new(&scopes), scopes.locate(folder));
    Ok(Agent::ALL.map(|agent| {
        let own: usize = machine.at_start(agent, folder).files.iter().map(|file| file.text.len()).sum();
        own + crate::hook::startup_text(app, &library, &here, &settings, Some(agent)).len()
    }))
}

/// Returns a warning of the firm orders that an agent will no longer have from its start.
fn moved_orders(sections: &mut [(String, usize)]) -> Option<String> {
    sections.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let most = Vec::from_iter(sections.iter().take(3).map(|(title, count)| format!("{title:?} ({count})")));
    let total = sections.iter().map(|(_, count)| count).sum();
    (total > 0).then(|| {
        format!("Load {} such as \"Never …\" only by topic, most of them in {}. `--keep HEADING` keeps a section at the start.", jarvis_model::text::counted(total, "order"), most.join(", "))
    })
}
