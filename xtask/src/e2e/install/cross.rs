//! Clippy on the binary's code for Windows and macOS. No C is compiled, and nothing is linked or run.

use anyhow::{Context, Result};
use jarvis_sys::process::command;

use super::conda_programs;
use crate::dist::{NAME, printed};

/// A standard library fits only the compiler that built it, and conda-forge has this one for both systems.
const RUST: &str = "1.96.0";
const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

pub fn type_check() -> Result<()> {
    let libraries = TARGETS.map(|target| format!("rust-std-{target}={RUST}"));
    let programs = conda_programs("cross-rust", &[&format!("rust={RUST}"), &libraries[0], &libraries[1]])?;
    #[expect(clippy::disallowed_methods, reason = "the build needs the system's programs")]
    let system = std::env::var_os("PATH").unwrap_or_default();
    let search = std::iter::once(programs.clone()).chain(std::env::split_paths(&system));

    // Cargo would look for its subcommand among rustup's programs first.
    let mut clippy = command(programs.join("cargo-clippy"));
    clippy.current_dir(crate::workspace()).env("PATH", std::env::join_paths(search)?);
    clippy
        .env("CARGO", programs.join("cargo"))
        .env("RUSTC", programs.join("rustc"))
        .env("CARGO_INCREMENTAL", "0");
    clippy.args(["clippy", "--quiet", "--locked", "--keep-going", "--package", NAME]);
    clippy.arg("--target-dir").arg(crate::tools_folder()?.join("cross-target"));
    // The C of SQLite and ring needs each system's headers. Both are told that it is built already.
    clippy.env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1");
    let ring = library_of("ring")?;
    for target in TARGETS {
        clippy.args(["--target", target, "--config", &format!("target.{target}.{ring}.rustc-link-lib=[]")]);
    }
    printed(clippy.args(["--", "--deny", "warnings"])).map(drop)
}

/// Returns the name under which Cargo's settings can stand in for a crate's build script.
fn library_of(name: &str) -> Result<String> {
    let metadata =
        crate::cargo(&["metadata", "--locked", "--format-version=1", "--filter-platform", TARGETS[0]])?;
    let mut packages = metadata.iter().filter_map(|all| all["packages"].as_array()).flatten();
    let links =
        packages.find(|package| package["name"] == name).and_then(|package| package["links"].as_str());
    links.map(Into::into).with_context(|| format!("{name} links no library"))
}
