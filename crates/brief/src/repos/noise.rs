//! Telling the commits that a program makes on a timer from those that say something.

use std::collections::HashMap;

use super::history::Commit;

const OPENINGS: [&str; 9] = [
    "auto-commit",
    "autocommit",
    "auto commit",
    "automatic commit",
    "auto:",
    "[auto",
    "(auto",
    "vault backup",
    "obsidian sync",
];
/// A subject of these words and numbers alone says nothing.
const EMPTY_WORDS: &str = "auto automatic automated autosave save saved commit vault backup sync autosync wip checkpoint \
    snapshot update at on changes file files t z am pm utc mon tue wed thu fri sat sun \
    jan feb mar apr may jun jul aug sep oct nov dec";
/// So many commits that differ only in a time of day come from a timer.
const REPEATS: usize = 3;

pub fn written(commits: &[Commit]) -> Vec<&Commit> {
    let mut repeats = HashMap::new();
    for commit in commits.iter().filter(|commit| has_time(&commit.subject)) {
        *repeats.entry(words(&commit.subject)).or_insert(0) += 1;
    }
    let is_repeated = |subject: &str| has_time(subject) && repeats[&words(subject)] >= REPEATS;
    commits.iter().filter(|commit| !says_nothing(&commit.subject) && !is_repeated(&commit.subject)).collect()
}

fn says_nothing(subject: &str) -> bool {
    let is_empty = |word: &String| EMPTY_WORDS.split_whitespace().any(|empty| empty == word);
    let words = words(subject);
    // A bare number is a version, and `Update` alone a person's laziness.
    let is_stamp = has_time(subject)
        || words
            .iter()
            .any(|word| ["auto", "backup", "checkpoint", "wip"].iter().any(|mark| word.starts_with(mark)));
    OPENINGS.iter().any(|opening| subject.to_lowercase().starts_with(opening))
        || (is_stamp && words.iter().all(is_empty))
}

fn words(subject: &str) -> Vec<String> {
    subject
        .split(|next: char| !next.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn has_time(subject: &str) -> bool {
    let shape: String = subject.chars().map(|next| if next.is_ascii_digit() { '0' } else { next }).collect();
    shape.contains("00:00") || shape.contains("0000-00-00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_timer_commits_is_folded_and_what_a_person_does_is_not() {
        let noise = [
            "vault backup: 2026-01-31 14:00:00",
            "Auto-commit: notes.md",
            "auto-save 14:30",
            "2026-01-31T14:00:00Z",
            "WIP",
            "laptop 2026-01-31 10:00",
            "laptop 2026-01-31 10:30",
            "laptop 2026-01-31 11:00",
        ];
        let kept = [
            "Auto-save drafts every minute",
            "Chapter 1",
            "Chapter 2",
            "Chapter 3",
            "1.2.0",
            "Fix the 12:00 job",
        ];
        let commit = |subject: &&str| Commit { subject: (*subject).into(), ..Commit::default() };
        let commits: Vec<_> = noise.iter().chain(&kept).map(commit).collect();
        assert_eq!(written(&commits).iter().map(|commit| &commit.subject).collect::<Vec<_>>(), kept);
    }
}
