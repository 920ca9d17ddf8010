//! Rewriting the files that load at start, so that little does and all is still found.

mod decide;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use decide::{Decision, decide, wording};
use jarvis_agents::instructions::{Import, imports};
use jarvis_model::marked::{self, Block as Mark};
use jarvis_model::prose::{self, Block, line_end};
use jarvis_model::{Agent, FORMAT};
use jarvis_sys::fs::read_text;
use jarvis_sys::git::Git;
use jarvis_sys::path::real;

use crate::placement::Section;
use crate::source::{KEEP, Kind, Route, Source, filled_lines, quoted};
use crate::{Fate, ImportError, MAX_HOPS, Placed, Plan, Request, TEAM_FOLDER, index, numbered, slug};

/// An imported file up to this size still loads at start.
const SMALL_IMPORT_BYTES: usize = 800;

/// A file that loads at start, and is there to instruct agents.
pub struct Original<'s> {
    source: &'s Source,
    /// Its text below the front matter, without Jarvis's blocks.
    body: String,
    blocks: Vec<Block>,
    exported: String,
    index: Vec<String>,
    /// Whether it is as the last slimming left it.
    is_settled: bool,
    /// As slugs.
    indexed_titles: HashSet<String>,
    /// Each import, with whether it names another original.
    imports: Vec<(Import, bool)>,
    /// Who loads it at start. That is nobody for a file of Cursor's or Copilot's, which Jarvis sends.
    readers: Vec<Agent>,
    /// Whether teammates have it too.
    is_shared: bool,
}

struct Slimmer<'a> {
    request: &'a Request<'a>,
    plan: &'a mut Plan,
    /// The file that each moved section went to, by whether it is shared and by its words.
    moved: HashMap<(bool, String), PathBuf>,
    /// The wording that each agent gets from the originals rewritten so far.
    told: HashSet<(Agent, String)>,
}

pub fn plan(
    request: &Request,
    sources: &[Source],
    keep: &[String],
    plan: &mut Plan,
) -> Result<(), ImportError> {
    let loaded = Agent::ALL.map(|agent| (agent, request.machine.at_start(agent, request.top()).files));
    let readers = |source: &Source| {
        Vec::from_iter(
            loaded
                .iter()
                .filter(|(_, files)| files.iter().any(|file| file.real == source.file))
                .map(|(agent, _)| *agent),
        )
    };
    let mut slimmer = Slimmer { request, plan, moved: HashMap::new(), told: HashSet::new() };
    let mut chosen = Vec::new();
    for source in sources.iter().filter(|source| !matches!(source.kind, Kind::Linked | Kind::Subagent)) {
        // The text as it is on disk, with its byte-order mark. Any other encoding could not be written back.
        let Ok(text) = std::fs::read_to_string(&source.file) else { continue };
        if source.route.is_general() && !marked::is_generated(&text) {
            chosen.push(source);
        } else if source.kind == Kind::ClaudeRule
            && !source.route.paths.is_empty()
            && source.value("paths").is_none()
        {
            slimmer.give_paths(source, &text);
        }
    }
    let is_original = |file: &Path| chosen.iter().any(|source| source.file == real(file));
    let mut originals: Vec<_> =
        chosen.iter().map(|source| Original::new(request, source, readers(source), is_original)).collect();
    // Text may be folded into a file that teammates have, and never out of one.
    originals.sort_by_key(|original| !original.is_shared);
    let decisions = decide(&originals, request.root, |original, section| {
        keep.iter().any(|name| original.is_called(section, name))
    });
    let is_used = |name: &&String| {
        decisions.iter().any(|decision| originals[decision.original].is_called(&decision.section, name))
    };
    if let Some(name) = keep.iter().find(|name| !is_used(name)) {
        return Err(ImportError::NoSuchSection {
            name: name.clone(),
            titles: decisions.into_iter().map(|decision| decision.section.title).collect(),
        });
    }
    for (at, original) in originals.iter().enumerate() {
        slimmer.rewrite(original, decisions.iter().filter(|decision| decision.original == at));
    }
    slimmer.finish()
}

impl<'s> Original<'s> {
    fn new(
        request: &Request,
        source: &'s Source,
        readers: Vec<Agent>,
        is_original: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut body = source.text[source.body_start..].to_owned();
        let [exported, index] = [Mark::Export, Mark::Index].map(|mark| {
            mark.find(&body)
                .ok()
                .flatten()
                .map(|range| body.drain(range).collect::<String>())
                .unwrap_or_default()
        });
        let found = imports(&source.file, &body, &request.machine.home).into_iter();
        Self {
            imports: found
                .map(|import| (is_original(&import.target), import))
                .map(|(is_own, import)| (import, is_own))
                .collect(),
            blocks: prose::blocks(&body),
            indexed_titles: index::entries(&index).map(|(title, _)| slug(title, 200)).collect(),
            index: index
                .lines()
                .filter(|line| !line.starts_with("<!--") && *line != index::LEAD)
                .map(String::from)
                .collect(),
            is_settled: index.contains(&index::seal(&body)),
            is_shared: !source.is_local,
            source,
            body,
            exported,
            readers,
        }
    }

    fn imports_in(&self, bytes: &Range<usize>) -> impl Iterator<Item = &(Import, bool)> {
        let first = self.imports.partition_point(|(import, _)| import.bytes.start < bytes.start);
        self.imports[first..].iter().take_while(|(import, _)| import.bytes.start < bytes.end)
    }

    /// Returns the imports of files that are not themselves slimmed.
    fn documents_in<'b>(&self, blocks: impl Iterator<Item = &'b Block>) -> impl Iterator<Item = &Import> {
        let imports = blocks.flat_map(|block| self.imports_in(&block.bytes));
        imports
            .filter(|(import, is_original)| !is_original && import.target.is_file())
            .map(|(import, _)| import)
    }

    fn imports_instructions(&self, block: &Block) -> bool {
        self.imports_in(&block.bytes).any(|(_, is_original)| *is_original)
    }

    /// A section goes by its title, by its file's name, and by the name of any file that it imports.
    fn is_called(&self, section: &Section, name: &str) -> bool {
        slug(name, 200) == slug(&section.title, 200)
            || self.source.file.ends_with(name)
            || self.documents_in(section.blocks.iter()).any(|import| import.target.ends_with(name))
    }
}

impl Slimmer<'_> {
    /// Claude Code ignores `globs`, so a rule that has only those loads always.
    fn give_paths(&mut self, source: &Source, text: &str) {
        let Some(at) = text.find("---").and_then(|fence| Some(fence + text[fence..].find('\n')? + 1)) else {
            return;
        };
        let paths = Route { paths: source.route.paths.clone(), ..Route::default() }
            .front_matter()
            .replace('\n', line_end(text));
        self.plan.write(source.file.clone(), [&text[..at], &paths, &text[at..]].concat());
        self.note(source, source.title(), text.len(), Some((&source.route, source.file.clone())));
    }

    fn rewrite<'d>(&mut self, original: &Original, decisions: impl Iterator<Item = &'d Decision<'d>>) {
        let (source, end) = (original.source, line_end(&original.source.text));
        let (mut staying, mut index) = (String::new(), original.index.clone());
        for Decision { section, route, is_kept, left_behind, .. } in decisions {
            let Some(route) = route else {
                let text = match *is_kept || original.is_settled {
                    true => prose::join(&original.body, section.blocks),
                    false => self.unlinked(original, section.blocks.iter(), &mut index),
                };
                staying += &if *is_kept && !text.contains(KEEP) {
                    format!("{}{end}{end}{KEEP}{end}{end}", text.trim_end())
                } else {
                    text
                };
                if section.blocks.iter().any(Block::says_something) {
                    self.note(source, section.title.clone(), section.bytes(), None);
                }
                continue;
            };
            let moving = section.blocks.iter().filter(|block| !left_behind.contains(block));
            for import in original.documents_in(moving.clone()) {
                index.push(self.list_document(original, import));
            }
            let text = prose::join(&original.body, moving);
            let count = text.lines().filter(|line| crate::placement::holds_prohibition(line)).count();
            if count > 0 && route.paths.is_empty() {
                self.plan.prohibitions.push((section.title.clone(), count));
            }
            let target = self.move_out(original, section, route, &text);
            index.push(index::line(&section.title, route, &self.request.name_of(&target)));
            let left: usize = left_behind.iter().map(|block| block.bytes.len()).sum();
            self.note(source, section.title.clone(), section.bytes() - left, Some((route, target)));
            if !left_behind.is_empty() {
                let heading = section.blocks.iter().take(1).filter(|block| block.is_heading());
                let text = self.unlinked(original, heading.chain(left_behind.iter().copied()), &mut index);
                staying += &format!("{}{end}{end}", text.trim_end());
                self.note(source, format!("{}, its firm orders and imports", section.title), left, None);
            }
        }
        let is_told = |wording: &str| {
            wording != KEEP
                && !original.is_settled
                && !original.readers.is_empty()
                && original.readers.iter().all(|agent| self.told.contains(&(*agent, wording.into())))
        };
        let before = filled_lines(&staying);
        let staying = prose::without_known(&staying, is_told);
        self.plan.folded.insert(source.file.clone(), before - filled_lines(&staying));
        self.told.extend(
            prose::wordings(&staying)
                .flat_map(|wording| original.readers.iter().map(move |agent| (*agent, wording.clone()))),
        );
        let mut listed = HashSet::new();
        index.retain(|line| listed.insert(line.clone()));
        if staying != original.body || index != original.index {
            self.plan.write(source.file.clone(), assemble(original, &staying, &index));
        }
    }

    /// Returns blocks that stay, with each import that should no longer load turned into a line of the index.
    fn unlinked<'b>(
        &mut self,
        original: &Original,
        blocks: impl Iterator<Item = &'b Block> + Clone,
        index: &mut Vec<String>,
    ) -> String {
        let mut text = prose::join(&original.body, blocks.clone());
        for import in original.documents_in(blocks) {
            let (file, written) = (real(&import.target), &original.body[import.bytes.clone()]);
            let is_rule = file.ancestors().any(|folder| folder.ends_with(".claude/rules"));
            let is_outside = self.request.root.is_some_and(|root| !file.starts_with(root));
            if is_outside
                || (!is_rule && weight(&file, &self.request.machine.home, MAX_HOPS) <= SMALL_IMPORT_BYTES)
            {
                continue;
            }
            let is_whole = |(at, _): &(usize, &str)| {
                !text[..*at].ends_with('`') && !text[at + written.len()..].starts_with(char::is_alphanumeric)
            };
            if let Some((at, _)) = text.match_indices(written).find(is_whole) {
                text.replace_range(at..at + written.len(), &format!("`{}`", self.request.name_of(&file)));
            }
            index.push(self.list_document(original, import));
        }
        text
    }

    /// Returns the line of the index for a document that was imported.
    fn list_document(&mut self, original: &Original, import: &Import) -> String {
        let file = real(&import.target);
        let (name, bytes) =
            (self.request.name_of(&file), file.metadata().map_or(0, |metadata| metadata.len()));
        let route = index::route_of_document(&name);
        self.note(original.source, format!("@{name}"), bytes as usize, Some((&route, file)));
        index::line(route.description.as_deref().unwrap_or_default(), &route, &name)
    }

    /// Plans the file for a section. Its copy in another original goes to the same one.
    fn move_out(&mut self, original: &Original, section: &Section, route: &Route, text: &str) -> PathBuf {
        let key = (original.is_shared, wording(section));
        if let Some(file) = self.moved.get(&key) {
            return file.clone();
        }
        let scope = self
            .request
            .root
            .filter(|_| original.is_shared)
            .map_or_else(|| self.request.scope.into(), |root| root.join(TEAM_FOLDER));
        let planned = |name: String| {
            let file = scope.join("rules").join(format!("{name}.md"));
            let keys = Route { topic: Some(name), ..route.clone() }.front_matter();
            let head = format!("---\n{keys}from: {}\n---\n", quoted(&original.source.name));
            (file, [&head.replace('\n', line_end(text)), text.trim_end(), line_end(text)].concat())
        };
        // An original that was restored by hand finds its section where an earlier run put it.
        let is_usable = |(file, content): &(PathBuf, String)| {
            let holds_it = || std::fs::read(file).is_ok_and(|old| old == content.as_bytes());
            !self.plan.edits.contains_key(file) && (file.symlink_metadata().is_err() || holds_it())
        };
        let names = numbered(route.topic.as_deref().unwrap_or_default());
        let (file, content) = names.map(planned).find(is_usable).unwrap_or_default();
        self.plan.write(file.clone(), content);
        self.moved.insert(key, file.clone());
        file
    }

    fn note(&mut self, source: &Source, title: String, bytes: usize, moved: Option<(&Route, PathBuf)>) {
        let (paths, target) =
            moved.map_or((Vec::new(), None), |(route, file)| (route.paths.clone(), Some(file)));
        let fate = match (&target, paths.is_empty()) {
            (None, _) => Fate::Stays,
            (Some(_), true) => Fate::Topic,
            (Some(_), false) => Fate::Routed,
        };
        self.plan.sections.push(Placed { file: source.file.clone(), title, bytes, fate, paths, target });
    }

    fn finish(self) -> Result<(), ImportError> {
        let Some((root, file)) = self
            .request
            .root
            .zip(self.moved.iter().find(|((is_shared, _), _)| *is_shared).map(|(_, file)| file))
        else {
            return Ok(());
        };
        if !Git::new(root).ignored(&[self.request.name_of(file)]).is_empty() {
            return Err(ImportError::Ignored(root.join(TEAM_FOLDER)));
        }
        let card = root.join(TEAM_FOLDER).join("scope.toml");
        if !card.exists() {
            self.plan.write(card, format!("format = {FORMAT}\n"));
        }
        Ok(())
    }
}

/// Returns an original's new text: its own start, what stays, and then Jarvis's blocks.
fn assemble(original: &Original, staying: &str, index: &[String]) -> String {
    let (source, end) = (original.source, line_end(&original.source.text));
    let has_mark = std::fs::read(&source.file).is_ok_and(|bytes| bytes.starts_with("\u{feff}".as_bytes()));
    let index = index::block(index, staying).join(end);
    let parts: Vec<_> = [staying, &index, &original.exported]
        .into_iter()
        .map(str::trim_end)
        .filter(|part| !part.is_empty())
        .collect();
    [
        if has_mark { "\u{feff}" } else { "" },
        &source.text[..source.body_start],
        &parts.join(&end.repeat(2)),
        end,
    ]
    .concat()
}

/// Returns how many bytes the import of a file loads, with what that imports in turn.
fn weight(file: &Path, home: &Path, hops: usize) -> usize {
    let Ok(text) = read_text(file, SMALL_IMPORT_BYTES as u64) else {
        return usize::from(file.is_file()) << 20;
    };
    let deeper = imports(file, &text, home).into_iter().filter(|_| hops > 1);
    text.len() + deeper.map(|import| weight(&import.target, home, hops - 1)).sum::<usize>()
}
