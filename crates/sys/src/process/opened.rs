//! Starting an application for the user, so that it outlives Jarvis.
//!
//! A session of its own is enough, except below a tether on Linux, to which every orphan comes and which ends them
//! all. There a second Jarvis, the holder, gathers the application's processes, and the tether spares what is below it.
//!
//! A holder is known by its standard input, which is the tethered Jarvis's own. No other child is handed that pipe,
//! so a command that merely runs `jarvis` with the holder's arguments is not spared. Wardens, stewards and sandboxes
//! spare nothing at all.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use super::warden::kill;
use super::{Running, command, shell_code, tether};

/// Takes the place of the program's name after [`tether::ARGUMENT`]. The program and its arguments follow it.
pub(super) const ARGUMENT: &str = "--opened";

/// An application that was started. Dropping this leaves it running.
pub struct Opened {
    id: u32,
    holder: Option<u32>,
    ended: Receiver<i32>,
    code: Option<i32>,
}

impl Opened {
    /// Starts a command that names all of its variables itself.
    pub fn start(mut application: Command) -> io::Result<Self> {
        #[cfg(unix)]
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        if cfg!(target_os = "linux") && is_tethered() {
            return Self::start_held(&application);
        }
        application.stdout(Stdio::null()).stderr(Stdio::null());
        // These are CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut application, 0x0800_0000 | 0x200);
        let mut wrapped = process_wrap::std::CommandWrap::from(application);
        #[cfg(unix)]
        wrapped.wrap(process_wrap::std::ProcessSession);
        let mut child = wrapped.spawn()?;
        let (id, (tell, ended)) = (child.id(), mpsc::channel());
        // Only the first process is waited for, not the session that it leads.
        let wait = move || child.inner_mut().wait().map(|status| tell.send(shell_code(status)));
        std::thread::Builder::new().spawn(wait)?;
        Ok(Self { id, holder: None, ended, code: None })
    }

    /// The holder prints the application's ID, or why it has none, and later its exit code.
    fn start_held(application: &Command) -> io::Result<Self> {
        // This path still leads to the binary after an update has replaced its file.
        let mut holder = command("/proc/self/exe");
        holder.args([tether::ARGUMENT, ARGUMENT]).arg(application.get_program()).args(application.get_args());
        holder.env_clear().envs(application.get_envs().filter_map(|(name, value)| Some((name, value?))));
        holder.current_dir(application.get_current_dir().unwrap_or(Path::new("/")));
        let mut holder =
            holder.stdin(Stdio::inherit()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let printed = holder.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut lines = BufReader::new(printed).lines().map_while(Result::ok);
        let (first, holder_id, (tell, ended)) =
            (lines.next().unwrap_or_default(), holder.id(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let _ = lines.next().and_then(|code| code.parse().ok()).map(|code| tell.send(code));
            holder.wait()
        })?;
        let id = first.parse().map_err(|_| io::Error::other(first.clone()))?;
        Ok(Self { id, holder: Some(holder_id), ended, code: None })
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    /// Returns the exit code of its first process, as a shell gives it, once that has ended.
    pub fn code(&mut self) -> Option<i32> {
        self.code = self.code.or_else(|| self.ended.try_recv().ok());
        self.code
    }

    /// Takes back a start that was called off.
    pub fn end(mut self) {
        if self.code().is_none() {
            let top = self.holder.unwrap_or(self.id);
            Running::descendants(top).into_iter().chain([top]).for_each(kill);
        }
    }
}

fn is_tethered() -> bool {
    let parent = Running::with_id(std::process::id()).and_then(|own| Running::with_id(own.parent?));
    parent.is_some_and(|parent| parent.arguments.get(1).is_some_and(|it| it == tether::ARGUMENT))
}

/// Does a holder's work, which lasts as long as any process of the application does.
#[cfg(target_os = "linux")]
pub(super) fn hold(words: &[OsString]) -> io::Result<i32> {
    use std::io::Write;
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use rustix::process::{WaitOptions, getpid, set_child_subreaper, setsid, wait};
    let say = |what: &dyn std::fmt::Display| drop(writeln!(io::stdout(), "{what}"));
    let start = || {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        setsid()?;
        set_child_subreaper(Some(getpid()))?;
        command(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()
    };
    let id = start().inspect_err(|error: &io::Error| say(error))?.id();
    say(&id);
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended.as_raw_nonzero().get().cast_unsigned() == id => {
                say(&shell_code(std::process::ExitStatus::from_raw(status.as_raw())));
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return Ok(0),
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn hold(_: &[OsString]) -> io::Result<i32> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The pipe from a tether to its Jarvis, by the name that Linux gives it. The default marks no holder.
#[derive(Default)]
pub(super) struct Lifeline(Option<PathBuf>);

impl Lifeline {
    pub fn at(descriptor: i32) -> Self {
        let name = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok();
        Self(name.filter(|name| name.to_string_lossy().starts_with("pipe:")))
    }

    pub fn marks(&self, process: &Running) -> bool {
        self.0.is_some()
            && process.arguments.get(1..3).is_some_and(|words| words == [tether::ARGUMENT, ARGUMENT])
            && std::fs::read_link(format!("/proc/{}/fd/0", process.id)).ok() == self.0
    }
}
