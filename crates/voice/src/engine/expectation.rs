//! What a listener expects to hear, and so hears more readily.

use std::collections::BTreeMap;

use jarvis_model::Reflex;

use crate::heard::letters;
use crate::is_among;

/// Phrases of one word that are expected. The others are too like any short word.
const SINGLE_WORDS: &str = "status help continue briefing";
const STOPS: &str = "stop|stop that|stop talking|stop everything|stop all agents|halt everything|halt all agents|emergency stop";
/// The words with which requests begin.
const OPENERS: &str = "what which who when where why how is are does did can could please tell explain summarize describe \
    list show read find search check compare count open start run close move rename delete write save create make print \
    cancel remember copy fix plan new stop";

pub(super) struct Expectation {
    pub wake_word: String,
    /// Its letters.
    name: String,
    /// The ways in which an utterance begins with it.
    pub addresses: [String; 3],
    /// Whole utterances, by their letters.
    utterances: BTreeMap<String, String>,
}

impl Expectation {
    pub fn new(wake_word: &str) -> Self {
        let reflexes = Reflex::phrases().filter(|(reflex, phrase)| {
            *reflex != Reflex::EmergencyStop && (phrase.contains(' ') || is_among(phrase, SINGLE_WORDS))
        });
        let mut name = wake_word.to_owned();
        name.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        let forms = |phrase| {
            [
                String::from(phrase),
                format!("{name}, {phrase}"),
                format!("{name}, please {phrase}"),
                format!("Hey {name}, {phrase}"),
                format!("{phrase}, {name}"),
            ]
            .into_iter()
            .flat_map(|text| ["", ", please", " now"].map(|ending| format!("{text}{ending}")))
        };
        let texts = reflexes
            .map(|(_, phrase)| phrase)
            .chain(STOPS.split('|'))
            .flat_map(forms)
            .chain([name.clone(), format!("Hey {name}")]);
        Self {
            utterances: texts.map(|text| (letters(&text), text)).collect(),
            name: letters(wake_word),
            addresses: [" ", " Hey ", " Hey, "].map(|greeting| format!("{greeting}{name}")),
            wake_word: wake_word.into(),
        }
    }

    /// Returns the expected utterance that has just these letters.
    pub fn utterance(&self, letters: &str) -> Option<&str> {
        self.utterances.get(letters).map(String::as_str)
    }

    pub fn has_one_beginning(&self, letters: &str) -> bool {
        let from = (std::ops::Bound::Included(letters), std::ops::Bound::Unbounded);
        self.utterances.range::<str, _>(from).next().is_some_and(|(whole, _)| whole.starts_with(letters))
    }

    /// Returns whether a piece of a word carries on a wake word that is half said.
    pub fn continues_name(&self, word: &str, piece: &str) -> bool {
        let (begun, more) = (letters(word), letters(piece));
        begun.len() * 2 >= self.name.len() && more == piece && self.name.starts_with(&(begun + &more))
    }

    pub fn opens_request(word: &str) -> bool {
        is_among(&word.to_lowercase(), OPENERS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reflexes_are_expected_around_any_wake_word() {
        let expectation = Expectation::new("friday");
        assert_eq!(expectation.utterance("heyfridayimhome"), Some("Hey Friday, I'm home"));
        assert_eq!(expectation.utterance("emergency"), None);
        let beginnings = ["", "fridaywhatsbl", "stopfri", "fridayopen", "zzz"];
        assert_eq!(
            beginnings.map(|begun| expectation.has_one_beginning(begun)),
            [true, true, true, false, false]
        );
        let pieces = [("Fri", "day"), ("F", "riday"), ("Fri", "ed"), ("Fri", " day")];
        assert_eq!(
            pieces.map(|(word, piece)| expectation.continues_name(word, piece)),
            [true, false, false, false]
        );
    }
}
