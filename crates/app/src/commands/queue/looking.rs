//! The commands that only show: `list`, `logs` and `machines`.

use jarvis_gate::Permit;
use jarvis_model::{Cost, MachineKind, Manifest, Problem, QueueMachine};
use jarvis_queue::{Stage, Ticket, coordinator};
use jarvis_store::Choice;
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobAction, TicketView, follow};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const RECENT: SignedDuration = SignedDuration::from_hours(24);
const MAX_ENDED: usize = 10;

/// List the open tickets, and the last that ended.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueueList {
    /// List the older ones too
    #[arg(long)]
    pub all: bool,
}

/// Print what a job has printed.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct QueueLogs {
    /// The ticket, such as Q12
    pub id: String,
    /// Go on until it ends
    #[arg(long, short)]
    #[serde(default)]
    pub follow: bool,
}

/// List the machines, and what each is doing.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct QueueMachines {
    /// Connect to each, to see that it can take a job
    #[arg(long)]
    pub check: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tickets {
    pub tickets: Vec<TicketView>,
    /// What the coordinator found on the machines in the last day.
    pub strays: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Machines {
    pub machines: Vec<MachineView>,
    pub checked: bool,
    /// What is wrong in the settings.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MachineView {
    pub name: String,
    pub kind: MachineKind,
    pub host: Option<String>,
    pub tags: Vec<String>,
    /// The tickets that have it, and how many wait for it.
    pub running: Vec<String>,
    pub waiting: usize,
    /// Why it cannot take a job, if it was checked.
    pub failure: Option<String>,
}

impl View for Tickets {}

impl View for Machines {
    fn is_finding(&self) -> bool {
        self.machines.iter().any(|machine| machine.failure.is_some())
            || self.problems.iter().any(Problem::is_error)
    }
}

impl Command for QueueList {
    const MANIFEST: Manifest = shows("queue list");
    type View = Tickets;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Tickets, AppError> {
        let since = app.now().checked_sub(RECENT).unwrap_or_default();
        let mut tickets = app.tickets(if self.all { Choice::All } else { Choice::Recent(since) })?;
        let oldest =
            tickets.iter().rev().filter(|ticket| !ticket.is_open()).nth(MAX_ENDED).map(|ticket| ticket.id);
        tickets.retain(|ticket| self.all || ticket.is_open() || Some(ticket.id) > oldest);
        let reports = coordinator::reports(&app.queue(), since)?.into_iter();
        let strays =
            reports.filter(|report| report.kind == coordinator::Trouble::Stray).map(|report| report.text);
        Ok(Tickets { tickets: TicketView::all(app, tickets)?, strays: strays.collect() })
    }
}

impl Command for QueueLogs {
    const MANIFEST: Manifest = shows("queue logs");
    type View = Job;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Job, AppError> {
        let id = app.ticket(&self.id)?.id;
        match dialogue.streams() {
            Some(streams) => {
                let job =
                    Job::of(app, follow(app, dialogue, id, streams, self.follow)?, JobAction::Followed)?;
                Ok(Job { action: JobAction::Read, ..job })
            }
            None => Job::of(app, app.await_ticket(id, |_, _| self.follow)?, JobAction::Read),
        }
    }
}

impl Command for QueueMachines {
    const MANIFEST: Manifest = Manifest { cost: Cost::Network, ..shows("queue machines") };
    type View = Machines;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Machines, AppError> {
        let ((settings, problems), queue) = (app.settings_or_usual()?, app.queue());
        let open = queue.tickets(Choice::Open)?;
        let view = |machine: &QueueMachine| {
            let own = open.iter().filter(|ticket| ticket.machines().any(|name| name == machine.name));
            let (waiting, running): (Vec<_>, Vec<_>) =
                own.partition(|ticket| matches!(ticket.stage, Stage::Waiting | Stage::Pending));
            MachineView {
                name: machine.name.clone(),
                kind: machine.kind,
                host: machine.host.clone(),
                tags: machine.tags.clone(),
                running: running.into_iter().map(Ticket::name).collect(),
                waiting: waiting.len(),
                failure: self.check.then(|| coordinator::try_out(&queue, machine)).flatten(),
            }
        };
        Ok(Machines {
            machines: jarvis_sys::parallel::map(&settings.queue.machines, view),
            checked: self.check,
            problems,
        })
    }
}
