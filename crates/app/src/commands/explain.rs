//! `jarvis explain`.

use std::path::{Path, PathBuf};

use jarvis_gate::{Permit, Rulebook};
use jarvis_knowledge::Library;
use jarvis_model::{
    AccessKind, Action, Actor, Agent, Deed, Effects, Grant, Manifest, Problem, ToolCall, ToolKind, Verdict,
    redact,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::agent_parser;
use crate::rulebook::{Gathered, Standpoint};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show what a shell command would do and what the guard would say, without running it.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Explain {
    /// The whole line, in quotes
    pub command: String,
    /// Judge it as run in this folder [default: the working folder]
    #[arg(long, alias = "cwd", value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Judge it as this agent's call
    #[arg(long, value_parser = agent_parser(), ignore_case = true)]
    pub agent: Option<Agent>,
    /// Judge it under this role
    #[arg(long, value_name = "NAME")]
    pub role: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Explained {
    pub command: String,
    pub folder: PathBuf,
    pub project: Option<String>,
    /// Each program that would start, in order. A wrapper and the program inside it are one each.
    pub segments: Vec<Segment>,
    pub effects: Vec<EffectView>,
    /// The policy's answer, before any grant or stop.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// What further rules say.
    pub others: Vec<Verdict>,
    /// What the rules that only log would have said.
    pub logged: Vec<Verdict>,
    /// The grants that lift an Ask here.
    pub grants: Vec<Grant>,
    pub stopped: bool,
    /// The errors in policy files.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Segment {
    pub program: String,
    pub arguments: Vec<String>,
    /// Null if it cannot be known.
    pub folder: Option<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EffectView {
    /// `read`, `write`, `delete`, `send`, or a hazard such as `inline_code`.
    pub kind: &'static str,
    /// The path, the host, or the program with the hazard.
    pub target: String,
    /// Where the path leads, if it goes through a symlink.
    pub real: Option<PathBuf>,
    pub recursive: bool,
}

impl View for Explained {}

impl Command for Explain {
    const MANIFEST: Manifest = shows("explain");
    type View = Explained;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Explained, AppError> {
        let folder =
            self.folder.map_or_else(|| app.world.folder.clone(), |folder| app.world.resolve(&folder));
        let call = ToolCall::Shell { command: self.command.clone(), folder: None };
        let (effects, scopes) = (app.effects(&call, &folder), app.load_scopes());
        let (library, here) = (Library::new(&scopes), scopes.locate(&folder));
        let standpoint = Standpoint { agent: self.agent, ..Standpoint::at(&library, &here, &effects) };
        let Gathered { mut rulebook, faults, realm } = standpoint.gather(app, &library);
        if let Some(name) = &self.role {
            let role = standpoint.role(&library, name).ok_or_else(|| super::role::no_such_role(name))?;
            standpoint.confine(&mut rulebook, &role, Vec::new());
        }
        let deed =
            Deed::ToolCall { tool: "the shell", kind: Some(ToolKind::Shell), call: &call, effects: &effects };
        let judgement = rulebook.judge(&deed);
        let action = Action {
            actor: Actor::CommandLine,
            deed,
            folder: &here.path,
            project: here.project(),
            realm: &realm,
        };
        let mut grants = app.gate().grants_over(&action);
        grants.retain(|grant| {
            judgement
                .verdicts
                .iter()
                .any(|verdict| matches!(verdict, Verdict::Ask(ask) if ask.rule == grant.terms.rule))
        });
        let mut verdicts = judgement.verdicts.into_iter();
        let screen = Screen { rulebook: &rulebook, command: &self.command };
        Ok(Explained {
            project: here.project().map(String::from),
            segments: screen.segments(&effects),
            effects: screen.effects(&effects),
            verdict: verdicts.next().unwrap_or(Verdict::NoOpinion),
            others: verdicts.collect(),
            logged: judgement.logged,
            grants,
            stopped: app.store.is_stopped(None),
            problems: faults.in_chain.into_iter().chain(faults.elsewhere).collect(),
            folder,
            command: redact(&self.command),
        })
    }
}

/// Keeps a glob from listing a private folder for whoever asks.
struct Screen<'a> {
    rulebook: &'a Rulebook,
    command: &'a str,
}

impl Screen<'_> {
    fn hides(&self, path: &Path) -> bool {
        let is_typed = path.file_name().is_none_or(|name| self.command.contains(&*name.to_string_lossy()));
        !is_typed && path.parent().is_some_and(|folder| self.rulebook.chain.policy.is_private(folder))
    }

    fn segments(&self, effects: &Effects) -> Vec<Segment> {
        let segment = |run: &jarvis_model::Run| {
            let folder = run.folder.clone().unwrap_or_default();
            let shown = |word: &String| {
                if self.hides(&folder.join(word)) { "(private)".into() } else { redact(word) }
            };
            let mut arguments: Vec<_> = run.arguments.iter().map(shown).collect();
            arguments.dedup_by(|one, other| one == "(private)" && one == other);
            Segment { program: run.program.clone(), arguments, folder: run.folder.clone() }
        };
        effects.runs.iter().map(segment).collect()
    }

    fn effects(&self, effects: &Effects) -> Vec<EffectView> {
        let plain =
            |kind, target: &str| EffectView { kind, target: redact(target), real: None, recursive: false };
        let accesses =
            effects.accesses.iter().filter(|access| !self.hides(&access.path)).map(|access| EffectView {
                kind: match access.kind {
                    AccessKind::Read => "read",
                    AccessKind::Write => "write",
                    AccessKind::Delete => "delete",
                },
                target: access.path.to_string_lossy().into(),
                real: (access.real != access.path).then(|| access.real.clone()),
                recursive: access.recursive,
            });
        let sends = effects.sends.iter().map(|host| plain("send", host));
        let hazards = effects.hazards.iter().map(|hazard| plain(hazard.kind.name(), &hazard.source));
        accesses.chain(sends).chain(hazards).collect()
    }
}
