//! Telling whether two notes are on one subject, from their words alone.
//!
//! Notes on one subject agree in what they are about and differ in what they say of it. So a word that only one of
//! them has counts much where it names the subject, and little where it is the answer, such as a day or a number.

mod sentence;
mod vocabulary;

use std::collections::BTreeMap;

use sentence::Part;
use vocabulary::{VOCABULARY, term};

use crate::words::{fold, words};

/// From here on, two notes count as on one subject.
const THRESHOLD: f64 = 0.5;
/// Any sentence may have one of these, so to share one says little.
const WEAK_VERBS: [&str; 4] = ["be", "use", "have", "go"];

/// What a note is about.
#[derive(Debug)]
pub struct Subject {
    key: Vec<String>,
    /// The terms of its first sentence.
    lead: BTreeMap<String, Part>,
    /// The terms of all of it.
    all: Vec<String>,
    is_prohibition: bool,
}

impl Subject {
    pub fn of(key: &str, text: &str) -> Self {
        let terms = |folded: &str| {
            let mut terms: Vec<_> = words(folded)
                .into_iter()
                .filter(|word| !VOCABULARY.fillers.contains(word))
                .map(term)
                .collect();
            terms.sort_unstable();
            terms.dedup();
            terms
        };
        let folded = fold(text);
        let is_prohibition = ["never ", "do not ", "don't "].iter().any(|start| folded.starts_with(start));
        Self { key: terms(&fold(key)), lead: sentence::parts(text), all: terms(&folded), is_prohibition }
    }

    /// Returns how surely both are on one subject, if they are.
    pub fn likeness(&self, other: &Self) -> Option<f64> {
        let shared = self.all.iter().filter(|term| other.has(term)).count();
        let overlap = 2.0 * shared as f64 / (self.all.len() + other.all.len()).max(1) as f64;
        let score = match overlap {
            _ if overlap == 1.0 || (shared >= 10 && overlap >= 0.75) => overlap,
            // Two prohibitions add up, and cannot contradict each other.
            _ if self.is_apart_from(other) || (self.is_prohibition && other.is_prohibition) => 0.0,
            _ => self.agreement(other),
        };
        (score >= THRESHOLD).then_some(score)
    }

    /// Returns how many terms they share, if one has a word that names the other's subject. That is too little to go by.
    pub fn kinship(&self, other: &Self) -> Option<usize> {
        let names = |one: &Self, other: &Self| {
            one.lead.iter().any(|(term, part)| *part == Part::Topic && other.has(term))
        };
        (names(self, other) || names(other, self))
            .then(|| self.all.iter().filter(|term| other.has(term)).count())
    }

    fn has(&self, term: &String) -> bool {
        self.all.binary_search(term).is_ok()
    }

    /// Returns whether one is on staging and the other on production, or the like.
    fn is_apart_from(&self, other: &Self) -> bool {
        VOCABULARY.apart.iter().any(|list| {
            let only = |one: &Self, other: &Self| {
                list.iter().any(|term| one.lead.contains_key(term) && !other.lead.contains_key(term))
            };
            only(self, other) && only(other, self)
        })
    }

    fn agreement(&self, other: &Self) -> f64 {
        let (mut shared, mut names_it) = (0.0, false);
        for (term, part) in &self.lead {
            let Some(theirs) = other.lead.get(term) else { continue };
            names_it |=
                [part, theirs].contains(&&Part::Topic) || (*part, *theirs) == (Part::Other, Part::Other);
            shared += match part.min(theirs) {
                Part::Topic | Part::Other => 1.0,
                Part::Verb if WEAK_VERBS.contains(&term.as_str()) => 0.3,
                Part::Verb | Part::Question => 0.8,
                Part::Value => 0.15,
            };
        }
        let (ours, theirs) = (self.only_its(other), other.only_its(self));
        let count = |parts: &[Part], wanted: &[Part]| {
            parts.iter().filter(|part| wanted.contains(part)).count() as f64
        };
        // Where each has something that the other lacks, they conflict. Where only one has, it is just more exact.
        let cost = |parts: &[Part], in_conflict: f64, extra: f64| {
            let (one, other) = (count(&ours, parts), count(&theirs, parts));
            one.min(other) * in_conflict + (one - other).abs().min(4.0) * extra
        };
        let differing = cost(&[Part::Topic], 6.0, 0.4)
            + cost(&[Part::Verb, Part::Other], 1.0, 0.25)
            + cost(&[Part::Question], 1.0, 0.5);
        let in_keys = self.key.iter().filter(|term| {
            other.key.contains(term) && !term.starts_with(|first: char| first.is_ascii_digit())
        });
        let is_same_key = in_keys.count() >= 2.max(self.key.len().min(other.key.len()));
        let shared = shared + if is_same_key { 0.5 } else { 0.0 };
        let is_bare = !self.lead.values().chain(other.lead.values()).any(|part| *part == Part::Topic);
        if (names_it || is_bare) && shared > 1.0 { shared / (shared + differing) } else { 0.0 }
    }

    fn only_its(&self, other: &Self) -> Vec<Part> {
        let own = self.lead.iter().filter(|(term, _)| !other.lead.contains_key(*term) && !other.has(term));
        own.filter(|(term, part)| **part != Part::Verb || !WEAK_VERBS.contains(&term.as_str()))
            .map(|(_, part)| *part)
            .collect()
    }
}

/// Returns whether a note says how the user wants to be answered or addressed, which the settings hold.
pub fn is_about_answers(key: &str, text: &str) -> bool {
    let (key, text) = (fold(key), fold(text));
    let (key, all) = (words(&key), words(&text));
    let has = |words: &[&str], list: &str| list.split_whitespace().any(|listed| words.contains(&listed));
    let answering = "answer answers reply replies response responses respond explanations";
    let manner = "short shorter brief briefly concise concisely terse tersely verbose detailed bullet bullets formal informal \
                  casual tone emoji emojis preamble style";
    let names_a_tongue = all.iter().any(|word| VOCABULARY.question(word) == Some(term("tongue")));
    let is_of_a_program = has(
        &all,
        "api http json server endpoint endpoints status bot chatbot customer customers support email emails error errors",
    );
    let is_style = (has(&all, answering) && (has(&all, manner) || names_a_tongue))
        || (has(&key, answering) && has(&key, "style tone"));
    let is_name = ["call me ", "my name is ", "user's name is ", "address me as "]
        .iter()
        .any(|phrase| text.contains(phrase));
    (is_style && !is_of_a_program) || (is_name && all.len() <= 8)
}
