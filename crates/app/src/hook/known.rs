//! The text that a context holds already, so that none reaches it twice.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jarvis_agents::instructions::{Instructions, LossKind};
use jarvis_knowledge::{Document, Field, Item, Location};
use jarvis_model::prose;
use jarvis_sys::path::{expand, real};

pub(super) struct Known {
    home: PathBuf,
    wordings: HashSet<String>,
    files: HashSet<PathBuf>,
    /// The files of which the agent loads only a part.
    cut: HashSet<PathBuf>,
    /// All that the agent loads by itself, as [`prose::plain`] gives it.
    loaded: String,
}

impl Known {
    pub fn new(home: &Path) -> Self {
        Self {
            home: real(home),
            wordings: HashSet::new(),
            files: HashSet::new(),
            cut: HashSet::new(),
            loaded: String::new(),
        }
    }

    pub fn load(&mut self, instructions: Instructions) {
        self.cut.extend(
            instructions.losses.iter().filter(|loss| loss.kind == LossKind::Cut).map(|loss| real(&loss.file)),
        );
        for file in instructions.files {
            if self.files.insert(file.real) {
                self.learn(&file.text);
                self.loaded.extend([prose::plain(&file.text).as_str(), " "]);
            }
        }
    }

    pub fn learn(&mut self, text: &str) {
        self.wordings.extend(prose::wordings(text));
    }

    /// Returns an item's text without what is known, unless that leaves nothing. A rule is sent whole or not at all.
    pub fn news(&self, item: &Item, place: &Location) -> Option<String> {
        if self.has_original(&item.document, place) {
            return None;
        }
        if let Some(rule) = item.rule() {
            let gist = prose::plain(rule.field(Field::Invariant).unwrap_or(&rule.rest));
            return (!(self.loaded.contains(&rule.id) && self.loaded.contains(&gist))).then(|| item.text());
        }
        let text = prose::without_known(&item.text(), |wording| self.wordings.contains(wording));
        let is_news = text == item.text() || prose::blocks(&text).iter().any(prose::Block::says_something);
        is_news.then(|| text.trim_end().into())
    }

    /// Returns whether the agent loads the file that a document merely copies, or another file replaces that one.
    fn has_original(&self, document: &Document, place: &Location) -> bool {
        let is_plain_copy = document.stamp.as_ref().is_some_and(|stamp| !stamp.is_edited);
        let Some(from) = document.copied_from.as_ref().filter(|_| is_plain_copy) else { return false };
        let original = expand(from, place.root_called(&document.scope).unwrap_or(&self.home), &self.home);
        let is_replaced =
            original.ends_with("AGENTS.md") && original.with_file_name("AGENTS.override.md").is_file();
        is_replaced || (self.files.contains(&original) && !self.cut.contains(&original))
    }

    /// Returns whether the agent's own files point it to a document.
    pub fn indexes(&self, document: &Document) -> bool {
        let name = Path::new(&document.name).file_name().unwrap_or_default().to_string_lossy();
        let names = |file: &str| prose::names(&self.loaded, file);
        names(&format!("rules/{name}"))
            || document
                .copied_from
                .as_deref()
                .is_some_and(|from| document.name.starts_with("imported/") && names(&format!(" {from}")))
    }
}
