//! Where a task stands, in words, and what the user can do next.

use jarvis_model::text::{clip, counted, one_line};
use jarvis_model::{ApprovalState, Outcome, TaskNotice};

use crate::{HoldKind, LessonState, Stage, Task};

const MAX_STANDING_BYTES: usize = 600;

/// The words, the command to type next, and whether it needs the user.
type Standing = (String, Option<&'static str>, bool);

impl Task {
    /// `answer` is the state of the request that it waits for, and `running` whether a process has it.
    pub fn notice(&self, answer: Option<ApprovalState>, is_running: bool) -> TaskNotice {
        let is_approved = matches!(answer, Some(ApprovalState::Approved | ApprovalState::Used));
        let (standing, verb, needs_user) = match &self.hold {
            Some(hold) => {
                let (lead, verb) = match hold.kind {
                    HoldKind::Questions => ("has a question: ", "revise"),
                    HoldKind::Voided if self.approving_wave().is_some() => ("needs a new approval: ", "plan"),
                    HoldKind::Voided => ("needs a fresh plan: ", "plan"),
                    HoldKind::Asked if is_approved => ("can go on, with your yes: ", "run"),
                    HoldKind::ByHand => ("", "retry --verify-only"),
                    HoldKind::RateLimit | HoldKind::Offline | HoldKind::Interrupted => {
                        ("paused: ", self.onward())
                    }
                    HoldKind::Asked | HoldKind::Limit | HoldKind::Stopped | HoldKind::Failed => {
                        ("blocked: ", self.onward())
                    }
                };
                (format!("{lead}{}", hold.reason), Some(verb), hold.kind.needs_user() && !is_approved)
            }
            None => match self.stage {
                Stage::Done if self.lead().is_some() => ("proposed its wave".into(), None, false),
                Stage::Cancelled => ("cancelled".into(), None, false),
                Stage::Done => self.ending(),
                Stage::Planned if is_approved => ("approved".into(), Some("run"), false),
                Stage::Planned if answer == Some(ApprovalState::Rejected) => {
                    ("its plan was rejected".into(), Some("revise"), true)
                }
                Stage::Planned => ("its plan waits for your approval".into(), Some("approve"), true),
                stage if is_running => (stage.name().into(), Some("logs -f"), false),
                Stage::Planning if self.attempts.is_empty() => ("new".into(), Some("plan"), false),
                stage => (format!("interrupted while {}", stage.name()), Some(self.onward()), false),
            },
        };
        let (standing, verb, needs_user) = self.on_forge((standing, verb, needs_user));
        let awaited = self.hold.as_ref().map_or(self.approval.as_ref(), |hold| hold.approval.as_ref());
        let approval = awaited.filter(|_| answer == Some(ApprovalState::Pending)).cloned();
        let next = match (self.hold.as_ref().map(|hold| hold.kind), &approval) {
            (Some(HoldKind::Asked), Some(id)) => Some(format!("approve {id}")),
            (Some(HoldKind::Voided), _) if let Some(wave) = self.approving_wave() => {
                Some(format!("wave approve W{wave}"))
            }
            // Run by itself it would get a new budget, and stand outside the wave's parallelism.
            _ if let Some(wave) = self.approving_wave().filter(|_| verb == Some("run") && !needs_user) => {
                Some(format!("wave run W{wave}"))
            }
            _ => verb.map(|verb| {
                format!("task {verb} {}{}", self.id, if verb == "revise" { " \"…\"" } else { "" })
            }),
        };
        TaskNotice {
            id: self.id,
            title: self.title(),
            project: self.project().map(String::from),
            folder: self.repos.first().map(|repo| repo.checkout.clone()).unwrap_or_default(),
            outcome: self.outcome(),
            standing: clip(&one_line(&standing), MAX_STANDING_BYTES).into(),
            needs_user,
            is_over: self.is_over(),
            approval,
            next,
            usd: self.usd(),
            time: self.updated_at,
        }
    }

    /// Returns whether it can still move, or has something for the user to answer.
    pub fn is_open(&self) -> bool {
        !self.is_over()
            || self.falls_short()
            || self.proposed_lessons() > 0
            || self.thread.as_ref().is_some_and(|thread| thread.is_live())
    }

    /// Returns whether it is blocked, or has ended short of completed and has not been cleaned away.
    pub fn falls_short(&self) -> bool {
        match self.outcome() {
            Some(Outcome::Blocked) => true,
            Some(Outcome::Partial | Outcome::Unverified) => self.folder.is_some(),
            Some(Outcome::Completed) | None => false,
        }
    }

    pub fn proposed_lessons(&self) -> usize {
        let proposed = self.lessons.iter().filter(|lesson| lesson.state == LessonState::Proposed);
        if self.stage == Stage::Done { proposed.count() } else { 0 }
    }

    /// Adds what its forge has to do with where it stands.
    fn on_forge(&self, (standing, verb, needs_user): Standing) -> Standing {
        let Some(thread) = &self.thread else { return (standing, verb, needs_user) };
        let pull = self
            .outlets()
            .iter()
            .find_map(|outlet| outlet.open_pull())
            .filter(|_| self.stage == Stage::Done && self.hold.is_none());
        match (&thread.outbox.stuck, &thread.end, pull) {
            (Some(cause), end, _) => {
                let verb = if end.is_some() {
                    "cancel"
                } else if self.stage <= Stage::Planned {
                    "plan"
                } else {
                    "run"
                };
                (format!("cannot write to its forge: {cause}"), Some(verb), true)
            }
            (None, Some(end), _) if self.stage == Stage::Done => {
                (format!("{standing}. {}", end.trim_end_matches('.')), verb, needs_user)
            }
            (None, Some(end), _) => (format!("ended. {}", end.trim_end_matches('.')), verb, needs_user),
            (None, None, _) if let Some(cause) = &thread.unheard => {
                (format!("cannot read its forge: {cause}"), None, true)
            }
            (None, None, Some(pull)) => (format!("{standing}, in {}", pull.url), verb, needs_user),
            (None, None, None) => (standing, verb, needs_user),
        }
    }

    fn onward(&self) -> &'static str {
        if self.stage == Stage::Planning { "plan" } else { "run" }
    }

    fn ending(&self) -> Standing {
        let name = self.outcome().map_or("done", Outcome::name);
        match (self.report.as_ref().and_then(|report| report.blocked_on.as_ref()), self.proposed_lessons()) {
            (Some(reason), _) => (format!("blocked: {reason}"), Some("retry"), true),
            (None, _) if self.falls_short() => (name.into(), Some("retry"), true),
            (None, 0) => (name.into(), Some("diff"), false),
            (None, count) => {
                (format!("{name}, with {} to look at", counted(count, "lesson")), Some("lessons"), false)
            }
        }
    }
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planning => "planning",
            Self::Planned => "planned",
            Self::Preparing => "preparing",
            Self::Working => "working",
            Self::Verifying => "verifying",
            Self::Reviewing => "reviewing",
            Self::Delivering => "delivering",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
        }
    }
}
