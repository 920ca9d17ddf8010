//! What the keeper is asked to do, and what it reports.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// It travels over the channel, so that no variable's value shows in a list of processes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
    /// What the keeper writes first. From outside, a link that an earlier command left could lead the write astray.
    pub files: Vec<(PathBuf, String)>,
    /// The servers on the host's loopback that appear on the sandbox's own.
    pub local_ports: Vec<(String, u16)>,
    /// Set where the keeper sees only the sandbox's processes, and so can add up their memory.
    pub memory_bytes: Option<u64>,
    pub guest: Option<GuestJob>,
}

/// What the keeper must do as a guest's root before it runs the command as the user.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GuestJob {
    /// In order: each place, with what to bind there, or `None` for an empty file system in memory.
    pub mounts: Vec<(PathBuf, Option<PathBuf>)>,
    pub user: u32,
    pub group: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Job(Box<Job>),
    Started,
    /// With the code that a shell would give.
    Exited(i32),
    OutOfMemory,
    Failed(String),
}
