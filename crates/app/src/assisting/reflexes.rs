//! What Jarvis answers with no model and no set-up.

use std::ops::ControlFlow;

use jarvis_assistant::{Item, ItemKind, Reflex, Turn};
use jarvis_brief::layout::Room;
use jarvis_model::text::{clip, counted, dollars};
use jarvis_model::{Approval, Entry, Happening};
use jarvis_store::{Choice, Span};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::engineering::{job_item, task_item};
use super::hush::Hushed;
use crate::commands::{Brief, CostReport, MissionView, Stop, TicketView};
use crate::{App, AppError, Dialogue, View, execute};

const SCREEN: Room = Room::Screen { rows: 30, columns: 110 };
const STOPPED: &str = "Everything is stopped, until you run `jarvis resume`.";
const MAX_DEEDS: usize = 8;
const HELP: [&str; 3] = [
    "Without a model I answer: status, what waits, I'm home, today's cost, what did you do, stop, and emergency stop.",
    "With one I answer questions, and handle files, applications, windows, a browser, printers, tasks and missions.",
    "Whatever changes something needs your grant first, and I report only what the ledger has.",
];

pub(super) fn answer(
    app: &App,
    reflex: Reflex,
    dialogue: &dyn Dialogue,
    turn: &mut Turn,
) -> Result<(), AppError> {
    match reflex {
        Reflex::EmergencyStop => {
            let notes = execute(Stop::default(), app, dialogue)?.notes;
            turn.reply.push(STOPPED.into());
            turn.reply.extend(notes);
        }
        Reflex::Stop => turn.reply.push(stop(app)?.into()),
        Reflex::Status => status(app, turn)?,
        Reflex::Waiting => {
            turn.shown = waiting(app)?;
            turn.reply.push(headline(turn.shown.len(), "waits on you", "wait on you"));
            let scopes = app.load_scopes();
            let hidden = scopes.hidden_from(scopes.locate(&app.world.folder).scope);
            let is_shown =
                |entry: &Entry| hidden.iter().all(|scope| Some(scope.id()) != entry.project.as_deref());
            let failing = app.failing_checks()?.into_iter().filter(|(entry, _)| is_shown(entry));
            turn.reply.extend(failing.map(|(entry, rules)| {
                format!("The check of {} fails in {}.", rules.join(", "), app.short(&entry.folder))
            }));
        }
        Reflex::Home => {
            turn.reply.extend(app.is_stopped().then(|| STOPPED.into()));
            let briefing = execute(Brief::default(), app, dialogue)?;
            let lines = Vec::from_iter(briefing.lines(SCREEN).into_iter().map(|line| line.text));
            let blockers = briefing
                .briefing
                .blockers
                .iter()
                .take(3)
                .map(|blocker| format!("Blocked: {}.", blocker.text));
            let next = briefing.briefing.next.first().map(|next| format!("Next: {}.", next.text));
            let opening =
                ["Welcome back.".into()].into_iter().chain(turn.reply.clone()).chain(lines.first().cloned());
            turn.gist = opening.chain(blockers).chain(next).collect();
            turn.reply.extend(lines);
            turn.reply.extend(briefing.warnings_apart().iter().cloned());
            turn.reply.extend(briefing.arrived());
        }
        Reflex::CostToday => turn.reply.push(cost_today(app, dialogue)?),
        Reflex::Deeds => turn.reply = deeds(app)?,
        Reflex::Approval => {
            turn.shown = waiting(app)?;
            turn.fell_short = true;
            turn.reply.push(
                "Nothing is approved or resumed in a conversation. Use `jarvis approve ID` or `jarvis resume`, or the HUD.".into(),
            );
        }
        Reflex::Help | Reflex::GoOn => turn.reply = HELP.map(String::from).into(),
    }
    Ok(())
}

fn stop(app: &App) -> Result<&'static str, AppError> {
    Ok(match app.hush()? {
        Hushed::NoneRan => "No request was under way. \"Emergency stop\" stops your agents too.",
        Hushed::Ended => "Stopped.",
        Hushed::StillEnding => "A request has been told to stop, and has not ended yet.",
    })
}

fn headline(count: usize, one: &str, many: &str) -> String {
    match count {
        0 => format!("Nothing {one}."),
        1 => format!("1 thing {one}."),
        _ => format!("{count} things {many}."),
    }
}

fn waiting(app: &App) -> Result<Vec<Item>, AppError> {
    let tasks = app.task_notices(Choice::Open)?;
    let missions = MissionView::all(app, Choice::Open)?;
    let pending = app.store.read_registry(app.now(), |registry| registry.pending())?;
    let asked: Vec<_> = tasks
        .iter()
        .flat_map(|task| &task.approval)
        .chain(missions.iter().flat_map(|own| &own.approval))
        .collect();
    let request = |approval: &Approval| {
        let summary = clip(approval.request.summary.lines().next().unwrap_or_default(), 120);
        Item::new(
            ItemKind::Request,
            approval.id,
            format!("{} from {}: {summary}", approval.id, approval.request.source),
        )
    };
    let requests = pending.iter().filter(|approval| !asked.contains(&&approval.id.to_string())).map(request);
    let tasks = tasks.iter().filter(|task| task.needs_user).map(task_item);
    Ok(tasks
        .chain(missions.iter().filter(|own| own.next.is_some()).map(MissionView::item))
        .chain(requests)
        .collect())
}

fn status(app: &App, turn: &mut Turn) -> Result<(), AppError> {
    turn.reply.extend(app.is_stopped().then(|| STOPPED.into()));
    turn.shown = waiting(app)?;
    let (tasks, missions) = (app.task_notices(Choice::Open)?, MissionView::all(app, Choice::Open)?);
    let tickets = TicketView::all(app, app.tickets(Choice::Open)?)?;
    let tasks = tasks.iter().filter(|task| !task.needs_user && !task.is_over).map(task_item);
    let missions = missions.iter().filter(|own| own.next.is_none()).map(MissionView::item);
    let moving: Vec<_> = tasks.chain(missions).chain(tickets.iter().map(job_item)).collect();
    let waits = headline(turn.shown.len(), "waits on you", "wait on you");
    turn.reply.push(format!("{waits} {}", headline(moving.len(), "is under way", "are under way")));
    turn.shown.extend(moving);
    Ok(())
}

fn cost_today(app: &App, dialogue: &dyn Dialogue) -> Result<String, AppError> {
    let zone = TimeZone::system();
    let midnight = zone.to_timestamp(zone.to_datetime(app.now()).start_of_day()).unwrap_or(app.now());
    let report =
        execute(CostReport { since: Some(midnight.to_string()), ..CostReport::default() }, app, dialogue)?
            .report;
    let (mut calls, mut microdollars, mut is_partial) = (0, 0_u64, report.partial);
    visit(app, midnight, "model_call", |entry| {
        if let Happening::ModelCall { cost_microdollars, .. } = entry.happening {
            (calls, microdollars) = (calls + 1, microdollars.saturating_add(cost_microdollars.unwrap_or(0)));
            is_partial |= cost_microdollars.is_none();
        }
        ControlFlow::Continue(())
    })?;
    let own = match calls {
        0 => String::new(),
        _ => format!(", and mine {} in {}", dollars(microdollars as f64 / 1e6), counted(calls, "call")),
    };
    Ok(format!(
        "Today your agents' models cost {} in {}{own}, at list prices.{}",
        dollars(report.totals.usd),
        counted(report.totals.calls as usize, "call"),
        if is_partial { " Some calls have no known price, and are left out." } else { "" }
    ))
}

fn deeds(app: &App) -> Result<Vec<String>, AppError> {
    let (since, mut lines) = (app.now() - SignedDuration::from_hours(24), Vec::new());
    visit(app, since, "\"kind\":\"act\"", |entry| {
        if let Happening::Act { .. } = entry.happening {
            let (time, (outcome, what)) =
                (entry.time.to_zoned_datetime(TimeZone::system()), entry.describe());
            lines.insert(0, format!("{} {outcome}: {what}", time.strftime("%H:%M")));
        }
        if lines.len() < MAX_DEEDS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    lines.insert(
        0,
        if lines.is_empty() {
            "The ledger has nothing of mine from the last day."
        } else {
            "The ledger's latest:"
        }
        .into(),
    );
    Ok(lines)
}

fn visit(
    app: &App,
    since: Timestamp,
    hint: &str,
    each: impl FnMut(jarvis_model::Entry) -> ControlFlow<()>,
) -> Result<(), AppError> {
    Ok(app.store.visit_entries(Span { since: Some(since), hint, ..Span::default() }, app.now(), each)?)
}
