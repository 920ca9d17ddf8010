//! `jarvis brief` with no cache, on a gigabyte of generated transcripts. The peer is `rg -c usage`.
//!
//! Every log was just written, so none can be passed over by its file's time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jarvis_sys::fs;
use jiff::Timestamp;
use serde_json::{Value, json};
use testkit::{Home, Ran};

use super::cost::logs;
use super::{Contender, compare, let_files_settle};

const MEGABYTES: u32 = 1_000;
const SESSIONS: usize = 10;
const FILES_IN_A_REPOSITORY: usize = 500;
const ROUNDS: usize = 21;

pub fn run(jarvis: &Path) -> Result<()> {
    let home = &Home::new(jarvis);
    crate::shared::generate_transcripts(&home.path(".claude"), MEGABYTES, 1)?;
    let all = logs(home);
    let mut main: Vec<_> = all.iter().filter(|file| !file.to_string_lossy().contains("subagents")).collect();
    main.sort_by_key(|file| file.metadata().map_or(0, |metadata| metadata.len()));
    // One from the middle of each tenth by size.
    let chosen: Vec<_> =
        (0..SESSIONS).map(|tenth| main[(2 * tenth + 1) * main.len() / (2 * SESSIONS)]).collect();
    for (number, log) in chosen.iter().enumerate() {
        work_in(home, &format!("repository-{number}"), log)?;
    }
    // Git rereads every file that is as young as its index, which in a repository in use none is.
    let_files_settle();
    (0..SESSIONS).for_each(|number| drop(home.git(&format!("repository-{number}"), "status")));
    let is_read =
        |file: &&PathBuf| chosen.iter().any(|log| file == log || file.starts_with(log.with_extension("")));
    let bytes: u64 = all.iter().filter(is_read).filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    println!(
        "{MEGABYTES} MB in {} files, of which the {SESSIONS} sessions have {} MB",
        all.len(),
        bytes / 1_000_000
    );

    let briefing = home.json("", "brief --limit 10");
    let count = |list: &str| briefing[list].as_array().map_or(0, Vec::len);
    ensure!(
        (count("sessions"), count("repos")) == (SESSIONS, SESSIONS),
        "the briefing is not whole: {briefing:#}"
    );
    let (floor, peer) = (which::which("wc")?, which::which("rg").context("this needs ripgrep")?);
    let contenders = [
        Contender::new("wc -l (floor)", |_| {
            let mut count = home.command(&floor, "");
            count.arg("-l").args(&all);
            Ok(count)
        }),
        Contender::new("rg -c usage (peer)", |_| {
            let mut search = home.command(&peer, "");
            search.args(["-c", "usage", ".claude/projects"]);
            Ok(search)
        }),
        Contender::new("jarvis, with no cache", |_| {
            fs::optional(fs_err::remove_dir_all(home.path(".jarvis")))?;
            Ok(home.jarvis_command("", "brief --limit 10"))
        }),
        Contender::new("jarvis, the same again", |_| Ok(home.jarvis_command("", "brief --since 1d"))),
    ];
    compare(&contenders, ROUNDS)
}

/// Makes an old repository with fresh commits and an edit, and lets a session go on in it now.
fn work_in(home: &Home, folder: &str, log: &Path) -> Result<()> {
    let files: Vec<_> =
        (0..FILES_IN_A_REPOSITORY).map(|number| format!("part-{}/file-{number}", number % 20)).collect();
    home.repository(folder, &Vec::from_iter(files.iter().map(String::as_str)));
    let mut backdate = home.command("git", folder);
    backdate.env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z").args([
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.com",
    ]);
    Ran::of(backdate.args(["commit", "--amend", "--no-edit"]), "").succeeded();
    for file in &files[..5] {
        home.write(&format!("{folder}/{file}"), "changed\n");
        home.commit_all(folder);
    }
    home.write(&format!("{folder}/{}", files[9]), "not committed\n");
    let line: Value = json!({"type": "user", "cwd": home.path(folder), "timestamp": Timestamp::now(), "message": {"content": "Go on."}});
    Ok(fs::append(log, format!("\n{line}\n").as_bytes())?)
}
