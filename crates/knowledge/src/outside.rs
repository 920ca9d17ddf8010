//! Documents as they are handed to programs that know nothing of chains.

use std::path::Path;
use std::rc::Rc;

use jarvis_model::Problem;

use crate::chain::Place;
use crate::library::Shelf;
use crate::{Chain, Document, Library, Link, Origin, Scope};

impl Library<'_> {
    /// Returns the documents that a team keeps beside the source in `folder`. This needs no base.
    pub fn team_documents(&self, folder: &Path) -> Result<Vec<Rc<Document>>, Problem> {
        let Some(team) = self.scopes.team_folder(folder) else { return Ok(Vec::new()) };
        let shelf = Shelf { folder: team.join("rules"), repository: Some(folder.into()) };
        let contents = self.read_shelf("repository", &shelf, Origin::Repository);
        let fault = contents.problems.iter().find(|problem| problem.is_error());
        fault.map_or_else(|| Ok(contents.documents.clone()), |problem| Err(problem.clone()))
    }
}

impl Chain<'_> {
    /// Returns the documents that one scope brings into this chain: its own, its includes, and for core the modules'.
    pub fn documents_of(&self, scope: &Scope) -> impl Iterator<Item = &Rc<Document>> {
        let links = self.links.iter().filter(|link| self.scopes[link.level].id() == scope.id());
        links.map(|link| &link.document)
    }
}

/// Returns the overrides among some documents, each given with how narrow its scope is.
///
/// Each is the overriding rule and its target, as the position of a document and of the rule in it.
/// A target that is not among them is no fault.
pub fn overrides_among(
    documents: impl Iterator<Item = (Rc<Document>, usize)>,
) -> Result<Vec<(Place, Place)>, Problem> {
    let links = documents.map(|(document, level)| Link { document, level, included: true }).collect();
    let mut chain = Chain { scopes: Vec::new(), links, overrides: Vec::new(), problems: Vec::new() };
    chain.resolve_overrides();
    chain.problems.into_iter().next().map_or(Ok(chain.overrides), Err)
}
