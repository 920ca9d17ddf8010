//! Working out where each skill must be, so that each agent finds it once, and only where it applies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_knowledge::{Library, Location, Origin};
use jarvis_model::Agent;
use jarvis_sys::git::Checkout;
use jarvis_sys::path::{abbreviate, real};

use super::{Placement, Placements};
use crate::{Shelves, Skill};

#[derive(Default)]
pub(super) struct Layout {
    pub wanted: BTreeMap<PathBuf, (Placement, Skill)>,
    pub notes: Vec<String>,
    pub twins: Vec<String>,
    /// The sources of the personal scopes that this work is not part of.
    pub unseen: BTreeSet<PathBuf>,
}

struct Planner<'p> {
    record: &'p Placements,
    machine: &'p Machine,
    base: &'p Path,
    agents: &'p BTreeSet<Agent>,
    layout: Layout,
}

impl Layout {
    pub fn of<'a>(
        record: &Placements,
        machine: &Machine,
        library: &Library<'a>,
        here: &Location<'a>,
        agents: &BTreeSet<Agent>,
    ) -> Self {
        let (scopes, shelves) = (library.scopes, Shelves(library));
        let mut planner =
            Planner { record, machine, base: scopes.base().root(), agents, layout: Self::default() };
        let sources = scopes.all().iter().flat_map(|scope| scopes.source_folders(scope));
        let worktrees =
            here.roots().map(PathBuf::from).chain(record.all().filter_map(|known| known.root.clone()));
        // In this order a folder comes before those inside it.
        let roots: BTreeSet<_> =
            sources.chain(worktrees).filter(|root| root.is_dir()).map(|root| real(&root)).collect();
        let mut projects = Vec::new();
        for (root, place) in roots.iter().map(|root| (root, scopes.locate(root))) {
            if !scopes.is_visible_from(place.scope, here.scope) {
                planner.layout.unseen.insert(root.clone());
            }
            if place.roots().any(|source| source == root) {
                projects.push((root, shelves.at(&place)));
            }
        }
        for skill in shelves.at(&Location::nowhere(scopes)) {
            // No agent lets a project's skill hide one of the user's, so such a one goes into each project instead.
            let hides = |other: &Skill| other.name == skill.name && other.folder != skill.folder;
            if projects.iter().any(|(_, skills)| skills.iter().any(hides)) {
                let note = format!(
                    "A project has its own `{}`, so that of {} is found only in the other projects.",
                    skill.name, skill.scope
                );
                planner.note(None, note);
            } else {
                planner.place(&skill, None);
            }
        }
        for (root, skills) in &projects {
            skills.iter().for_each(|skill| planner.place(skill, Some(root)));
        }
        planner.layout
    }
}

impl Planner<'_> {
    fn place(&mut self, skill: &Skill, root: Option<&Path>) {
        if let Some(problem) = skill.error() {
            return self.note(root, format!("`{}` is left out: {problem}; {}.", skill.name, problem.cure));
        }
        let served: Vec<_> =
            Agent::ALL.into_iter().filter(|&agent| self.is_served(agent, skill, root)).collect();
        // Codex and Gemini CLI share a folder, in which one of them would find the skill a second time.
        let must_part = served.iter().any(|&agent| agent != Agent::Claude);
        for &agent in self.agents.iter().filter(|agent| !served.contains(agent)) {
            let folders = self.machine.skill_folders_at(agent, root);
            let Some(folder) =
                (if must_part { folders.last() } else { folders.first() }).map(|folder| real(folder))
            else {
                continue;
            };
            if !self.is_fit(agent, &folder, root) {
                let note = format!(
                    "{} is shared with other folders or holds originals, so nothing is put there.",
                    self.short(&folder)
                );
                self.note(root, note);
                continue;
            }
            let placement = Placement {
                path: folder.join(&skill.name),
                original: skill.folder.clone(),
                shared: skill.origin == Origin::Repository,
                root: root.map(PathBuf::from),
                agents: BTreeSet::new(),
                copy: None,
                made_below: folder.ancestors().find(|above| above.exists()).unwrap_or(&folder).into(),
            };
            self.layout
                .wanted
                .entry(placement.path.clone())
                .or_insert((placement, skill.clone()))
                .0
                .agents
                .insert(agent);
        }
    }

    /// Returns whether an agent that starts in `root` has this skill already, or one of the user's in its stead.
    fn is_served(&mut self, agent: Agent, skill: &Skill, root: Option<&Path>) -> bool {
        let folders = root.map_or_else(
            || self.machine.skill_folders_at(agent, None),
            |root| self.machine.skill_folders(agent, root),
        );
        let mut is_served = false;
        for path in folders.iter().map(|folder| real(folder).join(&skill.name)) {
            let (place, title) = (self.short(&path), agent.title());
            let is_twin = !self.layout.wanted.contains_key(&path);
            let note = match self.layout.wanted.get(&path) {
                Some((_, planned)) if planned.folder == skill.folder => {
                    is_served = true;
                    continue;
                }
                Some(_) => format!(
                    "{title} also finds {place} in the folders below it, where a narrower skill has that name."
                ),
                None if path.symlink_metadata().is_ok() && !self.record.holds(&path) => {
                    is_served = true;
                    if is_alike(&path, skill) {
                        continue;
                    }
                    format!(
                        "{place} is not Jarvis's, and is found in place of {}, from which it differs.",
                        self.short(&skill.folder)
                    )
                }
                None => continue,
            };
            if self.agents.contains(&agent) {
                let known = self.layout.notes.len();
                self.note(root, note);
                self.layout.twins.extend(self.layout.notes.get(known).filter(|_| is_twin).cloned());
            }
        }
        is_served
    }

    /// A project's folder may be a link to the user's own, which would spread its skills everywhere.
    fn is_fit(&self, agent: Agent, folder: &Path, root: Option<&Path>) -> bool {
        let is_projects_alone = |root: &Path| {
            let top = Checkout::holding(root).map_or_else(|| root.into(), |checkout| checkout.root);
            folder.starts_with(top)
                && !folder.starts_with(root.join(".jarvis"))
                && self.machine.skill_folders_at(agent, None).iter().all(|users| real(users) != folder)
        };
        !folder.starts_with(self.base) && root.is_none_or(is_projects_alone)
    }

    fn note(&mut self, root: Option<&Path>, note: String) {
        if root.is_none_or(|root| !self.layout.unseen.contains(root)) && !self.layout.notes.contains(&note) {
            self.layout.notes.push(note);
        }
    }

    fn short(&self, path: &Path) -> String {
        abbreviate(path, &self.machine.home)
    }
}

fn is_alike(folder: &Path, skill: &Skill) -> bool {
    let digest = |skill: &Skill| skill.bundle().ok().map(|files| files.digest());
    real(folder) == real(&skill.folder) || digest(&Skill::at(folder, "", Origin::Owner)) == digest(skill)
}
