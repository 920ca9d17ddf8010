//! Jarvis's own commands as the assistant has them: what calls for each, and what is observed of it.

use jarvis_assistant::{Item, ItemKind};
use jarvis_brief::layout::{Room, joined};
use jarvis_model::text::{counted, dollars, variant_name};
use jarvis_model::{CheckStatus, TaskNotice};
use jarvis_store::Choice;
use serde_json::json;

use super::Offered;
use crate::commands::*;
use crate::{App, Sighting, View};

/// Only the end of a command's output is worth a prompt's room.
const MAX_OUTPUT_BYTES: usize = 6_000;

pub(super) fn task_item(task: &TaskNotice) -> Item {
    Item::new(ItemKind::Task, task.id, format!("Task {}: {} ({})", task.id, task.title, task.standing))
}

pub(super) fn job_item(ticket: &TicketView) -> Item {
    Item::new(ItemKind::Job, &ticket.id, format!("{}: {} ({})", ticket.id, ticket.command, ticket.standing()))
}

fn of_task(task: &TaskView) -> Sighting {
    let facts = json!({
        "request": task.request, "next": task.next, "branch": task.branch, "issue": task.issue,
        "pull_requests": task.pull_requests, "plan": task.plan, "criteria": task.criteria, "changed": task.changed,
    });
    let next = task.next.iter().fold(String::new(), |_, next| format!("; next: `jarvis {next}`"));
    Sighting {
        has_failed: task.is_finding(),
        is_untrusted: task.issue.is_some() || !task.attempts.is_empty(),
        ..Sighting::of(format!("task {}: {}{next}", task.id, task.standing))
            .reading(facts.to_string())
            .listing([Item::new(ItemKind::Task, task.id, format!("Task {}: {}", task.id, task.title))])
    }
}

fn of_output(observed: String, streams: [&str; 2]) -> Sighting {
    let output = streams.join("\n");
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
    Sighting { is_untrusted: !end.trim().is_empty(), ..Sighting::of(observed).reading(end.trim()) }
}

fn of_job(job: &Job) -> Sighting {
    let observed = format!("{} {}", job.ticket.id, job.ticket.standing());
    Sighting { has_failed: job.exit_code() != 0, ..of_output(observed, [&job.stdout, &job.stderr]) }
        .listing([job_item(&job.ticket)])
}

macro_rules! about_a_task {
    ($($command:ident $fields:tt $cues:literal),*) => {
        $(impl Offered for $command {
            const CUES: &'static str = $cues;
            const FIELDS: Option<&'static [&'static str]> = Some(&$fields);

            fn sight(view: &TaskView, _: &App) -> Sighting {
                of_task(view)
            }
        })*
    };
}

about_a_task![
    TaskShow ["id"] "pr pull request plan evidence outcome failing why",
    TaskNew ["text", "repos", "agent"] "fix implement add bug issue feature agent delegate hand create start",
    TaskPlan ["id"] "fix implement agent delegate",
    TaskRevise ["id", "feedback"] "plan feedback change answer",
    TaskRun ["id"] "start carry",
    TaskCancel ["id"] "stop abort drop"
];

impl Offered for TaskList {
    const CUES: &'static str = "pr pull request failing blocked stuck work progress agent";

    fn sight(view: &Tasks, app: &App) -> Sighting {
        let ids: Vec<_> = view.tasks.iter().map(|task| task.id).collect();
        let is_own = |tasks: Vec<jarvis_tasks::Task>| {
            tasks.iter().all(|task| task.thread.is_none() && task.attempts.is_empty())
        };
        let sighting = Sighting::of(counted(ids.len(), "task")).listing(view.tasks.iter().map(task_item));
        Sighting { is_untrusted: !app.tasks(Choice::Among(&ids)).is_ok_and(is_own), ..sighting }
    }
}

impl Offered for TaskDiff {
    const CUES: &'static str = "changed changes patch";

    fn sight(view: &Difference, _: &App) -> Sighting {
        let observed =
            format!("task {} has a diff of {}", view.id, counted(view.diff.lines().count(), "line"));
        Sighting::of(observed).reading(&view.diff).untrusted()
    }
}

impl Offered for TaskLogs {
    const CUES: &'static str = "happened why";
    const FIELDS: Option<&'static [&'static str]> = Some(&["id"]);

    fn sight(view: &TaskLog, _: &App) -> Sighting {
        of_output(
            format!("task {} has a log of {}", view.id, counted(view.lines.len(), "line")),
            [&view.lines.join("\n"), ""],
        )
    }
}

impl Offered for Brief {
    const CUES: &'static str =
        "briefing happened blocked stuck waiting news agent session todo today yesterday next repository";
    const FIELDS: Option<&'static [&'static str]> = Some(&["project", "since"]);

    fn fit(&mut self) {
        self.peek = true;
    }

    fn sight(view: &BriefView, _: &App) -> Sighting {
        let (blockers, sessions) = (view.briefing.blockers.len(), view.briefing.sessions.len());
        let observed =
            format!("the briefing has {} and {}", counted(blockers, "blocker"), counted(sessions, "session"));
        Sighting::of(observed).reading(joined(&view.lines(Room::Unlimited))).untrusted()
    }
}

impl Offered for Search {
    const CUES: &'static str = "rule note know knowledge decided decision skill handoff convention";
    const FIELDS: Option<&'static [&'static str]> = Some(&["query"]);

    fn sight(view: &Hits, _: &App) -> Sighting {
        let hits = view.hits.iter().map(|hit| {
            format!("{} ({}): {}", hit.name.as_deref().unwrap_or_default(), hit.scope, hit.excerpt)
        });
        let sighting = Sighting::of(format!("{} matched", counted(view.matches, "passage")))
            .reading(Vec::from_iter(hits).join("\n"));
        Sighting { is_untrusted: view.hits.iter().any(|hit| hit.untrusted), ..sighting }
    }
}

impl Offered for CostReport {
    const CUES: &'static str = "spend spent money dollars expensive tokens much";
    const FIELDS: Option<&'static [&'static str]> = Some(&["since"]);

    fn sight(view: &CostView, _: &App) -> Sighting {
        let totals = &view.report.totals;
        Sighting::of(format!(
            "{} cost {} at list prices",
            counted(totals.calls as usize, "call"),
            dollars(totals.usd)
        ))
    }
}

impl Offered for Verify {
    const CUES: &'static str = "check test lint rule pass prove";
    const FIELDS: Option<&'static [&'static str]> = Some(&["since", "topics"]);

    /// A check runs the project's files, which the model may just have written.
    fn fit(&mut self) {
        self.sandbox = true;
    }

    fn sight(view: &Verified, _: &App) -> Sighting {
        let checked: Vec<_> = view.rules.iter().filter(|rule| rule.check.is_some()).collect();
        let short: Vec<_> = checked.iter().filter(|rule| rule.status != CheckStatus::Met).collect();
        let passed = format!("{} of {} passed", checked.len() - short.len(), counted(checked.len(), "check"));
        let observed =
            short.iter().fold(passed, |all, rule| format!("{all}; {} is {}", rule.id, rule.status.label()));
        let evidence =
            Vec::from_iter(short.iter().map(|rule| format!("{}: {}", rule.id, rule.evidence))).join("\n");
        Sighting { has_failed: !view.ok, ..of_output(observed, [&evidence, ""]) }
    }
}

impl Offered for RunInSandbox {
    const CUES: &'static str = "run command shell execute test build script make cargo npm git";
    const FIELDS: Option<&'static [&'static str]> = Some(&["timeout", "command"]);

    fn sight(view: &Sandboxed, _: &App) -> Sighting {
        let end = view.exit_code.map_or_else(
            || format!("it was ended ({})", variant_name(&view.ending)),
            |code| format!("it exited with {code}"),
        );
        let observed = view.remarks.iter().fold(end, |all, remark| format!("{all}; {remark}"));
        Sighting {
            has_failed: view.exit_code != Some(0),
            ..of_output(observed, [&view.stdout, &view.stderr])
        }
    }
}

impl Offered for QueueRun {
    const CUES: &'static str = "job benchmark machine measure";
    const FIELDS: Option<&'static [&'static str]> = Some(&["on", "timeout", "command"]);

    /// A model's command never runs with the user's own rights.
    fn fit(&mut self) {
        self.job.sandbox = true;
    }

    fn sight(view: &Job, app: &App) -> Sighting {
        // A job outlives whoever waits for it, and a stop must leave nothing running.
        let ended = (view.ticket.ending.is_none() && app.must_halt()).then(|| app.end_job(&view.ticket.id));
        Sighting {
            has_failed: view.ticket.exit_code != Some(0),
            ..of_job(ended.and_then(Result::ok).as_ref().unwrap_or(view))
        }
    }
}

impl Offered for QueueList {
    const CUES: &'static str = "job ticket machine running";

    fn sight(view: &Tickets, _: &App) -> Sighting {
        let sighting =
            Sighting::of(counted(view.tickets.len(), "job")).listing(view.tickets.iter().map(job_item));
        Sighting { is_untrusted: view.tickets.iter().any(|ticket| ticket.owner.is_some()), ..sighting }
    }
}

impl Offered for QueueLogs {
    const CUES: &'static str = "job ticket output";
    const FIELDS: Option<&'static [&'static str]> = Some(&["id"]);

    fn sight(view: &Job, _: &App) -> Sighting {
        Sighting { has_failed: false, ..of_job(view) }
    }
}

impl Offered for QueueCancel {
    const CUES: &'static str = "job ticket stop";

    fn sight(view: &Job, _: &App) -> Sighting {
        Sighting { has_failed: view.ticket.ending.is_none(), ..of_job(view) }
    }
}

fn of_note(view: &NotesView) -> Sighting {
    let key = view.notes.first().map_or("", |note| &note.key);
    Sighting::of(format!("the note {key} of {} is {}", view.scope, variant_name(&view.outcome)))
}

impl Offered for Remember {
    const CUES: &'static str = "note keep memorize store";
    const FIELDS: Option<&'static [&'static str]> = Some(&["key", "text", "scope"]);

    fn sight(view: &NotesView, _: &App) -> Sighting {
        of_note(view)
    }
}

impl Offered for Forget {
    const CUES: &'static str = "note";

    fn sight(view: &NotesView, _: &App) -> Sighting {
        of_note(view)
    }
}
