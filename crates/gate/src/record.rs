//! What the ledger and a person are told of an action. No secret that can be recognised is in either.

use std::borrow::Cow;

use jarvis_model::text::{clip, one_line};
use jarvis_model::{
    ActOutcome, Action, Actor, Approval, ApprovalId, Deed, Digest, Effects, Entry, Happening, Leave,
    Objection, Request, Rewrite, ToolCall, Verdict, redact,
};

use crate::{Gate, Permit};

/// Routine entries are nearly all of the ledger, so they are kept short.
const MAX_ROUTINE_BYTES: usize = 200;
pub(crate) const MAX_SUMMARY_BYTES: usize = 500;
const MAX_SHOWN_BYTES: usize = 16_000;
const MAX_SESSION_BYTES: usize = 200;
/// Programs that say nothing of what a line is for.
const INCIDENTAL: [&str; 12] =
    ["echo", "env", "head", "nice", "nohup", "printf", "sleep", "sudo", "tail", "tee", "time", "timeout"];

impl Gate<'_> {
    /// Notes that an agent's shell command failed, as material for `jarvis log --recurring`.
    pub fn note_failure(&self, action: &Action) {
        let Deed::ToolCall { call: ToolCall::Shell { .. }, effects, .. } = action.deed else { return };
        let Some(run) = effects.runs.iter().find(|run| !INCIDENTAL.contains(&run.program.as_str())) else {
            return;
        };
        let is_subcommand =
            |word: &&String| word.starts_with(char::is_alphabetic) && !word.contains(['/', '.', ' ', '=']);
        let subject = run
            .arguments
            .first()
            .filter(is_subcommand)
            .map_or(run.program.clone(), |word| format!("{} {word}", run.program));
        self.record(&self.entry(
            action,
            MAX_ROUTINE_BYTES,
            Happening::Failure { subject: summarise(&subject, 60) },
        ));
    }

    /// Records what came of an act, under a key by which it is found again.
    pub fn note_act(&self, action: &Action, key: &str, outcome: ActOutcome, observed: &str) {
        let Deed::Act { manifest, .. } = action.deed else { return };
        let (command, observed) = (manifest.name.into(), summarise(observed, MAX_SUMMARY_BYTES));
        let entry = self.entry(action, MAX_SUMMARY_BYTES, Happening::Act { command, outcome, observed });
        self.record(&Entry { key: key.into(), ..entry });
    }

    /// Uses up the permit for a call to a model, and records what the call took.
    pub fn conclude_model_call(&self, permit: Permit, happening: Happening) {
        let key = format!("{}m", permit.entry.key);
        self.record(&Entry { key, happening, ..permit.entry });
    }

    #[expect(clippy::disallowed_methods, reason = "this is the one door")]
    pub(crate) fn record(&self, entry: &Entry) {
        if self.records {
            let _ = self.store.record(entry);
        }
    }

    pub(crate) fn decision(
        &self,
        action: &Action,
        mut verdict: Verdict,
        rules: Vec<String>,
        leave: Option<Leave>,
        approval: Option<ApprovalId>,
    ) -> Entry {
        if let Verdict::Ask(objection) | Verdict::Deny(objection) = &mut verdict {
            objection.reason = summarise(&objection.reason, MAX_SUMMARY_BYTES);
            objection.safe_path = summarise(&objection.safe_path, MAX_SUMMARY_BYTES);
        }
        let tool = match action.deed {
            Deed::ToolCall { tool, .. } => clip(tool, 100).into(),
            Deed::Command { .. } | Deed::Act { .. } => "command".into(),
            Deed::Check { .. } => "check".into(),
        };
        let limit = if rules.is_empty() && action.actor.session().is_some() {
            MAX_ROUTINE_BYTES
        } else {
            MAX_SUMMARY_BYTES
        };
        self.entry(
            action,
            limit,
            Happening::Decision { tool, verdict, rules, leave, approval: approval.map(|id| id.to_string()) },
        )
    }

    pub(crate) fn answer_entry(&self, approval: &Approval, approved: bool) -> Entry {
        let Request { rules, summary, folder, project, session, .. } = approval.request.clone();
        Entry {
            key: self.fresh_key(&summary),
            time: self.now,
            source: "user".into(),
            session,
            project,
            folder,
            summary: summarise(summary.lines().next().unwrap_or_default(), MAX_SUMMARY_BYTES),
            happening: Happening::Answer { approval: approval.id.to_string(), rules, approved },
        }
    }

    pub(crate) fn entry(&self, action: &Action, limit: usize, happening: Happening) -> Entry {
        let summary = summarise(&describe(&action.deed), limit);
        let key = match action.actor {
            // The two hooks of one call make one entry, unless they fared differently.
            Actor::Hook(caller) if let Some(payload) = caller.payload => {
                Digest::of([payload.as_str(), &format!("{happening:?}")]).as_str()[..24].into()
            }
            Actor::Hook(_)
            | Actor::CommandLine
            | Actor::Mcp
            | Actor::Hud
            | Actor::Task(_)
            | Actor::Voice
            | Actor::Assistant => self.fresh_key(&summary),
        };
        Entry {
            key,
            time: self.now,
            source: action.actor.source().into(),
            session: action.actor.session().map(|session| clip(session, MAX_SESSION_BYTES).into()),
            project: action.project.map(String::from),
            folder: action.folder.to_string_lossy().into_owned().into(),
            summary,
            happening,
        }
    }

    fn fresh_key(&self, summary: &str) -> String {
        Digest::of([&self.now.as_nanosecond().to_string(), &std::process::id().to_string(), summary]).as_str()
            [..24]
            .into()
    }
}

/// Returns what a person is shown: the whole command, or the file with what would go into it.
pub(crate) fn request(action: &Action, asks: &[Objection]) -> Request {
    let prefixed = |sign: char, text: &str| {
        clip(text, MAX_SHOWN_BYTES).lines().map(|line| format!("\n{sign} {line}")).collect::<String>()
    };
    let change = match action.deed {
        Deed::ToolCall { call: ToolCall::Write { rewrite, .. }, .. } => match rewrite {
            Rewrite::Whole(text) | Rewrite::Other(text) => prefixed('+', text),
            Rewrite::Replace(edits) => {
                edits.iter().take(100).map(|(old, new)| prefixed('-', old) + &prefixed('+', new)).collect()
            }
        },
        Deed::ToolCall { call: ToolCall::Patch { text }, .. } => prefixed(' ', text),
        Deed::ToolCall { call: ToolCall::Other { input, .. }, .. } => prefixed(' ', &input.to_string()),
        Deed::Act { detail, .. } => prefixed('|', detail),
        Deed::ToolCall { .. } | Deed::Command { .. } | Deed::Check { .. } => String::new(),
    };
    let whole = describe(&action.deed) + change.as_str();
    let cut =
        if whole.len() > MAX_SHOWN_BYTES { "\n(cut here: the call is longer than can be shown)" } else { "" };
    Request {
        rules: asks.iter().map(|ask| ask.rule.clone()).collect(),
        reasons: asks.iter().map(|ask| summarise(&ask.reason, MAX_SUMMARY_BYTES)).collect(),
        summary: redact(&clip(&whole, MAX_SHOWN_BYTES)) + cut,
        folder: action.folder.to_string_lossy().into_owned().into(),
        project: action.project.map(String::from),
        realm: action.realm.into(),
        source: action.actor.source().into(),
        session: action.actor.session().map(String::from),
    }
}

/// Returns a command's line, or any other call's paths. What a file tool would write is left out.
fn describe<'a>(deed: &Deed<'a>) -> Cow<'a, str> {
    let paths = |effects: &Effects| {
        effects
            .accesses
            .iter()
            .take(10)
            .map(|access| access.path.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ")
    };
    match *deed {
        Deed::ToolCall { call: ToolCall::Shell { command, .. }, .. } => command.into(),
        Deed::ToolCall { call: ToolCall::Delegate { role, .. }, .. } => {
            role.as_deref().unwrap_or_default().into()
        }
        Deed::ToolCall { effects, .. } => paths(effects).into(),
        Deed::Command { line, .. } | Deed::Act { line, .. } | Deed::Check { command: line, .. } => {
            line.into()
        }
    }
}

/// Secrets are masked before the text is cut, so that no half of one is left unrecognised.
fn summarise(text: &str, limit: usize) -> String {
    clip(&one_line(&redact(&clip(text, limit * 8))), limit).into()
}
