//! The commands that start a job, wait for one and end one.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_knowledge::Library;
use jarvis_model::text::counted;
use jarvis_model::{Manifest, Risk};
use jarvis_queue::{Queue, Stage, Stream, Ticket};
use jarvis_sandbox::Streams;
use jarvis_store::Choice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobAction, queues};
use crate::queueing::{Booking, Counter, caller};
use crate::{App, AppError, Command, Dialogue};

/// A job that starts sooner than this is not said to wait.
const FELT_TIME: Duration = Duration::from_secs(1);
const CANCEL_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[group(skip)]
pub struct JobOptions {
    /// A machine, or a tag [default: local]
    #[arg(long, value_name = "MACHINE|TAG")]
    pub on: Option<String>,
    /// End the job after a time, such as 90s or 10m [default: a whole slot, 30m]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
    /// A file, folder or pattern to bring back
    #[arg(long, value_name = "PATH")]
    pub fetch: Vec<String>,
    /// Run it in the sandbox
    #[arg(long)]
    pub sandbox: bool,
    /// Reserve the next free night, for a job of up to 5 hours
    #[arg(long)]
    pub night: bool,
    /// Ask the user to let it go first
    #[arg(long, conflicts_with = "night")]
    pub jump: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

/// Run a command on a copy of this code, with a machine to itself, and wait for it.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct QueueRun {
    #[command(flatten)]
    #[serde(flatten)]
    pub job: JobOptions,
}

/// Put a command in line, and return its ticket at once.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct QueueSubmit {
    #[command(flatten)]
    #[serde(flatten)]
    pub job: JobOptions,
}

/// Block silently until a job ends or is reported.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct QueueWait {
    /// The ticket, such as Q12
    pub id: String,
    /// Stop waiting after this time
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
}

/// Take a job out of line, or end it.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct QueueCancel {
    /// The ticket, such as Q12
    pub id: String,
}

impl JobOptions {
    fn submit(self, app: &App) -> Result<(Ticket, Vec<String>), AppError> {
        match self.command.as_slice() {
            [] => return Err(AppError::misuse("there is no command", "give the program and its arguments")),
            [only] if only.contains(char::is_whitespace) && !app.world.folder.join(only).exists() => {
                return Err(AppError::misuse(
                    "the command is one word, and no shell reads it",
                    "give its words one by one, or use sh -c 'LINE'",
                ));
            }
            _ => {}
        }
        let booking = Booking {
            time: self
                .timeout
                .as_deref()
                .map(crate::time::duration)
                .transpose()?
                .map(|time| time.unsigned_abs()),
            owner: caller::owner(app, "queue", self.command.iter().map(String::as_str)),
            on: self.on,
            at_night: self.night,
            jumps: self.jump,
            is_sandboxed: self.sandbox,
            fetch: self.fetch,
        };
        let scopes = app.load_scopes();
        Counter::at(app, &Library::new(&scopes), &scopes.locate(&app.world.folder))?
            .submit_command(&self.command, &booking)
    }
}

impl Command for QueueSubmit {
    const MANIFEST: Manifest = queues("queue submit");
    type View = Job;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Job, AppError> {
        let (ticket, notes) = self.job.submit(app)?;
        let mut job = Job::of(app, ticket, JobAction::Submitted)?;
        job.ticket.remarks.extend(notes);
        Ok(job)
    }
}

impl Command for QueueRun {
    const MANIFEST: Manifest = queues("queue run");
    type View = Job;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Job, AppError> {
        let (ticket, notes) = self.job.submit(app)?;
        let Some(streams) = dialogue.streams() else {
            let mut job = Job::of(app, app.await_ticket(ticket.id, |_, _| true)?, JobAction::Awaited)?;
            job.ticket.remarks.extend(notes);
            return Ok(job);
        };
        notes.iter().for_each(|note| dialogue.progress(&format!("jarvis: {note}")));
        Job::of(app, follow(app, dialogue, ticket.id, streams, true)?, JobAction::Followed)
    }
}

/// Passes a job's output on. With `to_the_end` it waits for more, and says once why none comes yet.
pub(crate) fn follow(
    app: &App,
    dialogue: &dyn Dialogue,
    id: i64,
    streams: Streams,
    to_the_end: bool,
) -> Result<Ticket, AppError> {
    let (folder, began, mut has_told) = (app.queue().folder_of(id), Instant::now(), false);
    let mut sinks = [(Stream::Output, 0, Some(streams.output)), (Stream::Errors, 0, Some(streams.errors))];
    app.await_ticket(id, |ticket, _| {
        for (stream, offset, sink) in &mut sinks {
            let pass_on = |sink: &mut Box<dyn Write + Send>| {
                io::copy(&mut folder.read(*stream, *offset), sink)
                    .and_then(|count| sink.flush().map(|()| count))
            };
            // A reader such as `head` may leave early.
            match sink.as_mut().map(pass_on) {
                Some(Ok(count)) => *offset += count,
                _ => *sink = None,
            }
        }
        if matches!(ticket.stage, Stage::Waiting | Stage::Pending)
            && began.elapsed() >= FELT_TIME
            && !has_told
        {
            let ahead = Queue::ahead_of(ticket, &app.queue().tickets(Choice::Open).unwrap_or_default());
            let reason = match (ticket.night, ticket.stage) {
                (_, Stage::Pending) => "in Slurm".into(),
                (Some(_), _) => "at night".into(),
                (None, _) => format!("behind {}", counted(ahead, "job")),
            };
            dialogue.progress(&format!("jarvis: {} waits for {} {reason}", ticket.name(), ticket.wanted));
            has_told = true;
        }
        to_the_end
    })
}

impl Command for QueueWait {
    const MANIFEST: Manifest = Manifest { risk: Risk::Shows, ..queues("queue wait") };
    type View = Job;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Job, AppError> {
        let timeout = self.timeout.as_deref().map(crate::time::duration).transpose()?;
        let (began, ticket) = (Instant::now(), app.ticket(&self.id)?);
        let reports =
            |ticket: &Ticket| app.reports_on(std::slice::from_ref(ticket)).map_or(0, |all| all.len());
        let known = reports(&ticket);
        let ticket = app.await_ticket(ticket.id, |ticket, is_fresh| {
            timeout.is_none_or(|timeout| began.elapsed() < timeout.unsigned_abs())
                && !(is_fresh && reports(ticket) > known)
        })?;
        Job::of(app, ticket, JobAction::Awaited)
    }
}

impl App<'_> {
    /// Ends a job that was being waited for when the request for it was called off.
    pub(crate) fn end_job(&self, id: &str) -> Result<Job, AppError> {
        let (app, began) = (App::new(self.world, Some(self.base.root())), Instant::now());
        let id = app.ticket(id)?.id;
        app.queue().cancel(id)?;
        Job::of(&app, app.await_ticket(id, |_, _| began.elapsed() < FELT_TIME)?, JobAction::Cancelled)
    }
}

impl Command for QueueCancel {
    const MANIFEST: Manifest = Manifest { risk: Risk::Stops, while_stopped: true, ..queues("queue cancel") };
    type View = Job;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Job, AppError> {
        let (mut ticket, began) = (app.ticket(&self.id)?, Instant::now());
        if ticket.is_open() {
            let is_own = |caller: jarvis_queue::Owner| {
                ticket.owner.as_ref().is_some_and(|owner| {
                    owner.session == caller.session || owner.server.is_some() && owner.server == caller.server
                })
            };
            if !caller::owner(app, "queue", [self.id.as_str()]).is_none_or(is_own) {
                return Err(AppError::failed(
                    format!("{} is not this session's", ticket.name()),
                    "only the user can cancel it",
                ));
            }
            app.queue().cancel(ticket.id)?;
            ticket = app.await_ticket(ticket.id, |_, _| began.elapsed() < CANCEL_TIME)?;
        }
        Job::of(app, ticket, JobAction::Cancelled)
    }
}
