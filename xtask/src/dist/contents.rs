//! The files that go beside the binary.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use jarvis_sys::path::with_slashes;
use jarvis_sys::process::command;

use super::{Entry, Target, VERSION, notices, printed};

pub const DOCUMENTS: &str = "share/doc/jarvis-harness/";
pub const LICENCE: &str = "share/doc/jarvis-harness/LICENSE";
pub const NOTICES: &str = "share/doc/jarvis-harness/THIRD-PARTY-NOTICES";
pub const MAN_PAGES: &str = "share/man/man1/";
pub const ZSH_COMPLETIONS: &str = "share/zsh/site-functions/_jarvis";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/jarvis"),
    ("zsh", ZSH_COMPLETIONS),
    ("fish", "share/fish/vendor_completions.d/jarvis.fish"),
];

/// Returns the files, of which `runnable` prints the man pages and completions.
pub fn gather(target: &Target, runnable: &Path) -> Result<Vec<Entry>> {
    let jarvis = |arguments: &[&str]| printed(command(runnable).env_clear().args(arguments));
    let version = jarvis(&["--version"])?;
    ensure!(version.trim() == format!("jarvis {VERSION}"), "this is {VERSION}, and the binary is {version}");

    let root = crate::workspace();
    let mut entries = vec![
        Entry::new(LICENCE, fs_err::read(root.join("LICENSE"))?),
        Entry::new(NOTICES, notices::of(target)?),
        Entry::new(format!("{DOCUMENTS}README.md"), fs_err::read(root.join("README.md"))?),
    ];
    let pages: BTreeMap<String, String> = serde_json::from_str(&jarvis(&["--man-pages"])?)?;
    entries.extend(pages.into_iter().map(|(name, text)| Entry::new(format!("{MAN_PAGES}{name}"), text)));
    for (shell, path) in COMPLETIONS {
        entries.push(Entry::new(path, jarvis(&["completions", shell])?));
    }
    for (folder, place) in [("docs", DOCUMENTS), ("plugin", "share/jarvis/")] {
        let mut walk = ignore::WalkBuilder::new(root.join(folder));
        for found in walk.hidden(false).sort_by_file_name(Ord::cmp).build() {
            let file = found?.into_path();
            if file.is_file() {
                let content = fs_err::read(&file)?;
                let path = format!("{place}{}", with_slashes(file.strip_prefix(&root)?));
                entries.push(Entry { executable: content.starts_with(b"#!"), path, content });
            }
        }
    }
    Ok(entries)
}
