//! Loading the rule files of scopes and modules, each folder once.

mod originals;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::Problem;
use jarvis_sys::fs::children;
use jarvis_sys::path::{expand, real, with_slashes};

use crate::base::read_listed;
use crate::document::Depth;
use crate::scope::{TEAM_FOLDER, TeamCard};
use crate::{Document, Location, Origin, Scope, Scopes};

/// The card's word for the rules folder in the repository's own scope.
pub(crate) const IN_REPO: &str = "repo";
/// How deep folders may nest below a rules folder. This also ends a loop of symlinks.
const MAX_DEPTH: usize = 8;

/// The rule files of a base, read when first asked for.
pub struct Library<'a> {
    pub scopes: &'a Scopes,
    depth: Depth,
    /// A file, and the text that it is read as.
    draft: Option<(PathBuf, String)>,
    modules: OnceCell<Vec<(String, PathBuf)>>,
    loaded: RefCell<HashMap<(String, PathBuf), Rc<Contents>>>,
    pub(crate) chains: RefCell<HashMap<Vec<PathBuf>, Rc<crate::Chain<'a>>>>,
}

/// One folder of rule files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shelf {
    pub folder: PathBuf,
    /// The source folder that it lies in, if the repository's committers write it.
    pub repository: Option<PathBuf>,
}

/// The documents of one or more shelves, and the faults that are no single document's.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub documents: Vec<Rc<Document>>,
    pub problems: Vec<Problem>,
}

impl<'a> Library<'a> {
    pub fn new(scopes: &'a Scopes) -> Self {
        Self {
            scopes,
            depth: Depth::Rules,
            draft: None,
            modules: OnceCell::new(),
            loaded: RefCell::default(),
            chains: RefCell::default(),
        }
    }

    /// Returns a library whose documents have their routes and no rules, which is enough for topics and signatures.
    pub fn of_routes(scopes: &'a Scopes) -> Self {
        Self { depth: Depth::Routes, ..Self::new(scopes) }
    }

    /// Reads one rule file or role as if it held `text`, so that an edit can be linted before it is made.
    pub fn with_draft(scopes: &'a Scopes, file: &Path, text: &str) -> Self {
        Self { draft: Some((file.into(), text.into())), ..Self::new(scopes) }
    }

    pub(crate) fn text(&self, file: &Path, shelf: &Shelf) -> Result<String, Problem> {
        let draft = self.draft.as_ref().filter(|(drafted, _)| drafted == file);
        draft.map_or_else(|| read_on_shelf(file, shelf), |(_, text)| Ok(text.clone()))
    }

    /// Returns a scope's own documents. Those in its repository come from the worktree that `here` is in.
    pub fn documents(&self, scope: &Scope, here: &Location) -> Vec<Rc<Document>> {
        self.contents(scope, here).documents
    }

    /// Returns the documents of every installed module.
    pub fn module_documents(&self) -> Vec<Rc<Document>> {
        let read = |(owner, module): &(String, PathBuf)| {
            let shelf = Shelf { folder: module.join("rules"), repository: None };
            self.read_shelf(owner, &shelf, Origin::Module).documents.clone()
        };
        self.modules().iter().flat_map(read).collect()
    }

    /// Returns each installed module's name as a scope, with its folder.
    pub fn modules(&self) -> &[(String, PathBuf)] {
        let named = |folder: PathBuf| {
            (format!("module:{}", folder.file_name().unwrap_or_default().to_string_lossy()), folder)
        };
        self.modules.get_or_init(|| {
            children(&self.scopes.base().root().join("modules")).into_iter().map(named).collect()
        })
    }

    /// Returns the folders outside the base in which a file is, or would be, a rule or its kin.
    pub fn outside_folders<'p>(&self, places: impl Iterator<Item = &'p Location<'p>>) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        let addressed = || self.scopes.all().iter().filter(|scope| scope.card.rules_address.is_some());
        for place in places {
            folders.extend(place.tops().map(|top| top.join(TEAM_FOLDER)));
            let holding =
                addressed().filter_map(|scope| self.addressed_shelf(scope, &[place.root_of(scope)?.into()]));
            folders.extend(holding.map(|shelf| shelf.folder));
        }
        let usual =
            addressed().filter_map(|scope| self.addressed_shelf(scope, &self.scopes.source_folders(scope)));
        folders.extend(usual.map(|shelf| shelf.folder));
        folders.retain(|folder| folder != self.scopes.base().root());
        folders.sort_unstable();
        folders.dedup();
        folders
    }

    pub(crate) fn contents(&self, scope: &Scope, here: &Location) -> Contents {
        let (mut all, roots, home) =
            (Contents::default(), self.roots(scope, here), self.scopes.base().home());
        for shelf in self.shelves(scope, &roots) {
            let origin = if shelf.repository.is_some() { Origin::Repository } else { Origin::Owner };
            let contents = self.read_shelf(scope.id(), &shelf, origin);
            // Only the owner's own import may name a file to be read.
            let current = |document: &Rc<Document>| {
                let fresh = shelf.repository.is_none().then(|| originals::refreshed(document, &roots, home));
                fresh.flatten().unwrap_or_else(|| Rc::clone(document))
            };
            all.documents.extend(contents.documents.iter().map(current));
            all.problems.extend(contents.problems.iter().cloned());
        }
        all
    }

    /// Returns the folders of a scope's sources: the one that holds `here`, or else this machine's usual ones.
    pub fn roots(&self, scope: &Scope, here: &Location) -> Vec<PathBuf> {
        here.root_of(scope).map_or_else(|| self.scopes.source_folders(scope), |root| vec![root.into()])
    }

    /// Returns every folder that a scope's rules are read from.
    pub(crate) fn shelves(&self, scope: &Scope, roots: &[PathBuf]) -> Vec<Shelf> {
        let mut shelves = vec![Shelf { folder: scope.folder.join("rules"), repository: None }];
        for root in roots {
            let team = self.scopes.team_folder(root);
            shelves.extend(
                team.map(|team| Shelf { folder: team.join("rules"), repository: Some(root.clone()) }),
            );
        }
        if let Some(shelf) = self.addressed_shelf(scope, roots)
            && !shelves.iter().any(|known| known.folder == shelf.folder)
        {
            shelves.push(shelf);
        }
        shelves
    }

    /// Returns the folder that the card's `[sections]` names for rules.
    pub(crate) fn addressed_shelf(&self, scope: &Scope, roots: &[PathBuf]) -> Option<Shelf> {
        let (address, _) = scope.card.rules_address.as_ref()?;
        let folder = if address == IN_REPO {
            roots.first()?.join(TEAM_FOLDER).join("rules")
        } else {
            let start = if scope.sources().is_empty() {
                &scope.folder
            } else {
                roots.first().unwrap_or(&scope.folder)
            };
            jarvis_sys::path::fold(&expand(address, start, self.scopes.base().home()))
        };
        // Whoever can commit to a checkout writes all that is in it, whatever the folder is called.
        let in_checkout = |folder: &Path| {
            let checkout = jarvis_sys::git::Checkout::holding(folder)?.root;
            roots.iter().any(|root| root.starts_with(&checkout)).then_some(checkout)
        };
        let repository =
            roots.iter().find(|root| folder.starts_with(root)).cloned().or_else(|| in_checkout(&folder));
        Some(Shelf { folder, repository })
    }

    pub(crate) fn read_shelf(&self, owner: &str, shelf: &Shelf, origin: Origin) -> Rc<Contents> {
        let mut loaded = self.loaded.borrow_mut();
        let entry = loaded.entry((owner.into(), shelf.folder.clone()));
        Rc::clone(entry.or_insert_with(|| Rc::new(read_shelf(self, owner, shelf, origin))))
    }
}

fn read_shelf(library: &Library, owner: &str, shelf: &Shelf, origin: Origin) -> Contents {
    let mut contents = Contents::default();
    if let Some(team) =
        shelf.folder.parent().filter(|team| origin == Origin::Repository && team.ends_with(TEAM_FOLDER))
    {
        match TeamCard::read(team) {
            Ok(card) => contents.problems = card.problems,
            Err(problem) => return Contents { documents: Vec::new(), problems: vec![problem] },
        }
    }
    for file in rule_files(&shelf.folder) {
        let document = match library.text(&file, shelf) {
            Ok(text) => Document::parse_to(library.depth, &file, &text),
            Err(problem) => Document { problems: vec![problem], ..Document::empty(&file) },
        };
        let name = with_slashes(file.strip_prefix(&shelf.folder).unwrap_or(&file));
        // Importing a repository's text does not make its commands the owner's.
        let is_foreign = document
            .copied_from
            .as_ref()
            .is_some_and(|from| !from.starts_with('~') && !Path::new(from).has_root());
        let origin = if is_foreign { Origin::Repository } else { origin };
        contents.documents.push(Rc::new(Document { scope: owner.into(), name, origin, ..document }));
    }
    contents
}

pub(crate) fn read_on_shelf(file: &Path, shelf: &Shelf) -> Result<String, Problem> {
    confined(file, shelf)?;
    read_listed(file)
}

/// Refuses a repository's symlink to a file outside it, which would hand any of the user's files to a model.
fn confined(file: &Path, shelf: &Shelf) -> Result<(), Problem> {
    let Some(source) = &shelf.repository else { return Ok(()) };
    let target = real(file);
    if target == file {
        return Ok(());
    }
    let top =
        jarvis_sys::git::Checkout::holding(source).map_or_else(|| source.clone(), |checkout| checkout.root);
    let is_markdown = target.extension().is_some_and(is_markdown_extension);
    if is_markdown && target.starts_with(real(&top)) {
        return Ok(());
    }
    let message = "this link leads to something other than Markdown in its own repository, so it is not read";
    Err(Problem::error("outside-link", file, 1, message, "replace the link with the text"))
}

pub(crate) fn is_markdown_extension(extension: &std::ffi::OsStr) -> bool {
    extension.eq_ignore_ascii_case("md") || extension.eq_ignore_ascii_case("markdown")
}

/// Returns the Markdown files in and below a folder, in order of name, each folder once.
pub(crate) fn rule_files(folder: &Path) -> Vec<PathBuf> {
    fn collect(folder: &Path, depth: usize, entered: &mut Vec<PathBuf>, files: &mut Vec<PathBuf>) {
        for path in children(folder) {
            if path.extension().is_some_and(is_markdown_extension) {
                files.push(path);
            } else if depth < MAX_DEPTH && path.is_dir() {
                let target = real(&path);
                if !entered.contains(&target) && !real(folder).starts_with(&target) {
                    entered.push(target);
                    collect(&path, depth + 1, entered, files);
                }
            }
        }
    }
    let mut files = Vec::new();
    collect(folder, 0, &mut Vec::new(), &mut files);
    files
}
