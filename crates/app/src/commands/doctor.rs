//! `jarvis doctor`.

use jarvis_agents::Level;
use jarvis_gate::Permit;
use jarvis_knowledge::{Module, ModuleState, Scope};
use jarvis_model::text::counted;
use jarvis_model::{Agent, Cost, Manifest, Part};
use jarvis_sys::git::{Checkout, Git};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::probing::{CURE_MARK, Depth, Entry, ProbeOutcome, State, Subject};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const MAX_LISTED: usize = 5;

/// Check the base, each connection and the sandbox, and name the cure for what is wrong.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Doctor {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diagnosis {
    pub ok: bool,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// `base`, `skills`, `sandbox`, `probe`, `serve`, or an agent's name.
    pub subject: String,
    pub health: Health,
    /// A stable name for this kind of finding.
    pub code: String,
    pub message: String,
    #[serde(rename = "hint")]
    pub cure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Error,
}

impl View for Diagnosis {
    fn is_finding(&self) -> bool {
        !self.ok
    }
}

impl Command for Doctor {
    const MANIFEST: Manifest = Manifest { cost: Cost::Slow, ..shows("doctor") };
    type View = Diagnosis;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Diagnosis, AppError> {
        let mut findings = examine_base(app);
        if app.store.is_stopped(None) {
            let message = "everything is stopped, so agents' tool calls fail".into();
            findings.push(finding("base", Health::Warning, "stopped", message, "run `jarvis resume`"));
        }
        findings.extend(examine_agents(app, &Agent::ALL));
        findings.extend(super::skill::examine_placements(app));
        findings.extend(second_memory(app));
        if !app.is_stopped() {
            findings.extend(examine_hooks(app, &findings, &permit));
            findings.push(super::sandbox::examine(app, &permit));
        }
        findings.extend(examine_evidence(app));
        Ok(Diagnosis { ok: findings.iter().all(|finding| finding.health != Health::Error), findings })
    }
}

/// Runs a connection's probe, and keeps no evidence. A failure comes with its cause and its cure.
pub(super) fn examine_by_probe(
    app: &App,
    subject: Subject,
    permit: &Permit,
) -> Result<(), (ProbeOutcome, String, String)> {
    let entry = Entry::connection(subject, true);
    let (outcome, reason) = match app.prove(&entry, Depth::Quick, permit) {
        Ok(evidence) => (evidence.outcome, evidence.reason),
        Err(error) => (ProbeOutcome::Failed, Some(error.to_string())),
    };
    let Some(reason) = reason.filter(|_| outcome != ProbeOutcome::Passed) else { return Ok(()) };
    Err(match reason.split_once(CURE_MARK) {
        Some((cause, cure)) => (outcome, cause.into(), cure.into()),
        None => (outcome, reason, format!("`jarvis probe {}` keeps the evidence", entry.name)),
    })
}

fn examine_hooks(app: &App, findings: &[Finding], permit: &Permit) -> Vec<Finding> {
    let is_connected =
        |agent: &Agent| findings.iter().any(|own| own.subject == agent.name() && own.code == "connected");
    let fault = |agent: &Agent| {
        let (_, message, cure) = examine_by_probe(app, Subject::Hooks(*agent), permit).err()?;
        Some(finding(agent.name(), Health::Error, "broken-hook", message, cure))
    };
    jarvis_sys::parallel::map(&Vec::from_iter(Agent::ALL.into_iter().filter(is_connected)), fault)
        .into_iter()
        .flatten()
        .collect()
}

fn examine_evidence(app: &App) -> Vec<Finding> {
    let failed = app
        .registry()
        .into_iter()
        .map(|entry| app.capability(&entry))
        .filter(|own| own.state == State::Failed);
    let probes = failed.take(MAX_LISTED).map(|own| {
        let message = format!("{} failed its last probe: {}", own.name, own.reason.unwrap_or_default());
        finding(
            "probe",
            Health::Warning,
            "failed-probe",
            message,
            format!("when that is mended, run `jarvis probe {}`", own.name),
        )
    });
    let stages = app.serve_health().reasons.into_iter();
    probes
        .chain(stages.map(|reason| {
            finding("serve", Health::Warning, "degraded", reason, "see `jarvis serve --status`")
        }))
        .collect()
}

fn second_memory(app: &App) -> Option<Finding> {
    let (machine, folder) = (app.machine(), &app.world.folder);
    let is_in_use =
        app.has_base() && machine.installed().contains(&Agent::Claude) && machine.has_auto_memory_on(folder);
    let settings = app.short(&machine.folder(Agent::Claude).join("settings.json"));
    let message =
        "Claude Code's auto-memory is still on: a second memory, which other agents do not see".into();
    let cure =
        format!("`jarvis import` takes its notes; then set \"autoMemoryEnabled\": false in {settings}");
    is_in_use.then(|| finding(Agent::Claude.name(), Health::Warning, "auto-memory", message, cure))
}

pub(super) fn finding(
    subject: &str,
    health: Health,
    code: &str,
    message: String,
    cure: impl Into<String>,
) -> Finding {
    let cure = Some(cure.into()).filter(|cure| !cure.is_empty());
    Finding { subject: subject.into(), health, code: code.into(), message, cure }
}

pub(super) fn examine_base(app: &App) -> Vec<Finding> {
    let scopes = match app.scopes() {
        Ok(scopes) => scopes,
        Err(error) => {
            return vec![finding(
                "base",
                Health::Error,
                "no-base",
                error.to_string(),
                error.hint().unwrap_or_default(),
            )];
        }
    };
    let place = app.short(app.base.root());
    let summary = format!("{place} holds {}", counted(scopes.all().len() - 1, "project"));
    let mut findings = vec![finding("base", Health::Ok, "base", summary, "")];
    let mut report = |health, code: &str, message: String, cure: &str| {
        findings.push(finding("base", health, code, message, cure))
    };

    let git = Git::new(app.base.root());
    match git.commit("MERGE_HEAD") {
        _ if !app.base.root().join(".git").exists() => {
            report(
                Health::Warning,
                "no-history",
                format!("{place} is not a git repository"),
                "run `jarvis init`",
            );
        }
        Ok(Some(_)) => report(
            Health::Error,
            "merging",
            "a merge is unfinished".into(),
            &format!("run `git status` in {place}"),
        ),
        Ok(None) => {}
        Err(error) => report(Health::Error, "no-git", error.to_string(), "install git"),
    }
    #[cfg(unix)]
    if app
        .base
        .state()
        .metadata()
        .is_ok_and(|state| std::os::unix::fs::MetadataExt::mode(&state) & 0o077 != 0)
    {
        report(
            Health::Warning,
            "open-state",
            "other users can read the ledger".into(),
            &format!("run `chmod 700 {place}/state`"),
        );
    }
    for file in app.store.damaged_files() {
        let message = format!("a damaged database was set aside as {}", app.short(&file));
        report(Health::Warning, "damaged-database", message, "delete it once you miss nothing");
    }
    if let Err(error) = app.store.check().map_err(|error| app.mending(error.into())) {
        report(Health::Error, "database", error.to_string(), &error.hint().unwrap_or_default());
    }
    let (errors, warnings): (Vec<_>, Vec<_>) =
        super::lint::problems(app, &scopes).into_iter().partition(|problem| problem.is_error());
    for problem in errors.iter().take(MAX_LISTED) {
        report(Health::Error, &problem.code, problem.to_string(), &problem.cure);
    }
    if errors.len() > MAX_LISTED || !warnings.is_empty() {
        let counts =
            format!("{} and {} in all", counted(errors.len(), "error"), counted(warnings.len(), "warning"));
        report(Health::Warning, "lint", counts, "`jarvis lint` lists them");
    }
    let is_absent = |scope: &&Scope| {
        !scope.is_archived()
            && !scope.sources().is_empty()
            && !scopes.source_folders(scope).iter().any(|folder| folder.is_dir())
    };
    let absent: Vec<_> = scopes.all().iter().filter(is_absent).map(Scope::id).collect();
    if !absent.is_empty() {
        let message = format!(
            "no folder is known on this machine for {}",
            jarvis_model::text::clip(&absent.join(", "), 300)
        );
        report(
            Health::Warning,
            "no-source",
            message,
            "run `jarvis project add --id ID` in its checkout, or archive it",
        );
    }
    for module in Module::ALL.iter().filter(|module| module.state(&app.base) == ModuleState::Outdated) {
        report(
            Health::Warning,
            "old-module",
            format!("the {} module has an update", module.name),
            "run `jarvis module update`",
        );
    }
    if !app.base.is_catalogue_current() {
        let message = "the catalogue, which agents without Jarvis read, is behind the files".into();
        report(Health::Warning, "old-catalogue", message, "run `jarvis sync --offline`");
    }
    findings
}

pub(crate) fn examine_agents(app: &App, agents: &[Agent]) -> Vec<Finding> {
    let machine = app.machine();
    let (connections, installed, expected) =
        (app.connections(&machine), machine.installed(), app.hook_command(&Part::ALL));
    let here = Checkout::holding(&jarvis_sys::path::real(&app.world.folder)).map(|checkout| checkout.root);
    let recorded = connections.connected_projects();
    let mut findings = Vec::new();
    for &agent in agents {
        let mut roots: Vec<_> = recorded
            .iter()
            .filter(|(owner, root)| *owner == agent && root.exists())
            .map(|(_, root)| root)
            .collect();
        roots.extend(here.iter().filter(|here| !recorded.contains(&(agent, (*here).clone()))));
        let levels =
            std::iter::once(Level::User).chain(roots.into_iter().map(|root| Level::Project(root.clone())));
        let before = findings.len();
        for inspection in levels.map(|level| connections.inspect(agent, &level, &expected)) {
            if inspection.connected && inspection.faults.is_empty() {
                let parts: Vec<_> = inspection.parts.iter().map(|part| part.name()).collect();
                let message = format!("connected in {} ({})", app.short(&inspection.file), parts.join(", "));
                findings.push(finding(agent.name(), Health::Ok, "connected", message, ""));
            }
            for fault in inspection.faults {
                if !findings[before..].iter().any(|known: &Finding| known.message == fault.message) {
                    findings.push(finding(
                        agent.name(),
                        Health::Error,
                        fault.code,
                        fault.message,
                        fault.cure,
                    ));
                }
            }
        }
        if findings.len() == before && installed.contains(&agent) {
            let (message, cure) = (
                format!("{} is not connected", agent.title()),
                format!("run `jarvis connect {}`", agent.name()),
            );
            findings.push(finding(agent.name(), Health::Warning, "not-connected", message, cure));
        }
    }
    findings
}
