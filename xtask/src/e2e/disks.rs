//! Every command that writes, in a home that is full or read-only.
//!
//! The home is copied to a small file system of its own, in a mount namespace, and so at the same path.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testkit::{Home, Ran};

use super::Case;
use super::rig::Rig;

/// One use of each, in the home that `live_in_shop` leaves. What stands before `&&` runs while the disk is still well.
const USES: &str = include_str!("disks/uses.txt");
const TRIAL: &str = include_str!("disks/trial.sh");
/// With a little room, a command fails part of the way through.
const HARDSHIPS: [&str; 4] = ["read-only", "0", "12", "60"];
/// These have no screen, printer or model here, and so are tried only as far as their request and their record.
const WITHOUT_THEIR_PART: [&str; 6] = ["app", "window", "browser", "printer", "say", "sandbox setup"];
const CURES: [&str; 2] = ["free some space", "leave to write"];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    let reference =
        fs_err::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/commands.md"))?;
    let writers = reference.split("\n## ").skip(1).filter(|section| !section.contains("risk `shows`"));
    let home = Arc::new(OnceLock::new());
    let case = |name: &str| {
        let is_its = |line: &&str| {
            line.rsplit("&& ").next().is_some_and(|own| format!("{own} ").starts_with(&format!("{name} ")))
        };
        let line = USES.lines().find(is_its).with_context(|| format!("uses.txt lacks `{name}`"))?;
        let (rig, home) = (Arc::clone(rig), Arc::clone(&home));
        let lived_in = move || {
            let home = Home::new(&rig.jarvis);
            home.live_in_shop();
            home
        };
        let run = move || endures(home.get_or_init(&lived_in), line);
        Ok(Case { name: format!("disks: {name}"), quick: name == "remember", run: Box::new(run) })
    };
    writers.filter_map(|section| section.lines().next()).map(case).collect()
}

fn endures(home: &Home, line: &str) -> Result<()> {
    let (usual, _) = trial(home, line, "none")?;
    let lacks_part = WITHOUT_THEIR_PART.iter().any(|name| line.starts_with(name));
    ensure!(
        usual.code == Some(0) || lacks_part,
        "it fails on a sound disk: {}{}",
        usual.stdout,
        usual.stderr
    );
    for hardship in HARDSHIPS {
        let (ran, results) = trial(home, line, hardship)?;
        let read = |name| fs_err::read_to_string(results.path().join(name));
        let told = format!("with {hardship} it exited with {:?}: {}{}", ran.code, ran.stdout, ran.stderr);
        let answer: Value = serde_json::from_str(&ran.stdout).with_context(|| told.clone())?;
        ensure!(ran.code == usual.code || ran.code == Some(1), told);
        let hint = answer["error"]["hint"].as_str().unwrap_or_default();
        let is_other = answer["error"].is_object() && ran.stdout != usual.stdout;
        ensure!(!is_other || CURES.iter().any(|cure| hint.contains(cure)), "no cure is named: {told}");
        ensure!(read("harm")?.is_empty(), "{}\n{told}", read("harm")?);
    }
    Ok(())
}

fn trial(home: &Home, line: &str, hardship: &str) -> Result<(Ran, tempfile::TempDir)> {
    let (results, (before, line)) = (tempfile::tempdir()?, line.rsplit_once("&& ").unwrap_or(("true", line)));
    let mut command = home.command(which::which("unshare")?, "");
    command.args([
        "--map-root-user",
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        TRIAL,
        "trial",
    ]);
    command.args([hardship, before, line]).arg(results.path()).arg(home.tools());
    Ok((Ran::of(&mut command, ""), results))
}
