//! Starting other programs.

pub mod opened;
mod table;
mod tail;
pub mod tether;
pub mod warden;

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};
pub use table::Running;
pub use tail::Tail;

const POLL: Duration = Duration::from_millis(5);
const SHORTEST_PAUSE: Duration = Duration::from_micros(40);
/// How long to wait for output from a process that left its tree and still holds the pipe.
const DRAIN: Duration = Duration::from_millis(500);

/// Returns a command with no standard input. Every process that Jarvis starts is made here.
#[expect(clippy::disallowed_methods, reason = "this is the one door")]
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command
}

/// Returns a command that runs `line` in the system's shell.
pub fn shell(line: &str) -> Command {
    let mut shell = command(if cfg!(windows) { "cmd" } else { "sh" });
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(shell.args(["/S", "/C"]), format!("\"{line}\""));
    #[cfg(not(windows))]
    shell.args(["-c", line]);
    shell
}

/// Runs a command to its end with `input` as its standard input.
pub fn output_with_input(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // A child that stops reading says why through its exit code.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}

/// Returns a program by its full path, or from a PATH. No relative folder is searched, since anyone may have filled it.
pub fn find(name: impl AsRef<Path>, search_path: Option<impl AsRef<OsStr>>) -> Option<PathBuf> {
    let (name, search_path) = (name.as_ref(), search_path.as_ref().map(AsRef::as_ref).unwrap_or_default());
    let folders =
        std::env::join_paths(std::env::split_paths(search_path).filter(|folder| folder.is_absolute()))
            .ok()?;
    let is_relative_path = name.is_relative() && name.components().count() > 1;
    which::which_in(name, Some(folders), "/").ok().filter(|path| path.is_absolute() && !is_relative_path)
}

/// Starts a program that prints nowhere, and that a Ctrl-C at this terminal does not reach.
pub fn start_apart(command: &mut Command) -> io::Result<std::process::Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Starts a program that shares no terminal, group or open file with whoever ran this one.
///
/// This process is to end right afterwards, so that the program is nobody's descendant either.
pub fn detach(mut command: Command) -> io::Result<()> {
    #[cfg(unix)]
    {
        rustix::process::setsid()?;
        close_fds::set_fds_cloexec(3, &[]);
    }
    // These are DETACHED_PROCESS and CREATE_NEW_PROCESS_GROUP.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, 0x8 | 0x200);
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

/// Returns an exit code as a shell gives it, for which a signal counts as 128 and its number.
pub fn shell_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

/// A process and its descendants. Dropping it ends them all.
pub struct Tree(Box<dyn ChildWrapper>);

/// How a [`Tree`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

impl Tree {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut wrapped = CommandWrap::from(command);
        #[cfg(unix)]
        wrapped.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        wrapped.wrap(process_wrap::std::JobObject);
        Ok(Self(wrapped.spawn()?))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.0.stdin().take()
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.0.stdout().take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.0.stderr().take()
    }

    /// Waits for the first process to end, then ends whatever is left of the tree.
    pub fn finish(self, timeout: Duration, is_cancelled: impl Fn() -> bool) -> io::Result<Ending> {
        self.finish_within(|_| POLL, timeout, is_cancelled).map(|(ending, _)| ending)
    }

    fn finish_within(
        mut self,
        pause: fn(Duration) -> Duration,
        timeout: Duration,
        is_cancelled: impl Fn() -> bool,
    ) -> io::Result<(Ending, Duration)> {
        let started = Instant::now();
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok((Ending::Exited(status), started.elapsed()));
            } else if is_cancelled() {
                return Ok((Ending::Cancelled, started.elapsed()));
            } else if started.elapsed() >= timeout {
                return Ok((Ending::TimedOut, started.elapsed()));
            }
            std::thread::sleep(pause(started.elapsed()).max(SHORTEST_PAUSE));
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Both fail only when nothing is left to end.
        let _ = self.0.start_kill();
        let _ = self.0.wait();
    }
}

/// Runs a command for at most `timeout`, and returns how it ended and the last `keep` bytes it printed.
pub fn run_bounded(
    command: Command,
    timeout: Duration,
    keep: usize,
    is_cancelled: impl Fn() -> bool,
) -> io::Result<(Ending, String)> {
    keeping_tail(command, keep, |tree| tree.finish(timeout, is_cancelled))
}

/// Does the same, and returns how long the command ran, to within a thousandth of that or 0.1 ms.
pub fn run_timed(command: Command, timeout: Duration, keep: usize) -> io::Result<(Ending, Duration, String)> {
    let pause = |elapsed: Duration| (elapsed / 1_000).min(POLL);
    let ((ending, elapsed), text) =
        keeping_tail(command, keep, |tree| tree.finish_within(pause, timeout, || false))?;
    Ok((ending, elapsed, text))
}

fn keeping_tail<T>(
    mut command: Command,
    keep: usize,
    finish: impl FnOnce(Tree) -> io::Result<T>,
) -> io::Result<(T, String)> {
    let (mut reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let (tail, (drained, wait_for_drain)) = (Tail::new(keep), mpsc::channel());
    let mut shared = tail.clone();
    std::thread::spawn(move || drained.send(io::copy(&mut reader, &mut shared)));
    let ending = finish(Tree::spawn(command)?)?;
    let _ = wait_for_drain.recv_timeout(DRAIN);
    Ok((ending, tail.text()))
}

/// Returns the standard output of a command that succeeds within `timeout` and prints at most `limit` bytes.
///
/// What it says on standard error is dropped, since a command that gives a secret may repeat it there.
pub fn read_bounded(mut command: Command, timeout: Duration, limit: u64) -> io::Result<String> {
    let (reader, writer) = io::pipe()?;
    command.stdout(writer).stderr(Stdio::null());
    let tree = Tree::spawn(command)?;
    let (send, receive) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        send.send(reader.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes))
    });
    let ending = tree.finish(timeout, || false)?;
    let output = receive.recv_timeout(DRAIN).map_err(|_| io::Error::other("it left a process behind"));
    let failure = match (ending, output.flatten()) {
        (_, Ok(bytes)) if bytes.len() as u64 > limit => format!("it printed more than {} KB", limit >> 10),
        (Ending::Exited(status), output) if status.success() => {
            return Ok(encoding_rs::UTF_8.decode(&output?).0.into_owned());
        }
        (Ending::Exited(status), _) => format!("it ended with {status}"),
        (Ending::TimedOut | Ending::Cancelled, _) => format!("it took more than {} s", timeout.as_secs()),
    };
    Err(io::Error::other(failure))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn both_streams_are_kept_up_to_the_limit() {
        let line = shell("echo dropped; echo out; echo err >&2; exit 3");
        let (ending, text) = run_bounded(line, LONG, 8, || false).unwrap();
        assert!(matches!(ending, Ending::Exited(status) if status.code() == Some(3)));
        assert_eq!(text, "out\nerr\n");
    }

    #[test]
    fn only_the_whole_output_of_a_success_is_read() {
        let read =
            |line, timeout| read_bounded(shell(line), timeout, 1024).map_err(|error| error.to_string());
        assert_eq!(read("echo out; echo err >&2", LONG).unwrap(), "out\n");
        assert_eq!(read("echo out; exit 3", LONG).unwrap_err(), "it ended with exit status: 3");
        assert_eq!(read("while echo y; do :; done", LONG).unwrap_err(), "it printed more than 1 KB");
        assert_eq!(read("sleep 900", Duration::ZERO).unwrap_err(), "it took more than 0 s");
    }

    #[test]
    fn a_background_child_does_not_hold_the_run() {
        let (ending, text) = run_bounded(shell("sleep 900 & echo up"), LONG, 99, || false).unwrap();
        assert!(matches!(ending, Ending::Exited(status) if status.success()));
        assert_eq!(text, "up\n");
    }

    #[test]
    fn a_run_ends_at_its_time_limit_or_when_cancelled() {
        let run = |timeout, cancelled| run_bounded(shell("sleep 900"), timeout, 9, || cancelled);
        assert_eq!(run(Duration::ZERO, false).unwrap().0, Ending::TimedOut);
        assert_eq!(run(LONG, true).unwrap().0, Ending::Cancelled);
    }
}
