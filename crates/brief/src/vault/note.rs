//! How one note has changed, in the terms of someone who writes: words, passages and checkboxes.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use imara_diff::{Algorithm, Diff, InternedInput};
use jarvis_model::redact;
use jarvis_model::text::clip;
use pulldown_cmark::{Event, Options, Parser};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::delivery::{BRIEFING_TITLE, NOTICE_TITLE};
use crate::words::gist;

const MAX_DIFF_BYTES: usize = 6_000;
const MAX_BOX_BYTES: usize = 200;
/// How many unchanged words stay on either side of a change within a paragraph.
const CONTEXT_WORDS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Note {
    /// From the vault's top.
    pub path: String,
    pub change: Change,
    pub moved_from: Option<String>,
    pub words_added: usize,
    pub words_removed: usize,
    /// The removed and added lines, each after `-` or `+`. It ends in `…` if it was cut.
    pub diff: String,
    /// The checkboxes that were ticked.
    pub ticked: Vec<String>,
    #[serde(skip)]
    pub(super) open_boxes: Vec<OpenBox>,
    /// For the hash of each line that came or went: its words, and how often it came.
    #[serde(skip)]
    whole_lines: HashMap<u64, (usize, isize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    New,
    #[default]
    Edited,
    Moved,
    Deleted,
}

#[derive(Clone, Debug)]
pub(super) struct OpenBox {
    pub text: String,
    pub line: usize,
    pub is_new: bool,
}

/// A note's name, and its text before and after.
pub(super) type Versions = (String, Option<String>, Option<String>);

/// Returns a note with one kind of line end, and without the briefings that Jarvis has filed in it.
pub(super) fn plain(text: &str) -> String {
    let (text, mut is_filed) = (text.replace("\r\n", "\n").replace('\r', "\n"), false);
    let is_own = |line: &&str| {
        let opens = |title: &&str| line.strip_prefix("## ").is_some_and(|heading| heading.starts_with(title));
        is_filed = [BRIEFING_TITLE, NOTICE_TITLE].iter().any(opens)
            || (is_filed && (line.is_empty() || line.starts_with("    ")));
        !is_filed
    };
    text.lines().filter(is_own).collect::<Vec<_>>().join("\n").trim_end().into()
}

/// Returns the words that were added to and removed from some notes, of which a passage that moved is neither.
pub(super) fn net_words(notes: &[Note]) -> (usize, usize) {
    let mut balance = HashMap::new();
    for (paragraph, (words, times)) in notes.iter().flat_map(|note| &note.whole_lines) {
        let (added, removed, _) = balance.entry(paragraph).or_insert((0, 0, *words));
        *(if *times > 0 { added } else { removed }) += times.unsigned_abs();
    }
    let moved: usize = balance.values().map(|(added, removed, words)| added.min(removed) * words).sum();
    let sum = |count: fn(&Note) -> usize| notes.iter().map(count).sum::<usize>().saturating_sub(moved);
    (sum(|note| note.words_added), sum(|note| note.words_removed))
}

/// Returns the changes, the largest first. A new note that is mostly a deleted one has moved.
pub(super) fn compare_all(versions: Vec<Versions>) -> Vec<Note> {
    fn lines(text: &Option<String>) -> impl Iterator<Item = &str> {
        text.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty())
    }
    let deleted = versions.iter().enumerate().filter(|(_, (_, _, after))| after.is_none());
    let owners: HashMap<_, _> =
        deleted.flat_map(|(at, (_, before, _))| lines(before).map(move |line| (line, at))).collect();
    let (mut origins, mut taken) = (HashMap::new(), HashSet::new());
    for (at, (_, _, after)) in versions.iter().enumerate().filter(|(_, (_, before, _))| before.is_none()) {
        let mut shared = HashMap::new();
        lines(after)
            .filter_map(|line| Some((owners.get(line)?, line)))
            .for_each(|(owner, line)| *shared.entry(*owner).or_insert(0) += line.len());
        let likeliest = shared.into_iter().max_by_key(|(owner, bytes)| (*bytes, *owner));
        let is_most =
            |(owner, bytes): &(usize, usize)| 2 * bytes > lines(&versions[*owner].1).map(str::len).sum();
        origins.extend(
            likeliest.filter(is_most).filter(|(owner, _)| taken.insert(*owner)).map(|(owner, _)| (at, owner)),
        );
    }
    let note = |(at, (path, before, after)): (usize, &Versions)| {
        let origin = origins.get(&at).map(|owner| &versions[*owner]);
        let change = match (origin, before, after) {
            (Some(_), ..) => Change::Moved,
            (_, None, _) => Change::New,
            (_, _, None) => Change::Deleted,
            _ => Change::Edited,
        };
        let before = origin.map_or(before, |origin| &origin.1).as_deref().unwrap_or_default();
        let moved_from = origin.map(|origin| origin.0.clone());
        Note {
            path: path.clone(),
            change,
            moved_from,
            ..compare(before, after.as_deref().unwrap_or_default())
        }
    };
    let mut notes: Vec<_> =
        versions.iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(note).collect();
    notes.sort_by_key(|note| std::cmp::Reverse(note.words_added + note.words_removed));
    notes
}

fn compare(before: &str, after: &str) -> Note {
    // Whole texts are redacted, since a changed line alone may not show that it is part of a key.
    let (before, after) = (redact(before), redact(after));
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let (mut diff, mut balance, mut whole_lines) = (String::new(), HashMap::new(), HashMap::new());
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        let removed = &old[hunk.before.start as usize..hunk.before.end as usize];
        let added = &new[hunk.after.start as usize..hunk.after.end as usize];
        for (lines, weight) in [(removed, -1_isize), (added, 1)] {
            for line in lines {
                let count = words(line)
                    .map(|word| *balance.entry(word).or_insert(0) += weight)
                    .fold(0, |count, ()| count + 1);
                let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(line);
                whole_lines.entry(hash).or_insert((count, 0)).1 += weight;
            }
        }
        if diff.len() <= MAX_DIFF_BYTES {
            write_hunk(removed, added, &mut diff);
        }
    }
    let count = |sign: isize| balance.values().map(|count| (sign * count).max(0).unsigned_abs()).sum();
    let (was, now) = (checkboxes(&before), checkboxes(&after));
    let was_open: HashSet<_> = was.iter().filter(|(_, _, is_done)| !is_done).map(|(text, ..)| text).collect();
    let (done, open): (Vec<_>, Vec<_>) = now.into_iter().partition(|(_, _, is_done)| *is_done);
    Note {
        whole_lines,
        words_added: count(1),
        words_removed: count(-1),
        diff: clip(diff.trim_end(), MAX_DIFF_BYTES).into(),
        ticked: done.into_iter().map(|(text, ..)| text).filter(|text| was_open.contains(text)).collect(),
        open_boxes: open
            .into_iter()
            .map(|(text, line, _)| OpenBox { is_new: !was_open.contains(&text), text, line })
            .collect(),
        ..Note::default()
    }
}

/// Chinese and Japanese put no space between words, and are counted by the character.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_unspaced = |next: char| matches!(next, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let pieces = line.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("[x]"));
    let pieces = pieces.flat_map(move |word| word.split_inclusive(is_unspaced));
    pieces.map(|word| word.trim_matches(|next: char| !next.is_alphanumeric())).filter(|word| !word.is_empty())
}

/// A paragraph of prose is one long line, of which only the changed part is worth showing.
fn write_hunk(removed: &[&str], added: &[&str], diff: &mut String) {
    if let ([old], [new]) = (removed, added) {
        let (old, new): (Vec<_>, Vec<_>) = (old.split(' ').collect(), new.split(' ').collect());
        let start = old.iter().zip(&new).take_while(|(one, other)| one == other).count();
        let end = old[start..]
            .iter()
            .rev()
            .zip(new[start..].iter().rev())
            .take_while(|(one, other)| one == other)
            .count();
        let (start, end) = (start.saturating_sub(CONTEXT_WORDS), end.saturating_sub(CONTEXT_WORDS));
        let gap = |cut: usize| if cut > 0 { "…" } else { "" };
        for (sign, words) in [('-', old), ('+', new)] {
            let _ = writeln!(
                diff,
                "{sign}{}{}{}",
                gap(start),
                words[start..words.len() - end].join(" "),
                gap(end)
            );
        }
        return;
    }
    let signed = removed.iter().map(|line| ('-', line)).chain(added.iter().map(|line| ('+', line)));
    for (sign, line) in signed.filter(|(_, line)| !line.trim().is_empty()) {
        let _ = writeln!(diff, "{sign}{line}");
    }
}

/// Returns each checkbox's text, its line, and whether it is ticked. One in a block of code is none.
fn checkboxes(text: &str) -> Vec<(String, usize, bool)> {
    let (mut boxes, mut line, mut counted) = (Vec::new(), 1, 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        if let Event::TaskListMarker(is_done) = event {
            line += text[counted.min(range.start)..range.start].matches('\n').count();
            counted = range.start;
            let label = gist(text[range.end..].lines().next().unwrap_or_default(), MAX_BOX_BYTES);
            boxes.extend((!label.is_empty()).then_some((label, line, is_done)));
        }
    }
    boxes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_small_change_in_a_long_paragraph_counts_and_shows_only_itself() {
        let paragraph =
            |colour: &str| format!("{}the {colour} door{}\n", "so ".repeat(300), " on".repeat(300));
        let note = compare(&paragraph("red"), &paragraph("dark blue"));
        assert_eq!((note.words_added, note.words_removed), (2, 1));
        assert_eq!(
            note.diff.lines().nth(1).unwrap(),
            "+…so so so so so so so the dark blue door on on on on on on on…"
        );
    }

    #[test]
    fn checkboxes_are_followed_and_code_has_none() {
        let note =
            compare("- [ ] a\n- [ ] b\n", "- [x] a\n- [ ] b\n  1. [ ] c\n\n```\n- [ ] d\n```\n- [ ]\n");
        let open: Vec<_> =
            note.open_boxes.iter().map(|open| (open.text.as_str(), open.line, open.is_new)).collect();
        assert_eq!((open, note.ticked), (vec![("b", 2, false), ("c", 3, true)], vec!["a".to_owned()]));
    }

    #[test]
    fn a_note_that_was_renamed_and_edited_has_moved() {
        let text = |end: &str| Some(format!("It was a dark night.\n\nNobody came.\n{end}"));
        let notes =
            compare_all(vec![("new.md".into(), None, text("The end.")), ("old.md".into(), text(""), None)]);
        let told: Vec<_> =
            notes.iter().map(|note| (note.change, note.moved_from.as_deref(), note.words_added)).collect();
        assert_eq!(told, [(Change::Moved, Some("old.md"), 2)]);
    }

    #[test]
    fn splitting_a_chapter_writes_no_word() {
        let text = |text: &str| Some(text.to_owned());
        let halves = vec![
            ("1.md".into(), text("One two.\nThree four."), text("One two.")),
            ("2.md".into(), None, text("Three four.\nFive.")),
        ];
        assert_eq!(net_words(&compare_all(halves)), (1, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn added_less_removed_words_is_the_growth(before in "([ab語 \n]|- \\[[ x]\\] ){0,40}", after in "([ab語 \n]|- \\[[ x]\\] ){0,40}") {
            let (note, count) = (compare(&before, &after), |text: &str| words(text).count());
            prop_assert_eq!(count(&before) + note.words_added, count(&after) + note.words_removed);
        }
    }
}
