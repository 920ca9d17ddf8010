//! The one page from which a new chat carries on.

use std::path::{Path, PathBuf};

use jarvis_knowledge::{Location, MAX_FILE_BYTES};
use jarvis_model::{Digest, Problem, prose};
use jarvis_sys::fs::{optional, read_text};
use jarvis_sys::git::Checkout;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::files::{in_any_case, unreadable};

pub const FILE: &str = "HANDOFF.md";
/// Holds a folder for each branch that was handed off in a linked worktree.
pub const WORKTREES: &str = "worktrees";
/// Each section's heading, and what goes under it.
pub const SECTIONS: [(&str, &str); 6] = [
    ("Goal", "what the work is for, and when it is done"),
    ("Next", "the next steps, in order"),
    ("Decisions", "what is settled, and why"),
    ("Locations", "the files, branches and commands that matter"),
    ("Pitfalls", "what looks right and is not"),
    ("Experiments", "what was tried and what came of it, a line each"),
];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_NAME_BYTES: usize = 100;

#[derive(Clone, Debug)]
pub struct Handoff {
    pub file: PathBuf,
    /// Set in a linked worktree.
    pub branch: Option<String>,
    /// Empty if there is none.
    pub text: String,
}

impl Handoff {
    /// Reads the handoff of the scope that a place is in.
    pub fn at(here: &Location) -> Result<Self, Problem> {
        let in_source = here.root_of(here.scope).and_then(|_| Checkout::holding(&here.path));
        let branch = in_source.and_then(|checkout| checkout.linked_branch());
        let folder = &here.scope.folder;
        let file = match &branch {
            Some(branch) => folder.join(WORKTREES).join(folder_name(branch)).join(FILE),
            None => in_any_case(folder, FILE),
        };
        let text = optional(read_text(&file, MAX_FILE_BYTES)).map_err(|error| unreadable(&file, &error))?;
        Ok(Self { file, branch, text: text.unwrap_or_default() })
    }

    /// Returns a short name for this text, by which a writer says what it has read.
    pub fn version(&self) -> Option<String> {
        let text = self.text.replace("\r\n", "\n");
        (!is_empty(&text)).then(|| Digest::of([text.trim()]).as_str()[..8].into())
    }
}

/// Returns the places of a scope's handoffs: its own, and those of its worktrees with their branches.
pub fn files_in(scope: &Path) -> Vec<(PathBuf, Option<String>)> {
    let worktrees = std::fs::read_dir(scope.join(WORKTREES)).into_iter().flatten().flatten().map(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let branch = percent_decode_str(name.split('.').next().unwrap_or_default()).decode_utf8_lossy();
        (entry.path().join(FILE), Some(branch.into_owned()))
    });
    std::iter::once((in_any_case(scope, FILE), None)).chain(worktrees).collect()
}

/// Returns the first thing that a section says.
pub fn first_under(text: &str, section: &str) -> Option<String> {
    let bare = |line: &str| {
        let line = line.trim().trim_start_matches(|next: char| next.is_ascii_digit());
        line.trim_start_matches(['#', '*', '-', '.', ')', ':', ' '])
            .trim_start_matches("[ ]")
            .trim()
            .to_owned()
    };
    let mut lines = text.lines().skip_while(|line| !opens(line, section));
    let inline = lines.next()?.split_once(':').map(|(_, rest)| bare(rest));
    let below =
        lines.take_while(|line| !line.starts_with('#')).filter(|line| !line.starts_with("<!--")).map(bare);
    inline.into_iter().chain(below).find(|line| !line.is_empty())
}

fn opens(line: &str, section: &str) -> bool {
    let words = line.trim_start_matches(['#', '*', '-', ' ']);
    words.get(..section.len()).is_some_and(|start| start.eq_ignore_ascii_case(section))
}

/// Returns whether a text has nothing but headings and comments.
pub fn is_empty(text: &str) -> bool {
    !prose::blocks(text).iter().any(prose::Block::says_something)
}

pub fn missing_sections(text: &str) -> Vec<&'static str> {
    let has = |name: &str| text.lines().any(|line| opens(line, name));
    SECTIONS.iter().map(|(name, _)| *name).filter(|name| !has(name)).collect()
}

/// Returns a name that no other branch has, even where letter case does not tell folders apart.
fn folder_name(branch: &str) -> String {
    let mut name = utf8_percent_encode(branch, ESCAPED).to_string();
    if name.len() > MAX_NAME_BYTES || branch.contains(char::is_uppercase) {
        name.truncate(MAX_NAME_BYTES);
        name = format!("{name}.{}", &Digest::of([branch]).as_str()[..8]);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_branches_share_a_folder() {
        let long = "x".repeat(300);
        let branches = ["fix/a", "fix-a", "fix%2Fa", "Fix/a", "..", &long, &format!("{long}y")];
        let names: std::collections::HashSet<_> =
            branches.map(|branch| folder_name(branch).to_lowercase()).into();
        assert_eq!(names.len(), branches.len());
        assert!(names.iter().all(|name| name.len() < 120 && !name.contains('/') && !name.starts_with('.')));
    }

    #[test]
    fn headings_alone_are_no_handoff() {
        assert!(is_empty("# Handoff\n\n## Goal\n<!-- what it is for -->\n\n## Next\n"));
        assert!(!is_empty("## Goal\nShip."));
        assert_eq!(
            missing_sections("## goal\n**Next:** a\n- Decisions: b\n# Locations"),
            ["Pitfalls", "Experiments"]
        );
    }
}
