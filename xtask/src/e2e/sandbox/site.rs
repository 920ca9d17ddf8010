//! A home with a base, a repository and a linked worktree, in which Jarvis runs as root or as an ordinary user.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use jarvis_model::Backend;
use jarvis_sys::process::command;
use jarvis_sys::{fs, path};
use tempfile::TempDir;
use testkit::Ran;

const NOBODY: u32 = 65_534;
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const GUEST: &str = ".jarvis/state/cache/sandbox/guest";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Root,
    Ordinary,
    /// Whoever runs the suite, with their toolchains.
    Own,
}

/// Jarvis, srt and the guest's files, in a place that every user can read.
pub struct Tools {
    folder: TempDir,
    guest: OnceLock<Result<PathBuf, String>>,
}

pub struct Site {
    pub backend: Backend,
    pub home: PathBuf,
    /// The linked worktree, in which commands run.
    pub worktree: PathBuf,
    identity: Identity,
    search_path: String,
    _folder: TempDir,
}

fn open_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("jarvis-e2e-").tempdir_in("/tmp")?;
    fs_err::set_permissions(folder.path(), PermissionsExt::from_mode(0o755))?;
    Ok(folder)
}

fn is_root() -> bool {
    Path::new("/proc/self").metadata().is_ok_and(|own| own.uid() == 0)
}

fn run(program: &str, option: &str, from: impl AsRef<std::ffi::OsStr>, to: &Path) -> Result<()> {
    ensure!(
        command(program).arg(option).arg(from).arg(to).status()?.success(),
        "{program} failed for {}",
        to.display()
    );
    Ok(())
}

impl Tools {
    pub fn new() -> Result<Self> {
        let (folder, srt) = (open_folder()?, crate::srt::install()?);
        fs_err::create_dir(folder.path().join("bin"))?;
        fs_err::copy(crate::build_jarvis("dev")?, folder.path().join("bin/jarvis"))?;
        let node = path::real(&which::which("node")?);
        if !node.starts_with("/usr") {
            fs_err::copy(node, folder.path().join("bin/node"))?;
        }
        run("cp", "-a", srt.join(".."), &folder.path().join("node_modules"))?;
        run("chmod", "-R", "a+rX", folder.path())?;
        Ok(Self { folder, guest: OnceLock::new() })
    }

    fn search_path(&self) -> String {
        format!("{0}/bin:{0}/node_modules/.bin:{SYSTEM_PATH}", self.folder.path().display())
    }

    /// Has `jarvis sandbox setup` build the guest, once.
    fn guest(&self) -> Result<&Path> {
        let build = || {
            crate::apt::update()?;
            let (home, mut setup) = (self.folder.path().join("builder"), command("jarvis"));
            fs_err::create_dir(&home)?;
            setup.env_clear().env("HOME", &home).env("PATH", self.search_path()).current_dir(&home);
            let ran = Ran::of(setup.args(["sandbox", "setup", "--yes"]), "");
            ensure!(ran.code == Some(0), "`jarvis sandbox setup` failed: {}", ran.stderr);
            run("chmod", "-R", "a+rX", &home)?;
            Ok(home.join(GUEST))
        };
        let built = self.guest.get_or_init(|| build().map_err(|error| format!("{error:#}")));
        built.as_deref().map_err(|error| anyhow!("{error}"))
    }
}

impl Site {
    pub fn new(tools: &Tools, backend: Backend, identity: Identity) -> Result<Self> {
        let folder = open_folder()?;
        let home = path::real(folder.path()).join("home");
        let site = Self {
            backend,
            worktree: home.join("work"),
            home,
            identity,
            search_path: tools.search_path(),
            _folder: folder,
        };
        fs_err::create_dir_all(&site.worktree)?;
        if site.is_another_user() {
            run("chown", "-R", format!("{NOBODY}:{NOBODY}"), &site.home)?;
        }
        site.shell(&format!(
            "cd; git init -q shop; cd shop; echo old > file; git add .
             git -c user.name=T -c user.email=t@example.com commit -qm Start
             git worktree add -q ../work; jarvis init --yes; mkdir -p ~/{GUEST}"
        ))?;
        if backend == Backend::Microvm {
            run("cp", "-alT", tools.guest()?, &site.home.join(GUEST))?;
        }
        Ok(site)
    }

    fn is_another_user(&self) -> bool {
        self.identity == Identity::Ordinary && is_root()
    }

    pub fn guest_file(&self, name: &str) -> PathBuf {
        self.home.join(GUEST).join(name)
    }

    /// Returns a command with a cleared environment, which runs in the worktree as this site's user.
    pub fn command(&self, program: &str) -> Command {
        // Who is not root can be it only in a namespace of their own.
        let becomes_root = self.identity == Identity::Root && !is_root();
        let mut line = command(if becomes_root { "unshare" } else { program });
        line.args(["--map-root-user", program].into_iter().filter(|_| becomes_root));
        line.env_clear().env("HOME", &self.home).env("PATH", &self.search_path).current_dir(&self.worktree);
        if self.is_another_user() {
            line.uid(NOBODY).gid(NOBODY);
        }
        line
    }

    /// Runs a script outside the sandbox, and returns what it printed.
    pub fn shell(&self, script: &str) -> Result<String> {
        let ran = Ran::of(self.command("sh").args(["-ec", script]), "");
        ensure!(ran.code == Some(0), "setting up failed: {}", ran.stderr);
        Ok(ran.stdout)
    }

    pub fn policy(&self, text: &str) -> Result<()> {
        let file = self.home.join(".jarvis/projects/shop/policy.toml");
        fs::replace_derived(&file, text)?;
        Ok(fs_err::set_permissions(file, PermissionsExt::from_mode(0o644))?)
    }

    /// Returns the command that runs a script in the sandbox.
    pub fn confined(&self, script: &str) -> Command {
        let mut line = self.command("jarvis");
        line.args(["sandbox", "--backend", self.backend.name(), "--", "sh", "-c", script]);
        line
    }

    pub fn run(&self, script: &str) -> Ran {
        Ran::of(&mut self.confined(script), "")
    }
}

/// Checks a run's exit code and all of its standard output.
pub fn expect(ran: &Ran, code: i32, output: &str) -> Result<()> {
    let Ran { stdout, stderr, .. } = ran;
    ensure!(
        ran.code == Some(code) && stdout == output,
        "expected {code} and {output:?}, got {:?} and {stdout:?}\n{stderr:.2000}",
        ran.code
    );
    Ok(())
}

pub fn expect_said(ran: &Ran, text: &str) -> Result<()> {
    ensure!(ran.stderr.contains(text), "expected {text:?} in: {:.2000}", ran.stderr);
    Ok(())
}
