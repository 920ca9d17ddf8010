//! Taking the skills in agents' own folders into a scope.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_knowledge::{KnowledgeError, MAX_FILE_BYTES, Origin};
use jarvis_model::marked::is_generated;
use jarvis_model::{Agent, Problem, secret_line};
use jarvis_sys::fs::children;
use jarvis_sys::fs::read_text;
use jarvis_sys::path::{abbreviate, real, with_slashes};

use crate::bundle::below;
use crate::sync::Placements;
use crate::{FOLDER, File, Provenance, Skill};

pub struct Request<'r> {
    pub machine: &'r Machine,
    /// The project's source, or `None` for the user's own skills.
    pub root: Option<&'r Path>,
    /// The folder of the scope that takes them.
    pub scope: &'r Path,
    pub base: &'r Path,
    pub placements: &'r Placements,
    pub is_private: &'r dyn Fn(&Path) -> bool,
}

#[derive(Default)]
pub struct Taken {
    /// The folders of the skills that are new or have changed.
    pub skills: Vec<PathBuf>,
    /// `None` removes a file.
    pub files: BTreeMap<PathBuf, Option<File>>,
    pub problems: Vec<Problem>,
}

impl Request<'_> {
    pub fn plan(&self) -> Taken {
        let origin = if self.root.is_some() { Origin::Repository } else { Origin::Owner };
        let (mut taken, mut first_of_name) = (Taken::default(), BTreeMap::<String, Skill>::new());
        for skill in self.candidates().iter().map(|folder| Skill::at(folder, "", origin).read()) {
            let outcome = match first_of_name.get(&skill.name) {
                Some(first)
                    if first.bundle().ok().map(|all| all.digest())
                        == skill.bundle().ok().map(|all| all.digest()) =>
                {
                    continue;
                }
                Some(first) => Err(left(
                    &skill,
                    &format!("{} has the same name", first.folder.display()),
                    "make the two alike, or rename one",
                )),
                None => self.take(&skill, &mut taken),
            };
            match outcome {
                Ok(()) => drop(first_of_name.insert(skill.name.clone(), skill)),
                Err(problem) => taken.problems.push(problem),
            }
        }
        taken
    }

    /// What Jarvis has put there, or leads to its own, already has its original.
    fn candidates(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in Agent::ALL.into_iter().flat_map(|agent| self.machine.skill_folders_at(agent, self.root))
        {
            folders.extend((!folders.contains(&folder)).then_some(folder));
        }
        folders.extend(self.root.map(|root| root.join(".github").join(FOLDER)));
        let team = self.root.map(|root| root.join(".jarvis"));
        let is_known = |skill: &PathBuf| {
            let target = real(skill);
            self.placements.holds(skill)
                || target.starts_with(self.base)
                || read_text(&skill.join("SKILL.md"), MAX_FILE_BYTES).is_ok_and(|text| is_generated(&text))
                || team.as_ref().is_some_and(|team| target.starts_with(team))
        };
        folders
            .iter()
            .flat_map(|folder| children(folder))
            .filter(|skill| skill.is_dir() && !is_known(skill))
            .collect()
    }

    fn take(&self, skill: &Skill, taken: &mut Taken) -> Result<(), Problem> {
        if let Some(error) = skill.error() {
            return Err(Problem { line: error.line, ..left(skill, &error.message, &error.cure) });
        }
        let unreadable =
            |error: KnowledgeError| left(skill, &error.to_string(), "mend that, and import again");
        let bundle = skill.bundle().map_err(unreadable)?;
        for (path, file) in bundle.files() {
            if (self.is_private)(&below(&skill.folder, path)) {
                return Err(left(skill, "it holds a private file", "move that file out of it"));
            }
            if let Some(line) = str::from_utf8(&file.bytes).ok().and_then(secret_line) {
                return Err(left(
                    skill,
                    &format!("{path}:{line} looks like a secret"),
                    "take the secret out",
                ));
            }
        }
        let (target, digest) = (self.scope.join(FOLDER).join(&skill.name), bundle.digest().to_string());
        if target.symlink_metadata().is_ok() {
            let present = Skill::at(&target, "", Origin::Owner).bundle().map_err(unreadable)?;
            let (now, then) = (present.digest().to_string(), Provenance::of(&target).map(|from| from.digest));
            if now == digest || then.as_ref() == Some(&digest) {
                return Ok(());
            }
            if then != Some(now) {
                let reason = format!("{} has text of its own", target.display());
                return Err(left(skill, &reason, "merge the two by hand, or remove that one"));
            }
            let is_folder_now =
                |path: &String| bundle.files().keys().any(|new| new.starts_with(&format!("{path}/")));
            if bundle.files().keys().any(|path| below(&target, path).is_dir())
                || present.files().keys().any(is_folder_now)
            {
                let cure = format!("remove {}, and import again", target.display());
                return Err(left(skill, "a file of it has become a folder, or a folder a file", &cure));
            }
            taken.files.extend(present.files().keys().map(|path| (below(&target, path), None)));
        }
        let from = match self.root.and_then(|root| skill.folder.strip_prefix(root).ok()) {
            Some(inside) => with_slashes(inside),
            None => abbreviate(&skill.folder, &self.machine.home),
        };
        let record = Provenance { from, digest, own: self.root.is_none() }.text();
        taken
            .files
            .extend(bundle.files().iter().map(|(path, file)| (below(&target, path), Some(file.clone()))));
        taken
            .files
            .insert(target.join(Provenance::FILE), Some(File { bytes: record.into(), executable: false }));
        taken.skills.push(skill.folder.clone());
        for entry in bundle.left_out.iter().filter(|entry| entry.what.starts_with("a link")) {
            let message = format!("this is {}, so it is not imported with its skill", entry.what);
            let file = below(&skill.folder, &entry.path);
            taken.problems.push(Problem::warning(
                "not-imported",
                &file,
                1,
                message,
                "replace the link with the files",
            ));
        }
        Ok(())
    }
}

fn left(skill: &Skill, reason: &str, cure: &str) -> Problem {
    Problem::warning("not-imported", &skill.file, 1, format!("this skill is not imported: {reason}"), cure)
}
