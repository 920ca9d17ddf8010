//! Taking over, cancelling, cleaning, and worktrees that vanish.

use serde_json::json;

use super::{BRANCH, FIX, WORKTREE, approve, committed, run, start, wait_for, workshop};

const HANG: &str = "echo half > half.txt; touch ~/hanging; sleep 600";

#[test]
fn a_task_taken_over_by_hand_is_verified_and_committed_with_the_users_change() {
    let home = workshop(HANG);
    approve(&home, "");
    let mut running = start(&home, "task run 1");
    wait_for(&home, "hanging");
    assert!(
        home.jarvis("shop", "task run 1").exited(1).stderr.contains("another Jarvis is working on task 1")
    );
    assert_eq!(home.json("shop", "task open 1")["worktree"], json!(home.path(WORKTREE)));
    running.wait().unwrap();
    assert_eq!(home.json("shop", "work --once")["tasks"], json!([]));

    home.write(&format!("{WORKTREE}/README.md"), "right by hand\n");
    home.git(WORKTREE, "commit --quiet --all --message mine");
    let task = home.jarvis("shop", "task retry 1 --verify-only --json").json();
    assert_eq!((&task["checks"][0]["status"], &task["outcome"]), (&json!("met"), &json!("unverified")));
    assert_eq!(home.git("shop", &format!("log --format=%s main..{BRANCH}")), "Make it right\nmine");
    assert_eq!(committed(&home, "half.txt"), "half");
}

#[test]
fn cancelling_ends_the_agent_and_cleaning_leaves_its_work() {
    let home = workshop(HANG);
    approve(&home, "");
    let mut running = start(&home, "task run 1");
    wait_for(&home, "hanging");
    assert_eq!(home.json("shop", "task cancel 1")["state"], "cancelled");
    running.wait().unwrap();
    assert_eq!(
        home.json("shop", "task clean")["kept"][0]["reason"],
        "it holds work that is not on jarvis/task-1"
    );
    assert!(home.jarvis("shop", "task diff 1").stdout.contains("+half"));

    home.commit_all(WORKTREE);
    assert_eq!(home.json("shop", "task clean")["removed"], json!([1]));
    assert_eq!((committed(&home, "half.txt"), home.path(WORKTREE).exists()), ("half".into(), false));
}

#[test]
fn cleaning_keeps_a_commit_that_is_on_no_branch() {
    let home = workshop(FIX);
    approve(&home, "");
    run(&home);
    home.git(WORKTREE, "checkout --quiet --detach");
    home.git(WORKTREE, "commit --quiet --allow-empty --message mine");
    assert_eq!(home.json("shop", "task clean")["removed"], json!([]));
}

#[test]
fn a_cleaned_task_can_be_tried_again_from_its_branch() {
    let home = workshop("echo $number >> README.md");
    super::card(&home, "shop", "send_backs = 0");
    approve(&home, "");
    assert_eq!(run(&home)["outcome"], "partial");
    assert_eq!(home.json("shop", "task clean 1")["removed"], json!([1]));
    home.jarvis("shop", "task retry 1").exited(1);
    assert_eq!(committed(&home, "README.md"), "shop\n1\n2");
}

#[test]
fn a_vanished_worktree_is_noticed_and_its_work_comes_back() {
    let home = workshop(FIX);
    home.script_agent("work-1", "echo half > half.txt; exit 1");
    approve(&home, "");
    run(&home);
    std::fs::remove_dir_all(home.path(WORKTREE)).unwrap();
    assert_eq!(
        home.json("shop", "task show 1")["warnings"],
        json!([format!("its worktree ~/{WORKTREE} is gone")])
    );
    assert!(run(&home)["standing"].as_str().unwrap().contains("is gone"));
    assert_eq!(run(&home)["changed"], json!(["README.md", "half.txt"]));
}

#[test]
fn a_branch_that_someone_else_moved_is_not_undone_without_a_word() {
    let foreign = "git -C ~/shop -c user.name=T -c user.email=t@example.com";
    let home = workshop(&format!(
        "{FIX}; unset GIT_DIR; touch ~/shop/theirs; {foreign} add theirs; {foreign} commit -qm theirs; {foreign} update-ref refs/heads/{BRANCH} HEAD"
    ));
    approve(&home, "");
    assert!(run(&home)["standing"].as_str().unwrap().starts_with("blocked: someone moved jarvis/task-1"));
    assert_eq!(home.git("shop", &format!("log -1 --format=%s {BRANCH}")), "theirs");
}
