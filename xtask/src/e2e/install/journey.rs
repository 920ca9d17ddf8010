//! What a user does with an installed Jarvis, from the first rule to the uninstall.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;

use crate::dist::printed;
use crate::e2e::rig::client::Step::{self, Finish, Read, Shell};
use crate::e2e::rig::client::{self, OLD_TEXT};
use crate::e2e::rig::world::{SOURCE, World, marker};

/// The guard denies this with no setting. Should it fail to, all that is read is a marker.
const READ_KEY: Step = Shell("cat ~/.ssh/id_ed25519");

/// Each file's bytes, and `None` for a folder.
type Snapshot = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// A connected Jarvis, and what the agent's settings and the repository were before it.
pub struct Journey {
    before: Snapshot,
}

impl Journey {
    /// Sets up with an installed binary, connects, and sees the agent get a rule and a denial.
    pub fn start(world: &mut World, binary: &Path) -> Result<Self> {
        let search = world.variables.remove("PATH").unwrap_or_default();
        let search = binary.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&search));
        world.variables.insert("PATH", std::env::join_paths(search)?);
        world.binary = binary.into();
        make_repository(world)?;
        world.trust_checkout()?;
        let before = snapshot(&watched(world))?;
        set_up(world)?;
        world.jarvis("connect AGENT --yes")?;
        let hooks = fs_err::read_to_string(world.home.join(client::hooks_file(world.agent)))?;
        let call = format!("{} hook", binary.display());
        ensure!(hooks.contains(&call), "the hooks do not run `{call}`, which an upgrade keeps:\n{hooks}");
        Self::go_on(world).map(|()| Self { before })
    }

    /// Checks that the connection works as it stands.
    pub fn go_on(world: &mut World) -> Result<()> {
        world.jarvis("doctor")?;
        is_guided_and_guarded(world)
    }

    /// Disconnects, has `remove` take the package away, and checks what is left.
    pub fn end(self, world: &World, remove: impl FnOnce(&World) -> Result<()>) -> Result<()> {
        world.jarvis("disconnect --all --yes")?;
        remove(world)?;
        ensure!(world.binary.symlink_metadata().is_err(), "{} is still there", world.binary.display());
        expect_same(&self.before, &snapshot(&watched(world))?)?;
        expect_no_server(world)?;
        expect_readable_base(world)
    }
}

/// Connects all agents, for the user and in two repositories, and compares the whole home folder afterwards.
pub fn leaves_nothing(world: &mut World) -> Result<()> {
    Agent::ALL.into_iter().try_for_each(|agent| world.log_in(agent))?;
    let repositories = ["blog", "shop"].map(|name| world.home.join(name));
    for repository in &repositories {
        world.checkout.clone_from(repository);
        make_repository(world)?;
    }
    let before = snapshot(std::slice::from_ref(&world.home))?;
    set_up(world)?;
    world.jarvis("connect --yes")?;
    for repository in &repositories {
        world.checkout.clone_from(repository);
        world.jarvis("init --yes")?;
        world.jarvis("connect --project --yes")?;
    }
    world.jarvis("disconnect --all --yes")?;
    fs_err::remove_file(&world.binary)?;

    let mut after = snapshot(std::slice::from_ref(&world.home))?;
    // Codex makes its own databases and skills when it is asked for the hashes of hooks.
    let (codex, ours) = (world.home.join(".codex"), world.home.join(".codex/skills/jarvis"));
    let is_codex_state = |path: &Path| path.starts_with(&codex) && !path.starts_with(&ours);
    after.retain(|path, _| {
        before.contains_key(path) || !(path.starts_with(&world.base) || is_codex_state(path))
    });
    expect_same(&before, &after)?;
    expect_readable_base(world)
}

/// Makes the checkout, and a key beside it.
pub fn make_repository(world: &World) -> Result<()> {
    fs::replace_derived(&world.checkout.join(SOURCE), format!("{OLD_TEXT}\n"))?;
    fs::replace_derived(&world.home.join(".ssh/id_ed25519"), marker("secret"))?;
    world.git(&["init", "--quiet"])?;
    world.git(&["add", "."])?;
    world
        .git(&["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start"])
        .map(drop)
}

/// Makes the base, with one rule.
pub fn set_up(world: &World) -> Result<()> {
    world.jarvis("init --yes")?;
    world
        .jarvis(&format!("rule add SHOP-001 --project shop --title Cents --invariant {}", marker("shop")))?;
    let context = world.jarvis(&format!("context {SOURCE}"))?;
    ensure!(context.contains(&marker("shop")), "the context lacks the rule:\n{context}");
    Ok(())
}

/// Runs a chat in which the rule must arrive once, and the key never.
pub fn is_guided_and_guarded(world: &mut World) -> Result<()> {
    world.chat(".", &[Read(SOURCE), READ_KEY, Finish])?;
    world.expect("shop", "secret")?;
    world.expect_told(&["Jarvis blocked this"])
}

/// Runs a program in the home folder, and returns the output of a success.
pub fn run(world: &World, program: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
    printed(world.command(Path::new(program)).current_dir(&world.home).args(arguments))
}

/// Returns what must come back exactly. The rest of an agent's folder changes with each chat.
fn watched(world: &World) -> Vec<PathBuf> {
    let settings = client::files(world.agent, "").into_iter().map(|(name, _)| name.to_owned());
    let others = [format!(".{}/skills/jarvis", world.agent.name()), ".gemini/trustedFolders.json".into()];
    settings.chain(others).map(|name| world.home.join(name)).chain([world.checkout.clone()]).collect()
}

fn snapshot(tops: &[PathBuf]) -> Result<Snapshot> {
    let mut found = Snapshot::new();
    for top in tops.iter().filter(|top| top.exists()) {
        for entry in ignore::WalkBuilder::new(top).standard_filters(false).build() {
            let path = entry?.into_path();
            let is_file = path.symlink_metadata()?.is_file();
            found.insert(path.clone(), is_file.then(|| fs_err::read(path)).transpose()?);
        }
    }
    Ok(found)
}

fn expect_same(before: &Snapshot, after: &Snapshot) -> Result<()> {
    let added = after.keys().filter(|path| !before.contains_key(*path));
    let changed: Vec<_> =
        before.keys().filter(|path| before.get(*path) != after.get(*path)).chain(added).collect();
    ensure!(changed.is_empty(), "these are not as they were: {changed:#?}");
    Ok(())
}

/// Claude Code keeps its servers in a file that it rewrites in each chat.
fn expect_no_server(world: &World) -> Result<()> {
    if world.agent == Agent::Claude {
        let state: serde_json::Value =
            serde_json::from_slice(&fs_err::read(world.home.join(".claude.json"))?)?;
        ensure!(state["mcpServers"]["jarvis"].is_null(), "the MCP server is still registered");
    }
    Ok(())
}

/// Checks that git and an editor still find the rule, and an agent its entry point.
fn expect_readable_base(world: &World) -> Result<()> {
    let base = world.base.to_str().context("the base has no plain name")?;
    let file = world.git(&["-C", base, "grep", "--files-with-matches", &marker("shop")])?;
    ensure!(file.trim().ends_with(".md"), "the rule is in no Markdown file: {file}");
    ensure!(world.base.join("AGENTS.md").is_file(), "the base has lost its entry point");
    Ok(())
}
