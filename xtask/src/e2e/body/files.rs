//! Files between two real file systems.

use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};
use jarvis_body::files::{self, Trash};
use testkit::permit;

use super::{GO, Scenario};

pub const SCENARIOS: &[Scenario] = &[("a folder moves and is trashed across file systems", true, across)];

fn across() -> Result<()> {
    let (home, other) = (tempfile::tempdir()?, tempfile::tempdir_in("/dev/shm")?);
    ensure!(home.path().metadata()?.dev() != other.path().metadata()?.dev(), "both are on one file system");
    let (first, second, permit) = (home.path().join("papers"), other.path().join("papers"), permit());
    let content: Vec<u8> = (0..5_000_000_u32).map(|number| (number % 251) as u8).collect();
    let written = files::write(&permit, &first.join("a/b"), &content, files::Existing::Refuse, GO)?;
    files::move_to(&permit, &first, &second, GO)?;
    ensure!(!first.exists() && files::sha256(&second.join("a/b"), GO)? == written.content);
    let trash = Trash::of_user(home.path(), &Default::default(), Default::default());
    files::trash(&permit, &second, &trash, GO)?;
    ensure!(other.path().read_dir()?.next().is_none());
    ensure!(fs_err::read(home.path().join(".local/share/Trash/files/papers/a/b"))? == content);
    Ok(())
}
