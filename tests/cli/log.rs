//! Seeing the guard: `jarvis explain` and `jarvis log`.

use serde_json::json;

use crate::fixtures::{Session, add_health, each, home, shop};

#[test]
fn explain_shows_segments_effects_and_the_verdict_and_changes_nothing() {
    let home = home();
    home.write("work/.env", "");
    let line = "explain 'cd work && env cat .env > out'";
    let explained = home.json("", line);
    assert_eq!(each(&explained["segments"], "program").last(), Some(&"cat"));
    let effects: Vec<_> =
        each(&explained["effects"], "kind").into_iter().zip(each(&explained["effects"], "target")).collect();
    for (kind, path) in [("read", "work/.env"), ("write", "work/out")] {
        assert!(effects.contains(&(kind, home.path(path).to_str().unwrap())), "{effects:?}");
    }
    assert_eq!([&explained["verdict"], &explained["rule"]], ["deny", "credentials"]);
    assert!(home.jarvis("", line).succeeded().stdout.contains("Verdict: deny (credentials): "));
    assert_eq!(home.json("", "explain 'echo cat .env'")["verdict"], "no_opinion");
    assert_eq!(
        ["explain bash", "explain bash --agent codex"].map(|line| home.json("", line)["verdict"].clone()),
        ["no_opinion", "ask"]
    );
    assert_eq!([".jarvis", "work/out"].map(|path| home.path(path).exists()), [false; 2]);
}

#[test]
fn explain_does_not_list_a_private_folder() {
    let home = shop();
    home.write("private/divorce.md", "");
    home.write(".jarvis/core/policy.toml", "private = [\"~/private\"]\n");
    let explained = home.json("", "explain 'cat ~/private/*'");
    assert_eq!(explained["rule"], "private");
    assert!(!explained.to_string().contains("divorce"), "{explained}");
}

#[test]
fn the_log_filters_counts_and_groups() {
    let home = shop();
    let (claude, codex) = (Session::started(&home, "shop/web"), Session::new(&home, "codex", "shop/api"));
    for line in ["cat ~/.netrc", "head ~/.netrc", "git reset --hard", "git clean -fd", "ls"] {
        claude.verdict(line);
    }
    codex.verdict("git reset --hard");
    home.jarvis("", "approve A1").succeeded();
    home.jarvis("", "reject A2").succeeded();
    claude.verdict("git reset --hard");
    for line in ["npm test", "timeout 9 npm test -- a", "make"] {
        claude.shell("PostToolUseFailure", line);
    }

    let summaries =
        |options: &str| each(&home.json("", &format!("log {options}"))["entries"], "summary").join("; ");
    assert_eq!(summaries("--verdict deny --since 1h"), "cat ~/.netrc; head ~/.netrc");
    for options in ["--agent codex", "--session shop/a", "--project API --rule git-destructive"] {
        assert_eq!(summaries(options), "git reset --hard");
    }
    assert_eq!(summaries("--since 2999-01-01"), "");
    let row = |rule, [fired, denied, asked, approved, rejected]: [u32; 5]| json!({"rule": rule, "fired": fired, "denied": denied, "asked": asked, "granted": 0, "logged": 0, "approved": approved, "rejected": rejected});
    assert_eq!(
        home.json("", "log --stats"),
        json!({"rules": [row("git-destructive", [3, 0, 3, 1, 1]), row("credentials", [2, 2, 0, 0, 0])]})
    );
    assert_eq!(each(&home.json("", "log --recurring")["recurring"], "subject"), ["credentials", "npm test"]);
}

#[test]
fn a_personal_projects_entries_show_only_from_inside_it() {
    let home = shop();
    add_health(&home);
    let session = Session::started(&home, "health");
    for _ in 0..2 {
        session.verdict("cat ~/.netrc");
    }
    for view in ["log", "log --stats", "log --recurring"] {
        assert_eq!(
            ["shop", "health"].map(|folder| home.jarvis(folder, view).stdout.contains("credentials")),
            [false, true]
        );
    }
}

#[test]
fn a_large_spool_is_emptied_when_a_turn_ends() {
    let home = shop();
    let session = Session::started(&home, "shop");
    session.verdict("cat ~/.netrc");
    home.write(".jarvis/state/spool.jsonl", home.read(".jarvis/state/spool.jsonl").repeat(1_000));
    session.event("Stop", json!({}));
    assert_eq!(home.read(".jarvis/state/spool.jsonl"), "");
    assert_eq!(each(&home.json("", "log --verdict deny")["entries"], "rule"), ["credentials"]);
}
