//! `jarvis verify`.

mod execution;
mod skill;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_gate::{Permit, RefusalKind};
use jarvis_knowledge::{Item, Library, Location};
use jarvis_model::{
    Action, Actor, Backend, Cancellation, CheckStatus, Cost, Deed, Digest, Manifest, Problem, Risk, ToolCall,
    redact,
};
use jarvis_sys::git::{Checkout, Git};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trust::needed_grant;
use crate::queueing::{Booking, Counter, caller};
use crate::rulebook::Standpoint;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View, confinement};

/// Set for a check, so that one that calls `jarvis verify` does not start itself for ever.
const INSIDE_CHECK: &str = "JARVIS_INSIDE_CHECK";
/// Tells a skill's check where its scripts are.
const SKILL_FOLDER: &str = "JARVIS_SKILL_DIR";

/// Run the check of every rule that applies to the changed files.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Verify {
    /// Count what changed since this branch or commit too [default: only what is not committed]
    #[arg(long, value_name = "REF")]
    pub since: Option<String>,
    /// Add the rules for a kind of work
    #[arg(long = "topic", value_name = "NAME", value_delimiter = ',')]
    pub topics: Vec<String>,
    /// Run this skill's checks instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["since", "topics"])]
    pub skill: Option<String>,
    /// Run the checks in the sandbox, where they need no trust
    #[arg(long)]
    pub sandbox: bool,
    /// Run each check through the queue, on this machine or tag
    #[arg(long, value_name = "MACHINE|TAG", conflicts_with = "skill")]
    pub on: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Verified {
    /// Whether every check that applies could be read, ran and passed.
    pub ok: bool,
    /// The changed files, from the repository's top.
    pub changed: Vec<String>,
    /// The skill that was asked for. Its steps then stand in `rules`.
    pub skill: Option<String>,
    /// The back end that the checks ran in, if a sandbox was asked for. `none` is no isolation.
    pub sandbox: Option<Backend>,
    pub rules: Vec<VerifiedRule>,
    /// Errors in rule files, whose checks may therefore be missing here.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct VerifiedRule {
    pub id: String,
    pub title: String,
    pub status: CheckStatus,
    pub check: Option<String>,
    pub folder: PathBuf,
    pub exit_code: Option<i32>,
    /// How the check ended and the last of what it printed, or why it did not run.
    pub evidence: String,
}

impl View for Verified {
    fn is_finding(&self) -> bool {
        !self.ok
    }
}

impl Command for Verify {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::RunsCommands,
        cost: Cost::Slow,
        cancellation: Cancellation::Graceful,
        ..shows("verify")
    };
    type View = Verified;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Verified, AppError> {
        if app.world.variables.contains_key(INSIDE_CHECK) {
            return Err(AppError::failed(
                "a check cannot run `jarvis verify`",
                "make the check the command that proves its rule",
            ));
        }
        let (settings, scopes) = (app.settings()?, app.load_scopes());
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let runner = Runner {
            app,
            dialogue,
            library: &library,
            here: here.clone(),
            timeout: settings.check_timeout,
            skill_folder: None,
            booking: self.on.clone().map(|on| Booking {
                on: Some(on),
                owner: caller::owner(app, "verify", []),
                ..Booking::default()
            }),
            sandbox: (self.sandbox || settings.verify_in_sandbox)
                .then(|| confinement::backend(None, &settings))
                .transpose()?,
        };
        if let Some(on) = &self.on {
            if self.skill.is_some() {
                return Err(AppError::misuse(
                    "a skill's checks cannot go through the queue",
                    "leave one of the two out",
                ));
            }
            Counter::at(app, &library, &here)?.machines(on)?;
        }
        if let Some(name) = &self.skill {
            return runner.verify_skill(name);
        }
        let top = Checkout::holding(&here.path).map(|checkout| checkout.root).ok_or_else(|| {
            AppError::failed(
                format!("{} is in no git repository", here.path.display()),
                "run this where git can tell what changed",
            )
        })?;
        let changed = changed_files(&top, self.since.as_deref())?;
        // After a change was undone, a check that failed on it would otherwise stand as failed.
        let failing = changed.is_empty().then(|| app.failing_checks().ok()).flatten().unwrap_or_default();
        let failed = Vec::from_iter(
            failing
                .into_iter()
                .filter(|(entry, _)| entry.folder.starts_with(&top))
                .flat_map(|(_, rules)| rules),
        );
        let tracked =
            if failed.is_empty() { Vec::new() } else { Git::new(&top).list(&["ls-files", "-z"])? };
        let topics: Vec<_> = self.topics.iter().map(|topic| topic.trim().to_lowercase()).collect();
        let (mut items, mut problems) =
            (Vec::<Item>::new(), BTreeSet::from_iter(scopes.problems().iter().cloned()));
        let mut seen = std::collections::HashSet::new();
        // A changed symlink belongs to the place where it stands, wherever it leads.
        let places = changed.iter().chain(&tracked).map(|path| scopes.locate_real(top.join(path)));
        for place in places.filter(|place| scopes.is_visible_from(place.scope, here.scope)) {
            let chain = library.chain(&place);
            problems.extend(chain.problems.iter().filter(|problem| problem.is_error()).cloned());
            let rules =
                chain.select(&place, &topics).items.into_iter().filter(|item| {
                    item.rule().is_some() && (failed.is_empty() || failed.contains(&item.name()))
                });
            items.extend(
                rules.filter(|item| {
                    seen.insert((item.identity(), check_of(item).map(|_| item.folder.clone())))
                }),
            );
        }
        let rules = runner.verify(&items);
        let problems: Vec<_> = problems.into_iter().filter(Problem::is_error).collect();
        let ok = problems.is_empty()
            && rules.iter().all(|rule| rule.status == CheckStatus::Met || !rule.has_check());
        Ok(Verified { ok, changed, skill: None, sandbox: runner.sandbox, rules, problems })
    }
}

impl VerifiedRule {
    pub fn has_check(&self) -> bool {
        self.check.is_some()
    }
}

fn changed_files(top: &Path, since: Option<&str>) -> Result<Vec<String>, AppError> {
    let git = Git::new(top);
    let mut changed = BTreeSet::from_iter(git.uncommitted()?);
    let mut start = String::from("HEAD");
    if let Some(since) = since {
        let commit = git.commit(since)?.ok_or_else(|| {
            AppError::failed(
                format!("`{since}` names no commit in {}", top.display()),
                "name a branch, tag or commit, as in --since main",
            )
        })?;
        // What a branch gained after this work left it is not this work's change.
        start = git.query(&["merge-base", &commit, "HEAD"])?.unwrap_or(commit);
        changed.extend(git.list(&[
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--no-ext-diff",
            &start,
            "HEAD",
            "--",
        ])?);
    }
    // Git names a submodule as one path, and routes need the files in it.
    let submodules: Vec<_> = changed
        .iter()
        .filter(|path| Checkout::at(&top.join(path)).is_some() && !top.join(path).is_symlink())
        .cloned()
        .collect();
    for path in submodules.iter().map(|path| path.trim_end_matches('/')) {
        let recorded = git.query(&["rev-parse", "--quiet", "--verify", &format!("{start}:{path}")])?;
        let inner = changed_files(&top.join(path), recorded.as_deref())
            .or_else(|_| changed_files(&top.join(path), None))?;
        changed.extend(inner.iter().map(|file| format!("{path}/{file}")));
    }
    Ok(changed.into_iter().collect())
}

struct Runner<'a, 'b> {
    app: &'a App<'a>,
    dialogue: &'a dyn Dialogue,
    library: &'a Library<'b>,
    here: Location<'b>,
    timeout: Duration,
    skill_folder: Option<PathBuf>,
    booking: Option<Booking>,
    sandbox: Option<Backend>,
}

#[derive(Clone)]
struct Outcome {
    status: CheckStatus,
    exit_code: Option<i32>,
    evidence: String,
}

impl Outcome {
    fn not_run(why: impl Into<String>) -> Self {
        Self { status: CheckStatus::NotRun, exit_code: None, evidence: why.into() }
    }
}

/// A command, where it runs, and the grant that it needs. Rules that share one share its run.
type Check<'a> = (&'a str, &'a Path, Option<Digest>);

impl Runner<'_, '_> {
    fn verify<'i>(&self, items: &'i [Item]) -> Vec<VerifiedRule> {
        let mut sharing: HashMap<Check, Vec<String>> = HashMap::new();
        for (item, check) in items.iter().filter_map(|item| Some((item, check_of(item)?))) {
            sharing.entry(check).or_default().push(item.name());
        }
        let mut outcomes: HashMap<Check, Outcome> = HashMap::new();
        let verify = |item: &'i Item| {
            let rule = item.rule()?;
            let Outcome { status, exit_code, evidence } = match check_of(item) {
                Some(check) => {
                    outcomes.entry(check).or_insert_with_key(|check| self.run(check, &sharing[check])).clone()
                }
                None => Outcome::not_run("it has no check"),
            };
            let (id, title, check) = (rule.id.clone(), rule.title.clone(), rule.check.clone());
            Some(VerifiedRule { id, title, status, check, folder: item.folder.clone(), exit_code, evidence })
        };
        items.iter().filter_map(verify).collect()
    }

    fn run(&self, (command, folder, needs_grant): &Check, rules: &[String]) -> Outcome {
        if self.app.is_cancelled() {
            return Outcome::not_run("verification was interrupted");
        }
        // The gate has to know the variable, to judge the paths that start with it.
        let mut variables = self.app.world.variables.clone();
        variables
            .extend(self.skill_folder.iter().map(|own| (SKILL_FOLDER.into(), own.to_string_lossy().into())));
        let call = ToolCall::Shell { command: (*command).into(), folder: None };
        let effects = jarvis_policy::effects(
            &call,
            &jarvis_policy::Place { variables: &variables, ..self.app.place(folder) },
        );
        if self.booking.is_some() && effects.runs.iter().any(|run| run.program == "git") {
            return Outcome::not_run("it runs git, and the copy that goes through the queue has no `.git`");
        }
        let place = self.library.scopes.locate(folder);
        let gathered = Standpoint { origin: &self.here, ..Standpoint::at(self.library, &place, &effects) }
            .gather(self.app, self.library);
        let is_confined = self.sandbox.is_some_and(|backend| backend != Backend::None);
        let action = Action {
            actor: Actor::CommandLine,
            deed: Deed::Check {
                command,
                effects: &effects,
                needs_grant: needs_grant.as_ref().filter(|_| !is_confined),
            },
            folder,
            project: self.here.project(),
            realm: &gathered.realm,
        };
        let gate = self.app.gate();
        let permit = match gate.decide(&gathered.rulebook, &action) {
            Ok(permit) => permit,
            Err(refusal) => {
                let way_out = match refusal.kind {
                    RefusalKind::Ask(Some(id)) => {
                        format!("a person can let it run with `jarvis approve {id}`")
                    }
                    RefusalKind::Ask(None) | RefusalKind::Deny | RefusalKind::Stopped => {
                        refusal.objection.safe_path
                    }
                };
                return Outcome::not_run(format!("{}; {way_out}", refusal.objection.reason));
            }
        };
        self.dialogue.progress(&format!("Checking {}: {}", rules.join(", "), redact(command)));
        let outcome = self.execute(&permit, command, folder);
        if outcome.status != CheckStatus::NotRun {
            crate::hook::note_verified(self.app, command, folder, gate.now);
        }
        gate.conclude_check(permit, rules.into(), outcome.status);
        outcome
    }
}

fn check_of(item: &Item) -> Option<Check<'_>> {
    let command = item.rule()?.check.as_deref()?;
    Some((command, &item.folder, needed_grant(&item.document, command)))
}
