//! Waves. Each job here is a shell line, which the stand-in for the agent runs.

use serde_json::{Value, json};
use testkit::stand_in::{answer, report};
use testkit::{Home, Ran};

use super::{append, start, wait_for, workshop};
use crate::fixtures::{each, piped, rule};

const DO_THE_JOB: &str = r#"eval "$(grep -m 1 '^: ' "$prompt")""#;
const HOLD: &str = "touch $HOME/held; while [ ! -e $HOME/go ]; do sleep 0.02; done";

fn site() -> Home {
    let home = workshop("");
    let mut own = report();
    own["account"] = json!({"tried": ["a table"], "rejected": ["a cache: it was slower"], "not_run": [], "next": "profile it"});
    home.script_agent("work", &format!("{DO_THE_JOB}\n{}", answer(&own)));
    home.script_agent("lead", &answer(&json!({"summary": "The goal is reached.", "tasks": []})));
    home
}

/// Returns a task that is completed once there is a file of its name.
fn task(name: &str, line: &str, keys: &str) -> String {
    format!("[[task]]\nname = '{name}'\njob = ': {name}; {line}'\nchecks = ['test -f {name}']\n{keys}\n")
}

fn approve(home: &Home, options: &str, tasks: &[String]) {
    home.write("wave.toml", format!("goal = 'Make it fast'\n{}", tasks.concat()));
    home.json("shop", &format!("wave new --file ../wave.toml {options}"));
    home.json("shop", "wave approve W1");
}

fn run(home: &Home) -> Value {
    home.jarvis("shop", "wave run W1 --json").json()
}

fn leads(tasks: Value) -> String {
    answer(&json!({"summary": "Two steps.", "tasks": tasks}))
}

fn entry(name: &str, line: &str, after: &[&str]) -> Value {
    let criteria = json!([{"text": "It is there", "check": format!("test -f {name}")}]);
    json!({"name": name, "job": format!(": {name}; {line}"), "role": null, "after": after, "paths": [], "criteria": criteria})
}

#[test]
fn one_approval_covers_the_list_and_dependents_start_from_their_predecessors_merged() {
    let home = site();
    let tasks = [
        task("both", "cat a b > both", "after = ['a', 'B']"),
        task("a", "echo 1 > a", "max_cost_usd = 1"),
        task("b", "echo 2 > b", "paths = ['b']"),
    ];
    home.write("wave.toml", format!("goal = 'Make it fast'\nmax_cost_usd = 10\n{}", tasks.concat()));
    let digest =
        home.json("shop", "wave new --file ../wave.toml")["digest"].as_str().unwrap()[..12].to_owned();
    let shown = home.transcript("shop", "wave show W1") + &home.transcript("shop", "wave run W1");
    insta::assert_snapshot!(shown.replace(&digest, "[DIGEST]").replace(&home.git("shop", "rev-parse --short=12 HEAD"), "[BASE]"), @r#"
    exit 0
    W1: Make it fast
    its list waits for your approval

    3 tasks, 2 at a time, from [BASE], for at most $10.00, of which $1.00 is for the next wave's lead.
    a: on Claude Code, $1.00, 150,000 tokens
      Job: : a; echo 1 > a
      C1: Its check passes
          check: test -f a
    b: on Claude Code, $4.00, 150,000 tokens
      Job: : b; echo 2 > b
      May change: b
      C1: Its check passes
          check: test -f b
    both: on Claude Code, $4.00, 150,000 tokens, after a and b
      Job: : both; cat a b > both
      C1: Its check passes
          check: test -f both
    Sandbox: none
    Digest: [DIGEST]

    Next: jarvis wave approve W1
    exit 1
    --- stderr
    error: W1 has not been approved

    hint: `jarvis wave approve W1` does that
    "#);
    home.jarvis("shop", "work --once").succeeded();
    assert_eq!(home.json("shop", "task list")["tasks"], json!([]));
    home.jarvis("shop", "wave approve W1 --digest 0123456").exited(1);
    assert_eq!(each(&home.json("shop", "approve")["pending"], "id"), ["A1"]);
    home.jarvis("shop", "approve A1").succeeded();
    insta::assert_snapshot!(home.jarvis("shop", "wave run W1").succeeded().stdout, @r#"
    W1: Make it fast
    ended, with 3 of 3 tasks completed

    NAME  TASK  ROLE  AGENT   BRANCH         COST  STANDING
    a     1     -     claude  jarvis/task-1  -     completed
    b     2     -     claude  jarvis/task-2  -     completed
    both  3     -     claude  jarvis/task-3  -     completed

    a:
        Tried: a table
        Rejected: a cache: it was slower
        Next: profile it

    b:
        Tried: a table
        Rejected: a cache: it was slower
        Next: profile it

    both:
        Tried: a table
        Rejected: a cache: it was slower
        Next: profile it

    ROLE    TASKS  ACCEPTED  COST  PER ACCEPTED
    worker  3      3         -     -
    Next: jarvis wave show W2
    "#);
    assert_eq!(home.git("shop", "show jarvis/task-3:both"), "1\n2");
    assert_eq!(home.json("shop", "task show 3")["changed"], json!(["both"]));
    assert!(home.read("agent/work-3.prompt").contains("- a: : a; echo 1 > a\n  - Tried: a table"));
    assert_eq!(home.json("shop", "wave show W2")["standing"], "its lead proposes no further task");
    assert_eq!(home.git("shop", "status --porcelain"), "");
}

#[test]
fn a_conflict_or_a_failure_blocks_what_follows_and_the_handoff_tells_of_all() {
    let home = site();
    piped(&home, "shop", "handoff write", "## Pitfalls\nMy own words.\n").succeeded();
    let tasks = [
        task("a", "touch a; echo 1 > README.md", ""),
        task("b", "touch b; echo 2 > README.md", ""),
        task("both", "touch both", "after = ['a', 'b']"),
        task("last", "touch last", "after = 'both'"),
        task("bad", "touch other", ""),
        task("sequel", "touch sequel", "after = 'bad'"),
    ];
    approve(&home, "--parallel 1", &tasks);
    assert_eq!(
        each(&home.jarvis("shop", "wave run W1 --json").exited(1).json()["tasks"], "outcome"),
        ["completed", "completed", "blocked", "blocked", "partial", "blocked"]
    );
    insta::assert_snapshot!(home.read(".jarvis/projects/shop/HANDOFF.md"), @r"
    ## Pitfalls
    My own words.

    <!-- jarvis:begin wave -->
    ## Waves
    Jarvis replaces this block after each wave, so write outside it. Below each task stand its worker's words.

    Goal: Make it fast
    Next: `jarvis wave show W2` has the next wave.

    - W1 both: blocked, as b conflicts with a in README.md. Job: : both; touch both
    - W1 last: blocked, as both is not completed. Job: : last; touch last
    - W1 bad (task-3, jarvis/task-3): partial. Job: : bad; touch other
      - Jarvis: `test -f bad` failed
      - Tried: a table
      - Rejected: a cache: it was slower
      - Next: profile it
    - W1 sequel: blocked, as bad is not completed. Job: : sequel; touch sequel
    - W1 a (task-1, jarvis/task-1): completed. Job: : a; touch a; echo 1 > README.md
      - Tried: a table
      - Rejected: a cache: it was slower
      - Next: profile it
    - W1 b (task-2, jarvis/task-2): completed. Job: : b; touch b; echo 2 > README.md
      - Tried: a table
      - Rejected: a cache: it was slower
      - Next: profile it
    <!-- jarvis:end wave -->
    ");
    let told = home.read("agent/lead-1.prompt");
    assert!(
        [
            "My own words.",
            "b conflicts with a in README.md",
            "Rejected: a cache: it was slower",
            "task-1, task-2"
        ]
        .iter()
        .all(|words| told.contains(words)),
        "{told}"
    );

    home.write(".jarvis-worktrees/claude/3/bad", "");
    home.jarvis("shop", "task retry 3 --verify-only").succeeded();
    assert_eq!(run(&home)["tasks"][5]["outcome"], "completed");
    assert_eq!(
        home.read(".jarvis/projects/shop/HANDOFF.md")
            .matches("sequel (task-5, jarvis/task-5): completed")
            .count(),
        1
    );
    assert!(
        home.jarvis("shop", "")
            .stdout
            .contains("both can start once its predecessors are merged on a branch jarvis/task-w1-both")
    );
    home.git("shop", "worktree add --quiet -b jarvis/task-w1-both ../merging jarvis/task-1");
    home.git("merging", "merge --quiet -X theirs jarvis/task-2");
    assert_eq!(run(&home)["accepted"], 6);
    assert_eq!(each(&home.json("shop", "wave list")["waves"], "id"), ["W1", "W2"]);

    home.write("wave.toml", task("other", "touch other", ""));
    ["new Another --file ../wave.toml --no-next", "approve W3", "run W3"]
        .iter()
        .for_each(|verb| drop(home.json("shop", &format!("wave {verb}"))));
    assert!(home.read(".jarvis/projects/shop/HANDOFF.md").contains("W1 bad (task-3"));
}

#[test]
fn a_lead_proposes_in_a_clean_context_and_the_next_wave_builds_on_the_last() {
    let home = site();
    home.script_agent("lead-1", &leads(json!([entry("a", "", &["b"]), entry("b", "", &["a"])])));
    home.script_agent("lead-2", &leads(json!([entry("a", "touch a", &[]), entry("b", "touch b", &[])])));
    home.script_agent("lead-3", &leads(json!([entry("a", "echo 1 > a", &[])])));
    home.script_agent("lead-4", &leads(json!([entry("more", "cat a > more", &["task-3"])])));
    assert_eq!(
        each(&home.json("shop", "wave new 'Make it fast' --max-cost 10")["tasks"], "name"),
        ["a", "b"]
    );
    assert!(home.read("agent/lead-2.prompt").contains("these tasks wait for each other"));
    assert!(home.jarvis("shop", "task retry 1").exited(1).stderr.contains("task 1 only proposed a wave"));
    assert_eq!(home.json("shop", "wave revise W1 'Leave b out'")["tasks"][0]["max_cost_usd"], 9.0);
    assert!(home.read("agent/lead-3.prompt").contains("Leave b out"));
    assert_eq!(each(&home.json("shop", "approve")["pending"], "id"), ["A2"]);
    home.json("shop", "wave approve W1");
    assert_eq!(home.json("shop", "wave run W1")["followed_by"], "W2");
    assert!(
        home.jarvis("shop", "").stdout.contains("Wave W2 (Make it fast): its list waits for your approval.")
    );
    home.json("shop", "wave approve W2");
    home.jarvis("shop", "work --once").succeeded();
    assert_eq!(home.git("shop", "show jarvis/task-5:more"), "1");
    assert_eq!(each(&home.json("shop", "wave list")["waves"], "state"), ["ended", "ended", "ended"]);
    assert!(!home.path(".jarvis-worktrees/claude/1").exists());
}

#[test]
fn no_more_run_at_a_time_than_was_approved() {
    let home = site();
    let names = ["a", "b", "c", "d", "e"];
    // Each waits for company, so the test also fails if they run one by one.
    let line = "echo in >>$HOME/log; until [ $(grep -c in $HOME/log) -ge 2 ]; do sleep 0.02; done; sleep 0.1; echo out >>$HOME/log";
    approve(
        &home,
        "--parallel 2 --no-next",
        &names.map(|name| task(name, &format!("{line}; touch {name}"), "")),
    );
    assert_eq!(home.json("shop", "work --once --jobs 8")["waves"][0]["accepted"], 5);
    let log = home.read("log");
    let at_once = log.lines().scan(0, |count, line| {
        *count += if line == "in" { 1 } else { -1 };
        Some(*count)
    });
    assert_eq!(at_once.max(), Some(2));
}

#[test]
fn editing_a_rule_needs_one_new_approval_and_loses_no_work() {
    let home = site();
    approve(
        &home,
        "--no-next",
        &[task("a", &format!("touch a; {HOLD}"), ""), task("b", "touch b", "after = 'a'")],
    );
    let mut running = start(&home, "wave run W1");
    wait_for(&home, "held");
    append(&home, ".jarvis/projects/shop/rules/shop.md", &rule("SHOP-009", ""));
    home.write("go", "");
    assert_eq!(running.wait().unwrap().code(), Some(1));
    assert_eq!(
        home.json("shop", "wave show W1")["standing"],
        "needs your approval again, since rule SHOP-009 was added"
    );
    home.jarvis("shop", "wave run W1").exited(1);
    home.json("shop", "wave approve W1");
    assert_eq!(run(&home)["accepted"], 2);
    assert!(!home.path("agent/work-3.prompt").exists());
}

#[test]
fn a_killed_wave_goes_on_and_a_cancelled_one_does_not() {
    for is_cancelled in [false, true] {
        let home = site();
        approve(
            &home,
            "--no-next",
            &[
                task("a", "touch a", ""),
                task("b", &format!("{HOLD}; touch b"), "after = 'a'"),
                task("c", "touch c", "after = 'b'"),
            ],
        );
        let mut running = start(&home, "wave run W1");
        wait_for(&home, "held");
        assert!(
            home.jarvis("shop", "wave run W1").exited(1).stderr.contains("another Jarvis is working on W1")
        );
        if is_cancelled {
            assert_eq!(home.json("shop", "wave cancel W1")["state"], "cancelled");
        } else {
            running.kill().unwrap();
        }
        running.wait().unwrap();
        home.write("go", "");
        home.jarvis("shop", "work --once").succeeded();
        let wanted: &[_] = if is_cancelled { &["completed", "cancelled"] } else { &["completed"; 3] };
        assert_eq!(each(&home.json("shop", "task list")["tasks"], "standing"), wanted);
    }
}

#[test]
fn a_role_gives_its_brief_and_holds_its_worker_to_its_files() {
    let home = site();
    home.write(
        ".jarvis/projects/shop/roles/scribe.md",
        "---\nagent: claude\nmodel: small-one\nwrite: [notes]\n---\nYou write notes only.\n",
    );
    approve(&home, "--no-next", &[task("notes", "touch notes; echo x > README.md", "role = 'Scribe'")]);
    assert_eq!(run(&home)["tasks"][0]["model"], "small-one");
    assert!(home.read("agent/work-1.prompt").contains("You write notes only."));
    let findings = &home.json("shop", "task show 1")["findings"];
    assert_eq!((each(findings, "path"), each(findings, "kind")), (vec!["README.md"], vec!["outside_paths"]));
}

#[test]
fn an_unsound_list_names_its_line_and_makes_no_wave() {
    let home = site();
    let lists = [
        task("a", "", "after = 'z'"),
        task("a", "", "") + &task("A", "", ""),
        task("a", "", "afer = 'b'"),
        task("a", "", "role = 'wizard'"),
        task("a", "", "agent = 'codex'"),
        task("a", "", "max_cost_usd = 5"),
        "[[task]]\nname = 'a'\njob = 'Do it'\ncriteria = ['It is good']".into(),
    ];
    let refusal = |list: String| {
        home.write("shop/wave.toml", list);
        home.transcript("shop", "wave new Goal --max-cost 5 --file wave.toml")
            .replace("\n\n", "\n")
            .replace("exit 1\n--- stderr\n", "")
    };
    insta::assert_snapshot!(lists.map(refusal).concat(), @r#"
    error: wave.toml:1: task `a` comes after `z`, and there is no such task
    hint: each [[task]] needs a `name`, a `job` and `checks`, and its `after` names other tasks
    error: wave.toml:6: two tasks are named `a`
    hint: each [[task]] needs a `name`, a `job` and `checks`, and its `after` names other tasks
    error: wave.toml:5: `afer` means nothing here
    hint: write `after`, if that is what you meant
    error: task `a`: there is no role `wizard`
    hint: `jarvis role list` shows them
    error: task `a`: `codex` is not on the PATH
    hint: install Codex, or name another agent with --agent
    error: $5.00 is too little: tasks claim $5.00 of it, the next wave's lead $0.50
    hint: raise the wave's budget, or lower the tasks' own; --no-next does without the lead
    error: wave.toml:1: task `a`: it has no check, so nothing could prove it done
    hint: each [[task]] needs a `name`, a `job` and `checks`, and its `after` names other tasks
    "#);
    assert_eq!(home.json("shop", "wave list")["waves"], json!([]));
}

#[test]
fn a_waves_tasks_are_an_experiments_candidates() {
    let home = site();
    approve(
        &home,
        "--no-next",
        &[task("a", "echo 5 > a", ""), task("b", "echo 20 > b", ""), task("c", "", "")],
    );
    run(&home);
    let mut new =
        home.jarvis_command("shop", "experiment new --metric cost --rounds 10 --correctness true --scenario");
    Ran::of(new.arg("echo cost: $(cat a || cat b || echo 10)"), "").succeeded();
    let shown = home.json("shop", "experiment run E1 --wave W1");
    assert_eq!(each(&shown["experiments"][0]["candidates"], "verdict"), ["faster", "slower"]);
    assert_eq!(shown["remarks"], json!(["c of W1 has delivered no change"]));
    home.json("shop", "wave next W1");
    assert!(home.read("agent/lead-1.prompt").contains("Jarvis: in E1, faster (-50.0%)"));
}

#[test]
fn after_an_expired_login_one_run_takes_the_wave_up_with_the_roles_new_model() {
    let home = site();
    let role = |model: &str| {
        home.write(
            ".jarvis/projects/shop/roles/maker.md",
            format!("---\nagent: claude\nmodel: {model}\n---\nMake.\n"),
        )
    };
    role("old-one");
    approve(
        &home,
        "",
        &["a", "b"].map(|name| {
            task(name, &format!("[ -e $HOME/go ] || exit 1; echo \"$*\" > {name}"), "role = \"maker\"")
        }),
    );
    home.script_agent("lead-1", &leads(json!([entry("a", "touch a", &[])])));
    assert_eq!(run(&home)["standing"], "can go on, with 0 of 2 tasks completed");
    home.write("go", "");
    role("new-one");
    assert_eq!(run(&home)["standing"], "needs your approval again, since the role maker changed");
    assert!(
        home.json("shop", "wave approve W1")["proposal"]
            .as_str()
            .unwrap()
            .contains("Unless new-one stands for a model with a price")
    );
    assert_eq!(run(&home)["next"], "wave next W1");
    assert!(home.git("shop", "show jarvis/task-1:a").contains("new-one"));
    assert_eq!(each(&home.json("shop", "wave list")["waves"], "state"), ["ended", "cancelled"]);
}

#[test]
fn work_leaves_a_task_to_whoever_has_it() {
    let home = site();
    approve(
        &home,
        "--no-next --parallel 1",
        &[task("a", &format!("{HOLD}; touch a"), ""), task("b", "touch b", "")],
    );
    let mut wave = start(&home, "wave run W1");
    wait_for(&home, "held");
    wave.kill().and_then(|()| wave.wait()).unwrap();
    assert_eq!(home.json("shop", "task show 1")["next"], "wave run W1");
    let mut alone = start(&home, "task run 1");
    wait_for(&home, "agent/work-2.prompt");
    assert_eq!(home.json("shop", "work --once")["waves"], json!([]));
    home.write("go", "");
    assert!(alone.wait().unwrap().success());
}
