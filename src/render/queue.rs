use jarvis_app::commands::{Job, JobAction, MachineView, Machines, TicketView, Tickets, Watched};
use jarvis_app::queueing::Ending;
use jarvis_model::text::{clip, counted};

use super::{Render, row, session};
use crate::page::{Page, Tone};

/// Whoever waits may be a model, and pays for each line.
const SHOWN_LINES: usize = 30;
const SHOWN_BYTES: usize = 3_000;
const READ_BYTES: usize = 18_000;

impl Render for Job {
    fn render(&self, page: &mut Page) {
        let (ticket, id) = (&self.ticket, &self.ticket.id);
        let headline = format!("{id} {}", ticket.standing());
        let results = ticket.results.as_ref().map(|folder| format!("Results: {}", page.path(folder)));
        let next = ticket.ending.is_none().then(|| {
            format!("`jarvis queue wait {id}` waits for it, and `jarvis queue cancel {id}` ends it.")
        });
        match self.action {
            JobAction::Followed => {
                let headline = (ticket.ending != Some(Ending::Exited)).then_some(headline);
                let lines = headline.iter().chain(&ticket.remarks).chain(&results).chain(&next);
                return lines.for_each(|line| page.aside(&format!("jarvis: {line}")));
            }
            JobAction::Read => return output(self, usize::MAX, READ_BYTES, page),
            JobAction::Awaited => output(self, SHOWN_LINES, SHOWN_BYTES, page),
            JobAction::Submitted | JobAction::Cancelled => {}
        }
        page.line(format!("{headline}."));
        page.notes(&ticket.remarks);
        results.iter().chain(&next).for_each(|line| page.line(line));
    }
}

fn output(job: &Job, lines: usize, bytes: usize, page: &mut Page) {
    for text in
        [&job.stdout, &job.stderr].map(|text| text.trim_end()).into_iter().filter(|text| !text.is_empty())
    {
        let by_lines = text.rmatch_indices('\n').nth(lines - 1).map_or(0, |(at, _)| at + 1);
        let start = by_lines.max(text.ceil_char_boundary(text.len().saturating_sub(bytes)));
        if start > 0 {
            page.styled(Tone::Faint, format!("(`jarvis queue logs {}` prints all of it.)", job.ticket.id));
        }
        page.line(&text[start..]);
    }
}

/// Says, for bare `jarvis`, what is in the queue.
pub(super) fn headline(open: &[TicketView], page: &mut Page) {
    if !open.is_empty() {
        let troubled = open.iter().filter(|ticket| !ticket.remarks.is_empty()).count();
        let (tone, trouble) = if troubled > 0 {
            (Tone::Doubtful, format!(", {troubled} with a problem"))
        } else {
            (Tone::Plain, String::new())
        };
        page.styled(
            tone,
            format!("In the queue: {}{trouble}. See `jarvis queue list`.", counted(open.len(), "job")),
        );
    }
}

impl Render for Tickets {
    fn render(&self, page: &mut Page) {
        if self.tickets.is_empty() {
            page.line("The queue is empty. `jarvis queue run -- COMMAND` runs a job in it.");
        } else {
            let line = |ticket: &TicketView| {
                let owner = ticket.owner.as_ref().map_or("you".into(), |owner| {
                    format!(
                        "{} {}",
                        owner.agent.map_or("agent", |agent| agent.name()),
                        session(Some(&owner.session))
                    )
                });
                row([&ticket.id, &ticket.standing(), &owner, &clip(&ticket.command, 60)])
            };
            page.table(
                [row(["TICKET", "STANDING", "FOR", "COMMAND"])]
                    .into_iter()
                    .chain(self.tickets.iter().map(line)),
            );
        }
        for ticket in self.tickets.iter().filter(|ticket| ticket.ending != Some(Ending::Exited)) {
            let named = |remark: &String| {
                if remark.starts_with(&ticket.id) {
                    remark.clone()
                } else {
                    format!("{}: {remark}", ticket.id)
                }
            };
            page.notes(&Vec::from_iter(ticket.remarks.iter().map(named)));
        }
        page.notes(&self.strays);
    }
}

impl Render for Machines {
    fn render(&self, page: &mut Page) {
        page.warn_of(&self.problems);
        let line = |machine: &MachineView| {
            let doing = match (machine.running.as_slice(), &machine.failure) {
                (_, Some(_)) => "cannot take jobs".into(),
                ([], None) => if self.checked { "ready" } else { "free" }.into(),
                (running, None) => running.join(", "),
            };
            let kind = machine
                .host
                .iter()
                .fold(machine.kind.name().to_owned(), |kind, host| format!("{kind} {host}"));
            row([&machine.name, &kind, &machine.tags.join(", "), &doing, &machine.waiting.to_string()])
        };
        page.table(
            [row(["MACHINE", "KIND", "TAGS", "NOW", "WAITING"])]
                .into_iter()
                .chain(self.machines.iter().map(line)),
        );
        for machine in &self.machines {
            machine
                .failure
                .iter()
                .for_each(|failure| page.labelled(Tone::Bad, &format!("{}:", machine.name), failure));
        }
    }
}

impl Render for Watched {
    fn render(&self, page: &mut Page) {
        match self.reports.as_slice() {
            _ if self.were_said => {}
            [] => page.line("Nothing new to report."),
            reports => reports.iter().for_each(|report| page.styled(Tone::Doubtful, &report.text)),
        }
    }
}
