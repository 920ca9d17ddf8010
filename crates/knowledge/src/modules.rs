//! The packs of rules, skills and roles that ship in the binary, and their copies in a base.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{read_for_edit, read_optional};
use crate::library::rule_files;
use crate::{Base, Change, KnowledgeError};

/// Holds each file as it was shipped, which is how an update tells the user's edits from ours.
const SHIPPED_FILE: &str = ".shipped.json";

#[derive(Debug)]
pub struct Module {
    pub name: &'static str,
    pub description: &'static str,
    /// Whether `jarvis init` offers it already chosen.
    pub is_default: bool,
    pub(crate) files: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModuleState {
    Available,
    Installed,
    /// Installed, and this Jarvis ships another version.
    Outdated,
}

/// What an update does to one file.
#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ModuleFile {
    pub file: PathBuf,
    pub outcome: ModuleFileOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModuleFileOutcome {
    Added,
    Updated,
    /// It now has both the user's edits and the new text.
    Merged,
    /// The user changed the same lines. Their file stays, and the new text is beside it in `.new`.
    Conflict,
    /// The user's edit or deletion stands.
    Kept,
    Removed,
}

type Files = BTreeMap<String, String>;

/// A skill's text is not kept as a SKILL.md here, where an agent that works on Jarvis might load it.
macro_rules! shipped {
    ($module:literal, skill $name:literal) => {
        (
            concat!("skills/", $name, "/SKILL.md"),
            include_str!(concat!("../assets/modules/", $module, "/skills/", $name, ".md")),
        )
    };
    ($module:literal, $path:literal) => {
        ($path, include_str!(concat!("../assets/modules/", $module, "/", $path)))
    };
}

impl Module {
    pub const ALL: &[Self] = &[
        Self {
            name: "engineering",
            description: "Rules for honest and thrifty work on code, a guide to writing rules, procedures and roles",
            is_default: true,
            files: &[
                shipped!("engineering", "roles/accept.md"),
                shipped!("engineering", "roles/check.md"),
                shipped!("engineering", "roles/code-reviewer.md"),
                shipped!("engineering", "roles/cold-reader.md"),
                shipped!("engineering", "roles/end-user-reviewer.md"),
                shipped!("engineering", "roles/examine.md"),
                shipped!("engineering", "roles/hand-off.md"),
                shipped!("engineering", "roles/modify.md"),
                shipped!("engineering", "roles/spec-drafter.md"),
                shipped!("engineering", "roles/test-lead.md"),
                shipped!("engineering", "rules/honest-work.md"),
                shipped!("engineering", "rules/writing-rules.md"),
                shipped!("engineering", skill "accept-on-evidence"),
                shipped!("engineering", skill "check-against-rules"),
                shipped!("engineering", skill "examine-without-changing"),
                shipped!("engineering", skill "hand-off-to-next-chat"),
                shipped!("engineering", skill "modify-without-committing"),
                shipped!("engineering", skill "report-definition-of-done"),
                shipped!("engineering", skill "write-task-card"),
            ],
        },
        Self {
            name: "experiments",
            description: "Rules and a procedure for making code faster, with measurements that can be compared",
            is_default: false,
            files: &[
                shipped!("experiments", "rules/honest-measurement.md"),
                shipped!("experiments", skill "run-speed-experiment"),
            ],
        },
    ];

    pub fn named(name: &str) -> Result<&'static Self, KnowledgeError> {
        Self::ALL.iter().find(|module| module.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|module| module.name).collect();
            KnowledgeError::refused(
                format!("there is no module `{name}`"),
                format!("choose from: {}", names.join(", ")),
            )
        })
    }

    pub fn state(&self, base: &Base) -> ModuleState {
        match self.as_installed(base) {
            _ if !self.folder(base).exists() => ModuleState::Available,
            installed if installed == self.as_shipped() => ModuleState::Installed,
            _ => ModuleState::Outdated,
        }
    }

    /// Returns the files that the user has changed or added.
    pub fn edited_files(&self, base: &Base) -> Vec<PathBuf> {
        let (folder, installed) = (self.folder(base), self.as_installed(base));
        let is_edited = |file: &PathBuf| {
            let path = jarvis_sys::path::with_slashes(file.strip_prefix(&folder).unwrap_or(file));
            let text = read_optional(file).ok().flatten().map(|text| text.replace("\r\n", "\n"));
            text.as_ref() != installed.get(&path)
        };
        rule_files(&folder).into_iter().filter(is_edited).collect()
    }

    /// Plans the installation, or the update of an installed copy that keeps the user's edits.
    pub fn plan_install(&self, base: &Base) -> Result<(Change, Vec<ModuleFile>), KnowledgeError> {
        let mut change = Change::new(format!("Add the {} module", self.name));
        let (old, new) = (self.as_installed(base), self.as_shipped());
        let mut outcomes = Vec::new();
        for path in new.keys().chain(old.keys().filter(|path| !new.contains_key(*path))) {
            let file = self.folder(base).join(path);
            let saved = read_for_edit(&file)?;
            let theirs = saved.as_ref().map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
            let (old, new, theirs) = (old.get(path), new.get(path), theirs.as_ref());
            let (outcome, text) = match (new, theirs) {
                _ if old == new || theirs == new => continue,
                (None, _) if theirs == old => (ModuleFileOutcome::Removed, None),
                (Some(new), None) if old.is_none() => (ModuleFileOutcome::Added, Some(new.clone())),
                (Some(new), _) if theirs == old => (ModuleFileOutcome::Updated, Some(new.clone())),
                (Some(new), Some(theirs)) => {
                    match diffy::merge(old.map_or("", String::as_str), theirs, new) {
                        Ok(merged) => (ModuleFileOutcome::Merged, Some(merged)),
                        Err(_) => {
                            change.write(self.folder(base).join(format!("{path}.new")), new.clone());
                            (ModuleFileOutcome::Conflict, None)
                        }
                    }
                }
                (None, _) | (_, None) => (ModuleFileOutcome::Kept, None),
            };
            match text {
                Some(text) if saved.is_some_and(|saved| saved.contains("\r\n")) => {
                    change.write(file.clone(), text.replace('\n', "\r\n"));
                }
                Some(text) => change.write(file.clone(), text),
                None if outcome == ModuleFileOutcome::Removed => change.remove(file.clone()),
                None => {}
            }
            outcomes.push(ModuleFile { file, outcome });
        }
        let record = serde_json::to_string_pretty(&new).map_err(std::io::Error::other)?;
        change.write(self.folder(base).join(SHIPPED_FILE), record + "\n");
        Ok((change, outcomes))
    }

    /// Plans the removal. Git keeps what was committed, so only uncommitted edits stand in the way.
    pub fn plan_removal(&self, base: &Base) -> Result<(Change, Vec<ModuleFile>), KnowledgeError> {
        let mut change = Change::new(format!("Remove the {} module", self.name));
        let prefix = format!("modules/{}/", self.name);
        let git = base.repository()?;
        if let Some(path) = git
            .uncommitted()?
            .iter()
            .find(|path| path.starts_with(&prefix) && base.root().join(path).exists())
        {
            return Err(KnowledgeError::refused(
                format!(
                    "{} has edits that are not committed, and they would be lost",
                    base.root().join(path).display()
                ),
                "commit them in the base, or move the file to `core/rules`, and try again",
            ));
        }
        for path in git.list(&["ls-files", "-z", "--", &prefix])? {
            change.remove(base.root().join(path));
        }
        let removed = change.files().filter(|file| !file.ends_with(SHIPPED_FILE));
        let files = removed
            .map(|file| ModuleFile { file: file.into(), outcome: ModuleFileOutcome::Removed })
            .collect();
        Ok((change, files))
    }

    /// Plans the updates of those of `modules` that are outdated, as one change.
    pub fn plan_updates<'a>(
        modules: impl Iterator<Item = &'a Self>,
        base: &Base,
    ) -> Result<(Change, Vec<ModuleFile>), KnowledgeError> {
        let (mut change, mut files) = (Change::new("Update modules"), Vec::new());
        for module in modules.filter(|module| module.state(base) == ModuleState::Outdated) {
            let (update, outcomes) = module.plan_install(base)?;
            change.absorb(update);
            files.extend(outcomes);
        }
        Ok((change, files))
    }

    fn folder(&self, base: &Base) -> PathBuf {
        base.root().join("modules").join(self.name)
    }

    fn as_shipped(&self) -> Files {
        self.files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect()
    }

    /// With the record lost, every file counts as the user's, which loses nothing.
    fn as_installed(&self, base: &Base) -> Files {
        let record = read_optional(&self.folder(base).join(SHIPPED_FILE)).ok().flatten();
        let mut files: Files = record.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        files.retain(|path, _| !path.contains("..") && !std::path::Path::new(path).has_root());
        files
    }
}

#[cfg(test)]
mod tests {
    use jarvis_sys::fs::replace;

    use super::*;

    #[test]
    fn an_update_keeps_every_kind_of_edit() {
        const OLD: &str = "one\ntwo\nthree\nfour\nfive\n";
        const NEW: &str = "one\ntwo\nthree\nfour\nFIVE\n";
        let module = |files| Module { name: "pack", description: "", is_default: false, files };
        let folder = tempfile::tempdir().unwrap();
        let base = Base::new(folder.path(), folder.path());
        let file = |name: &str| base.root().join("modules/pack").join(name);
        let old = module(&[
            ("clash", OLD),
            ("deleted", OLD),
            ("gone", OLD),
            ("mine", OLD),
            ("mixed", OLD),
            ("plain", OLD),
        ]);
        for (name, text) in old.files {
            replace(&file(name), text).unwrap();
        }
        replace(&file(SHIPPED_FILE), serde_json::to_string(&old.as_shipped()).unwrap()).unwrap();
        replace(&file("clash"), OLD.replace("five", "5")).unwrap();
        replace(&file("mine"), "mine").unwrap();
        replace(&file("mixed"), OLD.replace("one", "1").replace('\n', "\r\n")).unwrap();
        std::fs::remove_file(file("deleted")).unwrap();

        let new = module(&[("clash", NEW), ("deleted", NEW), ("fresh", NEW), ("mixed", NEW), ("plain", NEW)]);
        assert_eq!(new.state(&base), ModuleState::Outdated);
        let (change, outcomes) = new.plan_install(&base).unwrap();
        use ModuleFileOutcome::*;
        let expected = [
            ("clash", Conflict),
            ("deleted", Kept),
            ("fresh", Added),
            ("mixed", Merged),
            ("plain", Updated),
            ("gone", Removed),
            ("mine", Kept),
        ];
        assert_eq!(outcomes, expected.map(|(name, outcome)| ModuleFile { file: file(name), outcome }));
        let planned = |name: &str| change.planned(&file(name));
        assert_eq!(planned("mixed"), Some(Some("1\r\ntwo\r\nthree\r\nfour\r\nFIVE\r\n")));
        assert_eq!(
            [planned("plain"), planned("clash.new"), planned("gone")],
            [Some(Some(NEW)), Some(Some(NEW)), Some(None)]
        );
        assert_eq!([planned("clash"), planned("deleted"), planned("mine")], [None; 3]);
    }
}
