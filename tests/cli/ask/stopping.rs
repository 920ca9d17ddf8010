//! A stop leaves nothing running.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use testkit::Home;
use testkit::assistant::{Assistant, finish, steps};
use testkit::provider::Reply;
use testkit::served::{await_end, eventually, signal};

use super::assistant;
use crate::fixtures::{rule, shop};

/// Gives the project a check that notes its process and then waits, unless the file `go` exists.
pub fn add_slow_check(home: &Home) {
    let check = "- Check: `test -e ../go || { echo $$ > ../pid; exec sleep 900; }`";
    home.write(".jarvis/projects/shop/rules/slow.md", rule("SLOW-001", check));
    home.write("shop/README.md", "Edited.");
    let settings = ".jarvis/config/jarvis.toml";
    home.write(settings, "sandbox = \"none\"\n".to_owned() + &home.read(settings));
}

pub fn await_check(home: &Home) -> u32 {
    let id = eventually("the check's start", || {
        std::fs::read_to_string(home.path("pid")).ok()?.trim().parse().ok()
    });
    std::fs::remove_file(home.path("pid")).unwrap();
    id
}

fn is_stopped(jarvis: &Assistant) -> bool {
    jarvis.jarvis("status --json").json()["stopped"] == true
}

#[test]
fn each_kind_of_stop_ends_a_model_call() {
    let home = shop();
    let jarvis = assistant(&home);
    for (calls, way) in [(1, "ask stop"), (2, "interrupt"), (3, "ask emergency stop")] {
        let asking = jarvis.start("why is the sky blue?", [Reply::Hang]);
        jarvis.model.wait_for_requests(calls);
        match way {
            "interrupt" => signal("INT", asking.id()),
            "ask stop" => assert_eq!(jarvis.jarvis(way).succeeded().stdout, "Stopped.\n"),
            _ => drop(jarvis.jarvis(way).succeeded()),
        }
        assert!(finish(asking)["reply"].to_string().contains("Stopped"));
        jarvis.model.wait_for_hangup();
        assert_eq!(is_stopped(&jarvis), way.contains("emergency"));
    }
    assert!(jarvis.ask("why?", [])["reply"].to_string().contains("jarvis resume"));
    assert_eq!(jarvis.model.requests().len(), 3);
}

#[test]
fn a_bare_stop_ends_the_running_command_and_no_later_one_starts() {
    let home = shop();
    let jarvis = assistant(&home);
    add_slow_check(&home);
    jarvis.granted("disk write a.txt x").succeeded();
    jarvis.ask("run the checks", [Reply::call("verify", json!({}))]);
    jarvis.jarvis("approve A2 --always").succeeded();
    let calls =
        vec![("verify".into(), json!({})), ("disk_write".into(), json!({"path": "b.txt", "text": "b"}))];
    let asking = jarvis.start("run the checks", [Reply::Calls { text: String::new(), calls }]);
    let check = await_check(&home);
    jarvis.jarvis("ask stop").succeeded();
    assert_eq!(steps(&finish(asking)), ["verify stopped"]);
    await_end(&[check]);
    assert!(!home.path("shop/b.txt").exists() && !is_stopped(&jarvis));
}

#[test]
fn a_stop_is_heard_in_a_conversation_while_a_request_runs() {
    let home = shop();
    let jarvis = assistant(&home);
    [Reply::Hang, Reply::text("Four.")].into_iter().for_each(|reply| jarvis.model.push(reply));
    let mut talk = jarvis.command("ask").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = talk.stdin.take().unwrap();
    lines.write_all(b"why is the sky blue?\n").unwrap();
    jarvis.model.wait_for_requests(1);
    lines.write_all(b"what else?\nno, cancel that\nwhat is two and two?\n").unwrap();
    drop(lines);
    let output = String::from_utf8(talk.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains("Stopped. Nothing more") && output.ends_with("model: Four.\n"), "{output}");
    assert_eq!(jarvis.model.requests().len(), 2);
}

#[test]
fn a_stop_drops_the_request_that_waited() {
    let home = shop();
    let jarvis = assistant(&home);
    jarvis.ask("write it down", [super::write("a.txt", "a")]);
    ["approve A1", "ask never mind", "ask go on"]
        .into_iter()
        .for_each(|line| drop(jarvis.jarvis(line).succeeded()));
    assert!(!home.path("shop/a.txt").exists());
}
