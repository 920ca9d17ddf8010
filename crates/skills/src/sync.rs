//! Putting each skill where the agents look for it, and taking exactly that out again.

mod exclude;
mod layout;
mod placement;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_knowledge::{KnowledgeError, Library, Location};
use jarvis_model::Agent;
use jarvis_sys::path::abbreviate;
use layout::Layout;
pub use placement::{Placement, Placements, State};

/// What would bring the agents' folders in line with the skills.
pub struct Plan {
    pub steps: Vec<String>,
    /// What is left as it is, and why.
    pub notes: Vec<String>,
    /// The notes on skills that agents find in place of an original, and that differ from it.
    pub twins: Vec<String>,
    record: Placements,
    changes: Vec<Change>,
    home: PathBuf,
}

/// One place, as it is recorded and as it should be.
struct Change {
    old: Option<Placement>,
    new: Option<Placement>,
    /// False if only the record changes.
    touches_disk: bool,
}

impl Plan {
    /// Returns each folder that this may leave empty, with the one above it that was there before Jarvis.
    pub fn emptied_folders(&self) -> Vec<(PathBuf, PathBuf)> {
        let removed =
            self.changes.iter().filter(|change| change.new.is_none()).flat_map(|change| &change.old);
        removed.filter_map(|old| Some((old.path.parent()?.into(), old.made_below.clone()))).collect()
    }

    /// Plans for `agents` and those synced before, in every project that can be seen from `here`.
    pub fn to_sync<'a>(
        mut record: Placements,
        machine: &Machine,
        (library, here): (&Library<'a>, &Location<'a>),
        agents: &[Agent],
        copies: bool,
    ) -> Result<Self, KnowledgeError> {
        here.roots().for_each(|root| record.follow_move_to(root));
        let agents: BTreeSet<_> =
            record.all().flat_map(|known| &known.agents).chain(agents).copied().collect();
        let Layout { wanted, notes, twins, unseen } = Layout::of(&record, machine, library, here, &agents);
        let mut plan = Self { notes, twins, ..Self::empty(record, machine) };
        let mut recorded: BTreeMap<_, _> =
            plan.record.all().map(|known| (known.path.clone(), known.clone())).collect();
        let is_seen = |place: &Placement| place.root.as_ref().is_none_or(|root| !unseen.contains(root));
        for (mut new, skill) in wanted.into_values().filter(|(new, _)| is_seen(new)) {
            let old = recorded.remove(&new.path);
            if copies || old.as_ref().is_some_and(|old| old.copy.is_some()) {
                new.copy = Some(skill.bundle()?.digest().to_string());
            }
            plan.put(old, new)?;
        }
        recorded.into_values().filter(is_seen).try_for_each(|old| plan.take_out(old))?;
        Ok(plan)
    }

    /// Plans to take out what was put there for `agents`: in one checkout, or else everywhere.
    pub fn to_remove(
        record: Placements,
        machine: &Machine,
        agents: &[Agent],
        checkout: Option<&Path>,
    ) -> Result<Self, KnowledgeError> {
        let is_chosen = |known: &&Placement| {
            checkout.is_none_or(|top| known.root.as_ref().is_some_and(|root| root.starts_with(top)))
        };
        let chosen: Vec<_> = record.all().filter(is_chosen).cloned().collect();
        let mut plan = Self::empty(record, machine);
        for old in chosen {
            let mut new = old.clone();
            new.agents.retain(|agent| !agents.contains(agent));
            if new.agents.is_empty() {
                plan.take_out(old)?;
            } else if new != old {
                plan.changes.push(Change { old: Some(old), new: Some(new), touches_disk: false });
            }
        }
        Ok(plan)
    }

    /// Returns the agents for which something on disk changes.
    pub fn agents(&self) -> BTreeSet<Agent> {
        let changes = self.changes.iter().filter(|change| change.touches_disk);
        changes
            .flat_map(|change| change.old.iter().chain(&change.new))
            .flat_map(|place| place.agents.clone())
            .collect()
    }

    /// Each place is recorded before it is made, so that a run that is cut short leaves nothing unaccounted for.
    pub fn apply(mut self) -> Result<(), KnowledgeError> {
        // The plan may have found places that were moved.
        if self.record.all().next().is_some() {
            self.record.save()?;
        }
        let before: Vec<_> = self.record.all().map(|known| known.path.clone()).collect();
        let coming = self.changes.iter().filter_map(|change| Some(&change.new.as_ref()?.path));
        // Git is told first, so that it never sees them.
        exclude::hide(before.iter().chain(coming))?;
        for Change { old, new, touches_disk } in self.changes {
            if let Some(old) = old {
                if touches_disk {
                    old.remove()?;
                }
                self.record.forget(&old.path);
            }
            match new {
                Some(new) if touches_disk => self.record.create(new)?,
                Some(new) => self.record.keep(new)?,
                None => self.record.save()?,
            }
        }
        Ok(exclude::reveal(before.iter(), self.record.all().map(|known| &known.path))?)
    }

    fn empty(record: Placements, machine: &Machine) -> Self {
        Self {
            steps: Vec::new(),
            notes: Vec::new(),
            twins: Vec::new(),
            record,
            changes: Vec::new(),
            home: machine.home.clone(),
        }
    }

    fn put(&mut self, old: Option<Placement>, mut new: Placement) -> Result<(), KnowledgeError> {
        let state = old.as_ref().map_or(State::Missing, Placement::state);
        let (place, original) = (self.short(&new.path), self.short(&new.original));
        if let Some(old) = &old {
            new.made_below.clone_from(&old.made_below);
        }
        let is_same =
            old.as_ref().is_some_and(|old| (&old.original, &old.copy) == (&new.original, &new.copy));
        if state == State::Edited {
            self.notes.push(format!(
                "{place} was edited, so it stays as it is. Move the edit to {original}, and delete it."
            ));
        } else if state == State::Current && is_same {
            if old.as_ref() != Some(&new) {
                self.changes.push(Change { old, new: Some(new), touches_disk: false });
            }
        } else if exclude::is_tracked(&new.path)? {
            self.notes.push(format!("Git tracks {place}, so it stays as it is."));
        } else {
            let agents: Vec<_> = new.agents.iter().map(|agent| agent.title()).collect();
            let deed = if new.copy.is_some() {
                format!("Copy {original} to {place}")
            } else {
                format!("Link {place} to {original}")
            };
            let hidden = if exclude::is_in_checkout(&new.path) { ", out of git's sight" } else { "" };
            self.steps.push(format!("{deed} for {}{hidden}.", agents.join(" and ")));
            self.changes.push(Change { old, new: Some(new), touches_disk: true });
        }
        Ok(())
    }

    fn take_out(&mut self, old: Placement) -> Result<(), KnowledgeError> {
        let place = self.short(&old.path);
        let touches_disk = match old.state() {
            State::Missing | State::Replaced => false,
            State::Edited => {
                self.notes.push(format!("{place} was edited, so it stays, and is now yours."));
                false
            }
            State::Dead if old.copy.is_some() => {
                self.notes.push(format!(
                    "{place} may be the last copy of its skill, so it stays, and is now yours."
                ));
                false
            }
            State::Current | State::Stale | State::Dead => !exclude::is_tracked(&old.path)?,
        };
        self.steps.extend(touches_disk.then(|| format!("Remove the skill {place}.")));
        self.changes.push(Change { old: Some(old), new: None, touches_disk });
        Ok(())
    }

    fn short(&self, path: &Path) -> String {
        abbreviate(path, &self.home)
    }
}
