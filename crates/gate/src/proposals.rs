//! Requests that are put before a person ahead of the action, as a task's plan is.

use jarvis_model::{Action, Approval, ApprovalId, ApprovalState, Happening, Objection, Outcome};
use jarvis_store::StoreError;
use jiff::SignedDuration;

use crate::approvals::digest;
use crate::{Gate, Rulebook, record};

/// How long a plan waits for its answer, and an approved one for its run.
pub(crate) const PLAN_TIME: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Gate<'_> {
    /// Returns the request for an action, which is made if none stands. Nothing is used up.
    pub fn propose(&self, action: &Action, ask: &Objection) -> Result<Approval, StoreError> {
        if let Some(standing) = self.proposal(action, ask)? {
            return Ok(standing);
        }
        let asks = std::slice::from_ref(ask);
        let (request, expires_at) = (record::request(action, asks), self.after(PLAN_TIME));
        let id =
            self.change_registry(|registry| registry.request(&digest(action, asks), &request, expires_at))?;
        Ok(Approval { id, state: ApprovalState::Pending, request, asked_at: self.now, expires_at })
    }

    /// Returns the request for an action, if one stands or was ever used.
    pub fn proposal(&self, action: &Action, ask: &Objection) -> Result<Option<Approval>, StoreError> {
        let digest = digest(action, std::slice::from_ref(ask));
        self.store.read_registry(self.now, |registry| registry.latest_of(&digest))
    }

    /// Uses up the approval of a request, and returns whether there was one.
    pub fn spend(&self, action: &Action, ask: &Objection) -> Result<bool, StoreError> {
        let rulebook = Rulebook::asking(Some(ask.clone()));
        Ok(match self.proposal(action, ask)?.map(|approval| approval.state) {
            // Only this action could have used it, just before a crash.
            Some(ApprovalState::Used) => true,
            Some(ApprovalState::Approved) => self.decide(&rulebook, action).is_ok(),
            Some(ApprovalState::Pending | ApprovalState::Rejected) | None => false,
        })
    }

    /// Ends a request whose action will no longer be taken.
    pub fn withdraw(&self, id: ApprovalId) -> Result<(), StoreError> {
        self.change_registry(|registry| match registry.approval(id.number())? {
            Some(approval) => registry.set_state(id, approval.state, self.now),
            None => Ok(()),
        })
    }

    /// Records what became of a task. `key` is the same each time that one event is reported.
    pub fn note_task(&self, action: &Action, key: String, task: i64, outcome: Outcome) {
        let entry = self.entry(action, record::MAX_SUMMARY_BYTES, Happening::Task { task, outcome });
        self.record(&jarvis_model::Entry { key, ..entry });
    }
}
