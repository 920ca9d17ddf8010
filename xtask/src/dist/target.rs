//! The systems that Jarvis is packaged for, and what a binary asks of each.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::command;

use super::printed;

/// The libraries that every Linux with glibc has. Needing another would make the packages' labels untrue.
const GLIBC: [&str; 6] = ["libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux"];

const TARGETS: [Target; 5] = [
    Target { triple: "x86_64-unknown-linux-gnu", system: System::Linux, processor: Processor::X64 },
    Target { triple: "aarch64-unknown-linux-gnu", system: System::Linux, processor: Processor::Arm64 },
    Target { triple: "x86_64-apple-darwin", system: System::Mac, processor: Processor::X64 },
    Target { triple: "aarch64-apple-darwin", system: System::Mac, processor: Processor::Arm64 },
    Target { triple: "x86_64-pc-windows-msvc", system: System::Windows, processor: Processor::X64 },
];

pub struct Target {
    pub triple: &'static str,
    pub(super) system: System,
    pub(super) processor: Processor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum System {
    Linux,
    Mac,
    Windows,
}

#[derive(Clone, Copy)]
pub(super) enum Processor {
    X64,
    Arm64,
}

impl Target {
    pub fn named(triple: &str) -> Result<&'static Self> {
        TARGETS.iter().find(|target| target.triple == triple).with_context(|| {
            format!(
                "there are no packages for {triple}, only for {}",
                TARGETS.map(|known| known.triple).join(", ")
            )
        })
    }

    /// Returns whether a program's header names this system, so that no package gets the wrong binary.
    pub(super) fn is_system_of(&self, program: &[u8]) -> bool {
        let has =
            |offset: usize, bytes: &[u8]| program.get(offset..).is_some_and(|rest| rest.starts_with(bytes));
        match (self.system, self.processor) {
            (System::Linux, Processor::X64) => has(0, b"\x7fELF") && has(18, b"\x3e\0"),
            (System::Linux, Processor::Arm64) => has(0, b"\x7fELF") && has(18, b"\xb7\0"),
            (System::Mac, Processor::X64) => has(0, b"\xcf\xfa\xed\xfe\x07\0\0\x01"),
            (System::Mac, Processor::Arm64) => has(0, b"\xcf\xfa\xed\xfe\x0c\0\0\x01"),
            (System::Windows, _) => has(0, b"MZ"),
        }
    }

    /// Returns the oldest glibc or macOS that a binary runs on.
    pub(super) fn oldest_for(&self, binary: &Path) -> Result<Option<(u32, u32)>> {
        match self.system {
            System::Linux => {
                let mut readelf = command("readelf");
                readelf.env("LC_ALL", "C").args(["--wide", "--dynamic", "--version-info"]).arg(binary);
                oldest_glibc(&printed(&mut readelf)?).map(Some)
            }
            System::Mac => {
                let setting = rustc(&["--print", "deployment-target", "--target", self.triple])?;
                let oldest = setting.rsplit('=').next().and_then(version);
                oldest.with_context(|| format!("rustc gave no version of macOS: {setting}")).map(Some)
            }
            System::Windows => Ok(None),
        }
    }
}

pub fn host() -> Result<String> {
    rustc(&["--print", "host-tuple"])
}

fn rustc(arguments: &[&str]) -> Result<String> {
    Ok(printed(command("rustc").args(arguments))?.trim().into())
}

fn oldest_glibc(readelf: &str) -> Result<(u32, u32)> {
    for library in
        readelf.lines().filter_map(|line| line.split_once("Shared library: [")?.1.strip_suffix(']'))
    {
        ensure!(
            GLIBC.iter().any(|name| library.starts_with(name)),
            "the binary needs {library}, beyond glibc"
        );
    }
    let needed = readelf.split_whitespace().filter_map(|word| version(word.strip_prefix("GLIBC_")?));
    needed.max().context("the binary names no version of glibc")
}

fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_symbol_decides_and_a_library_beyond_glibc_is_refused() {
        let needs = "(NEEDED) Shared library: [libc.so.6]\n\
                     Name: GLIBC_2.2.5 Flags: none\nName: GLIBC_2.35 Flags: none\nName: GLIBC_2.9 Flags: none\n";
        assert_eq!(oldest_glibc(needs).unwrap(), (2, 35));
        let error = oldest_glibc(&format!("(NEEDED) Shared library: [libssl.so.3]\n{needs}")).unwrap_err();
        assert_eq!(error.to_string(), "the binary needs libssl.so.3, beyond glibc");
    }
}
