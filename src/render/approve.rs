use jarvis_app::MISSION_PLAN;
use jarvis_app::commands::Approvals;
use jarvis_model::{Approval, ApprovalState, Grant};

use super::{Render, local_time, row, session};
use crate::page::{Page, Tone};

impl Render for Approvals {
    fn render(&self, page: &mut Page) {
        if let Some(approval) = &self.answered {
            request(approval, page);
            let next = match approval.request.source.as_str() {
                "assistant" if approval.request.rules.iter().any(|rule| rule == MISSION_PLAN) => {
                    format!(
                        "`jarvis serve` runs it, and so does `jarvis mission run {}`.",
                        approval.request.realm
                    )
                }
                "assistant" => "Say \"go on\" where you asked.".into(),
                "cli" => "Run the command again.".into(),
                _ => "Tell the agent to try again.".into(),
            };
            page.blank().line(match approval.state {
                ApprovalState::Rejected => {
                    format!("Rejected {}. For a day, that session is denied this call.", approval.id)
                }
                _ if approval.request.rules.iter().any(|rule| rule == MISSION_PLAN) => {
                    format!("Approved {}. {next}", approval.id)
                }
                ApprovalState::Used => format!("Approved {}. {next}", approval.id),
                ApprovalState::Approved | ApprovalState::Pending => {
                    format!("Approved {}: this call passes once, within an hour. {next}", approval.id)
                }
            });
            if !self.granted.is_empty() {
                grants("Granted:", &self.granted, page.blank());
            }
        } else if !self.revoked.is_empty() {
            grants("Revoked:", &self.revoked, page);
        } else {
            list(self, page);
        }
    }
}

fn list(approvals: &Approvals, page: &mut Page) {
    for approval in &approvals.pending {
        request(approval, page);
        page.blank();
    }
    page.line(match approvals.pending.last() {
        Some(Approval { id, .. }) => format!("Answer with `jarvis approve {id}` or `jarvis reject {id}`."),
        None => "Nothing is waiting.".into(),
    });
    if let Some(Grant { id, .. }) = approvals.grants.last() {
        grants("Grants:", &approvals.grants, page.blank());
        page.blank().line(format!("End one with `jarvis approve --revoke {id}`."));
    }
}

fn request(Approval { id, request, asked_at, .. }: &Approval, page: &mut Page) {
    let place = format!("{} in {}, {}", request.source, page.path(&request.folder), local_time(*asked_at));
    page.labelled(Tone::Strong, &id.to_string(), &place);
    page.indented(&request.summary);
    for (rule, reason) in request.rules.iter().zip(&request.reasons) {
        page.labelled(Tone::Doubtful, &format!("  {rule}:"), reason);
    }
}

fn grants(heading: &str, grants: &[Grant], page: &mut Page) {
    let cells = |Grant { id, terms }: &Grant| {
        let place = terms.project.as_ref().map_or("any".into(), |project| page.path(project.as_ref()));
        let until = terms.expires_at.map_or("no end".into(), local_time);
        let sessions = if terms.session.is_some() { session(terms.session.as_deref()) } else { "any".into() };
        row([&id.to_string(), &terms.rule, &place, &sessions, &until])
    };
    let rows: Vec<_> = grants.iter().map(cells).collect();
    page.styled(Tone::Strong, heading);
    page.table([row(["ID", "RULE", "PROJECT", "SESSION", "UNTIL"])].into_iter().chain(rows));
}
