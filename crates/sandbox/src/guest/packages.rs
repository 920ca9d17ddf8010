//! Fetching Debian's or Ubuntu's packages without installing them, which needs no root.

use std::path::Path;

use jarvis_sys::process::command;

use super::run;
use crate::SandboxError;

/// Debian's name for it. Ubuntu's package provides no such name, and is asked for beside it.
pub const KERNEL: &str = "linux-image-amd64";
const UBUNTU_KERNEL: &str = "linux-image-virtual";
pub const QEMU: &str = "qemu-system-x86";

pub fn unpack(package: &str, work: &Path, into: &Path) -> Result<(), SandboxError> {
    let names = match package {
        KERNEL => kernel()?,
        QEMU => words(&["apt-get", "install", "--simulate", "--no-install-recommends", QEMU], "Inst")?,
        _ => vec![package.into()],
    };
    let downloads = tempfile::tempdir_in(work)?;
    run(command("apt-get").current_dir(downloads.path()).args(["download", "-qq"]).args(names), b"")?;
    fs_err::create_dir_all(into)?;
    for archive in fs_err::read_dir(downloads.path())? {
        run(command("dpkg-deb").arg("--extract").arg(archive?.path()).arg(into), b"")?;
    }
    Ok(())
}

/// Returns the packages with the current kernel's image and modules.
fn kernel() -> Result<Vec<String>, SandboxError> {
    let parts_of = |packages: &[&str]| -> Result<Vec<String>, SandboxError> {
        let needed = words(&[&["apt-cache", "depends"], packages].concat(), "Depends:")?;
        let starts = ["linux-image-", "linux-modules-", "linux-binary-"];
        Ok(needed.into_iter().filter(|name| starts.iter().any(|start| name.starts_with(start))).collect())
    };
    let images = parts_of(&[KERNEL, UBUNTU_KERNEL])?;
    let more = parts_of(&Vec::from_iter(images.iter().map(String::as_str)))?;
    Ok([images, more].concat())
}

/// Returns the second word of each line of a program's output that starts with `label`.
fn words(line: &[&str], label: &str) -> Result<Vec<String>, SandboxError> {
    let output = run(command(line[0]).args(&line[1..]), b"")?;
    let second =
        |line: &str| Some(line.trim_start().strip_prefix(label)?.split_whitespace().next()?.to_owned());
    Ok(String::from_utf8_lossy(&output).lines().filter_map(second).collect())
}
