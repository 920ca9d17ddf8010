//! What the report is told of this machine. An agent may ask too, so what is withheld from it has no name.

use std::path::{Path, PathBuf};

use jarvis_model::text::tokens;
use jarvis_model::{Agent, redact};
use jarvis_transcripts::report::Surroundings;

use crate::outlook::Outlook;

impl Surroundings for Outlook<'_> {
    fn project(&self, folder: &str) -> String {
        if self.is_withheld(Path::new(folder)) { "(private)".into() } else { self.project(folder) }
    }

    fn is_withheld(&self, path: &str) -> bool {
        self.is_withheld(Path::new(path))
    }

    fn instructions(&self, agent: Agent, folder: &Path) -> Vec<(PathBuf, u64)> {
        if !folder.is_absolute() || !folder.is_dir() {
            return Vec::new();
        }
        let files = self.app.machine().at_start(agent, folder).files.into_iter();
        files
            .filter(|file| !self.is_withheld(&file.path))
            .map(|file| (redact(&file.path.to_string_lossy()).into(), tokens(file.bytes) as u64))
            .collect()
    }
}
