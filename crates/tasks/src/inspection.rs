//! Reading a change for what no check would notice: secrets, lost tests and working notes.

mod lost_tests;

use std::collections::HashMap;

use jarvis_model::is_secret_in_code;
use lost_tests::LostTests;

use crate::answer::Plan;
use crate::evidence::{Finding, FindingKind};
use crate::{Repo, Repository, RepositoryError};

/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 8 << 20;
const FILES_AT_ONCE: usize = 64;
const MAX_FINDINGS: usize = 50;
/// What agents call the files that they think in.
const NOTE_NAMES: [&str; 14] = [
    "implementation",
    "made",
    "notes",
    "plan",
    "todo",
    "scratch",
    "scratchpad",
    "progress",
    "findings",
    "thoughts",
    "summary",
    "report",
    "handoff",
    "worklog",
];
const LEFTOVER_ENDINGS: [&str; 6] = [".orig", ".rej", ".bak", ".tmp", "debug.log", "nohup.out"];
/// Words that speak of the work, and mean nothing to a later reader.
const ASIDES: [&str; 11] = [
    "note to self",
    "as the user asked",
    "as the user requested",
    "as requested by the user",
    "per the user's request",
    "the user asked me",
    "the user wants me",
    "as an ai",
    "the approved plan",
    "per the plan",
    "to make the check pass",
];

/// One file that differs, with its blob before and after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// The same, with its texts.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub path: &'a str,
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

/// Reads the files of one change in turn.
pub struct Inspector<'a> {
    plan: &'a Plan,
    /// The request and the plan, in lowercase.
    asked: String,
    /// Where the agent worked.
    folder: &'a str,
    tests: LostTests,
    findings: Vec<Finding>,
}

impl<'a> Inspector<'a> {
    pub fn new(request: &str, plan: &'a Plan, folder: &'a str) -> Self {
        let asked = format!("{request}\n{}", plan.text()).to_lowercase();
        Self { plan, asked, folder, tests: LostTests::default(), findings: Vec::new() }
    }

    pub fn read_changes(
        &mut self,
        repo: &Repo,
        repository: &Repository,
        changes: &[Change],
    ) -> Result<(), RepositoryError> {
        for changes in changes.chunks(FILES_AT_ONCE) {
            let blobs: Vec<_> =
                changes.iter().flat_map(|change| change.old.iter().chain(&change.new)).cloned().collect();
            let texts = repository.texts(&blobs, MAX_FILE_BYTES)?;
            let mut texts = texts.iter().map(String::as_str);
            for change in changes {
                let [old, new] =
                    [&change.old, &change.new].map(|blob| blob.as_ref().and_then(|_| texts.next()));
                self.read(Edit { path: &repo.qualify(&change.path), old, new });
            }
        }
        Ok(())
    }

    pub fn read(&mut self, edit: Edit) {
        let added = edit.added();
        let mut find =
            |kind, message: String| self.findings.push(Finding::new(kind, Some(edit.path), message));
        if let Some((number, _)) = added.iter().find(|(_, line)| is_secret_in_code(line)) {
            find(FindingKind::Secret, format!("line {number} looks like a secret"));
        }
        let name = file_name(edit.path).to_lowercase();
        let is_aside = |line: &str| {
            let comment = comment(line, is_prose(&name)).to_lowercase();
            ASIDES.iter().any(|aside| comment.contains(aside) && !self.asked.contains(aside))
        };
        if edit.old.is_none()
            && edit.new.is_some()
            && is_named_as_notes(edit.path)
            && !self.asked.contains(&name)
        {
            find(FindingKind::WorkingNotes, "this looks like a file of working notes, or a leftover".into());
        } else if let Some((number, _)) = added.iter().find(|(_, line)| line.contains(self.folder)) {
            find(FindingKind::WorkingNotes, format!("line {number} holds the path of the task's worktree"));
        } else if let Some((number, _)) = added.iter().find(|(_, line)| is_aside(line)) {
            find(FindingKind::WorkingNotes, format!("line {number} speaks of the task, not of the product"));
        }
        self.tests.read(edit, &added);
    }

    /// Returns what was found, after `others`.
    pub fn finish(self, others: Vec<Finding>) -> Vec<Finding> {
        let lost = self
            .tests
            .finish()
            .into_iter()
            .map(|finding| Finding { is_planned: plans_the_loss(self.plan, &finding), ..finding });
        let mut all: Vec<_> = self.findings.into_iter().chain(others).chain(lost).collect();
        all.sort_by_key(|finding| (finding.is_planned, finding.kind != FindingKind::Secret));
        all.truncate(MAX_FINDINGS);
        all
    }
}

impl<'a> Edit<'a> {
    /// Returns the lines that the old text lacks, or has fewer of, with their numbers.
    fn added(&self) -> Vec<(usize, &'a str)> {
        let mut old: HashMap<&str, usize> = HashMap::new();
        self.old.unwrap_or_default().lines().for_each(|line| *old.entry(line.trim()).or_default() += 1);
        let mut is_old =
            |line| old.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
        (1..)
            .zip(self.new.unwrap_or_default().lines().map(str::trim))
            .filter(|(_, line)| !is_old(*line))
            .collect()
    }
}

/// A step that only mentions a test, as one that mends it does, gives no leave to drop it.
fn plans_the_loss(plan: &Plan, finding: &Finding) -> bool {
    let name = file_name(finding.path.as_deref().unwrap_or_default());
    plan.steps.iter().any(|step| {
        let verb = step.split_whitespace().next().unwrap_or_default().to_lowercase();
        ["remove", "delete", "disable", "skip"].contains(&verb.as_str()) && step.contains(name)
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_prose(name: &str) -> bool {
    [".md", ".txt", ".rst"].iter().any(|ending| name.ends_with(ending))
}

fn is_named_as_notes(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let stem = name.rsplit_once('.').map_or(name.as_str(), |(stem, _)| stem);
    let is_note = stem.rsplit(['_', '-', '.', ' ']).next().is_some_and(|word| NOTE_NAMES.contains(&word));
    let is_kept_apart = name.contains("release")
        || path.split('/').any(|part| {
            ["fixtures", "testdata", "templates", "doc", "docs", "book", ".github"].contains(&part)
        });
    !is_kept_apart
        && ((is_note && is_prose(&name)) || LEFTOVER_ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

/// Returns the part of a line that is written for a reader.
fn comment(line: &str, is_prose: bool) -> &str {
    let marks = ["//", "# ", "/*", "-- ", "<!--", "\"\"\""];
    let start = marks.iter().filter_map(|mark| line.find(mark)).min();
    if is_prose || line.starts_with("* ") { line } else { start.map_or("", |start| &line[start..]) }
}
