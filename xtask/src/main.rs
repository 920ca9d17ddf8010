//! Jarvis's developer commands. Not shipped.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a command-line program")]

mod apt;
mod bench;
mod dist;
mod e2e;
mod npm;
mod shared;
mod srt;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;

static GIVEN_BINARY: OnceLock<PathBuf> = OnceLock::new();

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Jarvis's developer commands")]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// Use this `jarvis`, and build none.
    #[arg(long, global = true, value_name = "FILE")]
    binary: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Run Jarvis against real parts, installing those that are absent.
    E2e(e2e::Options),
    /// Time a release build beside a peer and a floor.
    Bench(bench::Options),
    /// Write the packages of a release build to `target/dist`.
    Dist(dist::Options),
}

fn main() -> ExitCode {
    let Arguments { task, binary } = Arguments::parse();
    if let Some(binary) = binary {
        GIVEN_BINARY.get_or_init(|| std::path::absolute(&binary).unwrap_or(binary));
    }
    let outcome = match task {
        Task::E2e(options) => e2e::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Dist(options) => dist::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Returns the given `jarvis`, or else builds one with a Cargo profile.
fn build_jarvis(profile: &str) -> Result<PathBuf> {
    GIVEN_BINARY.get().cloned().map_or_else(|| build(profile, None), Ok)
}

/// Builds the `jarvis` binary, for this system unless another is named, and returns its path.
fn build(profile: &str, target: Option<&str>) -> Result<PathBuf> {
    let mut arguments = vec!["build", "--bin", "jarvis", "--message-format=json-render-diagnostics"];
    arguments.extend(["--profile", profile]);
    arguments.extend(target.into_iter().flat_map(|target| ["--target", target]));
    let messages = cargo(&arguments)?;
    let built = messages.iter().rev().find_map(|message| message["executable"].as_str());
    built.map(PathBuf::from).context("cargo built no binary")
}

fn workspace() -> PathBuf {
    jarvis_sys::path::fold(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))
}

fn target_folder() -> Result<PathBuf> {
    let metadata = cargo(&["metadata", "--no-deps", "--format-version=1"])?;
    let target = metadata.first().and_then(|metadata| metadata["target_directory"].as_str());
    Ok(target.context("cargo named no target folder")?.into())
}

/// Returns the folder for installed parts.
fn tools_folder() -> Result<PathBuf> {
    Ok(target_folder()?.join("tools"))
}

/// Runs Cargo in the workspace and returns the lines of JSON that it printed.
fn cargo(arguments: &[&str]) -> Result<Vec<Value>> {
    Ok(serde_json::Deserializer::from_str(&cargo_text(arguments)?).into_iter().collect::<Result<_, _>>()?)
}

fn cargo_text(arguments: &[&str]) -> Result<String> {
    let mut command = cargo_command();
    // Colour that a variable forces would end up in the text.
    command.args(["--quiet", "--color", "never"]).args(arguments).current_dir(workspace());
    let output = command.stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "`cargo {}` failed", arguments[0]);
    Ok(String::from_utf8(output.stdout)?)
}

/// Returns the Cargo that built this program, held to its toolchain.
///
/// Unless `cargo` started us, rustup would obey a dependency's `rust-toolchain.toml`, and update the user's Rust.
fn cargo_command() -> Command {
    let mut command = jarvis_sys::process::command(env!("CARGO"));
    command.envs(option_env!("RUSTUP_TOOLCHAIN").map(|toolchain| ("RUSTUP_TOOLCHAIN", toolchain)));
    command.env("RUSTUP_AUTO_INSTALL", "0");
    // `cargo run` describes xtask in these. ring's build script watches them, and all above it would be built anew.
    #[expect(clippy::disallowed_methods, reason = "only their names are read")]
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command
}
