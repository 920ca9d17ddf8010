//! All that a deed is judged by, before any approval is looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jarvis_model::{
    Audience, Confinement, Deed, Effects, HeldRole, Manifest, Objection, Problem, Record, Risk, Run,
    ToolCall, Verdict,
};
use jarvis_policy::{Judgement, Policy, Setting};

use crate::{Bounds, INLINE_CODE};

pub const BROKEN_POLICY: &str = "broken-policy";
/// The programs with which an agent that has only a shell reads and edits a file.
const REPAIR_TOOLS: [&str; 12] =
    ["apply_patch", "cat", "cd", "echo", "grep", "head", "nl", "printf", "rg", "sed", "tail", "tee"];

/// What the agents put before the name of a tool of `jarvis mcp`.
pub const OWN_TOOL_PREFIXES: [&str; 2] = ["mcp__jarvis__", "mcp_jarvis_"];

pub struct Rulebook {
    /// The working folder's.
    pub chain: Chain,
    /// Those of the other projects that the deed runs programs in, each with the folders that it runs them in.
    pub visited: Vec<(Chain, Vec<PathBuf>)>,
    pub commands: &'static [Manifest],
    pub hidden_scopes: Vec<HiddenScope>,
    /// Why a role that the agent holds or starts cannot be used, if so. Then the call does not pass.
    pub broken_role: Option<String>,
    /// Why one of Jarvis's commands needs an approval of what it is about to do, if it does.
    pub question: Option<Objection>,
    /// What a task's agent is kept within, whatever the policy says.
    pub bounds: Option<Bounds>,
    /// Each role's name, with its limits.
    roles: Vec<(String, Confinement)>,
}

/// The policy for work in one chain of scopes.
pub struct Chain {
    pub policy: Policy,
    /// The fault of each of its policy files that has no good version to fall back on.
    pub broken: Vec<Problem>,
}

/// A personal scope that the agent's work is not part of.
#[derive(Clone, Debug)]
pub struct HiddenScope {
    pub id: String,
    pub sources: Vec<PathBuf>,
}

impl Rulebook {
    pub fn new(chain: Chain, commands: &'static [Manifest]) -> Self {
        Self {
            chain,
            visited: Vec::new(),
            commands,
            hidden_scopes: Vec::new(),
            broken_role: None,
            question: None,
            bounds: None,
            roles: Vec::new(),
        }
    }

    /// Returns the rulebook for Jarvis's own commands, which has no policy and at most one question.
    pub fn asking(question: Option<Objection>) -> Self {
        let chain = Chain { policy: Policy::new(Setting::default()), broken: Vec::new() };
        Self { question, ..Self::new(chain, &[]) }
    }

    pub fn confine(&mut self, role: HeldRole) {
        self.roles.push((role.name.clone(), role.confinement.clone()));
        self.visited.iter_mut().for_each(|(chain, _)| chain.policy.confine(role.clone()));
        self.chain.policy.confine(role);
    }

    /// Returns every objection to a deed, denials first.
    ///
    /// A program is judged by the chain that it runs in, and all else by every chain that any program runs in.
    pub fn judge(&self, deed: &Deed) -> Judgement {
        let mut judgement = self.judge_effects(deed);
        judgement.verdicts.extend(self.question.iter().cloned().map(Verdict::Ask));
        judgement
    }

    fn judge_effects(&self, deed: &Deed) -> Judgement {
        let effects = match deed {
            Deed::Command { .. } => return Judgement::default(),
            Deed::ToolCall { effects, .. } | Deed::Check { effects, .. } | Deed::Act { effects, .. } => {
                effects
            }
        };
        if let Some(objection) = self.bounds.as_ref().and_then(|bounds| bounds.objection(deed)) {
            return Judgement { verdicts: vec![Verdict::Deny(objection)], logged: Vec::new() };
        }
        if self.visited.is_empty() {
            return self.judge_in(&self.chain, deed, effects);
        }
        let visit_of = |run: &Run| {
            self.visited
                .iter()
                .position(|(_, folders)| run.folder.as_ref().is_some_and(|folder| folders.contains(folder)))
        };
        let mut parts: BTreeMap<Option<usize>, Vec<Run>> = BTreeMap::new();
        effects.runs.iter().for_each(|run| parts.entry(visit_of(run)).or_default().push(run.clone()));
        let (mut whole, mut part) = (Judgement::default(), Effects::clone(effects));
        for (visit, runs) in parts {
            part.runs = runs;
            let judgement = self.judge_in(visit.map_or(&self.chain, |at| &self.visited[at].0), deed, &part);
            whole.verdicts.extend(judgement.verdicts);
            whole.logged.extend(judgement.logged);
        }
        whole.verdicts.sort_by_key(|verdict| !matches!(verdict, Verdict::Deny(_)));
        let mut seen = BTreeSet::new();
        for verdicts in [&mut whole.verdicts, &mut whole.logged] {
            verdicts
                .retain(|verdict| seen.insert(verdict.objection().map(|objection| objection.rule.clone())));
        }
        whole
    }

    fn judge_in(&self, chain: &Chain, deed: &Deed, effects: &Effects) -> Judgement {
        let mut judgement = chain.policy.judge(effects);
        if let Deed::Check { .. } = deed {
            // A person wrote a check, or has read and trusted it, so its code hides nothing from them.
            judgement
                .verdicts
                .retain(|verdict| verdict.objection().is_some_and(|objection| objection.rule != INLINE_CODE));
        }
        let own = effects.runs.iter().filter(|run| run.program == "jarvis");
        let own = own.flat_map(|run| {
            self.command(run, &chain.policy).into_iter().chain(self.personal_scope(run, effects))
        });
        for verdict in own.chain(self.role_tools(deed)).chain(chain.under_broken_policy(effects)) {
            chain.policy.add_verdict(&mut judgement, verdict);
        }
        judgement.verdicts.sort_by_key(|verdict| !matches!(verdict, Verdict::Deny(_)));
        judgement
    }

    /// Judges a run of `jarvis` by what the command table says of it.
    fn command(&self, run: &Run, policy: &Policy) -> Vec<Verdict> {
        let is_run = |command: &&Manifest| {
            let mut words = run.jarvis_words();
            command.name.split(' ').all(|expected| words.next() == Some(expected))
        };
        let Some(command) = self.commands.iter().filter(is_run).max_by_key(|command| command.name.len())
        else {
            // The server runs whichever command is piped to it.
            let is_unknown = run.jarvis_words().next() == Some("mcp")
                || run.jarvis_words().take(2).any(|word| word.contains(['$', '`', '{']));
            let mut possible = Record::ALL.map(Some).into_iter().chain([None]).filter(|_| is_unknown);
            let means = "a command that is not known beforehand";
            return Vec::from_iter(possible.find_map(|record| self.role_change(record, means)));
        };
        let given = |options: &[&'static str]| {
            let mut words = run.arguments.iter().take_while(|word| *word != "--");
            words.find_map(|word| {
                options.iter().copied().find(|option| word.split('=').next() == Some(option))
            })
        };
        if given(&["--help", "-h"]).is_some() {
            return Vec::new();
        }
        let reserved = match command.audience {
            Audience::PersonOnly | Audience::Assistant => Some(command.name.to_owned()),
            Audience::Agents => {
                given(command.person_only_options).map(|option| format!("{} {option}", command.name))
            }
        };
        if let Some(name) = reserved {
            let reason = format!("only a person may run `jarvis {name}`");
            return vec![Verdict::Deny(objection(
                "person-only",
                reason,
                "ask the user to run it in their own terminal",
            ))];
        }
        if given(command.showing_options).is_some() {
            return Vec::new();
        }
        let changes = !matches!(command.risk, Risk::Shows | Risk::Stops | Risk::RunsCommands);
        let record = run.jarvis_words().next().and_then(Record::of_command);
        if let Some(denial) =
            changes.then(|| self.role_change(record, &format!("`jarvis {}`", command.name))).flatten()
        {
            return vec![denial];
        }
        match command.risk {
            Risk::ChangesBase | Risk::ChangesAgentSettings => {
                let reason = format!("`jarvis {}` changes what agents are told or allowed", command.name);
                vec![Verdict::Ask(objection(
                    "jarvis-change",
                    reason,
                    "show the user the change that you have in mind",
                ))]
            }
            Risk::Delegates => {
                let reason =
                    format!("`jarvis {}` sets another agent to work, at the user's cost", command.name);
                vec![Verdict::Ask(objection(
                    "jarvis-change",
                    reason,
                    "tell the user what you would hand over",
                ))]
            }
            Risk::Remembers | Risk::Records => policy.memory_verdicts(
                command.name,
                named_scopes(run).last(),
                command.risk == Risk::Remembers,
            ),
            Risk::Shows | Risk::Stops | Risk::Syncs | Risk::Approves | Risk::RunsCommands | Risk::Acts => {
                Vec::new()
            }
        }
    }

    /// Keeps Jarvis's own commands from being the way into a personal scope.
    fn personal_scope(&self, run: &Run, effects: &Effects) -> Option<Verdict> {
        let names = |scope: &HiddenScope| {
            let shown =
                run.arguments.windows(2).filter(|pair| pair[0] == "show").map(|pair| pair[1].as_str());
            named_scopes(run).chain(shown).any(|value| value.eq_ignore_ascii_case(&scope.id))
        };
        let looks_into = |scope: &HiddenScope| {
            let mut paths = effects.accesses.iter().map(|access| &access.real).chain(&run.folder);
            paths.any(|path| scope.sources.iter().any(|source| path.starts_with(source)))
        };
        let scope = self.hidden_scopes.iter().find(|scope| names(scope) || looks_into(scope))?;
        let reason = format!("`{}` is a personal scope, and this work is not part of it", scope.id);
        Some(Verdict::Deny(objection("personal-scope", reason, "go on without it")))
    }

    /// What Jarvis writes for an agent shows in no path of the call, so a role's `write` would miss it.
    fn role_change(&self, record: Option<Record>, means: &str) -> Option<Verdict> {
        let (role, _) = self.roles.iter().find(|(_, limits)| !limits.may_change(record))?;
        Some(beyond_role(format!("the role {role} may not make changes with {means}")))
    }

    fn role_tools(&self, deed: &Deed) -> Option<Verdict> {
        let Deed::ToolCall { tool, kind, call, .. } = deed else { return None };
        let own = OWN_TOOL_PREFIXES.iter().find_map(|prefix| tool.strip_prefix(prefix));
        let record = own.and_then(Record::of_command);
        let lacking = || {
            let lacks = |limits: &Confinement| {
                // Leave to record is of no use without the tool, where a sandbox keeps the shell from the base.
                let is_its_means = limits.records.iter().flatten().any(|named| Some(*named) == record);
                !is_its_means
                    && limits.tools.as_ref().zip(*kind).is_some_and(|(tools, kind)| !tools.contains(&kind))
            };
            let (role, _) = self.roles.iter().find(|(_, limits)| lacks(limits))?;
            Some(format!("the role {role} may not use {tool}"))
        };
        let has_text = matches!(call, ToolCall::Other { input, .. } if !input["text"].is_null());
        let writes = record.is_some() && (has_text || own == Some("forget"));
        let unusable = self.broken_role.clone().or_else(lacking).map(beyond_role);
        // The server that runs the command is not told the caller's role.
        let runs_unseen = || {
            let (role, _) = self.roles.iter().find(|(_, limits)| *limits != Confinement::default())?;
            Some(beyond_role(format!("the role {role} may run commands only in its shell, not with {tool}")))
        };
        let unusable =
            unusable.or_else(|| matches!(own, Some("queue" | "experiment")).then(runs_unseen).flatten());
        unusable.or_else(|| writes.then(|| self.role_change(record, tool)).flatten())
    }
}

fn beyond_role(reason: String) -> Verdict {
    Verdict::Deny(objection("role", reason, "keep to your role, and report what you could not do"))
}

impl Chain {
    /// With no way to know what the file protects, only its repair passes.
    fn under_broken_policy(&self, effects: &Effects) -> Option<Verdict> {
        let problem = self.broken.first()?;
        let is_broken = |path: &PathBuf| self.broken.iter().any(|problem| problem.file == *path);
        let is_repair =
            effects.accesses.iter().all(|access| is_broken(&access.path) || is_broken(&access.real));
        let serves_repair = |run: &Run| {
            let mut words = run.jarvis_words();
            REPAIR_TOOLS.contains(&run.program.as_str())
                || matches!(words.next(), Some("lint" | "doctor" | "stop"))
        };
        if is_repair && effects.runs.iter().all(serves_repair) {
            return None;
        }
        let reason = format!("the policy for this folder cannot be read: {problem}");
        Some(Verdict::Deny(objection(
            BROKEN_POLICY,
            reason,
            &format!("repair that file first: {}", problem.cure),
        )))
    }
}

/// Returns the scopes that a run of `jarvis` names in its options.
fn named_scopes(run: &Run) -> impl Iterator<Item = &str> {
    let value = |(at, word): (usize, &'_ String)| {
        let (option, glued) =
            word.split_once('=').map_or((word.as_str(), None), |(option, value)| (option, Some(value.len())));
        let value = glued
            .map(|length| &run.arguments[at][word.len() - length..])
            .or(run.arguments.get(at + 1).map(String::as_str));
        value.filter(|_| ["--project", "--scope"].contains(&option))
    };
    run.arguments.iter().enumerate().filter_map(value).flat_map(|list| list.split(',')).map(str::trim)
}

pub(crate) fn objection(rule: &str, reason: String, safe_path: &str) -> Objection {
    Objection { rule: rule.into(), reason, safe_path: safe_path.into() }
}
