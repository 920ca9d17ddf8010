//! One connection to a machine: a script goes in, and lines and blocks of bytes come back.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use jarvis_model::QueueMachine;
use jarvis_model::redact;
use jarvis_model::text::{clip, one_line};
use jarvis_sys::path::expand;
use jarvis_sys::process::{Tail, Tree, command};

/// Every login shell reads this alike. It takes the script, byte by byte, and leaves the rest of the input to it.
const BOOTSTRAP: &str = r#"read -r size && eval "$(dd bs=1 count=$size 2>/dev/null)""#;
/// What the account's start-up files print comes before this line.
const GREETING: &str = "jarvis-queue";
const BLOCKS: [&str; 3] = ["output", "errors", "results"];
const MAX_LINE_BYTES: u64 = 8 << 10;
const CHUNK_BYTES: u64 = 256 << 10;
const ANSWER_TIME: Duration = Duration::from_secs(60);
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    // A job must not be lent the user's keys.
    "ForwardAgent=no",
];

pub struct Link {
    _tree: Tree,
    input: Option<ChildStdin>,
    news: Receiver<News>,
    said: Tail,
    listening: std::thread::JoinHandle<io::Result<u64>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum News {
    Line(String, String),
    /// A part of the block of this name.
    Bytes(&'static str, Vec<u8>),
    Nothing,
    Closed,
}

impl Link {
    pub fn open(machine: &QueueMachine, home: &Path, script: &str) -> io::Result<Self> {
        let mut program = command(if machine.host.is_some() { "ssh" } else { "sh" });
        if let Some(host) = &machine.host {
            program.args(machine.ssh_config.iter().flat_map(|file| ["-F".into(), expand(file, home, home)]));
            program.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
            program.args(["-T", "--", host, &format!("sh -c '{BOOTSTRAP}'")]);
        } else {
            program.args(["-c", BOOTSTRAP]);
        }
        program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let name = program.get_program().to_string_lossy().into_owned();
        let mut tree = Tree::spawn(program)
            .map_err(|error| io::Error::other(format!("cannot start {name}: {error}")))?;
        let pipes = tree.take_stdin().zip(tree.take_stdout()).zip(tree.take_stderr());
        let ((mut input, output), mut errors) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let (said, (tell, news)) = (Tail::new(2_000), mpsc::sync_channel(8));
        let mut kept = said.clone();
        let listening = std::thread::Builder::new().spawn(move || io::copy(&mut errors, &mut kept))?;
        std::thread::Builder::new().spawn(move || listen(BufReader::new(output), &tell))?;
        // If the connection fails, its end says why.
        let _ = write!(input, "{}\n{script}", script.len());
        Ok(Self { _tree: tree, input: Some(input), news, said, listening })
    }

    /// Runs a short script, and returns its lines, or why it did not come to its end.
    pub fn ask(machine: &QueueMachine, home: &Path, script: &str) -> Result<Vec<(String, String)>, String> {
        let link = Self::open(machine, home, script).map_err(|error| error.to_string())?;
        let (began, mut lines) = (Instant::now(), Vec::new());
        while began.elapsed() < ANSWER_TIME {
            match link.next(ANSWER_TIME / 60) {
                News::Line(word, _) if word == "done" => return Ok(lines),
                News::Line(word, why) if word == "refused" => return Err(why),
                News::Line(word, details) => lines.push((word, details)),
                News::Closed => return Err(link.last_words()),
                News::Bytes(..) | News::Nothing => {}
            }
        }
        Err(format!("it did not answer in {} s", ANSWER_TIME.as_secs()))
    }

    pub fn next(&self, patience: Duration) -> News {
        self.news.recv_timeout(patience).unwrap_or_else(|error| match error {
            RecvTimeoutError::Timeout => News::Nothing,
            RecvTimeoutError::Disconnected => News::Closed,
        })
    }

    /// Sends a file as the rest of the input, and does not wait for that.
    pub fn send(&mut self, mut file: fs_err::File) -> io::Result<()> {
        let input = self.input.take();
        std::thread::Builder::new()
            .spawn(move || input.map(|mut input| io::copy(&mut file, &mut input)))
            .map(drop)
    }

    /// Returns why a link has closed.
    pub fn last_words(&self) -> String {
        let began = Instant::now();
        while !self.listening.is_finished() && began.elapsed() < Duration::from_millis(300) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let said = one_line(&self.said.text());
        if said.is_empty() { "the connection closed".into() } else { clip(&redact(&said), 500).into() }
    }
}

fn listen(mut output: impl BufRead, tell: &SyncSender<News>) -> Option<()> {
    while next_line(&mut output)?.trim() != GREETING {}
    loop {
        let line = next_line(&mut output)?;
        let (word, details) = line.trim_end().split_once(' ').unwrap_or((line.trim_end(), ""));
        let Some(block) = BLOCKS.into_iter().find(|block| *block == word) else {
            tell.send(News::Line(word.into(), details.into())).ok()?;
            continue;
        };
        let mut left: u64 = details.parse().ok()?;
        while left > 0 {
            let mut bytes = Vec::new();
            left -= output
                .by_ref()
                .take(left.min(CHUNK_BYTES))
                .read_to_end(&mut bytes)
                .ok()
                .filter(|read| *read > 0)? as u64;
            tell.send(News::Bytes(block, bytes)).ok()?;
        }
    }
}

/// A line that a cut connection has left unfinished is none.
fn next_line(output: &mut impl BufRead) -> Option<String> {
    let mut line = Vec::new();
    output.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()?;
    (line.ends_with(b"\n") || line.len() as u64 == MAX_LINE_BYTES)
        .then(|| String::from_utf8_lossy(&line).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_that_is_cut_anywhere_says_nothing_false() {
        let whole = b"Welcome!\nended exited 0\njarvis-queue\noutput 15\nended exited 1\nended exited 12\n";
        for length in 0..=whole.len() {
            let (tell, news) = mpsc::sync_channel(99);
            listen(&whole[..length], &tell);
            let mut heard: Vec<_> = news.try_iter().collect();
            if length == whole.len() {
                assert_eq!(heard.pop(), Some(News::Line("ended".into(), "exited 12".into())));
            }
            assert!(heard.iter().all(
                |news| matches!(news, News::Bytes("output", bytes) if b"ended exited 1\n".starts_with(bytes))
            ));
        }
    }
}
