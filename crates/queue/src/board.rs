//! Taking tickets, finding them, and giving each a steward.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use jarvis_model::text::counted;
use jarvis_model::{Digest, QueueRules};
use jarvis_store::{Choice, Store, Table};
use jarvis_sys::fs::{create_private_folder, open_locked, optional, read_text, remove_tree, replace};
use jarvis_sys::process::command;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::{Ending, Folder, Launch, Parcel, QueueError, Stage, Ticket, Window, line, steward};

/// Each has a process.
const MAX_OPEN: usize = 1_000;
const MAX_NIGHTS_AHEAD: usize = 14;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const START_TIME: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(2);

/// The tickets of one base.
pub struct Queue<'a> {
    pub store: &'a Store,
    /// Its part of the state folder.
    pub folder: PathBuf,
    pub binary: PathBuf,
    pub base: PathBuf,
    pub home: PathBuf,
    pub variables: &'a BTreeMap<String, String>,
    pub clock: fn() -> SystemTime,
}

pub struct Request {
    pub ticket: Ticket,
    pub launch: Launch,
    pub parcel: Parcel,
    pub at_night: bool,
}

impl Queue<'_> {
    pub fn tickets(&self, choice: Choice) -> Result<Vec<Ticket>, QueueError> {
        let records = self.store.records(Table::Tickets, choice)?;
        Ok(records.into_iter().map(|(id, ticket)| Ticket { id, ..ticket }).collect())
    }

    pub fn ticket(&self, id: i64) -> Result<Ticket, QueueError> {
        self.tickets(Choice::One(id))?.pop().ok_or_else(|| {
            QueueError::refused(format!("there is no ticket Q{id}"), "`jarvis queue list --all` shows them")
        })
    }

    pub fn folder_of(&self, id: i64) -> Folder {
        Folder(self.folder.join(id.to_string()))
    }

    /// Returns how many of `open` are served before a waiting ticket, on a machine that it could have.
    pub fn ahead_of(ticket: &Ticket, open: &[Ticket]) -> usize {
        let is_due = |other: &&Ticket| other.night.is_none() || other.night <= ticket.night;
        let waiting = line::order(open).into_iter().take_while(|other| other.id != ticket.id).filter(is_due);
        let started = open.iter().filter(|other| other.stage != Stage::Waiting);
        started.chain(waiting).filter(|other| shares_a_machine(ticket, other)).count()
    }

    /// Fails if a ticket would not be taken now, which is worth knowing before its code is packed.
    pub fn check(&self, ticket: &Ticket, rules: &QueueRules) -> Result<(), QueueError> {
        let open = self.tickets(Choice::Open)?;
        if open.len() >= MAX_OPEN {
            return Err(QueueError::refused(
                format!("{MAX_OPEN} tickets are open"),
                "wait for some, or cancel them",
            ));
        }
        let is_own = |other: &&Ticket| other.session().is_some() && other.session() == ticket.session();
        let own: Vec<_> =
            open.iter().filter(is_own).filter(|other| shares_a_machine(ticket, other)).collect();
        match own.first() {
            Some(first) if own.len() >= rules.open_per_session * ticket.choices.len() => {
                Err(QueueError::refused(
                    format!("this session has {} open for {}", counted(own.len(), "request"), ticket.wanted),
                    format!("run `jarvis queue wait {0}`, or `jarvis queue cancel {0}`", first.name()),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Puts a ticket in line. When this returns, it no longer needs this process.
    pub fn submit(&self, request: Request, rules: &QueueRules) -> Result<Ticket, QueueError> {
        let Request { mut ticket, launch, parcel, at_night } = request;
        let parcel = parcel.finish()?;
        self.forget_old(&ticket);
        // Until the steward has its lock the ticket looks abandoned, so nobody may look at the line meanwhile.
        let _line = self.lock_line()?;
        self.check(&ticket, rules)?;
        ticket.submitted_at = self.now();
        if at_night {
            self.reserve(&mut ticket, rules)?;
        }
        ticket.id = self.store.add(Table::Tickets, &ticket, ticket.submitted_at)?;
        let folder = self.folder_of(ticket.id);
        let start = || {
            remove_tree(&folder.0)?;
            create_private_folder(&folder.0)?;
            parcel.persist(folder.parcel())?;
            folder.set_launch(&launch)?;
            folder.set_variables(self.variables)?;
            self.start_steward(ticket.id, command(&self.binary))
        };
        if let Err(error) = start() {
            ticket.remarks.push(error.to_string());
            ticket.end(Ending::NotStarted, self.now());
            self.save(&ticket)?;
            return Err(error.into());
        }
        Ok(ticket)
    }

    /// Gives an open ticket a new steward if its own has died, as after a restart of this machine.
    pub fn revive(&self, id: i64) -> Result<(), QueueError> {
        if !self.folder_of(id).is_kept() {
            let _line = self.lock_line()?;
            let mut ticket = self.ticket(id)?;
            if !self.folder_of(id).is_kept() && ticket.is_open() {
                // A job must not get the secrets of whoever happens to wait for it.
                let (mut launcher, (variables, withheld)) =
                    (command(&self.binary), self.folder_of(id).variables());
                let is_remote = ticket.choices.iter().all(|choice| choice.host.is_some());
                launcher
                    .env_clear()
                    .envs(variables)
                    .envs(self.variables.get_key_value("SSH_AUTH_SOCK").filter(|_| is_remote));
                if !is_remote
                    && !withheld.is_empty()
                    && ticket.stage == Stage::Waiting
                    && ticket.remarks.is_empty()
                {
                    ticket.remarks.push(format!(
                        "it was taken up again without {}, which may be secret",
                        withheld.join(", ")
                    ));
                    self.save(&ticket)?;
                }
                self.start_steward(id, launcher)?;
            }
        }
        Ok(())
    }

    /// Asks a ticket's steward to end it.
    pub fn cancel(&self, id: i64) -> Result<(), QueueError> {
        self.folder_of(id).ask_to_cancel()?;
        self.revive(id)
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)().try_into().unwrap_or_default()
    }

    pub(crate) fn save(&self, ticket: &Ticket) -> Result<(), QueueError> {
        Ok(self.store.save(Table::Tickets, ticket.id, ticket, ticket.is_open(), self.now())?)
    }

    pub(crate) fn lock_line(&self) -> io::Result<fs_err::File> {
        open_locked(&self.folder.join("line"))
    }

    /// Returns what tells this base's jobs from others' on a machine that they share.
    pub(crate) fn name(&self) -> io::Result<String> {
        let (file, _naming) = (self.folder.join("name"), open_locked(&self.folder.join("naming"))?);
        if let Some(name) = optional(read_text(&file, 64))? {
            return Ok(name);
        }
        let name =
            Digest::of([format!("{:?} {} {}", self.base, self.now(), std::process::id())]).short().to_owned();
        replace(&file, &name).map(|()| name)
    }

    fn start_steward(&self, id: i64, mut launcher: std::process::Command) -> io::Result<()> {
        let launched = launcher.arg(steward::LAUNCH_ARGUMENT).arg(&self.base).arg(id.to_string()).status()?;
        let began = Instant::now();
        while !self.folder_of(id).is_kept() {
            if !launched.success() || began.elapsed() > START_TIME {
                return Err(io::Error::other("the process that keeps the ticket did not start"));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// A reservation is for one machine, so that the others stay free.
    fn reserve(&self, ticket: &mut Ticket, rules: &QueueRules) -> Result<(), QueueError> {
        let (open, now, zone) = (self.tickets(Choice::Open)?, self.now(), TimeZone::system());
        let free = Window::nights(rules, now, &zone).take(MAX_NIGHTS_AHEAD).find_map(|night| {
            let mut choices = ticket.choices.iter();
            Some((
                night,
                choices
                    .find(|choice| line::has_room(&open, &choice.name, night, ticket.time(), now))?
                    .clone(),
            ))
        });
        let (night, machine) = free.ok_or_else(|| {
            let message = format!("the next {MAX_NIGHTS_AHEAD} nights on {} are taken", ticket.wanted);
            QueueError::refused(message, "ask for less with --timeout, or cancel a reservation")
        })?;
        (ticket.night, ticket.choices) = (Some(night), vec![machine]);
        Ok(())
    }

    /// Removes the logs and results of tickets that ended long ago, and parcels whose packing was cut short.
    fn forget_old(&self, newest: &Ticket) {
        let (limit, mut open) = ((self.clock)() - KEPT_FOR, None);
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let is_old =
                entry.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time < limit);
            let Some(id) =
                entry.file_name().to_str().and_then(|name| name.parse::<i64>().ok()).filter(|_| is_old)
            else {
                continue;
            };
            let open = open.get_or_insert_with(|| self.tickets(Choice::Open));
            if open.as_ref().is_ok_and(|open| open.iter().all(|ticket| ticket.id != id)) {
                let _ = remove_tree(&newest.root.join(format!("Q{id}"))).and(remove_tree(&entry.path()));
            }
        }
        jarvis_sys::fs::remove_unchanged_since(
            &Parcel::folder(self),
            (self.clock)() - Duration::from_hours(24),
        );
    }
}

fn shares_a_machine(one: &Ticket, other: &Ticket) -> bool {
    one.machines().any(|name| other.machines().any(|also| also == name))
}
