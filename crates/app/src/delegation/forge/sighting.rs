//! Which forges are set up, and a look at one that changes nothing.

use std::collections::BTreeSet;

use jarvis_knowledge::Settings;
use jarvis_net::Endpoint;

use super::links::Berth;
use crate::{App, AppError};

pub(crate) struct Sighting {
    pub url: String,
    pub branch: String,
    /// Whom the token acts as and whether they may write, if the forge says.
    pub writer: Option<(String, bool)>,
}

impl App<'_> {
    /// Returns the widest project of each repository that a card names a forge for, and whether its host is allowed.
    pub(crate) fn declared_forges(&self, settings: &Settings) -> Vec<(String, bool)> {
        let (scopes, mut seen) = (self.load_scopes(), BTreeSet::new());
        let has_forges = scopes.all().iter().any(|scope| scope.forge().is_some());
        let berths = if has_forges { Berth::all(&scopes) } else { Vec::new() };
        let declared = berths.into_iter().filter_map(|(scope, berth)| match berth {
            Ok(berth) => {
                (berth.is_declared && seen.insert(berth.address.repo_url().to_lowercase())).then(|| {
                    (scope.id().into(), Endpoint::new(&berth.address.api, &settings.allowed_hosts).is_ok())
                })
            }
            Err(_) => scope.forge().map(|_| (scope.id().into(), false)),
        });
        declared.collect()
    }

    pub(crate) fn sight_forge(&self, project: &str) -> Result<Sighting, AppError> {
        let scopes = self.load_scopes();
        let (_, berth) =
            Berth::all(&scopes).into_iter().find(|(scope, _)| scope.id() == project).ok_or_else(|| {
                AppError::failed(
                    format!("{project} has no checkout on this machine"),
                    "run `jarvis project add` in it",
                )
            })?;
        let forge = berth?.link(self, &scopes)?.forge;
        let (branch, login) = (forge.default_branch()?, forge.login()?);
        // Gitea tells only an admin's token who may write.
        let writer = login.and_then(|login| forge.may_write(&login).ok().map(|may_write| (login, may_write)));
        Ok(Sighting { url: forge.address.repo_url(), branch, writer })
    }
}
