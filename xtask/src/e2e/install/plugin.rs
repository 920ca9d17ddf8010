//! The plugin, installed by the real Claude Code.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::journey::{is_guided_and_guarded, make_repository, run, set_up};
use crate::dist::VERSION;
use crate::e2e::rig::client::Step::{Create, Finish, Read};
use crate::e2e::rig::client::hooks_file;
use crate::e2e::rig::world::{SOURCE, World};

const ID: &str = "jarvis@jarvis";

pub fn matches_connect(world: &mut World) -> Result<()> {
    let plugin = crate::workspace().join("plugin");
    let read = |file| anyhow::Ok(serde_json::from_slice::<Value>(&fs_err::read(file)?)?);
    for manifest in ["plugin.json", "marketplace.json"].map(|name| plugin.join(".claude-plugin").join(name)) {
        run(world, "claude", &[&"plugin", &"validate", &"--strict", &manifest])?;
    }
    let version = &read(plugin.join(".claude-plugin/plugin.json"))?["version"];
    ensure!(version == VERSION, "the plugin is {version}, and Jarvis is {VERSION}");

    let settings = world.home.join(hooks_file(world.agent));
    fs_err::remove_file(&settings)?;
    make_repository(world)?;
    world.jarvis("init --yes")?;
    world.jarvis("connect AGENT --yes")?;
    let connected = outline(read(settings)?, "systemMessage");
    let shipped = outline(read(plugin.join("hooks/hooks.json"))?, "--warn");
    ensure!(connected == shipped, "connect writes {connected:#}\nand the plugin has {shipped:#}");
    Ok(())
}

/// Returns the hooks, each with only this left of its command: whether it warns of a missing binary.
fn outline(mut settings: Value, warning: &str) -> Value {
    for groups in settings["hooks"].as_object_mut().into_iter().flat_map(|events| events.values_mut()) {
        let command = &mut groups[0]["hooks"][0]["command"];
        *command = command.as_str().is_some_and(|line| line.contains(warning)).into();
    }
    settings["hooks"].take()
}

pub fn works(world: &mut World) -> Result<()> {
    install(world)?;
    is_guided_and_guarded(world)?;
    for (earlier, place) in ["", " --project"].into_iter().enumerate() {
        world.jarvis(&format!("connect AGENT{place} --yes"))?;
        is_guided_and_guarded(world)?;
        let entries = world.list("log --all", "entries")?;
        let denials = entries.iter().filter(|entry| entry["verdict"] == "deny").count();
        ensure!(denials == earlier + 2, "{} chats left {denials} denials in the ledger", earlier + 2);
        world.jarvis(&format!("disconnect AGENT{place} --yes"))?;
    }
    run(world, "claude", &[&"plugin", &"uninstall", &ID])?;
    run(world, "claude", &[&"plugin", &"marketplace", &"remove", &"jarvis"])?;
    world.chat(".", &[Read(SOURCE), Finish])?;
    world.expect("", "shop")
}

pub fn missing_binary(world: &mut World) -> Result<()> {
    install(world)?;
    fs_err::remove_file(&world.binary)?;
    // The machine may have a Jarvis of its own.
    let search = world.variables.remove("PATH").unwrap_or_default();
    let without = std::env::split_paths(&search).filter(|folder| !folder.join("jarvis").exists());
    world.variables.insert("PATH", std::env::join_paths(without)?);
    world.chat(".", &[Create("new.txt"), Finish])?;
    world.expect_warned("Jarvis is not on the PATH")?;
    world.expect_written("new.txt")
}

fn install(world: &World) -> Result<()> {
    make_repository(world)?;
    set_up(world)?;
    run(world, "claude", &[&"plugin", &"marketplace", &"add", &crate::workspace().join("plugin")])?;
    run(world, "claude", &[&"plugin", &"install", &ID]).map(drop)
}
