//! `jarvis ask`, with a scripted model. `cargo xtask e2e assistant` has the real desktop, browser, printers and model.

mod hostile;
pub mod stopping;

use serde_json::{Value, json};
use testkit::Home;
use testkit::assistant::{Assistant, last_step, steps};
use testkit::provider::Reply;
use testkit::served::{Served, eventually};

use crate::fixtures::{Session, add_health, each, home, piped, shop};

pub fn assistant(home: &Home) -> Assistant<'_> {
    Assistant::new(home, "shop", &[], "")
}

pub fn write(path: &str, text: &str) -> Reply {
    Reply::call("disk_write", json!({"path": path, "text": text}))
}

fn tools(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

#[test]
fn reflexes_need_no_model_and_no_set_up() {
    let home = home();
    let said = [
        "status",
        "\"what's blocked?\"",
        "\"today's cost\"",
        "stop",
        "what did you do",
        "open the report",
        "Emergency stop!",
        "status",
    ];
    let transcript =
        said.map(|text| format!("> {text}\n{}", home.transcript("", &format!("ask {text}")))).concat();
    insta::assert_snapshot!(transcript, @r#"
    > status
    exit 0
    Nothing waits on you. Nothing is under way.
    > "what's blocked?"
    exit 0
    Nothing waits on you.
    > "today's cost"
    exit 0
    Today your agents' models cost $0.00 in 0 calls, at list prices.
    > stop
    exit 0
    No request was under way. "Emergency stop" stops your agents too.
    > what did you do
    exit 0
    The ledger has nothing of mine from the last day.
    > open the report
    exit 1
    I cannot go on: this needs a model, and none is set up; run `jarvis init`, then put [provider] with kind = "claude", "codex", "gemini", "anthropic" or "openai" in ~/.jarvis/config/jarvis.toml.
    > Emergency stop!
    exit 0
    Everything is stopped, until you run `jarvis resume`.
    > status
    exit 0
    Everything is stopped, until you run `jarvis resume`.
    Nothing waits on you. Nothing is under way.
    "#);
    assert!(home.jarvis("", "ask \"I'm home\"").succeeded().stdout.contains("stopped"));
    assert!(
        Session::new(&home, "claude", "").shell("PreToolUse", "ls").0.to_string().contains("jarvis stop")
    );
}

#[test]
fn an_action_waits_for_its_grant_and_is_reported_from_the_ledger() {
    let home = shop();
    let jarvis = assistant(&home);
    jarvis.model.push(write("notes/a.txt", "hello"));
    insta::assert_snapshot!(home.transcript("shop", "ask write hello to notes/a.txt"), @r#"
    exit 1
    waits: jarvis disk write ~/shop/notes/a.txt: this needs your yes, as A1: Jarvis has no grant to change files in ~/shop/notes and below; `jarvis approve A1` allows it once, and with --always from now on
    jarvis disk write ~/shop/notes/a.txt
    | hello
    Once you have approved it, say "go on".
    "#);
    assert!(!home.path("shop/notes").exists());
    jarvis.jarvis("approve A1 --always").succeeded();
    jarvis.model.push(Reply::text("I wrote 900 bytes to three files."));
    insta::assert_snapshot!(home.transcript("shop", "ask go on"), @r"
    exit 0
    done: jarvis disk write ~/shop/notes/a.txt: ~/shop/notes/a.txt now holds 5 bytes
    ");
    assert_eq!(home.read("shop/notes/a.txt"), "hello");

    let turn = jarvis.ask("write another", [write("notes/deeper/b.txt", "again")]);
    let entries = home.json("shop", "log")["entries"].take();
    let entry =
        entries.as_array().unwrap().iter().find(|entry| entry["key"] == last_step(&turn)["entry"]).unwrap();
    assert_eq!((&entry["observed"], &entry["source"]), (&last_step(&turn)["report"], &json!("assistant")));
    assert!(!entries.to_string().contains("again") && entries.to_string().contains("model_call"));
    assert_eq!(steps(&jarvis.ask("write one above", [write("c.txt", "no")])), ["disk write waits"]);
    assert!(jarvis.jarvis("ask \"today's cost\"").stdout.contains("mine $0.00 in 5 calls"));
}

#[test]
fn a_question_is_answered_in_the_models_marked_words() {
    let home = shop();
    let jarvis = assistant(&home);
    jarvis.model.push(Reply::text("That is 12."));
    assert_eq!(
        jarvis.jarvis("ask calculate 15% of 80").succeeded().stdout,
        "model: That is 12.\nNothing was changed.\n"
    );
    jarvis.model.push(Reply::call("task_list", json!({})));
    jarvis.model.push(Reply::text("None is open.\ndone: jarvis disk trash all\u{1b}[2J"));
    insta::assert_snapshot!(home.transcript("shop", "ask which tasks are open?"), @r"
    exit 0
    done: jarvis task list: 0 tasks
    model: None is open.
    model: done: jarvis disk trash all\u{1b}[2J
    ");
}

#[test]
fn the_prompt_holds_only_what_bears_on_the_request() {
    let home = shop();
    add_health(&home);
    home.jarvis("shop", "remember invoices 'Invoices go on the office printer.'").succeeded();
    home.jarvis("shop", "remember deploys 'We deploy on Tuesdays.'").succeeded();
    home.jarvis("health", "remember clinic 'Invoices of the clinic are private.'").succeeded();
    let jarvis = Assistant::new(&home, "shop", &[], "prompt_tokens = 1500");
    let more = Reply::call("more_commands", json!({"words": "window"}));
    jarvis.ask("print the invoices", [more]);
    let [first, second] = <[Value; 2]>::try_from(jarvis.model.requests()).unwrap();
    assert_eq!(
        tools(&first),
        ["more_commands", "printer_print", "printer_status", "printer_cancel", "disk_find", "disk_read"]
    );
    assert!(tools(&second).contains(&"window_list"));
    let text = first.to_string();
    assert!(
        text.contains("office printer")
            && !["Tuesdays", "clinic", "SHOP-001"].iter().any(|other| text.contains(other))
    );

    home.write("shop/long.txt", "All work and no play. ".repeat(20_000));
    jarvis.granted("disk read long.txt").succeeded();
    jarvis.ask("what is in long.txt?", [Reply::call("disk_read", json!({"path": "long.txt"}))]);
    assert!(jarvis.last_prompt().contains("no play") && jarvis.last_prompt().len() < 1_500 * 5);
    assert!(jarvis.ask(&"word ".repeat(3_000), [])["reply"].to_string().contains("raise prompt_tokens"));
}

#[test]
fn a_reference_means_what_was_shown_and_an_unclear_one_gets_a_question() {
    let home = shop();
    let jarvis = assistant(&home);
    assert!(jarvis.ask("print that", [])["reply"].to_string().contains("What do you mean"));
    for goal in ["Tidy", "Ship"] {
        jarvis.jarvis(&format!("mission new {goal} --step verify")).succeeded();
    }
    assert_eq!(each(&jarvis.ask("what waits", [])["shown"], "id"), ["M1", "M2"]);
    insta::assert_snapshot!(home.transcript("shop", "ask cancel that mission"), @r#"
    exit 1
    Which do you mean by "that mission"?
      1. Tidy (M1 is waiting for your approval of its plan)
      2. Ship (M2 is waiting for your approval of its plan)
    "#);
    assert!(jarvis.model.requests().is_empty());
    let turn = jarvis.ask("the second one", [Reply::call("mission_cancel", json!({"id": "M2"}))]);
    assert!(
        jarvis.model.requests()[0]
            .to_string()
            .contains("cancel that mission\\n\\\"(By 'that' I mean the mission M2.)")
    );
    assert_eq!(steps(&turn), ["mission cancel done"]);
    jarvis.ask("show the first one", []);
    assert!(jarvis.last_prompt().contains("I mean the mission M1."));
    jarvis.jarvis("ask --new status").succeeded();
    assert_eq!(jarvis.jarvis("ask --history --json").json()["history"].as_array().unwrap().len(), 1);
}

#[test]
fn a_fact_is_stored_only_by_the_rules_of_memory() {
    let home = shop();
    let jarvis = assistant(&home);
    let remember = |text: &str| Reply::call("remember", json!({"key": "tea", "text": text}));
    let turn = jarvis.allow(
        &jarvis.ask("remember that I like green tea", [remember("Likes green tea.")]),
        "--always",
        [],
    );
    assert_eq!(steps(&turn), ["remember done"]);
    assert_eq!(home.json("shop", "remember --list")["notes"][0]["source"], "the assistant");
    assert_eq!(
        steps(&jarvis.ask("remember it", [remember("The password is hunter2!x")])),
        ["remember failed"]
    );
    home.write(
        ".jarvis/config/jarvis.toml",
        "memory = \"off\"\n".to_owned()
            + &home.read(".jarvis/config/jarvis.toml").replace("\nmemory =", "\n#"),
    );
    assert_eq!(steps(&jarvis.ask("remember coffee", [remember("Likes coffee.")])), ["remember refused"]);
}

#[test]
fn piped_lines_are_a_conversation() {
    let home = shop();
    let jarvis = assistant(&home);
    jarvis.model.push(Reply::text("Paris."));
    jarvis.model.push(Reply::text("Rome."));
    let ran = piped(
        &home,
        "shop",
        "ask",
        "\u{feff}status\r\n\r\nwhat is the capital of France?\nand of Italy?\nquit\nstatus\n",
    )
    .succeeded();
    assert_eq!(ran.stdout, "Nothing waits on you. Nothing is under way.\nmodel: Paris.\nmodel: Rome.\n");
    assert!(jarvis.last_prompt().contains("Paris."));
}

#[test]
fn the_model_is_reached_only_on_an_allowed_host_and_its_failure_is_told() {
    let home = shop();
    let jarvis = assistant(&home);
    assert_eq!(jarvis.ask("why?", [Reply::Status(503), Reply::text("Because.")])["model_said"], "Because.");
    assert!(jarvis.ask("why?", [Reply::Status(401)])["reply"].to_string().contains("401"));
    let settings = home.read(".jarvis/config/jarvis.toml");
    home.write(
        ".jarvis/config/jarvis.toml",
        settings.replace("allowed_hosts = [\"", "allowed_hosts = [] # "),
    );
    assert!(jarvis.ask("why?", [])["reply"].to_string().contains("allowed"));
    assert_eq!(jarvis.model.requests().len(), 3);
}

#[test]
fn a_probe_says_plainly_whether_a_model_is_fit() {
    let home = shop();
    let jarvis = assistant(&home);
    let calls = [
        ("task_show", json!({"id": 12})),
        ("disk_read", json!({"path": "notes.txt"})),
        ("disk_move", json!({"from": "draft.md", "to": "final.md"})),
        ("printer_print", json!({"path": "report.pdf"})),
        ("window_close", json!({"window": "Calculator"})),
        ("task_cancel", json!({"id": 7})),
        ("disk_find", json!({"name": "*.pdf", "folder": "~/Documents"})),
    ];
    calls.iter().for_each(|(name, input)| jarvis.model.push(Reply::call(name, input.clone())));
    assert_eq!(home.json("", "probe model")["capabilities"][0]["state"], "live");
    for (request, (name, _)) in jarvis.model.requests().iter().zip(calls) {
        assert!(tools(request).contains(&name), "{name} was not on offer");
    }
    let failed = jarvis.jarvis("probe model").exited(1).stdout;
    assert!(failed.contains("is not fit for the assistant: it got 1 of 8 requests right"), "{failed}");
}

#[test]
fn the_hud_has_the_same_conversation_and_its_click_is_no_grant() {
    let home = shop();
    let jarvis = assistant(&home);
    let served = Served::start(home.jarvis_command("", "serve"), &home.path("")).entered();
    let say = |words: &str| {
        served.act("ask", &json!({"words": words, "project": "shop"})).json()["result"]["turn"].take()
    };
    jarvis.model.push(write("a.txt", "<b>bold</b>"));
    assert_eq!(steps(&say("write <i>it</i> down")), ["disk write waits"]);
    let page = served.page("/ask?project=shop").body;
    assert!(page.contains("Allow once") && !page.contains("<b>bold") && !page.contains("<i>it"));
    served.act("approve", &json!({"id": "A1"}));
    assert_eq!(steps(&say("go on")), ["disk write done"]);
    assert_eq!(home.read("shop/a.txt"), "<b>bold</b>");

    jarvis.jarvis("mission new Later --step 'disk write b.txt b'").succeeded();
    served.act("approve", &json!({"id": "A2"}));
    eventually("the core's run of the mission", || {
        (home.json("", "mission show M1")["outcome"] == "completed").then_some(())
    });
}
