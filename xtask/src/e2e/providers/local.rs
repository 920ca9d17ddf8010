//! What the rigs of real servers share: an install that is done once, and a process on a port of loopback.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jarvis_model::{AllowedHost, AllowedHosts};
use jarvis_sys::fs;
use jarvis_sys::process::{Running, Tree, command};
use tempfile::TempDir;

use crate::e2e::tasks::wait_until;

/// A server's folder, port and processes. Dropping it ends them.
pub struct Local {
    processes: Vec<Tree>,
    pub port: u16,
    folder: TempDir,
}

impl Local {
    pub fn new() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        Ok(Self {
            processes: Vec::new(),
            port,
            folder: tempfile::Builder::new().prefix("jarvis-e2e-").tempdir()?,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Returns a command that has this folder as its home, and nothing of the real environment.
    pub fn command(&self, program: &Path) -> Command {
        let mut line = command(program);
        line.env_clear().env("HOME", self.folder()).env("PATH", "/usr/bin:/bin").current_dir(self.folder());
        line
    }

    /// Starts a process, and waits until it is ready.
    pub fn start(&mut self, mut line: Command, mut is_ready: impl FnMut(&Self) -> bool) -> Result<()> {
        let log = std::fs::File::options().create(true).append(true).open(self.folder().join("log"))?;
        line.stdout(log.try_clone()?).stderr(log);
        let name = line.get_program().display().to_string();
        let process = Tree::spawn(line)?;
        let has_ended = |id| Running::with_id(id).is_none();
        let waited = wait_until(&name, || is_ready(self) || has_ended(process.id()));
        ensure!(waited.is_ok() && is_ready(self), "{name} did not start: {}", self.log());
        self.processes.push(process);
        Ok(())
    }

    /// Returns all that its processes have printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs_err::read(self.folder().join("log")).unwrap_or_default()).into()
    }
}

pub fn allowing(host: &str) -> AllowedHosts {
    AllowedHosts(Vec::from_iter(AllowedHost::parse(host)))
}

/// Returns a folder among the tools, which `install` fills unless it has already done so for `wanted`.
pub fn installed(name: &str, wanted: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let tools = crate::tools_folder()?;
    let (folder, _lock) = (tools.join(name), fs::open_locked(&tools.join(format!("{name}.lock")))?);
    if fs_err::read_to_string(folder.join("installed")).ok().as_deref() != Some(wanted) {
        eprintln!("installing into {}", folder.display());
        fs::optional(fs_err::remove_dir_all(&folder))?;
        install(&folder)?;
        fs::replace(&folder.join("installed"), wanted)?;
    }
    Ok(folder)
}

/// Returns the folder with the programs of a Python environment that holds these packages.
pub fn python_packages(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = installed(name, &packages.join(" "), |folder| {
        let python = which::which("python3").context("this needs `python3`, with its module venv")?;
        run(command(python).args(["-m", "venv"]).arg(folder))?;
        run(command(folder.join("bin/pip"))
            .args(["install", "-q", "--disable-pip-version-check"])
            .args(packages))
    })?;
    Ok(folder.join("bin"))
}

pub fn run(line: &mut Command) -> Result<()> {
    let output = line.output()?;
    let printed = [output.stdout, output.stderr].concat();
    let program = line.get_program().display();
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&printed));
    Ok(())
}
