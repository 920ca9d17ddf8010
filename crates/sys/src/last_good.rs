//! Copies of files as they last read without an error, so that a slip in one switches no protection off.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::fs::{create_private_folder, replace_derived};

/// A folder of such copies, inside Jarvis's state.
#[derive(Clone, Debug)]
pub struct LastGood {
    pub folder: PathBuf,
}

impl LastGood {
    /// Keeps `text` as the good version of `file`. Where there is no state yet, or no room, nothing is kept.
    pub fn keep(&self, file: &Path, text: &str) {
        if self.recall(file).as_deref() != Some(text) && self.folder.parent().is_some_and(Path::exists) {
            let _ =
                create_private_folder(&self.folder).and_then(|()| replace_derived(&self.copy_of(file), text));
        }
    }

    pub fn recall(&self, file: &Path) -> Option<String> {
        std::fs::read_to_string(self.copy_of(file)).ok()
    }

    fn copy_of(&self, file: &Path) -> PathBuf {
        let digest = Sha256::digest(file.as_os_str().as_encoded_bytes());
        self.folder.join(digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect::<String>())
    }
}
