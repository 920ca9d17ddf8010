//! Clearing an Ask with a grant or an approval, or else putting it before a person.

use jarvis_model::{
    Action, Actor, ApprovalId, ApprovalState, Caller, Deed, Digest, Grant, Leave, Objection, Terms,
};
use jarvis_store::{Registry, RegistryError};
use jiff::{SignedDuration, Timestamp};

use crate::{Gate, Refusal, RefusalKind, UNTRUSTED_COMMAND, record};

/// How long a request waits for its answer, and a rejection stands.
pub(crate) const WAITING_TIME: SignedDuration = SignedDuration::from_hours(24);
/// How long the other hooks of the call that used an approval have to arrive.
const SAME_CALL_TIME: SignedDuration = SignedDuration::from_secs(60);

/// Why an action passes although a rule fired, if one did.
pub(crate) struct Cleared {
    pub leave: Option<Leave>,
    pub approval: Option<ApprovalId>,
}

enum Standing {
    Passes(ApprovalId),
    Rejected(ApprovalId),
    Waits(ApprovalId),
}

impl Gate<'_> {
    pub(crate) fn clear(&self, action: &Action, mut asks: Vec<Objection>) -> Result<Cleared, Refusal> {
        let grants = self.grants_over(action);
        asks.retain(|ask| grants.iter().all(|grant| grant.terms.rule != ask.rule));
        let Some(mut objection) = asks.first().cloned() else {
            return Ok(Cleared { leave: Some(Leave::Grant), approval: None });
        };
        objection.reason = asks.iter().map(|ask| ask.reason.as_str()).collect::<Vec<_>>().join("; and ");
        let consult = |registry: &Registry| self.consult(registry, action, &asks);
        let kind = match self.records.then(|| self.change_registry(consult)) {
            Some(Ok(Standing::Passes(id))) => {
                return Ok(Cleared { leave: Some(Leave::Approval), approval: Some(id) });
            }
            Some(Ok(Standing::Waits(id))) => RefusalKind::Ask(Some(id)),
            Some(Ok(Standing::Rejected(id))) => {
                objection.reason = format!("the user rejected this as {id} ({})", objection.reason);
                RefusalKind::Deny
            }
            Some(Err(error)) => {
                objection.reason = format!("{}; and no request could be stored: {error}", objection.reason);
                RefusalKind::Ask(None)
            }
            None => RefusalKind::Ask(None),
        };
        Err(Refusal { objection, kind })
    }

    /// Returns the grants that hold for an action, whatever their rule. If they cannot be read, none does.
    pub fn grants_over(&self, action: &Action) -> Vec<Grant> {
        let mut grants = self.store.read_registry(self.now, |registry| registry.grants()).unwrap_or_default();
        grants.retain(|grant| covers(&grant.terms, action));
        grants
    }

    /// Refuses a repository's command that no person has trusted.
    pub(crate) fn distrust(&self, deed: &Deed) -> Option<Refusal> {
        let Deed::Check { needs_grant: Some(digest), .. } = deed else { return None };
        let reason = match self.trusts(digest) {
            Ok(true) => return None,
            Ok(false) => "this command comes from a repository or the inbox, and has not been trusted".into(),
            Err(error) => {
                format!(
                    "this command comes from a repository or the inbox, and its trust cannot be read: {error}"
                )
            }
        };
        let safe_path =
            "use `jarvis verify --sandbox`, or a person can read and approve it with `jarvis project trust`"
                .into();
        Some(Refusal {
            objection: Objection { rule: UNTRUSTED_COMMAND.into(), reason, safe_path },
            kind: RefusalKind::Ask(None),
        })
    }

    /// Returns whether a person has trusted the repository's command with this digest.
    pub fn trusts(&self, digest: &Digest) -> Result<bool, jarvis_store::StoreError> {
        let grants = self.store.read_registry(self.now, |registry| registry.grants())?;
        Ok(grants.iter().any(|grant| {
            grant.terms.rule == UNTRUSTED_COMMAND && grant.terms.digest.as_deref() == Some(digest.as_str())
        }))
    }

    pub(crate) fn after(&self, duration: SignedDuration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// Runs inside one transaction, so that of any number of calls at once exactly one uses an approval.
    fn consult(
        &self,
        registry: &Registry,
        action: &Action,
        asks: &[Objection],
    ) -> Result<Standing, RegistryError> {
        let digest = digest(action, asks);
        let caller = if let Actor::Hook(caller) = action.actor { Some(caller) } else { None };
        if let Some(caller) = caller {
            let parent = caller.parent_tool_use.map(|parent| registry.used_by(&call_key(caller, parent)));
            let twin = || {
                twin_key(caller, caller.in_project).map(|key| registry.take_twin(&digest, &key)).transpose()
            };
            match parent.transpose()?.flatten() {
                Some(approval) => return Ok(Standing::Passes(approval.id)),
                None if let Some(Some(id)) = twin()? => return Ok(Standing::Passes(id)),
                None => {}
            }
        }
        let known = registry.approvals_of(&digest)?;
        if let Some(approved) = known.iter().find(|approval| approval.state == ApprovalState::Approved) {
            let call = caller.and_then(|caller| Some(call_key(caller, caller.tool_use?)));
            let twin = caller.and_then(|caller| twin_key(caller, !caller.in_project));
            registry.set_state(approved.id, ApprovalState::Used, self.after(SAME_CALL_TIME))?;
            registry.set_user(approved.id, call.as_deref(), twin.as_deref())?;
            return Ok(Standing::Passes(approved.id));
        }
        let request = record::request(action, asks);
        Ok(match known.iter().rfind(|approval| approval.request.session == request.session) {
            Some(same) if same.state == ApprovalState::Rejected => Standing::Rejected(same.id),
            Some(same) => Standing::Waits(same.id),
            None => Standing::Waits(registry.request(&digest, &request, self.after(WAITING_TIME))?),
        })
    }
}

fn covers(terms: &Terms, action: &Action) -> bool {
    terms.digest.is_none()
        && terms.project.as_deref().is_none_or(|project| project == action.realm)
        && terms.session.as_deref().is_none_or(|session| Some(session) == action.actor.session())
}

/// An approval binds the call itself, its folder, its effects and the rules that asked, and not how it is described.
pub(crate) fn digest(action: &Action, asks: &[Objection]) -> Digest {
    let what = match &action.deed {
        Deed::ToolCall { call, effects, .. } => format!("{call:?}{effects:?}"),
        Deed::Check { command, effects, .. } => format!("{command:?}{effects:?}"),
        Deed::Act { line, detail, effects, .. } => format!("{line:?}{detail:?}{effects:?}"),
        Deed::Command { line, .. } => (*line).into(),
    };
    let rules = asks.iter().map(|ask| ask.rule.as_bytes());
    Digest::of([what.as_bytes(), action.folder.as_os_str().as_encoded_bytes()].into_iter().chain(rules))
}

fn call_key(caller: Caller, tool_use: &str) -> String {
    Digest::of([caller.agent.name(), caller.session, tool_use]).as_str().into()
}

/// Names one hook of one call. With no ID for the call, only the other connection's hook is taken for the same call.
fn twin_key(caller: Caller, in_project: bool) -> Option<String> {
    match caller.tool_use {
        Some(tool_use) => Some(call_key(caller, tool_use)),
        None => caller.payload.map(|payload| format!("{payload}{in_project}")),
    }
}
