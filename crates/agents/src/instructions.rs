//! The instruction files that each agent loads by itself.
//!
//! The hook asks this too, so nothing here starts a process or walks a whole tree, and every read is bounded.

mod apart;
mod claude;
mod codex;
mod disk;
mod gemini;
mod mentions;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use apart::Apart;
pub use codex::CODEX_CAP;
use disk::Disk;
pub use disk::files_below;
use jarvis_model::Agent;
use jarvis_sys::path::real;
pub use mentions::{imports, without_imports};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Machine;

/// What an agent loads, in its order, and what it leaves out without saying so.
#[derive(Clone, Debug, Default)]
pub struct Instructions {
    pub files: Vec<InstructionFile>,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug)]
pub struct InstructionFile {
    /// The name under which the agent finds it.
    pub path: PathBuf,
    /// The file, with its symlinks followed.
    pub real: PathBuf,
    /// As much of its text as the agent reads.
    pub text: String,
    /// How many of its bytes on disk that is.
    pub bytes: usize,
    pub reason: Reason,
}

/// Why an agent loads a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is the user's own, for every project.
    User,
    /// It is the instruction file of a folder.
    Folder,
    /// It is in this rules folder and has no `paths`.
    UnroutedRule(PathBuf),
    /// This pattern of its `paths` matches.
    RoutedRule(String),
    /// This file imports it.
    Import(PathBuf),
}

/// Text that its author meant an agent to read, and that the agent does not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub kind: LossKind,
    pub file: PathBuf,
    pub line: Option<usize>,
    pub bytes: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    /// The agent's cap falls in or before this file.
    Cut,
    /// The agent passes over this file.
    Ignored,
    DroppedImport,
    Unreadable,
}

/// One `@path` in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// Where it stands in the text, `@` included.
    pub bytes: Range<usize>,
    pub target: PathBuf,
}

/// A repository as every clone of it will be: without this machine's files, and with some edits made.
#[derive(Clone, Debug)]
pub struct Preview {
    /// With its symlinks followed.
    pub root: PathBuf,
    /// The text that each file, by its real path, is taken to hold. `None` stands for no file.
    pub edits: BTreeMap<PathBuf, Option<String>>,
}

impl Instructions {
    pub fn bytes(&self) -> usize {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn holds(&self, real: &Path) -> bool {
        self.files.iter().any(|file| file.real == real)
    }

    fn lose(&mut self, kind: LossKind, file: &Path, line: Option<usize>, bytes: usize, message: String) {
        let loss = Loss { kind, file: file.into(), line, bytes, message };
        if !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    /// Returns what was added after `earlier`, of which this is a continuation.
    fn since(mut self, earlier: &Self) -> Self {
        self.files.retain(|file| !earlier.holds(&file.real));
        self.losses.retain(|loss| !earlier.losses.contains(loss));
        self
    }
}

impl Machine {
    /// Returns what an agent loads when it is started in `folder`.
    pub fn at_start(&self, agent: Agent, folder: &Path) -> Instructions {
        load(Disk::Machine(self), agent, &real(folder), None)
    }

    /// Returns what an agent that was started in `folder` adds once it has touched `file`, which may be a folder.
    pub fn on_touch(&self, agent: Agent, folder: &Path, file: &Path) -> Instructions {
        let (folder, file) = (real(folder), real(&folder.join(file)));
        load(Disk::Machine(self), agent, &folder, Some(&file)).since(&self.at_start(agent, &folder))
    }
}

impl Preview {
    /// Returns all that an agent has loaded when it works in `folder`.
    ///
    /// Codex is started there, since it loads nothing later. The others are started at the top.
    pub fn working_in(&self, agent: Agent, folder: &Path) -> Instructions {
        match agent {
            Agent::Codex => load(Disk::Preview(self), agent, folder, None),
            Agent::Claude | Agent::Gemini => load(Disk::Preview(self), agent, &self.root, Some(folder)),
        }
    }

    pub fn text(&self, file: &Path) -> Option<String> {
        Disk::Preview(self).text(file)
    }
}

fn load(disk: Disk, agent: Agent, folder: &Path, touched: Option<&Path>) -> Instructions {
    match agent {
        Agent::Claude => claude::load(disk, folder, touched),
        Agent::Codex => codex::load(disk, folder),
        Agent::Gemini => gemini::load(disk, folder, touched),
    }
}

/// Returns the folders from `top` down to `folder`, both included.
fn descent<'a>(top: &Path, folder: &'a Path) -> Vec<&'a Path> {
    let mut folders: Vec<_> = folder.ancestors().take_while(|above| above.starts_with(top)).collect();
    folders.reverse();
    folders
}

/// Returns the folders below `start` that hold `touched` or are it, outermost first.
fn below<'a>(start: &Path, touched: &'a Path) -> Vec<&'a Path> {
    descent(start, touched).into_iter().skip(1).filter(|folder| folder.is_dir()).collect()
}
