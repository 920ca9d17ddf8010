//! Tasks, with a shell script as the agent and no sandbox. `cargo xtask e2e tasks` has the real ones.

mod approval;
mod forge;
mod hands;
mod repositories;
mod walls;
mod waves;

use std::process::{Child, Stdio};

use serde_json::{Value, json};
use testkit::Home;
use testkit::stand_in::{answer, plan, report};

use crate::fixtures::{each, rule, set, shop};

const BRANCH: &str = "jarvis/task-1";
const WORKTREE: &str = ".jarvis-worktrees/claude/1";
const FIX: &str = "echo right > README.md";

/// Returns a shop whose agent plans a check of the README, and whose work is these shell lines.
fn workshop(work: &str) -> Home {
    let home = shop();
    set(&home, "sandbox", "'none'");
    home.script_agent("plan", &plan(Some("grep right README.md")));
    home.script_agent("work", &format!("{work}\n{}", answer(&report())));
    home
}

fn append(home: &Home, file: &str, text: &str) {
    home.write(file, format!("{}\n{text}", home.read(file)));
}

fn card(home: &Home, project: &str, keys: &str) {
    append(home, &format!(".jarvis/projects/{project}/scope.toml"), &format!("[tasks]\n{keys}\n"));
}

/// Makes a task, and has it planned and approved.
fn approve(home: &Home, options: &str) {
    let id = home.json("shop", &format!("task new 'Make it right' {options}"))["id"].clone();
    home.json("shop", &format!("task plan {id}"));
    home.json("shop", &format!("task approve {id}"));
}

fn run(home: &Home) -> Value {
    home.jarvis("shop", "task run 1 --json").json()
}

fn start(home: &Home, line: &str) -> Child {
    home.jarvis_command("shop", line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_for(home: &Home, file: &str) {
    wait_until(file, || home.path(file).exists());
}

fn wait_until(what: &str, has_come: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !has_come() {
        assert!(began.elapsed().as_secs() < 120, "{what} never came");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

fn committed(home: &Home, file: &str) -> String {
    home.git("shop", &format!("show {BRANCH}:{file}"))
}

#[test]
fn a_task_goes_from_a_request_to_a_branch_and_the_checkout_stays_as_it_was() {
    let home = workshop(FIX);
    home.write("shop/README.md", "my own edit\n");
    let before = home.git("shop", "rev-parse HEAD");
    assert_eq!(home.json("shop", "task new 'Make it right'")["id"], 1);
    let digest = home.json("shop", "task plan 1")["digest"].as_str().unwrap()[..12].to_owned();
    insta::assert_snapshot!(home.transcript("shop", "task show 1").replace(&digest, "[DIGEST]"), @r"
    exit 0
    Task 1: Make it right
    its plan waits for your approval

    Say so.
    Steps:
      1. Edit the file.
    Criteria:
      C1: It says so
          check: grep right README.md
    Sandbox: none
    Digest: [DIGEST]

    Claude Code, 0 turns
    Next: jarvis task approve 1
    ");
    insta::assert_snapshot!(home.transcript("shop", "task run 1"), @r"
    exit 1
    --- stderr
    error: task 1: its plan has not been approved

    hint: `jarvis task approve 1` does that
    ");
    home.jarvis("shop", "task approve 1").succeeded();
    home.jarvis("shop", "task run 1").succeeded();
    insta::assert_snapshot!(home.transcript("shop", "task show 1") + &home.transcript("shop", "task list"), @r"
    exit 0
    Task 1: Make it right
    completed

        It says so now.

    Criteria:
      met     C1: It says so
              its check passed
    Checks that Jarvis ran:
      passed  grep right README.md (C1)
    All of this ran with no sandbox.

    Branch jarvis/task-1: 1 file changed.
    Worktree ~/.jarvis-worktrees/claude/1
    Claude Code, 1 attempt, 0 turns
    Next: jarvis task diff 1
    exit 0
    ID  TASK           PROJECT  COST  STANDING
    1   Make it right  shop     -     completed
    ");

    assert_eq!(committed(&home, "README.md"), "right");
    assert_eq!(home.git("shop", &format!("rev-parse {BRANCH}^ HEAD")), format!("{before}\n{before}"));
    assert_eq!(home.read("shop/README.md"), "my own edit\n");
    assert_eq!(home.git(WORKTREE, "status --porcelain"), "");
    assert!(home.jarvis("shop", "task diff 1").stdout.ends_with("-shop\n+right\n"));
    assert!(home.jarvis("shop", "task logs -f 1").stdout.ends_with("Task 1: completed\n"));
}

#[test]
fn what_rests_on_the_agents_word_or_passed_before_is_shown_as_such() {
    for (check, outcome, told) in [
        (None, "unverified", "on the agent's word alone: I looked."),
        (Some("cat README.md"), "completed", "its check passed, and did so before the change too"),
        (Some("grep wrong README.md"), "partial", "its check failed, though the agent called it met"),
    ] {
        let home = workshop(FIX);
        home.script_agent("plan", &plan(check));
        approve(&home, "");
        assert_eq!(run(&home)["outcome"], outcome);
        assert!(home.jarvis("shop", "task show 1").stdout.contains(told));
        assert_eq!(home.jarvis("shop", "").stdout.contains("jarvis task retry 1"), outcome != "completed");
    }
}

#[test]
fn checks_run_on_exactly_what_is_committed() {
    let home = workshop(&format!("{FIX}; echo /ignored > .gitignore; touch ignored"));
    card(
        &home,
        "shop",
        "checks = ['echo spoilt > README.md', 'grep right README.md', 'cat ignored']\nsend_backs = 0",
    );
    card(&home, "web", "checks = ['exit 1']");
    append(&home, ".jarvis/projects/api/rules/api.md", &rule("API-002", "- Check: `exit 1`"));
    approve(&home, "");
    let task = run(&home);
    assert_eq!(each(&task["checks"], "status"), ["met", "met", "not_met"]);
    assert_eq!((&task["outcome"], committed(&home, "README.md")), (&json!("partial"), "right".into()));
}

#[test]
fn a_packages_checks_run_in_its_folder_once_it_changes() {
    let home = workshop(&format!("{FIX}; echo new > web/src/app.ts"));
    card(&home, "web", "checks = ['grep new src/app.ts']");
    append(&home, ".jarvis/projects/web/rules/web.md", &rule("WEB-003", "- Check: `cat ui/button.tsx`"));
    approve(&home, "");
    let task = run(&home);
    assert_eq!(
        (each(&task["checks"], "folder"), &task["outcome"]),
        (vec!["", "web", "web"], &json!("completed"))
    );
}

#[test]
fn a_change_out_of_bounds_is_partial_and_a_secret_is_never_committed() {
    let home = workshop(&format!("{FIX}; echo x >> api/main.rs; echo PORT=3000 > .env.test"));
    approve(&home, "--paths '*.md' --paths '.env*'");
    let task = run(&home);
    assert_eq!((each(&task["findings"], "path"), &task["outcome"]), (vec!["api/main.rs"], &json!("partial")));
    assert!(home.read("agent/work-3.prompt").contains("api/main.rs: the task may change only *.md"));

    let token = format!("ghp_{}", "a1B2".repeat(9));
    let home = workshop(&format!("echo right {token} > README.md"));
    approve(&home, "");
    let task = run(&home);
    assert_eq!((each(&task["findings"], "kind"), &task["outcome"]), (vec!["secret"], &json!("partial")));
    assert_eq!(committed(&home, "README.md"), "shop");
    assert!(!(task.to_string() + &home.jarvis("shop", "task logs 1").stdout).contains(&token));
    assert_eq!(home.json("shop", "task clean")["kept"][0]["id"], 1);
}

#[test]
fn an_agent_that_needs_the_user_blocks_and_is_told_the_answer() {
    let home = workshop(FIX);
    let mut blocked = report();
    blocked["blocked_on"] = "Which word is right?".into();
    home.script_agent("work-1", &answer(&blocked));
    approve(&home, "");
    assert_eq!(run(&home)["outcome"], "blocked");
    assert!(home.jarvis("shop", "").stdout.contains("blocked: Which word is right?"));
    assert_eq!(home.json("shop", "task retry 1 'The word is right.'")["outcome"], "completed");
    assert!(home.read("agent/work-2.prompt").contains("- The word is right."));
}

#[test]
fn an_agent_that_dies_is_reported_with_its_last_words() {
    let home = workshop("echo 'Please log in' >&2; exit 3");
    approve(&home, "");
    assert_eq!(run(&home)["standing"], "blocked: Claude Code exited with 3 and no answer: Please log in");
}

#[test]
fn lessons_become_notes_only_with_a_yes() {
    let (home, mut learnt) = (workshop(""), report());
    learnt["lessons"] = json!(["Tests need Node 20.", "The cart is slow.", "Nothing much."]);
    home.script_agent("work", &format!("{FIX}; {}", answer(&learnt)));
    approve(&home, "");
    run(&home);
    assert_eq!(home.json("shop", "remember --list")["notes"], json!([]));
    home.json("shop", "task lessons 1 --accept 1 --reject 3");
    home.json("shop", "task lessons 1 --accept 2 --text 'Sums take a second.' --key speed");
    assert_eq!(
        each(&home.json("shop", "remember --list")["notes"], "text"),
        ["Sums take a second.", "Tests need Node 20."]
    );
    assert_eq!(home.json("shop", "")["tasks"], json!([]));
}

#[test]
fn a_briefing_tells_once_of_an_ended_task_and_always_of_one_that_waits() {
    let home = workshop(FIX);
    approve(&home, "");
    run(&home);
    home.json("shop", "task new 'Do more'");
    home.json("shop", "task plan 2");
    let [first, second] = [(); 2].map(|()| home.json("shop", "brief --only ledger"));
    assert_eq!(
        each(&first["ledger"]["tasks"], "standing"),
        ["completed", "its plan waits for your approval"]
    );
    assert_eq!(each(&first["next"], "command"), ["jarvis task approve 2"]);
    assert_eq!(each(&second["ledger"]["tasks"], "title"), ["Do more"]);
    assert_eq!(home.json("shop", "log --recurring")["recurring"], json!([]));
}

#[test]
fn several_workers_take_each_task_once() {
    let home = workshop("");
    home.script_agent("work", &format!("{FIX}; echo ${{PWD##*/}} >> ~/worked; {}", answer(&report())));
    (0..4).for_each(|_| approve(&home, ""));
    home.json("shop", "task new 'Only plan this'");
    for mut worker in [(); 3].map(|()| start(&home, "work --once --jobs 2")) {
        assert!(worker.wait().unwrap().success());
    }
    let worked = home.read("worked");
    let mut worked = Vec::from_iter(worked.lines());
    worked.sort_unstable();
    assert_eq!(worked, ["1", "2", "3", "4"]);
    let standings = [vec!["completed"; 4], vec!["its plan waits for your approval"]].concat();
    assert_eq!(each(&home.json("shop", "task list")["tasks"], "standing"), standings);
}

#[test]
fn a_fault_in_the_table_is_named_with_its_line() {
    for (keys, fault) in [
        ("agent = 'cursor'", "this is no agent"),
        ("max_cost_usd = 0", "expected a sum of dollars above 0"),
        ("worktrees = '~/trees'", "all worktrees share one folder"),
        ("check = ['make']", "write `checks`"),
    ] {
        let home = workshop(FIX);
        card(&home, "shop", keys);
        let line = home.read(".jarvis/projects/shop/scope.toml").lines().count();
        let said = home.jarvis("shop", "task new x").exited(1).stderr;
        assert!(said.contains(&format!("scope.toml:{line}")) && said.contains(fault), "{said}");
    }
    let home = workshop(FIX);
    card(&home, "shop", "modle = 'x'");
    assert!(home.jarvis("shop", "task new x").succeeded().stderr.contains("`model`"));
}
