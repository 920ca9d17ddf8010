//! Looking over the queue for what has gone wrong. This only reports, each problem once, and never ends anything.

use std::collections::BTreeSet;
use std::time::Duration;

use jarvis_model::text::{clip, printable};
use jarvis_model::{MachineKind, QueueMachine, QueueRules};
use jarvis_store::{Choice, Table};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::remote::link::Link;
use crate::remote::script;
use crate::{Owner, Queue, QueueError, Stage, Ticket};

/// A machine that is away for less than this is no news.
const CUT_OFF_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub kind: Trouble,
    /// The ticket that it is about, such as Q1.
    pub ticket: Option<String>,
    pub machine: Option<String>,
    pub text: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// The session that asked for it is gone.
    Abandoned,
    /// The process that kept it has died.
    Unkept,
    Hung,
    Unreachable,
    Stray,
}

/// Returns why a machine could not take a job now, if so.
pub fn try_out(queue: &Queue, machine: &QueueMachine) -> Option<String> {
    (machine.kind != MachineKind::Local).then(|| survey(queue, machine).err()).flatten()
}

/// Returns the reports since a time, oldest first.
pub fn reports(queue: &Queue, since: Timestamp) -> Result<Vec<Report>, QueueError> {
    Ok(queue
        .store
        .records(Table::Reports, Choice::Recent(since))?
        .into_iter()
        .map(|(_, report)| report)
        .collect())
}

/// Returns the problems that have not been reported before, and tells the sessions whose tickets they are about.
pub fn coordinate(
    queue: &Queue,
    rules: &QueueRules,
    is_alive: &dyn Fn(&Owner) -> bool,
) -> Result<Vec<Report>, QueueError> {
    let mut round = Round { queue, began: queue.now(), new: Vec::new() };
    for ticket in queue.tickets(Choice::Open)? {
        round.look_at_ticket(&ticket, rules, is_alive)?;
    }
    let remote: Vec<_> = rules.machines.iter().filter(|machine| machine.kind != MachineKind::Local).collect();
    let surveys = std::thread::scope(|threads| {
        let started: Vec<_> = remote.iter().map(|machine| threads.spawn(|| survey(queue, machine))).collect();
        started.into_iter().map(|survey| survey.join().ok()?.ok()).collect::<Vec<_>>()
    });
    for (machine, lines) in remote.into_iter().zip(surveys) {
        round.look_at_machine(machine, lines.unwrap_or_default())?;
    }
    Ok(round.new)
}

fn survey(queue: &Queue, machine: &QueueMachine) -> Result<Vec<(String, String)>, String> {
    Link::ask(machine, &queue.home, &script::call(machine, "", "survey"))
}

struct Round<'a> {
    queue: &'a Queue<'a>,
    began: Timestamp,
    new: Vec<Report>,
}

impl Round<'_> {
    fn look_at_ticket(
        &mut self,
        ticket: &Ticket,
        rules: &QueueRules,
        is_alive: &dyn Fn(&Owner) -> bool,
    ) -> Result<(), QueueError> {
        let (folder, now, name) = (self.queue.folder_of(ticket.id), self.queue.now(), ticket.name());
        let minutes_since = |time: Timestamp, least: Duration| {
            Some(now.duration_since(time))
                .filter(|passed| passed.as_secs() >= least.as_secs() as i64)
                .map(|passed| passed.as_mins())
        };
        let mut troubles = Vec::new();
        // It may just have ended, or not yet have been given its steward.
        let is_unkept = !folder.is_kept() && {
            let _line = self.queue.lock_line()?;
            !folder.is_kept() && self.queue.ticket(ticket.id)?.is_open()
        };
        if is_unkept {
            let text =
                format!("has lost the process that kept it; `jarvis queue wait {name}` takes it up again");
            troubles.push((Trouble::Unkept, text));
        }
        // A night is reserved by someone who means to be away.
        if ticket.night.is_none() && ticket.owner.as_ref().is_some_and(|owner| !is_alive(owner)) {
            let text =
                format!("is for a session that has ended; `jarvis queue cancel {name}` frees its place");
            troubles.push((Trouble::Abandoned, text));
        }
        let printed = folder.last_printed().and_then(|time| Timestamp::try_from(time).ok());
        if let Some((since, why)) = &ticket.cut_off {
            let text = minutes_since(*since, CUT_OFF_TIME)
                .map(|minutes| format!("has been out of reach for {minutes} min: {why}"));
            troubles.extend(text.map(|text| (Trouble::Unreachable, text)));
        } else if let Some(minutes) =
            printed.max(ticket.started_at).and_then(|time| minutes_since(time, rules.silence))
            && ticket.stage == Stage::Running
            && !is_unkept
        {
            let text = format!(
                "has printed nothing for {minutes} min, and may hang; `jarvis queue cancel {name}` ends it"
            );
            troubles.push((Trouble::Hung, text));
        }
        for (kind, text) in troubles {
            let text = format!("{name} ({}) {text}", clip(&ticket.title, 80));
            self.report(kind, &name, Some(ticket), ticket.machine.as_deref(), &text)?;
        }
        Ok(())
    }

    fn look_at_machine(
        &mut self,
        machine: &QueueMachine,
        lines: Vec<(String, String)>,
    ) -> Result<(), QueueError> {
        let (folder, machine) =
            (machine.folder.as_deref().unwrap_or(crate::USUAL_FOLDER), machine.name.as_str());
        let own = format!("{}-Q", self.queue.name()?);
        for (word, details) in BTreeSet::from_iter(lines) {
            let subject = format!("{machine} {details}");
            let id = details.strip_prefix(&own).and_then(|rest| rest.split('-').next()?.parse().ok());
            if let Some(id) = id.filter(|_| word == "job") {
                // The folder of a ticket that ended while the machine was being asked is gone by now.
                let ticket = self.queue.tickets(Choice::One(id))?.pop();
                let is_left = |ticket: &Ticket| ticket.ended_at.is_some_and(|ended| ended < self.began);
                if ticket.as_ref().is_none_or(is_left) {
                    let text = format!(
                        "Q{id} has ended, and {machine} still has {folder}/{details}, or a Slurm job of that name; \
 take any `results.tar` from it, and remove it"
                    );
                    self.report(Trouble::Stray, &subject, ticket.as_ref(), Some(machine), &text)?;
                }
            } else if word == "busy" {
                let text = format!("{machine} is kept busy by process {details}, outside the queue");
                self.report(Trouble::Stray, &subject, None, Some(machine), &text)?;
            }
        }
        Ok(())
    }

    fn report(
        &mut self,
        kind: Trouble,
        subject: &str,
        ticket: Option<&Ticket>,
        machine: Option<&str>,
        text: &str,
    ) -> Result<(), QueueError> {
        let (store, time) = (self.queue.store, self.queue.now());
        let text = printable(&clip(text, 700));
        let report =
            Report { kind, ticket: ticket.map(Ticket::name), machine: machine.map(String::from), text, time };
        if let Some(id) = store.add_once(Table::Reports, &format!("{kind:?} {subject}"), &report, time)? {
            if let Some(session) = ticket.and_then(Ticket::session) {
                store.send_mail(session, &format!("Jarvis queue: {}.", report.text))?;
            }
            store.save(Table::Reports, id, &report, false, time)?;
            self.new.push(report);
        }
        Ok(())
    }
}
