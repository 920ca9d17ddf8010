//! Judging a call, and running a command in the sandbox, within a task's worktrees.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_gate::{Bounds, Permit, Refusal};
use jarvis_knowledge::{Library, Location};
use jarvis_model::{Action, Actor, Backend, Deed, Effects, HeldRole};
use jarvis_sandbox::Ending;
use jarvis_sys::process::Tail;
use jarvis_tasks::Place;

use crate::confinement::{Confinement, UNCONFINED, into_tails};
use crate::rulebook::Standpoint;
use crate::{App, AppError};

pub(super) struct Precinct<'p, 's> {
    pub app: &'p App<'p>,
    pub library: &'p Library<'s>,
    pub places: &'p [Place],
    pub backend: Backend,
    pub bounds: Bounds,
    pub role: Option<&'p (String, jarvis_model::Confinement)>,
}

/// How one command is run.
pub(super) struct Errand<'e> {
    pub command: &'e str,
    pub folder: &'e Path,
    pub time: Option<Duration>,
    /// How much of the end of its output is kept.
    pub keep: usize,
    /// Whether it gets package caches that no agent's command has written to.
    pub is_proof: bool,
    pub ends_when: &'e dyn Fn() -> bool,
}

pub(super) struct Ran {
    pub code: Option<i32>,
    pub is_cancelled: bool,
    /// How it ended, in words.
    pub end: String,
    pub output: String,
}

impl<'s> Precinct<'_, 's> {
    pub fn decide(
        &self,
        actor: Actor,
        deed: Deed,
        effects: &Effects,
        folder: &Path,
    ) -> Result<Permit, Box<Refusal>> {
        let here = self.starts(folder).0;
        let mut gathered = Standpoint::at(self.library, &here, effects).gather(self.app, self.library);
        // Commands start above a package, whose own rules must hold there too.
        gathered
            .rulebook
            .visited
            .retain(|(_, folders)| !folders.iter().all(|above| here.path.starts_with(above)));
        gathered.rulebook.bounds =
            Some(Bounds { is_confined: self.backend != Backend::None, ..self.bounds.clone() });
        if let Some((name, confinement)) = self.role.cloned() {
            gathered.rulebook.confine(HeldRole {
                name,
                confinement,
                anchors: vec![here.path.clone()],
                named: Vec::new(),
            });
        }
        let action = Action { actor, deed, folder, project: here.project(), realm: &gathered.realm };
        self.app.gate().decide(&gathered.rulebook, &action)
    }

    pub fn run(&self, permit: &Permit, errand: &Errand) -> Result<Ran, AppError> {
        let worktrees: Vec<PathBuf> = self.places.iter().map(|place| place.worktree.clone()).collect();
        let (first, others) = self.starts(errand.folder);
        let mut confinement = Confinement::over(
            self.app,
            self.library,
            (&first, &others),
            &worktrees,
            errand.folder,
            self.backend,
        )?;
        (confinement.is_read_only, confinement.ends_when) = (!self.bounds.may_write, Some(errand.ends_when));
        let tokens = super::forge::token_variables(self.library.scopes);
        confinement.rules.variables.retain(|name| !tokens.contains(name));
        confinement.project.extend(errand.is_proof.then_some(" proof"));
        let own_time = errand.time.filter(|time| *time < confinement.limits.time);
        confinement.limits.time = own_time.unwrap_or(confinement.limits.time);

        let (tail, remarks) = (Tail::new(errand.keep), Tail::new(errand.keep / 4));
        let remark = |text: &str| drop(writeln!(remarks.clone(), "{text}"));
        let command = ["/bin/sh", "-c", errand.command].map(String::from);
        let outcome = confinement.run(permit, &command, into_tails(&tail, &tail), &remark)?;
        let mut end = match (outcome.code, outcome.ending, own_time) {
            (Some(code), ..) => format!("exit {code}"),
            (None, Ending::TimeLimit, Some(time)) => format!("it was ended after {} s", time.as_secs()),
            (None, ending, _) => confinement.cut_short(ending).unwrap_or_default(),
        };
        end.extend((self.backend == Backend::None).then(|| format!("; {UNCONFINED}")));
        let (printed, masking) =
            (tail.text(), confinement.masking(&outcome.masked).filter(|_| outcome.code != Some(0)));
        let cut = if printed.len() >= errand.keep { "(only the end of the output is kept)" } else { "" };
        let parts = [cut, &printed, &remarks.text(), masking.as_deref().unwrap_or_default()]
            .map(|part| part.trim_end().to_owned());
        let output = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n");
        Ok(Ran { code: outcome.code, is_cancelled: outcome.ending == Ending::Cancelled, end, output })
    }

    /// Returns where the project is in the worktree that holds a folder, and in each of the others.
    fn starts(&self, folder: &Path) -> (Location<'s>, Vec<Location<'s>>) {
        let start = |place: &Place| {
            self.library.scopes.locate_real(place.worktree.join(&place.start).components().collect())
        };
        let own = self.places.iter().position(|place| folder.starts_with(&place.worktree)).unwrap_or(0);
        let mut all: Vec<_> = self.places.iter().map(start).collect();
        let first = if all.is_empty() { self.library.scopes.locate(folder) } else { all.remove(own) };
        (first, all)
    }
}
