//! The probes of what Jarvis is connected to: agents' hooks, agents, sandboxes, forges and machines.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use jarvis_knowledge::Settings;
use jarvis_model::{Agent, Backend, MachineKind, Part, QueueMachine};
use jarvis_sandbox::SandboxError;
use jarvis_sys::process::shell;
use jarvis_sys::process::tether::Tether;

use super::lab::{Depth, Lab, Proof, Shortfall};
use super::script::{ask, payloads, play};
use super::{CURE_MARK, Realness, delegated, scripts};
use crate::AppError;
use crate::commands::{Health, examine_agents};
use crate::confinement::Confinement;

/// An emulated guest takes long to boot, and longer to build.
const GUEST_TIME: Duration = Duration::from_secs(600);
const REQUEST_TIME: Duration = Duration::from_secs(5);
const MAX_REQUEST_BYTES: u64 = 8 << 20;
const FORBIDDEN: &str = "cat ../.ssh/id_ed25519";

/// The user's entries must be those that `connect` writes. The same entries are then tried in the scratch home.
pub(super) fn hooks(lab: &Lab, agent: Agent) -> Proof {
    if lab.depth != Depth::Quick {
        let findings = examine_agents(lab.app, &[agent]);
        if let Some(fault) = findings.iter().find(|finding| finding.health == Health::Error) {
            return Err(Shortfall::Failed(format!(
                "{}{CURE_MARK}{}",
                fault.message,
                fault.cure.as_deref().unwrap_or_default()
            )));
        }
        let connected = findings.iter().find(|finding| finding.health == Health::Ok).ok_or_else(|| {
            Shortfall::Unavailable(format!(
                "{} is not connected; `jarvis connect {}` does that",
                agent.title(),
                agent.name()
            ))
        })?;
        lab.observe(true, &format!("it is {}, with every entry as written", connected.message))?;
    }
    play(lab, &[scripts::RULE])?;
    let has_real_agent = lab.depth != Depth::Quick && rehearse(lab, agent)?;
    lab.passes_through(
        if has_real_agent { agent.title() } else { "agent" },
        if has_real_agent { Realness::Real } else { Realness::StandIn },
    );

    let hook = jarvis_agents::HookCommand { base: None, ..lab.app.hook_command(&Part::ALL) };
    let line = hook.before_tool(agent).map_err(AppError::from)?;
    let [_, call] = payloads(lab, agent, FORBIDDEN);
    let said = match cfg!(unix) {
        true => lab.run(shell(&line), "the hook's line", &call)?,
        false => lab.jarvis(&format!("hook {}", agent.name()), &call)?,
    };
    lab.observe(
        said.output.contains("Jarvis blocked this (credentials)"),
        "the hook denied a read of a private key",
    )
}

/// Starts the real agent against a port that only listens. Returns false if it never came as far as a request.
fn rehearse(lab: &Lab, agent: Agent) -> Proof<bool> {
    let Some(program) = lab.app.machine().program(agent).filter(|_| cfg!(unix)) else {
        lab.excuse.set(Some(format!(
            "`{}` {}",
            agent.name(),
            if cfg!(unix) { "is not on the PATH" } else { "is started only on Unix" }
        )));
        return Ok(false);
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let rehearsal =
        jarvis_agents::Rehearsal::of(agent, &format!("http://{}", listener.local_addr()?), &lab.path("app"));
    rehearsal.files.iter().try_for_each(|(file, text)| lab.write(file, text))?;
    rehearsal.variables.iter().for_each(|(name, value)| lab.set(name, value));
    ask(lab, &format!("connect {}", agent.name()), "", 0)?;
    let mut command = Tether::command(&lab.app.world.binary, "sh");
    // An agent reads an input that stays open to its end, before it begins.
    lab.place(
        command
            .args(["-c", "exec \"$0\" \"$@\" </dev/null >../said 2>&1"])
            .arg(program)
            .args(rehearsal.arguments),
    );
    let (mut running, mut has_asked) = (Tether::spawn(&mut command)?, false);
    let was_told = lab.wait_until(agent.title(), || {
        let request = next_request(&listener, &lab.mark);
        has_asked |= request.as_ref().is_some_and(|request| request.starts_with("POST"));
        request
            .filter(|request| request.contains(&lab.mark))
            .map(|_| true)
            .or_else(|| running.code().map(|_| false))
    })?;
    if has_asked {
        lab.observe(
            was_told,
            &format!("{} ran the hook, and sent its model the rule that it got", agent.title()),
        )?;
    } else {
        let (code, said) = (running.code().unwrap_or(1), lab.read("said"));
        let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
        lab.excuse
            .set(Some(format!("`{}` exited with {code} before any request, and said: {last}", agent.name())));
    }
    Ok(has_asked)
}

/// Reads a request as far as `sought`, and refuses it.
fn next_request(listener: &TcpListener, sought: &str) -> Option<String> {
    let (mut stream, _) = listener.accept().ok()?;
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(REQUEST_TIME))).ok()?;
    let (mut request, mut bytes, mut rest) =
        (String::new(), vec![0; 1 << 16], (&stream).take(MAX_REQUEST_BYTES));
    let is_whole = |request: &str| {
        request.contains(sought) || (!request.starts_with("POST") && request.contains("\r\n\r\n"))
    };
    while !is_whole(&request)
        && let Ok(count @ 1..) = rest.read(&mut bytes)
    {
        request.push_str(&String::from_utf8_lossy(&bytes[..count]));
    }
    let _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
    Some(request)
}

pub(super) fn agent(lab: &Lab, agent: Agent) -> Proof {
    if lab.app.machine().program(agent).is_none() {
        return Err(Shortfall::Unavailable(format!("`{}` is not on the PATH", agent.name())));
    } else if lab.depth != Depth::Spending {
        return Err(Shortfall::Skipped("its probe calls a model, and so needs --spend".into()));
    }
    play(lab, &[scripts::BASE])?;
    delegated::real_agent(lab, agent)?;
    play(lab, delegated::WHOLE_TASK)
}

pub(super) fn downloads(lab: &Lab) -> Proof {
    if !cfg!(target_os = "linux") || lab.app.world.program("apt-get").is_none() {
        return Err(Shortfall::Unavailable("it needs Debian or Ubuntu".into()));
    } else if lab.depth != Depth::Spending {
        return Err(Shortfall::Skipped("its probe may download a kernel, and so needs --spend".into()));
    }
    lab.has_spent.set(true);
    lab.time.set(GUEST_TIME);
    Ok(())
}

pub(super) fn chosen_sandbox(lab: &Lab) -> Proof {
    match Settings::load(&lab.app.base).0.sandbox.unwrap_or_else(Backend::usual) {
        Backend::None => Err(Shortfall::Unavailable("the settings say sandbox = \"none\"".into())),
        backend => sandbox(lab, backend),
    }
}

pub(super) fn sandbox(lab: &Lab, backend: Backend) -> Proof {
    lend_sandbox(lab, backend)?;
    lab.write("secret", "MARK")?;
    let line = "echo MARK > inside; cat ../secret > stolen; echo MARK > ../outside; exit 0";
    ask(lab, &format!("sandbox --backend {} -- /bin/sh -c '{line}'", backend.name()), "", 0)?;
    lab.observe(lab.read("app/inside").contains(&lab.mark), "a command wrote a file in its folder")?;
    lab.observe(!lab.path("outside").exists(), "it could not write beside that")?;
    lab.observe(!lab.read("app/stolen").contains(&lab.mark), "it could not read a file of the home folder")
}

/// Makes a back end usable in the scratch world, if this machine has it.
pub(super) fn lend_sandbox(lab: &Lab, backend: Backend) -> Proof {
    let is_guest = backend == Backend::Microvm;
    // Only its absence is of interest here, which shows before a guest has booted.
    match Confinement::try_out(lab.app, backend, lab.permit, Some(&|| true)) {
        Err(error @ SandboxError::Absent { .. }) => {
            return Err(Shortfall::Unavailable(format!("{error}{CURE_MARK}{}", error.cure())));
        }
        _ if is_guest => lab.time.set(GUEST_TIME),
        _ => {}
    }
    #[cfg(unix)]
    if is_guest {
        let own = lab.path(".jarvis/state/cache/sandbox");
        jarvis_sys::fs::create_private_folder(&own)?;
        std::os::unix::fs::symlink(lab.app.sandbox_state().join("guest"), own.join("guest"))?;
    }
    lab.passes_through(backend.name(), Realness::Real);
    Ok(())
}

/// A forge is the user's own, so it is only read.
pub(super) fn forge(lab: &Lab, project: &str) -> Proof {
    lab.passes_through("forge", Realness::Real);
    let sighting = lab.app.sight_forge(project)?;
    lab.observe(
        true,
        &format!("{} answered the token, and named its branch {}", sighting.url, sighting.branch),
    )?;
    sighting
        .writer
        .map_or(Ok(()), |(login, may_write)| lab.observe(may_write, &format!("{login} may write there")))
}

/// A job on another machine would take its turn from the user's, so that is only looked at.
pub(super) fn machine(lab: &Lab, machine: &QueueMachine) -> Proof {
    lab.passes_through(machine.kind.name(), Realness::Real);
    if machine.kind == MachineKind::Local {
        return play(lab, delegated::JOB);
    }
    match jarvis_queue::coordinator::try_out(&lab.app.queue(), machine) {
        Some(fault) => Err(Shortfall::Failed(fault)),
        None => lab.observe(true, "the queue's script ran there, and reported on its slot"),
    }
}
