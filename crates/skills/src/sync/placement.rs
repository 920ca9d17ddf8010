//! The record of where skills are linked or copied, which is what makes a place Jarvis's to change.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Base, KnowledgeError, Origin};
use jarvis_model::Agent;
use jarvis_sys::fs::{create_private_folder, optional, remove_empty_folders, replace};
use jarvis_sys::path::real;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bundle, Skill, refused};

pub struct Placements {
    file: PathBuf,
    by_path: BTreeMap<PathBuf, Placement>,
}

/// One link to a skill, or one copy of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    pub path: PathBuf,
    pub original: PathBuf,
    /// Whether the original is a repository's.
    pub shared: bool,
    /// The project's source that it is for, or null for every folder.
    pub root: Option<PathBuf>,
    pub agents: BTreeSet<Agent>,
    /// The digest of what was copied, or null for a link.
    pub copy: Option<String>,
    /// The nearest folder above it that Jarvis did not create.
    pub made_below: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Current,
    /// A copy whose original has changed.
    Stale,
    /// A copy that has been changed itself.
    Edited,
    /// Its original is gone.
    Dead,
    Missing,
    /// Something of the user's is in its place.
    Replaced,
}

impl Placements {
    pub fn load(base: &Base) -> Result<Self, KnowledgeError> {
        let file = base.state().join("skills.json");
        let parsed =
            optional(fs_err::read(&file))?.map(|bytes| serde_json::from_slice::<Vec<Placement>>(&bytes));
        let all = parsed.transpose().map_err(|error| {
            let cure = "move it away; the links that it lists are then yours to remove";
            refused(format!("cannot read {}: {error}", file.display()), cure)
        })?;
        Ok(Self {
            file,
            by_path: all.into_iter().flatten().map(|known| (known.path.clone(), known)).collect(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Placement> {
        self.by_path.values()
    }

    /// Returns whether what is at a path was put there by Jarvis.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        let place = path.parent().zip(path.file_name()).map(|(folder, name)| real(folder).join(name));
        place.and_then(|place| self.by_path.get(&place)).is_some_and(Placement::is_ours)
    }

    /// Finds the places of a source that is gone again in `root`, if that is where it was moved to.
    pub(super) fn follow_move_to(&mut self, root: &Path) {
        let moved = |old: &Placement| {
            let inside = old.path.strip_prefix(old.root.as_ref().filter(|root| !root.exists())?).ok()?;
            let new = Placement {
                path: root.join(inside),
                root: Some(root.into()),
                made_below: root.into(),
                ..old.clone()
            };
            (new.is_ours() && new.state() != State::Edited).then(|| (old.path.clone(), new))
        };
        for (old, new) in self.all().filter_map(moved).collect::<Vec<_>>() {
            self.forget(&old);
            self.by_path.insert(new.path.clone(), new);
        }
    }

    pub(super) fn forget(&mut self, path: &Path) {
        self.by_path.remove(path);
    }

    pub(super) fn keep(&mut self, placement: Placement) -> io::Result<()> {
        self.by_path.insert(placement.path.clone(), placement);
        self.save()
    }

    /// Makes a link, or a copy where that is wanted or no link can be made.
    pub(super) fn create(&mut self, mut new: Placement) -> Result<(), KnowledgeError> {
        if new.path.symlink_metadata().is_ok() {
            return Err(changed_meanwhile(&new.path));
        }
        if let Some(sibling) = self.all().find(|known| known.path.parent() == new.path.parent()) {
            new.made_below.clone_from(&sibling.made_below);
        }
        if new.copy.is_none() {
            self.keep(new.clone())?;
            fs_err::create_dir_all(new.path.parent().unwrap_or(&new.path))?;
            if link(&new.original, &new.path).is_ok() {
                return Ok(());
            }
        }
        let bundle = new.original_files()?;
        self.keep(Placement { copy: Some(bundle.digest().to_string()), ..new.clone() })?;
        Ok(bundle.write_new(&new.path)?)
    }

    pub(super) fn save(&self) -> io::Result<()> {
        create_private_folder(self.file.parent().unwrap_or(&self.file))?;
        replace(&self.file, serde_json::to_vec_pretty(&Vec::from_iter(self.all()))?)
    }
}

impl Placement {
    pub fn state(&self) -> State {
        let differs =
            |files: Result<Bundle, _>| files.ok().map(|files| files.digest().to_string()) != self.copy;
        match &self.copy {
            _ if self.path.symlink_metadata().is_err() => State::Missing,
            _ if !self.is_ours() => State::Replaced,
            Some(_) if differs(self.copied_files()) => State::Edited,
            _ if !self.original.is_dir() => State::Dead,
            Some(_) if differs(self.original_files()) => State::Stale,
            Some(_) | None => State::Current,
        }
    }

    fn is_ours(&self) -> bool {
        match self.copy {
            Some(_) => self.path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()),
            None => std::fs::read_link(&self.path).is_ok_and(|target| real(&target) == real(&self.original)),
        }
    }

    /// A link or a repository that the user has put into a copy is an edit too.
    fn copied_files(&self) -> Result<Bundle, KnowledgeError> {
        let files = Bundle::of_folder(&self.path, |_| false)?;
        let is_cache = |path: &str| path.ends_with("__pycache__") || path.ends_with(".DS_Store");
        if files.left_out.iter().all(|entry| is_cache(&entry.path)) {
            Ok(files)
        } else {
            Err(changed_meanwhile(&self.path))
        }
    }

    fn original_files(&self) -> Result<Bundle, KnowledgeError> {
        Skill::at(&self.original, "", if self.shared { Origin::Repository } else { Origin::Owner }).bundle()
    }

    pub(super) fn remove(&self) -> Result<(), KnowledgeError> {
        match self.state() {
            State::Missing => {}
            State::Edited | State::Replaced => return Err(changed_meanwhile(&self.path)),
            // This takes a link itself, on every system, and never what it leads to.
            State::Current | State::Stale | State::Dead => fs_err::remove_dir_all(&self.path)?,
        }
        remove_empty_folders(self.path.parent().unwrap_or(&self.path), &self.made_below);
        Ok(())
    }
}

fn changed_meanwhile(path: &Path) -> KnowledgeError {
    refused(format!("{} changed after the plan was made", path.display()), "run the command again")
}

#[cfg(unix)]
fn link(original: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, path)
}

#[cfg(windows)]
fn link(original: &Path, path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(original, path)
}
