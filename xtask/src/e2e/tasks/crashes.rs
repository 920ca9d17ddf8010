//! Killing Jarvis at chosen system calls of a whole task, and then carrying that task on.
//!
//! The task's report is refused once and its check fails once, so that every change of state is on the way.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use testkit::stand_in::{answer, plan, report};
use testkit::{Home, Ran};

use super::expect_nothing_left;
use super::shop::{BRANCH, expect};
use crate::e2e::Case;
use crate::e2e::rig::Rig;

const STEPS: [&str; 4] = ["task plan 1", "task approve 1", "task run 1", "task clean 1"];
/// With these a change of state reaches the disk.
const COMMITS: [&str; 2] = ["fsync", "fdatasync"];
/// These change a file, or start or await a process. A `?` marks a call that not every processor has.
const CALLS: &str = "fsync,fdatasync,?rename,renameat,renameat2,?unlink,unlinkat,?mkdir,mkdirat,clone,clone3,?vfork,wait4,clock_nanosleep";
const SEED: u64 = 8;
const SHARES: usize = 16;
/// The kills at seeded places, besides those before and after each change of state.
const SEEDED: usize = 160;
const LEAST_KILLS: usize = 200;

/// The nth call of one name, in one step.
#[derive(Clone, Debug)]
struct Moment {
    step: usize,
    call: String,
    nth: usize,
}

pub fn cases(rig: &Arc<Rig>) -> impl Iterator<Item = Case> {
    let (rig, chosen) = (Arc::clone(rig), Arc::new(OnceLock::new()));
    (0..SHARES).map(move |share| {
        let (rig, chosen) = (Arc::clone(&rig), Arc::clone(&chosen));
        let run = move || {
            let moments =
                chosen.get_or_init(|| choose(&rig.jarvis)).as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let mut kills = 0;
            for moment in moments.iter().skip(share).step_by(SHARES) {
                kills += usize::from(
                    crash(&rig.jarvis, moment).with_context(|| format!("after a kill at {moment:?}"))?,
                );
            }
            println!("        {kills} runs were killed");
            ensure!(kills >= LEAST_KILLS.div_ceil(SHARES), "too few runs were killed");
            Ok(())
        };
        Case {
            name: format!("tasks: crashes, share {} of {SHARES}", share + 1),
            quick: share == 0,
            run: Box::new(run),
        }
    })
}

/// Traces one whole task, and returns where to kill.
fn choose(jarvis: &Path) -> Result<Vec<Moment>> {
    let (home, mut all) = (prepare(jarvis), Vec::new());
    for (step, line) in STEPS.into_iter().enumerate() {
        ensure!(traced(&home, line, &format!("trace={CALLS}")).code == Some(0), "`{line}` failed");
        let mut counts = HashMap::new();
        for (call, _) in home.read("trace").lines().filter_map(|line| line.split_once('(')) {
            let nth = *counts.entry(call.to_owned()).and_modify(|count| *count += 1).or_insert(1);
            all.push(Moment { step, call: call.into(), nth });
        }
    }
    let is_commit = |at: usize| COMMITS.contains(&all[at].call.as_str());
    let (mut chosen, mut others): (Vec<_>, Vec<_>) =
        (0..all.len()).partition(|&at| is_commit(at) || is_commit(at.saturating_sub(1)));
    others.sort_by_key(|at| jarvis_model::Digest::of([format!("{SEED} {at}")]).to_string());
    chosen.extend(others.into_iter().take(SEEDED));
    Ok(chosen.into_iter().map(|at| all[at].clone()).collect())
}

fn prepare(jarvis: &Path) -> Home {
    let home = Home::new(jarvis);
    home.repository("shop", &["answer", "lines"]);
    home.jarvis("shop", "init --yes").succeeded();
    let card = home.read(".jarvis/projects/shop/scope.toml");
    home.write(".jarvis/projects/shop/scope.toml", card + "\n[tasks]\nsetup = 'touch built'\n");
    // Each run leaves a process behind, and takes long enough to be killed in.
    let begin = "setsid sh -c 'while :; do sleep 0.1; done' ~ & note() { echo \"$1 $kind\" >> ~/journal; }";
    let planning = plan(Some("grep right answer"));
    home.script_agent(
        "plan",
        &format!("{begin}; kind=plan; note began; sleep 0.05; {planning}; note answered; sleep 0.05"),
    );
    let work = format!(
        "{begin}; kind=first; grep -q 'refused your answer' $prompt && kind=repair; grep -q 'check of C1 failed' $prompt && kind=mend
         note began; echo $number >> lines; echo $number >> ~/written; sleep 0.05
         [ $kind = mend ] && echo right > answer
         if [ $kind = first ]; then {}; else {}; fi; note answered; sleep 0.05",
        answer(&json!({"summary": "No more."})),
        answer(&report())
    );
    home.script_agent("work", &work);
    run(&home, "jarvis", "task new 'Make it right'").succeeded();
    home
}

/// Returns whether Jarvis was killed. How often it waits differs from run to run, so a moment may not come.
fn crash(jarvis: &Path, Moment { step, call, nth }: &Moment) -> Result<bool> {
    let (home, mut was_killed) = (prepare(jarvis), false);
    for (at, line) in STEPS.into_iter().enumerate() {
        if at == *step {
            was_killed = traced(&home, line, &format!("inject={call}:signal=KILL:when={nth}")).code.is_none();
            expect_nothing_left(&home.path(""))?;
        }
        let ran = run(&home, "jarvis", line);
        ensure!(ran.code == Some(0), "`{line}` failed: {}{}", ran.stderr, ran.stdout);
    }
    expect_nothing_left(&home.path(""))?;
    expect_whole(&home).map(|()| was_killed)
}

fn expect_whole(home: &Home) -> Result<()> {
    let task = home.json("shop", "task show 1");
    expect(&task, "/outcome", json!("completed"))?;
    expect(&task, "/changed", json!(["answer", "lines"]))?;
    let ends = task["attempts"].as_array().into_iter().flatten().map(|attempt| &attempt["ending"]);
    ensure!(
        ends.filter(|end| *end != "lost").eq(["answered", "malformed", "answered", "answered"]),
        "a step was repeated: {task}"
    );
    let journal = home.read("journal");
    for kind in ["plan", "first", "repair", "mend"] {
        let after = journal.split_once(&format!("answered {kind}")).map_or("", |(_, after)| after);
        ensure!(
            !after.contains(kind),
            "the agent was asked again for an answer that it had given:\n{journal}"
        );
    }
    let lines = home.git("shop", &format!("show {BRANCH}:lines"));
    ensure!(home.read("written").lines().all(|line| lines.lines().any(|kept| kept == line)), "work was lost");
    ensure!(
        home.git("shop", &format!("rev-list --count main..{BRANCH}")) == "1",
        "there is not exactly one commit"
    );
    let outcomes = home.json("shop", "log --all")["entries"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|entry| entry["outcome"] == "completed")
        .count();
    ensure!(outcomes == 1, "the ledger has its outcome {outcomes} times");

    let folders = fs_err::read_dir(home.path(".jarvis-worktrees/claude"))?.count();
    let left = [
        home.git("shop", "worktree list"),
        home.git("shop", "for-each-ref"),
        home.git("shop", "status --porcelain"),
    ];
    ensure!(
        folders == 0 && left.each_ref().map(|list| list.lines().count()) == [1, 2, 0],
        "{folders} folders were left, and {left:?}"
    );
    expect(&home.json("shop", ""), "/tasks", Value::Array(Vec::new()))
}

fn traced(home: &Home, line: &str, expression: &str) -> Ran {
    run(home, "strace", &format!("-o ../trace -e '{expression}' jarvis {line}"))
}

fn run(home: &Home, program: &str, line: &str) -> Ran {
    let mut command = home.command("sh", "shop");
    command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", home.tools().display()));
    Ran::of(command.args(["-c", &format!("exec {program} {line}")]), "")
}
