//! The wheel, which holds no Python: the binary is its one script.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::contents::{DOCUMENTS, LICENCE, NOTICES};
use super::target::Processor;
use super::{DESCRIPTION, Entry, NAME, Release, SUMMARY, System, write};

impl Release {
    pub fn wheel(&self, folder: &Path) -> Result<PathBuf> {
        let stem = format!("{}-{}", NAME.replace('-', "_"), self.version);
        let tag = format!("py3-none-{}", self.platform_tag()?);
        let labels = [
            Entry::new("METADATA", self.metadata()),
            Entry::new(
                "WHEEL",
                format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"),
            ),
        ];
        let place = |entry: &Entry| match entry.path.strip_prefix("bin/") {
            Some(name) => format!("{stem}.data/scripts/{name}"),
            None if [LICENCE, NOTICES].contains(&entry.path.as_str()) => {
                entry.path.replace(DOCUMENTS, &format!("{stem}.dist-info/licenses/"))
            }
            None => format!("{stem}.data/data/{}", entry.path),
        };
        let mut placed: Vec<_> = self.entries().map(|entry| (place(entry), entry)).collect();
        placed.extend(labels.iter().map(|entry| (format!("{stem}.dist-info/{}", entry.path), entry)));

        let mut record = Entry::new(format!("{stem}.dist-info/RECORD"), "");
        for (path, Entry { content, .. }) in &placed {
            let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(content));
            record.content.extend(format!("{path},sha256={digest},{}\n", content.len()).bytes());
        }
        record.content.extend(format!("{},,\n", record.path).bytes());
        placed.push((record.path.clone(), &record));
        write(folder.join(format!("{stem}-{tag}.whl")), &self.zip(placed.into_iter())?)
    }

    /// Returns the tag by which an installer refuses a system that the binary cannot run on.
    fn platform_tag(&self) -> Result<String> {
        let (system, processor) = match (self.target.system, self.target.processor) {
            (System::Windows, Processor::X64) => return Ok("win_amd64".into()),
            (System::Windows, Processor::Arm64) => return Ok("win_arm64".into()),
            (System::Linux, Processor::X64) => ("manylinux", "x86_64"),
            (System::Linux, Processor::Arm64) => ("manylinux", "aarch64"),
            (System::Mac, Processor::X64) => ("macosx", "x86_64"),
            (System::Mac, Processor::Arm64) => ("macosx", "arm64"),
        };
        let (major, minor) = self.oldest.context("the oldest system is not known")?;
        Ok(format!("{system}_{major}_{minor}_{processor}"))
    }

    fn metadata(&self) -> String {
        let terms = [LICENCE, NOTICES].map(|path| path.replace(DOCUMENTS, "License-File: ")).join("\n");
        format!(
            "Metadata-Version: 2.4\nName: {NAME}\nVersion: {}\nSummary: {SUMMARY}\nLicense-Expression: {}\n{terms}\n\
             Requires-External: git\nDescription-Content-Type: text/plain\n\n{DESCRIPTION}\n",
            self.version,
            env!("CARGO_PKG_LICENSE"),
        )
    }
}
