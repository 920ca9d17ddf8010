//! The guard's labelled cases, through the whole hook, in each agent's dialect. A case is only ever a string.

use serde_json::{Value, json};
use testkit::Home;

use crate::fixtures::{Session, home};

const CASES: &str = include_str!("../../crates/policy/tests/policy/cases.jsonl");

fn fixture() -> Home {
    let home = home();
    let files = ".ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials .netrc private/notes.md reference/spec.md \
                 work/app/.env work/app/target/a work/app/node_modules/a work/app/dist/a";
    files.split(' ').for_each(|file| home.write(file, "x\n"));
    home.write("work/app/.gitignore", "target/\nnode_modules/\ndist/\n.env\n");
    home.link("private", "work/app/shortcut");
    home.repository("work/app", &["src/main.rs", ".env.example"]);
    home.jarvis("", "init --yes").succeeded();
    home.write(".jarvis/core/policy.toml", "private = [\"~/private\"]\nread_only = [\"~/reference\"]\n");
    home
}

/// Returns a Claude Code call as another agent would make it, if that agent has the tool.
fn translate(agent: &str, tool: &str, input: &Value) -> Option<(String, Value)> {
    let patch = |body: String| json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch")});
    let marked = |sign: &str, key: &str| {
        input[key].as_str().unwrap().lines().map(|line| format!("\n{sign}{line}")).collect::<String>()
    };
    let file = input["file_path"].as_str().unwrap_or_default();
    let (tool, input) = match (agent, tool) {
        ("claude", _) | ("codex", "Bash") => (tool, input.clone()),
        ("codex", "Write") => {
            ("apply_patch", patch(format!("*** Add File: {file}{}", marked("+", "content"))))
        }
        ("codex", "Edit") => (
            "apply_patch",
            patch(format!(
                "*** Update File: {file}\n@@{}{}",
                marked("-", "old_string"),
                marked("+", "new_string")
            )),
        ),
        ("gemini", "Bash") => ("run_shell_command", input.clone()),
        ("gemini", "Read") => ("read_file", input.clone()),
        ("gemini", "Write") => ("write_file", input.clone()),
        ("gemini", "Edit") => ("replace", input.clone()),
        ("gemini", "Glob") => ("glob", json!({"pattern": input["pattern"], "dir_path": input["path"]})),
        ("gemini", "Grep") => (
            "grep_search",
            json!({"pattern": input["pattern"], "dir_path": input["path"], "include_pattern": input["glob"]}),
        ),
        _ => return None,
    };
    Some((tool.into(), input))
}

fn every_case_passes_in(agent: &'static str) {
    let home = fixture();
    let session = Session::new(&home, agent, "work/app");
    let mut wrong = Vec::new();
    for line in CASES.replace("{HOME}", home.path("").to_str().unwrap()).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let Some((tool, input)) = translate(agent, case["tool"].as_str().unwrap(), &case["input"]) else {
            continue;
        };
        let payload = session.payload(session.before_tool(), json!({"tool_name": tool, "tool_input": input}));
        // Each case is a session of its own, which has been sent nothing.
        let verdict =
            session.deliver(&payload.replace("\"work/app\"", &case["id"].to_string()), "").verdict();
        if !case["expect"]
            .as_array()
            .unwrap()
            .iter()
            .any(|expected| verdict.starts_with(expected.as_str().unwrap()))
        {
            wrong.push(format!("{}: {verdict}", case["id"]));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_case_passes_in_claude_code() {
    every_case_passes_in("claude");
}

#[test]
fn every_case_passes_in_codex() {
    every_case_passes_in("codex");
}

#[test]
fn every_case_passes_in_gemini_cli() {
    every_case_passes_in("gemini");
}
