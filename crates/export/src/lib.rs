//! Compiling rules into the files that agents load by themselves. Internal: no stable interface.
//!
//! This crate plans and never writes. A plan rests only on the repository and on the documents that it is
//! handed, never on the machine, so that every clone and a CI come to the same one.

mod block;
mod compiler;
mod folder_files;
mod known;
mod part;
mod reach;
mod repository;
mod rule_files;
mod seal;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use compiler::Compiler;
use jarvis_knowledge::Document;
use jarvis_model::Problem;
pub use repository::Repository;
pub use seal::Seal;
pub use target::Target;

/// A document, and the folder that its routes start at.
#[derive(Clone, Debug)]
pub struct Source {
    pub document: Rc<Document>,
    pub folder: PathBuf,
}

pub struct Request<'a> {
    pub repository: &'a Repository,
    /// The scopes of the base that were named, and their documents, widest first.
    pub scopes: &'a [String],
    pub named: &'a [Source],
    /// The documents of the repository's own scopes.
    pub own: &'a [Source],
    pub targets: &'a BTreeSet<Target>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub edits: Vec<Edit>,
    /// How many rule files are compiled.
    pub documents: usize,
    /// The files through which each target gets them.
    pub readers: BTreeMap<Target, BTreeSet<PathBuf>>,
    /// What could not be given as it should be.
    pub problems: Vec<Problem>,
}

/// A change to one file, by its real path. `None` stands for no file.
#[derive(Debug, PartialEq, Eq)]
pub struct Edit {
    pub file: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Request<'_> {
    /// Returns the edits that make the repository's exported text what it should be.
    pub fn plan(&self) -> Result<Plan, Problem> {
        let parts = part::resolve(self.repository, self.named.iter().chain(self.own))?;
        let mut compiler = Compiler::new(self.repository, &parts, self.targets);
        // Others read Codex's files too, so those come first, and each later target gets only what it lacks.
        for &target in self.targets {
            match target {
                Target::Codex | Target::Gemini => folder_files::compile(&mut compiler, target)?,
                Target::Claude | Target::Cursor | Target::Copilot => {
                    rule_files::compile(&mut compiler, target)?
                }
            }
        }
        let readers = self.targets.iter().map(|&target| (target, compiler.files_read_by(target))).collect();
        let (mut outputs, mut problems) = compiler.finish()?;
        seal::affix(self, &mut outputs);
        for file in self.repository.ignored_among(outputs.keys()) {
            let message =
                "git ignores this, so teammates will lack it, and `--check` will fail in their clones";
            let cure = "make an exception in .gitignore, or drop its agent with `--remove --agent`";
            problems.push(Problem::warning("ignored-export", &file, 1, message, cure));
        }
        Ok(Plan { edits: self.repository.edits_for(&outputs)?, documents: parts.len(), readers, problems })
    }
}
