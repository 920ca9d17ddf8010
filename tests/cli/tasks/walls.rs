//! The hook of a task's agent.

use serde_json::{Value, json};
use testkit::Home;

use super::{WORKTREE, approve, run, start, wait_for, workshop};
use crate::fixtures::piped;

fn hook(home: &Home, agent: &str, tool: &str, input: &Value) -> String {
    let payload = json!({"session_id": "s", "cwd": home.path(WORKTREE), "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input});
    piped(home, WORKTREE, &format!("hook {agent} --task 1"), &payload.to_string()).stdout
}

#[test]
fn file_tools_stay_in_the_worktree_and_all_else_fails_closed() {
    let home = workshop("touch ~/hanging; sleep 600");
    approve(&home, "");
    let mut running = start(&home, "task run 1");
    wait_for(&home, "hanging");
    home.write("diary", "");
    for (target, name) in [("diary", "link"), ("", "above"), ("not-yet", "dangling")] {
        home.link(target, &format!("{WORKTREE}/{name}"));
    }
    let file = |path: &str| json!({"file_path": path, "content": ""});
    let patch = |body: &str| json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch")});
    for (agent, tool, input, passes) in [
        ("claude", "Read", file("README.md"), true),
        ("claude", "Write", file("new/deep/file"), true),
        ("claude", "Grep", json!({"pattern": "x"}), true),
        ("codex", "apply_patch", patch("*** Delete File: link"), true),
        ("claude", "Read", file("../../../shop/README.md"), false),
        ("claude", "Read", file("~/diary"), false),
        ("claude", "Read", file("link"), false),
        ("claude", "Read", file("above/diary"), false),
        ("claude", "Read", json!({}), false),
        ("claude", "Write", file("dangling"), false),
        ("claude", "Write", file("web/.GIT/config"), false),
        ("claude", "Glob", json!({"pattern": "*/../../*"}), false),
        ("claude", "Glob", json!({"pattern": "/etc/*"}), false),
        ("claude", "Bash", json!({"command": "ls"}), false),
        ("claude", "WebFetch", json!({"url": "https://example.com"}), false),
        ("claude", "Agent", json!({"prompt": "x"}), false),
        ("claude", "mcp__other__run", json!({}), false),
        ("claude", "NotYetInvented", json!({}), false),
        ("codex", "apply_patch", patch("*** Update File: link\n*** Move to: copy\n@@\n+x"), false),
        ("codex", "apply_patch", patch("*** Update File: README.md\n*** Move to: ../out\n@@\n+x"), false),
    ] {
        let said = hook(&home, agent, tool, &input);
        assert_eq!(said.contains("\"deny\""), !passes, "{tool} {input}: {said}");
    }
    home.json("shop", "task cancel 1");
    running.wait().unwrap();
    assert!(hook(&home, "claude", "Read", &file("README.md")).contains("is over"));
}

#[test]
fn an_agent_that_runs_without_the_hook_is_ended() {
    let home = workshop(r#"echo '{"type": "assistant", "message": {"content": []}}'; sleep 600"#);
    approve(&home, "");
    assert!(
        run(&home)["standing"].as_str().unwrap().starts_with("blocked: the agent ran without Jarvis's hook")
    );
}
