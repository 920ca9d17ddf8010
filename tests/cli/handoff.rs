//! `jarvis handoff`, and how a handoff reaches a session.

use serde_json::json;
use testkit::{Home, Ran};

use crate::fixtures::{AGENTS, Session, piped, rule, set, shop};

const FILE: &str = ".jarvis/projects/shop/HANDOFF.md";

fn page(goal: &str) -> String {
    format!("## Goal\n{goal}\n## Next\n## Decisions\n## Locations\n## Pitfalls\n## Experiments\n")
}

fn write(home: &Home, folder: &str, text: &str) -> Ran {
    piped(home, folder, "handoff write", text)
}

#[test]
fn a_write_replaces_it_and_a_new_session_of_that_project_gets_it() {
    let home = shop();
    insta::assert_snapshot!(home.transcript("shop", "handoff show"), @r"
    exit 0
    There is no handoff for shop. Pipe one to `jarvis handoff write`, with these sections:
      ## Goal         what the work is for, and when it is done
      ## Next         the next steps, in order
      ## Decisions    what is settled, and why
      ## Locations    the files, branches and commands that matter
      ## Pitfalls     what looks right and is not
      ## Experiments  what was tried and what came of it, a line each
    ");
    write(&home, "shop", &page("First goal.")).succeeded();
    assert_eq!(write(&home, "shop", &page("Second goal.")).succeeded().stderr, "");
    assert_eq!(
        (home.read(FILE), home.jarvis("shop", "handoff show").stdout),
        (page("Second goal."), page("Second goal."))
    );
    for agent in AGENTS {
        let session = Session::new(&home, agent, "shop");
        assert!(session.start("startup").context().ends_with(page("Second goal.").trim_end()));
        // Gemini CLI keeps no injected text over a resume.
        assert_eq!(session.start("resume").gist() == "silent", agent != "gemini");
    }
    assert!(!Session::new(&home, "claude", "shop/web").start("startup").context().contains("goal."));
    let subagent =
        Session::started(&home, "shop").event("SubagentStart", json!({"agent_id": "a", "agent_type": "b"}));
    assert!(!subagent.context().contains("goal."));
    assert!(write(&home, "shop", "Only this.").succeeded().stderr.contains("no section for Goal, Next"));
}

#[test]
fn a_write_that_is_empty_too_long_or_blind_changes_nothing() {
    let home = shop();
    write(&home, "shop", &page("First goal.")).succeeded();
    let mut refusals =
        ["", "## Goal\n\n## Next\n", &"x".repeat(6_145), "The token is ghp_aaaaaaaaaaaaaaaaaaaa"]
            .map(|text| write(&home, "shop", text).exited(1).stderr)
            .concat();
    home.write(FILE, page("By hand."));
    refusals += &write(&home, "shop", &page("Blind.")).exited(1).stderr;
    insta::assert_snapshot!(refusals, @r"
    error: the handoff is empty

    hint: pipe in the new page, or give it with --text; the old one is unchanged
    error: the handoff is empty

    hint: pipe in the new page, or give it with --text; the old one is unchanged
    error: the handoff has 6145 bytes, over its cap of 6144

    hint: keep what the next chat needs; what is done belongs in `jarvis progress add`. The cap is `handoff_cap_kb`
    error: line 1 looks like a secret, and what is stored here goes into git and to models

    hint: say where the secret is kept, such as the variable that holds it, and leave out its value
    error: the handoff has changed since you read it

    hint: run `jarvis handoff show`, work what it says into yours, and write again
    ");
    assert_eq!(home.read(FILE), page("By hand."));

    let version = home.json("shop", "handoff show")["version"].as_str().unwrap().to_owned();
    set(&home, "handoff_cap_kb", "7");
    write(&home, "shop", &"x".repeat(6_145)).succeeded();
    piped(&home, "shop", &format!("handoff write --over {version}"), &page("Late.")).exited(1);
    assert!(home.git(".jarvis", "log --oneline -S 'By hand.'").contains("Keep an edit by hand"));
}

#[test]
fn of_two_sessions_that_read_one_version_only_the_first_may_write() {
    let home = shop();
    home.write(FILE, page("First goal."));
    let write_as = |session: &str, goal: &str| {
        let mut command = home.jarvis_command("shop", "handoff write");
        Ran::of(command.env("CLAUDECODE", "1").env("CLAUDE_CODE_SESSION_ID", session), &page(goal))
    };
    let start = |session: &str| {
        let payload = json!({"session_id": session, "cwd": home.path("shop"), "hook_event_name": "SessionStart", "source": "startup"});
        Session::new(&home, "claude", "shop").deliver(&payload.to_string(), "");
    };
    ["one", "two"].into_iter().for_each(start);
    write_as("one", "Of one.").succeeded();
    start("three");
    write_as("two", "Of two.").exited(1);
    write_as("three", "Of three.").succeeded();
}

#[test]
fn a_linked_worktree_has_its_own_by_branch() {
    let home = shop();
    home.git("shop", "worktree add --quiet -b fix/cart ../cart");
    write(&home, "shop", &page("Main goal.")).succeeded();
    assert_eq!(home.json("cart", "handoff show")["version"], json!(null));
    write(&home, "cart", &page("Cart goal.")).succeeded();
    home.git("shop", "worktree move ../cart ../moved");
    let goals = |folder| {
        let sent = Session::new(&home, "claude", folder).start("startup");
        ["Main goal.", "Cart goal."].map(|goal| sent.context().contains(goal))
    };
    assert_eq!([goals("shop"), goals("moved")], [[true, false], [false, true]]);
    home.git("moved", "switch --quiet -c other");
    assert_eq!(goals("moved"), [false, false]);
}

#[test]
fn one_that_does_not_fit_beside_the_rules_comes_whole_with_the_first_prompt() {
    let home = shop();
    home.write(
        ".jarvis/core/rules/many.md",
        (0..120).map(|at| rule(&format!("MANY-{at:03}"), "")).collect::<String>(),
    );
    let text = page(&"A long goal. ".repeat(450));
    write(&home, "shop", &text).succeeded();
    let session = Session::new(&home, "claude", "shop");
    let first = session.start("startup");
    assert!(first.context().contains("about many119") && !first.context().contains("A long goal"));
    let prompt = || session.event("UserPromptSubmit", json!({"prompt": "Go on."}));
    assert!(prompt().context().ends_with(text.trim_end()));
    assert_eq!(prompt().gist(), "silent");
}

#[test]
fn an_agent_is_told_once_each_time_that_its_context_passes_the_threshold() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let is_told = |tokens: u64| {
        let usage = json!({"input_tokens": 10, "cache_read_input_tokens": tokens - 10, "output_tokens": 5});
        let message = json!({"id": tokens.to_string(), "model": "claude-opus-4-5", "role": "assistant", "usage": usage, "content": []});
        let line = json!({"type": "assistant", "timestamp": "2026-01-31T10:00:00Z", "sessionId": "s", "message": message});
        home.write("log.jsonl", format!("{line}\n"));
        let fields = json!({"transcript_path": home.path("log.jsonl"), "tool_name": "Bash", "tool_input": {"command": "ls"}});
        session.event("PostToolUse", fields).context().contains("handoff write")
    };
    assert_eq!([150_000, 150_001, 160_000, 30_000, 170_000].map(is_told), [false, true, false, false, true]);
    set(&home, "handoff_at_tokens", "0");
    assert_eq!([30_000, 170_000].map(is_told), [false, false]);
    assert_eq!(home.json("shop", "lint")["error_count"], 0);
}

#[test]
fn a_later_start_lets_nobody_else_write_blind() {
    let home = shop();
    write(&home, "shop", &page("First goal.")).succeeded();
    home.write(FILE, page("By hand."));
    Session::started(&home, "shop");
    write(&home, "shop", &page("Of a terminal.")).exited(1);
    let mut unseen = home.jarvis_command("shop", "handoff write");
    Ran::of(unseen.env("CODEX_THREAD_ID", "early"), &page("Of an early session.")).exited(1);
}

#[test]
fn the_hook_vouches_for_a_shell_that_does_not_know_its_session() {
    let home = shop();
    home.write(FILE, page("First goal."));
    let gemini = Session::new(&home, "gemini", "shop");
    gemini.start("startup");
    let run = |line: &str| {
        gemini.shell("BeforeTool", &format!("jarvis {line}"));
        let code = piped(&home, "shop", line, &page(line)).code;
        gemini.shell("AfterTool", &format!("jarvis {line}"));
        code
    };
    home.write(FILE, page("By hand."));
    home.jarvis("shop", "handoff show").succeeded();
    assert_eq!(
        ["handoff write", "handoff write", "handoff show", "handoff write"].map(run),
        [1, 1, 0, 0].map(Some)
    );
}
