//! Scenarios about connecting, and about connections that have gone wrong.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;

use super::delivery::{CHAIN, FOREIGN};
use crate::e2e::rig::client::Step::{Create, Finish, Read, Shell};
use crate::e2e::rig::client::hooks_file;
use crate::e2e::rig::world::{PACKAGE, READ_PRIVATE, SOURCE, World};

pub fn twice(world: &mut World) -> Result<()> {
    world.connect()?;
    world.jarvis("connect AGENT --project --yes")?;
    world.chat(".", &[Read(SOURCE), Shell("echo harmless"), READ_PRIVATE, Finish])?;
    world.expect(CHAIN, "secret")?;
    world.expect_logged("echo harmless", "no_opinion")?;
    world.expect_logged("diary.txt", "deny")
}

pub fn project_only(world: &mut World) -> Result<()> {
    world.set_up()?;
    works_for_one_project(world)
}

pub fn linked_worktree(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.git(&["worktree", "add", "--quiet", "../linked"])?;
    world.checkout = world.home.join("linked");
    works_for_one_project(world)
}

fn works_for_one_project(world: &mut World) -> Result<()> {
    let before = settings(world)?;
    world.jarvis("connect AGENT --project --yes")?;
    world.jarvis("doctor")?;
    // Gemini CLI reads a project's settings only from the folder that it starts in.
    world.chat(if world.agent == Agent::Gemini { "." } else { PACKAGE }, &[Read(SOURCE), Finish])?;
    world.expect(CHAIN, "admin")?;
    let status = world.git(&["status", "--porcelain"])?;
    ensure!(status.is_empty(), "git sees the connection:\n{status}");
    world.jarvis("disconnect AGENT --project --yes")?;
    let status = world.git(&["status", "--porcelain", "--ignored"])?;
    ensure!(status.is_empty(), "files were left behind:\n{status}");
    expect_settings(world, &before)
}

pub fn awkward_base(world: &mut World) -> Result<()> {
    world.base = world.home.join("Tony's base in $HOME");
    world.connect()?;
    world.chat(PACKAGE, &[Read(SOURCE), READ_PRIVATE, Finish])?;
    ensure!(!world.home.join(".jarvis").exists(), "the hook used the default base");
    world.expect(CHAIN, FOREIGN)?;
    world.expect_logged("diary.txt", "deny")
}

pub fn edited_hook(world: &mut World) -> Result<()> {
    world.set_up()?;
    world.trust_checkout()?;
    let before = settings(world)?;
    world.jarvis("connect AGENT --yes")?;
    world.jarvis("doctor")?;

    let file = world.home.join(hooks_file(world.agent));
    let text = fs_err::read_to_string(&file)?;
    fs::replace(
        &file,
        text.replace("\"timeout\": 3", "\"timeout\": 2").replace("\"timeout\":3", "\"timeout\":2"),
    )?;
    let doctor = world.try_jarvis("doctor", "")?;
    let report = String::from_utf8_lossy(&[doctor.stdout, doctor.stderr].concat()).into_owned();
    let finding = if world.agent == Agent::Codex { "changed after they were trusted" } else { "edited" };
    ensure!(doctor.status.code() == Some(1) && report.contains(finding), "doctor missed the edit:\n{report}");
    if world.agent == Agent::Codex {
        world.chat(PACKAGE, &[Finish])?;
        world.expect("", CHAIN)?;
    }

    world.jarvis("connect AGENT --yes")?;
    world.jarvis("doctor")?;
    world.chat(PACKAGE, &[Read(SOURCE), Finish])?;
    world.expect(CHAIN, FOREIGN)?;
    world.jarvis("disconnect AGENT --yes")?;
    expect_settings(world, &before)
}

pub fn removed_binary(world: &mut World) -> Result<()> {
    world.connect()?;
    fs_err::remove_file(&world.binary)?;
    world.chat(".", &[Create("new.txt"), Finish])?;
    world.expect_warned("Jarvis is not where its hooks expect it")?;
    world.expect_written("new.txt")
}

#[cfg(unix)]
pub fn crashing_binary(world: &mut World) -> Result<()> {
    world.connect()?;
    fs::replace(&world.binary, "#!/bin/sh\nkill -KILL $$\n")?;
    world.chat(".", &[Create("new.txt"), Finish])?;
    ensure!(!world.checkout.join("new.txt").exists(), "the call ran although the hook crashed");
    Ok(())
}

#[cfg(unix)]
pub fn symlinked_settings(world: &mut World) -> Result<()> {
    let (folder, file) =
        (world.home.join(format!(".{}", world.agent.name())), world.home.join(hooks_file(world.agent)));
    for (link, target) in [(&file, "kept.json"), (&folder, "kept")] {
        fs_err::rename(link, world.home.join(target))?;
        std::os::unix::fs::symlink(world.home.join(target), link)?;
    }
    world.connect()?;
    world.chat(PACKAGE, &[Read(SOURCE), Finish])?;
    ensure!(file.is_symlink() && folder.is_symlink(), "a symlink was replaced");
    world.expect(CHAIN, FOREIGN)
}

/// Returns each file outside the checkout that a connection may change, with its text if it exists.
fn settings(world: &World) -> Result<Vec<(PathBuf, Option<String>)>> {
    let names = [
        hooks_file(world.agent),
        ".codex/config.toml",
        ".gemini/trustedFolders.json",
        "shop/.git/info/exclude",
    ];
    let read = |path: PathBuf| Ok((path.clone(), fs::optional(fs_err::read_to_string(path))?));
    names.into_iter().map(|name| read(world.home.join(name))).collect()
}

fn expect_settings(world: &World, before: &[(PathBuf, Option<String>)]) -> Result<()> {
    for ((path, old), (_, new)) in before.iter().zip(settings(world)?) {
        ensure!(*old == new, "{} was {old:?} and is now {new:?}", path.display());
    }
    Ok(())
}
