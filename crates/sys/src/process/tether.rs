//! Running a program that talks with Jarvis over its standard streams, and cannot outlive it.
//!
//! As with a warden, a second Jarvis stands between the two and passes the streams on. It does nothing else, so it
//! still sees the end of its input when the program is frozen, and then ends all that the program has started.
//! Only what Jarvis has [opened](super::opened) for the user is spared.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::opened::{self, Lifeline};
use super::warden::kill;
use super::{POLL, Running, Tree, command, shell_code};

/// The argument with which the binary stands between. The program and its arguments follow it.
pub const ARGUMENT: &str = "--tether";
const LOOK_TIME: Duration = Duration::from_millis(500);
const PARTING_TIME: Duration = Duration::from_secs(2);

/// A tethered program. When this has been dropped, nothing of it is left.
pub struct Tether(Child);

impl Tether {
    /// Returns the command for [`Tether::spawn`], which still takes the program's arguments and surroundings.
    pub fn command(binary: &Path, program: impl AsRef<OsStr>) -> Command {
        let mut between = command(binary);
        between.arg(ARGUMENT).arg(program).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        between
    }

    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // This is CREATE_NEW_PROCESS_GROUP, which keeps Ctrl-C away.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(command, 0x200);
        command.spawn().map(Self)
    }

    pub fn take_output(&mut self) -> Option<(ChildStdout, ChildStderr)> {
        self.0.stdout.take().zip(self.0.stderr.take())
    }

    pub fn tell(&mut self, line: &str) {
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(format!("{line}\n").as_bytes()));
    }

    /// Returns the program's exit code as a shell gives it, once it has ended.
    pub fn code(&mut self) -> Option<i32> {
        self.0.try_wait().map_or(Some(1), |status| status.map(shell_code))
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let (id, began) = (self.0.id(), Instant::now());
        drop(self.0.stdin.take());
        #[cfg(unix)]
        if let Some(id) = rustix::process::Pid::from_raw(id.cast_signed()).filter(|_| self.code().is_none()) {
            let _ = rustix::process::kill_process(id, rustix::process::Signal::CONT);
        }
        while self.code().is_none() && began.elapsed() < PARTING_TIME {
            std::thread::sleep(POLL);
        }
        let _ = self.0.kill();
        // If it was killed before it could clear up, its session is what still marks its processes.
        if self.0.wait().is_ok_and(|status| status.code().is_none()) {
            let (all, mut doomed) = (Running::all(), Vec::new());
            for member in all.iter().filter(|process| process.session == Some(id)) {
                doomed.extend(Running::descendants(member.id).into_iter().chain([member.id]));
            }
            doomed.into_iter().for_each(kill);
        }
    }
}

/// Stands between, and returns the program's exit code.
pub fn keep(program: &OsStr, arguments: &[OsString]) -> io::Result<i32> {
    if program == opened::ARGUMENT {
        return opened::hold(arguments);
    }
    // A signal for the terminal's group must leave this to clear up.
    #[cfg(unix)]
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::CONT))?;
    }
    let is_jarvis = std::env::current_exe().is_ok_and(|own| own == crate::path::real(program.as_ref()));
    let mut program = command(program);
    program.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut tree = Tree::spawn(program)?;
    let (mut input, output) = tree.take_stdin().zip(tree.take_stdout()).ok_or(io::ErrorKind::BrokenPipe)?;
    // Any other program hands its input on to whatever it runs.
    let lifeline = if is_jarvis { lifeline_of(&input) } else { Lifeline::default() };
    let (let_go, news) = mpsc::channel();
    let closed = let_go.clone();
    std::thread::Builder::new().spawn(move || {
        pass_on(io::stdin(), &mut input);
        let_go.send(true)
    })?;
    std::thread::Builder::new().spawn(move || {
        pass_on(output, &mut io::stdout());
        // A process closes its files an instant before it can be waited for.
        std::thread::sleep(POLL);
        closed.send(false)
    })?;
    let code = loop {
        let is_let_go = news.recv_timeout(LOOK_TIME) == Ok(true);
        if let Some(code) = reap(&mut tree).or(is_let_go.then_some(0)) {
            break code;
        }
    };
    end_all_but_held(&lifeline);
    drop(tree);
    #[cfg(target_os = "linux")]
    super::warden::end_strays(|process| lifeline.marks(process));
    Ok(code)
}

/// Kills all that this process has started, and all that those have, except what it opened for the user.
pub fn end_descendants() {
    end_all_but_held(&Lifeline::at(0));
}

fn end_all_but_held(lifeline: &Lifeline) {
    let doomed = Running::descendants_except(std::process::id(), |process| lifeline.marks(process));
    doomed.into_iter().for_each(kill);
}

#[cfg(unix)]
fn lifeline_of(input: &ChildStdin) -> Lifeline {
    Lifeline::at(std::os::fd::AsRawFd::as_raw_fd(input))
}

#[cfg(not(unix))]
fn lifeline_of(_: &ChildStdin) -> Lifeline {
    Lifeline::default()
}

/// Only the end of the input ends this, whatever becomes of the reader.
fn pass_on(mut from: impl Read, to: &mut impl Write) {
    let mut bytes = [0; 1024];
    loop {
        match from.read(&mut bytes) {
            Ok(count @ 1..) => drop(to.write_all(&bytes[..count])),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
        }
    }
}

/// Returns the program's code if it has ended. The strays that have come here and ended are collected on the way.
#[cfg(target_os = "linux")]
fn reap(tree: &mut Tree) -> Option<i32> {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{WaitOptions, wait};
    let mut ended = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok().flatten());
    let (_, status) = ended.find(|(id, _)| id.as_raw_nonzero().get().cast_unsigned() == tree.id())?;
    Some(shell_code(std::process::ExitStatus::from_raw(status.as_raw())))
}

#[cfg(not(target_os = "linux"))]
fn reap(tree: &mut Tree) -> Option<i32> {
    tree.0.try_wait().map_or(Some(1), |status| status.map(shell_code))
}
