//! The ways to confine the keeper.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod microvm;
mod srt;

use std::any::Any;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use jarvis_model::text::{clip, one_line};
use jarvis_model::{Backend, Digest};
use jarvis_sys::fs::create_private_folder;
use jarvis_sys::path::real;
use tempfile::TempDir;

use crate::environment::{self, Folders};
use crate::job::Job;
use crate::view::View;
use crate::{KEEPER_ARGUMENT, Sandbox, SandboxError};

const MAX_LOG_BYTES: usize = 1_500;
const APPARMOR: &str = "on Ubuntu 24.04 and later, AppArmor keeps bubblewrap from making namespaces. As root, put \
    `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` into /etc/apparmor.d/bwrap, \
    and run `apparmor_parser -r /etc/apparmor.d/bwrap`";
const NAMESPACES: &str = "this system or container lets no user make namespaces. Check `sysctl user.max_user_namespaces` \
    and `kernel.unprivileged_userns_clone`; a container needs a seccomp profile that allows them";

/// A sandbox that is ready to start.
pub struct Launch {
    pub command: Command,
    pub job: Job,
    pub masked: Vec<PathBuf>,
    /// What must last until it has ended.
    pub held: Box<dyn Any>,
}

pub fn launch(sandbox: &Sandbox) -> Result<Launch, SandboxError> {
    if cfg!(windows) {
        return Err(SandboxError::absent(
            "there is no sandbox on Windows itself",
            "run Jarvis in WSL 2, with bubblewrap installed there",
        ));
    }
    let view = View::of(sandbox)?;
    match sandbox.backend {
        #[cfg(target_os = "linux")]
        Backend::Bubblewrap => bubblewrap::launch(sandbox, &view),
        #[cfg(target_os = "linux")]
        Backend::Microvm => microvm::launch(sandbox, &view),
        #[cfg(not(target_os = "linux"))]
        Backend::Bubblewrap | Backend::Microvm => Err(SandboxError::absent(
            format!("{} runs only on Linux", sandbox.backend.name()),
            "use `--backend srt`",
        )),
        Backend::Srt => srt::launch(sandbox, &view),
        Backend::None => {
            let (scratch, folders) = sandbox.scratch()?;
            let mut command = jarvis_sys::process::command(sandbox.binary);
            command.env_clear().arg(KEEPER_ARGUMENT);
            Ok(Launch {
                command,
                job: environment::job(sandbox, &view, &folders)?,
                masked: Vec::new(),
                held: Box::new(scratch),
            })
        }
    }
}

/// A guest never ends by itself, and has written all to the host by the time that it reports.
pub fn parting_time(backend: Backend, usual: Duration) -> Duration {
    if backend == Backend::Microvm { Duration::ZERO } else { usual }
}

/// Returns the error of a sandbox that gave no result, from what its back end printed.
pub fn diagnose(backend: Backend, cause: &str, log: &str) -> SandboxError {
    let last_lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).take(12).collect();
    let said = if last_lines.is_empty() {
        String::new()
    } else {
        format!(": {}", clip(&one_line(&last_lines.join("; ")), MAX_LOG_BYTES))
    };
    let is_restricted = || {
        std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
            .is_ok_and(|value| value.starts_with(b"1"))
    };
    let lacks_namespaces = ["uid map", "new namespace", "creating new namespace"]
        .iter()
        .any(|sign| log.to_lowercase().contains(sign));
    let cure = match backend {
        _ if log.contains("RTM_NEWADDR") || (lacks_namespaces && is_restricted()) => APPARMOR,
        _ if lacks_namespaces => NAMESPACES,
        _ if log.contains("Unknown option") => {
            "this needs bubblewrap 0.10, or an older one with its distribution's security updates"
        }
        Backend::Microvm => {
            "`jarvis sandbox setup` builds the guest's files afresh; a guest needs a `memory_mb` of 256 or more"
        }
        Backend::Srt => "on Linux, srt needs bubblewrap, socat and ripgrep",
        Backend::Bubblewrap | Backend::None => "`jarvis doctor` tries the sandbox in an empty folder",
    };
    SandboxError::failed(format!("the sandbox ({}) {cause}{said}", backend.name()), cure)
}

impl Sandbox<'_> {
    /// Returns the folder of this project's package caches.
    fn caches(&self) -> std::io::Result<PathBuf> {
        let of_project = || self.state.join("packages").join(Digest::of([self.project]).short());
        let folder = self.caches.map_or_else(of_project, PathBuf::from);
        create_private_folder(&folder).map(|()| folder)
    }

    /// Makes the command's own folders on the host, for a back end that cannot mount any.
    fn scratch(&self) -> std::io::Result<(TempDir, Folders)> {
        let scratch = tempfile::Builder::new().prefix("jarvis-").tempdir_in("/tmp")?;
        let [home, temporary, provided] =
            ["home", "tmp", "provided"].map(|name| real(scratch.path()).join(name));
        [&home, &temporary, &provided].into_iter().try_for_each(|folder| create_private_folder(folder))?;
        Ok((scratch, Folders { home, temporary, caches: self.caches()?, provided }))
    }
}

/// Returns the folders of the search path that a command cannot have put a program in.
fn trusted_path(view: &View) -> std::ffi::OsString {
    let is_outside =
        |folder: &&PathBuf| !folder.starts_with(&view.worktree) && !real(folder).starts_with(&view.worktree);
    std::env::join_paths(view.search_path.iter().filter(is_outside)).unwrap_or_default()
}

fn program(name: &str, view: &View) -> Option<PathBuf> {
    jarvis_sys::process::find(name, Some(trusted_path(view)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_back_end_says_chooses_the_cure() {
        let cure = |log| diagnose(Backend::Bubblewrap, "did not start", log).cure().to_owned();
        assert_eq!(cure("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"), APPARMOR);
        assert!([APPARMOR, NAMESPACES].contains(&&*cure("bwrap: No permissions to create a new namespace")));
    }
}
