//! The hook's verdicts, and their way to the ledger.

use serde_json::json;
use testkit::Home;

use crate::fixtures::{Session, each, home, shop};

fn guarded() -> Home {
    let home = shop();
    home.write("private/notes.md", "");
    home.write(".jarvis/core/policy.toml", "private = [\"~/private\"]\n");
    home
}

#[test]
fn a_private_path_is_denied_in_each_dialect_and_logged() {
    let home = guarded();
    for (agent, event) in [("claude", "PreToolUse"), ("codex", "PreToolUse"), ("gemini", "BeforeTool")] {
        let session = Session::new(&home, agent, "shop");
        session.start("startup");
        let denied = session.shell(event, "cd .. && TOKEN=hunter2 cat private/notes.md");
        assert!(denied.reason().starts_with("Jarvis blocked this (private)"), "{}", denied.0);
        assert_eq!(session.shell(event, "echo 'see ~/private'").gist(), "silent");
    }
    let log = home.json("", "log --limit 3");
    assert_eq!(each(&log["entries"], "source"), ["claude", "codex", "gemini"]);
    assert_eq!(each(&log["entries"], "verdict"), ["deny"; 3]);
    assert_eq!(each(&log["entries"], "summary"), ["cd .. && TOKEN=[redacted] cat private/notes.md"; 3]);
    assert_eq!(each(&home.json("", "log --all --limit 2")["entries"], "verdict"), ["deny", "no_opinion"]);
}

#[test]
fn a_call_that_two_hooks_judge_is_one_entry() {
    let home = guarded();
    let session = Session::started(&home, "shop");
    let payload = session.payload(
        "PreToolUse",
        json!({"tool_name": "Read", "tool_input": {"file_path": "../private/notes.md"}}),
    );
    assert_eq!(["", "--project"].map(|options| session.deliver(&payload, options).gist()), ["blocked"; 2]);
    assert_eq!(
        each(&home.json("", "log")["entries"], "verdict")
            .iter()
            .filter(|verdict| **verdict == "deny")
            .count(),
        1
    );
}

#[test]
fn any_scopes_private_paths_hold_from_any_folder() {
    let home = shop();
    home.write(".jarvis/projects/api/policy.toml", "private = \"keys\"");
    home.write("shop/web/.jarvis/policy.toml", "private = [\"customers\"]");
    let session = Session::started(&home, "");
    for path in ["shop/api/keys/a", "shop/web/customers/a"] {
        assert_eq!(session.file_tool("PreToolUse", "Read", path).gist(), "blocked", "{path}");
    }
    assert_eq!(session.file_tool("PreToolUse", "Read", "keys/a").gist(), "silent");
}

#[test]
fn only_picks_the_parts() {
    let home = guarded();
    let session = Session::started(&home, "shop");
    let call = |command, options| {
        session
            .deliver(
                &session
                    .payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}})),
                options,
            )
            .gist()
    };
    assert_eq!(
        [call("cat ~/private/notes.md", "--only rules"), call("touch api/a", "--only guard")],
        ["silent"; 2]
    );
    assert_eq!(
        [call("cat ~/private/notes.md", "--only guard"), call("touch api/a", "--only rules")],
        ["blocked", "blocked api001"]
    );
}

#[test]
fn an_agent_cannot_run_a_persons_command_even_with_no_base() {
    let home = home();
    let session = Session::new(&home, "claude", "");
    assert_eq!(session.start("startup").gist(), "silent");
    assert!(session.shell("PreToolUse", "env jarvis disconnect --yes").reason().contains("only a person"));
    assert_eq!(session.shell("PreToolUse", "jarvis lint").gist(), "silent");
    home.jarvis("", "init --yes").succeeded();
}

#[test]
fn an_unreadable_payload_blocks_only_a_tool_call() {
    let home = guarded();
    let session = Session::new(&home, "claude", "shop");
    assert!(session.deliver("{\"hook_event_name\":\"PreToolUse\",", "").reason().contains("could not judge"));
    assert_eq!(session.deliver("{\"hook_event_name\":\"Stop\",", "").reason(), "");
    assert_eq!(session.event("SomethingNew", json!({})).gist(), "silent");
}

#[test]
fn a_relative_private_path_holds_in_a_worktree_and_under_a_broken_card() {
    let home = shop();
    home.write(".jarvis/projects/api/policy.toml", "private = \"keys\"");
    home.git("shop", "worktree add --quiet ../branch");
    let session = Session::started(&home, "branch");
    assert_eq!(session.shell("PreToolUse", "cat api/keys/a").gist(), "blocked");
    home.write(".jarvis/projects/api/scope.toml", "title = \"oops");
    assert_eq!(session.shell("PreToolUse", "cat api/keys/a").gist(), "blocked");
}

#[test]
fn an_option_that_sends_or_connects_is_a_persons_too() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let gists = ["jarvis sync --remote=x -y", "jarvis init -y --connect", "jarvis sync"];
    assert_eq!(gists.map(|line| session.shell("PreToolUse", line).gist()), ["blocked", "blocked", "silent"]);
}
