//! Seeing a job through on another machine, or in Slurm. It runs there on its own, so a link can be cut and made anew.

pub(crate) mod link;
pub(crate) mod script;

use std::io::{self, BufReader, Seek, Write};
use std::time::{Duration, Instant};

use jarvis_model::QueueMachine;
use jarvis_model::text::clip;
use jarvis_sys::fs::{append, replace};
use link::{Link, News};
use script::Attendance;

use crate::steward::Steward;
use crate::{Ending, MAX_OUTPUT_BYTES, MAX_PARCEL_BYTES, QueueError, Stage, Stream, results};

const POLL: Duration = Duration::from_millis(100);
const FIRST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// A machine that has never answered is tried this often, and one that has the job until it answers.
const FIRST_TRIES: u32 = 4;
/// Slurm and a holder may not be heard from for a while, but the client beats every second.
const SILENCE: Duration = Duration::from_secs(15 * 60);

struct Visit<'v, 's> {
    steward: &'v mut Steward<'s>,
    machine: &'v QueueMachine,
    key: String,
    has_asked_to_cancel: bool,
    failures: u32,
}

pub(crate) fn run(steward: &mut Steward, machine: &QueueMachine) -> Result<Ending, QueueError> {
    let key = steward.ticket.key(&steward.queue.name()?);
    let mut visit = Visit { steward, machine, key, has_asked_to_cancel: false, failures: 0 };
    let ending = match visit.steward.ticket.ending {
        Some(stored) => stored,
        None => visit.persist()?,
    };
    if visit.has_been_there() {
        // The result is stored before its only other copy goes.
        visit.steward.ticket.ending = Some(ending);
        visit.steward.save()?;
        if let Err(why) = visit.ask("clear").or_else(|_| visit.ask("clear")) {
            visit.remark(format!("its folder on {} could not be removed: {why}", machine.name));
        }
    }
    Ok(ending)
}

impl Visit<'_, '_> {
    fn persist(&mut self) -> Result<Ending, QueueError> {
        loop {
            let why = match self.attend()? {
                Ok(ending) => return Ok(ending),
                Err(why) => why,
            };
            let (name, now) = (&self.machine.name, self.steward.queue.now());
            self.failures += 1;
            if !self.has_been_there() && self.failures >= FIRST_TRIES {
                self.remark(format!("{name} cannot be reached: {why}"));
                return Ok(Ending::NotStarted);
            }
            if self.steward.folder.is_cancelled() && self.failures > 1 {
                self.remark(format!(
                    "{name} cannot be reached, so the job may run there until its limit: {why}"
                ));
                return Ok(Ending::Cancelled);
            }
            if self.steward.ticket.cut_off.is_none() {
                self.steward.ticket.cut_off = Some((now, why));
                self.steward.save()?;
            }
            let (began, rest) =
                (Instant::now(), (FIRST_REST * (1 << (self.failures - 1).min(8))).min(LONGEST_REST));
            while began.elapsed() < rest && !self.steward.folder.is_cancelled() {
                self.steward
                    .queue
                    .store
                    .changed_at()
                    .ok_or_else(|| io::Error::other("its record is gone"))?;
                std::thread::sleep(POLL);
            }
        }
    }

    /// Returns how the job ended, or why the link did.
    fn attend(&mut self) -> Result<Result<Ending, String>, QueueError> {
        let folder = self.steward.folder.clone();
        let attendance = Attendance {
            machine: self.machine,
            ticket: &self.steward.ticket,
            key: &self.key,
            launch: &folder.launch()?,
            parcel_bytes: fs_err::metadata(folder.parcel())?.len(),
            was_sent: folder.0.join("sent").exists(),
            offsets: Stream::BOTH.map(|stream| folder.length(stream)),
        };
        let mut link = Link::open(self.machine, &self.steward.queue.home, &attendance.script())?;
        let (mut fetched, mut said, mut heard) = (tempfile::tempfile_in(&folder.0)?, None, None::<Instant>);
        loop {
            if heard.is_some() && !self.has_asked_to_cancel && self.steward.must_end() {
                match self.ask("cancel") {
                    Ok(()) => self.has_asked_to_cancel = true,
                    Err(why) => return Ok(Err(why)),
                }
            }
            match link.next(POLL) {
                News::Nothing if heard.is_none_or(|heard| heard.elapsed() < SILENCE) => continue,
                News::Nothing | News::Closed => return Ok(Err(link.last_words())),
                News::Bytes("results", bytes) if fetched.stream_position()? <= MAX_PARCEL_BYTES => {
                    fetched.write_all(&bytes)?;
                }
                News::Bytes("results", _) => {}
                News::Bytes(name, bytes) => {
                    let stream = if name == "output" { Stream::Output } else { Stream::Errors };
                    if folder.length(stream) <= MAX_OUTPUT_BYTES {
                        append(&folder.log(stream), &bytes)?;
                    }
                }
                News::Line(word, details) => match word.as_str() {
                    "refused" => {
                        self.note("reached")?;
                        self.remark(format!("{}: {}", self.machine.name, details.trim()));
                        return Ok(Ok(Ending::NotStarted));
                    }
                    "send" => {
                        // From here on the job may run, so a folder that has gone is no reason to start it again.
                        self.note("reached")?;
                        self.note("sent")?;
                        link.send(fs_err::File::open(folder.parcel())?)?;
                    }
                    "pending" => self.steward.reach(Stage::Pending)?,
                    "running" => self.steward.reach(Stage::Running)?,
                    "said" => said = Some(details),
                    "ended" => {
                        self.note("reached")?;
                        fetched.rewind()?;
                        return Ok(Ok(self.conclude(&details, said, fetched)));
                    }
                    _ => {
                        self.note("reached")?;
                        self.steward.reach(Stage::Starting)?;
                    }
                },
            }
            (heard, self.failures) = (Some(Instant::now()), 0);
        }
    }

    fn conclude(&mut self, details: &str, said: Option<String>, fetched: std::fs::File) -> Ending {
        let (how, code) = details.split_once(' ').unwrap_or((details, ""));
        let ending = match serde_json::from_value(how.into()).unwrap_or(Ending::Lost) {
            Ending::Lost if self.has_asked_to_cancel => Ending::Cancelled,
            ending => ending,
        };
        self.steward.ticket.code = code.trim().parse().ok();
        if ending == Ending::Lost {
            self.remark(format!("it is gone from {}, which may have been restarted", self.machine.name));
        }
        if let Some(said) = said.filter(|_| !self.has_asked_to_cancel) {
            self.remark(format!("{}: {}", self.machine.name, said.trim()));
        }
        if self.steward.ticket.stage == Stage::Running {
            let remarks = results::unpack(&self.steward.ticket, BufReader::new(fetched));
            self.steward.ticket.remarks.extend(remarks);
        }
        ending
    }

    fn ask(&self, function: &str) -> Result<(), String> {
        Link::ask(self.machine, &self.steward.queue.home, &script::call(self.machine, &self.key, function))
            .map(drop)
    }

    fn remark(&mut self, text: String) {
        self.steward.ticket.remarks.push(clip(&jarvis_model::redact(&text), 700).into());
    }

    fn has_been_there(&self) -> bool {
        self.steward.folder.0.join("reached").exists()
    }

    fn note(&self, fact: &str) -> io::Result<()> {
        let file = self.steward.folder.0.join(fact);
        if file.exists() { Ok(()) } else { replace(&file, "") }
    }
}
