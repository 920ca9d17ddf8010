//! Telling whether two notes are on one subject, from their words alone.
//!
//! Notes on one subject agree in what they are about and differ in what they say of it. So a word that only one of
//! them has counts much where it names the subject, and little where it is the answer, such as a day or a number.

mod vocabulary;

use std::collections::BTreeMap;

use vocabulary::VOCABULARY;

use crate::words::{fold, is_unspaced, stem, words};

/// From here on, two notes count as on one subject.
const THRESHOLD: f64 = 0.5;
/// After "use X", one of these starts what X is for.
const PURPOSES: [&str; 7] = ["for", "as", "in", "when", "to", "on", "of"];
const PHRASES: [(&str, &str); 4] =
    [("pull requests", "pr"), ("pull request", "pr"), ("time out", "timeout"), ("times out", "timeout")];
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
}

/// The part that a term plays in its sentence, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Topic,
    Verb,
    /// The question that a value answers: "day" for "Monday".
    Question,
    Other,
    Value,
}

impl Subject {
    pub fn of(key: &str, text: &str) -> Self {
        let (key, text) = (fold(key), fold(text));
        let first = text
            .split_inclusive(['\n', ';', '。'])
            .flat_map(|line| line.split_inclusive(". "))
            .find(|part| words(part).len() > 1);
        let sentence = first.unwrap_or(&text);
        // A reason is no part of the subject.
        let ends = [" because ", " since ", ", so ", " so that ", ", not ", " instead of ", " rather than "];
        let end = ends.iter().filter_map(|end| sentence.find(end)).min().unwrap_or(sentence.len());
        let terms = |text: &str| {
            let mut terms: Vec<_> =
                words(text).into_iter().filter(|word| !VOCABULARY.fillers.contains(word)).map(term).collect();
            terms.sort_unstable();
            terms.dedup();
            terms
        };
        Self { key: terms(&key), lead: parts(&sentence[..end]), all: terms(&text) }
    }

    /// Returns how surely both are on one subject, if they are.
    pub fn likeness(&self, other: &Self) -> Option<f64> {
        let shared = self.all.iter().filter(|term| other.all.binary_search(term).is_ok()).count();
        let overlap = 2.0 * shared as f64 / (self.all.len() + other.all.len()).max(1) as f64;
        let is_copy = overlap == 1.0 || (shared >= 10 && overlap >= 0.75);
        let score = if is_copy {
            overlap
        } else if self.is_apart_from(other) {
            0.0
        } else {
            self.agreement(other)
        };
        (score >= THRESHOLD).then_some(score)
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
        let count =
            |parts: &[Part], wanted: Part| parts.iter().filter(|part| **part == wanted).count() as f64;
        // Where each has something that the other lacks, they conflict. Where only one has, it is just more exact.
        let cost = |part: Part, in_conflict: f64, extra: f64| {
            let (one, other) = (count(&ours, part), count(&theirs, part));
            one.min(other) * in_conflict + (one - other).abs().min(4.0) * extra
        };
        let differing = cost(Part::Topic, 4.0, 0.7)
            + cost(Part::Verb, 1.0, 0.3)
            + cost(Part::Question, 1.5, 0.4)
            + cost(Part::Other, 0.7, 0.35);
        let in_keys = self.key.iter().filter(|term| {
            other.key.contains(term) && !term.starts_with(|first: char| first.is_ascii_digit())
        });
        let is_same_key = in_keys.count() >= 2.max(self.key.len().min(other.key.len()));
        let shared = shared + if is_same_key { 0.5 } else { 0.0 };
        let is_bare = self.lead.len().max(other.lead.len()) <= 3;
        if (names_it || is_bare) && shared > 1.0 { shared / (shared + differing) } else { 0.0 }
    }

    fn only_its(&self, other: &Self) -> Vec<Part> {
        let own = self.lead.iter().filter(|(term, _)| !other.lead.contains_key(*term));
        own.filter(|(term, part)| **part != Part::Verb || !WEAK_VERBS.contains(&term.as_str()))
            .map(|(_, part)| *part)
            .collect()
    }
}

fn term(word: &str) -> String {
    let stem = stem(word);
    VOCABULARY.same.get(&*stem).cloned().unwrap_or_else(|| stem.into())
}

/// Returns the terms of a sentence, each with its part.
fn parts(sentence: &str) -> BTreeMap<String, Part> {
    let spelt = sentence.replacen(": ", " is ", 1).replacen(" = ", " is ", 1);
    let spelt = PHRASES.iter().fold(spelt, |text, (phrase, word)| text.replace(phrase, word));
    let words = words(&spelt);
    let is_content = |word: &&str| !VOCABULARY.fillers.contains(word);
    let content: Vec<_> = (0..words.len())
        .filter(|at| is_content(&words[*at]) || VOCABULARY.verbs.contains_key(words[*at]))
        .collect();
    let verb = content.iter().copied().find(|at| VOCABULARY.verbs.contains_key(words[*at]));
    let topic = match verb {
        // Who owns a thing is the answer, and the thing is the subject.
        Some(verb) if VOCABULARY.verbs[words[verb]] == "own" && words.get(verb + 1) != Some(&"by") => {
            verb + 1..words.len()
        }
        Some(verb) if Some(&verb) != content.first() => 0..verb,
        Some(verb) if VOCABULARY.verbs[words[verb]] == "use" => {
            (verb + 2..words.len()).find(|at| PURPOSES.contains(&words[*at])).unwrap_or(words.len())
                ..words.len()
        }
        // With no verb that is known, as in another language, the opening is taken for the subject.
        _ => {
            let length = if sentence.contains(is_unspaced) {
                content.len() / 3
            } else {
                content.len().saturating_sub(1).min(2)
            };
            0..content.get(length.max(1)).copied().unwrap_or(words.len())
        }
    };
    let mut parts = BTreeMap::new();
    for at in content {
        let (word, mut add) = (words[at], |term: String, part: Part| {
            let known = parts.entry(term).or_insert(part);
            *known = part.min(*known);
        });
        let is_number = word.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
        let listed = VOCABULARY.values.get(word).or_else(|| VOCABULARY.values.get(word.strip_suffix('s')?));
        let question = listed.cloned().or_else(|| is_number.then(|| "number".into()));
        match (VOCABULARY.verbs.get(word), question) {
            (Some(verb), _) => add((*verb).into(), Part::Verb),
            // Among other words of the subject, "Python" in "Python tests" says which tests are meant.
            (None, Some(question)) if topic.contains(&at) && topic.len() > 1 && verb.is_some() => {
                add(term(word), Part::Topic);
                add(question, Part::Value);
            }
            (None, Some(question)) => {
                add(term(word), Part::Value);
                // "Postgres" answers the same question as "MySQL", and also says "database".
                add(format!("{question}?"), Part::Question);
                add(question, Part::Value);
            }
            (None, None) => add(term(word), if topic.contains(&at) { Part::Topic } else { Part::Other }),
        }
    }
    parts
}

/// Returns whether a note says how the user wants to be answered or addressed, which the settings hold.
pub fn is_about_answers(key: &str, text: &str) -> bool {
    let (key, text) = (fold(key), fold(text));
    let (key, all) = (words(&key), words(&text));
    let has = |words: &[&str], list: &str| list.split_whitespace().any(|listed| words.contains(&listed));
    let answering = "answer answers reply replies response responses respond explanations";
    let manner = "short shorter brief briefly concise concisely terse tersely verbose detailed bullet bullets formal informal \
                  casual tone emoji emojis preamble style";
    let names_a_tongue = all
        .iter()
        .any(|word| VOCABULARY.values.get(word).is_some_and(|question| *question == stem("tongue")));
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
