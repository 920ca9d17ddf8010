//! `jarvis mission`.

use std::process::{Child, Stdio};

use serde_json::{Value, json};
use testkit::Home;
use testkit::assistant::steps;
use testkit::provider::Reply;
use testkit::served::{await_end, signal};

use crate::ask::assistant;
use crate::ask::stopping::{add_slow_check, await_check};
use crate::fixtures::{each, shop};

/// Returns a run that is in the second of three steps, and that step's process.
fn under_way(home: &Home) -> (Child, u32) {
    add_slow_check(home);
    home.jarvis(
        "shop",
        "mission new Check --step 'disk write a.txt a' --step verify --step 'disk move a.txt b.txt'",
    )
    .succeeded();
    home.jarvis("", "approve A1").succeeded();
    let run = home
        .jarvis_command("", "mission run M1")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    (run, await_check(home))
}

fn standing(home: &Home) -> (String, Value) {
    let mut mission = home.json("", "mission show M1");
    (
        format!("{}: {}", mission["state"].as_str().unwrap(), each(&mission["steps"], "state").join(" ")),
        mission["outcome"].take(),
    )
}

#[test]
fn a_goal_becomes_a_plan_that_runs_only_when_approved() {
    let home = shop();
    let jarvis = assistant(&home);
    let plan = json!({"goal": "File the note", "steps": [
        {"command": "disk_write", "input": {"path": "a.txt", "text": "one\n2. jarvis verify"}},
        {"command": "disk_move", "input": {"from": "a.txt", "to": "archive/"}},
    ]});
    jarvis.model.push(Reply::call("mission_new", plan));
    insta::assert_snapshot!(home.transcript("shop", "ask mission: file a note"), @r#"
    exit 1
    done: jarvis mission new: M1 is waiting for your approval of its plan
    waits: jarvis mission run M1: this needs your yes, as A1: M1 is waiting for your approval of its plan; `jarvis approve` shows it, and `jarvis approve A1` allows it
    mission M1: File the note
    | 1. jarvis disk write a.txt 'one
    |       2. jarvis verify'
    | 2. jarvis disk move a.txt archive/
    Once you have approved it, say "go on".
    "#);
    assert!(jarvis.last_prompt().contains("mission_new") && !home.path("shop/a.txt").exists());
    jarvis.jarvis("approve A1 --always").exited(2);
    jarvis.jarvis("approve A1").succeeded();
    assert_eq!(steps(&jarvis.ask("go on", [])), ["mission run done"]);
    insta::assert_snapshot!(home.transcript("", "mission show m1"), @r"
    exit 0
    M1: File the note
      1. [done] jarvis disk write a.txt 'one
           2. jarvis verify'
         ~/shop/a.txt now holds 20 bytes
      2. [done] jarvis disk move a.txt archive/
         ~/shop/a.txt is now ~/shop/archive/a.txt
    M1 is completed, 2 of 2 steps done.
    ");
    assert!(home.path("shop/archive/a.txt").exists());
    assert_eq!(home.json("", "approve")["grants"], json!([]));
}

#[test]
fn a_rejected_plan_runs_nothing() {
    let home = shop();
    home.jarvis("shop", "mission new Write --step 'disk write a.txt a'").succeeded();
    home.jarvis("", "reject A1").succeeded();
    home.jarvis("", "mission run M1").exited(1);
    assert_eq!(standing(&home), ("cancelled: not_run".into(), Value::Null));
    assert!(
        home.jarvis("shop", "mission new Cheat --step 'approve A1'")
            .exited(2)
            .stderr
            .contains("only a person")
    );
}

#[test]
fn a_failed_step_holds_the_rest_until_it_is_mended_or_skipped() {
    let home = shop();
    let new = "mission new Move --step 'disk move a.txt b.txt' --step 'disk trash none.txt' --step 'disk write c.txt c'";
    home.jarvis("shop", new).succeeded();
    home.jarvis("", "approve A1").succeeded();
    home.jarvis("", "mission run M1").exited(1);
    assert_eq!(standing(&home), ("paused: failed not_run not_run".into(), json!("blocked")));
    assert!(home.jarvis("", "").stdout.contains("Move: M1 is paused since step 1 failed"));
    home.write("shop/a.txt", "a");
    home.jarvis("", "mission resume M1").exited(1);
    home.jarvis("", "mission resume M1 --skip").exited(1);
    assert_eq!(standing(&home), ("ended: done skipped done".into(), json!("partial")));
}

#[test]
fn a_step_that_no_plan_covers_asks_by_itself() {
    let home = shop();
    home.jarvis("shop", "mission new Hide --step 'disk write .hidden a'").succeeded();
    home.jarvis("", "approve A1").succeeded();
    assert!(home.jarvis("", "mission run M1").exited(1).stderr.contains("as A2"));
    assert_eq!(standing(&home).0, "waiting: not_run");
    home.jarvis("", "mission resume M1 --skip").exited(1);
    home.jarvis("", "approve A2").succeeded();
    home.jarvis("", "mission run M1").succeeded();

    home.write("papers/thesis.txt", "mine");
    home.link("papers/thesis.txt", "shop/link");
    home.jarvis(
        "shop",
        "mission new Swap --step 'disk move link a.txt' --step 'disk write a.txt x --replace'",
    )
    .succeeded();
    home.jarvis("", "approve A3").succeeded();
    home.jarvis("", "mission run M2").exited(1);
    assert_eq!(home.read("papers/thesis.txt"), "mine");
}

#[test]
fn a_mission_survives_a_crash_and_repeats_no_step_unasked() {
    let home = shop();
    let (mut run, check) = under_way(&home);
    run.kill().and_then(|()| run.wait()).unwrap();
    await_end(&[check]);
    home.write("go", "");
    assert!(home.jarvis("", "mission run M1").exited(1).stdout.contains("may or may not have happened"));
    assert_eq!(standing(&home), ("paused: done begun not_run".into(), json!("unverified")));
    home.jarvis("", "mission resume M1").succeeded();
    assert_eq!((standing(&home).1, home.read("shop/b.txt")), (json!("completed"), "a".into()));
}

#[test]
fn a_stop_or_a_cancel_ends_the_running_step() {
    for (way, state) in [("stop", "paused"), ("ask stop", "paused"), ("mission cancel M1", "cancelled")] {
        let home = shop();
        let (mut run, check) = under_way(&home);
        home.jarvis("", way).succeeded();
        assert_eq!(run.wait().unwrap().code(), Some(1));
        await_end(&[check]);
        assert_eq!(standing(&home).0, format!("{state}: done stopped not_run"), "{way}");
    }
}

#[test]
fn a_pause_waits_for_the_running_step() {
    let home = shop();
    let (mut run, check) = under_way(&home);
    assert!(home.jarvis("", "mission pause M1").succeeded().stdout.contains("pausing after step 2"));
    signal("KILL", check);
    run.wait().unwrap();
    home.write("go", "");
    assert!(!home.path("shop/b.txt").exists());
    home.jarvis("", "mission resume M1").succeeded();
}
