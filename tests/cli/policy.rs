//! The user's policy along the chain, and what holds when things break.

use serde_json::json;

use crate::fixtures::{AGENTS, Session, add_health, each, rule, shop};

const NO_PUBLISH: &str = "[[commands]]\nid = \"no-publish\"\nprogram = \"npm\"\nargs = [\"publish\"]\nverdict = \"deny\"\n\
                          reason = \"CI publishes\"\nsafe_path = \"push a tag\"\n";

#[test]
fn command_rules_follow_the_working_folders_chain() {
    let home = shop();
    home.write(".jarvis/projects/web/policy.toml", NO_PUBLISH);
    let verdicts =
        ["shop/web", "shop/api"].map(|folder| Session::started(&home, folder).verdict("npm publish"));
    assert_eq!(verdicts, ["deny no-publish", "allow"]);
}

#[test]
fn the_owner_can_loosen_and_a_repository_only_tighten() {
    let home = shop();
    let verdicts =
        || ["shop/web", "shop/api"].map(|folder| Session::started(&home, folder).verdict("git reset --hard"));
    home.write("shop/api/.jarvis/policy.toml", "relax = [\"git-destructive\"]\nmode = \"off\"");
    for loosening in ["relax = [\"git-destructive\"]", "mode = \"off\"", "mode = \"log\""] {
        home.write(".jarvis/projects/web/policy.toml", loosening);
        assert_eq!(verdicts(), ["allow", "ask git-destructive"], "{loosening}");
        assert_eq!(Session::started(&home, "shop/web").verdict("jarvis approve A1"), "deny person-only");
    }
    assert_eq!(home.json("", "log --stats --rule git-destructive")["rules"][0]["logged"], 1);
    home.repository("other", &["a"]);
    home.write("other/.jarvis/policy.toml", NO_PUBLISH);
    assert_eq!(Session::started(&home, "other").verdict("npm publish"), "deny no-publish");
}

#[test]
fn a_rule_is_listed_as_prose_checked_or_enforced() {
    let home = shop();
    let rules = rule("API-001", "")
        + &rule("API-002", "- Check: `make`")
        + &rule("API-003", "- Policy: `no-publish`");
    home.write(".jarvis/projects/api/rules/api.md", rules);
    let kinds = || each(&home.json("shop", "rule list")["rules"], "enforcement")[4..7].join(" ");
    assert_eq!(
        each(&home.jarvis("", "lint --json").exited(1).json()["problems"], "code")[0],
        "unknown-policy"
    );
    assert_eq!(kinds(), "prose checked prose");
    home.write(".jarvis/projects/api/policy.toml", NO_PUBLISH);
    home.jarvis("", "lint").succeeded();
    assert_eq!(kinds(), "prose checked enforced");
    home.write(".jarvis/projects/api/policy.toml", format!("mode = \"log\"\n{NO_PUBLISH}"));
    assert_eq!(kinds(), "prose checked prose");
}

#[test]
fn a_change_to_what_agents_are_told_is_asked_about() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let write =
        |path| session.deliver(&session.file_payload("PreToolUse", "Write", path), "--only guard").verdict();
    let ours = [
        "~/.jarvis/core/policy.toml",
        "~/.jarvis/projects/web/rules/web.md",
        ".jarvis/rules/new.md",
        "api/.jarvis/policy.toml",
    ];
    assert_eq!(ours.map(write), ["ask jarvis-change"; 4]);
    assert_eq!(
        ["~/.jarvis/projects/web/notes/a.md", "docs/rules/a.md"].map(write),
        ["ask memory-write", "allow"]
    );
}

#[test]
fn a_personal_scope_is_closed_to_work_that_began_elsewhere() {
    let home = shop();
    add_health(&home);
    let (outside, inside) = (Session::started(&home, "shop"), Session::started(&home, "health"));
    for line in [
        "cat ~/.jarvis/projects/health/rules/health.md",
        "jarvis context --project health",
        "cd ~/health && jarvis rule list",
    ] {
        assert_eq!([outside.verdict(line), inside.verdict(line)], ["deny personal-scope", "allow"], "{line}");
    }
}

#[test]
fn a_broken_policy_warns_on_every_call_and_its_last_good_version_holds() {
    let home = shop();
    home.write(".jarvis/projects/api/policy.toml", NO_PUBLISH);
    let session = Session::started(&home, "shop/api");
    home.write(".jarvis/projects/api/policy.toml", "[[commands");
    assert_eq!([session.verdict("npm publish"), session.verdict("make")], ["deny no-publish", "allow"]);
    let warning = session.shell("PreToolUse", "make").0["systemMessage"].to_string();
    assert!(warning.contains("api/policy.toml:1") && warning.contains("last good version"), "{warning}");
}

#[test]
fn a_policy_that_never_was_good_blocks_its_own_chain_until_it_is_repaired() {
    let home = shop();
    home.write(".jarvis/projects/api/policy.toml", "private = [");
    let (inside, outside) = (Session::started(&home, "shop/api"), Session::started(&home, "shop/web"));
    assert!(inside.shell("PreToolUse", "make").reason().contains("api/policy.toml:1"));
    let on_file = |tool| inside.file_tool("PreToolUse", tool, "~/.jarvis/projects/api/policy.toml").verdict();
    assert_eq!(
        [on_file("Read"), on_file("Write"), outside.verdict("make")],
        ["allow", "ask jarvis-change", "allow"]
    );
}

#[test]
fn state_that_cannot_be_used_weakens_no_verdict() {
    for blocked in ["jarvis.sqlite/in-the-way", "spool.jsonl/in-the-way", "sessions"] {
        let home = shop();
        let _ = std::fs::remove_file(home.path(".jarvis/state/spool.jsonl"));
        home.write(&format!(".jarvis/state/{blocked}"), "");
        let session = Session::new(&home, "codex", "shop");
        let verdicts = ["cat ~/.netrc", "git reset --hard", "ls"].map(|line| session.verdict(line));
        assert_eq!(verdicts, ["deny credentials", "ask git-destructive", "allow"], "{blocked}");
    }
}

#[test]
fn a_payload_past_the_limit_is_refused_in_each_dialect() {
    let home = shop();
    for agent in AGENTS {
        let session = Session::new(&home, agent, "shop");
        let payload =
            session.payload(session.before_tool(), json!({"tool_name": "Novel"})) + &" ".repeat(64 << 20);
        assert!(session.deliver(&payload, "").reason().contains("larger than 64 MB"));
    }
}

#[test]
fn a_program_is_judged_by_the_chain_and_the_grants_of_the_folder_that_it_runs_in() {
    let home = shop();
    home.write(".jarvis/projects/web/policy.toml", NO_PUBLISH);
    home.write(".jarvis/projects/api/policy.toml", "relax = [\"git-destructive\"]");
    let (web, api) = (Session::started(&home, "shop/web"), Session::started(&home, "shop/api"));
    let guard = |session: &Session, line| {
        session.deliver(&session.shell_payload("PreToolUse", line), "--only guard").verdict()
    };
    assert_eq!(
        ["cd ../web && npm publish", "npm --prefix ../web publish"].map(|line| guard(&api, line)),
        ["deny no-publish"; 2]
    );
    assert_eq!(
        ["cd ../api && npm publish", "git -C ../api clean -fd"].map(|line| guard(&web, line)),
        ["allow"; 2]
    );
    assert_eq!(guard(&web, "cd /tmp && npm publish"), "deny no-publish");
    assert_eq!(guard(&api, "cd ../web && git reset --hard"), "ask git-destructive");
    assert_eq!(each(&home.json("", "approve A1 --always")["granted"], "project"), ["web"]);
    assert_eq!(
        ["git reset --hard", "git -C .. reset --hard"].map(|line| guard(&web, line)),
        ["allow", "ask git-destructive"]
    );
}

#[test]
fn a_walk_over_a_repository_heeds_its_private_paths() {
    let home = shop();
    home.write("shop/api/.jarvis/policy.toml", "private = [\"keys\"]");
    assert_eq!(Session::started(&home, "shop/web").verdict("grep -r a .."), "ask private-parent");
}

#[test]
fn a_slip_in_a_key_or_a_link_that_leads_nowhere_switches_nothing_off() {
    let home = shop();
    home.write("dotfiles/policy.toml", "private = [\"~/private\"]");
    home.link("dotfiles/policy.toml", ".jarvis/core/policy.toml");
    let session = Session::started(&home, "shop");
    let holds_and_warns = || {
        let answer = session.shell("PreToolUse", "cat ~/private/a");
        (answer.verdict(), answer.0["systemMessage"].is_string())
    };
    home.write("dotfiles/policy.toml", "privat = [\"~/private\"]");
    assert_eq!(holds_and_warns(), ("deny private".into(), true));
    std::fs::remove_file(home.path("dotfiles/policy.toml")).unwrap();
    assert_eq!(holds_and_warns(), ("deny private".into(), true));
}
