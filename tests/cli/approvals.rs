//! Asking, approving, granting and rejecting.

use serde_json::{Value, json};

use crate::fixtures::{AGENTS, Session, each, home, rule, shop};

const RESET: &str = "git reset --hard";
const ASKED: &str = "ask git-destructive";

#[test]
fn an_ask_waits_and_passes_once_after_approval_in_each_dialect() {
    let home = shop();
    for (number, agent) in (1..).step_by(2).zip(AGENTS) {
        let session = Session::new(&home, agent, "shop");
        let asked = session.shell(session.before_tool(), RESET);
        assert!(asked.reason().contains(&format!("`jarvis approve A{number}`")), "{}", asked.0);
        assert_eq!(asked.0["hookSpecificOutput"]["permissionDecision"] == "ask", agent == "claude");
        assert_eq!(each(&home.json("", "approve")["pending"], "summary"), [RESET]);
        home.jarvis("", &format!("approve a{number}")).succeeded();
        assert_eq!([session.verdict(RESET), session.verdict(RESET)], ["allow", ASKED]);
        home.jarvis("", &format!("reject A{}", number + 1)).succeeded();
        assert_eq!(session.verdict(RESET), "deny git-destructive");
        home.jarvis("", &format!("approve A{number}")).exited(1);
        // The three sessions share a name, and so a rejection.
        home.jarvis("", &format!("approve A{}", number + 1)).succeeded();
        assert_eq!(session.verdict(RESET), "allow");
    }
}

#[test]
fn an_approval_binds_the_command_its_folder_and_its_effects_but_not_its_description() {
    let home = shop();
    home.link("one", "shop/out");
    let (session, elsewhere) = (Session::started(&home, "shop"), Session::started(&home, "shop/web"));
    let line = "git reset --hard > out";
    session.verdict(line);
    home.jarvis("", "approve A1").succeeded();
    assert_eq!([elsewhere.verdict(line), session.verdict("git reset --hard HEAD~ > out")], [ASKED; 2]);
    let relink = |target| {
        std::fs::remove_file(home.path("shop/out")).unwrap();
        home.link(target, "shop/out");
    };
    relink("two");
    assert_eq!(session.verdict(line), ASKED);
    relink("one");
    let described = json!({"tool_name": "Bash", "tool_input": {"command": line, "description": "Tidy up"}});
    assert_eq!(session.event("PreToolUse", described).verdict(), "allow");
}

#[test]
fn a_call_that_fires_two_hooks_passes_both() {
    for agent in AGENTS {
        let home = shop();
        let session = Session::new(&home, agent, "shop");
        let twice = || {
            let payload = session.shell_payload(session.before_tool(), RESET);
            ["", "--project"].map(|options| session.deliver(&payload, options).verdict())
        };
        assert_eq!(twice(), [ASKED; 2]);
        assert_eq!(each(&home.json("", "approve")["pending"], "id"), ["A1"]);
        home.jarvis("", "approve A1").succeeded();
        assert_eq!([twice(), twice()], [["allow"; 2], [ASKED; 2]], "{agent}");
    }
}

#[test]
fn a_yes_at_claude_codes_prompt_settles_the_request_and_a_yes_to_inline_code_lasts() {
    let home = shop();
    let (session, other) = (Session::started(&home, "shop"), Session::started(&home, "shop/web"));
    let line = "python3 -c 'print(1)'";
    assert_eq!([session.verdict(RESET), session.verdict(line)], [ASKED, "ask inline-code"]);
    session.shell("PostToolUse", line);
    assert_eq!(each(&home.json("", "approve")["pending"], "summary"), [RESET]);
    let next = "node -e 'console.log(2)'";
    assert_eq!([session.verdict(next), other.verdict(next)], ["allow", "ask inline-code"]);
    session.shell("PostToolUse", RESET);
    assert_eq!(session.verdict(RESET), ASKED, "the yes was for the call that ran");
}

#[test]
fn a_grant_is_listed_holds_in_its_project_and_can_be_revoked() {
    let home = shop();
    let (web, api) = (Session::started(&home, "shop/web"), Session::started(&home, "shop/api"));
    web.verdict(RESET);
    home.jarvis("", "approve A1 --for soon").exited(2);
    assert_eq!(each(&home.json("", "approve A1 --for 2h")["granted"], "project"), ["web"]);
    assert_eq!(
        [web.verdict("git clean -fd"), web.verdict(RESET), api.verdict(RESET)],
        ["allow", "allow", ASKED]
    );
    assert_eq!(each(&home.json("", "approve")["grants"], "id"), ["G1"]);
    assert_eq!(each(&home.json("shop/web", "explain 'git clean -fd'")["grants"], "id"), ["G1"]);
    home.jarvis("", "approve --revoke G1").succeeded();
    assert_eq!(web.verdict(RESET), ASKED);
    home.jarvis("", "approve --revoke G1").exited(1);
}

#[test]
fn an_agent_cannot_answer_for_the_user() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let lines = [
        "jarvis approve A1",
        "jarvis --yes approve A1 --always",
        "sh -c 'jarvis resume'",
        "~/bin/jarvis reject A1",
    ];
    assert_eq!(lines.map(|line| session.verdict(line)), ["deny person-only"; 4]);
    assert_eq!(session.verdict("sqlite3 ~/.jarvis/state/jarvis.sqlite .dump"), "deny jarvis-state");
    assert_eq!(session.verdict("jarvis rule remove SHOP-001"), "ask jarvis-change");
    assert_eq!(
        ["jarvis stop", "jarvis log", "jarvis role sync --plan"].map(|line| session.verdict(line)),
        ["allow"; 3]
    );
}

#[test]
fn an_approved_write_is_not_held_back_for_its_rules() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let line = "git reset --hard > api/log";
    session.verdict(line);
    home.jarvis("", "approve A1").succeeded();
    assert_eq!(session.shell("PreToolUse", line).gist(), "sent api001");
}

#[test]
fn approvals_work_with_no_base() {
    let home = home();
    let session = Session::new(&home, "codex", "");
    assert_eq!(home.jarvis("", "approve").succeeded().stdout, "Nothing is waiting.\n");
    assert_eq!(session.verdict(RESET), ASKED);
    home.jarvis("", "approve A1").succeeded();
    assert_eq!(session.verdict(RESET), "allow");
}

#[test]
fn a_check_that_asks_runs_once_it_is_approved() {
    let home = shop();
    home.write(".jarvis/projects/api/rules/check.md", rule("API-002", "- Check: `cat main.rs`"));
    home.write(".jarvis/projects/api/policy.toml", "[[commands]]\nid = \"no-cat\"\nprogram = \"cat\"\nverdict = \"ask\"\nreason = \"r\"\nsafe_path = \"s\"\n");
    home.write("shop/api/main.rs", "changed");
    assert!(home.jarvis("shop", "verify").exited(1).stdout.contains("jarvis approve A1"));
    home.jarvis("", "approve A1 --session").exited(2);
    home.jarvis("", "approve A1").succeeded();
    home.jarvis("shop", "verify").succeeded();
}

#[test]
fn of_32_hooks_at_once_none_is_lost_and_one_uses_the_approval() {
    for agent in AGENTS {
        let home = &shop();
        let session = Session::new(home, agent, "shop");
        session.verdict(RESET);
        home.jarvis("", "approve A1").succeeded();
        let payloads: Vec<_> = (0..32).map(|_| session.shell_payload(session.before_tool(), RESET)).collect();
        let verdicts: Vec<_> = std::thread::scope(|threads| {
            let hook = |payload| {
                threads.spawn(move || Session::new(home, agent, "shop").deliver(payload, "").verdict())
            };
            let running: Vec<_> = payloads.iter().map(String::as_str).map(hook).collect();
            running.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(verdicts.iter().filter(|verdict| *verdict == "allow").count(), 1, "{agent}");
        let log = home.json("", &format!("log --agent {agent}"));
        assert_eq!(log["entries"].as_array().map(Vec::len), Some(33));
        assert_eq!(home.json("", "")["waiting"], Value::from(1));
    }
}

#[test]
fn what_waits_reads_well() {
    let home = shop();
    Session::started(&home, "shop").verdict("TOKEN=hunter2 git reset --hard # \u{1b}[2J");
    let listed = home.jarvis("", "approve").succeeded().stdout;
    assert!(listed.starts_with("A1 claude in ~/shop, "), "{listed}");
    assert!(
        listed.contains("    TOKEN=[redacted] git reset --hard # \\u{1b}[2J\n  git-destructive: "),
        "{listed}"
    );
    assert!(listed.ends_with("Answer with `jarvis approve A1` or `jarvis reject A1`.\n"), "{listed}");
}
