//! `jarvis progress`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_knowledge::{Change, KnowledgeError, Saved};
use jarvis_memory::progress::{Log, MAX_BLOCK_BYTES, Page, RECENT_FILE};
use jarvis_model::{Manifest, without_secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::{place, read_piped, records, require_no_secret};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show the newest blocks of the progress log.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgressShow {
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

/// Add a block: what was done, what was checked, and what is left.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgressAdd {
    /// The new block, in Markdown [default: standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Use this scope [default: the working folder's project]
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProgressView {
    pub scope: String,
    pub file: PathBuf,
    /// The blocks in that file, newest first.
    pub blocks: Vec<ProgressBlock>,
    /// Set after a block was added.
    pub saved: Option<Saved>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProgressBlock {
    /// Its time, unless it was written by hand.
    pub title: String,
    pub text: String,
}

impl View for ProgressView {}

impl Command for ProgressShow {
    const MANIFEST: Manifest = shows("progress show");
    type View = ProgressView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<ProgressView, AppError> {
        let scopes = app.scopes()?;
        let scope = place(app, &scopes, self.scope.as_deref())?.scope;
        let page = Page::read(&scope.folder, RECENT_FILE).map_err(KnowledgeError::from)?;
        Ok(ProgressView::of(scope.id(), &page, None))
    }
}

impl Command for ProgressAdd {
    const MANIFEST: Manifest = records("progress add");
    type View = ProgressView;

    fn read_input(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        read_piped(&mut self.text, dialogue, MAX_BLOCK_BYTES)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ProgressView, AppError> {
        let (scopes, text) = (app.scopes()?, self.text.unwrap_or_default());
        let scope = place(app, &scopes, self.scope.as_deref())?.scope;
        if text.trim().is_empty() {
            return Err(AppError::failed("the block is empty", "pipe in its text, or give it with --text"));
        }
        if text.len() > MAX_BLOCK_BYTES {
            return Err(AppError::failed(
                format!("the block is longer than {} KB", MAX_BLOCK_BYTES >> 10),
                "shorten it",
            ));
        }
        require_no_secret(&text)?;
        let log = Log::read(&scope.folder)
            .and_then(|log| log.with(&text, app.now()))
            .map_err(KnowledgeError::from)?;
        let mut change = Change::superseding(format!("Log progress in {}", scope.id()));
        if !log.archive.text.is_empty() {
            change.write(log.archive.file, log.archive.text);
        }
        change.write_last(log.recent.file.clone(), log.recent.text.clone());
        Ok(ProgressView::of(scope.id(), &log.recent, Some(app.save(permit, change)?)))
    }
}

impl ProgressView {
    fn of(scope: &str, page: &Page, saved: Option<Saved>) -> Self {
        let blocks = page
            .split()
            .1
            .into_iter()
            .map(|block| ProgressBlock { title: block.title().into(), text: without_secrets(&block.text()) });
        Self { scope: scope.into(), file: page.file.clone(), blocks: blocks.collect(), saved }
    }
}
