//! An utterance as plain words.

use std::collections::BTreeSet;

pub(crate) use jarvis_model::text::is_among;
use rust_stemmers::{Algorithm, Stemmer};

/// What may stand before or after a request without changing it.
const COURTESIES: [&str; 14] = [
    "jarvis", "hey", "hi", "ok", "okay", "please", "now", "right", "just", "and", "so", "thanks", "oh",
    "well",
];
const REQUEST_OPENINGS: [&str; 9] = [
    "can you",
    "could you",
    "would you",
    "will you",
    "i want you to",
    "id like you to",
    "i need you to",
    "why dont you",
    "lets",
];
const FILLERS: &str = "a an the this that these those it its i me my you your we our of to in on at for from with by and or \
    is are was were be do does did what whats which how please can could would will one there as if not no then up";

/// Returns the words in small letters, without apostrophes or punctuation.
pub(crate) fn of(text: &str) -> Vec<String> {
    let plain = text.to_lowercase().replace(['\'', '’'], "");
    plain
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// Returns the words of the request itself, and whether it was put as a polite question.
pub(crate) fn of_request(text: &str) -> (Vec<String>, bool) {
    let (all, mut is_polite) = (of(text), false);
    let mut rest = all.as_slice();
    loop {
        let opens = |opening: &&str| rest.iter().take(opening.split(' ').count()).eq(opening.split(' '));
        rest = match rest {
            [first, others @ ..] if !others.is_empty() && COURTESIES.contains(&first.as_str()) => others,
            [others @ .., last] if !others.is_empty() && COURTESIES.contains(&last.as_str()) => others,
            _ => match REQUEST_OPENINGS.into_iter().find(opens) {
                Some(opening) => {
                    is_polite = true;
                    &rest[opening.split(' ').count()..]
                }
                None => return (rest.to_vec(), is_polite),
            },
        };
    }
}

/// Returns the stems of the words that say what a text is about.
pub(crate) fn stems(text: &str) -> BTreeSet<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    of(text).iter().filter(|word| !is_among(word, FILLERS)).map(|word| stemmer.stem(word).into()).collect()
}

/// Returns a text without what stands in quotes, which is something to write or find and no part of the request.
pub(crate) fn unquoted(text: &str) -> String {
    text.split(['"', '“', '”', '`']).step_by(2).collect::<Vec<_>>().join(" x ")
}
