//! Looking at a repository without running any program that its settings name.

use std::path::Path;
use std::sync::OnceLock;

use super::{Checkout, Git, GitError};
use crate::fs::{optional, read_text};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The keys of the system's and the user's settings, which are the same for every repository.
static SHARED_KEYS: OnceLock<Vec<String>> = OnceLock::new();

impl Git {
    /// Returns the command with every filter, transport and hook of the settings switched off.
    ///
    /// A filter would run when a file's content is compared, and a transport when a partial clone lacks an object.
    /// Callers must still keep to commands that write no index and use no diff driver.
    pub fn looking_at(folder: &Path) -> Result<Self, GitError> {
        let git = Self::new(folder).with("GIT_NO_LAZY_FETCH", "1").with("GIT_ALLOW_PROTOCOL", "");
        let adds_nothing = !may_define_filters(folder);
        let keys = match SHARED_KEYS.get().filter(|_| adds_nothing) {
            Some(keys) => keys.clone(),
            None => git.list(&["config", "-z", "--name-only", "--list"])?,
        };
        if adds_nothing && !keys.iter().any(|key| key.starts_with("includeif.")) {
            SHARED_KEYS.get_or_init(|| keys.clone());
        }
        let filters = keys.into_iter().filter(|key| {
            key.starts_with("filter.") || (key.starts_with("hook.") && key.ends_with(".event"))
        });
        let blanked: Vec<_> = filters.chain(["log.showSignature".into()]).collect();
        let git = git.with("GIT_CONFIG_COUNT", blanked.len().to_string());
        Ok(blanked.iter().enumerate().fold(git, |git, (at, key)| {
            git.with(&format!("GIT_CONFIG_KEY_{at}"), key).with(&format!("GIT_CONFIG_VALUE_{at}"), "")
        }))
    }
}

/// Asking git costs a process for each repository, and few have any of these words in their own settings.
fn may_define_filters(folder: &Path) -> bool {
    let Some(checkout) = Checkout::holding(folder) else { return true };
    [checkout.common.join("config"), checkout.own_folder().join("config.worktree")].iter().any(|file| {
        let text =
            optional(read_text(file, MAX_CONFIG_BYTES)).map(|text| text.unwrap_or_default().to_lowercase());
        text.map_or(true, |text| ["filter", "include", "[hook"].iter().any(|word| text.contains(word)))
    })
}
