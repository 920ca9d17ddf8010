//! Finding the skills of scopes and modules.

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_knowledge::{Library, Location, Origin, Scope};
use jarvis_model::Problem;
use jarvis_sys::fs::children;

use crate::{FOLDER, Skill};

/// The skills that a library's base and its projects' repositories hold.
#[derive(Clone, Copy)]
pub struct Shelves<'l, 'a>(pub &'l Library<'a>);

impl<'a> Shelves<'_, 'a> {
    /// Returns the skills that apply at a place, in order of name. A narrower one hides a wider one of its name.
    pub fn at(self, place: &Location<'a>) -> Vec<Skill> {
        let mut by_name = BTreeMap::new();
        for skill in self.chain(place) {
            by_name.entry(skill.name.to_lowercase()).or_insert(skill);
        }
        by_name.into_values().map(Skill::read).collect()
    }

    /// Returns one scope's own skills, and then those that its repository shares.
    pub fn of(self, scope: &Scope, here: &Location) -> Vec<Skill> {
        self.unread(scope, here).into_iter().map(Skill::read).collect()
    }

    /// Returns the skills whose `write_once` holds at a place.
    ///
    /// A repository can only tighten policy, so its skill does not lift that of the one that it hides.
    pub fn guarding(self, place: &Location<'a>) -> Vec<Skill> {
        let (mut hiding, mut skills) = (Vec::new(), Vec::new());
        for skill in self.chain(place) {
            if !hiding.contains(&skill.name) {
                hiding.extend((skill.origin != Origin::Repository).then(|| skill.name.clone()));
                // This runs before every write, and few skills have the key.
                skills.push(skill.read_if(|text| {
                    let text = text.to_ascii_lowercase();
                    text.contains("write_once") || text.contains("write-once")
                }));
            }
        }
        skills.retain(|skill| !skill.write_once.is_empty());
        skills
    }

    /// Returns the faults of every skill that can be seen from `here`, in use or not.
    pub fn problems(self, here: &Location) -> Vec<Problem> {
        let scopes = self.0.scopes;
        let seen = scopes
            .all()
            .iter()
            .filter(|scope| !scope.is_archived() && scopes.is_visible_from(scope, here.scope));
        let skills = seen.flat_map(|scope| self.unread(scope, here)).chain(self.of_modules());
        skills.flat_map(|skill| skill.read().problems).collect()
    }

    /// Narrowest first.
    fn chain(self, place: &Location<'a>) -> Vec<Skill> {
        let lineage = self.0.scopes.lineage(place.scope);
        lineage
            .into_iter()
            .rev()
            .flat_map(|scope| self.unread(scope, place))
            .chain(self.of_modules())
            .collect()
    }

    fn unread(self, scope: &Scope, here: &Location) -> Vec<Skill> {
        let teams = self.0.roots(scope, here).into_iter().filter_map(|root| self.0.scopes.team_folder(&root));
        let shared = teams.flat_map(|team| list(&team, scope.id(), Origin::Repository));
        list(&scope.folder, scope.id(), Origin::Owner).into_iter().chain(shared).collect()
    }

    fn of_modules(self) -> Vec<Skill> {
        self.0.modules().iter().flat_map(|(name, folder)| list(folder, name, Origin::Module)).collect()
    }
}

fn list(holder: &Path, scope: &str, origin: Origin) -> Vec<Skill> {
    let folders = children(&holder.join(FOLDER)).into_iter().filter(|folder| !folder.is_file());
    folders.map(|folder| Skill::at(&folder, scope, origin)).collect()
}
