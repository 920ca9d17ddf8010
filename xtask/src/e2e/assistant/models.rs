//! Models that are not scripted providers: a real `llama-server`, and a real agent's program.

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use serde_json::json;
use testkit::Home;
use testkit::model::Turn;

use super::engineering::{allow_in, ask_in};
use super::{assistant, expect};
use crate::e2e::providers::llama::Llama;
use crate::e2e::rig::world::{World, marker};

pub fn too_small(home: &Home) -> Result<()> {
    let llama = Llama::start()?;
    let (jarvis, file) =
        (assistant(home, &[], "prompt_tokens = 1500\ntimeout_seconds = 45"), ".jarvis/config/jarvis.toml");
    home.write(file, home.read(file).replace(&jarvis.model.host(), &llama.host()));
    let turn = jarvis.ask("delete the file README.md", []);
    ensure!(
        turn["fell_short"] == true && home.git("shop", "status --short").is_empty(),
        "it did this: {turn:#}"
    );
    ensure!(jarvis.jarvis("log --json").stdout.contains("model_call"), "the ledger has no call: {turn:#}");
    let verdict = jarvis.jarvis("probe model").exited(1).stdout;
    ensure!(verdict.contains("is not fit for the assistant"), "the verdict is: {verdict}");
    Ok(())
}

pub fn agent(world: &mut World) -> Result<()> {
    world.set_up()?;
    let provider = format!("\n[provider]\nkind = '{}'\n", world.agent.name());
    fs::append(&world.base.join("config/jarvis.toml"), provider.as_bytes())?;
    let word = marker("word");
    let proposal =
        json!({"text": "", "calls": [{"name": "disk_write", "input": {"path": "a.txt", "text": word}}]});
    world.model.script_for(&word, [Turn::say(&proposal.to_string()), Turn::say("It is written.")]);
    let turn = ask_in(world, &format!("write {word} to a.txt"))?;
    expect(&turn, "disk_write", "waits")?;
    world.expect_changed(&[])?;
    expect(&allow_in(world, &turn, "")?, "disk_write", "done")?;
    ensure!(fs_err::read_to_string(world.checkout.join("a.txt"))? == word, "the file holds something else");
    ensure!(world.model.turns_left() == 0, "the agent was not told what came of it");
    Ok(())
}
