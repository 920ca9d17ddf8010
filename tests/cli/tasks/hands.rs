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
        "it holds work that is not on jarvis/task-1; commit that, or cancel the task and delete the folder"
    );
    assert!(home.jarvis("shop", "task diff 1").stdout.contains("+half"));

    home.commit_all(WORKTREE);
    assert_eq!(home.json("shop", "task clean")["cleaned"], json!([1]));
    assert_eq!((committed(&home, "half.txt"), home.path(WORKTREE).exists()), ("half".into(), false));
}

#[test]
fn cleaning_keeps_a_commit_that_is_on_no_branch() {
    let home = workshop(FIX);
    approve(&home, "");
    run(&home);
    home.git(WORKTREE, "checkout --quiet --detach");
    home.git(WORKTREE, "commit --quiet --allow-empty --message mine");
    assert_eq!(home.json("shop", "task clean")["cleaned"], json!([]));
}

#[test]
fn a_cleaned_task_can_be_tried_again_from_its_branch() {
    let home = workshop("echo $number >> README.md");
    super::card(&home, "shop", "send_backs = 0");
    approve(&home, "");
    assert_eq!(run(&home)["outcome"], "partial");
    assert_eq!(home.json("shop", "task clean 1")["cleaned"], json!([1]));
    home.git("shop", &format!("switch --quiet {BRANCH}"));
    home.write("shop/mine", "mine");
    home.commit_all("shop");
    home.git("shop", "switch --quiet main");
    assert!(home.jarvis("shop", "task show 1").stderr.contains("has moved since it was verified"));
    home.jarvis("shop", "task retry 1").exited(1);
    assert_eq!(["README.md", "mine"].map(|file| committed(&home, file)), ["shop\n1\n2", "mine"]);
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

#[test]
fn work_is_kept_as_soon_as_its_agent_has_answered() {
    let home = workshop("");
    home.script_agent(
        "work-1",
        &format!("{FIX}; echo '- Check: `true`' >> ~/.jarvis/core/rules/core.md; . ~/agent/work"),
    );
    approve(&home, "");
    assert_eq!(run(&home)["hold"]["kind"], "voided");
    std::fs::remove_dir_all(home.path(WORKTREE)).unwrap();
    assert!(home.jarvis("shop", "task diff 1").stdout.contains("+right"));
}

#[test]
fn the_agents_word_does_not_hold_for_what_was_changed_by_hand() {
    let home = workshop(FIX);
    home.script_agent("plan", &testkit::stand_in::plan(None));
    super::card(&home, "shop", "checks = ['cat README.md']");
    approve(&home, "");
    assert_eq!(run(&home)["outcome"], "completed");
    assert_eq!(home.json("shop", "task cancel 1")["outcome"], "completed");
    home.write(&format!("{WORKTREE}/README.md"), "wrong\n");
    let task = home.jarvis("shop", "task retry 1 --verify-only --json").json();
    assert_eq!((&task["outcome"], &task["criteria"][0]["status"]), (&json!("partial"), &json!("unknown")));
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_not_moved() {
    let home = workshop("echo right $number >> README.md");
    approve(&home, "");
    run(&home);
    home.json("shop", "task clean");
    home.git("shop", &format!("switch --quiet {BRANCH}"));
    assert!(home.jarvis("shop", "task retry 1").exited(1).stdout.contains("switch that to another branch"));
    home.git("shop", "switch --quiet main");
    assert_eq!(run(&home)["outcome"], "completed");
}

#[test]
fn a_folder_that_was_given_up_is_not_taken_back_from_its_next_user() {
    let home = workshop(FIX);
    approve(&home, "");
    run(&home);
    home.json("shop", "task clean");
    home.write(&format!("{WORKTREE}/theirs"), "kept");
    home.json("shop", "task retry 1");
    assert_eq!(home.read(&format!("{WORKTREE}/theirs")), "kept");
}

#[test]
fn an_agent_is_ended_also_when_its_warden_is_killed() {
    let home = workshop("echo $$ > ~/agent-id; kill -KILL $PPID; sleep 600");
    home.script_agent(
        "work-1",
        "until [ -s ~/.jarvis/state/tasks/1/attempt/process ]; do sleep 0.01; done; . ~/agent/work",
    );
    approve(&home, "");
    assert_eq!(run(&home)["hold"]["kind"], "failed");
    let id = home.read("agent-id").trim().parse().unwrap();
    super::wait_until("the agent's end", || jarvis_sys::process::Running::with_id(id).is_none());
}

#[test]
fn a_moved_repository_is_named_and_its_task_goes_on_once_it_is_back() {
    let home = workshop(FIX);
    approve(&home, "");
    std::fs::rename(home.path("shop"), home.path("moved")).unwrap();
    let said = home.jarvis("moved", "task run 1").exited(1).stderr;
    assert!(said.contains("/shop is gone") && said.contains("move the repository back"), "{said}");
    std::fs::rename(home.path("moved"), home.path("shop")).unwrap();
    assert_eq!(run(&home)["outcome"], "completed");
}

#[test]
fn a_completed_task_is_reopened_only_with_a_yes() {
    let home = workshop(FIX);
    approve(&home, "");
    run(&home);
    assert_ne!(home.jarvis("shop", "task revise 1 More. --json").json()["error"], json!(null));
    assert_eq!(home.json("shop", "task show 1")["outcome"], "completed");
    assert_eq!(home.json("shop", "task revise 1 More. --yes")["state"], "planned");
}
