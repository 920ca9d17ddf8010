//! How a ticket and its job are shown.

use std::io::Read;
use std::path::PathBuf;

use jarvis_model::text::counted;
use jarvis_queue::{Ending, Owner, Queue, Stage, Stream, Ticket};
use jarvis_store::Choice;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{App, AppError, View};

const MAX_KEPT_BYTES: u64 = 1 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct TicketView {
    /// Such as Q12.
    pub id: String,
    pub command: String,
    pub project: Option<String>,
    /// Null for a person's.
    pub owner: Option<Owner>,
    /// The machine or tag that was asked for, and the machine that it got.
    pub on: String,
    pub machine: Option<String>,
    #[serde(rename = "state")]
    pub stage: Stage,
    /// How many jobs are served first, while it waits.
    pub ahead: Option<usize>,
    pub ending: Option<Ending>,
    /// The command's own. A signal counts as 128 and its number.
    pub exit_code: Option<i32>,
    #[serde(rename = "timeout_seconds")]
    pub limit_seconds: u64,
    pub sandboxed: bool,
    /// The folder with what was fetched.
    pub results: Option<PathBuf>,
    /// What Jarvis has to say of it, the coordinator's reports too.
    pub remarks: Vec<String>,
    #[schemars(with = "String")]
    pub submitted_at: Timestamp,
    /// When the night that it has reserved begins.
    #[schemars(with = "Option<String>")]
    pub not_before: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Job {
    #[serde(flatten)]
    pub ticket: TicketView,
    /// The last megabyte of each, unless it has been passed on as it came.
    pub stdout: String,
    pub stderr: String,
    #[serde(skip)]
    pub action: JobAction,
    #[serde(skip)]
    pub is_interrupted: bool,
}

/// What was done about a job, which decides how it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobAction {
    Submitted,
    /// It was waited for, and its output passed on.
    Followed,
    Awaited,
    Read,
    Cancelled,
}

impl TicketView {
    /// Returns in words where it stands.
    pub fn standing(&self) -> String {
        let place = self.machine.as_ref().unwrap_or(&self.on);
        let took =
            self.started_at.zip(self.ended_at).map(|(start, end)| end.duration_since(start).as_secs_f64());
        let after = took.map(|seconds| format!(" after {}", span(seconds))).unwrap_or_default();
        match (self.ending, self.stage, self.not_before, self.ahead) {
            (Some(Ending::Exited), ..) => {
                format!("exited with {} on {place}{after}", self.exit_code.unwrap_or(1))
            }
            (Some(Ending::TimeLimit), ..) => {
                format!("was ended on {place} at its limit of {}", span(self.limit_seconds as f64))
            }
            (Some(Ending::OutputLimit), ..) => format!("was ended on {place} for printing too much"),
            (Some(Ending::Cancelled), ..) => format!("was cancelled{after}"),
            (Some(Ending::NotStarted), ..) => format!("did not start on {place}"),
            (Some(Ending::Lost), ..) => format!("was lost on {place}"),
            (None, Stage::Waiting, Some(night), _) => format!(
                "has reserved {place} from {}",
                night.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S")
            ),
            (None, Stage::Waiting, None, Some(ahead @ 1..)) => {
                format!("waits for {place} behind {}", counted(ahead, "job"))
            }
            (None, Stage::Waiting, ..) => format!("is next on {place}"),
            (None, Stage::Starting, ..) => format!("is starting on {place}"),
            (None, Stage::Pending, ..) => format!("waits in Slurm on {place}"),
            (None, Stage::Running | Stage::Ended, ..) => format!("runs on {place}"),
        }
    }

    pub(crate) fn all(app: &App, tickets: Vec<Ticket>) -> Result<Vec<Self>, AppError> {
        let (queue, reports) = (app.queue(), app.reports_on(&tickets)?);
        let open =
            if tickets.iter().any(Ticket::is_open) { queue.tickets(Choice::Open)? } else { Vec::new() };
        let view = |ticket: Ticket| {
            let reported =
                reports.iter().filter(|report| report.ticket == Some(ticket.name()) && ticket.is_open());
            let mut remarks: Vec<_> =
                ticket.remarks.iter().cloned().chain(reported.map(|report| report.text.clone())).collect();
            if let Some((_, why)) = &ticket.cut_off {
                remarks.push(format!("its machine is out of reach, and is tried again: {why}"));
            }
            if ticket.stage == Stage::Waiting && app.store.is_stopped(ticket.session()) {
                remarks.push("it is held by `jarvis stop`".into());
            }
            let is_unkept = || {
                !queue.folder_of(ticket.id).is_kept()
                    && queue.ticket(ticket.id).is_ok_and(|now| now.is_open())
            };
            if ticket.is_open() && remarks.is_empty() && is_unkept() {
                remarks.push(format!(
                    "nothing keeps it now; `jarvis queue wait {}` takes it up again",
                    ticket.name()
                ));
            }
            Self {
                id: ticket.name(),
                ahead: (ticket.stage == Stage::Waiting).then(|| Queue::ahead_of(&ticket, &open)),
                ending: ticket.ending.filter(|_| !ticket.is_open()),
                results: Some(ticket.results()).filter(|folder| !ticket.is_open() && folder.is_dir()),
                remarks,
                command: ticket.title,
                project: ticket.project,
                owner: ticket.owner,
                on: ticket.wanted,
                machine: ticket.machine,
                stage: ticket.stage,
                exit_code: ticket.code,
                limit_seconds: ticket.seconds,
                sandboxed: ticket.is_sandboxed,
                submitted_at: ticket.submitted_at,
                not_before: ticket.night.map(|night| night.opens),
                started_at: ticket.started_at,
                ended_at: ticket.ended_at,
            }
        };
        Ok(tickets.into_iter().map(view).collect())
    }
}

impl Job {
    pub(crate) fn of(app: &App, ticket: Ticket, action: JobAction) -> Result<Self, AppError> {
        let folder = app.queue().folder_of(ticket.id);
        let [stdout, stderr] = Stream::BOTH.map(|stream| {
            let mut bytes = Vec::new();
            if matches!(action, JobAction::Awaited | JobAction::Read) {
                let start = folder.length(stream).saturating_sub(MAX_KEPT_BYTES);
                let _ = folder.read(stream, start).take(MAX_KEPT_BYTES).read_to_end(&mut bytes);
            }
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let is_interrupted = app.is_cancelled();
        let ticket = TicketView::all(app, vec![ticket])?.swap_remove(0);
        Ok(Self { ticket, stdout, stderr, action, is_interrupted })
    }

    fn was_waited_for(&self) -> bool {
        matches!(self.action, JobAction::Followed | JobAction::Awaited)
    }
}

impl View for Job {
    fn is_finding(&self) -> bool {
        self.was_waited_for() && self.ticket.ending.is_some() && self.ticket.exit_code != Some(0)
    }

    /// These are the codes of `timeout` and of a shell, and 75 is "try again".
    fn exit_code(&self) -> u8 {
        match self.ticket.ending {
            _ if !self.was_waited_for() => 0,
            Some(Ending::Exited) => self.ticket.exit_code.and_then(|code| code.try_into().ok()).unwrap_or(1),
            Some(Ending::TimeLimit) => 124,
            Some(Ending::NotStarted | Ending::Lost) => 125,
            Some(Ending::Cancelled) => 130,
            Some(Ending::OutputLimit) => 137,
            None if self.is_interrupted => 130,
            None => 75,
        }
    }
}

fn span(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s").replace(".0 ", " "),
        ..120.0 => format!("{seconds:.0} s"),
        _ => format!("{:.0} min", seconds / 60.0),
    }
}
