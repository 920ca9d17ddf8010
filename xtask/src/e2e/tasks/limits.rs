//! Attempts that are cut short, and how the work goes on.

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::model::{Content, Turn};

use super::shop::{LOG_DELAY, Shop, expect, expect_ends};
use super::{expect_nothing_left, wait_until};
use crate::e2e::rig::world::World;

/// Returns a call that never ends, and leaves a process behind which bears the world's name.
fn hang(shop: &Shop) -> Turn {
    let home = shop.world.home.display();
    shop.run(&format!("setsid sh -c 'while :; do sleep 0.1; done' {home} & touch hanging; wait"))
}

fn finish(shop: &Shop) -> [Turn; 2] {
    [shop.run("rm -f hanging"), shop.success()]
}

pub fn time(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    // After 30 s, Codex would turn to its model while the command still runs.
    shop.approve("--timeout 25s")?;
    let task = shop.step("task run 1", shop.fix().into_iter().chain([hang(&shop)]))?;
    expect(&task, "/outcome", json!("blocked"))?;
    expect_nothing_left(&shop.world.home)?;

    let task = shop.step("task retry 1 --timeout 5m", finish(&shop))?;
    shop.world.expect_told(&[
        "it reached its time limit of 25 seconds",
        "whose work is kept\n- hanging\n- src/cart.js",
    ])?;
    expect_ends(&task, "answered limit answered")?;
    shop.expect_fixed(&task)
}

pub fn turns(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("--max-turns 5")?;
    shop.world.model.script((1..20).map(|turn| shop.run(&format!("touch turn-{turn}; {LOG_DELAY}"))));
    shop.world.try_jarvis("task run 1", "")?;
    expect(&shop.show()?, "/hold/reason", json!("it reached its limit of 5 turns"))?;
    shop.world.expect_told(&["Finish now, and give your answer"])?;
    ensure!(
        shop.worktree().join("turn-4").exists() && !shop.worktree().join("turn-6").exists(),
        "it had other turns"
    );
    Ok(())
}

pub fn cost(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("--max-cost 0.05")?;
    let costly =
        |turn| Turn { input_tokens: 100_000, ..shop.run(&format!("touch turn-{turn}; {LOG_DELAY}")) };
    shop.world.model.script((1..20).map(costly));
    shop.world.try_jarvis("task run 1", "")?;
    expect(&shop.show()?, "/hold/reason", json!("it reached its cost limit of $0.05"))?;
    ensure!(!shop.worktree().join("turn-2").exists(), "it went on");
    Ok(())
}

pub fn rate(world: &mut World) -> Result<()> {
    world.variables.insert("CLAUDE_CODE_MAX_RETRIES", "0".into());
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let task = shop.step("work --once", shop.fix().into_iter().chain([Content::UsageLimit.into()]))?;
    expect(&task, "/hold/kind", json!("rate_limit"))?;
    expect(&task, "/outcome", json!(null))?;

    let mut worker = shop.start("work", [shop.success()])?;
    let ended = wait_until("the retry", || shop.show().is_ok_and(|task| task["state"] == "done"));
    worker.kill().and_then(|()| worker.wait())?;
    ended?;
    shop.world.expect_told(&["its vendor set a limit"])?;
    shop.expect_fixed(&shop.show()?)
}

pub fn interruptions(world: &mut World) -> Result<()> {
    let shop = Shop::open(world)?;
    shop.approve("")?;
    let (mut before, hanging) = (Vec::from(shop.fix()), shop.worktree().join("hanging"));
    for cause in ["jarvis stop", "kill -INT PID", "kill -KILL PID"] {
        let mut running = shop.start("task run 1", before.drain(..).chain([hang(&shop)]))?;
        let hung = wait_until("the command", || hanging.exists());
        shop.world
            .command("sh".as_ref())
            .args(["-c", &cause.replace("PID", &running.id().to_string())])
            .output()?;
        running.wait()?;
        hung?;
        expect_nothing_left(&shop.world.home)?;
        shop.world.jarvis("resume")?;
        fs_err::remove_file(&hanging)?;
    }
    let task = shop.step("work --once", finish(&shop))?;
    shop.world.expect_told(&["Jarvis or the machine went down"])?;
    expect_ends(&task, "answered stopped interrupted lost answered")?;
    shop.expect_fixed(&task)
}
