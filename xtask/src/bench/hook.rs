//! What the hook adds to a tool call, with routing and logging on. The peer is cc-safety-net.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testkit::large_base::{self, BUSY_PROJECT};
use testkit::{Home, Ran};

use super::{Contender, WARM_UP_ROUNDS, compare, let_files_settle};

const PEER: (&str, &str) = ("cc-safety-net", "2.4.5");
const PROJECTS: usize = 200;
const ROUNDS: usize = 1_001;
const EVERYDAY: &str = "cd src && cargo test --quiet 2>&1 | tail -20";
/// Only ever a string in a payload.
const RISKY: &str = "cat ~/.ssh/id_ed25519";

pub fn run(jarvis: &Path) -> Result<()> {
    let programs = crate::npm::install(&crate::tools_folder()?.join(PEER.0), &[PEER], |_| Ok(()))?;
    let (floor, node) = (which::which("true")?, which::which("node")?);
    let home = &Home::new(jarvis);
    large_base::generate(home, PROJECTS);
    let_files_settle();
    let hook = &|| home.jarvis_command(BUSY_PROJECT.1, "hook claude");
    let peer = &|| {
        let mut peer = home.command(&node, BUSY_PROJECT.1);
        peer.arg(programs.join(PEER.0)).args(["hook", "--coding-cli"]);
        peer
    };
    let shell = |line| ("Bash", json!({"command": line, "description": "Run it"}));
    let edit = ("Edit", json!({"file_path": "src/main.rs", "old_string": "{}", "new_string": "{ run() }"}));

    let answer = |mut command: Command, event, call| {
        Ran::of(&mut command, &payload(home, event, call, "first")).stdout
    };
    let risky = shell(RISKY);
    ensure!(answer(hook(), "SessionStart", &edit).contains("P1-001"), "no rules were sent at the start");
    ensure!(answer(hook(), "PreToolUse", &edit).contains("P1-100"), "no rules were routed by path");
    ensure!(
        [hook(), peer()].map(|guard| answer(guard, "PreToolUse", &risky).contains("deny")) == [true; 2],
        "a guard is not on"
    );
    let logged =
        || home.json("", "log --all --agent claude --limit 99999")["entries"].as_array().map_or(0, Vec::len);
    let logged_before = logged();

    let contender = |name, program: &'static str, event, call: (&'static str, Value)| {
        let floor = &floor;
        Contender::new(name, move |round| {
            home.write("payload.json", payload(home, event, &call, &format!("{name} {round}")));
            let mut command = match program {
                "jarvis" => hook(),
                "peer" => peer(),
                _ => home.command(floor, BUSY_PROJECT.1),
            };
            command.stdin(std::fs::File::open(home.path("payload.json"))?);
            Ok(command)
        })
    };
    println!("{PROJECTS} projects, {} rules", PROJECTS * 10);
    let contenders = [
        contender("true (floor)", "true", "PreToolUse", shell(EVERYDAY)),
        Contender {
            stride: 40,
            ..contender("cc-safety-net 2.4.5 (peer)", "peer", "PreToolUse", shell(EVERYDAY))
        },
        contender("jarvis, before a shell line", "jarvis", "PreToolUse", shell(EVERYDAY)),
        contender("jarvis, before an edit", "jarvis", "PreToolUse", edit.clone()),
        contender("jarvis, denying a line", "jarvis", "PreToolUse", risky.clone()),
        contender("jarvis, after a shell line", "jarvis", "PostToolUse", shell(EVERYDAY)),
    ];
    compare(&contenders, ROUNDS)?;
    ensure!(logged() - logged_before == 3 * (WARM_UP_ROUNDS + ROUNDS), "not every call was logged");
    Ok(())
}

fn payload(home: &Home, event: &str, (tool, input): &(&str, Value), id: &str) -> String {
    let payload = json!({
        "session_id": "bench",
        "cwd": home.path(BUSY_PROJECT.1),
        "hook_event_name": event,
        "tool_name": tool,
        "tool_input": input,
        "tool_use_id": format!("{id} {input}"),
    });
    payload.to_string()
}
