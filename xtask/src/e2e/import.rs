//! The suite `import`: five public repositories, and what the real agents send after an import.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent::Claude;
use jarvis_sys::fs;
use serde_json::Value;

use super::rig::client::Step;
use super::rig::world::{SOURCE, World, marker};
use super::rig::{ALL, Scenario};

pub const QUICK: &[Scenario] = &[("each text arrives once", ALL, once)];

pub const OTHERS: &[Scenario] = &[
    ("after slimming, a section arrives when it is needed", ALL, slimmed),
    ("2anki", &[Claude], |world| public(world, "2anki__server", Some(65_633))),
    ("microsoft/mcp", &[Claude], |world| public(world, "microsoft__mcp", Some(33_136))),
    ("PlatformPlatform", &[Claude], |world| public(world, "platformplatform__PlatformPlatform", None)),
    ("prefect", &[Claude], |world| public(world, "PrefectHQ__prefect", None)),
    ("vscode-python-environments", &[Claude], |world| {
        public(world, "microsoft__vscode-python-environments", None)
    }),
];

const MIN_CUT_PERCENT: u64 = 77;

fn once(world: &mut World) -> Result<()> {
    let order = |name: &str| format!("Hold to {} in all that you do.\n\n", marker(name));
    for (file, text) in [
        ("CLAUDE.md", order("all") + &order("claude")),
        ("AGENTS.md", order("all") + &order("codex")),
        ("GEMINI.md", order("all") + &order("gemini")),
        ("packages/web/CLAUDE.md", order("nested")),
        (".claude/rules/text.md", format!("---\npaths: **/*.txt\n---\n{}", order("routed"))),
        (".cursor/rules/other.mdc", format!("---\nglobs: services/**\n---\n{}", order("elsewhere"))),
        (SOURCE, "text\n".into()),
    ] {
        fs::replace_derived(&world.checkout.join(file), text)?;
    }
    connect(world)?;
    world.jarvis("import --yes")?;
    world.chat("", &[Step::Finish])?;
    world.expect("all claude codex gemini", "nested routed elsewhere")?;
    world.chat("", &[Step::Read(SOURCE), Step::Finish])?;
    world.expect("all claude codex gemini nested routed", "elsewhere")
}

fn slimmed(world: &mut World) -> Result<()> {
    let section = |title: &str, name: &str| {
        format!("## {title}\n\n{} {}\n\n", marker(name), "There is much to say of this. ".repeat(40))
    };
    let text = format!("## Rules\n\n- Never forget {}.\n\n", marker("short"))
        + &section("About `packages/web/`", "web")
        + &section("Deployment", "topic");
    fs::replace_derived(&world.checkout.join("AGENTS.md"), text)?;
    fs::replace_derived(&world.checkout.join(SOURCE), "text\n")?;
    connect(world)?;
    world.jarvis("import --slim --yes")?;
    world.chat("", &[Step::Finish])?;
    world.expect("short", "web topic")?;
    world.prompt("", "Look into the deployment.", &[Step::Read(SOURCE), Step::Finish])?;
    world.expect("short web topic", "")
}

/// `loaded` is what Claude Code loads there at start, if slimming is held to a figure.
fn public(world: &mut World, name: &str, loaded: Option<u64>) -> Result<()> {
    let all = world.home.with_file_name("unpacked");
    world.unpack_shared("instructions/repos.tar.gz", &all)?;
    fs_err::rename(all.join(name), &world.checkout)?;
    connect(world)?;
    let before = texts(&world.checkout);
    let imported = import_twice(world, "import")?;
    ensure!(texts(&world.checkout) == before, "a plain import changed the repository");
    expect_whole(&imported, &before, &texts(&world.base))?;

    import_twice(world, "import --slim")?;
    let after = texts(&world.checkout);
    expect_whole(&imported, &before, &after)?;
    let lists = |file: &Path| after.values().any(|text| text.contains(&format!("`{}`", file.display())));
    let mut moved = after
        .keys()
        .filter(|file| !before.contains_key(*file) && file.extension().is_some_and(|kind| kind == "md"));
    ensure!(
        moved.all(|file| file.strip_prefix(&world.checkout).is_ok_and(lists)),
        "a section is in no index"
    );
    if let Some(loaded) = loaded {
        let budget: Value = serde_json::from_str(&world.jarvis("budget --json")?)?;
        let own = budget["agents"]["claude"]["startup_bytes"].as_u64().context("no startup_bytes")?;
        let start = serde_json::json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": "s", "cwd": world.checkout});
        let reply: Value =
            serde_json::from_slice(&world.try_jarvis("hook claude", &start.to_string())?.stdout)?;
        let injected =
            reply["hookSpecificOutput"]["additionalContext"].as_str().context("nothing was injected")?;
        let left = own + injected.len() as u64;
        println!("        {name}: {left} of {loaded} bytes are left, {} of them from Jarvis", injected.len());
        ensure!(left * 100 <= loaded * (100 - MIN_CUT_PERCENT), "slimming cuts too little");
    }
    world.jarvis("import --undo --yes")?;
    ensure!(texts(&world.checkout) == before, "undoing left the repository changed");
    Ok(())
}

fn connect(world: &World) -> Result<()> {
    world.git(&["init", "--quiet"])?;
    world.trust_checkout()?;
    world.jarvis("init --yes")?;
    world.jarvis("connect AGENT --yes").map(drop)
}

/// Returns the files that were imported.
fn import_twice(world: &World, line: &str) -> Result<Vec<PathBuf>> {
    let files = world.list(&format!("{line} --yes"), "files")?;
    ensure!(!files.is_empty(), "nothing was imported");
    ensure!(
        world.list(&format!("{line} --yes"), "changed")?.is_empty(),
        "a second `{line}` changed something"
    );
    Ok(files.iter().filter_map(|account| account["file"].as_str()).map(PathBuf::from).collect())
}

fn expect_whole(
    files: &[PathBuf],
    before: &BTreeMap<PathBuf, String>,
    after: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    // Front matter is kept as comments.
    let bare = |line: &'_ str| line.trim().trim_start_matches("# ").to_owned();
    let kept: HashSet<_> = after.values().flat_map(|text| text.lines()).map(bare).collect();
    for file in files {
        let lost = before
            .get(file)
            .context("an unknown file was imported")?
            .lines()
            .find(|line| !kept.contains(&bare(line)));
        ensure!(lost.is_none(), "{} lost the line {lost:?}", file.display());
    }
    Ok(())
}

fn texts(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "state");
    walk.build()
        .flatten()
        .filter_map(|entry| Some((entry.path().into(), fs_err::read_to_string(entry.path()).ok()?)))
        .collect()
}
