//! A home folder of its own for each test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_agents::{ConnectError, Connections, HookCommand, Level, Machine, Plan};
use jarvis_model::{Agent, Part};
use jarvis_sys::git::Git;
use jarvis_sys::{fs, path};
use serde_json::Value;
use tempfile::TempDir;

pub struct Home {
    pub machine: Machine,
    pub hook: HookCommand,
    folder: TempDir,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = path::real(folder.path()).join("home");
        std::fs::create_dir(&home).unwrap();
        // The test's own program stands in for a binary that exists and is not called `jarvis`.
        let hook =
            HookCommand { binary: std::env::current_exe().unwrap(), base: None, parts: Part::ALL.into() };
        Self { machine: Machine { home, variables: BTreeMap::new() }, hook, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/').fold(self.machine.home.clone(), |path, part| path.join(part))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::replace_derived(&self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn change_json(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut value = self.json(name);
        change(&mut value);
        self.write(name, &format!("{value:#}\n"));
    }

    pub fn connections(&self) -> Connections<'_> {
        Connections { machine: &self.machine, records: self.folder.path().join("records") }
    }

    pub fn lose_records(&self) {
        std::fs::remove_dir_all(self.connections().records).unwrap();
    }

    pub fn plan(&self, agent: Agent, level: &Level) -> Result<Plan, ConnectError> {
        self.connections().plan_connect(agent, level, &self.hook)
    }

    /// Connects, checks that nothing is then left to do, and returns the notes.
    pub fn connect(&self, agent: Agent, level: &Level) -> Vec<String> {
        let notes = self.connections().apply(self.plan(agent, level).unwrap()).unwrap();
        let again = self.plan(agent, level).unwrap();
        assert_eq!((again.edits, again.steps), (vec![], vec![]));
        notes
    }

    pub fn disconnect(&self, agent: Agent, level: &Level) {
        let connections = self.connections();
        connections.apply(connections.plan_disconnect(agent, level).unwrap()).unwrap();
        assert_eq!(connections.plan_disconnect(agent, level).unwrap().edits, []);
    }

    pub fn faults(&self, agent: Agent, level: &Level) -> Vec<&'static str> {
        self.connections().inspect(agent, level, &self.hook).faults.iter().map(|fault| fault.code).collect()
    }

    pub fn git(&self, folder: &str, arguments: &[&str]) -> String {
        let git = Git::new(&self.path(folder))
            .with("HOME", self.folder.path())
            .with("XDG_CONFIG_HOME", self.folder.path());
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        git.with("GIT_CONFIG_NOSYSTEM", "1").text(&[&identity, arguments].concat()).unwrap()
    }

    /// Creates a repository with one commit.
    pub fn repository(&self, name: &str) -> Level {
        self.git(".", &["init", "-q", name]);
        self.git(name, &["commit", "-q", "--allow-empty", "-m", "Start"]);
        Level::Project(self.path(name))
    }

    /// Returns every folder and file in the home folder, each file with its text.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Option<String>> {
        fn walk(folder: &Path, found: &mut BTreeMap<PathBuf, Option<String>>) {
            for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                found.insert(path.clone(), std::fs::read_to_string(&path).ok());
                if path.is_dir() {
                    walk(&path, found);
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.machine.home, &mut found);
        found
    }
}

pub fn user_file(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude => ".claude/settings.json",
        Agent::Codex => ".codex/hooks.json",
        Agent::Gemini => ".gemini/settings.json",
    }
}

/// Returns a group with one hook of the user's.
pub fn group(command: &str) -> Value {
    serde_json::json!({"hooks": [{"type": "command", "command": command}]})
}
