//! `jarvis remember` and `jarvis forget`.

use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Location, Saved, Settings};
use jarvis_memory::is_about_answers;
use jarvis_memory::note::{self, MAX_KEY_CHARACTERS, MAX_TEXT_BYTES, Notes};
pub use jarvis_memory::note::{Note, Version};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Manifest, MemoryMode, Problem, Risk};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::{place, replacing, require_no_secret};
use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue, View};

const MAX_SOURCE_BYTES: usize = 200;

/// Keep a decision or fact for later chats. Writing a key again replaces its text.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Remember {
    /// A short name for its subject, such as deploy-day
    #[arg(required_unless_present = "list")]
    pub key: Option<String>,
    /// What holds, in a sentence or two
    #[arg(required_unless_present_any = ["list", "history"], allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
    /// Keep it although a note on its subject seems to exist
    #[arg(long)]
    pub new: bool,
    /// Who or what it comes from [default: whoever runs this]
    #[arg(long, value_name = "TEXT")]
    pub source: Option<String>,
    /// Only list the notes that hold here
    #[arg(long, conflicts_with_all = ["key", "history"])]
    pub list: bool,
    /// Only show what the key has said over time
    #[arg(long, conflicts_with = "text")]
    pub history: bool,
}

/// Remove a note. Its text stays in git.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Forget {
    #[arg(help = "The note's key")]
    pub key: String,
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct NotesView {
    pub outcome: NoteOutcome,
    pub scope: String,
    /// The notes that hold here, or the one that was written, removed or asked after.
    pub notes: Vec<Note>,
    /// The text that this key had until now.
    pub superseded: Option<String>,
    /// A wider scope's note of the same key, which the one written hides, or which holds again.
    pub wider: Option<Note>,
    /// The notes that share words with a new one, and that it may have outdated.
    pub related: Vec<Note>,
    /// Newest first.
    pub history: Vec<Version>,
    pub saved: Saved,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteOutcome {
    #[default]
    Listed,
    History,
    Written,
    Unchanged,
    Forgotten,
}

impl View for NotesView {}

impl Command for Remember {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::Remembers,
        showing_options: &["--list", "--history"],
        ..changes_base("remember")
    };
    type View = NotesView;

    fn only_shows(&self) -> bool {
        self.list || self.history
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<NotesView, AppError> {
        if self.only_shows() && self.text.is_some() {
            return Err(AppError::misuse(
                "`list` and `history` only show, and take no text",
                "leave them out to write",
            ));
        }
        let (settings, scopes) = (app.settings()?, app.load_scopes());
        let here = match (self.list, &self.scope) {
            (true, None) => scopes.locate(&app.world.folder),
            _ => place(app, &scopes, self.scope.as_deref())?,
        };
        let library = Library::new(&scopes);
        let notes = Notes::at(&library, &here);
        let mut view = NotesView { scope: here.scope.id().into(), ..NotesView::default() };
        if self.list {
            return Ok(NotesView { notes: notes.all, problems: notes.problems, ..view });
        }
        let given = self.key.as_deref().unwrap_or_default();
        let key = notes
            .get(&note::normal(given))
            .map(|note| note.key.clone())
            .map_or_else(|| fit_key(given), Ok)?;
        let (date, caller) = (app.now().to_zoned_datetime(TimeZone::system()).date(), app.caller());
        let source = clip(self.source.as_deref().unwrap_or(&caller.name), MAX_SOURCE_BYTES);
        let mut note =
            Note::new(here.scope, &key, self.text.as_deref().unwrap_or_default(), &source, date.to_string());
        let old = notes.get(&key);
        if self.history {
            view.history = note::history(&app.base, &old.unwrap_or(&note).file)?;
            if view.history.is_empty() && old.is_none() {
                return Err(no_such_note(&key, &here));
            }
            return Ok(NotesView {
                outcome: NoteOutcome::History,
                notes: Vec::from_iter(old.cloned()),
                ..view
            });
        }

        require_memory_on(app, &settings)?;
        self.require_fit_text(app, &note)?;
        match old {
            Some(old) if old.scope != note.scope => view.wider = Some(old.clone()),
            Some(old) if old.text == note.text => {
                return Ok(NotesView { outcome: NoteOutcome::Unchanged, notes: vec![old.clone()], ..view });
            }
            Some(old) if old.shared => view.wider = Some(old.clone()),
            Some(old) => (note.file, view.superseded) = (old.file.clone(), Some(old.text.clone())),
            None if self.new => {}
            None => {
                let beside = Notes::beside(&library, &here);
                require_new_subject(&note, &beside)?;
                view.related = beside.related(&key, &note.text);
            }
        }
        let mut change = replacing(
            view.superseded.as_deref().unwrap_or_default(),
            format!("Remember {key} in {}", note.scope),
        );
        change.write(note.file.clone(), note.to_markdown());
        Ok(NotesView {
            outcome: NoteOutcome::Written,
            saved: app.save(permit, change)?,
            notes: vec![note],
            ..view
        })
    }
}

impl Remember {
    fn require_fit_text(&self, app: &App, note: &Note) -> Result<(), AppError> {
        if note.text.is_empty() {
            return Err(AppError::misuse(
                "the note is empty",
                "give its text; `jarvis forget KEY` removes a note",
            ));
        }
        if note.text.starts_with('-') && !note.text.contains(char::is_whitespace) {
            return Err(AppError::misuse(
                format!("there is no option {}", clip(&note.text, 80)),
                "see --help",
            ));
        }
        if note.text.len() > MAX_TEXT_BYTES {
            let message = format!("the note has {} bytes, and may have {MAX_TEXT_BYTES}", note.text.len());
            return Err(AppError::failed(message, "keep one fact a note; a procedure belongs in a skill"));
        }
        // The key may be what tells that a word is a password.
        let said = [
            format!("{}: {}", note.key, note.text),
            note.text.clone(),
            note.source.clone().unwrap_or_default(),
        ];
        said.iter().try_for_each(|text| require_no_secret(text))?;
        if !self.new && is_about_answers(&note.key, &note.text) {
            return Err(AppError::failed(
                "how to answer and address the user has its home in the settings, and not in a note too",
                format!(
                    "set `answer_style` or `name` in {}; if this is something else, add --new",
                    app.short(&app.base.settings_file())
                ),
            ));
        }
        Ok(())
    }
}

impl Command for Forget {
    const MANIFEST: Manifest = Manifest { risk: Risk::Remembers, ..changes_base("forget") };
    type View = NotesView;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<NotesView, AppError> {
        let (settings, scopes) = (app.settings()?, app.load_scopes());
        require_memory_on(app, &settings)?;
        let (library, here) = (Library::new(&scopes), place(app, &scopes, self.scope.as_deref())?);
        let key = note::normal(&self.key);
        let note = Notes::at(&library, &here).get(&key).cloned().ok_or_else(|| no_such_note(&key, &here))?;
        if note.scope != here.scope.id() {
            let message = format!(
                "`{key}` is a note of {}, from which {} only inherits it",
                note.scope,
                here.scope.id()
            );
            return Err(AppError::failed(message, format!("to forget it there, add --scope {}", note.scope)));
        }
        let mut change = replacing(&note.text, format!("Forget {key} in {}", note.scope));
        change.remove(note.file.clone());
        Ok(NotesView {
            outcome: NoteOutcome::Forgotten,
            saved: app.save(permit, change)?,
            wider: Notes::at(&library, &here).get(&key).cloned(),
            scope: note.scope.clone(),
            notes: vec![note],
            ..NotesView::default()
        })
    }
}

fn fit_key(given: &str) -> Result<String, AppError> {
    note::key(given).ok_or_else(|| {
        let hint = format!("use up to {MAX_KEY_CHARACTERS} letters, digits and hyphens that name the subject, as in deploy-day");
        AppError::misuse(format!("`{}` cannot be a note's key", clip(&one_line(given), 80)), hint)
    })
}

fn require_memory_on(app: &App, settings: &Settings) -> Result<(), AppError> {
    let hint =
        format!("the user can set `memory = \"on-request\"` in {}", app.short(&app.base.settings_file()));
    (settings.memory != MemoryMode::Off)
        .then_some(())
        .ok_or(AppError::failed("memory is off, so no note is written or removed", hint))
}

fn require_new_subject(note: &Note, beside: &Notes) -> Result<(), AppError> {
    let Some(other) = beside.alike(&note.key, &note.text) else { return Ok(()) };
    Err(AppError::failed(
        format!(
            "the note `{}` of {} is on this subject: {}",
            other.key,
            other.scope,
            clip(&one_line(&other.text), 300)
        ),
        format!("to correct it, use the key {}; if this is another subject, add --new", other.key),
    ))
}

fn no_such_note(key: &str, here: &Location) -> AppError {
    AppError::failed(
        format!("{} has no note `{key}`", here.scope.id()),
        "`jarvis remember --list` shows its notes",
    )
}
