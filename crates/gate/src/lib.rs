//! The one gate: policy, then approvals, then the record, and only then a permit. Internal: no stable interface.
//!
//! This crate knows nothing of agents' formats or of the base's files: it is handed the policy that applies.

mod person_only;
#[cfg(test)]
mod tests;

use jarvis_model::text::{clip, one_line};
use jarvis_model::{
    Action, Actor, CheckStatus, Deed, Digest, Effects, Entry, Happening, Manifest, Objection, Problem,
    Verdict, redact,
};
use jarvis_policy::Policy;
use jarvis_store::Store;
use jiff::Timestamp;

/// The rule that keeps a repository's own commands from running until a person has read them.
pub const UNTRUSTED_COMMAND: &str = "untrusted-command";
const MAX_SUMMARY_BYTES: usize = 500;

pub struct Gate<'a> {
    pub policy: &'a Policy,
    /// A fault that makes one of the policy files for this action unusable.
    pub broken_policy: Option<&'a Problem>,
    pub commands: &'a [Manifest],
    pub store: &'a Store,
    /// False where there is no base to keep a ledger in, and for commands that only show.
    pub records: bool,
    pub now: Timestamp,
}

/// Proof that the gate had nothing against one action.
///
/// Only the gate creates a permit, and acting uses it up.
#[must_use]
#[derive(Debug)]
pub struct Permit {
    action: Action,
}

/// A verdict other than no opinion.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub objection: Objection,
    /// Whether a person's yes would lift it.
    pub asks: bool,
}

impl Gate<'_> {
    /// Judges an action and records the verdict. A ledger that cannot be written changes no verdict.
    pub fn decide(&self, action: Action) -> Result<Permit, Box<Refusal>> {
        let (tool, verdict) = match &action.deed {
            Deed::Command(_) => ("command", Verdict::NoOpinion),
            Deed::ToolCall { tool, effects } => (tool.as_str(), self.judge(effects)),
            Deed::Check { effects, needs_grant } => {
                ("check", self.judge(effects).or_stricter(self.judge_trust(needs_grant.as_ref())))
            }
        };
        // A check that passes the gate is recorded once, with its outcome.
        if verdict != Verdict::NoOpinion || !matches!(action.deed, Deed::Check { .. }) {
            self.record(&action, Happening::Decision { tool: summarise(tool), verdict: verdict.clone() });
        }
        match verdict {
            Verdict::NoOpinion => Ok(Permit { action }),
            Verdict::Ask(objection) => Err(Box::new(Refusal { objection, asks: true })),
            Verdict::Deny(objection) => Err(Box::new(Refusal { objection, asks: false })),
        }
    }

    /// Uses up a check's permit, and records what the check showed about `rules`.
    pub fn conclude_check(&self, permit: Permit, rules: Vec<String>, status: CheckStatus) {
        self.record(&permit.action, Happening::Check { rules, status });
    }

    fn judge(&self, effects: &Effects) -> Verdict {
        let broken = self
            .broken_policy
            .map_or(Verdict::NoOpinion, |problem| judge_under_broken_policy(problem, effects));
        self.policy
            .judge(effects)
            .or_stricter(person_only::judge(self.commands, &effects.runs))
            .or_stricter(broken)
    }

    fn judge_trust(&self, digest: Option<&Digest>) -> Verdict {
        let reason = match digest.map(|digest| self.store.is_granted(UNTRUSTED_COMMAND, digest)) {
            None | Some(Ok(true)) => return Verdict::NoOpinion,
            Some(Ok(false)) => "this command comes from the repository, and has not been trusted".into(),
            Some(Err(error)) => {
                format!("this command comes from the repository, and its trust cannot be read: {error}")
            }
        };
        let safe_path = "a person can read and approve it with `jarvis project trust`".into();
        Verdict::Ask(Objection { rule: UNTRUSTED_COMMAND.into(), reason, safe_path })
    }

    fn record(&self, action: &Action, mut happening: Happening) {
        if !self.records {
            return;
        }
        if let Happening::Decision { verdict: Verdict::Ask(objection) | Verdict::Deny(objection), .. } =
            &mut happening
        {
            objection.reason = summarise(&objection.reason);
        }
        let (source, session, call) = match &action.actor {
            Actor::CommandLine => ("cli", None, None),
            Actor::Hook { agent, session, call } => {
                (agent.name(), Some(clip(session, 100).into()), call.clone())
            }
        };
        let summary = summarise(&action.summary);
        let moment =
            || Digest::of([&self.now.as_nanosecond().to_string(), &std::process::id().to_string(), &summary]);
        let entry = Entry {
            key: call.unwrap_or_else(moment).as_str()[..32].into(),
            time: self.now,
            source: source.into(),
            session,
            project: action.project.clone(),
            folder: action.folder.to_string_lossy().into_owned().into(),
            summary,
            happening,
        };
        let _ = self.store.record(&entry);
    }
}

/// With no way to know what the file protects, only its repair passes.
fn judge_under_broken_policy(problem: &Problem, effects: &Effects) -> Verdict {
    let is_repair =
        effects.accesses.iter().all(|access| access.path == problem.file || access.real == problem.file);
    if is_repair && (effects.runs.is_empty() || !effects.accesses.is_empty()) {
        return Verdict::NoOpinion;
    }
    Verdict::Deny(Objection {
        rule: "broken-policy".into(),
        reason: format!("the policy for this folder cannot be read: {problem}"),
        safe_path: format!("repair that file first: {}", problem.cure),
    })
}

/// Secrets are masked before the text is cut, so that no half of one is left unrecognised.
fn summarise(text: &str) -> String {
    clip(&one_line(&redact(&clip(text, MAX_SUMMARY_BYTES * 8))), MAX_SUMMARY_BYTES).into()
}
