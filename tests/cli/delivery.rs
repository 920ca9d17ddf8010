//! What the hook sends an agent, and when.

use insta::assert_snapshot;
use serde_json::json;
use testkit::large_base::{self, BUSY_PROJECT, GENERAL_RULES};

use crate::fixtures::{Session, add_health, home, rule, shop};

const WEB_AT_START: &str = "sent core001 shop001 web001 web002";

#[test]
fn a_session_starts_with_its_general_rules_and_an_index_of_topics() {
    let home = shop();
    assert_snapshot!(Session::new(&home, "claude", "shop/web").start("startup").context(), @r"
    Jarvis gives you the rules for this work. You are working in the project web (core > shop > web). Follow them; `jarvis rule show ID` prints one in full. Rules for other paths arrive when you first touch those.

    ## In core
    - CORE-001: Title — about core001

    ## In shop
    - SHOP-001: Title — about shop001

    ## In web
    - WEB-001: Title — about web001
    - WEB-002 (replaces SHOP-002): Title — about web002

    Topics with rules of their own (`jarvis context --topic NAME`):
    - release

    When the user asks you to keep something for later chats, use `jarvis remember KEY TEXT`.
    ");
}

#[test]
fn each_context_gets_each_rule_once() {
    let home = shop();
    let session = Session::started(&home, "shop/web");
    let read = || session.file_tool("PreToolUse", "Read", "ui/button.tsx").gist();
    assert_eq!([read(), read()], ["sent ui001", "silent"]);
    assert_eq!([session.start("resume").gist(), read()], ["silent", "silent"]);

    assert_eq!(session.event("SubagentStart", json!({"agent_id": "a"})).gist(), WEB_AT_START);
    let inner = json!({"agent_id": "a", "tool_name": "Bash", "tool_input": {"command": "cd ui && ls"}});
    assert_eq!(session.event("PreToolUse", inner).gist(), "sent ui001");
    assert_eq!([session.start("compact").gist(), read()], [WEB_AT_START, "sent ui001"]);
}

#[test]
fn a_first_write_is_held_once_by_any_tool() {
    let home = shop();
    let patch = json!({"tool_name": "apply_patch", "tool_input": {"command": "*** Begin Patch\n*** Add File: web/a\n+x\n*** End Patch\n"}});
    let shell = json!({"tool_name": "Bash", "tool_input": {"command": "cd web && echo x > a"}});
    let write = json!({"tool_name": "Write", "tool_input": {"file_path": home.path("shop/web/a")}});
    let gemini = json!({"tool_name": "write_file", "tool_input": {"file_path": "web/a"}});
    for (agent, event, call) in [
        ("codex", "PreToolUse", patch),
        ("codex", "PreToolUse", shell),
        ("claude", "PreToolUse", write),
        ("gemini", "BeforeTool", gemini),
    ] {
        let session = Session::new(&home, agent, "shop");
        session.start("startup");
        let attempts = [(); 2].map(|()| session.event(event, call.clone()).gist());
        assert_eq!(attempts, ["blocked web001 web002", "silent"], "{call}");
    }
}

#[test]
fn a_write_passes_when_holding_is_off_or_could_not_be_remembered() {
    let home = shop();
    home.write(".jarvis/config/jarvis.toml", "hold_first_write = false");
    let session = Session::started(&home, "shop");
    assert_eq!(session.file_tool("PreToolUse", "Write", "api/a").gist(), "sent api001");

    home.write(".jarvis/config/jarvis.toml", "");
    std::fs::remove_dir_all(home.path(".jarvis/state/sessions")).unwrap();
    home.write(".jarvis/state/sessions", "not a folder");
    assert_eq!(
        session.file_tool("PreToolUse", "Write", "web/a").gist(),
        "sent core001 shop001 shop002 web001 web002"
    );
    assert_eq!(session.shell("PreToolUse", "ls").gist(), "silent");
}

#[test]
fn an_overridden_rule_arrives_only_for_a_write_where_it_applies() {
    let home = shop();
    let session = Session::started(&home, "shop/web");
    assert_eq!(session.shell("PreToolUse", "cat ../README.md > /tmp/copy").gist(), "silent");
    assert_eq!(session.file_tool("PreToolUse", "Write", "../README.md").gist(), "blocked shop002");
}

#[test]
fn a_topic_comes_in_by_a_prompt_word_or_a_command() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let prompt = |text| session.event("UserPromptSubmit", json!({"prompt": text})).gist();
    assert_eq!(
        [prompt("fix shipping"), prompt("Ship it"), prompt("ship")],
        ["silent", "sent rel001", "silent"]
    );
    let session = Session::started(&home, "shop/api");
    let run = |line| session.shell("PreToolUse", line).gist();
    assert_eq!([run("echo npm publish"), run("make && CI=1 npm publish --tag x")], ["silent", "sent rel001"]);
}

#[test]
fn gemini_gets_its_text_at_the_next_event_that_can_carry_it() {
    let home = shop();
    let session = Session::new(&home, "gemini", "shop/web");
    session.start("startup");
    let read = |event| session.file_tool(event, "read_file", "ui/button.tsx").gist();
    assert_eq!([read("BeforeTool"), read("AfterTool")], ["silent", "sent ui001"]);

    let delegate = |event| {
        session.event(event, json!({"tool_name": "invoke_agent", "tool_input": {"prompt": "x"}})).gist()
    };
    assert_eq!([delegate("BeforeTool"), read("BeforeTool")], ["silent", "silent"]);
    assert_eq!(read("AfterTool"), format!("{WEB_AT_START} ui001"));
    assert_eq!([delegate("AfterTool"), read("AfterTool")], ["silent", "silent"]);
}

#[test]
fn a_personal_scope_reaches_only_a_session_that_began_in_it() {
    let home = shop();
    add_health(&home);
    let mut session = Session::started(&home, "shop");
    assert_eq!(session.file_tool("PreToolUse", "Write", "../health/diary.md").gist(), "silent");
    let drifted = session
        .payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "cat diary.md"}}));
    assert_eq!(session.deliver(&drifted.replace("home/shop", "home/health"), "").gist(), "silent");
    let compacted = session.payload("SessionStart", json!({"source": "compact"}));
    let again = session.deliver(&compacted.replace("home/shop", "home/health"), "");
    assert_eq!(again.gist(), "sent core001 shop001 shop002");
    session.folder = "health";
    assert_eq!(session.start("startup").gist(), "sent core001 health001");
}

#[test]
fn an_edit_by_hand_shows_on_the_next_call() {
    let home = shop();
    let session = Session::started(&home, "shop/api");
    home.write(".jarvis/projects/api/rules/api.md", rule("API-001", "").replace("api001", "edited"));
    assert_eq!(session.shell("PreToolUse", "make").gist(), "sent edited");
}

#[test]
fn a_broken_rule_file_warns_once_and_blocks_nothing() {
    let home = shop();
    home.write(".jarvis/projects/api/rules/bad.md", "---\npaths: [\n---\n".to_owned() + &rule("BAD-001", ""));
    let session = Session::new(&home, "claude", "shop/api");
    let start = session.start("startup");
    assert_eq!(start.gist(), "sent core001 shop001 shop002 api001");
    assert!(start.0["systemMessage"].as_str().unwrap().contains("rules/bad.md:2: "));
    assert_eq!(session.file_tool("PreToolUse", "Write", "a").gist(), "silent");
}

#[test]
fn what_does_not_fit_is_named_and_can_be_shown() {
    let home = shop();
    home.write(".jarvis/projects/api/rules/essay.md", "word ".repeat(3_000));
    let many: String = (0..150)
        .map(|number| rule(&format!("MANY-{number:03}"), "").replace("Title", &"é".repeat(30)))
        .collect();
    home.write(".jarvis/projects/api/rules/many.md", many);
    let session = Session::started(&home, "shop");
    let held = session.file_tool("PreToolUse", "Write", "api/a");
    assert!(held.reason().len() < 10_000);
    assert!((0..150).all(|number| held.reason().matches(&format!("MANY-{number:03}")).count() == 1));
    assert!(
        held.reason().contains("api:essay.md") && held.reason().contains("`jarvis context api/a`"),
        "{}",
        held.reason()
    );
    assert!(home.jarvis("shop", "rule show api:essay.md").succeeded().stdout.starts_with("word word"));
    assert_eq!(session.file_tool("PreToolUse", "Write", "api/a").gist(), "silent");
}

#[test]
fn two_connections_deliver_once_and_hooks_at_once_deliver_once() {
    let home = shop();
    let session = Session::new(&home, "claude", "shop/web");
    for source in ["startup", "compact", "compact"] {
        let payload = session.payload("SessionStart", json!({"source": source}));
        assert_eq!(
            ["--project", ""].map(|options| session.deliver(&payload, options).gist()),
            [WEB_AT_START, "silent"]
        );
    }
    let payload =
        &session.payload("PreToolUse", json!({"tool_name": "Read", "tool_input": {"file_path": "ui/a"}}));
    let home = &home;
    let sent = std::thread::scope(|threads| {
        let hooks = [(); 8]
            .map(|()| threads.spawn(move || Session::new(home, "claude", "").deliver(payload, "").gist()));
        hooks.into_iter().map(|hook| hook.join().unwrap()).filter(|gist| gist != "silent").collect::<Vec<_>>()
    });
    assert_eq!(sent, ["sent ui001"]);
}

#[test]
fn twenty_general_rules_among_two_thousand_start_in_under_six_kilobytes() {
    let home = home();
    large_base::generate(&home, 200);
    let start = Session::new(&home, "claude", BUSY_PROJECT.1).start("startup");
    assert_eq!(start.context().matches("\n- P").count(), GENERAL_RULES);
    assert!(start.context().len() < 6_000, "{}", start.context().len());
    assert_eq!(home.json("", "rule list --all")["rules"].as_array().unwrap().len(), 2_000 + 6);
    home.jarvis("", "lint --strict").succeeded();
}
