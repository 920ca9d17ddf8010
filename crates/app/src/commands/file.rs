//! `jarvis file`: the files of rules, notes, skills and roles as text, for editors and the HUD.

mod history;

use std::path::{Path, PathBuf};

pub use history::{FileHistory, History, Revision};
use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Saved, Scope, Scopes};
use jarvis_memory::note::{self, Notes};
use jarvis_model::{Audience, Digest, Manifest, Problem};
use jarvis_skills::{Shelves, Skill};
use jarvis_sys::fs::read_exactly;
use jarvis_sys::path::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lint::problems_in;
use super::memory::{read_piped, replacing, require_no_secret};
use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, View};

const MAX_BYTES: usize = 1 << 20;
const MARK: &str = "\u{feff}";

/// Print the file of some rules, a note, a skill or a role.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct FileShow {
    /// The file, as `jarvis search` or a `list` names it
    pub target: PathBuf,
}

/// Replace such a file and commit it, unless it has changed meanwhile or would gain a lint error.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct FileWrite {
    /// The file, as `jarvis search` or a `list` names it
    pub target: PathBuf,
    /// The version that it replaces, as `jarvis file show` gives it
    #[arg(long, value_name = "VERSION")]
    pub over: String,
    /// The whole new text [default: standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileView {
    pub file: PathBuf,
    pub kind: FileKind,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    /// With plain line ends and no byte-order mark. A write keeps those of the file.
    pub text: String,
    pub version: String,
    /// What lint says of it after a write.
    pub problems: Vec<Problem>,
    pub saved: Option<Saved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Rules,
    Note,
    Skill,
    Role,
}

impl View for FileView {}

/// A file that Jarvis itself reads, and what it holds.
struct Known {
    file: PathBuf,
    kind: FileKind,
    scope: String,
    skill: Option<Skill>,
    stored: String,
}

impl Command for FileShow {
    // An agent has its own tools for files, and those keep it out of personal scopes.
    const MANIFEST: Manifest = Manifest { audience: Audience::PersonOnly, ..shows("file show") };
    type View = FileView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<FileView, AppError> {
        Ok(Known::find(app, &app.scopes()?, &self.target)?.view())
    }
}

impl Command for FileWrite {
    const MANIFEST: Manifest = Manifest { audience: Audience::PersonOnly, ..changes_base("file write") };
    type View = FileView;

    fn read_input(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        read_piped(&mut self.text, dialogue, MAX_BYTES)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<FileView, AppError> {
        let (scopes, text) = (app.scopes()?, plain(&self.text.unwrap_or_default()));
        let mut known = Known::find(app, &scopes, &self.target)?;
        known.require_version(app, &self.over)?;
        known.require_fit(&text)?;
        let problems = known.lint(app, &scopes, &text)?;
        let mut saved = Saved::default();
        if text != plain(&known.stored) {
            // Linting takes long enough for an editor to save in between.
            known.stored = read_exactly(&known.file, MAX_BYTES as u64)?;
            known.require_version(app, &self.over)?;
            let name = known.file.strip_prefix(app.base.root()).unwrap_or(&known.file).display();
            let mut change = replacing(&known.stored, format!("Edit {name}"));
            let mark = if known.stored.starts_with(MARK) { MARK } else { "" };
            let line_end = if known.stored.contains("\r\n") { "\r\n" } else { "\n" };
            known.stored = format!("{mark}{}", text.replace('\n', line_end));
            change.write(known.file.clone(), known.stored.clone());
            saved = app.save(permit, change)?;
            if known.kind != FileKind::Note {
                app.base.refresh_catalogue()?;
            }
        }
        Ok(FileView { problems, saved: Some(saved), ..known.view() })
    }
}

impl Known {
    fn find(app: &App, scopes: &Scopes, given: &Path) -> Result<Self, AppError> {
        let (file, library) = (fold(&app.world.resolve(given)), Library::new(scopes));
        let here = scopes.locate(&app.world.folder);
        let seen_from = |scope: &Scope| {
            let place = here.clone().seen_from(scopes.get(scope.id())?);
            let documents =
                library.chain(&place).links.iter().map(|link| link.document.clone()).collect::<Vec<_>>();
            let rules = || {
                let own = library.documents(scope, &place);
                Some((
                    FileKind::Rules,
                    documents.iter().chain(&own).find(|own| own.file == file)?.scope.clone(),
                    None,
                ))
            };
            let note = || {
                Some((
                    FileKind::Note,
                    Notes::of(&library, scope, &place).all.into_iter().find(|own| own.file == file)?.scope,
                    None,
                ))
            };
            let role = || {
                Some((
                    FileKind::Role,
                    library.roles(&place).into_iter().find(|own| own.file == file)?.scope,
                    None,
                ))
            };
            let skill = || {
                let found = Shelves(&library).at(&place).into_iter().find(|own| own.file == file)?;
                Some((FileKind::Skill, found.scope.clone(), Some(found)))
            };
            rules().or_else(note).or_else(role).or_else(skill)
        };
        let holder = scopes.all().iter().find(|scope| file.starts_with(&scope.folder));
        // A card may name a folder anywhere, so the rest are asked last.
        let mut candidates = holder.into_iter().chain([scopes.locate(&file).scope]).chain(scopes.all());
        let (kind, scope, skill) = candidates.find_map(seen_from).ok_or_else(|| {
            let message = format!("{} is not a file of rules, a note, a skill or a role", app.short(&file));
            AppError::failed(message, "`jarvis search` finds those")
        })?;
        Ok(Self { stored: read_exactly(&file, MAX_BYTES as u64)?, file, kind, scope, skill })
    }

    fn version(&self) -> String {
        Digest::of([&self.stored]).short().into()
    }

    fn require_version(&self, app: &App, version: &str) -> Result<(), AppError> {
        if self.version() == version.trim() {
            return Ok(());
        }
        let message =
            format!("{} has changed since you read it, so nothing was written", app.short(&self.file));
        Err(AppError::failed(message, "bring that change into your text, and write over the new version"))
    }

    fn require_fit(&self, text: &str) -> Result<(), AppError> {
        let limit = match self.kind {
            FileKind::Note => (note::MAX_TEXT_BYTES + 500).max(self.stored.len()),
            FileKind::Rules | FileKind::Skill | FileKind::Role => MAX_BYTES,
        };
        if text.trim().is_empty() {
            return Err(AppError::misuse(
                "the text is empty",
                "to remove something, use `jarvis rule remove` or `jarvis forget`",
            ));
        } else if text.len() > limit {
            return Err(AppError::failed(
                format!("the text has {} bytes, and may have {limit}", text.len()),
                "shorten it",
            ));
        }
        require_no_secret(text)
    }

    /// Returns the file's problems under a new text. An error that is new, in whatever file, is a failure.
    fn lint(&self, app: &App, scopes: &Scopes, text: &str) -> Result<Vec<Problem>, AppError> {
        let (before, after) = match &self.skill {
            Some(skill) => (skill.problems.clone(), skill.problems_with(text)),
            None if self.kind == FileKind::Note => return Ok(Vec::new()),
            None => (
                problems_in(app, Library::new(scopes)),
                problems_in(app, Library::with_draft(scopes, &self.file, text)),
            ),
        };
        // Lines move in an edit, so errors are told apart only by their file and kind.
        let count = |all: &[Problem], like: &Problem| {
            all.iter()
                .filter(|own| own.is_error() && (&own.file, &own.code) == (&like.file, &like.code))
                .count()
        };
        let new = after
            .iter()
            .filter(|problem| problem.is_error() && count(&after, problem) > count(&before, problem));
        let told: Vec<_> = new.take(10).map(|problem| format!("{problem}; {}", problem.cure)).collect();
        if told.is_empty() {
            return Ok(after.into_iter().filter(|problem| problem.file == self.file).collect());
        }
        Err(AppError::failed(
            format!("this would not pass lint, so nothing was written:\n{}", told.join("\n")),
            "correct it, and write again",
        ))
    }

    fn view(self) -> FileView {
        let (text, version) = (plain(&self.stored), self.version());
        FileView {
            file: self.file,
            kind: self.kind,
            scope: self.scope,
            text,
            version,
            problems: Vec::new(),
            saved: None,
        }
    }
}

fn plain(text: &str) -> String {
    text.trim_start_matches(MARK).replace("\r\n", "\n")
}
