//! The process that keeps one ticket: it waits for its turn, sees the job through, and stores how it ended.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use jarvis_model::MachineKind;
use jarvis_store::Choice;
use jarvis_sys::process::{command, detach};

use crate::{Ending, Folder, Queue, QueueError, Stage, Ticket, line, local, remote};

/// The arguments with which the binary starts a steward and ends, and with which it is one. The base and the ticket follow.
pub const LAUNCH_ARGUMENT: &str = "--launch-ticket";
pub const ARGUMENT: &str = "--keep-ticket";
pub(crate) const POLL: Duration = Duration::from_millis(20);
/// Those far back look less often, since even looking disturbs the job that runs.
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// The death of a steward ahead, and the start of a night, change nothing that is stored.
const LOOK_TIME: Duration = Duration::from_secs(2);
const LONGEST_LOOK_TIME: Duration = Duration::from_secs(30);
/// A file's time of change may lag behind the clock by this much.
const CLOCK_TICK: Duration = Duration::from_millis(50);

pub(crate) struct Steward<'a> {
    pub queue: &'a Queue<'a>,
    pub folder: Folder,
    pub ticket: Ticket,
}

pub fn launch(binary: &Path, base: &Path, id: i64) -> io::Result<()> {
    let mut steward = command(binary);
    // It must not hold on to the submitter's folder, which may be about to go.
    steward.arg(ARGUMENT).arg(base).arg(id.to_string()).current_dir(base);
    detach(steward)
}

/// Does a steward's work. `may_jump` is asked while a ticket waits for that leave.
pub fn keep(queue: &Queue, id: i64, may_jump: &dyn Fn(&Ticket) -> bool) -> Result<(), QueueError> {
    let folder = queue.folder_of(id);
    let Some(_heartbeat) = folder.claim()? else { return Ok(()) };
    // Whoever started this holds the line until it has seen the heartbeat.
    drop(queue.lock_line()?);
    let mut steward = Steward { queue, folder, ticket: queue.ticket(id)? };
    if !steward.ticket.is_open() {
        return Ok(());
    }
    let ending = steward.see_through(may_jump).unwrap_or_else(|error| {
        steward.ticket.remarks.push(error.to_string());
        if steward.ticket.stage < Stage::Pending { Ending::NotStarted } else { Ending::Lost }
    });
    if ending == Ending::Cancelled && !steward.folder.is_cancelled() && steward.is_stopped() {
        steward.ticket.remarks.push("it was ended by `jarvis stop`".into());
    }
    steward.ticket.end(ending, queue.now());
    steward.save()?;
    steward.folder.tidy();
    Ok(())
}

impl Steward<'_> {
    /// A database that is busy for a while must not cost a job's result.
    pub fn save(&self) -> Result<(), QueueError> {
        (0..20)
            .find_map(|_| self.queue.save(&self.ticket).ok())
            .map_or_else(|| self.queue.save(&self.ticket), Ok)
    }

    pub fn reach(&mut self, stage: Stage) -> Result<(), QueueError> {
        if self.ticket.stage >= stage && self.ticket.cut_off.is_none() {
            return Ok(());
        }
        (self.ticket.stage, self.ticket.cut_off) = (self.ticket.stage.max(stage), None);
        if stage == Stage::Running {
            self.ticket.started_at.get_or_insert(self.queue.now());
        }
        self.save()
    }

    pub fn must_end(&self) -> bool {
        self.folder.is_cancelled() || self.is_stopped()
    }

    fn is_stopped(&self) -> bool {
        self.queue.store.is_stopped(self.ticket.session())
    }

    fn see_through(&mut self, may_jump: &dyn Fn(&Ticket) -> bool) -> Result<Ending, QueueError> {
        if let Some(ending) = self.wait_for_turn(may_jump)? {
            return Ok(ending);
        }
        let mut choices = self.ticket.choices.iter();
        let machine = choices.find(|choice| Some(&choice.name) == self.ticket.machine.as_ref()).cloned();
        match machine.ok_or_else(|| io::Error::other("its record names no machine"))? {
            machine if machine.kind == MachineKind::Local => local::run(self),
            machine => remote::run(self, &machine),
        }
    }

    /// Returns how the ticket ended, if its turn never came.
    fn wait_for_turn(&mut self, may_jump: &dyn Fn(&Ticket) -> bool) -> Result<Option<Ending>, QueueError> {
        let (mut looked, mut ahead) = (None::<(Instant, SystemTime)>, 0);
        while self.ticket.stage == Stage::Waiting {
            if self.folder.is_cancelled() {
                return Ok(Some(Ending::Cancelled));
            }
            if self.ticket.night.is_some_and(|night| night.closes <= self.queue.now()) {
                self.ticket.remarks.push("its night passed before it could start".into());
                return Ok(Some(Ending::NotStarted));
            }
            // A base that has been removed leaves nothing to wait for.
            let changed_at =
                self.queue.store.changed_at().ok_or_else(|| io::Error::other("its record is gone"))?;
            let look_time = (LOOK_TIME * ahead.max(1)).min(LONGEST_LOOK_TIME);
            if looked.is_none_or(|(instant, time)| {
                changed_at + CLOCK_TICK >= time || instant.elapsed() >= look_time
            }) {
                looked = Some((Instant::now(), SystemTime::now()));
                match self.look(may_jump) {
                    Ok(count) => ahead = count as u32,
                    Err(QueueError::Store(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            if self.ticket.stage == Stage::Waiting {
                std::thread::sleep((POLL * ahead.max(1).pow(2)).min(LONGEST_POLL));
            }
        }
        Ok(None)
    }

    /// Takes a machine if it is this ticket's turn, and returns how many are ahead of it.
    fn look(&mut self, may_jump: &dyn Fn(&Ticket) -> bool) -> Result<usize, QueueError> {
        if self.ticket.asks_to_jump && may_jump(&self.ticket) {
            (self.ticket.asks_to_jump, self.ticket.has_jumped) = (false, true);
            self.save()?;
        }
        let (queue, _line) = (self.queue, self.queue.lock_line()?);
        let mut open = queue.tickets(Choice::Open)?;
        // A job whose steward has died still has its machine's own lock, for as long as it runs.
        open.retain(|ticket| {
            let is_held_back = ticket.stage == Stage::Waiting && queue.store.is_stopped(ticket.session());
            queue.folder_of(ticket.id).is_kept() && !is_held_back
        });
        let now = queue.now();
        if let Some((_, machine)) = line::turns(&open, now).into_iter().find(|(id, _)| *id == self.ticket.id)
        {
            let left = self
                .ticket
                .night
                .map(|night| night.closes.duration_since(now).as_secs().max(1).unsigned_abs());
            let seconds = self.ticket.seconds.min(left.unwrap_or(u64::MAX));
            let started = Ticket {
                stage: Stage::Starting,
                machine: Some(machine.into()),
                seconds,
                ..self.ticket.clone()
            };
            queue.save(&started)?;
            self.ticket = started;
        }
        Ok(Queue::ahead_of(&self.ticket, &open))
    }
}
