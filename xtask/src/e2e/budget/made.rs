//! Small set-ups, each of which tries the corners of one way of loading.

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::{fs, path};
use serde_json::{Value, json};

use super::compare;
use crate::e2e::rig::client::Step;
use crate::e2e::rig::world::{World, marker, rule};

const SOURCE: &str = "web/src/app.ts";

/// Writes files, each with a line of its own after the given text.
fn write(world: &World, files: &[(&str, &str)]) -> Result<()> {
    for (name, text) in files {
        let line = format!("This sentence stands only in [{}].", name.replace('_', "-"));
        fs::replace_derived(&path::fold(&world.checkout.join(name)), format!("{text}\n\n{line}\n"))?;
    }
    Ok(())
}

fn link(world: &World, name: &str, target: &str) -> Result<()> {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, world.checkout.join(name))?;
    #[cfg(windows)]
    std::os::windows::fs::symlink_file(target, world.checkout.join(name))?;
    Ok(())
}

fn expect_loss(budget: &Value, kind: &str, file: &str) -> Result<()> {
    let mut losses = budget["losses"].as_array().into_iter().flatten();
    ensure!(
        losses.any(|loss| loss["kind"] == kind && loss["path"] == file),
        "no `{kind}` for {file}: {budget:#}"
    );
    Ok(())
}

fn write_tangle(world: &World) -> Result<()> {
    let imports = "@docs/1.md @docs/digit.md\n\nSee @docs/comma.md, or @docs/stop.md. Also @docs/part.md#top and (@docs/round.md) and \
                   **@docs/bold.md** but not `@docs/span.md` or @../outside.md or @docs or @docs/gone.md\n\n\
                   ```\n@docs/fence.md\n```\n\n@.claude/rules/imported.md";
    for leaf in ["6", "7", "comma", "stop", "part", "round", "bold", "span", "fence", "linked", "late"] {
        write(world, &[(&format!("docs/{leaf}.md"), "")])?;
    }
    for hop in 1..=6 {
        write(world, &[(&format!("docs/{hop}.md"), &format!("@./{}.md", hop + 1))])?;
    }
    write(world, &[("docs/digit.md", "@9.md"), ("docs/9.md", "")])?;
    write(
        world,
        &[
            ("CLAUDE.md", imports),
            ("GEMINI.md", imports),
            ("AGENTS.md", "@docs/1.md"),
            ("CLAUDE.local.md", ""),
            ("../outside.md", ""),
            ("../linked-outside.md", ""),
            ("../CLAUDE.md", ""),
            ("../AGENTS.md", ""),
            ("../.claude/CLAUDE.md", "@~/mine.md"),
            ("../.claude/rules/mine.md", ""),
            ("../.claude/rules/typed.md", "---\npaths: \"**/*.ts\"\n---"),
            ("../.codex/AGENTS.md", ""),
            ("../.gemini/GEMINI.md", "@more.md"),
            ("../.gemini/more.md", ""),
            ("../mine.md", ""),
            (".claude/rules/deep/always.md", ""),
            (".claude/rules/globs.md", "---\nglobs: api/**\n---"),
            (".claude/rules/everything.md", "---\npaths: \"**\"\n---"),
            (".claude/rules/imported.md", "---\npaths: api/**\n---"),
            (".claude/rules/loose.md", "---\npaths: **/*.cs,**/*.ts\n---"),
            (".claude/rules/braces.md", "---\npaths:\n  - \"web/**/*.{ts,tsx}\"\n---"),
            (".claude/rules/bare.md", "---\npaths: [\"src/**\"]\n---"),
            (".claude/rules/anchored.md", "---\npaths: [\"/src/**\"]\n---"),
            (".claude/rules/excepted.md", "---\npaths: [\"*.ts\", \"!app.ts\"]\n---"),
            (".claude/rules/other.md", "---\npaths: api/**\n---\n@../../docs/late.md"),
            ("web/CLAUDE.md", ""),
            ("web/GEMINI.md", ""),
            ("web/AGENTS.md", ""),
            ("web/AGENTS.override.md", ""),
            ("web/.claude/rules/near.md", ""),
            ("web/.claude/rules/routed.md", "---\npaths: src/*.ts\n---"),
            ("api/CLAUDE.md", ""),
        ],
    )?;
    link(world, ".claude/CLAUDE.md", "../CLAUDE.md")?;
    link(world, ".claude/rules/link.md", "../../docs/linked.md")?;
    link(world, ".claude/rules/far.md", "../../../linked-outside.md")
}

pub fn tangle(world: &mut World) -> Result<()> {
    write_tangle(world)?;
    let budget = compare(world, "", Some(SOURCE))?;
    match world.agent {
        Agent::Claude => expect_loss(&budget, "ignored", "AGENTS.md"),
        Agent::Codex => expect_loss(&budget, "dropped_import", "AGENTS.md"),
        Agent::Gemini => expect_loss(&budget, "dropped_import", "GEMINI.md"),
    }
}

pub fn below_the_top(world: &mut World) -> Result<()> {
    write_tangle(world)?;
    compare(world, "web", Some(SOURCE)).map(drop)
}

pub fn only_shared_files(world: &mut World) -> Result<()> {
    let others =
        ["docs/more.md", ".claude/AGENTS.md", ".claude/rules/always.md", "web/AGENTS.md", "../AGENTS.md"];
    write(world, &others.map(|name| (name, "")))?;
    write(world, &[("AGENTS.md", "@docs/more.md"), ("../.claude/CLAUDE.md", "")])?;
    compare(world, "", Some(SOURCE)).map(drop)
}

pub fn nested_own_file(world: &mut World) -> Result<()> {
    write(
        world,
        &["AGENTS.md", "web/AGENTS.md", "web/CLAUDE.md", "web/src/AGENTS.md"].map(|name| (name, "")),
    )?;
    compare(world, "", Some(SOURCE)).map(drop)
}

pub fn cut(world: &mut World) -> Result<()> {
    let long = |name: &str| {
        (0..400)
            .map(|line| format!("Line {line} of the long file in {name}, with an é.\n"))
            .collect::<String>()
    };
    write(
        world,
        &[
            ("../.codex/AGENTS.md", &long("the home")),
            ("AGENTS.md", &long("the top")),
            ("web/AGENTS.md", &long("the web")),
            ("web/src/AGENTS.md", ""),
        ],
    )?;
    let budget = compare(world, "web/src", None)?;
    expect_loss(&budget, "cut", "web/AGENTS.md")?;
    expect_loss(&budget, "cut", "web/src/AGENTS.md")
}

pub fn settings(world: &mut World) -> Result<()> {
    let names = [
        "AGENTS.md",
        "GEMINI.md",
        "CLAUDE.md",
        ".claude/rules/skipped.md",
        "web/TEAM.md",
        "web/src/AGENTS.md",
    ];
    write(world, &names.map(|name| (name, "")))?;
    let (file, text) = match world.agent {
        Agent::Claude => {
            ("shop/.claude/settings.json", json!({"claudeMdExcludes": ["**/skipped.md"]}).to_string())
        }
        Agent::Gemini => {
            ("shop/.gemini/settings.json", json!({"context": {"fileName": "AGENTS.md"}}).to_string())
        }
        Agent::Codex => {
            let config = fs_err::read_to_string(world.home.join(".codex/config.toml"))?;
            let keys = "project_doc_max_bytes = 128\nproject_doc_fallback_filenames = ['TEAM.md']";
            (".codex/config.toml", format!("{keys}\n{config}"))
        }
    };
    fs::replace_derived(&world.home.join(file), text)?;
    compare(world, if world.agent == Agent::Codex { "web/src" } else { "" }, Some(SOURCE)).map(drop)
}

pub fn apart(world: &mut World) -> Result<()> {
    let project =
        world.checkout.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let memory = format!("{}\n{}{}\n", marker("kept"), "-\n".repeat(200), marker("dropped"));
    fs::replace_derived(&world.home.join(format!(".claude/projects/{project}/memory/MEMORY.md")), &memory)?;
    let skill = format!("---\nname: ship\ndescription: {}\n---\n{}", marker("listed"), marker("body"));
    write(world, &[(".claude/skills/ship/SKILL.md", &skill)])?;
    let budget = compare(world, "", None)?;
    // Claude Code quotes the first line that it cuts, so the marker stands on the second.
    let kept = memory.len() - marker("dropped").len() - "\n-\n".len();
    ensure!(budget["auto_memory"]["bytes"] == kept && budget["skills"]["count"] == 1, "{budget:#}");
    world.expect("kept listed", "dropped body")
}

pub fn export(world: &mut World) -> Result<()> {
    write(world, &[("AGENTS.md", &marker("own"))])?;
    export_and_read(world, if world.agent == Agent::Gemini { "" } else { "own" })
}

pub fn export_beside_own_files(world: &mut World) -> Result<()> {
    write(
        world,
        &[("CLAUDE.md", &marker("own")), ("GEMINI.md", "@AGENTS.md"), ("AGENTS.md", &marker("own"))],
    )?;
    export_and_read(world, "own")
}

fn export_and_read(world: &mut World, own: &str) -> Result<()> {
    let routes = [
        ("folder", "paths: [web/**]"),
        ("typed", "paths: ['*.ts']"),
        ("other", "paths: [src/**]"),
        ("topic", "topics: [release]"),
    ];
    for (name, route) in routes {
        let file = world.checkout.join(format!(".jarvis/rules/{name}.md"));
        fs::replace_derived(&file, format!("---\n{route}\n---\n{}", rule(name, "")))?;
    }
    fs::replace_derived(&world.checkout.join(".jarvis/rules/general.md"), rule("general", ""))?;
    fs::replace_derived(&world.checkout.join(SOURCE), "touched\n")?;
    world.git(&["init", "--quiet"])?;
    world.trust_checkout()?;
    world.jarvis("export --yes")?;
    world.chat(if world.agent == Agent::Codex { "web" } else { "" }, &[Step::Read(SOURCE), Step::Finish])?;
    world.expect_told(&[".jarvis/rules/topic.md"])?;
    if world.agent == Agent::Claude {
        return world.expect(&format!("{own} general folder typed"), "other topic");
    }
    world.expect_told(&[".jarvis/rules/typed.md"])?;
    world.expect(&format!("{own} general folder"), "typed other topic")
}
