//! The one way out to physical devices: paper through IPP, and 3D through OctoPrint.
//!
//! Every job's name carries a random tag. By it a job is found again after a request that was cut short, and is told
//! from another's job that has since taken its number.

mod format;
mod link;
mod octoprint;
mod paper;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::AllowedHosts;
use jarvis_model::printer::{Printer, PrinterKind};
use jarvis_model::text::{clip, one_line, printable};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{BodyError, Halt};

/// The largest file that is printed.
pub const MAX_PRINT_BYTES: usize = 128 << 20;
/// How long a printer is given to show that it has obeyed.
const SETTLING_TIME: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);
/// How long a request that makes or starts a job may go on after a halt. Only its reply tells what must be undone.
const GRACE: Duration = Duration::from_secs(2);
/// For the requests that a halt must not end, since they are how a job is ended.
const NEVER: Halt = &|| false;

/// A printer that the allow-list lets through.
pub struct Device {
    name: String,
    protocol: Protocol,
}

enum Protocol {
    Paper(paper::Paper),
    OctoPrint(octoprint::OctoPrint),
}

/// What a printer says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Status {
    pub printer: String,
    pub kind: PrinterKind,
    pub state: PrinterState,
    /// In the printer's own words.
    pub detail: String,
    /// The media types that it takes.
    pub formats: Vec<String>,
    /// Those that have not ended, whoever sent them.
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrinterState {
    Ready,
    Busy,
    /// It is disconnected, has a fault, or takes no jobs.
    Unavailable,
}

/// What a printer says of one job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Job {
    pub printer: String,
    pub id: String,
    pub state: JobState,
    /// In the printer's own words.
    pub detail: String,
    /// How much of a 3D print is done.
    pub percent: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Waiting,
    Printing,
    Pausing,
    Paused,
    Cancelling,
    Cancelled,
    /// It ended before it was done. OctoPrint does not keep whether by a fault or by someone's wish.
    Unfinished,
    Completed,
    /// The printer does not know this job, or not any more.
    Unknown,
}

impl Device {
    /// Checks all that can be checked without the network.
    pub fn new(printer: &Printer, allowed: &AllowedHosts, key: Option<String>) -> Result<Self, BodyError> {
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let protocol = match printer.kind {
            PrinterKind::Ipp => Protocol::Paper(paper::Paper::new(printer, allowed, key)?),
            PrinterKind::OctoPrint => Protocol::OctoPrint(octoprint::OctoPrint::new(printer, allowed, key)?),
        };
        Ok(Self { name: printer.name.clone(), protocol })
    }

    pub fn status(&self, halt: Halt) -> Result<Status, BodyError> {
        match &self.protocol {
            Protocol::Paper(paper) => paper.status(halt),
            Protocol::OctoPrint(octoprint) => octoprint.status(halt),
        }
    }

    /// Prints the bytes of the file called `name`. After [`BodyError::Stopped`], no job of it is left running.
    pub fn print(&self, _permit: &Permit, name: &str, bytes: &[u8], halt: Halt) -> Result<Job, BodyError> {
        if bytes.is_empty() {
            return Err(BodyError::failed(format!("{name} is empty"), "choose another file"));
        } else if bytes.len() > MAX_PRINT_BYTES {
            let message = format!("{name} is larger than {} MB", MAX_PRINT_BYTES >> 20);
            return Err(BodyError::failed(message, "print it without Jarvis"));
        }
        let (name, tag) = (name.rsplit(['/', '\\']).next().unwrap_or(name), Tag::new());
        let sent = match &self.protocol {
            Protocol::Paper(paper) => paper.print(name, &tag, bytes, halt)?,
            Protocol::OctoPrint(octoprint) => octoprint.print(name, &tag, bytes, halt)?,
        };
        let observed = sent.and_then(|id| self.look(&id, halt));
        match observed.and_then(|job| if halt() { Err(BodyError::Stopped) } else { Ok(job) }) {
            Ok(job) => Ok(job),
            Err(error) => Err(self.withdraw(name, &tag, error)),
        }
    }

    pub fn job(&self, id: &str) -> Result<Job, BodyError> {
        self.look(id, NEVER)
    }

    /// Cancels any job that [`Device::status`] lists. One that has ended is left as it is.
    pub fn cancel(&self, _permit: &Permit, id: &str) -> Result<Job, BodyError> {
        self.call_off(id, JobState::has_ended)
    }

    /// Cancels a paper job, or pauses a 3D one, which would be spoilt by more. It leaves another's job alone.
    ///
    /// It returns as soon as the printer has taken the order.
    pub fn halt_job(&self, _permit: &Permit, id: &str) -> Result<Job, BodyError> {
        if Tag::find(id).is_none() {
            return self.job(id);
        }
        match &self.protocol {
            Protocol::Paper(_) => self.call_off(id, JobState::is_ending),
            Protocol::OctoPrint(octoprint) => {
                let job = self.job(id)?;
                if !job.state.is_under_way() {
                    return Ok(job);
                }
                octoprint.pause()?;
                self.settle(id, |state| !state.is_under_way())
            }
        }
    }

    fn look(&self, id: &str, halt: Halt) -> Result<Job, BodyError> {
        match &self.protocol {
            Protocol::Paper(paper) => paper.job(id, halt),
            Protocol::OctoPrint(octoprint) => octoprint.job(id, halt),
        }
    }

    fn call_off(&self, id: &str, is_enough: fn(JobState) -> bool) -> Result<Job, BodyError> {
        let job = self.job(id)?;
        if job.state.is_ending() {
            return Ok(job);
        }
        match &self.protocol {
            Protocol::Paper(paper) => paper.cancel(id)?,
            Protocol::OctoPrint(octoprint) => octoprint.cancel()?,
        }
        let mut job = self.settle(id, is_enough)?;
        if matches!(self.protocol, Protocol::OctoPrint(_)) && job.state == JobState::Unfinished {
            job.state = JobState::Cancelled;
        }
        Ok(job)
    }

    /// Returns the job once its state is enough, or as it is when the time is up.
    fn settle(&self, id: &str, is_enough: fn(JobState) -> bool) -> Result<Job, BodyError> {
        let end = Instant::now() + SETTLING_TIME;
        loop {
            let job = self.job(id)?;
            if is_enough(job.state) || Instant::now() >= end {
                return Ok(job);
            }
            std::thread::sleep(POLL);
        }
    }

    /// Ends whatever a failed print has left on the printer, and returns the error to report.
    fn withdraw(&self, name: &str, tag: &Tag, error: BodyError) -> BodyError {
        let is_gone = || -> Result<bool, BodyError> {
            let id = match &self.protocol {
                Protocol::Paper(paper) => paper.find(tag)?,
                Protocol::OctoPrint(_) => Some(octoprint::stored_name(name, tag)),
            };
            let Some(id) = id else { return Ok(true) };
            let state = self.call_off(&id, JobState::is_ending)?.state;
            if let Protocol::OctoPrint(octoprint) = &self.protocol {
                octoprint.discard(&id);
            }
            Ok(state.is_ending())
        };
        if is_gone().unwrap_or(false) {
            return error;
        }
        BodyError::failed(
            format!("{error}, and {} did not confirm that no job of {name} is left", self.name),
            "look at the printer, and cancel the job there",
        )
    }
}

impl JobState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Cancelled | Self::Unfinished | Self::Completed | Self::Unknown)
    }

    /// Returns whether the job goes on unless someone steps in.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Waiting | Self::Printing)
    }

    fn is_ending(self) -> bool {
        self.has_ended() || self == Self::Cancelling
    }
}

/// What came of a print that passed its checks: the job's ID, or an error after which a job may exist.
type Sent = Result<String, BodyError>;

/// The mark of one job that Jarvis sent, as in `jarvis-0a1b2c3d`.
#[derive(Debug, PartialEq, Eq)]
struct Tag(String);

impl Tag {
    const PREFIX: &str = "jarvis-";

    fn new() -> Self {
        Self(format!("{}{:08x}", Self::PREFIX, fastrand::u32(..)))
    }

    fn find(text: &str) -> Option<Self> {
        let digits = text.split_once(Self::PREFIX)?.1.get(..8)?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| Self(format!("{}{digits}", Self::PREFIX)))
    }
}

/// Returns a halt that follows another by [`GRACE`].
fn with_grace(halt: Halt<'_>) -> impl Fn() -> bool + Sync {
    let since = OnceLock::new();
    move || halt() && since.get_or_init(Instant::now).elapsed() >= GRACE
}

/// Returns a printer's words in a form that can be shown.
fn shown(words: &str) -> String {
    printable(&clip(&one_line(words), 200))
}
