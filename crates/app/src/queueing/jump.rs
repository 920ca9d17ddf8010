//! The approval that lets a ticket go first.

use jarvis_gate::QUEUE_JUMP;
use jarvis_model::{Action, Actor, Approval, Deed, Objection};
use jarvis_queue::Ticket;

use crate::commands::QueueSubmit;
use crate::{App, AppError, Command};

pub(super) fn propose(app: &App, ticket: &Ticket) -> Result<Approval, AppError> {
    Ok(with_request(ticket, |action, ask| app.gate().propose(action, ask))?)
}

pub(super) fn spend(app: &App, ticket: &Ticket) -> Result<bool, AppError> {
    Ok(with_request(ticket, |action, ask| app.gate().spend(action, ask))?)
}

pub(super) fn withdraw(app: &App, ticket: &Ticket) -> Result<(), AppError> {
    let standing =
        ticket.asks_to_jump.then(|| with_request(ticket, |action, ask| app.gate().proposal(action, ask)));
    Ok(standing.transpose()?.flatten().map_or(Ok(()), |approval| app.gate().withdraw(approval.id))?)
}

fn with_request<T>(ticket: &Ticket, act: impl FnOnce(&Action, &Objection) -> T) -> T {
    let line = format!("let {} go first on {}: {}", ticket.name(), ticket.wanted, ticket.title);
    let action = Action {
        actor: Actor::CommandLine,
        deed: Deed::Command { manifest: QueueSubmit::MANIFEST, only_shows: false, line: &line },
        folder: &ticket.origin,
        project: ticket.project.as_deref(),
        realm: ticket.project.as_deref().unwrap_or_default(),
    };
    let ask = Objection {
        rule: QUEUE_JUMP.into(),
        reason: "others have waited longer".into(),
        safe_path: "let it wait for its turn".into(),
    };
    act(&action, &ask)
}
