//! How soon a reflex answers, and how soon a stop has really ended each kind of work.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jarvis_sys::process::Running;
use serde_json::json;
use testkit::Home;
use testkit::assistant::Assistant;
use testkit::provider::Reply;
use testkit::served::eventually;

use super::{WARM_UP_ROUNDS, let_files_settle};

const SETTINGS: &str = ".jarvis/config/jarvis.toml";
const ROUNDS: usize = 20;
/// Of each of tasks, missions and requests.
const RECORDS: usize = 10;
const REFLEX_TARGET: Duration = Duration::from_millis(50);
const STOP_TARGET: Duration = Duration::from_millis(200);
const LOOK_TIME: Duration = Duration::from_micros(250);
const REFLEXES: [&str; 7] = [
    "--version",
    "ask status",
    "ask what waits",
    "ask what did you do",
    "ask help",
    "ask stop",
    "ask emergency stop",
];

#[derive(Clone, Copy)]
enum Work {
    ModelCall,
    Command,
    Sandboxed,
    MissionStep,
}

pub fn run(binary: &Path) -> Result<()> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap")])?;
    let home = Home::new(binary);
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    let mut jarvis = Assistant::new(&home, "shop", &[], "");
    jarvis.variables.push(("PATH".into(), format!("{}:/usr/bin:/bin", home.tools().display())));
    let check = format!("- Check: `exec {}`", sleep().join(" "));
    let rule = "### SLOW-001: Slow\n- Scope: all\n- Invariant: it holds.\n- Safe path: wait.\n- Prohibited: haste.\n- Evidence: the check.";
    home.write(".jarvis/projects/shop/rules/slow.md", format!("{rule}\n{check}\n"));
    home.write("shop/README.md", "Edited.");
    jarvis.allow(
        &jarvis.ask("run it all", [Reply::call("sandbox", json!({"command": ["true"]}))]),
        "--always",
        [],
    );
    // A task needs an agent to be installed. None is ever started here.
    home.script_agent("plan", "exit 1");
    for number in 0..RECORDS {
        jarvis.jarvis(&format!("task new 'Mend part {number}' --agent claude")).succeeded();
        jarvis.jarvis(&format!("mission new 'File {number}' --step 'disk write {number}.txt x'")).succeeded();
        jarvis.jarvis(&format!("disk write ~/papers/{number}.txt x")).exited(1);
    }
    let_files_settle();
    reflexes(&jarvis)?;
    stops(&jarvis)
}

fn reflexes(jarvis: &Assistant) -> Result<()> {
    let mut times = vec![Vec::new(); REFLEXES.len()];
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        for (line, times) in REFLEXES.iter().zip(&mut times) {
            let (mut command, started) = (jarvis.command(line), Instant::now());
            let status = command.stdout(Stdio::null()).status()?;
            times.push(started.elapsed());
            ensure!(status.success(), "`jarvis {line}` failed: {status}");
        }
        jarvis.jarvis("resume").succeeded();
    }
    heading(&format!("a whole process, with {RECORDS} each of tasks, missions and requests"), REFLEX_TARGET);
    for (line, times) in REFLEXES.iter().zip(times) {
        row(
            &format!("jarvis {line}{}", if *line == REFLEXES[0] { " (floor)" } else { "" }),
            times,
            REFLEX_TARGET,
        );
    }
    Ok(())
}

fn stops(jarvis: &Assistant) -> Result<()> {
    heading("from the start of a stop until the work is over", STOP_TARGET);
    let settings = jarvis.home.read(SETTINGS);
    for (name, work) in [
        ("a model call", Work::ModelCall),
        ("a command", Work::Command),
        ("a sandboxed command", Work::Sandboxed),
        ("a mission's step", Work::MissionStep),
    ] {
        // The assistant's checks run in a sandbox, unless the settings have none.
        let first = if matches!(work, Work::Command) { "sandbox = 'none'\n" } else { "" };
        jarvis.home.write(SETTINGS, format!("{first}{settings}"));
        for way in ["stop", "ask stop"] {
            let times = (0..WARM_UP_ROUNDS + ROUNDS).map(|_| time_stop(jarvis, work, way));
            row(&format!("jarvis {way}: {name}"), times.collect::<Result<_>>()?, STOP_TARGET);
        }
    }
    Ok(())
}

fn time_stop(jarvis: &Assistant, work: Work, way: &str) -> Result<Duration> {
    let (worker, process) = begin(jarvis, work)?;
    let (mut stop, started) = (jarvis.command(way), Instant::now());
    let mut stop = stop.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    match process.map(|id| format!("/proc/{id}")) {
        None => jarvis.model.wait_for_hangup(),
        Some(folder) => {
            while Path::new(&folder).exists() {
                ensure!(started.elapsed() < STOP_TARGET * 100, "`jarvis {way}` left the work running");
                std::thread::sleep(LOOK_TIME);
            }
        }
    }
    let time = started.elapsed();
    ensure!(
        stop.wait()?.success() && !worker.wait_with_output()?.status.success(),
        "`jarvis {way}` went wrong"
    );
    jarvis.jarvis("resume").succeeded();
    Ok(time)
}

/// Returns a Jarvis whose work is under way, with that work's process if it has one.
fn begin(jarvis: &Assistant, work: Work) -> Result<(Child, Option<u32>)> {
    jarvis.jarvis("ask --new status").succeeded();
    let worker = match work {
        Work::ModelCall => {
            let before = jarvis.model.requests().len();
            let worker = jarvis.start("why is the sky blue?", [Reply::Hang]);
            jarvis.model.wait_for_requests(before + 1);
            return Ok((worker, None));
        }
        Work::Command => jarvis.start("run the checks", [Reply::call("verify", json!({}))]),
        Work::Sandboxed => {
            jarvis.start("run the script", [Reply::call("sandbox", json!({"command": sleep()}))])
        }
        Work::MissionStep => {
            let mission = jarvis.jarvis("mission new Check --step verify --json").json();
            let [id, approval] = ["id", "approval"].map(|name| mission[name].as_str().unwrap_or_default());
            jarvis.jarvis(&format!("approve {approval}")).succeeded();
            jarvis
                .command(&format!("mission run {id}"))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?
        }
    };
    let process =
        eventually("the work", || Running::all().into_iter().find(|process| process.arguments == sleep()));
    Ok((worker, Some(process.id)))
}

/// Returns a long sleep that no other process has.
fn sleep() -> [String; 2] {
    ["sleep".into(), format!("900.{}", std::process::id())]
}

fn heading(what: &str, target: Duration) {
    println!("{what}; the target is {} ms", target.as_millis());
    println!("  {:<40} {:>10} {:>10}", format!("ms, of {ROUNDS}"), "median", "worst");
}

fn row(name: &str, mut times: Vec<Duration>, target: Duration) {
    let times = &mut times[WARM_UP_ROUNDS..];
    times.sort_unstable();
    let [median, worst] = [times.len() / 2, times.len() - 1].map(|at| times[at]);
    let remark = if worst > target { "  over the target" } else { "" };
    println!("  {name:<40} {:>10.2} {:>10.2}{remark}", median.as_secs_f64() * 1e3, worst.as_secs_f64() * 1e3);
}
