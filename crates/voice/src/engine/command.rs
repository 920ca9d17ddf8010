//! An engine that is another program. Sound travels through pipes, so none is stored.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use jarvis_model::text::{clip, one_line};
use jarvis_sys::process::{self, Ending, Tree};

use crate::{Halt, MAX_WAV_BYTES, Result, Sound, VoiceError};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// A pipe that stays open for longer is held by something that the command left running.
const CLOSING_TIME: Duration = Duration::from_secs(2);
const MAX_COMPLAINT_BYTES: usize = 200;
const CURE: &str =
    "try the command under [voice] by hand: it reads standard input and writes standard output";

pub(super) struct Program {
    pub line: String,
    pub variables: BTreeMap<String, String>,
}

impl Program {
    pub fn speak(&self, sentence: &str, halt: Halt) -> Result<Sound> {
        let output = self.run(format!("{sentence}\n").into(), halt)?;
        Sound::from_wav(&output).map_err(|error| {
            VoiceError::failed(format!("the speech command's output is of no use: {error}"), CURE)
        })
    }

    pub fn run(&self, input: Vec<u8>, halt: Halt) -> Result<Vec<u8>> {
        let fail = |what: String| VoiceError::failed(format!("the speech command {what}"), CURE);
        let broken = |cause: io::Error| fail(format!("cannot be run: {cause}"));
        let mut command = process::shell(&self.line);
        command.env_clear().envs(&self.variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(command).map_err(broken)?;
        let stdin = tree.take_stdin();
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        let (output, complaints) = (collect(tree.take_stdout()), collect(tree.take_stderr()));
        match tree.finish(TIME_LIMIT, halt).map_err(broken)? {
            Ending::Cancelled => Err(VoiceError::Stopped),
            Ending::TimedOut => Err(fail(format!("took more than {} seconds", TIME_LIMIT.as_secs()))),
            Ending::Exited(status) if status.success() => {
                output.recv_timeout(CLOSING_TIME).map_err(|_| fail("left its output open".into()))
            }
            Ending::Exited(status) => {
                let complaints = complaints.recv_timeout(CLOSING_TIME).unwrap_or_default();
                let last = one_line(
                    String::from_utf8_lossy(&complaints).trim().lines().last().unwrap_or("no word why"),
                );
                let last = jarvis_model::redact(&last);
                Err(fail(format!(
                    "ended with {}: {}",
                    process::shell_code(status),
                    clip(&last, MAX_COMPLAINT_BYTES)
                )))
            }
        }
    }
}

/// Reads a pipe up to just beyond the limit, and then closes it.
fn collect(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.take(MAX_WAV_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
        sender.send(bytes).ok()
    });
    receiver
}
