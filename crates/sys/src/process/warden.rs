//! Running a program so that neither it nor anything that it starts outlives Jarvis, even after `kill -9`.
//!
//! Between the two stands a second Jarvis, the warden. Its standard input is a pipe that nobody writes to, whose end
//! tells it that the first has let go or died. All else passes through the files of one folder, so that whoever
//! comes after a crash can see how far the program came.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DRAIN, Ending, Running, Tree, command};
use crate::fs::{read_text, replace_derived};

/// The argument with which the binary becomes a warden. The folder follows it.
pub const ARGUMENT: &str = "--keep-program";
const JOB: &str = "job.json";
const INPUT: &str = "input";
pub const OUTPUT: &str = "output";
pub const ERRORS: &str = "errors";
const CODE: &str = "code";
const PROCESS: &str = "process";
const MAX_JOB_BYTES: u64 = 4 << 20;

/// A program, and how its surroundings differ from Jarvis's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// A variable without a value is removed.
    pub variables: Vec<(String, Option<String>)>,
    /// Whether it prints through pipes, since a script that opens `/dev/stderr` would empty a file.
    #[serde(default)]
    pub is_piped: bool,
}

/// A warden at work. When it has been dropped, nothing of its program is left.
pub struct Warden(Child);

impl Warden {
    /// Starts `binary` as a warden, which shares the lock on `held` for as long as it lives.
    pub fn start(binary: &Path, folder: &Path, job: &Job, input: &str, held: &File) -> io::Result<Self> {
        replace_derived(&folder.join(JOB), serde_json::to_vec(job)?)?;
        replace_derived(&folder.join(INPUT), input)?;
        let mut warden = command(binary);
        warden.arg(ARGUMENT).arg(folder).stdin(Stdio::piped()).stdout(held.try_clone()?);
        for name in [OUTPUT, ERRORS] {
            File::create(folder.join(name))?;
        }
        warden.stderr(File::options().append(true).open(folder.join(ERRORS))?);
        // A signal for Jarvis's own group must leave the warden to clear up.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut warden, 0);
        warden.spawn().map(Self)
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

/// Returns the program's exit code, if it ended by itself.
pub fn code(folder: &Path) -> Option<i32> {
    read_text(&folder.join(CODE), 64).ok()?.parse().ok()
}

pub fn has_started(folder: &Path) -> bool {
    folder.join(JOB).exists()
}

/// Removes the description of a program that has ended, whose arguments may hold a secret.
pub fn forget_job(folder: &Path) {
    let _ = std::fs::remove_file(folder.join(JOB));
}

/// Ends the program of a warden that was itself killed.
pub fn end_orphan(folder: &Path) {
    let noted = read_text(&folder.join(PROCESS), 64).unwrap_or_default();
    let running = noted.split(' ').next().and_then(|id| Running::with_id(id.parse().ok()?));
    // The ID alone may since have gone to another program.
    if let Some(running) = running.filter(|running| identity(running) == noted) {
        kill(running.id);
    }
}

/// Does a warden's work.
pub fn keep(folder: &Path) -> io::Result<()> {
    let job: Job = serde_json::from_str(&read_text(&folder.join(JOB), MAX_JOB_BYTES)?)?;
    let mut program = command(&job.program);
    program.args(&job.arguments).current_dir(&job.folder);
    for (name, value) in &job.variables {
        match value {
            Some(value) => program.env(name, value),
            None => program.env_remove(name),
        };
    }
    let mut output = File::options().append(true).open(folder.join(OUTPUT))?;
    program.stdin(File::open(folder.join(INPUT))?);
    let (drained, drains) = mpsc::channel();
    if job.is_piped {
        let ((mut printed, into_output), (mut complained, into_errors)) = (io::pipe()?, io::pipe()?);
        program.stdout(into_output).stderr(into_errors);
        let (mut errors, also) = (File::options().append(true).open(folder.join(ERRORS))?, drained.clone());
        std::thread::Builder::new().spawn(move || drained.send(io::copy(&mut printed, &mut output)))?;
        std::thread::Builder::new().spawn(move || also.send(io::copy(&mut complained, &mut errors)))?;
    } else {
        program.stdout(output);
        drop(drained);
    }
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let lifeline = std::thread::Builder::new().spawn(|| io::stdin().read(&mut [0]).map(drop))?;

    let tree = Tree::spawn(program)?;
    if let Some(running) = Running::with_id(tree.id()) {
        let _ = replace_derived(&folder.join(PROCESS), identity(&running));
    }
    let ending = tree.finish(Duration::MAX, || lifeline.is_finished());
    #[cfg(target_os = "linux")]
    end_strays(|_| false);
    while drains.recv_timeout(DRAIN).is_ok() {}
    match ending? {
        Ending::Exited(status) => replace_derived(&folder.join(CODE), super::shell_code(status).to_string()),
        Ending::TimedOut | Ending::Cancelled => Ok(()),
    }
}

fn identity(running: &Running) -> String {
    format!("{} {}", running.id, running.start_ticks().unwrap_or_else(|| running.started.to_string()))
}

/// A process that left the program's group comes to the warden when its parent dies.
#[cfg(target_os = "linux")]
pub(super) fn end_strays(is_spared: impl Fn(&Running) -> bool) {
    use rustix::process::{WaitOptions, wait};
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            let own = Some(std::process::id());
            let children = Running::all().into_iter().filter(|process| process.parent == own);
            let (spared, strays): (Vec<_>, Vec<_>) = children.partition(&is_spared);
            // A stray that has just died may have left children that this look missed.
            let is_clear = strays.is_empty() && !spared.is_empty();
            if is_clear && matches!(wait(WaitOptions::NOHANG), Ok(None)) {
                return;
            }
            strays.iter().for_each(|stray| kill(stray.id));
        }
    }
}

/// Kills a process and the group that it leads. On Windows, a job object has ended them with their warden.
pub(super) fn kill(id: u32) {
    #[cfg(unix)]
    if let Some(id) = rustix::process::Pid::from_raw(id.cast_signed()) {
        let _ = rustix::process::kill_process_group(id, rustix::process::Signal::KILL);
        let _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
    }
    #[cfg(not(unix))]
    let _ = id;
}
