//! One request for a machine, and what became of it.

use std::path::PathBuf;
use std::time::Duration;

use jarvis_model::{Agent, QueueMachine, QueueRules};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// This is stored, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    #[serde(skip)]
    pub id: i64,
    /// What it runs, with secrets masked.
    pub title: String,
    pub owner: Option<Owner>,
    pub project: Option<String>,
    /// Where it was submitted.
    pub origin: PathBuf,
    /// The machine or tag that was asked for, and the machines that this meant then.
    pub wanted: String,
    pub choices: Vec<QueueMachine>,
    pub seconds: u64,
    pub night: Option<Window>,
    /// Whether it waits for a person's leave to go first, and whether it goes first.
    pub asks_to_jump: bool,
    pub has_jumped: bool,
    pub is_sandboxed: bool,
    pub fetch: Vec<String>,
    /// Holds a folder for each ticket, with its results and, on this machine, its files while it runs.
    pub root: PathBuf,
    pub stage: Stage,
    pub machine: Option<String>,
    pub ending: Option<Ending>,
    pub code: Option<i32>,
    pub remarks: Vec<String>,
    pub submitted_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// Since when its machine has not answered, and what was said.
    pub cut_off: Option<(Timestamp, String)>,
}

/// The agent's session that a ticket is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub agent: Option<Agent>,
    pub session: String,
    /// The `jarvis mcp` that it came through, which lives as long as the session.
    pub server: Option<u32>,
}

/// What a job starts. This is kept only while its ticket is open, since arguments may hold a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Launch {
    /// A program, and the folder of the code that it starts in.
    Command { words: Vec<String>, folder: String },
    /// Jarvis itself, which finds its orders in the parcel, and the folder of the code that has their results.
    Orders { folder: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    pub opens: Timestamp,
    pub closes: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Waiting,
    /// It has its turn, and its code is on the way.
    Starting,
    /// Slurm has it, and has not started it.
    Pending,
    Running,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited,
    TimeLimit,
    OutputLimit,
    Cancelled,
    /// It never ran.
    NotStarted,
    /// It may have run, and how it ended is not known.
    Lost,
}

impl Ticket {
    pub fn name(&self) -> String {
        format!("Q{}", self.id)
    }

    pub fn is_open(&self) -> bool {
        self.stage != Stage::Ended
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    pub fn session(&self) -> Option<&str> {
        self.owner.as_ref().map(|owner| owner.session.as_str())
    }

    pub fn results(&self) -> PathBuf {
        self.place().join("results")
    }

    /// Returns the names of the machines that it has, or may get.
    pub fn machines(&self) -> impl Iterator<Item = &str> {
        let names = self.choices.iter().map(|choice| choice.name.as_str());
        names.filter(|name| self.machine.as_deref().is_none_or(|taken| taken == *name))
    }

    pub(crate) fn place(&self) -> PathBuf {
        self.root.join(self.name())
    }

    /// Returns the name of its folder on another machine, which no other base and no earlier database gives out.
    pub(crate) fn key(&self, queue: &str) -> String {
        format!("{queue}-{}-{}", self.name(), self.submitted_at.as_second())
    }

    pub(crate) fn end(&mut self, ending: Ending, now: Timestamp) {
        (self.stage, self.ending, self.ended_at) = (Stage::Ended, Some(ending), Some(now));
        self.cut_off = None;
    }
}

impl Launch {
    /// Returns where the paths of results start, from the job's own folder.
    pub(crate) fn results_folder(&self) -> String {
        let (Self::Command { folder, .. } | Self::Orders { folder }) = self;
        format!("{}/{folder}", crate::CODE)
    }
}

impl Window {
    /// Returns the nights that have not ended, the earliest first.
    pub fn nights(rules: &QueueRules, now: Timestamp, zone: &TimeZone) -> impl Iterator<Item = Self> {
        let days = now.to_zoned_datetime(zone.clone()).date().saturating_sub(1.day()).series(1.day());
        let night = |day: jiff::civil::Date| {
            let opens = zone.to_timestamp(day.to_datetime(rules.night_starts)).ok()?;
            Some(Self { opens, closes: opens.checked_add(rules.night).ok()? })
        };
        days.map_while(night).filter(move |window| window.closes > now)
    }
}
