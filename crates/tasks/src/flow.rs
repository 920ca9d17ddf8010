//! How a task moves from stage to stage. Nothing here has an effect, so each step can be stored before it is taken.

use jarvis_model::{Agent, TaskRules};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::answer::{Plan, Report, Review, Status};
use crate::evidence::{Evidence, Finding, FindingKind};
use crate::thread::Remark;
use crate::{Attempt, Cue, End, Hold, HoldKind, Lesson, LessonState, Purpose, Stage, Task};

/// After this many crashes in a row, the task may be their cause.
const MAX_LOST: usize = 5;
/// So many take about a day.
const MAX_RATE_LIMITS: usize = 30;
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub end: End,
    /// Its answer, or what cut it short.
    pub text: String,
    /// The request that it waits for.
    pub approval: Option<String>,
}

impl Ending {
    pub fn new(end: End, text: impl Into<String>) -> Self {
        Self { end, text: text.into(), approval: None }
    }
}

impl Task {
    /// Returns the session that the next attempt carries on. After anything but an answer, it starts afresh.
    pub fn resumable(&self, purpose: Purpose) -> Option<String> {
        let last = self.attempts.iter().rfind(|attempt| attempt.purpose == purpose)?;
        let follows_answer = matches!(last.end, Some(End::Answered | End::Malformed));
        last.session.clone().filter(|_| follows_answer && matches!(self.cue, Cue::Repair(_) | Cue::SendBack))
    }

    pub fn begin(&mut self, purpose: Purpose, agent: Agent, now: Timestamp) {
        self.report_is_old |= purpose == Purpose::Work;
        self.attempts.push(Attempt {
            purpose,
            agent,
            started_at: now,
            ended_at: None,
            end: None,
            detail: String::new(),
            session: None,
            turns: 0,
            usd: None,
        });
    }

    /// Returns the attempt that has begun and not been settled.
    pub fn open_attempt(&mut self) -> Option<&mut Attempt> {
        self.attempts.last_mut().filter(|attempt| attempt.end.is_none())
    }

    pub fn settle(&mut self, Ending { end, text, approval }: Ending, rules: &TaskRules, now: Timestamp) {
        let Some(purpose) = self.open_attempt().map(|attempt| attempt.purpose) else { return };
        let (end, detail) = match end {
            End::Answered => self
                .take_answer(purpose, &text, rules)
                .map_or_else(|fault| (End::Malformed, fault), |()| (end, String::new())),
            _ => (end, text),
        };
        if let Some(attempt) = self.open_attempt() {
            (attempt.end, attempt.ended_at, attempt.detail) = (Some(end), Some(now), detail.clone());
        }
        let in_a_row = self.counted().iter().rev().take_while(|attempt| attempt.end == Some(end)).count();
        let kind = match end {
            End::Answered => return,
            End::Malformed => return self.refuse_answer(purpose, detail),
            End::Lost if in_a_row < MAX_LOST => None,
            End::RateLimit if in_a_row < MAX_RATE_LIMITS => Some(HoldKind::RateLimit),
            End::Lost | End::RateLimit | End::Failed => Some(HoldKind::Failed),
            End::Limit => Some(HoldKind::Limit),
            End::Asked => Some(HoldKind::Asked),
            End::Stopped => Some(HoldKind::Stopped),
            End::Interrupted => Some(HoldKind::Interrupted),
        };
        let wait = FIRST_WAIT.saturating_mul(1 << in_a_row.saturating_sub(1).min(10)).min(LONGEST_WAIT);
        let until = now.checked_add(wait).ok().filter(|_| kind == Some(HoldKind::RateLimit));
        self.hold = kind.map(|kind| Hold { kind, reason: detail.clone(), approval, until });
        // An interruption gives no second chance at a repair.
        if !matches!(self.cue, Cue::Repair(_)) {
            self.cue = Cue::Continue(detail);
        }
    }

    /// Notes which trees a new report speaks of.
    pub fn bind_report(&mut self, trees: &[String]) {
        if self.reported_trees.is_empty() {
            self.reported_trees = trees.into();
        }
    }

    /// Takes in what verification found, and sends the work back or on.
    pub fn conclude(&mut self, evidence: Evidence, rules: &TaskRules) {
        self.bind_report(&evidence.trees);
        if self.reported_trees != evidence.trees {
            self.report.take_if(|_| self.report_is_old);
            let unchecked = self
                .plan
                .iter()
                .flat_map(|plan| &plan.criteria)
                .filter(|criterion| criterion.check.is_none());
            let claims = self.report.iter_mut().flat_map(|report| &mut report.criteria);
            for claim in claims.filter(|claim| unchecked.clone().any(|criterion| criterion.id == claim.id)) {
                (claim.status, claim.evidence) =
                    (Status::Unknown, "it spoke of files that have changed since".into());
            }
        }
        self.report_is_old = false;
        self.evidence = Some(evidence);
        self.route(rules);
    }

    /// Starts over from a fresh plan. The work so far is kept.
    pub fn replan(&mut self, feedback: Option<&str>) {
        let asked = self
            .thread
            .iter()
            .flat_map(|thread| &thread.answering)
            .filter(|remark| !remark.is_from_ci)
            .map(Remark::text);
        let new = Vec::from_iter(
            asked.filter(|text| !self.feedback.contains(text)).chain(feedback.map(String::from)),
        );
        self.feedback.extend(new);
        (self.stage, self.cue) = (Stage::Planning, Cue::Start);
        (self.approval, self.report, self.evidence) = (None, None, None);
        self.notes.clear();
        self.baseline.clear();
        self.release();
    }

    /// Lifts its hold and renews its limits, at the user's word.
    pub fn release(&mut self) {
        (self.hold, self.counted_from, self.send_backs) = (None, self.attempts.len(), 0);
    }

    /// Gives an approved task another attempt, or only another verification.
    pub fn retry(&mut self, note: Option<&str>, only_verifies: bool) {
        let why = self.hold.as_ref().map(|hold| hold.reason.clone());
        self.notes.extend(note.map(String::from));
        self.release();
        if only_verifies {
            (self.stage, self.send_backs) = (Stage::Verifying, u64::MAX);
        } else if self.stage == Stage::Done || (note.is_some() && self.stage > Stage::Preparing) {
            self.stage = Stage::Working;
            self.cue = Cue::Continue(why.unwrap_or_else(|| "the user asked for another attempt".into()));
        }
    }

    fn take_answer(&mut self, purpose: Purpose, answer: &str, rules: &TaskRules) -> Result<(), String> {
        match purpose {
            Purpose::Plan => {
                let plan = Plan::read(answer)?;
                self.hold = plan.questions.first().map(|question| Hold::new(HoldKind::Questions, question));
                (self.plan, self.plans_made, self.stage) = (Some(plan), self.plans_made + 1, Stage::Planned);
                self.cue = Cue::Start;
            }
            Purpose::Work => {
                let report = Report::read(answer, self.plan.as_ref().ok_or("there is no plan")?)?;
                if self.outgrows_plan(report.blocked_on.as_deref()) {
                    return Ok(());
                }
                for text in &report.lessons {
                    if self.lessons.iter().all(|lesson| lesson.text != *text) {
                        self.lessons.push(Lesson {
                            text: text.clone(),
                            state: LessonState::Proposed,
                            key: None,
                        });
                    }
                }
                (self.report, self.report_is_old, self.reported_trees) = (Some(report), false, Vec::new());
                (self.stage, self.cue) = (Stage::Verifying, Cue::Start);
            }
            Purpose::Lead => {
                let lead =
                    self.berth.as_mut().and_then(|berth| berth.lead.as_mut()).ok_or("it leads no wave")?;
                lead.list = Some(lead.read(answer)?);
                (self.stage, self.cue) = (Stage::Done, Cue::Start);
            }
            Purpose::Review => {
                self.take_review(Review::read(answer)?);
                self.route(rules);
            }
        }
        Ok(())
    }

    fn refuse_answer(&mut self, purpose: Purpose, fault: String) {
        if !matches!(self.cue, Cue::Repair(_)) {
            self.cue = Cue::Repair(fault);
            return;
        }
        self.cue = Cue::Start;
        match purpose {
            Purpose::Plan | Purpose::Lead => {
                self.hold =
                    Some(Hold::new(HoldKind::Failed, format!("the agent gave no valid plan: {fault}")))
            }
            Purpose::Work => self.stage = Stage::Verifying,
            Purpose::Review => {
                let faults = vec![format!("the reviewer gave no valid answer: {fault}")];
                self.take_review(Review { summary: String::new(), faults });
                self.stage = Stage::Delivering;
            }
        }
    }

    fn take_review(&mut self, review: Review) {
        if let Some(evidence) = &mut self.evidence {
            evidence
                .findings
                .extend(review.faults.iter().map(|fault| Finding::new(FindingKind::Review, None, fault)));
            evidence.review = Some(review);
        }
    }

    fn route(&mut self, rules: &TaskRules) {
        let Some(evidence) = &self.evidence else { return };
        let is_reported = self.report.as_ref().is_some_and(|report| report.blocked_on.is_none());
        let wants_review =
            rules.reviewer.is_some() && evidence.review.is_none() && !evidence.changed.is_empty();
        (self.stage, self.cue) = match evidence.has_faults() {
            true if is_reported && self.send_backs < rules.limits.send_backs() => {
                self.send_backs += 1;
                (Stage::Working, Cue::SendBack)
            }
            false if is_reported && wants_review => (Stage::Reviewing, Cue::Start),
            true | false => (Stage::Delivering, Cue::Start),
        };
    }
}
