//! Looking at the processes that run on this machine. No process's environment is read.

use std::path::PathBuf;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// A process that has not ended.
#[derive(Clone, Debug)]
pub struct Running {
    pub id: u32,
    pub parent: Option<u32>,
    pub session: Option<u32>,
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    /// In Unix seconds.
    pub started: i64,
}

impl Running {
    pub fn with_id(id: u32) -> Option<Self> {
        Self::load(ProcessesToUpdate::Some(&[Pid::from_u32(id)])).pop()
    }

    pub fn all() -> Vec<Self> {
        Self::load(ProcessesToUpdate::All)
    }

    /// Returns the IDs of all processes below one.
    pub fn descendants(id: u32) -> Vec<u32> {
        Self::descendants_except(id, |_| false)
    }

    /// Does the same, without the processes that are spared and all below those.
    pub(super) fn descendants_except(id: u32, is_spared: impl Fn(&Self) -> bool) -> Vec<u32> {
        let (mut rest, mut found, mut next) = (Self::all(), vec![id], 0);
        rest.retain(|process| !is_spared(process));
        while let Some(&parent) = found.get(next) {
            found.extend(rest.extract_if(.., |process| process.parent == Some(parent)).map(|child| child.id));
            next += 1;
        }
        found.split_off(1)
    }

    /// Returns when it started in the kernel's own ticks, which no change of the clock moves. Only Linux tells.
    pub fn start_ticks(&self) -> Option<String> {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.id)).ok()?;
        Some(status.rsplit_once(')')?.1.split_whitespace().nth(19)?.into())
    }

    fn load(which: ProcessesToUpdate) -> Vec<Self> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(which, true, details.without_tasks());
        let alive = system
            .processes()
            .values()
            .filter(|process| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead));
        let describe = |process: &sysinfo::Process| Self {
            id: process.pid().as_u32(),
            parent: process.parent().map(Pid::as_u32),
            session: process.session_id().map(Pid::as_u32),
            arguments: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            folder: process.cwd().map(PathBuf::from),
            started: i64::try_from(process.start_time()).unwrap_or_default(),
        };
        alive.map(describe).collect()
    }
}
