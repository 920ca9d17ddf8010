//! `jarvis sync`.

use std::path::{Path, PathBuf};

use jarvis_gate::Permit;
use jarvis_knowledge::{Scope, Synced, Versions};
use jarvis_memory::progress::{Log, Page};
use jarvis_model::{Cost, Manifest, Risk};
use jarvis_sys::git::Checkout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Pull and push the base, to share it with another machine.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SyncBase {
    /// Sync with this git repository from now on
    #[arg(long, value_name = "URL")]
    pub remote: Option<String>,
    /// Only bring the generated catalogue up to date with your edits
    #[arg(long, conflicts_with = "remote")]
    pub offline: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SyncView {
    pub offline: bool,
    #[serde(flatten)]
    pub synced: Synced,
}

impl View for SyncView {}

impl Command for SyncBase {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::Syncs,
        cost: Cost::Network,
        person_only_options: &["--remote"],
        ..changes_base("sync")
    };
    type View = SyncView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<SyncView, AppError> {
        app.settings()?;
        if self.offline {
            app.base.refresh_catalogue()?;
            return Ok(SyncView { offline: true, synced: Synced::default() });
        }
        // Git would take a relative path from the base, and the user means it from here.
        let url =
            self.remote.map(|url| match Checkout::remote_identity(&url).is_none() && !url.contains("://") {
                true => app.world.resolve(url.as_ref()).to_string_lossy().into_owned(),
                false => url,
            });
        if let Some(url) = &url {
            let step =
                format!("Send the whole base, personal scopes included, to {}.", jarvis_model::redact(url));
            dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() })?;
        }
        dialogue.progress("Syncing the base");
        let scopes = app.load_scopes();
        let settle = |in_conflict: &[PathBuf], versions: &dyn Fn(&Path) -> Option<Versions>| {
            let pages =
                scopes.all().iter().filter_map(|scope| merged_log(scope, in_conflict, versions)).flatten();
            pages.filter(|page| !page.text.is_empty()).map(|page| (page.file, page.text)).collect()
        };
        Ok(SyncView { offline: false, synced: app.base.sync(url.as_deref(), &settle)? })
    }
}

/// Returns the pages of a scope's progress log as both machines wrote it, if either page is in conflict.
fn merged_log(
    scope: &Scope,
    in_conflict: &[PathBuf],
    versions: &dyn Fn(&Path) -> Option<Versions>,
) -> Option<[Page; 2]> {
    let is_in_conflict =
        |log: &Log| [&log.recent, &log.archive].iter().any(|page| in_conflict.contains(&page.file));
    let log = Log::read(&scope.folder).ok().filter(is_in_conflict)?;
    let merged = log.merged(&versions(&log.recent.file)?, &versions(&log.archive.file)?)?;
    Some([merged.recent, merged.archive])
}
