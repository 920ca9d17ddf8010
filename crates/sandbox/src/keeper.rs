//! Jarvis inside a sandbox: it starts the command, carries its streams and connections, and ends what is left.
//!
//! Nothing rests on the keeper's honesty. It has no more rights than the command.

mod memory;
mod relay;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self as system, Pid, Signal, WaitOptions};

use crate::channel::{self, Channel, Event, Receiver, Sender, pour};
use crate::job::{Job, Message};

/// Serves one job over the standard streams, and returns when the process should exit.
pub fn keep() -> io::Result<()> {
    // Whatever Jarvis's own caller left open must not reach the command.
    close_fds::set_fds_cloexec(3, &[]);
    #[cfg(target_os = "linux")]
    system::set_dumpable_behavior(system::DumpableBehavior::NotDumpable)?;
    let [from_host, to_host] =
        [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?];
    let channel = Channel::new(File::from(to_host));
    let [(_, input), (output, _), (errors, _)] =
        [channel::INPUT, channel::OUTPUT, channel::ERRORS].map(|id| channel.stream(id));
    let ((tell_job, jobs), (tell_group, groups)) = (mpsc::channel(), mpsc::channel::<Pid>());
    let listener = channel.clone();
    let listening = thread::Builder::new().spawn(move || {
        let _ = listener.listen(File::from(from_host), |event| match event {
            Event::Message(Message::Job(job)) => tell_job.send(job).map_err(io::Error::other),
            Event::Message(_) | Event::Opened(..) => Ok(()),
        });
        // The host is done with this sandbox, or dead.
        drop(tell_job);
        groups.recv().into_iter().for_each(end_all);
    })?;
    let Ok(job) = jobs.recv() else { return Ok(()) };
    let report = run(&job, &channel, (input, output, errors), tell_group);
    if job.guest.is_some() {
        rustix::fs::sync();
    }
    channel.say(&report.unwrap_or_else(|error| Message::Failed(error.to_string())))?;
    // A guest's kernel halts when its first process ends, perhaps before the report has left it.
    if job.guest.is_some() {
        let _ = listening.join();
    }
    Ok(())
}

fn run(
    job: &Job,
    channel: &Channel,
    streams: (Receiver, Sender, Sender),
    tell_group: mpsc::Sender<Pid>,
) -> io::Result<Message> {
    let (input, output, mut errors) = streams;
    let (program, arguments) = job.command.split_first().ok_or(ErrorKind::InvalidInput)?;
    let mut command = jarvis_sys::process::command(program);
    #[cfg(target_os = "linux")]
    if let Some(guest) = &job.guest {
        crate::guest::furnish(guest)?;
        command.uid(guest.user).gid(guest.group);
    }
    for (file, text) in &job.files {
        // An earlier command may have left a folder in its place.
        let _ = fs_err::remove_dir_all(file);
        jarvis_sys::fs::replace_derived(file, text)?;
        fs_err::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    }
    command
        .args(arguments)
        .current_dir(&job.folder)
        .env_clear()
        .envs(relay::start(channel, &job.local_ports)?);
    command.envs(job.variables.iter().cloned()).process_group(0);
    channel.say(&Message::Started)?;
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    {
        Ok(child) => child,
        Err(error) => {
            let _ = writeln!(errors, "jarvis: cannot start `{program}` in the sandbox: {error}");
            return Ok(Message::Exited(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let group = Pid::from_child(&child);
    let _ = tell_group.send(group);
    let watch = job.memory_bytes.map(|limit| memory::watch(limit, move || end_all(group))).transpose()?;
    if let Some(into) = child.stdin.take() {
        thread::Builder::new().spawn(|| pour(input, into))?;
    }
    let code = attend(child, output, errors)?;
    Ok(if watch.is_some_and(|watch| watch.has_struck()) {
        Message::OutOfMemory
    } else {
        Message::Exited(code)
    })
}

/// Passes on the command's output until it has ended, and returns its code.
fn attend(mut child: Child, output: Sender, errors: Sender) -> io::Result<i32> {
    let (group, (is_over, runs)) = (Pid::from_child(&child), io::pipe()?);
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    thread::scope(|threads| {
        for (pipe, sender) in pipes.into_iter().flatten().zip([output, errors]) {
            threads.spawn(|| drain(pipe.into(), sender, &is_over));
        }
        // As a sandbox's first process, the keeper inherits every orphan.
        let status = loop {
            match system::wait(WaitOptions::empty()) {
                Ok(Some((ended, status))) if ended == group => break Ok(status),
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => break Err(error),
            }
        };
        end_all(group);
        drop(runs);
        Ok(status
            .map(|status| status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)))?
            .unwrap_or(1))
    })
}

/// Once the command is over, only what is in the pipe is passed on: a process that got away may keep it open.
fn drain(mut pipe: File, mut sender: Sender, is_over: &impl AsFd) -> io::Result<()> {
    let mut chunk = vec![0; 32 << 10];
    loop {
        let mut watched = [PollFd::new(&pipe, PollFlags::IN), PollFd::new(is_over, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        if !watched[1].revents().is_empty() {
            let left = rustix::io::ioctl_fionread(&pipe)?;
            return pour(pipe.take(left), sender);
        }
        match pipe.read(&mut chunk)? {
            0 => return Ok(()),
            length => sender.write_all(&chunk[..length])?,
        }
    }
}

/// Ends the command's group. Only where the keeper is the first process is every other one the sandbox's too.
fn end_all(group: Pid) {
    let _ = system::kill_process_group(group, Signal::KILL);
    if system::getpid().is_init() {
        // To the system, the group of the first process stands for all processes.
        let _ = system::kill_process_group(Pid::INIT, Signal::KILL);
    }
}
