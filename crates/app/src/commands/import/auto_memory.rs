//! Taking the notes that Claude Code keeps for itself.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jarvis_agents::instructions::files_below;
use jarvis_knowledge::{Library, MAX_FILE_BYTES};
use jarvis_memory::is_about_answers;
use jarvis_memory::note::{self, Note, Notes};
use jarvis_model::{MemoryMode, Problem, front_matter, prose, secret_line};
use jarvis_sys::fs::read_text;
use jiff::Timestamp;

use crate::{App, AppError};

/// The source of a note that was taken from there.
pub const AUTO_MEMORY: &str = "auto-memory of Claude Code";
/// A longer text says more than how to answer.
const MAX_STYLE_BYTES: usize = 400;
const INDEX: &str = "MEMORY.md";

#[derive(Default)]
pub(super) struct Taken {
    /// Each note's file and its text.
    pub notes: Vec<(PathBuf, String)>,
    pub problems: Vec<Problem>,
}

/// Plans a note for each of its files, and for each section of its index that does more than point to one.
pub(super) fn plan(app: &App, root: &Path, scope: &Path) -> Result<Taken, AppError> {
    let (folder, mut taken, mut keys) =
        (app.machine().auto_memory_folder(root), Taken::default(), HashSet::new());
    let files = files_below(&folder)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")));
    let scopes = app.load_scopes();
    let mut known = Notes::beside(&Library::new(&scopes), &scopes.locate(root));
    known.all.retain(|note| note.source.as_deref() != Some(AUTO_MEMORY));
    for file in files {
        let mut leave_out = |line, reason: &str, cure: &str| {
            taken.problems.push(Problem::warning(
                "not-imported",
                &file,
                line,
                format!("{reason}, so it is not imported"),
                cure,
            ));
        };
        if jarvis_knowledge::Settings::load(&app.base).0.memory == MemoryMode::Off {
            leave_out(1, "memory is off", "set `memory = \"on-request\"`, and import again");
            break;
        }
        let Ok(text) = read_text(&file, MAX_FILE_BYTES) else {
            leave_out(1, "this cannot be read", "make it a UTF-8 file of at most 1 MB");
            continue;
        };
        let written = file
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| Timestamp::try_from(time).ok());
        let date = written.unwrap_or(app.now()).strftime("%Y-%m-%d").to_string();
        for (title, body) in pieces(&file, &text) {
            let stem = key_for(&title);
            let mut names =
                (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
            let key = names.find(|name| keys.insert(name.clone())).unwrap_or_default();
            let target = scope.join(note::FOLDER).join(format!("{key}.md"));
            let old = std::fs::read_to_string(&target).ok().map(|old| note::parse(&target, &old).0);
            // What was forgotten stays so.
            if old.as_ref() == Some(&body) || (old.is_none() && app.has_base() && was_removed(app, &target)?)
            {
                continue;
            }
            let rival = known.alike(&key, &body).map(|other| &other.key).or(old.and(Some(&key)));
            if secret_line(&format!("{key}: {body}\n{body}")).is_some() {
                leave_out(
                    secret_line(&text).unwrap_or(1),
                    "this looks like a secret",
                    "take its value out, and import again",
                );
            } else if let Some(rival) = rival {
                leave_out(
                    1,
                    &format!("the note `{rival}` is on this subject"),
                    "correct or forget that note, if it is outdated",
                );
            } else if body.len() < MAX_STYLE_BYTES && is_about_answers(&key, &body) {
                leave_out(1, "this says how to answer you", "put it into `answer_style` in the settings");
            } else {
                let (source, date) = (Some(AUTO_MEMORY.into()), Some(date.clone()));
                let note =
                    Note { key, scope: String::new(), text: body, source, date, file: target, shared: false };
                taken.notes.push((note.file.clone(), note.to_markdown()));
            }
        }
    }
    Ok(taken)
}

fn was_removed(app: &App, file: &Path) -> Result<bool, AppError> {
    Ok(note::history(&app.base, file)?
        .first()
        .is_some_and(|version| !version.subject.starts_with("Undo the import")))
}

/// Returns a title and a text for each note that a file gives.
fn pieces(file: &Path, text: &str) -> Vec<(String, String)> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (entries, start) = front_matter::split(file, text).unwrap_or_default();
    let body = text[start..].replace("\r\n", "\n");
    if !file.ends_with(INDEX) {
        let description = entries
            .iter()
            .find(|entry| entry.key == "description")
            .and_then(|entry| front_matter::unquote(entry.value.as_str()?));
        let parts: Vec<_> = description
            .iter()
            .map(|text| text.trim())
            .filter(|text| !body.contains(text))
            .chain([body.trim()])
            .collect();
        return Vec::from_iter(
            Some((stem, parts.join("\n\n").trim().to_owned())).filter(|(_, text)| !text.is_empty()),
        );
    }
    let is_pointer = |block: &prose::Block| {
        let link = block
            .wording(&body)
            .strip_prefix('[')
            .and_then(|rest| Some(rest.split_once("](")?.1.split_once(')')?.0.to_owned()));
        link.is_some_and(|name| file.with_file_name(name).is_file())
    };
    let blocks = prose::blocks(&body);
    let section = |blocks: &[prose::Block]| {
        let title = blocks
            .first()
            .filter(|block| block.is_heading())
            .map_or(stem.clone(), |heading| heading.wording(&body));
        let own: Vec<_> =
            blocks.iter().filter(|block| block.says_something() && !is_pointer(block)).collect();
        (!own.is_empty()).then(|| (title, prose::join(&body, own).trim().to_owned()))
    };
    blocks.chunk_by(|_, next| !next.is_heading()).filter_map(section).collect()
}

fn key_for(title: &str) -> String {
    let words: Vec<_> =
        title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let key: String = words.join("-").chars().take(note::MAX_KEY_CHARACTERS - 10).collect();
    note::key(&key).or_else(|| note::key(&format!("memory-{key}"))).unwrap_or_else(|| "memory".into())
}
