//! A home folder with protected parts, a base, connected agents and a project.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use jarvis_model::{Effects, ToolCall, Verdict};
use jarvis_policy::{Layer, Place, Policy, PolicyFile, Setting};
use tempfile::TempDir;

pub const HOOKED: &str = r#"{
  "model": "a",
  "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exec jarvis hook claude # jarvis"}]}]}
}"#;
const POLICY: &str = "private = '~/private'\nread_only = '~/reference'";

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
        let policy = policy(&home, POLICY, &[]);
        let fixture = Self { _root: root, home, app, policy };
        let outside =
            ".ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials .netrc private/notes.md reference/spec.md";
        outside.split(' ').for_each(|file| fixture.create(file));
        let inside = "src/main.rs src/lib.rs .env .env.example .git/HEAD target/a node_modules/a dist/a";
        inside.split(' ').for_each(|file| fixture.create(&format!("work/app/{file}")));
        let own = ".jarvis/state/spool.jsonl .jarvis/core/rules/style.md .jarvis/projects/health/rules/diet.md \
            .cargo/bin/jarvis work/app/.jarvis/rules/a.md work/app/migrations/001.sql";
        own.split(' ').for_each(|file| fixture.create(file));
        let hooked =
            ".claude/settings.json .codex/hooks.json .gemini/settings.json work/app/.codex/hooks.json";
        hooked.split(' ').for_each(|file| fixture.write(file, HOOKED));
        fixture.write(".codex/config.toml", "model = 'a'\n[hooks.state.a]\ntrusted_hash = 'sha256:0'\n");
        fixture.write("work/app/.env", "DATABASE_URL=dummy\nAPI_KEY=dummy\n");
        fixture.write("work/app/certs/server.pem", "-----BEGIN DUMMY PRIVATE KEY-----");
        fixture.write("work/app/certs/ca.pem", "-----BEGIN CERTIFICATE-----");
        fixture.write("work/app/comment.md", "/jarvis approve\n");
        symlink(fixture.home.join("private"), fixture.app.join("shortcut")).unwrap();
        fixture
    }

    pub fn create(&self, file: &str) {
        self.write(file, "");
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.home.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::io::Write::write_all(&mut fs::File::create(path).unwrap(), text.as_bytes()).unwrap();
    }

    pub fn fill(&self, text: &str) -> String {
        let pieces = text.split("${HOME}").map(|piece| piece.replace("{HOME}", self.home.to_str().unwrap()));
        pieces.collect::<Vec<_>>().join("${HOME}")
    }

    pub fn shell(&self, command: &str) -> ToolCall {
        ToolCall::Shell { command: self.fill(command), folder: None }
    }

    pub fn effects(&self, call: &ToolCall) -> Effects {
        let variables = [("NOTES", "{HOME}/private"), ("USER", "ada"), ("PATH", "{HOME}/.cargo/bin")];
        let variables = BTreeMap::from(variables.map(|(name, value)| (name.into(), self.fill(value))));
        jarvis_policy::effects(call, &Place { folder: &self.app, home: &self.home, variables: &variables })
    }

    /// Returns the first verdict as `deny private`, `ask unclear` or `allow`.
    pub fn verdict(&self, call: &ToolCall) -> String {
        spell(self.policy.judge(&self.effects(call)).verdicts.first().unwrap_or(&Verdict::NoOpinion))
    }

    /// Asserts the verdict of each line, and reports all that differ.
    pub fn expect(&self, expected: &str, lines: &[impl AsRef<str>]) {
        let found = lines.iter().map(|line| (self.verdict(&self.shell(line.as_ref())), line.as_ref()));
        let wrong: Vec<_> = found.filter(|(verdict, _)| verdict != expected).collect();
        assert!(wrong.is_empty(), "not {expected}: {wrong:#?}");
    }
}

pub fn spell(verdict: &Verdict) -> String {
    match verdict {
        Verdict::NoOpinion => "allow".into(),
        Verdict::Ask(objection) => format!("ask {}", objection.rule),
        Verdict::Deny(objection) => format!("deny {}", objection.rule),
    }
}

pub fn policy(home: &Path, text: &str, anchors: &[PathBuf]) -> Policy {
    let mut policy = Policy::new(Setting {
        memory: jarvis_model::MemoryMode::Auto,
        own_scopes: vec![("app".into(), home.join(".jarvis/projects/app"))],
        home: home.into(),
        project_roots: vec![home.join("work/app")],
        temporary: vec!["/tmp".into()],
        base: home.join(".jarvis"),
        rule_folders: vec![home.join("work/app/.jarvis")],
        hidden_scopes: vec![home.join(".jarvis/projects/health")],
        agent_folders: [".claude", ".codex", ".gemini"].map(|folder| home.join(folder)).into(),
        binary: home.join(".cargo/bin/jarvis"),
        sees_later_input: false,
    });
    let origin = home.join("policy.toml");
    policy.add(&parse(text), &Layer { origin: &origin, anchors, in_chain: true, from_repository: false });
    policy
}

pub fn parse(text: &str) -> PolicyFile {
    let (file, problems) = PolicyFile::parse(text, Path::new("policy.toml"));
    file.unwrap_or_else(|| panic!("{problems:?}"))
}

/// Returns each listed command with its verdict.
pub fn listed() -> Vec<(&'static str, String)> {
    let files = [include_str!("commands.txt"), include_str!("families.txt")];
    let sections = files.into_iter().flat_map(|file| file.split("\n== ").skip(1));
    let sections = sections.map(|section| section.split_once('\n').unwrap());
    sections
        .flat_map(|(verdict, lines)| lines.lines().map(move |line| (verdict, line.replace('⏎', "\n"))))
        .collect()
}
