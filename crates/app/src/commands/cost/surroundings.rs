//! What this machine knows of the folders that agents' logs name.

use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_knowledge::{Library, Scope, Scopes};
use jarvis_model::text::tokens;
use jarvis_model::{Agent, Effects, redact};
use jarvis_policy::Policy;
use jarvis_sys::git::Checkout;
use jarvis_transcripts::report::Surroundings;

use crate::App;
use crate::rulebook::Standpoint;

/// The view from the working folder. An agent may ask too, so what the guard hides from it there has no name.
pub(super) struct Here<'a> {
    app: &'a App<'a>,
    machine: Machine,
    scopes: &'a Scopes,
    viewer: &'a Scope,
    policy: Policy,
}

impl<'a> Here<'a> {
    pub fn new(app: &'a App, scopes: &'a Scopes) -> Self {
        let (library, here, effects) =
            (Library::new(scopes), scopes.locate(&app.world.folder), Effects::default());
        let policy = Standpoint::at(&library, &here, &effects).gather(app, &library).rulebook.chain.policy;
        Self { app, machine: app.machine(), scopes, viewer: here.scope, policy }
    }
}

impl Surroundings for Here<'_> {
    fn project(&self, folder: &str) -> String {
        if self.is_withheld(folder) {
            return "(private)".into();
        }
        // Claude Code removes its worktrees after use, so that only their paths tell whose they were.
        let folder = folder.split_once("/.claude/worktrees/").map_or(folder, |(repository, _)| repository);
        let path = Path::new(folder);
        if !path.is_absolute() {
            return if folder.is_empty() { "(unknown)" } else { folder }.into();
        }
        let repository = || {
            // A repository of dotfiles would make one project of everything.
            let checkout =
                Checkout::holding(path).filter(|checkout| !self.app.world.home.starts_with(&checkout.root));
            self.app
                .short(checkout.as_ref().map_or(path, |checkout| checkout.main().unwrap_or(&checkout.root)))
        };
        self.scopes.locate(path).project().map_or_else(repository, String::from)
    }

    fn is_withheld(&self, path: &str) -> bool {
        let path = Path::new(path);
        path.is_absolute()
            && (self.policy.is_private(path)
                || !self.scopes.is_visible_from(self.scopes.locate(path).scope, self.viewer))
    }

    fn instructions(&self, agent: Agent, folder: &Path) -> Vec<(PathBuf, u64)> {
        if !folder.is_absolute() || !folder.is_dir() {
            return Vec::new();
        }
        let files = self.machine.at_start(agent, folder).files.into_iter();
        let named = files.map(|file| (file.path.to_string_lossy().into_owned(), tokens(file.bytes) as u64));
        named
            .filter(|(path, _)| !self.is_withheld(path))
            .map(|(path, tokens)| (redact(&path).into(), tokens))
            .collect()
    }
}
