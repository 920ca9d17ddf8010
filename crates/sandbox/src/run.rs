//! Starting a sandbox, watching it from outside, and making sure that it ends.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use jarvis_model::AllowedHosts;
use jarvis_sys::process::Tree;
use schemars::JsonSchema;
use serde::Serialize;

use crate::backend::{self, Launch};
use crate::channel::{self, Channel, Event, Receiver, pour};
use crate::job::Message;
use crate::{Refusal, Sandbox, SandboxError, megabytes, proxy};

const POLL: Duration = Duration::from_millis(20);
/// Emulating a guest's boot on a busy machine is slow.
const START_TIME: Duration = Duration::from_secs(180);
/// How long a sandbox has to end by itself before it is killed.
const PARTING_TIME: Duration = Duration::from_secs(2);
/// Far more than the keeper ever opens.
const MAX_STREAMS: usize = 1_024;
const MAX_REFUSALS: usize = 100;
const MAX_LOG_BYTES: u64 = 64 << 10;

/// The command's standard streams.
pub struct Streams {
    pub input: Box<dyn Read + Send>,
    pub output: Box<dyn Write + Send>,
    pub errors: Box<dyn Write + Send>,
}

#[derive(Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// Set if it exited. A signal counts as 128 and its number.
    pub code: Option<i32>,
    /// How long the command ran, without the start and the end of its sandbox.
    pub elapsed: Duration,
    pub refused: Vec<Refusal>,
    /// What it was not allowed to read, in the worktree.
    pub masked: Vec<std::path::PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited,
    TimeLimit,
    OutputLimit,
    MemoryLimit,
    Cancelled,
}

enum News {
    Said(Message),
    Refused(Refusal),
    /// One of the command's two outputs has been passed on to its end.
    Drained(io::Result<()>),
    /// The back end's processes have let go of the channel.
    Closed(io::Result<()>),
}

/// A sandbox that has been started.
struct Watch<'w> {
    news: mpsc::Receiver<News>,
    is_cancelled: &'w dyn Fn() -> bool,
    refused: &'w dyn Fn(&Refusal),
    refusals: Vec<Refusal>,
    drained: Vec<io::Result<()>>,
    closed: Option<io::Result<()>>,
    started: Option<Instant>,
}

/// Counts what both outputs print, and passes on no more than the limit.
#[derive(Clone)]
struct Meter {
    room: Arc<AtomicU64>,
    is_spent: Arc<AtomicBool>,
}

impl Sandbox<'_> {
    /// Runs the command. When this returns, nothing that it started is left. `refused` hears of each host once.
    pub fn run(
        &self,
        streams: Streams,
        is_cancelled: &dyn Fn() -> bool,
        refused: &dyn Fn(&Refusal),
    ) -> Result<Outcome, SandboxError> {
        let Launch { mut command, job, masked, held } = backend::launch(self)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(command)?;
        let pipes = tree.take_stdin().zip(tree.take_stdout()).zip(tree.take_stderr());
        let ((to_keeper, from_keeper), mut console) =
            pipes.ok_or_else(|| io::Error::other("the sandbox has no pipes"))?;
        let (channel, (tell, news)) = (Channel::new(to_keeper), mpsc::channel());
        let meter =
            Meter { room: Arc::new(megabytes(self.limits.output_mb).into()), is_spent: Arc::default() };

        let [input, output, errors] =
            [channel::INPUT, channel::OUTPUT, channel::ERRORS].map(|id| channel.stream(id));
        let (speaker, Streams { input: typed, output: printed, errors: complained }) =
            (channel.clone(), streams);
        // The halves that are never used would write when dropped, and only a thread may wait for the keeper to read.
        let unused = (input.1, output.0, errors.0);
        thread::Builder::new().spawn(move || {
            speaker.say(&Message::Job(job.into()))?;
            drop(unused);
            pour(typed, input.0)
        })?;
        for (receiver, sink) in [(output.1, printed), (errors.1, complained)] {
            let (meter, tell) = (meter.clone(), tell.clone());
            thread::Builder::new().spawn(move || tell.send(News::Drained(meter.pass_on(receiver, sink))))?;
        }
        let (listener, hosts) = (channel.clone(), Arc::new(self.rules.hosts.clone()));
        thread::Builder::new().spawn(move || listen(&listener, from_keeper, &hosts, &tell))?;
        let (tell_log, log) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            let _ = console.by_ref().take(MAX_LOG_BYTES).read_to_end(&mut bytes);
            let _ = tell_log.send(bytes);
            io::copy(&mut console, &mut io::sink())
        })?;

        let mut watch = Watch {
            news,
            is_cancelled,
            refused,
            refusals: Vec::new(),
            drained: Vec::new(),
            closed: None,
            started: None,
        };
        let end = watch.until_the_end(self.limits.time, &meter);
        let elapsed = watch.started.map(|started| started.elapsed()).unwrap_or_default();
        channel.hang_up();
        if end.is_ok() || watch.closed.is_none() {
            watch.wait(backend::parting_time(self.backend, PARTING_TIME), |watch| watch.closed.is_some());
        }
        drop((tree, held));
        let (ending, code) = end.map_err(|cause| {
            let log = log.recv_timeout(PARTING_TIME).unwrap_or_default();
            backend::diagnose(self.backend, &cause, &String::from_utf8_lossy(&log))
        })?;
        // A reader that is only slow gets all of a finished command's output.
        let patience = if ending == Ending::Exited { Duration::MAX } else { PARTING_TIME };
        watch.wait(patience, |watch| watch.drained.len() == 2 || (watch.is_cancelled)());
        let (ending, code) = match ending {
            _ if meter.is_spent.load(Ordering::Relaxed) => (Ending::OutputLimit, None),
            Ending::Exited if watch.drained.len() < 2 => (Ending::Cancelled, None),
            _ => (ending, code),
        };
        // A reader such as `head` may leave early. Any other loss must not pass for the command's success.
        let lost = watch
            .drained
            .into_iter()
            .filter_map(Result::err)
            .find(|error| error.kind() != io::ErrorKind::BrokenPipe);
        if let Some(error) = lost.filter(|_| ending == Ending::Exited) {
            return Err(SandboxError::failed(
                format!("the command's output was lost: {error}"),
                "send it to a place with room, and run it again",
            ));
        }
        Ok(Outcome { ending, code, elapsed, refused: watch.refusals, masked })
    }
}

fn listen(channel: &Channel, pipe: impl Read, hosts: &Arc<AllowedHosts>, tell: &mpsc::Sender<News>) {
    let outcome = channel.listen(pipe, |event| match event {
        Event::Message(message) => tell.send(News::Said(message)).map_err(io::Error::other),
        Event::Opened(target, sender, receiver) => {
            let (hosts, tell) = (Arc::clone(hosts), tell.clone());
            let refused = move |refusal| drop(tell.send(News::Refused(refusal)));
            thread::Builder::new().spawn(move || proxy::serve(&hosts, &target, sender, receiver, refused))?;
            if channel.open_streams() > MAX_STREAMS {
                Err(io::Error::other("it opened too many connections"))
            } else {
                Ok(())
            }
        }
    });
    let _ = tell.send(News::Closed(outcome));
}

impl Watch<'_> {
    /// Returns how the command ended, or why that is not known. Silence is never a success.
    fn until_the_end(&mut self, time: Duration, meter: &Meter) -> Result<(Ending, Option<i32>), String> {
        let launched = Instant::now();
        loop {
            match self.next() {
                Some(Message::Started) => self.started = self.started.or(Some(Instant::now())),
                Some(Message::Exited(code)) => return Ok((Ending::Exited, Some(code))),
                Some(Message::OutOfMemory) => return Ok((Ending::MemoryLimit, None)),
                Some(Message::Failed(cause)) => return Err(format!("could not run the command: {cause}")),
                Some(Message::Job(_)) | None => {}
            }
            match (&self.closed, self.started) {
                _ if (self.is_cancelled)() => return Ok((Ending::Cancelled, None)),
                _ if meter.is_spent.load(Ordering::Relaxed) => return Ok((Ending::OutputLimit, None)),
                (Some(Err(error)), _) => return Err(format!("broke down: {error}")),
                (Some(Ok(())), Some(_)) => return Err("ended before its command did".into()),
                (Some(Ok(())), None) => return Err("did not start".into()),
                (None, Some(started)) if started.elapsed() >= time => return Ok((Ending::TimeLimit, None)),
                (None, None) if launched.elapsed() >= START_TIME => {
                    return Err(format!("did not start within {} s", START_TIME.as_secs()));
                }
                (None, _) => {}
            }
        }
    }

    fn wait(&mut self, time: Duration, is_over: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !is_over(self) && began.elapsed() < time {
            self.next();
        }
    }

    /// Waits a moment for news, and returns it if it is the keeper's word.
    fn next(&mut self) -> Option<Message> {
        match self.news.recv_timeout(POLL).ok()? {
            News::Said(message) => return Some(message),
            News::Refused(refusal)
                if self.refusals.len() < MAX_REFUSALS && !self.refusals.contains(&refusal) =>
            {
                (self.refused)(&refusal);
                self.refusals.push(refusal);
            }
            News::Refused(_) => {}
            News::Drained(outcome) => self.drained.push(outcome),
            News::Closed(outcome) => self.closed = Some(outcome),
        }
        None
    }
}

impl Meter {
    fn pass_on(&self, mut from: Receiver, mut into: impl Write) -> io::Result<()> {
        let mut chunk = vec![0; 32 << 10];
        while let length @ 1.. = from.read(&mut chunk)? {
            let take = |room: u64| Some(room.saturating_sub(length as u64));
            let room = self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).unwrap_or(0);
            into.write_all(&chunk[..room.min(length as u64) as usize]).and_then(|()| into.flush())?;
            if room < length as u64 {
                self.is_spent.store(true, Ordering::Relaxed);
                break;
            }
        }
        Ok(())
    }
}
