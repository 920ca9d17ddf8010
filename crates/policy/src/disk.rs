//! Bounded looks at the disk: globs and walks.

use std::collections::VecDeque;
use std::fs::{self, FileType};
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::limits;

/// Whether this system's disks usually ignore letter case.
pub const IGNORES_CASE: bool = cfg!(any(target_os = "macos", windows));

/// The name that stands for whatever a search finds in a folder.
pub const FOUND: &str = "{}";

/// Lists folders until it has seen [`limits::LISTED_ENTRIES`] entries in all.
#[derive(Default)]
pub struct Lister {
    seen: usize,
}

/// What a glob found. Paths start where its pattern does.
#[derive(Default)]
pub struct Found {
    pub matches: Vec<PathBuf>,
    /// The folders whose entries were read.
    pub listed: Vec<PathBuf>,
    pub cut_short: bool,
}

impl Lister {
    pub fn is_spent(&self) -> bool {
        self.seen > limits::LISTED_ENTRIES
    }

    /// Expands `pattern` from `folder` as a shell does, except that `**` crosses folders.
    pub fn glob(&mut self, folder: &Path, pattern: &str) -> Found {
        let mut found = Found::default();
        let mut reached = vec![PathBuf::new()];
        let mut components = Path::new(pattern).components().peekable();
        while let Some(component) = components.next() {
            let name = component.as_os_str().to_string_lossy();
            let is_last = components.peek().is_none();
            if !matches!(component, Component::Normal(_)) || !has_wildcard(&name) {
                reached.iter_mut().for_each(|path| path.push(component));
                reached.retain(|path| !is_last || exists(&folder.join(path)));
                continue;
            }
            if name == "**" && !is_last {
                reached = self.folders_below(folder, reached);
                continue;
            }
            let wildcard = wildcard(&name);
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            for parent in std::mem::take(&mut reached) {
                let Some(entries) = self.list(&folder.join(&parent)) else { continue };
                let matching = entries.into_iter().filter(|(name, kind)| {
                    (is_last || !kind.is_file()) && wildcard.matches_path_with(name, options)
                });
                reached.extend(matching.map(|(name, _)| parent.join(name)));
                found.listed.push(parent);
            }
        }
        if pattern.ends_with('/') {
            reached.retain(|path| folder.join(path).is_dir());
            reached.iter_mut().for_each(|path| path.push(""));
        }
        found.cut_short = self.is_spent() || reached.len() > limits::GLOB_MATCHES;
        reached.sort();
        reached.truncate(limits::GLOB_MATCHES);
        found.listed.truncate(limits::GLOB_MATCHES);
        found.matches = reached;
        found
    }

    /// Visits what lies below `root`, nearest first, without following symlinks.
    ///
    /// `visit` ends the walk, or says whether to go into a folder.
    pub fn walk<T>(
        &mut self,
        root: &Path,
        mut visit: impl FnMut(&Path, FileType) -> ControlFlow<T, bool>,
    ) -> Option<T> {
        let mut waiting = VecDeque::from([root.to_path_buf()]);
        while let Some(folder) = waiting.pop_front() {
            for (name, kind) in self.list(&folder).unwrap_or_default() {
                let path = folder.join(name);
                match visit(&path, kind) {
                    ControlFlow::Break(result) => return Some(result),
                    ControlFlow::Continue(true) if kind.is_dir() => waiting.push_back(path),
                    ControlFlow::Continue(_) => {}
                }
            }
        }
        None
    }

    fn folders_below(&mut self, folder: &Path, mut reached: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut next = 0;
        while let Some(parent) = reached.get(next).cloned() {
            let entries = self.list(&folder.join(&parent)).unwrap_or_default().into_iter();
            let visible =
                entries.filter(|(name, kind)| kind.is_dir() && !name.to_string_lossy().starts_with('.'));
            reached.extend(visible.map(|(name, _)| parent.join(name)));
            next += 1;
        }
        reached
    }

    fn list(&mut self, folder: &Path) -> Option<Vec<(PathBuf, FileType)>> {
        // An attempt counts too, or empty folders could be listed without end.
        self.seen += 1;
        let allowed = (limits::LISTED_ENTRIES + 1).checked_sub(self.seen)?;
        let entries = fs::read_dir(folder).ok()?.flatten().take(allowed);
        let entries: Vec<_> =
            entries.filter_map(|entry| Some((entry.file_name().into(), entry.file_type().ok()?))).collect();
        self.seen += entries.len();
        Some(entries)
    }
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the start of a plain file, or nothing. Opening a pipe or a device could block.
pub fn text(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file()
        && let Ok(file) = fs::File::open(path)
    {
        // What could be read before an error is still of use.
        let _ = file.take(limits::FILE_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns the folder that was searched, if `path` stands for something found in it.
pub fn searched(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|path| name(path) == FOUND).last()?.parent()
}

/// Returns the last name in `path`, or nothing.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Returns the part of `path` before its first wildcard, and the names from there on.
pub fn split_at_wildcard(path: &Path) -> (PathBuf, Vec<String>) {
    let is_fixed = |component: &Component| match component {
        Component::Normal(name) => !has_wildcard(&name.to_string_lossy()),
        _ => true,
    };
    let rest = path.components().skip_while(is_fixed);
    let names = rest.map(|name| name.as_os_str().to_string_lossy().into_owned());
    (path.components().take_while(is_fixed).collect(), names.collect())
}

/// Compiles a shell pattern. One that is not valid matches only itself, as in a shell.
pub fn wildcard(text: &str) -> Pattern {
    let mut pattern = text.replace("[^", "[!");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    // The library has no classes such as `[[:alpha:]]`, so any character stands in for them.
    while let Some(start) = pattern.find("[[:")
        && let Some(length) = pattern[start..].find(":]]")
    {
        pattern.replace_range(start..start + length + 3, "?");
    }
    Pattern::new(&pattern).or_else(|_| Pattern::new(&Pattern::escape(text))).unwrap_or_default()
}
