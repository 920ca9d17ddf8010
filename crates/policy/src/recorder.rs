//! Collects a call's effects, and resolves the paths in them.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jarvis_model::{Access, AccessKind, Effects, Hazard, HazardKind, Rewrite, Run};
use jarvis_sys::path::{fold, real};

use crate::disk::{self, Lister};
use crate::{limits, settings};

#[derive(Default)]
pub struct Recorder {
    effects: Effects,
    /// Each use so far, with its place among the accesses.
    seen: HashMap<(AccessKind, PathBuf, Reach), usize>,
    hazards: HashSet<(&'static str, Option<PathBuf>)>,
    /// For each glob such as `folder/*`, the folder and what matched.
    sweeps: Vec<(PathBuf, Vec<PathBuf>)>,
    /// Where folders lead, so that each further file in one costs a single system call.
    real_folders: HashMap<PathBuf, PathBuf>,
    /// The symlinks that the call itself makes, each with its target.
    links: Vec<(PathBuf, PathBuf)>,
    lister: Lister,
}

/// How far below a path an access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Itself,
    Tree,
    /// The tree, and wherever the symlinks in it lead.
    TreeAndLinks,
}

impl Recorder {
    pub fn finish(mut self) -> Effects {
        // The shell hides the difference between naming some entries and emptying their folder.
        for (folder, matches) in std::mem::take(&mut self.sweeps) {
            let is_deleted = |path: PathBuf| {
                let index = self.seen.get(&(AccessKind::Delete, folder.join(path), Reach::Tree));
                index.is_some_and(|&index| !self.effects.accesses[index].is_move)
            };
            if matches.into_iter().all(is_deleted) {
                self.access(AccessKind::Delete, &folder.join(disk::FOUND), Reach::Tree);
            }
        }
        self.effects
    }

    pub fn by_file_tool(&mut self) {
        self.effects.by_file_tool = true;
    }

    pub fn hazard(&mut self, kind: HazardKind, source: &str, folder: Option<&Path>) {
        let folder = folder.map(fold);
        if self.hazards.insert((kind.name(), folder.clone())) {
            self.effects.hazards.push(Hazard { kind, source: source.into(), folder });
        }
    }

    pub fn send(&mut self, receiver: &str) {
        let sends = &mut self.effects.sends;
        if sends.len() < limits::RECEIVERS && !sends.iter().any(|earlier| earlier == receiver) {
            sends.push(receiver.into());
        }
    }

    /// Says what the write just recorded makes of a file, if that is named like an agent's settings.
    pub fn rewrite(&mut self, named: &Path, rewrite: impl FnOnce() -> Option<Rewrite>) {
        let path = fold(named);
        if let Some((_, latest)) = self.effects.rewrites.iter_mut().rfind(|(file, _)| *file == path)
            && let Some(rewrite) = rewrite()
        {
            *latest = rewrite;
        }
    }

    /// Returns the files whose contents were read so far, the latest first.
    pub fn files_read(&self) -> impl Iterator<Item = &Path> {
        let reads =
            self.effects.accesses.iter().rev().filter(|access| !access.kind.changes() && !access.is_blind);
        reads.map(|access| access.path.as_path())
    }

    /// Records a read that keeps the contents from the caller.
    pub fn look(&mut self, named: &Path, reach: Reach) {
        self.record(AccessKind::Read, named, reach, true);
    }

    /// Records that a path goes away because it is moved.
    pub fn move_away(&mut self, named: &Path, reach: Reach) {
        self.record(AccessKind::Delete, named, reach, true);
    }

    /// Notes that part of the call cannot be understood. The first reason stands.
    pub fn unclear(&mut self, reason: String) {
        self.effects.unclear.get_or_insert(reason);
    }

    pub fn run(&mut self, run: Run) {
        // A command is followed once for each state that the shell may be in, often to the same end.
        if !self.effects.runs.iter().rev().take(limits::STATES).any(|earlier| *earlier == run) {
            self.effects.runs.push(run);
        }
    }

    /// Records one use of an absolute path, which must still have its `..` for symlinks to resolve.
    pub fn access(&mut self, kind: AccessKind, named: &Path, reach: Reach) {
        self.record(kind, named, reach, false);
    }

    /// A mild use is a blind read or a move. It stops being one if the same path is also used in full.
    fn record(&mut self, kind: AccessKind, named: &Path, reach: Reach, is_mild: bool) {
        if named.as_os_str().len() > 2 * limits::PATH_BYTES {
            // Some file tools fold a path before they open it.
            let folded = fold(named);
            if folded.as_os_str().len() <= 2 * limits::PATH_BYTES {
                self.record(kind, &folded, reach, is_mild);
            }
            return;
        }
        if self.seen.len() >= limits::ACCESSES {
            return self.unclear(limits::exceeded(limits::ACCESSES, "paths"));
        }
        let path = fold(named);
        if is_stream(&path) {
            return;
        }
        let (is_blind, is_move) = (is_mild && !kind.changes(), is_mild && kind.changes());
        let next = self.effects.accesses.len();
        let index = *self.seen.entry((kind, named.into(), reach)).or_insert(next);
        if index == next {
            let (real, is_file) = self.resolve(named, kind);
            let recursive = reach != Reach::Itself && !is_file;
            self.effects.accesses.push(Access { kind, path, real, recursive, is_blind, is_move });
        }
        let access = &mut self.effects.accesses[index];
        let is_news = index == next || (access.is_blind && !is_blind);
        access.is_blind &= is_blind;
        access.is_move &= is_move;
        let recursive = access.recursive && is_news;
        if kind == AccessKind::Write && (settings::has_name(&access.path) || settings::has_name(&access.real))
        {
            // Until `rewrite` says otherwise, nothing is known of this write, whatever was known of earlier ones.
            let unknown = (access.path.clone(), Rewrite::Other(String::new()));
            if self.effects.rewrites.len() < limits::REWRITES {
                self.effects.rewrites.push(unknown);
            } else {
                self.unclear(limits::exceeded(limits::REWRITES, "writes to files of settings"));
            }
        }
        if recursive && reach == Reach::TreeAndLinks {
            let mut links = Vec::new();
            self.lister.walk::<()>(named, |path, kind| {
                links.extend(kind.is_symlink().then(|| path.to_path_buf()));
                ControlFlow::Continue(true)
            });
            links.iter().for_each(|link| self.record(kind, link, Reach::Tree, is_mild));
        }
    }

    /// Notes a symlink that will exist by the time the rest of the call runs.
    pub fn link(&mut self, link: &Path, target: PathBuf) {
        if self.links.len() < limits::GLOB_MATCHES {
            self.links.push((fold(link), target));
        }
    }

    /// Returns the matches of `pattern`, and records the folders that finding them reads.
    pub fn glob(&mut self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let found = self.lister.glob(folder, pattern);
        for listed in found.listed.iter().filter(|listed| !listed.as_os_str().is_empty()) {
            self.look(&folder.join(listed), Reach::Itself);
        }
        if found.cut_short {
            // Whatever was not found lies below the fixed part of the pattern.
            let (base, _) = disk::split_at_wildcard(Path::new(pattern));
            self.access(AccessKind::Read, &folder.join(base), Reach::Tree);
        }
        let (parent, name) = pattern
            .rsplit_once('/')
            .map_or(("", pattern), |(parent, name)| (&pattern[..=parent.len()], name));
        if name == "*" && !found.matches.is_empty() && !disk::has_wildcard(parent) {
            let names = found.matches.iter().filter_map(|path| path.file_name()).map(PathBuf::from);
            self.sweeps.push((folder.join(parent), names.collect()));
        }
        found.matches
    }

    /// Returns whether `path` will be a folder once the call has come this far.
    pub fn is_folder(&self, path: &Path) -> bool {
        let deletes = |access: &Access| access.kind == AccessKind::Delete && path.starts_with(&access.path);
        path.is_dir() && !self.effects.accesses.iter().any(deletes)
    }

    /// Returns where `named` leads, and whether that is known to be a plain file.
    fn resolve(&mut self, named: &Path, kind: AccessKind) -> (PathBuf, bool) {
        let text = named.as_os_str().as_encoded_bytes();
        // Deleting a symlink leaves its target alone, unless a slash makes it name the folder.
        let follows = kind != AccessKind::Delete || text.ends_with(b"/") || text.ends_with(b"/.");
        let through_new_link = self.links.iter().rev().find_map(|(link, target)| {
            let rest = fold(named).strip_prefix(link).ok()?.to_path_buf();
            (follows || !rest.as_os_str().is_empty()).then(|| target.join(rest))
        });
        let named = through_new_link.as_deref().unwrap_or(named);
        let (Some(parent), Some(name)) = (named.parent(), named.file_name()) else {
            return (real(named), false);
        };
        let path = self.real_folders.entry(parent.into()).or_insert_with(|| real(parent)).join(name);
        let Ok(metadata) = path.symlink_metadata() else { return (path, false) };
        // Where letter case is ignored, only the system knows how a name is spelled.
        let asks_system = if metadata.is_symlink() { follows } else { disk::IGNORES_CASE };
        (if asks_system { real(&path) } else { path }, metadata.is_file())
    }
}

/// Returns whether `path` is a device that stores nothing. Disks are not among them.
pub fn is_stream(path: &Path) -> bool {
    let mut names = path.iter().skip(usize::from(cfg!(windows) && path.is_absolute()) + 1);
    let (Some(top), Some(device)) = (names.next(), names.next()) else { return false };
    top == "dev"
        && "null zero full random urandom stdin stdout stderr tty fd tcp udp"
            .split(' ')
            .any(|name| device == name)
}
