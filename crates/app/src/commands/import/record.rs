//! What each import changed, so that it can be undone byte for byte.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::Digest;
use jarvis_skills::File;
use jarvis_sys::fs::{create_private_folder, optional, replace};
use serde::{Deserialize, Serialize};

use crate::{App, AppError};

/// How many imports of one folder can be undone, one after the other.
const MAX_IMPORTS: usize = 10;

/// The text of each file, or `None` where there is no file.
pub(super) type Texts = BTreeMap<PathBuf, Option<String>>;

/// The same for the files of skills, which need not be text.
pub(super) type Files = BTreeMap<PathBuf, Option<File>>;

pub(super) struct Record {
    file: PathBuf,
    /// Oldest first.
    imports: Vec<Import>,
}

#[derive(Serialize, Deserialize)]
struct Import {
    before: Texts,
    after: Texts,
    /// Each file of a skill as it was, and the digest of what it became.
    #[serde(default)]
    skills: BTreeMap<PathBuf, (Option<File>, Option<String>)>,
}

impl Record {
    pub fn open(app: &App, root: Option<&Path>) -> Result<Self, AppError> {
        let key = Digest::of(root.map(|root| root.as_os_str().as_encoded_bytes()));
        let file = app.base.state().join("imports").join(format!("{}.json", key.short()));
        let parsed = optional(fs_err::read(&file))?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        let damaged = |error| {
            AppError::failed(
                format!("cannot read {}: {error}", file.display()),
                "move it away; earlier imports can then not be undone",
            )
        };
        Ok(Self { imports: parsed.map_err(damaged)?.unwrap_or_default(), file })
    }

    /// Stores an import before it is made, so that one that is cut short can be undone too.
    pub fn push(&mut self, after: &Texts, skills: &Files) -> Result<(), AppError> {
        let before =
            after.keys().map(|file| Ok((file.clone(), current(file)?))).collect::<Result<_, AppError>>()?;
        let stored =
            |(file, new): (&PathBuf, _)| Ok((file.clone(), (optional(File::read(file))?, digest(new))));
        let skills = skills.iter().map(stored).collect::<Result<_, AppError>>()?;
        self.imports.drain(..self.imports.len().saturating_sub(MAX_IMPORTS - 1));
        self.imports.push(Import { before, after: after.clone(), skills });
        self.save()
    }

    pub fn pop(&mut self) -> Result<(), AppError> {
        self.imports.pop();
        self.save()
    }

    /// Returns the edits that undo the last import, unless they would lose a later one.
    pub fn last_reversed(&self) -> Result<(Texts, Files), AppError> {
        let last = self.imports.last().ok_or_else(|| {
            AppError::failed("there is no import of this folder to undo", "add --user for your own files")
        })?;
        let (mut edits, mut edited) = (Texts::new(), Vec::new());
        for (file, before) in &last.before {
            match current(file) {
                Ok(now) if now == *before => {}
                Ok(now) if last.after.get(file) == Some(&now) => {
                    drop(edits.insert(file.clone(), before.clone()))
                }
                Ok(_) | Err(_) => edited.push(file.display().to_string()),
            }
        }
        let mut skills = Files::new();
        for (file, (before, after)) in &last.skills {
            match optional(File::read(file)) {
                Ok(now) if now == *before => {}
                Ok(now) if digest(&now) == *after => drop(skills.insert(file.clone(), before.clone())),
                Ok(_) | Err(_) => edited.push(file.display().to_string()),
            }
        }
        if !edited.is_empty() {
            let message = format!("undoing would lose the edits made since to {}", edited.join(", "));
            return Err(AppError::failed(message, "take those edits back first; nothing was changed"));
        }
        Ok((edits, skills))
    }

    fn save(&self) -> Result<(), AppError> {
        create_private_folder(self.file.parent().unwrap_or(&self.file))?;
        Ok(replace(&self.file, serde_json::to_vec(&self.imports).map_err(std::io::Error::from)?)?)
    }
}

fn current(file: &Path) -> std::io::Result<Option<String>> {
    optional(fs_err::read_to_string(file))
}

fn digest(file: &Option<File>) -> Option<String> {
    file.as_ref().map(|file| Digest::of([&file.bytes]).to_string())
}
