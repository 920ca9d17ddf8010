//! Notes: one fact a file, under a key.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Base, KnowledgeError, Library, Location, MAX_FILE_BYTES, Scope};
use jarvis_model::text::one_line;
use jarvis_model::{Problem, front_matter, without_secrets};
use jarvis_sys::fs::read_text;
use jarvis_sys::git::Git;
use jarvis_sys::path::with_slashes;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::Subject;
use crate::files::{Shelf, is_markdown, unreadable};

pub const FOLDER: &str = "notes";
pub const MAX_KEY_CHARACTERS: usize = 60;
/// The most that `jarvis remember` takes. A file made by hand may hold more.
pub const MAX_TEXT_BYTES: usize = 4_000;
const MAX_RELATED: usize = 3;
/// Windows has no file of these names, whatever their ending.
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Note {
    pub key: String,
    pub scope: String,
    pub text: String,
    /// Who or what it comes from.
    pub source: Option<String>,
    pub date: Option<String>,
    pub file: PathBuf,
    /// Whether it lies in the repository's `.jarvis`, and not in the base.
    pub shared: bool,
}

/// Some notes, and a problem for each file that could not be read.
#[derive(Debug, Default)]
pub struct Notes {
    pub all: Vec<Note>,
    pub problems: Vec<Problem>,
}

/// What a note said from one commit on.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Version {
    pub commit: String,
    pub time: String,
    /// The commit's message.
    pub subject: String,
    /// `None` where it was forgotten.
    pub text: Option<String>,
    pub source: Option<String>,
}

/// Returns a key as it is stored, unless it cannot be a file's name on every system.
pub fn key(given: &str) -> Option<String> {
    let key = normal(given.trim().strip_suffix(".md").unwrap_or(given));
    let is_fit = |part: &str| {
        let stem = part.split('.').next().unwrap_or(part);
        let is_device = DEVICES.contains(&stem)
            || (stem.len() == 4
                && ["com", "lpt"].iter().any(|name| stem.starts_with(name))
                && stem.ends_with(|last: char| last.is_ascii_digit()));
        let is_part = |letter: char| {
            letter.is_alphanumeric()
                || "-_.".contains(letter)
                || unicode_normalization::char::is_combining_mark(letter)
        };
        part.starts_with(char::is_alphanumeric)
            && !part.ends_with('.')
            && part.chars().all(is_part)
            && !is_device
    };
    // An agent would load a note of such a name as its instructions.
    let is_loaded = ["agents", "claude", "gemini"].contains(&key.as_str());
    (is_fit(&key) && !is_loaded && key.chars().count() <= MAX_KEY_CHARACTERS).then_some(key)
}

/// Returns what is the same in all spellings of a key.
pub fn normal(key: &str) -> String {
    key.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase().nfc().collect()
}

pub(crate) fn key_of(file: &Path, shelf: &Shelf) -> String {
    normal(&with_slashes(&file.strip_prefix(shelf.folder.join(FOLDER)).unwrap_or(file).with_extension("")))
}

impl Note {
    pub fn new(scope: &Scope, key: &str, text: &str, source: &str, date: String) -> Self {
        Self {
            key: key.into(),
            scope: scope.id().into(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().into(),
            source: Some(one_line(source)),
            date: Some(date),
            file: scope.folder.join(FOLDER).join(format!("{key}.md")),
            shared: false,
        }
    }

    /// Returns its date or, for one that was written by hand without any, the day on which its file changed.
    fn day(&self) -> Option<Date> {
        let changed = || {
            Some(
                Timestamp::try_from(self.file.metadata().ok()?.modified().ok()?)
                    .ok()?
                    .to_zoned_datetime(TimeZone::UTC)
                    .date(),
            )
        };
        self.date.as_ref().and_then(|date| date.parse().ok()).or_else(changed)
    }

    /// Returns the text of its file.
    pub fn to_markdown(&self) -> String {
        let source = self.source.as_deref().unwrap_or_default();
        let is_plain = source.starts_with(char::is_alphabetic)
            && source.chars().all(|letter| letter.is_alphanumeric() || " -".contains(letter));
        let source = if is_plain { source.into() } else { serde_json::json!(source).to_string() };
        format!(
            "---\nsource: {source}\ndate: {}\n---\n{}\n",
            self.date.as_deref().unwrap_or_default(),
            self.text
        )
    }
}

/// Returns a note's text, source and date. Front matter that cannot be read counts as text, and a secret is withheld.
pub fn parse(file: &Path, text: &str) -> (String, Option<String>, Option<String>) {
    let (entries, body) = front_matter::split(file, text).unwrap_or_default();
    let field = |key: &str| {
        let value = &entries.iter().find(|entry| entry.key == key)?.value;
        let text = value.as_str().map_or_else(|| Some(value.to_string()), front_matter::unquote)?;
        (!value.is_null() && !text.trim().is_empty()).then(|| one_line(&text))
    };
    (without_secrets(text[body..].replace("\r\n", "\n").trim()), field("source"), field("date"))
}

impl Notes {
    /// Returns the notes that one scope holds: the base's before the team's, and in each the newest first.
    pub fn of(library: &Library, scope: &Scope, here: &Location) -> Self {
        let mut notes = Self::default();
        for shelf in Shelf::of(library, scope, here) {
            let files: Vec<_> = shelf.files(FOLDER).filter(|file| is_markdown(file)).collect();
            let read = |file: &PathBuf| {
                let text = read_text(file, MAX_FILE_BYTES).map_err(|error| unreadable(file, &error))?;
                let ((text, source, date), key) = (parse(file, &text), key_of(file, &shelf));
                Ok(Note {
                    key,
                    scope: scope.id().into(),
                    text,
                    source,
                    date,
                    file: file.clone(),
                    shared: shelf.is_foreign,
                })
            };
            let start = notes.all.len();
            for outcome in jarvis_sys::parallel::map(&files, read) {
                match outcome {
                    Ok(note) => notes.all.extend((!note.text.is_empty()).then_some(note)),
                    Err(problem) => notes.problems.push(problem),
                }
            }
            notes.all[start..].sort_by_cached_key(|note| (std::cmp::Reverse(note.day()), note.file.clone()));
        }
        notes
    }

    /// Returns the notes that hold at a place, narrowest scope first. Of those with one key, the first hides the rest.
    pub fn at(library: &Library, here: &Location) -> Self {
        let (mut notes, mut keys) = (Self::default(), HashSet::new());
        for scope in library.scopes.lineage(here.scope).into_iter().rev() {
            let own = Self::of(library, scope, here);
            notes.all.extend(own.all.into_iter().filter(|note| keys.insert(note.key.clone())));
            notes.problems.extend(own.problems);
        }
        notes
    }

    /// Returns every note that some session would be sent together with a new one of this scope.
    pub fn beside(library: &Library, here: &Location) -> Self {
        let (mut notes, scopes) = (Self::at(library, here), library.scopes);
        let below = scopes
            .all()
            .iter()
            .filter(|scope| scope.id() != here.scope.id() && scopes.descends_from(scope, here.scope));
        for scope in below.filter(|scope| !scope.is_archived() && scopes.is_visible_from(scope, here.scope)) {
            notes.all.extend(Self::of(library, scope, here).all);
        }
        notes
    }

    /// Returns the note under another key that is most surely on the subject of a text.
    pub fn alike(&self, key: &str, text: &str) -> Option<&Note> {
        let subject = Subject::of(key, text);
        let likeness = |other: &Note| {
            subject.likeness(&Subject::of(&other.key, &other.text)).filter(|_| other.key != key)
        };
        let scored = jarvis_sys::parallel::map(&self.all, likeness).into_iter().zip(&self.all);
        let alike = scored.filter_map(|(likeness, other)| Some((likeness?, other)));
        alike.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, other)| other)
    }

    /// Returns the few notes that are nearest to a text, for its writer to judge.
    pub fn related(&self, key: &str, text: &str) -> Vec<Note> {
        let subject = Subject::of(key, text);
        let kinships = jarvis_sys::parallel::map(&self.all, |other| {
            subject.kinship(&Subject::of(&other.key, &other.text))
        });
        let mut kin: Vec<_> =
            kinships.into_iter().zip(&self.all).filter(|(kinship, _)| kinship.is_some()).collect();
        kin.sort_by_key(|(kinship, _)| std::cmp::Reverse(*kinship));
        kin.into_iter().take(MAX_RELATED).map(|(_, note)| note.clone()).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Note> {
        self.all.iter().find(|note| note.key == key)
    }
}

/// Returns the committed versions of a note in the base, newest first.
pub fn history(base: &Base, file: &Path) -> Result<Vec<Version>, KnowledgeError> {
    let git = Git::new(base.root());
    let Ok(path) = file.strip_prefix(base.root()).map(with_slashes) else { return Ok(Vec::new()) };
    let commits = git.list(&["log", "-z", "--no-show-signature", "--format=%H %cI %s", "--", &path])?;
    let commits: Vec<_> = commits.iter().filter_map(|line| line.split_once(' ')).collect();
    let texts =
        git.files(&commits.iter().map(|(commit, _)| format!("{commit}:{path}")).collect::<Vec<_>>())?;
    let version = |((commit, rest), bytes): ((&str, &str), Option<Vec<u8>>)| {
        let (time, subject) = rest.split_once(' ').unwrap_or((rest, ""));
        let (text, source) = bytes
            .map(|bytes| parse(file, &String::from_utf8_lossy(&bytes)))
            .map(|(text, source, _)| (text, source))
            .unzip();
        Version {
            commit: commit.into(),
            time: time.into(),
            subject: subject.into(),
            text,
            source: source.flatten(),
        }
    };
    Ok(commits.into_iter().zip(texts).map(version).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_key_is_one_name_that_every_system_takes() {
        for (given, stored) in
            [("Deploy Day", "deploy-day"), ("api.port", "api.port"), ("db.md", "db"), ("发布日", "发布日")]
        {
            assert_eq!(key(given).as_deref(), Some(stored));
        }
        for given in [
            "",
            "../x",
            "a/b",
            "a\\b",
            ".hidden",
            "-x",
            "nul",
            "COM1.txt",
            "a:b",
            "a.",
            "AGENTS",
            &"k".repeat(61),
        ] {
            assert_eq!(key(given), None, "{given}");
        }
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let clean = ("One.\nTwo.".into(), Some("a call: Ada".into()), Some("2026-01-31".into()));
        for text in [
            "---\nsource: \"a call: Ada\"\ndate: 2026-01-31\n---\nOne.\nTwo.\n",
            "\u{feff}\r\n---\r\nSource: a call: Ada\r\nDATE: '2026-01-31'\r\n--- \r\n\r\nOne.\r\nTwo.",
        ] {
            assert_eq!(parse(Path::new("a.md"), text), clean);
        }
        assert_eq!(parse(Path::new("a.md"), "Only text.\n"), ("Only text.".into(), None, None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_is_read_back(text in "(a|---|date: 1|\n|é| |#){0,10}z", source in "s(a|: |\"|#|,| b|\\[){0,6}z") {
            let note = Note {
                key: "k".into(),
                scope: "s".into(),
                text: text.trim().into(),
                source: Some(one_line(&source)),
                date: Some("2026-01-31".into()),
                file: "k.md".into(),
                shared: false,
            };
            prop_assert_eq!(parse(&note.file, &note.to_markdown()), (note.text, note.source, note.date));
        }
    }
}
