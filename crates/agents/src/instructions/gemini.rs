//! What Gemini CLI loads: GEMINI.md, or the names in its settings, and their imports.

use std::path::Path;

use jarvis_model::text::line_at;
use jarvis_model::{Agent, front_matter};
use jarvis_sys::path::{fold, real};

use super::disk::Disk;
use super::mentions::mentions;
use super::{Instructions, LossKind, Reason, below, descent};
use crate::gemini::DIALECT;

const FILE: &str = "GEMINI.md";
const MAX_HOPS: usize = 5;

pub fn load(disk: Disk, folder: &Path, touched: Option<&Path>) -> Instructions {
    let mut loaded = Instructions::default();
    let user = disk.user_folder(Agent::Gemini);
    let names = names(disk, folder, user.as_deref());
    if let Some(user) = &user {
        for name in &names {
            add(disk, &user.join(name), Reason::User, &disk.top(&real(user)), 0, &mut loaded);
        }
    }
    let top = disk.top(folder);
    let nested = touched.map(|touched| below(folder, touched)).unwrap_or_default();
    for folder in descent(&top, folder).into_iter().chain(nested) {
        for name in &names {
            add(disk, &folder.join(name), Reason::Folder, &top, 0, &mut loaded);
        }
        let shared = folder.join("AGENTS.md");
        if let Some(bytes) = disk.size(&shared)
            && !loaded
                .files
                .iter()
                .any(|file| file.path.parent() == Some(folder) || file.real == real(&shared))
        {
            let message = "Gemini CLI reads it only if the setting `context.fileName` names it".into();
            loaded.lose(LossKind::Ignored, &shared, None, bytes, message);
        }
    }
    loaded
}

/// Returns the file names to look for. Those in the settings add to the usual one.
fn names(disk: Disk, folder: &Path, user: Option<&Path>) -> Vec<String> {
    let project = folder.join(DIALECT.folder);
    let listed = |folder: &Path| {
        let settings = disk.json(&folder.join(DIALECT.user_file), DIALECT.syntax);
        front_matter::texts(&settings["context"]["fileName"]).ok().filter(|names| !names.is_empty())
    };
    let mut names = listed(&project).or_else(|| listed(user?)).unwrap_or_default();
    names.push(FILE.into());
    names
}

/// Adds a file and its imports, which must stay inside `top`.
fn add(disk: Disk, path: &Path, reason: Reason, top: &Path, hops: usize, loaded: &mut Instructions) {
    let Some(file) = disk.open(path, reason, loaded).filter(|file| !loaded.holds(&file.real)) else { return };
    loaded.files.push(file.clone());
    for mention in mentions(&file.text) {
        let folder = path.parent().unwrap_or(path);
        let target = fold(&folder.join(&mention.word));
        let meant = disk.size(&folder.join(mention.path()));
        let follows_space = file.text[..mention.start].chars().next_back().is_none_or(char::is_whitespace);
        let opens_well =
            mention.word.starts_with(|first: char| first.is_ascii_alphabetic() || "./".contains(first));
        let fault = match disk.size(&target) {
            Some(_) if !follows_space => "Gemini CLI needs a space before the `@`",
            Some(_) if !opens_well => "Gemini CLI needs the path to start with a letter, `.` or `/`",
            None if meant.is_some() => "Gemini CLI takes all up to the next space for the path",
            None if mention.names_a_document() => "Gemini CLI finds no such file",
            None => continue,
            Some(_) if loaded.holds(&real(&target)) => continue,
            Some(_) if hops == MAX_HOPS => "Gemini CLI follows imports for five hops",
            Some(_) if !real(&target).starts_with(top) => "it is outside the project",
            Some(_) => {
                add(disk, &target, Reason::Import(path.into()), top, hops + 1, loaded);
                continue;
            }
        };
        let message = format!("`@{}` is dropped: {fault}", mention.word);
        let line = Some(line_at(&file.text, mention.start));
        loaded.lose(LossKind::DroppedImport, path, line, meant.unwrap_or(0), message);
    }
}
