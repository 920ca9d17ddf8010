//! The one gate: the stop flag, policy, approvals, the record, and only then a permit.
//! Internal: no stable interface.
//!
//! This crate knows nothing of agents' formats or of the base's files: it is handed the rules that apply.

mod answers;
mod approvals;
mod bounds;
mod proposals;
mod record;
mod rulebook;
#[cfg(test)]
mod tests;

pub use answers::{Answered, Extent, Reply, can_be_granted};
use approvals::Cleared;
pub use bounds::Bounds;
use jarvis_model::{
    Action, ApprovalId, CheckStatus, Deed, Digest, Entry, Happening, Leave, Objection, Verdict,
};
use jarvis_store::{Registry, RegistryError, Store, StoreError};
use jiff::Timestamp;
pub use rulebook::{BROKEN_POLICY, Chain, HiddenScope, OWN_TOOL_PREFIXES, Rulebook};

/// The rule that keeps a repository's own commands from running until a person has read them.
pub const UNTRUSTED_COMMAND: &str = "untrusted-command";
pub const STOPPED: &str = "stopped";
/// A call that is not understood may hide anything, so no grant lifts this rule.
pub const UNCLEAR: &str = "unclear";
/// Each skill from the inbox is approved by its own content, so no grant lifts this rule either.
pub const INBOX_ACCEPT: &str = "inbox-accept";
/// Nor this one, since each plan of a task is approved as it stands.
pub const TASK_PLAN: &str = "task-plan";
pub const WAVE_PLAN: &str = "wave-plan";
pub const QUEUE_JUMP: &str = "queue-jump";
pub const MISSION_PLAN: &str = "mission-plan";
pub const PRINT_JOB: &str = "print-job";
/// What a model proposes after it has read someone else's text may be that text's wish.
pub const AFTER_UNTRUSTED: &str = "after-untrusted";
/// An act of the body that no grant describes narrowly enough.
pub const BEYOND_GRANTS: &str = "beyond-grants";
/// The rules for which each request needs an approval of its own.
const ONLY_ONCE: [&str; 8] =
    [INBOX_ACCEPT, TASK_PLAN, WAVE_PLAN, QUEUE_JUMP, MISSION_PLAN, PRINT_JOB, AFTER_UNTRUSTED, BEYOND_GRANTS];
/// The rules that are put before a person ahead of the action, and whose answer lasts for days.
const PROPOSED: [&str; 4] = [TASK_PLAN, WAVE_PLAN, QUEUE_JUMP, MISSION_PLAN];
const INLINE_CODE: &str = "inline-code";

pub struct Gate<'a> {
    pub store: &'a Store,
    /// False where Jarvis may keep no state, and for commands that only show.
    pub records: bool,
    pub now: Timestamp,
}

/// Proof that the gate let one action through.
///
/// Only the gate creates a permit. A change of the base uses it up, and work of many steps borrows it.
#[must_use]
#[derive(Debug)]
pub struct Permit {
    entry: Entry,
}

impl Permit {
    /// Returns whether a one-time approval was spent on this, so that the action would not pass a second time.
    pub fn spent_an_approval(&self) -> bool {
        matches!(self.entry.happening, Happening::Decision { leave: Some(Leave::Approval), .. })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub objection: Objection,
    pub kind: RefusalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// It waits for a person's yes, under this ID if the request could be stored.
    Ask(Option<ApprovalId>),
    Deny,
    Stopped,
}

impl Gate<'_> {
    /// Judges an action and records the verdict. State that cannot be read or written weakens no verdict.
    pub fn decide(&self, rulebook: &Rulebook, action: &Action) -> Result<Permit, Box<Refusal>> {
        let (outcome, rules) = self.weigh(rulebook, action);
        let (verdict, leave, approval) = match &outcome {
            Ok(Cleared { leave, approval }) => (Verdict::NoOpinion, *leave, *approval),
            Err(Refusal { objection, kind: RefusalKind::Ask(id) }) => {
                (Verdict::Ask(objection.clone()), None, *id)
            }
            Err(Refusal { objection, .. }) => (Verdict::Deny(objection.clone()), None, None),
        };
        // A check on which no rule fired is recorded once, with its outcome.
        let is_news = !rules.is_empty() || !matches!(action.deed, Deed::Check { .. });
        let entry = self.decision(action, verdict, rules, leave, approval);
        if is_news {
            self.record(&entry);
        }
        outcome.map(|_| Permit { entry }).map_err(Box::new)
    }

    /// Does the same for one of Jarvis's own commands, on which no policy file bears.
    pub fn decide_own(&self, action: &Action) -> Result<Permit, Box<Refusal>> {
        self.decide(&Rulebook::asking(None), action)
    }

    /// Returns the same gate for a caller that records the action in another way.
    #[must_use]
    pub fn unrecorded(self) -> Self {
        Self { records: false, ..self }
    }

    /// Returns the refusal of everything that a stopped session, or anyone after `jarvis stop`, asks for.
    pub fn stop_refusal(&self, session: Option<&str>) -> Option<Refusal> {
        self.store.is_stopped(session).then(|| Refusal {
            objection: Objection {
                rule: STOPPED.into(),
                reason: "this work was stopped with `jarvis stop`".into(),
                safe_path: match session {
                    Some(_) => "do nothing more; only the user can lift it, with `jarvis resume`".into(),
                    None => "`jarvis resume` lifts the stop".into(),
                },
            },
            kind: RefusalKind::Stopped,
        })
    }

    /// Uses up a check's permit, and records what the check showed about `rules`.
    pub fn conclude_check(&self, permit: Permit, rules: Vec<String>, status: CheckStatus) {
        let key = format!("{}c", permit.entry.key);
        self.record(&Entry { key, happening: Happening::Check { rules, status }, ..permit.entry });
    }

    /// Records that the sandbox's proxy turned away the command that a permit was for.
    pub fn note_egress(&self, permit: &Permit, target: &str, objection: Objection) {
        let (rules, verdict) = (vec![objection.rule.clone()], Verdict::Deny(objection));
        self.record(&Entry {
            key: format!("{}{}", permit.entry.key, Digest::of([target]).short()),
            time: self.now,
            summary: format!("connect to {target}"),
            happening: Happening::Decision {
                tool: "sandbox".into(),
                verdict,
                rules,
                leave: None,
                approval: None,
            },
            ..permit.entry.clone()
        });
    }

    #[expect(clippy::disallowed_methods, reason = "this is the one door")]
    fn change_registry<T>(
        &self,
        change: impl FnOnce(&Registry) -> Result<T, RegistryError>,
    ) -> Result<T, StoreError> {
        self.store.change_registry(self.now, change)
    }

    /// Returns the outcome, and every rule that fired.
    fn weigh(&self, rulebook: &Rulebook, action: &Action) -> (Result<Cleared, Refusal>, Vec<String>) {
        let heeds_stop = match action.deed {
            Deed::Command { manifest, only_shows, .. } => !only_shows && !manifest.while_stopped,
            Deed::Act { manifest, .. } => !manifest.while_stopped,
            Deed::ToolCall { .. } | Deed::Check { .. } => true,
        };
        if let Some(refusal) = heeds_stop.then(|| self.stop_refusal(action.actor.session())).flatten() {
            let rules = vec![refusal.objection.rule.clone()];
            return (Err(refusal), rules);
        }
        let judgement = rulebook.judge(&action.deed);
        let fired = judgement.verdicts.iter().chain(&judgement.logged).filter_map(Verdict::objection);
        let mut rules: Vec<_> = fired.map(|objection| objection.rule.clone()).collect();
        let (mut asks, mut leave) = (Vec::new(), Leave::LogOnly);
        let is_contained = |ask: &Objection| {
            rulebook.bounds.as_ref().is_some_and(|bounds| bounds.contains(&action.deed, ask))
        };
        for verdict in judgement.verdicts {
            match verdict {
                Verdict::Deny(objection) => {
                    return (Err(Refusal { objection, kind: RefusalKind::Deny }), rules);
                }
                Verdict::Ask(objection) if is_contained(&objection) => leave = Leave::Contained,
                Verdict::Ask(objection) => asks.push(objection),
                Verdict::NoOpinion => {}
            }
        }
        if let Some(refusal) = self.distrust(&action.deed) {
            rules.insert(0, refusal.objection.rule.clone());
            return (Err(refusal), rules);
        }
        let unopposed = Cleared { leave: (!rules.is_empty()).then_some(leave), approval: None };
        (if asks.is_empty() { Ok(unopposed) } else { self.clear(action, asks) }, rules)
    }
}
