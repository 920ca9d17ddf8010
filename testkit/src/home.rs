//! A temporary home in which programs run with a cleared environment.

use std::path::{Path, PathBuf};
use std::process::Command;

use jarvis_sys::process::{command, output_with_input};
use serde_json::Value;

/// The only programs on a test's PATH, so that no agent installed on the machine is ever found.
const TOOLS: [&str; 9] =
    ["git", "git-receive-pack", "git-upload-pack", "sh", "cat", "grep", "sleep", "touch", "env"];

pub struct Home {
    _folder: tempfile::TempDir,
    root: PathBuf,
    binary: PathBuf,
}

/// How one run of a program ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    /// Makes an empty home, with no git identity, in which `binary` is `jarvis`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = jarvis_sys::path::real(folder.path());
        let home = Self { _folder: folder, root: top.join("home"), binary: binary.into() };
        fs_err::create_dir_all(&home.root).unwrap();
        fs_err::create_dir_all(home.tools()).unwrap();
        let found = TOOLS.iter().filter_map(|name| which::which(name).ok());
        for program in found.chain([home.binary.clone()]) {
            link(&program, &home.tools().join(program.file_name().unwrap()));
        }
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative).components().collect()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        jarvis_sys::fs::replace_derived(&self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs_err::read_to_string(self.path(relative)).unwrap()
    }

    pub fn link(&self, target: &str, name: &str) {
        fs_err::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        link(&self.path(target), &self.path(name));
    }

    /// Returns a command that runs in a folder of this home, and sees nothing of the real one.
    pub fn command(&self, program: impl AsRef<Path>, folder: &str) -> Command {
        let mut command = command(self.tools().join(program));
        command.env_clear().current_dir(self.path(folder));
        command.env("HOME", &self.root).env("USERPROFILE", &self.root).env("PATH", self.tools());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("TZ", "UTC");
        command
    }

    /// Returns `jarvis` with the arguments in `line`, split as a shell would.
    pub fn jarvis_command(&self, folder: &str, line: &str) -> Command {
        let mut command = self.command(&self.binary, folder);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn jarvis(&self, folder: &str, line: &str) -> Ran {
        Ran::of(&mut self.jarvis_command(folder, line), "")
    }

    /// Runs `jarvis`, requires success, and returns its JSON.
    pub fn json(&self, folder: &str, line: &str) -> Value {
        self.jarvis(folder, &format!("{line} --json")).succeeded().json()
    }

    /// Runs git as a person with an identity, and returns what it printed.
    pub fn git(&self, folder: &str, line: &str) -> String {
        let mut git = self.command("git", folder);
        git.args([
            "-c",
            "user.name=Tester",
            "-c",
            "user.email=tester@example.com",
            "-c",
            "init.defaultBranch=main",
        ]);
        Ran::of(git.args(shlex::split(line).unwrap()), "").succeeded().stdout.trim_end().into()
    }

    /// Makes a repository whose one commit holds `files`.
    pub fn repository(&self, folder: &str, files: &[&str]) {
        files.iter().for_each(|file| self.write(&format!("{folder}/{file}"), format!("{folder}\n")));
        self.git(folder, "init --quiet");
        self.commit_all(folder);
    }

    pub fn commit_all(&self, folder: &str) {
        self.git(folder, "add --all");
        self.git(folder, "commit --quiet --message work");
    }

    /// Returns the exit code and both streams of a run, with this home's path as `[HOME]`.
    pub fn transcript(&self, folder: &str, line: &str) -> String {
        let Ran { code, stdout, stderr } = self.jarvis(folder, line);
        let stderr = if stderr.is_empty() { stderr } else { format!("--- stderr\n{stderr}") };
        format!("exit {}\n{stdout}{stderr}", code.unwrap_or(-1))
            .replace(self.root.to_str().unwrap(), "[HOME]")
    }

    /// Returns the one folder on the PATH.
    pub fn tools(&self) -> PathBuf {
        self.root.with_file_name("bin")
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let output = output_with_input(command, input.as_bytes()).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

fn link(target: &Path, name: &Path) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, name).unwrap();
    #[cfg(windows)]
    match target.is_dir() {
        true => std::os::windows::fs::symlink_dir(target, name).unwrap(),
        false => std::os::windows::fs::symlink_file(target, name).unwrap(),
    }
}
