//! `true` under `jarvis sandbox`. The floor is bubblewrap with the same mounts, and the peer is srt by itself.

use std::path::Path;

use anyhow::{Context, Result};
use jarvis_sys::fs;
use serde_json::json;
use testkit::{Home, Ran};

use super::{Contender, compare, let_files_settle};

const FILES: usize = 200;
const ROUNDS: usize = 200;

pub fn run(jarvis: &Path) -> Result<()> {
    let (srt, home) = (crate::srt::install()?.join("srt"), &Home::new(jarvis));
    let bwrap = which::which("bwrap")?;
    let files: Vec<_> = (0..FILES).map(|number| format!("part-{}/file-{number}.rs", number % 20)).collect();
    home.repository("shop", &Vec::from_iter(files.iter().map(String::as_str)));
    home.write("shop/.env", "KEY=dummy\n");
    home.jarvis("shop", "init --yes").succeeded();
    home.write(".jarvis/projects/shop/policy.toml", "[sandbox]\npresets = ['cargo']\n");
    let filesystem = json!({"denyRead": [], "allowWrite": ["."], "denyWrite": []});
    home.write("srt.json", json!({"network": {"allowedDomains": ["example.com"], "deniedDomains": []}, "filesystem": filesystem}).to_string());
    let node = which::which("node")?;
    let search_path =
        format!("/usr/local/bin:/usr/bin:/bin:{}", node.parent().context("node is in no folder")?.display());
    let line = |program: &Path| {
        let mut command = home.command(program, "shop");
        command.env("PATH", &search_path);
        command
    };

    // A stand-in notes the arguments that Jarvis gives bubblewrap.
    let recorded = home.path("arguments");
    home.write("spy/bwrap", format!("#!/bin/sh\nprintf '%s\\n' \"$@\" > '{}'\n", recorded.display()));
    fs::set_executable(&home.path("spy/bwrap"), true)?;
    Ran::of(
        line(jarvis)
            .env("PATH", format!("{}:{search_path}", home.path("spy").display()))
            .args(["sandbox", "--", "true"]),
        "",
    );
    let bare = without_keeper(&home.read("arguments"));
    println!(
        "a repository of {FILES} files, and {} mounts",
        bare.iter().filter(|word| word.contains("bind") || *word == "--tmpfs").count()
    );
    let_files_settle();
    let with = |program: &Path, arguments: &[&str]| {
        let mut command = line(program);
        command.args(arguments);
        Ok(command)
    };
    let settings = home.path("srt.json").display().to_string();
    let contenders = [
        Contender::new("bwrap, the same mounts (floor)", |_| {
            with(&bwrap, &Vec::from_iter(bare.iter().map(String::as_str)))
        }),
        Contender {
            stride: 10,
            ..Contender::new("srt 0.0.78 (peer)", |_| with(&srt, &["--settings", &settings, "true"]))
        },
        Contender::new("jarvis sandbox", |_| with(jarvis, &["sandbox", "--", "true"])),
    ];
    compare(&contenders, ROUNDS)
}

/// Returns the same arguments with `true` as the command, with paths for open files, and with no filter.
fn without_keeper(recorded: &str) -> Vec<String> {
    let (mut words, mut bare) = (recorded.lines().take_while(|word| *word != "--"), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_suffix("-fd") {
            Some(option) => bare.extend(words.nth(1).into_iter().flat_map(|place| [option, place, place])),
            None if word == "--seccomp" => bare.extend(words.nth(1)),
            None => bare.push(word),
        }
    }
    bare.into_iter().chain(["--", "/bin/true"]).map(String::from).collect()
}
