//! Repositories in a briefing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use testkit::{Home, Ran};

use super::logs::{Log, say};
use super::{brief, warnings};
use crate::fixtures::{each, home, set, shop};

fn commit(home: &Home, folder: &str, file: &str, subject: &str) {
    home.write(&format!("{folder}/{file}"), format!("{subject}\n"));
    home.git(folder, "add --all");
    home.git(folder, &format!("commit --quiet --message '{subject}'"));
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                contents(&path)
            } else {
                [(path.clone(), std::fs::read(path).unwrap())].into()
            }
        })
        .collect()
}

#[test]
fn worktrees_are_one_repository_and_noise_is_folded() {
    let home = home();
    home.repository("upstream", &["a"]);
    home.git("", "clone --quiet upstream shop");
    home.git("shop", "worktree add --quiet -b fix ../fix");
    Log::claude(&home, "one", "fix").prompt(9, "Do it").reply(8, say("Done."));
    Log::claude(&home, "two", "shop").prompt(9, "Do it").reply(8, say("Done."));
    assert_eq!(each(&brief(&home, "")["repos"], "path"), [home.path("shop").to_str().unwrap()]);

    commit(&home, "fix", "b", "First try");
    commit(&home, "fix", "b", "Fix the total");
    commit(&home, "shop", "c", "auto-commit 2026-01-31 10:00");
    home.write("fix/new file", "");
    let briefing = brief(&home, "");
    let repo = &briefing["repos"][0];
    assert_eq!(each(&repo["commits"], "subject"), ["Fix the total", "First try"]);
    let counts = ["auto_commits", "file_count", "insertions", "deletions"].map(|field| repo[field].clone());
    assert_eq!(json!([counts, repo["worktrees"][1]["uncommitted"]]), json!([[1, 2, 2, 0], ["new file"]]));
    assert_eq!(
        each(&briefing["next"], "command"),
        ["git -C ~/shop push origin HEAD", "git -C ~/fix push origin HEAD", "git -C ~/fix status"]
    );
    assert_eq!(brief(&home, "")["repos"], json!([]));
}

#[test]
fn a_rebase_costs_one_warning_and_repeats_no_commit() {
    let home = shop();
    home.git("shop", "switch --quiet --create topic");
    commit(&home, "shop", "a", "Told before");
    brief(&home, "");
    home.git("shop", "switch --quiet main");
    commit(&home, "shop", "b", "New on main");
    home.git("shop", "rebase --quiet main topic");
    let briefing = brief(&home, "");
    assert_eq!(each(&briefing["repos"][0]["commits"], "subject"), ["New on main"]);
    assert_eq!(warnings(&briefing), ["topic in ~/shop was rebased, amended or reset"]);

    home.git("shop", "commit --quiet --amend --message Reworded");
    home.git("shop", "reflog expire --expire=now --all");
    home.git("shop", "gc --quiet --prune=now");
    let briefing = brief(&home, "");
    assert_eq!(
        (each(&briefing["repos"][0]["commits"], "subject"), warnings(&briefing).len()),
        (vec!["Reworded"], 1)
    );

    std::fs::remove_dir_all(home.path("shop")).unwrap();
    assert_eq!([brief(&home, ""), brief(&home, "")].map(|briefing| warnings(&briefing).len()), [1, 0]);
}

#[test]
fn a_conflict_blocks() {
    let home = shop();
    home.git("shop", "switch --quiet --create topic");
    commit(&home, "shop", "a", "One way");
    home.git("shop", "switch --quiet main");
    commit(&home, "shop", "a", "Another");
    Ran::of(
        home.command("git", "shop").args([
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.com",
            "merge",
            "topic",
        ]),
        "",
    )
    .exited(1);
    assert_eq!(each(&brief(&home, "")["blockers"], "text"), ["A merge is half done, with 1 conflict"]);
}

#[test]
fn reading_changes_no_byte_and_runs_no_configured_program() {
    let home = shop();
    set(&home, "vaults", r#"["~/shop"]"#);
    commit(&home, "shop", ".gitattributes", "* filter=Spy diff=spy");
    let spy = format!("touch {}", home.path("ran").display());
    let keys = "filter.Spy.clean filter.Spy.process diff.spy.textconv diff.spy.command diff.external core.fsmonitor core.pager gpg.program";
    for key in keys.split(' ') {
        home.git("shop", &format!("config {key} '{spy}'"));
    }
    for key in ["filter.Spy.required", "log.showSignature"] {
        home.git("shop", &format!("config {key} true"));
    }
    // The same size makes git compare the content, and the same content makes it want to refresh its index.
    home.write("shop/README.md", "pohs\n");
    home.write("shop/api/main.rs", "shop\n");
    let before = contents(&home.path("shop"));
    let briefing = brief(&home, "");
    assert_eq!(
        (&briefing["repos"][0]["worktrees"][0]["uncommitted"], warnings(&briefing).len()),
        (&json!(["README.md"]), 0)
    );
    assert!(!home.path("ran").exists() && before == contents(&home.path("shop")));
}

#[test]
fn an_old_branch_that_is_checked_out_is_no_news() {
    let home = shop();
    let mut git = home.command("git", "shop");
    git.env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z").args([
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.com",
    ]);
    let old = Ran::of(git.args(["commit-tree", "-m", "Ancient", "-p", "HEAD", "HEAD^{tree}"]), "")
        .succeeded()
        .stdout;
    brief(&home, "");
    home.git("shop", &format!("branch old {old}"));
    assert_eq!(brief(&home, "")["repos"], json!([]));
}
