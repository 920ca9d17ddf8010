//! Making packages of the suite's binary, and scenarios about what they hold.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::Compression;
use jarvis_sys::fs;

use super::journey::run;
use super::ways::offline_uv;
use crate::apt::install_programs;
use crate::dist::{self, Release, Target, printed};
use crate::e2e::rig::world::World;

/// What each shell offers after `jarvis rule o`, or for zsh that it has loaded the function which would.
const COMPLETING: [(&str, &str, &str); 3] = [
    (
        "bash",
        "source ~/.local/share/bash-completion/completions/jarvis; COMP_WORDS=(jarvis rule o); COMP_CWORD=2
         _jarvis jarvis o rule; echo \"${COMPREPLY[@]}\"",
        "override",
    ),
    (
        "zsh",
        "fpath=(~/.local/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D
         autoload +X $_comps[jarvis] && functions $_comps[jarvis]",
        "_jarvis__subcmd__rule",
    ),
    (
        "fish",
        "source ~/.local/share/fish/vendor_completions.d/jarvis.fish; complete -C 'jarvis rule o'",
        "override",
    ),
];

/// Takes the suite's binary off the PATH, and returns a release of it with the folder for its packages.
pub fn release(world: &World) -> Result<(Release, PathBuf)> {
    let folder = world.home.with_file_name("packages");
    fs_err::create_dir(&folder)?;
    let stripped = folder.join("jarvis");
    run(world, "strip", &[&world.binary, &"-o", &stripped])?;
    fs_err::remove_file(&world.binary)?;
    let mut release = Release::new(Target::named(&dist::host()?)?, &stripped, &stripped)?;
    // Compressing a debug build would take most of a scenario's time.
    release.compression = Compression::none();
    Ok((release, folder))
}

/// Unpacks a tarball as the manual says, and returns the binary.
pub fn unpack(world: &World, tarball: &Path) -> Result<PathBuf> {
    let prefix = world.home.join(".local");
    fs_err::create_dir_all(&prefix)?;
    run(world, "tar", &[&"-xzf", &tarball, &"--strip-components=1", &"-C", &prefix])?;
    Ok(prefix.join("bin/jarvis"))
}

pub fn manuals(world: &mut World) -> Result<()> {
    install_system_programs()?;
    let (release, folder) = release(world)?;
    unpack(world, &release.archive(&folder)?)?;
    let pages = world.home.join(".local/share/man");
    for (page, text) in [("jarvis", "jarvis-connect(1)"), ("jarvis-rule-add", "--invariant")] {
        let mut man = world.command(Path::new("man"));
        man.current_dir(&world.home).env("MANPATH", &pages).env("LC_ALL", "C");
        let shown = printed(man.arg(page))?;
        ensure!(shown.contains(text), "the page {page} lacks `{text}`:\n{shown}");
    }
    for (shell, script, expected) in COMPLETING {
        // A shell that finds no such program completes nothing for it.
        let offered =
            run(world, shell, &[&"-c", &format!("export PATH=\"$HOME/.local/bin:$PATH\"; {script}")])?;
        ensure!(offered.contains(expected), "{shell} did not offer `{expected}`: {offered:.600}");
    }
    Ok(())
}

pub fn labels(world: &mut World) -> Result<()> {
    install_system_programs()?;
    let (release, folder) = release(world)?;
    let (tarball, deb) = (release.archive(&folder)?, release.deb(&folder)?);
    release.wheel(&folder)?;
    let mut check = world.command(Path::new("sha256sum"));
    let checked = printed(check.current_dir(&folder).arg("--check").arg(dist::write_sums(&folder)?))?;
    ensure!(checked.lines().count() == 3, "the sums are not those of three packages:\n{checked}");

    unpack(world, &tarball)?;
    let notices =
        fs::read_text(&world.home.join(".local/share/doc/jarvis-harness/THIRD-PARTY-NOTICES"), 1 << 24)?;
    for text in
        ["Copyright (C) 1993-2015 Carnegie Mellon University", "\nring v", "\nrusqlite v", "Apache License"]
    {
        ensure!(notices.contains(text), "the notices lack {text:?}");
    }
    ensure!(!notices.contains("\ntiny_http v"), "the notices list a crate that only tests use");
    run(world, "lintian", &[&"--fail-on=error,warning", &deb]).map(drop)
}

/// A program's first bytes stand in for each binary, since none can be built here.
pub fn other_systems(world: &mut World) -> Result<()> {
    let (uv, folder) = (offline_uv(world)?, world.home.clone());
    let systems: [(&str, &[u8], &str); 3] = [
        ("x86_64-pc-windows-msvc", b"MZ", "bin/jarvis.exe"),
        ("aarch64-apple-darwin", b"\xcf\xfa\xed\xfe\x0c\0\0\x01", "bin/jarvis"),
        ("x86_64-apple-darwin", b"\xcf\xfa\xed\xfe\x07\0\0\x01", "bin/jarvis"),
    ];
    for (triple, header, program) in systems {
        let (target, stand_in) = (Target::named(triple)?, folder.join("stand-in"));
        ensure!(
            Release::new(target, &world.binary, &world.binary).is_err(),
            "{triple} took a binary for Linux"
        );
        fs::replace_derived(&stand_in, header)?;
        let release = Release::new(target, &stand_in, &world.binary)?;
        let (archive, wheel) = (release.archive(&folder)?, release.wheel(&folder)?);

        let module = if program.ends_with(".exe") { "zipfile" } else { "tarfile" };
        let mut python = world.command(&uv.with_file_name("python"));
        printed(python.current_dir(&folder).args(["-m", module, "--extract"]).arg(archive).arg("."))?;
        let unpacked = folder.join(format!("{}-{}-{triple}/{program}", dist::NAME, dist::VERSION));
        ensure!(fs_err::read(unpacked)? == header, "the archive for {triple} holds another program");

        let install_for = |system: &str| {
            let mut install = world.command(&uv);
            install.current_dir(&folder).args([
                "pip",
                "install",
                "--python-platform",
                system,
                "--target",
                triple,
            ]);
            printed(install.arg(&wheel))
        };
        ensure!(install_for("linux").is_err(), "uv took the wheel of {triple} for Linux");
        install_for(triple)?;
        ensure!(fs_err::read(folder.join(triple).join(program))? == header, "uv installed another program");
    }
    Ok(())
}

fn install_system_programs() -> Result<()> {
    install_programs(&[("man", "man-db"), ("zsh", "zsh"), ("fish", "fish"), ("lintian", "lintian")])
}
