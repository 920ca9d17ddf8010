//! Now: what waits, what runs, the briefing and the health.

use askama::Template;
use jarvis_app::commands::*;
use jarvis_app::{BriefSource, TASK_PLAN, WAVE_PLAN};
use jarvis_model::{Approval, TaskNotice};
use serde::Serialize;

use crate::frame::{Page, Visit};
use crate::reading::Reading;
use crate::ui;

/// Beyond so many, a plan is read on its task's page.
const MAX_PLANS: usize = 8;

#[derive(Template, Serialize)]
#[template(path = "now.html")]
pub struct Now {
    approvals: Reading<Approvals>,
    tasks: Reading<Tasks>,
    plans: Vec<Reading<TaskView>>,
    waves: Reading<Waves>,
    serve: Reading<Served>,
    sessions: Reading<BriefView>,
    briefing: Reading<BriefView>,
}

impl Page for Now {
    const PATH: &'static str = "/";

    fn read(visit: &Visit) -> Self {
        let tasks = visit.read(TaskList::default());
        let planned = tasks.get().into_iter().flat_map(|all| &all.tasks).filter(|task| awaits_approval(task));
        Self {
            approvals: visit.read(Approve::default()),
            plans: planned.take(MAX_PLANS).map(|task| visit.read(TaskShow { id: task.id })).collect(),
            tasks,
            waves: visit.read(WaveList {}),
            serve: visit.read(Serve { status: true, ..Serve::default() }),
            sessions: visit.read_slowly(
                Brief { only: vec![BriefSource::Sessions], since: Some("1h".into()), ..Brief::default() },
                10,
            ),
            // Its cursors move only when it is marked as read.
            briefing: visit.read_slowly(Brief::default(), 60),
        }
    }

    fn title(&self) -> String {
        "Now".into()
    }
}

impl Now {
    fn notices(&self) -> impl Iterator<Item = &TaskNotice> {
        self.tasks.get().into_iter().flat_map(|all| &all.tasks)
    }

    fn all_waves(&self) -> impl Iterator<Item = &WaveView> {
        self.waves.get().into_iter().flat_map(|all| &all.waves)
    }

    fn shown_plans(&self) -> Vec<&TaskView> {
        self.plans.iter().filter_map(Reading::get).collect()
    }

    fn proposed_waves(&self) -> Vec<&WaveView> {
        self.all_waves().filter(|wave| is_approval(&wave.next)).collect()
    }

    /// A plan is approved beside all that its approval covers, which its request alone does not show.
    fn calls(&self) -> Vec<&Approval> {
        let is_plan = |call: &Approval| {
            call.request.rules.iter().any(|rule| [TASK_PLAN, WAVE_PLAN].contains(&rule.as_str()))
        };
        self.approvals.get().into_iter().flat_map(|all| &all.pending).filter(|call| !is_plan(call)).collect()
    }

    /// Returns whether a line of the briefing only repeats what waits beside it.
    fn repeats(&self, text: &str) -> bool {
        let names = self.calls().into_iter().map(|call| call.id.to_string().to_lowercase());
        let tasks = self.notices().filter(|task| task.needs_user).map(|task| format!("task {}", task.id));
        let words = format!(" {} ", text.to_lowercase().replace([',', ':'], " "));
        names
            .chain(tasks)
            .any(|name| words.find(&format!(" {name} ")).is_some_and(|at| !words[1..at.max(1)].contains(' ')))
    }

    fn stuck_tasks(&self) -> Vec<&TaskNotice> {
        self.notices()
            .filter(|task| task.needs_user && !self.shown_plans().iter().any(|plan| plan.id == task.id))
            .collect()
    }

    fn stuck_waves(&self) -> Vec<&WaveView> {
        self.all_waves().filter(|wave| wave.needs_user && !is_approval(&wave.next)).collect()
    }

    fn is_calm(&self) -> bool {
        self.plans.is_empty()
            && self.calls().is_empty()
            && self.stuck_tasks().is_empty()
            && !self.all_waves().any(|wave| wave.needs_user)
    }

    fn moving_tasks(&self) -> Vec<&TaskNotice> {
        self.notices().filter(|task| !task.is_over && !task.needs_user).collect()
    }

    fn has_live_sessions(&self) -> bool {
        self.sessions.get().is_some_and(|view| view.briefing.sessions.iter().any(|session| session.is_live))
    }

    fn has_news(&self) -> bool {
        self.briefing.get().map(|view| &view.briefing).is_some_and(|news| {
            !news.sessions.is_empty()
                || news.repos.iter().any(|repo| repo.commit_count > 0)
                || !news.vaults.is_empty()
                || !news.ledger.denials.is_empty()
                || news.todos.iter().any(|todo| todo.is_new)
        })
    }
}

fn awaits_approval(task: &TaskNotice) -> bool {
    is_approval(&task.next)
}

/// Returns whether the next step of a task or a wave is the approval of its plan.
pub fn is_approval(next: &Option<String>) -> bool {
    next.as_ref().is_some_and(|line| line.starts_with("task approve") || line.starts_with("wave approve"))
}

/// Returns whether a task can go on only with a fresh plan.
pub fn needs_plan(next: &Option<String>) -> bool {
    next.as_ref().is_some_and(|line| line.starts_with("task plan"))
}
