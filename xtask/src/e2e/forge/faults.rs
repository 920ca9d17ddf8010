//! Seeded runs against a forge that fails, with Jarvis killed at each of its writes.

use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use jarvis_model::Digest;
use serde_json::json;
use testkit::Home;
use testkit::forge::{Fault, FaultChoice, Forge, Request};
use testkit::stand_in::{answer, plan, report};

use crate::e2e::Case;
use crate::e2e::rig::Rig;

const RUNS: u64 = 200;
/// A run mostly waits, so many go at once.
const AT_ONCE: u64 = 10;
/// No run without a fault makes more writes.
const WRITES: u64 = 33;
/// One request in so many fails.
const ODDS: u64 = 25;
const MAX_FAULTS: u64 = 5;
const PATIENCE: Duration = Duration::from_secs(600);

type Running = Arc<Mutex<Option<Child>>>;

pub fn cases(rig: &Arc<Rig>) -> impl Iterator<Item = Case> {
    let rig = Arc::clone(rig);
    (0..RUNS).step_by(AT_ONCE as usize).map(move |first| {
        let rig = Arc::clone(&rig);
        let all = move || {
            let jarvis = &rig.jarvis;
            std::thread::scope(|threads| {
                let runs = Vec::from_iter((first..first + AT_ONCE).map(|seed| {
                    threads.spawn(move || run(jarvis, seed).with_context(|| format!("with the seed {seed}")))
                }));
                let counts = runs
                    .into_iter()
                    .map(|run| run.join().map_err(|_| anyhow!("a run panicked"))?)
                    .collect::<Result<Vec<_>>>()?;
                let [kills, failures] =
                    [0, 1].map(|at| counts.iter().map(|counts| counts[at]).sum::<usize>());
                println!("        {kills} kills, and {failures} failed requests");
                Ok(())
            })
        };
        Case {
            name: format!("forge: faults and kills, seeds {first} to {}", first + AT_ONCE - 1),
            quick: first == 0,
            run: Box::new(all),
        }
    })
}

/// Returns a home whose shop is on a forge, with an agent that adds a line each time.
pub fn shop(jarvis: &Path, kind: &str) -> (Home, Forge) {
    let (home, forge) = (Home::new(jarvis), Forge::start());
    add_project(&home, &forge, "shop", kind);
    home.write(".jarvis/config/jarvis.toml", home.read(".jarvis/config/jarvis.toml") + "sandbox = 'none'\n");
    home.script_agent("plan", &plan(Some("grep right README.md")));
    home.script_agent("work", &format!("echo right $number >> README.md; {}", answer(&report())));
    (home, forge)
}

pub fn add_project(home: &Home, forge: &Forge, name: &str, kind: &str) {
    home.repository(name, &["README.md"]);
    home.jarvis(name, "init --yes").succeeded();
    let card = format!(".jarvis/projects/{name}/scope.toml");
    home.write(&card, home.read(&card) + &forge.host(home, name, kind));
}

fn draw(seed: u64, what: &str, below: u64) -> u64 {
    u64::from_str_radix(&Digest::of([&seed.to_string(), what]).as_str()[..12], 16).unwrap_or_default() % below
}

/// Returns how often Jarvis was killed, and how many requests failed.
fn run(jarvis: &Path, seed: u64) -> Result<[usize; 2]> {
    let (home, forge) =
        shop(jarvis, if (seed / (2 * WRITES)).is_multiple_of(2) { "github" } else { "gitea" });
    let (running, began) = (Running::default(), Instant::now());
    forge.label("shop", forge.open_issue("shop", "owner", "Make it right"), "writer");
    forge.state().fault = Some(faults(seed, Arc::clone(&running)));

    let (mut step, mut line, mut kills) = (0, String::from("work --once"), 0);
    for round in 0.. {
        ensure!(began.elapsed() < PATIENCE, "it never ended: {}", home.jarvis("", "task logs 1").stdout);
        let life = (draw(seed, &format!("kill {round}"), 6) == 0)
            .then(|| Duration::from_millis(draw(seed, &format!("life {round}"), 2_500)));
        kills += usize::from(run_jarvis(&home, &line, &running, life)?);
        let task = home.json("", "task list")["tasks"][0].clone();
        // The user does what a task asks for if its forge has refused something.
        let is_stuck = task["standing"].as_str().is_some_and(|standing| standing.contains("answered 422"));
        line = task["next"].as_str().filter(|_| is_stuck).unwrap_or("work --once").into();
        match (step, forge.approval("shop", 1)) {
            (0, Some(approval)) => step += usize::from(forge.say("shop", 1, "writer", &approval) > 0),
            (1, _) if !forge.issue("shop", 2).is_null() => {
                forge.review("shop", 2, "writer", ("COMMENTED", ""), Some("Say it twice."));
                step += 1;
            }
            (2, _) if !told(&forge, 2).is_empty() => {
                forge.change("shop", 2, json!({"state": "closed", "merged": true}));
                step += 1;
            }
            (3, _) if home.json("", "")["tasks"] == json!([]) => break,
            _ => std::thread::sleep(Duration::from_millis(500)),
        }
    }
    expect_whole(&home, &forge).with_context(|| home.jarvis("", "task logs 1").stdout)?;
    let requests = std::mem::take(&mut forge.state().requests);
    let writes = requests
        .iter()
        .filter(|request| request.method != "GET" && (200..300).contains(&request.status))
        .count();
    ensure!(writes as u64 <= WRITES, "of its {writes} writes, some are never killed at");
    Ok([kills, requests.iter().filter(|request| !(200..400).contains(&request.status)).count()])
}

/// Returns whether it was killed.
fn run_jarvis(home: &Home, line: &str, running: &Running, life: Option<Duration>) -> Result<bool> {
    let (held, began) = (|| running.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    *held() = Some(home.jarvis_command("", line).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    loop {
        std::thread::sleep(Duration::from_millis(10));
        let mut held = held();
        let child = held.as_mut().context("it is gone")?;
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().is_none());
        } else if life.is_some_and(|life| began.elapsed() >= life) {
            child.kill()?;
        }
    }
}

/// The seed names one write at which Jarvis is killed, before or after that is stored, and draws the other faults.
fn faults(seed: u64, running: Running) -> FaultChoice {
    let (mut requests, mut writes, mut made) = (0, 0, 0);
    Box::new(move |request: &Request| {
        let is_write = request.method != "GET";
        (requests, writes) = (requests + 1, writes + u64::from(is_write));
        if is_write && writes == seed / 2 % WRITES + 1 {
            let running = Arc::clone(&running);
            let kill = move || {
                running
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .iter_mut()
                    .for_each(|child| drop(child.kill()))
            };
            return Some(Fault::Drop(Box::new(kill), seed.is_multiple_of(2)));
        }
        let odds = if is_write { ODDS / 4 } else { ODDS * 2 };
        if made == MAX_FAULTS || draw(seed, &format!("fault {requests}"), odds) > 0 {
            return None;
        }
        made += 1;
        let soon = || vec![("Retry-After", "2".into())];
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 3;
        Some(match draw(seed, &format!("kind {requests}"), 8) {
            kind @ (0 | 1) => Fault::Drop(Box::new(|| {}), kind == 0),
            2 => Fault::Answer(502, Vec::new(), "Bad Gateway", true),
            3 => Fault::Answer(403, soon(), "You have exceeded a secondary rate limit", false),
            4 => Fault::Answer(
                403,
                vec![("X-RateLimit-Remaining", "0".into()), ("X-RateLimit-Reset", reset.to_string())],
                "API rate limit exceeded",
                false,
            ),
            5 => Fault::Answer(429, soon(), "Too Many Requests", false),
            6 if is_write && !request.path.contains("/labels") && made == 1 => {
                Fault::Answer(422, Vec::new(), "Validation Failed", false)
            }
            _ => Fault::Answer(500, Vec::new(), "Server Error", false),
        })
    })
}

/// Returns Jarvis's comments, without the one that tells of a refused pull request.
fn told(forge: &Forge, number: u64) -> Vec<String> {
    let mut said = forge.said("shop", number);
    said.iter()
        .position(|body| body.starts_with("Task 1 is blocked") && body.contains("answered 422"))
        .map(|at| said.remove(at));
    said
}

fn expect_whole(home: &Home, forge: &Forge) -> Result<()> {
    let (on_issue, on_pull) = (told(forge, 1), told(forge, 2));
    ensure!(
        on_issue.len() == 2 && on_issue[0].contains("was merged") && on_issue[1].starts_with("### Plan 1"),
        "the issue has {on_issue:#?}"
    );
    ensure!(on_pull.len() == 1 && on_pull[0].contains("Say it twice."), "the pull request has {on_pull:#?}");
    ensure!(forge.issue("shop", 3).is_null(), "there is a second pull request");
    ensure!(forge.labels("shop", 1) == ["jarvis:done"], "its labels are {:?}", forge.labels("shop", 1));
    ensure!(
        home.git("forge/shop.git", "rev-list --count main..jarvis/task-1") == "2",
        "the branch has not two commits"
    );
    ensure!(!home.path(".jarvis-worktrees/claude/1").exists(), "the worktree is left");
    ensure!(
        forge.state().requests.iter().all(|request| request.status != 501),
        "it made a call that no forge has"
    );
    Ok(())
}
