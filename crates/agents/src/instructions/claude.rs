//! What Claude Code loads: CLAUDE.md files or else AGENTS.md, rules folders, and their imports.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jarvis_model::text::line_at;
use jarvis_model::{Agent, front_matter};
use jarvis_sys::path::real;

use super::disk::{Disk, files_below};
use super::mentions::mentions;
use super::{InstructionFile, Instructions, LossKind, Reason, below};
use crate::edit::json::Syntax;

const OWN_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", LOCAL_FILE];
const LOCAL_FILE: &str = "CLAUDE.local.md";
const SHARED_FILES: [&str; 2] = ["AGENTS.md", ".claude/AGENTS.md"];
const MAX_HOPS: usize = 4;

struct Session<'a> {
    disk: Disk<'a>,
    folder: &'a Path,
    user: Option<PathBuf>,
    excluded: Gitignore,
    may_leave_folder: OnceCell<bool>,
    /// The AGENTS.md files that were passed over, each with the file that caused it.
    passed_over: Vec<(PathBuf, PathBuf)>,
    loaded: Instructions,
}

/// Whose file started a chain of imports.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    User,
    Project,
}

pub fn load(disk: Disk, folder: &Path, touched: Option<&Path>) -> Instructions {
    let user = disk.user_folder(Agent::Claude);
    let mut session = Session {
        disk,
        folder,
        excluded: excluded(disk, folder, user.as_deref()),
        user: user.clone(),
        may_leave_folder: OnceCell::new(),
        passed_over: Vec::new(),
        loaded: Instructions::default(),
    };
    if let Some(user) = &user {
        session.add(&user.join("CLAUDE.md"), Reason::User, Author::User, 0);
        session.add_rules(&user.join("rules"), Author::User, None);
    }
    let mut folders: Vec<_> = folder.ancestors().collect();
    folders.reverse();
    let own_file = folders.iter().rev().find_map(|folder| session.own_files(folder).into_iter().next());
    for folder in &folders {
        session.add_folder(folder, own_file.as_deref());
    }
    if let Some(touched) = touched {
        for nested in below(folder, touched) {
            let own_file = own_file.clone().or_else(|| session.own_files(nested).into_iter().next());
            session.add_folder(nested, own_file.as_deref());
            folders.push(nested);
        }
        if let Some(user) = &user {
            session.add_rules(&user.join("rules"), Author::User, Some((folder, touched)));
        }
        for folder in folders {
            session.add_rules(&folder.join(".claude/rules"), Author::Project, Some((folder, touched)));
        }
    }
    session.finish()
}

impl Session<'_> {
    fn own_files(&self, folder: &Path) -> Vec<PathBuf> {
        let names = OWN_FILES.iter().filter(|name| self.disk.machine().is_some() || **name != LOCAL_FILE);
        let is_users = |file: &Path| file.parent() == self.user.as_deref();
        let files = names.map(|name| folder.join(name));
        files.filter(|file| self.disk.size(file).is_some() && !is_users(file)).collect()
    }

    fn add_folder(&mut self, folder: &Path, own_file: Option<&Path>) {
        for file in self.own_files(folder) {
            self.add(&file, Reason::Folder, Author::Project, 0);
        }
        for file in SHARED_FILES.map(|name| folder.join(name)) {
            match own_file {
                Some(own_file) => self.passed_over.push((file, own_file.into())),
                None => self.add(&file, Reason::Folder, Author::Project, 0),
            }
        }
        self.add_rules(&folder.join(".claude/rules"), Author::Project, None);
    }

    /// Adds the rules without `paths`, or those whose `paths`, starting at a folder, match a touched file.
    fn add_rules(&mut self, rules: &Path, author: Author, touched: Option<(&Path, &Path)>) {
        for path in files_below(rules) {
            if path.extension().is_none_or(|extension| extension != "md") {
                continue;
            }
            let patterns = patterns(&self.disk.text(&path).unwrap_or_default());
            let reason = match touched {
                None => patterns.is_empty().then(|| Reason::UnroutedRule(rules.into())),
                Some((start, file)) => matching(&patterns, start, file).map(Reason::RoutedRule),
            };
            let target = real(&path);
            let Some(reason) = reason else {
                // What a routed rule imports has no `paths` of its own, and so loads at start.
                if touched.is_none() && (target == path || self.may_read(&target, author)) {
                    let rule = self.disk.open(&path, Reason::Folder, &mut Instructions::default());
                    rule.iter().for_each(|rule| self.add_imports(rule, author, 0));
                }
                continue;
            };
            if target != path && !self.loaded.holds(&target) && !self.may_read(&target, author) {
                let message = "this link leads outside the folder that Claude Code was started in".into();
                self.loaded.lose(LossKind::Ignored, &path, None, self.disk.size(&path).unwrap_or(0), message);
            } else {
                self.add(&path, reason, author, 0);
            }
        }
    }

    fn add(&mut self, path: &Path, reason: Reason, author: Author, hops: usize) {
        let Some(file) = self.disk.open(path, reason, &mut self.loaded) else { return };
        if self.loaded.holds(&file.real) {
            return;
        }
        if path.strip_prefix("/").is_ok_and(|path| self.excluded.matched(path, false).is_ignore()) {
            let message = "the setting `claudeMdExcludes` leaves it out".into();
            return self.loaded.lose(LossKind::Ignored, path, None, file.bytes, message);
        }
        self.loaded.files.push(file.clone());
        self.add_imports(&file, author, hops);
    }

    fn add_imports(&mut self, file: &InstructionFile, author: Author, hops: usize) {
        let home = self.disk.machine().map_or(Path::new("/"), |machine| &machine.home);
        for mention in mentions(&file.text) {
            let target = mention.target(&file.real, home);
            let size = self.disk.size(&target);
            let fault = match size {
                None if !mention.names_a_document() => continue,
                None if target.is_dir() => "it is a folder",
                None => "there is no such file",
                Some(_) if self.loaded.holds(&real(&target)) => continue,
                Some(_) if hops == MAX_HOPS => "Claude Code follows imports for four hops",
                Some(_) if !self.may_read(&real(&target), author) => {
                    "it is outside the folder that Claude Code was started in, and such imports are not approved"
                }
                Some(_) if self.disk.text(&target).is_some_and(|text| text.contains('\0')) => {
                    "it is not text"
                }
                Some(_) => {
                    self.add(&target, Reason::Import(file.path.clone()), author, hops + 1);
                    continue;
                }
            };
            let message = format!("`@{}` is dropped: {fault}", mention.path());
            let line = Some(line_at(&file.text, mention.start));
            self.loaded.lose(LossKind::DroppedImport, &file.path, line, size.unwrap_or(0), message);
        }
    }

    fn may_read(&self, target: &Path, author: Author) -> bool {
        let approved = || {
            let Some(machine) = self.disk.machine() else { return false };
            let folder = machine.path_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| machine.home.clone());
            let state = self.disk.json(&folder.join(".claude.json"), Syntax::Strict);
            let project = self.disk.top(self.folder).to_string_lossy().replace('\\', "/");
            state["projects"][project]["hasClaudeMdExternalIncludesApproved"] == true
        };
        author == Author::User
            || target.starts_with(self.folder)
            || *self.may_leave_folder.get_or_init(approved)
    }

    /// Names the AGENTS.md files whose text came in no other way.
    fn finish(mut self) -> Instructions {
        for (path, own_file) in self.passed_over {
            let Some(file) = self.disk.open(&path, Reason::Folder, &mut self.loaded) else { continue };
            // An export gives Claude Code its text in files of its own.
            let own = jarvis_model::marked::own_text(&file.text);
            if !self.loaded.files.iter().any(|loaded| loaded.text.contains(own.trim())) {
                let name = own_file.file_name().unwrap_or_default().to_string_lossy();
                let message =
                    format!("Claude Code ignores it because there is a {name}; import it there with `@`");
                self.loaded.lose(LossKind::Ignored, &path, None, file.bytes, message);
            }
        }
        self.loaded
    }
}

/// Returns a rule's `paths`, which are none if they cover everything. Claude Code does not know `globs`.
fn patterns(text: &str) -> Vec<String> {
    let entries = front_matter::split(Path::new(""), text).map(|(entries, _)| entries).unwrap_or_default();
    let paths = entries.iter().find(|entry| entry.key == "paths");
    let patterns = paths.and_then(|entry| front_matter::texts(&entry.value).ok()).unwrap_or_default();
    if patterns.iter().all(|pattern| without_tail(pattern) == "**") { Vec::new() } else { patterns }
}

/// Claude Code drops this ending before it matches, so `web/**` covers every folder named `web`.
fn without_tail(pattern: &str) -> &str {
    pattern.strip_suffix("/**").unwrap_or(pattern)
}

fn matching(patterns: &[String], start: &Path, touched: &Path) -> Option<String> {
    let relative = touched.strip_prefix(start).ok().filter(|path| !path.as_os_str().is_empty())?;
    let matcher = matcher(patterns.iter().map(|pattern| without_tail(pattern)));
    let found = matcher.matched_path_or_any_parents(relative, touched.is_dir());
    let line = found.inner().filter(|_| found.is_ignore())?.original();
    patterns.iter().find(|pattern| without_tail(pattern) == line).cloned()
}

/// Returns the files that the settings leave out, as patterns that start at the top of the disk.
fn excluded(disk: Disk, folder: &Path, user: Option<&Path>) -> Gitignore {
    let mut files = vec![folder.join(".claude/settings.json")];
    if let Some(user) = user {
        files.extend([user.join("settings.json"), folder.join(".claude/settings.local.json")]);
    }
    let listed = |file: &PathBuf| front_matter::texts(&disk.json(file, Syntax::Strict)["claudeMdExcludes"]);
    let patterns: Vec<_> = files.iter().flat_map(listed).flatten().collect();
    matcher(patterns.iter().map(String::as_str).filter(|pattern| pattern.contains('/')))
}

fn matcher<'a>(patterns: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true).ok();
    for pattern in patterns {
        // A faulty pattern matches nothing in Claude Code either.
        builder.add_line(None, pattern).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
