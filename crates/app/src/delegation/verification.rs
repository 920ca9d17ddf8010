//! Proving a task's work: on a fresh checkout of exactly the tree that will be committed, whatever the agent says.

use std::path::Path;
use std::time::Duration;

use jarvis_gate::{Bounds, RefusalKind};
use jarvis_model::text::counted;
use jarvis_model::{Actor, CheckStatus, Deed, Objection, ToolCall, redact, without_secrets};
use jarvis_tasks::answer::Plan;
use jarvis_tasks::evidence::{Check, Evidence, Finding, FindingKind};
use jarvis_tasks::inspection::{Change, Inspector};
use jarvis_tasks::{Hold, HoldKind, Place, Repository, Snapshot, Worktree};

use super::precinct::{Errand, Precinct};
use super::{Charter, Worker, sites};
use crate::AppError;

const MAX_OUTPUT_BYTES: usize = 4_000;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// The checkouts in which the checks run. No agent sees them.
struct Proof<'p> {
    places: Vec<Place>,
    worktrees: Vec<Worktree<'p>>,
    /// Whether anything has run in them.
    is_used: bool,
}

/// How far a command got.
pub(super) enum Course {
    /// It ran to its end, or was denied.
    Whole,
    Interrupted,
    Asked(Hold),
}

impl Worker<'_> {
    pub(super) fn verify(&mut self, charter: &Charter) -> Result<(), AppError> {
        let plan = self
            .task
            .plan
            .clone()
            .ok_or_else(|| AppError::failed("the task has no plan", "plan it again"))?;
        let snapshots = self.snapshots.take().map_or_else(|| self.keep_work(), Ok)?;
        let repositories =
            self.task.repos.iter().map(|repo| self.repository(repo)).collect::<Result<Vec<_>, _>>()?;
        let changes = repositories
            .iter()
            .zip(&snapshots)
            .map(|(repository, snapshot)| repository.changes(&snapshot.tree));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;
        let paths: Vec<Vec<_>> =
            changes.iter().map(|own| own.iter().map(|change| change.path.clone()).collect()).collect();
        let changed = self
            .task
            .repos
            .iter()
            .zip(&paths)
            .flat_map(|(repo, own)| own.iter().map(|path| repo.qualify(path)));
        let mut evidence = Evidence {
            trees: snapshots.iter().map(|snapshot| snapshot.tree.clone()).collect(),
            changed: changed.collect(),
            sandbox: charter.backend,
            checks: merged(&plan, charter.checks(&paths)),
            findings: self.inspect(charter, &plan, &repositories, &snapshots, &changes)?,
            review: None,
        };
        self.log(&format!("Verifying {}.", counted(evidence.changed.len(), "changed file")));
        evidence.faults().for_each(|finding| self.log(&format!("found: {}", finding.text())));

        let proven = if evidence.checks.is_empty() {
            Ok(true)
        } else {
            self.prove(charter, &repositories, &mut evidence)
        };
        if matches!(proven, Ok(true)) {
            self.task.conclude(evidence, &charter.rules);
        }
        proven.and(self.timed("Removed the fresh checkout", || self.remove(true)))
    }

    /// Runs a check or a set-up command through the gate.
    pub(super) fn run_check(
        &self,
        charter: &Charter,
        places: &[Place],
        check: &mut Check,
        time: Option<Duration>,
    ) -> Result<Course, AppError> {
        let is_proof = places
            .first()
            .is_none_or(|place| self.task.folder.as_ref().is_none_or(|own| !place.worktree.starts_with(own)));
        let top = sites::folder(&self.task, is_proof).unwrap_or_default();
        let whole = Place { worktree: top.clone(), checkout: Default::default(), start: Default::default() };
        let Some(folder) = whole.inside(Path::new(&check.folder)) else {
            (check.status, check.output) =
                (CheckStatus::NotMet, format!("there is no folder {}", check.folder));
            return Ok(Course::Whole);
        };
        let bounds = Bounds { folder: top, may_write: true, ..Bounds::default() };
        let precinct = Precinct {
            app: self.app,
            library: &charter.library,
            places,
            backend: charter.backend,
            bounds,
            role: None,
        };
        let effects =
            self.app.effects(&ToolCall::Shell { command: check.command.clone(), folder: None }, &folder);
        let (deed, session) = (
            Deed::Check { command: &check.command, effects: &effects, needs_grant: None },
            self.task.session(),
        );
        let permit = match precinct.decide(Actor::Task(&session), deed, &effects, &folder) {
            Ok(permit) => permit,
            Err(refusal) => {
                let Objection { rule, reason, safe_path } = refusal.objection;
                check.output = format!("{reason}; {safe_path}");
                return Ok(match refusal.kind {
                    RefusalKind::Ask(Some(id)) => {
                        let way = format!("`jarvis approve {id} --session` lets it run for this task");
                        let reason = format!("`{}` needs your yes ({rule}): {reason}; {way}", check.command);
                        Course::Asked(Hold {
                            approval: Some(id.to_string()),
                            ..Hold::new(HoldKind::Asked, reason)
                        })
                    }
                    RefusalKind::Ask(None) | RefusalKind::Deny => Course::Whole,
                    RefusalKind::Stopped => Course::Interrupted,
                });
            }
        };
        let ends_when = &|| self.interruption().is_some();
        let ran = precinct.run(
            &permit,
            &Errand {
                command: &check.command,
                folder: &folder,
                time,
                keep: MAX_OUTPUT_BYTES,
                is_proof,
                ends_when,
            },
        )?;
        if !ran.is_cancelled {
            check.status = if ran.code == Some(0) { CheckStatus::Met } else { CheckStatus::NotMet };
            (check.exit_code, check.output) =
                (ran.code, format!("{}\n{}", ran.end, redact(&ran.output)).trim_end().into());
            self.app.gate().conclude_check(permit, check.rules.clone(), check.status);
        }
        Ok(if ran.is_cancelled { Course::Interrupted } else { Course::Whole })
    }

    /// Returns whether the work goes on after a command, and holds the task if that has asked.
    pub(super) fn follows(&mut self, course: Course) -> bool {
        let is_whole = matches!(course, Course::Whole);
        if let Course::Asked(hold) = course {
            self.task.hold = Some(hold);
        }
        is_whole
    }

    fn inspect(
        &self,
        charter: &Charter,
        plan: &Plan,
        repositories: &[Repository],
        snapshots: &[Snapshot],
        changes: &[Vec<Change>],
    ) -> Result<Vec<Finding>, AppError> {
        let folder = self.task.folder.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        let (mut inspector, mut others) = (Inspector::new(&self.task.request, plan, &folder), Vec::new());
        for (at, field) in charter.fields.iter().enumerate() {
            let repo = &field.repo;
            let changes = Vec::from_iter(
                changes[at]
                    .iter()
                    .filter(|change| repo.theirs.get(&change.path) != Some(&change.new))
                    .cloned(),
            );
            inspector.read_changes(repo, &repositories[at], &changes)?;
            let mut find = |kind, path: &str, message: &str| {
                others.push(Finding::new(kind, Some(&repo.qualify(path)), message))
            };
            for (path, reason) in charter.trespasses(
                self.app,
                field,
                &Vec::from_iter(changes.iter().map(|change| change.path.clone())),
            )? {
                find(FindingKind::OutsidePaths, &path, &reason);
            }
            for change in changes.iter().filter(|change| change.old.is_none()) {
                // A project may well keep settings for its tests in such a file.
                let is_harmless = || {
                    let texts =
                        repositories[at].texts(change.new.as_slice(), MAX_SETTINGS_BYTES).unwrap_or_default();
                    change.path.contains(".env")
                        && texts.iter().any(|text| !text.is_empty() && without_secrets(text) == *text)
                };
                if jarvis_policy::is_credential(
                    &repo.checkout.join(&change.path),
                    false,
                    &self.app.world.home,
                ) && !is_harmless()
                {
                    find(FindingKind::Secret, &change.path, "a file of this name holds credentials");
                }
            }
            for path in &snapshots[at].nested {
                find(
                    FindingKind::NestedRepository,
                    path,
                    "this is a git repository of its own, whose files cannot be committed",
                );
            }
        }
        Ok(inspector.finish(others))
    }

    /// Fills in the checks, and returns false if the work was interrupted or held.
    fn prove(
        &mut self,
        charter: &Charter,
        repositories: &[Repository],
        evidence: &mut Evidence,
    ) -> Result<bool, AppError> {
        let places = sites::places(&self.task, true);
        let worktrees =
            repositories.iter().zip(&places).map(|(repository, place)| repository.check_out(&place.worktree));
        let worktrees = self.timed("Checked out afresh", || worktrees.collect::<Result<_, _>>())?;
        let mut proof = Proof { worktrees, places, is_used: false };

        // The base commits go first, so that nothing of the agent's making can sway them.
        let is_unknown =
            |check: &&Check| !check.criteria.is_empty() && !self.task.baseline.contains_key(&check.command);
        let mut before: Vec<_> = evidence.checks.iter().filter(is_unknown).cloned().collect();
        if !before.is_empty() && !evidence.changed.is_empty() {
            let bases: Vec<_> = self.task.repos.iter().map(|repo| repo.base.clone()).collect();
            if matches!(
                self.run_on(charter, &mut proof, &bases, &mut before, "before the change")?,
                Course::Interrupted
            ) {
                return Ok(false);
            }
            // One that has asked is not tried there again, so that the yes goes to the run that counts.
            let passed = |check: Check| {
                (
                    check.command,
                    (check.status != CheckStatus::NotRun).then_some(check.status == CheckStatus::Met),
                )
            };
            self.task
                .baseline
                .extend(before.into_iter().filter(|check| !check.criteria.is_empty()).map(passed));
            self.save()?;
        }
        let course = self.run_on(charter, &mut proof, &evidence.trees, &mut evidence.checks, "check")?;
        if !self.follows(course) {
            return Ok(false);
        }
        for check in evidence.checks.iter_mut().filter(|check| !check.criteria.is_empty()) {
            let unchanged = evidence.changed.is_empty().then_some(check.status == CheckStatus::Met);
            check.passed_before = unchanged.or(self.task.baseline.get(&check.command).copied().flatten());
        }
        Ok(true)
    }

    /// Runs some checks on some trees. A set-up that fails is added to them, in their place.
    fn run_on(
        &self,
        charter: &Charter,
        proof: &mut Proof,
        trees: &[String],
        checks: &mut Vec<Check>,
        label: &str,
    ) -> Result<Course, AppError> {
        if proof.is_used {
            proof.worktrees.iter().try_for_each(Worktree::sweep)?;
        }
        let mut run = |check: &mut Check, time, label: &str| {
            // An earlier command may have changed a tracked file.
            if std::mem::replace(&mut proof.is_used, true)
                || !trees.iter().eq(self.task.repos.iter().map(|repo| &repo.base))
            {
                proof.worktrees.iter().zip(trees).try_for_each(|(worktree, tree)| worktree.reset_to(tree))?;
            }
            let course = self.run_check(charter, &proof.places, check, time)?;
            let status = match check.status {
                CheckStatus::Met => "passed",
                CheckStatus::NotMet => "failed",
                CheckStatus::NotRun => "not run",
            };
            self.log(&format!("{label}, {status}: {}", check.command));
            Ok::<_, AppError>(course)
        };
        for mut setup in charter.setups().into_iter().flatten() {
            match run(&mut setup, None, "set-up")? {
                Course::Whole if setup.status == CheckStatus::Met => {}
                Course::Whole => {
                    checks.iter_mut().for_each(|check| check.output = "the set-up command failed".into());
                    checks.insert(0, setup);
                    return Ok(Course::Whole);
                }
                cut => return Ok(cut),
            }
        }
        for check in checks {
            if let cut @ (Course::Interrupted | Course::Asked(_)) =
                run(check, Some(charter.check_timeout), label)?
            {
                return Ok(cut);
            }
        }
        Ok(Course::Whole)
    }
}

/// Returns the plan's checks and the others, with each command once for each folder.
fn merged(plan: &Plan, others: Vec<Check>) -> Vec<Check> {
    let of_plan = plan.criteria.iter().filter_map(|criterion| {
        Some(Check { criteria: vec![criterion.id.clone()], ..Check::new(criterion.check.as_ref()?, "") })
    });
    let mut all: Vec<Check> = Vec::new();
    for check in of_plan.chain(others) {
        match all.iter_mut().find(|known| known.command == check.command && known.folder == check.folder) {
            Some(known) => {
                known.criteria.extend(check.criteria);
                known.rules.extend(check.rules);
            }
            None => all.push(check),
        }
    }
    all
}
