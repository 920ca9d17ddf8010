//! Keeping links and copies out of git's sight, through `info/exclude`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jarvis_sys::fs::{optional, replace};
use jarvis_sys::git::{Checkout, GitError};
use jarvis_sys::path::with_slashes;

const COMMENT: &str = "# Added by `jarvis skill sync`";

pub fn hide<'p>(paths: impl Iterator<Item = &'p PathBuf>) -> io::Result<()> {
    for (list, pattern) in entries(paths) {
        let old = optional(fs_err::read_to_string(&list))?.unwrap_or_default();
        let text = old.trim_start_matches('\u{feff}');
        let lines = lines(&pattern, jarvis_model::prose::line_end(text));
        if !text.contains(&lines) {
            // At the top, the lines need no line end added to a last line that lacks one.
            replace(&list, format!("{}{lines}{text}", &old[..old.len() - text.len()]))?;
        }
    }
    Ok(())
}

/// Takes out the lines for the paths of `before`. Worktrees share a list, so a line may still serve one of `after`.
pub fn reveal<'p>(
    before: impl Iterator<Item = &'p PathBuf>,
    after: impl Iterator<Item = &'p PathBuf>,
) -> io::Result<()> {
    for (list, pattern) in entries(before).difference(&entries(after)) {
        let Some(old) = optional(fs_err::read_to_string(list))? else { continue };
        let new = old.replace(&lines(pattern, "\n"), "").replace(&lines(pattern, "\r\n"), "");
        if new != old {
            replace(list, new)?;
        }
    }
    Ok(())
}

pub fn is_in_checkout(path: &Path) -> bool {
    locate(path).is_some()
}

pub fn is_tracked(path: &Path) -> Result<bool, GitError> {
    let Some((checkout, relative)) = locate(path) else { return Ok(false) };
    checkout.tracks(&relative)
}

fn locate(path: &Path) -> Option<(Checkout, String)> {
    let checkout = Checkout::holding(path.parent()?)?;
    let relative = with_slashes(path.strip_prefix(&checkout.root).ok()?);
    Some((checkout, relative))
}

/// Returns each path's list and pattern.
fn entries<'p>(paths: impl Iterator<Item = &'p PathBuf>) -> BTreeSet<(PathBuf, String)> {
    paths
        .filter_map(|path| locate(path))
        .map(|(checkout, relative)| (checkout.exclude_list(), Checkout::exclude_pattern(&relative)))
        .collect()
}

fn lines(pattern: &str, end: &str) -> String {
    format!("{COMMENT}{end}{pattern}{end}")
}
