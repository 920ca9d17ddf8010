//! Repositories as people have them.

use serde_json::json;

use super::{BRANCH, FIX, WORKTREE, append, approve, card, committed, run, workshop};

#[test]
fn the_users_filters_run_as_the_base_commit_chooses() {
    let home = workshop(&format!(
        "{FIX}; cat a.secret > seen; echo word > b.secret; echo word > c.txt; echo '*.txt filter=wrap' > .gitattributes"
    ));
    home.git("shop", "config filter.wrap.clean 'echo wrapped; cat'");
    home.git("shop", "config filter.wrap.smudge 'grep -v wrapped'");
    home.write("shop/.gitattributes", "*.secret filter=wrap\n");
    home.write("shop/a.secret", "plain\n");
    home.commit_all("shop");
    card(&home, "shop", "checks = ['! grep wrapped a.secret b.secret']");
    approve(&home, "");
    let task = run(&home);
    assert_eq!(task["changed"], json!([".gitattributes", "README.md", "b.secret", "c.txt", "seen"]));
    assert_eq!(task["outcome"], "completed");
    assert_eq!(
        ["seen", "b.secret", "c.txt"].map(|file| committed(&home, file)),
        ["plain", "wrapped\nword", "word"]
    );
}

#[test]
fn what_set_up_leaves_is_no_part_of_the_work_and_its_failure_blocks() {
    let home = workshop(&format!("cat installed && {FIX}"));
    card(&home, "shop", "setup = 'cat ../../../registry && touch installed'");
    approve(&home, "");
    assert!(run(&home)["standing"].as_str().unwrap().starts_with("blocked: the set-up command"));
    home.write("registry", "");
    assert_eq!(run(&home)["changed"], json!(["README.md"]));
}

#[test]
fn a_submodules_files_are_there_and_stay_out_of_the_commit() {
    let home = workshop(&format!("cat vendor/lib.c && {FIX}"));
    home.repository("shop/vendor", &["lib.c"]);
    home.write("shop/.gitmodules", "[submodule \"vendor\"]\npath = vendor\nurl = ../library\n");
    home.commit_all("shop");
    card(&home, "shop", "checks = ['cat vendor/lib.c']");
    approve(&home, "");
    let task = run(&home);
    assert_eq!((&task["changed"], &task["outcome"]), (&json!(["README.md"]), &json!("completed")));
}

#[test]
fn odd_names_and_deletions_are_committed_and_a_nested_repository_is_a_fault() {
    let home = workshop(&format!(
        "{FIX}; unset GIT_DIR; touch -- '-n' 'é *' 'two\nlines'; git rm -q api/main.rs; git init -q inner; touch inner/file"
    ));
    card(&home, "shop", "send_backs = 0");
    approve(&home, "");
    let task = run(&home);
    assert_eq!(task["changed"], json!(["-n", "README.md", "api/main.rs", "two\nlines", "é *"]));
    assert_eq!(
        (&task["findings"][0]["kind"], &task["outcome"]),
        (&json!("nested_repository"), &json!("partial"))
    );
}

#[test]
fn an_edit_of_the_same_size_in_the_second_of_the_checkout_is_seen() {
    let home = workshop(&format!("{FIX}; echo b > many/7"));
    (7..9).for_each(|number| home.write(&format!("shop/many/{number}"), "a\n"));
    home.commit_all("shop");
    card(&home, "shop", "checks = ['grep b many/7', 'echo c > many/8', 'grep a many/8']");
    approve(&home, "");
    let task = run(&home);
    assert_eq!((&task["changed"], &task["outcome"]), (&json!(["README.md", "many/7"]), &json!("completed")));
}

#[test]
fn a_branch_of_the_users_is_never_taken_and_the_root_is_a_setting() {
    for (taken, made) in [(BRANCH, "jarvis/task-1-2"), ("jarvis", "jarvis-task-1-3")] {
        let home = workshop(FIX);
        append(&home, ".jarvis/config/jarvis.toml", "[tasks]\nworktrees = '~/trees'\n");
        home.git("shop", &format!("branch {taken}"));
        approve(&home, "");
        let task = run(&home);
        assert_eq!((&task["branch"], &task["worktree"]), (&json!(made), &json!(home.path("trees/claude/1"))));
        assert_eq!(home.git("shop", &format!("rev-parse {taken}")), home.git("shop", "rev-parse HEAD"));
    }
}

#[test]
fn a_task_starts_from_the_commit_that_was_planned_on() {
    let home = workshop(FIX);
    approve(&home, "");
    let planned = home.git("shop", "rev-parse HEAD");
    home.write("shop/later", "");
    home.commit_all("shop");
    run(&home);
    assert_eq!(home.git(WORKTREE, "rev-parse HEAD^"), planned);
}

#[test]
fn outside_a_repository_or_without_its_agent_no_task_is_made() {
    let home = workshop(FIX);
    assert!(home.jarvis("", "task new x").exited(1).stderr.contains("is in no git repository"));
    assert!(home.jarvis("shop", "task new x --agent codex").exited(1).stderr.contains("Codex"));
    assert_eq!(home.json("shop", "task list --all")["tasks"], json!([]));
}

#[test]
fn what_the_agent_changes_in_the_set_ups_files_is_work_and_in_a_submodule_a_fault() {
    let home = workshop(&format!("{FIX}; sleep 0.05; echo mine >> lock; echo mine >> vendor/lib.c"));
    home.repository("shop/vendor", &["lib.c"]);
    home.write("shop/.gitmodules", "");
    home.commit_all("shop");
    card(&home, "shop", "setup = 'touch lock built'\nsend_backs = 0");
    approve(&home, "");
    let task = run(&home);
    assert_eq!(
        (&task["changed"], &task["findings"][0]["path"]),
        (&json!(["README.md", "lock"]), &json!("vendor"))
    );
    assert_eq!(home.json("shop", "task clean")["cleaned"], json!([]));
}

#[test]
fn a_failed_set_up_shows_no_secret_and_runs_again_after_the_user_has_looked() {
    let (home, token) = (workshop(&format!("cat built && {FIX}")), format!("ghp_{}", "a1B2".repeat(9)));
    home.write("said", &token);
    card(&home, "shop", "setup = 'touch half; cat ../../../said ../../../registry && touch built'");
    approve(&home, "");
    assert!(!run(&home).to_string().contains(&token));
    home.json("shop", "task open 1");
    home.write(&format!("{WORKTREE}/mine"), "");
    home.write("registry", "");
    assert_eq!(home.json("shop", "task retry 1")["changed"], json!(["README.md", "mine"]));
}
