//! The monorepo that most tests work in, and a session of hook calls.

use std::cell::Cell;

use serde_json::{Value, json};
use testkit::{Home, Ran};

pub const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];

pub fn home() -> Home {
    Home::new(env!("CARGO_BIN_EXE_jarvis"))
}

/// Returns a complete rule whose invariant is `about ID`, followed by `extra` lines.
pub fn rule(id: &str, extra: &str) -> String {
    let about = id.to_lowercase().replace('-', "");
    format!(
        "### {id}: Title\n- Scope: s\n- Invariant: about {about}\n- Safe path: s\n- Prohibited: p\n- Evidence: e\n{extra}\n"
    )
}

/// Returns a home with a base, no modules, and the projects shop > {web, api}.
///
/// `WEB-002` overrides `SHOP-002`, `UI-001` is routed by path, and `REL-001` by topic.
pub fn shop() -> Home {
    let home = home();
    home.repository("shop", &["README.md", "web/src/app.ts", "web/ui/button.tsx", "api/main.rs"]);
    home.write("answers.toml", "modules = []");
    home.jarvis("shop", "init --answers ../answers.toml").succeeded();
    home.jarvis("shop", "project add web --id web --parent shop").succeeded();
    home.jarvis("shop", "project add api --id api --parent shop").succeeded();
    home.write(".jarvis/core/rules/core.md", rule("CORE-001", ""));
    home.write(".jarvis/projects/shop/rules/shop.md", rule("SHOP-001", "") + &rule("SHOP-002", ""));
    let release = "---\ntopics: [release]\ncommands: [npm publish]\nwords: [ship]\n---\n";
    home.write(".jarvis/projects/shop/rules/release.md", release.to_owned() + &rule("REL-001", ""));
    home.write(
        ".jarvis/projects/web/rules/web.md",
        rule("WEB-001", "") + &rule("WEB-002", "- Overrides: SHOP-002"),
    );
    home.write(
        ".jarvis/projects/web/rules/ui.md",
        "---\npaths: [ui/**]\n---\n".to_owned() + &rule("UI-001", ""),
    );
    home.write(".jarvis/projects/api/rules/api.md", rule("API-001", ""));
    set(&home, "ask_for_progress", "false");
    home.commit_all(".jarvis");
    home
}

/// Gives a key of the settings a value, which is written as TOML.
pub fn set(home: &Home, key: &str, value: &str) {
    let file = ".jarvis/config/jarvis.toml";
    let text = home.read(file);
    let others = text.lines().filter(|line| !line.starts_with(&format!("{key} =")));
    home.write(
        file,
        others.fold(String::new(), |all, line| all + line + "\n") + &format!("{key} = {value}\n"),
    );
}

/// Runs `jarvis` with text on its standard input.
pub fn piped(home: &Home, folder: &str, line: &str, input: &str) -> Ran {
    Ran::of(&mut home.jarvis_command(folder, line), input)
}

/// Adds the personal project `health`, with one rule, in a folder of the same name.
pub fn add_health(home: &Home) {
    home.write("health/diary.md", "");
    home.jarvis("health", "project add --personal").succeeded();
    home.write(".jarvis/projects/health/rules/health.md", rule("HEALTH-001", ""));
}

/// Returns one field of each object in a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// Returns the IDs of the rules that `jarvis context` gives.
pub fn context_ids(home: &Home, folder: &str, arguments: &str) -> String {
    each(&home.json(folder, &format!("context {arguments}"))["rules"], "id").join(" ")
}

pub struct Session<'a> {
    pub home: &'a Home,
    pub agent: &'static str,
    pub folder: &'static str,
    calls: Cell<u32>,
}

/// A hook's answer, which is null for silence.
pub struct Answer(pub Value);

impl<'a> Session<'a> {
    pub fn new(home: &'a Home, agent: &'static str, folder: &'static str) -> Self {
        Self { home, agent, folder, calls: Cell::new(0) }
    }

    /// Returns a Claude Code session that has been sent its start-up text.
    pub fn started(home: &'a Home, folder: &'static str) -> Self {
        let session = Self::new(home, "claude", folder);
        session.start("startup");
        session
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> String {
        self.calls.set(self.calls.get() + 1);
        fields["session_id"] = self.folder.into();
        fields["cwd"] = self.home.path(self.folder).to_str().into();
        fields["hook_event_name"] = event.into();
        fields[if self.agent == "gemini" { "timestamp" } else { "tool_use_id" }] =
            self.calls.get().to_string().into();
        fields.to_string()
    }

    pub fn deliver(&self, payload: &str, options: &str) -> Answer {
        let mut hook = self.home.jarvis_command("", &format!("hook {} {options}", self.agent));
        Answer::of(&Ran::of(&mut hook, payload))
    }

    pub fn event(&self, event: &str, fields: Value) -> Answer {
        self.deliver(&self.payload(event, fields), "")
    }

    pub fn start(&self, source: &str) -> Answer {
        self.event("SessionStart", json!({"source": source}))
    }

    pub fn file_tool(&self, event: &str, tool: &str, path: &str) -> Answer {
        self.deliver(&self.file_payload(event, tool, path), "")
    }

    pub fn file_payload(&self, event: &str, tool: &str, path: &str) -> String {
        self.payload(event, json!({"tool_name": tool, "tool_input": {"file_path": path, "content": "x"}}))
    }

    pub fn before_tool(&self) -> &'static str {
        if self.agent == "gemini" { "BeforeTool" } else { "PreToolUse" }
    }

    /// Returns the guard's verdict on a shell line, as [`Answer::verdict`] words it.
    pub fn verdict(&self, command: &str) -> String {
        self.shell(self.before_tool(), command).verdict()
    }

    pub fn shell(&self, event: &str, command: &str) -> Answer {
        self.deliver(&self.shell_payload(event, command), "")
    }

    pub fn shell_payload(&self, event: &str, command: &str) -> String {
        let tool = if self.agent == "gemini" { "run_shell_command" } else { "Bash" };
        self.payload(event, json!({"tool_name": tool, "tool_input": {"command": command}}))
    }
}

impl Answer {
    pub fn of(hook: &Ran) -> Self {
        assert_eq!((hook.code, hook.stderr.as_str()), (Some(0), ""));
        Self(if hook.stdout.is_empty() { Value::Null } else { hook.json() })
    }

    /// Returns `allow`, or `ask` or `deny` with the rule, or else the whole reason.
    pub fn verdict(&self) -> String {
        let ruled = |(start, verdict): (&str, &str)| {
            Some(format!("{verdict} {}", self.reason().strip_prefix(start)?.split_once(')')?.0))
        };
        let starts = [("Jarvis blocked this (", "deny"), ("Jarvis needs the user's yes for this (", "ask")];
        let other = if self.reason().is_empty() { "allow" } else { self.reason() };
        starts.into_iter().find_map(ruled).unwrap_or_else(|| other.into())
    }

    pub fn context(&self) -> &str {
        self.0["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default()
    }

    pub fn reason(&self) -> &str {
        self.0["hookSpecificOutput"]["permissionDecisionReason"]
            .as_str()
            .or(self.0["reason"].as_str())
            .unwrap_or_default()
    }

    /// Returns `silent`, or how the text came and the invariants in it, such as `sent web001 web002`.
    pub fn gist(&self) -> String {
        let (how, text) = match (self.reason(), self.context()) {
            _ if self.0.is_null() => ("silent", ""),
            ("", context) => ("sent", context),
            (reason, _) => ("blocked", reason),
        };
        let invariants = text.split("about ").skip(1).filter_map(|rest| rest.split_whitespace().next());
        std::iter::once(how).chain(invariants).collect::<Vec<_>>().join(" ")
    }
}
