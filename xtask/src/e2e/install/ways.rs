//! Each installer, used as the manual says. An upgrade installs the same binary under a later version.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use jarvis_sys::process::command;

use super::journey::{Journey, run};
use super::packages::{release, unpack};
use crate::dist::{NAME, printed};
use crate::e2e::providers::local::{installed, python_packages};
use crate::e2e::rig::world::World;

const LATER: &str = "999.0.0";
const PIP: &str = "pip==26.3.1";

pub fn tarball(world: &mut World) -> Result<()> {
    let (release, folder) = release(world)?;
    let tarball = release.archive(&folder)?;
    let binary = unpack(world, &tarball)?;
    let journey = Journey::start(world, &binary)?;
    unpack(world, &tarball)?;
    Journey::go_on(world)?;
    journey.end(world, |_| Ok(fs_err::remove_file(&binary)?))
}

pub fn deb(world: &mut World) -> Result<()> {
    let (mut release, folder) = release(world)?;
    let (package, root) = (release.deb(&folder)?, world.home.with_file_name("root"));
    let status = root.join("var/lib/dpkg/status");
    let dpkg = |world: &World, action: &str, subject: &Path| {
        let mut dpkg = world.command(Path::new("dpkg"));
        dpkg.current_dir(&root).arg("--root").arg(&root).arg("--log").arg(folder.join("dpkg.log"));
        // A container's own settings may leave out the manuals.
        printed(dpkg.args(["--force-not-root", "--force-bad-path", "--path-include=*", action]).arg(subject))
    };
    // The root is told of this machine's packages, so that dpkg really checks what the package depends on.
    let known = |names: &str| run(world, "sh", &[&"-c", &format!("dpkg-query --status {names}")]);
    fs::replace_derived(&status, known("libc6")?)?;
    let refusal = dpkg(world, "--install", &package).err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(refusal.contains("depends on git"), "dpkg did not ask for git: {refusal}");
    fs::append(&status, format!("\n{}", known("git")?).as_bytes())?;
    dpkg(world, "--install", &package)?;

    let journey = Journey::start(world, &root.join("usr/bin/jarvis"))?;
    release.version = LATER.into();
    expect_later(&dpkg(world, "--install", &release.deb(&folder)?)?)?;
    Journey::go_on(world)?;
    journey.end(world, |world| dpkg(world, "--purge", Path::new(NAME)).map(drop))?;
    ensure!(!root.join("usr").exists(), "the package left files behind");
    Ok(())
}

pub fn uv(world: &mut World) -> Result<()> {
    let uv = offline_uv(world)?;
    wheel(world, &uv, &["tool"])
}

/// Returns uv, which in this world then downloads neither a package nor a Python.
pub fn offline_uv(world: &mut World) -> Result<PathBuf> {
    let programs = python_packages("uv", &["uv==0.13.15"])?;
    world.variables.extend([("UV_OFFLINE", "1".into()), ("UV_PYTHON", programs.join("python").into())]);
    Ok(programs.join("uv"))
}

pub fn pipx(world: &mut World) -> Result<()> {
    let programs = python_packages("pipx", &["pipx==1.21.8"])?;
    // It installs a pip of its own, and the scenario's home knows of no index.
    let wheels = installed("pip-wheel", PIP, |folder| {
        printed(command(programs.join("pip")).args(["download", PIP, "--dest"]).arg(folder)).map(drop)
    })?;
    world.variables.extend([("PIP_NO_INDEX", "1".into()), ("PIP_FIND_LINKS", wheels.into())]);
    wheel(world, &programs.join("pipx"), &[])
}

fn wheel(world: &mut World, installer: &Path, first: &[&str]) -> Result<()> {
    let (mut release, folder) = release(world)?;
    let tool = |world: &World, words: &[&str], subject: Option<&Path>| {
        printed(world.command(installer).current_dir(&folder).args(first).args(words).args(subject))
    };
    tool(world, &["install"], Some(&release.wheel(&folder)?))?;
    let journey = Journey::start(world, &world.home.join(".local/bin/jarvis"))?;
    release.version = LATER.into();
    tool(world, &["install", "--force"], Some(&release.wheel(&folder)?))?;
    expect_later(&tool(world, &["list"], None)?)?;
    Journey::go_on(world)?;
    journey.end(world, |world| tool(world, &["uninstall", NAME], None).map(drop))
}

/// Installs the last commit, not the suite's binary.
pub fn cargo(world: &mut World) -> Result<()> {
    fs_err::remove_file(&world.binary)?;
    let (root, built) = (world.home.join(".cargo"), crate::tools_folder()?.join("cargo-install"));
    // Cargo keeps the real environment, in which its toolchain and its registry are found.
    let cargo = |action: &str| {
        let mut cargo = crate::cargo_command();
        cargo.current_dir(&root).args([action, "--quiet", NAME, "--root"]).arg(&root);
        cargo
    };
    fs_err::create_dir(&root)?;
    let url = format!("file://{}", crate::workspace().display());
    // Cargo takes what it checked out itself for unchanged, and would install an earlier commit's build.
    crate::cargo_text(&["clean", "--workspace", "--target-dir", &built.to_string_lossy()])?;
    // A release build takes several times as long, and `cargo xtask bench` makes one.
    let mut install = cargo("install");
    install.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    printed(install.args(["--locked", "--debug", "--git", &url, "--target-dir"]).arg(built))?;
    let journey = Journey::start(world, &root.join("bin/jarvis"))?;
    journey.end(world, |_| printed(&mut cargo("uninstall")).map(drop))
}

fn expect_later(shown: &str) -> Result<()> {
    ensure!(shown.contains(LATER), "the later version was not installed: {shown}");
    Ok(())
}
