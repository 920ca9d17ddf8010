//! `jarvis log`.

use jarvis_gate::Permit;
use jarvis_model::{Entry, Manifest};
use jarvis_store::Filter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const DEFAULT_LIMIT: usize = 100;

/// Show the ledger: what was blocked, what was changed, and which checks ran.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Log {
    /// Include the tool calls on which Jarvis had no opinion
    #[arg(long)]
    pub all: bool,
    /// Show only this project's entries. A personal one's show only so, or from inside it
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// How many of the newest entries to show [default: 100]
    #[arg(long, short = 'n', value_name = "COUNT")]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entries {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Whether the limit left older ones out.
    pub more: bool,
}

impl View for Entries {}

impl Command for Log {
    const MANIFEST: Manifest = shows("log");
    type View = Entries;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Entries, AppError> {
        let (project, limit) =
            (self.project.map(|id| id.to_lowercase()), self.limit.unwrap_or(DEFAULT_LIMIT));
        // The guard keeps a ledger even with no base.
        if !app.base.state().exists() {
            app.settings()?;
        }
        let scopes = app.load_scopes();
        let viewer =
            project.as_ref().and_then(|id| scopes.get(id)).unwrap_or(scopes.locate(&app.world.folder).scope);
        let personal = scopes.all().iter().filter(|scope| !scopes.is_visible_from(scope, viewer));
        let hidden = personal.map(|scope| scope.id().into()).collect();
        let mut entries = app.store.entries(&Filter {
            routine: self.all,
            project,
            hidden,
            limit: limit.saturating_add(1),
        })?;
        let more = entries.len() > limit;
        Ok(Entries { entries: entries.split_off(usize::from(more)), more })
    }
}
