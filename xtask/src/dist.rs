//! `cargo xtask dist`: the packages of one binary.

mod archive;
mod contents;
mod deb;
mod notices;
mod target;
mod wheel;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use jarvis_sys::fs;
use sha2::{Digest, Sha256};

use target::System;
pub use target::{Target, host};

/// The name `jarvis` is taken in the registries.
pub const NAME: &str = "jarvis-harness";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "Rules and a guard for coding agents";
const DESCRIPTION: &str = "Jarvis gives Claude Code, Codex and Gemini CLI the rules for the work at\n\
                           hand, stops what they must not do, and proves what they claim to have done.";

#[derive(clap::Args)]
pub struct Options {
    /// The system that the binary is for. The default is this one.
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

/// All that goes into the packages for one system.
pub struct Release {
    pub version: String,
    pub compression: Compression,
    target: &'static Target,
    /// The oldest glibc or macOS that the binary runs on.
    oldest: Option<(u32, u32)>,
    binary: Entry,
    /// What goes beside the binary, by its path below a prefix such as `/usr/local`.
    shared: Vec<Entry>,
}

/// One file of a package.
struct Entry {
    path: String,
    content: Vec<u8>,
    executable: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let host = host()?;
    let target = Target::named(options.target.as_deref().unwrap_or(&host))?;
    let foreign = Some(target.triple).filter(|triple| *triple != host);
    let binary = crate::GIVEN_BINARY.get().cloned().map_or_else(|| crate::build("release", foreign), Ok)?;
    // The man pages and completions come from running a binary, which one for another system cannot do.
    let runnable = if foreign.is_some() { crate::build("dev", None)? } else { binary.clone() };
    let (release, folder) = (Release::new(target, &binary, &runnable)?, crate::target_folder()?.join("dist"));
    let mut packages = vec![release.archive(&folder)?, release.wheel(&folder)?];
    if target.system == System::Linux {
        packages.push(release.deb(&folder)?);
    }
    packages.push(write_sums(&folder)?);
    packages.iter().for_each(|package| println!("{}", package.display()));
    Ok(ExitCode::SUCCESS)
}

impl Release {
    pub fn new(target: &'static Target, binary: &Path, runnable: &Path) -> Result<Self> {
        // Cargo, Debian and Python each spell a pre-release in their own way.
        ensure!(
            env!("CARGO_PKG_VERSION_PRE").is_empty(),
            "{VERSION} is a pre-release, which is not packaged"
        );
        let content = fs_err::read(binary)?;
        ensure!(target.is_system_of(&content), "{} is no program for {}", binary.display(), target.triple);
        let path = if target.system == System::Windows { "bin/jarvis.exe" } else { "bin/jarvis" };
        Ok(Self {
            version: VERSION.into(),
            compression: Compression::default(),
            target,
            oldest: target.oldest_for(binary)?,
            binary: Entry { executable: true, ..Entry::new(path, content) },
            shared: contents::gather(target, runnable)?,
        })
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.binary).chain(&self.shared)
    }
}

impl Entry {
    fn new(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into(), executable: false }
    }

    fn mode(&self) -> u32 {
        if self.executable { 0o755 } else { 0o644 }
    }
}

/// Lists this version's packages for every system, since a release is made by one run for each.
pub fn write_sums(folder: &Path) -> Result<PathBuf> {
    let mut sums = String::new();
    for package in fs::children(folder) {
        let name = package.file_name().unwrap_or_default().to_string_lossy();
        if name.split(['-', '_']).any(|word| word == VERSION) {
            let digest = Sha256::digest(fs_err::read(&package)?);
            sums.extend(digest.iter().map(|byte| format!("{byte:02x}")));
            sums += &format!("  {name}\n");
        }
    }
    write(folder.join("SHA256SUMS"), sums.as_bytes())
}

fn write(file: PathBuf, content: &[u8]) -> Result<PathBuf> {
    fs::replace_derived(&file, content)?;
    Ok(file)
}

/// Runs a program that must succeed, and returns its standard output.
pub fn printed(command: &mut Command) -> Result<String> {
    let line = std::iter::once(command.get_program()).chain(command.get_args());
    let line = line.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = command.output().with_context(|| format!("cannot start `{line}`"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "`{line}` failed: {stdout}{stderr}");
    Ok(stdout.into())
}
