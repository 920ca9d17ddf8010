//! Ask: the conversation with the assistant, and its missions.

use askama::Template;
use jarvis_app::assistant::Step;
use jarvis_app::commands::*;
use jarvis_app::tasks::mission::MissionStage;
use jarvis_model::Approval;
use serde::Serialize;

use crate::frame::{Page, Visit};
use crate::reading::Reading;
use crate::ui;

#[derive(Template, Serialize)]
#[template(path = "ask.html")]
pub struct AskPage {
    project: Option<String>,
    conversation: Reading<Asked>,
    voice: Reading<Listened>,
    approvals: Reading<Approvals>,
    missions: Reading<Missions>,
    projects: Reading<Projects>,
}

impl Page for AskPage {
    const PATH: &'static str = "/ask";

    fn read(visit: &Visit) -> Self {
        let project = visit.query.get("project");
        Self {
            conversation: visit.read(Ask { history: true, project: project.clone(), ..Ask::default() }),
            voice: visit.read(Listen { status: true, ..Listen::default() }),
            approvals: visit.read(Approve::default()),
            missions: visit.read(MissionList {}),
            projects: visit.read(ProjectList::default()),
            project,
        }
    }

    fn title(&self) -> String {
        "Ask".into()
    }
}

impl AskPage {
    fn asking(&self) -> ui::Deed {
        ui::deed("ask").with("project", &self.project)
    }

    /// A step keeps the status that it had, while its request may have been answered since.
    fn standing(&self, step: &Step) -> &'static str {
        let is_answered =
            step.approval.is_some() && self.approvals.get().is_some() && self.request(step).is_none();
        if is_answered { "had to ask" } else { step.status.label() }
    }

    /// Returns the request that a step still waits for.
    fn request(&self, step: &Step) -> Option<&Approval> {
        self.approvals.get()?.pending.iter().find(|call| Some(call.id.to_string()) == step.approval)
    }
}

fn is_grantable(call: &Approval) -> bool {
    jarvis_app::can_be_granted(&call.request)
}

fn is_open(mission: &MissionView) -> bool {
    !matches!(mission.state, MissionStage::Ended | MissionStage::Cancelled)
}
