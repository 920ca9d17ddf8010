//! What this machine knows of the folders that logs name, and which of them a reader may be told of.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jarvis_gate::Chain;
use jarvis_knowledge::{Library, Location, Scope, Scopes};
use jarvis_model::Problem;
use jarvis_policy::Policy;
use jarvis_sys::git::Checkout;

use crate::App;
use crate::rulebook::{chain_at, policy_at};

/// The view from one place. What the guard hides from an agent there is withheld.
pub(crate) struct Outlook<'a> {
    pub app: &'a App<'a>,
    pub scopes: &'a Scopes,
    viewer: &'a Scope,
    policy: Policy,
    /// A repository's own policy bears only on paths in it, so each is read when one comes up.
    of_teams: RefCell<HashMap<PathBuf, Option<Chain>>>,
}

impl<'a> Outlook<'a> {
    pub fn new(app: &'a App, scopes: &'a Scopes, here: &Location<'a>) -> Self {
        let policy = policy_at(app, &Library::new(scopes), here);
        Self { app, scopes, viewer: here.scope, policy, of_teams: RefCell::default() }
    }

    /// Returns the ID of a folder's project, or else the path of its repository or itself.
    pub fn project(&self, folder: &str) -> String {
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

    pub fn is_withheld(&self, path: &Path) -> bool {
        if !path.is_absolute() {
            return false;
        }
        let place = self.scopes.locate(path);
        let is_private_to_team = |top: &Path| {
            let read = || {
                self.scopes.team_folder(top).map(|_| chain_at(self.app, &Library::new(self.scopes), &place))
            };
            let mut chains = self.of_teams.borrow_mut();
            let chain = chains.entry(top.into()).or_insert_with(read).as_ref();
            chain.is_some_and(|chain| !chain.broken.is_empty() || chain.policy.is_private(path))
        };
        self.policy.is_private(path) || self.hides(place.scope) || place.tops().any(is_private_to_team)
    }

    /// Returns whether a folder holds something that is withheld, which a move would take out from under its name.
    pub fn holds_withheld(&self, folder: &Path) -> bool {
        let mut sources = self
            .scopes
            .hidden_from(self.viewer)
            .into_iter()
            .flat_map(|scope| self.scopes.source_folders(scope));
        self.policy.reaches_private(folder) || sources.any(|source| source.starts_with(folder))
    }

    /// Returns the error of a policy in the base that has no good version, which leaves unknown what is private.
    pub fn broken_policy(&self) -> Option<Problem> {
        let files =
            crate::policy_files::bearing_on(self.app, self.scopes, &Location::nowhere(self.scopes), &[], &[]);
        files
            .into_iter()
            .filter(|found| found.policy.is_none())
            .flat_map(|found| found.problems)
            .find(Problem::is_error)
    }

    pub fn hides(&self, scope: &Scope) -> bool {
        !self.scopes.is_visible_from(scope, self.viewer)
    }
}
