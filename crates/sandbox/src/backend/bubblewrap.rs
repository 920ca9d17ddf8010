//! Linux's namespaces, through bubblewrap.

mod keyring;

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use jarvis_model::Digest;
use jarvis_sys::fs::{create_private_folder, replace_derived};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::{Launch, program};
use crate::environment::{self, Folders};
use crate::job::Job;
use crate::view::{Access, View};
use crate::{KEEPER_ARGUMENT, Sandbox, SandboxError, megabytes};

pub const KEEPER: &str = "/run/jarvis/keeper";
pub const CACHES: &str = "/run/jarvis/caches";
const HOME: &str = "/run/jarvis/home";
const PROVIDED: &str = "/run/jarvis/provided";
/// Each is empty at first, and held in memory.
pub const SCRATCH: [&str; 4] = ["/tmp", "/var/tmp", HOME, PROVIDED];

/// A command line of bubblewrap, with the files that it names by number.
pub struct Bubblewrap {
    pub command: Command,
    pub files: Vec<OwnedFd>,
}

pub fn launch(sandbox: &Sandbox, view: &View) -> Result<Launch, SandboxError> {
    let mut bwrap = Bubblewrap::new(view)?;
    let bytes = megabytes(sandbox.limits.memory_mb);
    let size = bytes.min(i64::MAX as u64).to_string();
    for folder in SCRATCH.iter().chain(&["/dev/shm"]) {
        bwrap.command.args(["--size", &size, "--tmpfs", folder]);
    }
    bwrap.mount(sandbox, view, Path::new("/"))?;
    // As the first process, the keeper takes every other one with it, and no other can signal it.
    bwrap.command.args([
        "--remount-ro",
        "/dev",
        "--remount-ro",
        "/",
        "--chdir",
        "/",
        "--as-pid-1",
        "--",
        KEEPER,
        KEEPER_ARGUMENT,
    ]);
    let job = Job { memory_bytes: Some(bytes), ..job(sandbox, view)? };
    Ok(Launch { command: bwrap.command, job, masked: view.masked(), held: Box::new(bwrap.files) })
}

pub fn job(sandbox: &Sandbox, view: &View) -> Result<Job, SandboxError> {
    let folders = Folders {
        home: HOME.into(),
        temporary: "/tmp".into(),
        caches: CACHES.into(),
        provided: PROVIDED.into(),
    };
    environment::job(sandbox, view, &folders)
}

/// Returns a path as it lies below `root`.
pub fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

impl Bubblewrap {
    pub fn new(view: &View) -> Result<Self, SandboxError> {
        let program = program("bwrap", view).ok_or_else(|| {
            SandboxError::absent(
                "bubblewrap is not installed, and Jarvis runs nothing without a sandbox",
                "install the package `bubblewrap`",
            )
        })?;
        let mut bwrap = Self { command: jarvis_sys::process::command(program), files: Vec::new() };
        bwrap.command.env_clear().current_dir("/");
        bwrap.command.args([
            "--unshare-all",
            "--unshare-user",
            "--die-with-parent",
            "--new-session",
            "--cap-drop",
            "ALL",
        ]);
        bwrap.command.args(["--proc", "/proc", "--dev", "/dev"]);
        let filter = bwrap.pass(keyring::filter()?)?;
        bwrap.command.args(["--seccomp", &filter]);
        Ok(bwrap)
    }

    /// Adds the view, the keeper and the caches, with `root` as their top.
    pub fn mount(&mut self, sandbox: &Sandbox, view: &View, root: &Path) -> Result<(), SandboxError> {
        let mut hidden = Vec::new();
        for (path, access) in &view.places {
            let place = below(root, path);
            let is_exposed = path.starts_with(&view.worktree) && *path != view.worktree;
            match if view.itemised.contains(path) { &Access::Hidden } else { access } {
                Access::Link(target) => self.add("--symlink", target, &place),
                Access::ReadOnly | Access::Writable if is_exposed => {
                    let file = self.pass(opened(path)?)?;
                    self.add(
                        if *access == Access::Writable { "--bind-fd" } else { "--ro-bind-fd" },
                        file,
                        &place,
                    );
                }
                Access::ReadOnly => self.add("--ro-bind", path, &place),
                Access::Writable => self.add("--bind", path, &place),
                Access::Masked(mask) => self.add("--ro-bind", stand_in(sandbox.state, &mask.text)?, &place),
                Access::Hidden => {
                    self.command.arg("--tmpfs").arg(&place);
                    hidden.push(place);
                }
            }
        }
        for place in hidden {
            self.command.arg("--remount-ro").arg(place);
        }
        self.add("--ro-bind", sandbox.binary, &below(root, Path::new(KEEPER)));
        self.add("--bind", sandbox.caches()?, &below(root, Path::new(CACHES)));
        Ok(())
    }

    pub fn add(&mut self, option: &str, source: impl AsRef<OsStr>, place: &Path) {
        self.command.arg(option).arg(source).arg(place);
    }

    /// Lets bubblewrap inherit a file, and returns its number. The keeper closes it for the command.
    fn pass(&mut self, file: OwnedFd) -> std::io::Result<String> {
        rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
        let number = file.as_raw_fd().to_string();
        self.files.push(file);
        Ok(number)
    }
}

/// Another command in this worktree could swap a path for a link at any moment, but not what is already open.
fn opened(path: &Path) -> Result<OwnedFd, SandboxError> {
    rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        .map_err(|error| {
            SandboxError::failed(
                format!("cannot hold {} in place: {error}", path.display()),
                "it may have just changed; try again",
            )
        })
}

/// Returns a file with this text, which is named after it and so is written only once.
fn stand_in(state: &Path, text: &str) -> std::io::Result<PathBuf> {
    let file = state.join("masks").join(Digest::of([text]).as_str());
    if !file.metadata().is_ok_and(|metadata| metadata.len() == text.len() as u64) {
        create_private_folder(&state.join("masks"))?;
        replace_derived(&file, text)?;
    }
    Ok(file)
}
