//! A home folder with a private part and a project.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use jarvis_model::{Effects, ToolCall, Verdict};
use jarvis_policy::{Place, Policy, PolicyFile};
use tempfile::TempDir;

pub struct Fixture {
    _root: TempDir,
    pub home: PathBuf,
    pub app: PathBuf,
    pub policy: Policy,
}

impl Fixture {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = jarvis_sys::path::real(root.path()).join("home");
        let app = home.join("work/app");
        let policy = policy(&home, "private = ['~/private']", &[]);
        let fixture = Self { _root: root, home, app, policy };
        let outside =
            ".ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials .netrc private/notes.md reference/spec.md";
        outside.split(' ').for_each(|file| fixture.create(file));
        let inside = "src/main.rs src/lib.rs .env .env.example .git/HEAD target/a node_modules/a dist/a";
        inside.split(' ').for_each(|file| fixture.create(&format!("work/app/{file}")));
        symlink(fixture.home.join("private"), fixture.app.join("shortcut")).unwrap();
        fixture
    }

    pub fn create(&self, file: &str) {
        let path = self.home.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create(path).unwrap();
    }

    pub fn fill(&self, text: &str) -> String {
        let pieces = text.split("${HOME}").map(|piece| piece.replace("{HOME}", self.home.to_str().unwrap()));
        pieces.collect::<Vec<_>>().join("${HOME}")
    }

    pub fn shell(&self, command: &str) -> ToolCall {
        ToolCall::Shell { command: self.fill(command), folder: None }
    }

    pub fn effects(&self, call: &ToolCall) -> Effects {
        let variables =
            BTreeMap::from([("NOTES".into(), self.fill("{HOME}/private")), ("USER".into(), "ada".into())]);
        jarvis_policy::effects(call, &Place { folder: &self.app, home: &self.home, variables: &variables })
    }

    /// Returns the verdict as `deny private`, `ask unclear` or `allow`.
    pub fn verdict(&self, call: &ToolCall) -> String {
        match self.policy.judge(&self.effects(call)) {
            Verdict::NoOpinion => "allow".into(),
            Verdict::Ask(objection) => format!("ask {}", objection.rule),
            Verdict::Deny(objection) => format!("deny {}", objection.rule),
        }
    }
}

pub fn policy(home: &Path, text: &str, anchors: &[PathBuf]) -> Policy {
    let origin = home.join("policy.toml");
    let mut policy = Policy::new(home);
    policy.add(&PolicyFile::parse(text, &origin).0.unwrap(), &origin, anchors);
    policy
}

/// Returns the commands in one section of `commands.txt`.
pub fn commands(section: &str) -> Vec<String> {
    let (_, rest) = include_str!("commands.txt").split_once(&format!("== {section}\n")).unwrap();
    rest.lines().take_while(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n")).collect()
}
