//! Roles: their files, their limits at the gate, and their sub-agents.

use serde_json::{Value, json};
use testkit::{Home, Ran};

use crate::fixtures::{Answer, Session, each, shop};

fn staffed() -> Home {
    let home = shop();
    home.jarvis("", "module add engineering").succeeded();
    home
}

/// Makes a call as the sub-agent `id`, of type `role`.
fn call_as(session: &Session, (id, role): (&str, &str), tool: &str, input: Value) -> String {
    let fields = json!({"agent_id": id, "agent_type": role, "tool_name": tool, "tool_input": input});
    session.deliver(&session.payload("PreToolUse", fields), "--only guard").verdict()
}

fn under_variable(session: &Session, role: &str, payload: &str) -> Answer {
    let mut hook = session.home.jarvis_command("", &format!("hook {}", session.agent));
    Answer::of(&Ran::of(hook.env("JARVIS_ROLE", role), payload))
}

#[test]
fn a_reviewer_may_write_only_its_findings() {
    let home = staffed();
    let session = Session::started(&home, "shop");
    let reviewer = ("a1", "code-reviewer");
    let write = |who, path| call_as(&session, who, "Write", json!({"file_path": path, "content": "x"}));
    let shell = |command| call_as(&session, reviewer, "Bash", json!({"command": command}));
    assert_eq!(
        [write(reviewer, "reviews/a.md"), shell("git diff | head"), write(("a2", "Explore"), "README.md")],
        ["allow"; 3]
    );
    let denied = [
        write(reviewer, "README.md"),
        write(reviewer, "reviews/../README.md"),
        shell("sed -i s/a/b/ api/main.rs"),
        shell("cd api && echo > main.rs"),
        shell("git commit -am x"),
        call_as(&session, reviewer, "mcp__files__save", json!({})),
        call_as(
            &session,
            reviewer,
            "Agent",
            json!({"subagent_type": "general-purpose", "prompt": "edit it"}),
        ),
    ];
    assert_eq!(denied, ["deny role"; 7]);
}

#[test]
fn the_variable_holds_a_whole_session_and_a_slip_in_it_fails_closed() {
    let home = staffed();
    let session = Session::new(&home, "gemini", "shop");
    let verdict =
        |role, line| under_variable(&session, role, &session.shell_payload("BeforeTool", line)).verdict();
    assert_eq!(
        [verdict("Code-Reviewer", "ls"), verdict("", "touch README.md; true")]
            .map(|verdict| verdict == "deny role"),
        [false; 2]
    );
    assert_eq!(
        [verdict("code-reviewer", "touch README.md"), verdict("code-reviwer", "ls")],
        ["deny role"; 2]
    );
    home.write(".jarvis/core/roles/code-reviewer.md", "---\nwrtie: []\n---\n");
    assert_eq!(verdict("code-reviewer", "ls"), "deny role");
    assert!(home.jarvis("", "lint").exited(1).stdout.contains("code-reviewer.md:2"));
}

#[test]
fn a_cold_reader_gets_no_rules_and_reads_only_what_it_was_given() {
    let home = staffed();
    let session = Session::started(&home, "shop");
    for (id, prompt) in [("a1", "In this repo, read `README.md`."), ("a2", "Now api/main.rs:12, please")] {
        session.event(
            "PreToolUse",
            json!({"tool_name": "Agent", "tool_input": {"subagent_type": "cold-reader", "prompt": prompt}}),
        );
        assert_eq!(
            session.event("SubagentStart", json!({"agent_id": id, "agent_type": "cold-reader"})).gist(),
            "silent"
        );
    }
    let read = |id, path| call_as(&session, (id, "cold-reader"), "Read", json!({"file_path": path}));
    let shell = |command| call_as(&session, ("a1", "cold-reader"), "Bash", json!({"command": command}));
    assert_eq!([read("a1", "README.md"), read("a2", "api/main.rs"), shell("cat README.md")], ["allow"; 3]);
    let denied = [
        read("a1", "api/main.rs"),
        read("a2", "README.md"),
        shell("cat api/main.rs"),
        shell("jarvis context"),
    ];
    assert_eq!(denied, ["deny role"; 4]);
    assert_ne!(
        session.event("SubagentStart", json!({"agent_id": "a3", "agent_type": "test-lead"})).gist(),
        "silent"
    );
    let start = session.payload("SessionStart", json!({"source": "startup"}));
    assert_eq!(under_variable(&session, "cold-reader", &start).gist(), "silent");
}

#[test]
fn a_narrower_role_replaces_a_wider_one_unless_it_is_a_repositorys() {
    let home = staffed();
    home.write(".jarvis/projects/web/roles/Test-Lead.md", "---\ndescription: For the web\n---\nTest.");
    home.write("shop/.jarvis/roles/code-reviewer.md", "Anything goes.");
    home.write("shop/.jarvis/roles/scout.md", "Look.");
    let scope = |folder, name: &str| {
        home.json(folder, &format!("role show {name}"))["scope"].as_str().unwrap().to_owned()
    };
    assert_eq!([scope("shop/web", "test-lead"), scope("shop/web", "scout")], ["web", "shop"]);
    assert_eq!([scope("shop/api", "test-lead"), scope("shop", "code-reviewer")], ["module:engineering"; 2]);
    assert_eq!(each(&home.json("shop", "lint")["problems"], "code"), ["role-taken"]);
    let names = "accept check code-reviewer cold-reader end-user-reviewer examine hand-off modify spec-drafter test-lead";
    assert_eq!(each(&home.json("", "role list")["roles"], "name").join(" "), names);
}

#[test]
fn sync_writes_sub_agents_once_and_disconnect_takes_them_out() {
    let home = staffed();
    home.write(
        ".jarvis/projects/shop/roles/scout.md",
        "---\ndescription: Looks\nmodel: haiku\nwrite: []\n---\nLook.",
    );
    home.write(".claude/agents/test-lead.md", "mine");
    assert_eq!(home.json("shop", "role sync claude codex --plan")["applied"], false);
    let synced = home.json("shop", "role sync claude codex --yes");
    assert!(synced["remarks"].to_string().contains("test-lead.md is not Jarvis's"), "{synced}");
    assert!(home.read(".codex/agents/code-reviewer.toml").contains("May write: reviews/**"));
    assert!(home.read("shop/.claude/agents/scout.md").contains("model: \"haiku\""));
    assert_eq!(home.git("shop", "status --porcelain"), "");
    assert_eq!(home.json("shop", "role sync claude codex --yes")["changed_agents"], json!([]));
    home.jarvis("shop", "disconnect --yes").succeeded();
    home.jarvis("shop", "disconnect --yes --project").succeeded();
    let left = [".claude/agents/code-reviewer.md", ".codex", "shop/.claude", "shop/.codex"]
        .map(|path| home.path(path).exists());
    assert_eq!((left, home.read(".claude/agents/test-lead.md").as_str()), ([false; 4], "mine"));
}

#[test]
fn in_codex_a_cold_reader_starts_only_without_the_chat_and_with_files_that_the_user_named() {
    let home = staffed();
    let session = Session::new(&home, "codex", "shop");
    let spawn = |fork_turns| {
        let input = json!({"agent_type": "cold-reader", "message": "gAAAAABo", "fork_turns": fork_turns});
        session.event("PreToolUse", json!({"tool_name": "collaborationspawn_agent", "tool_input": input}))
    };
    assert!(spawn("none").reason().contains("ask the user to name them"));
    session.event("UserPromptSubmit", json!({"prompt": "Have README.md read cold."}));
    assert!(spawn("all").reason().contains("fork_turns"));
    assert_eq!(spawn("none").verdict(), "allow");
    let shell = |command| call_as(&session, ("a1", "cold-reader"), "Bash", json!({"command": command}));
    assert_eq!([shell("cat README.md"), shell("cat api/main.rs")], ["allow", "deny role"]);
}
