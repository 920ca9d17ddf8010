//! One skill: a folder with a SKILL.md, in the Agent Skills format.

mod format;
mod steps;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use jarvis_knowledge::{KnowledgeError, Location, MAX_FILE_BYTES, Origin};
use jarvis_model::{Digest, Problem};
use jarvis_sys::fs::children;
use jarvis_sys::fs::read_text;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Bundle, MAIN_FILE, Provenance, name_of};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Skill {
    /// Its folder's name.
    pub name: String,
    pub description: String,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    pub origin: Origin,
    pub folder: PathBuf,
    pub steps: Vec<Step>,
    /// The paths and globs whose files may not be changed once written, those of its steps included.
    pub write_once: Vec<String>,
    /// With an error among these, it is not synced.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Step {
    pub name: String,
    /// The shell command that proves the step done.
    pub check: Option<String>,
    pub write_once: Vec<String>,
}

/// Returns whether the specification allows a name.
pub fn is_valid_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() && !letter.is_uppercase())
    };
    name.chars().count() <= 64 && name.split('-').all(is_word)
}

impl Skill {
    /// Returns a skill that has not been read yet.
    pub(crate) fn at(folder: &Path, scope: &str, origin: Origin) -> Self {
        Self {
            name: name_of(folder),
            description: String::new(),
            scope: scope.into(),
            origin,
            folder: folder.into(),
            steps: Vec::new(),
            write_once: Vec::new(),
            problems: Vec::new(),
            file: folder.join(MAIN_FILE),
            body: String::new(),
        }
    }

    /// Returns what would be wrong with it if its file held `text`.
    pub fn problems_with(&self, text: &str) -> Vec<Problem> {
        let mut draft = Self { file: self.file.clone(), ..Self::at(&self.folder, &self.scope, self.origin) };
        draft.parse(text);
        draft.problems
    }

    pub(crate) fn read(self) -> Self {
        self.read_if(|_| true)
    }

    /// Reads its file, and parses that only if `matters` says so of the text.
    pub(crate) fn read_if(mut self, matters: impl Fn(&str) -> bool) -> Self {
        match self.text() {
            Ok(text) if matters(&text) => self.parse(&text),
            Ok(_) => {}
            Err(problem) => self.problems.push(problem),
        }
        self
    }

    pub fn error(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.is_error())
    }

    /// Returns its files, without Jarvis's record of where they came from.
    pub fn bundle(&self) -> Result<Bundle, KnowledgeError> {
        let own = |path: String, executable| (!Provenance::is_at(&path)).then_some((path, executable));
        Bundle::of_folder_as(&self.folder, |target| self.may_lead_to(target), own)
    }

    /// Returns each step with the digest that a person must trust before its check runs, unless the owner wrote it.
    ///
    /// The digest covers the whole skill, since a check mostly runs one of its scripts.
    pub fn grants(&self) -> Result<Vec<(&Step, Option<Digest>)>, KnowledgeError> {
        let is_foreign =
            self.origin == Origin::Repository || Provenance::of(&self.folder).is_some_and(|from| !from.own);
        let has_checks = self.steps.iter().any(|step| step.check.is_some());
        let content = (is_foreign && has_checks).then(|| self.bundle()).transpose()?.map(|all| all.digest());
        let grant =
            |step: &Step| Some(Digest::of([&self.scope, step.check.as_deref()?, content.as_ref()?.as_str()]));
        Ok(self.steps.iter().map(|step| (step, grant(step))).collect())
    }

    /// Returns where its checks run and its paths start: its own project's source, or else that of the work.
    pub fn work_folder<'p>(&self, place: &'p Location) -> Option<&'p Path> {
        place.root_called(&self.scope).or_else(|| place.tops().next())
    }

    fn text(&mut self) -> Result<String, Problem> {
        if self.file.symlink_metadata().is_err() {
            let other_case =
                children(&self.folder).into_iter().find(|file| name_of(file).eq_ignore_ascii_case(MAIN_FILE));
            let cure = "write one, or move the folder away";
            self.file = other_case
                .ok_or_else(|| Problem::error("skill", &self.file, 1, "this skill has no SKILL.md", cure))?;
            let message = "agents look for this file only under the name SKILL.md";
            self.problems.push(Problem::warning("skill-file", &self.file, 1, message, "rename it"));
        }
        let is_confined = || {
            let target = real(&self.file);
            let is_markdown = target.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
            is_markdown && self.may_lead_to(&target) && self.may_lead_to(&real(&self.folder))
        };
        if self.origin == Origin::Repository && !is_confined() {
            let message =
                "this link leads to something other than Markdown in its own repository, so it is not read";
            return Err(Problem::error(
                "outside-link",
                &self.file,
                1,
                message,
                "replace the link with the files",
            ));
        }
        if self.file.is_symlink() {
            let message = "Codex misses a SKILL.md that is a link";
            self.problems.push(Problem::warning(
                "skill-file",
                &self.file,
                1,
                message,
                "link its folder instead",
            ));
        }
        read_text(&self.file, MAX_FILE_BYTES).map_err(|error| {
            let cure = "make it a UTF-8 file of at most 1 MB that you can read";
            Problem::error("unreadable", &self.file, 1, format!("cannot read this file: {error}"), cure)
        })
    }

    /// A repository's link to a file outside it would hand any of the user's files to a model.
    fn may_lead_to(&self, target: &Path) -> bool {
        let top = || {
            let source = self.folder.ancestors().nth(3).unwrap_or(&self.folder);
            real(&Checkout::holding(source).map_or_else(|| source.into(), |checkout| checkout.root))
        };
        self.origin != Origin::Repository || target.starts_with(top())
    }
}
