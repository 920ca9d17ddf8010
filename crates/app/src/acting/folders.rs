//! Which grant a use of some files needs.

use std::path::{Path, PathBuf};

use jarvis_gate::BEYOND_GRANTS;
use jarvis_model::{Actor, Grant, ToolCall};
use jarvis_sys::path::{fold, real};

use super::{Need, Reach, realm};
use crate::outlook::Outlook;
use crate::{App, AppError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// The path is a folder to look through.
    Search,
    Read,
    /// It is handed to an application.
    Open,
    Change,
}

impl Use {
    /// Returns the rules whose grants allow it, the narrowest first.
    fn rules(self) -> &'static [&'static str] {
        match self {
            Self::Search | Self::Read => &["read-files", "change-files"],
            Self::Open => &["open-files"],
            Self::Change => &["change-files"],
        }
    }
}

impl App<'_> {
    /// Returns the place that a path leads to, with every link followed.
    pub(crate) fn target_of(&self, path: &Path) -> PathBuf {
        real(&self.world.resolve(path))
    }

    /// Returns the entry that a path names, which may itself be a link.
    pub(crate) fn entry_of(&self, path: &Path) -> PathBuf {
        let path = fold(&self.world.resolve(path));
        path.parent().zip(path.file_name()).map_or(path.clone(), |(folder, name)| real(folder).join(name))
    }

    /// Returns the reach of a use of some paths. `call` is the tool call that would do the same, for the policy.
    pub(crate) fn reach_of_files(
        &self,
        line: String,
        paths: &[&Path],
        using: Use,
        call: &ToolCall,
    ) -> Result<Reach, AppError> {
        paths.iter().try_for_each(|path| self.require_reachable(path, using))?;
        let grants = self.store.read_registry(self.now(), |registry| registry.grants()).unwrap_or_default();
        let found: Vec<_> =
            paths.iter().map(|path| granted(&grants, path, using).ok_or(nearest(path, using))).collect();
        let rule = using.rules()[0];
        let lacking: Vec<_> = found.iter().filter_map(|grant| grant.err()).collect();
        let widest = lacking.iter().find(|folder| lacking.iter().all(|other| other.starts_with(folder)));
        let (rule, folder) =
            widest.map_or_else(|| found[0].unwrap_or_else(|folder| (rule, folder)), |folder| (rule, *folder));
        let is_hidden = |(path, grant): (&&Path, &Result<(&str, &Path), &Path>)| {
            let top = grant.map_or_else(|_| self.visible_part(path), |(_, folder)| folder);
            path.strip_prefix(top).is_ok_and(has_hidden_name)
        };
        let once = |reason: &str| Need::Approval { rule: BEYOND_GRANTS, reason: reason.into() };
        let need = if paths.iter().zip(&found).any(is_hidden) {
            once("no grant covers a hidden file or folder, which may hold settings that run programs")
        } else if widest.is_none() && !lacking.is_empty() {
            once("neither of its two folders is granted")
        } else {
            let verb = rule.trim_end_matches("-files");
            let reason = format!("Jarvis has no grant to {verb} files in {} and below", self.short(folder));
            Need::Grant { rule, over: Some(folder.to_string_lossy().into()), reason }
        };
        Ok(Reach {
            line,
            effects: self.effects(call, folder),
            need,
            place: Some(folder.into()),
            ..Reach::default()
        })
    }

    /// Returns the folder from which a path's names count as hidden, where no grant says.
    fn visible_part<'p>(&'p self, path: &'p Path) -> &'p Path {
        let known = [&self.world.folder, &self.world.home].into_iter().find(|top| path.starts_with(top));
        known.map_or_else(|| path.ancestors().last().unwrap_or(path), PathBuf::as_path)
    }

    /// The base holds grants and the HUD's passes, so no grant opens it.
    fn require_reachable(&self, path: &Path, using: Use) -> Result<(), AppError> {
        let (base, scopes) = (self.base.root(), self.load_scopes());
        let refused = |why: &str, hint: &str| AppError::Refused {
            message: format!("{} {why}", self.short(path)),
            hint: hint.into(),
        };
        if path.starts_with(base) || (using == Use::Change && base.starts_with(path)) {
            return Err(refused(
                "is part of Jarvis's own base, or holds it",
                "use Jarvis's own commands for that",
            ));
        }
        let is_withheld = || {
            let outlook = Outlook::new(self, &scopes, &scopes.locate(&self.world.folder));
            outlook.is_withheld(path) || (using == Use::Change && outlook.holds_withheld(path))
        };
        if matches!(self.actor, Actor::Assistant) && is_withheld() {
            return Err(refused("is or holds something private, or a personal scope", "handle it yourself"));
        }
        Ok(())
    }
}

/// Returns the rule and the folder of the narrowest grant over a path.
fn granted<'g>(grants: &'g [Grant], path: &Path, using: Use) -> Option<(&'static str, &'g Path)> {
    let prefix = realm("");
    let covering = grants.iter().filter_map(|grant| {
        let rule = using.rules().iter().copied().find(|rule| *rule == grant.terms.rule)?;
        let folder = Path::new(grant.terms.project.as_deref()?.strip_prefix(&prefix)?);
        nearest(path, using).starts_with(folder).then_some((rule, folder))
    });
    covering.max_by_key(|(_, folder)| folder.as_os_str().len())
}

fn nearest(path: &Path, using: Use) -> &Path {
    path.parent().filter(|_| using != Use::Search).unwrap_or(path)
}

fn has_hidden_name(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}
