//! Putting a tool call before the gate, and telling the agent the outcome.

use jarvis_agents::hook::{Decision, Event};
use jarvis_gate::{Refusal, RefusalKind};
use jarvis_model::text::clip;
use jarvis_model::{Action, Actor, Agent, ApprovalId, Caller, Deed, Digest, Part, ToolCall};

use super::Call;
use super::memory::Memory;
use crate::rulebook::Gathered;

const MAX_REASON_BYTES: usize = 2_000;
/// A prompt that gets a no is never heard of again, so only so many are remembered.
const MAX_PROMPTED: usize = 64;

/// What the gate said of a call that is about to run.
#[derive(Default)]
pub(super) struct Ruling {
    pub decision: Option<Decision>,
    pub request: Option<ApprovalId>,
    pub spent_an_approval: bool,
}

impl Call<'_> {
    pub(super) fn judge(
        &self,
        Gathered { rulebook, realm, .. }: &Gathered,
        tool: &str,
        call: &ToolCall,
    ) -> Ruling {
        let gate = self.app.gate();
        // A stop is for every connected agent, whichever parts are connected.
        let refusal = if self.guards() {
            match gate.decide(rulebook, &self.action(tool, call, realm)) {
                Ok(permit) => {
                    return Ruling { spent_an_approval: permit.spent_an_approval(), ..Ruling::default() };
                }
                Err(refusal) => Some(*refusal),
            }
        } else {
            gate.stop_refusal(Some(&self.payload.session))
        };
        refusal.map(|refusal| self.tell(refusal)).unwrap_or_default()
    }

    /// Follows a call from Claude Code's own prompt to its end, and notes a command that failed.
    ///
    /// No event reports the answer at that prompt. That the call has run is the yes.
    pub(super) fn follow_call(&self, ruling: &Ruling, memory: &mut Memory) {
        let key = |call: &ToolCall| Digest::of([format!("{call:?}")]).short().to_owned();
        match &self.payload.event {
            _ if !self.guards() => {}
            Event::BeforeTool { call, .. } => {
                match ruling.request.filter(|_| self.connection.agent == Agent::Claude) {
                    Some(id) => {
                        memory.prompted.retain(|_, older| *older > id.number() - MAX_PROMPTED as i64);
                        memory.prompted.insert(key(call), id.number());
                    }
                    None if memory.prompted.is_empty() => {}
                    None => drop(memory.prompted.remove(&key(call))),
                }
            }
            Event::AfterTool { tool, call, failed } => {
                if !memory.prompted.is_empty()
                    && let Some(id) = memory.prompted.remove(&key(call))
                {
                    let _ = self.app.gate().settle_as_run(id);
                }
                if *failed {
                    self.app.gate().note_failure(&self.action(tool, call, ""));
                }
            }
            _ => {}
        }
    }

    fn guards(&self) -> bool {
        self.connection.parts.contains(&Part::Guard)
    }

    fn action<'c>(&'c self, tool: &'c str, call: &'c ToolCall, realm: &'c str) -> Action<'c> {
        let caller = Caller {
            agent: self.connection.agent,
            session: &self.payload.session,
            payload: self.payload.call.as_ref(),
            tool_use: self.payload.tool_use.as_deref(),
            parent_tool_use: self.payload.parent_tool_use.as_deref(),
            in_project: self.connection.in_project,
        };
        Action {
            actor: Actor::Hook(caller),
            deed: Deed::ToolCall { tool, kind: self.payload.tool_kind(), call, effects: &self.effects },
            folder: &self.here.path,
            project: self.here.project(),
            realm,
        }
    }

    fn tell(&self, Refusal { objection, kind }: Refusal) -> Ruling {
        let reason = jarvis_model::redact(&clip(objection.reason.trim_end_matches('.'), MAX_REASON_BYTES));
        let why = format!(
            "({}): {reason}. Safe path: {}.",
            objection.rule,
            objection.safe_path.trim_end_matches('.')
        );
        let (decision, request) = match kind {
            RefusalKind::Deny => (Decision::Block(format!("Jarvis blocked this {why}")), None),
            RefusalKind::Stopped => (Decision::Halt(format!("Jarvis blocked this {why}")), None),
            RefusalKind::Ask(id) => {
                let jarvis = self.app.invocation();
                let way = match id {
                    Some(id) => format!(
                        "Or the user can run `{jarvis} approve {id}`, and the same call then passes once."
                    ),
                    None => format!(
                        "The user can run it by hand, or `{jarvis} doctor` to see why it cannot be approved."
                    ),
                };
                (Decision::Ask(format!("Jarvis needs the user's yes for this {why} {way}")), id)
            }
        };
        Ruling { decision: Some(decision), request, spent_an_approval: false }
    }
}
