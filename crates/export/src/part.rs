//! A document as it is exported, with its overrides resolved.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use jarvis_knowledge::{Document, Field, Rule, overrides_among};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Problem, marked, prose};

use crate::block::defused;
use crate::reach::Reach;
use crate::repository::COPIES;
use crate::{Repository, Source};

const MAX_NAME_BYTES: usize = 60;
const MAX_DESCRIPTION_BYTES: usize = 120;

pub struct Part {
    /// Fit for a file's name, and no other part's.
    pub name: String,
    pub document: Rc<Document>,
    pub reach: Reach,
    pub pieces: Vec<Piece>,
    /// The file of the repository in which an agent can read it.
    pub address: PathBuf,
}

/// One rule, or a document's guidance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub text: String,
    /// A rule's ID and invariant, by which it is recognised in any layout.
    pub rule: Option<(String, String)>,
}

/// Returns the parts that have something to say, those for wider folders first.
pub fn resolve<'s>(
    repository: &Repository,
    sources: impl Iterator<Item = &'s Source>,
) -> Result<Vec<Part>, Problem> {
    let mut seen = HashSet::new();
    let mut sources: Vec<_> =
        sources.filter(|source| seen.insert((&source.document.file, &source.folder))).collect();
    // An agent's rules folder may be a link to a scope's.
    sources.retain(|source| !marked::is_generated(&source.document.guidance));
    sources.sort_by_key(|source| &source.folder);
    // To go on without a broken file would take its rules away from every teammate.
    let mut problems = sources.iter().flat_map(|source| &source.document.problems);
    problems.find(|problem| problem.is_error()).cloned().map_or(Ok(()), Err)?;

    let reaches: Vec<_> = sources.iter().map(|source| Reach::of(repository, source)).collect();
    let mut overrides = Vec::new();
    for group in sources.chunk_by(|one, other| one.folder == other.folder) {
        let folder = &group[0].folder;
        let chain: Vec<_> =
            (0..sources.len()).filter(|&at| folder.starts_with(&sources[at].folder)).collect();
        let levelled =
            |&at: &usize| (Rc::clone(&sources[at].document), sources[at].folder.components().count());
        let pairs = overrides_among(chain.iter().map(levelled))?.into_iter();
        let pairs = pairs.map(|((by, rule), (of, target))| ((chain[by], rule), (chain[of], target)));
        overrides.extend(pairs.filter(|((by, _), _)| sources[*by].folder == *folder));
    }

    let (mut names, mut drafts) = (HashSet::new(), Vec::new());
    for (at, Source { document, .. }) in sources.iter().enumerate() {
        let guidance =
            (!document.guidance.is_empty()).then(|| Piece { text: defused(&document.guidance), rule: None });
        let (mut pieces, mut is_altered) = (Vec::from_iter(guidance), false);
        for (index, rule) in document.rules.iter().enumerate() {
            let over: Vec<_> =
                overrides.iter().filter(|(_, target)| *target == (at, index)).map(|(by, _)| *by).collect();
            is_altered |= !over.is_empty();
            if !over.iter().any(|(by, _)| reaches[*by].covers(&reaches[at])) {
                let exception = |&(by, index): &(usize, usize)| {
                    let (id, place) =
                        (&sources[by].document.rules[index].id, reaches[by].describe(repository));
                    format!("\n\nFor work {place}, follow {id} and not this rule.")
                };
                pieces.push(Piece::of(rule, &over.iter().map(exception).collect::<String>()));
            }
        }
        let name = free_name(&repository.name_of(&sources[at].folder), document, &mut names);
        let is_readable = !is_altered && document.file.starts_with(&repository.root);
        let address = if is_readable {
            document.file.clone()
        } else {
            repository.root.join(COPIES).join(format!("{name}.md"))
        };
        drafts.push((name, Rc::clone(document), pieces, address));
    }
    let parts = drafts.into_iter().zip(reaches);
    let parts = parts.map(|((name, document, pieces, address), reach)| Part {
        name,
        document,
        reach,
        pieces,
        address,
    });
    Ok(parts.filter(|part| !part.pieces.is_empty()).collect())
}

impl Part {
    /// Returns the real path of the instruction file that `jarvis import` took this from.
    pub fn original(&self, repository: &Repository) -> Option<PathBuf> {
        let from = self.document.copied_from.as_ref()?;
        let files = [&self.reach.scope_folder, &repository.root].map(|folder| folder.join(from));
        files.iter().find(|file| file.is_file()).map(|file| jarvis_sys::path::real(file))
    }

    /// Returns the line that sends an agent to this part.
    pub fn pointer(&self, repository: &Repository) -> String {
        let about = self
            .document
            .description()
            .map(|text| format!(" ({})", clip(&one_line(text), MAX_DESCRIPTION_BYTES)));
        let (place, file) = (self.reach.describe(repository), repository.name_of(&self.address));
        defused(&format!("- For work {place}{}: `{file}`", about.unwrap_or_default()))
    }
}

impl Piece {
    fn of(rule: &Rule, exceptions: &str) -> Self {
        let gist = rule.field(Field::Invariant).unwrap_or(&rule.rest);
        Self {
            text: defused(&(rule.text() + exceptions)),
            rule: Some((rule.id.clone(), prose::plain(&defused(gist)))),
        }
    }
}

pub fn joined(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| piece.text.trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// Names are in lowercase, so that they stay apart on every file system.
fn free_name(folder: &str, document: &Document, taken: &mut HashSet<String>) -> String {
    let stem = document.name.rsplit_once('.').map_or(document.name.as_str(), |(stem, _)| stem);
    let path = format!("{folder} {stem}").to_lowercase();
    let words: Vec<_> =
        path.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = if words.is_empty() { "rules".into() } else { words.join("-") };
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    let mut numbered = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
    numbered.find(|name| taken.insert(name.clone())).unwrap_or_default()
}
