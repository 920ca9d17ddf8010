//! Finding every instruction file of a repository, or of the user.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use jarvis_agents::instructions::imports;
use jarvis_model::marked::Block;
use jarvis_model::{Agent, Problem};
use jarvis_sys::fs::read_text;
use jarvis_sys::git::Git;
use jarvis_sys::path::{expand, real, with_slashes};

use crate::source::{Kind, Route, Source, has_extension, is_document};
use crate::{MAX_FILE_BYTES, MAX_HOPS, Plan, Request, TEAM_FOLDER, index};

const MAIN_FILES: [&str; 6] =
    ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "AGENTS.override.md", "CLAUDE.local.md", ".cursorrules"];
/// Folders that hold other people's instructions, or that are read in their own way.
const PASSED_OVER: [&str; 10] = [
    ".git",
    TEAM_FOLDER,
    "node_modules",
    ".venv",
    "site-packages",
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".agents",
];

struct Finder<'a> {
    request: &'a Request<'a>,
    /// Texts that stand in for those on disk.
    planned: &'a BTreeMap<PathBuf, Option<String>>,
    plan: &'a mut Plan,
    sources: Vec<Source>,
    by_file: HashMap<PathBuf, Option<usize>>,
    /// Each file that names a document, with that document.
    links: HashSet<(PathBuf, PathBuf)>,
}

/// Returns each file once, by its real path, with the widest first.
pub fn sources(
    request: &Request,
    planned: &BTreeMap<PathBuf, Option<String>>,
    plan: &mut Plan,
) -> Vec<Source> {
    let mut finder = Finder {
        request,
        planned,
        plan,
        sources: Vec::new(),
        by_file: HashMap::new(),
        links: HashSet::new(),
    };
    match request.root {
        Some(root) => finder.repository(root),
        None => finder.user(),
    }
    finder.follow_links();
    finder.mark_local();
    let mut sources = finder.sources;
    sources.sort_by_key(|source| !source.route.is_general());
    sources
}

impl Finder<'_> {
    fn user(&mut self) {
        for agent in Agent::ALL {
            let (folder, everywhere) = (self.request.machine.folder(agent), Route::default());
            self.add_named(&folder, &MAIN_FILES, &everywhere);
            self.add_all(&folder.join("rules"), Kind::ClaudeRule, &everywhere);
            self.add_all(&folder.join("agents"), Kind::Subagent, &everywhere);
        }
    }

    fn repository(&mut self, root: &Path) {
        let mut walk = WalkBuilder::new(root);
        walk.hidden(false).git_global(false).require_git(false).sort_by_file_name(Ord::cmp).filter_entry(
            |entry| {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                is_folder
                    && !PASSED_OVER.iter().any(|name| entry.file_name() == *name)
                    && !entry.path().join(".git").exists()
            },
        );
        for entry in walk.build().flatten() {
            let folder = entry.path();
            let route = Route::folder(&with_slashes(folder.strip_prefix(root).unwrap_or(folder)));
            self.add_named(folder, &MAIN_FILES, &route);
            self.add_named(&folder.join(".claude"), &["CLAUDE.md"], &route);
            self.add_all(&folder.join(".claude/rules"), Kind::ClaudeRule, &route);
            self.add_all(&folder.join(".cursor/rules"), Kind::OtherRule, &route);
        }
        let everywhere = Route::default();
        self.add_named(&root.join(".github"), &["copilot-instructions.md"], &everywhere);
        self.add_all(&root.join(".github/instructions"), Kind::OtherRule, &everywhere);
        for folder in [".claude", ".codex", ".gemini", ".cursor", ".github"] {
            self.add_all(&root.join(folder).join("agents"), Kind::Subagent, &everywhere);
        }
    }

    /// Git ignores some of these on purpose, so the folder is listed whole.
    fn add_named(&mut self, folder: &Path, names: &[&str], route: &Route) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let rank = |entry: std::fs::DirEntry| {
            Some((names.iter().position(|name| entry.file_name().eq_ignore_ascii_case(name))?, entry.path()))
        };
        let mut found: Vec<_> = entries.filter_map(rank).collect();
        found.sort();
        found.iter().for_each(|(_, file)| self.add(file, Kind::Main, route));
    }

    fn add_all(&mut self, folder: &Path, kind: Kind, route: &Route) {
        if !folder.is_dir() {
            return;
        }
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).follow_links(true).max_depth(Some(8)).sort_by_file_name(Ord::cmp);
        let extensions: &[&str] = if kind == Kind::Subagent { &["md", "toml"] } else { &["md", "mdc"] };
        for entry in walk.build().flatten().filter(|entry| has_extension(entry.path(), extensions)) {
            self.add(entry.path(), kind, route);
        }
    }

    /// Adds the documents that files import, or that their index names, with the route of whoever does.
    fn follow_links(&mut self) {
        let home = &self.request.machine.home;
        for _ in 0..MAX_HOPS {
            let mut links = Vec::new();
            for source in self.sources.iter().filter(|source| source.kind != Kind::Subagent) {
                let known = links.len();
                let imported = imports(&source.file, &source.body(), home).into_iter();
                links.extend(imported.map(|import| (import.target, Some(source.route.clone()))));
                let index =
                    Block::Index.find(&source.text).ok().flatten().map_or("", |range| &source.text[range]);
                links.extend(
                    index::entries(index).map(|(_, name)| (expand(name, self.request.top(), home), None)),
                );
                self.links.extend(links[known..].iter().map(|(file, _)| (source.file.clone(), real(file))));
            }
            let is_ours = |file: &Path| {
                file.starts_with(self.request.scope) || file.starts_with(self.request.top().join(TEAM_FOLDER))
            };
            links.retain(|(file, _)| is_document(file) && !is_ours(file));
            for (file, route) in links {
                let route =
                    route.unwrap_or_else(|| index::route_of_document(&self.request.name_of(&real(&file))));
                self.add(&file, Kind::Linked, &route);
            }
        }
    }

    fn mark_local(&mut self) {
        let names: Vec<_> = self.sources.iter().map(|source| source.name.clone()).collect();
        let ignored: HashSet<_> = self
            .request
            .root
            .map_or(names.clone(), |root| Git::new(root).ignored(&names))
            .into_iter()
            .collect();
        let may_share =
            |source: &&Source| !ignored.contains(&source.name) && !source.name.ends_with(".local.md");
        let mut shared = HashSet::new();
        for _ in 0..=MAX_HOPS {
            let named: HashSet<_> =
                self.links.iter().filter(|(by, _)| shared.contains(by)).map(|(_, file)| file).collect();
            let found = self
                .sources
                .iter()
                .filter(may_share)
                .filter(|source| source.kind != Kind::Linked || named.contains(&source.file));
            shared.extend(found.map(|source| source.file.clone()));
        }
        self.sources.iter_mut().for_each(|source| source.is_local = !shared.contains(&source.file));
    }

    fn add(&mut self, named: &Path, kind: Kind, route: &Route) {
        let file = real(named);
        if let Some(known) = self.by_file.get(&file) {
            // A rule's own routes say what its author meant, whoever imports it too.
            let known = known.and_then(|at| self.sources.get_mut(at));
            return known
                .filter(|source| matches!(source.kind, Kind::Main | Kind::Linked))
                .into_iter()
                .for_each(|source| source.route.widen(route));
        }
        let read = self
            .read(named, &file)
            .and_then(|text| Source::parse(file.clone(), self.request.name_of(&file), kind, text, route));
        self.by_file.insert(file, read.is_ok().then_some(self.sources.len()));
        match read {
            Ok(source) => self.sources.push(source),
            Err(problem) => self.plan.problems.push(problem),
        }
    }

    fn read(&self, named: &Path, file: &Path) -> Result<String, Problem> {
        let refused =
            |message: &str, cure: &str| Err(Problem::warning("not-imported", named, 1, message, cure));
        // Otherwise a repository's link could hand any of the user's files to a model.
        if self.request.root.is_some_and(|root| !file.starts_with(root)) {
            return refused(
                "this lies outside the project, so it is not imported",
                "copy it in, or run `jarvis import --user`",
            );
        } else if (self.request.is_private)(file) {
            return refused("this is private, so it is not imported", "leave it out of the instructions");
        } else if file != named
            && file.file_name() != named.file_name()
            && !is_document(file)
            && !has_extension(file, &["toml"])
        {
            return refused(
                "this links to something other than a document, so it is not imported",
                "replace the link with the text",
            );
        }
        match self.planned.get(file) {
            Some(Some(text)) => Ok(text.clone()),
            _ => read_text(file, MAX_FILE_BYTES).map_err(|error| {
                Problem::error(
                    "unreadable",
                    named,
                    1,
                    format!("cannot read this file: {error}"),
                    "make it a UTF-8 file of at most 900 KB",
                )
            }),
        }
    }
}
