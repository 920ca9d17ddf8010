//! The tree of scopes: core, groups and projects.

mod card;
mod checkouts;
mod locate;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use card::{Card, Include, TeamCard};
pub use card::{Kind, Source};
pub(crate) use checkouts::Checkouts;
use jarvis_model::Problem;
use jarvis_sys::cache::{Cache, parse_each};
use jarvis_sys::fs::child_names;
pub use locate::Location;
use locate::Locator;

use crate::{Base, KnowledgeError};

/// The ID of the scope that every other inherits.
pub const CORE: &str = "core";
const PROJECTS: &str = "projects";
pub(crate) const CARD_FILE: &str = "scope.toml";
/// The folder, beside a project's source, that a team shares.
pub(crate) const TEAM_FOLDER: &str = ".jarvis";

/// One scope, as its card describes it.
#[derive(Clone, Debug)]
pub struct Scope {
    pub folder: PathBuf,
    pub(crate) card: Card,
}

impl Scope {
    pub fn id(&self) -> &str {
        &self.card.id
    }

    pub fn title(&self) -> &str {
        self.card.title.as_deref().unwrap_or(self.id())
    }

    pub fn kind(&self) -> Kind {
        self.card.kind
    }

    /// Returns the parent that the card names. Core is every chain's top, so it is left out.
    pub fn parent_id(&self) -> Option<&str> {
        self.card.parent_id.as_deref()
    }

    pub fn is_archived(&self) -> bool {
        self.card.archived
    }

    pub fn sources(&self) -> &[Source] {
        &self.card.sources
    }

    pub fn includes(&self) -> Vec<String> {
        self.card.includes.iter().map(Include::to_string).collect()
    }

    pub fn tasks(&self) -> Option<&jarvis_model::TaskRules> {
        self.card.tasks.as_deref()
    }

    pub fn forge(&self) -> Option<&jarvis_model::ForgeRules> {
        self.card.forge.as_deref()
    }

    pub fn card_file(&self) -> PathBuf {
        self.folder.join(CARD_FILE)
    }
}

impl AsRef<Path> for Scope {
    fn as_ref(&self) -> &Path {
        &self.folder
    }
}

/// Every scope of a base, and where their sources are on this machine.
pub struct Scopes {
    base: Base,
    /// Core comes first.
    all: Vec<Scope>,
    by_id: HashMap<String, usize>,
    pub(crate) checkouts: Checkouts,
    locator: Locator,
    problems: Vec<Problem>,
}

impl Scopes {
    /// Reads every card. With no base there is only an empty core.
    pub fn load(base: &Base, cache: Option<&Cache>) -> Self {
        let (core_folder, projects) = (base.root().join(CORE), base.root().join(PROJECTS));
        // A folder's stamp changes with its list of names, so that list can be cached too.
        let mut names = String::new();
        let list = |folder: &Path| {
            child_names(folder).iter().filter_map(|name| name.to_str()).collect::<Vec<_>>().join("/")
        };
        parse_each(cache, [base.root()], PROJECTS, list, |_, found| names = found);
        let last_good = base.last_good();
        let (checkouts, mut problems) = Checkouts::load(base);
        let count = names.split('/').count() + 1;
        let (mut all, mut by_id) = (Vec::with_capacity(count), HashMap::with_capacity(count));
        all.push(Scope { folder: core_folder.clone(), card: Card::blank(CORE, Kind::Core) });
        by_id.insert(CORE.to_owned(), 0);
        let folders = std::iter::once(core_folder)
            .chain(names.split_terminator('/').map(|name| joined(&projects, name)));
        parse_each(
            cache,
            folders,
            CARD_FILE,
            |file| Card::read(file, &last_good),
            |folder, (card, faults)| {
                problems.extend(faults);
                let mut scope = Scope { folder, card };
                if scope.folder.as_os_str() == all[0].folder.as_os_str() {
                    all[0].card = scope.card.into_core();
                } else if let Some(&taken) = by_id.get(scope.id()) {
                    // Of a folder and its copy, the one that is named after the ID keeps it.
                    if taken != 0 && scope.folder.ends_with(scope.id()) {
                        std::mem::swap(&mut scope, &mut all[taken]);
                    }
                    problems.push(duplicate_scope(&scope, &all[taken]));
                } else {
                    by_id.insert(scope.id().into(), all.len());
                    all.push(scope);
                }
            },
        );
        let locator = Locator::new(&all, &checkouts, base.home());
        Self { base: base.clone(), all, by_id, checkouts, locator, problems }
    }

    pub fn base(&self) -> &Base {
        &self.base
    }

    pub fn all(&self) -> &[Scope] {
        &self.all
    }

    pub fn core(&self) -> &Scope {
        &self.all[0]
    }

    /// Returns the faults in cards and in this machine's paths.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn get(&self, id: &str) -> Option<&Scope> {
        let index = self.by_id.get(id).or_else(|| self.by_id.get(&id.to_lowercase()))?;
        Some(&self.all[*index])
    }

    pub fn require(&self, id: &str) -> Result<&Scope, KnowledgeError> {
        self.get(id).ok_or_else(|| {
            KnowledgeError::refused(
                format!("there is no project or group `{id}`"),
                "`jarvis project list` shows them",
            )
        })
    }

    /// Returns the chain from core down to `scope`. One that is broken starts where it breaks.
    pub fn lineage<'a>(&'a self, scope: &'a Scope) -> Vec<&'a Scope> {
        self.trace(scope).0
    }

    /// Returns the chain from core down to `scope`, and the fault that cut it short, if any.
    pub(crate) fn trace<'a>(&'a self, scope: &'a Scope) -> (Vec<&'a Scope>, Option<Problem>) {
        let mut upwards = vec![scope];
        let mut fault = None;
        while let Some(&child) = upwards.last()
            && let Some(parent_id) = child.parent_id()
        {
            let report = |code, message: String, cure: String| {
                Some(Problem::error(code, &child.card_file(), child.card.parent_line, message, cure))
            };
            let Some(parent) = self.get(parent_id) else {
                let message = format!("the parent of `{}`, `{parent_id}`, does not exist", child.id());
                fault = report(
                    "missing-parent",
                    message,
                    format!("run `jarvis project move {} --parent ID`", child.id()),
                );
                break;
            };
            if let Some(start) = upwards.iter().position(|seen| std::ptr::eq(*seen, parent)) {
                let cycle: Vec<_> = upwards[start..].iter().map(|scope| scope.id()).collect();
                let message = format!("the parents form a cycle: {} → {}", child.id(), cycle.join(" → "));
                fault = report(
                    "parent-cycle",
                    message,
                    format!("run `jarvis project move {} --parent core`", child.id()),
                );
                break;
            }
            upwards.push(parent);
        }
        if scope.kind() != Kind::Core {
            upwards.push(self.core());
        }
        upwards.reverse();
        (upwards, fault)
    }

    /// Returns whether `scope` is `ancestor` or inherits from it.
    pub fn descends_from(&self, scope: &Scope, ancestor: &Scope) -> bool {
        self.lineage(scope).iter().any(|member| member.id() == ancestor.id())
    }

    /// Returns the scopes that `scope` inherits from, itself, and those that inherit from it, unless archived.
    pub fn family<'a>(&'a self, scope: &'a Scope) -> Vec<&'a Scope> {
        let below =
            self.all.iter().filter(|other| other.id() != scope.id() && self.descends_from(other, scope));
        self.lineage(scope).into_iter().chain(below).filter(|member| !member.is_archived()).collect()
    }

    /// Returns the widest personal scope that `scope` is or inherits from.
    pub fn personal_area<'a>(&'a self, scope: &'a Scope) -> Option<&'a Scope> {
        self.lineage(scope).into_iter().find(|member| member.card.personal)
    }

    /// Returns whether work in `viewer` may be shown what `scope` holds.
    pub fn is_visible_from(&self, scope: &Scope, viewer: &Scope) -> bool {
        let lineage = self.lineage(scope);
        let narrowest_personal = lineage.iter().rfind(|member| member.card.personal);
        narrowest_personal.is_none_or(|area| self.descends_from(viewer, area))
    }

    /// Returns the scopes that work in `viewer` may not be shown.
    pub fn hidden_from(&self, viewer: &Scope) -> Vec<&Scope> {
        let any_personal = self.all.iter().any(|scope| scope.card.personal);
        self.all.iter().filter(|scope| any_personal && !self.is_visible_from(scope, viewer)).collect()
    }

    /// Returns the project that an absolute path, existing or not, belongs to.
    pub fn locate(&self, path: &Path) -> Location<'_> {
        self.locate_real(jarvis_sys::path::real(path))
    }

    /// Does the same as [`Self::locate`] for a path whose symlinks have been followed.
    pub fn locate_real(&self, path: PathBuf) -> Location<'_> {
        self.locator.locate(self, path)
    }

    /// Returns the folders that hold `scope`'s sources on this machine, existing or not.
    pub fn source_folders(&self, scope: &Scope) -> Vec<PathBuf> {
        scope.sources().iter().filter_map(|source| source.folder(&self.checkouts, self.base.home())).collect()
    }

    /// Returns the folder that a team shares beside a source, unless what is there is a base.
    pub fn team_folder(&self, source_folder: &Path) -> Option<PathBuf> {
        let folder = source_folder.join(TEAM_FOLDER);
        (folder.is_dir() && !folder.join("config").join("jarvis.toml").exists()).then_some(folder)
    }
}

/// Does what `Path::join` does in one allocation, which counts with hundreds of projects before every tool call.
fn joined(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
    path.extend([folder, name.as_ref()]);
    path
}

fn duplicate_scope(ignored: &Scope, kept: &Scope) -> Problem {
    Problem::error(
        "duplicate-id",
        &ignored.card_file(),
        ignored.card.id_line,
        format!(
            "the ID `{}` already belongs to {}, so this scope is ignored",
            kept.id(),
            kept.folder.display()
        ),
        "give it an `id` of its own",
    )
}
