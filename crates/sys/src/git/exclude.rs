//! A checkout's own list of files to ignore, `info/exclude`.

use std::path::PathBuf;

use super::{Checkout, Git, GitError};

impl Checkout {
    /// Worktrees share one.
    pub fn exclude_list(&self) -> PathBuf {
        self.common.join("info").join("exclude")
    }

    /// Returns the line of that list which matches one path from the root, and no other.
    pub fn exclude_pattern(relative: &str) -> String {
        let escape = |text: String, special| text.replace(special, &format!("\\{special}"));
        ['\\', '*', '?', '['].into_iter().fold(format!("/{relative}"), escape)
    }

    /// Returns whether git tracks a path, which the list then cannot hide.
    pub fn tracks(&self, relative: &str) -> Result<bool, GitError> {
        Ok(!Git::new(&self.root).list(&["ls-files", "-z", "--", relative])?.is_empty())
    }
}
