//! Writing a change to the base as one git commit that holds nothing else.

mod unfinished;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use jarvis_model::Digest;
use jarvis_sys::fs::{Replacement, optional, remove_empty_folders, replace};
use jarvis_sys::git::{Git, GitError};
use jarvis_sys::path::{real, with_slashes};
use schemars::JsonSchema;
use serde::Serialize;
use unfinished::Unfinished;

use crate::{Base, KnowledgeError, catalogue};

/// Files to write or remove together.
#[derive(Debug, Default)]
pub struct Change {
    message: String,
    edits: BTreeMap<PathBuf, Option<String>>,
    /// Files that are not edited as text, each with whether it is a program.
    blobs: BTreeMap<PathBuf, (Vec<u8>, bool)>,
    /// The file that changes only after all others have.
    last: Option<PathBuf>,
    keeps_history: bool,
}

/// What became of a change.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Saved {
    /// The files that were written or removed, without the generated catalogue.
    pub files: Vec<PathBuf>,
    /// The base's new commit, if anything in git changed.
    pub commit: Option<String>,
    /// Changed files that were not committed: those outside the base, and those mixed with uncommitted edits.
    pub uncommitted: Vec<PathBuf>,
    /// Copies of those files as they were, since git may not have that text.
    pub copies: Vec<PathBuf>,
}

impl Change {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Starts a change that first commits any edits by hand to its files, so that git holds every text that it replaces.
    pub fn superseding(message: impl Into<String>) -> Self {
        Self { keeps_history: true, ..Self::new(message) }
    }

    /// Plans a write that is made only once all others are.
    pub fn write_last(&mut self, file: PathBuf, text: impl Into<String>) {
        self.last = Some(file.clone());
        self.write(file, text);
    }

    /// Plans a write, unless the file already holds `text`.
    pub fn write(&mut self, file: PathBuf, text: impl Into<String>) {
        let text = text.into();
        if std::fs::read(&file).ok().is_none_or(|old| old != text.as_bytes()) {
            self.edits.insert(file, Some(text));
        }
    }

    /// Plans a write of any bytes to a file in the base, which replaces whatever is there.
    pub fn write_bytes(&mut self, file: PathBuf, bytes: Vec<u8>, executable: bool) {
        self.blobs.insert(file, (bytes, executable));
    }

    pub fn remove(&mut self, file: PathBuf) {
        self.edits.insert(file, None);
    }

    pub fn absorb(&mut self, other: Self) {
        self.edits.extend(other.edits);
        self.blobs.extend(other.blobs);
    }

    /// Returns the text planned for a file, which is `None` for a removal, if the change touches it.
    #[cfg(test)]
    pub(crate) fn planned(&self, file: &Path) -> Option<Option<&str>> {
        self.edits.get(file).map(Option::as_deref)
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.blobs.is_empty()
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.edits.keys().map(PathBuf::as_path)
    }
}

impl Base {
    /// Makes a change, brings the catalogue up to date, and commits both. The caller holds the base's lock.
    pub fn apply(&self, change: Change) -> Result<Saved, KnowledgeError> {
        let git = self.repository()?;
        let mut dirty: HashSet<String> = git.uncommitted()?.into_iter().collect();
        if change.keeps_history {
            let paths =
                change.files().filter_map(|file| real(file).strip_prefix(self.root()).map(with_slashes).ok());
            let edited: Vec<_> = paths.filter(|path| dirty.remove(path)).collect();
            let unfinished = Unfinished::begin(self, &edited)?;
            self.commit(&git, "Keep an edit by hand", &edited, &[])?;
            unfinished.end()?;
        }
        let mut saved = Saved::default();
        let mut whole = Vec::new();
        let mut partial = Vec::new();
        let mut edits = Vec::from_iter(change.edits);
        edits.sort_by_key(|(file, _)| Some(file) == change.last.as_ref());
        for (file, text) in edits.iter().cloned() {
            let target = if text.is_some() { real(&file) } else { real_folder(&file) };
            match target.strip_prefix(self.root()).map(with_slashes) {
                Ok(_) if file == self.local_file() => {}
                Ok(path) if dirty.contains(&path) => match own_part(&git, &path, &file, text.as_deref())? {
                    Some(content) => partial.push((path, content)),
                    None if text.is_some() && !file.exists() => whole.push(path),
                    None => saved.uncommitted.push(file.clone()),
                },
                Ok(path) => whole.push(path),
                Err(_) => saved.uncommitted.push(file.clone()),
            }
            if saved.uncommitted.last() == Some(&file)
                && let Ok(old) = std::fs::read(&file)
            {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let copy =
                    self.state().join("replaced").join(format!("{}-{name}", Digest::of([&old]).short()));
                replace(&copy, old)?;
                saved.copies.push(copy);
            }
            saved.files.push(file);
        }
        whole.extend(
            change
                .blobs
                .keys()
                .filter_map(|file| real(file).strip_prefix(self.root()).map(with_slashes).ok()),
        );
        let unfinished = Unfinished::begin(self, &whole)?;
        self.put(&edits)?;
        for (file, (bytes, executable)) in change.blobs {
            replace(&file, bytes)?;
            jarvis_sys::fs::set_executable(&file, executable)?;
            saved.files.push(file);
        }
        let mut generated: Vec<_> =
            dirty.into_iter().filter(|path| catalogue::is_committed_page(path)).collect();
        // A note or a handoff is in no catalogue.
        let pages =
            if change.keeps_history { Vec::new() } else { Vec::from_iter(catalogue::outdated(self).edits) };
        self.put(&pages)?;
        generated.extend(
            pages.iter().map(|(file, _)| with_slashes(file.strip_prefix(self.root()).unwrap_or(file))),
        );
        whole.extend(generated.into_iter().filter(|path| catalogue::is_committed_page(path)));
        saved.commit = self.commit(&git, &change.message, &whole, &partial)?;
        unfinished.end()?;
        Ok(saved)
    }

    /// Brings only the catalogue up to date, as is needed after an edit by hand.
    pub fn refresh_catalogue(&self) -> Result<Saved, KnowledgeError> {
        self.apply(Change::new("Update the catalogue"))
    }

    pub fn is_catalogue_current(&self) -> bool {
        catalogue::outdated(self).is_empty()
    }

    /// Returns git for the base, which it makes a repository if need be. Commits work with no identity set.
    pub(crate) fn repository(&self) -> Result<Git, KnowledgeError> {
        fs_err::create_dir_all(self.root())?;
        let mut git = Git::new(self.root());
        if !self.root().join(".git").exists() {
            git.text(&["init", "--quiet", "--initial-branch=main"])?;
        }
        let git_folder = PathBuf::from(git.text(&["rev-parse", "--absolute-git-dir"])?);
        let interrupted = Unfinished::find(self, &git_folder)?;
        let unfinished = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "index.lock"];
        if let Some(mark) = unfinished.iter().map(|name| git_folder.join(name)).find(|mark| mark.exists()) {
            return Err(KnowledgeError::refused(
                format!("git is in the middle of something in the base: {} exists", mark.display()),
                format!("finish or abort it; `git status` in {} says how", self.root().display()),
            ));
        }
        git = git.with_identity()?;
        if let Some(interrupted) = interrupted {
            self.commit(&git, "Finish a change that was interrupted", &interrupted.paths, &[])?;
            interrupted.end()?;
        }
        Ok(git)
    }

    /// Finishes every new text before any file changes, so that a full disk or a locked folder changes none.
    fn put(&self, edits: &[(PathBuf, Option<String>)]) -> std::io::Result<()> {
        let written = edits
            .iter()
            .filter_map(|(file, text)| Some(Replacement::prepare(file, text.as_ref()?.as_bytes())));
        let standing = Vec::from_iter(edits.iter().filter_map(|(file, _)| {
            Some((file.parent()?, file.ancestors().skip(1).find(|above| above.exists())?))
        }));
        // A folder with nothing in it would still count as a skill, a module or a project.
        let tidy = |_: &std::io::Error| {
            standing.iter().for_each(|(folder, limit)| remove_empty_folders(folder, limit))
        };
        written
            .collect::<Result<Vec<_>, _>>()
            .inspect_err(tidy)?
            .into_iter()
            .try_for_each(Replacement::finish)?;
        for (file, _) in edits.iter().filter(|(_, text)| text.is_none()) {
            optional(fs_err::remove_file(file))?;
            remove_empty_folders(file.parent().unwrap_or(file), self.root());
        }
        Ok(())
    }

    /// Builds the commit in an index of its own, so that whatever the user has staged stays out of it.
    fn commit(
        &self,
        git: &Git,
        message: &str,
        whole: &[String],
        partial: &[(String, String)],
    ) -> Result<Option<String>, KnowledgeError> {
        if whole.is_empty() && partial.is_empty() {
            return Ok(None);
        }
        let paths: String = whole.iter().map(|path| format!("{path}\0")).collect();
        let mut entries = String::new();
        for (path, content) in partial {
            let blob = git.bytes(&["hash-object", "-w", "--stdin", "--path", path], content.as_bytes())?;
            entries.push_str(&format!("100644 {}\t{path}\0", String::from_utf8_lossy(&blob).trim()));
        }
        let stage = |git: &Git| -> Result<(), GitError> {
            git.bytes(&["update-index", "--add", "--remove", "-z", "--stdin"], paths.as_bytes())?;
            if !entries.is_empty() {
                git.bytes(&["update-index", "-z", "--index-info"], entries.as_bytes())?;
            }
            Ok(())
        };
        jarvis_sys::fs::create_private_folder(&self.state())?;
        let scratch = tempfile::tempdir_in(self.state())?;
        let apart = git.clone().with("GIT_INDEX_FILE", scratch.path().join("index"));
        let parent = git.commit("HEAD")?;
        apart.text(&["read-tree", parent.as_deref().unwrap_or("--empty")])?;
        let old_tree = apart.text(&["write-tree"])?;
        stage(&apart)?;
        let tree = apart.text(&["write-tree"])?;
        if tree == old_tree {
            stage(git)?;
            return Ok(None);
        }
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", message, &tree];
        arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        let commit = git.text(&arguments)?;
        git.text(&["update-ref", "-m", message, "HEAD", &commit, parent.as_deref().unwrap_or("")])?;
        stage(git)?;
        Ok(Some(commit))
    }
}

/// Follows the symlinks above a file, and not the file's own.
fn real_folder(file: &Path) -> PathBuf {
    file.parent().zip(file.file_name()).map_or_else(|| file.into(), |(folder, name)| real(folder).join(name))
}

/// Returns a file's committed text with only Jarvis's edit made, if that can be told from the user's edits.
fn own_part(git: &Git, path: &str, file: &Path, new: Option<&str>) -> Result<Option<String>, GitError> {
    let committed =
        git.files(&[format!("HEAD:{path}")])?.pop().flatten().and_then(|bytes| String::from_utf8(bytes).ok());
    let (Some(committed), Ok(edited), Some(new)) = (committed, std::fs::read_to_string(file), new) else {
        return Ok(None);
    };
    Ok(diffy::merge(&edited, &committed, new).ok())
}
