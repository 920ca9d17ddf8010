//! Plans the import of agents' instruction files into a scope, and their slimming. Internal: no stable interface.
//!
//! This crate reads the disk and writes nothing: it returns the new text of each file. No model is involved.

mod copy;
mod discover;
mod index;
mod placement;
mod slim;
mod source;
mod subagent;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_model::Problem;
use schemars::JsonSchema;
use serde::Serialize;

/// The largest file that is imported.
const MAX_FILE_BYTES: u64 = 900 << 10;
/// Claude Code follows imports this far.
const MAX_HOPS: usize = 4;
/// The folder in which a repository keeps its own scope.
const TEAM_FOLDER: &str = ".jarvis";

pub struct Request<'a> {
    pub machine: &'a Machine,
    /// The project's folder, or `None` for the user's own files.
    pub root: Option<&'a Path>,
    /// The folder of the scope that takes the text.
    pub scope: &'a Path,
    /// The sections to keep at start, if the originals are to be slimmed.
    pub slim: Option<&'a [String]>,
    pub is_private: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The new text of each file that changes, or `None` for one that goes.
    pub edits: BTreeMap<PathBuf, Option<String>>,
    pub files: Vec<Account>,
    pub sections: Vec<Placed>,
    /// Each section that becomes a topic though it has firm orders, with their number.
    pub prohibitions: Vec<(String, usize)>,
    /// The copies that go because their originals have.
    pub orphans: Vec<PathBuf>,
    /// What could not be imported.
    pub problems: Vec<Problem>,
    /// How many lines slimming takes out of each file because another says the same.
    folded: BTreeMap<PathBuf, usize>,
}

/// What becomes of every line of one file. The counts after `lines` add up to it.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Account {
    pub file: PathBuf,
    /// The rule file or role that holds its text, unless all of that is elsewhere.
    pub target: Option<PathBuf>,
    pub paths: Vec<String>,
    pub topics: Vec<String>,
    pub lines: usize,
    pub imported: usize,
    /// Taken out of it by `--slim`.
    pub moved: usize,
    /// Imported from another file, which applies wherever this one does.
    pub duplicate: usize,
    /// Turned into routes, and kept as comments.
    pub front_matter: usize,
    /// Written by Jarvis.
    pub generated: usize,
    pub blank: usize,
    /// Left out, for the reason given among the problems.
    pub skipped: usize,
}

/// What `--slim` does with one section, or with one imported file.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Placed {
    pub file: PathBuf,
    pub title: String,
    pub bytes: usize,
    pub fate: Fate,
    pub paths: Vec<String>,
    /// Where it is found afterwards, unless it stays.
    pub target: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It still loads at start.
    Stays,
    Routed,
    Topic,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("nothing that loads at start is called `{name}`")]
    NoSuchSection { name: String, titles: Vec<String> },
    #[error("git ignores {}, so text moved there would be lost to your teammates", .0.display())]
    Ignored(PathBuf),
}

impl Request<'_> {
    pub fn plan(&self) -> Result<Plan, ImportError> {
        let mut plan = Plan::default();
        let originals = discover::sources(self, &BTreeMap::new(), &mut plan);
        let Some(keep) = self.slim else {
            copy::plan(self, &originals, &mut plan);
            return Ok(plan);
        };
        let mut slimmed = Plan::default();
        slim::plan(self, &originals, keep, &mut slimmed)?;
        // What is imported is what a later run will find, so that run has nothing to do.
        let sources = discover::sources(self, &slimmed.edits.clone(), &mut slimmed);
        copy::plan(self, &sources, &mut slimmed);
        for account in &mut slimmed.files {
            if let Some(original) = originals.iter().find(|original| original.file == account.file) {
                account.recount(original, slimmed.folded.get(&account.file).copied().unwrap_or(0));
            }
        }
        Ok(slimmed)
    }

    /// Returns the folder that names and routes start from.
    fn top(&self) -> &Path {
        self.root.unwrap_or(&self.machine.home)
    }

    /// Returns a file's name as it stands in front matter and in an index.
    fn name_of(&self, file: &Path) -> String {
        let home = jarvis_sys::path::real(&self.machine.home);
        match self.root.and_then(|root| file.strip_prefix(root).ok()) {
            Some(relative) => jarvis_sys::path::with_slashes(relative),
            None => jarvis_sys::path::abbreviate(
                file,
                if file.starts_with(&home) { &home } else { &self.machine.home },
            ),
        }
    }
}

impl Plan {
    fn write(&mut self, file: PathBuf, text: String) {
        if std::fs::read(&file).ok().is_none_or(|old| old != text.as_bytes()) {
            self.edits.insert(file, Some(text));
        }
    }
}

impl Account {
    /// Counts from the file as it was before slimming.
    fn recount(&mut self, original: &source::Source, folded: usize) {
        let before = original.account();
        let remaining = self.imported + self.duplicate + self.skipped;
        let gone = before.imported.saturating_sub(remaining);
        (self.moved, self.duplicate) = (gone.saturating_sub(folded), self.duplicate + folded.min(gone));
        (self.lines, self.front_matter, self.generated, self.blank) =
            (before.lines, before.front_matter, before.generated, before.blank);
    }
}

/// Returns text as a name for a file or a topic: lowercase words joined by hyphens.
fn slug(text: &str, limit: usize) -> String {
    let lowercase = text.to_lowercase().replace(['\'', '’'], "");
    let mut name = String::new();
    for word in
        lowercase.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
    {
        if !name.is_empty() && name.len() + word.len() >= limit {
            break;
        }
        name.extend([if name.is_empty() { "" } else { "-" }, &word[..word.floor_char_boundary(limit)]]);
    }
    if name.is_empty() { "text".into() } else { name }
}

/// Returns `stem`, then `stem-2`, and so on.
fn numbered(stem: &str) -> impl Iterator<Item = String> {
    (1..).map(move |number| if number == 1 { stem.into() } else { format!("{stem}-{number}") })
}
