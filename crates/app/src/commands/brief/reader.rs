//! Who a briefing is for: what they ask about, and what is withheld from them.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use jarvis_brief::{Places, Project};
use jarvis_knowledge::{Location, Scope, Scopes};
use jarvis_model::{Destination, Secret};
use jarvis_sys::path::real;

use crate::outlook::Outlook;
use crate::{App, AppError};

pub(super) struct Reader<'a> {
    /// Tells its cursors from those of every other reader.
    pub name: String,
    outlook: Outlook<'a>,
    is_outward: bool,
    focus: Option<Focus<'a>>,
    has_matched: Cell<bool>,
}

/// What `--project` names.
enum Focus<'a> {
    Scope(&'a Scope),
    Folder(PathBuf),
    /// The last part of the path of a folder that is no project.
    Name(String),
}

impl<'a> Reader<'a> {
    pub fn new(
        app: &'a App,
        scopes: &'a Scopes,
        destination: Option<&Destination>,
        is_model: bool,
        project: Option<&str>,
    ) -> Result<Self, AppError> {
        // A service works in no scope, so every personal one is withheld from it.
        let here = if is_model { scopes.locate(&app.world.folder) } else { Location::nowhere(scopes) };
        let name = match destination {
            Some(Destination::File(file)) => format!("file {}", real(file).display()),
            Some(Destination::Desktop) => "desktop".into(),
            Some(Destination::Webhook(webhook)) => {
                let (Secret::Given(source) | Secret::Variable(source) | Secret::Command(source)) =
                    &webhook.url;
                format!("webhook {source}")
            }
            // Models that may see different things must not share cursors or past briefings.
            None if is_model => {
                let area = scopes
                    .lineage(here.scope)
                    .into_iter()
                    .rfind(|scope| !scopes.is_visible_from(scope, scopes.core()));
                format!("model {}", area.map_or("", Scope::id))
            }
            None => "terminal".into(),
        };
        let focus = project.map(str::trim).map(|text| {
            let folder = real(&app.world.resolve(Path::new(text)));
            match scopes.get(text) {
                Some(scope) => Focus::Scope(scope),
                None if folder.is_dir()
                    && (text.contains(std::path::is_separator) || text.starts_with(['.', '~'])) =>
                {
                    Focus::Folder(folder)
                }
                None => Focus::Name(text.into()),
            }
        });
        let is_outward = is_model || matches!(destination, Some(Destination::Webhook(_)));
        let reader = Self {
            name,
            outlook: Outlook::new(app, scopes, &here),
            is_outward,
            focus,
            has_matched: Cell::new(false),
        };
        if let Some(problem) = is_outward.then(|| reader.outlook.broken_policy()).flatten() {
            return Err(AppError::failed(format!("what is private cannot be told: {problem}"), problem.cure));
        }
        match reader.focus {
            Some(Focus::Scope(scope)) if reader.is_project_withheld(scope.id()) => Err(AppError::failed(
                format!("`{}` is a personal scope", scope.id()),
                "its briefing is only for your own terminal or a file",
            )),
            _ => Ok(reader),
        }
    }

    pub fn projects(&self) -> Vec<Project> {
        let scopes = self.outlook.scopes;
        let project = |scope: &Scope| Project {
            id: scope.id().into(),
            scope: scope.folder.clone(),
            sources: scopes.source_folders(scope),
        };
        let is_asked = |project: &Project| {
            self.is_asked(Some(&project.id), None)
                || project.sources.iter().any(|source| self.is_asked(None, Some(source)))
        };
        let shown =
            scopes.all().iter().filter(|scope| !scope.is_archived() && !self.is_project_withheld(scope.id()));
        shown.map(project).filter(is_asked).collect()
    }

    /// Fails if `--project` named nothing that came up, which is more likely a slip than a quiet day.
    pub fn require_known_project(&self) -> Result<(), AppError> {
        match &self.focus {
            Some(Focus::Name(name)) if !self.has_matched.get() => Err(AppError::failed(
                format!("there is no project `{name}`, and no folder of that name has news"),
                format!(
                    "`jarvis project list` shows the projects; for a folder, give its path, as in ./{name}"
                ),
            )),
            _ => Ok(()),
        }
    }
}

impl Places for Reader<'_> {
    fn project(&self, folder: &Path) -> String {
        self.outlook.project(&folder.to_string_lossy())
    }

    fn project_named(&self, name: &str) -> Option<String> {
        // `health.doctor` and `#health/doctor` are parts of `health`.
        let (scopes, name) = (self.outlook.scopes, name.trim_start_matches(['#', '+', '@']));
        scopes.get(name).or_else(|| scopes.get(name.split(['.', '/']).next()?)).map(|scope| scope.id().into())
    }

    fn is_outward(&self) -> bool {
        self.is_outward
    }

    fn is_withheld(&self, path: &Path) -> bool {
        self.is_outward && self.outlook.is_withheld(path)
    }

    fn is_project_withheld(&self, id: &str) -> bool {
        self.is_outward && self.outlook.scopes.get(id).is_some_and(|scope| self.outlook.hides(scope))
    }

    fn is_asked(&self, project: Option<&str>, folder: Option<&Path>) -> bool {
        let (scopes, Some(focus)) = (self.outlook.scopes, &self.focus) else { return true };
        let label = folder.map(|folder| self.project(folder));
        let mut names = project.into_iter().chain(label.as_deref());
        let is_asked = match focus {
            Focus::Scope(asked) => {
                names.filter_map(|id| scopes.get(id)).any(|scope| scopes.descends_from(scope, asked))
            }
            Focus::Folder(asked) => {
                folder.is_some_and(|folder| real(folder).starts_with(asked))
                    || label == Some(self.outlook.app.short(asked))
            }
            Focus::Name(asked) => {
                let is_named = |path: &Path| {
                    path == asked || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(asked))
                };
                names.any(|name| is_named(Path::new(name)))
            }
        };
        self.has_matched.set(self.has_matched.get() || is_asked);
        is_asked
    }
}
