//! The suite `waves`: the real Claude Code and Codex share a wave.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jarvis_model::Agent::{self, Claude, Codex};
use serde_json::{Value, json};
use testkit::model::{Lane, Turn};

use super::Case;
use super::rig::world::World;
use super::rig::{ALL, Rig, Scenario, client};
use super::tasks::shop::{LOG_DELAY, Shop, answer, expect, expect_ends, report};
use super::tasks::{expect_nothing_left, wait_until};

const QUICK: &[Scenario] = &[("six tasks, with Codex too, survive a kill half-way", &[Claude], six_tasks)];
const OTHERS: &[Scenario] = &[
    ("a lead can change nothing, and proposes the next wave from the handoff", ALL, lead),
    ("a role's limits and the limit on context hold", &[Claude, Codex], limits),
];

/// Each task's name, its role, its predecessors, and the command that makes its file from theirs.
const SIX: [(&str, &str, &[&str], &str); 6] = [
    ("a", "builder", &[], "echo a > a"),
    ("b", "tester", &[], "echo b > b"),
    ("c", "tester", &["a"], "cat a > c"),
    ("d", "builder", &["a", "b"], "cat a b > d"),
    ("e", "builder", &["c"], "cat c > e"),
    ("f", "tester", &["d", "e"], "cat d e > f"),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap")])?;
    Ok(rig.cases("waves", QUICK, OTHERS))
}

fn run(agent: Agent, command: &str) -> Turn {
    client::tool(agent, "jarvis", "run", json!({"command": command}))
}

fn done(agent: Agent, name: &str) -> Turn {
    let mut own = report("C1");
    own["account"] = json!({"tried": [format!("what {name} tried")], "rejected": [], "not_run": ["the linter"], "next": "Go on."});
    answer(agent, own)
}

/// Only a worker's own prompt has its job as a step. Those after it see the job's words too.
fn mark(name: &str) -> String {
    format!("1. Make the file {name}.")
}

fn task(name: &str, keys: &str) -> String {
    format!("[[task]]\nname = '{name}'\njob = 'Make the file {name}.'\nchecks = ['test -s {name}']\n{keys}\n")
}

fn shown(world: &World, line: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&world.try_jarvis(&format!("{line} --json"), "")?.stdout)?)
}

fn six_tasks(world: &mut World) -> Result<()> {
    world.log_in(Codex)?;
    let shop = Shop::open(world)?;
    shop.write(".jarvis/core/roles/builder.md", "---\nmodel: claude-haiku-4-5\n---\nYou build.\n")?;
    shop.write(".jarvis/core/roles/tester.md", "---\nagent: codex\n---\nYou test.\n")?;
    let list = SIX.map(|(name, role, after, _)| task(name, &format!("role = '{role}'\nafter = {after:?}")));
    shop.write("wave.toml", &format!("goal = 'Make six files'\nmax_cost_usd = 12\n{}", list.concat()))?;
    let (world, agent_of) = (&*shop.world, |role| if role == "builder" { Claude } else { Codex });
    for (name, role, _, command) in SIX {
        // These two are in the middle of a command when Jarvis dies, and must find their work afterwards.
        let is_cut = ["c", "d"].contains(&name);
        let commands = if is_cut {
            vec![format!("{command}; sleep 600"), format!("test -s {name}")]
        } else {
            vec![command.into()]
        };
        let turns = commands.iter().map(|line| run(agent_of(role), line)).chain([done(agent_of(role), name)]);
        world.model.script_for(&mark(name), turns);
    }
    world.jarvis("wave new --file ../wave.toml --no-next")?;
    ensure!(
        !world.try_jarvis("wave run W1", "")?.status.success() && world.model.requests().is_empty(),
        "it ran unapproved"
    );
    world.jarvis("wave approve W1")?;

    let mut first = shop.start("wave run W1", [])?;
    let has_file = |agent: &str, name: &str| {
        (1..=6).any(|id| world.home.join(format!(".jarvis-worktrees/{agent}/{id}/{name}")).exists())
    };
    let half_way =
        wait_until("both agents to be half-way", || has_file("codex", "c") && has_file("claude", "d"));
    first.kill().and_then(|()| first.wait())?;
    half_way.and_then(|()| expect_nothing_left(&world.home))?;
    expect(&shown(world, "wave show W1")?, "/standing", json!("paused, with 2 of 6 tasks completed"))?;

    let wave = shown(world, "wave run W1")?;
    expect(&wave, "/standing", json!("ended, with 6 of 6 tasks completed"))?;
    ensure!(
        world.model.turns_left() + world.requests(&Lane::Unscripted).len() == 0,
        "a task was done twice, or not at all"
    );
    ensure!(world.list("task list", "tasks")?.len() == 6, "a task was made twice");
    for (at, (name, role, ..)) in SIX.into_iter().enumerate() {
        let own = shown(world, &format!("task show {}", wave["tasks"][at]["task"]))?;
        expect(&own, "/agent", json!(agent_of(role).name()))?;
        expect(&own, "/changed", json!([name]))?;
        expect_ends(&own, if ["c", "d"].contains(&name) { "lost answered" } else { "answered" })?;
    }
    let last = format!("{}:f", wave["tasks"][5]["branch"].as_str().unwrap_or_default());
    ensure!(world.git(&["show", &last])? == "a\nb\na\n", "the last task did not start from the others' work");
    let models = world.model.requests().into_iter().filter(|request| request.lane == Lane::Marked(mark("a")));
    ensure!(
        models.map(|request| request.body["model"].clone()).eq(["claude-haiku-4-5"; 2]),
        "the role's model was not used"
    );
    let by_role = wave["by_role"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|role| role["usd"].as_f64().filter(|usd| *usd > 0.0));
    let (whole, each) =
        (wave["usd"].as_f64().unwrap_or_default(), wave["usd_per_accepted"].as_f64().unwrap_or_default());
    ensure!(
        by_role.clone().count() == 2
            && (by_role.sum::<f64>() - whole).abs() + (each * 6.0 - whole).abs() < 1e-9,
        "costs: {wave}"
    );
    let handoff = world.jarvis("handoff show")?;
    ensure!(
        SIX.iter().all(|(name, ..)| handoff.contains(&format!("Tried: what {name} tried"))),
        "the handoff is {handoff}"
    );
    world.expect_changed(&[])
}

fn lead(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    let (world, agent) = (&*shop.world, shop.agent);
    let entry = |name: &str| {
        let criteria = json!([{"text": "It is there", "check": format!("test -s {name}")}]);
        json!({"name": name, "job": format!("Make the file {name}."), "role": null, "after": [], "paths": [name], "criteria": criteria})
    };
    let list = |name| answer(agent, json!({"summary": "One step.", "tasks": [entry(name)]}));
    let model = if agent == Agent::Gemini { " --model gemini-3.1-pro-preview" } else { "" };
    world.model.script([run(agent, "echo only-the-first-lead-saw-this; echo x > code.js"), list("a")]);
    world.jarvis(&format!("wave new Files --agent AGENT{model}"))?;
    world.expect_told(&["write no code", "Read-only file system"])?;
    world.jarvis("wave approve W1")?;
    world.model.script([run(agent, "echo a > a"), done(agent, "a"), list("b")]);
    world.jarvis("wave run W1")?;
    world.expect_told(&[
        "W1 a (task-2, jarvis/task-2): completed",
        "Tried: what a tried",
        "Not run: the linter",
    ])?;
    ensure!(
        !["only-the-first-lead", "echo a > a"].iter().any(|words| world.last_request().contains(words)),
        "its context was not clean"
    );
    let next = shown(world, "wave show W2")?;
    expect(&next, "/standing", json!("its list waits for your approval"))?;
    expect(&next, "/by_role/0/role", json!("lead"))
}

fn limits(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    let (world, agent) = (&*shop.world, shop.agent);
    shop.write(
        ".jarvis/core/roles/careful.md",
        &format!("---\nagent: {}\ndeny_commands: [npm]\n---\nYou take care.\n", agent.name()),
    )?;
    shop.write("wave.toml", &task("a", "role = 'careful'\nmax_context_tokens = 50000"))?;
    world.jarvis("wave new Files --file ../wave.toml --no-next")?;
    world.jarvis("wave approve W1")?;
    let at = |input_tokens, command| Turn { input_tokens, ..run(agent, command) };
    world.model.script([
        at(100, "npm test"),
        at(45_000, LOG_DELAY),
        at(45_000, LOG_DELAY),
        at(51_000, LOG_DELAY),
        at(52_000, "echo a > a"),
    ]);
    let wave = shown(world, "wave run W1")?;
    expect(&wave, "/tasks/0/standing", json!("blocked: it reached its limit of 50,000 tokens of context"))?;
    let heard = shop.heard();
    let words = ["You take care.", "Jarvis blocked this (role)", "only 5,000 tokens of context left"];
    ensure!(
        words.iter().all(|words| heard.contains(words)) && !shop.worktree().join("a").exists(),
        "it was not told {words:?}"
    );
    Ok(())
}
