use jarvis_app::commands::{Cleaned, Difference, Lessons, TaskLog, TaskView, Tasks, Worked};
use jarvis_app::tasks::answer::Status;
use jarvis_app::tasks::evidence::{Basis, Judged};
use jarvis_app::tasks::{LessonState, Purpose, Stage};
use jarvis_model::text::{clip, counted, dollars};
use jarvis_model::{Backend, CheckStatus, Outcome, TaskNotice};

use super::{Render, row};
use crate::page::{Page, Tone};

const MAX_OUTPUT_LINES: usize = 12;

impl Render for TaskView {
    fn render(&self, page: &mut Page) {
        page.labelled(Tone::Strong, &format!("Task {}:", self.id), &self.title);
        page.styled(tone(self.outcome), &self.standing);
        if let Some(until) = self.hold.as_ref().and_then(|hold| hold.until) {
            page.line(format!("`jarvis work` tries again at {}.", super::local_time(until)));
        }
        if self.sandbox.is_some() {
            self.evidence(page);
        } else if self.plan.is_some() {
            page.blank().line(self.proposal());
        }
        self.whereabouts(page);
        self.next.iter().for_each(|next| page.labelled(Tone::Strong, "Next:", &format!("jarvis {next}")));
        self.warnings.iter().for_each(|warning| page.warn(warning));
    }
}

trait Parts {
    fn evidence(&self, page: &mut Page);
    fn whereabouts(&self, page: &mut Page);
}

impl Parts for TaskView {
    fn evidence(&self, page: &mut Page) {
        let summary =
            self.report.as_ref().map_or("The agent gave no valid report.", |report| &report.summary);
        page.blank().indented(summary);
        page.blank().styled(Tone::Strong, "Criteria:");
        self.criteria.iter().for_each(|criterion| judged(criterion, page));
        page.styled(
            Tone::Strong,
            if self.checks.is_empty() { "Jarvis had no check to run." } else { "Checks that Jarvis ran:" },
        );
        for check in &self.checks {
            let (tone, status) = match check.status {
                CheckStatus::Met => (Tone::Good, "  passed "),
                CheckStatus::NotMet => (Tone::Bad, "  failed "),
                CheckStatus::NotRun => (Tone::Doubtful, "  not run"),
            };
            page.labelled(
                tone,
                status,
                &format!("{} ({})", check.command.replace('\n', "\n          "), check.label()),
            );
            let lines: Vec<_> = check.output.lines().filter(|_| check.status != CheckStatus::Met).collect();
            lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..]
                .iter()
                .for_each(|line| page.styled(Tone::Faint, format!("          {line}")));
        }
        for finding in &self.findings {
            let (tone, label) =
                if finding.is_planned { (Tone::Doubtful, "As planned:") } else { (Tone::Bad, "Found:") };
            page.labelled(tone, label, &finding.text().replace('\n', "\n    "));
        }
        if let Some(review) = self.review.as_ref().filter(|review| !review.summary.is_empty()) {
            page.labelled(Tone::Strong, "Review:", &review.summary.replace('\n', "\n    "));
        }
        if self.sandbox == Some(Backend::None) {
            page.styled(Tone::Bad, "All of this ran with no sandbox.");
        }
    }

    fn whereabouts(&self, page: &mut Page) {
        page.blank();
        if let Some(branch) = &self.branch {
            let is_committed = self.repos.iter().any(|repo| repo.commit.is_some());
            let files = counted(self.changed.len(), "file");
            let state = match (self.state, is_committed) {
                (Stage::Done, true) => format!("{files} changed"),
                (Stage::Done, false) if self.changed.is_empty() => "nothing was changed".into(),
                (_, true) => "with earlier work".into(),
                (_, false) => "nothing is committed".into(),
            };
            page.line(format!("Branch {branch}: {state}."));
            self.worktree.iter().for_each(|folder| page.line(format!("Worktree {}", page.path(folder))));
        }
        self.issue.iter().for_each(|url| page.line(format!("Issue {url}")));
        self.pull_requests.iter().for_each(|pull| page.line(format!("Pull request {}", pull.url)));
        let turns: u64 = self.attempts.iter().map(|attempt| attempt.turns).sum();
        let cost = self.usd.map(|usd| format!(", {}", dollars(usd))).unwrap_or_default();
        let attempts = self.attempts.iter().filter(|attempt| attempt.purpose == Purpose::Work).count();
        let attempts =
            if attempts == 0 { String::new() } else { format!(", {}", counted(attempts, "attempt")) };
        let spent = format!("{attempts}, {}{cost}", counted(turns as usize, "turn"));
        page.styled(
            Tone::Faint,
            format!("{}{}", self.agent.title(), if self.attempts.is_empty() { "" } else { &spent }),
        );
    }
}

fn judged(criterion: &Judged, page: &mut Page) {
    let (tone, status) = match criterion.status {
        Status::Met if criterion.basis == Basis::Check && !criterion.passed_before => {
            (Tone::Good, "  met    ")
        }
        Status::Met => (Tone::Doubtful, "  met    "),
        Status::NotMet => (Tone::Bad, "  not met"),
        Status::Unknown => (Tone::Doubtful, "  unknown"),
    };
    let inset = |text: &str| text.replace('\n', "\n          ");
    page.labelled(tone, status, &inset(&format!("{}: {}", criterion.id, criterion.text)));
    page.styled(Tone::Faint, format!("          {}", inset(&criterion.grounds())));
}

fn tone(outcome: Option<Outcome>) -> Tone {
    match outcome {
        None => Tone::Plain,
        Some(Outcome::Completed) => Tone::Good,
        Some(Outcome::Partial | Outcome::Unverified | Outcome::Blocked) => Tone::Doubtful,
    }
}

/// Says of each task where it stands, and what to do if it needs the user.
pub(super) fn notices(tasks: &[TaskNotice], page: &mut Page) {
    for task in tasks {
        let next = task
            .next
            .iter()
            .filter(|_| task.needs_user || !task.is_over)
            .fold(String::new(), |_, next| format!(" Run `jarvis {next}`."));
        let tone = if task.needs_user { Tone::Doubtful } else { tone(task.outcome) };
        page.labelled(
            tone,
            &format!("Task {}", task.id),
            &format!("({}): {}.{next}", clip(&task.title, 40), clip(&task.standing, 160)),
        );
    }
}

impl Render for Tasks {
    fn render(&self, page: &mut Page) {
        if self.tasks.is_empty() {
            return page.line("There is no task. `jarvis task new \"TEXT\"` hands one over.");
        }
        let line = |task: &TaskNotice| {
            let place = task.project.clone().unwrap_or_else(|| page.path(&task.folder));
            row([
                &task.id.to_string(),
                &clip(&task.title, 44),
                &place,
                &task.usd.map_or("-".into(), dollars),
                &clip(&task.standing, 60),
            ])
        };
        let rows: Vec<_> = self.tasks.iter().map(line).collect();
        page.table([row(["ID", "TASK", "PROJECT", "COST", "STANDING"])].into_iter().chain(rows));
    }
}

impl Render for Worked {
    fn render(&self, page: &mut Page) {
        if self.tasks.is_empty() && self.waves.is_empty() && self.errors.is_empty() {
            page.line(match self.watched.len() {
                0 => "No task could move, and no project's card has a table [forge] to watch.".into(),
                count => format!(
                    "No task could move, and nothing is new in {}.",
                    counted(count, "watched project")
                ),
            });
        }
        notices(&self.tasks, page);
        super::wave::notices(&self.waves, page);
        self.errors.iter().for_each(|error| page.warn(error));
    }
}

impl Render for Difference {
    fn render(&self, page: &mut Page) {
        if self.diff.is_empty() {
            page.warn(&format!("task {} has changed nothing", self.id));
        }
        page.diff(&self.diff);
    }
}

impl Render for TaskLog {
    fn render(&self, page: &mut Page) {
        self.lines.iter().for_each(|line| page.line(line));
    }
}

impl Render for Lessons {
    fn render(&self, page: &mut Page) {
        for (number, lesson) in (1..).zip(&self.lessons) {
            let state = match lesson.state {
                LessonState::Proposed => "proposed".into(),
                LessonState::Accepted => format!("kept as {}", lesson.key.as_deref().unwrap_or_default()),
                LessonState::Offered => "in a pull request".into(),
                LessonState::Rejected => "rejected".into(),
            };
            page.labelled(Tone::Strong, &format!("{number}. {state}:"), &lesson.text.replace('\n', "\n   "));
        }
        if self.lessons.is_empty() {
            page.line(format!("Task {} has no lessons.", self.id));
        } else if self.lessons.iter().any(|lesson| lesson.state == LessonState::Proposed) {
            page.line(format!(
                "Run `jarvis task lessons {} --accept N [--text \"…\"]`, or `--reject N`.",
                self.id
            ));
        }
    }
}

impl Render for Cleaned {
    fn render(&self, page: &mut Page) {
        self.removed.iter().for_each(|id| page.line(format!("Removed the worktree of task {id}.")));
        self.kept.iter().for_each(|kept| {
            page.labelled(Tone::Doubtful, &format!("Kept that of task {}:", kept.id), &kept.reason)
        });
        if self.removed.is_empty() && self.kept.is_empty() {
            page.line("There is no worktree to remove.");
        }
    }
}
