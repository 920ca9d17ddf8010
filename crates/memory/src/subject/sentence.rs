//! Telling, without a grammar, which part each word of a sentence plays.

use std::collections::BTreeMap;

use super::vocabulary::{VOCABULARY, term};
use crate::words::{fold, is_unspaced, words};

/// What follows one of these is a reason or an aside, and no part of the subject.
const ENDS: [&str; 8] =
    [" because ", " since ", ", so ", " so that ", ", not ", ", never ", " instead of ", " rather than "];
const PHRASES: [(&str, &str); 6] = [
    ("pull requests", "pr"),
    ("pull request", "pr"),
    ("time out", "timeout"),
    ("times out", "timeout"),
    ("backed up", "backup"),
    ("end-to-end", "e2e"),
];
const PREPOSITIONS: [&str; 12] =
    ["for", "as", "in", "when", "to", "on", "of", "with", "at", "from", "by", "through"];
const MODALS: [&str; 7] = ["must", "should", "may", "can", "will", "does", "do"];

/// The part that a term plays in its sentence, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Topic,
    Verb,
    /// The question that a value answers: "day?" for "Monday".
    Question,
    Other,
    /// A number, a day, a product's name or the like.
    Value,
}

/// Returns the terms of a text's first sentence, each with its part.
pub fn parts(text: &str) -> BTreeMap<String, Part> {
    let mut sentences = text.split_inclusive(['\n', ';', '。']).flat_map(|line| line.split_inclusive(". "));
    let original = sentences.find(|sentence| words(&fold(sentence)).len() > 1).unwrap_or(text);
    let is_name = |word: &&str| word.starts_with(char::is_uppercase);
    let names: Vec<_> =
        original.split(|letter: char| !letter.is_alphanumeric()).skip(1).filter(is_name).map(fold).collect();
    let mut sentence = fold(original);
    sentence.truncate(ENDS.iter().filter_map(|end| sentence.find(end)).min().unwrap_or(sentence.len()));
    let sentence = PHRASES.iter().fold(sentence, |text, (phrase, word)| text.replace(phrase, word));
    let sentence = sentence.replacen(": ", " is ", 1).replacen(" = ", " is ", 1);
    let words = words(&sentence);
    let (verb, topic) = shape(&words);

    let mut parts = BTreeMap::new();
    let mut add = |term: String, part: Part| {
        let known = parts.entry(term).or_insert(part);
        *known = part.min(*known);
    };
    for (at, &word) in words.iter().enumerate() {
        let question = VOCABULARY
            .question(word)
            .or_else(|| names.iter().any(|name| name == word).then(|| "name".into()));
        match (VOCABULARY.verbs.get(word), question) {
            (Some(verb), _) => add((*verb).into(), Part::Verb),
            _ if VOCABULARY.fillers.contains(word) => {}
            _ if Some(at) == verb => add(term(word), Part::Verb),
            // In "Python tests run with pytest", Python says which tests are meant.
            (None, question)
                if topic.contains(&at)
                    && (question.as_deref().is_none_or(|question| question == "name")
                        || verb.is_some_and(|verb| verb > at)) =>
            {
                add(term(word), Part::Topic)
            }
            (None, Some(question)) => {
                // "Postgres" answers the same question as "MySQL", and also says "database".
                add(term(word), Part::Value);
                add(format!("{question}?"), Part::Question);
                add(question, Part::Value);
            }
            (None, None) => add(term(word), Part::Other),
        }
    }
    parts
}

/// Returns the place of the verb, if one is found, and of the words that name the subject.
fn shape(words: &[&str]) -> (Option<usize>, std::ops::Range<usize>) {
    let is_content =
        |at: &usize| !VOCABULARY.fillers.contains(words[*at]) || VOCABULARY.verbs.contains_key(words[*at]);
    let content: Vec<_> = (0..words.len()).filter(is_content).collect();
    let Some(&first) = content.first() else { return (None, 0..0) };
    let preposition_from = |from: usize| {
        (from..words.len()).find(|at| PREPOSITIONS.contains(&words[*at])).unwrap_or(words.len())
    };
    let is_order = words[..first].iter().any(|word| ["we", "never", "always"].contains(word));
    let follows_a_modal = |at: usize| MODALS.iter().any(|modal| words[first..at].contains(modal));
    let is_inflected = |at: usize| {
        let word = words[at];
        let takes_an_object = words.get(at + 1).is_some_and(|next| !VOCABULARY.verbs.contains_key(next));
        word.len() > 4
            && takes_an_object
            && (word.ends_with("ed") || (word.ends_with('s') && !words[at - 1].ends_with('s')))
    };
    let known = content
        .iter()
        .copied()
        .find(|at| is_order || VOCABULARY.verbs.contains_key(words[*at]) || follows_a_modal(*at));
    let guessed =
        || content.iter().copied().skip(1).filter(|at| words[*at].is_ascii()).find(|at| is_inflected(*at));
    let verb = known.or_else(guessed);
    let topic = match verb.map(|verb| (verb, VOCABULARY.verbs.get(words[verb]).copied())) {
        // Who owns a thing is the answer, and the thing is the subject.
        Some((verb, Some("own"))) if words.get(verb + 1) != Some(&"by") => verb + 1..words.len(),
        Some((verb, _)) if verb != first => 0..verb,
        Some((verb, Some("use"))) => preposition_from(verb + 2)..words.len(),
        Some((verb, _)) => verb + 1..preposition_from(verb + 1),
        // With no verb that is known, as in another language, the opening is taken for the subject.
        None => {
            let length =
                if words[first].starts_with(is_unspaced) { 0 } else { (content.len() / 2).clamp(1, 2) };
            0..content.get(length).copied().unwrap_or(words.len()).min(preposition_from(first))
        }
    };
    (verb, topic)
}
