//! All that Jarvis writes on a forge. No line of it starts with a command, so that no way of quoting it gives one.

use jarvis_forge::markdown::{block, defused, joined, plain};
use jarvis_model::text::{clip, counted, dollars, one_line};
use jarvis_model::{Backend, CheckStatus, Outcome};

use super::Thread;
use crate::answer::Status;
use crate::evidence::{Check, Evidence, judge};
use crate::{Hold, HoldKind, Stage, Task};

/// As many digits of a plan's digest are shown, and must be typed.
pub const DIGITS: usize = 8;
const MAX_CELL_BYTES: usize = 300;
const MAX_TEXT_BYTES: usize = 4_000;
const MAX_OUTPUT_BYTES: usize = 1_500;
const MAX_LISTED: usize = 50;
const WAYS_ON: &str =
    "Comment `/jarvis retry`, with a note if you like, or `/jarvis revise …` for another plan.";

pub fn title(task: &Task) -> String {
    defused(&task.title())
}

pub fn plan(task: &Task, thread: &Thread) -> String {
    let Some(plan) = &task.plan else { return String::new() };
    let mut parts = vec![format!("### Plan {}", task.plans_made), plain(&plan.summary)];
    parts.push((1..).zip(&plan.steps).map(|(number, step)| format!("{number}. {}\n", plain(step))).collect());
    for criterion in &plan.criteria {
        parts.push(format!("**{}:** {}", plain(&criterion.id), plain(&criterion.text)));
        parts.push(
            criterion
                .check
                .as_deref()
                .map_or("It has no check, and rests on the agent's word.".into(), block),
        );
    }
    if plan.questions.is_empty() {
        let digest = task.digest();
        parts.push(listed(&thread.conditions));
        parts.push(format!(
            "To run it, comment `/jarvis approve {}`. To change it, comment `/jarvis revise …`.",
            &digest.as_str()[..DIGITS]
        ));
    } else {
        parts.extend([
            "**Questions**".into(),
            listed(&plan.questions),
            "Answer them with `/jarvis revise …`.".into(),
        ]);
    }
    joined(parts)
}

pub fn status(task: &Task, thread: &Thread) -> String {
    let paused = task.hold.as_ref().map(|hold| plain(&clip(&hold.reason, MAX_CELL_BYTES)));
    let standing = match (&thread.end, paused, task.stage) {
        (Some(end), ..) => format!("has ended. {}", plain(end)),
        (None, Some(reason), _) if task.outcome() == Some(Outcome::Blocked) => {
            format!("is blocked: {reason}")
        }
        (None, Some(reason), _) => format!("is paused: {reason}"),
        (None, None, Stage::Planning) => "is being planned.".into(),
        (None, None, Stage::Planned) => "waits for the approval of its plan.".into(),
        (None, None, Stage::Done) => format!("is **{}**.", task.outcome().map_or("done", Outcome::name)),
        (None, None, _) => "is being worked on.".into(),
    };
    let pulls = thread.outlets.iter().enumerate().filter_map(|(at, outlet)| {
        let kind = if at < task.repos.len() { "Pull request" } else { "Lessons" };
        let conflict =
            if outlet.conflicts && thread.end.is_none() { ", which conflicts with its base" } else { "" };
        Some(format!("- {kind}: {}{conflict}\n", outlet.pull.as_ref()?.url))
    });
    joined([format!("**Jarvis:** task {} {standing}", task.id), pulls.collect(), spending(task)])
}

pub fn hold(task: &Task, hold: &Hold) -> String {
    let way = match (hold.kind, &hold.approval) {
        (HoldKind::Asked, Some(id)) => {
            format!("This is answered where Jarvis runs, with `jarvis approve {id}`.")
        }
        (HoldKind::Voided, _) => "Comment `/jarvis retry` for a fresh plan.".into(),
        _ => WAYS_ON.into(),
    };
    joined([format!("Task {} is blocked.", task.id), block(&clip(&hold.reason, MAX_OUTPUT_BYTES)), way])
}

pub fn pull(task: &Task, thread: &Thread) -> String {
    // Merging one of several, or a part of the work, must not close the issue.
    let reference = match task.repos.len() {
        1 if task.outcome() == Some(Outcome::Completed) => format!("Closes #{}.", thread.number),
        1 => format!("For #{}.", thread.number),
        _ => format!("Part of {}", thread.issue_url()),
    };
    joined([reference].into_iter().chain(account(task)))
}

pub fn reply(task: &Task, thread: &Thread) -> String {
    let has_news = |(repo, outlet): (&crate::Repo, &super::Outlet)| {
        repo.tip.iter().any(|tip| *tip != repo.base && outlet.pushed.as_ref() != Some(tip))
    };
    let pushed = task
        .repos
        .iter()
        .zip(&thread.outlets)
        .filter(|pair| has_news(*pair))
        .filter_map(|(repo, _)| repo.tip.as_ref());
    let lead = match Vec::from_iter(pushed.map(|commit| &commit[..12])).join(", ") {
        _ if task.evidence.as_ref().is_some_and(Evidence::holds_secret) => {
            "Nothing was committed, since the change holds a secret.".into()
        }
        none if none.is_empty() => "Nothing was changed.".into(),
        commits => format!("Pushed {commits}."),
    };
    let asked = Vec::from_iter(
        thread.answering.iter().map(|remark| clip(&one_line(&remark.text()), 120).into_owned()),
    );
    let asked = (!asked.is_empty()).then(|| format!("In reply to:\n{}", listed(&asked)));
    let has_pull = thread.outlets.iter().take(task.repos.len()).any(|outlet| outlet.pull.is_some());
    let told = account(task).into_iter().take(if has_pull { 3 } else { usize::MAX });
    let way = (task.outcome() != Some(Outcome::Completed) || !has_pull).then(|| WAYS_ON.into());
    joined([lead].into_iter().chain(asked).chain(told).chain(way))
}

pub fn outgrown(reason: &str) -> String {
    joined(["This needs a fresh plan, which will follow.".into(), plain(&clip(reason, MAX_TEXT_BYTES))])
}

pub fn giving_up_on_ci(rounds: u32) -> String {
    format!("CI still fails after {rounds} attempts, so Jarvis leaves it. Say in a comment what to try.")
}

pub fn conflict(base: &str, files: &[String]) -> String {
    let way = "Merge it into this branch and push. Jarvis keeps your commits.".into();
    joined([format!("The base, {}, has moved on and now conflicts in:", plain(base)), listed(files), way])
}

pub fn lessons(thread: &Thread, texts: &[String]) -> String {
    let way = "Each is a note for later work. Edit or delete those that should not hold, and merge the rest."
        .into();
    joined([format!("An agent learnt this while it worked on {}", thread.issue_url()), listed(texts), way])
}

/// Returns the outcome, what it waits for, the summary, and then the evidence.
fn account(task: &Task) -> Vec<String> {
    let (report, evidence) = (task.report.as_ref(), task.evidence.as_ref());
    let blocked_on = report.and_then(|report| report.blocked_on.as_ref());
    let mut parts = vec![
        format!("**Outcome: {}**", task.outcome().map_or("none", Outcome::name)),
        blocked_on
            .map(|reason| format!("It needs you: {}", plain(&clip(reason, MAX_TEXT_BYTES))))
            .unwrap_or_default(),
        report.map_or("The agent gave no valid report.".into(), |report| {
            plain(&clip(&report.summary, MAX_TEXT_BYTES))
        }),
    ];
    let criteria = Vec::from_iter(
        task.plan.iter().flat_map(|plan| &plan.criteria).map(|criterion| judge(criterion, report, evidence)),
    );
    let rows = criteria.iter().map(|one| {
        let status = match one.status {
            Status::Met => "met",
            Status::NotMet => "**not met**",
            Status::Unknown => "unknown",
        };
        format!("| {}: {} | {status} | {} |\n", cell(&one.id), cell(&one.text), cell(&one.grounds()))
    });
    parts.push(format!("| Criterion | Status | Evidence |\n|---|---|---|\n{}", rows.collect::<String>()));

    let (skipped, ran): (Vec<_>, Vec<_>) = evidence
        .iter()
        .flat_map(|evidence| &evidence.checks)
        .partition(|check| check.status == CheckStatus::NotRun);
    let row = |check: &&Check| {
        let result = if check.status == CheckStatus::Met { "passed" } else { "**failed**" };
        format!("| {} | {} | {result} |\n", cell(&check.command), cell(&check.label()))
    };
    parts.extend((!ran.is_empty()).then(|| {
        format!(
            "| Check that Jarvis ran | Of | Result |\n|---|---|---|\n{}",
            ran.iter().map(row).collect::<String>()
        )
    }));
    let unchecked =
        criteria.iter().filter(|one| one.check.is_none()).map(|one| format!("{} has no check", one.id));
    let not_run = Vec::from_iter(
        skipped.iter().map(|check| format!("{}: {}", check.command, check.output)).chain(unchecked),
    );
    parts.push(if not_run.is_empty() {
        "**Not run:** nothing that was planned.".into()
    } else {
        format!("**Not run:**\n{}", listed(&not_run))
    });
    let findings = evidence.iter().flat_map(|evidence| &evidence.findings);
    let findings = Vec::from_iter(findings.map(|finding| {
        format!("{}{}", finding.text(), if finding.is_planned { ", as planned" } else { "" })
    }));
    parts.extend((!findings.is_empty()).then(|| format!("**Found:**\n{}", listed(&findings))));
    let review =
        evidence.and_then(|evidence| evidence.review.as_ref()).filter(|review| !review.summary.is_empty());
    parts.extend(
        review.map(|review| format!("**Review:** {}", plain(&clip(&review.summary, MAX_TEXT_BYTES)))),
    );
    parts.extend(
        evidence
            .filter(|evidence| evidence.sandbox == Backend::None)
            .map(|_| "All of this ran with no sandbox.".into()),
    );
    parts.push(spending(task));
    parts.extend(ran.iter().filter(|check| check.status == CheckStatus::NotMet).map(|check| {
        let end = &check.output
            [check.output.ceil_char_boundary(check.output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
        block(&format!("$ {}\n{end}", clip(&check.command, MAX_CELL_BYTES)))
    }));
    parts
}

fn spending(task: &Task) -> String {
    let cost = task.usd().map_or("not known".into(), |usd| format!("{} at list prices", dollars(usd)));
    let ended = task.attempts.iter().filter(|attempt| attempt.end.is_some()).count();
    if ended == 0 {
        String::new()
    } else {
        format!("Cost: {cost}, for {} by {}.", counted(ended, "attempt"), task.agent.title())
    }
}

fn cell(text: &str) -> String {
    plain(&clip(text, MAX_CELL_BYTES))
}

fn listed(items: &[String]) -> String {
    let more = (items.len() > MAX_LISTED).then(|| format!("and {} more", items.len() - MAX_LISTED));
    Vec::from_iter(
        items.iter().take(MAX_LISTED).chain(&more).map(|item| format!("- {}", plain(&clip(item, 1_000)))),
    )
    .join("\n")
}
