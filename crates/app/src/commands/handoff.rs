//! `jarvis handoff`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_knowledge::{KnowledgeError, Location, MAX_FILE_BYTES, Saved};
pub use jarvis_memory::handoff::SECTIONS as HANDOFF_SECTIONS;
use jarvis_memory::handoff::{self, Handoff};
use jarvis_model::{Manifest, without_secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::{place, read_piped, records, replacing, require_no_secret};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show the page from which a new chat carries on.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HandoffShow {
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

/// Replace it, with the sections Goal, Next, Decisions, Locations, Pitfalls and Experiments.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HandoffWrite {
    /// The whole new page, in Markdown [default: standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The version that it replaces [default: the one that you last read]
    #[arg(long, value_name = "VERSION")]
    pub over: Option<String>,
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HandoffView {
    pub scope: String,
    /// Set in a linked worktree, which has a handoff of its own.
    pub branch: Option<String>,
    pub file: PathBuf,
    /// Empty if there is none.
    pub text: String,
    pub version: Option<String>,
    pub missing_sections: Vec<&'static str>,
    /// Set after a write.
    pub saved: Option<Saved>,
}

impl View for HandoffView {}

impl Command for HandoffShow {
    const MANIFEST: Manifest = shows("handoff show");
    type View = HandoffView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<HandoffView, AppError> {
        let scopes = app.scopes()?;
        let here = place(app, &scopes, self.scope.as_deref())?;
        let handoff = Handoff::at(&here).map_err(KnowledgeError::from)?;
        app.note_read_by_caller(&handoff);
        Ok(HandoffView::of(&here, handoff, None))
    }
}

impl Command for HandoffWrite {
    const MANIFEST: Manifest = records("handoff write");
    type View = HandoffView;

    fn read_input(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        read_piped(&mut self.text, dialogue, MAX_FILE_BYTES as usize)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<HandoffView, AppError> {
        let (settings, scopes, session) = (app.settings()?, app.load_scopes(), app.caller().session);
        let (here, text) = (place(app, &scopes, self.scope.as_deref())?, self.text.unwrap_or_default());
        if handoff::is_empty(&text) {
            let hint = "pipe in the new page, or give it with --text; the old one is unchanged";
            return Err(AppError::failed("the handoff is empty", hint));
        }
        if text.len() > settings.handoff_cap_bytes {
            return Err(AppError::failed(
                format!(
                    "the handoff has {} bytes, over its cap of {}",
                    text.len(),
                    settings.handoff_cap_bytes
                ),
                "keep what the next chat needs; what is done belongs in `jarvis progress add`. The cap is `handoff_cap_kb`",
            ));
        }
        require_no_secret(&text)?;
        let old = Handoff::at(&here).map_err(KnowledgeError::from)?;
        let new = Handoff { text, ..old.clone() };
        let is_seen = match &self.over {
            Some(version) => old.version().is_none_or(|current| current == version.trim()),
            None => app.has_caller_read(&old),
        };
        if !is_seen && new.version() != old.version() {
            let is_unread = self.over.is_none() && app.last_read(&old, &session).is_none();
            return Err(AppError::failed(
                if is_unread {
                    "there is a handoff that you have not read"
                } else {
                    "the handoff has changed since you read it"
                },
                "run `jarvis handoff show`, work what it says into yours, and write again",
            ));
        }
        let mut change = replacing(&old.text, format!("Hand off in {}", here.scope.id()));
        change.write(new.file.clone(), new.text.clone());
        let saved = app.save(permit, change)?;
        app.note_read_by_caller(&new);
        Ok(HandoffView::of(&here, new, Some(saved)))
    }
}

impl HandoffView {
    fn of(here: &Location, handoff: Handoff, saved: Option<Saved>) -> Self {
        let (version, missing_sections) = (handoff.version(), handoff::missing_sections(&handoff.text));
        let Handoff { file, branch, text } = handoff;
        Self {
            scope: here.scope.id().into(),
            branch,
            file,
            text: without_secrets(&text),
            version,
            missing_sections,
            saved,
        }
    }
}
