//! What happens to a pull request after it is opened.

use serde_json::json;
use testkit::stand_in::{answer, report};

use super::{BRANCH, Shop};

const MORE: &str = "echo right $number >> README.md";

#[test]
fn reviews_and_comments_of_writers_give_one_more_commit_and_one_reply() {
    let shop = Shop::new(MORE).approved();
    shop.forge.review("shop", 2, "writer", ("REQUEST_CHANGES", "Too short."), Some("Say it twice."));
    shop.forge.review("shop", 2, "owner", ("PENDING", "Unsent body."), Some("Unsent line."));
    shop.forge.review("shop", 2, "stranger", ("COMMENT", "Strange body."), Some("Strange line."));
    shop.forge.say("shop", 2, "stranger", "Strange comment.");
    shop.tell(2, "owner", "And again.");
    let prompt = shop.home.read("agent/work-2.prompt");
    assert!(
        prompt.contains(
            "- owner: And again.\n- writer: Too short.\n- writer, on README.md, line 1: Say it twice.\n"
        ),
        "{prompt}"
    );
    assert!(!prompt.contains("Unsent") && !prompt.contains("Strange"));
    assert_eq!(shop.pushed("README.md"), "shop\nright 1\nright 2");

    shop.forge.review("shop", 2, "writer", ("APPROVED", "Fine."), None);
    shop.work();
    let replies = shop.forge.said("shop", 2);
    assert!(
        replies.len() == 1 && replies[0].starts_with("Pushed ") && replies[0].contains("Say it twice."),
        "{replies:?}"
    );
}

#[test]
fn failed_ci_is_input_three_times_in_a_row() {
    let shop = Shop::new(MORE).approved();
    for _ in 0..4 {
        shop.forge.fail_ci("shop", 2, "The linter objects.");
        shop.work();
    }
    assert!(shop.home.read("agent/work-4.prompt").contains("CI's job build failed: The linter objects."));
    assert!(
        shop.last_said(2).starts_with("CI still fails") && !shop.home.path("agent/work-5.prompt").exists()
    );
}

#[test]
fn feedback_beyond_the_plan_waits_for_a_fresh_one() {
    let (shop, mut beyond) = (Shop::new(MORE).approved(), report());
    beyond["blocked_on"] = "Beyond the plan: that is a new feature.".into();
    shop.home.script_agent("work-2", &answer(&beyond));
    assert_eq!(shop.tell(2, "owner", "Add a cart.")["state"], "planned");
    assert!(shop.home.read("agent/plan-2.prompt").contains("owner: Add a cart."));
    assert_eq!(shop.tell(2, "owner", &shop.forge.approval("shop", 2).unwrap())["outcome"], "completed");
    assert_eq!(
        (shop.pushed("README.md"), shop.forge.issue("shop", 3)),
        ("shop\nright 1\nright 3".into(), json!(null))
    );
}

#[test]
fn a_persons_commits_are_kept_and_are_not_held_against_the_agent() {
    let shop = Shop::new(MORE);
    crate::tasks::card(&shop.home, "shop", "paths = ['README.md']");
    let shop = shop.approved();
    shop.push_as_person("main", "echo main > of-main");
    shop.push_as_person(BRANCH, "git merge -q --no-edit origin/main; echo one > theirs");
    // Another commit arrives while the agent works.
    let meanwhile = "(unset GIT_DIR; cd ~/clone; echo two >> theirs; git -c user.name=T -c user.email=t@example.com commit -qam more; git push -q origin HEAD)";
    shop.home.script_agent("work-2", &format!("cat theirs > ~/seen; {meanwhile}; . ~/agent/work"));
    let task = shop.tell(2, "owner", "Again.");
    assert_eq!((&task["outcome"], &task["changed"]), (&json!("completed"), &json!(["README.md", "theirs"])));
    assert_eq!(
        [shop.home.read("seen"), shop.pushed("theirs"), shop.pushed("README.md")],
        ["one\n", "one\ntwo", "shop\nright 1\nright 2"]
    );
}

#[test]
fn a_push_that_comes_too_late_is_merged_verified_and_told_once() {
    let shop = Shop::new(MORE).approved();
    shop.push_as_person(BRANCH, "echo one > theirs");
    // The forge shows that commit only once Jarvis has made its own, and is refused.
    let (theirs, own) = (shop.home.git("clone", "rev-parse HEAD"), shop.home.git("clone", "rev-parse HEAD^"));
    shop.home.git("forge/shop.git", &format!("update-ref refs/heads/{BRANCH} {own}"));
    let hook = format!(
        "#!/bin/sh\n[ -e raced ] && exit 0; touch raced; echo {theirs} > refs/heads/{BRANCH}; exit 1\n"
    );
    shop.home.write("forge/shop.git/hooks/pre-receive", hook);
    jarvis_sys::fs::set_executable(&shop.home.path("forge/shop.git/hooks/pre-receive"), true).unwrap();
    shop.tell(2, "owner", "Again.");
    assert_eq!([shop.pushed("theirs"), shop.pushed("README.md")], ["one", "shop\nright 1\nright 2"]);
    let replies = shop.forge.said("shop", 2);
    assert!(replies.len() == 1 && replies[0].contains("owner: Again."), "{replies:?}");
}

#[test]
fn a_rewritten_branch_is_never_forced_back() {
    let shop = Shop::new(MORE).approved();
    shop.push_as_person(BRANCH, "git reset -q --soft HEAD^");
    assert_eq!(shop.tell(2, "owner", "Again.")["outcome"], "blocked");
    assert!(shop.last_said(2).contains("was rewritten on the forge"));
    shop.home
        .git(super::WORKTREE, &format!("reset --quiet --hard {}", shop.home.git("clone", "rev-parse HEAD")));
    shop.tell(2, "owner", "/jarvis retry");
    assert_eq!(
        shop.home.git("forge/shop.git", &format!("log --format=%s main..{BRANCH}")),
        "Make it right\ntheirs"
    );
}

#[test]
fn a_commit_that_a_person_dropped_is_not_pushed_again() {
    let shop = Shop::new(MORE).approved();
    let first = shop.home.git("forge/shop.git", &format!("rev-parse {BRANCH}"));
    shop.forge.review("shop", 2, "owner", ("COMMENT", "Again.\n/jarvis retry"), None);
    shop.work();
    assert!(shop.home.read("agent/work-2.prompt").contains("owner: Again."));
    shop.home.git("forge/shop.git", &format!("update-ref refs/heads/{BRANCH} {first}"));
    assert_eq!(shop.tell(2, "owner", "Once more.")["outcome"], "blocked");
    assert_eq!(shop.pushed("README.md"), "shop\nright 1");
}

#[test]
fn a_base_that_now_conflicts_is_reported_once() {
    let shop = Shop::new(MORE).approved();
    for (lines, told) in [("echo a > other", 0), ("echo left > README.md", 1), ("echo b > other", 1)] {
        shop.push_as_person("main", lines);
        shop.work();
        assert_eq!(shop.forge.said("shop", 2).len(), told);
    }
    assert!(shop.last_said(2).contains("now conflicts in:\n\n- README.md"));
}
