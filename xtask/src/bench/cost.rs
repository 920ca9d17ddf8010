//! `jarvis cost` on a gigabyte of generated transcripts. The peer is ccusage, and the floor only reads the bytes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jarvis_sys::fs;
use serde_json::Value;
use testkit::{Home, Ran};

use super::{Contender, compare, let_files_settle};

const PEER: (&str, &str) = ("ccusage", "20.0.24");
const MEGABYTES: u32 = 1_000;
const ROUNDS: usize = 11;
const LOGS: &str = ".claude/projects";
const HISTORY: &str = ".jarvis/state/usage";

pub fn run(jarvis: &Path) -> Result<()> {
    let programs = crate::npm::install(&crate::tools_folder()?.join(PEER.0), &[PEER], |_| Ok(()))?;
    let home = &Home::new(jarvis);
    crate::shared::generate_transcripts(&home.path(".claude"), MEGABYTES, 1)?;
    let files = logs(home);
    println!("{MEGABYTES} MB in {} files", files.len());
    measure(home, jarvis, &programs.join(PEER.0))?;
    join(home, &files)?;
    println!("the same in one file");
    measure(home, jarvis, &programs.join(PEER.0))
}

fn measure(home: &Home, jarvis: &Path, peer: &Path) -> Result<()> {
    let_files_settle();
    let (floor, node, files) = (which::which("wc")?, which::which("node")?, logs(home));
    let line = |program: &Path, arguments: &[&str]| {
        let mut command = home.command(program, "");
        command.args(arguments);
        command
    };
    let peer_line = [peer.to_str().context("a path is not UTF-8")?, "claude", "daily", "--offline", "--json"];
    let second_run = |_| Ok(line(jarvis, &["cost", "--json"]));
    let first_run = |round| {
        fs::optional(fs_err::remove_dir_all(home.path(HISTORY)))?;
        second_run(round)
    };
    expect_true_totals(home, first_run(0)?)?;
    expect_true_totals(home, second_run(0)?)?;
    let contenders = [
        Contender::new("wc -l (floor)", |_| {
            let mut count = line(&floor, &["-l"]);
            count.args(&files);
            Ok(count)
        }),
        Contender::new("ccusage 20.0.24 (peer)", |_| Ok(line(&node, &peer_line))),
        Contender::new("jarvis, with no history", first_run),
        Contender::new("jarvis, a second run", second_run),
    ];
    compare(&contenders, ROUNDS)?;
    for contender in &contenders[1..] {
        println!(
            "  {:<34} {:>10.1} MB at most",
            contender.name,
            peak_megabytes(home, &(contender.command)(0)?)?
        );
    }
    Ok(())
}

fn expect_true_totals(home: &Home, mut jarvis: Command) -> Result<()> {
    let truth: Value = serde_json::from_str(&home.read(".claude/truth.json"))?;
    let totals = &Ran::of(&mut jarvis, "").succeeded().json()["totals"];
    let counts = truth["totals"].as_object().context("truth.json has no totals")?;
    ensure!(counts.iter().all(|(kind, count)| totals[kind] == *count), "{totals} is not {}", truth["totals"]);
    Ok(())
}

/// Returns the largest resident size of a command or any process that it waits for.
fn peak_megabytes(home: &Home, command: &Command) -> Result<f64> {
    let mut timed = home.command(which::which("time").context("this needs GNU time")?, "");
    timed.args(["--format=%M", "--output=peak.txt"]).arg(command.get_program()).args(command.get_args());
    ensure!(timed.stdout(Stdio::null()).status()?.success(), "GNU time failed");
    Ok(home.read("peak.txt").trim().parse::<f64>()? * 1_024.0 / 1e6)
}

pub(super) fn logs(home: &Home) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(home.path(LOGS));
    let paths = walk.standard_filters(false).sort_by_file_path(Path::cmp).build().flatten();
    paths.map(ignore::DirEntry::into_path).filter(|path| path.extension() == Some("jsonl".as_ref())).collect()
}

fn join(home: &Home, files: &[PathBuf]) -> Result<()> {
    use std::io::Write;
    fs_err::create_dir(home.path(LOGS).join("joined"))?;
    let mut joined = fs_err::File::create(home.path(LOGS).join("joined/all.jsonl"))?;
    for file in files {
        // A torn last line would take the next file's first with it.
        joined.write_all(fs_err::read(file)?.trim_ascii_end())?;
        joined.write_all(b"\n")?;
        fs_err::remove_file(file)?;
    }
    Ok(joined.sync_all()?)
}
