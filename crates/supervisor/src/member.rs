//! One supervised child: its process, what it says, and how it stands.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};

use jarvis_sys::process::tether::Tether;

use crate::child::{Beat, FINISH};
use crate::watch::{MAX_RESTARTS, Order, Phase, Sign, TICK, Watch};
use crate::{Stage, StageState};

/// What a child prints beyond this, while nobody takes it, is dropped. Waiting would look like a hang.
const MAX_UNHEARD: usize = 1_000;

pub struct Member {
    name: &'static str,
    command: Command,
    watch: Watch,
    process: Option<(Tether, Receiver<News>)>,
    beat: Option<Beat>,
    /// The error that the present process has printed.
    complaint: Option<String>,
    /// What became of the last one.
    fault: String,
}

enum News {
    Beat(Beat),
    Line(String),
}

impl Member {
    pub fn new(name: &'static str, mut command: Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            name,
            command,
            watch: Watch::new(),
            process: None,
            beat: None,
            complaint: None,
            fault: String::new(),
        }
    }

    pub fn tick(&mut self, say: &dyn Fn(&str)) {
        let code = self.process.as_mut().map(|(tether, _)| tether.code());
        if matches!(code, Some(Some(_))) {
            // Its last words may still be on their way.
            std::thread::sleep(TICK / 10);
        }
        let sign = match (self.hear(say), code) {
            (true, Some(None)) => Sign::Beat,
            (false, Some(None)) => Sign::Nothing,
            (_, None | Some(Some(_))) => Sign::Gone,
        };
        match self.watch.tick(sign) {
            Some(Order::Start) => match self.start() {
                Ok(process) => self.process = Some(process),
                Err(error) => self.complaint = Some(error.to_string()),
            },
            Some(Order::Bury) => {
                self.fault = match (self.complaint.take(), code.flatten()) {
                    _ if sign == Sign::Nothing => "it stopped answering".into(),
                    (Some(complaint), _) => complaint,
                    (None, Some(code @ 129..)) => format!("it was killed by signal {}", code - 128),
                    (None, code) => format!("it exited with {}", code.unwrap_or(1)),
                };
                (self.process, self.beat) = (None, None);
            }
            None => {}
        }
    }

    pub fn stage(&self) -> Stage {
        let (fault, restarts) = (&self.fault, self.watch.restarts);
        let (state, detail) = match (self.watch.phase, &self.beat) {
            (Phase::Down, _) => {
                (StageState::Down, format!("{fault}; it stays down after {restarts} restarts"))
            }
            (_, Some(beat)) if !beat.faults.is_empty() => (StageState::Failed, beat.faults.join("; ")),
            (_, Some(_)) if restarts > 0 => (StageState::Ok, format!("started again, because {fault}")),
            (_, Some(_)) => (StageState::Ok, String::new()),
            (_, None) if restarts == 0 => (StageState::Starting, String::new()),
            (_, None) => {
                let wait = self.watch.wait_seconds();
                (
                    StageState::Restarting,
                    format!("{fault}; restart {restarts} of {MAX_RESTARTS} follows after {wait} s"),
                )
            }
        };
        Stage {
            pid: self.beat.as_ref().map(|beat| beat.pid),
            restarts,
            ..Stage::new(self.name, state, detail)
        }
    }

    pub fn ask_to_finish(&mut self) {
        self.process.iter_mut().for_each(|(tether, _)| tether.tell(FINISH));
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.as_mut().is_some_and(|(tether, _)| tether.code().is_none())
    }

    fn start(&mut self) -> io::Result<(Tether, Receiver<News>)> {
        let mut tether = Tether::spawn(&mut self.command)?;
        let (output, errors) = tether.take_output().ok_or(io::ErrorKind::BrokenPipe)?;
        let (tell, news) = mpsc::sync_channel(MAX_UNHEARD);
        relay(output, tell.clone(), |line| serde_json::from_slice(line).ok().map(News::Beat))?;
        relay(errors, tell, |line| Some(News::Line(String::from_utf8_lossy(line).trim_end().into())))?;
        Ok((tether, news))
    }

    /// Returns whether there was a heartbeat.
    fn hear(&mut self, say: &dyn Fn(&str)) -> bool {
        let mut has_beaten = false;
        for news in self.process.iter().flat_map(|(_, news)| news.try_iter().take(MAX_UNHEARD)) {
            match news {
                News::Beat(beat) => (self.beat, has_beaten) = (Some(beat), true),
                News::Line(line) => match (line.split_once(": "), &mut self.complaint) {
                    (Some(("error", message)), complaint) => *complaint = Some(message.into()),
                    (Some(("hint", hint)), Some(complaint)) => *complaint = format!("{complaint} ({hint})"),
                    _ if line.is_empty() => {}
                    _ => say(&format!("{}: {line}", self.name)),
                },
            }
        }
        has_beaten
    }
}

fn relay(
    stream: impl Read + Send + 'static,
    tell: SyncSender<News>,
    read: fn(&[u8]) -> Option<News>,
) -> io::Result<()> {
    let news = BufReader::new(stream).split(b'\n').map_while(Result::ok).filter_map(move |line| read(&line));
    std::thread::Builder::new().spawn(move || news.for_each(|news| drop(tell.try_send(news)))).map(drop)
}
