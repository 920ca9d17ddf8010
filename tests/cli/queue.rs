//! `jarvis queue` on this machine. `cargo xtask e2e queue` holds every back end to one contract.

use serde_json::{Value, json};
use testkit::{Home, Ran};

use crate::fixtures::{Session, add_health, each, rule, shop};
use crate::mcp::Client;

/// A job that lasts until its test lets it go, or has ended.
const HELD: &str = "sh -c 'while [ -d \"$HOME\" ] && [ ! -e \"$HOME/go\" ]; do sleep 0.02; done'";

fn as_agent(home: &Home, session: &str, line: &str) -> Ran {
    Ran::of(home.jarvis_command("shop", line).env("CODEX_THREAD_ID", session), "")
}

fn configure(home: &Home, tables: &str) {
    home.write(".jarvis/config/jarvis.toml", home.read(".jarvis/config/jarvis.toml") + "\n" + tables);
}

fn tickets(home: &Home) -> Value {
    home.json("shop", "queue list --all")["tickets"].take()
}

fn finish(home: &Home) {
    home.write("go", "");
    for id in each(&tickets(home), "id") {
        home.jarvis("shop", &format!("queue wait {id}"));
    }
}

#[test]
fn a_job_runs_with_no_set_up_on_a_copy_and_passes_its_streams_and_code_on() {
    let home = crate::fixtures::home();
    home.repository("app", &["src/kept.txt", "gone.txt"]);
    let files = [("src/new.txt", "new\n"), (".gitignore", "built\n"), ("built", "x"), (".env", "TOKEN=1\n")];
    files.iter().for_each(|(name, text)| home.write(&format!("app/{name}"), text));
    std::fs::remove_file(home.path("app/gone.txt")).unwrap();
    let job = "sh -c 'cat new.txt; echo ../* ../.[a-z]*; echo $JARVIS_TICKET >/dev/stderr; echo made >kept.txt; exit 3'";
    insta::assert_snapshot!(home.transcript("app/src", &format!("queue run --fetch kept.txt --fetch '*.csv' -- {job}")), @r#"
    exit 3
    new
    ../src ../.gitignore
    --- stderr
    jarvis: credentials stay here: .env
    Q1
    jarvis: it left no file for `*.csv`
    jarvis: Results: ~/.jarvis-worktrees/queue/Q1/results
    "#);
    assert_eq!(
        [home.read("app/src/kept.txt"), home.read(".jarvis-worktrees/queue/Q1/results/kept.txt")],
        ["app\n", "made\n"]
    );
    assert!(!home.path(".jarvis-worktrees/queue/Q1/work").exists());
    assert_eq!(home.jarvis("app", "queue logs 1").succeeded().stderr, "Q1\n");
}

#[test]
fn private_files_and_personal_tickets_stay_out_of_reach() {
    let home = shop();
    add_health(&home);
    home.write(".jarvis/projects/shop/policy.toml", "private = [\"secrets\"]\n");
    home.write("shop/secrets/plan.txt", "x");
    home.jarvis("shop", "queue run -- sh -c '[ ! -e secrets ]'").succeeded();
    home.jarvis("health", "queue run -- sh -c 'echo diet'").succeeded();
    assert_eq!(each(&as_agent(&home, "a", "queue list --json").json()["tickets"], "id"), ["Q1"]);
    assert!(as_agent(&home, "a", "queue logs Q2").exited(1).stderr.contains("there is no ticket Q2"));
}

#[test]
fn what_cannot_be_done_is_refused_at_once() {
    let home = shop();
    configure(&home, "[machines.box]\nkind = \"cloud\"\n");
    let lines = [
        "run --on box -- true",
        "run --timeout 31m -- true",
        "run --night --timeout 6h -- true",
        "run --fetch ../x -- true",
        "run -- 'a && b'",
        "run -- cat ../../../../../.npmrc",
        "run -- sh -c 'cd .. && ls'",
        "wait T1",
    ];
    insta::assert_snapshot!(lines.map(|line| home.transcript("shop", &format!("queue {line}"))).concat(), @r#"
    exit 1
    --- stderr
    error: there is no machine or tag `box`, perhaps because of [HOME]/.jarvis/config/jarvis.toml:34: this is no kind of machine

    hint: write "ssh" or "slurm"
    exit 2
    --- stderr
    error: that is longer than the 30 minutes that a job may have

    hint: reserve a night with --night, or split the job; `slot_minutes` under [queue] sets the limit
    exit 2
    --- stderr
    error: that is longer than the 300 minutes that a job may have

    hint: split the job; `night_hours` under [queue] sets the limit
    exit 2
    --- stderr
    error: `../x` cannot be fetched

    hint: name a path below the working folder, in which `*` and `?` may stand for parts of a name
    exit 2
    --- stderr
    error: the command is one word, and no shell reads it

    hint: give its words one by one, or use sh -c 'LINE'
    exit 1
    --- stderr
    error: a relative path leads out of the checkout, and the job runs in a copy of that

    hint: give the path in full, as the machine has it
    exit 1
    --- stderr
    error: a relative path leads out of the checkout, and the job runs in a copy of that

    hint: give the path in full, as the machine has it
    exit 2
    --- stderr
    error: `T1` is no ticket's ID

    hint: they look like Q12
    "#);
    assert_eq!(tickets(&home), json!([]));
    let nested = home.jarvis("shop", "queue run -- jarvis queue run -- true").exited(1);
    assert!(nested.stderr.contains("a job would wait for the slot that it holds"));
}

#[test]
fn a_session_has_one_request_for_a_machine_and_cancels_only_its_own() {
    let home = shop();
    let submit = format!("queue submit -- {HELD}");
    as_agent(&home, "a", &submit).succeeded();
    assert!(
        as_agent(&home, "a", &submit).exited(1).stderr.contains("this session has 1 request open for local")
    );
    as_agent(&home, "b", &submit).succeeded();
    assert!(as_agent(&home, "a", "queue cancel Q2").exited(1).stderr.contains("Q2 is not this session's"));
    assert_eq!(as_agent(&home, "b", "queue cancel Q2").succeeded().stdout, "Q2 was cancelled.\n");
    home.jarvis("shop", "queue wait Q1 --timeout 1s").exited(75);
    configure(&home, "[queue]\nopen_per_session = 2\n");
    as_agent(&home, "a", &submit).succeeded();
    finish(&home);
    assert_eq!(each(&tickets(&home), "ending"), ["exited", "cancelled", "exited"]);
}

#[test]
fn a_jump_goes_first_only_once_it_is_approved() {
    let home = shop();
    home.jarvis("shop", &format!("queue submit -- {HELD}")).succeeded();
    for option in ["", "--jump", "--jump"] {
        home.jarvis("shop", &format!("queue submit {option} -- sh -c 'echo $JARVIS_TICKET >>$HOME/order'"))
            .succeeded();
    }
    assert_eq!(each(&home.json("shop", "approve")["pending"], "id"), ["A1", "A2"]);
    home.jarvis("shop", "approve A2 --always").exited(2);
    home.jarvis("shop", "approve A2").succeeded();
    while tickets(&home)[3]["ahead"] != 1 {}
    finish(&home);
    assert_eq!(home.read("order"), "Q4\nQ2\nQ3\n");
    while home.json("shop", "approve")["pending"] != json!([]) {}
}

#[test]
fn a_night_is_reserved_and_a_full_one_passes_to_the_next() {
    let home = shop();
    let opens = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(3);
    configure(&home, &format!("[queue]\nnight_starts = \"{}\"\n", opens.strftime("%H:%M")));
    let reserve = || {
        home.jarvis("shop", "queue submit --night --json -- true").json()["not_before"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    let (first, second) = (reserve(), reserve());
    assert_eq!((opens.duration_since(first).as_mins(), second.duration_since(first).as_hours()), (0, 24));
    home.jarvis("shop", "queue run -- sh -c :").succeeded();
    for id in ["Q1", "Q2"] {
        assert_eq!(home.json("shop", &format!("queue cancel {id}"))["ending"], "cancelled");
    }
}

#[test]
fn a_stop_ends_the_running_job_and_holds_the_waiting() {
    let home = shop();
    home.jarvis("shop", &format!("queue submit -- {HELD}")).succeeded();
    home.jarvis("shop", "queue submit -- sh -c :").succeeded();
    testkit::served::eventually("the job", || (tickets(&home)[0]["state"] == "running").then_some(()));
    home.jarvis("shop", "stop").succeeded();
    assert!(home.jarvis("shop", "queue wait Q1").exited(130).stdout.contains("ended by `jarvis stop`"));
    assert!(
        home.jarvis("shop", "queue wait Q2 --timeout 1s").exited(75).stdout.contains("held by `jarvis stop`")
    );
    home.jarvis("shop", "resume").succeeded();
    home.jarvis("shop", "queue wait Q2").succeeded();
}

#[test]
fn the_coordinator_tells_the_owner_once_through_any_agents_hook_and_cancels_nothing() {
    for (agent, sign, after) in
        [("claude", "CLAUDECODE", "PostToolUse"), ("gemini", "GEMINI_CLI", "AfterTool")]
    {
        let home = shop();
        let (session, line) = (
            Session::new(&home, agent, "shop"),
            "queue submit -- sh -c 'while [ -e /$0/shop ]; do sleep 0.02; done'",
        );
        let line = format!("{line} {}", home.path("").display());
        assert_eq!(session.verdict(&format!("jarvis {line}")), "allow");
        Ran::of(home.jarvis_command("shop", &line).env(sign, "1"), "").succeeded();
        assert_eq!(each(&home.json("shop", "queue watch --once")["reports"], "kind"), ["abandoned"]);
        assert_eq!(home.jarvis("shop", "queue watch --once").succeeded().stdout, "Nothing new to report.\n");
        assert!(session.shell(after, "true").context().starts_with("Jarvis queue: Q1 (sh -c"));
        assert!(!session.shell(after, "true").context().contains("Jarvis queue"));
        assert!(tickets(&home)[0]["ending"].is_null());
        home.jarvis("shop", "queue cancel Q1").succeeded();
    }
}

#[test]
fn the_guard_judges_the_command_in_the_job() {
    let home = shop();
    let session = Session::new(&home, "claude", "shop");
    let lines = [
        "queue run --on bench -- cargo bench",
        "queue submit -- cat ~/.ssh/id_rsa",
        "queue run -- jarvis approve A1",
        "experiment new --correctness true --scenario='cat ~/.ssh/id_rsa'",
    ];
    insta::assert_snapshot!(lines.map(|line| session.verdict(&format!("jarvis {line}"))).join("\n"), @r#"
    allow
    deny credentials
    deny person-only
    deny credentials
    "#);
}

#[test]
fn the_tool_runs_a_job_through_the_gate() {
    let home = shop();
    let mut client = Client::connect(&home, "shop");
    let ran = client
        .call(
            "queue",
            json!({"action": "run", "command": ["sh", "-c", "echo hello"], "id": "", "all": false}),
        )
        .unwrap();
    assert!(ran.starts_with("hello\nQ1 exited with 0 on local"), "{ran}");
    assert_eq!(client.call("queue", json!({"action": "logs", "id": "Q1"})).unwrap(), "hello");
    let read_key = json!({"action": "submit", "command": ["cat", home.path(".ssh/id_rsa")]});
    assert!(client.call("queue", read_key).unwrap_err().contains("Jarvis blocked this"));
    assert!(client.call("queue", json!({"id": "Q1"})).unwrap_err().contains("use one of: run, submit"));
    client.call("queue", json!({"action": "submit", "command": ["sleep", "600"]})).unwrap();
    assert_eq!(home.json("shop", "queue watch --once")["reports"], json!([]));
    home.jarvis("shop", "queue submit -- sh -c :").succeeded();
    let in_job = Ran::of(home.jarvis_command("shop", "queue cancel Q3").env("JARVIS_TICKET", "Q2"), "");
    assert!(in_job.exited(1).stderr.contains("Q3 is not this session's"));
    assert!(
        client
            .call("queue", json!({"action": "cancel", "id": "Q2"}))
            .unwrap()
            .starts_with("Q2 was cancelled")
    );
}

#[test]
fn verify_runs_its_checks_in_the_queue() {
    let home = shop();
    let rules = [
        rule("Q-1", "- Check: `test $JARVIS_MACHINE = local`\n"),
        rule("Q-2", "- Check: `grep -q fine new.txt`\n"),
    ];
    home.write(".jarvis/projects/shop/rules/queue.md", rules.concat());
    home.write("shop/new.txt", "broken");
    let verified = home.jarvis("shop", "verify --on local --json").exited(1).json();
    let checked: Vec<_> =
        verified["rules"].as_array().unwrap().iter().filter(|rule| !rule["check"].is_null()).collect();
    assert_eq!(each(&json!(checked), "status"), ["met", "not_met"]);
    assert_eq!(each(&tickets(&home), "id"), ["Q1", "Q2"]);
}
