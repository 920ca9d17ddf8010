//! Vaults: how the notes in a git folder of Markdown differ from what they were at the last briefing.
//!
//! What they were is a commit, and the saved text of those that differed from it, so that the vault's repository
//! is never written to and an uncommitted edit is news only once.

mod note;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_model::Digest;
use jarvis_model::text::counted;
use jarvis_sys::fs::{optional, read_text};
use jarvis_sys::git::{Checkout, Git, GitError};
use jarvis_sys::path::{real, with_slashes};
use jiff::Timestamp;
pub use note::{Change, Note};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cursor::Cursors;
use crate::gather::Tally;
use crate::todos::Todo;
use crate::{Request, Source};

const MAX_NOTE_BYTES: u64 = 16 << 20;
const MAX_LISTED: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Vault {
    pub path: String,
    pub project: String,
    /// The most changed first.
    pub notes: Vec<Note>,
    pub note_count: usize,
    pub words_added: usize,
    pub words_removed: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    time: Timestamp,
    commit: Option<String>,
    /// The digest of each note that differed from the commit, or `None` for one that was deleted.
    edited: BTreeMap<String, Option<String>>,
}

pub(crate) struct Reading {
    folder: PathBuf,
    since: Timestamp,
    /// The sources that it is for.
    sources: Vec<Source>,
    outcome: Result<Found, VaultError>,
}

#[derive(Default)]
struct Found {
    notes: Vec<Note>,
    cursor: Cursor,
    texts: BTreeMap<String, String>,
    warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum VaultError {
    #[error("it is gone")]
    Gone,
    #[error("it is in no git repository; run `git init` there")]
    NotInGit,
    #[error(transparent)]
    Git(#[from] GitError),
}

impl Cursor {
    pub(crate) fn digests(&self) -> impl Iterator<Item = &String> {
        self.edited.values().flatten()
    }
}

/// Reads a vault once for its notes and its checkboxes, or twice if their cursors have come apart.
pub(crate) fn read(request: &Request, folder: &Path, old: &Cursors) -> Vec<Reading> {
    let cursors = [(Source::Vaults, &old.vaults), (Source::Todos, &old.checkboxes)];
    let cursors = cursors.into_iter().filter(|(source, _)| request.reads(*source));
    let cursors: Vec<_> =
        cursors.map(|(source, all)| (source, all.get(&*folder.to_string_lossy()))).collect();
    let reading = |alike: &[(Source, Option<&Cursor>)]| {
        let since = alike[0].1.map_or(request.start(), |cursor| cursor.time);
        let (sources, outcome) = (
            alike.iter().map(|(source, _)| *source).collect(),
            look(request, &real(folder), alike[0].1, since),
        );
        Reading { folder: folder.into(), since, sources, outcome }
    };
    cursors.chunk_by(|one, other| one.1 == other.1).map(reading).collect()
}

fn look(
    request: &Request,
    folder: &Path,
    old: Option<&Cursor>,
    since: Timestamp,
) -> Result<Found, VaultError> {
    let top = Checkout::holding(Some(folder).filter(|folder| folder.is_dir()).ok_or(VaultError::Gone)?);
    let (top, git) = (top.ok_or(VaultError::NotInGit)?.root, Git::looking_at(folder)?);
    let status = git.status()?;
    let cursor = Cursor { time: request.now, commit: status.commit.clone(), edited: BTreeMap::new() };
    let mut found = Found { cursor, ..Found::default() };
    let old = old.filter(|cursor| cursor.commit.is_some() || !cursor.edited.is_empty());
    let base = match old.map(|cursor| cursor.commit.as_ref()) {
        Some(None) => None,
        Some(Some(commit)) if status.commit.as_ref() == Some(commit) || git.commit(commit)?.is_some() => {
            Some(commit.clone())
        }
        lost => {
            found
                .warnings
                .extend(lost.map(|_| format!("the history of {} was rewritten", request.short(folder))));
            let before = format!("--min-age={}", since.as_second().max(0));
            let find = |head: &String| git.text(&["rev-list", "-1", "--first-parent", &before, head, "--"]);
            status.commit.as_ref().map(find).transpose()?.filter(|commit| !commit.is_empty())
        }
    };
    let committed: BTreeSet<_> = match &status.commit {
        Some(head) if base.as_ref() != Some(head) => {
            git.differences(base.as_deref(), head, &["--name-only"])?.into_iter().collect()
        }
        _ => BTreeSet::new(),
    };
    let edited = old.map(|cursor| cursor.edited.clone()).unwrap_or_default();
    let names: BTreeSet<_> = committed.iter().chain(&status.changed).chain(edited.keys()).collect();
    let names: Vec<_> = names.into_iter().filter(|name| is_note(name)).collect();
    let in_base = texts_at(&git, base.as_ref(), &names)?;
    let in_head =
        if base == status.commit { in_base.clone() } else { texts_at(&git, status.commit.as_ref(), &names)? };

    let (mut pairs, mut unread) = (Vec::new(), Vec::new());
    for ((name, in_base), in_head) in names.into_iter().zip(in_base).zip(in_head) {
        let file = top.join(name);
        let saved = edited.get(name).and_then(|digest| match digest {
            Some(digest) => request.archive.note(digest).map(Some),
            None => Some(None),
        });
        let before = saved.unwrap_or(in_base);
        let after = match optional(read_text(&file, MAX_NOTE_BYTES)) {
            // A link may lead anywhere.
            _ if file.is_symlink() => continue,
            Ok(text) => text.as_deref().map(note::plain),
            Err(error) => {
                unread.push(format!("cannot read {}: {error}", request.short(&file)));
                before.clone()
            }
        };
        if after != in_head {
            let digest = after.as_ref().map(|text| Digest::of([text]).short().to_owned());
            let is_saved = edited.get(name) == Some(&digest) && before == after;
            found.texts.extend(digest.clone().zip(after.clone()).filter(|_| !is_saved));
            found.cursor.edited.insert(name.clone(), digest);
        }
        let written = file
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| Timestamp::try_from(time).ok());
        let is_old = old.is_none() && !committed.contains(name) && written.is_some_and(|time| time < since);
        if before.as_deref().unwrap_or_default() != after.as_deref().unwrap_or_default() && !is_old {
            pairs.push((with_slashes(file.strip_prefix(folder).unwrap_or(&file)), before, after));
        }
    }
    found.warnings.extend(unread.first().map(|first| match unread.len() - 1 {
        0 => first.clone(),
        more => format!("{first}; nor {}", counted(more, "more note")),
    }));
    found.notes = note::compare_all(pairs);
    Ok(found)
}

fn is_note(name: &str) -> bool {
    let is_markdown = Path::new(name).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    // Obsidian deletes a note by moving it to its trash.
    is_markdown && name.split('/').all(|part| !matches!(&*part.to_lowercase(), ".obsidian" | ".trash"))
}

fn texts_at(git: &Git, commit: Option<&String>, names: &[&String]) -> Result<Vec<Option<String>>, GitError> {
    let Some(commit) = commit.filter(|_| !names.is_empty()) else { return Ok(vec![None; names.len()]) };
    let files = git.files(&Vec::from_iter(names.iter().map(|name| format!("{commit}:{name}"))))?;
    // What a filter has encrypted is not text, and must not pass for the note's earlier words.
    let text =
        |bytes: Vec<u8>| jarvis_sys::fs::decode(&bytes).map(|text| note::plain(&text)).unwrap_or_default();
    Ok(files.into_iter().map(|file| file.map(text)).collect())
}

/// Returns the open checkboxes of the changed notes.
pub(crate) fn add(
    readings: Vec<Vec<Reading>>,
    texts: &mut BTreeMap<String, String>,
    tally: &mut Tally,
) -> Vec<Todo> {
    let mut todos = Vec::new();
    for Reading { folder, since, sources, outcome } in readings.into_iter().flatten() {
        let path = folder.to_string_lossy().into_owned();
        for source in &sources {
            let cursors = if *source == Source::Todos {
                &mut tally.cursors.checkboxes
            } else {
                &mut tally.cursors.vaults
            };
            let cursor = cursors.entry(path.clone()).or_insert(Cursor { time: since, ..Cursor::default() });
            outcome.iter().for_each(|found| cursor.clone_from(&found.cursor));
        }
        let Found { mut notes, texts: saved, warnings, .. } = outcome.unwrap_or_else(|error| Found {
            warnings: vec![format!("cannot read the vault {}: {error}", tally.request.short(&folder))],
            ..Found::default()
        });
        texts.extend(saved);
        tally.warnings.extend(warnings);
        let is_asked = tally.places.is_asked(None, Some(&folder));
        notes.retain(|note| {
            let is_withheld = |name: &String| tally.places.is_withheld(&folder.join(name));
            !is_withheld(&note.path)
                && !note.moved_from.as_ref().is_some_and(is_withheld)
                && (is_asked || tally.places.is_asked(None, Some(&folder.join(&note.path))))
        });
        let project = tally.places.project(&folder);
        for note in notes.iter().filter(|_| sources.contains(&Source::Todos)) {
            todos.extend(note.open_boxes.iter().map(|open| Todo {
                name: tally.veiled(&open.text),
                source: format!("{}:{}", tally.request.short(folder.join(&note.path)), open.line),
                project: Some(project.clone()),
                is_new: open.is_new,
                ..Todo::default()
            }));
        }
        if sources.contains(&Source::Vaults) && !notes.is_empty() {
            tally.reaches_back_to(since);
            let ((words_added, words_removed), note_count) = (note::net_words(&notes), notes.len());
            notes.truncate(MAX_LISTED);
            notes.iter_mut().for_each(|note| note.diff = tally.veiled(&note.diff));
            tally.briefing.vaults.push(Vault {
                path,
                project,
                notes,
                note_count,
                words_added,
                words_removed,
            });
        }
    }
    todos
}
