//! The suite `chaos`: each process of `jarvis serve` is killed and frozen while it has work of its own under way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::Running;
use serde_json::Value;
use testkit::Home;
use testkit::served::{Served, await_end, eventually, signal, stage};
use testkit::stand_in::{answer, plan, report};

use super::Case;
use super::rig::Rig;

const NOTICE_TIME: Duration = Duration::from_secs(3);
/// The first attempt leaves a process behind in a session of its own, and hangs. The next one does the work.
const HANGS: &str = "setsid sleep 600 & touch $HOME/hanging; sleep 600";

pub(super) fn cases(rig: &Arc<Rig>) -> Vec<Case> {
    let mut cases = Vec::new();
    for name in ["KILL", "STOP"] {
        for (child, is_between) in [("core", false), ("hud", false), ("core", true), ("hud", true)] {
            let title = format!("chaos: {name} for the {child}{}", if is_between { "'s tether" } else { "" });
            cases.push(Case::in_home(rig, title, child == "core" && !is_between, move |home| {
                recovers(home, name, child, is_between)
            }));
        }
    }
    for (name, freezes) in [("KILL", false), ("KILL", true), ("TERM", false), ("HUP", false), ("INT", true)] {
        let title = format!(
            "chaos: {name} for the launcher leaves no orphan{}",
            if freezes { ", with all else frozen" } else { "" }
        );
        cases
            .push(Case::in_home(rig, title, name == "KILL", move |home| leaves_nothing(home, name, freezes)));
    }
    cases.push(Case::in_home(
        rig,
        "chaos: a frozen launcher reads DEGRADED, and then blames no child".into(),
        false,
        frozen_launcher,
    ));
    for child in ["core", "hud"] {
        cases.push(Case::in_home(
            rig,
            format!("chaos: the {child} stays down after five restarts"),
            false,
            move |home| stays_down(home, child),
        ));
    }
    cases
}

/// Starts serving, and waits until a task's agent hangs.
fn at_work(home: &Home) -> Result<Served> {
    std::os::unix::fs::symlink(which::which("setsid")?, home.tools().join("setsid"))?;
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    home.write(".jarvis/config/jarvis.toml", "format = 1\nsandbox = 'none'\n");
    home.script_agent("plan", &plan(Some("grep right README.md")));
    home.script_agent("work-1", HANGS);
    home.script_agent("work", &format!("echo right > README.md\n{}", answer(&report())));
    for line in ["task new 'Make it right'", "task plan 1", "task approve 1"] {
        home.json("shop", line);
    }
    let served = Served::start(home.jarvis_command("", "serve"), &home.path("")).entered();
    eventually("the agent", || home.path("hanging").exists().then_some(()));
    Ok(served)
}

fn process_of(health: &Value, child: &str) -> Result<u32> {
    Ok(stage(health, child)["pid"].as_u64().context("the child has no process")?.try_into()?)
}

fn recovers(home: &Home, name: &str, child: &str, is_between: bool) -> Result<()> {
    let served = at_work(home)?;
    let (before, other) = (served.health(), if child == "core" { "hud" } else { "core" });
    let own = process_of(&before, child)?;
    let tether =
        Running::with_id(own).and_then(|process| process.parent).context("the child has no parent")?;
    let (doomed, struck) =
        (Vec::from_iter(Running::descendants(tether).into_iter().chain([tether])), Instant::now());
    signal(name, if is_between { tether } else { own });
    let noticed = served.await_health(|health| health["health"] == "DEGRADED");
    ensure!(struck.elapsed() < NOTICE_TIME, "it was noticed only after {:?}", struck.elapsed());
    ensure!(
        noticed["reasons"][0].as_str().is_some_and(|reason| reason.starts_with(child)),
        "the reason is missing: {noticed}"
    );
    await_end(&doomed);

    let after = served.await_health(|health| health["health"] == "OK");
    ensure!(
        stage(&after, child)["restarts"] == 1 && stage(&after, other) == stage(&before, other),
        "only the {child} should have restarted: {after}"
    );
    let wanted = if child == "core" { "done" } else { "working" };
    eventually("the task", || {
        (served.state("/work/task?id=1")["state"]["task"]["value"]["state"] == wanted).then_some(())
    });
    Ok(())
}

fn leaves_nothing(home: &Home, name: &str, freezes: bool) -> Result<()> {
    let served = at_work(home)?;
    let all = served.processes();
    ensure!(all.len() >= 9, "the agent's processes are not among {all:?}");
    if freezes {
        signal("STOP", Vec::from_iter(all[1..].iter().map(u32::to_string)).join(" "));
    }
    signal(name, all[0]);
    await_end(&all);
    ensure!(
        home.jarvis("", "serve --status --json").json()["health"] == "NOT_RUNNING",
        "it still seems to run"
    );
    let _next = Served::start(home.jarvis_command("", "serve"), &home.path(""));
    eventually("the task", || (home.json("", "task show 1")["outcome"] == "completed").then_some(()));
    Ok(())
}

fn frozen_launcher(home: &Home) -> Result<()> {
    let served = at_work(home)?;
    let (before, status) = (served.health(), || home.jarvis("", "serve --status --json").json());
    signal("STOP", served.launcher.id());
    let frozen = eventually("DEGRADED", || {
        Some(served.state("/ledger")).filter(|page| page["serve"]["value"]["health"] == "DEGRADED")
    });
    ensure!(
        frozen["serve"]["value"]["reasons"][0].as_str().is_some_and(|reason| reason.starts_with("launcher")),
        "the reason is missing: {frozen}"
    );
    signal("CONT", served.launcher.id());
    let after = eventually("OK", || Some(status()).filter(|health| health["health"] == "OK"));
    ensure!(after["stages"] == before["stages"], "a child was blamed: {after}");
    Ok(())
}

fn stays_down(home: &Home, child: &str) -> Result<()> {
    let (served, mut waits) = (at_work(home)?, Vec::new());
    for round in 0..6 {
        signal(["KILL", "STOP"][round % 2], process_of(&served.health(), child)?);
        served.await_health(|health| stage(health, child)["pid"].is_null());
        let noticed = Instant::now();
        served.await_health(|health| stage(health, child)["state"] != "restarting");
        waits.push(noticed.elapsed().as_secs_f64());
    }
    let is_near = |(wait, meant): (&f64, f64)| (meant - 0.5..meant * 1.1 + 1.5).contains(wait);
    ensure!(waits.iter().zip([2.0, 4.0, 8.0, 16.0, 30.0, 0.0]).all(is_near), "the waits were {waits:?}");
    let said = home.jarvis("", "serve --status").exited(1).stdout;
    ensure!(
        said.contains(&format!("DEGRADED: {child}: it stopped answering; it stays down after 5 restarts")),
        "it says: {said}"
    );
    if child == "core" {
        ensure!(served.page("/").body.contains("it stays down after 5 restarts"), "the HUD does not say so");
    } else {
        home.json("shop", "task cancel 1");
        home.json("shop", "task new 'And more'");
        eventually("the core's plan", || (home.json("", "task show 2")["state"] == "planned").then_some(()));
    }
    Ok(())
}
