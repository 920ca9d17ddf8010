//! Gathering what a search looks through.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jarvis_knowledge::{Document, Library, Location, Scope};
use schemars::JsonSchema;
use serde::Serialize;

use crate::files::{Shelf, in_any_case, is_markdown};
use crate::handoff::{self, Handoff};
use crate::{note, progress};

const SKILLS: &str = "skills";
const INBOX: &str = "inbox";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Rule,
    Note,
    Skill,
    Handoff,
    Progress,
    Inbox,
}

#[derive(Default)]
pub struct Corpus {
    pub(super) sources: Vec<Source>,
}

pub(super) struct Source {
    pub file: PathBuf,
    pub scope: Arc<str>,
    pub kind: Kind,
    pub name: Option<String>,
    pub applies: bool,
    pub content: Content,
}

pub(super) enum Content {
    File,
    /// A part of a file, and the line on which it starts.
    Text {
        text: String,
        line: usize,
    },
}

struct Gatherer<'g, 'a> {
    library: &'g Library<'a>,
    here: &'g Location<'a>,
    sources: Vec<Source>,
    rule_files: HashSet<PathBuf>,
    /// The notes and skills that a narrower scope has, which hide a wider one's of the same name.
    taken: HashSet<(bool, String)>,
}

impl Corpus {
    /// Gathers the inbox, what applies at `here`, and all that the `others` hold.
    ///
    /// With no others, what is overridden or hidden at `here` is left out.
    pub fn gather<'a>(library: &Library<'a>, here: &Location<'a>, others: &[&Scope]) -> Self {
        let mut all = Gatherer {
            library,
            here,
            sources: Vec::new(),
            rule_files: HashSet::new(),
            taken: HashSet::new(),
        };
        let chain = library.chain(here);
        let selection = chain.select(here, &[]);
        let overridden: HashSet<_> = selection.overridden.iter().map(|(item, _)| item.identity()).collect();
        for link in &chain.links {
            all.add_document(&link.document, |rule| {
                !overridden.contains(&(std::rc::Rc::as_ptr(&link.document), rule))
            });
        }
        chain.scopes.iter().rev().for_each(|scope| all.add_scope(scope, true));
        for (name, folder) in library.modules() {
            all.add_skills(&Shelf { folder: folder.clone(), is_foreign: false }, &name.as_str().into(), true);
        }
        for scope in others.iter().filter(|scope| chain.scopes.iter().all(|member| member.id() != scope.id()))
        {
            library.documents(scope, here).iter().for_each(|document| all.add_document(document, |_| false));
            all.add_scope(scope, false);
        }
        all.sources.retain(|source| source.applies || !others.is_empty());
        all.add_inbox();
        Self { sources: all.sources }
    }

    /// Keeps only what one scope holds.
    pub fn keep(&mut self, scope: &Scope) {
        self.sources.retain(|source| *source.scope == *scope.id());
    }
}

impl Gatherer<'_, '_> {
    fn add(&mut self, file: PathBuf, scope: &Arc<str>, kind: Kind, name: Option<String>, applies: bool) {
        self.sources.push(Source {
            file,
            scope: Arc::clone(scope),
            kind,
            name,
            applies,
            content: Content::File,
        });
    }

    fn add_document(&mut self, document: &Document, applies: impl Fn(Option<usize>) -> bool) {
        if !self.rule_files.insert(document.file.clone()) {
            return;
        }
        let guidance = (None, document.address(), document.guidance.clone(), document.guidance_line);
        let rules = document
            .rules
            .iter()
            .enumerate()
            .map(|(at, rule)| (Some(at), rule.id.clone(), rule.text(), rule.line));
        for (rule, name, text, line) in std::iter::once(guidance).chain(rules) {
            self.sources.push(Source {
                file: document.file.clone(),
                scope: document.scope.as_str().into(),
                kind: Kind::Rule,
                name: Some(name),
                applies: applies(rule),
                content: Content::Text { text, line: line.max(1) },
            });
        }
    }

    fn add_scope(&mut self, scope: &Scope, in_chain: bool) {
        let (id, shelves) = (Arc::from(scope.id()), Shelf::of(self.library, scope, self.here));
        for shelf in &shelves {
            for file in shelf.files(note::FOLDER).filter(|file| is_markdown(file)) {
                let key = note::key_of(&file, shelf);
                let applies = in_chain && self.taken.insert((true, key.clone()));
                self.add(file, &id, Kind::Note, Some(key), applies);
            }
            self.add_skills(shelf, &id, in_chain);
        }
        let is_here = scope.id() == self.here.scope.id();
        let current = Handoff::at(self.here).ok().filter(|_| is_here).map(|handoff| handoff.file);
        for file in shelves[0].files(handoff::WORKTREES).chain([in_any_case(&scope.folder, handoff::FILE)]) {
            let is_inherited = in_chain && !is_here && file.parent() == Some(&scope.folder);
            let applies = is_inherited || Some(&file) == current.as_ref();
            self.add(file, &id, Kind::Handoff, None, applies);
        }
        for name in [progress::RECENT_FILE, progress::ARCHIVE_FILE] {
            self.add(in_any_case(&scope.folder, name), &id, Kind::Progress, None, in_chain);
        }
    }

    fn add_skills(&mut self, shelf: &Shelf, scope: &Arc<str>, in_chain: bool) {
        let files = shelf.files(SKILLS).filter(|file| is_markdown(file));
        let named: Vec<_> = files.map(|file| (first_name(&file, &shelf.folder.join(SKILLS)), file)).collect();
        let names = named.iter().map(|(name, _)| name.clone());
        let own: HashSet<_> =
            names.filter(|name| in_chain && self.taken.insert((false, name.clone()))).collect();
        for (name, file) in named {
            let applies = own.contains(&name);
            self.add(file, scope, Kind::Skill, Some(name), applies);
        }
    }

    fn add_inbox(&mut self) {
        let (base, scope) =
            (Shelf { folder: self.library.scopes.base().root().into(), is_foreign: true }, INBOX.into());
        for file in base.files(INBOX) {
            let name = first_name(&file, &base.folder.join(INBOX));
            self.add(file, &scope, Kind::Inbox, Some(name), false);
        }
    }
}

fn first_name(file: &Path, top: &Path) -> String {
    file.strip_prefix(top).unwrap_or(file).iter().next().unwrap_or_default().to_string_lossy().into()
}
