//! The suite `budget`: what Jarvis says that the agents load, held against what they send to the model.

mod made;
mod real;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent::{Claude, Codex, Gemini};
use jarvis_sys::{fs, path};
use serde_json::Value;

use super::rig::client::Step;
use super::rig::world::World;
use super::rig::{ALL, Scenario};

pub const QUICK: &[Scenario] = &[
    ("imports, links, paths and an ignored AGENTS.md", ALL, made::tangle),
    ("the cut", &[Codex], made::cut),
];

pub const OTHERS: &[Scenario] = &[
    ("started in a folder below the top", ALL, made::below_the_top),
    ("only AGENTS.md", ALL, made::only_shared_files),
    ("settings that change what loads", ALL, made::settings),
    ("auto-memory and skills", &[Claude], made::apart),
    ("a nested CLAUDE.md among AGENTS.md files", &[Claude], made::nested_own_file),
    ("2anki", ALL, real::anki),
    ("microsoft/mcp", ALL, real::mcp),
    ("PlatformPlatform", ALL, real::platform),
    ("prefect", ALL, real::prefect),
    ("prefect, started in its runner", &[Codex], real::prefect_runner),
    ("vscode-python-environments", ALL, real::python_environments),
    ("an export arrives once", ALL, made::export),
    ("an export beside a CLAUDE.md arrives once", &[Claude, Gemini], made::export_beside_own_files),
];

/// Shorter lines turn up in the agents' own prompts.
const MIN_LINE_BYTES: usize = 30;

/// Starts the agent in a folder, has it read a file, and checks `jarvis budget` against its requests.
///
/// Returns the agent's part of the budget.
fn compare(world: &mut World, folder: &str, file: Option<&'static str>) -> Result<Value> {
    if let Some(file) = file {
        fs::replace_derived(&world.checkout.join(file), "touched\n")?;
    }
    world.git(&["init", "--quiet"])?;
    world.trust_checkout()?;
    let mut command = world.command(&world.binary);
    command.current_dir(world.checkout.join(folder)).args(["budget", "--json"]);
    let output = command.args(file.map(|file| world.checkout.join(file))).output()?;
    let budget = serde_json::from_slice::<Value>(&output.stdout)?["agents"][world.agent.name()].take();

    let steps: Vec<_> = file.map(Step::Read).into_iter().chain([Step::Finish]).collect();
    world.chat(folder, &steps)?;
    let requests = world.requests(&testkit::model::Lane::Main);
    let first = requests.first().context("the agent sent no request")?;
    let mut claimed = claims(world, &budget["files"])?;
    expect_sent(world, first, &claimed).context("at start")?;
    claimed.extend(claims(world, &budget["added_files"])?);
    expect_sent(world, &world.last_request(), &claimed).context("after the read")?;
    Ok(budget)
}

/// Returns how many bytes of each file are said to be loaded.
fn claims(world: &World, files: &Value) -> Result<BTreeMap<PathBuf, usize>> {
    let claim = |file: &Value| {
        Some((path::real(&world.checkout.join(file["path"].as_str()?)), file["bytes"].as_u64()? as usize))
    };
    files.as_array().and_then(|files| files.iter().map(claim).collect()).context("the budget lists no files")
}

/// Checks that a request holds every claimed line, and no other line of any Markdown file in the home folder.
fn expect_sent(world: &World, request: &str, claimed: &BTreeMap<PathBuf, usize>) -> Result<()> {
    let (mut loaded, mut left_out) = (Vec::new(), Vec::new());
    for file in markdown_files(&world.home)? {
        let text = fs_err::read_to_string(&file)?;
        let end = text.floor_char_boundary(claimed.get(&file).copied().unwrap_or(0));
        if end > 0 && end < text.len() {
            let near =
                |from: usize, to: usize| &text[text.floor_char_boundary(from)..text.floor_char_boundary(to)];
            ensure!(
                request.contains(near(end.saturating_sub(80), end))
                    && !request.contains(near(end.saturating_sub(80), end + 4)),
                "{} is not cut at byte {end}",
                file.display()
            );
        }
        loaded.push((file.clone(), text[..end].to_owned()));
        left_out.push((file, text[end..].to_owned()));
    }
    let mut wrong = Vec::new();
    for (file, text) in &loaded {
        let missing = plain_lines(text).into_iter().find(|line| !request.contains(line));
        wrong.extend(missing.map(|line| format!("{} was not sent: {line}", file.display())));
    }
    for (file, text) in &left_out {
        let is_stray =
            |line: &&str| request.contains(line) && !loaded.iter().any(|(_, text)| text.contains(line));
        let stray = plain_lines(text).into_iter().find(is_stray);
        wrong.extend(stray.map(|line| format!("{} was sent: {line}", file.display())));
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

/// Returns the long lines that no agent rewrites, which leaves out front matter, comments and imports.
fn plain_lines(text: &str) -> Vec<&str> {
    let body = jarvis_model::front_matter::split(Path::new(""), text).map_or(0, |(_, body)| body);
    let outside_comments =
        text[body..].split("<!--").map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest));
    let lines = outside_comments.flat_map(str::lines).map(str::trim);
    lines.filter(|line| line.len() >= MIN_LINE_BYTES && !line.contains('@')).collect()
}

fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        // Skills and memory are counted apart, and Codex unpacks skills of its own.
        if kind.is_dir() && !["skills", "memory", ".git"].iter().any(|name| path.ends_with(name)) {
            files.extend(markdown_files(&path)?);
        } else if kind.is_file() && path.extension().is_some_and(|extension| extension == "md") {
            files.push(path);
        }
    }
    Ok(files)
}
