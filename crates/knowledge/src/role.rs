//! Roles: narrow agents, each with its brief and its limits.

mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::{Agent, Confinement, Problem};
use jarvis_sys::fs::children;

use crate::library::{Shelf, is_markdown_extension};
use crate::{Library, Location, Origin, Scope};

const FOLDER: &str = "roles";

/// One role file. One with an error must not be used, since the error may be in a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    /// Its file's name, in lowercase.
    pub name: String,
    pub file: PathBuf,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    pub origin: Origin,
    pub description: String,
    pub brief: String,
    /// The agent that a wave gives its work to.
    pub agent: Option<Agent>,
    pub models: BTreeMap<Agent, String>,
    /// Whether it gets no rules, notes or handoff.
    pub cold: bool,
    pub confinement: Confinement,
    pub problems: Vec<Problem>,
}

impl Role {
    /// Returns the agent that it names, or the only one that it has a model for.
    pub fn named_agent(&self) -> Option<Agent> {
        self.agent.or_else(|| self.models.keys().next().copied().filter(|_| self.models.len() == 1))
    }

    pub fn error(&self) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.is_error())
    }
}

/// A role's file, not yet read.
struct Found {
    name: String,
    file: PathBuf,
    scope: String,
    origin: Origin,
    shelf: Shelf,
}

impl<'a> Library<'a> {
    /// Returns the role that a name stands for at `here`.
    pub fn role(&self, here: &Location<'a>, name: &str) -> Option<Role> {
        let name = role_name(name);
        self.role_files(here).into_iter().find(|found| found.name == name).map(|found| found.read(self))
    }

    /// Returns the roles of the chain at `here`, in order of name.
    pub fn roles(&self, here: &Location<'a>) -> Vec<Role> {
        let mut files = self.role_files(here);
        files.sort_by(|one, other| one.name.cmp(&other.name));
        files.dedup_by(|later, earlier| later.name == earlier.name);
        files.into_iter().map(|found| found.read(self)).collect()
    }

    /// Returns the faults of every role file, in use or not.
    pub(crate) fn role_problems(&self, here: &Location) -> Vec<Problem> {
        let scopes = self.scopes.all().iter().filter(|scope| !scope.is_archived());
        let mut problems = Vec::new();
        let mut files = self.module_roles();
        for scope in scopes {
            let team = self.team_roles(scope, here);
            let owners = if team.is_empty() { Vec::new() } else { self.owners_roles(scope) };
            for found in team.iter().filter(|found| owners.iter().any(|own| own.name == found.name)) {
                let message =
                    format!("a repository cannot replace the role {}, so this is ignored", found.name);
                problems.push(Problem::warning("role-taken", &found.file, 1, message, "rename this file"));
            }
            files.extend(own_roles(scope).into_iter().chain(team));
        }
        problems.extend(files.into_iter().flat_map(|found| found.read(self).problems));
        problems
    }

    /// Of files with one name the first counts. A repository's come last, or one could lift a limit.
    fn role_files(&self, here: &Location<'a>) -> Vec<Found> {
        let lineage = self.scopes.lineage(here.scope);
        let team = lineage.into_iter().rev().flat_map(|scope| self.team_roles(scope, here));
        self.owners_roles(here.scope).into_iter().chain(team).collect()
    }

    fn owners_roles(&self, scope: &Scope) -> Vec<Found> {
        self.scopes.lineage(scope).into_iter().rev().flat_map(own_roles).chain(self.module_roles()).collect()
    }

    fn team_roles(&self, scope: &Scope, here: &Location) -> Vec<Found> {
        let shelves = self.roots(scope, here).into_iter().filter_map(|root| {
            Some(Shelf { folder: self.scopes.team_folder(&root)?.join(FOLDER), repository: Some(root) })
        });
        shelves.flat_map(|shelf| list(scope.id(), Origin::Repository, &shelf)).collect()
    }

    fn module_roles(&self) -> Vec<Found> {
        let roles = |(owner, folder): &(String, PathBuf)| list(owner, Origin::Module, &shelf_in(folder));
        self.modules().iter().flat_map(roles).collect()
    }
}

fn own_roles(scope: &Scope) -> Vec<Found> {
    list(scope.id(), Origin::Owner, &shelf_in(&scope.folder))
}

fn shelf_in(folder: &Path) -> Shelf {
    Shelf { folder: folder.join(FOLDER), repository: None }
}

fn list(scope: &str, origin: Origin, shelf: &Shelf) -> Vec<Found> {
    let found = |file: PathBuf| {
        let name = role_name(&file.file_stem()?.to_string_lossy());
        let is_role = file.extension().is_some_and(is_markdown_extension) && name != "readme";
        is_role.then(|| Found { name, file, scope: scope.into(), origin, shelf: shelf.clone() })
    };
    children(&shelf.folder).into_iter().filter_map(found).collect()
}

fn role_name(written: &str) -> String {
    written.trim().to_lowercase()
}

impl Found {
    fn read(self, library: &Library) -> Role {
        let text = library.text(&self.file, &self.shelf);
        let mut role = Role::blank(self.name, self.file, self.scope, self.origin);
        if let Err(problem) = text.and_then(|text| role.read(&text)) {
            role.problems.push(problem);
        }
        role
    }
}
