//! A person's answers: approving, rejecting, granting and revoking.

use jarvis_model::{Approval, ApprovalId, ApprovalState, Digest, Entry, Grant, Happening, Request, Terms};
use jarvis_store::{Registry, RegistryError, StoreError};
use jiff::SignedDuration;

use crate::approvals::WAITING_TIME;
use crate::proposals::PLAN_TIME;
use crate::{Gate, INLINE_CODE, ONLY_ONCE, PROPOSED, Permit, UNCLEAR, UNTRUSTED_COMMAND};

/// How long an approved call has to be made.
const APPROVED_TIME: SignedDuration = SignedDuration::from_hours(1);
/// No agent says for sure when a session is over, and any can be resumed, so a session's grant ends after this.
const SESSION_TIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Yes(Extent),
    No,
}

/// How far a yes reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Once,
    Session,
    For(SignedDuration),
    Always,
}

#[derive(Debug)]
pub struct Answered {
    pub approval: Approval,
    pub grants: Vec<Grant>,
}

impl Gate<'_> {
    /// Answers a request, or changes an answer that has not been used. Returns `None` if there is no such request.
    pub fn answer(&self, _: Permit, id: i64, reply: Reply) -> Result<Option<Answered>, StoreError> {
        self.settle(id, reply, |request| match reply {
            Reply::Yes(_) if is_plan(request) => (ApprovalState::Approved, PLAN_TIME),
            Reply::No if is_plan(request) => (ApprovalState::Rejected, PLAN_TIME),
            // A grant stands in for the approval, which must not outlive it as one more pass.
            Reply::Yes(extent) if extent != Extent::Once && can_be_granted(request) => {
                (ApprovalState::Used, APPROVED_TIME)
            }
            Reply::Yes(_) => (ApprovalState::Approved, APPROVED_TIME),
            Reply::No => (ApprovalState::Rejected, WAITING_TIME),
        })
    }

    /// Settles a request whose call has run, which means that the person said yes at the agent's own prompt.
    pub fn settle_as_run(&self, id: i64) -> Result<Option<Answered>, StoreError> {
        self.settle(id, Reply::Yes(Extent::Once), |_| (ApprovalState::Used, SignedDuration::ZERO))
    }

    /// Lets each of a scope's commands, given by digest, run from now on.
    pub fn trust(&self, permit: Permit, commands: &[(&str, Digest)]) -> Result<(), StoreError> {
        let terms = |(project, digest): &(&str, Digest)| Terms {
            rule: UNTRUSTED_COMMAND.into(),
            project: Some((*project).into()),
            session: None,
            digest: Some(digest.to_string()),
            expires_at: None,
        };
        let grant =
            |registry: &Registry| commands.iter().map(|command| registry.grant(terms(command))).collect();
        let grants: Vec<_> = self.change_registry(grant)?;
        self.note_grants(permit, &grants, true);
        Ok(())
    }

    /// Ends the grants that `is_chosen` picks, and returns them.
    pub fn revoke(
        &self,
        permit: Permit,
        is_chosen: impl Fn(&Grant) -> bool,
    ) -> Result<Vec<Grant>, StoreError> {
        let revoked = self.change_registry(|registry| {
            let chosen: Vec<_> = registry.grants()?.into_iter().filter(is_chosen).collect();
            chosen.iter().try_for_each(|grant| registry.revoke(grant.id))?;
            Ok(chosen)
        })?;
        self.note_grants(permit, &revoked, false);
        Ok(revoked)
    }

    fn note_grants(&self, permit: Permit, grants: &[Grant], granted: bool) {
        if !grants.is_empty() {
            let grants = grants.iter().map(|grant| grant.id.to_string()).collect();
            let key = format!("{}g", permit.entry.key);
            self.record(&Entry { key, happening: Happening::Grant { grants, granted }, ..permit.entry });
        }
    }

    fn settle(
        &self,
        id: i64,
        reply: Reply,
        outcome: impl Fn(&Request) -> (ApprovalState, SignedDuration),
    ) -> Result<Option<Answered>, StoreError> {
        let settled = self.change_registry(|registry| {
            let Some(old) = registry.approval(id)?.filter(|approval| approval.state != ApprovalState::Used)
            else {
                return Ok(None);
            };
            let (state, lifetime) = outcome(&old.request);
            let approval = Approval { state, expires_at: self.after(lifetime), ..old.clone() };
            registry.set_state(ApprovalId::Approval(id), state, approval.expires_at)?;
            let grants = self.grants_for(registry, &old, reply)?;
            Ok(Some((Answered { approval, grants }, old.state)))
        })?;
        if let Some((answered, earlier)) = &settled {
            let approved = reply != Reply::No;
            if *earlier != if approved { ApprovalState::Approved } else { ApprovalState::Rejected } {
                self.record(&self.answer_entry(&answered.approval, approved));
            }
        }
        Ok(settled.map(|(answered, _)| answered))
    }

    fn grants_for(
        &self,
        registry: &Registry,
        approval: &Approval,
        reply: Reply,
    ) -> Result<Vec<Grant>, RegistryError> {
        let request = &approval.request;
        // A yes to inline code holds wherever its session works.
        let is_inline_yes = |terms: &Terms| {
            terms.rule == INLINE_CODE && terms.project.is_none() && terms.session == request.session
        };
        let standing = registry.grants()?.into_iter().find(|grant| is_inline_yes(&grant.terms));
        let Reply::Yes(extent) = reply else {
            let was_approved = approval.state == ApprovalState::Approved
                && request.rules.iter().any(|rule| rule == INLINE_CODE);
            standing.filter(|_| was_approved).map(|grant| registry.revoke(grant.id)).transpose()?;
            return Ok(Vec::new());
        };
        let terms = |rule: &String| {
            let is_inline = rule == INLINE_CODE && request.session.is_some();
            let (project, session, lifetime) = match extent {
                Extent::Once | Extent::Session if is_inline && standing.is_some() => return None,
                Extent::Once | Extent::Session if is_inline => {
                    (None, request.session.clone(), Some(SESSION_TIME))
                }
                Extent::Once => return None,
                Extent::Session => {
                    (Some(request.realm.clone()), Some(request.session.clone()?), Some(SESSION_TIME))
                }
                Extent::For(lifetime) => (Some(request.realm.clone()), None, Some(lifetime)),
                Extent::Always => (Some(request.realm.clone()), None, None),
            };
            Some(Terms {
                rule: rule.clone(),
                project,
                session,
                digest: None,
                expires_at: lifetime.map(|lifetime| self.after(lifetime)),
            })
        };
        request
            .rules
            .iter()
            .filter(|_| can_be_granted(request))
            .filter_map(terms)
            .map(|terms| registry.grant(terms))
            .collect()
    }
}

/// Returns whether a grant may stand in for the approval of a request.
pub fn can_be_granted(request: &Request) -> bool {
    request.rules.iter().all(|rule| rule != UNCLEAR && !ONLY_ONCE.contains(&rule.as_str()))
}

fn is_plan(request: &Request) -> bool {
    request.rules.iter().any(|rule| PROPOSED.contains(&rule.as_str()))
}
