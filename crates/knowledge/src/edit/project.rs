//! Adding, moving and archiving projects and groups.

use std::path::{Path, PathBuf};

use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};

use super::slug;
use crate::base::read_for_edit;
use crate::scope::{CARD_FILE, Card, TeamCard};
use crate::toml_edits::{edited, set, spelling};
use crate::{CORE, Change, Kind, KnowledgeError, Scope, Scopes, Source};

/// A project or group to add. With the ID of one that exists, its folder is added to that one.
#[derive(Clone, Debug, Default)]
pub struct NewProject {
    /// Taken from the folder if absent.
    pub id: Option<String>,
    pub title: Option<String>,
    pub parent: Option<String>,
    pub folder: Option<PathBuf>,
    pub group: bool,
    pub personal: bool,
}

/// A folder, described as a checkout and a path in it.
struct Spot {
    /// The checkout's top, or the folder itself outside git.
    top: PathBuf,
    path: String,
    checkout: Option<Checkout>,
}

impl Spot {
    fn of(folder: &Path) -> Result<Self, KnowledgeError> {
        let folder = real(folder);
        if !folder.is_dir() {
            return Err(KnowledgeError::refused(
                format!("{} is not a folder", folder.display()),
                "name the folder that holds the project's files, or pass --group",
            ));
        }
        let checkout = Checkout::holding(&folder);
        let top = checkout.as_ref().map_or(&folder, |checkout| &checkout.root).clone();
        Ok(Self { path: with_slashes(folder.strip_prefix(&top).unwrap_or(&folder)), top, checkout })
    }

    /// Returns the folders by which this machine knows the checkout from any of its worktrees.
    fn addresses(&self) -> Vec<PathBuf> {
        match &self.checkout {
            Some(checkout) => checkout
                .main()
                .map_or_else(|| vec![self.top.clone(), checkout.common.clone()], |main| vec![main.into()]),
            None => vec![self.top.clone()],
        }
    }

    fn source(&self, repo: String) -> Result<Source, KnowledgeError> {
        let (mut remote, mut first_commit) = (None, None);
        if let Some(checkout) = &self.checkout {
            remote = checkout.remote_urls().first().and_then(|url| Checkout::remote_identity(url));
            if remote.is_none() {
                first_commit = Git::new(&self.top).query(&[
                    "rev-list",
                    "--max-parents=0",
                    "--first-parent",
                    "HEAD",
                    "--",
                ])?;
            }
        }
        Ok(Source::InRepo { repo, path: self.path.clone(), remote, first_commit })
    }
}

impl Scopes {
    /// Returns the scope, archived or not, whose source is exactly `folder`.
    pub(crate) fn owner_of(&self, folder: &Path) -> Result<Option<&Scope>, KnowledgeError> {
        let spot = Spot::of(folder)?;
        let repo = self.repo_at(&spot.top);
        let by_repo = self.all_sources().find(|(_, source)| match source {
            Source::InRepo { repo: name, path, .. } => Some(name) == repo.as_ref() && *path == spot.path,
            Source::Folder(_) => false,
        });
        let location = self.locate(folder);
        let by_path = location.holders.first().filter(|holder| holder.relative.is_empty());
        Ok(by_repo.map(|(scope, _)| scope).or(by_path.map(|holder| holder.scope)))
    }

    /// Plans a new card, or a new source or checkout for a card that exists. Returns the scope's ID too.
    pub fn plan_add(&self, new: &NewProject) -> Result<(Change, String), KnowledgeError> {
        let owner = new.folder.as_deref().map(|folder| self.owner_of(folder)).transpose()?.flatten();
        let team = new.folder.as_deref().and_then(|folder| TeamCard::read(&self.team_folder(folder)?).ok());
        let team = team.unwrap_or_default();
        let id = match (&new.id, owner) {
            (Some(id), _) => valid_id(id)?,
            (None, Some(owner)) => owner.id().into(),
            // The folder may well belong to a card that cannot be read.
            (None, None) if let Some(problem) = self.problems().iter().find(|problem| problem.is_error()) => {
                return Err(problem.clone().into());
            }
            (None, None) => self.suggest_id(new.folder.as_deref(), team.id)?,
        };
        if let Some(owner) = owner.filter(|owner| owner.id() != id) {
            return Err(KnowledgeError::refused(
                format!("this folder is already the source of `{}`", owner.id()),
                format!("use that project, or edit `sources` in {}", owner.card_file().display()),
            ));
        }
        let parent = new.parent.as_deref().map(|parent| self.require(parent)).transpose()?;
        let mut change = Change::new(format!("Add the {} {id}", if new.group { "group" } else { "project" }));
        let spot = new.folder.as_deref().map(Spot::of).transpose()?;
        let Some(existing) = self.get(&id) else {
            let file = self.base().root().join("projects").join(&id).join(CARD_FILE);
            if file.exists() {
                let message = format!("{} is the card of another scope", file.display());
                return Err(KnowledgeError::refused(message, "choose another ID"));
            }
            let source = spot.map(|spot| self.bind(&spot, &id, None, &mut change)).transpose()?;
            let title = new.title.clone().or(team.title).unwrap_or_else(|| id.clone());
            let text = edited(&file, "", |card| {
                set(card, "id", Some(id.as_str().into()));
                set(card, "title", Some(title.into()));
                set(card, "kind", Some(if new.group { "group" } else { "project" }.into()));
                set(
                    card,
                    "parent_id",
                    parent.map(Scope::id).filter(|parent| *parent != CORE).map(Into::into),
                );
                set(card, "personal", new.personal.then(|| true.into()));
                source.iter().for_each(|source| add_source(card, source));
            })?;
            change.write(file, text);
            return Ok((change, id));
        };
        let differs = parent.is_some_and(|parent| existing.parent_id().unwrap_or(CORE) != parent.id())
            || (new.group && existing.kind() != Kind::Group)
            || (new.personal && !existing.card.personal)
            || new.title.as_ref().is_some_and(|title| title != existing.title());
        if differs {
            return Err(KnowledgeError::refused(
                format!("`{id}` already exists, with other details"),
                format!(
                    "choose another ID, run `jarvis project move`, or edit {}",
                    existing.card_file().display()
                ),
            ));
        }
        if let Some(spot) = spot {
            self.plan_checkout(existing, &spot, owner.is_some(), &mut change)?;
        }
        Ok((change, id))
    }

    /// Records where this machine keeps an existing scope's source.
    fn plan_checkout(
        &self,
        scope: &Scope,
        spot: &Spot,
        recognised: bool,
        change: &mut Change,
    ) -> Result<(), KnowledgeError> {
        if recognised {
            if self.repo_at(&spot.top).is_some() {
                self.bind(spot, scope.id(), None, change)?;
            }
            return Ok(());
        }
        let unplaced = scope.sources().iter().find_map(|source| match source {
            Source::InRepo { repo, path, .. } if *path == spot.path => {
                (!self.checkouts.folders(repo).iter().any(|folder| folder.exists())).then_some(repo)
            }
            Source::InRepo { .. } | Source::Folder(_) => None,
        });
        if unplaced.is_some() {
            return self.bind(spot, scope.id(), unplaced, change).map(drop);
        }
        if !scope.sources().is_empty() {
            return Err(KnowledgeError::refused(
                format!("`{}` already exists, with another source", scope.id()),
                format!(
                    "choose another ID, or add this folder to `sources` in {}",
                    scope.card_file().display()
                ),
            ));
        }
        let source = self.bind(spot, scope.id(), None, change)?;
        change.absorb(self.plan_card_edit(scope, String::new(), |card| add_source(card, &source))?);
        Ok(())
    }

    /// Plans the checkout's entry in this machine's paths, and returns the source that refers to it.
    fn bind(
        &self,
        spot: &Spot,
        id: &str,
        repo: Option<&String>,
        change: &mut Change,
    ) -> Result<Source, KnowledgeError> {
        let is_taken = |name: &str| {
            self.all_sources()
                .any(|(_, source)| matches!(source, Source::InRepo { repo, .. } if repo == name))
        };
        let addresses = spot.addresses();
        let repo = repo.cloned().or_else(|| self.repo_at(&spot.top)).unwrap_or_else(|| {
            let name = slug(&addresses[0].file_name().unwrap_or_default().to_string_lossy());
            first_free(if name.is_empty() { id } else { &name }, is_taken)
        });
        if !self.checkouts.folders(&repo).contains(&addresses[0]) {
            change.write(self.base().local_file(), self.checkouts.text_with(self.base(), &repo, &addresses)?);
        }
        spot.source(repo)
    }

    fn suggest_id(
        &self,
        folder: Option<&Path>,
        teams_choice: Option<String>,
    ) -> Result<String, KnowledgeError> {
        let folder = folder.ok_or_else(|| KnowledgeError::refused("a group needs an ID", "pass --id ID"))?;
        let spot = Spot::of(folder)?;
        let named = if spot.path.is_empty() { spot.addresses().swap_remove(0) } else { real(folder) };
        let name =
            teams_choice.unwrap_or_else(|| slug(&named.file_name().unwrap_or_default().to_string_lossy()));
        Ok(first_free(if name.is_empty() { "project" } else { &name }, |id| self.get(id).is_some()))
    }

    pub fn plan_move(&self, scope: &Scope, parent: &Scope) -> Result<Change, KnowledgeError> {
        let is_core = parent.kind() == Kind::Core;
        if scope.kind() == Kind::Core || (!is_core && self.descends_from(parent, scope)) {
            return Err(KnowledgeError::refused(
                format!("`{}` cannot go under `{}`: it would be its own ancestor", scope.id(), parent.id()),
                "choose a parent that is not below it",
            ));
        }
        let message = format!("Move {} under {}", scope.id(), parent.id());
        self.plan_card_edit(scope, message, |card| {
            set(card, "parent_id", (!is_core).then(|| parent.id().into()))
        })
    }

    pub fn plan_archive(&self, scope: &Scope, archived: bool) -> Result<Change, KnowledgeError> {
        let is_active_child = |child: &&Scope| !child.is_archived() && child.parent_id() == Some(scope.id());
        let children: Vec<_> = self.all().iter().filter(is_active_child).map(Scope::id).collect();
        if scope.kind() == Kind::Core {
            return Err(KnowledgeError::refused("core cannot be archived", "name a project or a group"));
        } else if archived && !children.is_empty() {
            return Err(KnowledgeError::refused(
                format!("`{}` is the parent of {}", scope.id(), children.join(", ")),
                "archive those first, or give them another parent with `jarvis project move`",
            ));
        }
        let message = format!("{} {}", if archived { "Archive" } else { "Restore" }, scope.id());
        self.plan_card_edit(scope, message, |card| set(card, "archived", archived.then(|| true.into())))
    }

    fn plan_card_edit(
        &self,
        scope: &Scope,
        message: String,
        edit: impl FnOnce(&mut toml_edit::Table),
    ) -> Result<Change, KnowledgeError> {
        let file = scope.card_file();
        let text = edited(&file, &read_for_edit(&file)?.unwrap_or_default(), edit)?;
        let mut change = Change::new(message);
        change.write(file, text);
        Ok(change)
    }
}

fn valid_id(id: &str) -> Result<String, KnowledgeError> {
    let id = id.to_lowercase();
    if id == CORE || !Card::is_valid_id(&id) {
        return Err(KnowledgeError::refused(
            format!("`{id}` cannot be a project's ID"),
            "use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit, and not `core`",
        ));
    }
    Ok(id)
}

fn first_free(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidates =
        std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}-{number}")));
    candidates.find(|candidate| !is_taken(candidate)).unwrap_or_default()
}

fn add_source(card: &mut toml_edit::Table, source: &Source) {
    let Source::InRepo { repo, path, remote, first_commit } = source else { return };
    let path = Some(path).filter(|path| !path.is_empty());
    let fields = [
        ("repo", Some(repo)),
        ("path", path),
        ("remote", remote.as_ref()),
        ("first_commit", first_commit.as_ref()),
    ];
    let entry: toml_edit::InlineTable =
        fields.into_iter().filter_map(|(key, text)| Some((key, text?.as_str()))).collect();
    let key = spelling(card, "sources");
    card[&key] = toml_edit::value(toml_edit::Array::from_iter([entry]));
}
