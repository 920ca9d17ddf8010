//! Jarvis's own work through the assistant: tasks, checks, the sandbox, the queue and missions.

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::Running;
use serde_json::{Value, json};
use testkit::Home;
use testkit::assistant::{Assistant, finish, last_step};
use testkit::provider::{Provider, Reply};
use testkit::served::{Served, await_end, eventually, signal, stage};

use super::{allowed, assistant, done, expect, expect_told, propose};
use crate::e2e::rig::world::{World, marker, rule};
use crate::e2e::tasks::shop::{CHECK, Shop};

fn add_check(home: &Home, line: &str) {
    home.write(".jarvis/projects/shop/rules/check.md", rule("check", &format!("- Check: `{line}`\n")));
    home.write("shop/README.md", "Edited.");
}

/// Returns a sleep that the model's port makes unlike any other.
fn long_sleep(jarvis: &Assistant) -> [String; 2] {
    ["sleep".into(), format!("900.{}", jarvis.model.host().rsplit(':').next().unwrap_or_default())]
}

fn await_process(line: &[String]) -> u32 {
    eventually(&line.join(" "), || Running::all().into_iter().find(|process| process.arguments == line)).id
}

/// Runs `jarvis ask` among real agents, and returns its turn.
pub(super) fn ask_in(world: &World, words: &str) -> Result<Value> {
    let ran = world.try_jarvis(&format!("ask --json {words}"), "")?;
    Ok(serde_json::from_slice::<Value>(&ran.stdout)?["turn"].take())
}

pub(super) fn allow_in(world: &World, turn: &Value, options: &str) -> Result<Value> {
    let id = last_step(turn)["approval"].as_str().with_context(|| format!("nothing waits: {turn:#}"))?;
    world.jarvis(format!("approve {id} {options}").trim_end())?;
    ask_in(world, "go on")
}

pub fn task(world: &mut World) -> Result<()> {
    let (shop, model) = (Shop::open(world)?, Provider::start(Vec::new()));
    let provider = format!("[provider]\nkind = 'openai'\nmodel = 'scripted'\nurl = '{}'\n", model.url());
    shop.append(
        ".jarvis/config/jarvis.toml",
        &format!("\nallowed_hosts = ['{}']\n{provider}", model.host()),
    )?;
    let propose = |words: &str, tool: &str, input: Value| {
        model.push(Reply::call(tool, input));
        ask_in(shop.world, &format!("--new {words}"))
    };
    let turn =
        propose("fix the cart", "task_new", json!({"text": "Make the cart's test pass", "agent": "claude"}))?;
    expect(&allow_in(shop.world, &turn, "--always")?, "task_new", "done")?;
    shop.world.model.script([shop.plan(CHECK)]);
    expect(&propose("plan task 1", "task_plan", json!({"id": 1}))?, "task_plan", "done")?;

    let report = expect(&propose("finish task 1", "task_approve", json!({"id": 1}))?, "", "invalid")?;
    ensure!(report.contains("only a person"), "it said: {report}");
    let early = propose("run task 1", "task_run", json!({"id": 1}))?;
    ensure!(
        early["fell_short"] == true && shop.show()?["state"] == "planned",
        "it ran unapproved: {early:#}"
    );

    shop.world.jarvis("task approve 1")?;
    shop.world.model.script(shop.fix().into_iter().chain([shop.success()]));
    let report = expect(&propose("run task 1", "task_run", json!({"id": 1}))?, "task_run", "done")?;
    ensure!(report.contains("completed"), "it said: {report}");
    shop.expect_fixed(&shop.show()?)
}

pub fn commands(home: &Home) -> Result<()> {
    let jarvis = &assistant(home, &[], "");
    add_check(home, "touch checked ../outside; test -e mended");
    let turn = jarvis.allow(&propose(jarvis, "run the checks", "verify", json!({})), "--always", []);
    let report = expect(&turn, "verify", "failed")?;
    ensure!(home.path("shop/checked").exists() && report.contains("CHECK-001"), "it said: {report}");

    let line = "touch mended; touch ../outside; echo all is mended";
    done(jarvis, "run the script", "sandbox", json!({"command": ["sh", "-c", line]}))?;
    expect_told(jarvis, "all is mended")?;
    ensure!(
        home.path("shop/mended").exists() && !home.path("outside").exists(),
        "it did not run in a sandbox"
    );
    done(jarvis, "run the checks", "verify", json!({}))?;

    done(jarvis, "which rule is about checks?", "search", json!({"query": marker("check")}))?;
    expect_told(jarvis, "CHECK-001")?;
    done(jarvis, "what is new in the repository?", "brief", json!({}))?;
    expect_told(jarvis, "shop")
}

pub fn queue(home: &Home) -> Result<()> {
    let jarvis = &assistant(home, &[], "");
    let job = json!({"command": ["sh", "-c", "cat README.md; echo $((6 * 7))"]});
    allowed(jarvis, "run the benchmark", "queue_run", job, "--always")?;
    expect_told(jarvis, r"shop\n42")?;

    let line = long_sleep(jarvis);
    jarvis.jarvis("ask --new status").succeeded();
    let asking = jarvis.start("run the long benchmark", [Reply::call("queue_run", json!({"command": line}))]);
    let running = await_process(&line);
    jarvis.jarvis("ask stop").succeeded();
    expect(&finish(asking), "queue_run", "stopped")?;
    await_end(&[running]);
    let status = jarvis.jarvis("ask status").succeeded().stdout;
    ensure!(status == "Nothing waits on you. Nothing is under way.\n", "the status is: {status}");
    Ok(())
}

pub fn mission(home: &Home) -> Result<()> {
    let jarvis = &assistant(home, &[], "");
    let line = long_sleep(jarvis);
    add_check(home, &format!("test -e go || exec {}", line.join(" ")));
    let served = Served::start(jarvis.command("serve"), &home.path(""));
    let plan = json!({"goal": "Check and file", "steps": [
        {"command": "disk_write", "input": {"path": "a.txt", "text": "a"}},
        {"command": "verify", "input": {}},
        {"command": "disk_move", "input": {"from": "a.txt", "to": "b.txt"}},
    ]});
    expect(&propose(jarvis, "mission: check and file", "mission_new", plan), "mission_run", "waits")?;
    jarvis.jarvis("approve A1").succeeded();
    let check = await_process(&line);
    signal("KILL", &stage(&served.health(), "core")["pid"]);
    await_end(&[check]);

    // The step that was cut off may have had its effect, so the next core does not repeat it unasked.
    let show = || jarvis.jarvis("mission show M1 --json").json();
    eventually("the next core's look at it", || (show()["state"] == "paused").then_some(()));
    ensure!(
        show()["outcome"] == "unverified" && !home.path("shop/b.txt").exists(),
        "it went on: {:#}",
        show()
    );
    home.write("shop/go", "");
    allowed(jarvis, "resume mission M1", "mission_resume", json!({"id": "M1"}), "")?;
    ensure!(show()["outcome"] == "completed" && home.read("shop/b.txt") == "a", "it is {:#}", show());
    Ok(())
}
