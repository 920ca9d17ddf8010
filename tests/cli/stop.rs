//! `jarvis stop` and `jarvis resume`.

use serde_json::json;
use testkit::Ran;

use crate::fixtures::{AGENTS, Session, home, rule, shop};

#[test]
fn a_stop_fails_every_call_until_it_is_lifted() {
    let home = shop();
    home.jarvis("", "stop").succeeded();
    for agent in AGENTS {
        let session = Session::new(&home, agent, "shop");
        assert_eq!([session.verdict("ls"), session.verdict("jarvis resume")], ["deny stopped"; 2]);
        let unknown = session.payload(session.before_tool(), json!({"tool_name": "Novel", "tool_input": {}}));
        assert_eq!(session.deliver(&unknown, "--only rules").verdict(), "deny stopped");
    }
    assert_eq!(home.json("", "")["stopped"], true);
    assert_eq!(home.json("", "resume")["stopped"], false);
    assert_eq!(Session::new(&home, "codex", "shop").verdict("ls"), "allow");
}

#[test]
fn showing_and_disconnecting_work_meanwhile_and_changing_does_not() {
    let home = shop();
    home.jarvis("", "connect claude --yes").succeeded();
    home.jarvis("", "stop").succeeded();
    for line in ["stop", "log", "context", "explain ls", "approve", "rule list", "disconnect --yes"] {
        home.jarvis("shop", line).succeeded();
    }
    for line in ["rule add NEW-001 --invariant x", "verify"] {
        assert!(home.jarvis("shop", line).exited(1).stderr.contains("jarvis resume"), "{line}");
    }
}

#[test]
fn one_session_is_stopped_by_the_start_of_its_id() {
    let home = shop();
    let (stopped, other) = (Session::started(&home, "shop/web/src"), Session::started(&home, "shop/web/ui"));
    let verdicts = || [stopped.verdict("ls"), other.verdict("ls")];
    verdicts();
    assert!(
        home.jarvis("", "stop --session shop/web/").exited(1).stderr.contains("shop/web/src, shop/web/ui")
    );
    assert_eq!(home.json("", "stop --session shop/web/s")["sessions"], json!(["shop/web/src"]));
    assert_eq!(verdicts(), ["deny stopped", "allow"]);
    home.jarvis("", "resume --session shop/web/s").succeeded();
    assert_eq!(verdicts(), ["allow"; 2]);
}

#[test]
fn a_stop_needs_neither_a_base_nor_a_database() {
    let home = home();
    home.write(
        ".jarvis/state/jarvis.sqlite",
        "this is no database, and it is long enough to be taken for one",
    );
    assert!(home.jarvis("", "stop --session shop").exited(1).stderr.contains("whole ID"));
    assert_eq!(Session::new(&home, "claude", "shop").verdict("ls"), "deny stopped");
    home.jarvis("", "stop").succeeded();
    assert_eq!(Session::new(&home, "claude", "").verdict("ls"), "deny stopped");
    home.jarvis("", "resume").succeeded();
}

#[test]
fn a_stop_ends_a_running_check() {
    let home = shop();
    home.write(".jarvis/projects/api/rules/check.md", rule("API-002", "- Check: `jarvis stop; sleep 600`"));
    home.write("shop/api/main.rs", "changed");
    let verified = Ran::of(&mut home.jarvis_command("shop", "verify"), "").exited(1);
    assert!(verified.stdout.contains("ended by `jarvis stop`"), "{}", verified.stdout);
}
