//! The text that a target has already, so that none reaches it twice.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jarvis_model::prose::{self, Block};

use crate::Repository;
use crate::part::{Part, Piece};

#[derive(Clone, Default)]
pub struct Known {
    /// The real paths of the files that were read in full.
    pub files: HashSet<PathBuf>,
    wordings: HashSet<String>,
    /// The first word of each heading, in capitals, which for a rule is its ID.
    headed: HashSet<String>,
    /// All of it, as [`prose::plain`] gives it.
    text: String,
}

impl Known {
    pub fn learn(&mut self, text: &str) {
        for heading in prose::blocks(text).iter().filter(|block| block.is_heading()) {
            let wording = heading.wording(text);
            let mut words = wording.split([' ', ':', '*', '`']).filter(|word| !word.is_empty());
            self.headed.extend(words.next().map(str::to_uppercase));
        }
        self.wordings.extend(prose::wordings(text));
        self.text.extend([prose::plain(text).as_str(), " "]);
    }

    /// Returns what is new in a part. A rule is new as a whole or not at all.
    pub fn news(&self, repository: &Repository, part: &Part) -> Vec<Piece> {
        let is_plain_copy = part.document.stamp.as_ref().is_some_and(|stamp| !stamp.is_edited);
        // The original may have changed since it was imported, and is then the newer of the two.
        if is_plain_copy && part.original(repository).is_some_and(|file| self.files.contains(&file)) {
            return Vec::new();
        }
        part.pieces.iter().filter_map(|piece| self.news_in(piece)).collect()
    }

    fn news_in(&self, piece: &Piece) -> Option<Piece> {
        if let Some((id, gist)) = &piece.rule {
            return (!(self.headed.contains(id) && self.text.contains(gist))).then(|| piece.clone());
        }
        let text = prose::without_known(&piece.text, |wording| self.wordings.contains(wording));
        prose::blocks(&text).iter().any(Block::says_something).then_some(Piece { text, rule: None })
    }

    /// Returns whether the text sends its reader to a file, as the index of `jarvis import --slim` does.
    pub fn points_to(&self, repository: &Repository, file: &Path) -> bool {
        prose::names(&self.text, &format!(" {}", repository.name_of(file)))
    }
}
