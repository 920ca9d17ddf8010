//! `jarvis verify`, trust in a repository's commands, and sending an agent back.

use insta::assert_snapshot;
use serde_json::json;
use testkit::Home;

use crate::fixtures::{Session, each, rule, shop};

fn with_check(home: &Home, file: &str, id: &str, command: &str) {
    home.write(file, rule(id, &format!("- Check: `{command}`")));
}

fn statuses(home: &Home, line: &str, code: i32) -> String {
    let verified = home.jarvis("shop", &format!("{line} --json")).exited(code).json();
    let checked: Vec<_> = verified["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| !rule["check"].is_null())
        .cloned()
        .collect();
    let checked = checked.into();
    each(&checked, "id")
        .iter()
        .zip(each(&checked, "status"))
        .map(|(id, status)| format!("{id} {status}"))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn each_rule_for_the_changed_files_is_met_not_met_or_not_run() {
    let home = shop();
    with_check(&home, ".jarvis/core/rules/core.md", "CORE-001", "echo API_KEY=hunter2; cat README.md");
    with_check(&home, ".jarvis/projects/web/rules/a.md", "WEB-003", "echo broken >&2; exit 3");
    with_check(&home, ".jarvis/projects/api/rules/api.md", "API-001", "touch ran");
    home.write("shop/web/src/new.ts", "");
    assert_snapshot!(home.transcript("shop/api", "verify"), @r"
    exit 1
    not run SHOP-001, WEB-001, WEB-002: they have no check
    met     CORE-001: `echo API_KEY=hunter2; cat README.md` in ~/shop: exit 0
        shop
    not met WEB-003: `echo broken >&2; exit 3` in ~/shop/web: exit 3
        broken

    5 rules for 1 changed file: 1 met, 1 not met, 3 not run.
    --- stderr
    Checking CORE-001: echo API_KEY=[redacted]; cat README.md
    Checking WEB-003: echo broken >&2; exit 3
    ");
    assert!(!home.path("shop/api/ran").exists());
    let log = home.jarvis("", "log").stdout;
    assert!(log.contains("not met  WEB-003") && !log.contains("hunter2"), "{log}");
}

#[test]
fn since_counts_this_branchs_commits_and_deletions() {
    let home = shop();
    with_check(&home, ".jarvis/projects/api/rules/api.md", "API-001", "true");
    with_check(&home, ".jarvis/projects/web/rules/a.md", "WEB-003", "false");
    home.git("shop", "branch work");
    home.write("shop/web/on-main.ts", "");
    home.commit_all("shop");
    home.git("shop", "switch --quiet work");
    home.write("shop/api/other.rs", "");
    home.git("shop", "rm --quiet api/main.rs");
    home.commit_all("shop");
    assert_eq!(statuses(&home, "verify", 0), "");
    assert_eq!(statuses(&home, "verify --since main", 0), "API-001 met");
    assert!(home.jarvis("shop", "verify --since=--output=x").exited(1).stderr.contains("names no commit"));
}

#[test]
fn a_check_that_cannot_run_is_no_pass() {
    let home = shop();
    home.write(".jarvis/config/jarvis.toml", "check_timeout_seconds = 1");
    home.write(".jarvis/core/policy.toml", "private = [\"~/private\"]");
    home.write("private/notes", "");
    home.write("shop/new", "");
    for command in ["no-such-program", "sleep 900", "cat ~/private/notes"] {
        with_check(&home, ".jarvis/core/rules/core.md", "CORE-001", command);
        assert_eq!(statuses(&home, "verify", 1), "CORE-001 not_run", "{command}");
    }
}

#[test]
fn a_repositorys_command_runs_only_as_it_was_trusted() {
    let home = shop();
    with_check(&home, "shop/.jarvis/rules/team.md", "TEAM-001", "touch first");
    assert_eq!(statuses(&home, "verify", 1), "TEAM-001 not_run");
    assert!(home.jarvis("shop", "project trust").exited(2).stdout.contains("touch first"));
    assert_eq!(statuses(&home, "verify", 1), "TEAM-001 not_run");
    assert!(!home.path("shop/first").exists());

    home.jarvis("shop", "project trust --yes").succeeded();
    assert_eq!(statuses(&home, "verify", 0), "TEAM-001 met");
    with_check(&home, "shop/.jarvis/rules/team.md", "TEAM-001", "touch second");
    assert_eq!(statuses(&home, "verify", 1), "TEAM-001 not_run");

    with_check(&home, "shop/.jarvis/rules/team.md", "TEAM-001", "touch first");
    home.jarvis("shop", "project trust --revoke").succeeded();
    assert_eq!(statuses(&home, "verify", 1), "TEAM-001 not_run");
}

#[test]
fn an_agent_is_sent_back_once_for_the_checks_that_it_has_not_run() {
    let home = shop();
    with_check(
        &home,
        ".jarvis/projects/web/rules/a.md",
        "WEB-003",
        "grep -q shop src/app.ts && cat ui/button.tsx",
    );
    let session = Session::started(&home, "shop");
    let edit = || {
        home.write("shop/web/src/app.ts", "shop, edited");
        session.file_tool("PostToolUse", "Write", "web/src/app.ts");
    };
    let is_sent_back = || session.event("Stop", json!({})).reason().contains("WEB-003: `grep");

    session.file_tool("PostToolUse", "Read", "web/src/app.ts");
    session.file_tool("PostToolUse", "Write", "api/main.rs");
    assert!(!is_sent_back(), "nothing with a check has changed");
    edit();
    assert!(is_sent_back());
    edit();
    assert!(!is_sent_back(), "only once");

    let check = "cd web && grep -q shop src/app.ts; cat ui/button.tsx | grep x";
    edit();
    session.shell("PostToolUse", check);
    assert!(!is_sent_back(), "the agent ran it");
    edit();
    home.jarvis("shop", "verify").succeeded();
    assert!(!is_sent_back(), "verify ran it");
    session.shell("PostToolUse", check);
    session.shell("PostToolUse", "sed -i s/a/b/ web/src/app.ts");
    assert!(is_sent_back(), "it ran before the last change");

    session.event("UserPromptSubmit", json!({"prompt": "go on"}));
    home.write(".jarvis/config/jarvis.toml", "send_back_for_checks = false");
    edit();
    assert!(!is_sent_back());
}

#[test]
fn a_broken_rule_file_is_no_pass_and_a_submodules_files_count() {
    let home = shop();
    home.repository("lib", &["a.c"]);
    home.git("shop", "clone --quiet ../lib vendor");
    home.commit_all("shop");
    home.write("shop/vendor/a.c", "changed");
    let text = "---\npaths: '*.c'\n---\n".to_owned() + &rule("C-001", "- Check: `false`");
    home.write(".jarvis/core/rules/c.md", &text);
    assert_eq!(statuses(&home, "verify", 1), "C-001 not_met");
    home.commit_all("shop/vendor");
    assert_eq!(statuses(&home, "verify", 1), "C-001 not_met");
    home.write(".jarvis/core/rules/c.md", text.replace("'*.c'", "["));
    assert_eq!(statuses(&home, "verify", 1), "");
}

#[test]
fn only_a_verify_that_saw_the_changes_stands_for_their_checks() {
    let home = shop();
    with_check(&home, ".jarvis/core/rules/core.md", "CORE-001", "true");
    let session = Session::started(&home, "shop");
    for (line, counts) in [
        ("jarvis verify", true),
        ("jarvis verify --help", false),
        ("git commit -am x && jarvis verify", false),
    ] {
        session.event("UserPromptSubmit", json!({"prompt": "go"}));
        session.file_tool("PostToolUse", "Write", "README.md");
        session.shell("PostToolUse", line);
        assert_eq!(session.event("Stop", json!({})).reason().is_empty(), counts, "{line}");
    }
}

#[test]
fn a_change_after_a_cd_is_placed_from_where_the_call_began() {
    let home = shop();
    home.write(".jarvis/projects/web/rules/check.md", rule("WEB-003", "- Check: `make`"));
    let session = Session::started(&home, "shop");
    session.file_tool("PreToolUse", "Read", "web/src/app.ts");
    let before = session.shell_payload("PreToolUse", "cd web && echo x > a.ts && cd ../api");
    session.deliver(&before, "");
    let mut after: serde_json::Value = serde_json::from_str(&before).unwrap();
    (after["hook_event_name"], after["cwd"]) = ("PostToolUse".into(), home.path("shop/api").to_str().into());
    session.deliver(&after.to_string(), "");
    assert!(session.event("Stop", serde_json::json!({})).reason().contains("WEB-003"));
}

#[test]
fn a_check_that_failed_is_repeated_once_its_change_is_undone() {
    let home = shop();
    home.write(
        ".jarvis/projects/web/rules/ui.md",
        "---\npaths: [ui/**]\n---\n".to_owned() + &rule("UI-001", "- Check: `grep shop ui/button.tsx`"),
    );
    home.write("shop/web/ui/button.tsx", "broken");
    home.jarvis("shop", "verify").exited(1);
    home.git("shop", "checkout .");
    assert!(home.jarvis("shop", "ask blocked?").stdout.contains("The check of UI-001 fails in ~/shop/web."));
    assert_eq!(crate::fixtures::each(&home.json("shop", "verify")["rules"], "id"), ["UI-001"]);
    assert_eq!(home.json("shop", "brief")["blockers"], serde_json::json!([]));
    assert!(home.jarvis("shop", "verify").succeeded().stdout.starts_with("No file has changed."));
}
