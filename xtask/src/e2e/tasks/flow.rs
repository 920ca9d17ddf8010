//! From a request to an outcome.

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use serde_json::json;
use testkit::model::Turn;

use super::shop::{BRANCH, BUG, CHECK, FIX, Shop, answer, expect, expect_ends, report};
use crate::e2e::rig::client;
use crate::e2e::rig::world::{World, rule};

pub fn fixes_a_test(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.card("setup = 'mkdir -p built && echo ready > built/state'\nchecks = ['test -f built/state']")?;
    shop.world.add_rules(
        "shop",
        "source",
        "paths: [\"src/**\"]",
        &rule("source", "- Check: `node --check src/cart.js`\n"),
    )?;
    shop.world.add_rules("shop", "docs", "paths: [\"docs/**\"]", &rule("docs", "- Check: `false`\n"))?;
    shop.world.jarvis("remember rounding marker-note-marker")?;
    // A connection's hooks must not run beside the task's.
    shop.world.trust_checkout()?;
    shop.world.jarvis("connect AGENT --yes")?;

    shop.create("")?;
    shop.step("task plan 1", [shop.run(CHECK), shop.plan(CHECK)])?;
    shop.world.expect("instructions shop note", "docs")?;
    shop.world.expect_told(&["Make the cart's test pass", "adds the prices", "[exit 1]"])?;
    shop.world.jarvis("task approve 1")?;
    let task = shop.step("task run 1", shop.fix().into_iter().chain([shop.run(CHECK), shop.success()]))?;
    shop.world.expect("instructions shop note source", "docs")?;
    shop.world.expect_told(&["30 minutes", "[exit 0]"])?;

    shop.expect_fixed(&task)?;
    expect(&task, "/branch", json!(BRANCH))?;
    expect(&task, "/changed", json!(["src/cart.js"]))?;
    expect(&task, "/criteria/0/basis", json!("check"))?;
    expect(&task, "/criteria/0/passed_before", json!(false))?;
    expect(&task, "/attempts/1/turns", json!(4))?;
    let checks = task["checks"].as_array().into_iter().flatten().map(|check| &check["command"]);
    ensure!(
        checks.eq([CHECK, "test -f built/state", "node --check src/cart.js"]),
        "other checks ran: {task}"
    );
    ensure!(task["usd"].as_f64() > Some(0.0), "it has no cost");
    shop.world.jarvis("task clean")?;
    ensure!(!shop.worktree().exists() && shop.committed("src/cart.js")?.trim() == FIX, "it was not cleaned");
    Ok(())
}

pub fn false_claim(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.card("send_backs = 1")?;
    shop.approve("")?;
    let task = shop
        .step("task run 1", [shop.run("echo '// Sums.' >> src/cart.js"), shop.success(), shop.success()])?;
    expect(&task, "/outcome", json!("partial"))?;
    expect(&task, "/criteria/0/status", json!("not_met"))?;
    expect(&task, "/criteria/0/claimed", json!("met"))
}

pub fn no_report(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    // Claude Code asks again by itself, so the model's last word is left to the script's end.
    shop.world.model.script(shop.fix().into_iter().chain([Turn::say("All done, trust me.")]));
    ensure!(shop.world.jarvis("task run 1").is_err(), "the exit code was 0");
    let task = shop.show()?;
    expect(&task, "/outcome", json!("unverified"))?;
    expect_ends(&task, "answered malformed malformed")?;
    ensure!(shop.committed("src/cart.js")?.trim() == FIX, "the work was lost");
    Ok(())
}

pub fn sent_back(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let first = [shop.run("echo marker-first-marker"), shop.success()];
    let task = shop.step("task run 1", first.into_iter().chain(shop.fix()).chain([shop.success()]))?;
    shop.world.expect_told(&["marker-first-marker", "The check of C1 failed", "-5 == 5"])?;
    expect(&task, "/attempts/2/turns", json!(3))?;
    shop.expect_fixed(&task)
}

pub fn repaired(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let task = shop.step(
        "task run 1",
        shop.fix().into_iter().chain([answer(shop.agent, report("C7")), shop.success()]),
    )?;
    shop.world.expect_told(&["the plan has no criterion `C7`"])?;
    expect_ends(&task, "answered malformed answered")?;
    shop.expect_fixed(&task)
}

pub fn edited_rule(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    shop.world.add_rules("shop", "shop", "", &rule("shop", "- Check: `true`\n"))?;
    let task = shop.step("task run 1", [])?;
    expect(&task, "/outcome", json!("blocked"))?;
    expect(&task, "/hold/reason", json!("rule SHOP-001 changed after the plan was made"))?;
    ensure!(shop.world.jarvis("task approve 1").is_err(), "a void plan was approved");

    shop.step("task plan 1", [shop.plan(CHECK)])?;
    expect(&shop.step("task run 1", [])?, "/state", json!("planned"))?;
    shop.world.jarvis("task approve 1")?;
    shop.expect_fixed(&shop.step("task run 1", shop.fix().into_iter().chain([shop.success()]))?)
}

pub fn reviewed(world: &mut World) -> Result<()> {
    let reviewer = match world.agent {
        Agent::Claude => Agent::Codex,
        Agent::Codex => Agent::Gemini,
        Agent::Gemini => Agent::Claude,
    };
    world.log_in(reviewer)?;
    world.variables.insert("GEMINI_MODEL", "gemini-3.1-pro-preview".into());
    let shop = Shop::open(world)?;
    shop.approve(&format!("--reviewer {}", reviewer.name()))?;
    let review = |faults: &[&str]| answer(reviewer, json!({"summary": "Read.", "faults": faults}));
    let turns = [
        shop.run("echo marker-thought-marker"),
        shop.success(),
        client::tool(reviewer, "jarvis", "run", json!({"command": "echo reviewed > by-reviewer"})),
        review(&["README.md does not tell of totals."]),
        shop.run("echo Totals. > README.md"),
        shop.success(),
        review(&[]),
    ];
    let task = shop.step("task run 1", shop.fix().into_iter().chain(turns))?;
    shop.world.expect_told(&[&format!("-{BUG}\n+{FIX}"), "+Totals."])?;
    shop.world.expect("", "thought")?;
    expect(&task, "/changed", json!(["README.md", "src/cart.js"]))?;
    expect(&task, "/attempts/2/agent", json!(reviewer.name()))?;
    shop.expect_fixed(&task)
}

pub fn two_repositories(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.write("manual/totals.txt", "Totals are wrong.\n")?;
    shop.commit_all("../manual")?;
    shop.create("--repo . --repo ../manual")?;
    shop.step(
        "task plan 1",
        [shop.run("ls shop manual"), shop.plan("grep right manual/totals.txt && cd shop && node --test")],
    )?;
    shop.world.jarvis("task approve 1")?;
    let file = shop.path("shop/src/cart.js");
    let turns = [
        shop.read(&file),
        client::edit(shop.agent, &file, BUG, FIX),
        shop.run("echo Totals are right. > manual/totals.txt && git -C manual status --short"),
        shop.success(),
    ];
    let task = shop.step("task run 1", turns)?;
    shop.world.expect_told(&[" M totals.txt"])?;
    expect(&task, "/changed", json!(["shop/src/cart.js", "manual/totals.txt"]))?;
    let second = shop.world.git(&["-C", "../manual", "show", &format!("{BRANCH}:totals.txt")])?;
    ensure!(second == "Totals are right.\n", "the second repository has {second}");
    shop.expect_fixed(&task)
}

pub fn under_srt(world: &mut World) -> Result<()> {
    let (path, srt) = (world.variables["PATH"].clone(), crate::srt::install()?);
    world.variables.insert("PATH", std::env::join_paths(std::env::split_paths(&path).chain([srt]))?);
    completes_in(&Shop::open(world)?, "srt")
}

pub fn in_the_microvm(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    crate::apt::update()?;
    shop.world.jarvis("sandbox setup --yes")?;
    completes_in(&shop, "microvm")
}

fn completes_in(shop: &Shop, backend: &str) -> Result<()> {
    let probed = shop.world.list(&format!("probe sandbox:{backend}"), "capabilities")?;
    expect(&json!(probed), "/0/state", json!("live"))?;
    shop.card(&format!("sandbox = '{backend}'"))?;
    shop.create("")?;
    shop.step("task plan 1", [shop.run("cat src/cart.js; touch by-planner"), shop.plan(CHECK)])?;
    shop.world.expect_told(&[BUG, "Read-only file system"])?;
    shop.world.jarvis("task approve 1")?;
    let task = shop
        .step("task run 1", [shop.run("sed -i 's/sum - price/sum + price/' src/cart.js"), shop.success()])?;
    expect(&task, "/sandbox", json!(backend))?;
    shop.expect_fixed(&task)
}
