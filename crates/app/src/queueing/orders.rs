//! What Jarvis does on a job's machine: run a command in the sandbox, or conduct a trial. It needs no base there.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_experiments::trial::Trial;
use jarvis_model::{Backend, QueueRules, SandboxRules};
use jarvis_policy::{Policy, Setting};
use jarvis_queue::{CODE, MACHINE_VARIABLE, ORDERS, Parcel, TICKET_VARIABLE};
use jarvis_sandbox::{Ending, Limits, Outcome, Sandbox, SandboxError, Streams};
use jarvis_sys::path::real;
use serde::{Deserialize, Serialize};

use crate::confinement::Confinement;
use crate::{App, AppError, World};

/// The machine's Jarvis may be another version than the submitter's.
const FORMAT: u64 = 1;
const MAX_ORDERS_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    format: u64,
    /// The submitter's, which counts on that machine alone.
    base: PathBuf,
    walls: Option<Walls>,
    errand: Errand,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Errand {
    Command { words: Vec<String>, folder: String },
    Trial(Box<Trial>),
}

#[derive(Serialize, Deserialize)]
struct Walls {
    backend: Backend,
    rules: SandboxRules,
    limits: Limits,
}

/// The machine that has the job.
pub(super) struct Site<'a> {
    pub app: App<'a>,
    /// The job's own folder.
    pub work: PathBuf,
    walls: Option<Walls>,
}

impl Orders {
    pub fn new(app: &App, confinement: Option<&Confinement>, errand: Errand) -> Self {
        let walls = confinement.map(|own| Walls {
            backend: own.backend,
            rules: own.portable_rules(),
            limits: own.limits,
        });
        Self { format: FORMAT, base: app.base.root().into(), walls, errand }
    }

    pub fn pack(&self, parcel: &mut Parcel) -> Result<(), AppError> {
        Ok(parcel.add_text(ORDERS.as_ref(), &serde_json::to_string(self).map_err(io::Error::from)?)?)
    }
}

/// Carries out the orders in the working folder, and returns the job's exit code.
pub fn carry_out(world: &World, streams: &dyn Fn() -> Streams) -> Result<u8, AppError> {
    let text = jarvis_sys::fs::read_text(&world.folder.join(ORDERS), MAX_ORDERS_BYTES)?;
    let orders = serde_json::from_str(&text).ok().filter(|orders: &Orders| orders.format <= FORMAT);
    let Orders { base, mut walls, errand, .. } = orders.ok_or_else(|| {
        AppError::failed("this job comes from a newer Jarvis", "install that version on the machine")
    })?;
    let is_local = world.variables.get(MACHINE_VARIABLE).is_some_and(|name| name == QueueRules::LOCAL);
    if let Some(walls) = walls.as_mut() {
        walls.rules.variables.extend([MACHINE_VARIABLE, TICKET_VARIABLE].map(String::from));
        if !is_local {
            walls.rules.certificates.retain(|file| Path::new(file).is_file());
            // The submitter's usual kind may be for another system.
            walls.backend = if walls.backend == Backend::Microvm { walls.backend } else { Backend::usual() };
        }
    }
    let site = Site { app: App::new(world, is_local.then_some(&base)), work: real(&world.folder), walls };
    match errand {
        Errand::Trial(trial) => super::bench::conduct(&site, &trial, streams().output).map(|()| 0),
        Errand::Command { words, folder } => {
            let outcome =
                site.confine(CODE.as_ref(), &folder, &words, Duration::MAX, streams(), &mut streams().errors);
            let outcome = outcome.ok_or_else(|| io::Error::other("the orders name no sandbox"))??;
            if let Some(why) = cut_short(outcome.ending) {
                writeln!(streams().errors, "jarvis: it {why}")?;
            }
            Ok(outcome.code.and_then(|code| code.try_into().ok()).unwrap_or(137))
        }
    }
}

pub(super) fn cut_short(ending: Ending) -> Option<&'static str> {
    match ending {
        Ending::Exited => None,
        Ending::TimeLimit | Ending::Cancelled => Some("took too long"),
        Ending::OutputLimit => Some("printed more than the sandbox allows"),
        Ending::MemoryLimit => Some("held more memory than the sandbox allows"),
    }
}

impl Site<'_> {
    /// Runs a command that can change only `top`, and caches that are its alone. Returns nothing if there is to be no sandbox.
    pub fn confine(
        &self,
        top: &Path,
        folder: &str,
        command: &[String],
        time: Duration,
        streams: Streams,
        remarks: &mut dyn Write,
    ) -> Option<Result<Outcome, SandboxError>> {
        let (walls, world) = (self.walls.as_ref()?, self.app.world);
        let (caches, top) = (self.work.join("caches").join(top), self.work.join(top));
        let start = real(&top.join(folder));
        if !start.starts_with(&top) || fs_err::create_dir_all(&start).is_err() {
            return Some(Err(io::Error::other(format!("{folder} is no folder of the code")).into()));
        }
        let sandbox = Sandbox {
            backend: walls.backend,
            command,
            folder: &start,
            worktrees: &[top],
            is_read_only: false,
            home: &world.home,
            variables: &world.variables,
            binary: &world.binary,
            rules: &walls.rules,
            // The slot, not the policy, says how long a job may run.
            limits: Limits { time, ..walls.limits },
            policy: &Policy::new(Setting::default()),
            hidden: &[self.app.base.root().into()],
            lent: None,
            state: &self.app.sandbox_state(),
            project: "",
            caches: Some(&caches),
        };
        let remarks = std::cell::RefCell::new(remarks);
        Some(sandbox.run(streams, &|| false, &|refusal| {
            let (host, port, entry) = (&refusal.host, refusal.port, &refusal.entry);
            let cure = format!("add \"{entry}\" to `hosts` under [sandbox] in the project's policy");
            let _ = writeln!(
                remarks.borrow_mut(),
                "jarvis: the sandbox refused {host}:{port}; to allow it, {cure}"
            );
        }))
    }
}
