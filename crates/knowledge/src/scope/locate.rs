//! Finding the project that a path belongs to, without starting git.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_sys::git::Checkout;
use jarvis_sys::path::{expand, real, with_slashes};

use super::{Checkouts, Scope, Scopes, Source};

/// A path, and the sources that hold it.
#[derive(Clone, Debug)]
pub struct Location<'a> {
    pub path: PathBuf,
    /// The project with the longest matching source, or core.
    pub scope: &'a Scope,
    /// Longest match first.
    pub(crate) holders: Vec<Holder<'a>>,
    /// The top of the innermost checkout that holds the path.
    pub(crate) checkout: Option<PathBuf>,
}

/// One source that holds a path.
#[derive(Clone, Debug)]
pub(crate) struct Holder<'a> {
    pub scope: &'a Scope,
    /// The source's folder, in the worktree that the path is in.
    pub root: PathBuf,
    /// The path from there, with `/` between its parts.
    pub relative: String,
}

impl<'a> Location<'a> {
    /// Returns a place in no source, for work on the base as a whole.
    pub fn nowhere(scopes: &'a Scopes) -> Self {
        Self { path: scopes.base().root().into(), scope: scopes.core(), holders: Vec::new(), checkout: None }
    }

    /// Returns the project's ID, unless the path is in none.
    pub fn project(&self) -> Option<&'a str> {
        (self.scope.kind() != super::Kind::Core).then(|| self.scope.id())
    }

    /// Returns the folder of `scope`'s source that holds the path.
    pub fn root_of(&self, scope: &Scope) -> Option<&Path> {
        self.holder(scope).map(|holder| holder.root.as_path())
    }

    /// Returns the same folder for the scope that has this ID.
    pub fn root_called(&self, id: &str) -> Option<&Path> {
        self.holders.iter().find(|holder| holder.scope.id() == id).map(|holder| holder.root.as_path())
    }

    /// Returns the folders of all the sources that hold the path, innermost first.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.holders.iter().map(|holder| holder.root.as_path())
    }

    /// Returns the same folders, and then the top of the checkout that holds the path.
    pub fn tops(&self) -> impl Iterator<Item = &Path> {
        self.roots().chain(self.checkout.as_deref().filter(|top| self.roots().all(|root| root != *top)))
    }

    /// Returns whether the path is in a project or in some other checkout.
    pub fn is_work(&self) -> bool {
        self.project().is_some() || self.checkout.is_some()
    }

    /// Returns the same path, seen as work on `scope`.
    #[must_use]
    pub fn seen_from(self, scope: &'a Scope) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn holder(&self, scope: &Scope) -> Option<&Holder<'a>> {
        self.holders.iter().find(|holder| std::ptr::eq(holder.scope, scope))
    }
}

/// What one folder is the top of.
#[derive(Debug, Default)]
struct Site {
    checkout: Option<Checkout>,
    /// The repos that this folder is a checkout of.
    repos: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Locator {
    /// The scopes whose source is a plain folder.
    folders: HashMap<PathBuf, Vec<usize>>,
    /// The repos that `config/local.toml` places at a folder.
    bound: HashMap<OsString, Vec<String>>,
    /// The same, with symlinks followed. That costs system calls, so it waits for a path that needs it.
    bound_real: OnceCell<HashMap<OsString, Vec<String>>>,
    sites: RefCell<HashMap<OsString, Rc<Site>>>,
}

impl Locator {
    pub fn new(all: &[Scope], checkouts: &Checkouts, home: &Path) -> Self {
        let mut folders: HashMap<_, Vec<_>> = HashMap::new();
        for (index, scope) in all.iter().enumerate().filter(|(_, scope)| !scope.is_archived()) {
            for source in scope.sources() {
                if let Source::Folder(folder) = source {
                    folders.entry(real(&expand(folder, home, home))).or_default().push(index);
                }
            }
        }
        let bound = by_folder(checkouts, Path::to_path_buf);
        Self { folders, bound, bound_real: OnceCell::new(), sites: RefCell::default() }
    }

    pub fn locate<'a>(&self, scopes: &'a Scopes, path: PathBuf) -> Location<'a> {
        let mut holders = Vec::new();
        let mut checkout = None;
        for top in path.ancestors() {
            let site = self.site(scopes, top);
            let inside = path.strip_prefix(top).unwrap_or(&path);
            holders.extend(self.folder_holders(scopes, top, top, inside));
            holders.extend(site.repos.iter().flat_map(|repo| repo_holders(scopes, repo, top, inside)));
            let Some(found) = &site.checkout else { continue };
            checkout.get_or_insert_with(|| top.to_path_buf());
            // A linked worktree also belongs to the plain folders in and around its main checkout.
            if let Some(main) = found.main().filter(|main| *main != top && !self.folders.is_empty()) {
                let twin = main.join(inside);
                for folder in twin.ancestors() {
                    let root =
                        folder.strip_prefix(main).map_or(folder.to_path_buf(), |below| top.join(below));
                    let rest = twin.strip_prefix(folder).unwrap_or(&twin);
                    holders.extend(self.folder_holders(scopes, folder, &root, rest));
                }
            }
        }
        holders.sort_by_key(|holder| holder.relative.len());
        let longest = holders.iter().take_while(|holder| holder.relative == holders[0].relative);
        let scope = longest.map(|holder| holder.scope).max_by_key(|scope| scopes.lineage(scope).len());
        Location { scope: scope.unwrap_or(scopes.core()), path, holders, checkout }
    }

    fn folder_holders<'a>(
        &self,
        scopes: &'a Scopes,
        folder: &Path,
        root: &Path,
        rest: &Path,
    ) -> Vec<Holder<'a>> {
        let indexes = self.folders.get(folder).into_iter().flatten();
        indexes
            .map(|&index| Holder {
                scope: &scopes.all[index],
                root: root.into(),
                relative: with_slashes(rest),
            })
            .collect()
    }

    fn site(&self, scopes: &Scopes, top: &Path) -> Rc<Site> {
        if let Some(site) = self.sites.borrow().get(top.as_os_str()) {
            return Rc::clone(site);
        }
        let checkout = Checkout::at(top);
        let mut repos = self.bound.get(top.as_os_str()).cloned().unwrap_or_default();
        if let Some(checkout) = checkout.as_ref().filter(|_| repos.is_empty()) {
            repos = self.recognise(scopes, checkout);
        }
        let site = Rc::new(Site { checkout, repos });
        self.sites.borrow_mut().insert(top.into(), Rc::clone(&site));
        site
    }

    /// Returns the repos that a checkout is a copy of, by the strongest evidence that finds any.
    fn recognise(&self, scopes: &Scopes, checkout: &Checkout) -> Vec<String> {
        let main = checkout.main().unwrap_or(&checkout.common);
        let bound_at = |folder: &Path| {
            self.bound.get(folder.as_os_str()).or_else(|| {
                self.bound_real.get_or_init(|| by_folder(&scopes.checkouts, real)).get(folder.as_os_str())
            })
        };
        if let Some(repos) = bound_at(main).or_else(|| bound_at(&checkout.root)) {
            return repos.clone();
        }
        for url in checkout.remote_urls() {
            let repos = match Checkout::remote_identity(&url) {
                Some(identity) => repos_with_remote(scopes, &identity),
                None => bound_at(&real(&main.join(url.trim_start_matches("file://"))))
                    .cloned()
                    .unwrap_or_default(),
            };
            if !repos.is_empty() {
                return repos;
            }
        }
        repo_with_history(scopes, checkout).into_iter().collect()
    }
}

impl Scopes {
    /// Returns a path counted from `scope`'s source, which need not be on this machine.
    pub fn locate_in<'a>(&'a self, scope: &'a Scope, relative: &Path) -> Location<'a> {
        match self.source_folders(scope).first() {
            Some(root) => self.locate(&root.join(relative)).seen_from(scope),
            None => {
                let holder = Holder { scope, root: scope.folder.clone(), relative: with_slashes(relative) };
                Location { path: relative.into(), scope, holders: vec![holder], checkout: None }
            }
        }
    }

    /// Returns the repo that the folder `top` is a checkout of.
    pub(crate) fn repo_at(&self, top: &Path) -> Option<String> {
        self.locator.site(self, top).repos.first().cloned()
    }

    /// Returns every source, with its scope.
    pub(crate) fn all_sources(&self) -> impl Iterator<Item = (&Scope, &Source)> {
        self.all.iter().flat_map(|scope| scope.sources().iter().map(move |source| (scope, source)))
    }
}

fn by_folder(checkouts: &Checkouts, spell: fn(&Path) -> PathBuf) -> HashMap<OsString, Vec<String>> {
    let mut repos: HashMap<_, Vec<_>> = HashMap::new();
    for (repo, folder) in checkouts.iter() {
        repos.entry(spell(folder).components().as_path().into()).or_default().push(repo.to_owned());
    }
    repos
}

fn repo_holders<'a>(scopes: &'a Scopes, wanted: &str, top: &Path, inside: &Path) -> Vec<Holder<'a>> {
    let inside = with_slashes(inside);
    let holder = |(scope, source): (&'a Scope, &Source)| {
        let Source::InRepo { repo, path, .. } = source else { return None };
        let rest = inside.strip_prefix(path.as_str()).filter(|_| repo == wanted && !scope.is_archived())?;
        let relative = if path.is_empty() || rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        let mut root = top.to_path_buf();
        root.extend(path.split_terminator('/'));
        Some(Holder { scope, root, relative: relative.into() })
    };
    scopes.all_sources().filter_map(holder).collect()
}

fn repos_with_remote(scopes: &Scopes, identity: &str) -> Vec<String> {
    let matching = scopes.all_sources().filter_map(|(_, source)| match source {
        Source::InRepo { repo, remote: Some(remote), .. } if remote == identity => Some(repo.clone()),
        Source::InRepo { .. } | Source::Folder(_) => None,
    });
    let mut repos: Vec<_> = matching.collect();
    repos.sort_unstable();
    repos.dedup();
    repos
}

/// Recognises a repo that has no remote by its first commit.
///
/// Repositories made from one template share that commit. So this counts only for a repo that has no
/// checkout on this machine yet, and only when it leaves one candidate.
fn repo_with_history(scopes: &Scopes, checkout: &Checkout) -> Option<String> {
    let mut candidates: Vec<(&str, &str)> = scopes
        .all_sources()
        .filter_map(|(_, source)| match source {
            Source::InRepo { repo, remote: None, first_commit: Some(commit), .. } => {
                Some((&**repo, &**commit))
            }
            Source::InRepo { .. } | Source::Folder(_) => None,
        })
        .collect();
    candidates.sort_unstable();
    candidates.dedup();
    candidates.retain(|(repo, _)| !scopes.checkouts.folders(repo).iter().any(|folder| folder.exists()));
    if candidates.is_empty() {
        return None;
    }
    let present = checkout.objects_among(&candidates.iter().map(|(_, commit)| *commit).collect::<Vec<_>>());
    candidates.retain(|(_, commit)| present.contains(commit));
    if candidates.len() > 1 {
        candidates.retain(|(repo, _)| checkout.main().is_some_and(|main| main.ends_with(repo)));
    }
    candidates.first().map(|(repo, _)| (*repo).into())
}
