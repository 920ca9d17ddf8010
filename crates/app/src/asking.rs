//! Asking the person who sits there about a request, on the spot.

use jarvis_assistant::{Reading, Reflex};
use jarvis_model::ApprovalId;

use crate::commands::{Approve, Reject, Stop};
use crate::{App, AppError, Dialogue, execute};

impl App<'_> {
    /// Succeeds once the person who sits there has approved a request. `--yes` is no such approval.
    pub(crate) fn put_before(&self, person: &dyn Dialogue, id: ApprovalId) -> Result<(), AppError> {
        let found = self.store.read_registry(self.now(), |registry| registry.approval(id.number()))?;
        let request = found.ok_or(AppError::Declined)?.request;
        let is_grantable = jarvis_gate::can_be_granted(&request);
        let (reason, user) = (request.reasons.join("; and "), App::new(self.world, Some(self.base.root())));
        if !person.is_attended() || user.is_called_by_agent() {
            let standing = if is_grantable { ", and with --always from now on" } else { "" };
            let hint = format!("`{} approve {id}` allows it once{standing}", self.invocation());
            return Err(AppError::Waits { id, reason, hint });
        }
        person.tell(&format!("\n{}\nThis needs your yes: {reason}.", request.summary));
        let choices = if is_grantable { "[y]es, [a]lways, or [N]o:" } else { "[y/N]" };
        let answer =
            person.ask_unless(&format!("Allow it? {choices}"), &|| self.must_halt()).unwrap_or_default();
        let plain =
            answer.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), "").replace("please", "");
        let always = is_grantable && matches!(plain.as_str(), "a" | "always" | "yesalways");
        if Reading::of(&answer).reflex == Some(Reflex::EmergencyStop) {
            execute(Stop::default(), &user, person)?;
        } else if always || matches!(plain.as_str(), "y" | "yes") {
            return execute(
                Approve { id: Some(id.to_string()), always, ..Approve::default() },
                &user,
                person,
            )
            .map(drop);
        }
        // A rejection would stand for a day, and this no is only for now.
        execute(Reject { id: id.to_string() }, &user, person)?;
        self.gate().withdraw(id)?;
        Err(if self.must_halt() {
            AppError::Halted
        } else {
            AppError::Refused { message: "you said no".into(), hint: "nothing was changed".into() }
        })
    }
}
