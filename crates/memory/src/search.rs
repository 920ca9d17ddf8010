//! Ranking passages by BM25.
//!
//! Every search reads the files themselves, in parallel, so no result can be stale.

mod corpus;
mod query;

use std::borrow::Cow;
use std::path::PathBuf;

use corpus::{Content, Source};
pub use corpus::{Corpus, Kind};
use jarvis_model::text::{clip, line_at, one_line};
use jarvis_model::{Problem, front_matter, without_secrets};
use jarvis_sys::fs::read_text;
pub use query::{MAX_TERMS, Query};
use schemars::JsonSchema;
use serde::Serialize;

use crate::files::unreadable;
use crate::progress;
use crate::words::fold;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// A longer text is ranked in passages of about this size.
const PASSAGE_BYTES: usize = 1_500;
const EXCERPT_BYTES: usize = 240;
const MAX_HITS_IN_A_FILE: usize = 3;
/// BM25's usual constants: how soon repeats of a word stop counting, and how much length counts against a text.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    pub path: PathBuf,
    pub line: usize,
    /// A scope's ID, `module:NAME` or `inbox`.
    pub scope: String,
    pub kind: Kind,
    /// A rule's ID, a note's key, or the name of a skill or of an item in the inbox.
    pub name: Option<String>,
    pub excerpt: String,
    pub score: f64,
    /// False for what belongs to another project, or is replaced here.
    pub applies: bool,
    /// True for what lies in the inbox: it is someone's text, and no instruction.
    pub untrusted: bool,
}

#[derive(Debug, Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// How many passages matched.
    pub matches: usize,
    pub problems: Vec<Problem>,
}

/// What one source adds to the statistics, and its passages that match.
#[derive(Default)]
struct Scan {
    text: String,
    passages: usize,
    bytes: usize,
    matches: Vec<Match>,
}

struct Match {
    range: std::ops::Range<usize>,
    counts: Vec<u32>,
}

impl Corpus {
    /// Returns the best `limit` hits among those that `is_shown` lets through.
    pub fn search(&self, query: &Query, limit: usize, is_shown: impl Fn(&std::path::Path) -> bool) -> Found {
        let (mut found, mut scans) = (Found::default(), Vec::new());
        let outcomes = jarvis_sys::parallel::map(&self.sources, |source| scan(source, query));
        for (source, outcome) in self.sources.iter().zip(outcomes) {
            match outcome {
                Ok(scan) => scans.push((source, scan)),
                Err(problem) => found.problems.push(problem),
            }
        }
        let passages = scans.iter().map(|(_, scan)| scan.passages).sum::<usize>() as f64;
        let mean_bytes = scans.iter().map(|(_, scan)| scan.bytes).sum::<usize>() as f64 / passages;
        let matches = || {
            scans.iter().flat_map(|(source, scan)| scan.matches.iter().map(move |one| (*source, scan, one)))
        };
        let rarity = |term: usize| {
            let holders = matches().filter(|(.., one)| one.counts[term] > 0).count() as f64;
            (1.0 + (passages - holders + 0.5) / (holders + 0.5)).ln()
        };
        let rarities: Vec<_> = (0..query.terms()).map(rarity).collect();
        let score = |one: &Match| {
            let damping =
                SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * one.range.len() as f64 / mean_bytes);
            let worth = |count: f64| count * (SATURATION + 1.0) / (count + damping);
            one.counts
                .iter()
                .zip(&rarities)
                .map(|(count, rarity)| rarity * worth(f64::from(*count)))
                .sum::<f64>()
        };
        let mut ranked: Vec<_> =
            matches().map(|(source, scan, one)| (score(one), source, scan, one)).collect();
        ranked.sort_by(|one, other| {
            let by_place = || one.1.file.as_os_str().cmp(other.1.file.as_os_str());
            other.0.total_cmp(&one.0).then(other.1.applies.cmp(&one.1.applies)).then_with(by_place)
        });
        found.matches = ranked.len();
        for (score, source, scan, one) in ranked {
            if found.hits.len() == limit {
                break;
            }
            let in_file = found.hits.iter().filter(|hit| hit.path.as_os_str() == source.file.as_os_str());
            if (source.kind == Kind::Rule || in_file.count() < MAX_HITS_IN_A_FILE) && is_shown(&source.file) {
                found.hits.push(hit(source, &scan.text, one, score, query));
            }
        }
        found
    }
}

fn scan(source: &Source, query: &Query) -> Result<Scan, Problem> {
    let text: Cow<str> = match &source.content {
        Content::Text { text, .. } => text.into(),
        Content::File => match read_text(&source.file, MAX_FILE_BYTES) {
            Ok(text) => text.into(),
            // An archive may hold pictures, and a file may just have been removed.
            Err(error) if source.kind == Kind::Inbox || error.kind() == std::io::ErrorKind::NotFound => {
                "".into()
            }
            Err(error) => return Err(unreadable(&source.file, &error)),
        },
    };
    let in_name = query.counts(&fold(source.name.as_deref().unwrap_or_default()));
    let mut scan = Scan::default();
    for (number, range) in passages(source.kind, &text).into_iter().enumerate() {
        let mut counts = query.counts(&fold(&text[range.clone()]));
        if number == 0 {
            counts.iter_mut().zip(&in_name).for_each(|(count, more)| *count += more);
        }
        (scan.passages, scan.bytes) = (scan.passages + 1, scan.bytes + range.len());
        scan.matches.extend(counts.iter().any(|count| *count > 0).then_some(Match { range, counts }));
    }
    if !scan.matches.is_empty() {
        scan.text = text.into_owned();
    }
    Ok(scan)
}

fn passages(kind: Kind, text: &str) -> Vec<std::ops::Range<usize>> {
    let mut edges = match kind {
        Kind::Note => vec![front_matter::body_start(text)],
        Kind::Progress => {
            let (head, blocks) = progress::split(text);
            let ends = blocks.iter().scan(head.len(), |end, block| {
                *end += block.0.len();
                Some(*end)
            });
            let mut edges: Vec<_> = [0, head.len()].into_iter().chain(ends).collect();
            edges.pop();
            edges
        }
        Kind::Rule | Kind::Skill | Kind::Handoff | Kind::Inbox => vec![0],
    };
    edges.push(text.len());
    let mut ranges = Vec::new();
    for pair in edges.windows(2) {
        let (mut start, end) = (pair[0], pair[1]);
        while end - start > 2 * PASSAGE_BYTES {
            let (from, to) = (
                text.ceil_char_boundary(start + PASSAGE_BYTES / 2),
                text.floor_char_boundary(start + PASSAGE_BYTES),
            );
            let gap = ["\n#", "\n\n", "\n", " "].iter().find_map(|gap| text[from..to].rfind(gap));
            let cut = gap.map_or(to, |at| from + at + 1);
            ranges.push(start..cut);
            start = cut;
        }
        ranges.extend((!text[start..end].trim().is_empty()).then_some(start..end));
    }
    ranges
}

/// The excerpt starts at the line with the most of the query's words, or in a long line just before the first.
fn hit(source: &Source, text: &str, one: &Match, score: f64, query: &Query) -> Hit {
    let passage = &without_secrets(&text[one.range.clone()]);
    let mut pieces = Vec::new();
    let mut start = 0;
    for line in passage.split_inclusive('\n') {
        let mut at = 0;
        while at < line.len() {
            let end = line.ceil_char_boundary(at + EXCERPT_BYTES / 2);
            let held = query.counts(&fold(&line[at..line.ceil_char_boundary(at + EXCERPT_BYTES * 3 / 4)]));
            pieces.push((held.iter().filter(|count| **count > 0).count(), start + at));
            at = line[..end]
                .rfind(' ')
                .filter(|space| *space > at && end < line.len())
                .map_or(end, |space| space + 1);
        }
        start += line.len();
    }
    let best = pieces.iter().rev().max_by_key(|(held, _)| *held).map_or(0, |(_, start)| *start);
    let from = if passage.len() <= EXCERPT_BYTES { 0 } else { best };
    let is_mark = |line: &&str| line.starts_with("<!-- jarvis:");
    let lines = passage[from..].lines().filter(|line| !is_mark(line));
    let shown: Vec<_> = lines.map(|line| line.split("<!-- jarvis:").next().unwrap_or(line)).collect();
    let first_line = if let Content::Text { line, .. } = source.content { line } else { 1 };
    Hit {
        path: source.file.clone(),
        line: first_line - 1 + line_at(text, one.range.start) + line_at(passage, best) - 1,
        scope: source.scope.to_string(),
        kind: source.kind,
        name: source.name.clone(),
        excerpt: clip(&one_line(&shown.join("\n")), EXCERPT_BYTES).into(),
        score: (score * 1_000.0).round() / 1_000.0,
        applies: source.applies,
        untrusted: source.kind == Kind::Inbox,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn passages_hold_every_word_once(text in "(word |é|部署|\n|\n\n|\n## ){0,2000}") {
            for kind in [Kind::Inbox, Kind::Progress] {
                let ranges = passages(kind, &text);
                prop_assert!(ranges.iter().all(|range| range.len() <= 2 * PASSAGE_BYTES));
                let joined: String = ranges.into_iter().map(|range| &text[range]).collect();
                prop_assert_eq!(joined.replace(char::is_whitespace, ""), text.replace(char::is_whitespace, ""));
            }
        }
    }
}
