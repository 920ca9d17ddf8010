//! The package for Debian and Ubuntu, which `dpkg-deb` builds from a folder.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use jarvis_sys::fs;
use jarvis_sys::process::command;

use super::contents::{DOCUMENTS, LICENCE, MAN_PAGES, ZSH_COMPLETIONS};
use super::target::Processor;
use super::{DESCRIPTION, Entry, NAME, Release, SUMMARY, printed};

const LINTIAN_OVERRIDES: &str = "\
# A fixed address shortens the start, which each of an agent's tool calls waits for.
jarvis-harness: hardening-no-pie [usr/bin/jarvis]
";

impl Release {
    pub fn deb(&self, folder: &Path) -> Result<PathBuf> {
        // A package must name a person, and whoever made the commit is the one who is known to exist.
        let mut git = command("git");
        let commit =
            printed(git.current_dir(crate::workspace()).args(["log", "-1", "--format=%cN <%cE>%n%cD"]))?;
        let (maintainer, date) = commit.trim().rsplit_once('\n').context("git showed no commit")?;
        let version = &self.version;
        let changelog = format!(
            "{NAME} ({version}) unstable; urgency=medium\n\n  * Release {version}.\n\n -- {maintainer}  {date}\n"
        );
        let own = [
            Entry::new(format!("{DOCUMENTS}changelog.gz"), gzip(changelog.as_bytes())?),
            Entry::new(format!("share/lintian/overrides/{NAME}"), LINTIAN_OVERRIDES),
        ];

        let (staged, mut kilobytes) = (tempfile::tempdir()?, 0);
        for entry in self.entries().chain(&own) {
            let (path, content) = match entry.path.as_str() {
                LICENCE => (format!("{DOCUMENTS}copyright"), &entry.content),
                ZSH_COMPLETIONS => ("share/zsh/vendor-completions/_jarvis".into(), &entry.content),
                page if page.starts_with(MAN_PAGES) => (format!("{page}.gz"), &gzip(&entry.content)?),
                other => (other.into(), &entry.content),
            };
            let file = staged.path().join("usr").join(path);
            fs::replace_derived(&file, content)?;
            fs::set_executable(&file, entry.executable)?;
            kilobytes += content.len().div_ceil(1024);
        }
        let architecture = match self.target.processor {
            Processor::X64 => "amd64",
            Processor::Arm64 => "arm64",
        };
        let (major, minor) = self.oldest.context("the oldest glibc is not known")?;
        let control = format!(
            "Package: {NAME}\nVersion: {version}\nArchitecture: {architecture}\nMaintainer: {maintainer}\n\
             Installed-Size: {kilobytes}\nDepends: git, libc6 (>= {major}.{minor})\nSuggests: bubblewrap\n\
             Section: devel\nPriority: optional\nDescription: {SUMMARY}\n {}\n",
            DESCRIPTION.replace('\n', "\n "),
        );
        fs::replace_derived(&staged.path().join("DEBIAN/control"), control)?;
        // The modes must not depend on the builder's umask.
        printed(command("chmod").args(["-R", "u=rwX,go=rX"]).arg(staged.path()))?;

        fs_err::create_dir_all(folder)?;
        let package = folder.join(format!("{NAME}_{version}_{architecture}.deb"));
        // Ubuntu's default, zstd, is unknown to an older dpkg of Debian's.
        let compressor = if self.compression.level() == 0 { ["-Zgzip", "-z1"] } else { ["-Zxz", "-z6"] };
        let mut build = command("dpkg-deb");
        printed(
            build.args(compressor).args(["--root-owner-group", "--build"]).arg(staged.path()).arg(&package),
        )?;
        Ok(package)
    }
}

fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}
