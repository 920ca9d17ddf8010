//! The documents that an export takes, and those that it must never take.

use std::path::Path;
use std::rc::Rc;

use jarvis_export::{Repository, Source};
use jarvis_knowledge::{Document, KnowledgeError, Library, Location, Scopes};
use jarvis_model::{Problem, secret_line};
use jarvis_sys::git::Git;

use crate::rulebook::policy_at;
use crate::{App, AppError};

/// Returns the documents in the repository's `.jarvis` folders.
pub(super) fn own(library: &Library, repository: &Repository) -> Result<Vec<Source>, KnowledgeError> {
    let mut sources = Vec::new();
    for folder in &repository.folders {
        let documents = library.team_documents(folder)?;
        sources.extend(documents.into_iter().map(|document| Source { document, folder: folder.clone() }));
    }
    Ok(sources)
}

/// Returns the repository's top and that of each project in it, outermost first.
pub(super) fn places<'a>(app: &App, scopes: &'a Scopes, repository: &Repository) -> Vec<Location<'a>> {
    let is_top =
        |place: &Location| place.path == repository.root || place.roots().next() == Some(&place.path);
    let folders = repository.folders.iter().filter(|_| app.has_base());
    folders.map(|folder| scopes.locate_real(folder.clone())).filter(is_top).collect()
}

/// Returns whether a scope is in the chain of one of the places.
pub(super) fn reaches<'a>(library: &Library<'a>, places: &[Location<'a>], id: &str) -> bool {
    places.iter().any(|place| library.scopes.lineage(place.scope).iter().any(|scope| scope.id() == id))
}

/// Returns the scopes that could be named and would add something, widest first.
pub(super) fn offered<'a>(
    library: &Library<'a>,
    places: &[Location<'a>],
    repository: &Repository,
) -> Vec<String> {
    let mut ids = Vec::new();
    for chain in places.iter().map(|place| library.chain(place)) {
        for scope in chain.scopes.iter().filter(|scope| library.scopes.personal_area(scope).is_none()) {
            let adds = chain.documents_of(scope).any(|document| !is_own(library, repository, document));
            if adds && !ids.iter().any(|id| id == scope.id()) {
                ids.push(scope.id().to_owned());
            }
        }
    }
    ids
}

/// Returns the documents of the scopes named, widest first.
pub(super) fn named<'a>(
    app: &App,
    library: &Library<'a>,
    places: &[Location<'a>],
    repository: &Repository,
    ids: &[String],
) -> Result<Vec<Source>, AppError> {
    ids.iter().try_for_each(|id| require_exportable(library, places, id))?;
    let (mut sources, mut taken) = (Vec::new(), Vec::<(&str, &Path)>::new());
    for place in places.iter().filter(|_| !ids.is_empty()) {
        let chain = library.chain(place);
        let policy = policy_at(app, library, place);
        for scope in chain.scopes.iter().filter(|scope| ids.iter().any(|id| id == scope.id())) {
            if taken.iter().any(|(id, folder)| *id == scope.id() && place.path.starts_with(folder)) {
                continue;
            }
            taken.push((scope.id(), &place.path));
            for document in
                chain.documents_of(scope).filter(|document| !is_own(library, repository, document))
            {
                if !policy.is_private(&document.file) && !copies_a_private_file(document, &place.path) {
                    require_no_secret(document)?;
                    sources.push(Source { document: Rc::clone(document), folder: place.path.clone() });
                }
            }
        }
    }
    Ok(sources)
}

fn require_exportable<'a>(library: &Library<'a>, places: &[Location<'a>], id: &str) -> Result<(), AppError> {
    let scope = library.scopes.get(id);
    if scope.is_some_and(|scope| library.scopes.personal_area(scope).is_some()) {
        let hint = "move the rules that your team may read to the repository's `.jarvis/rules`";
        return Err(AppError::failed(format!("`{id}` is personal, and is never exported"), hint));
    }
    if reaches(library, places, id) {
        return Ok(());
    }
    Err(AppError::failed(
        format!("this machine has no scope `{id}` that applies to this repository"),
        format!(
            "name one that `jarvis context` shows here. If an earlier export named it, export where its base is, \
             or take it out with `jarvis export --remove --scope {id}`"
        ),
    ))
}

fn is_own(library: &Library, repository: &Repository, document: &Document) -> bool {
    let holds = |folder: &Path| {
        repository.folders.contains(folder)
            && library
                .scopes
                .team_folder(folder)
                .is_some_and(|team| document.file.starts_with(team.join("rules")))
    };
    document.file.ancestors().any(holds)
}

/// Returns whether a document was taken from the user's home, or from a file that stays out of git.
fn copies_a_private_file(document: &Document, folder: &Path) -> bool {
    let is_local = |from: &String| {
        let is_ignored = || !Git::new(folder).ignored(std::slice::from_ref(from)).is_empty();
        from.starts_with('~') || Path::new(from).has_root() || from.ends_with(".local.md") || is_ignored()
    };
    document.is_local || document.copied_from.as_ref().is_some_and(is_local)
}

fn require_no_secret(document: &Document) -> Result<(), KnowledgeError> {
    let text = std::fs::read_to_string(&document.file).unwrap_or_default();
    let Some(line) = secret_line(&text) else { return Ok(()) };
    let message = "this looks like a secret, which an export would put into the repository";
    Err(Problem::error("secret", &document.file, line, message, "name the variable that holds it instead")
        .into())
}
