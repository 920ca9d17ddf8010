//! Putting jobs in the queue for a caller, waiting for them, and what Jarvis does on their machines.

mod bench;
pub(crate) mod caller;
mod jump;
mod orders;
mod submitting;

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

pub(crate) use bench::{FINDINGS, Findings};
use jarvis_knowledge::Settings;
use jarvis_model::Problem;
use jarvis_queue::coordinator::{self, Report};
pub use jarvis_queue::{Ending, ORDERS_ARGUMENT, Stage, steward};
use jarvis_queue::{Queue, Ticket};
use jarvis_store::Choice;
pub use orders::carry_out;
pub(crate) use orders::{Errand, Orders};
pub(crate) use submitting::{Booking, Counter, TASK_COMMITS, is_agents_work};

use crate::{App, AppError, World};

/// The exit code of a job whose orders could not be carried out.
pub const NO_START: i32 = 125;
const POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(200);
/// A file's time of change may lag behind the clock by this much.
const CLOCK_TICK: Duration = Duration::from_millis(50);
const MAX_REVIVALS: usize = 10;

/// Does the work of a ticket's steward.
pub fn keep_ticket(world: &World, base: &Path, id: i64) -> Result<(), AppError> {
    let app = App::new(world, Some(base));
    steward::keep(&app.queue(), id, &|ticket| jump::spend(&app, ticket).unwrap_or(false))?;
    jump::withdraw(&app, &app.queue().ticket(id)?)?;
    app.settle_experiment_of(id)
}

/// Returns the number in an ID such as `Q12`, whose letter may be left out.
pub(crate) fn number_of(text: &str, letter: char, kind: &str) -> Result<i64, AppError> {
    let digits = text.trim().trim_start_matches([letter, letter.to_ascii_lowercase()]);
    digits.parse().map_err(|_| {
        AppError::misuse(format!("`{text}` is no {kind}'s ID"), format!("they look like {letter}12"))
    })
}

impl App<'_> {
    pub(crate) fn queue(&self) -> Queue<'_> {
        Queue {
            store: &self.store,
            folder: self.base.state().join("queue"),
            binary: self.world.binary.clone(),
            base: self.base.root().into(),
            home: self.world.home.clone(),
            variables: &self.world.variables,
            clock: self.world.clock,
        }
    }

    /// Returns the settings and their faults, for a command that needs no base.
    pub(crate) fn settings_or_usual(&self) -> Result<(Settings, Vec<Problem>), AppError> {
        if !self.keeps_state() {
            self.base.require_usable_folder()?;
        }
        if self.has_base() {
            self.settings().map(|_| Settings::load(&self.base))
        } else {
            Ok(Default::default())
        }
    }

    /// Returns the projects of which an agent here may be shown nothing. A person sees all.
    pub(crate) fn hidden_projects(&self) -> Vec<String> {
        if !self.is_called_by_agent() {
            return Vec::new();
        }
        let scopes = self.load_scopes();
        scopes
            .hidden_from(scopes.locate(&self.world.folder).scope)
            .iter()
            .map(|scope| scope.id().into())
            .collect()
    }

    pub(crate) fn is_called_by_agent(&self) -> bool {
        self.client.is_some() || self.machine().calling_agent().is_some() || self.owner_of_job().is_some()
    }

    /// Returns the session whose job on this machine this process is part of.
    fn owner_of_job(&self) -> Option<jarvis_queue::Owner> {
        let id = number_of(self.world.variables.get(jarvis_queue::TICKET_VARIABLE)?, 'Q', "ticket").ok()?;
        self.queue().ticket(id).ok().filter(Ticket::is_open)?.owner
    }

    pub(crate) fn tickets(&self, choice: Choice) -> Result<Vec<Ticket>, AppError> {
        let mut tickets = self.queue().tickets(choice)?;
        let hidden = if tickets.is_empty() { Vec::new() } else { self.hidden_projects() };
        tickets.retain(|ticket| ticket.project.as_ref().is_none_or(|project| !hidden.contains(project)));
        Ok(tickets)
    }

    pub(crate) fn ticket(&self, id: &str) -> Result<Ticket, AppError> {
        let id = number_of(id, 'Q', "ticket")?;
        self.tickets(Choice::One(id))?.pop().ok_or_else(|| {
            AppError::failed(format!("there is no ticket Q{id}"), "`jarvis queue list --all` shows them")
        })
    }

    /// Waits for a ticket's end, an interrupt, or until `goes_on` says no. That is told whether any record has changed.
    pub(crate) fn await_ticket(
        &self,
        id: i64,
        mut goes_on: impl FnMut(&Ticket, bool) -> bool,
    ) -> Result<Ticket, AppError> {
        let (queue, began, mut revivals) = (self.queue(), Instant::now(), 0);
        let (mut read_at, mut ticket) = (SystemTime::now(), queue.ticket(id)?);
        let mut is_fresh = true;
        while goes_on(&ticket, is_fresh) && ticket.is_open() && !self.is_cancelled() {
            std::thread::sleep((began.elapsed() / 20).clamp(POLL, LONGEST_POLL));
            let is_kept = queue.folder_of(id).is_kept();
            is_fresh = !is_kept || self.store.changed_at().is_none_or(|time| time + CLOCK_TICK >= read_at);
            if is_fresh {
                (read_at, ticket) = (SystemTime::now(), queue.ticket(id)?);
            }
            if !is_kept && ticket.is_open() {
                revivals += 1;
                if revivals > MAX_REVIVALS {
                    return Err(AppError::failed(
                        format!("the process that keeps Q{id} dies again and again"),
                        "run `jarvis doctor`",
                    ));
                }
                queue.revive(id)?;
            }
        }
        Ok(ticket)
    }

    /// Makes one round of the coordinator, and returns what is new.
    pub(crate) fn coordinate(&self) -> Result<Vec<Report>, AppError> {
        let (rules, presences) = (self.settings_or_usual()?.0.queue, std::cell::OnceCell::new());
        let is_alive = |owner: &_| caller::is_alive(owner, presences.get_or_init(|| caller::presences(self)));
        if !self.queue().folder.exists() {
            return Ok(Vec::new());
        }
        Ok(coordinator::coordinate(&self.queue(), &rules, &is_alive)?)
    }

    /// Returns the coordinator's reports on some tickets.
    pub(crate) fn reports_on(&self, tickets: &[Ticket]) -> Result<Vec<Report>, AppError> {
        let Some(since) = tickets.iter().map(|ticket| ticket.submitted_at).min() else {
            return Ok(Vec::new());
        };
        let mut reports = coordinator::reports(&self.queue(), since)?;
        reports.retain(|report| tickets.iter().any(|ticket| Some(ticket.name()) == report.ticket));
        Ok(reports)
    }
}
